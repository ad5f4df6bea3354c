//! `ralph plugin new` and `ralph plugin build`. Compiling a new crate needs a WASM target and a
//! registry, so `cargo xtask examples` does that; here cargo is a script that hands over a component.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::{Project, Ran};

fn checkout(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn files_below(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_below(&path) } else { vec![path] }).collect()
}

/// A new crate `mine`, and a `rustc` of this version whose targets are the folders in `$OUTSIDE`.
fn with_crate(rust_version: &str) -> Project {
    let project = Project::new();
    project.ralph(&["plugin", "new", "adapter", "mine"]).exits(0);
    let rustc = format!(
        "case $1 in --version) echo 'rustc {rust_version} (0 2026-01-01)';; *) echo \"$OUTSIDE/$4\";; esac"
    );
    project.program("rustc", &rustc).program("cargo", "echo started >\"$OUTSIDE/cargo\"");
    project
}

/// The same with a whole toolchain, whose cargo reports `file` as the crate's library.
fn building(file: &Path) -> Project {
    let project = with_crate("1.200.0");
    fs::create_dir(project.outside.join("wasm32-wasip2")).unwrap();
    let artifact = |folder: &str, file: &Path| {
        let manifest = project.root.join(folder).join("Cargo.toml");
        serde_json::json!({ "manifest_path": manifest, "filenames": [file] })
    };
    let own = artifact("mine", file);
    let other = artifact("mine/sdk", Path::new("other.wasm"));
    fs::write(project.outside.join("messages"), format!("{own}\n{other}\n{{}}\n")).unwrap();
    let cargo = "echo \"$@\" >\"$OUTSIDE/cargo\"; echo Compiling >&2; cat \"$OUTSIDE/messages\"";
    project.program("cargo", cargo);
    project
}

#[test]
fn a_new_crate_holds_the_whole_sdk_and_the_contract() {
    let project = Project::new();
    project.ralph(&["plugin", "new", "verifier", "no-todo"]).exits(0).says("ralph plugin build");
    for source in [files_below(&checkout("sdk/src")), files_below(&checkout("sdk/wit"))].concat() {
        let path = source.strip_prefix(checkout("")).unwrap().display().to_string();
        let copy = fs::read(project.root.join("no-todo").join(&path)).unwrap_or_default();
        assert!(copy == fs::read(&source).unwrap(), "{path} was not copied");
    }
}

#[test]
fn cargo_reads_a_new_crate_of_any_name_even_inside_another_workspace() {
    let project = Project::new();
    project.write("Cargo.toml", "[workspace]\n");
    for (kind, name) in [("adapter", "7zip"), ("verifier", "test"), ("verifier", "serde")] {
        project.ralph(&["plugin", "new", kind, name]).exits(0);
        for path in files_below(&project.root.join(name)) {
            assert!(!fs::read_to_string(&path).unwrap().contains("__NAME__"), "{path:?}");
        }
        let mut cargo = project.command(env!("CARGO"));
        cargo.args(["metadata", "--no-deps", "--format-version=1"]);
        let ran = cargo.current_dir(project.root.join(name)).output().unwrap();
        let package = &Ran::from(ran).exits(0).json()["packages"][0];
        assert_eq!(package["name"], format!("ralph-{kind}-{name}"));
        let sdk = project.read(&format!("{name}/sdk/Cargo.toml"));
        assert!(!sdk.contains("workspace = true"), "{sdk}");
    }
}

#[test]
fn a_bad_name_is_refused_and_nothing_is_made() {
    let project = Project::new();
    for name in ["", "..", "a\"b", "日本語", "a\nb", &"a".repeat(65)] {
        project.ralph(&["plugin", "new", "adapter", name]).exits(2).says("lower-case letters");
    }
    for name in ["My Agent", "my_agent", "../my-agent", "tools/my.agent/"] {
        project.ralph(&["plugin", "new", "adapter", name]).exits(2).says("did you mean `my-agent`");
    }
    assert_eq!(project.git(&["status", "--porcelain", "--ignored"]), "");
}

#[test]
fn only_an_empty_folder_is_taken_over() {
    let project = Project::new();
    project.write("file", "mine").write("folder/notes", "mine");
    std::os::unix::fs::symlink("nowhere", project.root.join("link")).unwrap();
    project.commit("mine");
    for name in ["file", "folder", "link"] {
        project.ralph(&["plugin", "new", "adapter", name]).exits(2).says("already exists");
    }
    assert_eq!(project.git(&["status", "--porcelain", "--ignored"]), "");

    fs::create_dir(project.root.join("empty")).unwrap();
    project.ralph(&["plugin", "new", "adapter", "empty"]).exits(0);
    assert!(project.exists("empty/src/lib.rs"));
}

#[test]
fn a_build_is_named_by_its_manifest_and_put_in_the_crates_root() {
    let component = checkout("plugins/dist/adapters/custom.wasm");
    let project = building(&component);
    let mut build = project.ralph_command(&["plugin", "build"]);
    let ran = build.current_dir(project.root.join("mine/src")).output().unwrap();
    Ran::from(ran).exits(0).says("Compiling").says("/mine/custom.wasm");
    assert!(project.noted("cargo").contains("--target wasm32-wasip2"));
    assert!(
        fs::read(project.root.join("mine/custom.wasm")).unwrap() == fs::read(component).unwrap()
    );
}

#[test]
fn a_failed_build_keeps_the_last_good_file() {
    let project = building(Path::new("unused.wasm"));
    project.write("mine/mine.wasm", "good");
    let build = || project.ralph(&["plugin", "build", "mine"]);
    project.program("cargo", "echo 'error[E0308]: mismatched types' >&2; exit 101");
    build().exits(1).says("mismatched types").says("did not build");
    project.program("cargo", "echo 'error: linker `cc` not found' >&2; exit 101");
    build().exits(1).says("install a C compiler");
    assert_eq!(project.read("mine/mine.wasm"), "good");
}

#[test]
fn a_component_that_exports_no_plugin_names_the_macro() {
    let folder = tempfile::tempdir().unwrap();
    let empty = folder.path().join("empty.wasm");
    fs::write(&empty, wat::parse_str("(component (core module))").unwrap()).unwrap();
    let project = building(&empty);
    project.ralph(&["plugin", "build", "mine"]).exits(1).says("export_adapter!");
    assert!(!project.exists("mine/mine.wasm"));
}

#[test]
fn what_the_toolchain_lacks_is_named_before_cargo_starts() {
    let build = |project: &Project| project.ralph(&["plugin", "build", "mine"]).exits(2);
    let project = with_crate("1.200.0");
    build(&project).says("lacks the target wasm32-wasip2").says("your system's packages");
    project.program("rustup", "");
    build(&project).says("run `rustup target add wasm32-wasip2`");
    project.program("rustc", "echo 'no default toolchain' >&2; exit 1");
    build(&project).says("no default toolchain");
    assert_eq!(project.noted("cargo"), "");
    fs::remove_file(project.outside.join("bin/cargo")).unwrap();
    build(&project).says("`cargo` is not on PATH").says("https://rustup.rs");

    build(&with_crate("1.80.1")).says("and yours is 1.80.1");
}

#[test]
fn an_ordinary_project_is_not_built() {
    let project = Project::new();
    let build = || project.ralph(&["plugin", "build"]).exits(2);
    build().says("not in a plugin's crate").says("ralph plugin new");
    project.write("Cargo.toml", "[package]\nname = \"app\"\n");
    build().says("is not a plugin's crate");
    project.write("Cargo.toml", "[package");
    build().says("cannot read").says("line 1");
    project.ralph(&["plugin", "build", "absent"]).exits(2).says("cannot enter absent");
}

/// A new plugin `mine`, and package managers whose tools hand over the built-in `custom`.
fn with_script(language: &str) -> Project {
    let project = Project::new();
    project.ralph(&["plugin", "new", "adapter", "mine", "--lang", language]).exits(0);
    let component = checkout("plugins/dist/adapters/custom.wasm");
    let tool = format!(
        "echo \"$@\" >>\"$OUTSIDE/tool\"; echo chatter; for last; do :; done\n\
        case $last in *.wasm) cp '{}' \"$last\";; esac",
        component.display()
    );
    project.executable(&project.outside.join("stand-in"), &tool);
    let install = |folder: &str, name: &str| {
        format!(
            "echo once >>\"$OUTSIDE/installs\"; mkdir -p {folder}; cp \"$OUTSIDE/stand-in\" {folder}/{name}"
        )
    };
    project.executable(&project.outside.join("pip"), &install(".venv/bin", "componentize-py"));
    project.program("python3", "mkdir -p .venv/bin; cp \"$OUTSIDE/pip\" .venv/bin/pip");
    project.program("npm", &install("node_modules/.bin", "jco")).program("node", "");
    project
}

#[test]
fn a_script_installs_its_tools_once_and_builds_against_the_contract_that_it_names() {
    for language in ["python", "JS"] {
        let project = with_script(language);
        let build = || project.ralph(&["plugin", "build", "mine"]);
        assert_eq!(build().exits(0).stdout, "mine/custom.wasm\n");
        assert!(project.read("mine/sdk/plugin.wit").contains("package ralph:plugin@1.0.0;"));
        assert!(project.noted("tool").contains("adapter-plugin"));

        let recipe = project.read("mine/ralph-plugin.toml");
        let edit = |from, to| project.write("mine/ralph-plugin.toml", recipe.replace(from, to));
        edit("\"1.0\"", "1.1");
        build().exits(0);
        assert!(project.read("mine/sdk/plugin.wit").contains("package ralph:plugin@1.1.0;"));
        assert_eq!(project.noted("installs"), "once\n");

        for (from, to, cause) in [
            ("\"1.0\"", "\"1.7\"", "no contract `1.7`"),
            ("version = 1", "version = 2\nnew = true", "for a newer ralph"),
            ("adapter", "adaptor", "unknown variant `adaptor`"),
        ] {
            edit(from, to);
            build().exits(2).says(cause);
        }
        project.ralph(&["plugin", "build", "mine", "--native"]).exits(2).says("only a Rust plugin");
    }
}

#[test]
fn a_missing_interpreter_is_named() {
    for (language, program) in [("python", "python3"), ("javascript", "node")] {
        let project = with_script(language);
        fs::remove_file(project.outside.join("bin").join(program)).unwrap();
        let ran = project.ralph(&["plugin", "build", "mine"]);
        ran.exits(2).says(&format!("`{program}` is not on PATH"));
    }
}

#[test]
fn a_folder_is_built_and_then_added() {
    let project = building(&checkout("tests/plugins/dist/unruly-adapter.wasm"));
    project.ralph(&["plugin", "add", "mine"]).exits(0).says("Installed unruly");
    assert!(project.exists("mine/unruly.wasm"));

    project.ralph(&["plugin", "remove", "unruly"]).exits(0);
    project.program("cargo", "exit 101").ralph(&["plugin", "add", "mine"]).exits(1);
    assert!(project.third_party_plugins().is_empty());
}

#[test]
fn a_build_for_a_newer_contract_does_not_blame_the_macro() {
    let folder = tempfile::tempdir().unwrap();
    let newer = folder.path().join("newer.wasm");
    let text = r#"(component (instance $i) (export "ralph:plugin/adapter@1.9.0" (instance $i)))"#;
    fs::write(&newer, wat::parse_str(text).unwrap()).unwrap();
    let ran = building(&newer).ralph(&["plugin", "build", "mine"]);
    ran.exits(1).says("upgrade ralph").never_says("export_adapter!");
}

#[test]
fn the_copy_of_the_sdk_is_refreshed_and_the_old_one_kept() {
    let project = with_crate("1.200.0");
    let refresh = || project.ralph(&["plugin", "sdk", "mine/src"]);
    refresh().exits(0).says("up to date");

    let fresh = project.read("mine/sdk/src/lib.rs");
    project.write("mine/sdk/src/lib.rs", "edited").write("mine/sdk/src/stale.rs", "");
    refresh().exits(0).says("The old copy is in mine/target/");
    assert_eq!(project.read("mine/sdk/src/lib.rs"), fresh);
    assert!(!project.exists("mine/sdk/src/stale.rs"));
    let kept = files_below(&project.root.join("mine/target"));
    assert!(kept.iter().any(|path| fs::read(path).unwrap() == b"edited"));

    let manifest = project.read("mine/Cargo.toml").replace("path = \"sdk\"", "path = \"../sdk\"");
    project.write("mine/Cargo.toml", manifest);
    refresh().exits(2).says("does not use a copy of the SDK");
}
