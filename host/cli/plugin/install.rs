//! `ralph plugin add`, `sync` and `remove`.

use super::plugins_here;
use super::show::{heading, usage};
use super::terminal::{Consent, it_may};
use crate::error::{Exit, Result};
use crate::plugin::install::{self, Installed};
use crate::plugin::{Source, parse_sha256};
use crate::text::one_line;
use crate::ui::say;

#[derive(clap::Args)]
pub struct AddArgs {
    /// The plugin's file or URL
    #[arg(value_name = "PATH|URL")]
    source: String,
    /// Refuse a file with any other digest. Needed for a URL
    #[arg(long, value_name = "HEX", value_parser = parse_sha256)]
    sha256: Option<String>,
    #[command(flatten)]
    consent: Consent,
}

pub fn add(args: AddArgs) -> Result<Exit> {
    let source = Source::parse(&args.source)?;
    let installed = install::add(&source, args.sha256.as_deref(), &args.consent)?;
    announce(&installed);
    say::data(&usage(&installed.plugin));
    Ok(Exit::Done)
}

#[derive(clap::Args)]
pub struct SyncArgs {
    #[command(flatten)]
    consent: Consent,
}

pub fn sync(args: SyncArgs) -> Result<Exit> {
    let installed = install::sync(&plugins_here()?, &args.consent)?;
    if installed.is_empty() {
        say::note("This project pins no plugins: ralph.toml has none under [plugins].");
    }
    installed.iter().for_each(announce);
    Ok(Exit::Done)
}

fn announce(Installed { plugin, is_new }: &Installed) {
    if !is_new {
        return say::data(&format!("Already installed: {}", heading(plugin)));
    }
    let description = one_line(&plugin.manifest.description, 200);
    say::data(&format!("Installed {}: {description}", heading(plugin)));
    say::data(&format!("sha256 {}\n{}", plugin.sha256, it_may(&plugin.permissions())));
}

#[derive(clap::Args)]
pub struct RemoveArgs {
    /// The plugin's name, as `ralph plugin list` shows it
    name: String,
}

pub fn remove(args: RemoveArgs) -> Result<Exit> {
    let name = args.name.to_lowercase();
    let removed = install::remove(&name)?;
    for plugin in &removed {
        say::data(&format!("Removed {name} {}", plugin.manifest.version));
    }
    if removed.iter().any(|plugin| plugin.replaces_built_in()) {
        say::data(&format!("The built-in `{name}` is in use again."));
    }
    Ok(Exit::Done)
}
