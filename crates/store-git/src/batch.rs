//! Changes to any number of checkpoints, as one commit.

use backtrail_checkpoint::backend::{self, Changes, ContentWriter, FileSet};
use backtrail_checkpoint::{CheckpointId, Error, Outcome, Result, WriteRequest};
use backtrail_git::{Commit, Kind, ObjectId, PrivateRepo};
use bstr::BString;
use jiff::Timestamp;

use crate::snapshot::MARKERS;
use crate::writer::Writer;
use crate::{Snapshot, message, tree};

/// What will become the next commit. Each checkpoint may be changed only once in it.
pub struct Batch<'a> {
    base: &'a Snapshot,
    writer: Writer<'a>,
    /// By their paths from the top.
    changes: Changes,
    messages: Vec<String>,
}

impl<'a> Batch<'a> {
    /// The caller holds the repository's write lock.
    pub(crate) fn new(repo: &'a PrivateRepo, base: &'a Snapshot) -> Result<Self> {
        let writer = Writer::new(repo, &base.reader).map_err(Error::backend)?;
        Ok(Self { base, writer, changes: Changes::new(), messages: Vec::new() })
    }

    /// The store without these changes.
    pub fn base(&self) -> &'a Snapshot {
        self.base
    }

    /// Adds a request. One that fails leaves the others as they are.
    pub fn write(&mut self, request: &WriteRequest) -> Result<Outcome> {
        self.change(request.checkpoint_id(), message::describe(request), |files, folder, writer| {
            backend::apply(request, files, folder, writer)
        })
    }

    /// Adds a purge marker.
    pub fn add_marker(&mut self, name: &str, mut bytes: &[u8]) -> Result<()> {
        let id = self.writer.put(bytes.len() as u64, &mut bytes)?;
        self.changes.insert(format!("{MARKERS}/{name}.json"), Some(id));
        self.messages.push(format!("Add purge marker {name}\n"));
        Ok(())
    }

    /// Adds what `edit` does to a checkpoint, given its files and its folder.
    pub(crate) fn change(
        &mut self,
        id: &CheckpointId,
        message: String,
        edit: impl FnOnce(&FileSet, &str, &mut dyn ContentWriter) -> Result<Changes>,
    ) -> Result<Outcome> {
        let folder = tree::folder(id);
        let earlier = self.changes.range(folder.clone()..).next();
        assert!(earlier.is_none_or(|(path, _)| !path.starts_with(&folder)), "{id} changed twice");
        let changes = edit(&self.base.files(id)?, &folder, &mut self.writer)?;
        if changes.is_empty() {
            return Ok(Outcome::Unchanged);
        }
        self.changes.extend(changes.into_iter().map(|(path, id)| (format!("{folder}{path}"), id)));
        self.messages.push(message);
        Ok(Outcome::Written)
    }

    /// Stores the commit, unless nothing has changed. No ref moves.
    pub(crate) fn commit(mut self, author: Option<&BString>) -> Result<Option<ObjectId>> {
        let message = match self.messages.len() {
            // The trees name the blob already, so it had been lost, and this mends the checkpoint.
            0 if self.writer.has_new_blob => {
                return self.writer.pack.finish().map(|_| None).map_err(Error::backend);
            }
            0 => return Ok(None),
            1 => self.messages.remove(0),
            count => format!("Copy {count} checkpoints\n"),
        };
        self.store(message, author).map(Some).map_err(Error::backend)
    }

    fn store(self, message: String, author: Option<&BString>) -> backtrail_git::Result<ObjectId> {
        let Self { base, writer: Writer { mut pack, .. }, changes, .. } = self;
        let tree = tree::apply(&mut base.reader.objects(), &mut pack, base.tree, &changes)?;
        let parents = Vec::from_iter(base.commit);
        let mut commit = Commit::new(tree, parents, Timestamp::now().as_second(), message.into());
        commit.author = author.cloned().unwrap_or(commit.author);
        let commit = pack.add(Kind::Commit, &commit.encode())?;
        pack.finish()?;
        Ok(commit)
    }
}
