//! One module for each command: it parses, calls the libraries and renders.

mod audit;
mod blame;
mod checkpoints;
mod completions;
mod config;
mod demo;
mod diff;
mod disable;
mod doctor;
mod enable;
mod export;
mod fetch;
mod fork;
mod gc;
mod hook;
mod import;
mod journal;
mod log;
mod man;
mod mcp;
mod pause;
mod purge;
mod push;
mod redact;
mod redo;
mod repair;
mod resume;
mod review;
mod rewind;
mod save;
mod schema;
mod search;
mod sessions;
mod show;
mod stats;
mod status;
mod steps;
mod summarize;
mod transcript;
mod ui;
mod undo;
mod unpause;
mod why;

use crate::context::Context;
use crate::error::{CommandError, CommandResult};
use crate::ui::Ui;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    Audit(audit::Args),
    Blame(blame::Args),
    Checkpoints(checkpoints::Args),
    Completions(completions::Args),
    Config(config::Args),
    Demo(demo::Args),
    Diff(diff::Args),
    Disable(disable::Args),
    Doctor(doctor::Args),
    Enable(enable::Args),
    Export(export::Args),
    Fetch(fetch::Args),
    Fork(fork::Args),
    Repair(repair::Args),
    Gc(gc::Args),
    Hook(hook::Args),
    Import(import::Args),
    Journal(journal::Args),
    Log(log::Args),
    Man(man::Args),
    Mcp(mcp::Args),
    Pause(pause::Args),
    Purge(purge::Args),
    Push(push::Args),
    Redact(redact::Args),
    Redo(redo::Args),
    Resume(resume::Args),
    Review(review::Args),
    Rewind(rewind::Args),
    Save(save::Args),
    Schema(schema::Args),
    Search(search::Args),
    Sessions(sessions::Args),
    Show(show::Args),
    Stats(stats::Args),
    Status(status::Args),
    Steps(steps::Args),
    Summarize(summarize::Args),
    Transcript(transcript::Args),
    Ui(ui::Args),
    Undo(undo::Args),
    Unpause(unpause::Args),
    Why(why::Args),
}

impl Command {
    pub(crate) fn run(self, context: &Context, ui: &mut Ui) -> CommandResult {
        match self {
            Self::Audit(args) => audit::run(&args, context, ui),
            Self::Blame(args) => blame::run(&args, context, ui),
            Self::Checkpoints(args) => checkpoints::run(&args, context, ui),
            Self::Completions(args) => completions::run(&args, ui),
            Self::Config(args) => config::run(&args, context, ui),
            Self::Demo(args) => demo::run(&args, context, ui),
            Self::Diff(args) => diff::run(&args, context, ui),
            Self::Disable(args) => disable::run(&args, context, ui),
            Self::Doctor(args) => doctor::run(&args, context, ui),
            Self::Enable(args) => enable::run(&args, context, ui),
            Self::Export(args) => export::run(&args, context, ui),
            Self::Fetch(args) => fetch::run(&args, context, ui),
            Self::Fork(args) => fork::run(&args, context, ui),
            Self::Repair(args) => repair::run(&args, context, ui),
            Self::Gc(args) => gc::run(&args, context, ui),
            Self::Hook(args) => hook::run(&args, context),
            Self::Import(args) => import::run(&args, context, ui),
            Self::Journal(args) => journal::run(&args, context, ui),
            Self::Man(args) => man::run(&args, context, ui),
            Self::Log(args) => log::run(&args, context, ui),
            Self::Mcp(_) => mcp::run(context, ui),
            Self::Pause(_) => pause::run(context, ui),
            Self::Purge(args) => purge::run(&args, context, ui),
            Self::Push(args) => push::run(&args, context, ui),
            Self::Redact(args) => redact::run(&args, context, ui),
            Self::Redo(args) => redo::run(&args, context, ui),
            Self::Resume(args) => resume::run(&args, context, ui),
            Self::Review(args) => review::run(&args, context, ui),
            Self::Rewind(args) => rewind::run(&args, context, ui),
            Self::Save(args) => save::run(&args, context, ui),
            Self::Schema(args) => schema::run(&args, context, ui),
            Self::Search(args) => search::run(&args, context, ui),
            Self::Sessions(args) => sessions::run(&args, context, ui),
            Self::Show(args) => show::run(&args, context, ui),
            Self::Stats(args) => stats::run(&args, context, ui),
            Self::Status(args) => status::run(&args, context, ui),
            Self::Steps(args) => steps::run(&args, context, ui),
            Self::Summarize(args) => summarize::run(&args, context, ui),
            Self::Transcript(args) => transcript::run(&args, context, ui),
            Self::Ui(args) => ui::run(&args, context, ui),
            Self::Undo(args) => undo::run(&args, context, ui),
            Self::Unpause(_) => unpause::run(context, ui),
            Self::Why(args) => why::run(&args, context, ui),
        }
    }
}

/// The flag of every command that reports.
#[derive(clap::Args)]
struct Json {
    /// Print the result as JSON
    #[arg(long = "json", global = true)]
    wanted: bool,
}

/// The flag of the commands that destroy something.
#[derive(clap::Args)]
struct Consent {
    /// Go ahead without asking. Needed when there is no terminal
    #[arg(long, short)]
    yes: bool,
}

impl Consent {
    /// Says what is at stake and asks, unless the user has agreed already.
    fn obtain(&self, ui: &mut Ui, stakes: impl FnOnce(&mut Ui) -> CommandResult) -> CommandResult {
        if self.yes {
            return Ok(());
        }
        stakes(ui)?;
        if !ui.can_ask() {
            return Err(CommandError::new(
                "nothing was changed, since there is no terminal to ask on",
                "Add `--yes` to go ahead.",
            ));
        }
        if !ui.confirm("This cannot be undone. Go ahead?")? {
            ui.note("Nothing was changed.");
            return Err(CommandError::Finding);
        }
        Ok(())
    }
}
