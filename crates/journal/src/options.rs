//! How a session is started.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};
use std::{fmt, io};

use backtrail_transcript::recovery::Validator;

use serde_json::{Map, Value};

use crate::clock::Clock;
use crate::guard::contained;
use crate::record::fields;
use crate::record::line::Labels;
use crate::{Error, Provider, SessionId, Sink, Worktree};

pub(crate) type Enter = dyn Fn(&Path) -> io::Result<()> + Send + Sync;
pub(crate) type SharedSink = Arc<Mutex<dyn Sink>>;

/// Which session to start.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Start {
    /// A new one.
    New,
    /// The one that was written to last.
    Continue,
    /// This one.
    Resume(SessionId),
    /// A new one, which begins as a copy of this one's conversation.
    Fork(SessionId),
}

/// Something that happened while no call was there to return it.
#[derive(Debug)]
#[non_exhaustive]
pub enum Event {
    /// A write in the background failed. The records stay queued, and the next flush tries again.
    WriteFailed(Error),
    /// A session that was dropped or switched away from could not be closed, and its last records
    /// may be lost.
    CloseFailed(Error),
    /// The observer did not take a message. The session goes on.
    ObserverFailed(Error),
    /// The required sink did not take a message, and is sent no more. Shut down gracefully, and do
    /// not offer to resume from the remote copy. This comes at most once.
    ContinuityLost(Error),
    /// The session was closed while this many messages were waiting for a sink.
    Unsent(usize),
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (what, error) = match self {
            Self::WriteFailed(error) => ("the session is not being saved", error),
            Self::CloseFailed(error) => ("the end of the session may be lost", error),
            Self::ObserverFailed(error) => ("the observer has missed a message", error),
            Self::ContinuityLost(error) => ("the remote copy can no longer be resumed", error),
            Self::Unsent(count) => return write!(f, "messages that were not sent: {count}"),
        };
        write!(f, "{what}: {}", backtrail_fs::describe(error))
    }
}

/// The settings of a session. All but the agent's name are optional.
#[derive(Clone)]
#[must_use]
pub struct Options {
    pub(crate) id: Option<SessionId>,
    pub(crate) entrypoint: String,
    pub(crate) cwd: Option<PathBuf>,
    /// The [`Labels`], in the order in which they were given.
    pub(crate) labels: Map<String, Value>,
    pub(crate) provider: Option<Provider>,
    pub(crate) validator: Option<Validator>,
    pub(crate) clock: Clock,
    pub(crate) observer: Option<SharedSink>,
    pub(crate) required: Option<SharedSink>,
    pub(crate) worktree: Option<Worktree>,
    pub(crate) enter: Option<Arc<Enter>>,
    on_event: Option<Arc<dyn Fn(Event) + Send + Sync>>,
    persists: bool,
    retains: bool,
    keeps_prompts: bool,
    is_unrecorded_test: bool,
}

impl Options {
    /// Takes the name of the program, which each message carries as `entrypoint`.
    pub fn new(entrypoint: &str) -> Self {
        Self {
            id: None,
            entrypoint: entrypoint.into(),
            cwd: None,
            labels: Map::new(),
            provider: None,
            validator: None,
            clock: Clock::default(),
            observer: None,
            required: None,
            worktree: None,
            enter: None,
            on_event: None,
            persists: true,
            retains: true,
            keeps_prompts: true,
            is_unrecorded_test: false,
        }
    }

    /// Names a new session or a fork, in place of a random id.
    ///
    /// A resumed session stamps its new records with this id, and is still listed under its own.
    pub fn id(self, id: SessionId) -> Self {
        Self { id: Some(id), ..self }
    }

    /// Stamps each message with the program's version.
    pub fn version(self, version: &str) -> Self {
        self.labelled(Labels { version: Some(version), ..Labels::default() })
    }

    /// Stamps each message with a working directory other than the workspace.
    pub fn cwd(self, cwd: &Path) -> Self {
        Self { cwd: Some(cwd.into()), ..self }
    }

    /// Stamps each message with the git branch.
    pub fn git_branch(self, branch: &str) -> Self {
        self.labelled(Labels { git_branch: Some(branch), ..Labels::default() })
    }

    /// Stamps each message with the kind of user.
    pub fn user_type(self, kind: &str) -> Self {
        self.labelled(Labels { user_type: Some(kind), ..Labels::default() })
    }

    /// Stamps each message with a short name for the session.
    pub fn slug(self, slug: &str) -> Self {
        self.labelled(Labels { slug: Some(slug), ..Labels::default() })
    }

    fn labelled(mut self, labels: Labels) -> Self {
        self.labels.extend(fields(labels));
        self
    }

    /// Binds every record to a provider. Only a session with the same binding can be resumed.
    pub fn provider(self, provider: Provider) -> Self {
        Self { provider: Some(provider), ..self }
    }

    /// Puts every line that is written or loaded to a validator, which must not call the journal.
    pub fn validator(self, validator: Validator) -> Self {
        Self { validator: Some(validator), ..self }
    }

    /// Takes the time from `now`. If that panics, gives the epoch or is entered again by its own
    /// append, the system's time is used.
    pub fn clock(self, now: impl Fn() -> SystemTime + Send + Sync + 'static) -> Self {
        Self { clock: Clock::new(now), ..self }
    }

    /// Sends every message to a sink whose failures do not matter to the session.
    pub fn observer(self, sink: impl Sink) -> Self {
        Self { observer: Some(Arc::new(Mutex::new(sink))), ..self }
    }

    /// Sends the main conversation to a sink that must have all of it.
    pub fn required_sink(self, sink: impl Sink) -> Self {
        Self { required: Some(Arc::new(Mutex::new(sink))), ..self }
    }

    /// Hears of what goes wrong in the background. It may be called on any thread.
    pub fn on_event(self, listener: impl Fn(Event) + Send + Sync + 'static) -> Self {
        Self { on_event: Some(Arc::new(listener)), ..self }
    }

    /// Says that this launch runs in a work tree, which wins over one that the session had saved.
    pub fn worktree(self, worktree: Worktree) -> Self {
        Self { worktree: Some(worktree), ..self }
    }

    /// Lets the journal take the agent into a saved work tree, and out of it at a switch.
    ///
    /// For most agents this is `|path| std::env::set_current_dir(path)`.
    pub fn enter_directory(
        self,
        enter: impl Fn(&Path) -> io::Result<()> + Send + Sync + 'static,
    ) -> Self {
        Self { enter: Some(Arc::new(enter)), ..self }
    }

    /// With `false`, nothing is stored or sent.
    pub fn persist(self, persists: bool) -> Self {
        Self { persists, ..self }
    }

    /// With zero, nothing is stored or sent. The journal itself deletes nothing by age.
    pub fn retention(self, retention: Duration) -> Self {
        Self { retains: !retention.is_zero(), ..self }
    }

    /// With `false`, nothing is stored or sent.
    pub fn prompt_history(self, keeps_prompts: bool) -> Self {
        Self { keeps_prompts, ..self }
    }

    /// Declares a test run, in which nothing is stored or sent unless it `opts_in`.
    pub fn test_run(self, opts_in: bool) -> Self {
        Self { is_unrecorded_test: !opts_in, ..self }
    }

    pub(crate) fn is_persistent(&self) -> bool {
        self.persists && self.retains && self.keeps_prompts && !self.is_unrecorded_test
    }

    pub(crate) fn report(&self, event: Event) {
        contained(|| self.on_event.as_ref().map(|listener| listener(event)));
    }
}

impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut options = f.debug_struct("Options");
        options.field("id", &self.id).field("entrypoint", &self.entrypoint);
        options.field("cwd", &self.cwd).field("labels", &self.labels).finish_non_exhaustive()
    }
}
