//! Package managers install and test inside, with no configuration. Each package comes from a file
//! that the test made, and passes through the tool's cache as one from a registry would.

use std::path::Path;

use crate::support::{Project, Ran};

/// `prepare` runs outside. The agent runs `install`, and `test` must then pass.
fn installs(tools: &str, prepare: &str, install: &str, test: &str) {
    let script = format!("set -e; {install}; claim");
    let project = Project::sandboxed(&script, test, "[proof]\nmode = 'off'");
    for tool in tools.split(' ') {
        assert!(project.allow(tool) || project.exists(&format!("../bin/{tool}")), "install {tool}");
    }
    // The toolchain's own programs, since rustup would look for it in the test's HOME.
    for tool in ["cargo", "rustc"] {
        let program = Path::new(env!("CARGO")).with_file_name(tool);
        std::os::unix::fs::symlink(program, project.outside.join("bin").join(tool)).unwrap();
    }
    let shell = |script: &str| {
        Ran::from(project.command("sh").args(["-ec", script]).output().unwrap()).exits(0)
    };
    shell(prepare);
    project.commit("plan");
    // Those of a user who has used each tool before.
    shell(
        "cd; mkdir -p .npm .cargo/registry .cargo/git go/pkg/mod .local/share/pnpm/store .cache/uv",
    );
    let home = || shell("ls -AR ~").stdout;
    let before = home();
    let mut ralph = project.ralph_command(&["run", "--max-iterations", "1"]);
    ralph
        .env("GOPROXY", format!("file://{}/home/proxy", project.outside.display()))
        .env("GONOSUMDB", "*");
    Ran::from(ralph.output().unwrap()).exits(0);
    assert_eq!(home(), before);
    let added = project.git(&["diff", "--name-only", "main"]);
    assert!(added.lines().count() <= 4, "a cache is in the commit:\n{added}");
}

const NODE: &str = r#"echo '{"name": "app"}' > package.json; echo node_modules > .gitignore
    mkdir ~/package; cd; echo '{"name": "dep", "version": "1.0.0"}' > package/package.json
    touch package/index.js; tar -czf dep.tgz package"#;

#[test]
#[ignore = "needs bubblewrap and npm"]
fn npm() {
    let install = "npm install --no-audit --no-update-notifier \"$OUTSIDE/home/dep.tgz\"";
    installs(
        "node npm tar gzip",
        NODE,
        install,
        "node -e 'require(\"dep\")' && ls ~/.npm/_cacache",
    );
}

#[test]
#[ignore = "needs bubblewrap and pnpm"]
fn pnpm() {
    let test = "pnpm install --offline --frozen-lockfile && pnpm exec node -e 'require(\"dep\")'";
    installs("node pnpm tar gzip", NODE, "pnpm add --offline \"$OUTSIDE/home/dep.tgz\"", test);
}

#[test]
#[ignore = "needs bubblewrap"]
fn cargo() {
    let prepare = "cargo init --quiet --lib --name app; cargo new --quiet --lib ~/dep
        cd ~/dep; git add .; git commit -qm start";
    let install = "cargo add dep --git \"file://$OUTSIDE/home/dep\"; cargo fetch";
    installs("cc ld as", prepare, install, "cargo test --offline --lib && grep dep Cargo.lock");
}

#[test]
#[ignore = "needs bubblewrap and uv"]
fn uv() {
    let prepare = r#"printf '[project]\nname = "app"\nversion = "1"\n' > pyproject.toml
        mkdir -p ~/wheel/dep-1.dist-info; cd ~/wheel; touch dep.py dep-1.dist-info/RECORD
        printf 'Metadata-Version: 2.1\nName: dep\nVersion: 1\n' > dep-1.dist-info/METADATA
        printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' > dep-1.dist-info/WHEEL
        ln -s /usr/bin/python3 "$OUTSIDE/bin"; python3 -m zipfile -c ~/dep-1-py3-none-any.whl *"#;
    let install = "uv add --offline \"$OUTSIDE/home/dep-1-py3-none-any.whl\"";
    installs("uv", prepare, install, "[ -e uv.lock ] && uv run --offline python -c 'import dep'");
}

#[test]
#[ignore = "needs bubblewrap and go"]
fn go() {
    let prepare = r#"printf 'module app\ngo 1.20\n' > go.mod
        printf 'package app\nimport _ "example.test/dep"\n' > app.go
        mkdir -p ~/example.test/dep@v1.0.0 ~/proxy/example.test/dep/@v; cd
        echo 'package dep' > example.test/dep@v1.0.0/dep.go; at=proxy/example.test/dep/@v/v1.0.0
        echo 'module example.test/dep' > $at.mod; echo '{"Version": "v1.0.0"}' > $at.info
        /usr/bin/python3 -c 'import sys, zipfile
with zipfile.ZipFile(sys.argv[1], "w") as archive: archive.write(sys.argv[2])' $at.zip example.test/*/dep.go"#;
    installs("go", prepare, "go get example.test/dep@v1.0.0", "GOPROXY=off go test ./...");
}
