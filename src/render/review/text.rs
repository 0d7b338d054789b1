//! A review for the terminal.

use std::io;
use std::path::Path;

use backtrail_recorder::{Author, Hunk, Review, ReviewedFile, ReviewedTurn, Sign, Stretch};
use backtrail_steps::spell_path;

use super::{NO_PROMPT, credits, excerpt, other_author, without_author};
use crate::render::page::Page;
use crate::render::{agent_name, authors};
use crate::ui::{style, words};

/// `dir` is the folder that a command must be told to run in.
pub(crate) fn write(mut page: Page, dir: Option<&Path>, review: &Review) -> io::Result<()> {
    page.ui.line(&[(style::STRONG, &super::extent(review))])?;
    page.ui.say(authors::whole_share(&review.share))?;
    page.ui.say("")?;
    for commit in &review.commits {
        page.ui.line(&[
            (style::ID, &format_args!("{:.7} ", commit.linked.id)),
            (style::PLAIN, &commit.linked.subject()),
            (
                if commit.missing.is_empty() { style::FAINT } else { style::BAD },
                &format_args!("  {}", super::standing(commit)),
            ),
        ])?;
        for prompt in &commit.other_prompts {
            let prompt = words::one_line(prompt, page.width - 20);
            page.ui.line(&[(style::FAINT, &"        also asked: "), (style::PLAIN, &prompt)])?;
        }
    }
    for (number, turn) in (1..).zip(&review.turns) {
        write_turn(&mut page, dir, number, turn)?;
    }
    for file in &review.files {
        write_file(&mut page, review, file)?;
    }
    let unexplained = super::unexplained(review);
    if !unexplained.is_empty() {
        page.ui.line(&[(style::STRONG, &"\nNot explained by any session")])?;
    }
    for (heading, places) in unexplained {
        page.ui.say(format_args!("  {heading}"))?;
        for (file, places) in places {
            page.ui.line(&[
                (style::PLAIN, &format_args!("    {}", spell_path(&file.path))),
                (style::FAINT, &format_args!("  {places}")),
            ])?;
        }
    }
    Ok(())
}

fn write_turn(
    page: &mut Page,
    dir: Option<&Path>,
    number: usize,
    turn: &ReviewedTurn,
) -> io::Result<()> {
    let agent = words::one_line(agent_name(&turn.turn.agent), page.width);
    let (session, lines) = (&turn.turn.session_id, words::count(turn.lines, "line"));
    page.ui.line(&[
        (style::STRONG, &format_args!("\nPrompt {number}")),
        (
            style::FAINT,
            &format_args!("  {agent}, session {}, {lines}", words::session(session.as_str())),
        ),
    ])?;
    let prompt = turn.reading.prompt.as_deref().unwrap_or(NO_PROMPT);
    page.paragraph(style::PROMPT, "> ", prompt, usize::MAX)?;
    for ran in &turn.commands {
        page.deed("Ran", &words::folded(&ran.command), ran.failed, 4 * page.width)?;
    }
    let more = match super::command(dir, turn) {
        Some(command) => format!("Read it all: {}", words::command_line(&command)),
        None => authors::why_unread(&turn.turn),
    };
    page.ui.line(&[(style::FAINT, &format_args!("\n  {more}"))])
}

fn write_file(page: &mut Page, review: &Review, file: &ReviewedFile) -> io::Result<()> {
    let from = file.previous_path.as_ref().map(|old| format!("{} → ", spell_path(old)));
    page.ui.line(&[
        (style::STRONG, &format_args!("\n{}{}", from.unwrap_or_default(), spell_path(&file.path))),
        (style::FAINT, &format_args!("  {}", super::facts(file))),
    ])?;
    let hunks = super::shown_hunks(file);
    if hunks.is_empty() && !file.is_incomplete {
        return write_credits(page, review, file, None);
    }
    let width = (review.turns.len().to_string().len() + 2).max("human".len());
    for hunk in hunks {
        page.ui.line(&[(style::HINT, &hunk.header())])?;
        write_credits(page, review, file, Some(hunk))?;
        let stretches = file.stretches_in(hunk);
        for line in &hunk.lines {
            let number = line.number.filter(|_| line.sign == Sign::Added);
            let stretch = number.and_then(|number| {
                stretches.get(stretches.partition_point(|one| *one.lines.end() < number))
            });
            page.ui.line(&[
                (
                    stretch.map_or(style::PLAIN, |one| authors::style_of(&one.author)),
                    &format_args!("  {:>width$} ", stretch.map(tag).unwrap_or_default()),
                ),
                (style::FAINT, &"│"),
                (authors::style_of_sign(line.sign), &authors::patch_line(line)),
            ])?;
        }
    }
    Ok(())
}

/// What stands in the margin of an added line.
fn tag(stretch: &Stretch) -> String {
    match (stretch.turn, &stretch.author) {
        (Some(turn), _) => format!("[{}]", turn + 1),
        (None, Author::Human) => "human".into(),
        (None, _) => "?".into(),
    }
}

/// Names the authors of a hunk, or of a file that shows none.
fn write_credits(
    page: &mut Page,
    review: &Review,
    file: &ReviewedFile,
    hunk: Option<&Hunk>,
) -> io::Result<()> {
    let stretches = hunk.map_or(&file.stretches[..], |hunk| file.stretches_in(hunk));
    if stretches.is_empty() {
        return page.ui.line(&[(style::FAINT, &format_args!("  {}", without_author(file, hunk)))]);
    }
    for stretch in credits(file, stretches).iter().map(|credit| credit.first) {
        let (style, text) = match (stretch.turn, &stretch.author) {
            (Some(turn), _) => {
                let prompt = excerpt(&review.turns[turn], page.width - 10);
                (style::PROMPT, format!("{} {prompt}", tag(stretch)))
            }
            // The margin says all that there is to say.
            (None, Author::Human) if hunk.is_some() => continue,
            (None, author) => (authors::style_of(author), other_author(author)),
        };
        page.ui.line(&[(style, &format_args!("  {text}"))])?;
    }
    Ok(())
}
