use std::fs;
use std::path::PathBuf;

use backtrail_fs::Context as _;

use crate::context::Context;
use crate::error::CommandResult;
use crate::ui::Ui;

/// Write a man page for each command
///
/// To have `man backtrail` find them, run `backtrail man ~/.local/share/man/man1`.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The folder to write them to
    #[arg(value_hint = clap::ValueHint::DirPath)]
    dir: PathBuf,
}

pub(super) fn run(args: &Args, context: &Context, ui: &mut Ui) -> CommandResult {
    let dir = context.dir.join(&args.dir);
    fs::create_dir_all(&dir).context("create", &dir)?;
    clap_mangen::generate_to(crate::cli::definition(), &dir).context("write to", &dir)?;
    ui.note(format_args!("Wrote the man pages to {}.", args.dir.display()));
    Ok(())
}
