//! Compiles a component once, and afterwards maps its native code from the user's cache.
//!
//! An entry is the code followed by its digest. It is put in place whole and never written again.
//! Without a usable cache everything still works, only slower.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use etcetera::BaseStrategy;
use sha2::{Digest, Sha256};
use wasmtime::Engine;
use wasmtime::component::Component;

use super::{explain, inspect};
use crate::error::{Context, Result};
use crate::files;

/// Each thread takes addresses, which `ulimit -v` may make scarce.
const MAX_THREADS: usize = 4;
const DIGEST_BYTES: u64 = 32;
const KEPT_UNUSED: Duration = Duration::from_secs(30 * 24 * 3600);

pub fn cached(engine: &Engine, sha256: &str, bytes: &[u8]) -> Result<Component> {
    let mut compiler = DefaultHasher::new();
    engine.precompile_compatibility_hash().hash(&mut compiler);
    let entry = folder().map(|at| at.join(format!("{sha256}-{:016x}", compiler.finish())));
    if let Some(component) = entry.as_ref().and_then(|entry| load(engine, entry).ok()) {
        return Ok(component);
    }
    let component = compile(engine, bytes)?;
    if let Some(entry) = entry {
        let _ = save(&component, &entry);
    }
    Ok(component)
}

fn compile(engine: &Engine, bytes: &[u8]) -> Result<Component> {
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
    let pool = pool.context(|| "cannot be compiled")?;
    pool.install(|| Component::from_binary(engine, bytes))
        .map_err(|error| inspect::damaged(&explain(&error)))
}

/// What is in it gets run, so it must be a folder that nobody else can write to.
fn folder() -> Option<PathBuf> {
    let cache = etcetera::choose_base_strategy().ok()?.cache_dir();
    let folder = cache.is_absolute().then(|| cache.join("ralph/compiled-v1"))?;
    files::create_private_folder(&folder).ok()?;
    let metadata = fs::metadata(&folder).ok()?;
    let is_private =
        metadata.uid() == rustix::process::geteuid().as_raw() && metadata.mode() & 0o022 == 0;
    is_private.then_some(folder)
}

fn load(engine: &Engine, entry: &Path) -> wasmtime::Result<Component> {
    let mut file = File::open(entry)?;
    let code_bytes = file.metadata()?.len().saturating_sub(DIGEST_BYTES);
    let mut actual = Sha256::new();
    let mut recorded = Vec::new();
    io::copy(&mut io::BufReader::with_capacity(64 * 1024, (&file).take(code_bytes)), &mut actual)?;
    file.read_to_end(&mut recorded)?;
    wasmtime::ensure!(actual.finalize()[..] == recorded, "the entry is damaged");
    // SAFETY: only this user can write to the folder, the digest shows that the file is as `save`
    // left it, and an entry is only ever replaced by a rename, which leaves a mapping as it was.
    unsafe {
        // A file system mounted `noexec` refuses the mapping.
        Component::deserialize_file(engine, entry)
            .or_else(|_| Component::deserialize(engine, fs::read(entry)?))
    }
}

fn save(component: &Component, entry: &Path) -> wasmtime::Result<()> {
    let folder = entry.parent().unwrap_or(entry);
    for old in fs::read_dir(folder)?.flatten() {
        let used = old.metadata().and_then(|metadata| metadata.accessed());
        if used.is_ok_and(|used| used.elapsed().is_ok_and(|age| age > KEPT_UNUSED)) {
            let _ = fs::remove_file(old.path());
        }
    }
    let code = component.serialize()?;
    let mut partial = tempfile::NamedTempFile::with_prefix_in(files::PARTIAL_PREFIX, folder)?;
    partial.write_all(&code)?;
    partial.write_all(&Sha256::digest(&code))?;
    partial.persist(entry)?;
    Ok(())
}
