use std::{fmt, slice};

use backtrail_fs::Access;

use crate::load::load;
use crate::start::tidy;
use crate::writer::Writer;
use crate::{Message, Note, Pending, Removal, Restored, Result, Ticket};

/// The conversation of a subagent, in a file of its own that can be resumed alone.
///
/// It may repeat messages of the main conversation. It is flushed and closed with its
/// [`Journal`](crate::Journal), whose methods of the same names say what these do.
#[derive(Clone)]
pub struct Sidechain(Writer);

impl Sidechain {
    pub(crate) fn open(writer: Writer) -> Result<(Self, Restored)> {
        let Writer { session, thread } = &writer;
        let restored = session.with_files(|disk, dir| {
            let Some(dir) = dir.filter(|dir| !matches!(thread.find(dir, Access::Read), Ok(None)))
            else {
                return Ok(Restored::default());
            };
            let mut loaded = load(dir, thread, &session.options)?;
            tidy(dir, thread, &loaded)?;
            let restored = Restored::of(&mut loaded);
            session.outboxes.iter().for_each(|outbox| outbox.skip(&loaded.chain));
            disk.adopt(thread.clone());
            session.edit(|queue| {
                // One that is open already knows more than its file.
                if !queue.chains.contains_key(thread) {
                    queue.adopt(thread.clone(), loaded.chain);
                }
                Ok(restored)
            })
        })?;
        Ok((Self(writer), restored))
    }

    /// Adds a message.
    pub fn append(&self, message: &Message) -> Result<Ticket> {
        self.0.append(slice::from_ref(message), false)
    }

    /// Adds what is new in the subagent's whole history.
    pub fn submit(&self, history: &[Message]) -> Result<Ticket> {
        self.0.append(history, true)
    }

    /// Adds metadata, under the subagent's id.
    pub fn note(&self, note: Note) -> Result<Ticket> {
        self.0.note(note)
    }

    /// Replaces `history` with a summary and its last `keep` messages.
    pub fn compact(
        &self,
        history: &[Message],
        keep: usize,
        summary: Message,
    ) -> Pending<Result<Vec<Message>>> {
        self.0.clone().compact(history, keep, summary)
    }

    /// Takes an orphaned message out of the file.
    pub fn remove(&self, message: &Message) -> Pending<Result<Removal>> {
        self.0.clone().remove(message)
    }
}

impl fmt::Debug for Sidechain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let agent = self.0.thread.agent().unwrap_or_default();
        f.debug_struct("Sidechain").field("agent_id", &agent).finish_non_exhaustive()
    }
}
