//! `ralph generate`: files that are derived from the command line and from the formats' types.

mod manual;

use clap::{CommandFactory, Subcommand, ValueEnum};
use clap_complete::Shell;

use super::Cli;
use crate::error::{Context, Exit, Result};
use crate::ui::say;
use crate::{config, plan};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    file: File,
}

#[derive(Subcommand)]
enum File {
    /// Print a shell's completion script
    Completions {
        /// The shell
        shell: Shell,
    },
    /// Print the man page
    Man,
    /// Print a JSON Schema, for an editor to check and complete a file with
    Schema {
        /// The file that it describes: prd.json or ralph.toml
        format: Format,
    },
    /// Print every command and flag as Markdown
    Reference,
}

#[derive(Clone, ValueEnum)]
enum Format {
    Prd,
    Config,
}

pub fn run(args: Args) -> Result<Exit> {
    let text = match args.file {
        File::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "ralph", &mut script);
            String::from_utf8_lossy(&script).into_owned()
        }
        File::Man => manual::man_page(Cli::command()).context(|| "cannot render the man page")?,
        File::Schema { format: Format::Prd } => format!("{:#}", plan::schema().to_value()),
        File::Schema { format: Format::Config } => format!("{:#}", config::schema()),
        File::Reference => manual::markdown(Cli::command()),
    };
    say::data(text.trim_end());
    Ok(Exit::Done)
}
