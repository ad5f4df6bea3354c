//! The doctor's findings on git, the configuration, the checks and the plan.

use std::path::Path;
use std::sync::Arc;

use semver::Version;

use super::finding::{Finding, Status, version_in};
use crate::config::{Config, detect_checks};
use crate::error::{Error, Result};
use crate::finish::Remote;
use crate::git::Checkout;
use crate::plan::{self, Mark, Plan};
use crate::plugin::{Kind, Plugins};
use crate::process::{self, CancelToken, Spec, find_program};
use crate::text::{count, shown_path};

const MIN_GIT: Version = Version::new(2, 31, 0);
const MIN_GIT_FOR_JOBS: Version = Version::new(2, 38, 0);
/// The name of the finding about any forge. Programs read it from `doctor --json`, so it stays.
const FORGE: &str = "gh";

pub fn git(root: &Path, jobs: usize) -> Finding {
    let refusal = |message: String| {
        let hint = format!("install git {MIN_GIT_FOR_JOBS} or later, and put it on PATH");
        Finding::error("git", Error::new(message).hint(hint))
    };
    let printed = process::output(&Spec::new("git", root).args(["--version"]));
    match printed.map(|printed| version_in(&printed.stdout)) {
        Err(error) => refusal(error.to_string()),
        Ok(None) => refusal("`git --version` printed no version".into()),
        Ok(Some(version)) if version < MIN_GIT => {
            refusal(format!("{version}, and ralph needs {MIN_GIT} or later"))
        }
        Ok(Some(version)) if version < MIN_GIT_FOR_JOBS => {
            let message = format!("{version}, and --jobs needs {MIN_GIT_FOR_JOBS} or later");
            if jobs > 1 { refusal(message) } else { Finding::new("git", Status::Warning, message) }
        }
        Ok(Some(version)) => Finding::new("git", Status::Ok, version.to_string()),
    }
}

pub fn repository(checkout: &Result<Checkout>) -> Vec<Finding> {
    let checkout = match checkout {
        Ok(checkout) => checkout,
        Err(error) => return vec![Finding::error("repository", error.clone())],
    };
    let identity =
        checkout.ensure_identity().and_then(|()| checkout.run(["var", "GIT_AUTHOR_IDENT"]));
    let identity = match identity {
        // The time follows the address.
        Ok(line) => Finding::new("identity", Status::Ok, line.trim_end_matches(|c| c != '>')),
        Err(error) => Finding::error("identity", error),
    };
    vec![Finding::new("repository", Status::Ok, checkout.top.display().to_string()), identity]
}

pub fn sandbox(config: &Config, plugins: &Plugins, git: &Checkout) -> Finding {
    let settings = config.sandbox(plugins).transpose().unwrap_or_else(|| config.sandbox_table());
    let tried = settings.and_then(|settings| git.try_sandbox(&settings, Arc::new(drop)));
    match (tried, config.wants_sandbox()) {
        (Ok(sandbox), true) => match sandbox.missing_paths().first() {
            Some(path) => {
                let message = format!("on, but it names {}, which does not exist", path.display());
                Finding::new("sandbox", Status::Warning, message)
            }
            None => Finding::new("sandbox", Status::Ok, "on, and it starts"),
        },
        (Err(error), true) => Finding::error("sandbox", error),
        (Ok(_), false) => Finding::new("sandbox", Status::Note, "off, though it would start")
            .hint("`ralph init --sandbox` turns it on"),
        (Err(error), false) => Finding::new("sandbox", Status::Note, format!("off; {error}")),
    }
}

pub fn configuration(config: &Config) -> Finding {
    let files = Config::files(&config.root);
    let names: Vec<String> = files.iter().map(|path| shown_path(path)).collect();
    if names.is_empty() {
        Finding::new("config", Status::Note, "no ralph.toml, so the defaults apply")
            .hint("`ralph init` writes one")
    } else {
        Finding::new("config", Status::Ok, names.join(", then "))
    }
}

pub fn pinned_plugins(config: &Config, plugins: &Plugins) -> Vec<Finding> {
    let examine = |name: &String| {
        let kind = Kind::all().find(|&kind| plugins.names(kind).contains(name));
        let kind = kind.unwrap_or(Kind::Adapter);
        match plugins.load(name, kind) {
            Ok(plugin) => {
                let version = &plugin.manifest().version;
                Finding::new("plugin", Status::Ok, format!("{name} {version} ({kind})"))
            }
            Err(error) => Finding::error("plugin", error),
        }
    };
    config.plugins.keys().map(examine).collect()
}

/// Runs no check: `ralph verify` does.
pub fn verifiers(config: &Config, plugins: &Plugins) -> Vec<Finding> {
    let verifiers = match config.verifiers(plugins) {
        Ok(verifiers) => verifiers,
        Err(error) => return vec![Finding::error("check", error)],
    };
    let commands = verifiers.iter().filter_map(|verifier| verifier.command.as_deref());
    let mut findings: Vec<_> = commands.map(|command| check(config, command, "")).collect();
    if findings.is_empty() {
        let detected = detect_checks(&config.root);
        findings.extend(detected.iter().map(|command| check(config, command, " (detected)")));
    }
    if findings.is_empty() {
        let message = "none is set or detected, so no command would verify a claim";
        let finding = Finding::new("check", Status::Warning, message);
        findings.push(finding.hint("add one with `ralph init --check COMMAND`"));
    }
    let others = verifiers.iter().filter(|verifier| verifier.command.is_none());
    findings.extend(others.map(|verifier| {
        let asks = verifier.oracle.as_ref().map(|agent| format!(", which asks {}", agent.name));
        let message = format!("{}{}", verifier.name(), asks.unwrap_or_default());
        Finding::new("verifier", Status::Ok, message)
    }));
    findings
}

fn check(config: &Config, command: &str, origin: &str) -> Finding {
    let is_plain = |word: &&str| word.chars().all(|c| c.is_alphanumeric() || "-_./".contains(c));
    // The shell is asked, since it knows its own built-in commands and keywords.
    let is_missing = |program: &&str| {
        let lookup = Spec::shell("command -v -- \"$0\"", &config.root).args([program]);
        process::output(&lookup).is_ok_and(|found| !found.ending.success())
    };
    match command.split_whitespace().next().filter(is_plain).filter(is_missing) {
        None => Finding::new("check", Status::Ok, format!("{command}{origin}")),
        Some(program) => {
            let message = format!("{command}{origin}: `{program}` was not found");
            Finding::new("check", Status::Warning, message)
                .hint("install it, or change the check with `ralph init --check COMMAND`")
        }
    }
}

pub fn plan(config: &Config) -> Vec<Finding> {
    let path = match plan::find(&config.root, config.prd.as_deref()) {
        Ok(path) => path,
        Err(error) if config.prd.is_some() => return vec![Finding::error("plan", error)],
        // `ralph loop` needs none.
        Err(error) => return vec![Finding::tolerated("plan", Status::Note, error)],
    };
    let plan = match Plan::read(&config.root, &path) {
        Ok(plan) => plan,
        Err(error) => return vec![Finding::error("plan", error)],
    };
    let open = plan.stories.iter().filter(|story| story.mark == Mark::Open).count();
    let stories = count(plan.stories.len(), "story", "stories");
    let summary = format!("{}: {stories}, {open} open", shown_path(&path));
    let warnings = plan.warnings.iter().map(|text| Finding::new("plan", Status::Warning, text));
    [Finding::new("plan", Status::Ok, summary)].into_iter().chain(warnings).collect()
}

/// Never an error, since a run that cannot push still keeps its commits.
pub fn pull_request(config: &Config, checkout: &Checkout) -> Finding {
    let warning = |message| Finding::new(FORGE, Status::Warning, message);
    if checkout.run(["remote", "get-url", "origin"]).is_err() {
        return warning("a pull request is chosen, but there is no remote called origin")
            .hint("run `git remote add origin URL`");
    }
    let forge = match Remote::forge(config, checkout, &CancelToken::default()) {
        Ok(forge) => forge.plugin,
        Err(error) => return Finding::new(FORGE, Status::Warning, error.message),
    };
    let manifest = forge.manifest();
    let program =
        manifest.commands.first().and_then(|words| words.first()).map_or("", String::as_str);
    match find_program(program, &checkout.root) {
        Some(path) => Finding::new(
            FORGE,
            Status::Ok,
            format!("{}, through {}", manifest.name, path.display()),
        )
        .hint("its login is not checked"),
        None => Finding::new(
            FORGE,
            Status::Warning,
            format!("a pull request is chosen, but `{program}` is not on PATH"),
        )
        .hint(format!(
            "install it and log in; `ralph plugin info {}` describes the forge",
            manifest.name
        )),
    }
}
