//! A crash-safe conversation store for people who build agents.
//!
//! ```
//! use backtrail_journal::{Message, Options, Outcome, Start, Store};
//!
//! # let home = tempfile::tempdir().unwrap();
//! let store = Store::open(&home, ".")?;
//! let (journal, _) = store.start(Start::New, Options::new("my-agent")).wait()?;
//!
//! let turn = journal.begin_turn(&Message::user("Hello"))?;
//! journal.append(&Message::assistant("Hi! What shall we build?"))?;
//! turn.finish(Outcome::Completed).wait()?; // The turn is on the disk.
//! journal.close().wait()?;
//!
//! let (_, restored) = store.start(Start::Continue, Options::new("my-agent")).wait()?;
//! assert_eq!(restored.conversation[0].text(), "Hello");
//! # backtrail_journal::Result::Ok(())
//! ```
//!
//! A [`Store`] has the sessions of one workspace. It starts, lists and deletes them. A [`Journal`]
//! is one open session, which takes [`Message`]s and [`Note`]s, and [`Restored`] is what a stored
//! one hands back. The example `echo_agent` is a whole agent.
//!
//! This crate turns on `serde_json`'s feature `preserve_order`, so the objects in your own `Value`s
//! keep their keys in the order of insertion too.
//!
//! # Blocking and async code
//!
//! Appending never waits for the disk. What does wait returns a [`Pending`], on which blocking code
//! calls `.wait()` and async code uses `.await`. There is no runtime: an open session has one
//! thread that writes, and one more for each [`Sink`].
//!
//! # What is promised
//!
//! - What a flush has confirmed survives a crash at any later point. A [`Ticket`] tells how far a
//!   record has got.
//! - A session that is half created, forked or deleted is never listed or resumed.
//! - What could not be loaded again is refused when it is appended, and then nothing changes.
//! - No link is followed inside the store, and only its owner can read it.
//! - Content is stored as it is given. A [`Validator`] can keep credentials out.
//!
//! # Choosing and deleting a session
//!
//! A session is deleted at the revision that was listed, so one that has changed since is safe.
//!
//! ```
//! # use backtrail_journal::*;
//! # let home = tempfile::tempdir().unwrap();
//! # let store = Store::open(&home, ".")?;
//! # store.start(Start::New, Options::new("a")).wait()?.0.append(&Message::user("Hello"))?;
//! let listing = store.list(&Page::default()).wait();
//! let newest = &listing.sessions[0];
//! let fork = Start::Fork(newest.session_id.clone());
//! let (journal, restored) = store.start(fork, Options::new("my-agent")).wait()?;
//!
//! let deletion = store.delete(&newest.session_id, &newest.revision, &Cancel::default()).wait();
//! assert_eq!(deletion.status, DeleteStatus::Deleted);
//! # Result::Ok(())
//! ```

mod appender;
mod attachment;
mod blobs;
mod chain;
mod clock;
mod disk;
mod encode;
mod error;
#[doc(hidden)]
pub mod fault;
mod files;
mod fork;
mod guard;
mod id;
mod inventory;
mod journal;
#[doc(hidden)]
pub mod layout;
mod load;
mod message;
mod note;
mod options;
mod pending;
mod place;
mod provider;
mod queue;
mod record;
mod restored;
#[cfg(feature = "schemars")]
mod schemas;
mod session;
mod sidechain;
mod sink;
mod start;
mod store;
mod tail;
mod ticket;
mod tombstone;
mod turn;
mod worktree;
mod writer;

pub use attachment::Attachment;
pub use backtrail_transcript::recovery::{Metadata, MissingResults, Rejected, Validator};
pub use backtrail_transcript::{Finding, Findings, Usage};
pub use error::{Error, Result};
pub use id::SessionId;
pub use inventory::{
    Cancel, DeleteStatus, Deletion, ListStatus, ListedSession, Listing, Page, PageToken, Revision,
};
#[doc(hidden)]
pub use inventory::{Claim, Partition};
pub use journal::Journal;
pub use message::{Message, Part};
pub use note::Note;
pub use options::{Event, Options, Start};
pub use pending::Pending;
pub use provider::{Provider, Remedy};
pub use restored::{Agent, AgentChoice, Restored};
#[cfg(feature = "schemars")]
pub use schemas::stored_types;
pub use sidechain::Sidechain;
pub use sink::{Delivery, Sink, SinkError};
pub use store::Store;
pub use ticket::{Stage, Ticket};
pub use tombstone::Removal;
pub use turn::{Outcome, Turn};
pub use worktree::{Worktree, WorktreeOutcome};
