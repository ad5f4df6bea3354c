//! Which tests a runner's arguments choose.

use crate::discovery::Language;
use crate::words::is_among;

/// Options by which a runner runs fewer tests, or none.
const NARROWING: [(Language, &str); 4] = [
    (
        Language::Python,
        "-k -m --deselect --ignore --ignore-glob --collect-only --co --lf --last-failed --setup-only --setup-plan --fixtures",
    ),
    (Language::Go, "-run -skip -short -list -c -n -exec"),
    (
        Language::Rust,
        "--skip --no-run --lib --bins --doc --test --bin --exclude -p --package -E --list --ignored",
    ),
    (
        Language::JavaScript,
        "-t --testNamePattern --testPathPattern --testPathPatterns --testPathIgnorePatterns --modulePathIgnorePatterns --testMatch -g --grep -f --fgrep --invert --ignore --exclude --onlyChanged --changed --listTests --showConfig --dry-run --shard --test-name-pattern --test-skip-pattern --test-only --match --filter --pass-on-failing-test-suite",
    ),
];
const WITHOUT_VALUE: &str = "--collect-only --co --lf --last-failed --setup-only --setup-plan \
    --fixtures -short -n --no-run --lib --bins --doc --list --ignored --invert --onlyChanged \
    --changed --listTests --showConfig --dry-run --test-only --help --version";
/// Other options that take the next word.
const WITH_VALUE: &str = "-c --config -r --require --import --loader -R --reporter --test-reporter \
    -p --cov --cov-report --cov-config --rootdir --features -F --target --profile -P -j --jobs -Z \
    --manifest-path --test-threads --color -tags -timeout -coverprofile -coverpkg -o -W --junitxml \
    --project --file --setupFiles --env --coverageDirectory --outputFile --retries --target-dir \
    --basetemp --junit-xml --html --log-file --cacheDirectory --test-reporter-destination";

#[derive(Default)]
pub struct Selection {
    /// Options such as `-k slow`.
    pub filters: Vec<String>,
    /// The files and folders to look in. None means all.
    pub targets: Vec<String>,
}

pub fn read(language: Language, arguments: &[String]) -> Selection {
    let narrowing = NARROWING.iter().find(|known| known.0 == language).map_or("", |known| known.1);
    let (mut selection, mut rest) = (Selection::default(), arguments.iter());
    while let Some(word) = rest.next() {
        let (option, value) =
            word.split_once('=').map_or((word.as_str(), None), |pair| (pair.0, Some(pair.1)));
        if is_among(option, narrowing) || matches!(option, "--help" | "--version") {
            let value = value.or_else(|| {
                (!is_among(option, WITHOUT_VALUE)).then(|| rest.next())?.map(String::as_str)
            });
            selection.filters.push(format!("{option} {}", value.unwrap_or("")).trim_end().into());
        } else if value.is_none() && (is_among(option, WITH_VALUE) || word.ends_with('>')) {
            rest.next();
        } else if word
            .starts_with(|letter: char| "-+$<>{".contains(letter) || letter.is_ascii_digit())
            || is_among(word, "test t nextest run llvm-cov tarpaulin discover")
                && language != Language::JavaScript
        {
            continue;
        } else if language == Language::Rust || word.contains("::") {
            selection.filters.push(word.clone());
        } else if word.contains(['/', '*'])
            || word.contains("test")
            || word.contains("spec")
            || word == "."
        {
            selection.targets.push(word.clone());
        }
    }
    selection
}

/// Leaving out a folder of other people's code or of built files.
pub fn is_harmless(filter: &str) -> bool {
    let is_exclusion =
        filter.to_ascii_lowercase().contains("ignore") || filter.starts_with("--exclude");
    let mut words = filter.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
    is_exclusion
        && !filter.contains("test_")
        && words.any(|part| is_among(part, "node_modules dist build venv vendor coverage"))
}
