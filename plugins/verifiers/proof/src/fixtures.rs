//! Finds the data files that only tests read, where no folder's name says so.

use ralph_plugin_sdk::Result;
use ralph_plugin_sdk::verifier::{Host, Revision};
use ralph_verifier_common::discovery::folder_and_name;
use ralph_verifier_common::paths;

const FOLDERS: &str = "fixtures fixture test_data test-data";
const MAX_READ_BYTES: usize = 16 << 20;

/// Those of the `changed` paths that a test names, and no other code does. A file at the top of the
/// project is left out, since tools read those.
pub fn among(host: &mut dyn Host, changed: &[&str]) -> Result<Vec<String>> {
    let is_data = |path: &&str| {
        path.contains('/')
            && !(paths::is_code(path) || paths::belongs_to_tests(path))
            && !paths::is_documentation(path)
    };
    let mut data: Vec<&str> = changed.iter().copied().filter(is_data).collect();
    if data.is_empty() {
        return Ok(Vec::new());
    }
    let code = host.files("", Revision::Current)?.into_iter().filter(|path| paths::is_code(path));
    let (tests, sources): (Vec<_>, Vec<_>) = code.partition(|path| paths::belongs_to_tests(path));
    let Some(tests) = read_all(host, &tests) else { return Ok(Vec::new()) };
    data.retain(|path| tests.contains(folder_and_name(path).1) || names_folder(&tests, path));
    if data.is_empty() {
        return Ok(Vec::new());
    }
    let Some(sources) = read_all(host, &sources) else { return Ok(Vec::new()) };
    data.retain(|path| {
        let (folder, name) = folder_and_name(path);
        let folder = folder_and_name(folder).1;
        !sources.contains(name)
            && !["/", "\"", "'"].iter().any(|end| sources.contains(&[folder, end].concat()))
    });
    Ok(data.into_iter().map(str::to_owned).collect())
}

/// Elsewhere the product may still read it, by a name that it makes up.
pub fn is_certain(path: &str) -> bool {
    paths::is_under(path, FOLDERS)
}

fn names_folder(tests: &str, path: &str) -> bool {
    FOLDERS.split(' ').any(|folder| paths::is_under(path, folder) && tests.contains(folder))
}

/// `None` if that is too much.
fn read_all(host: &mut dyn Host, files: &[String]) -> Option<String> {
    let mut all = String::new();
    for path in files {
        all += &host.read_text(path, Revision::Current).unwrap_or_default();
        if all.len() > MAX_READ_BYTES {
            return None;
        }
    }
    Some(all)
}
