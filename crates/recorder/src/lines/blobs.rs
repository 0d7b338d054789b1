//! Reads versions of files, whether the steps or the user's repository holds them.

use std::collections::HashMap;
use std::io::Read as _;
use std::rc::Rc;

use backtrail_attribution::Text;
use backtrail_git::{Change, Commit, Kind, Mode, ObjectFormat, ObjectId, ObjectReader, Tree};
use bstr::ByteSlice as _;

use crate::{Recorder, Result};

/// A larger file is known by its id alone.
pub(crate) const MAX_TEXT: u64 = 32 << 20;
/// What has been read is forgotten beyond this many lines and tree entries.
const MAX_CACHED: usize = 1 << 19;

/// Where to look first. Each costs a process once it is used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Store {
    Steps,
    Repo,
}

pub(crate) struct Blobs {
    steps: ObjectReader,
    repo: ObjectReader,
    format: ObjectFormat,
    /// Files of the work tree that no store may hold.
    given: HashMap<ObjectId, Vec<u8>>,
    texts: HashMap<ObjectId, Rc<Text>>,
    trees: HashMap<ObjectId, Rc<Tree>>,
    commits: HashMap<ObjectId, Rc<Commit>>,
    cached: usize,
}

impl Blobs {
    pub(crate) fn new(recorder: &Recorder) -> Self {
        Self {
            steps: recorder.steps().objects(),
            repo: recorder.repo().local_objects(),
            format: recorder.repo().object_format(),
            given: HashMap::new(),
            texts: HashMap::new(),
            trees: HashMap::new(),
            commits: HashMap::new(),
            cached: 0,
        }
    }

    /// Makes some bytes readable by their id.
    pub(crate) fn give(&mut self, content: Vec<u8>) -> ObjectId {
        let id = self.format.hash(Kind::Blob, &content);
        self.given.insert(id, content);
        id
    }

    /// Reads a blob, unless it is gone. One that is too large stands for itself as a binary file.
    pub(crate) fn content(&mut self, id: ObjectId, first: Store) -> Result<Option<Vec<u8>>> {
        if let Some(content) = self.given.get(&id) {
            return Ok(Some(content.clone()));
        }
        for objects in self.in_order(first) {
            let Some(mut blob) = objects.open(id)? else { continue };
            if blob.size > MAX_TEXT {
                return Ok(Some([b"\0", id.as_bytes()].concat()));
            }
            let mut content = Vec::with_capacity(blob.size as usize);
            blob.read_to_end(&mut content).map_err(backtrail_git::Error::Source)?;
            return Ok(Some(content));
        }
        Ok(None)
    }

    /// Reads a file as lines, unless it is gone. An absent file has none.
    pub(crate) fn text(&mut self, id: Option<ObjectId>, first: Store) -> Result<Option<Rc<Text>>> {
        let Some(id) = id else { return Ok(Some(Rc::default())) };
        if let Some(text) = self.texts.get(&id) {
            return Ok(Some(text.clone()));
        }
        let Some(content) = self.content(id, first)? else { return Ok(None) };
        let text = Rc::new(Text::of(&content));
        self.make_room(text.lines.len());
        self.texts.insert(id, text.clone());
        Ok(Some(text))
    }

    /// Reads a commit of the user's, unless it is gone or beyond the edge of a shallow clone.
    pub(crate) fn commit(&mut self, id: ObjectId) -> Result<Option<Rc<Commit>>> {
        if !self.commits.contains_key(&id) {
            let Some(commit) = unless_missing(self.repo.commit(id))? else { return Ok(None) };
            self.make_room(1);
            self.commits.insert(id, Rc::new(commit));
        }
        Ok(self.commits.get(&id).cloned())
    }

    /// The tree of a commit of the user's, if there is one.
    pub(crate) fn tree_of(&mut self, commit: Option<ObjectId>) -> Result<Option<ObjectId>> {
        Ok(commit.map(|id| self.commit(id)).transpose()?.flatten().map(|commit| commit.tree))
    }

    /// Finds the blob at a path below a tree.
    pub(crate) fn find(
        &mut self,
        tree: Option<ObjectId>,
        path: &[u8],
        first: Store,
    ) -> Result<Option<ObjectId>> {
        let mut found = tree.map(|id| (Mode::Tree, id));
        for name in path.split_str("/") {
            let Some((Mode::Tree, id)) = found else { return Ok(None) };
            let tree = unless_missing(self.tree(id, first))?;
            found = tree.and_then(|tree| tree.get(name).map(|entry| (entry.mode, entry.id)));
        }
        let is_blob = |(mode, _): &(Mode, _)| !matches!(mode, Mode::Tree | Mode::Submodule);
        Ok(found.filter(is_blob).map(|(_, id)| id))
    }

    /// Finds the blob at a path in a commit of the user's.
    pub(crate) fn find_in(
        &mut self,
        commit: Option<ObjectId>,
        path: &[u8],
    ) -> Result<Option<ObjectId>> {
        let tree = self.tree_of(commit)?;
        self.find(tree, path, Store::Repo)
    }

    /// Lists the files that differ between a tree of the user's and another in `store`.
    pub(crate) fn changes(
        &mut self,
        before: Option<ObjectId>,
        after: Option<ObjectId>,
        store: Store,
    ) -> Result<Vec<Change>> {
        let read = |id| self.tree(id, store).map(Rc::unwrap_or_clone);
        Ok(backtrail_git::diff_trees_with(read, before, after)?)
    }

    fn tree(&mut self, id: ObjectId, first: Store) -> backtrail_git::Result<Rc<Tree>> {
        if let Some(tree) = self.trees.get(&id) {
            return Ok(tree.clone());
        }
        let [first, second] = self.in_order(first);
        let tree = Rc::new(unless_missing(first.tree(id))?.map_or_else(|| second.tree(id), Ok)?);
        self.make_room(tree.entries.len());
        self.trees.insert(id, tree.clone());
        Ok(tree)
    }

    fn in_order(&mut self, first: Store) -> [&mut ObjectReader; 2] {
        match first {
            Store::Steps => [&mut self.steps, &mut self.repo],
            Store::Repo => [&mut self.repo, &mut self.steps],
        }
    }

    fn make_room(&mut self, size: usize) {
        self.cached += size;
        if self.cached > MAX_CACHED {
            (self.texts, self.trees, self.commits, self.cached) = Default::default();
        }
    }
}

fn unless_missing<T>(read: backtrail_git::Result<T>) -> backtrail_git::Result<Option<T>> {
    match read {
        Err(backtrail_git::Error::Missing { .. }) => Ok(None),
        read => read.map(Some),
    }
}
