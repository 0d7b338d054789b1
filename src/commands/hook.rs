use std::ffi::OsString;

use crate::context::Context;
use crate::error::CommandResult;

/// Receive an event from an agent or from git
///
/// The hooks that `enable` installs run this. It exits 0 whatever happens, and keeps any failure
/// as a problem for `status`.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// An agent's name with the arguments that `enable` gave it, `generic`, or `git` with a hook's name and arguments
    #[arg(value_name = "SOURCE", trailing_var_arg = true, allow_hyphen_values = true)]
    words: Vec<OsString>,
}

pub(super) fn run(args: &Args, context: &Context) -> CommandResult {
    std::env::set_current_dir(&context.dir)?;
    crate::hook::run(&context.env, &args.words);
    Ok(())
}
