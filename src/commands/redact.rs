use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use backtrail_agents::SNIFF_LENGTH;
use backtrail_fs::Context as _;
use backtrail_recorder::redactor_for;
use backtrail_redact::{Format, Places};
use backtrail_transcript::LineReader;

use crate::context::Context;
use crate::error::{CommandError, CommandResult};
use crate::ui::{Ui, style, words};

/// Copy a transcript or any text, with its secrets masked
///
/// This is the redactor that recording uses, with the same rules, `.env` files and environment. It
/// needs no repository. A line that cannot be made safe is left empty, and the exit code is 1.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The file to read. By default, or with `-`, standard input
    file: Option<PathBuf>,
}

pub(super) fn run(args: &Args, context: &Context, ui: &mut Ui) -> CommandResult {
    let redactor = redactor_for(&context.env, &context.dir)?;
    let mut input: Box<dyn Read> = match args.file.as_ref().filter(|file| *file != "-") {
        Some(file) => Box::new(open(context, file)?),
        None => Box::new(io::stdin().lock()),
    };
    let mut start = Vec::new();
    input.by_ref().take(SNIFF_LENGTH).read_to_end(&mut start)?;
    if let Some((form, remedy)) = unreadable_form(&start) {
        let message = format!("the input is {form}, in which secrets would go unnoticed");
        return Err(CommandError::new(message, format!("Pass it through `{remedy}` first.")));
    }
    let no_places = Places::default();
    let places = backtrail_agents::by_content(&start).map_or(&no_places, |agent| agent.places());
    let mut stream = redactor.stream(Format::JsonLines(places));
    let mut lines = LineReader::new(start.as_slice().chain(input));
    let mut left_out = 0;
    while let Some(line) = lines.next_line()? {
        let redacted = stream.line(line.bytes).map_err(|refusal| refusal.to_string());
        let clean = if line.too_long {
            Err(format!("line {} is over the limit of 128 MiB", line.number))
        } else {
            redacted
        };
        match &clean {
            Ok(clean) => ui.raw_line(style::PLAIN, clean, line.terminated)?,
            Err(reason) => {
                ui.warn(format_args!("A line was left out: {reason}."));
                ui.raw_line(style::PLAIN, b"", line.terminated)?;
                left_out += 1;
            }
        }
    }
    if ui.has_audience() {
        ui.note(format_args!("Masked {}.", words::count(stream.counts().replacements, "secret")));
    }
    if left_out == 0 { Ok(()) } else { Err(CommandError::Finding) }
}

fn open(context: &Context, file: &Path) -> CommandResult<File> {
    let path = context.dir.join(file);
    if path.is_dir() {
        let message = format!("the path {} is a folder", file.display());
        return Err(CommandError::new(message, "Name a file in it."));
    }
    match File::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Err(CommandError::new(
            format!("there is no file {}", file.display()),
            "Paths are relative to the current folder.",
        )),
        opened => Ok(opened.context("open", file)?),
    }
}

/// Recognises text in a form that hides it from the redactor, and names a command that undoes that.
fn unreadable_form(start: &[u8]) -> Option<(&'static str, &'static str)> {
    let every_other_is_nul = |first: usize| {
        let mut pairs =
            start.chunks_exact(2).take(8).filter(|pair| pair[first] == 0 && pair[1 - first] != 0);
        pairs.nth(5).is_some()
    };
    match start {
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => Some(("UTF-16", "iconv -f UTF-16 -t UTF-8")),
        _ if every_other_is_nul(1) => Some(("UTF-16", "iconv -f UTF-16LE -t UTF-8")),
        _ if every_other_is_nul(0) => Some(("UTF-16", "iconv -f UTF-16BE -t UTF-8")),
        [0x1f, 0x8b, ..] => Some(("compressed", "gzip -dc")),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => Some(("compressed", "zstd -dc")),
        [0xfd, b'7', b'z', b'X', b'Z', ..] => Some(("compressed", "xz -dc")),
        [b'P', b'K', 3, 4, ..] => Some(("a zip archive", "funzip")),
        _ => None,
    }
}
