//! Rebuilds the live conversation from a transcript that is a graph of messages.
//!
//! The last lines on disk are not the conversation: rewinds, retries, compaction and parallel
//! tools all leave records that must be dropped or put in order. Nothing here writes.
//!
//! ```
//! use backtrail_transcript::recovery::{Dialect, Loader};
//!
//! let file = br#"
//! {"type":"user","uuid":"a","parentUuid":null,"message":{"content":"Hello"}}
//! {"type":"assistant","uuid":"taken-back","parentUuid":"a","message":{"content":"Hm"}}
//! {"type":"assistant","uuid":"b","parentUuid":"a","message":{"content":"Hi"}}
//! "#;
//! let recovered = Loader::new(Dialect::Journal).load(&&file[..])?;
//! let uuids: Vec<_> = recovered.conversation.iter().map(|record| record.uuid()).collect();
//! assert_eq!(uuids, ["a", "b"]);
//! # std::io::Result::Ok(())
//! ```
//!
//! The file is read twice. The first pass builds an index with no content, and forgets what a
//! compaction has made unreachable; the second reads the survivors.

mod ahead;
mod compaction;
mod graph;
mod index;
mod leaf;
mod metadata;
mod model_view;
mod outline;
mod record;
mod replay;
mod validator;
mod walk;

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::panic::resume_unwind;
use std::path::Path;
use std::thread;

pub use self::compaction::Preserved;
use self::index::Index;
pub use self::index::{SightedMessage, Sighting};
pub use self::metadata::{Metadata, Worktree};
pub use self::model_view::{MissingResults, ModelView, unknown_result};
pub use self::outline::{Outline, Recovered};
pub use self::record::{Record, forget_usage};
pub use self::replay::{Place, Visit, parser, replay};
pub use self::validator::{Rejected, Validator};
use crate::field::fingerprint;
use crate::{FindingCode, Reopen};

/// The leaf that Claude Code notes after the first prompt that follows a rewind.
#[doc(hidden)]
pub const NIL_UUID: &str = "00000000-0000-0000-0000-000000000000";

/// Whose rules a transcript is read by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Dialect {
    /// The plain rules: the newest leaf wins, and a missing parent ends the conversation.
    Journal,
    /// Those by which Claude Code resumes a session.
    ///
    /// The leaf follows from the order of lines and from `last-prompt` notes, `preservedMessages`
    /// counts and snips do not, and a missing parent is bridged by a record of the five seconds
    /// before.
    ClaudeCode,
}

/// The end of the conversation that is wanted.
#[derive(Clone, Copy, Debug)]
enum End {
    Live,
    Leaf(u64),
    Agent(u64),
}

/// Says how to rebuild a conversation, and does it.
#[derive(Clone, Debug)]
pub struct Loader {
    dialect: Dialect,
    end: End,
    lists_leaves: bool,
    takes_shortcuts: bool,
    salvages: bool,
    stand_in: Option<&'static str>,
    validator: Option<Validator>,
}

impl Loader {
    /// Rebuilds the main conversation as it stands at the end of the file.
    pub fn new(dialect: Dialect) -> Self {
        Self {
            dialect,
            end: End::Live,
            lists_leaves: false,
            takes_shortcuts: true,
            salvages: true,
            stand_in: None,
            validator: None,
        }
    }

    /// Rebuilds the conversation that ends with one message instead.
    pub fn leaf(self, uuid: &str) -> Self {
        Self { end: End::Leaf(fingerprint(uuid)), ..self }
    }

    /// Rebuilds a subagent's conversation instead.
    pub fn agent(self, agent_id: &str) -> Self {
        Self { end: End::Agent(fingerprint(agent_id)), ..self }
    }

    /// Also fills [`Recovered::leaves`].
    pub fn all_leaves(self) -> Self {
        Self { lists_leaves: true, ..self }
    }

    /// Indexes the whole file, whatever compaction has dropped. The result is the same.
    pub fn without_shortcuts(self) -> Self {
        Self { takes_shortcuts: false, ..self }
    }

    /// Shows a validator each line that parses, and then the whole of what is loaded.
    ///
    /// If it refuses, the error has the kind [`ErrorKind::InvalidData`] and holds a [`Rejected`].
    pub fn validator(self, validator: Validator) -> Self {
        Self { validator: Some(validator), ..self }
    }

    /// Overlooks the records that do not open their line, as agents themselves do.
    #[doc(hidden)]
    pub fn without_salvage(self) -> Self {
        Self { salvages: false, ..self }
    }

    /// Names a type of record that stands in for any other, and so is a link in the chain.
    #[doc(hidden)]
    pub fn with_stand_in(self, kind: &'static str) -> Self {
        Self { stand_in: Some(kind), ..self }
    }

    /// Finds the conversation's records without holding any, for a caller that streams them.
    pub fn outline(&self, source: &dyn Reopen) -> io::Result<Outline> {
        self.outline_watched(source, &mut |_| {})
    }

    fn outline_watched(
        &self,
        source: &dyn Reopen,
        watch: &mut dyn FnMut(Sighting),
    ) -> io::Result<Outline> {
        let length = self.validator.as_ref().map_or(Ok(u64::MAX), |it| it.check_lines(source))?;
        let shortcuts = self.takes_shortcuts && !self.lists_leaves;
        let index = Index::read(self, source, length, shortcuts, watch)?;
        let length = index.length;
        match Outline::of(self, index) {
            (outline, true) => Ok(outline),
            _ => Ok(Outline::of(self, Index::read(self, source, length, false, &mut |_| {})?).0),
        }
    }

    /// Reads the conversation and folds the metadata. Damage is reported, and is no error.
    ///
    /// It is one if the source cannot be read, or is rewritten in the meantime.
    pub fn load(&self, source: &dyn Reopen) -> io::Result<Recovered> {
        self.finish(self.outline(source)?, source, VecDeque::new())
    }

    /// Does the same on two cores, with two readings of `source` at a time, and shows `watch` every
    /// record of the file in its order. It may hold up to 64 MiB of the file that does not survive.
    #[doc(hidden)]
    pub fn load_watched(
        &self,
        source: &(dyn Reopen + Sync),
        watch: &mut (dyn FnMut(Sighting) + Send),
    ) -> io::Result<Recovered> {
        thread::scope(|scope| {
            let index = || self.outline_watched(source, watch);
            let indexing = thread::Builder::new().spawn_scoped(scope, index)?;
            let ahead = ahead::read(source, || indexing.is_finished());
            let outline = indexing.join().unwrap_or_else(|panic| resume_unwind(panic));
            self.finish(outline?, source, ahead?)
        })
    }

    fn finish(
        &self,
        outline: Outline,
        source: &dyn Reopen,
        ahead: VecDeque<ahead::Parsed>,
    ) -> io::Result<Recovered> {
        let recovered = outline.load(source, ahead)?;
        self.validator.as_ref().map_or(Ok(()), |validator| validator.check_result(&recovered))?;
        Ok(recovered)
    }

    /// Does the same for a file. If that is missing or unreadable, the result is empty and has a
    /// finding that says which.
    pub fn load_file(&self, path: &Path) -> Recovered {
        self.load(&path.to_owned()).unwrap_or_else(|error| {
            let mut nothing = Recovered::default();
            let code = match error.kind() {
                ErrorKind::NotFound => FindingCode::MissingFile,
                _ => FindingCode::UnreadableFile,
            };
            nothing.findings.push_described(code, 0, &format!("{code}: {}", error.kind()));
            nothing
        })
    }
}
