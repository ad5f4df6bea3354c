//! What a turn's logs hold beyond its output, so that a recording can be made from them.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::recording::FORMAT_VERSION;
use super::turn::{PROMPT_FILE, SCRATCH, WORKSPACE};
use crate::plugin::contract::{Access, Exit, ExitStatus, Request};

#[derive(Serialize, Deserialize)]
pub struct LoggedTurn {
    version: u64,
    pub adapter: String,
    /// Without its prompt, which has a file of its own.
    request: Request,
    exit: Exit,
    /// The name of the file that was followed.
    pub followed: Option<String>,
}

impl LoggedTurn {
    pub const FILE_NAME: &str = "turn.json";

    pub fn to_json(
        adapter: &str,
        request: &Request,
        exit: &Exit,
        followed: Option<&str>,
    ) -> String {
        json!(Self {
            version: 1,
            adapter: adapter.into(),
            request: Request { prompt: String::new(), ..request.clone() },
            exit: exit.clone(),
            followed: followed.map(Into::into),
        })
        .to_string()
    }

    pub fn settings(&self) -> Map<String, Value> {
        serde_json::from_str(&self.request.settings).unwrap_or_default()
    }

    /// Each path of the turn, and the one that stands for it in a replay.
    pub fn paths(&self) -> [(&str, &str); 3] {
        let Request { prompt_file, scratch, workspace, .. } = &self.request;
        [(prompt_file, PROMPT_FILE), (scratch, SCRATCH), (workspace, WORKSPACE)]
    }

    /// The contents of `CASE.json`, which so far expects only that the turn finished.
    pub fn case(&self, prompt: &str) -> Value {
        let Self { request, exit, .. } = self;
        let files = exit.files.iter().map(|file| (file.name.clone(), json!(file.contents)));
        json!({
            "version": FORMAT_VERSION,
            "exit": match exit.status {
                ExitStatus::Code(code) => json!(code),
                ExitStatus::Signal(signal) => json!({ "signal": signal }),
                ExitStatus::TimedOut => json!("timed-out"),
            },
            "now": exit.now,
            "utc_offset_seconds": exit.utc_offset_seconds,
            "request": {
                "prompt": prompt,
                "model": request.model,
                "resume": request.resume,
                "access": if request.access == Access::ReadOnly { "read-only" } else { "full" },
                "args": request.args,
                "settings": self.settings(),
            },
            "files": Map::from_iter(files),
            "expect": { "outcome": "finished" },
        })
    }
}
