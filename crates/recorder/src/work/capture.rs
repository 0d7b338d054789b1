//! From the agent's files to the corpus.

use std::ops::Range;
use std::path::Path;
use std::thread;
use std::time::Duration;

use backtrail_agents::{Agent, ReplyMark, SideFormat, Withholding};
use backtrail_corpus::{
    CaptureOptions, Format, Lane, Record, Session, Source, SourceLine, Summary,
};
use backtrail_fs::{Context as _, open_regular};
use backtrail_redact::Redactor;
use backtrail_transcript::LineReader;
use jiff::{SignedDuration, Timestamp};

use super::story::Passage;
use super::summary::update_summary;
use crate::pause::Pauses;
use crate::problems::ACKNOWLEDGE;
use crate::session::{Moment, Origin};
use crate::{Problem, Recorder, Result};

/// How long after its turn an agent gets to write its last reply.
const REPLY_PATIENCE: SignedDuration = SignedDuration::from_secs(2);
const REPLY_POLL: Duration = Duration::from_millis(25);

/// Where in its life a session is when its files are stored.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Occasion {
    /// Its files were just written for the agent to go on with.
    Planted,
    Ongoing,
    SessionOver,
}

/// A session's record, brought up to date.
pub(super) struct Fresh {
    pub(super) agent: &'static dyn Agent,
    pub(super) redactor: Redactor,
    /// `None` while the agent has written nothing.
    pub(super) record: Option<Record>,
    /// Its readable generations, oldest first.
    pub(super) generations: Vec<Record>,
}

impl Fresh {
    /// Finds the generation in which a story ends. If the agent has since rewritten its file,
    /// that one has the conversation and the newest does not.
    pub(super) fn generation_of(&self, story: &[Passage]) -> Option<&Record> {
        let last = story.last()?;
        self.generations.iter().find(|record| record.id() == last.record)
    }
}

impl Recorder {
    /// Copies what no record holds yet, because the agent may be about to rewrite or delete it.
    pub(crate) fn stage(&self, origin: &Origin) -> Result<()> {
        self.remember_secrets(&[])?;
        // What was said during a pause may not be stored even for a moment.
        let pauses = Pauses::load(self.state())?;
        if pauses.has_heard(&origin.key) {
            return Ok(());
        }
        let lane = self.lane_quickly()?;
        let sources = sources(origin, &pauses.intervals())?;
        let outcome = match lane.stage(&self.corpus_session(origin), &sources) {
            Err(backtrail_corpus::Error::Forgotten { .. }) => return Ok(()),
            outcome => outcome?,
        };
        outcome.failures.into_iter().next().map_or(Ok(()), |failure| Err(failure.into()))
    }

    /// Stores what is new in a session's files.
    pub(super) fn capture(&self, origin: &Origin, session_over: bool) -> Result<Fresh> {
        // The session's own work tree decides its lane and its rules, while it exists.
        let occasion = if session_over { Occasion::SessionOver } else { Occasion::Ongoing };
        let capture = |tree: &Self| tree.capture_into(&tree.lane()?, origin, occasion);
        self.in_work_tree(&origin.work_tree, capture)?.map_or_else(|| capture(self), Ok)
    }

    pub(super) fn capture_into(
        &self,
        lane: &Lane,
        origin: &Origin,
        occasion: Occasion,
    ) -> Result<Fresh> {
        let (agent, redactor) = (origin.key.agent()?, self.redactor()?);
        let pauses = Pauses::load(self.state())?;
        let (heard, pauses) = (pauses.has_heard(&origin.key), pauses.intervals());
        let (mut in_copy, is_undated) = (false, heard && is_undated(agent, origin)?);
        let mut withhold = |line: SourceLine, tainted: &mut bool| {
            if line.format != Format::JsonLines {
                return None;
            }
            *tainted |= heard && line.name.is_none() || is_undated;
            agent.withhold(line.bytes, &pauses, Withholding { tainted, in_copy: &mut in_copy })
        };
        let mut summarized = Ok(());
        let mut summarize = |record: &Record, summary: &mut Summary| {
            summarized = update_summary(agent, &redactor, record, summary);
        };
        let mut options = CaptureOptions::new(&redactor, agent.places());
        options.session_over = occasion == Occasion::SessionOver;
        options.is_planted = occasion == Occasion::Planted || is_sequel(agent, origin)?;
        options.digest = Some(&mut summarize);
        if !pauses.is_empty() {
            options.filter = Some(&mut withhold);
        }
        let captured =
            lane.capture(&self.corpus_session(origin), &sources(origin, &pauses)?, options)?;

        let key = &origin.key;
        for finding in captured.findings.iter().filter(|finding| finding.is_problem()) {
            let problem =
                Problem::new(finding.code(), format!("In {key}, {finding}."), ACKNOWLEDGE);
            self.problems().report(&key.to_string(), &problem)?;
        }
        for failure in captured.failures {
            if failure.name.is_none() {
                return Err(failure.into());
            }
            // The conversation matters more than one of its side files.
            let message = format!("In {key}, {}.", crate::describe(&failure));
            self.problems()
                .report(&key.to_string(), &Problem::new("side-file", message, ACKNOWLEDGE))?;
        }
        summarized?;
        let generations = match &captured.record {
            Some(latest) if latest.generation() > 1 => {
                lane.generations(latest.agent(), latest.session_id())?.items
            }
            only => Vec::from_iter(only.clone()),
        };
        Ok(Fresh { agent, redactor, record: captured.record, generations })
    }

    fn corpus_session(&self, origin: &Origin) -> Session {
        let here = origin.work_tree == self.repo().work_tree();
        Session {
            agent: origin.key.agent.clone(),
            id: origin.key.session_id.clone(),
            work_tree: origin.work_tree.clone(),
            branch: origin.branch.clone().or(self.head().branch.clone().filter(|_| here)),
        }
    }
}

/// Looks for the reply that ended a turn, and returns the offset after it.
///
/// Given when the turn ended, it waits until a moment after that.
pub(crate) fn await_reply(
    moment: &Moment,
    reply: &ReplyMark,
    ended: Option<Timestamp>,
) -> Result<Option<u64>> {
    let Some(path) = &moment.origin.transcript else { return Ok(None) };
    let agent = moment.origin.key.agent()?;
    let turn_start = moment.turn.as_ref().map_or(0, |turn| turn.start_offset);
    let deadline = ended.map_or(Timestamp::MIN, |at| at.min(Timestamp::now()) + REPLY_PATIENCE);
    let mut searched = None;
    loop {
        let length = Some(moment.origin.transcript_length());
        if length != searched
            && let Some(file) = open_regular(path)?
        {
            searched = length;
            if let Some(end) = agent.find_reply(&file, turn_start, reply).context("read", path)? {
                return Ok(Some(end));
            }
        }
        if Timestamp::now() >= deadline {
            return Ok(None);
        }
        thread::sleep(REPLY_POLL);
    }
}

/// Whether the agent began its file to go on from another, as on a rewind. That is no stub.
fn is_sequel(agent: &dyn Agent, origin: &Origin) -> Result<bool> {
    let Some(path) = &origin.transcript else { return Ok(false) };
    let Some(mut lines) = open_regular(path)?.map(LineReader::new) else { return Ok(false) };
    let Some(mut first) = lines.next_line().context("read", path)? else { return Ok(false) };
    let survey = agent.planting().survey(&mut first.bytes, &origin.key.session_id);
    Ok(survey.context("read", path)?.base_session.is_some())
}

/// Whether a session's records have no times, so that any subagent may have worked during a pause.
fn is_undated(agent: &dyn Agent, origin: &Origin) -> Result<bool> {
    let Some(path) = &origin.transcript else { return Ok(false) };
    let Some(file) = open_regular(path)? else { return Ok(false) };
    Ok(agent.last_activity(&file, u64::MAX).context("read", path)?.is_none())
}

fn sources(origin: &Origin, pauses: &[Range<Timestamp>]) -> Result<Vec<Source>> {
    let Some(transcript) = &origin.transcript else { return Ok(Vec::new()) };
    let side_files = side_sources(origin.key.agent()?, transcript, pauses)?;
    Ok([vec![Source::transcript(transcript, Format::JsonLines)], side_files].concat())
}

/// Lists a transcript's side files, without those that have no times inside and date from a pause.
pub(crate) fn side_sources(
    agent: &dyn Agent,
    transcript: &Path,
    pauses: &[Range<Timestamp>],
) -> Result<Vec<Source>> {
    let mut sources = Vec::new();
    for file in agent.side_files(transcript)? {
        let format = match file.format {
            SideFormat::JsonLines => Format::JsonLines,
            SideFormat::Json => Format::Json,
            SideFormat::Text => Format::Text,
        };
        let written_in_pause = || crate::pause::time_in_pause(&file.path, pauses).is_some();
        if format == Format::JsonLines || pauses.is_empty() || !written_in_pause() {
            sources.push(Source::side_file(file.name, file.path, format));
        }
    }
    Ok(sources)
}
