use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt as _;
use std::path::PathBuf;

use bstr::ByteSlice as _;
use clap::builder::{OsStringValueParser, TypedValueParser as _};

use super::Json;
use crate::context::Context;
use crate::error::CommandResult;
use crate::output::authors::Why;
use crate::render::page::Page;
use crate::render::{self, authors};
use crate::ui::Ui;

/// Show the prompt, the reasoning and the edit behind one line
///
/// For an agent's line, that is the whole prompt, what the agent said before and after, the edit or
/// shell command, the commit, and the command that opens the conversation. For any other line, it
/// is what is known and why. The line need not be committed.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The file and the number of the line, such as `src/main.rs:12`
    #[arg(value_name = "FILE:LINE", value_parser = OsStringValueParser::new().try_map(parse_place))]
    place: (PathBuf, usize),
    /// Take the file from this commit, not from the work tree
    #[arg(long, short, value_name = "REVISION")]
    rev: Option<String>,
    #[command(flatten)]
    json: Json,
}

pub(super) fn run(args: &Args, context: &Context, ui: &mut Ui) -> CommandResult {
    let (recorder, (file, number)) = (context.caught_up(ui)?, &args.place);
    let (commit, path) = authors::locate(context, &recorder, file, args.rev.as_deref())?;
    let why = recorder.why(commit, &path, *number)?;
    let open = why.cause.as_ref().and_then(|cause| {
        let flag = cause.is_hidden.then_some("--all");
        Some(render::transcript::command(context.flag(), cause.turn.place.as_ref()?, flag))
    });
    if args.json.wanted {
        return Ok(ui.json(&[Why::new(*number, &why, open)])?);
    }
    ui.page();
    Ok(render::why::write(Page::new(ui, None), &path, *number, &why, open.as_deref())?)
}

/// Splits at the last colon, since a name may hold others.
fn parse_place(text: OsString) -> Result<(PathBuf, usize), &'static str> {
    let parts = text.as_bytes().rsplit_once_str(":").filter(|(file, _)| !file.is_empty());
    match parts.and_then(|(file, line)| Some((file, line.to_str().ok()?.parse().ok()?))) {
        None => Err("give a file and the number of a line, such as `src/main.rs:12`"),
        Some((_, 0)) => Err("lines count from 1"),
        Some((file, line)) => Ok((OsStr::from_bytes(file).into(), line)),
    }
}
