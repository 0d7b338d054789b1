use std::collections::hash_map::{Entry, HashMap};

use backtrail_steps::{Scope, Snapshot, Uncovered};

use super::Json;
use crate::context::Context;
use crate::error::CommandResult;
use crate::output::steps::Step;
use crate::render::steps::{Labeller, unexpected_gaps};
use crate::ui::{Ui, style, words};

/// List the save points of this work tree, newest first
///
/// A step is taken before a turn (`prompt`) and after it (`turn`), before a shell command
/// (`shell`), after a subagent (`task`), by `backtrail save` (`save`) and before a rewind, undo or
/// redo (`rewind`). Each is listed with the files that changed since the step before it.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// List only the steps of the session whose id starts with this
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// List the steps of every work tree of the repository
    #[arg(long)]
    all_worktrees: bool,
    /// List at most this many
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<usize>,
    #[command(flatten)]
    json: Json,
}

pub(super) fn run(args: &Args, context: &Context, ui: &mut Ui) -> CommandResult {
    let recorder = context.recorder()?;
    let scope = if args.all_worktrees { Scope::AllWorkTrees } else { Scope::ThisWorkTree };
    let enough = args.limit.filter(|_| args.session.is_none()).map_or(usize::MAX, |n| n.max(1));
    let mut steps = recorder.steps().newest(scope, enough)?;
    let has_any = !steps.is_empty();
    if let Some(prefix) = &args.session {
        steps.retain(|saved| {
            saved.step.context.session_id.as_ref().is_some_and(|id| id.starts_with(prefix))
        });
    }
    let has_match = !steps.is_empty();
    steps.truncate(args.limit.unwrap_or(usize::MAX));
    let changes = recorder.steps().changes_of(&steps)?;
    let labeller = Labeller::new(context);

    if args.json.wanted {
        let mut gaps: HashMap<Snapshot, Vec<Uncovered>> = HashMap::new();
        let mut listed = Vec::new();
        for (saved, changes) in steps.iter().zip(&changes) {
            let gaps = match gaps.entry(saved.snapshot) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(unknown) => unknown.insert(unexpected_gaps(&recorder, saved)?),
            };
            listed.push(Step::new(&labeller, saved, changes, gaps));
        }
        return Ok(ui.json(&listed)?);
    }
    if has_any && !has_match {
        ui.note("No step belongs to a session whose id starts like that.");
        ui.hint("`backtrail sessions` lists the sessions.");
    }
    if !has_any {
        ui.note("There are no steps yet.");
        ui.hint(if recorder.is_enabled() {
            "`backtrail save` takes one now."
        } else {
            "Run `backtrail enable`."
        });
        return Ok(());
    }
    ui.page();
    let room = ui.width().saturating_sub(34);
    for (saved, changes) in steps.iter().zip(&changes) {
        let step = &saved.step;
        let elsewhere = (args.all_worktrees && !step.work_tree.is_empty())
            .then(|| format!("[{}] ", step.work_tree));
        let label = format!("{}{}", elsewhere.unwrap_or_default(), labeller.label(step));
        ui.line(&[
            (style::ID, &format_args!("{:.8}  ", step.id)),
            (style::FAINT, &format_args!("{:<14}  ", words::ago(step.created_at))),
            (style::ACTION, &format_args!("{:<6}  ", step.kind)),
            (style::PLAIN, &words::one_line(&label, room)),
        ])?;
        if !changes.is_empty() {
            let names: Vec<_> = changes.iter().map(crate::render::steps::marked).collect();
            ui.line(&[(
                style::FAINT,
                &format_args!("{:34}{}", "", words::one_line(&words::some_of(&names, 4), room)),
            )])?;
        }
    }
    Ok(())
}
