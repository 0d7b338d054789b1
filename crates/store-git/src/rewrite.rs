//! Rewriting a store's whole history.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use backtrail_checkpoint::backend::{Changes, ContentWriter, FileSet};
use backtrail_checkpoint::{CheckpointId, Error, Result, SessionId};
use backtrail_git::{Kind, Mode, ObjectId, PrivateRepo};

use crate::reader::Reader;
use crate::writer::Writer;
use crate::{Snapshot, message, tree};

/// Says how one version of a checkpoint changes, given its files and its folder.
pub type Edit<'a> = dyn FnMut(&FileSet, &str, &mut dyn ContentWriter) -> Result<Changes> + 'a;

/// How many folders lie between the top tree and a checkpoint's files.
const DEPTH: usize = 2;

/// Makes the new history in one pack. No ref moves.
pub(crate) struct Rewriter<'a, 'e> {
    edit: &'a mut Edit<'e>,
    /// A session that the commits' messages are not to name.
    unnamed: Option<&'a SessionId>,
    tip: Option<ObjectId>,
    reader: &'a Arc<Reader>,
    writer: Writer<'a>,
    /// What each folder has become, by its name and content. Most commits change only one.
    folders: HashMap<(String, ObjectId), ObjectId>,
    changed: BTreeSet<CheckpointId>,
}

impl<'a, 'e> Rewriter<'a, 'e> {
    pub(crate) fn new(
        repo: &'a PrivateRepo,
        base: &'a Snapshot,
        edit: &'a mut Edit<'e>,
        unnamed: Option<&'a SessionId>,
    ) -> Result<Self> {
        let (reader, tip) = (&base.reader, base.commit);
        let writer = Writer::new(repo, reader).map_err(Error::backend)?;
        let (folders, changed) = Default::default();
        Ok(Self { edit, unnamed, tip, reader, writer, folders, changed })
    }

    /// Returns the new tip, if there is one, with the checkpoints that changed.
    pub(crate) fn run(mut self) -> Result<(Option<ObjectId>, Vec<CheckpointId>)> {
        let commits = self.tip.map(|tip| self.reader.history(tip)).transpose()?.unwrap_or_default();
        let mut rewritten = HashMap::new();
        for id in &commits {
            let old = self.reader.objects().commit(*id).map_err(Error::backend)?;
            let mut new = old.clone();
            new.tree = self.folder(String::new(), 0, old.tree)?;
            if let Some(session) = self.unnamed {
                new.message = message::without(session, &old.message).into();
            }
            for parent in &mut new.parents {
                *parent = rewritten.get(parent).copied().unwrap_or(*parent);
            }
            if new != old {
                let new = self.writer.pack.add(Kind::Commit, &new.encode());
                rewritten.insert(*id, new.map_err(Error::backend)?);
            }
        }
        let tip = commits.last().and_then(|tip| rewritten.get(tip).copied());
        self.writer.pack.finish().map_err(Error::backend)?;
        Ok((tip, self.changed.into_iter().collect()))
    }

    /// Rewrites a tree. Its `name` is the names of the folders down to it, joined.
    fn folder(&mut self, name: String, depth: usize, id: ObjectId) -> Result<ObjectId> {
        let key = (name, id);
        if let Some(known) = self.folders.get(&key) {
            return Ok(*known);
        }
        let new = match (depth, key.0.parse()) {
            (DEPTH, Ok(checkpoint)) => self.checkpoint(checkpoint, id)?,
            (DEPTH, Err(_)) => id,
            _ => {
                let old = self.reader.objects().tree(id).map_err(Error::backend)?;
                let mut new = old.clone();
                for entry in new.entries.iter_mut().filter(|entry| entry.mode == Mode::Tree) {
                    entry.id =
                        self.folder(format!("{}{}", key.0, entry.name), depth + 1, entry.id)?;
                }
                match new == old {
                    true => id,
                    false => {
                        self.writer.pack.add(Kind::Tree, &new.encode()).map_err(Error::backend)?
                    }
                }
            }
        };
        self.folders.insert(key, new);
        Ok(new)
    }

    fn checkpoint(&mut self, id: CheckpointId, folder: ObjectId) -> Result<ObjectId> {
        let files = match tree::files(self.reader, &id, Some(folder)) {
            // No reader opens it, and it must not stand in the way of cleaning the others.
            Err(Error::Oversized { .. }) => return Ok(folder),
            files => files?,
        };
        let changes = (self.edit)(&files, &tree::folder(&id), &mut self.writer)?;
        if changes.is_empty() {
            return Ok(folder);
        }
        self.changed.insert(id);
        let (mut objects, pack) = (self.reader.objects(), &mut self.writer.pack);
        tree::apply(&mut objects, pack, Some(folder), &changes).map_err(Error::backend)
    }
}
