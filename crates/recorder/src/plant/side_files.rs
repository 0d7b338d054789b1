//! The files that come along with a conversation: subagents' transcripts and spilled tool results.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::path::PathBuf;
use std::rc::Rc;

use backtrail_agents::Survey;
use backtrail_checkpoint::{AttachmentName, Checkpoint, SessionId, StoredTask};
use backtrail_corpus::RecordFile;
use backtrail_fs::Context as _;

use super::choose::slot_of;
use super::seed::Seed;
use super::{Notice, Planter};
use crate::{Conversation, Error, Result};

/// Where one side file is kept.
pub(super) enum Content<'a> {
    File(PathBuf),
    Stored(RecordFile<'a>),
    Attachment(Rc<Checkpoint>, SessionId, AttachmentName),
    Task(Rc<Checkpoint>, Box<StoredTask>),
}

impl Content<'_> {
    pub(super) fn open(&self) -> Result<Box<dyn Read>> {
        let stream = match self {
            Self::File(path) => {
                return Ok(Box::new(std::fs::File::open(path).context("open", path)?));
            }
            Self::Stored(file) => return Ok(Box::new(file.read_all()?)),
            Self::Attachment(checkpoint, session, name) => checkpoint.attachment(session, name)?,
            Self::Task(checkpoint, task) => checkpoint.task_transcript(task)?,
        };
        Ok(stream.map_or(Box::new(std::io::empty()), |stream| Box::new(stream)))
    }
}

/// A conversation's side files, by their checked names.
#[derive(Default)]
pub(super) struct SideFiles<'a> {
    pub(super) contents: BTreeMap<String, Content<'a>>,
    /// One for each subagent.
    pub(super) surveys: Vec<Survey>,
    /// Whether they, or the conversation, have been through the redactor in any part.
    pub(super) is_redacted: bool,
}

impl Planter<'_> {
    /// Gathers the side files that existed where the seed ends.
    pub(super) fn side_files<'a>(
        &self,
        seed: &Seed<'a>,
        notices: &mut Vec<Notice>,
    ) -> Result<SideFiles<'a>> {
        let (agent, mut contents) = (seed.agent, self.all_side_files(seed)?);
        let count = contents.len();
        contents.retain(|name, _| agent.planting().accepts_side_file(name));
        if contents.len() < count && seed.is_foreign() {
            notices.push(Notice::SideFilesRefused { count: count - contents.len() });
        }

        let (mut surveys, mut needed) = (Vec::new(), BTreeSet::new());
        for (name, content) in &contents {
            let Some(subagent) = agent.subagent(name, None) else { continue };
            let survey = agent.planting().survey(&mut content.open()?, &seed.session_id);
            let survey = survey.map_err(Error::Transcript)?;
            if !seed.is_cut || survey.first_talk <= seed.survey.last_talk {
                needed.extend([name.clone(), subagent.meta_name]);
                surveys.push(survey);
            }
        }
        let spilled: BTreeSet<_> =
            surveys.iter().chain([&seed.survey]).flat_map(|one| &one.spilled_files).collect();
        // The name may be that of a folder, as with the pages of a document.
        let folders = |name: &String| -> Vec<String> {
            let ends = name.match_indices('/').map(|(at, _)| at).chain([name.len()]);
            ends.map(|end| name[..end].to_owned()).collect()
        };
        if seed.is_cut {
            contents.retain(|name, _| {
                needed.contains(name) || folders(name).iter().any(|one| spilled.contains(one))
            });
        }
        let held: BTreeSet<_> = contents.keys().flat_map(folders).collect();
        let count = spilled.iter().filter(|name| !held.contains(**name)).count();
        notices.extend((count > 0).then_some(Notice::SpilledFilesMissing { count }));
        let count = contents.values().filter(|one| matches!(one, Content::Stored(_))).count();
        if count > 0 && !seed.is_redacted() {
            notices.push(Notice::SideFilesRestored { count });
        }
        Ok(SideFiles { contents, surveys, is_redacted: count > 0 || seed.is_redacted() })
    }

    fn all_side_files<'a>(&self, seed: &Seed<'a>) -> Result<BTreeMap<String, Content<'a>>> {
        let stored = |record: &'a backtrail_corpus::Record| {
            let files = record.side_files();
            files.filter_map(|file| Some((file.name()?.to_string(), Content::Stored(file))))
        };
        // Of two with one name, the later stays.
        let mut all: BTreeMap<_, _> = seed.generations.iter().flat_map(stored).collect();
        match seed.conversation {
            Conversation::File(path) => {
                let files = seed.agent.side_files(path)?.into_iter();
                all.extend(files.map(|file| (file.name, Content::File(file.path))));
            }
            Conversation::Record(record) => all.extend(stored(record)),
            // A checkpoint has only the files that grew since the session's checkpoint before.
            Conversation::Slot(last, _) => {
                let others = self.recorder.map(|r| r.checkpoints_with(&seed.session_id));
                let mut checkpoints = others.transpose()?.unwrap_or_default();
                checkpoints.retain(|other| other.created_at() < last.created_at());
                for checkpoint in checkpoints.into_iter().chain([last.clone()]) {
                    all.extend(in_checkpoint(seed, &Rc::new(checkpoint))?);
                }
            }
        }
        Ok(all)
    }
}

fn in_checkpoint<'a>(
    seed: &Seed,
    checkpoint: &Rc<Checkpoint>,
) -> Result<Vec<(String, Content<'a>)>> {
    let Some(session) = slot_of(checkpoint, &seed.session_id) else { return Ok(Vec::new()) };
    let (id, mut files) = (&session.record.session_id, Vec::new());
    for name in checkpoint.attachments(id) {
        files.push((name.to_string(), Content::Attachment(checkpoint.clone(), id.clone(), name)));
    }
    for task in checkpoint.tasks()? {
        let is_own = match &task.record.session_id {
            Some(owner) => owner == id,
            None => checkpoint.sessions().len() == 1,
        };
        if let Some(agent_id) = task.record.agent_id.as_ref().filter(|_| is_own)
            && checkpoint.task_transcript(&task)?.is_some()
        {
            let name = seed.agent.subagent_file(agent_id.as_str());
            files.push((name, Content::Task(checkpoint.clone(), Box::new(task))));
        }
    }
    Ok(files)
}
