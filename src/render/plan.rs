//! The dialogue that `rewind`, `undo` and `redo` share: show the plan, ask, apply, report.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt as _;
use std::path::{Path, PathBuf};

use anstyle::Style;
use backtrail_recorder::{Draft, Planted, Recorder, describe, sentence};
use backtrail_steps::{Applied, ApplyOptions, Gap, Kept, KeptReason, Plan, SavedStep, spell_path};
use bstr::BString;

use crate::context::Context;
use crate::error::{CommandError, CommandResult};
use crate::output::steps::Restored;
use crate::ui::{Piece, Ui, style, words};
use crate::{context, output, render};

/// How many paths of each kind are listed, unless it is a dry run.
const PATHS_SHOWN: usize = 20;
/// How many paths a suggested command names.
const PATHS_IN_COMMAND: usize = 5;

/// The flags of the commands that change files.
#[derive(clap::Args)]
pub(crate) struct Flags {
    /// Show the whole plan, and change nothing
    #[arg(long)]
    pub(crate) dry_run: bool,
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

impl Flags {
    /// How many paths of each kind are listed.
    fn most_paths(&self) -> usize {
        if self.dry_run { usize::MAX } else { PATHS_SHOWN }
    }

    /// Whether the plan goes to standard error, because a question is due and the results would
    /// not show what it is about.
    fn repeats_plan(&self, can_ask: bool, shows_results: bool) -> bool {
        !self.yes && !self.dry_run && (self.json || (can_ask && !shows_results))
    }
}

pub(crate) fn carry_out(
    ui: &mut Ui,
    context: &Context,
    recorder: &Recorder,
    flags: &Flags,
    title: &str,
    plan: &Plan,
    fork: Option<Draft>,
) -> CommandResult {
    write_plan(ui, flags, title, plan)?;
    warn_of_losses(ui, flags, &plan.kept);
    let hidden = plan.kept.iter().filter(|kept| kept.reason == KeptReason::LeftCoverage);
    let hidden: Vec<_> = hidden.map(|kept| kept.path.clone()).collect();
    if !hidden.is_empty() {
        let command = rewind_command(context, recorder, &plan.source, &hidden);
        ui.hint(format_args!("`{command}` brings back what was there before the turn."));
    }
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
        return write_json(ui, flags, &plan.written, &plan.deleted, &plan.kept, None, None);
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
    let applied = apply(ui, recorder, flags, plan)?;
    if !flags.json {
        write_outcome(ui, &applied)?;
    }
    // The mess that was just undone may have taken the hooks with it.
    match recorder.restore_agent_hooks(&context::program()?) {
        Ok(message) => message.into_iter().for_each(|message| ui.warn(message)),
        Err(error) => ui.warn(sentence(&describe(&error))),
    }
    let hint = if applied.has_failures() {
        "Remove the cause, and run `backtrail rewind --continue`. Or take it all back with `backtrail redo`."
    } else {
        "The rest is done. `backtrail steps` lists the states that you can rewind to."
    };
    // The files are at the step now, or will be after `--continue`.
    let fork = fork.map(Draft::publish).transpose()?;
    if let Some(fork) = fork.as_ref().filter(|_| !flags.json) {
        render::planted::write(ui, context, fork, false)?;
    }
    conclude(ui, flags, &applied, &plan.kept, fork.as_ref(), hint)
}

fn apply(ui: &mut Ui, recorder: &Recorder, flags: &Flags, plan: &Plan) -> CommandResult<Applied> {
    // A reader that has gone must not stop the work. The outcome will meet the same failure.
    ui.finish().ok();
    let (bar, total) = (ui.progress("Changing files"), plan.len() as u64);
    bar.set_length(total);
    // A folder is reported more than once.
    let advance = |_: &[u8]| bar.set_position(total.min(bar.position() + 1));
    let options = ApplyOptions { force: flags.force, progress: Some(&advance) };
    Ok(recorder.apply(plan, options)?)
}

/// The command that brings `paths` back from a step, as it is typed in the current folder.
pub(crate) fn rewind_command(
    context: &Context,
    recorder: &Recorder,
    from: &SavedStep,
    paths: &[BString],
) -> String {
    let here = context.dir.strip_prefix(recorder.repo().work_tree()).unwrap_or(Path::new(""));
    let top: PathBuf = here.components().map(|_| "..").collect();
    let typed = |path: &BString| {
        let path = Path::new(OsStr::from_bytes(path));
        let below = path.strip_prefix(here).ok().filter(|below| *below != Path::new(""));
        let path = below.map_or_else(|| top.join(path), Path::to_owned);
        let quoted = shlex::bytes::try_quote(path.as_os_str().as_bytes());
        spell_path(&quoted.expect("a path holds no NUL"))
    };
    let paths = match paths.len() {
        ..=PATHS_IN_COMMAND => paths.iter().map(typed).collect::<Vec<_>>().join(" "),
        _ => "PATH...".to_owned(),
    };
    format!("backtrail rewind {:.8} -- {paths}", from.step.id)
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
    let hint =
        "The copy is not complete. Remove the cause, and write it into a new or empty folder.";
    conclude(ui, flags, applied, &[], None, hint)
}

fn write_plan(ui: &mut Ui, flags: &Flags, title: &str, plan: &Plan) -> CommandResult {
    let repeats = flags.repeats_plan(ui.can_ask(), ui.shows_results());
    let mut write = |pieces: &[Piece]| {
        if repeats {
            ui.aside(pieces);
        }
        if flags.json { Ok(()) } else { ui.line(pieces) }
    };
    write(&[(style::STRONG, &format_args!("{title}:"))])?;
    let plain = |paths: &[BString]| paths.iter().map(|path| spell_path(path)).collect::<Vec<_>>();
    let kept = plan.kept.iter().filter(|kept| !matches!(kept.reason, KeptReason::Gone(_)));
    let kept = kept.map(|kept| format!("{} ({})", spell_path(&kept.path), kept.reason)).collect();
    let lists: [(Style, &str, Vec<String>); 3] = [
        (style::GOOD, "restore", plain(&plan.written)),
        (style::BAD, "delete", plain(&plan.deleted)),
        (style::FAINT, "leave", kept),
    ];
    let most = flags.most_paths();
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

fn warn_of_losses(ui: &mut Ui, flags: &Flags, kept: &[Kept]) {
    let gone: Vec<_> =
        kept.iter().filter(|kept| matches!(kept.reason, KeptReason::Gone(_))).collect();
    for kept in gone.iter().take(flags.most_paths()) {
        ui.warn(format_args!("{} is {}.", spell_path(&kept.path), kept.reason));
    }
    if let Some(more @ 1..) = gone.len().checked_sub(flags.most_paths()) {
        ui.warn(format_args!("The same goes for {more} more, which `--dry-run` lists."));
    }
    if gone.iter().any(|kept| kept.reason == KeptReason::Gone(Gap::Ignored)) {
        ui.hint("Steps cover the ignored files that the setting `steps.include_ignored` names.");
    }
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
fn conclude(
    ui: &mut Ui,
    flags: &Flags,
    applied: &Applied,
    planned: &[Kept],
    fork: Option<&Planted>,
    hint: &str,
) -> CommandResult {
    write_json(
        ui,
        flags,
        &applied.written,
        &applied.deleted,
        &applied.kept,
        applied.saved_as.as_deref(),
        fork,
    )?;
    let is_planned = |kept: &Kept| {
        planned
            .binary_search_by(|each| each.path.cmp(&kept.path))
            .is_ok_and(|at| planned[at] == *kept)
    };
    let surprises: Vec<_> = applied.kept.iter().filter(|kept| !is_planned(kept)).collect();
    for kept in surprises.iter().take(PATHS_SHOWN) {
        ui.warn(format_args!("Left {} alone ({}).", spell_path(&kept.path), kept.reason));
    }
    let failed = surprises
        .iter()
        .filter(|kept| matches!(kept.reason, KeptReason::Failed(_) | KeptReason::Changed));
    match failed.count() {
        0 => Ok(()),
        count => Err(CommandError::new(
            format!("{} could not be changed", words::count(count, "file")),
            hint,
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
    fork: Option<&Planted>,
) -> CommandResult {
    if flags.json {
        let paths = |paths: &[BString]| paths.iter().map(ToString::to_string).collect();
        ui.json(&Restored {
            written: paths(written),
            deleted: paths(deleted),
            kept: kept.iter().map(output::steps::Kept::new).collect(),
            saved_as,
            fork: fork.map(output::planted::Planted::new),
        })?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_question_is_asked_without_the_plan_on_screen() {
        let flags = |yes, json| Flags { dry_run: false, yes, force: false, json };
        assert!(flags(false, false).repeats_plan(true, false), "the results go to a file");
        assert!(flags(false, true).repeats_plan(true, true), "the results are JSON");
        assert!(!flags(false, false).repeats_plan(true, true), "it is on screen already");
        assert!(!flags(true, false).repeats_plan(true, false), "nothing is asked");
    }
}
