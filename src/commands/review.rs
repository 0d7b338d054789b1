use backtrail_recorder::{Hunk, Review, ReviewedCommit, ReviewedFile, ReviewedTurn, Stretch};
use serde_json::{Value, json};

use super::Json;
use crate::context::Context;
use crate::error::CommandResult;
use crate::render::page::Page;
use crate::render::{authors, review};
use crate::ui::Ui;

/// Explain a pull request: each hunk beside the prompt behind it
///
/// Shows the net change since the merge base, who wrote its added lines, the commands that those
/// turns ran, and what no session explains. In Markdown, recorded text stands only in code, where it
/// can neither link nor mention anybody.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// `A..B` or `A...B` for what B adds to A. `A` alone, such as `main`, means `A..HEAD`
    range: String,
    /// How to write it
    #[arg(long, value_enum, default_value_t, conflicts_with = "wanted")]
    format: Format,
    #[command(flatten)]
    json: Json,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    #[value(alias = "markdown")]
    Md,
    Html,
}

pub(super) fn run(args: &Args, context: &Context, ui: &mut Ui) -> CommandResult {
    let recorder = context.caught_up(ui)?;
    let bar = ui.progress("Reading files");
    let found = recorder.review(&args.range, &mut |done, all| {
        bar.set_length(all as u64);
        bar.set_position(done as u64);
    })?;
    drop(bar);
    if found.commits.iter().any(|commit| !commit.missing.is_empty()) {
        ui.warn("Some checkpoints are not in this clone. Try `backtrail fetch`.");
    }
    if args.json.wanted {
        return Ok(ui.json(&describe(&found))?);
    }
    if found.commits.is_empty() {
        ui.note(format_args!("There is nothing to review: `{}` holds no commits.", args.range));
        ui.hint("Name the branch that the work is to be merged into, as in `main..topic`.");
        return Ok(());
    }
    ui.page();
    match args.format {
        Format::Text => review::text::write(Page::new(ui, None), context.flag(), &found)?,
        Format::Md => review::markdown::write(ui, &found)?,
        Format::Html => backtrail_viewer::export::write_review(&found, ui.document())?,
    }
    Ok(())
}

fn describe(review: &Review) -> Value {
    let commit = |ReviewedCommit { linked, missing, other_prompts }: &ReviewedCommit| {
        let mut row = authors::commit_row(linked, missing);
        row["other_prompts"] = json!(other_prompts);
        row
    };
    let turn = |one: &ReviewedTurn| {
        json!({
            "agent": one.turn.agent,
            "session_id": one.turn.session_id,
            "checkpoint_id": one.turn.checkpoint_id,
            "prompt": one.reading.prompt,
            "lines": one.lines,
            "commands": one.reading.place.as_ref().map(|_| &one.commands),
            "command": review::command(None, one),
        })
    };
    json!({
        "base": review.base,
        "head": review.tip,
        "commits": Value::from_iter(review.commits.iter().map(commit)),
        "sessions": review.sessions,
        "lines": review.share,
        "agent_percentage": review.share.agent_percentage(),
        "turns": Value::from_iter(review.turns.iter().map(turn)),
        "files": Value::from_iter(review.files.iter().map(describe_file)),
    })
}

fn describe_file(file: &ReviewedFile) -> Value {
    let stretch = |one: &Stretch| {
        json!({
            "line": one.lines.start(),
            "count": one.count(),
            "author": one.author.kind(),
            "turn": one.turn,
            "reason": authors::reason(&one.author),
        })
    };
    let hunk = |hunk: &Hunk| {
        let lines: Vec<_> = hunk.lines.iter().map(authors::patch_line).collect();
        json!({"header": hunk.header(), "lines": lines})
    };
    json!({
        "path": file.path.to_string(),
        "previous_path": file.previous_path.as_ref().map(ToString::to_string),
        "status": file.status,
        "whole": file.is_whole,
        "incomplete": file.is_incomplete,
        "commits": file.commits,
        "authors": Value::from_iter(file.stretches.iter().map(stretch)),
        "hunks": Value::from_iter(file.hunks.iter().map(hunk)),
    })
}
