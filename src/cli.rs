//! The command line as a whole.

use std::ffi::OsString;
use std::fmt::Write as _;
use std::path::PathBuf;

use backtrail_fs::{Context as _, Environment};
use clap::{CommandFactory as _, FromArgMatches as _};

use crate::commands::Command;
use crate::context::Context;
use crate::error::{CommandError, CommandResult};
use crate::ui::Ui;

/// The order of the commands in the help.
const GROUPS: &[(&str, &[&str])] = &[
    ("Everyday commands", &["enable", "undo", "log", "show", "blame", "why", "review", "status"]),
    ("Finding and viewing", &["search", "ui", "stats", "export", "mcp"]),
    ("Steps", &["steps", "save", "diff", "rewind", "redo", "gc"]),
    (
        "Conversations",
        &[
            "sessions",
            "checkpoints",
            "transcript",
            "resume",
            "fork",
            "repair",
            "import",
            "summarize",
            "redact",
        ],
    ),
    ("Sharing", &["push", "fetch", "audit", "purge"]),
    ("For agent authors", &["journal", "schema"]),
    (
        "Set-up",
        &["demo", "pause", "unpause", "disable", "doctor", "config", "completions", "man", "hook"],
    ),
];

/// A flight recorder for coding agents
#[derive(clap::Parser)]
#[command(
    name = "backtrail",
    bin_name = "backtrail",
    version,
    arg_required_else_help = true,
    max_term_width = 100
)]
struct Cli {
    /// Run as if started in this folder
    #[arg(short = 'C', global = true, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    directory: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

/// Describes the command line, with its commands in groups.
pub(crate) fn definition() -> clap::Command {
    let cli = Cli::command();
    let (header, literal) = (cli.get_styles().get_header(), cli.get_styles().get_literal());
    let mut groups = String::new();
    for (title, names) in GROUPS {
        writeln!(groups, "{header}{title}:{header:#}").expect("a string accepts every write");
        for name in *names {
            let about = cli.find_subcommand(name).and_then(clap::Command::get_about);
            let about = about.expect("every grouped command exists and has help");
            writeln!(groups, "  {literal}{name:<12}{literal:#} {about}")
                .expect("a string accepts every write");
        }
        groups.push('\n');
    }
    let template = format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{groups}{header}Options:{header:#}\n{{options}}\n\n\
         New here? Try `backtrail demo`. `backtrail help COMMAND` tells more about one command."
    );
    cli.help_template(template)
}

pub(crate) fn run(env: &Environment, args: Vec<OsString>, ui: &mut Ui) -> CommandResult {
    let matches = definition().try_get_matches_from(args).map_err(CommandError::Arguments)?;
    let cli = Cli::from_arg_matches(&matches).map_err(CommandError::Arguments)?;
    let is_elsewhere = cli.directory.is_some();
    let dir = cli.directory.unwrap_or_else(|| ".".into());
    if dir.try_exists().is_ok_and(|exists| !exists) {
        let message = format!("there is no folder {}", dir.display());
        return Err(CommandError::new(message, "Paths are relative to the current folder."));
    }
    let dir = dir.canonicalize().context("enter", &dir)?;
    cli.command.run(&Context { env: env.clone(), dir, is_elsewhere }, ui)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_is_in_one_group() {
        let mut grouped: Vec<_> = GROUPS.iter().flat_map(|(_, names)| *names).copied().collect();
        let cli = definition();
        let mut commands: Vec<_> = cli.get_subcommands().map(clap::Command::get_name).collect();
        grouped.sort_unstable();
        commands.sort_unstable();
        assert_eq!(grouped, commands);
        cli.debug_assert();
    }
}
