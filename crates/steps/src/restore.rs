//! The only code that changes files in a work tree.
//!
//! Every operation is relative to a folder that was reached without following a
//! link or entering a repository, and first checks that the path is still what
//! was saved. A file is written beside its place and renamed into it, so it is
//! never half-written and other hard links to the old content stay as they are.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read as _, Write as _};
use std::os::fd::OwnedFd;

use backtrail_git::Kind;
use bstr::BString;
use rustix::fs::{AtFlags, FileType, Mode, OFlags, RenameFlags};
use rustix::io::Errno;

use crate::disk::{Stamp, is_repository, open_file, open_folder, open_path, read_link};
use crate::reader::{Difference, Reader};
use crate::snapshot::{Node, split};
use crate::{Gap, Kept, KeptReason, OnPath, Result};

/// The name under which a file is written. One plan is applied at a time, and scans pass over it.
pub(crate) const TEMPORARY_NAME: &str = ".backtrail-rewind.tmp";

type Attempt = std::result::Result<(), KeptReason>;

impl From<io::Error> for KeptReason {
    fn from(error: io::Error) -> Self {
        Self::Failed(error.to_string())
    }
}

impl From<Errno> for KeptReason {
    fn from(errno: Errno) -> Self {
        match errno {
            Errno::NOENT | Errno::EXIST | Errno::NOTEMPTY | Errno::NOTDIR | Errno::LOOP => {
                Self::Changed
            }
            _ => io::Error::from(errno).into(),
        }
    }
}

/// Makes edits below one folder.
pub(crate) struct Restorer<'a> {
    top: OwnedFd,
    reader: Reader,
    progress: Option<OnPath<'a>>,
    refused: BTreeMap<BString, KeptReason>,
}

impl<'a> Restorer<'a> {
    pub(crate) fn new(top: OwnedFd, reader: Reader, progress: Option<OnPath<'a>>) -> Self {
        Self { top, reader, progress, refused: BTreeMap::new() }
    }

    /// Removes what a killed run may have left beside these paths.
    pub(crate) fn remove_leftovers<'p>(&self, paths: impl Iterator<Item = &'p BString>) {
        for folder in paths.filter_map(|path| open_path(&self.top, split(path).0).ok()) {
            remove_temporary(&folder);
        }
    }

    /// Makes edits, which are in path order, and returns those done and those refused.
    pub(crate) fn run(
        mut self,
        mut edits: Vec<Difference>,
    ) -> Result<(Vec<Difference>, Vec<Kept>)> {
        let is_folder = |node: Option<Node>| node.is_some_and(Node::is_folder);
        let must_clear = |edit: &Difference| {
            edit.before.is_some()
                && (edit.after.is_none() || is_folder(edit.before) != is_folder(edit.after))
        };
        // Deleting first also frees a name that differs only in case from a new one.
        for edit in edits.iter().rev().filter(|edit| must_clear(edit)) {
            self.attempt(&edit.path, |folder, name| remove(folder, name, edit.before));
        }
        for edit in &edits {
            let present = edit.before.filter(|_| !must_clear(edit));
            match edit.after {
                Some(Node::Folder { permissions, .. }) if present.is_none() => {
                    self.attempt(&edit.path, |folder, name| make_folder(folder, name, permissions));
                }
                Some(node @ (Node::File { id, .. } | Node::Link { id })) => {
                    let content = self.reader.blob(id, &edit.path)?;
                    self.attempt(&edit.path, |folder, name| {
                        write(folder, name, present, node, &content)
                    });
                }
                _ => {}
            }
        }
        // A folder's permissions come last, since they may forbid what came before.
        for edit in edits.iter().rev() {
            if let Some(Node::Folder { permissions, .. }) = edit.after {
                self.attempt(&edit.path, |folder, name| set_permissions(folder, name, permissions));
            }
        }
        edits.retain(|edit| !self.refused.contains_key(&edit.path));
        Ok((edits, self.refused.into_iter().map(|(path, reason)| Kept { path, reason }).collect()))
    }

    /// Runs one operation in the folder of `path`, unless an earlier one on the path was refused.
    fn attempt(&mut self, path: &BString, operation: impl FnOnce(&OwnedFd, &[u8]) -> Attempt) {
        if self.refused.contains_key(path) {
            return;
        }
        if let Some(progress) = self.progress {
            progress(path);
        }
        if let Err(reason) = self.in_parent(path, operation) {
            self.refused.insert(path.clone(), reason);
        }
    }

    fn in_parent(
        &self,
        path: &[u8],
        operation: impl FnOnce(&OwnedFd, &[u8]) -> Attempt,
    ) -> Attempt {
        // No scan records such a name, so the store is not as we wrote it.
        let is_unsafe = |name: &[u8]| name == b".." || name.eq_ignore_ascii_case(b".git");
        if path.split(|byte| *byte == b'/').any(is_unsafe) {
            return Err(KeptReason::NotInStep(Gap::Reserved));
        }
        let (parent, name) = split(path);
        let folder = open_path(&self.top, parent)?;
        let permissions = Stamp::of(&folder)?.permissions();
        let unlocked = permissions & 0o200 == 0
            && rustix::fs::fchmod(&folder, mode(permissions | 0o200)).is_ok();
        let outcome = operation(&folder, name);
        if unlocked {
            rustix::fs::fchmod(&folder, mode(permissions))?;
        }
        outcome
    }
}

fn mode(permissions: u32) -> Mode {
    Mode::from_raw_mode(permissions as _)
}

fn remove(folder: &OwnedFd, name: &[u8], saved: Option<Node>) -> Attempt {
    if saved.is_some_and(Node::is_folder) {
        // This fails unless it is an empty folder.
        return Ok(rustix::fs::unlinkat(folder, name, AtFlags::REMOVEDIR)?);
    }
    confirm(folder, name, saved)?;
    Ok(rustix::fs::unlinkat(folder, name, AtFlags::empty())?)
}

fn make_folder(folder: &OwnedFd, name: &[u8], permissions: u32) -> Attempt {
    Ok(rustix::fs::mkdirat(folder, name, mode(permissions | 0o700))?)
}

fn set_permissions(parent: &OwnedFd, name: &[u8], permissions: u32) -> Attempt {
    let folder = open_folder(parent, name)?;
    if is_repository(&folder) {
        return Err(KeptReason::NotSaved(Gap::Nested));
    }
    Ok(rustix::fs::fchmod(folder, mode(permissions))?)
}

fn write(
    folder: &OwnedFd,
    name: &[u8],
    saved: Option<Node>,
    node: Node,
    content: &[u8],
) -> Attempt {
    remove_temporary(folder);
    let outcome = write_temporary(folder, node, content).and_then(|()| {
        confirm(folder, name, saved)?;
        if saved.is_none() {
            match rustix::fs::renameat_with(
                folder,
                TEMPORARY_NAME,
                folder,
                name,
                RenameFlags::NOREPLACE,
            ) {
                // The file system cannot do it, so the check above must suffice.
                Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => {}
                renamed => return Ok(renamed?),
            }
        }
        Ok(rustix::fs::renameat(folder, TEMPORARY_NAME, folder, name)?)
    });
    if outcome.is_err() {
        remove_temporary(folder);
    }
    outcome
}

fn write_temporary(folder: &OwnedFd, node: Node, content: &[u8]) -> Attempt {
    let Node::File { permissions, .. } = node else {
        return Ok(rustix::fs::symlinkat(content, folder, TEMPORARY_NAME)?);
    };
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    let mut file = File::from(rustix::fs::openat(folder, TEMPORARY_NAME, flags, mode(0o600))?);
    file.write_all(content)?;
    Ok(rustix::fs::fchmod(&file, mode(permissions))?)
}

/// There is usually none, and one that stays makes the next write fail by name.
fn remove_temporary(folder: &OwnedFd) {
    rustix::fs::unlinkat(folder, TEMPORARY_NAME, AtFlags::empty()).ok();
}

/// Proves, by content, that a path still is the file or link that was saved, or still is absent.
fn confirm(folder: &OwnedFd, name: &[u8], saved: Option<Node>) -> Attempt {
    let stamp = match Stamp::at(folder, name) {
        Err(Errno::NOENT) if saved.is_none() => return Ok(()),
        stamp => stamp?,
    };
    let (id, content) = match (saved, stamp.kind()) {
        (Some(Node::Link { id }), FileType::Symlink) => (id, read_link(folder, name)?),
        (Some(Node::File { id, permissions }), FileType::RegularFile)
            if permissions == stamp.permissions() =>
        {
            let mut content = Vec::new();
            open_file(folder, name)?.0.take(stamp.size + 1).read_to_end(&mut content)?;
            (id, content)
        }
        _ => return Err(KeptReason::Changed),
    };
    // Reading and hashing take time, so look once more.
    let is_same = id.format().hash(Kind::Blob, &content) == id && Stamp::at(folder, name)? == stamp;
    if is_same { Ok(()) } else { Err(KeptReason::Changed) }
}
