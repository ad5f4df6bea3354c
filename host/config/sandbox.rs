//! The `[sandbox]` table.

use std::path::PathBuf;

use serde_json::Value;

use super::{Config, FILE_NAME};
use crate::error::{Error, Result};
use crate::plugin::Plugins;
use crate::sandbox::{Host, Needs, Settings};

impl Config {
    pub fn wants_sandbox(&self) -> bool {
        self.flags.sandbox.unwrap_or(self.file.sandbox.enabled)
    }

    /// `None` if the sandbox is off.
    pub fn sandbox(&self, plugins: &Plugins) -> Result<Option<Settings>> {
        if !self.wants_sandbox() {
            return Ok(None);
        }
        let adapters = self.adapters(plugins).into_iter();
        let agents = adapters.map(|(plugin, _)| Needs::from_extras(&plugin.manifest().extras));
        Ok(Some(Settings { agents: agents.collect(), ..self.sandbox_table()? }))
    }

    /// The settings, whether or not the sandbox is on, without what the adapters declare.
    pub fn sandbox_table(&self) -> Result<Settings> {
        let table = &self.file.sandbox;
        let mut hidden = self.paths("hidden", &table.hidden)?;
        hidden.extend(self.hidden_tests().ok().flatten());
        // The launchers are scripts that git ignores, so no review would show a change.
        let own = std::fs::read_dir(self.root.join(".ralph")).into_iter().flatten().flatten();
        let own = own.map(|entry| PathBuf::from(".ralph").join(entry.file_name()));
        let launchers = own.filter(|path| path.extension().is_some_and(|end| end == "sh"));
        let is_name = |name: &&String| {
            let name = name.strip_suffix('*').unwrap_or(name);
            !name.is_empty() && !name.contains(['=', '$', ' ', '*'])
        };
        if let Some(name) = table.env.iter().find(|name| !is_name(name)) {
            let error =
                Error::new(format!("`sandbox.env` holds {name:?}, which names no variable"));
            let error = error.hint("list only names, such as \"DATABASE_URL\" or \"AWS_*\"");
            return Err(self.places.blame("sandbox.env", error));
        }
        Ok(Settings {
            writable: self.paths("writable", &table.writable)?,
            readable: self.paths("readable", &table.readable)?,
            hidden,
            env: table.env.clone(),
            hosts: self.hosts().map_err(|error| self.places.blame("sandbox.network", error))?,
            agents: Vec::new(),
            protected: launchers.chain([FILE_NAME.into()]).collect(),
        })
    }

    fn paths(&self, key: &str, typed: &[String]) -> Result<Vec<PathBuf>> {
        let path = |text: &String| {
            let text = text.trim();
            let homes = ["$HOME/", "${HOME}/"];
            let below_home = homes.iter().find_map(|home| text.strip_prefix(home));
            let text = below_home.map_or(text.to_owned(), |rest| format!("~/{rest}"));
            if text.is_empty() || text.contains(['*', '$']) {
                let error = Error::new(format!("`sandbox.{key}` holds {text:?}, which is no path"))
                    .hint(
                        "write each path in full, with no pattern or variable; `~/` is your home",
                    );
                return Err(self.places.blame(&format!("sandbox.{key}"), error));
            }
            Ok(text.into())
        };
        typed.iter().map(path).collect()
    }

    fn hosts(&self) -> Result<Option<Vec<String>>> {
        let hint =
            r#"write "open", or a list such as ["example.com", "*.example.org", "localhost:5432"]"#;
        let refuse = |what: &Value| {
            Error::new(format!("`sandbox.network` must be \"open\" or a list of hosts, not {what}"))
                .hint(hint)
        };
        let entry = |item: &Value| match item.as_str().and_then(Host::parse) {
            Some(host) if host.is_local() && host.port.is_none() => {
                Err(Error::new(format!("`sandbox.network` names {item} without a port")).hint(hint))
            }
            Some(host) if host.name != "open" => Ok(item.as_str().unwrap_or_default().to_owned()),
            _ => Err(refuse(item)),
        };
        match &self.file.sandbox.network {
            Value::Null => Ok(None),
            Value::String(word) if word.trim().eq_ignore_ascii_case("open") => Ok(None),
            Value::Array(items) => items.iter().map(entry).collect::<Result<_>>().map(Some),
            other => Err(refuse(other)),
        }
    }
}
