use crate::error::CommandResult;
use crate::ui::{Ui, style};

/// Print a script that completes commands in a shell
///
/// For bash, add `source <(backtrail completions bash)` to `~/.bashrc`.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The shell
    shell: clap_complete::Shell,
}

pub(super) fn run(args: &Args, ui: &mut Ui) -> CommandResult {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut crate::cli::definition(), "backtrail", &mut script);
    Ok(ui.raw(style::PLAIN, &script)?)
}
