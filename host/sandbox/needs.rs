//! What an adapter says that its agent needs, in the extras of its manifest.

use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Host;

/// Each extra is a list of words. Beside its name is how a user is told of it, after "it may".
pub const EXTRAS: [(&str, &str); 6] = [
    ("sandbox-state", "have the sandbox stand in for these folders of your home"),
    ("sandbox-settings", "let its sandboxed agent read these paths of your home"),
    ("sandbox-login", "let its sandboxed agent read and renew these logins in your home"),
    ("sandbox-keys", "give its sandboxed agent these secret variables"),
    ("sandbox-hosts", "let its sandboxed agent reach these hosts"),
    ("sandbox-project-settings", "have the sandbox protect these paths of a project"),
];

/// Paths are from the home folder, apart from `project_settings`.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Needs {
    /// The folders that the agent writes, each perhaps with a variable that moves it.
    pub state: Vec<(PathBuf, Option<String>)>,
    /// What it reads. `FOLDER/*` is all that the folder holds.
    pub settings: Vec<PathBuf>,
    /// Each is directly in a folder of `state`.
    pub logins: Vec<PathBuf>,
    /// Names of variables. One may end in `*`.
    pub keys: Vec<String>,
    pub hosts: Vec<String>,
    pub project_settings: Vec<PathBuf>,
}

impl Needs {
    pub fn from_extras(extras: &[(String, String)]) -> Self {
        let [state, settings, logins, keys, hosts, project_settings] = EXTRAS.map(|(name, _)| {
            let extra = extras.iter().find(|(key, _)| key == name);
            extra.into_iter().flat_map(|(_, words)| words.split_whitespace())
        });
        let folder = |word: &str| match word.split_once('=') {
            Some((path, variable)) => (path.into(), Some(variable.to_owned())),
            None => (word.into(), None),
        };
        Self {
            state: state.map(folder).collect(),
            settings: settings.map(Into::into).collect(),
            logins: logins.map(Into::into).collect(),
            keys: keys.map(Into::into).collect(),
            hosts: hosts.map(Into::into).collect(),
            project_settings: project_settings.map(Into::into).collect(),
        }
    }

    pub fn folders(&self) -> impl Iterator<Item = &Path> {
        self.state.iter().map(|(folder, _)| folder.as_path())
    }

    /// What is wrong with it, for the adapter's author.
    pub fn flaw(&self) -> Option<String> {
        let files = self.settings.iter().chain(&self.logins).chain(&self.project_settings);
        let mut paths = self.folders().chain(files.map(PathBuf::as_path));
        if let Some(path) = paths.find(|path| !is_plain(path)) {
            return Some(format!("a path for the sandbox is relative, with no `..`: {path:?}"));
        }
        let holders = |path: &Path| self.folders().filter(|other| path.starts_with(other)).count();
        if let Some(folder) = self.folders().find(|folder| holders(folder) > 1) {
            return Some(format!("the state folder {folder:?} is inside another"));
        }
        let is_in_state = |login: &Path| self.folders().any(|state| login.parent() == Some(state));
        if let Some(login) = self.logins.iter().find(|login| !is_in_state(login)) {
            return Some(format!("the login {login:?} is not directly in a state folder"));
        }
        let moving = self.state.iter().filter_map(|(_, variable)| variable.as_deref());
        let keys = self.keys.iter().map(|key| key.strip_suffix('*').unwrap_or(key));
        let is_name = |name: &str| {
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        if let Some(name) = moving.chain(keys).find(|name| !is_name(name)) {
            return Some(format!("a variable for the sandbox cannot be called {name:?}"));
        }
        let host = self.hosts.iter().find(|host| Host::parse(host).is_none());
        host.map(|host| format!("{host:?} is not a host"))
    }
}

/// Whether a path leads to something below the folder that it is joined to.
pub fn is_plain(path: &Path) -> bool {
    let mut parts = path.components().filter(|part| *part != Component::CurDir).peekable();
    parts.peek().is_some() && parts.all(|part| matches!(part, Component::Normal(_)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn flaw(extras: &[(&str, &str)]) -> Option<String> {
        let named = |&(name, words): &(&str, &str)| (format!("sandbox-{name}"), words.into());
        Needs::from_extras(&extras.iter().map(named).collect::<Vec<_>>()).flaw()
    }

    #[test]
    fn a_declaration_stays_below_its_folder_and_names_what_it_wants() {
        let good = [("state", ".a=A_HOME .b"), ("login", ".a/key"), ("keys", "A_* B")];
        assert_eq!(flaw(&good), None);
        for bad in [
            ("state", "."),
            ("state", ".a .a/b"),
            ("state", ".a="),
            ("settings", "../other"),
            ("project-settings", "/etc"),
            ("login", ".ssh/id"),
            ("keys", "*"),
            ("hosts", "*"),
        ] {
            assert!(flaw(&[bad]).is_some(), "{bad:?}");
        }
    }
}
