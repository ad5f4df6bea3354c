//! The tests of JVM, .NET, Ruby and PHP projects.

use std::fs;
use std::path::Path;

use super::read;
use crate::input;
use crate::text::shell_word;

pub fn checks(root: &Path) -> Vec<String> {
    [jvm(root), dotnet(root), ruby(root), php(root)].into_iter().flatten().collect()
}

/// With the project's wrapper script where it has one, since that pins the version.
fn jvm(root: &Path) -> Option<String> {
    let has = |name: &str| root.join(name).is_file();
    let gradle = ["build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"];
    if has("pom.xml") {
        Some(format!("{} -B test", if has("mvnw") { "./mvnw" } else { "mvn" }))
    } else if gradle.into_iter().any(has) {
        Some(format!("{} test", if has("gradlew") { "./gradlew" } else { "gradle" }))
    } else {
        None
    }
}

/// `dotnet test` refuses to choose among several solutions or projects.
fn dotnet(root: &Path) -> Option<String> {
    let entries = fs::read_dir(root).ok()?.flatten();
    let mut names: Vec<_> =
        entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.sort();
    let endings = [".sln", ".slnx", ".csproj", ".fsproj"];
    let file =
        endings.iter().find_map(|ending| names.iter().find(|name| name.ends_with(ending)))?;
    Some(format!("dotnet test {}", shell_word(file)))
}

fn ruby(root: &Path) -> Option<String> {
    let has = |name: &str| root.join(name).exists();
    let gems = read(root, "Gemfile");
    let bundle = if gems.is_some() { "bundle exec " } else { "" };
    if has(".rspec")
        || has("spec/spec_helper.rb")
        || gems.is_some_and(|gems| gems.contains("rspec"))
    {
        Some(format!("{bundle}rspec"))
    } else if has("bin/rails") && has("test") {
        Some("bin/rails test".into())
    } else {
        let defines_tests = read(root, "Rakefile")?.contains("TestTask");
        defines_tests.then(|| format!("{bundle}rake test"))
    }
}

fn php(root: &Path) -> Option<String> {
    let has = |name: &str| root.join(name).is_file();
    let composer = read(root, "composer.json");
    let composer = composer.and_then(|text| input::parse_json(&text, "composer.json").ok());
    if composer.is_some_and(|composer| !composer["scripts"]["test"].is_null()) {
        Some("composer test".into())
    } else if !["phpunit.xml", "phpunit.xml.dist", "phpunit.dist.xml"].into_iter().any(has) {
        None
    } else if has("artisan") {
        Some("php artisan test".into())
    } else {
        Some("vendor/bin/phpunit".into())
    }
}
