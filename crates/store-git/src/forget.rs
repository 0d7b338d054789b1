//! Rewriting the store's history without one session.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use backtrail_checkpoint::backend::{self, FileSet};
use backtrail_checkpoint::{CheckpointId, Error, Result, SessionId};
use backtrail_git::{Kind, Mode, ObjectId, PrivateRepo};

use crate::reader::Reader;
use crate::writer::Writer;
use crate::{message, tree};

/// How many folders lie between the top tree and a checkpoint's files.
const DEPTH: usize = 2;

/// Makes the new history in one pack. No ref moves.
pub(crate) struct Rewriter<'a> {
    session: &'a SessionId,
    reader: &'a Arc<Reader>,
    writer: Writer<'a>,
    /// What each folder has become, by its name and content. Most commits change only one.
    folders: HashMap<(String, ObjectId), ObjectId>,
    changed: BTreeSet<CheckpointId>,
}

impl<'a> Rewriter<'a> {
    pub(crate) fn new(
        repo: &'a PrivateRepo,
        reader: &'a Arc<Reader>,
        session: &'a SessionId,
    ) -> Result<Self> {
        let writer = Writer::new(repo, reader).map_err(Error::backend)?;
        Ok(Self { session, reader, writer, folders: HashMap::new(), changed: BTreeSet::new() })
    }

    /// Rewrites `commits`, parents first, and returns the last with the checkpoints that changed.
    pub(crate) fn run(
        mut self,
        commits: &[ObjectId],
    ) -> Result<(Option<ObjectId>, Vec<CheckpointId>)> {
        let mut rewritten = HashMap::new();
        for id in commits {
            let old = self.reader.objects().commit(*id).map_err(Error::backend)?;
            let mut new = old.clone();
            new.tree = self.folder(String::new(), 0, old.tree)?;
            new.message = message::without(self.session, &old.message).into();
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
        let paths =
            tree::files_below(&mut self.reader.objects(), folder).map_err(Error::backend)?;
        let files = FileSet::new(id.clone(), paths, self.reader.clone());
        let place = format!("{}/", tree::folder(&id));
        let changes = backend::forget(self.session, &files, &place, &mut self.writer)?;
        if changes.is_empty() {
            return Ok(folder);
        }
        self.changed.insert(id);
        let (mut objects, pack) = (self.reader.objects(), &mut self.writer.pack);
        tree::apply(&mut objects, pack, Some(folder), "", &changes).map_err(Error::backend)
    }
}
