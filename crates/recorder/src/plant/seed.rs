//! One copy of a conversation, up to some line.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use backtrail_agents::{Agent, Diagnosis, Survey};
use backtrail_corpus::Record;
use backtrail_fs::{Context as _, Environment};
use backtrail_transcript::LineReader;

use super::Provenance;
use crate::{Conversation, Error, Result, SessionKey};

/// What a session is planted from.
#[derive(Clone, Debug)]
pub(super) struct Seed<'a> {
    pub(super) agent: &'static dyn Agent,
    pub(super) session_id: String,
    pub(super) conversation: Conversation<'a>,
    /// The generations that it goes on from, if the agent lost its file in mid-session.
    pub(super) earlier: Vec<&'a Record>,
    /// All the session's generations, which keep the side files that the agent deletes by age.
    pub(super) generations: &'a [Record],
    /// How many of its bytes count. That is fixed even while the agent adds to its file.
    length: u64,
    /// Whether the session went on after it.
    pub(super) is_cut: bool,
    pub(super) survey: Survey,
}

impl<'a> Seed<'a> {
    /// Takes all of a conversation, under the id that it has itself.
    pub(super) fn whole(conversation: Conversation<'a>) -> Result<Self> {
        let agent = conversation.agent()?;
        let id = match conversation {
            Conversation::Slot(_, session) => session.record.session_id.without_date().to_owned(),
            Conversation::Record(record) => record.session_id().to_owned(),
            Conversation::File(path) => {
                let stem = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
                match agent.planting().accepts_id(&stem) {
                    true => stem,
                    false => conversation.identity(Default::default())?.0.unwrap_or(stem),
                }
            }
        };
        Self::new(agent, &id, conversation)
    }

    pub(super) fn new(
        agent: &'static dyn Agent,
        id: &str,
        conversation: Conversation<'a>,
    ) -> Result<Self> {
        let length = match conversation {
            Conversation::File(path) => path.metadata().context("inspect", path)?.len(),
            _ => u64::MAX,
        };
        Self::unread(agent, id, conversation, length).surveyed()
    }

    /// Takes the first `lines` lines of a conversation.
    pub(super) fn cut(
        agent: &'static dyn Agent,
        id: &str,
        conversation: Conversation<'a>,
        lines: u64,
    ) -> Result<Self> {
        let (_, length) = measure(conversation, |number, _| number <= lines)?;
        Self { is_cut: true, ..Self::unread(agent, id, conversation, length) }.surveyed()
    }

    fn unread(
        agent: &'static dyn Agent,
        id: &str,
        conversation: Conversation<'a>,
        length: u64,
    ) -> Self {
        let (session_id, earlier, survey) = (id.to_owned(), Vec::new(), Survey::default());
        let (generations, is_cut) = (&[][..], false);
        Self { agent, session_id, conversation, earlier, generations, length, is_cut, survey }
    }

    fn surveyed(mut self) -> Result<Self> {
        let survey = self.agent.planting().survey(&mut self.open()?, &self.session_id);
        self.survey = survey.map_err(Error::Transcript)?;
        Ok(self)
    }

    /// Has `generations` supply what it lacks: its start, and side files.
    pub(super) fn completed_by(mut self, generations: &'a [Record]) -> Result<Self> {
        self.generations = generations;
        for record in generations.iter().rev() {
            if !self.survey.lacks_start {
                break;
            }
            let before = Self::new(self.agent, &self.session_id, Conversation::Record(record))?;
            if before.survey.has_talk && before.survey.last_talk < self.survey.first_talk {
                self.earlier.insert(0, record);
                self = self.surveyed()?;
            }
        }
        Ok(self)
    }

    pub(super) fn open(&self) -> Result<Box<dyn Read>> {
        let mut bytes: Box<dyn Read> = Box::new(self.conversation.bytes()?.take(self.length));
        for body in self.earlier.iter().rev().map(|record| record.body()) {
            let newline: &[u8] = if body.has_open_line() { b"\n" } else { b"" };
            bytes = Box::new(body.read_all()?.chain(newline).chain(bytes));
        }
        Ok(bytes)
    }

    pub(super) fn diagnose(&self) -> Result<Diagnosis> {
        let open = || self.open().map_err(io::Error::other);
        self.agent.planting().mend(&open, self.is_redacted(), None).map_err(Error::Transcript)
    }

    /// Orders the copies of one session by how far they go.
    pub(super) fn reach(&self) -> impl Ord + use<> {
        (self.survey.has_talk, self.survey.last_talk)
    }

    /// Whether it is the file at `place`, and nothing more.
    pub(super) fn is_at(&self, place: &Path) -> bool {
        matches!(self.conversation, Conversation::File(path) if path == place)
            && self.earlier.is_empty()
    }

    /// Whether any of it has been through the redactor.
    pub(super) fn is_redacted(&self) -> bool {
        !matches!(self.conversation, Conversation::File(_)) || !self.earlier.is_empty()
    }

    /// Whether somebody else may have written it.
    pub(super) fn is_foreign(&self) -> bool {
        matches!(self.conversation, Conversation::Slot(..))
    }

    pub(super) fn key(&self) -> SessionKey {
        SessionKey::new(self.agent, &self.session_id)
    }

    pub(super) fn provenance(&self) -> Provenance {
        match self.conversation {
            Conversation::Slot(checkpoint, _) => Provenance::Checkpoint(checkpoint.id().clone()),
            Conversation::Record(_) => Provenance::Corpus,
            Conversation::File(path) => Provenance::File(path.to_owned()),
        }
    }
}

/// Every copy of one session but those in checkpoints.
pub(super) struct Copies {
    /// The agent's own transcripts.
    pub(super) files: Vec<PathBuf>,
    /// Those in the corpus, oldest first.
    pub(super) generations: Vec<Record>,
}

impl Copies {
    pub(super) fn of(
        env: &Environment,
        lane: &backtrail_corpus::Lane,
        key: &SessionKey,
    ) -> Result<Self> {
        let generations = match lane.generations(&key.agent, &key.session_id) {
            // A checkpoint allows ids that the corpus does not.
            Err(backtrail_corpus::Error::UnsafeName { .. }) => Vec::new(),
            listing => listing?.items,
        };
        let files = key.agent()?.planting().transcripts_of(env, &key.session_id)?;
        Ok(Self { files, generations })
    }
}

/// Counts the first lines of a conversation, and their bytes, while `keep` holds for a line's
/// number and end.
pub(super) fn measure(
    conversation: Conversation,
    keep: impl Fn(u64, u64) -> bool,
) -> Result<(u64, u64)> {
    let (mut lines, mut kept) = (LineReader::new(conversation.bytes()?).with_limit(0), (0, 0));
    while let Some(line) = lines.next_line().map_err(Error::Transcript)?
        && keep(line.number, line.end)
    {
        kept = (line.number, line.end);
    }
    Ok(kept)
}
