//! Finds the transcript of the subagent that a call started.

use std::collections::HashMap;
use std::io::Read;

use backtrail_agents::Agent;
use backtrail_checkpoint::record::LineTurn;
use backtrail_checkpoint::{Checkpoint, PersistentStore as _, StoredTask};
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
pub(super) struct Subagents<'a> {
    recorder: &'a Recorder,
    agent: &'a dyn Agent,
    turn: &'a LineTurn,
    checkpoint: Option<&'a Checkpoint>,
    record: Option<Record>,
    searched: usize,
    /// By the call that started each. One that has been opened stays as `None`.
    sources: HashMap<String, Option<Source>>,
}

impl<'a> Subagents<'a> {
    pub(super) fn new(
        recorder: &'a Recorder,
        agent: &'a dyn Agent,
        turn: &'a LineTurn,
        checkpoint: Option<&'a Checkpoint>,
    ) -> Self {
        let sources = HashMap::new();
        Self { recorder, agent, turn, checkpoint, record: None, searched: 0, sources }
    }

    /// Opens a subagent's transcript, the first time that it is asked for.
    pub(super) fn open(&mut self, call: &str) -> Result<Option<Box<dyn Read>>> {
        while !self.sources.contains_key(call) {
            match self.searched {
                0 => self.checkpoint.map_or(Ok(()), |checkpoint| self.add_tasks(checkpoint))?,
                1 => self.add_side_files()?,
                2 => self.add_other_checkpoints()?,
                _ => return Ok(None),
            }
            self.searched += 1;
        }
        Ok(match self.sources.get_mut(call).and_then(Option::take) {
            Some(Source::Task(task)) => task.0.task_transcript(&task.1)?.map(|s| Box::new(s) as _),
            Some(Source::SideFile(name)) => {
                let file = self.record.as_ref().and_then(|record| record.side_file(&name));
                file.map(|file| file.read_all()).transpose()?.map(|s| Box::new(s) as _)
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
        let session = self.turn.session_id.as_str();
        let Some(record) = self.recorder.lane()?.latest(&self.turn.agent, session)? else {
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
        let session = self.turn.session_id.as_str();
        for id in self.recorder.checkpoints_holding(|id| id == session)?.iter().rev() {
            if let Some(checkpoint) = self.recorder.checkpoints().read(id)? {
                self.add_tasks(&checkpoint)?;
            }
        }
        Ok(())
    }
}
