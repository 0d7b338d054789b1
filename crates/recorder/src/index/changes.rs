//! What each turn of a session did to the files.

use std::collections::{BTreeMap, HashMap, HashSet};

use backtrail_agents::headline;
use backtrail_attribution::align;
use backtrail_checkpoint::CheckpointId;
use backtrail_checkpoint::ephemeral::StepKind;
use backtrail_checkpoint::record::LineRecord;
use backtrail_git::ObjectId;
use backtrail_redact::Redactor;
use backtrail_search::{Outline, Session, Turn};
use backtrail_steps::{SavedStep, Scope};
use bstr::BString;

use super::CommitLink;
use super::files::{ChangedFile, Describer, MAX_FILES};
use super::pairing::{Start, pair};
use crate::lines::{Blobs, Delta, Records, Sides, Store, Trust, key_path};
use crate::{Recorder, Result};

/// So many characters tell one prompt from another.
const KEY_LENGTH: usize = 40;

/// What a turn's changes were read from, best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChangeSource {
    /// The steps before and after it: all that changed, by whichever tool or command.
    Steps,
    /// Its commits, cut down to the lines that their records give to it, and to what those
    /// replaced. What it only deleted, or what was never committed, is not there.
    Lines,
    /// Its commits as a whole, which may hold the work of other turns and of people.
    Commits,
}

impl ChangeSource {
    /// Says what such changes are, as a heading.
    pub fn label(self) -> &'static str {
        match self {
            Self::Steps => "Changes in this turn",
            Self::Lines => "Committed lines from this turn",
            Self::Commits => "Whole commits, which may include other work",
        }
    }
}

/// What one turn did to the files. All text in it is redacted.
#[derive(Clone, Debug, Default)]
pub struct Changes {
    /// Where `files` are from, unless there is neither a step nor a commit to go by.
    pub source: Option<ChangeSource>,
    /// The files. One that several commits change is here once for each.
    pub files: Vec<ChangedFile>,
    /// How many more files changed.
    pub files_left_out: usize,
    /// Whether changes may be missing: the turn has not ended, or a step or a commit is incomplete.
    pub is_partial: bool,
    /// The commits that the turn led to, oldest first, without their rebased copies.
    pub commits: Vec<CommitLink>,
    /// A commit with no line record is shown only with the last turn that led to it. If that is
    /// another, this is its number.
    pub shown_with: Option<u32>,
}

/// Works out the changes of one session's turns. Keep it for many: it holds the session's steps
/// and commits, and the redactor.
pub struct TurnChanges<'a> {
    recorder: &'a Recorder,
    session: &'a Session,
    outline: &'a Outline,
    redactor: Redactor,
    blobs: Blobs,
    records: Records,
    /// Every step of the clone, newest first.
    history: Vec<SavedStep>,
    /// By a turn's number, the position in the history of the first step of each of its parts.
    stepped: HashMap<u32, Vec<usize>>,
    commits: BTreeMap<CheckpointId, Vec<CommitLink>>,
}

impl Recorder {
    /// Prepares to work out the changes of a session's turns.
    pub fn turn_changes<'a>(
        &'a self,
        session: &'a Session,
        outline: &'a Outline,
    ) -> Result<TurnChanges<'a>> {
        let (redactor, history) = (self.redactor()?, self.steps().history(Scope::AllWorkTrees)?);
        let mut commits = self.commits_of(&outline.checkpoints, Some(session.started_at))?;
        drop_copies(&mut commits);
        Ok(TurnChanges {
            recorder: self,
            session,
            outline,
            blobs: Blobs::new(self),
            records: Records::of(self.state()),
            stepped: stepped_turns(&history, session, outline, &redactor),
            redactor,
            history,
            commits,
        })
    }
}

impl TurnChanges<'_> {
    /// Works out what a turn of the session changed.
    pub fn of(&mut self, turn: &Turn) -> Result<Changes> {
        let mut changes = Changes { commits: self.commits_of(turn), ..Changes::default() };
        if self.stepped.contains_key(&turn.number) {
            self.add_steps(turn, &mut changes)?;
            return Ok(changes);
        }
        for commit in changes.commits.clone() {
            match self.add_commit(turn, commit.id, &mut changes) {
                Err(error) if error.is_missing_object() => changes.is_partial = true,
                added => added?,
            }
        }
        Ok(changes)
    }

    /// Lists the commits that a turn led to, as [`Changes::commits`] does. It reads nothing.
    pub fn commits_of(&self, turn: &Turn) -> Vec<CommitLink> {
        let links = turn.checkpoints.iter().filter_map(|id| self.commits.get(id)).flatten();
        let mut seen = HashSet::new();
        let clean =
            |text: &str| self.redactor.text(text).map(|it| it.to_string()).unwrap_or_default();
        (links.filter(|link| seen.insert(link.id)))
            .map(|link| CommitLink { subject: clean(&link.subject), ..link.clone() })
            .collect()
    }

    /// Finds the number of the turn that a step of the session was taken in.
    pub fn turn_of_step(&self, saved: &SavedStep) -> Option<u32> {
        let is_same = |first: &usize| part_of(&self.history[*first]) == part_of(saved);
        self.stepped.iter().find(|(_, parts)| parts.iter().any(is_same)).map(|(number, _)| *number)
    }

    fn add_steps(&mut self, turn: &Turn, changes: &mut Changes) -> Result<()> {
        let mut net = BTreeMap::<(BString, &str), Sides>::new();
        for first in self.stepped[&turn.number].iter().map(|at| &self.history[*at]) {
            let part = backtrail_steps::Turn::find(&self.history, &first.step);
            let part = part.expect("the step is in a turn of this history");
            // Unlike `diff`, this must not count all that has happened since a turn was cut off.
            let end = part.end().unwrap_or(part.last.snapshot);
            changes.is_partial |= part.end().is_none()
                || first.step.kind != StepKind::Prompt
                || first.step.partial
                || part.last.step.partial;
            for change in self.recorder.steps().changes(first.snapshot, end)? {
                if !part.bystanders.contains(&change.path) {
                    let sides = [change.before, change.after].map(|side| side.map(|it| it.id));
                    net.entry((change.path, &first.step.work_tree)).or_insert(sides)[1] = sides[1];
                }
            }
        }
        changes.files_left_out = net.len().saturating_sub(MAX_FILES);
        let listed = net.into_iter().take(MAX_FILES).map(|((path, _), sides)| (path, sides));
        let delta = Delta::new(&mut self.blobs, listed, [Store::Steps; 2], align)?;
        let mut describer = Describer::of_steps(self.recorder, &self.redactor, &delta)?;
        for file in &delta.files {
            changes.files.push(describer.describe(&mut self.blobs, file, None)?);
        }
        changes.source = Some(ChangeSource::Steps);
        Ok(())
    }

    fn add_commit(&mut self, turn: &Turn, id: ObjectId, changes: &mut Changes) -> Result<()> {
        let missing = || backtrail_git::Error::Missing { name: id.to_string() };
        let commit = self.blobs.commit(id)?.ok_or_else(missing)?;
        // At the edge of a shallow clone, every file would look new.
        for parent in &commit.parents {
            self.blobs.commit(*parent)?.ok_or_else(missing)?;
        }
        let record = match self.records.get(id)? {
            Some(own) => Some(own.lines.clone()),
            None => (self.recorder).infer_record(
                &self.records,
                &mut self.blobs,
                id,
                &commit,
                Trust::Unrelated,
            )?,
        };
        let own = record.as_ref().map(|record| self.lines_of(turn, record));
        let mut listed = Delta::changes_in(&mut self.blobs, &commit)?;
        if let Some(own) = &own {
            let old_paths = record.iter().flat_map(|record| &record.files);
            let old_paths = old_paths.filter(|file| own.contains_key(&key_path(&file.path)));
            let old_paths: HashSet<_> =
                old_paths.filter_map(|file| file.previous_path.as_deref().map(key_path)).collect();
            listed.retain(|it| own.contains_key(&it.path) || old_paths.contains(&it.path));
            changes.source.get_or_insert(ChangeSource::Lines);
        } else if let Some(last) = self.last_turn_of(id).filter(|last| *last != turn.number) {
            changes.shown_with = Some(last);
            return Ok(());
        } else {
            changes.source = Some(ChangeSource::Commits);
        }
        let room = MAX_FILES.saturating_sub(changes.files.len()).min(listed.len());
        changes.files_left_out += listed.len() - room;
        let delta = Delta::of_changes(&mut self.blobs, &listed[..room])?;
        let mut describer = Describer::of_commit(&self.redactor, id, &changes.files);
        for file in &delta.files {
            let lines = own.as_ref().map(|own| own.get(&file.path));
            if !matches!(lines, Some(None)) {
                changes.files.push(describer.describe(&mut self.blobs, file, lines.flatten())?);
            }
        }
        Ok(())
    }

    /// The positions of the lines that a record gives to a turn, by their files.
    fn lines_of(&self, turn: &Turn, record: &LineRecord) -> HashMap<BString, HashSet<usize>> {
        let is_own: Vec<_> = (record.turns.iter())
            .map(|writer| {
                writer.session_id.as_str() == self.session.id
                    && self.outline.turn_of(writer).map_or(0, |it| it.number) == turn.number
            })
            .collect();
        let mut lines = HashMap::<_, HashSet<_>>::new();
        for file in &record.files {
            for run in &file.runs {
                if run.turn.and_then(|at| is_own.get(at)) == Some(&true) {
                    let start = (run.line as usize).saturating_sub(1);
                    let own = lines.entry(key_path(&file.path)).or_default();
                    own.extend(start..start + run.hashes.len());
                }
            }
        }
        lines
    }

    fn last_turn_of(&self, commit: ObjectId) -> Option<u32> {
        let carries =
            |id| self.commits.get(id).is_some_and(|all| all.iter().any(|it| it.id == commit));
        let last = self.outline.turns.iter().rfind(|turn| turn.checkpoints.iter().any(carries));
        last.map(|turn| turn.number)
    }
}

/// What the steps of one turn in one work tree have in common.
fn part_of(saved: &SavedStep) -> Option<(&str, &str)> {
    Some((saved.step.context.turn_id.as_deref()?, &saved.step.work_tree))
}

fn stepped_turns(
    history: &[SavedStep],
    session: &Session,
    outline: &Outline,
    redactor: &Redactor,
) -> HashMap<u32, Vec<usize>> {
    let key = |prompt: &str| headline(prompt, KEY_LENGTH);
    let (mut starts, mut parts) = (Vec::new(), Vec::<Vec<_>>::new());
    let (mut seen, mut positions) = (HashSet::new(), HashMap::new());
    for (at, saved) in history.iter().enumerate().rev() {
        let context = &saved.step.context;
        let is_own = context.session_id.as_ref() == Some(&session.id);
        let Some((id, _)) = part_of(saved).filter(|part| is_own && seen.insert(*part)) else {
            continue;
        };
        let position = *positions.entry(id).or_insert_with(|| {
            let prompt = context.prompt.as_ref().and_then(|prompt| redactor.text(prompt).ok());
            let prompt = prompt.map(|prompt| key(&prompt));
            starts.push(Start { prompt, time: Some(saved.step.created_at) });
            parts.push(Vec::new());
            parts.len() - 1
        });
        parts[position].push(at);
    }
    let told =
        |turn: &Turn| Start { prompt: turn.prompt.as_deref().map(key), time: turn.timestamp };
    let told: Vec<_> = outline.turns.iter().map(told).collect();
    let mut stepped = HashMap::<_, Vec<_>>::new();
    for (turn, parts) in pair(&told, &starts, session.updated_at).into_iter().zip(parts) {
        if let Some(at) = turn {
            stepped.entry(outline.turns[at].number).or_default().extend(parts);
        }
    }
    stepped
}

/// Leaves each checkpoint its own commits: no second one of a subject, and no squash of several
/// checkpoints while their commits are here.
fn drop_copies(commits: &mut BTreeMap<CheckpointId, Vec<CommitLink>>) {
    let mut carried = HashMap::<_, usize>::new();
    commits.values().flatten().for_each(|link| *carried.entry(link.id).or_default() += 1);
    for links in commits.values_mut() {
        let fewest = links.iter().map(|link| carried[&link.id]).min();
        let mut subjects = HashSet::new();
        links.retain(|it| Some(carried[&it.id]) == fewest && subjects.insert(it.subject.clone()));
    }
}
