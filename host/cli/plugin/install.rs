//! `ralph plugin add`, `sync`, `update` and `remove`.

use super::plugins_here;
use super::show::{heading, usage};
use super::terminal::{Consent, it_may};
use crate::authoring::{self, Form};
use crate::config::{Config, project_root};
use crate::error::{Exit, Result};
use crate::plugin::install::{self, Installed};
use crate::plugin::update::{self, Updated};
use crate::plugin::{Source, parse_sha256};
use crate::text::{one_line, shown_path};
use crate::ui::say;

#[derive(clap::Args)]
pub struct AddArgs {
    /// The plugin's file or URL, or its folder, which is built first
    #[arg(value_name = "PATH|URL")]
    source: String,
    /// Refuse a file with any other digest. Needed for a URL
    #[arg(long, value_name = "HEX", value_parser = parse_sha256)]
    sha256: Option<String>,
    #[command(flatten)]
    consent: Consent,
}

pub fn add(args: AddArgs) -> Result<Exit> {
    let form = if args.consent.native { Form::Native } else { Form::Component };
    let source = match Source::parse(&args.source)? {
        Source::Path(folder) if authoring::is_plugin_folder(&folder) => {
            Source::Path(shown_path(&authoring::build(&folder, form, &args.consent)?).into())
        }
        other => other,
    };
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

#[derive(clap::Args)]
pub struct UpdateArgs {
    /// The plugin's name [default: every installed and pinned plugin]
    name: Option<String>,
    /// Refuse a file with any other digest. Needed for a URL that begins with http://
    #[arg(long, value_name = "HEX", value_parser = parse_sha256, requires = "name")]
    sha256: Option<String>,
    #[command(flatten)]
    consent: Consent,
}

pub fn update(args: UpdateArgs) -> Result<Exit> {
    let plugins = plugins_here()?;
    let pin_files = Config::files(&project_root()?);
    let update_one = |name: &str| -> Result<()> {
        match update::update(&plugins, name, args.sha256.as_deref(), &pin_files, &args.consent)? {
            Updated::Unchanged(plugin) => say::data(&format!("Up to date: {}", heading(&plugin))),
            Updated::To { installed, pinned_in } => {
                announce(&installed);
                if let Some(file) = pinned_in {
                    say::data(&format!("Rewrote its pin in {}.", shown_path(&file)));
                }
            }
        }
        Ok(())
    };
    if let Some(name) = &args.name {
        return update_one(&name.to_lowercase()).map(|()| Exit::Done);
    }
    let names = update::updatable(&plugins);
    if names.is_empty() {
        say::note("No plugin is installed or pinned. The built-in ones are updated with ralph.");
    }
    let mut exit = Exit::Done;
    for name in names {
        if let Err(error) = update_one(&name) {
            say::error(&error);
            exit = error.exit();
        }
    }
    Ok(exit)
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
