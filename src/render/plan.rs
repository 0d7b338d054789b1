//! The dialogue that `rewind`, `undo` and `redo` share: show the plan, ask, apply, report.

use std::path::Path;

use anstyle::Style;
use backtrail_recorder::{Recorder, describe, sentence};
use backtrail_steps::{Applied, ApplyOptions, Kept, KeptReason, Plan};
use bstr::BString;
use serde_json::{Value, json};

use crate::error::{CommandError, CommandResult};
use crate::ui::{Piece, Ui, style, words};
use crate::{context, render};

/// How many paths of each kind are listed, unless it is a dry run.
const PATHS_SHOWN: usize = 20;

/// The flags of the commands that change files.
#[derive(clap::Args)]
pub(crate) struct Flags {
    /// Show the whole plan, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Go ahead without asking. Needed when there is no terminal
    #[arg(long, short)]
    yes: bool,
    /// Go ahead even on another branch, or in the middle of a rebase or merge
    #[arg(long)]
    force: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

pub(crate) fn carry_out(
    ui: &mut Ui,
    recorder: &Recorder,
    flags: &Flags,
    title: &str,
    plan: &Plan,
) -> CommandResult {
    write_plan(ui, flags, title, plan)?;
    for warning in &plan.warnings {
        ui.warn(sentence(&warning.to_string()));
    }
    let sessions = recorder.active_sessions()?;
    for session in
        sessions.iter().filter(|s| s.in_turn && s.work_tree == recorder.repo().work_tree())
    {
        let (agent, seen) = (render::agent_name(&session.key.agent), words::ago(session.seen_at));
        ui.warn(format_args!("{agent} may still be at work here; it was last heard {seen}."));
    }
    let blockers = if flags.force { &[][..] } else { &plan.blockers };
    if flags.dry_run {
        for blocker in blockers {
            ui.warn(format_args!("This needs `--force`: {blocker}."));
        }
        return write_json(ui, flags, &plan.written, &plan.deleted, &plan.kept, None);
    }
    if let Some(blocker) = blockers.first() {
        return Err(backtrail_steps::Error::Blocked(blocker.clone()).into());
    }
    if !flags.yes && !plan.is_empty() {
        if !ui.can_ask() {
            return Err(CommandError::new(
                "nothing was changed, since there is no terminal to ask on",
                "Add `--yes` to go ahead.",
            ));
        }
        if !ui.confirm("Go ahead?")? {
            ui.note("Nothing was changed.");
            return Err(CommandError::Finding);
        }
    }
    let applied =
        recorder.steps().apply(plan, ApplyOptions { force: flags.force, progress: None })?;
    if !flags.json {
        write_outcome(ui, &applied)?;
    }
    // The mess that was just undone may have taken the hooks with it.
    match recorder.restore_agent_hooks(&context::program()?) {
        Ok(message) => message.into_iter().for_each(|message| ui.warn(message)),
        Err(error) => ui.warn(sentence(&describe(&error))),
    }
    conclude(ui, flags, &applied, &plan.kept)
}

/// Reports on `rewind --to`.
pub(crate) fn report_export(
    ui: &mut Ui,
    flags: &Flags,
    dir: &Path,
    applied: &Applied,
) -> CommandResult {
    if !flags.json {
        ui.say(format_args!(
            "Wrote {} into {}.",
            words::count(applied.written.len(), "file"),
            dir.display()
        ))?;
    }
    conclude(ui, flags, applied, &[])
}

fn write_plan(ui: &mut Ui, flags: &Flags, title: &str, plan: &Plan) -> CommandResult {
    // With `--json` the plan is still needed for the question, but is not the result.
    let mut write = |pieces: &[Piece]| match (flags.json, flags.yes || flags.dry_run) {
        (false, _) => ui.line(pieces),
        (true, false) => {
            ui.aside(pieces);
            Ok(())
        }
        (true, true) => Ok(()),
    };
    write(&[(style::STRONG, &format_args!("{title}:"))])?;
    let plain = |paths: &[BString]| paths.iter().map(ToString::to_string).collect::<Vec<_>>();
    let kept = plan.kept.iter().map(|kept| format!("{} ({})", kept.path, kept.reason)).collect();
    let lists: [(Style, &str, Vec<String>); 3] = [
        (style::GOOD, "restore", plain(&plan.written)),
        (style::BAD, "delete", plain(&plan.deleted)),
        (style::FAINT, "leave", kept),
    ];
    let most = if flags.dry_run { usize::MAX } else { PATHS_SHOWN };
    for (style, verb, paths) in lists {
        let rest = (paths.len() > most)
            .then(|| format!("and {} more, which `--dry-run` lists", paths.len() - most));
        for path in paths.into_iter().take(most).chain(rest) {
            write(&[(style, &format_args!("  {verb:<8}")), (style::PLAIN, &path)])?;
        }
    }
    if plan.is_empty() {
        write(&[(style::PLAIN, &"  There is nothing to change.")])?;
    }
    Ok(())
}

fn write_outcome(ui: &mut Ui, applied: &Applied) -> CommandResult {
    let (written, deleted) = (applied.written.len(), applied.deleted.len());
    let Some(saved_as) = applied.saved_as.as_ref().filter(|_| written + deleted > 0) else {
        return Ok(());
    };
    let done = match (written, deleted) {
        (_, 0) => format!("Restored {}.", words::count(written, "file")),
        (0, _) => format!("Deleted {}.", words::count(deleted, "file")),
        _ => format!("Restored {} and deleted {deleted}.", words::count(written, "file")),
    };
    Ok(ui.say(format_args!("{done} The state before this is saved as step {saved_as:.8}."))?)
}

/// Names what was left alone against the plan, and fails if anything was.
fn conclude(ui: &mut Ui, flags: &Flags, applied: &Applied, planned: &[Kept]) -> CommandResult {
    write_json(
        ui,
        flags,
        &applied.written,
        &applied.deleted,
        &applied.kept,
        applied.saved_as.as_deref(),
    )?;
    let surprises: Vec<_> = applied.kept.iter().filter(|kept| !planned.contains(kept)).collect();
    for kept in surprises.iter().take(PATHS_SHOWN) {
        ui.warn(format_args!("Left {} alone: {}.", kept.path, kept.reason));
    }
    let failed = surprises
        .iter()
        .filter(|kept| matches!(kept.reason, KeptReason::Failed(_) | KeptReason::Changed));
    match failed.count() {
        0 => Ok(()),
        count => Err(CommandError::new(
            format!("{} could not be changed", words::count(count, "file")),
            "Remove the cause, and run the command again.",
        )),
    }
}

fn write_json(
    ui: &mut Ui,
    flags: &Flags,
    written: &[BString],
    deleted: &[BString],
    kept: &[Kept],
    saved_as: Option<&str>,
) -> CommandResult {
    if flags.json {
        let paths = |paths: &[BString]| paths.iter().map(ToString::to_string).collect::<Value>();
        let kept: Value = kept
            .iter()
            .map(|kept| json!({"path": kept.path.to_string(), "reason": kept.reason.to_string()}))
            .collect();
        ui.json(&json!({"written": paths(written), "deleted": paths(deleted), "kept": kept, "saved_as": saved_as}))?;
    }
    Ok(())
}
