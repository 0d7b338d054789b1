//! What the main conversation and a sidechain can both do.

use std::sync::{Arc, mpsc};

use backtrail_fs::random_uuid;
use backtrail_transcript::recovery::forget_usage;

use crate::blobs::Blobs;
use crate::disk::Job;
use crate::files::Thread;
use crate::guard::lock;
use crate::queue::last_prompt;
use crate::record::message::{Compaction, Marks, Preserved};
use crate::session::Session;
use crate::{Error, Message, Note, Pending, Removal, Result, Ticket};

/// One file of an open session.
#[derive(Clone)]
pub(crate) struct Writer {
    pub session: Arc<Session>,
    pub thread: Thread,
}

impl Writer {
    pub(crate) fn append(&self, messages: &[Message], is_history: bool) -> Result<Ticket> {
        self.session.add(|queue, now| queue.add_messages(&self.thread, messages, now, is_history))
    }

    pub(crate) fn note(&self, note: Note) -> Result<Ticket> {
        let worktree = match &note {
            Note::Worktree(worktree) if self.thread == Thread::Main => Some(worktree.clone()),
            _ => None,
        };
        let ticket = self.session.note(&self.thread, note.into_record()?)?;
        worktree.into_iter().for_each(|worktree| *lock(&self.session.worktree) = worktree);
        Ok(ticket)
    }

    pub(crate) fn compact(
        self,
        history: &[Message],
        keep: usize,
        summary: Message,
    ) -> Pending<Result<Vec<Message>>> {
        let kept = history[history.len().saturating_sub(keep)..].iter();
        let mut kept: Vec<_> = kept.filter(|it| !it.is_boundary()).cloned().collect();
        let last = history.last().cloned();
        Pending::new(move || {
            self.verify(kept.iter().chain([&summary]))?;
            let summary =
                summary.marked(Marks { is_compact_summary: Some(true), ..Marks::default() });
            self.session.add(|queue, now| {
                let chain = queue.chain(&self.thread);
                if !summary.is_talk() || chain.has(&summary) {
                    return Err(Error::InvalidRecord("must be a new message to be a summary"));
                } else if !chain.ends_with(last.as_ref()) {
                    return Err(Error::StaleHistory);
                }
                let is_segment = chain.is_segment(&kept);
                if !is_segment {
                    // A segment would lose what lies beside the chain, or bring back a gap.
                    kept.iter_mut().for_each(renew);
                }
                let ends = kept.first().zip(kept.last()).filter(|_| is_segment);
                let preserved_segment = ends.map(|(head, tail)| Preserved {
                    head: head.uuid(),
                    anchor: summary.uuid(),
                    tail: tail.uuid(),
                });
                let boundary = Message::boundary(Compaction {
                    summary_uuid: summary.uuid(),
                    preserved_segment,
                });
                kept.iter_mut().for_each(|message| forget_usage(message.json_mut()));
                let history: Vec<_> = [boundary, summary].into_iter().chain(kept).collect();
                queue.add_messages(&self.thread, &history, now, false).map(|_| history)
            })
        })
    }

    pub(crate) fn verify<'m>(&self, messages: impl IntoIterator<Item = &'m Message>) -> Result<()> {
        self.session.with_place(|place| match place.existing_dir() {
            Some(dir) => Blobs(dir).verify(messages),
            None => {
                messages.into_iter().try_for_each(|message| match message.attachments().first() {
                    Some(attachment) => {
                        Err(attachment.fault(Some(message), "is not this session's"))
                    }
                    None => Ok(()),
                })
            }
        })
    }

    pub(crate) fn remove(self, message: &Message) -> Pending<Result<Removal>> {
        let message = message.clone();
        Pending::new(move || {
            let (reply, outcome) = mpsc::channel();
            let queued = self.session.add(|queue, now| {
                let link = queue.chain(&self.thread).remove(&message)?;
                if link.is_some() && self.thread == Thread::Main && message.prompt().is_some() {
                    queue.add_job(Job::Remember(last_prompt("", now)));
                }
                let job = Job::Remove(self.thread.clone(), message.uuid().into(), reply);
                Ok(link.map(|link| (link, queue.add_job(job))))
            })?;
            let link = match queued {
                None => return Ok(Removal::NotFound),
                Some((_, false)) => return Ok(Removal::Removed),
                Some((link, true)) => link,
            };
            // If an earlier write fails, the removal stays queued behind it.
            let drained = self.session.write();
            let removal = outcome.try_recv().map_err(|_| drained.err().unwrap_or(Error::Closed))?;
            if matches!(removal, Ok(Removal::Kept) | Err(_)) {
                self.session.edit(|queue| {
                    queue.chain(&self.thread).restore(link, removal.is_ok());
                    Ok(())
                })?;
            }
            removal
        })
    }
}

/// Makes a message a new one with the same content, which hangs under the one before it.
fn renew(message: &mut Message) {
    if let Some(record) = message.json_mut().as_object_mut() {
        record.insert("uuid".into(), random_uuid().into());
        record.shift_remove("sourceToolAssistantUUID");
        record.shift_remove("timestamp");
    }
}
