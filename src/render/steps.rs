//! How steps are described.

use backtrail_checkpoint::ephemeral::{SkippedCounts, Step, StepKind};
use backtrail_recorder::{Recorder, describe, redactor_for, sentence};
use backtrail_redact::{MASK, Redactor};
use backtrail_steps::{Change, SavedStep, Snapshot, Uncovered, spell_path};

use crate::context::Context;
use crate::error::CommandResult;
use crate::ui::{Ui, words};

/// How many uncovered paths of one kind a warning names.
const GAPS_NAMED: usize = 5;

/// Names steps. Steps are stored unredacted, and their names end up in scrollback and bug reports.
pub(crate) struct Labeller(Redactor);

impl Labeller {
    pub(crate) fn new(context: &Context) -> Self {
        // Broken rules must not stand between the user and a rewind; the built-in ones still apply.
        Self(redactor_for(&context.env, &context.dir).unwrap_or_default())
    }

    pub(crate) fn clean(&self, text: &str) -> String {
        self.0.text(text).map_or_else(|_| MASK.to_owned(), |clean| clean.into_inner())
    }

    /// The prompt of a step's turn, in quotes.
    pub(crate) fn prompt(&self, step: &Step) -> String {
        let prompt =
            step.context.prompt.as_deref().map(|prompt| words::one_line(&self.clean(prompt), 70));
        prompt.map_or_else(
            || "with an unrecorded prompt".to_owned(),
            |prompt| format!("\"{prompt}\""),
        )
    }

    /// Names the rewind, undo or redo that followed a rewind step.
    pub(crate) fn what_followed(&self, saved: &SavedStep) -> String {
        self.with_prompt(&saved.what_followed(), &saved.step)
    }

    fn with_prompt(&self, phrase: &str, step: &Step) -> String {
        match step.context.prompt {
            Some(_) => format!("{phrase} {}", self.prompt(step)),
            None => phrase.to_owned(),
        }
    }

    /// Says at which moment a step was taken.
    pub(crate) fn label(&self, step: &Step) -> String {
        let about = &step.context;
        let label = match step.kind {
            StepKind::Prompt if about.session_id.is_none() && about.prompt.is_none() => {
                "before a turn".to_owned()
            }
            StepKind::Prompt => format!("before {}", self.prompt(step)),
            StepKind::Turn if about.prompt.is_some() => format!("after {}", self.prompt(step)),
            StepKind::Turn => "after a turn".to_owned(),
            StepKind::Shell if about.command.is_none() => "before a command".to_owned(),
            StepKind::Shell => format!(
                "before `{}`",
                words::one_line(&self.clean(about.command.as_deref().unwrap_or_default()), 70)
            ),
            StepKind::Task => "after a subagent".to_owned(),
            StepKind::Rewind => {
                self.with_prompt(about.message.as_deref().unwrap_or("before a rewind"), step)
            }
            _ => about.message.clone().unwrap_or_else(|| "saved by hand".to_owned()),
        };
        if step.partial { format!("(partial) {label}") } else { label }
    }
}

/// A changed file's path, after `+` if it was added, `-` if deleted, and else `~`.
pub(crate) fn marked(change: &Change) -> String {
    let mark = match (change.before, change.after) {
        (None, _) => '+',
        (_, None) => '-',
        _ => '~',
    };
    format!("{mark}{}", spell_path(&change.path))
}

/// Lists what a step does not cover although the user never asked for that.
pub(crate) fn unexpected_gaps(
    recorder: &Recorder,
    saved: &SavedStep,
) -> CommandResult<Vec<Uncovered>> {
    let mut counts = saved.step.skipped;
    (counts.ignored, counts.sparse) = (0, 0);
    if counts == SkippedCounts::default() {
        return Ok(Vec::new());
    }
    Ok(unexpected(recorder.steps().uncovered(saved.snapshot)?))
}

/// Tells the user which files a snapshot could not bring back.
pub(crate) fn warn_of_gaps(ui: &mut Ui, recorder: &Recorder, snapshot: Snapshot) {
    match recorder.steps().uncovered(snapshot) {
        Ok(uncovered) => warn_of_uncovered(ui, "Not covered by steps", &unexpected(uncovered)),
        Err(error) => ui.warn(sentence(&describe(&error))),
    }
}

/// Names uncovered paths, with one warning for each reason.
pub(crate) fn warn_of_uncovered(ui: &mut Ui, heading: &str, uncovered: &[Uncovered]) {
    let mut by_reason: Vec<_> =
        uncovered.iter().map(|each| (each.gap.to_string(), &each.path)).collect();
    by_reason.sort();
    for alike in by_reason.chunk_by(|a, b| a.0 == b.0) {
        let paths: Vec<_> = alike.iter().map(|(_, path)| spell_path(path)).collect();
        ui.warn(format_args!(
            "{heading} ({}): {}.",
            alike[0].0,
            words::some_of(&paths, GAPS_NAMED)
        ));
    }
}

fn unexpected(mut uncovered: Vec<Uncovered>) -> Vec<Uncovered> {
    uncovered.retain(|each| !each.gap.is_expected());
    uncovered
}
