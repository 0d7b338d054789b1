use std::ops::RangeInclusive;
use std::path::PathBuf;

use backtrail_recorder::{BlamedLine, Error};
use unicode_width::UnicodeWidthStr as _;

use super::Json;
use crate::context::Context;
use crate::error::CommandResult;
use crate::output::authors::Line;
use crate::render::authors;
use crate::ui::{Ui, style, words};

/// The most columns that an author's name and a prompt take.
const AUTHOR_WIDTH: usize = 20;
const PROMPT_WIDTH: usize = 32;

/// Show who wrote each line of a file, and at which prompt
///
/// Uncommitted lines are included. A line is `human` only if Backtrail was recording when it was
/// written and no agent can have written it; with no record it is `unknown`. Renames, moved blocks
/// and changes of whitespace keep the author.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The file
    file: PathBuf,
    /// Take the file from this commit, not from the work tree
    #[arg(long, short, value_name = "REVISION")]
    rev: Option<String>,
    /// Show only these lines, such as `10,20`
    #[arg(short = 'L', long, value_name = "FIRST,LAST", value_parser = parse_lines)]
    lines: Option<RangeInclusive<usize>>,
    #[command(flatten)]
    json: Json,
}

pub(super) fn run(args: &Args, context: &Context, ui: &mut Ui) -> CommandResult {
    let recorder = context.with_lines(ui)?;
    let (commit, path) = authors::locate(context, &recorder, &args.file, args.rev.as_deref())?;
    let blame = recorder.blame(commit, &path)?;
    let wanted = args.lines.clone().unwrap_or(1..=usize::MAX);
    if args.lines.is_some() && *wanted.start() > blame.lines.len() {
        return Err(Error::NoSuchLine { path, lines: blame.lines.len() }.into());
    }
    let lines: Vec<_> = (1..).zip(&blame.lines).filter(|(line, _)| wanted.contains(line)).collect();
    if args.json.wanted {
        ui.json(&lines.iter().map(|(n, line)| Line::new(*n, line)).collect::<Vec<_>>())?;
    } else {
        ui.page();
        write_lines(ui, &lines, blame.is_whole)?;
    }
    authors::explain_doubts(ui, lines.iter().map(|(_, line)| &line.author));
    Ok(())
}

fn write_lines(ui: &mut Ui, lines: &[(usize, &BlamedLine)], is_whole: bool) -> CommandResult {
    let runs = lines
        .chunk_by(|(_, one), (_, next)| (&one.source, &one.author) == (&next.source, &next.author));
    let prompt_room = PROMPT_WIDTH.min(ui.width() / 4);
    let labels: Vec<_> = runs
        .map(|run| {
            let line = run[0].1;
            let prompt = line.author.turn().and_then(|turn| turn.prompt.as_ref());
            let prompt = prompt.map(|text| words::one_line(text, prompt_room)).unwrap_or_default();
            (run, words::cut(&authors::name(line), AUTHOR_WIDTH), prompt)
        })
        .collect();
    let author_width = labels.iter().map(|(_, name, _)| name.width()).max().unwrap_or(0);
    let prompt_width = labels.iter().map(|(_, _, prompt)| prompt.width()).max().unwrap_or(0);
    let digits = lines.last().map_or(0, |(number, _)| number.to_string().len());
    let pad = |text: &str, width: usize| {
        format!("{text}{}", " ".repeat(width - text.width() + usize::from(width > 0)))
    };
    for (run, name, prompt) in &labels {
        let source = &run[0].1.source;
        let commit = source.as_ref().map_or("0000000 ".into(), |at| format!("{:.7} ", at.commit));
        let name = pad(name, author_width);
        // The prompt stands once, at the top of the lines that it led to.
        let mut prompt = pad(prompt, prompt_width);
        for (number, line) in *run {
            let text = line.text.strip_suffix(b"\r").unwrap_or(&line.text);
            let text =
                if is_whole { "(the whole file)".into() } else { String::from_utf8_lossy(text) };
            ui.line(&[
                (if source.is_some() { style::ID } else { style::FAINT }, &commit),
                (authors::style_of(&line.author), &name),
                (style::HINT, &prompt),
                (style::FAINT, &format_args!("{number:>digits$} │")),
                (style::PLAIN, &format_args!("{}{text}", if text.is_empty() { "" } else { " " })),
            ])?;
            prompt = pad("", prompt_width);
        }
    }
    Ok(())
}

fn parse_lines(text: &str) -> Result<RangeInclusive<usize>, &'static str> {
    let (first, last) = text.split_once(',').unwrap_or((text, text));
    let last = if last.is_empty() { Ok(usize::MAX) } else { last.parse() };
    match (first.parse(), last) {
        (Ok(first @ 1..), Ok(last)) if first <= last => Ok(first..=last),
        _ => Err("lines count from 1, and the last may not come before the first"),
    }
}
