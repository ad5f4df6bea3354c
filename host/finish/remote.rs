//! The project's forge or tracker: which plugin it is, and calling it.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::origin::{self, ORIGIN};
use crate::agent;
use crate::config::{self, Config};
use crate::error::{Error, ErrorKind, Result};
use crate::git::Checkout;
use crate::plugin::contract::remote::{
    Context, Post, Proposal, PullRequest, Review, Task, Trouble,
};
use crate::plugin::contract::{Command, HostError, Level, Output};
use crate::plugin::{Granted, Kind, Plugin, Plugins, RemoteCalls};
use crate::process::{self, CancelToken};
use crate::secrets::mask;
use crate::text::without_middle;
use crate::ui::say;

/// For an origin whose address no forge knows. Before there were forges, it was the only one.
const DEFAULT_FORGE: &str = "github";
const TIMEOUT: Duration = Duration::from_mins(2);
const OUTPUT_BYTES: usize = 8 << 20;
const RATE_LIMIT_WAIT: Duration = Duration::from_mins(5);

/// Begins each hidden comment by which ralph knows what it has posted.
pub const MARKER_PREFIX: &str = "<!-- ralph:";

pub struct Remote {
    pub plugin: Arc<Plugin>,
    context: Context,
    directory: PathBuf,
    also_trusted: Vec<String>,
    cancel: CancelToken,
}

/// An error, and whether it may pass.
pub struct Failure {
    pub error: Error,
    /// The least time to wait before trying again. `None` if waiting will not help.
    pub retry_after: Option<Duration>,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { error, retry_after: None }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        failure.error
    }
}

impl Remote {
    pub fn forge(config: &Config, checkout: &Checkout, cancel: &CancelToken) -> Result<Self> {
        Self::open(config, checkout, None, cancel)
    }

    /// The forge, unless the project has a tracker of its own.
    pub fn tracker(config: &Config, checkout: &Checkout, cancel: &CancelToken) -> Result<Self> {
        Self::open(config, checkout, config.finish.tracker.as_deref(), cancel)
    }

    fn open(
        config: &Config,
        checkout: &Checkout,
        tracker: Option<&str>,
        cancel: &CancelToken,
    ) -> Result<Self> {
        let plugins = Plugins::open(&config.plugins)?;
        let origin = origin::repository(checkout, ORIGIN);
        let plugin = match (tracker, &config.finish.forge) {
            (Some(name), _) => plugins.load(&name.to_lowercase(), Kind::Tracker)?,
            (None, Some(name)) => plugins.load(&name.to_lowercase(), Kind::Forge)?,
            (None, None) => forge_of(&plugins, origin.as_ref().map_or("", |origin| &origin.host))?,
        };
        let typed =
            config.finish.settings.get(&plugin.manifest().name).cloned().unwrap_or_default();
        let settings = Value::from(config::plugin_settings(&plugin, typed)?).to_string();
        Ok(Self {
            plugin,
            context: Context {
                origin,
                upstream: origin::upstream(checkout),
                settings,
                extras: Vec::new(),
            },
            directory: checkout.root.clone(),
            also_trusted: config.finish.trust.clone(),
            cancel: cancel.clone(),
        })
    }

    /// Whether an agent may be given this post. ralph's own are never among them.
    pub fn accepts(&self, post: &Post) -> bool {
        // In a reply that quotes ralph, the marker comes after a `>`.
        self.trusts(post) && !post.text.lines().any(|line| line.starts_with(MARKER_PREFIX))
    }

    pub fn trusts(&self, post: &Post) -> bool {
        let is_named = |name: &String| {
            name == "*" || name.trim_start_matches('@').eq_ignore_ascii_case(&post.author)
        };
        post.trusted || self.also_trusted.iter().any(is_named)
    }

    pub fn tasks(&self, query: &str) -> Result<Vec<Task>, Failure> {
        self.ask(|plugin, host, context| plugin.tasks(host, context, query))
    }

    pub fn comment(&self, task: &str, text: &str) -> Result<(), Failure> {
        self.ask(|plugin, host, context| plugin.comment(host, context, task, &mask(text)))
    }

    pub fn find(&self, branch: &str) -> Result<Option<PullRequest>, Failure> {
        self.ask(|plugin, host, context| plugin.find(host, context, branch))
    }

    pub fn propose(
        &self,
        proposal: &Proposal,
        existing: Option<&PullRequest>,
    ) -> Result<PullRequest, Failure> {
        self.ask(|plugin, host, context| plugin.propose(host, context, proposal, existing))
    }

    pub fn by_hand(&self, proposal: &Proposal) -> String {
        self.call(|plugin, host, context| plugin.by_hand(host, context, proposal))
            .unwrap_or_default()
    }

    pub fn feedback(&self, url: &str) -> Result<Review, Failure> {
        self.ask(|plugin, host, context| plugin.feedback(host, context, url))
    }

    pub fn reply(&self, url: &str, discussion: &str, text: &str) -> Result<(), Failure> {
        self.ask(|plugin, host, context| plugin.reply(host, context, url, discussion, &mask(text)))
    }

    fn ask<T>(
        &self,
        call: impl FnOnce(&mut dyn RemoteCalls, &mut Granted, &Context) -> Result<Result<T, Trouble>>,
    ) -> Result<T, Failure> {
        let name = &self.plugin.manifest().name;
        let said = |text: String| Error::new(format!("{name}: {}", without_middle(&text, 2000)));
        self.call(call)?.map_err(|trouble| match trouble {
            Trouble::Unauthorized(how) => {
                let error = said("you are not logged in, or the login has expired".into());
                error.hint(how).with_kind(ErrorKind::NeedsPerson).into()
            }
            Trouble::RateLimited(seconds) => Failure {
                error: said("its rate limit is reached".into()),
                retry_after: Some(seconds.map_or(RATE_LIMIT_WAIT, Duration::from_secs)),
            },
            Trouble::Transient(why) => {
                Failure { error: said(why), retry_after: Some(Duration::ZERO) }
            }
            Trouble::Failed(why) => said(why).into(),
        })
    }

    fn call<T>(
        &self,
        call: impl FnOnce(&mut dyn RemoteCalls, &mut Granted, &Context) -> Result<T>,
    ) -> Result<T> {
        let log = |level, message: &str| match level {
            Level::Debug => tracing::debug!("{}", mask(message)),
            Level::Info => say::note(&mask(message)),
            Level::Warn => say::warning(&mask(message)),
        };
        self.plugin.call_remote(
            &self.context,
            &|command, seconds| self.run(command, seconds),
            &log,
            call,
        )
    }

    fn run(&self, command: &Command, seconds: Option<u32>) -> Result<Output, HostError> {
        let asked = seconds.map_or(TIMEOUT, |seconds| Duration::from_secs(seconds.into()));
        let spec = agent::spec_for(command, &self.directory).timeout(asked.min(TIMEOUT));
        let spec = crate::sandbox::outside(spec);
        let ran = process::capture(&spec, &self.cancel, OUTPUT_BYTES).map_err(|error| {
            let message = format!("cannot run `{}`: {error}", command.program);
            match error.kind() {
                io::ErrorKind::NotFound => HostError::NotFound(message),
                _ => HostError::Failed(message),
            }
        })?;
        let text = |bytes: &[u8]| mask(&String::from_utf8_lossy(bytes)).into_owned();
        Ok(Output {
            status: agent::exit_status(ran.ending),
            stdout: text(&ran.stdout),
            stderr: text(&ran.stderr),
            truncated: ran.truncated,
        })
    }
}

fn forge_of(plugins: &Plugins, host: &str) -> Result<Arc<Plugin>> {
    let parts: Vec<&str> = host.split(['.', '-', ':']).collect();
    // Without a host there is nothing to match, and so no reason to load the others.
    let names = if host.is_empty() { Vec::new() } else { plugins.names(Kind::Forge) };
    let mut forges = names.iter().filter_map(|name| plugins.load(name, Kind::Forge).ok());
    let serves = |forge: &Arc<Plugin>| {
        forge.manifest().extra_words("hosts").any(|word| parts.contains(&word))
    };
    forges.find(serves).map_or_else(|| plugins.load(DEFAULT_FORGE, Kind::Forge), Ok)
}

/// Whether one of `posts` is ralph's, with this marker. A stranger cannot forge that.
pub fn is_posted<'a>(marker: &str, mut posts: impl Iterator<Item = &'a Post>) -> bool {
    posts.any(|post| post.trusted && post.text.contains(marker))
}
