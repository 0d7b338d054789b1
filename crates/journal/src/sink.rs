//! Sends messages to the caller's remote copies, each from a thread of its own.

use std::collections::{HashSet, VecDeque};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError};
use std::thread::{self, ThreadId};

use backtrail_transcript::field::fingerprint;

use crate::chain::Chain;
use crate::guard::{contained, lock};
use crate::options::SharedSink;
use crate::ticket::Unacknowledged;
use crate::{Error, Event, Message, Options, Result, SessionId};

/// Why a sink did not take a message.
pub type SinkError = Box<dyn std::error::Error + Send + Sync>;

/// A remote copy of a session. The journal itself opens no connection.
///
/// ```
/// # use backtrail_journal::{Delivery, Options, Sink, SinkError};
/// struct Channel(std::sync::mpsc::Sender<String>);
///
/// impl Sink for Channel {
///     fn send(&mut self, delivery: &Delivery) -> Result<(), SinkError> {
///         Ok(self.0.send(delivery.message.json().to_string())?)
///     }
/// }
/// let options = Options::new("my-agent").observer(Channel(std::sync::mpsc::channel().0));
/// ```
pub trait Sink: Send + 'static {
    /// Stores one message, and returns once the other side has acknowledged it.
    ///
    /// It may block, since no append waits for it. An error is final, so retry in here.
    fn send(&mut self, delivery: &Delivery) -> std::result::Result<(), SinkError>;
}

/// One message for a sink, which never gets an id twice in a session.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Delivery {
    /// The session.
    pub session_id: SessionId,
    /// The message as it is stored, with its parent and stamp.
    pub message: Message,
    /// The id of the last message that this sink took, or else of the one that the session was
    /// resumed at.
    pub previous: Option<String>,
    /// The sidechain that it belongs to, if any.
    pub agent_id: Option<String>,
    /// Whether it is the boundary of a compaction. Its `compactMetadata` says what is kept.
    pub is_compaction: bool,
}

/// The queue of one sink.
pub(crate) struct Outbox {
    is_required: bool,
    state: Mutex<State>,
    changed: Condvar,
    sender: OnceLock<ThreadId>,
}

#[derive(Default)]
struct State {
    waiting: VecDeque<(Delivery, Unacknowledged)>,
    /// The fingerprints of all that has been put in the queue.
    seen: HashSet<u64>,
    is_sending: bool,
    is_held: bool,
    is_closed: bool,
    /// The message that a required sink refused.
    lost_at: Option<String>,
}

impl Outbox {
    /// Starts one for each sink in `options`. What `stored` has was sent by an earlier writer.
    pub(crate) fn start_all(options: &Options, stored: &Chain) -> std::io::Result<Vec<Arc<Self>>> {
        let mut outboxes = Vec::<Arc<Self>>::new();
        for (sink, is_required) in [(&options.observer, false), (&options.required, true)] {
            let Some(sink) = sink.clone() else { continue };
            let state = State { seen: stored.ids().collect(), is_held: true, ..State::default() };
            let outbox = Arc::new(Self {
                is_required,
                state: state.into(),
                changed: Condvar::new(),
                sender: OnceLock::new(),
            });
            let (shared, options) = (Arc::clone(&outbox), options.clone());
            let previous = stored.cursor().map(str::to_owned);
            let work = move || shared.run(&sink, previous, &options);
            if let Err(error) = thread::Builder::new().name("journal-sink".into()).spawn(work) {
                outboxes.iter().for_each(|outbox| _ = outbox.close());
                return Err(error);
            }
            outboxes.push(outbox);
        }
        Ok(outboxes)
    }

    /// Queues a message unless this sink has had it or does not want it, and says which.
    pub(crate) fn offer(&self, delivery: &Delivery, count: &Unacknowledged) -> bool {
        let mut state = lock(&self.state);
        let is_wanted = !self.is_required || delivery.agent_id.is_none();
        if !is_wanted || !state.seen.insert(fingerprint(delivery.message.uuid())) {
            return false;
        }
        count.fetch_add(1, SeqCst);
        if state.lost_at.is_none() {
            state.waiting.push_back((delivery.clone(), Arc::clone(count)));
            self.changed.notify_all();
        }
        true
    }

    /// Notes messages that an earlier writer has sent.
    pub(crate) fn skip(&self, stored: &Chain) {
        if !self.is_required {
            lock(&self.state).seen.extend(stored.ids());
        }
    }

    /// Lets sending begin, now that the session is real.
    pub(crate) fn release(&self) {
        lock(&self.state).is_held = false;
        self.changed.notify_all();
    }

    /// Waits until nothing is left to send.
    pub(crate) fn settle(&self) -> Result<()> {
        // A listener runs on the sender's thread, which cannot wait for itself.
        let is_sender = self.sender.get() == Some(&thread::current().id());
        let is_busy =
            |it: &mut State| !is_sender && (it.is_sending || !it.is_held && !it.waiting.is_empty());
        let state = self.changed.wait_while(lock(&self.state), is_busy);
        let state = state.unwrap_or_else(PoisonError::into_inner);
        match &state.lost_at {
            Some(uuid) => Err(Error::ContinuityLost { uuid: uuid.clone() }),
            None if state.is_closed => Err(Error::Closed),
            None => Ok(()),
        }
    }

    /// Starts no further send, and returns how many were waiting.
    pub(crate) fn close(&self) -> usize {
        let mut state = lock(&self.state);
        state.is_closed = true;
        self.changed.notify_all();
        let unsent = state.waiting.drain(..).count();
        if state.is_held { 0 } else { unsent }
    }

    fn run(&self, sink: &SharedSink, mut previous: Option<String>, options: &Options) {
        self.sender.get_or_init(|| thread::current().id());
        while let Some((mut delivery, count)) = self.next() {
            delivery.previous.clone_from(&previous);
            let uuid = delivery.message.uuid().to_owned();
            let sent = contained(|| lock(sink).send(&delivery));
            match sent.unwrap_or_else(|| Err("the sink panicked".into())) {
                Ok(()) => {
                    count.fetch_sub(1, SeqCst);
                    previous = Some(uuid);
                }
                Err(source) if self.is_required => {
                    let mut state = lock(&self.state);
                    state.lost_at = Some(uuid.clone());
                    state.waiting.clear();
                    drop(state);
                    options.report(Event::ContinuityLost(Error::Sink { uuid, source }));
                }
                Err(source) => options.report(Event::ObserverFailed(Error::Sink { uuid, source })),
            }
        }
    }

    fn next(&self) -> Option<(Delivery, Unacknowledged)> {
        let mut state = lock(&self.state);
        state.is_sending = false;
        self.changed.notify_all();
        let is_idle = |it: &mut State| !it.is_closed && (it.is_held || it.waiting.is_empty());
        let mut state =
            self.changed.wait_while(state, is_idle).unwrap_or_else(PoisonError::into_inner);
        let next = state.waiting.pop_front();
        state.is_sending = next.is_some();
        next
    }
}
