//! One session's part of a checkpoint.

use std::io::{self, Read};

use backtrail_agents::{Agent, Charge, Redacting, one_line};
use backtrail_checkpoint::{Checkpoint, CheckpointId, Session, StoredTask, Usage};
use backtrail_fs::describe;
use backtrail_redact::{Format, Redacted, Redactor};
use jiff::Timestamp;
use rusqlite::params;

use super::subject;
use crate::index::{json_of, millis};
use crate::reader::{Bookmark, Reader, prompt_key};
use crate::update::{Job, Opened, Update};
use crate::writer::{Facts, Owner, Writer};
use crate::{Error, Index, Place, Result};

/// The name of an agent that cannot be told.
const UNKNOWN: &str = "unknown";
const TITLE_LENGTH: usize = 80;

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
        let session = writer.session(agent.map_or(UNKNOWN, |it| it.name()), session_id)?;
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
            is_covered = is_covered && self.turn_of(index, *prompt)?.is_some_and(|it| it.1);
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

    fn read_prompts(
        &self,
        writer: &mut Writer,
        redactor: &Redactor,
        checkpoint: &Checkpoint,
    ) -> Result<()> {
        let (owner, record) = (self.owner(None), &checkpoint.slot(self.number)?.record);
        let clean = |text: &str| redactor.text(text).ok().map(|text| text.into_inner());
        let prompts = prompts_of(checkpoint, self.number, self.agent);
        let prompts: Vec<_> = prompts.iter().filter_map(|prompt| clean(prompt)).collect();
        let sql = "SELECT updated_at FROM session WHERE id = ?1";
        // Entire may store a session again, weeks after its last turn.
        let (mut last, mut is_news) =
            (None, writer.index.value::<i64>(sql, [self.session])?.is_none());
        for prompt in &prompts {
            if self.turn_of(writer.index, prompt_key(prompt))?.is_none() {
                is_news = true;
                let mut batches = Vec::new();
                let mut send = |batch| {
                    batches.push(batch);
                    Ok(())
                };
                let reader = Reader::new(&self.session_id, false, Bookmark::default(), &mut send);
                reader.read_prompt(prompt, self.created_at).map_err(Error::Transcript)?;
                batches.into_iter().try_for_each(|batch| writer.add(&owner, batch))?;
            }
            last = self.turn_of(writer.index, prompt_key(prompt))?;
        }
        let facts = Facts {
            title: prompts.first().map(|prompt| one_line(prompt, TITLE_LENGTH)),
            branch: record.branch.as_deref().and_then(clean),
            model: clean(&record.model).filter(|model| !model.is_empty()),
            started_at: is_news.then_some(self.created_at),
            updated_at: is_news.then_some(self.created_at),
            parent: None,
        };
        writer.describe(self.session, i64::MIN, &facts)?;

        let Some((turn, false)) = last else { return Ok(()) };
        let own = record.token_usage.as_ref();
        let usages = [own, own.and_then(|usage| usage.subagent_tokens.as_deref())];
        for (usage, is_subagent) in usages.into_iter().zip([false, true]) {
            let Some(usage) = usage.filter(|usage| !usage.is_empty()) else { continue };
            let mut charge = Charge {
                key: format!("{} {} {is_subagent}", self.checkpoint, self.session_id),
                session_id: None,
                time: None,
                model: facts.model.clone().filter(|_| !is_subagent),
                tokens: tokens_of(usage),
                hour_cache: 0,
                is_sum: true,
                is_subagent,
            };
            let mut calls = usage.api_call_count;
            // Until Entire named its version, it reported all that the session had spent so far.
            if record.is_foreign() && record.cli_version.is_none() {
                let before = writer.index.counted_before(&owner, &charge)?;
                let counted = tokens_of(&before);
                charge.tokens =
                    std::array::from_fn(|at| charge.tokens[at].saturating_sub(counted[at]));
                calls = calls.saturating_sub(before.api_call_count);
            }
            writer.charge(&owner, &charge, calls, Some(turn))?;
        }
        Ok(())
    }

    /// Finds a turn of its session by its prompt, and says whether a transcript has that.
    fn turn_of(&self, index: &Index, prompt: i64) -> Result<Option<(i64, bool)>> {
        let sql = "SELECT id, source IS NOT NULL FROM turn WHERE session = ?1 AND prompt_key = ?2
                   LIMIT 1";
        Ok(index.rows(sql, [self.session, prompt], |row| Ok((row.get(0)?, row.get(1)?)))?.pop())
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

/// Entire also lists what the agent said in the user's name.
fn prompts_of(checkpoint: &Checkpoint, slot: u32, agent: Option<&dyn Agent>) -> Vec<Redacted> {
    let mut prompts = checkpoint.prompts(slot).unwrap_or_default();
    if checkpoint.slot(slot).is_ok_and(|session| session.record.is_foreign()) {
        prompts.retain(|prompt| agent.is_none_or(|agent| agent.is_users(prompt)));
    }
    prompts
}

fn tokens_of(usage: &Usage) -> [u64; 4] {
    [usage.input_tokens, usage.cache_creation_tokens, usage.cache_read_tokens, usage.output_tokens]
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
