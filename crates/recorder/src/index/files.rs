//! Makes one file's change fit to be shown to others: redacted, and of bounded size.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt as _;
use std::path::Path;

use backtrail_git::ObjectId;
use backtrail_redact::{Format, MASK, Redactor};
use backtrail_steps::is_dotenv;
use bstr::{BString, ByteSlice as _};

use crate::explain::{Comparison, content_of};
use crate::lines::{Blobs, Delta, FileDelta, Store};
use crate::{FileStatus, Hunk, Recorder, Result};

/// How many files one turn lists.
pub(super) const MAX_FILES: usize = 200;
/// How many lines of hunks one file has, and one turn.
const MAX_FILE_LINES: usize = 1000;
const MAX_TURN_LINES: usize = 4000;
/// A longer line ends in an ellipsis.
const MAX_LINE_LENGTH: usize = 1000;
const MAX_FILE_SIZE: usize = 4 << 20;

/// Why a file's lines are not shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Omission {
    /// It is called `.env*`, or git ignores it.
    Private,
    /// It is binary, or in Git LFS.
    Binary,
    /// It has over 4 MiB.
    TooLarge,
    /// This clone lacks a version of it.
    Missing,
}

impl Omission {
    /// Says so in a few words.
    pub fn label(self) -> &'static str {
        match self {
            Self::Private => "not shown: it may hold secrets",
            Self::Binary => "binary",
            Self::TooLarge => "too large to show",
            Self::Missing => "not in this clone",
        }
    }
}

/// One file's change. Its path and its lines are redacted.
#[derive(Clone, Debug)]
pub struct ChangedFile {
    /// Its path from the top of the work tree.
    pub path: String,
    /// Its old path, if it was renamed.
    pub previous_path: Option<String>,
    /// What became of it. One that is modified and has no lines to count has changed its mode.
    pub status: FileStatus,
    /// The commit that the change is from, unless it is from steps.
    pub commit: Option<ObjectId>,
    /// How many lines were added, shown or not. It is 0 if there is an `omission`.
    pub added: usize,
    /// The same for removed lines.
    pub removed: usize,
    /// Its changes, or the first of them.
    pub hunks: Vec<Hunk>,
    /// How many added and removed lines `hunks` lack, to bound the size.
    pub lines_left_out: usize,
    /// Why there are no hunks at all, if that is so.
    pub omission: Option<Omission>,
}

impl ChangedFile {
    /// Sums up the change with no recorded text: "new, +3 −0".
    pub fn facts(&self) -> String {
        let status = match self.status {
            FileStatus::Added => "new, ",
            FileStatus::Deleted => "deleted, ",
            FileStatus::Renamed => "renamed, ",
            FileStatus::Modified | FileStatus::Submodule => "",
        };
        match self.omission {
            Some(omission) => format!("{status}{}", omission.label()),
            None => format!("{status}+{} −{}", self.added, self.removed),
        }
    }

    /// Its hunks as the lines of a patch.
    pub fn patch(&self) -> impl Iterator<Item = String> {
        self.hunks.iter().flat_map(|hunk| {
            let lines = hunk.lines.iter().map(|line| format!("{}{}", line.sign.mark(), line.text));
            [hunk.header()].into_iter().chain(lines)
        })
    }
}

/// Describes the files of one turn, which share a limit.
pub(super) struct Describer<'a> {
    redactor: &'a Redactor,
    commit: Option<ObjectId>,
    ignored: HashSet<BString>,
    room: usize,
}

impl<'a> Describer<'a> {
    /// For files in steps, which cover some that git ignores.
    pub(super) fn of_steps(
        recorder: &Recorder,
        redactor: &'a Redactor,
        delta: &Delta,
    ) -> Result<Self> {
        let paths = delta.files.iter().flat_map(|file| [&file.path, file.old_path()]);
        let ignored = recorder.may_be_ignored(paths.collect())?;
        Ok(Self { redactor, commit: None, ignored, room: MAX_TURN_LINES })
    }

    /// For the files of a commit, which follow some `earlier` ones.
    pub(super) fn of_commit(redactor: &'a Redactor, id: ObjectId, earlier: &[ChangedFile]) -> Self {
        let used = earlier.iter().flat_map(|file| &file.hunks).map(|hunk| hunk.lines.len()).sum();
        let room = MAX_TURN_LINES.saturating_sub(used);
        Self { redactor, commit: Some(id), ignored: HashSet::new(), room }
    }

    /// Describes a change, or the part of it that added `only` the lines at some positions.
    pub(super) fn describe(
        &mut self,
        blobs: &mut Blobs,
        file: &FileDelta,
        only: Option<&HashSet<usize>>,
    ) -> Result<ChangedFile> {
        let (mut hunks, omission) = match self.hunks(blobs, file, only)? {
            Ok(hunks) => (hunks, None),
            Err(omission) => (Vec::new(), Some(omission)),
        };
        let count = |hunks: &[Hunk], mark| {
            hunks.iter().flat_map(|it| &it.lines).filter(|line| line.sign.mark() == mark).count()
        };
        let (added, removed) = (count(&hunks, '+'), count(&hunks, '-'));
        self.room -= shorten(&mut hunks, self.room.min(MAX_FILE_LINES));
        let name = |path: &BString| self.redact(path).to_str_lossy().into_owned();
        Ok(ChangedFile {
            path: name(&file.path),
            previous_path: file.previous_path.as_ref().map(name),
            status: FileStatus::of(file),
            commit: self.commit,
            added,
            removed,
            lines_left_out: added + removed - count(&hunks, '+') - count(&hunks, '-'),
            hunks,
            omission,
        })
    }

    fn hunks(
        &self,
        blobs: &mut Blobs,
        file: &FileDelta,
        only: Option<&HashSet<usize>>,
    ) -> Result<Result<Vec<Hunk>, Omission>> {
        let is_private = |path: &BString| is_env_file(path) || self.ignored.contains(path);
        if is_private(&file.path) || is_private(file.old_path()) {
            return Ok(Err(Omission::Private));
        } else if file.is_incomplete {
            return Ok(Err(Omission::Missing));
        } else if file.old.is_whole || file.new.is_whole {
            return Ok(Err(Omission::Binary));
        }
        let store = if self.commit.is_some() { Store::Repo } else { Store::Steps };
        let old = content_of(blobs, file.before, store)?;
        let new = content_of(blobs, file.after, store)?;
        if old.len().max(new.len()) > MAX_FILE_SIZE {
            return Ok(Err(Omission::TooLarge));
        }
        // Each version is redacted whole, since a hunk may begin inside a private key. The lines
        // were aligned before, so a secret that was replaced still shows as a change.
        let (old, new) = (self.redact(&old), self.redact(&new));
        let mut comparison = Comparison::aligned(&old, &new, &file.alignment);
        if let Some(lines) = only {
            comparison.narrow(|position| lines.contains(&position));
        }
        Ok(Ok(comparison.hunks()))
    }

    fn redact(&self, text: &[u8]) -> Vec<u8> {
        redact_lines(self.redactor, text)
    }
}

/// Redacts a file, and keeps the number of its lines.
pub(crate) fn redact_lines(redactor: &Redactor, text: &[u8]) -> Vec<u8> {
    let (mut stream, mut clean) = (redactor.stream(Format::Text), Vec::with_capacity(text.len()));
    for line in text.lines_with_terminator() {
        let (line, end) = line.split_at(line.len() - usize::from(line.ends_with(b"\n")));
        match stream.line(line) {
            Ok(masked) if masked.is_empty() == line.is_empty() => clean.extend_from_slice(&masked),
            _ => clean.extend_from_slice(MASK.as_bytes()),
        }
        clean.extend_from_slice(end);
    }
    clean
}

/// Whether a file or one of its folders is called `.env*`, or the like.
pub(crate) fn is_env_file(path: &[u8]) -> bool {
    path.split_str("/").any(|name| name.starts_with(b".env") || is_dotenv(name))
}

/// Cuts hunks down to so many lines, each of bounded length, and says how many are left.
fn shorten(hunks: &mut Vec<Hunk>, most: usize) -> usize {
    let mut used = 0;
    for hunk in hunks.iter_mut() {
        hunk.lines.truncate(most - used);
        used += hunk.lines.len();
        let count = |skipped| hunk.lines.iter().filter(|it| it.sign.mark() != skipped).count();
        (hunk.old.end, hunk.new.end) = (hunk.old.start + count('+'), hunk.new.start + count('-'));
        for line in hunk.lines.iter_mut().filter(|line| line.text.len() > MAX_LINE_LENGTH) {
            let text = line.text.to_str_lossy();
            line.text = format!("{}…", &text[..text.floor_char_boundary(MAX_LINE_LENGTH)]).into();
        }
    }
    hunks.retain(|hunk| !hunk.lines.is_empty());
    used
}

impl Recorder {
    /// Picks the paths that git ignores now, and those that steps would cover even if it did.
    pub(crate) fn may_be_ignored(&self, paths: HashSet<&BString>) -> Result<HashSet<BString>> {
        // Git refuses to judge a path that leads through a link.
        let is_beyond_link = |path: &BString| {
            let mut folders = Path::new(OsStr::from_bytes(path)).ancestors().skip(1);
            let is_link = |it: &Path| self.repo().work_tree().join(it).is_symlink();
            folders.any(|folder| folder != Path::new("") && is_link(folder))
        };
        let is_covered = self.steps().covers_anyway();
        let (mut ignored, asked): (HashSet<_>, HashSet<_>) =
            paths.into_iter().cloned().partition(|path| is_covered(path) || is_beyond_link(path));
        if asked.is_empty() {
            return Ok(ignored);
        }
        // With `./` before it, no name is taken for a pathspec's magic.
        let input: Vec<_> =
            asked.iter().flat_map(|path| [b"./", &path[..], b"\0"].concat()).collect();
        let git = self.repo().git().args(["check-ignore", "--no-index", "-z", "--stdin"]);
        let listing = match git.run_with_input(&input) {
            Err(backtrail_git::Error::Failed { code: Some(1), .. }) => Vec::new(),
            listing => listing?,
        };
        let listed = listing.split_str("\0").filter_map(|path| path.strip_prefix(b"./"));
        ignored.extend(listed.map(BString::from));
        Ok(ignored)
    }
}
