//! `ralph plugin test`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

use super::plugins_here;
use super::terminal::Consent;
use crate::cli::flags::parse_setting;
use crate::error::{Error, Exit, Result};
use crate::plugin::conformance::{Recording, Remark, Subject};
use crate::plugin::install::Download;
use crate::plugin::settings::{self, ValueKind};
use crate::plugin::{Kind, Plugin, Source};
use crate::ui::say;

#[derive(clap::Args)]
#[command(after_long_help = RECORDINGS)]
pub struct Args {
    /// The plugin's file, or the name of a built-in or installed plugin
    #[arg(value_name = "FILE")]
    plugin: PathBuf,
    /// An adapter's recordings [default: recordings/ beside FILE]
    #[arg(long, value_name = "DIR")]
    recordings: Option<PathBuf>,
    /// A project that holds a plan format's files [default: samples/ beside FILE]
    #[arg(long, value_name = "DIR")]
    samples: Option<PathBuf>,
    /// A setting to try it with. May be repeated
    #[arg(long = "set", value_name = "KEY=VALUE", value_parser = parse_setting)]
    settings: Vec<(String, String)>,
    /// Accept a shared library. It runs unsandboxed, with all your rights
    #[arg(long)]
    native: bool,
}

const RECORDINGS: &str = r#"A recording is CASE.stdout and CASE.stderr, as the agent wrote them, and CASE.json:
  version   1
  exit      a code, {"signal": 9} or "timed-out"
  request   optional: prompt, model, resume {id, memo}, access, args, settings
  files     optional: the contents of each collected file, by name
  now       optional: the Unix time when the turn ended; likewise utc_offset_seconds
  expect    outcome, such as "finished" or "rate-limited", and any of: message, message_contains,
            session, memo, tool_calls (a count or the names), ended, reset, usage {input_tokens, ...};
            for a dialogue: sent (every line), sent_contains, on_stop
The lines of a followed file go in CASE.stderr, each after the file's name and ": ".
`ralph plugin record` makes a recording from a run's logs."#;

pub fn run(args: Args) -> Result<Exit> {
    let (plugin, beside) = load(&args.plugin, args.native)?;
    if args.samples.is_some() && plugin.kind() != Kind::PlanFormat {
        return Err(Error::new("only a plan format has samples").hint("leave out --samples"));
    }
    let samples = args.samples.or_else(|| {
        Some(beside.as_ref()?.with_file_name("samples")).filter(|folder| folder.is_dir())
    });
    let recordings = recordings(&plugin, args.recordings, beside)?;
    let settings = args.settings.into_iter().map(|pair| setting(&plugin, pair));
    let subject = Subject::new(&plugin, settings.collect(), &recordings)?;

    let mut passed = 0;
    let mut skipped = 0;
    let mut failed = 0;
    let mut report = |name: &str, checked| {
        let (counter, label, why) = match checked {
            Ok(()) => (&mut passed, "ok", String::new()),
            Err(Remark::Warning(why)) => (&mut passed, "warn", why),
            Err(Remark::Skipped(why)) => (&mut skipped, "skip", why),
            Err(Remark::Fault(why)) => (&mut failed, "FAIL", why),
        };
        *counter += 1;
        let why: String = why.lines().flat_map(|line| ["\n        ", line]).collect();
        say::data(&format!("{label:4}  {name}{why}"));
    };
    subject.check(&recordings, &mut report);
    match samples {
        _ if plugin.kind() != Kind::PlanFormat => {}
        Some(folder) => subject.check_samples(&folder, &mut report),
        None => {
            report("reads and marks its samples", Err(Remark::Skipped("pass --samples DIR".into())))
        }
    }
    let name = &plugin.manifest().name;
    let version = &plugin.manifest().version;
    say::data(&format!("{name} {version}: {passed} passed, {skipped} skipped, {failed} failed"));
    Ok(if failed == 0 { Exit::Done } else { Exit::Incomplete })
}

/// The plugin, and for a file the place where its recordings would be.
fn load(typed: &Path, native: bool) -> Result<(Arc<Plugin>, Option<PathBuf>)> {
    if let Some(name) = typed.to_str().filter(|text| !text.contains(['/', '.']) && !typed.is_file())
    {
        return Ok((plugins_here()?.load_any(&name.to_lowercase())?, None));
    }
    let user = Consent { native, ..Consent::default() };
    let candidate = Download::get(&Source::Path(typed.into()), &user)?.load(&user)?;
    Ok((Arc::new(candidate.plugin), Some(typed.with_file_name("recordings"))))
}

fn recordings(
    plugin: &Plugin,
    named: Option<PathBuf>,
    beside: Option<PathBuf>,
) -> Result<Vec<Recording>> {
    let is_adapter = plugin.kind() == Kind::Adapter;
    let Some(folder) = named else {
        let beside = beside.filter(|folder| is_adapter && folder.is_dir());
        return beside.map_or(Ok(Vec::new()), |folder| Recording::read_all(&folder));
    };
    if !is_adapter {
        return Err(Error::new("only an adapter has recordings").hint("leave out --recordings"));
    }
    let recordings = Recording::read_all(&folder)?;
    if recordings.is_empty() {
        return Err(Error::new(format!("{} holds no recordings", folder.display()))
            .hint("`ralph plugin test --help` says what one is made of"));
    }
    Ok(recordings)
}

/// As the kind that the plugin declares for it.
fn setting(plugin: &Plugin, (key, text): (String, String)) -> (String, Value) {
    let declared = settings::declared(plugin.manifest()).find(|setting| setting.name == key);
    let value = match declared.map(|setting| setting.kind) {
        Some(ValueKind::Text | ValueKind::Program | ValueKind::Command) => None,
        _ => serde_json::from_str(&text).ok(),
    };
    (key, value.unwrap_or(text.into()))
}
