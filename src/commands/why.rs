use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt as _;
use std::path::PathBuf;

use backtrail_recorder::{Call, Why};
use bstr::ByteSlice as _;
use clap::builder::{OsStringValueParser, TypedValueParser as _};
use serde_json::{Value, json};

use super::Json;
use crate::context::Context;
use crate::error::CommandResult;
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
        return Ok(ui.json(&[row(*number, &why, open)])?);
    }
    ui.page();
    Ok(render::why::write(Page::new(ui, None), &path, *number, &why, open.as_deref())?)
}

fn row(number: usize, why: &Why, open: Option<Vec<String>>) -> Value {
    let (mut row, cause) = (json!(authors::row(number, &why.line)), why.cause.as_ref());
    let call = |call: &Call| {
        let subagent = call.subagent.as_ref().map(|subagent| &subagent.task);
        json!({"tool": call.tool, "command": call.command, "failed": call.failed, "subagent": subagent})
    };
    let edit = cause.and_then(|cause| cause.edit.as_ref()).map(|edit| {
        let focus = edit.hunk.lines.iter().position(|line| line.number == Some(edit.focus));
        let lines: Vec<_> = edit.hunk.lines.iter().map(authors::patch_line).collect();
        json!({"source": edit.source, "lines": lines, "focus": focus})
    });
    row["prompt"] = json!(cause.and_then(|cause| cause.turn.prompt.as_ref()));
    row["text"] = json!((!why.is_whole).then(|| why.line.text.to_str_lossy()));
    row["said_before"] = json!(cause.and_then(|cause| cause.before.as_ref()));
    row["said_after"] = json!(cause.and_then(|cause| cause.after.as_ref()));
    row["calls"] = cause.iter().flat_map(|cause| &cause.calls).map(call).collect();
    row["certain"] = json!(cause.is_some_and(|cause| cause.is_certain));
    row["edit"] = json!(edit);
    row["command"] = json!(open);
    row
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
