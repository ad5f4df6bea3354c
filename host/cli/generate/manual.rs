//! The whole command line on one page, as Markdown and for `man`.

use std::io;

use clap::{Arg, ArgAction, Command};
use clap_mangen::Man;

use crate::error::Exit;

const EXITS: [(Exit, &str); 7] = [
    (Exit::Done, "All the work is done. A failed push or pull request does not change this"),
    (Exit::Incomplete, "A limit was reached with work left, or a check failed"),
    (Exit::Usage, "Bad usage, configuration or input"),
    (Exit::NeedsPerson, "A person is needed: work is blocked or skipped, or they chose to stop"),
    (Exit::AgentUnusable, "The agent is missing, logged out, out of credit or misconfigured"),
    (Exit::Interrupted, "Interrupted or cancelled"),
    (Exit::Terminated, "Terminated"),
];

pub fn markdown(ralph: Command) -> String {
    let ralph = built(ralph);
    let mut page = String::from(
        "# Command line\n\n<!-- Written by `ralph generate reference`. Do not edit. -->\n\n\
         Data goes to standard output and messages to standard error. Nothing prompts without a\n\
         terminal. Every command takes `--help`.\n\n| Command | What it does |\n|---|---|\n",
    );
    for command in visible(&ralph) {
        let name = command.get_name();
        let about = command.get_about().unwrap_or_default();
        page += &format!("| [`{name}`](#ralph-{name}) | {} |\n", cell(&about.to_string()));
    }
    page += "\n## Exit codes\n\n| Code | Meaning |\n|---|---|\n";
    page.extend(EXITS.map(|(exit, meaning)| format!("| {} | {meaning} |\n", exit as u8)));
    page.extend(descendants(&ralph).into_iter().map(section));
    page
}

fn section(command: &Command) -> String {
    let about = command.get_long_about().or(command.get_about()).unwrap_or_default().to_string();
    let usage = command.clone().render_usage().to_string();
    let mut section = format!(
        "\n## {}\n\n{}.\n\n```text\n{}\n```\n",
        command.get_bin_name().unwrap_or_default(),
        escaped(about.trim_end_matches('.')),
        usage.trim_start_matches("Usage: "),
    );
    let is_shown = |arg: &&Arg| !arg.is_hide_set() && !matches!(arg.get_action(), ArgAction::Help);
    let rows: String = command.get_arguments().filter(is_shown).map(row).collect();
    if !rows.is_empty() {
        section += &format!("\n| Argument | Meaning |\n|---|---|\n{rows}");
    }
    section
}

fn row(arg: &Arg) -> String {
    let short = arg.get_short().map(|entry| format!("`-{entry}`, ")).unwrap_or_default();
    let help = arg.get_long_help().or(arg.get_help()).unwrap_or_default().to_string();
    let mut meaning = cell(help.trim_end_matches('.'));
    if arg.get_action().takes_values() {
        let values = arg.get_possible_values();
        let names: Vec<&str> = values.iter().map(|value| value.get_name()).collect();
        if !names.is_empty() {
            meaning += &format!(". One of `{}`", names.join("`, `"));
        }
        if let Some(default) = arg.get_default_values().first() {
            meaning += &format!(". The default is `{}`", default.display());
        }
    }
    format!("| {short}`{}` | {meaning} |\n", arg.to_string().replace('|', "\\|"))
}

fn cell(text: &str) -> String {
    escaped(&text.split_whitespace().collect::<Vec<_>>().join(" ")).replace('|', "\\|")
}

/// Outside a code span, `<name>` would be taken for a tag and not shown.
fn escaped(text: &str) -> String {
    let escape = |(index, piece): (usize, &str)| match index % 2 {
        0 => piece.replace('<', "\\<"),
        _ => piece.to_owned(),
    };
    text.split('`').enumerate().map(escape).collect::<Vec<_>>().join("`")
}

pub fn man_page(ralph: Command) -> io::Result<String> {
    let ralph = built(ralph);
    let mut page = Vec::new();
    let top = Man::new(ralph.clone());
    top.render_title(&mut page)?;
    top.render_name_section(&mut page)?;
    top.render_synopsis_section(&mut page)?;
    top.render_description_section(&mut page)?;
    top.render_options_section(&mut page)?;
    page.extend(b".SH COMMANDS\n");
    for command in descendants(&ralph) {
        let man = Man::new(command.clone());
        let mut sections = Vec::new();
        man.render_synopsis_section(&mut sections)?;
        man.render_description_section(&mut sections)?;
        man.render_options_section(&mut sections)?;
        page.extend(format!(".SS \"{}\"\n", command.get_bin_name().unwrap_or_default()).bytes());
        // The sections of the subcommand's own page become paragraphs here.
        for line in sections.split_inclusive(|&byte| byte == b'\n') {
            page.extend(if line.starts_with(b".SH") { b".sp\n" } else { line });
        }
    }
    page.extend(b".SH \"EXIT STATUS\"\n");
    for (exit, meaning) in EXITS {
        page.extend(format!(".TP\n{}\n{meaning}\n", exit as u8).bytes());
    }
    Ok(String::from_utf8_lossy(&page).into_owned())
}

/// With every subcommand's full name filled in.
fn built(command: Command) -> Command {
    let mut command = command.disable_help_subcommand(true);
    command.build();
    command
}

fn visible(command: &Command) -> impl Iterator<Item = &Command> {
    command.get_subcommands().filter(|command| !command.is_hide_set())
}

/// Every command below this one, each before its own subcommands.
fn descendants(command: &Command) -> Vec<&Command> {
    visible(command).flat_map(|below| [vec![below], descendants(below)].concat()).collect()
}
