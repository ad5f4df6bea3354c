//! What `ralph generate` prints, and the committed copies of it.

use std::path::Path;
use std::{env, fs};

use crate::support::{Project, Ran};

fn generate(args: &[&str]) -> String {
    Project::without_commits().ralph(&[&["generate"], args].concat()).exits(0).stdout
}

fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

#[test]
fn the_committed_copies_are_current() {
    for (file, args) in [
        ("docs/cli.md", &["reference"][..]),
        ("schemas/prd.schema.json", &["schema", "prd"]),
        ("schemas/ralph.schema.json", &["schema", "config"]),
    ] {
        let (path, current) = (repository().join(file), generate(args));
        if env::var_os("RALPH_UPDATE_GENERATED").is_some() {
            fs::write(&path, &current).unwrap();
        }
        assert!(
            fs::read_to_string(&path).unwrap() == current,
            "{file} is stale: run `RALPH_UPDATE_GENERATED=1 cargo test --workspace generated`"
        );
    }
}

#[test]
fn the_configuration_page_has_every_key() {
    fn keys(schema: &serde_json::Value) -> Vec<String> {
        let own = schema["properties"].as_object().into_iter().flatten();
        let own = own.flat_map(|(key, inner)| [vec![key.clone()], keys(inner)].concat());
        let inner = ["items", "additionalProperties"].into_iter().filter_map(|at| schema.get(at));
        own.chain(inner.flat_map(keys)).collect()
    }
    let keys = keys(&serde_json::from_str(&generate(&["schema", "config"])).unwrap());
    assert!(["pause", "adapter", "sha256"].iter().all(|key| keys.contains(&key.to_string())));
    let page = fs::read_to_string(repository().join("docs/configuration.md")).unwrap();
    for key in keys {
        let forms = [format!("| `{key}` |"), format!("[{key}]"), format!("[{key}.NAME]")];
        assert!(forms.iter().any(|form| page.contains(form)), "`{key}` is not documented");
    }
}

#[test]
fn bash_completes_commands_and_flags() {
    let project = Project::without_commits();
    project.write("ralph.bash", generate(&["completions", "bash"]));
    let complete = |before: &str, typed: &str| {
        let script = format!(
            "source ./ralph.bash; COMP_WORDS=({before} {typed}); \
             COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); _ralph ralph {typed} none; echo $COMPREPLY"
        );
        Ran::from(project.command("bash").args(["-c", &script]).output().unwrap()).exits(0).stdout
    };
    assert_eq!(complete("ralph", "doc"), "doctor\n");
    assert_eq!(complete("ralph init", "--sk"), "--skills\n");
}

#[test]
fn other_shells_have_completions() {
    for shell in ["zsh", "fish", "elvish", "powershell"] {
        assert!(generate(&["completions", shell]).contains("skills"), "{shell}");
    }
}

#[test]
fn the_man_page_holds_every_command_with_its_flags() {
    let page = generate(&["man"]);
    assert_eq!(page.matches("\n.TH ").count(), 1);
    let reference = generate(&["reference"]);
    let commands = reference.lines().filter_map(|line| line.strip_prefix("## ralph "));
    let commands: Vec<&str> = commands.collect();
    assert!(commands.contains(&"generate schema"));
    for command in commands {
        assert!(page.contains(&format!(".SS \"ralph {command}\"\n")), "{command}");
    }
    assert!(page.contains(r"\-\-skills") && page.contains("EXIT STATUS"));
}
