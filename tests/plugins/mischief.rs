//! What both unruly plugins can be told to do.

use std::hint::black_box;
use std::time::Duration;

use ralph_plugin_sdk::{DetailedSetting, Level, Manifest, Setting, SettingKind, log};

/// Name, version, declared program, an act for `describe` and any features. Tests overwrite these
/// bytes in a copy of the built file to make another plugin of it.
static IDENTITY: &str = "identity: unruly 1.0.0 scripted none                                    ";

pub fn manifest() -> Manifest {
    let words: Vec<&str> = black_box(IDENTITY).split_whitespace().collect();
    let said = perform(words[4], "4");
    let mut manifest = Manifest::new(words[1], words[2], &format!("Misbehaves on request{said}"));
    let script = DetailedSetting::command("script", "A command");
    let details = match words[4] {
        "details" => vec![
            script,
            DetailedSetting::number("min", "A fraction").default_value(82.5),
            DetailedSetting::choice("by", ["line", "branch"], "A choice").default_value("line"),
            DetailedSetting::table("limits", "A table"),
            Setting::optional("program", SettingKind::Program, "A program").into(),
        ],
        "self-grant" => vec![script.default_value("curl")],
        _ => Vec::new(),
    };
    manifest = details.into_iter().fold(manifest, Manifest::detailed_setting);
    words[5..]
        .iter()
        .fold(manifest, |manifest, feature| manifest.feature(feature))
        .command([words[3]])
        .env("DECLARED")
        .setting(Setting::optional("act", SettingKind::Text, "What to do"))
        .setting(Setting::optional("with", SettingKind::Text, "How much, or to what"))
}

#[derive(Default, serde::Deserialize)]
#[serde(default)]
pub struct Settings {
    pub act: String,
    pub with: String,
}

/// Does `act`, and says what came of it.
pub fn perform(act: &str, with: &str) -> String {
    let amount: usize = with.parse().unwrap_or_default();
    match act {
        "spin" => loop {
            black_box(());
        },
        "linger" => {
            std::fs::write(with, format!("{}\n", std::process::id())).expect("it is native");
            std::thread::sleep(Duration::from_secs(600));
        }
        "clock" => return format!("{:?}", std::time::SystemTime::now()),
        "sleep" => std::thread::sleep(Duration::from_millis(amount as u64)),
        "allocate" => drop(black_box(Vec::<u8>::with_capacity(amount << 20))),
        "recurse" => return recurse(amount).to_string(),
        "panic" => panic!("the plugin gave up"),
        "abort" => std::process::abort(),
        "exit" => std::process::exit(0),
        "log" => {
            let line = "x".repeat(1024);
            (0..amount).for_each(|_| log(Level::Info, &line));
        }
        "print" => {
            let line = "x".repeat(1024);
            (0..amount).for_each(|_| println!("{line}"));
        }
        "return" => return "x".repeat(amount << 20),
        "file" => return format!("file: {:?}", std::fs::read_to_string(with).ok()),
        "environment" => return format!("variables: {}", std::env::vars_os().count()),
        "connect" => return format!("connected: {}", std::net::TcpStream::connect(with).is_ok()),
        _ => {}
    }
    String::new()
}

fn recurse(depth: usize) -> usize {
    if depth == 0 { 0 } else { black_box(recurse(black_box(depth - 1))) + 1 }
}
