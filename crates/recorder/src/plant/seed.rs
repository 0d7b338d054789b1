//! One copy of a conversation, up to some line.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use backtrail_agents::{Agent, Base, Diagnosis, Survey};
use backtrail_corpus::{Lane, Record};
use backtrail_fs::{Context as _, Environment};
use backtrail_transcript::{FindingCode, LineReader};
use jiff::Timestamp;

use super::{Planter, Provenance};
use crate::{Conversation, Error, Result, SessionKey};

/// What a session is planted from.
#[derive(Clone, Debug)]
pub(super) struct Seed<'a> {
    pub(super) agent: &'static dyn Agent,
    pub(super) session_id: String,
    pub(super) conversation: Conversation<'a>,
    /// What it goes on from, oldest first.
    earlier: Vec<Earlier>,
    /// All the session's generations, which keep the side files that the agent deletes by age.
    pub(super) generations: &'a [Record],
    /// How many of its bytes count. That is fixed even while the agent adds to its file.
    length: u64,
    /// Whether the session went on after it.
    pub(super) is_cut: bool,
    pub(super) survey: Survey,
}

/// The start of a conversation that its own file lacks.
#[derive(Clone, Debug)]
enum Earlier {
    /// A generation from before the agent lost or left its file, or the session that it forks.
    Record(Box<Record>),
    /// A file that the agent itself goes on from.
    File(Base),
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
                match agent.planting().is_id_in_name(&stem) {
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

    /// Has the agent's other files supply the start of one of its own.
    pub(super) fn with_bases(mut self, env: &Environment) -> Result<Self> {
        let Conversation::File(path) = self.conversation else { return Ok(self) };
        self.earlier =
            self.agent.planting().bases(env, path).into_iter().map(Earlier::File).collect();
        if self.earlier.is_empty() { Ok(self) } else { self.surveyed() }
    }

    /// Has the other `copies` supply what it lacks: its start, and side files.
    pub(super) fn completed_by(mut self, copies: &'a Copies) -> Result<Self> {
        self.generations = &copies.generations;
        self = self.with_bases(&copies.env)?;
        let mut tried = vec![self.session_id.clone()];
        self = self.preceded_by(&copies.generations)?;
        while let Some(id) = self.survey.base_session.clone().filter(|id| !tried.contains(id)) {
            let key = SessionKey::new(self.agent, &id);
            self = self.preceded_by(&stored(&copies.lane, &key)?)?;
            tried.push(id);
        }
        Ok(self)
    }

    fn preceded_by(mut self, generations: &[Record]) -> Result<Self> {
        for record in generations.iter().rev() {
            if !self.survey.lacks_start {
                break;
            }
            let before =
                Seed::new(self.agent, &self.session_id, Conversation::Record(record))?.survey;
            // A file that says where its base ends may overlap it in time.
            let is_base = self.survey.base_session.as_deref() == Some(record.session_id())
                && (self.survey.first_talk.is_none() || before.first_talk < self.survey.first_talk);
            if before.has_talk && (is_base || before.last_talk < self.survey.first_talk) {
                self.earlier.insert(0, Earlier::Record(Box::new(record.clone())));
                self = self.surveyed()?;
            }
        }
        Ok(self)
    }

    pub(super) fn open(&self) -> Result<Box<dyn Read>> {
        let mut bytes: Box<dyn Read> = Box::new(self.conversation.bytes()?.take(self.length));
        for earlier in self.earlier.iter().rev() {
            let (start, is_open) = match earlier {
                Earlier::Record(record) => {
                    (Conversation::Record(record), record.body().has_open_line())
                }
                Earlier::File(base) => (Conversation::File(&base.path), true),
            };
            let newline: &[u8] = if is_open { b"\n" } else { b"" };
            bytes = Box::new(start.bytes()?.chain(newline).chain(bytes));
        }
        Ok(bytes)
    }

    pub(super) fn diagnose(&self) -> Result<Diagnosis> {
        let open = || self.open().map_err(io::Error::other);
        let diagnosis = self.agent.planting().mend(&open, self.is_redacted(), None);
        let mut diagnosis = diagnosis.map_err(Error::Transcript)?;
        if self.earlier.iter().any(|one| matches!(one, Earlier::File(base) if !base.is_intact)) {
            diagnosis.findings.push(FindingCode::MissingBase, 1);
            diagnosis.turns_lost = diagnosis.turns_lost.max(1);
        }
        Ok(diagnosis)
    }

    /// Orders the copies of one session by how far they go.
    pub(super) fn reach(&self) -> impl Ord + use<> {
        (self.survey.has_talk, self.survey.last_talk)
    }

    /// Whether it is another conversation than `other`, though it has the same id.
    pub(super) fn is_namesake_of(&self, other: &Self) -> bool {
        let starts = self.start().zip(other.start());
        self.agent.planting().has_local_ids() && starts.is_some_and(|(one, other)| one != other)
    }

    /// When the conversation began, if this copy has its start.
    pub(super) fn start(&self) -> Option<Timestamp> {
        self.survey.first_talk.filter(|_| !self.survey.lacks_start)
    }

    /// Whether it is the file at `place`, with nothing from the corpus.
    pub(super) fn is_at(&self, place: &Path) -> bool {
        matches!(self.conversation, Conversation::File(path) if path == place)
            && !self.is_redacted()
    }

    /// Whether any of it has been through the redactor.
    pub(super) fn is_redacted(&self) -> bool {
        !matches!(self.conversation, Conversation::File(_))
            || self.earlier.iter().any(|one| matches!(one, Earlier::Record(_)))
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
    /// Where the agent looks for it in the planter's folder, if that is known.
    pub(super) here: Option<PathBuf>,
    env: Environment,
    lane: Lane,
}

impl Copies {
    pub(super) fn of(planter: &Planter, lane: Lane, key: &SessionKey) -> Result<Self> {
        let (files, here) = (planter.files_of(key)?, planter.place(key, &key.session_id).ok());
        Ok(Self { files, generations: stored(&lane, key)?, here, env: planter.env.clone(), lane })
    }
}

fn stored(lane: &Lane, key: &SessionKey) -> Result<Vec<Record>> {
    match lane.generations(&key.agent, &key.session_id) {
        // A checkpoint allows ids that the corpus does not.
        Err(backtrail_corpus::Error::UnsafeName { .. }) => Ok(Vec::new()),
        listing => Ok(listing?.items),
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
