use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::{fmt, slice};

use crate::blobs::Blobs;
use crate::files::Thread;
use crate::guard::lock;
use crate::inventory::Partition;
use crate::session::Session;
use crate::start::prepare;
use crate::writer::Writer;
use crate::{
    Attachment, Message, Note, Options, Pending, Removal, Restored, Result, SessionId, Sidechain,
    Start, Ticket, Turn, id, worktree,
};

/// An open session, which no other process can open meanwhile.
///
/// A call that returns a [`Pending`] waits for the disk. No other does: what it adds is written
/// within 100 ms, and is safe from a loss of power after [`flush`](Self::flush) or
/// [`Turn::finish`]. A call that is refused changes nothing.
///
/// Clones share the session, and may be used from any thread. Dropping the last one closes it, but
/// only [`close`](Self::close) can return an error. A clone in the session's own listener, sink or
/// clock is never the last to go.
#[derive(Clone)]
pub struct Journal(Arc<Handle>);

struct Handle {
    partition: Partition,
    session: Mutex<Arc<Session>>,
    switching: Mutex<()>,
}

impl Drop for Handle {
    fn drop(&mut self) {
        lock(&self.session).abandon();
    }
}

impl Journal {
    pub(crate) fn start(
        partition: Partition,
        start: &Start,
        options: Options,
    ) -> Result<(Self, Restored)> {
        let (session, restored) = prepare(&partition, start, options, None)?.finish()?;
        let handle = Handle { partition, session: session.into(), switching: Mutex::default() };
        Ok((Self(handle.into()), restored))
    }

    fn session(&self) -> Arc<Session> {
        Arc::clone(&lock(&self.0.session))
    }

    fn writer(&self) -> Writer {
        Writer { session: self.session(), thread: Thread::Main }
    }

    /// Runs `work` later, and keeps the session open until then.
    fn later<T>(&self, work: impl FnOnce(Writer) -> T + Send + 'static) -> Pending<T> {
        let (journal, writer) = (self.clone(), self.writer());
        Pending::new(move || (work(writer), journal).0)
    }

    /// The id under which the session is listed and resumed.
    pub fn id(&self) -> SessionId {
        self.session().id.clone()
    }

    /// Where the transcript is, or will be after the first message. It is `None` if the session
    /// stores nothing.
    pub fn transcript_path(&self) -> Option<PathBuf> {
        self.session().path.clone()
    }

    /// Adds a user's message, and marks it as the start of a turn.
    pub fn begin_turn(&self, prompt: &Message) -> Result<Turn> {
        Turn::begin(self.writer(), prompt)
    }

    /// Adds a message after the last one. One that is stored already is skipped.
    pub fn append(&self, message: &Message) -> Result<Ticket> {
        self.writer().append(slice::from_ref(message), false)
    }

    /// Adds what is new in the agent's whole history, which may be passed again and again.
    ///
    /// The first new message follows the known one before it, so a history that was cut short and
    /// continued makes a new branch. A message that a compaction has dropped is never followed,
    /// and a new one cannot be put before one that is stored.
    ///
    /// ```
    /// # use backtrail_journal::*;
    /// # let home = tempfile::tempdir().unwrap();
    /// # let (journal, _) = Store::open(home.path(), ".")?.start(Start::New, Options::new("a")).wait()?;
    /// let mut history = vec![Message::user("Hello")];
    /// journal.submit(&history)?;
    /// history.push(Message::assistant("Hi"));
    /// let ticket = journal.submit(&history)?;
    /// journal.flush().wait()?;
    /// assert_eq!(ticket.stage(), Stage::Flushed);
    /// # Result::Ok(())
    /// ```
    pub fn submit(&self, history: &[Message]) -> Result<Ticket> {
        self.writer().append(history, true)
    }

    /// Makes the next message follow `message`, or with `None` begin the conversation anew.
    ///
    /// A resume finds the new branch once it has a user's or assistant's message. The old one stays
    /// in the file.
    pub fn rewind(&self, message: Option<&Message>) -> Result<()> {
        self.session().edit(|queue| queue.chain(&Thread::Main).rewind(message))
    }

    /// Adds metadata.
    pub fn note(&self, note: Note) -> Result<Ticket> {
        self.writer().note(note)
    }

    /// Replaces `history` with a summary and its last `keep` messages, and returns the new history:
    /// a boundary, the summary, and those. The old one stays in the file.
    ///
    /// It fails if the conversation has gone on since `history`, or if the end of that is not
    /// submitted. Go on with the returned messages: the kept ones have new ids unless they were
    /// stored one under the other.
    pub fn compact(
        &self,
        history: &[Message],
        keep: usize,
        summary: Message,
    ) -> Pending<Result<Vec<Message>>> {
        self.writer().compact(history, keep, summary)
    }

    /// Takes an orphaned message out of the file, such as the start of a reply that broke off.
    ///
    /// Nothing may follow it, so remove the last of several first.
    pub fn remove(&self, message: &Message) -> Pending<Result<Removal>> {
        self.writer().remove(message)
    }

    /// Opens the conversation of a subagent, and loads what it holds. The id has the form of a
    /// [`SessionId`].
    pub fn sidechain(&self, agent_id: &str) -> Pending<Result<(Sidechain, Restored)>> {
        let agent = agent_id.to_owned();
        self.later(move |writer| {
            id::check(&agent)?;
            Sidechain::open(Writer { thread: Thread::Side(agent), ..writer })
        })
    }

    /// Stores a file's content for [`Message::user_parts`]. `name` is what to show, and no path.
    ///
    /// A session holds up to 512 MiB of distinct content. What no message refers to is removed at
    /// the next resume.
    ///
    /// ```
    /// # use backtrail_journal::*;
    /// # let home = tempfile::tempdir().unwrap();
    /// # let (journal, _) = Store::open(home.path(), ".")?.start(Start::New, Options::new("a")).wait()?;
    /// let notes = journal.import("notes.txt", b"Buy milk".to_vec()).wait()?;
    /// let parts = [Part::Text("Do this".into()), Part::Attachment(notes.clone())];
    /// journal.append(&Message::user_parts(parts))?;
    /// assert_eq!(journal.read(&notes).wait()?, b"Buy milk");
    /// # Result::Ok(())
    /// ```
    pub fn import(&self, name: &str, content: Vec<u8>) -> Pending<Result<Attachment>> {
        let name = name.to_owned();
        self.later(move |Writer { session, .. }| {
            let (attachment, _alone) =
                (Attachment::describe(&name, &content)?, lock(&session.importing));
            session.with_place(|place| {
                Blobs(place.dir()?).store(&attachment, &content, &session.encoder)
            })?;
            session.edit(|queue| {
                Ok(queue.attachments.insert(attachment.id().into(), attachment.clone()))
            })?;
            Ok(attachment)
        })
    }

    /// Reads an attachment, having checked its size and digest.
    pub fn read(&self, attachment: &Attachment) -> Pending<Result<Vec<u8>>> {
        let attachment = attachment.clone();
        self.later(move |it| {
            it.session.with_place(|place| Blobs(place.dir()?).read(&attachment, None))
        })
    }

    /// Checks every attachment of `messages`. Do this before building a request from them.
    pub fn verify(&self, messages: &[Message]) -> Pending<Result<()>> {
        let plain = |message: &&Message| matches!(message.check_blocks(), Ok(false));
        let messages: Vec<_> = messages.iter().filter(|it| !plain(it)).cloned().collect();
        self.later(move |writer| writer.verify(&messages))
    }

    /// Writes all that is queued, for sidechains too, and waits until the disk has it.
    ///
    /// After a failed write the records stay queued, so this can be tried again.
    pub fn flush(&self) -> Pending<Result<()>> {
        self.later(|writer| writer.session.flush())
    }

    /// Waits until the sinks have been sent all that is queued. Closing does not.
    pub fn flush_sinks(&self) -> Pending<Result<()>> {
        self.later(|writer| writer.session.outboxes.iter().try_for_each(|outbox| outbox.settle()))
    }

    /// Moves this journal and its clones to another session, and closes the present one. After an
    /// error they are where they were.
    ///
    /// The agent is first taken out of its work tree. Turns and sidechains stay with their session.
    pub fn switch(&self, start: Start, options: Options) -> Pending<Result<Restored>> {
        let journal = self.clone();
        Pending::new(move || {
            let (_alone, old) = (lock(&journal.0.switching), journal.session());
            old.flush()?;
            let prepared = prepare(&journal.0.partition, &start, options, Some(&old))?;
            let left = lock(&old.worktree).clone();
            left.iter().for_each(|left| _ = worktree::enter(&left.original_dir, &old.options));
            let (session, mut restored) = prepared.finish().inspect_err(|_| {
                left.iter().for_each(|left| _ = worktree::enter(&left.path, &old.options));
            })?;
            *lock(&journal.0.session) = session;
            old.abandon();
            restored.drop_caches = true;
            Ok(restored)
        })
    }

    /// Flushes, puts the title and the other state at the end of the file, and lets go of the
    /// session. Nothing more is sent to a sink, and later calls fail with
    /// [`Closed`](crate::Error::Closed).
    ///
    /// After a failed write the session stays locked, and this can be tried again. After a failed
    /// sync it is let go, and a resume shows what the file has.
    pub fn close(&self) -> Pending<Result<()>> {
        self.later(|writer| writer.session.close())
    }
}

impl fmt::Debug for Journal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Journal").field("id", &self.id()).finish_non_exhaustive()
    }
}
