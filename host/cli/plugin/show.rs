//! `ralph plugin list` and `info`. Neither runs a third party's code.

use std::path::Path;

use serde_json::{Value, json};

use super::plugins_here;
use super::terminal::it_may;
use crate::error::{Exit, Result};
use crate::plugin::contract::Manifest;
use crate::plugin::{Kind, Listed, Origin, settings};
use crate::text::one_line;
use crate::ui::say;

#[derive(clap::Args)]
pub struct ListArgs {
    /// Print a JSON list
    #[arg(long)]
    json: bool,
}

pub fn list(args: ListArgs) -> Result<Exit> {
    let plugins = plugins_here()?;
    let mut rows = Vec::new();
    for name in plugins.all_names() {
        match plugins.listed(&name) {
            Ok(plugin) => rows.push((plugin, true)),
            Err(unusable) => say::setback(&unusable),
        }
    }
    rows.extend(plugins.unused().into_iter().map(|plugin| (plugin, false)));
    rows.sort_by_key(|(plugin, _)| (plugin.kind, plugin.manifest.name.clone()));
    if args.json {
        say::json(&Vec::from_iter(rows.iter().map(|(plugin, active)| as_json(plugin, *active))));
    } else {
        say::data(&table(&rows));
    }
    Ok(Exit::Done)
}

fn table(rows: &[(Listed, bool)]) -> String {
    let mut cells = vec![["NAME", "VERSION", "KIND", "FROM", "DESCRIPTION"].map(String::from)];
    for (plugin, active) in rows {
        let manifest = &plugin.manifest;
        let kind = plugin.kind.to_string();
        let mut from = vec![origin(plugin)];
        from.extend(notes(plugin).chain((!active).then_some("not used here")));
        let description = one_line(&manifest.description, 70);
        let version = one_line(&manifest.version, 30);
        cells.push([manifest.name.clone(), version, kind, from.join(", "), description]);
    }
    let width = |column: usize| cells.iter().map(|row| row[column].len()).max().unwrap_or(0);
    let line = |row: &[String; 5]| {
        let padded = row.iter().enumerate().map(|(at, cell)| format!("{cell:0$}  ", width(at)));
        padded.collect::<String>().trim_end().to_owned()
    };
    cells.iter().map(line).collect::<Vec<_>>().join("\n")
}

#[derive(clap::Args)]
pub struct InfoArgs {
    /// The plugin's name, as `ralph plugin list` shows it
    name: String,
    /// Print a JSON object
    #[arg(long)]
    json: bool,
}

pub fn info(args: InfoArgs) -> Result<Exit> {
    let plugin = plugins_here()?.listed(&args.name.to_lowercase())?;
    if args.json {
        say::json(&as_json(&plugin, true));
        return Ok(Exit::Done);
    }
    let manifest = &plugin.manifest;
    let mut lines = vec![heading(&plugin), one_line(&manifest.description, 1000), String::new()];
    let mut fact = |name: &str, value: &str| {
        lines.extend((!value.is_empty()).then(|| format!("{name:9} {}", one_line(value, 1000))));
    };
    fact("from", plugin.source.as_deref().unwrap_or(origin(&plugin)));
    fact("sha256", &plugin.sha256);
    fact("features", &manifest.features.join(", "));
    if let Some(agent) = &manifest.agent {
        let tested =
            agent.tested_version.as_ref().map(|version| format!(", tested with {version}"));
        fact("agent", &format!("{}{}", agent.program, tested.unwrap_or_default()));
        fact("install", &agent.install_hint);
        fact("log in", &agent.login_hint);
    }
    lines.push(format!("\n{}", it_may(&plugin.permissions())));
    lines.push(format!("\nSettings:{}", if manifest.settings.is_empty() { " none" } else { "" }));
    lines.extend(settings::declared(manifest).map(|setting| {
        let note = match &setting.default {
            _ if setting.required => ", required".into(),
            Some(default) => format!(", by default {}", one_line(&default.to_string(), 60)),
            None => String::new(),
        };
        format!(
            "  {} ({}{note}): {}",
            setting.name,
            setting.in_words(),
            one_line(setting.help, 1000)
        )
    }));
    lines.push(format!("\n{}", usage(&plugin)));
    lines.extend(plugin.source.as_deref().map(|source| pin(&plugin, source)));
    say::data(&lines.join("\n"));
    Ok(Exit::Done)
}

/// "my-agent 1.2.0 (adapter)".
pub fn heading(plugin: &Listed) -> String {
    let notes: String = notes(plugin).flat_map(|note| [", ", note]).collect();
    format!("{} {} ({}{notes})", plugin.manifest.name, plugin.manifest.version, plugin.kind)
}

fn notes(plugin: &Listed) -> impl Iterator<Item = &'static str> {
    let replaces = plugin.replaces_built_in().then_some("replaces the built-in");
    plugin.native.then_some("unsandboxed").into_iter().chain(replaces)
}

fn origin(plugin: &Listed) -> &'static str {
    match plugin.origin {
        Origin::BuiltIn => "built-in",
        Origin::Installed => "installed",
        Origin::Pinned => "pinned",
    }
}

/// The lines of `ralph.toml` that put the plugin to work.
pub fn usage(plugin: &Listed) -> String {
    let name = &plugin.manifest.name;
    let required = plugin.manifest.settings.iter().filter(|setting| setting.required);
    let settings: String = required.map(|setting| format!("\n  {} = ...", setting.name)).collect();
    let lines = match plugin.kind {
        Kind::Adapter if settings.is_empty() => format!("agent = \"{name}\""),
        Kind::Adapter => format!("agent = \"{name}\"\n  [agents.{name}]"),
        Kind::Verifier => format!("[[verify]]\n  plugin = \"{name}\""),
        Kind::Tracker | Kind::Forge if settings.is_empty() => {
            format!("[finish]\n  {} = \"{name}\"", plugin.kind)
        }
        Kind::Tracker | Kind::Forge => {
            format!("[finish]\n  {} = \"{name}\"\n  [finish.settings.{name}]", plugin.kind)
        }
        Kind::PlanFormat => return "`ralph run` now reads the plans that it knows.".into(),
    };
    format!("To use it, put this in ralph.toml:\n  {lines}{settings}")
}

fn pin(Listed { manifest, sha256, .. }: &Listed, source: &str) -> String {
    let Manifest { name, version, .. } = manifest;
    // Another person's checkout is in another folder, and has no file from outside the project.
    let root = crate::config::project_root().unwrap_or_default();
    let path = Path::new(source);
    let (source, first) = match path.strip_prefix(root) {
        Ok(within) => (within.display().to_string(), String::new()),
        Err(_) if path.is_absolute() => {
            let copy = format!("plugins/{}", path.file_name().unwrap_or_default().display());
            (copy.clone(), format!(", commit the file as {copy} or give its URL"))
        }
        Err(_) => (source.into(), String::new()),
    };
    let source = toml::Value::from(source);
    format!(
        "\nTo pin it for a team{first}:\n  [plugins]\n  \
         {name} = {{ source = {source}, version = \"^{version}\", sha256 = \"{sha256}\" }}"
    )
}

/// `active` is whether its name means this build in this project.
fn as_json(plugin: &Listed, active: bool) -> Value {
    let manifest = &plugin.manifest;
    json!({
        "name": manifest.name,
        "version": manifest.version,
        "kind": plugin.kind,
        "description": manifest.description,
        "origin": origin(plugin),
        "active": active,
        "sandboxed": !plugin.native,
        "source": plugin.source,
        "sha256": plugin.sha256,
        "features": manifest.features,
        "commands": manifest.commands,
        "env": manifest.env,
        "settings": Vec::from_iter(settings::declared(manifest)),
    })
}
