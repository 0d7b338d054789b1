//! One session's part of a checkpoint.

mod untold;

use std::io::{self, Read};

use backtrail_agents::{Agent, Redacting};
use backtrail_checkpoint::{Checkpoint, CheckpointId, Session, StoredTask};
use backtrail_fs::describe;
use backtrail_redact::{Format, Redacted, Redactor};
use jiff::Timestamp;
use rusqlite::params;

use super::subject;
use crate::index::{json_of, millis};
use crate::reader::{Bookmark, prompt_key};
use crate::update::{Job, Opened, Update};
use crate::writer::{Facts, Owner, UNKNOWN, Writer};
use crate::{Error, Index, Place, Result};

#[derive(Clone)]
pub(super) struct Slot {
    pub(super) checkpoint: CheckpointId,
    pub(super) session: i64,
    pub(super) created_at: Timestamp,
    pub(super) has_transcript: bool,
    /// Whether there may be anything to read besides its transcript.
    pub(super) has_more: bool,
    number: u32,
    agent: Option<&'static dyn Agent>,
    session_id: String,
    is_own: bool,
    prompts: Vec<i64>,
}

impl Slot {
    /// Stores what links a slot to its turns, which holds no text.
    pub(super) fn add(
        writer: &Writer,
        shelf: i64,
        checkpoint: &Checkpoint,
        Session { slot: number, record, .. }: &Session,
        agent: Option<&'static dyn Agent>,
    ) -> Result<Self> {
        let (session_id, id) = (record.session_id.without_date(), checkpoint.id());
        let session = row_of(writer, agent, session_id)?;
        let prompts = prompts_of(checkpoint, *number, agent);
        let prompts: Vec<_> = prompts.iter().map(|prompt| prompt_key(prompt)).collect();
        let has_transcript = match checkpoint.transcript(*number) {
            Ok(stream) => stream.is_some() && agent.is_some(),
            Err(error) => {
                writer.note_skipped(&subject(id), Some(describe(&error))).map(|()| false)?
            }
        };
        let lines = record.initial_attribution.as_ref();
        let lines =
            lines.map(|it| [it.agent_lines, it.total_committed].map(|n| n.min(1 << 32) as i64));
        let (created_at, is_foreign) = (millis(record.created_at), record.is_foreign());
        let rest = record.transcript_start()..u64::MAX;
        let story =
            if record.story.is_empty() { std::slice::from_ref(&rest) } else { &record.story };
        let values = params![
            session,
            id.as_str(),
            number,
            shelf,
            created_at,
            record.origin,
            is_foreign,
            json_of(&prompts),
            json_of(&story),
            lines.map(|it| it[0]),
            lines.map(|it| it[1]),
        ];
        let sql = "REPLACE INTO slot VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11)";
        writer.index.run(sql, values)?;
        Ok(Self {
            checkpoint: id.clone(),
            session,
            created_at: record.created_at,
            has_transcript,
            has_more: !is_foreign
                || !has_transcript
                || checkpoint.tasks().is_ok_and(|it| !it.is_empty()),
            number: *number,
            agent,
            session_id: session_id.to_owned(),
            is_own: record.origin.is_none(),
            prompts,
        })
    }

    /// Whether it was recorded elsewhere, or its record has left the corpus.
    pub(super) fn is_only_in_checkpoints(&self, index: &Index) -> Result<bool> {
        let stamp: Option<i64> =
            index.value("SELECT stamp FROM session WHERE id = ?1", [self.session])?;
        Ok(!self.is_own || stamp.is_none())
    }

    /// Whether its transcript may have anything that has not been read.
    pub(super) fn adds_text(&self, index: &Index) -> Result<bool> {
        if !self.is_only_in_checkpoints(index)? {
            return Ok(false);
        }
        let sql = "SELECT 1 FROM source WHERE session = ?1 AND rank > ?2 AND rank < ?3";
        let values = [self.session, self.rank(), crate::corpus::RANK];
        let mut is_covered = index.value::<bool>(sql, values)?.is_some();
        for prompt in &self.prompts {
            is_covered = is_covered && self.turns_of(index, *prompt)?.iter().any(|it| it.2);
        }
        Ok(!is_covered)
    }

    /// Reads its subagents or, if it has no transcript, its prompts and the tokens that it reports.
    pub(super) fn read_rest(
        &self,
        update: &mut Update,
        redactor: &Redactor,
        checkpoint: &Checkpoint,
    ) -> Result<()> {
        if !self.has_transcript {
            return self.read_prompts(&mut update.writer, redactor, checkpoint);
        }
        let is_only = checkpoint.sessions().len() == 1;
        let mut tasks = checkpoint.tasks().unwrap_or_default();
        tasks.retain(|task| {
            (task.record.session_id.as_ref())
                .map_or(is_only, |id| id.without_date() == self.session_id)
        });
        let job =
            |task| Reading { owner: self.owner(None), slot: self, checkpoint, task, redactor };
        let jobs: Vec<_> = tasks.into_iter().map(Some).map(job).collect();
        update.run(&jobs, |writer, _, outcome| self.note(writer, outcome.err()))
    }

    /// Notes the files whose lines its turns wrote, with whatever tool.
    pub(super) fn read_lines(&self, writer: &Writer, checkpoint: &Checkpoint) -> Result<()> {
        for record in checkpoint.line_records().unwrap_or_default() {
            for (number, turn) in record.turns.iter().enumerate() {
                let (Some(prompt), true) =
                    (&turn.prompt, turn.session_id.as_str() == self.session_id)
                else {
                    continue;
                };
                let sql = "SELECT id FROM turn WHERE session = ?1 AND prompt_key = ?2
                           ORDER BY abs(line - ?3) LIMIT 1";
                let line = turn.transcript_start.unwrap_or(0).min(1 << 60) as i64 + 1;
                let row = writer.index.value(sql, [self.session, prompt_key(prompt), line])?;
                for file in &record.files {
                    let wrote = file.runs.iter().any(|run| run.turn == Some(number));
                    row.filter(|_| wrote).map(|row| writer.touch(row, &file.path)).transpose()?;
                }
            }
        }
        Ok(())
    }

    /// Finds the turns of its session that have a prompt: the row, the line, and whether a
    /// transcript has it.
    fn turns_of(&self, index: &Index, prompt: i64) -> Result<Vec<(i64, i64, bool)>> {
        let sql = "SELECT id, line, source IS NOT NULL FROM turn
                   WHERE session = ?1 AND prompt_key = ?2 ORDER BY id";
        index.rows(sql, [self.session, prompt], |row| Ok((row.get(0)?, row.get(1)?, row.get(2)?)))
    }

    fn rank(&self) -> i64 {
        millis(self.created_at).max(0)
    }

    fn owner(&self, source: Option<i64>) -> Owner {
        Owner {
            session: self.session,
            agent: self.agent.map_or(UNKNOWN, |agent| agent.name()).to_owned(),
            session_id: self.session_id.clone(),
            source: source.map(|source| (source, self.rank())),
            time: self.created_at,
        }
    }

    fn note(&self, writer: &Writer, failure: Option<Error>) -> Result<()> {
        let note = |error| writer.note_skipped(&subject(&self.checkpoint), Some(describe(&error)));
        failure.map_or(Ok(()), note)
    }
}

/// Finds or adds a session's row. A slot that names no agent goes with those that do.
fn row_of(writer: &Writer, agent: Option<&dyn Agent>, id: &str) -> Result<i64> {
    let Some(agent) = agent else {
        let known = writer.index.value("SELECT id FROM session WHERE name = ?1", [id])?;
        return known.map_or_else(|| writer.session(UNKNOWN, id), Ok);
    };
    writer.session(agent.name(), id)
}

/// Entire also lists what the agent said in the user's name.
fn prompts_of(
    checkpoint: &Checkpoint,
    slot: u32,
    agent: Option<&'static dyn Agent>,
) -> Vec<Redacted> {
    let mut prompts = checkpoint.prompts(slot).unwrap_or_default();
    if checkpoint.slot(slot).is_ok_and(|session| session.record.is_foreign()) {
        let agents = agent.as_ref().map_or(backtrail_agents::all(), std::slice::from_ref);
        prompts.retain(|prompt| agents.iter().all(|agent| agent.is_users(prompt)));
    }
    prompts
}

pub(super) fn read_transcripts(
    update: &mut Update,
    redactor: &Redactor,
    due: &[(&Slot, Checkpoint)],
) -> Result<()> {
    let mut jobs = Vec::new();
    for (slot, checkpoint) in due {
        let place = Place::Checkpoint { id: slot.checkpoint.clone(), slot: slot.number };
        let name = format!("{}/{}", slot.checkpoint, slot.number);
        let source = update.writer.source(slot.session, &name, &place, slot.rank())?;
        jobs.push(Reading {
            owner: slot.owner(Some(source)),
            slot,
            checkpoint,
            task: None,
            redactor,
        });
    }
    update.run(&jobs, |writer, Reading { slot, checkpoint, .. }, outcome| {
        let digest = match outcome {
            Ok((_, digest)) => digest,
            Err(error) => return slot.note(writer, Some(error)),
        };
        let branch = checkpoint.slot(slot.number)?.record.branch.as_deref();
        let branch = branch.and_then(|name| redactor.text(name).ok()).map(|name| name.into_inner());
        let facts = Facts {
            title: digest.title.map(|title| title.text),
            branch: branch.or(digest.git_branch),
            model: digest.model,
            parent: digest.parent_session_id,
            started_at: digest.first_timestamp.or(Some(slot.created_at)),
            updated_at: digest.last_timestamp.or(Some(slot.created_at)),
        };
        writer.describe(slot.session, slot.rank(), &facts)
    })
}

struct Reading<'a> {
    owner: Owner,
    slot: &'a Slot,
    checkpoint: &'a Checkpoint,
    /// With none, it is of the slot's own transcript.
    task: Option<StoredTask>,
    redactor: &'a Redactor,
}

impl Job for Reading<'_> {
    fn owner(&self) -> &Owner {
        &self.owner
    }

    fn open(&self, read: &mut dyn FnMut(Opened) -> io::Result<()>) -> Result<()> {
        let stream = match &self.task {
            Some(task) => self.checkpoint.task_transcript(task)?,
            None => self.checkpoint.conversation(self.slot.number)?.map(|(stream, _)| stream),
        };
        let Some((stream, agent)) = stream.zip(self.slot.agent) else { return Ok(()) };
        let bytes: &mut dyn Read =
            &mut Redacting::new(stream, self.redactor.stream(Format::JsonLines(agent.places())));
        let (is_aside, from) = (self.task.is_some(), Bookmark::default());
        read(Opened { agent: Some(agent), is_aside, from, bytes }).map_err(Error::Transcript)
    }
}
