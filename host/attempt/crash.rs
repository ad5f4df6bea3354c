//! The user's checkout at the moment when ralph died in a turn. It tells what the agent did from
//! what the user did afterwards.
//!
//! The turn's supervisor outlives ralph. Once it has ended the agent, it starts this program to
//! write the record.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Workspace, managed_files};
use crate::core::recovery::GitState;
use crate::error::{Context, Result};
use crate::files;
use crate::git::Checkout;
use crate::journal::RunFolder;
use crate::paths::Files;
use crate::record::{BeforeTurn, TreeId};

const HELPER_FLAG: &str = "--record-crash";

/// What the helper is to look at.
#[derive(Serialize, Deserialize)]
struct Order {
    root: PathBuf,
    managed: Vec<PathBuf>,
    known: TreeId,
}

#[derive(Serialize, Deserialize)]
pub struct CrashRecord {
    version: u32,
    pub git: GitState,
    pub tree: TreeId,
}

/// Forgets any earlier record. Returns the arguments with which this program writes a new one.
pub(super) fn prepare(
    workspace: &Workspace,
    managed: &Files,
    before: &BeforeTurn,
) -> Result<Vec<OsString>> {
    forget(&workspace.run)?;
    let order = Order {
        root: workspace.git.root.clone(),
        managed: managed.keys().cloned().collect(),
        known: before.tree.clone(),
    };
    // A path that is not UTF-8 costs only the record.
    let Ok(order) = serde_json::to_vec(&order) else { return Ok(Vec::new()) };
    files::write_atomically(&order_path(&workspace.run.path), &order)?;
    Ok(vec![HELPER_FLAG.into(), workspace.run.path.clone().into()])
}

pub fn forget(run: &RunFolder) -> Result<()> {
    files::remove(&run.crash_copies())
}

pub fn read(run: &RunFolder) -> Option<CrashRecord> {
    serde_json::from_slice(&std::fs::read(record_path(run)).ok()?).ok()
}

pub fn git_state(git: &Checkout) -> Result<GitState> {
    Ok(GitState {
        head: git.head()?,
        reflog_position: git.reflog_position(),
        operation: git.unfinished_operation()?.map(str::to_owned),
    })
}

/// If this process was started to write the record, does that and never returns.
pub fn serve_if_helper() {
    let arguments: Vec<OsString> = std::env::args_os().skip(1).collect();
    if let [flag, run] = &arguments[..]
        && flag == HELPER_FLAG
    {
        std::process::exit(write(&RunFolder::temporary(run.as_ref())).is_err().into());
    }
}

/// Also for a turn that ralph must leave as it is.
pub(super) fn write(run: &RunFolder) -> Result<()> {
    let order = files::read_optional(&order_path(&run.path))?.unwrap_or_default();
    let order: Order = serde_json::from_slice(&order).context(|| "cannot read the order")?;
    let git = Checkout::open(&order.root)?.leaving_out(order.managed.clone());
    for key in &order.managed {
        let contents = managed_files::read(&git.top.join(key)).unwrap_or_default();
        files::write_atomically(&managed_files::copy_path(&run.crash_copies(), key), &contents)?;
    }
    let record =
        CrashRecord { version: 1, git: git_state(&git)?, tree: git.snapshot(&order.known)? };
    let record = serde_json::to_vec(&record).context(|| "cannot encode the record")?;
    files::write_atomically(&record_path(run), &record)
}

fn order_path(run: &Path) -> PathBuf {
    run.join("on-crash.json")
}

fn record_path(run: &RunFolder) -> PathBuf {
    run.crash_copies().join("HEAD")
}
