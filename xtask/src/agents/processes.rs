//! The sandbox's process table, which holds nothing but what the trial started.

use std::collections::BTreeMap;
use std::fs;

use anyhow::Result;

/// The command line of each living process, by its id.
pub fn running() -> Result<BTreeMap<u32, String>> {
    let living = fs::read_dir("/proc")?.flatten().filter_map(|entry| {
        let id = entry.file_name().to_str()?.parse().ok()?;
        // It is empty for a process that has ended and is not yet reaped.
        let command =
            fs::read(entry.path().join("cmdline")).ok().filter(|line| !line.is_empty())?;
        Some((id, String::from_utf8_lossy(&command).replace('\0', " ").trim_end().to_owned()))
    });
    Ok(living.collect())
}
