//! The call that made one line, and what the agent said around it.

use std::ops::Range;

use backtrail_attribution::{Line, Text};
use backtrail_checkpoint::record::LineTurn;
use backtrail_git::{BlameSource, ObjectId};
use bstr::ByteSlice as _;
use jiff::Timestamp;
use schemars::JsonSchema;

use super::hunk::Comparison;
use super::suspects::{Heard, Subject};
use super::veil::Veil;
use super::{Delegate, Hunk, TurnReading};
use crate::index::is_env_file;
use crate::lines::{Blobs, Delta, Store};
use crate::{BlamedLine, Error, Recorder, Result};

/// All that is known of one line.
#[derive(Debug)]
pub struct Why {
    /// The line, with its author and its commit.
    pub line: BlamedLine,
    /// Whether it stands for a file that counts as a whole.
    pub is_whole: bool,
    /// How it came about, if an agent wrote it.
    pub cause: Option<Cause>,
}

/// How an agent came to write a line.
#[derive(Debug)]
pub struct Cause {
    /// The turn's prompt, and where to read on.
    pub turn: TurnReading,
    /// Whether a plain reading of the conversation leaves the turn out.
    pub is_hidden: bool,
    /// The call that made the line, or all that can have.
    pub calls: Vec<Call>,
    /// Whether there is one call, and that is more than a guess.
    pub is_certain: bool,
    /// The last thing said before a single call.
    pub before: Option<Remark>,
    /// The first thing said after it, or else the turn's last words.
    pub after: Option<Remark>,
    /// The change around the line.
    pub edit: Option<Edit>,
}

/// A tool call that can change files.
#[derive(Clone, Debug)]
pub struct Call {
    /// The agent's name for the tool.
    pub tool: String,
    /// The shell command, if it is one.
    pub command: Option<String>,
    /// Whether its result reports a failure.
    pub failed: bool,
    /// The subagent that made it, if one did.
    pub subagent: Option<Delegate>,
}

/// What the model said in one response. One of the two may be empty.
#[derive(Clone, Debug, serde::Serialize, JsonSchema)]
pub struct Remark {
    /// Its words.
    pub text: String,
    /// Its reasoning.
    pub reasoning: String,
}

/// A few lines of a change.
#[derive(Clone, Debug)]
pub struct Edit {
    /// The lines.
    pub hunk: Hunk,
    /// The [number](super::DiffLine::number) of the one that was asked about.
    pub focus: usize,
    /// Where they are from.
    pub source: EditSource,
}

/// What a change was read from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum EditSource {
    /// The call's arguments, whose lines are not numbered as the file's are.
    Call,
    /// The steps before and after it.
    Steps,
    /// The commit, which may hold the work of others too.
    Commit,
    /// The work tree against `HEAD`, of which the same is true.
    WorkTree,
}

impl Edit {
    pub(super) fn at(comparison: &Comparison, position: usize, source: EditSource) -> Option<Self> {
        Some(Self { hunk: comparison.around(position)?, focus: position + 1, source })
    }
}

impl Recorder {
    /// Explains a line, counted from 1, of a file in a commit or else in the work tree.
    pub fn why(&self, commit: Option<ObjectId>, path: &[u8], number: usize) -> Result<Why> {
        self.explain(commit, path, number, Veil(None))
    }

    /// The same for a reader who may see only redacted text, and nothing of a private file.
    ///
    /// A commit's subject and author are as git has them.
    pub fn redacted_why(
        &self,
        commit: Option<ObjectId>,
        path: &[u8],
        number: usize,
    ) -> Result<Why> {
        let is_gits = path.split_str("/").any(|name| name.eq_ignore_ascii_case(b".git"));
        let is_ignored = || self.may_be_ignored([&path.into()].into()).map(|all| !all.is_empty());
        if is_gits || is_env_file(path) || commit.is_none() && is_ignored()? {
            return Err(Error::PrivateFile { path: path.into() });
        }
        self.explain(commit, path, number, Veil(Some(&self.redactor()?)))
    }

    fn explain(
        &self,
        commit: Option<ObjectId>,
        path: &[u8],
        number: usize,
        veil: Veil,
    ) -> Result<Why> {
        let blame = self.blame(commit, path)?;
        let Some(line) = number.checked_sub(1).and_then(|at| blame.lines.get(at)) else {
            return Err(Error::NoSuchLine { path: path.into(), lines: blame.lines.len() });
        };
        let lines = blame.lines.iter().map(|line| Line::of(&line.text));
        let subject = Subject {
            paths: [line.source.as_ref().map_or(path, |source| &source.path), path],
            file: Text { lines: lines.collect(), is_whole: blame.is_whole },
            position: number - 1,
            text: line.text.trim_ascii(),
        };
        let cause =
            line.author.turn().map(|turn| self.cause(turn, &subject, line.source.as_deref(), veil));
        let line = BlamedLine { text: veil.last_line(&blame.lines[..number]), ..line.clone() };
        Ok(Why { line, is_whole: blame.is_whole, cause: cause.transpose()? })
    }

    fn cause(
        &self,
        turn: &LineTurn,
        subject: &Subject,
        source: Option<&BlameSource>,
        veil: Veil,
    ) -> Result<Cause> {
        let mut heard = Heard::default();
        let mut reading = self.read_turn(turn, &mut |agent, speaker, message| {
            heard.note(subject, agent, speaker, &veil.message(message));
        })?;
        reading.prompt.iter_mut().for_each(|prompt| veil.cover(prompt));
        let mut blobs = Blobs::new(self);
        let (span, stepped) = self.change_in_steps(&mut blobs, turn, subject, veil)?.unzip();
        let (suspects, is_certain) = heard.narrow(span);
        let sole = if let [sole] = suspects[..] { Some(sole) } else { None };

        let typed = sole.and_then(|sole| sole.typed.as_ref());
        let edit = match (typed, stepped.flatten()) {
            (Some(typed), _) if !typed.is_whole_file => Some(typed.edit.clone()),
            // Only the steps know what a whole file was written over.
            (_, Some(stepped)) => Some(stepped),
            (Some(typed), None) => Some(typed.edit.clone()),
            (None, None) => self.change_in_history(&mut blobs, subject, source, veil)?,
        };
        let (speaker, at) = sole.map_or((None, 0), |one| (one.call.subagent.as_ref(), one.said));
        let (before, after) = heard.remarks.split_at(at);
        let own = |(who, remark): &(Option<Delegate>, Remark)| {
            (who.as_ref() == speaker).then(|| remark.clone())
        };
        Ok(Cause {
            is_hidden: self.is_hidden(turn, &reading)?,
            turn: reading,
            calls: suspects.iter().map(|suspect| suspect.call.clone()).collect(),
            is_certain,
            before: before.iter().rev().find_map(own),
            after: match sole {
                Some(_) => after.iter().find_map(own),
                None => after.iter().rev().find_map(own),
            },
            edit,
        })
    }

    /// Finds the two steps of a turn between which the line appeared, unless they have expired.
    fn change_in_steps(
        &self,
        blobs: &mut Blobs,
        turn: &LineTurn,
        subject: &Subject,
        veil: Veil,
    ) -> Result<Option<(Range<Timestamp>, Option<Edit>)>> {
        let steps = self.steps().of_turn(turn.session_id.as_str(), &turn.turn_id)?;
        // A partial step may hold an older file than there was.
        if subject.file.is_whole || steps.iter().any(|saved| saved.step.partial) {
            return Ok(None);
        }
        let mut later: Option<(Timestamp, Vec<u8>, usize)> = None;
        for saved in &steps {
            let tree = Some(saved.snapshot.files());
            let mut blob = blobs.find(tree, subject.paths[0], Store::Steps)?;
            blob = blob.or(blobs.find(tree, subject.paths[1], Store::Steps)?);
            let content = content_of(blobs, blob, Store::Steps)?;
            match (subject.position_in(&content), &later) {
                (Some(position), _) => later = Some((saved.step.created_at, content, position)),
                (None, Some((until, new, position))) => {
                    let edit = Comparison::of(&veil.file(&content), &veil.file(new))
                        .and_then(|change| Edit::at(&change, *position, EditSource::Steps));
                    return Ok(Some((saved.step.created_at..*until, edit)));
                }
                (None, None) => {}
            }
        }
        Ok(None)
    }

    /// Finds the line in the change that its commit made, or in the uncommitted one.
    fn change_in_history(
        &self,
        blobs: &mut Blobs,
        subject: &Subject,
        source: Option<&BlameSource>,
        veil: Veil,
    ) -> Result<Option<Edit>> {
        let (path, commit) = (subject.paths[0], source.map(|source| blobs.commit(source.commit)));
        let (old, new, source) = match commit.transpose()?.flatten() {
            Some(commit) => {
                let delta = Delta::of_commit(blobs, &commit)?;
                let Some(file) = delta.files.iter().find(|file| file.path == path) else {
                    return Ok(None);
                };
                (file.before, content_of(blobs, file.after, Store::Repo)?, EditSource::Commit)
            }
            None => {
                let tree = blobs.tree_of(self.head().commit)?;
                let new = self.read_work_tree_file(path)?.unwrap_or_default();
                (blobs.find(tree, path, Store::Repo)?, new, EditSource::WorkTree)
            }
        };
        let old = content_of(blobs, old, Store::Repo)?;
        let (position, old, new) = (subject.position_in(&new), veil.file(&old), veil.file(&new));
        let found = Comparison::of(&old, &new).zip(position);
        Ok(found.and_then(|(change, position)| Edit::at(&change, position, source)))
    }
}

/// Reads a version of a file. One that is absent or gone is empty.
pub(crate) fn content_of(blobs: &mut Blobs, id: Option<ObjectId>, store: Store) -> Result<Vec<u8>> {
    Ok(id.map(|id| blobs.content(id, store)).transpose()?.flatten().unwrap_or_default())
}
