//! What changed between two snapshots, as a list or as a patch.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt as _;

use backtrail_git::{Mode, ObjectId};
use bstr::BString;

use crate::reader::{Difference, Reader};
use crate::rules::Exceptions;
use crate::snapshot::{Node, ancestors, file_mode};
use crate::{Gap, Result, SavedStep, Scope, Snapshot, Steps};

/// Few enough paths for any system's limit on the length of a command line.
const PATHS_PER_RUN: usize = 200;

/// One state of a file or a link.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Version {
    /// What it is. Never a tree or a submodule.
    pub mode: Mode,
    /// Its content.
    pub id: ObjectId,
    /// Its permission bits. A link has none.
    pub permissions: u32,
}

/// A file or link that both snapshots know about, and that differs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    /// Where it is.
    pub path: BString,
    /// Its old state, unless it was added.
    pub before: Option<Version>,
    /// Its new state, unless it was deleted.
    pub after: Option<Version>,
}

/// A file or folder that a snapshot does not cover.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Uncovered {
    /// Where it is.
    pub path: BString,
    /// Why.
    pub gap: Gap,
}

/// How a patch shows a binary file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binary {
    /// By name, for reading. `git apply` refuses such a part.
    Named,
    /// By name and with its encoded content, for `git apply`.
    Included,
}

/// The difference between two snapshots, in git's format.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Patch {
    /// The patch.
    pub bytes: Vec<u8>,
    /// Paths that may differ but are not in it. Those that were ignored or
    /// outside the sparse checkout in both snapshots are not listed.
    pub uncovered: Vec<Uncovered>,
}

impl Difference {
    /// Why one of the two snapshots cannot speak for this path, if so.
    pub(crate) fn gap(&self) -> Option<Gap> {
        [self.before, self.after].into_iter().flatten().find_map(Node::gap)
    }

    /// Whether either side is a file or a link.
    pub(crate) fn involves_file(&self) -> bool {
        [self.before, self.after].into_iter().flatten().any(|node| node.blob().is_some())
    }

    fn into_change(self) -> Option<Change> {
        let [before, after] = [self.before, self.after].map(|node| match node? {
            Node::File { id, permissions } => {
                Some(Version { mode: file_mode(permissions).0, id, permissions })
            }
            Node::Link { id } => Some(Version { mode: Mode::Link, id, permissions: 0 }),
            Node::Folder { .. } | Node::Gap(_) => None,
        });
        (self.gap().is_none() && before != after).then_some(Change {
            path: self.path,
            before,
            after,
        })
    }
}

impl Reader {
    pub(crate) fn changes(&mut self, from: Snapshot, to: Snapshot) -> Result<Vec<Change>> {
        let differences = self.differences(b"", Some(from), Some(to))?;
        Ok(differences.into_iter().filter_map(Difference::into_change).collect())
    }
}

impl Steps {
    pub(crate) fn reader(&self) -> Reader {
        Reader::new(self.objects())
    }

    /// Lists the files that changed, in path order.
    ///
    /// Entering or leaving coverage is not a change.
    pub fn changes(&self, from: Snapshot, to: Snapshot) -> Result<Vec<Change>> {
        self.reader().changes(from, to)
    }

    /// For each of `steps`, lists what changed since the step before it in its work tree.
    ///
    /// The oldest step that is still stored has no changes.
    pub fn changes_of(&self, steps: &[SavedStep]) -> Result<Vec<Vec<Change>>> {
        let mut past = self.past(Scope::AllWorkTrees)?;
        let mut wanted: HashSet<_> = steps.iter().map(|saved| &saved.step.id).collect();
        let (mut later, mut previous) = (HashMap::new(), HashMap::new());
        let mut position = 0;
        while !(wanted.is_empty() && later.is_empty())
            && let Some(SavedStep { step, snapshot, .. }) = past.get(position)?
        {
            previous.extend(later.remove(&step.work_tree).map(|id| (id, *snapshot)));
            later.extend(wanted.take(&step.id).map(|id| (step.work_tree.clone(), id)));
            position += 1;
        }
        let mut reader = self.reader();
        let changes = steps.iter().map(|saved| match previous.get(&saved.step.id) {
            Some(before) => reader.changes(*before, saved.snapshot),
            None => Ok(Vec::new()),
        });
        changes.collect()
    }

    /// Tells the files that the settings have steps cover even where git ignores them.
    pub fn covers_anyway(&self) -> impl Fn(&[u8]) -> bool + use<> {
        let exceptions = Exceptions::new(&self.settings.include_ignored);
        move |path| {
            exceptions.includes(path, false) == Some(true)
                || ancestors(path).any(|folder| exceptions.includes(folder, true) == Some(true))
        }
    }

    /// Lists what a snapshot does not cover, in path order.
    pub fn uncovered(&self, snapshot: Snapshot) -> Result<Vec<Uncovered>> {
        let mut gaps = self.reader().gaps(snapshot)?;
        gaps.retain(|uncovered| uncovered.gap != Gap::Reserved);
        Ok(gaps)
    }

    /// Renders the changes between two snapshots. [`Steps::snapshot`] gives the present one.
    pub fn patch(&self, from: Snapshot, to: Snapshot, binary: Binary) -> Result<Patch> {
        let mut reader = self.reader();
        let mut uncovered = BTreeMap::new();
        let lasting = reader.gaps(to)?.into_iter().filter(|found| !found.gap.is_expected());
        uncovered.extend(lasting.map(|found| (found.path, found.gap)));
        let mut changed = Vec::new();
        for difference in reader.differences(b"", Some(from), Some(to))? {
            match difference.gap() {
                Some(Gap::Reserved) => {}
                Some(gap) => _ = uncovered.insert(difference.path, gap),
                None => changed.extend(difference.into_change().map(|change| change.path)),
            }
        }

        // Naming a file also names the folder that replaced it.
        let named: HashSet<&[u8]> = changed.iter().map(|path| path.as_slice()).collect();
        let paths: Vec<_> = changed
            .iter()
            .filter(|path| !ancestors(path).any(|above| named.contains(above)))
            .map(|path| OsStr::from_bytes(path))
            .collect();
        let mut bytes = Vec::new();
        for paths in paths.chunks(PATHS_PER_RUN) {
            let git = self
                .store
                .git()
                .args(["-c", "core.attributesFile=/dev/null", "-c", "core.bigFileThreshold=512m"])
                .args(["--literal-pathspecs", "diff-tree", "-r", "--patch", "--no-renames"])
                .args((binary == Binary::Included).then_some("--binary"))
                .args([from.files, to.files].map(|tree| tree.to_string()));
            bytes.extend(git.arg("--").args(paths).run()?);
        }
        let uncovered = uncovered.into_iter().map(|(path, gap)| Uncovered { path, gap }).collect();
        Ok(Patch { bytes, uncovered })
    }
}
