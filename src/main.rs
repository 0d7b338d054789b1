//! The `backtrail` command.

mod cli;
mod commands;
mod context;
mod error;
mod hook;
mod mcp;
mod output;
mod render;
#[cfg(test)]
mod roots;
mod ui;

use std::io::Write as _;
use std::process::ExitCode;
use std::{env, io, panic};

use backtrail_fs::Environment;
use backtrail_recorder::{describe, sentence};

use crate::error::CommandError;
use crate::ui::{Ui, style};

fn main() -> ExitCode {
    // The default report quotes the panic's message, which may hold recorded text.
    panic::set_hook(Box::new(|panic| {
        let place = panic.location().map(ToString::to_string).unwrap_or_default();
        writeln!(io::stderr(), "Backtrail has a bug at {place}. Please report it.").ok();
    }));
    let environment = Environment::current();
    let args: Vec<_> = env::args_os().collect();
    // A hook never meets the argument parser, whose exit code 2 would block the agent.
    if args.get(1).is_some_and(|command| command == "hook")
        && !args.iter().any(|arg| arg == "--help")
    {
        hook::run(&environment, &args[2..]);
        return ExitCode::SUCCESS;
    }

    let mut ui = Ui::new(&environment);
    let result = cli::run(&environment, args, &mut ui);
    let finished = ui.finish();
    match result.and_then(|()| Ok(finished?)) {
        Ok(()) | Err(CommandError::BrokenPipe) => ExitCode::SUCCESS,
        Err(CommandError::Finding) => ExitCode::FAILURE,
        Err(CommandError::Arguments(error)) => {
            error.print().ok();
            ExitCode::from(error.exit_code() as u8)
        }
        Err(CommandError::Usage { message, hint }) => {
            report(&mut ui, &message, Some(hint));
            ExitCode::from(2)
        }
        Err(CommandError::Failure { error, hint }) => {
            report(&mut ui, &describe(&*error), hint);
            ExitCode::FAILURE
        }
    }
}

fn report(ui: &mut Ui, message: &str, hint: Option<String>) {
    ui.aside(&[(style::ERROR, &"Error: "), (style::PLAIN, &sentence(message))]);
    if let Some(hint) = hint {
        ui.hint(hint);
    }
}
