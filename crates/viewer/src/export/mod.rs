//! Conversations as files that stand on their own.

mod html;
mod markdown;
mod trace;

use backtrail_checkpoint::CheckpointId;
use backtrail_recorder::{Error, LinkedCommit, Recorder, Result, SessionTurn, Target};
use backtrail_search::{Index, Outline, Session, Turn};
use backtrail_steps::SavedStep;
use backtrail_words::one_line;

pub use self::html::{write_html, write_review};
pub use self::markdown::write_markdown;
pub use self::trace::write_trace;

const TITLE_WIDTH: usize = 80;

/// The turns that a name stands for.
#[derive(Clone, Debug)]
pub struct Export {
    /// What was named.
    pub subject: Subject,
    /// Its sessions, oldest first. There is at least one.
    pub parts: Vec<Part>,
    /// Those of a commit's checkpoints that this clone lacks.
    pub missing: Vec<CheckpointId>,
    title: Option<String>,
}

/// What an export is of.
#[derive(Clone, Debug)]
pub enum Subject {
    /// A whole session.
    Session,
    /// The turns behind a commit.
    Commit(Box<LinkedCommit>),
    /// The turns behind a checkpoint.
    Checkpoint(CheckpointId),
    /// The turn in which the step with this id was taken.
    Step(String),
}

/// Some turns of one session.
#[derive(Clone, Debug)]
pub struct Part {
    /// The session.
    pub session: Session,
    /// All its turns.
    pub outline: Outline,
    /// The numbers of those that are meant, in order.
    pub numbers: Vec<u32>,
}

impl Part {
    fn new(index: &Index, session: Session, is_meant: impl Fn(&Turn) -> bool) -> Result<Self> {
        let outline = index.outline(&session)?;
        let numbers = outline.turns.iter().filter(|it| is_meant(it)).map(|it| it.number).collect();
        Ok(Self { session, outline, numbers })
    }

    /// The turns that are meant.
    pub fn turns(&self) -> impl Iterator<Item = SessionTurn<'_>> {
        let Self { session, outline, numbers } = self;
        let meant = outline.turns.iter().filter(|turn| numbers.binary_search(&turn.number).is_ok());
        meant.map(move |turn| SessionTurn { session, outline, turn })
    }
}

impl Export {
    /// Picks the turns of the `target` that [`Recorder::resolve`] has found for a `name`.
    pub fn choose(recorder: &Recorder, index: &Index, name: &str, target: &Target) -> Result<Self> {
        let whole = |id: &str| -> Result<_> {
            Ok(vec![Part::new(index, recorder.indexed_session(index, id)?, |_| true)?])
        };
        let mut missing = Vec::new();
        let (subject, mut parts) = match target {
            Target::Session(record) => (Subject::Session, whole(record.session_id())?),
            Target::Checkpoint(checkpoint) if checkpoint.id().has_prefix(name) => {
                let id = checkpoint.id();
                (Subject::Checkpoint(id.clone()), behind(index, std::slice::from_ref(id))?)
            }
            // A session that is not in the corpus resolves to one of its checkpoints.
            Target::Checkpoint(checkpoint) => {
                let slot = checkpoint.find_session(|id| id.has_prefix(name));
                (
                    Subject::Session,
                    whole(slot.map_or(name, |it| it.record.session_id.without_date()))?,
                )
            }
            Target::Commit(commit) => {
                missing = recorder.checkpoints_of(target)?.1;
                (Subject::Commit(commit.clone()), behind(index, &commit.checkpoints)?)
            }
            Target::Step(saved) => {
                let part = around(recorder, index, saved)?;
                (Subject::Step(saved.step.id.clone()), Vec::from_iter(part))
            }
        };
        // A rule may have been added since they were indexed.
        let redactor = recorder.redactor()?;
        for Part { session, outline, .. } in &mut parts {
            let prompts = outline.turns.iter_mut().map(|turn| &mut turn.prompt);
            for text in prompts.chain([&mut session.title, &mut session.branch]).flatten() {
                *text = redactor.text(text)?.into_inner();
            }
        }
        let Some(first) = parts.first() else {
            let none = || Error::NoConversation { name: name.into() };
            return Err(missing.pop().map_or_else(none, |id| Error::CheckpointMissing { id }));
        };
        let title = match &subject {
            Subject::Session => first.session.title.clone(),
            Subject::Commit(commit) => Some(redactor.text(&commit.subject())?.into_inner()),
            _ => first
                .turns()
                .find_map(|at| at.turn.prompt.as_deref())
                .map(|it| one_line(it, TITLE_WIDTH)),
        };
        Ok(Self { subject, parts, missing, title })
    }

    /// Says what it is, with no recorded text but an id: "Commit 1a2b3c4".
    pub fn name(&self) -> String {
        match &self.subject {
            Subject::Session => "Session".into(),
            Subject::Commit(commit) => format!("Commit {:.7}", commit.id),
            Subject::Checkpoint(id) => format!("Checkpoint {id}"),
            Subject::Step(id) => format!("Step {id:.12}"),
        }
    }

    /// Says what it is about, in recorded text: a title, a subject or the first prompt.
    pub fn title(&self) -> Option<&str> {
        self.title.as_deref()
    }
}

/// The turns that led to some checkpoints.
fn behind(index: &Index, checkpoints: &[CheckpointId]) -> Result<Vec<Part>> {
    let mut parts: Vec<Part> = Vec::new();
    for id in checkpoints {
        for session in index.sessions_in(id)? {
            if parts.iter().all(|part| part.session != session) {
                let led_to =
                    |turn: &Turn| turn.checkpoints.iter().any(|it| checkpoints.contains(it));
                parts.push(Part::new(index, session, led_to)?);
            }
        }
    }
    parts.retain(|part| !part.numbers.is_empty());
    parts.sort_by_key(|part| part.session.started_at);
    Ok(parts)
}

/// The turn in which a step was taken, if it was taken in one.
fn around(recorder: &Recorder, index: &Index, saved: &SavedStep) -> Result<Option<Part>> {
    let Some(id) = &saved.step.context.session_id else { return Ok(None) };
    let part = Part::new(index, recorder.indexed_session(index, id)?, |_| false)?;
    let number = recorder.turn_changes(&part.session, &part.outline)?.turn_of_step(saved);
    Ok(number.map(|number| Part { numbers: vec![number], ..part }))
}
