use crate::context::Context;
use crate::error::CommandResult;
use crate::ui::Ui;

/// Let an agent search and read what was recorded
///
/// This is a server of the Model Context Protocol on standard input and output, for an agent to
/// start. Its tools are `search`, `show` and `why`. They only read, and give only redacted text,
/// marked as quoted data. For Claude Code: `claude mcp add backtrail -- backtrail mcp`.
#[derive(clap::Args)]
pub(crate) struct Args {}

pub(super) fn run(context: &Context, ui: &mut Ui) -> CommandResult {
    if ui.can_ask() {
        ui.note("This waits for an agent to talk to it. `backtrail help mcp` says how to add it.");
    }
    crate::mcp::serve(context)
}
