//! `ralph plugin new`: a folder that needs neither a checkout of ralph nor a published SDK.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use super::{script, vendored};
use crate::error::{Context, Error, Result};
use crate::files;
use crate::plugin::{Kind, NAME_RULE, is_name};
use crate::text::one_line;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Language {
    #[value(alias = "rs")]
    Rust,
    #[value(alias = "py")]
    Python,
    #[value(name = "javascript", alias = "js")]
    JavaScript,
}

impl Language {
    /// The file that holds the plugin's own code.
    pub fn source_file(self) -> &'static str {
        match self {
            Self::Rust => "src/lib.rs",
            Self::Python => "plugin.py",
            Self::JavaScript => "plugin.js",
        }
    }

    /// The commands that take a new plugin to its installation.
    pub fn steps(self, name: &str) -> Vec<String> {
        let mut steps = Vec::from_iter((self == Self::Rust).then(|| "cargo test".to_owned()));
        steps.push("ralph plugin build".into());
        steps.push(format!("ralph plugin test {name}.wasm"));
        steps.push(format!("ralph plugin add {name}.wasm"));
        steps
    }
}

/// Makes the folder `name`, whole or not at all.
pub fn scaffold(kind: Kind, name: &str, language: Language) -> Result<()> {
    check_name(name)?;
    if language != Language::Rust && starter(kind).scripts.is_none() {
        return Err(Error::new(format!("a new {kind} can be started only in Rust")).hint(
            "leave out --lang; or start another kind, and change `kind` in its ralph-plugin.toml",
        ));
    }
    let is_empty_folder = || fs::read_dir(name).is_ok_and(|mut entries| entries.next().is_none());
    if fs::symlink_metadata(name).is_ok_and(|found| !found.is_dir() || !is_empty_folder()) {
        return Err(Error::new(format!("`{name}` already exists here"))
            .hint("choose another name, or move that out of the way"));
    }
    let cannot_create = || format!("cannot create the folder `{name}`");
    let partial = tempfile::Builder::new()
        .prefix(files::PARTIAL_PREFIX)
        .permissions(Permissions::from_mode(0o777))
        .tempdir_in(".")
        .context(cannot_create)?;
    for (path, text) in new_files(kind, name, language) {
        files::write_atomically(&partial.path().join(path), text.as_bytes())?;
    }
    fs::rename(partial.path(), name).context(cannot_create)
}

fn check_name(name: &str) -> Result<()> {
    if is_name(name) {
        return Ok(());
    }
    let error = Error::new(format!("a plugin cannot be called `{}`", one_line(name, 80)))
        .hint(format!("a name is {NAME_RULE}"));
    let last = name.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
    let words = last.split([' ', '_', '.', '-']).filter(|word| !word.is_empty());
    let fixed = words.collect::<Vec<_>>().join("-").to_lowercase();
    Err(if is_name(&fixed) { error.hint(format!("did you mean `{fixed}`?")) } else { error })
}

/// What a new plugin of one kind does at first.
struct Starter {
    rust: &'static str,
    /// In Python and in JavaScript.
    scripts: Option<[&'static str; 2]>,
    description: &'static str,
    usage: &'static str,
    /// The oldest contract that has the kind.
    contract: &'static str,
}

macro_rules! starter {
    ($kind:literal, $($field:ident: $value:expr),*) => {
        Starter {
            rust: include_str!(concat!("templates/", $kind, ".rs")),
            scripts: Some([
                include_str!(concat!("templates/python/", $kind, ".py")),
                include_str!(concat!("templates/javascript/", $kind, ".js")),
            ]),
            $($field: $value),*
        }
    };
}

fn starter(kind: Kind) -> Starter {
    match kind {
        Kind::Adapter => starter!(
            "adapter",
            description: "Runs __NAME__ with the prompt on standard input",
            usage: "agent = \"__NAME__\"",
            contract: "1.0"
        ),
        Kind::Verifier => starter!(
            "verifier",
            description: "Rejects a change that adds a TODO",
            usage: "[[verify]]\nplugin = \"__NAME__\"",
            contract: "1.0"
        ),
        Kind::PlanFormat => starter!(
            "plan-format",
            description: "Runs the lines of a todo.txt",
            usage: "prd = \"todo.txt\"",
            contract: "1.1"
        ),
        Kind::Tracker => Starter {
            rust: include_str!("templates/tracker.rs"),
            scripts: None,
            description: "Reads issues through __NAME__",
            usage: "[finish]\ntracker = \"__NAME__\"",
            contract: "1.1",
        },
        Kind::Forge => Starter {
            rust: include_str!("templates/forge.rs"),
            scripts: None,
            description: "Reads issues and opens pull requests through __NAME__",
            usage: "[finish]\nforge = \"__NAME__\"",
            contract: "1.1",
        },
    }
}

const RUST_LAYOUT: &str = "The plugin is `src/lib.rs`. `sdk/` is a copy of ralph's SDK, which \
    `ralph plugin sdk` refreshes.\n`cargo doc --open` shows its manual, and `sdk/wit/plugin.wit` \
    is the contract.";
const SCRIPT_LAYOUT: &str = "The plugin is `__SOURCE__`. The first build installs its tools in this \
    folder. Each build writes the\ncontract to `sdk/plugin.wit`, and its types to `sdk/types`.";

/// Each file's path in the new folder, and its text.
fn new_files(kind: Kind, name: &str, language: Language) -> Vec<(String, String)> {
    let starter = starter(kind);
    let [python, javascript] = starter.scripts.unwrap_or_default();
    let recipe = (script::FILE_NAME, include_str!("templates/ralph-plugin.toml"));
    let (language_name, layout, mut templates) = match language {
        Language::Rust => (
            "rust",
            RUST_LAYOUT,
            vec![
                (language.source_file(), starter.rust),
                (".gitignore", "/target\n/__NAME__.wasm\n/__NAME__.so\n/__NAME__.dylib\n"),
                ("Cargo.toml", include_str!("templates/manifest.toml")),
            ],
        ),
        Language::Python => (
            "python",
            SCRIPT_LAYOUT,
            vec![
                (language.source_file(), python),
                (".gitignore", "/.venv\n/sdk\n/__NAME__.wasm\n__pycache__\n"),
                ("pyproject.toml", include_str!("templates/python/pyproject.toml")),
                ("requirements.txt", include_str!("templates/python/requirements.txt")),
                recipe,
            ],
        ),
        Language::JavaScript => (
            "javascript",
            SCRIPT_LAYOUT,
            vec![
                (language.source_file(), javascript),
                (".gitignore", "/node_modules\n/sdk\n/__NAME__.wasm\n"),
                ("jsconfig.json", include_str!("templates/javascript/jsconfig.json")),
                ("package.json", include_str!("templates/javascript/package.json")),
                recipe,
            ],
        ),
    };
    templates.push(("README.md", include_str!("templates/README.md")));
    let features = match starter.contract {
        "1.0" => String::new(),
        later => format!(", features = [\"contract-{later}\"]"),
    };
    let fill = |template: &str| {
        template
            .replace("__DESCRIPTION__", starter.description)
            .replace("__USAGE__", starter.usage)
            .replace("__LAYOUT__", layout)
            .replace("__STEPS__", &language.steps(name).join("\n"))
            .replace("__SOURCE__", language.source_file())
            .replace("__NAME__", name)
            .replace("__KIND__", &kind.to_string())
            .replace("__FEATURES__", &features)
            .replace("__LANGUAGE__", language_name)
            .replace("__CONTRACT__", starter.contract)
            .replace("__RUST_VERSION__", vendored::RUST_VERSION)
    };
    let mut files: Vec<_> =
        templates.iter().map(|&(path, text)| (path.into(), fill(text))).collect();
    if language == Language::Rust {
        files.extend(
            vendored::files().into_iter().map(|(path, text)| (format!("sdk/{path}"), text)),
        );
    }
    files
}
