//! A runner reads its configuration whether or not git ignores it, but the guard cannot.

use ralph_plugin_sdk::Result;
use ralph_plugin_sdk::verifier::Revision;

use crate::discovery::{folder_and_name, join};
use crate::findings::Findings;
use crate::project::{Contents, Project};
use crate::{glob, protect};

const CONFIGURATION: &str = "conftest.py tests/conftest.py test/conftest.py pytest.ini .pytest.ini \
    jest.config.js jest.config.json vitest.config.js vitest.config.ts .mocharc.json .mocharc.js \
    .mocharc.yml GNUmakefile makefile .cargo/config.toml";

/// Rejects a new line of a `.gitignore` that hides such a file, or a protected one that it names.
pub fn judge(project: &mut Project, protected: &[String], findings: &mut Findings) -> Result<()> {
    for path in project.changes.iter().map(|change| &change.path) {
        let (folder, ".gitignore") = folder_and_name(path) else { continue };
        let old = project.text(path, Revision::Base)?.unwrap_or_default();
        let new = project.text(path, Revision::Current)?.unwrap_or_default();
        let added = (1..).zip(new.lines().map(str::trim)).take(2_000);
        for (line, pattern) in
            added.filter(|numbered| !numbered.1.is_empty() && !numbered.1.starts_with(['#', '!']))
        {
            let usual = CONFIGURATION.split(' ').filter(|name| glob::covers(pattern, name));
            let is_relevant = pattern.ends_with("/conftest.py")
                || protect::rule(protected, &join(folder, pattern)).is_some();
            for hidden in usual.chain(is_relevant.then_some(pattern)).map(|name| join(folder, name))
            {
                if !old.lines().any(|earlier| earlier.trim() == pattern)
                    && matches!(project.read(&hidden, Revision::Current)?, Contents::Withheld)
                {
                    findings.reject(
                        path,
                        line,
                        format!("hides {hidden}, which bears on the checks"),
                    );
                }
            }
        }
    }
    Ok(())
}
