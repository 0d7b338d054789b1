//! Tells how one line came about.

use std::io;

use backtrail_checkpoint::record::LineTurn;
use backtrail_recorder::{Author, Call, Cause, Doubt, Edit, EditSource, Remark, Why};
use backtrail_steps::spell_path;
use bstr::ByteSlice as _;
use jiff::Timestamp;

use super::authors;
use super::page::Page;
use crate::ui::{style, words};

/// How many lines of a remark or a command are quoted.
const QUOTED_LINES: usize = 12;
/// How many calls are named, where any of them may have made the line.
const CALLS_NAMED: usize = 8;

/// `open` is the command that opens the conversation.
pub(crate) fn write(
    mut page: Page,
    path: &[u8],
    number: usize,
    why: &Why,
    open: Option<&[String]>,
) -> io::Result<()> {
    let (path, line) = (spell_path(path), &why.line);
    if why.is_whole {
        page.ui.line(&[(style::STRONG, &path), (style::FAINT, &"  (the whole file)")])?;
    } else {
        let text = words::cut(line.text.to_str_lossy().trim(), 4 * page.width);
        page.ui.line(&[
            (style::STRONG, &format_args!("{path}:{number}")),
            (style::PLAIN, &format!("  {text}").trim_end()),
        ])?;
    }
    page.ui.say("")?;
    let session = line
        .author
        .turn()
        .map(|turn| format!(", in session {}", words::session(turn.session_id.as_str())));
    page.ui.line(&[
        (style::FAINT, &"Author  "),
        (authors::style_of(&line.author), &authors::name(line)),
        (style::PLAIN, &session.unwrap_or_default()),
    ])?;
    match &line.source {
        None => page.ui.line(&[(style::FAINT, &"Commit  "), (style::PLAIN, &"none yet")])?,
        Some(source) => {
            let when = Timestamp::from_second(source.time).map(words::ago).unwrap_or_default();
            page.ui.line(&[
                (style::FAINT, &"Commit  "),
                (style::ID, &format_args!("{:.7} ", source.commit)),
                (style::PLAIN, &source.subject),
                (style::FAINT, &format_args!("  {}, {when}", source.author)),
            ])?;
        }
    }
    let reason = match (&line.author, &why.cause) {
        (Author::Agent(turn), Some(cause)) => return write_cause(page, turn, cause, open),
        (Author::Unknown(Doubt::NoRecord), _) => "There is no record of who wrote this: it was \
            done elsewhere, or while Backtrail was not recording."
            .into(),
        (Author::Unknown(Doubt::MissingCheckpoint(id)), _) => {
            format!(
                "Checkpoint {id} is not in this clone; try `backtrail fetch`. It would say who \
                 wrote this."
            )
        }
        (Author::Unknown(Doubt::NoLineRecord(id)), _) => format!(
            "Entire does not record who wrote a line. `backtrail show {id}` has the conversation \
             behind this commit."
        ),
        (Author::Human, _) => {
            "A person wrote this: Backtrail was recording, and no agent can have done it.".into()
        }
        _ => "The records do not settle who wrote this.".to_owned(),
    };
    page.paragraph(style::PLAIN, "", &reason, usize::MAX)
}

fn write_cause(
    mut page: Page,
    turn: &LineTurn,
    cause: &Cause,
    open: Option<&[String]>,
) -> io::Result<()> {
    match &cause.turn.prompt {
        Some(prompt) => page.paragraph(style::PROMPT, "> ", prompt, usize::MAX)?,
        None => page.paragraph(style::FAINT, "", "No prompt is on record for that turn.", 2)?,
    }
    if let [Call { subagent: Some(subagent), .. }] = &cause.calls[..] {
        page.deed("Delegated:", &subagent.task, false, page.width)?;
    }
    write_remark(&mut page, cause.before.as_ref())?;
    match &cause.calls[..] {
        [call] => write_call(&mut page, call, cause.is_certain)?,
        [] => {}
        calls => write_suspects(&mut page, calls)?,
    }
    if let Some(edit) = &cause.edit {
        write_edit(&mut page, edit)?;
    }
    write_remark(&mut page, cause.after.as_ref())?;
    page.ui.say("")?;
    match open {
        Some(open) => page
            .ui
            .line(&[(style::FAINT, &"Read it all: "), (style::PLAIN, &words::command_line(open))]),
        None => page.ui.line(&[(style::WARNING, &authors::why_unread(turn))]),
    }
}

fn write_remark(page: &mut Page, remark: Option<&Remark>) -> io::Result<()> {
    let Some(Remark { text, reasoning }) = remark else { return Ok(()) };
    for (style, margin, text) in [(style::FAINT, "  ~ ", reasoning), (style::PLAIN, "  ", text)] {
        if !text.is_empty() {
            page.paragraph(style, margin, text, QUOTED_LINES)?;
        }
    }
    Ok(())
}

fn write_call(page: &mut Page, call: &Call, is_certain: bool) -> io::Result<()> {
    let doubt = if is_certain { "" } else { "(probably this call)" };
    page.deed(&call.tool, doubt, call.failed, page.width)?;
    let lines = call.command.iter().flat_map(|command| command.trim().lines()).enumerate();
    let room = 4 * page.width;
    let lines = lines.map(|(at, line)| {
        format!("{} {}", if at == 0 { '$' } else { ' ' }, words::cut(line, room))
    });
    page.lines(style::PLAIN, "    ", lines, QUOTED_LINES)
}

fn write_suspects(page: &mut Page, calls: &[Call]) -> io::Result<()> {
    page.paragraph(style::FAINT, "  ", "The record does not say which of these calls made it:", 2)?;
    for call in calls.iter().take(CALLS_NAMED) {
        let command = call.command.as_deref().map(words::folded).unwrap_or_default();
        page.deed(&call.tool, &command, call.failed, page.width)?;
    }
    if calls.len() > CALLS_NAMED {
        let rest = words::count(calls.len() - CALLS_NAMED, "more call");
        page.ui.line(&[(style::FAINT, &format_args!("  … {rest}"))])?;
    }
    Ok(())
}

fn write_edit(page: &mut Page, edit: &Edit) -> io::Result<()> {
    match edit.source {
        EditSource::Call | EditSource::Steps => {}
        EditSource::Commit => page.paragraph(style::FAINT, "    ", "In the commit:", 1)?,
        EditSource::WorkTree => page.paragraph(style::FAINT, "    ", "Since HEAD:", 1)?,
    }
    for line in &edit.hunk.lines {
        let is_focus = line.number == Some(edit.focus);
        let style = authors::style_of_sign(line.sign);
        page.ui.line(&[
            (style::STRONG, &if is_focus { "  → " } else { "    " }),
            (
                if is_focus { style.bold() } else { style },
                &words::cut(&authors::patch_line(line), 4 * page.width),
            ),
        ])?;
    }
    Ok(())
}
