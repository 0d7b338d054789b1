//! Output that more than one command shares.

pub(crate) mod authors;
pub(crate) mod leaks;
pub(crate) mod page;
pub(crate) mod plan;
pub(crate) mod planted;
pub(crate) mod repair;
pub(crate) mod review;
pub(crate) mod schema;
pub(crate) mod sharing;
pub(crate) mod stats;
pub(crate) mod steps;
pub(crate) mod story;
pub(crate) mod summary;
pub(crate) mod transcript;
pub(crate) mod why;

use std::collections::HashSet;
use std::fmt::Display;
use std::io;
use std::path::Path;

use backtrail_agents::Weight;
use backtrail_checkpoint::Session;
use backtrail_checkpoint::record::SessionRecord;
use backtrail_corpus::Lane;
use backtrail_recorder::{AgentStatus, Exemption, LinkedCommit, Mark, Problem, Recorder, sentence};
use indicatif::ProgressBar;
use jiff::Timestamp;

pub(crate) use crate::ui::words::agent_name;
use crate::ui::{Ui, style, words};

/// The row for git where only the hooks in the user's settings record.
pub(crate) const NO_GIT_HOOKS: &str = "no hooks, so commits get no trailer";

/// What stands in the place of a slot that `sessions forget` or `purge` has removed.
pub(crate) const FORGOTTEN: &str = "a forgotten session";

/// Writes one row of a short table of facts.
pub(crate) fn field(ui: &mut Ui, name: &str, value: impl Display) -> io::Result<()> {
    ui.line(&[(style::STRONG, &format_args!("  {name:<12} ")), (style::PLAIN, &value)])
}

/// A path from the top of the work tree if it is inside, and else as the user would write it.
pub(crate) fn place(ui: &Ui, recorder: &Recorder, path: &Path) -> String {
    ui.path(path.strip_prefix(recorder.repo().work_tree()).unwrap_or(path))
}

/// Names another repository by the work tree in which a session ran, or else by its lane's key.
pub(crate) fn lane_name(lane: &Lane, session: &backtrail_search::Session) -> String {
    let own = lane.latest(&session.agent, &session.id).ok().flatten();
    let record = own.or_else(|| lane.list().ok()?.items.into_iter().next());
    let work_tree = record.and_then(|record| record.summary().worktree.clone());
    work_tree.map_or_else(|| lane.key().to_string(), |path| path.into_inner())
}

/// Lists problems, each with what to do about it. `set_off` puts a blank line before the first.
pub(crate) fn problems(ui: &mut Ui, problems: &[Problem], set_off: bool) -> io::Result<()> {
    for (position, problem) in problems.iter().enumerate() {
        if set_off || position > 0 {
            ui.say("")?;
        }
        let when = problem.at.map(|at| format!(" ({})", words::ago(at))).unwrap_or_default();
        ui.line(&[
            (style::ERROR, &"Problem: "),
            (style::PLAIN, &problem.message),
            (style::FAINT, &when),
        ])?;
        ui.line(&[(style::HINT, &"Hint: "), (style::PLAIN, &problem.hint)])?;
    }
    Ok(())
}

/// Passes on what the enabled agents still need from the user.
pub(crate) fn agent_notes(ui: &mut Ui, agents: &[AgentStatus], in_full: bool) {
    let mut said = HashSet::new();
    let notes = agents.iter().flat_map(|status| &status.hooks.notes);
    let is_due = |weight| weight == Weight::Permission || in_full && weight == Weight::Information;
    for note in notes.filter(|note| is_due(note.weight) && said.insert(&note.message)) {
        ui.note(format_args!("{} {}", sentence(&note.message), note.fix));
    }
}

/// Says why `enable --global` does not record a clone.
pub(crate) fn exemption(exemption: Exemption) -> &'static str {
    match exemption {
        Exemption::Disabled => "`backtrail disable` was run in this clone",
        Exemption::HoldsHome => "this work tree holds your home folder",
    }
}

/// Shows how far the saving of a work tree has come.
pub(crate) fn advance(bar: &ProgressBar, progress: backtrail_steps::Progress) {
    bar.set_length(progress.total_files);
    bar.set_position(progress.files);
}

pub(crate) fn commit_time(commit: &LinkedCommit) -> String {
    Timestamp::from_second(commit.commit.time).map(words::ago).unwrap_or_default()
}

/// Sums up a session's share of a checkpoint in one line.
pub(crate) fn session_facts(record: &SessionRecord, prompts: usize) -> String {
    let agent = record.agent.as_deref().unwrap_or("An agent");
    let mut facts = vec![match record.model.as_str() {
        "" => agent.to_owned(),
        model => format!("{agent} ({model})"),
    }];
    facts.extend(Mark::of(record).map(|mark| mark.name().to_owned()));
    facts.push(words::count(prompts, "prompt"));
    let tokens =
        record.token_usage.as_ref().map(|usage| usage.total_tokens()).filter(|tokens| *tokens > 0);
    facts.extend(tokens.map(|tokens| format!("{} tokens", words::rounded(tokens))));
    facts.extend(record.origin.as_ref().map(|origin| format!("from {origin}")));
    facts.join(", ")
}

/// A slot's agent, and the start of its session's id.
pub(crate) fn session_name(Session { record, .. }: &Session) -> String {
    let agent = record.agent.as_deref().unwrap_or("Unknown");
    format!("{agent} {}", words::session(record.session_id.as_str()))
}
