//! What all kinds of plugin share: the manifest, commands, errors and the log.

use std::fmt;

use serde::de::DeserializeOwned;

pub use crate::bindings::adapter::ralph::plugin::log::Level;
pub use crate::bindings::adapter::ralph::plugin::types::{
    AgentInfo, Command, ExitStatus, Extras, HostError, Manifest, ScratchFile, Setting, SettingKind,
};

/// Names for [`Manifest::feature`].
pub mod feature {
    /// The adapter can go on with an earlier conversation.
    pub const RESUME: &str = "resume";
    /// The adapter can make its agent leave the workspace alone.
    pub const READ_ONLY: &str = "read-only";
    /// The adapter reports what a turn cost.
    pub const COST: &str = "cost";
    /// The verifier also runs once before any work.
    pub const BASELINE: &str = "baseline";
    /// The verifier puts questions to the Oracle, and runs after those that do not.
    pub const ORACLE: &str = "oracle";
    /// The adapter answers its agent through [`dialogue`](crate::dialogue).
    #[cfg(feature = "contract-1.1")]
    pub const DIALOGUE: &str = "dialogue";
    /// The verifier runs commands on other versions of the project.
    #[cfg(feature = "contract-1.1")]
    pub const TRIAL: &str = "trial";
}

/// Why a plugin could not do its job, in words for the user. `?` converts any standard error.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Error(String);

/// The result of a plugin's work.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// An error that reads as `message`.
    pub fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl<E: std::error::Error + 'static> From<E> for Error {
    fn from(error: E) -> Self {
        // The generated `Display` of a `HostError` is its `Debug`, which is not for users.
        Self(match (&error as &dyn std::error::Error).downcast_ref() {
            Some(HostError::Denied(text)) => format!("denied: {text}"),
            Some(HostError::NotFound(text)) => format!("not found: {text}"),
            Some(HostError::TooLarge(text)) => format!("too large: {text}"),
            Some(HostError::Failed(text)) => text.clone(),
            None => error.to_string(),
        })
    }
}

/// The settings of a plugin that has none.
#[derive(Debug, Default, Clone, Copy, serde::Deserialize)]
pub struct NoSettings {}

pub(crate) fn parse_settings<T: DeserializeOwned>(json: &str) -> Result<T> {
    serde_json::from_str(json).map_err(|error| Error::new(format!("invalid settings: {error}")))
}

/// Writes to the run's log. In a test it writes to standard error.
pub fn log(level: Level, message: &str) {
    #[cfg(target_family = "wasm")]
    crate::bindings::adapter::ralph::plugin::log::write(level, message);
    #[cfg(not(target_family = "wasm"))]
    if !crate::native::notify("log", (level, message)) {
        eprintln!("{level:?}: {message}");
    }
}

fn strings(words: impl IntoIterator<Item = impl Into<String>>) -> Vec<String> {
    words.into_iter().map(Into::into).collect()
}

impl Manifest {
    /// A manifest that asks for nothing yet.
    pub fn new(name: &str, version: &str, description: &str) -> Self {
        Self {
            name: name.into(),
            version: version.into(),
            description: description.into(),
            features: Vec::new(),
            commands: Vec::new(),
            env: Vec::new(),
            settings: Vec::new(),
            agent: None,
            extras: Vec::new(),
        }
    }

    /// Declares one of the names in [`feature`].
    pub fn feature(mut self, name: &str) -> Self {
        self.features.push(name.into());
        self
    }

    /// Asks to start commands that begin with these words.
    pub fn command(mut self, words: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.commands.push(strings(words));
        self
    }

    /// Asks to set or remove this environment variable for its commands.
    pub fn env(mut self, name: &str) -> Self {
        self.env.push(name.into());
        self
    }

    /// Declares a key that the user may set.
    pub fn setting(mut self, setting: Setting) -> Self {
        self.settings.push(setting);
        self
    }

    /// Describes the agent that this adapter drives.
    pub fn agent(mut self, agent: AgentInfo) -> Self {
        self.agent = Some(agent);
        self
    }
}

impl AgentInfo {
    /// An agent that answers `--version`.
    pub fn new(program: &str, install_hint: &str, login_hint: &str) -> Self {
        Self {
            program: program.into(),
            version_args: vec!["--version".into()],
            tested_version: None,
            install_hint: install_hint.into(),
            login_hint: login_hint.into(),
            skills_directory: None,
        }
    }

    /// Names the version that the adapter was last tested with.
    pub fn tested_version(mut self, version: &str) -> Self {
        self.tested_version = Some(version.into());
        self
    }

    /// Names the folder of a project in which the agent looks for skills.
    pub fn skills_directory(mut self, path: &str) -> Self {
        self.skills_directory = Some(path.into());
        self
    }
}

impl Setting {
    /// A key that the user may leave out.
    pub fn optional(name: &str, kind: SettingKind, help: &str) -> Self {
        Self { name: name.into(), kind, required: false, help: help.into() }
    }

    /// A key that the user must set.
    pub fn required(name: &str, kind: SettingKind, help: &str) -> Self {
        Self { required: true, ..Self::optional(name, kind, help) }
    }
}

impl Command {
    /// A command with no arguments and empty input.
    pub fn new(program: impl Into<String>) -> Self {
        Self {
            program: program.into(),
            args: Vec::new(),
            env: Vec::new(),
            stdin: None,
            files: Vec::new(),
            collect: Vec::new(),
            extras: Vec::new(),
        }
    }

    /// Adds an argument.
    pub fn arg(mut self, arg: impl Into<String>) -> Self {
        self.args.push(arg.into());
        self
    }

    /// Adds arguments.
    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.args.extend(strings(args));
        self
    }

    /// Adds `flag` and its value, if there is one.
    pub fn option(self, flag: &str, value: Option<&str>) -> Self {
        match value {
            Some(value) => self.args([flag, value]),
            None => self,
        }
    }

    /// Sets a variable that the manifest declared.
    pub fn env(mut self, name: &str, value: impl Into<String>) -> Self {
        self.env.push((name.into(), Some(value.into())));
        self
    }

    /// Removes a variable that the manifest declared.
    pub fn env_remove(mut self, name: &str) -> Self {
        self.env.push((name.into(), None));
        self
    }

    /// Writes `text` to standard input, which is then closed.
    pub fn stdin(mut self, text: impl Into<String>) -> Self {
        self.stdin = Some(text.into());
        self
    }

    /// Has the host write a file into the turn's scratch folder first.
    pub fn file(mut self, name: &str, contents: impl Into<String>) -> Self {
        self.files.push(ScratchFile { name: name.into(), contents: contents.into() });
        self
    }

    /// Has the host hand a file of the scratch folder to `finish` afterwards.
    pub fn collect(mut self, name: &str) -> Self {
        self.collect.push(name.into());
        self
    }

    /// Has the host read one file of the scratch folder while the agent runs. Each line arrives on
    /// standard error, after the file's name and `: `.
    pub fn follow(mut self, name: &str) -> Self {
        self.extras.retain(|(key, _)| key != "follow");
        self.extras.push(("follow".into(), name.into()));
        self
    }
}

impl ExitStatus {
    /// Whether the process exited with 0.
    pub fn success(self) -> bool {
        self == Self::Code(0)
    }
}

impl fmt::Display for ExitStatus {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(code) => write!(formatter, "exited with {code}"),
            Self::Signal(signal) => write!(formatter, "was ended by signal {signal}"),
            Self::TimedOut => formatter.write_str("ran out of time"),
        }
    }
}
