//! Sessions that the user has marked as reviews or investigations.

use backtrail_checkpoint::record::SessionRecord;
use backtrail_checkpoint::{BackfillKind, CheckpointId, PersistentStore as _, SessionId};
use backtrail_fs::{
    Document, ensure_private_dir, remove_document, remove_file, remove_leftovers, save_document,
};
use backtrail_redact::{Redacted, Redactor};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::state::set_aside_as;
use crate::{Error, Recorder, Result};

const REVIEW: &str = "agent_review";
const INVESTIGATION: &str = "agent_investigate";

/// What a session is for, if that is not ordinary work. `Text` is `String` until it is redacted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Mark<Text = Redacted> {
    /// It reviews code.
    Review {
        /// The skills that it runs.
        skills: Vec<String>,
        /// Its instructions.
        prompt: Option<Text>,
    },
    /// It looks into a question.
    Investigation {
        /// Twelve hex digits that the sessions of one investigation share.
        run_id: Option<String>,
        /// The question.
        topic: Option<Text>,
    },
}

impl Document for Mark {
    const FORMAT: u32 = 1;
}

impl Mark {
    /// Reads the mark of a slot.
    pub fn of(record: &SessionRecord) -> Option<Self> {
        match record.kind.as_deref()? {
            REVIEW => Some(Self::Review {
                skills: record.review_skills.clone(),
                prompt: record.review_prompt.clone(),
            }),
            INVESTIGATION => Some(Self::Investigation {
                run_id: record.investigate_run_id.clone(),
                topic: record.investigate_topic.clone(),
            }),
            _ => None,
        }
    }

    /// Its name on the command line.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Review { .. } => "review",
            Self::Investigation { .. } => "investigation",
        }
    }

    /// Puts it on the record of a new slot.
    pub(crate) fn apply(&self, record: &mut SessionRecord) {
        let fields = self.request(record.checkpoint_id.clone(), record.session_id.clone());
        record.kind = fields.kind;
        record.review_skills = fields.review_skills;
        record.review_prompt = fields.review_prompt;
        record.investigate_run_id = fields.investigate_run_id;
        record.investigate_topic = fields.investigate_topic;
    }

    fn request(&self, checkpoint: CheckpointId, session: SessionId) -> BackfillKind {
        let mut request = BackfillKind::new(checkpoint, session, None);
        match self.clone() {
            Self::Review { skills, prompt } => {
                request.kind = Some(REVIEW.into());
                (request.review_skills, request.review_prompt) = (skills, prompt);
            }
            Self::Investigation { run_id, topic } => {
                request.kind = Some(INVESTIGATION.into());
                (request.investigate_run_id, request.investigate_topic) = (run_id, topic);
            }
        }
        request
    }
}

impl Mark<String> {
    /// Redacts it. An investigation with no run stays in that of the `earlier` mark, or starts one.
    fn complete(self, redactor: &Redactor, earlier: Option<Mark>) -> Result<Mark> {
        let redact = |text: Option<String>| {
            text.filter(|text| !text.trim().is_empty()).map(|text| redactor.text(&text)).transpose()
        };
        Ok(match self {
            Self::Review { skills, prompt } => {
                let skills =
                    skills.iter().map(|name| redactor.text(name).map(Redacted::into_inner));
                Mark::Review { skills: skills.collect::<Result<_, _>>()?, prompt: redact(prompt)? }
            }
            Self::Investigation { run_id, topic } => {
                let run_id = run_id.or(match earlier {
                    Some(Mark::Investigation { run_id, .. }) => run_id,
                    _ => None,
                });
                let run_id = Some(run_id.unwrap_or_else(backtrail_fs::random_hex::<6>));
                Mark::Investigation { run_id, topic: redact(topic)? }
            }
        })
    }
}

/// What [`Recorder::mark`] has stored.
#[derive(Debug)]
pub struct Marked {
    /// The session's mark, unless it is ordinary work.
    pub mark: Option<Mark>,
    /// The checkpoints that hold the session, oldest first.
    pub checkpoints: Vec<CheckpointId>,
}

impl Recorder {
    /// The mark that a session has been given in this clone.
    pub fn mark_of(&self, session_id: &str) -> Result<Option<Mark>> {
        self.state().load(&self.state().mark(session_id))
    }

    /// Replaces or removes a session's mark, in its checkpoints and for those still to come.
    ///
    /// If it is cut off, calling it again does the rest.
    pub fn mark(&self, session_id: &str, mark: Option<Mark<String>>) -> Result<Marked> {
        // Otherwise a worker could store a slot with the mark that it had read before this.
        let _worker = self.lock_worker()?;
        if self.has_forgotten(session_id) {
            return Err(Error::Forgotten { name: session_id.into() });
        }
        let session: SessionId = session_id.parse()?;
        let earlier = self.mark_of(session_id)?;
        let mark = mark.map(|mark| mark.complete(&self.redactor()?, earlier)).transpose()?;
        match &mark {
            Some(mark) => {
                ensure_private_dir(&self.state().marks())?;
                save_document(&self.state().mark(session_id), mark)?;
            }
            None => self.forget_mark(session_id)?,
        }

        let checkpoints = self.checkpoints_holding(|id| id == session_id)?;
        for id in &checkpoints {
            let request = match &mark {
                Some(mark) => mark.request(id.clone(), session.clone()),
                None if self.is_marked_in(id, &session)? => {
                    BackfillKind::new(id.clone(), session.clone(), None)
                }
                // A kind that is no mark, such as `imported`, stays.
                None => continue,
            };
            self.checkpoints().write(&request.into())?;
        }
        Ok(Marked { mark, checkpoints })
    }

    /// Removes the clone's own note of a mark. The caller holds the worker's lock.
    pub(crate) fn forget_mark(&self, session_id: &str) -> Result<()> {
        let path = self.state().mark(session_id);
        remove_file(&set_aside_as(&path))?;
        remove_document(&path)?;
        Ok(remove_leftovers(&self.state().marks())?)
    }

    fn is_marked_in(&self, id: &CheckpointId, session: &SessionId) -> Result<bool> {
        let checkpoint = self.checkpoints().read(id)?;
        Ok(checkpoint.and_then(|it| Mark::of(&it.session(session)?.record)).is_some())
    }
}
