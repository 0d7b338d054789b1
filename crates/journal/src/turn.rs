use crate::record::message::Marks;
use crate::record::note::{Noted, TurnResult, TurnStatus};
use crate::writer::Writer;
use crate::{Error, Message, Pending, Result};

/// A turn that has begun. One that is dropped has no result, as after a crash.
#[must_use = "a turn is stored as finished only by `finish`"]
pub struct Turn {
    writer: Writer,
    id: String,
}

/// How a turn ended.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// The model had its last word.
    Completed,
    /// The user stopped it.
    Interrupted,
    /// It failed, for this reason.
    Failed(String),
}

impl Turn {
    pub(crate) fn begin(writer: Writer, prompt: &Message) -> Result<Self> {
        let given = prompt.json()["turnId"].as_str().map(str::to_owned);
        let id = given.unwrap_or_else(backtrail_fs::random_uuid);
        let prompt = [prompt.clone().marked(Marks { turn_id: Some(&id), ..Marks::default() })];
        writer.session.add(|queue, now| {
            if prompt[0].kind() != "user" || queue.chain(&writer.thread).has(&prompt[0]) {
                return Err(Error::InvalidRecord("must be a new user message to begin a turn"));
            }
            queue.add_messages(&writer.thread, &prompt, now, false)
        })?;
        Ok(Self { writer, id })
    }

    /// Its id, which the prompt and the result carry as `turnId`.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Stores its one result, and flushes. After an error the turn must not be reported as stored.
    ///
    /// A reason for failure that the validator rejects is stored as `[withheld]`.
    pub fn finish(self, outcome: Outcome) -> Pending<Result<()>> {
        Pending::new(move || {
            let Self { writer: Writer { session, thread }, id } = self;
            let (status, detail) = match outcome {
                Outcome::Completed => (TurnStatus::Completed, None),
                Outcome::Interrupted => (TurnStatus::Interrupted, None),
                Outcome::Failed(detail) => (TurnStatus::Failed, Some(detail)),
            };
            let note = |detail: Option<&str>| {
                let result = TurnResult { turn_id: &id, status, detail };
                session.note(&thread, Noted::TurnResult(result).into())
            };
            let noted = match note(detail.as_deref()) {
                // A provider's error often repeats the key.
                Err(Error::Rejected(_)) if detail.is_some() => note(Some("[withheld]")),
                noted => noted,
            };
            let stored = noted.and(session.flush());
            stored.map_err(|source| Error::Finalisation { turn: id, source: source.into() })
        })
    }
}

impl std::fmt::Debug for Turn {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Turn").field("id", &self.id).finish_non_exhaustive()
    }
}
