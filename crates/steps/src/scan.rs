//! The first stage of a snapshot: find what is there, and what needs reading.

use std::borrow::Cow;
use std::collections::HashSet;
use std::io::Read as _;
use std::os::fd::OwnedFd;
use std::time::Instant;

use bstr::BString;
use rayon::prelude::*;
use rustix::fs::{Dir, FileType};

use crate::Gap;
use crate::cache::Cache;
use crate::disk::{Clock, Stamp, is_repository, open_file, open_folder};
use crate::index::{Index, Mark, Marks, sparse_names};
use crate::restore::TEMPORARY_NAME;
use crate::rules::{Digest, Exceptions, Rules};
use crate::snapshot::{Node, ancestors, join};

/// Each level holds a descriptor and a stack frame.
const MAX_DEPTH: usize = 128;
/// Git itself refuses a larger file of rules.
const MAX_RULES_SIZE: u64 = 100 << 20;

/// How the rules and the index judge a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    /// A gap that is known without looking at it.
    Skipped,
    /// A tracked file.
    Tracked,
    /// An untracked file, or an ordinary folder.
    Plain,
    /// A file that a plan will touch, which is read whatever the rules and the cache say.
    Forced,
    /// An ignored folder that is entered for the sake of a few files.
    IgnoredFolder,
    /// A folder in which nothing is ignored.
    IncludedFolder,
}

impl Class {
    /// Every class, in the order of declaration.
    pub(crate) const ALL: [Self; 6] = [
        Self::Skipped,
        Self::Tracked,
        Self::Plain,
        Self::Forced,
        Self::IgnoredFolder,
        Self::IncludedFolder,
    ];
}

/// One name in a scanned folder.
pub(crate) struct Entry<'a> {
    pub(crate) name: Cow<'a, [u8]>,
    pub(crate) class: Class,
    pub(crate) stamp: Stamp,
    /// While the entry is stale, this is what it was before.
    pub(crate) node: Node,
    /// Whether it is a file or link that has yet to be read.
    pub(crate) stale: bool,
    pub(crate) folder: Option<Box<Folder<'a>>>,
}

impl Entry<'_> {
    pub(crate) fn leave_out(&mut self, gap: Gap) {
        (self.node, self.stale) = (Node::Gap(gap), false);
    }
}

/// What decides the names in a folder and their classes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Basis<'a> {
    pub(crate) stamp: Stamp,
    pub(crate) class: Class,
    pub(crate) rules: Digest,
    pub(crate) marks: &'a [u8],
}

/// A scanned folder, with its entries in name order.
pub(crate) struct Folder<'a> {
    pub(crate) path: BString,
    pub(crate) basis: Basis<'a>,
    pub(crate) entries: Vec<Entry<'a>>,
}

/// The paths that a plan will touch, and the folders above them.
#[derive(Default)]
pub(crate) struct Forced(HashSet<Vec<u8>>);

impl Forced {
    pub(crate) fn new<'p>(paths: impl IntoIterator<Item = &'p BString>) -> Self {
        let mut all = HashSet::new();
        for path in paths {
            all.extend(ancestors(path).chain([b"", path.as_slice()]).map(<[u8]>::to_vec));
        }
        Self(all)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn contains(&self, path: &[u8]) -> bool {
        self.0.contains(path)
    }
}

/// What every folder of one scan needs.
pub(crate) struct Scanner<'a> {
    pub(crate) cache: &'a Cache,
    pub(crate) index: &'a Index<'a>,
    pub(crate) exceptions: Exceptions,
    pub(crate) reserved: &'a [BString],
    pub(crate) forced: &'a Forced,
    pub(crate) clock: Clock,
    pub(crate) deadline: Option<Instant>,
}

/// The folder in which an entry is being looked at.
struct Place<'p> {
    handle: &'p OwnedFd,
    path: &'p [u8],
    basis: Basis<'p>,
    rules: &'p Rules<'p>,
    depth: usize,
}

impl<'a> Scanner<'a> {
    /// Scans the work tree, on the threads of the current pool.
    pub(crate) fn scan(&self, top: &OwnedFd, rules: &Rules<'_>) -> Result<Folder<'a>, Gap> {
        let stamp = Stamp::of(top).map_err(|_| Gap::Unreadable)?;
        self.folder(top, BString::default(), stamp, Class::Plain, rules, None)
    }

    fn folder(
        &self,
        handle: &OwnedFd,
        path: BString,
        stamp: Stamp,
        class: Class,
        rules: &Rules<'_>,
        parent: Option<&Place<'_>>,
    ) -> Result<Folder<'a>, Gap> {
        let cached = self.cache.folder(&path);
        let cached_basis = cached.as_ref().map(|(basis, _)| *basis);
        let cached = cached.map(|(_, entries)| entries).unwrap_or_default();
        let same_names = cached_basis.is_some_and(|basis| basis.stamp == stamp);
        let may_hold = |name: &[u8]| !same_names || position(&cached, name).is_some();

        if parent.is_some() && may_hold(b".git") && is_repository(handle) {
            return Err(Gap::Nested);
        }
        let own_rules = may_hold(b".gitignore").then(|| read_rules(handle)).flatten();
        let own_rules = own_rules.map(|text| rules.with(&path, text));
        let rules = own_rules.as_ref().unwrap_or(rules);
        let parent_marks = parent.map(|parent| parent.basis.marks);
        let marks = self.index.marks(&path, cached_basis.map(|basis| basis.marks), parent_marks);
        let mut basis = Basis { stamp, class, rules: rules.digest, marks };
        let depth = parent.map_or(0, |parent| parent.depth + 1);
        let place = Place { handle, path: &path, basis, rules, depth };

        let is_forced = self.forced.contains(&path);
        let mut entries = match cached_basis {
            Some(cached_basis) if cached_basis == basis && !is_forced => cached,
            _ => self.list(&place, &cached).map_err(|_| Gap::Unreadable)?,
        };
        entries.par_iter_mut().for_each(|entry| self.look_at(entry, &place));
        // A forced folder's classes are for this scan alone.
        basis.stamp = if is_forced { Stamp::default() } else { self.clock.vouch(stamp) };
        Ok(Folder { path, basis, entries })
    }

    /// Reads and judges the names in a folder, keeping what the cache knows about its files.
    fn list(&self, place: &Place<'_>, cached: &[Entry<'a>]) -> rustix::io::Result<Vec<Entry<'a>>> {
        let marks = self.index.parse(place.basis.marks);
        let entry = |name: &[u8], class, stamp, node| Entry {
            name: name.to_vec().into(),
            class,
            stamp,
            node,
            stale: false,
            folder: None,
        };
        let mut entries = Vec::new();
        for found in Dir::read_from(place.handle)? {
            let found = found?;
            let name = found.file_name().to_bytes();
            if name == b"." || name == b".." || name == TEMPORARY_NAME.as_bytes() {
                continue;
            }
            let kind = match found.file_type() {
                FileType::Unknown => Stamp::at(place.handle, name).unwrap_or_default().kind(),
                kind => kind,
            };
            let known = position(cached, name).map(|at| &cached[at]);
            entries.push(
                match (self.judge(place, &marks, name, kind == FileType::Directory), known) {
                    (Ok(class), Some(known)) => entry(name, class, known.stamp, known.node),
                    (Ok(class), None) => {
                        entry(name, class, Stamp::default(), Node::Gap(Gap::Unreached))
                    }
                    (Err(gap), _) => {
                        let stamp = Stamp { mode: kind.as_raw_mode() as _, ..Stamp::default() };
                        entry(name, Class::Skipped, stamp, Node::Gap(gap))
                    }
                },
            );
        }
        let sparse = Node::Gap(Gap::Sparse);
        let absent = sparse_names(place.basis.marks);
        entries.extend(absent.map(|name| entry(name, Class::Skipped, Stamp::default(), sparse)));
        // The sort is stable, so a name that is on disk wins over its sparse mark.
        entries.sort_by(|a, b| a.name.cmp(&b.name));
        entries.dedup_by(|later, first| later.name == first.name);
        Ok(entries)
    }

    fn judge(
        &self,
        place: &Place<'_>,
        marks: &Marks<'_>,
        name: &[u8],
        is_folder: bool,
    ) -> Result<Class, Gap> {
        let path = join(place.path, name);
        if name.eq_ignore_ascii_case(b".git") || self.reserved.contains(&path) {
            return Err(Gap::Reserved);
        }
        let within = place.basis.class;
        let is_included = || {
            self.exceptions.includes(&path, is_folder).unwrap_or(within == Class::IncludedFolder)
        };
        // What is not included in an included folder was excepted from the exception.
        let is_ignored = || within != Class::Plain || place.rules.ignores(&path, is_folder);
        let is_forced = self.forced.contains(&path);
        match is_folder {
            false if is_forced => Ok(Class::Forced),
            false if marks.has(Mark::File, name) => Ok(Class::Tracked),
            false if !is_ignored() || is_included() => Ok(Class::Plain),
            false => Err(Gap::Ignored),
            true if marks.has(Mark::Submodule, name) => Err(Gap::Nested),
            true if is_included() => Ok(Class::IncludedFolder),
            true if !is_ignored() => Ok(Class::Plain),
            true if is_forced
                || marks.has(Mark::Folder, name)
                || self.exceptions.lead_into(&path) =>
            {
                Ok(Class::IgnoredFolder)
            }
            true => Err(Gap::Ignored),
        }
    }

    fn look_at(&self, entry: &mut Entry<'a>, place: &Place<'_>) {
        if entry.class == Class::Skipped {
            return;
        }
        let Ok(stamp) = Stamp::at(place.handle, &entry.name) else {
            return entry.leave_out(Gap::Unreadable);
        };
        match stamp.kind() {
            FileType::RegularFile | FileType::Symlink => {
                let is_known = stamp == entry.stamp && entry.node.blob().is_some();
                entry.stale = !is_known || entry.class == Class::Forced;
                entry.stamp = stamp;
            }
            FileType::Directory => {
                // A folder's own record holds its full stamp.
                entry.stamp = Stamp { mode: stamp.mode, ..Stamp::default() };
                match self.enter(entry, stamp, place) {
                    Ok(folder) => entry.folder = Some(Box::new(folder)),
                    Err(gap) => entry.leave_out(gap),
                }
            }
            _ => entry.leave_out(Gap::Special),
        }
    }

    fn enter(&self, entry: &Entry<'a>, stamp: Stamp, place: &Place<'_>) -> Result<Folder<'a>, Gap> {
        if self.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            return Err(Gap::Unreached);
        }
        if place.depth >= MAX_DEPTH {
            return Err(Gap::Unreadable);
        }
        let handle = open_folder(place.handle, &entry.name).map_err(|_| Gap::Unreadable)?;
        self.folder(
            &handle,
            join(place.path, &entry.name),
            stamp,
            entry.class,
            place.rules,
            Some(place),
        )
    }
}

fn position(entries: &[Entry<'_>], name: &[u8]) -> Option<usize> {
    entries.binary_search_by(|entry| (*entry.name).cmp(name)).ok()
}

/// Like git, this passes over a file of rules that is a link or cannot be read.
fn read_rules(folder: &OwnedFd) -> Option<Vec<u8>> {
    let (file, stamp) = open_file(folder, b".gitignore").ok()?;
    let mut text = Vec::with_capacity(stamp.size.min(MAX_RULES_SIZE) as usize + 1);
    file.take(MAX_RULES_SIZE).read_to_end(&mut text).ok()?;
    Some(text)
}
