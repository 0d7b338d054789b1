//! Reading and comparing stored snapshots.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use backtrail_git::{Kind, ObjectId, ObjectReader, Tree};
use bstr::{BString, ByteSlice as _};

use crate::snapshot::{Listing, Node, from_trees, join};
use crate::{Error, Result, Snapshot, Uncovered};

/// A path whose own state differs between two snapshots. Both nodes are bare.
#[derive(Clone, Debug)]
pub(crate) struct Difference {
    pub(crate) path: BString,
    pub(crate) before: Option<Node>,
    pub(crate) after: Option<Node>,
}

/// Reads snapshots, starting git only for a folder that it does not know yet.
pub(crate) struct Reader {
    objects: ObjectReader,
    known: HashMap<Snapshot, Rc<Listing>>,
}

impl Reader {
    pub(crate) fn new(objects: ObjectReader) -> Self {
        Self { objects, known: HashMap::new() }
    }

    /// Saves reading a folder that the caller has at hand.
    pub(crate) fn learn(&mut self, folder: Snapshot, listing: Listing) {
        self.known.insert(folder, Rc::new(listing));
    }

    /// Lists one folder. `None` is an empty one.
    pub(crate) fn listing(&mut self, folder: Option<Snapshot>) -> Result<Rc<Listing>> {
        let Some(folder) = folder else { return Ok(Rc::default()) };
        if !self.known.contains_key(&folder) {
            let (files, notes) = (self.tree(folder.files)?, self.tree(folder.notes)?);
            self.learn(folder, from_trees(files, notes, folder.files.format())?);
        }
        Ok(Rc::clone(&self.known[&folder]))
    }

    fn tree(&mut self, id: ObjectId) -> Result<Tree> {
        if id == id.format().empty_tree() {
            return Ok(Tree::default());
        }
        Ok(self.objects.tree(id)?)
    }

    /// Reads the content that was saved for `path`, and proves that it is intact.
    pub(crate) fn blob(&mut self, id: ObjectId, path: &[u8]) -> Result<Vec<u8>> {
        use backtrail_git::Error::{Failed, Missing};
        match self.objects.blob(id) {
            Ok(content) if id.format().hash(Kind::Blob, &content) == id => Ok(content),
            Ok(_) | Err(Missing { .. } | Failed { .. }) => Err(Error::Lost { path: path.into() }),
            Err(error) => Err(error.into()),
        }
    }

    /// Finds what is at a path. Everything below a gap is in that gap.
    pub(crate) fn find(&mut self, snapshot: Snapshot, path: &[u8]) -> Result<Option<Node>> {
        let mut node = Some(Node::Folder { content: Some(snapshot), permissions: 0 });
        for name in path.split_str("/").filter(|name| !name.is_empty()) {
            match node {
                Some(Node::Gap(_)) => break,
                _ => {
                    node = self.listing(node.and_then(Node::content))?.get(name.as_bstr()).copied();
                }
            }
        }
        Ok(node)
    }

    /// Finds the state of one path alone.
    pub(crate) fn state(&mut self, snapshot: Snapshot, path: &[u8]) -> Result<Option<Node>> {
        Ok(self.find(snapshot, path)?.map(Node::bare))
    }

    /// Compares two folders at `path`, in path order. It does not look below a gap.
    pub(crate) fn differences(
        &mut self,
        path: &[u8],
        from: Option<Snapshot>,
        to: Option<Snapshot>,
    ) -> Result<Vec<Difference>> {
        let mut differences = Vec::new();
        let mut pending = vec![(BString::from(path), from, to)];
        while let Some((folder, from, to)) = pending.pop() {
            if from == to {
                continue;
            }
            let (from, to) = (self.listing(from)?, self.listing(to)?);
            for name in from.keys().chain(to.keys()).collect::<BTreeSet<_>>() {
                let sides = [from.get(name).copied(), to.get(name).copied()];
                if sides[0] == sides[1] {
                    continue;
                }
                let path = join(&folder, name);
                if sides.iter().flatten().all(|node| node.gap().is_none()) {
                    let [from, to] = sides.map(|node| node.and_then(Node::content));
                    pending.push((path.clone(), from, to));
                }
                let [before, after] = sides.map(|node| node.map(Node::bare));
                if before != after {
                    differences.push(Difference { path, before, after });
                }
            }
        }
        differences.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(differences)
    }

    /// Lists a snapshot's gaps, in path order.
    pub(crate) fn gaps(&mut self, snapshot: Snapshot) -> Result<Vec<Uncovered>> {
        let empty_tree = snapshot.notes.format().empty_tree();
        let mut gaps = Vec::new();
        let mut pending = vec![(BString::default(), snapshot)];
        while let Some((folder, content)) = pending.pop() {
            for (name, node) in self.listing(Some(content))?.iter() {
                match *node {
                    Node::Gap(gap) => gaps.push(Uncovered { path: join(&folder, name), gap }),
                    Node::Folder { content: Some(content), .. } if content.notes != empty_tree => {
                        pending.push((join(&folder, name), content));
                    }
                    _ => {}
                }
            }
        }
        gaps.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(gaps)
    }
}
