//! A Rust file is compiled only if a `mod` names it.

use ralph_plugin_sdk::Result;
use ralph_plugin_sdk::verifier::Revision;

use super::{File, Files, weakening};
use crate::discovery::{Language, folder_and_name, join};
use crate::findings::Findings;
use crate::project::Project;
use crate::source::Source;

/// Rejects a `mod` that was removed or made conditional while its tests are still there.
pub fn judge(
    file: &File,
    files: &Files,
    project: &mut Project,
    findings: &mut Findings,
) -> Result<()> {
    for module in file.old.modules.iter().take(500) {
        let name = &module.name;
        let declared = |file: &File| file.new.modules.iter().any(|other| other.name == *name);
        let is_new_in = |other: &File| {
            declared(other) && other.old.modules.iter().all(|other| other.name != *name)
        };
        let (line, done) = match file.new.modules.iter().find(|other| other.name == *name) {
            Some(now) => match weakening::added_mark(&module.marks, &now.marks) {
                Some(mark) => (mark.line, format!("is now under `{}`", mark.text)),
                None => continue,
            },
            None if files.all.iter().any(is_new_in) => continue,
            None => (module.line, "was removed".into()),
        };
        if let Some(path) = with_tests(&file.path, name, project)? {
            findings.reject(
                &file.path,
                line,
                format!("`mod {name};` {done}, so the tests in {path} do not run"),
            );
        }
    }
    Ok(())
}

/// A file of the module `name` of `parent` that had tests and still has.
fn with_tests(parent: &str, name: &str, project: &mut Project) -> Result<Option<String>> {
    let (folder, file_name) = folder_and_name(parent);
    let is_root = matches!(file_name, "mod.rs" | "lib.rs" | "main.rs") || folder.ends_with("tests");
    let below = join(if is_root { folder } else { parent.trim_end_matches(".rs") }, name);
    let mut paths =
        vec![if name.ends_with(".rs") { join(folder, name) } else { format!("{below}.rs") }];
    paths.extend(project.files(&below)?.into_iter().filter(|path| path.ends_with(".rs")));
    for path in paths {
        let mut has_tests = |revision| -> Result<bool> {
            let text = project.text(&path, revision)?.unwrap_or_default();
            Ok(!Source::read(&path, &text, Language::Rust, false).tests.is_empty())
        };
        if has_tests(Revision::Current)? && has_tests(Revision::Base)? {
            return Ok(Some(path));
        }
    }
    Ok(None)
}

/// Whether cargo builds the new file `path`, by its place or because something names it.
pub fn is_built(path: &str, files: &Files, project: &mut Project) -> Result<bool> {
    let module = path.strip_suffix("/mod.rs").unwrap_or(path.trim_end_matches(".rs"));
    let (folder, name) = folder_and_name(module);
    let is_target = matches!(folder_and_name(folder).1, "tests" | "bin")
        && !path.ends_with("/mod.rs")
        && !folder.ends_with("src/tests");
    if is_target || matches!(name, "lib" | "main") {
        return Ok(true);
    }
    let quoted = format!("{}\"", folder_and_name(path).1);
    let names_it =
        |file: &File| {
            file.new.modules.iter().any(|other| {
                other.name == name && other.marks.iter().all(|other| !other.is_certain)
            }) || file.new.text.whole.contains(&quoted)
        };
    if files.all.iter().any(names_it) {
        return Ok(true);
    }
    let parents = ["mod.rs", "lib.rs", "main.rs"].map(|parent| join(folder, parent));
    for parent in parents
        .into_iter()
        .chain([format!("{folder}.rs")])
        .filter(|candidate| files.get(candidate).is_none())
    {
        let text = project.text(&parent, Revision::Current)?.unwrap_or_default();
        if text.contains(&format!("mod {name};")) || text.contains("automod") {
            return Ok(true);
        }
    }
    let is_manifest = |path: &str| path.ends_with("Cargo.toml");
    for change in project.changes.iter().filter(|change| is_manifest(&change.path)) {
        if project
            .text(&change.path, Revision::Current)?
            .is_some_and(|manifest| manifest.contains(&quoted))
        {
            return Ok(true);
        }
    }
    Ok(false)
}
