//! What a file is for, going by its path, in any language.

use crate::discovery::folder_and_name;
use crate::words::is_among;

const CODE: &str = "rs py go js jsx mjs cjs ts tsx mts cts vue svelte java kt kts scala groovy clj \
    cs fs vb rb php swift m mm c h cc cpp cxx hpp dart ex exs erl hs ml lua pl pm r jl zig nim sh \
    bash bats ps1";
const TEST_FOLDERS: &str = "test tests __tests__ e2e cypress testdata __fixtures__ __mocks__ \
    __snapshots__ androidTest integrationTest";
const PROSE: &str = "md markdown mdx rst adoc";
const PROSE_NAMES: &str =
    "readme changelog changes history news notes todo license contributing authors";

pub fn extension(path: &str) -> &str {
    folder_and_name(path).1.rsplit_once('.').map_or("", |(_, extension)| extension)
}

pub fn stem(path: &str) -> &str {
    let name = folder_and_name(path).1;
    name.rsplit_once('.').map_or(name, |(stem, _)| stem)
}

pub fn is_under(path: &str, folders: &str) -> bool {
    folder_and_name(path).0.split('/').any(|part| is_among(part, folders))
}

pub fn is_code(path: &str) -> bool {
    is_among(extension(path), CODE)
}

/// Whether this is code with the name of a test file, such as `FooTest.java` or `foo_spec.rb`.
pub fn has_test_name(path: &str) -> bool {
    let stem = stem(path);
    let ends_with = |endings: &str| endings.split(' ').any(|ending| stem.ends_with(ending));
    // Outside a test folder, `PodSpec.java` and `test_mode.rs` are ordinary source.
    let is_named = match extension(path) {
        "bats" => true,
        "rs" => stem == "tests" || ends_with("_tests"),
        "go" => ends_with("_test"),
        "py" => stem.starts_with("test_") || stem == "tests" || ends_with("_test"),
        _ if is_in_test_folder(path) => {
            stem.starts_with("test_") && !ends_with("_helper _helpers")
                || ends_with("Test Tests Spec IT _test _spec -test -spec .test .spec .cy")
        }
        _ => ends_with("_test _unittest -test .test .spec .cy Tests"),
    };
    is_named && is_code(path)
}

fn is_in_test_folder(path: &str) -> bool {
    let is_test_project = |folder: &str| folder.ends_with("Tests") || folder.ends_with(".Test");
    // In these languages, a folder of that name holds the code for some specification.
    let is_spec = is_under(path, "spec") && !is_among(extension(path), "py go rs");
    is_spec
        || is_under(path, TEST_FOLDERS)
        || folder_and_name(path).0.split('/').any(is_test_project)
}

/// Whether this is a test, or a helper, a fixture or a snapshot of tests.
pub fn belongs_to_tests(path: &str) -> bool {
    has_test_name(path)
        || is_in_test_folder(path)
        || is_among(extension(path), "snap golden")
        || (is_among(stem(path), "conftest test") && is_code(path))
}

pub fn is_documentation(path: &str) -> bool {
    is_among(extension(path), PROSE)
        || (!is_code(path)
            && (is_among(&stem(path).to_lowercase(), PROSE_NAMES)
                && is_among(extension(path), " txt")
                || is_under(path, "doc docs")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tests_are_told_from_source_that_is_named_like_them() {
        let tests = "src/test/java/CartTest.java spec/cart_spec.rb Shop.Tests/CartTests.cs \
            tests/Unit/CartTest.php cart_test.go src/cart.test.ts shop/tests.py src/cart/tests.rs";
        for path in tests.split(' ') {
            assert!(has_test_name(path) && belongs_to_tests(path), "{path}");
        }
        for path in ["test/test_helper.rb", "pkg/testdata/a.json", "src/a.snap", "conftest.py"] {
            assert!(!has_test_name(path) && belongs_to_tests(path), "{path}");
        }
        for path in [
            "src/main/PodSpec.java",
            "src/latest.rs",
            "contest.py",
            "api.spec.yaml",
            "app/spec/a.py",
        ] {
            assert!(!belongs_to_tests(path), "{path}");
        }
    }

    #[test]
    fn data_files_are_not_documentation() {
        for path in ["README", "LICENSE.txt", "notes.txt", "guide/intro.md", "docs/plan.png"] {
            assert!(is_documentation(path), "{path}");
        }
        for path in ["requirements.txt", "history.py", "news.json", "docs/conf.py"] {
            assert!(!is_documentation(path), "{path}");
        }
    }
}
