//! `ralph plugin record`.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::plugins_here;
use crate::config::project_root;
use crate::error::{Context, Error, Exit, Result};
use crate::files;
use crate::git::Checkout;
use crate::journal::{self, Wanted};
use crate::plugin::Kind;
use crate::plugin::conformance::{LoggedTurn, Recording};
use crate::secrets::Secrets;
use crate::text::shown_path;
use crate::ui::say;

/// A log that reached this length has lost its middle.
const MAX_WHOLE_LOG_BYTES: usize = 2 << 20;

#[derive(clap::Args)]
pub struct Args {
    /// The recording's path without an extension, such as recordings/success
    #[arg(value_name = "CASE")]
    case: PathBuf,
    /// The run that has the turn [default: the newest]
    #[arg(long, value_name = "N")]
    run: Option<u32>,
    /// The turn to record [default: the run's last]
    #[arg(long, value_name = "N")]
    turn: Option<u32>,
}

pub fn run(args: Args) -> Result<Exit> {
    let paths = new_files(&args.case)?;
    let run =
        journal::find(&Checkout::open(&project_root()?)?, &Wanted { run: args.run, plan: None })?
            .run()?;
    let number = args.turn.map_or_else(|| run.state().map(|state| state.turns), Ok)?;
    let folder = run.turn(number);
    let Some(json) = files::read_optional(&folder.join(LoggedTurn::FILE_NAME))? else {
        let message = format!("run {} has no whole logs of a turn {number}", run.number);
        return Err(Error::new(message).hint(
            "choose a turn that has ended, in one of the latest runs of this version of ralph",
        ));
    };
    let turn: LoggedTurn = serde_json::from_slice(&json)
        .context(|| format!("cannot read {}", folder.join(LoggedTurn::FILE_NAME).display()))?;

    let scrubber = Scrubber::new(&turn);
    let stdout = scrubber.text(&read_log(&folder, "stdout.log")?);
    let mut stderr = read_log(&folder, "stderr.log")?;
    if let Some(name) = &turn.followed {
        let followed = read_log(&folder, "followed.log")?;
        let labelled = followed.lines().map(|line| format!("{name}: {line}"));
        stderr = stderr.lines().map(Into::into).chain(labelled).map(|line| line + "\n").collect();
    }
    let stderr = scrubber.text(&stderr);
    let mut case = turn.case(&read_log(&folder, "prompt.md")?);
    scrubber.json(&mut case);

    // A turn that the adapter cannot read is the one that its author most wants to keep.
    let adapter = plugins_here()?.load(&turn.adapter, Kind::Adapter);
    match adapter.and_then(|adapter| Recording::observe(&adapter, &case, &stdout, &stderr)) {
        Ok(expect) => case["expect"] = expect,
        Err(fault) => say::warning(&format!("`expect` is only a guess, since {fault}")),
    }
    for (path, text) in paths.iter().zip([format!("{case:#}\n"), stdout, stderr]) {
        if !text.is_empty() {
            files::write_atomically(path, text.as_bytes())?;
            say::data(&shown_path(path));
        }
    }
    say::note(&format!(
        "\nRecorded turn {number} of run {}. `expect` is what `{}` makes of it now: correct what is \
        wrong.\nThe secrets of the environment and of the settings are masked. Read it for others \
        before you share it.",
        run.number, turn.adapter
    ));
    Ok(Exit::Done)
}

fn new_files(case: &Path) -> Result<[PathBuf; 3]> {
    let typed = case.to_string_lossy();
    if case.is_dir() || typed.ends_with('/') {
        return Err(Error::new(format!("{typed} is a folder"))
            .hint(format!("add the recording's name, as in {}", case.join("success").display())));
    }
    let stem = typed.strip_suffix(".json").unwrap_or(&typed);
    let paths =
        ["json", "stdout", "stderr"].map(|ending| PathBuf::from(format!("{stem}.{ending}")));
    match paths.iter().find(|path| path.symlink_metadata().is_ok()) {
        Some(path) => Err(Error::new(format!("{} already exists", path.display()))
            .hint("choose another name, or delete that recording")),
        None => Ok(paths),
    }
}

fn read_log(folder: &Path, name: &str) -> Result<String> {
    let bytes = files::read_optional(&folder.join(name))?.unwrap_or_default();
    if bytes.len() > MAX_WHOLE_LOG_BYTES {
        say::warning(&format!("{name} was too long to keep whole, so its middle is missing"));
    }
    Ok(String::from_utf8_lossy(&bytes).into())
}

/// Takes secrets and this machine's paths out of a recording.
struct Scrubber {
    secrets: Secrets,
    paths: Vec<(String, String)>,
}

impl Scrubber {
    fn new(turn: &LoggedTurn) -> Self {
        let settings = turn.settings().into_iter();
        let texts = settings.filter_map(|(name, value)| Some((name, value.as_str()?.to_owned())));
        let mut paths = Vec::from(turn.paths().map(|(from, to)| (from.to_owned(), to.to_owned())));
        let home = std::env::home_dir().map(|home| home.display().to_string());
        paths.extend(home.map(|home| (format!("{home}/"), "/home/user/".to_owned())));
        Self { secrets: Secrets::with(&texts.collect::<Vec<_>>()), paths }
    }

    fn text(&self, text: &str) -> String {
        let masked = self.secrets.mask(text).into_owned();
        self.paths.iter().fold(masked, |text, (from, to)| text.replace(from, to))
    }

    fn json(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.text(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.json(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.json(field)),
            _ => {}
        }
    }
}
