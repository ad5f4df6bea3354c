//! What ralph itself runs while the workspace holds files that only the sandbox may run.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::RwLock;

use crate::process::Spec;

/// For the whole process, since ralph opens a repository in many places.
static DISTRUSTED: RwLock<Option<PathBuf>> = RwLock::new(None);

/// Names the checkout that sandboxed commands write, or says that there is none.
pub fn distrust(top: Option<&Path>) {
    *DISTRUSTED.write().unwrap() = top.map(Path::to_owned);
}

pub fn is_distrusting() -> bool {
    DISTRUSTED.read().unwrap().is_some()
}

/// `spec` without the checkout's folders on its PATH, such as an active virtual environment's.
pub fn outside(spec: Spec) -> Spec {
    let Some((top, path)) = DISTRUSTED.read().unwrap().clone().zip(env::var_os("PATH")) else {
        return spec;
    };
    let is_inside = |folder: &Path| folder.canonicalize().is_ok_and(|real| real.starts_with(&top));
    let is_safe = |folder: &PathBuf| folder.is_absolute() && !folder.ancestors().any(is_inside);
    let safe = env::join_paths(env::split_paths(&path).filter(is_safe)).unwrap_or_default();
    // An empty PATH would mean the current folder.
    spec.env("PATH", if safe.is_empty() { "/usr/bin:/bin".into() } else { safe })
}
