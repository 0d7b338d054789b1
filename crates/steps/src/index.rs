//! What the user's index tracks. Only names are taken from it, never content.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::sync::{Mutex, OnceLock};

use backtrail_git::Repository;
use bstr::ByteSlice as _;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::config::GitConfig;
use crate::disk::{Clock, Stamp};
use crate::snapshot::split;

/// What the index says about a name. One name can have several marks.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub(crate) enum Mark {
    File = b'f',
    Folder = b'd',
    Submodule = b'm',
    /// The sparse checkout leaves out this file, or something in this folder.
    Sparse = b's',
}

/// Identifies one reading of the index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct IndexVersion {
    stamp: Stamp,
    ignore_case: bool,
    sparse: bool,
}

/// The marks of each folder, by its path. A mark is a byte, a name and a NUL.
type Folders = HashMap<Vec<u8>, Vec<u8>>;

/// The index, which git lists only if the stat cache cannot answer for it.
pub(crate) struct Index<'a> {
    repo: &'a Repository,
    version: IndexVersion,
    unchanged: bool,
    listed: OnceLock<Folders>,
    failure: Mutex<Option<backtrail_git::Error>>,
}

impl<'a> Index<'a> {
    /// `cached` is the version that the stat cache's marks came from.
    pub(crate) fn new(
        repo: &'a Repository,
        config: &GitConfig,
        cached: Option<IndexVersion>,
    ) -> Self {
        let stamp = Stamp::following(&repo.git_dir().join("index"));
        let version =
            IndexVersion { stamp, ignore_case: config.ignore_case, sparse: config.sparse };
        let unchanged = cached == Some(version);
        Self { repo, version, unchanged, listed: OnceLock::new(), failure: Mutex::new(None) }
    }

    /// The marks of the folder at `path`, given its cached marks and its parent's marks.
    pub(crate) fn marks<'s>(
        &'s self,
        path: &[u8],
        cached: Option<&'s [u8]>,
        parent: Option<&[u8]>,
    ) -> &'s [u8] {
        if self.unchanged {
            let untracked = |parent| !self.parse(parent).has(Mark::Folder, split(path).1);
            match cached {
                Some(marks) => return marks,
                None if parent.is_some_and(untracked) => return b"",
                None => {}
            }
        }
        let folders = self.listed.get_or_init(|| {
            self.list().unwrap_or_else(|error| {
                *self.failure.lock().expect("no holder panics") = Some(error);
                Folders::new()
            })
        });
        folders.get(&*fold(path, self.version.ignore_case)).map_or(b"", Vec::as_slice)
    }

    /// Prepares one folder's marks for looking up names.
    pub(crate) fn parse<'m>(&self, marks: &'m [u8]) -> Marks<'m> {
        let ignore_case = self.version.ignore_case;
        let names = each_mark(marks).map(|(mark, name)| (mark, fold(name, ignore_case)));
        Marks { names: names.collect(), ignore_case }
    }

    /// Fails if git could not list the index, and gives the version to remember.
    pub(crate) fn finish(&self, clock: Clock) -> Result<IndexVersion> {
        if let Some(error) = self.failure.lock().expect("no holder panics").take() {
            return Err(error.into());
        }
        Ok(IndexVersion { stamp: clock.vouch(self.version.stamp), ..self.version })
    }

    fn list(&self) -> backtrail_git::Result<Folders> {
        // Expanding a sparse index reads every tree. Git still does so for a folder that is on disk.
        let git = self.repo.git().args(["-c", "sparse.expectFilesOutsideOfPatterns=false"]);
        let args = ["-c", "core.fsmonitor=false", "ls-files", "-z", "-t", "--stage", "--sparse"];
        let listing = git.args(args).run()?;
        let mut folders = Folders::new();
        let mut marked_folders = HashSet::new();
        let mut add = |mark: Mark, path: &[u8]| {
            let (folder, name) = split(path);
            let folder = fold(folder, self.version.ignore_case);
            let marks = match folders.get_mut(&*folder) {
                Some(marks) => marks,
                None => folders.entry(folder.into_owned()).or_default(),
            };
            marks.push(mark as u8);
            marks.extend_from_slice(name);
            marks.push(0);
        };
        for (details, path) in listing.split_str("\0").filter_map(|line| line.split_once_str("\t"))
        {
            let is_submodule = details.get(2..8) == Some(b"160000");
            let (mark, path) = match path.strip_suffix(b"/") {
                Some(folder) => (Mark::Folder, folder),
                None => (if is_submodule { Mark::Submodule } else { Mark::File }, path),
            };
            let own = (mark, Mark::Folder);
            // Without a sparse checkout, this bit only hides the user's edits from git.
            let is_sparse = self.version.sparse && details.starts_with(b"S");
            for (own, above) in
                [own].into_iter().chain(is_sparse.then_some((Mark::Sparse, Mark::Sparse)))
            {
                add(own, path);
                let mut folder = split(path).0;
                while !folder.is_empty() && marked_folders.insert((above as u8, folder)) {
                    add(above, folder);
                    folder = split(folder).0;
                }
            }
        }
        Ok(folders)
    }
}

/// The marks of one folder.
pub(crate) struct Marks<'m> {
    names: HashSet<(u8, Cow<'m, [u8]>)>,
    ignore_case: bool,
}

impl Marks<'_> {
    pub(crate) fn has(&self, mark: Mark, name: &[u8]) -> bool {
        self.names.contains(&(mark as u8, fold(name, self.ignore_case)))
    }
}

/// The names that have the sparse mark.
pub(crate) fn sparse_names(marks: &[u8]) -> impl Iterator<Item = &[u8]> {
    each_mark(marks).filter(|(mark, _)| *mark == Mark::Sparse as u8).map(|(_, name)| name)
}

fn each_mark(marks: &[u8]) -> impl Iterator<Item = (u8, &[u8])> {
    marks.split_str("\0").filter_map(<[u8]>::split_first).map(|(mark, name)| (*mark, name))
}

fn fold(name: &[u8], ignore_case: bool) -> Cow<'_, [u8]> {
    if ignore_case { name.to_ascii_lowercase().into() } else { name.into() }
}
