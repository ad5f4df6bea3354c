use std::fs;

use super::detect_checks;

fn detected_in(folder: &str, files: &[(&str, &str)]) -> Vec<String> {
    let top = tempfile::tempdir().unwrap();
    for (name, contents) in files {
        let path = top.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }
    detect_checks(&top.path().join(folder))
}

fn detected(files: &[(&str, &str)]) -> Vec<String> {
    detected_in("", files)
}

fn for_scripts(scripts: &str) -> Vec<String> {
    detected(&[("package.json", &format!("{{\"scripts\": {{{scripts}}}}}"))])
}

#[test]
fn cargo_and_go() {
    assert_eq!(detected(&[("Cargo.toml", "[package]")]), ["cargo test"]);
    assert_eq!(
        detected(&[("Cargo.toml", "[workspace]"), ("go.mod", ""), ("Makefile", "test:\n\tx")]),
        ["cargo test --workspace", "go vet ./...", "go test ./..."]
    );
}

#[test]
fn scripts_run_with_the_projects_package_manager() {
    let package = ("package.json", r#"{"scripts": {"test": "jest -w 2", "typecheck": "tsc"}}"#);
    assert_eq!(detected(&[package]), ["npm run typecheck", "npm test"]);
    assert_eq!(detected(&[package, ("yarn.lock", "")]), ["yarn run typecheck", "yarn test"]);
    assert_eq!(detected(&[package, ("bun.lock", "")]), ["bun run typecheck", "bun run test"]);
    let monorepo = [
        (".git/HEAD", ""),
        ("package.json", r#"{"packageManager": "pnpm@9.1.0"}"#),
        ("web/package.json", package.1),
    ];
    assert_eq!(detected_in("web", &monorepo), ["pnpm run typecheck", "pnpm test"]);
}

#[test]
fn scripts_that_judge_nothing_are_no_checks() {
    for scripts in [
        r#""test": "echo \"Error: no test specified\" && exit 1""#,
        r#""test": "exit 0", "lint": "eslint --fix .""#,
        r#""test": 3"#,
        "broken",
    ] {
        assert_eq!(for_scripts(scripts), [""; 0], "{scripts}");
    }
    assert_eq!(for_scripts(r#""build": "vite build", "test": "true""#), ["npm run build"]);
}

#[test]
fn no_check_watches() {
    let direct = "CI=true PATH=\"$PWD/node_modules/.bin:$PATH\"";
    for (scripts, check) in [
        (r#""test": "vitest""#, "CI=true npm test"),
        (r#""test": "vitest run""#, "npm test"),
        (r#""test": "react-scripts test""#, "CI=true npm test"),
        (r#""test": "ng test""#, "npm test -- --watch=false"),
        (r#""test": "jest --watchAll=false""#, "npm test"),
        (r#""test": "jest --watch", "test:ci": "jest""#, "npm run test:ci"),
        (r#""test": "jest --watchAll --coverage""#, &format!("{direct} jest --coverage")),
        (r#""typecheck": "tsc -w --noEmit""#, &format!("{direct} tsc --noEmit")),
    ] {
        assert_eq!(for_scripts(scripts), [check], "{scripts}");
    }
    assert_eq!(for_scripts(r#""test": "nodemon --exec mocha""#), [""; 0]);
    assert_eq!(for_scripts(r#""test": "npm run test:watch""#), [""; 0]);
}

#[test]
fn python() {
    let plain = ("tests/unit/test_a.py", "def test_a(): pass");
    let case = "class A(unittest.TestCase): pass";
    assert_eq!(detected(&[plain]), ["python3 -m pytest"]);
    assert_eq!(detected(&[plain, ("uv.lock", "")]), ["uv run python -m pytest"]);
    assert_eq!(detected(&[("test_a.py", case)]), ["python3 -m unittest discover"]);
    assert_eq!(detected(&[("tests/test_a.py", case)]), ["python3 -m unittest discover -s tests"]);
    assert_eq!(detected(&[("test_a.py", case), ("pytest.ini", "")]), ["python3 -m pytest"]);
    assert_eq!(detected(&[("manage.py", "")]), ["python3 manage.py test"]);
    assert_eq!(detected(&[("pyproject.toml", "[project]"), ("app.py", "")]), [""; 0]);
}

#[test]
fn make() {
    assert_eq!(detected(&[("Makefile", "all:\n\tcc\nlint test: all\n\t./t")]), ["make test"]);
    assert_eq!(detected(&[("Makefile", "test:\n\t@watch ./t\ncheck:\n\t./t")]), ["make check"]);
    let no_target = "test := 1\n.PHONY: test\n# test: x\nunit-test:\n\techo test: x";
    assert_eq!(detected(&[("Makefile", no_target)]), [""; 0]);
}

#[test]
fn a_pnpm_workspace_runs_its_members_tests_unless_it_has_a_script_for_that() {
    let workspace = [("pnpm-workspace.yaml", ""), ("pnpm-lock.yaml", "")];
    let script = r#"{"scripts": {"test": "jest"}}"#;
    let with = |files: &[(&str, &str)]| detected(&[&workspace, files].concat());
    let member = ("packages/a/package.json", script);
    assert_eq!(with(&[member]), ["CI=true pnpm --recursive --if-present run test"]);
    assert_eq!(with(&[member, ("package.json", script)]), ["pnpm test"]);
    assert_eq!(with(&[("node_modules/a/package.json", script)]), [""; 0]);
}

#[test]
fn other_stacks() {
    let cases: [(&[(&str, &str)], &str); 11] = [
        (&[("pom.xml", "")], "mvn -B test"),
        (&[("pom.xml", ""), ("mvnw", "")], "./mvnw -B test"),
        (&[("build.gradle.kts", ""), ("gradlew", "")], "./gradlew test"),
        (&[("A.csproj", ""), ("My Shop.sln", "")], "dotnet test 'My Shop.sln'"),
        (&[("Gemfile", "gem 'rspec'")], "bundle exec rspec"),
        (&[("Gemfile", ""), ("bin/rails", ""), ("test/a_test.rb", "")], "bin/rails test"),
        (&[("Rakefile", "Minitest::TestTask.create")], "rake test"),
        (&[("composer.json", r#"{"scripts": {"test": ["phpunit"]}}"#)], "composer test"),
        (&[("phpunit.xml", ""), ("artisan", "")], "php artisan test"),
        (&[("phpunit.xml.dist", "")], "vendor/bin/phpunit"),
        (
            &[("package.json", "{}"), ("playwright.config.ts", "")],
            "node_modules/.bin/playwright test --reporter=list",
        ),
    ];
    for (files, check) in cases {
        assert_eq!(detected(files), [check]);
    }
    assert_eq!(detected(&[("Gemfile", "gem 'jekyll'"), ("Rakefile", "")]), [""; 0]);
}
