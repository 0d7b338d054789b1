//! Finds the transcript of the subagent that a call started.

use std::collections::HashMap;
use std::io::Read;

use backtrail_agents::Agent;
use backtrail_checkpoint::{Checkpoint, CheckpointId, PersistentStore as _, StoredTask};
use backtrail_corpus::Record;

use crate::{Error, Recorder, Result};

const MAX_META_SIZE: u64 = 1 << 20;

/// A subagent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Delegate {
    /// The call that started it.
    pub tool_use_id: String,
    /// Its task, in a few words.
    pub task: String,
}

enum Source {
    Task(Box<(Checkpoint, StoredTask)>),
    /// A side file of the session in the corpus.
    SideFile(String),
}

/// The subagents of one session. Each place is searched only if those before it lack one.
pub(crate) struct Subagents<'a> {
    recorder: &'a Recorder,
    agent: &'a dyn Agent,
    session: &'a str,
    checkpoint: Option<&'a Checkpoint>,
    /// The checkpoints that hold the session, if they are known.
    holders: Option<&'a [CheckpointId]>,
    record: Option<Record>,
    searched: usize,
    /// By the call that started each. One that has been taken stays as `None`.
    sources: HashMap<String, Option<Source>>,
}

impl<'a> Subagents<'a> {
    pub(crate) fn new(
        recorder: &'a Recorder,
        agent: &'a dyn Agent,
        session: &'a str,
        checkpoint: Option<&'a Checkpoint>,
    ) -> Self {
        let sources = HashMap::new();
        Self {
            recorder,
            agent,
            session,
            checkpoint,
            holders: None,
            record: None,
            searched: 0,
            sources,
        }
    }

    /// Names the session's checkpoints, which saves listing them all.
    pub(crate) fn held_by(self, checkpoints: &'a [CheckpointId]) -> Self {
        Self { holders: Some(checkpoints), ..self }
    }

    /// Opens a subagent's transcript, the first time that it is asked for.
    pub(super) fn take(&mut self, call: &str) -> Result<Option<Box<dyn Read>>> {
        let opened = self.open(call)?;
        self.sources.get_mut(call).and_then(Option::take);
        Ok(opened)
    }

    /// Opens a subagent's transcript.
    pub(crate) fn open(&mut self, call: &str) -> Result<Option<Box<dyn Read>>> {
        while !self.sources.contains_key(call) {
            match self.searched {
                0 => self.checkpoint.map_or(Ok(()), |checkpoint| self.add_tasks(checkpoint))?,
                1 => self.add_side_files()?,
                2 => self.add_other_checkpoints()?,
                _ => return Ok(None),
            }
            self.searched += 1;
        }
        Ok(match &self.sources[call] {
            Some(Source::Task(task)) => {
                (task.0.task_transcript(&task.1)?).map(|bytes| Box::new(bytes) as _)
            }
            Some(Source::SideFile(name)) => {
                let file = self.record.as_ref().and_then(|record| record.side_file(name));
                (file.map(|file| file.read_all()).transpose()?).map(|bytes| Box::new(bytes) as _)
            }
            None => None,
        })
    }

    fn add_tasks(&mut self, checkpoint: &Checkpoint) -> Result<()> {
        for task in checkpoint.tasks()? {
            if task.record.transcript_unavailable_reason.is_none() {
                let entry = self.sources.entry(task.record.tool_use_id.to_string());
                entry.or_insert_with(|| Some(Source::Task(Box::new((checkpoint.clone(), task)))));
            }
        }
        Ok(())
    }

    fn add_side_files(&mut self) -> Result<()> {
        let Some(record) = self.recorder.lane()?.latest(self.agent.name(), self.session)? else {
            return Ok(());
        };
        let mut unnamed = HashMap::new();
        for name in record.side_files().filter_map(|file| file.name()) {
            let Some(subagent) = self.agent.subagent(name, None) else { continue };
            let mut meta = Vec::new();
            if let Some(file) = record.side_file(&subagent.meta_name) {
                let mut stream = file.read_all()?.take(MAX_META_SIZE);
                stream.read_to_end(&mut meta).map_err(Error::Transcript)?;
            }
            let source = Source::SideFile(name.to_string());
            match self.agent.subagent(name, Some(&meta)).and_then(|known| known.tool_use_id) {
                Some(call) => _ = self.sources.entry(call).or_insert(Some(source)),
                None => _ = unnamed.insert(subagent.agent_id, source),
            }
        }
        // Where a subagent does not name its call, the call's result names the subagent.
        if !unnamed.is_empty() {
            let digest = self.agent.digest(&mut record.body().read_all()?, 1, None);
            for call in digest.map_err(Error::Transcript)?.subagent_calls {
                if let Some(source) = call.agent_id.and_then(|id| unnamed.remove(&id)) {
                    self.sources.entry(call.tool_use_id).or_insert(Some(source));
                }
            }
        }
        self.record = Some(record);
        Ok(())
    }

    /// Work that is committed in pieces leaves its subagents in the checkpoint of the first.
    fn add_other_checkpoints(&mut self) -> Result<()> {
        let holders = match self.holders {
            Some(known) => known.to_vec(),
            None => self.recorder.checkpoints_holding(|id| id == self.session)?,
        };
        for id in holders.iter().rev() {
            if let Some(checkpoint) = self.recorder.checkpoints().read(id)? {
                self.add_tasks(&checkpoint)?;
            }
        }
        Ok(())
    }
}
