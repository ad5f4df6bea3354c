//! The plugins of `tests/plugins`, which misbehave on request, and projects that use them.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::fs;

use serde_json::Value;
use sha2::{Digest, Sha256};

use super::{Project, Ran};

/// Name, version, the program that it declares, and what it does when it describes itself.
const IDENTITY: &str = "identity: unruly 1.0.0 scripted none";
const IDENTITY_BYTES: usize = 72;

#[derive(Clone)]
pub struct Unruly {
    pub kind: &'static str,
    pub native: bool,
    pub bytes: Vec<u8>,
}

impl Unruly {
    pub fn adapter() -> Self {
        let bytes = include_bytes!("../plugins/dist/unruly-adapter.wasm").into();
        Self { kind: "adapter", native: false, bytes }
    }

    pub fn verifier() -> Self {
        let bytes = include_bytes!("../plugins/dist/unruly-verifier.wasm").into();
        Self { kind: "verifier", native: false, bytes }
    }

    pub fn format() -> Self {
        let bytes = include_bytes!("../plugins/dist/unruly-format.wasm").into();
        Self { kind: "format", native: false, bytes }
    }

    /// The same source as a shared library, which cargo has built beside this test.
    pub fn native(self) -> Self {
        let name = format!("{DLL_PREFIX}unruly_{}{DLL_SUFFIX}", self.kind);
        let bytes = fs::read(std::env::current_exe().unwrap().with_file_name(name)).unwrap();
        Self { native: true, bytes, ..self }
    }

    /// Another plugin: the four words of `IDENTITY`, then any features.
    pub fn posing_as(mut self, identity: &str) -> Self {
        let at = memchr::memmem::find(&self.bytes, IDENTITY.as_bytes()).unwrap();
        let identity = format!("{:IDENTITY_BYTES$}", format!("identity: {identity}"));
        self.bytes[at..at + IDENTITY_BYTES].copy_from_slice(identity.as_bytes());
        self
    }

    pub fn sha256(&self) -> String {
        format!("{:x}", Sha256::digest(&self.bytes))
    }
}

impl Project {
    /// Writes the plugin to a file outside the project, and returns its path.
    pub fn plugin_file(&self, plugin: &Unruly) -> String {
        let path = self.outside.join(format!("{}.plugin", &plugin.sha256()[..8]));
        fs::write(&path, &plugin.bytes).unwrap();
        path.display().to_string()
    }

    pub fn add_plugin(&self, plugin: &Unruly, flags: &[&str]) -> Ran {
        self.ralph(&[&["plugin", "add", &self.plugin_file(plugin)], flags].concat())
    }

    /// "name version origin" for each plugin that is in use here and is not built in.
    pub fn third_party_plugins(&self) -> Vec<String> {
        let listed = self.ralph(&["plugin", "list", "--json"]).exits(0).json();
        let is_wanted = |it: &&Value| it["origin"] != "built-in" && it["active"] == true;
        let words = |it: &Value| {
            ["name", "version", "origin"].map(|key| it[key].as_str().unwrap()).join(" ")
        };
        listed.as_array().unwrap().iter().filter(is_wanted).map(words).collect()
    }

    pub fn plugin_store(&self) -> std::path::PathBuf {
        self.outside.join("home/.local/share/ralph/plugins")
    }

    /// One story, an agent that does it, and `plugin` installed as the adapter or as a verifier.
    pub fn with_unruly(plugin: &Unruly) -> Self {
        let project = Self::new();
        project.add_plugin(plugin, if plugin.native { &["--native"] } else { &[] }).exits(0);
        project.one_story();
        project
    }

    /// A plan with one story, and the program `scripted`, which does it and says so.
    pub fn one_story(&self) -> &Self {
        let story = r#"{"id": "US-1", "title": "Greet", "priority": 1, "passes": false}"#;
        self.write(
            "prd.json",
            format!(r#"{{"branchName": "ralph/greet", "userStories": [{story}]}}"#),
        );
        self.program("scripted", AGENT)
    }

    /// Has the plugin called `unruly` do `act` when it is next used.
    pub fn misbehave(&self, kind: &str, act: &str, with: &str) -> &Self {
        let settings = format!("act = '{act}'\nwith = '{with}'\n");
        if kind == "verifier" {
            self.agent(AGENT, &format!("[[verify]]\nplugin = 'unruly'\n{settings}"));
        } else {
            let rest = "[limits]\npause = '0s'\n[[verify]]\nrun = 'test -f hello.txt'\n";
            self.write(
                "ralph.toml",
                format!("agent = 'unruly'\n[agents.unruly]\n{settings}{rest}"),
            );
        }
        self.commit("configure")
    }

    pub fn story_state(&self) -> String {
        let status = self.ralph(&["status", "--json"]).exits(0).json();
        status["stories"][0]["state"].as_str().unwrap().to_owned()
    }
}

const AGENT: &str = r#"[ "$1" = check ] && echo "checked $DECLARED" && exit
echo turn >> "$OUTSIDE/turns"
echo hello > hello.txt
echo now
echo '<promise>DONE</promise>'"#;
