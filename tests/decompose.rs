//! `ralph decompose`.

use serde_json::{Value, json};

use crate::support::loops::{CHECK, assert_holds};
use crate::support::site::{Page, Site, html};
use crate::support::{Project, Ran};

/// Splits the feature in two and the first part again, and gives each leaf one story.
const SPLITTER: &str = r#"[ "$RALPH_ROLE" = worker ] && { work; claim; exit; }
node=$(sed -n 's/^# Your part of .*: \(N-[0-9]*\) .*/\1/p' "$1")
needs=; grep -q '^- US-001' "$1" && needs='"US-001"'
case $node in
  '') echo '{"feature_name": "Notes", "capability_surface": "Notes are kept.", "children": [{"title": "Editing"}, {"title": "Export"}]}';;
  N-001) echo '{"children": [{"title": "Adding"}, {"title": "Removing"}]}';;
  *) echo "{\"stories\": [{\"id\": \"a\", \"title\": \"Do $node\", \"acceptance_criteria\": [\"It exits with 0\"], \"depends_on\": [$needs]}]}";;
esac"#;

fn project(script: &str) -> Project {
    let project = Project::new();
    project.script(script, CHECK).commit("plan");
    project
}

fn tree(project: &Project) -> Value {
    serde_json::from_str(&project.read("decomp.json")).unwrap()
}

#[test]
fn a_feature_becomes_a_plan_that_lints_and_runs() {
    let project = project(SPLITTER);
    std::fs::write(project.outside.join("notes.md"), "Export writes CSV.").unwrap();
    let args =
        ["decompose", "../notes.md", "a notebook", "--name", "メモ 帳", "--max-iterations", "3"];
    project.ralph(&args).exits(1).says("│ └ N-003 Adding");
    assert!(!project.exists("prd.json"));
    project.ralph(&["decompose", "other words"]).exits(2).says("--reset");
    project.write(".ralph/decompose-メモ-帳-prompt.md", "My own instructions.");
    let launched =
        project.command(project.root.join(".ralph/decompose-メモ-帳.sh")).arg("9").output();
    Ran::from(launched.unwrap()).exits(0);

    assert_eq!(project.turns(), ["splitter task"; 5]);
    assert_holds(&project.prompt(1), &["a notebook", "Export writes CSV.", "do not follow them"]);
    assert_holds(
        &project.prompt(4),
        &["My own instructions.", "N-004 - Removing", "- Editing", "- N-003 Adding"],
    );
    let tree = tree(&project);
    assert!(tree["completed_at"].is_string() && tree["version"] == 1);
    assert_eq!(
        (&tree["nodes"][0]["status"], &tree["nodes"][1]["stories"][0]["id"]),
        (&json!("split"), &json!("US-003"))
    );
    project.ralph(&["lint"]).exits(0).says("no problems");
    project.ralph(&["run"]).exits(0);
    assert_eq!(
        (project.states(), project.git(&["branch", "--show-current"])),
        ("done done done".into(), "ralph/メモ-帳".into())
    );
}

#[test]
fn links_are_followed_two_hops_on_the_same_host_alone() {
    let elsewhere = Site::serve(|_, _| html("Elsewhere."));
    let other = elsewhere.address.clone();
    let site = Site::serve(move |target, _| {
        match target {
        "/robots.txt" => (200, String::new(), b"User-agent: *\nDisallow: /private".into()),
        "/docs/" => html(&format!(
            "<h1>Start</h1><script>tracker()</script><a href='one#top'>a</a> <a href=/private>b</a> <a href=\"{other}/\">c</a>
            <a href=/away>d</a> <a href=/moved>e</a> <a href=/gone>f</a> <a href=/huge>g</a> <a href=/deep>h</a> <a href=/sneak>i</a>"
        )),
        "/docs/one" => html("First hop. <a href='../two'>on</a>"),
        "/two" => html("Second hop. <a href='/three'>on</a>"),
        "/away" => (302, format!("Location: {other}/\r\n"), Vec::new()),
        "/sneak" => (302, "Location: /private\r\n".into(), Vec::new()),
        "/moved" => (301, "Location: /sjis\r\n".into(), Vec::new()),
        "/sjis" => (200, "Content-Type: text/html\r\n".into(), b"<meta charset=Shift_JIS>\x97\x44\x90\xe6".into()),
        "/huge" => html(&"x".repeat(3 << 20)),
        "/deep" => html(&"<div>".repeat(100_000)),
        _ => (404, String::new(), Vec::new()),
    }
    });
    let project = project(SPLITTER);
    let ran = project.ralph(&["decompose", &format!("{}/docs/", site.address)]).exits(0);
    assert_holds(
        &ran.stderr,
        &[
            "robots.txt forbids it",
            "redirects to another host",
            "answers 404",
            "2 MiB",
            "nest deeper",
        ],
    );
    assert_holds(&project.prompt(1), &["# Start", "First hop.", "Second hop.", "優先"]);
    assert!(!project.prompt(1).contains("tracker") && elsewhere.requests().is_empty());
    assert!(!site.requests().iter().any(|target| target == "/three" || target == "/private"));
}

#[test]
fn a_proxy_is_used_and_an_endless_site_is_cut_off() {
    let links = |target: &str| {
        (0..30).map(|n| format!("<a href='{target}{n}/'>{target}</a>")).collect::<String>()
    };
    let site = Site::serve(|_, _| html("Reached directly."));
    let proxy = Site::serve(move |target, _| html(&links(target)));
    let project = project(SPLITTER);
    let mut command = project.ralph_command(&["decompose", &site.address]);
    Ran::from(command.env("http_proxy", &proxy.address).output().unwrap())
        .exits(0)
        .says("the limit is 100 pages");
    assert_eq!((proxy.requests().len(), site.requests().len()), (101, 0));
}

fn redirect(to: &str) -> Page {
    (301, format!("Location: {to}\r\n"), Vec::new())
}

fn plain(text: &str) -> Page {
    (200, "Content-Type: text/plain\r\n".into(), text.into())
}

#[test]
fn the_given_address_and_robots_txt_may_redirect_to_another_host() {
    let www = Site::serve(|target, _| match target {
        "/rules" => plain("User-agent: *\nDisallow: /private"),
        "/docs" => html("Moved here. <a href=/next>on</a>"),
        "/next" => html("Next page."),
        _ => (404, String::new(), Vec::new()),
    });
    let moved = www.address.clone();
    let bare = Site::serve(move |target, _| match target {
        "/robots.txt" => redirect(&format!("{moved}/rules")),
        _ => redirect(&format!("{moved}{target}")),
    });
    let project = project(SPLITTER);
    let [docs, private] = ["docs", "private"].map(|path| format!("{}/{path}", bare.address));
    project.ralph(&["decompose", &docs, &private]).exits(0).says("robots.txt forbids it");
    assert_holds(&project.prompt(1), &["Moved here.", "Next page."]);
    assert_eq!(bare.requests(), ["/robots.txt", "/docs"]);
}

#[test]
fn a_named_host_cannot_redirect_to_this_machine() {
    let local = Site::serve(|_, _| html("Local."));
    let target = local.address.clone();
    let proxy = Site::serve(move |_, _| redirect(&target));
    let project = project(SPLITTER);
    let mut command = project.ralph_command(&["decompose", "http://site.test/docs"]);
    let ran = Ran::from(command.env("http_proxy", &proxy.address).output().unwrap());
    ran.exits(2).says("redirects to another host");
    assert_eq!(proxy.requests(), ["/robots.txt", "/docs"]);
    assert!(local.requests().is_empty());
}

#[test]
fn pages_under_the_given_path_come_before_a_long_sidebar() {
    let sidebar: String = (0..150).map(|n| format!("<a href=/docs/other-{n}>x</a>")).collect();
    let site = Site::serve(move |target, _| match target {
        "/docs/tags/" => html(&format!("<div>{sidebar}</div> <a href='adding/'>Adding</a>")),
        "/docs/tags/adding/" => html("How to add. <a href=limits>Limits</a>"),
        "/docs/tags/adding/limits" => html("Ten tags at most."),
        _ => html("The home page."),
    });
    let project = project(SPLITTER);
    let ran = project.ralph(&["decompose", &format!("{}/docs/tags/", site.address)]).exits(0);
    ran.says("the limit is 100 pages").never_says("llms.txt");
    assert_holds(&project.prompt(1), &["How to add.", "Ten tags at most."]);
}

#[test]
fn the_pages_that_llms_txt_lists_are_read_as_markdown() {
    let site = Site::serve(|target, _| match target {
        "/docs/tags" => html("<div id=app></div><a href=/docs/tags/adding>Adding</a>"),
        "/docs/llms.txt" => plain("# Docs\n- [Tags](tags.md): all\n- [Adding](tags/adding.md)"),
        "/docs/tags.md" => plain("Tags group notes."),
        "/docs/tags/adding.md" => plain("Press T to add one."),
        _ => (404, String::new(), Vec::new()),
    });
    let project = project(SPLITTER);
    let ran = project.ralph(&["decompose", &format!("{}/docs/tags", site.address)]).exits(0);
    ran.never_says("cannot read");
    assert_holds(&project.prompt(1), &["Tags group notes.", "Press T to add one."]);
}

/// With none to trust, a client that used certificates of its own would fail in another way.
#[test]
#[cfg(target_os = "linux")]
fn pages_and_plugins_are_checked_against_the_systems_certificates() {
    let site = Site::serve(|_, _| html("Never reached."));
    let address = format!("{}/a.wasm", site.address.replace("http:", "https:"));
    let project = project(SPLITTER);
    let digest = "0".repeat(64);
    for args in [&["decompose", &address][..], &["plugin", "add", &address, "--sha256", &digest]] {
        let mut command = project.ralph_command(args);
        let ran = Ran::from(command.env("SSL_CERT_FILE", "/dev/null").output().unwrap());
        ran.exits(2).says("No CA certificates were loaded from the system");
    }
}

#[test]
fn a_folder_gives_its_documents_and_names_what_it_leaves_out() {
    let project = project(SPLITTER);
    project
        .write("docs/a.md", "Notes have titles.")
        .write("docs/more/b.HTML", "<h1>Export</h1>")
        .write("docs/old.txt", b"caf\xe9")
        .write("docs/logo.png", b"\x89PNG\0")
        .write("docs/.drafts/c.md", "A draft.")
        .write("images/logo.png", b"\x89PNG\0");
    std::os::unix::fs::symlink("..", project.root.join("docs/up")).unwrap();
    project.commit("docs");
    project.ralph(&["decompose", "dosc/"]).exits(2).says("cannot read dosc/");
    project.ralph(&["decompose", "images"]).exits(2).says("images holds no documents");
    project.ralph(&["decompose", "docs"]).exits(0).says("docs/logo.png").says("docs/old.txt:1");
    let prompt = project.prompt(1);
    assert_holds(&prompt, &["[from docs/a.md]\nNotes have titles.", "# Export"]);
    assert!(!prompt.contains("A draft.") && !prompt.contains("README"));
}

/// Another tool's tree, ten wide, whose last node is open.
fn foreign(count: usize) -> Value {
    let node = |number: usize| {
        let story = json!({"id": "US-1", "title": format!("Story of part {number}"), "acceptance_criteria": ["It exits with 0"]});
        json!({
            "id": format!("N-{number:03}"),
            "parent_id": (number > 10).then(|| format!("N-{:03}", (number - 1) / 10)),
            "title": format!("Part {number} of the feature, with a long title"),
            "description": "What it does. ".repeat(20),
            "status": if number == count { "needs_stories" } else { "atomic" },
            "stories": if number == count { json!([]) } else { json!([story]) },
            "mine": true,
        })
    };
    json!({"feature_name": "ノート", "capability_surface": {"a": "b"}, "nodes": Vec::from_iter((1..=count).map(node))})
}

#[test]
fn another_tools_tree_is_resumed_with_a_prompt_that_does_not_grow() {
    let size = |count| {
        let project = project(SPLITTER);
        project
            .write("decomp.json", format!("\u{feff}{}", foreign(count)))
            .ralph(&["decompose"])
            .exits(0);
        project.ralph(&["lint"]).exits(0);
        assert_eq!((project.turns().len(), &tree(&project)["nodes"][0]["mine"]), (1, &json!(true)));
        project.prompt(1).len()
    };
    assert!(size(1000) <= 2 * size(10));
}

#[test]
fn a_broken_tree_is_refused_with_its_cause() {
    let (mut circular, mut newer) = (foreign(12), foreign(2));
    (circular["nodes"][0]["parent_id"], newer["version"]) = (json!("N-011"), json!(2));
    for (tree, cause) in [
        (circular, "its own ancestor"),
        (newer, "upgrade ralph"),
        (json!({}), "no list of `nodes`"),
    ] {
        project(SPLITTER)
            .write("decomp.json", tree.to_string())
            .ralph(&["decompose"])
            .exits(2)
            .says(cause);
    }
}

#[test]
fn depth_is_bounded_and_faults_go_back() {
    let script = r#"echo "{\"capability_surface\": \"s\", \"children\": [{\"title\": \"a$turn\"}, {\"title\": \"b$turn\"}]}""#;
    let project = project(script);
    project.ralph(&["decompose", "anything", "--max-iterations", "7"]).exits(1);
    assert_holds(&project.prompt(7), &["cannot be split further"]);
    assert_eq!(tree(&project)["nodes"].as_array().unwrap().len(), 10);
    let stories =
        r#"echo '{"stories": [{"title": "t", "acceptance_criteria": ["It exits with 0"]}]}'"#;
    project.rescript(stories).ralph(&["resume"]).exits(0).says("6 stories");
}
