//! A review for a pull request on GitHub.

use std::io;

use backtrail_recorder::{Hunk, Review, ReviewedFile, ReviewedTurn};
use backtrail_steps::spell_path;

use super::{NO_PROMPT, credits, excerpt, other_author, without_author};
use crate::render::authors;
use crate::ui::words::markdown::{fence, prose, span};
use crate::ui::{Ui, words};

const EXCERPT_WIDTH: usize = 160;
const COMMAND_WIDTH: usize = 400;

pub(crate) fn write(ui: &mut Ui, review: &Review) -> io::Result<()> {
    ui.say(format_args!("## How this change was made\n\n{}.", super::extent(review)))?;
    ui.say(format_args!("**{}**\n", authors::whole_share(&review.share)))?;
    for commit in &review.commits {
        let (id, subject) = (commit.linked.id, span(&commit.linked.subject()));
        ui.say(format_args!("- {id:.7} {subject} · {}", super::standing(commit)))?;
        for prompt in &commit.other_prompts {
            let prompt = span(&words::one_line(prompt, EXCERPT_WIDTH));
            ui.say(format_args!("  - Also asked: {prompt}"))?;
        }
    }
    let unexplained = super::unexplained(review);
    if !unexplained.is_empty() {
        ui.say("\n### Not explained by any session\n")?;
    }
    for (heading, places) in unexplained {
        ui.say(format_args!("- **{heading}**"))?;
        for (file, places) in places {
            ui.say(format_args!("  - {}, {places}", span(&spell_path(&file.path))))?;
        }
    }
    if !review.turns.is_empty() {
        ui.say("\n### Prompts")?;
    }
    for (number, turn) in (1..).zip(&review.turns) {
        write_turn(ui, number, turn)?;
    }
    if !review.files.is_empty() {
        ui.say("\n### Changes")?;
    }
    review.files.iter().try_for_each(|file| write_file(ui, review, file))
}

fn write_turn(ui: &mut Ui, number: usize, turn: &ReviewedTurn) -> io::Result<()> {
    let name = &turn.turn.agent;
    let agent = backtrail_agents::by_name(name)
        .map_or_else(|| span(name), |agent| agent.display_name().into());
    let session = span(&words::session(turn.turn.session_id.as_str()));
    let lines = words::count(turn.lines, "line");
    ui.say(format_args!("\n**Prompt {number}** · {agent}, session {session}, {lines}"))?;
    let prompt = turn.reading.prompt.as_deref().unwrap_or(NO_PROMPT);
    ui.say(prose("text", prompt))?;

    if !turn.commands.is_empty() {
        let failed = match turn.commands.iter().filter(|ran| ran.failed).count() {
            0 => String::new(),
            failed => format!(", <b>{failed} failed</b>"),
        };
        let all = words::count(turn.commands.len(), "command");
        ui.say(format_args!("\n<details><summary>Ran {all}{failed}</summary>\n"))?;
        for ran in &turn.commands {
            let command = span(&words::one_line(&words::folded(&ran.command), COMMAND_WIDTH));
            ui.say(format_args!("1. {}{command}", if ran.failed { "**Failed:** " } else { "" }))?;
        }
        ui.say("\n</details>")?;
    }
    match super::command(None, turn) {
        Some(open) => ui.say(format_args!("\nRead it all: {}", span(&words::command_line(&open)))),
        None => ui.say(format_args!("\n{}", authors::why_unread(&turn.turn))),
    }
}

fn write_file(ui: &mut Ui, review: &Review, file: &ReviewedFile) -> io::Result<()> {
    let from = file.previous_path.as_ref().map(|old| format!("{} → ", span(&spell_path(old))));
    let (from, path) = (from.unwrap_or_default(), span(&spell_path(&file.path)));
    ui.say(format_args!("\n#### {from}{path} ({})", super::facts(file)))?;
    let hunks = super::shown_hunks(file);
    if hunks.is_empty() && !file.is_incomplete {
        return write_credits(ui, review, file, None);
    }
    for hunk in hunks {
        write_credits(ui, review, file, Some(hunk))?;
        let lines = [hunk.header()].into_iter().chain(hunk.lines.iter().map(authors::patch_line));
        ui.say(fence("diff", lines))?;
    }
    Ok(())
}

/// Names the authors of a hunk, or of a file that shows none.
fn write_credits(
    ui: &mut Ui,
    review: &Review,
    file: &ReviewedFile,
    hunk: Option<&Hunk>,
) -> io::Result<()> {
    let stretches = hunk.map_or(&file.stretches[..], |hunk| file.stretches_in(hunk));
    ui.say("")?;
    if stretches.is_empty() {
        return ui.say(without_author(file, hunk));
    }
    for credit in credits(file, stretches) {
        let places = &credit.places;
        match credit.first.turn {
            Some(turn) => {
                let prompt = span(&excerpt(&review.turns[turn], EXCERPT_WIDTH));
                ui.say(format_args!("- **Prompt {}**, {places}: {prompt}", turn + 1))?;
            }
            None => {
                ui.say(format_args!("- **{}**, {places}", other_author(&credit.first.author)))?;
            }
        }
    }
    Ok(())
}
