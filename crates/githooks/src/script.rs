//! Adding Backtrail's call to one hook file, and taking it out again.

use std::os::unix::fs::MetadataExt as _;
use std::path::{Path, PathBuf};

use backtrail_fs::{Error as FsError, exists, is_executable, list_dir, read_capped, remove_file};
use backtrail_git::Repository;

use crate::block::{Body, has_call};
use crate::folder::is_tracked;
use crate::mirror::Mirror;
use crate::{Hook, Result};

/// A larger hook is treated like a binary.
const MAX_SIZE: u64 = 1 << 20;
const NEW_MODE: u32 = 0o755;

/// Why a file cannot be given the call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Refusal {
    Tracked,
    /// It would have to move, and other hooks are links to it.
    LinkedTo,
    /// The user has switched it off since it got the call.
    NotExecutable,
}

/// A name in a hooks folder, and what is there now.
pub(crate) struct Script {
    path: PathBuf,
    /// What running it would read, so the target's bytes for a link.
    text: Vec<u8>,
}

impl Script {
    pub(crate) fn read(path: PathBuf) -> Result<Self> {
        let text = match path.canonicalize().map(|target| read_capped(&target, MAX_SIZE)) {
            Err(_) | Ok(Err(FsError::TooLarge { .. } | FsError::NotARegularFile { .. })) => None,
            Ok(text) => text?,
        };
        Ok(Self { path, text: text.unwrap_or_default() })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn text(&self) -> &[u8] {
        &self.text
    }

    /// Whether Backtrail wrote the whole file.
    pub(crate) fn is_ours(&self) -> bool {
        self.has_block() && self.body().is_ours()
    }

    /// Whether nothing of the user's is here, or is run from here.
    pub(crate) fn is_vacant(&self) -> bool {
        !exists(&self.path) || self.has_block() && self.body().is_empty()
    }

    /// Whether this file itself holds a block of Backtrail's.
    pub(crate) fn has_block(&self) -> bool {
        !self.path.is_symlink() && has_call(&self.text)
    }

    /// Whether attaching will put a script of Backtrail's in the place of the user's hook.
    pub(crate) fn must_move(&self) -> bool {
        let editable = |file: &std::fs::Metadata| {
            file.is_file()
                && file.nlink() == 1
                && is_executable(&self.path)
                && self.body().takes_a_block()
        };
        !self.has_block() && self.path.symlink_metadata().is_ok_and(|file| !editable(&file))
    }

    pub(crate) fn refusal(&self, repository: &Repository) -> Result<Option<Refusal>> {
        Ok(if is_tracked(repository, &self.path)? {
            Some(Refusal::Tracked)
        } else if self.has_block() && !self.is_vacant() && !is_executable(&self.path) {
            Some(Refusal::NotExecutable)
        } else if self.must_move() && self.is_linked_to()? {
            Some(Refusal::LinkedTo)
        } else {
            None
        })
    }

    /// Makes the file run the shell command `call`, besides what it does now.
    pub(crate) fn attach(&self, hook: Hook, call: &str) -> Result<()> {
        let (body, mode) = if self.is_vacant() {
            (Body::empty(), NEW_MODE)
        } else if self.must_move() {
            let name = self.path.file_name().unwrap_or_default().to_string_lossy();
            Mirror::of(self.folder()).keep(&name)?;
            (Body::running_kept(&name), NEW_MODE)
        } else {
            (self.body(), mode_of(&self.path))
        };
        let text = body.with_call(hook, call);
        if text != self.text || self.path.is_symlink() || !is_executable(&self.path) {
            backtrail_fs::write_atomic(&self.path, &text, mode)?;
        }
        Ok(())
    }

    /// Takes back what [`attach`](Self::attach) did, and keeps the user's edits.
    pub(crate) fn detach(&self) -> Result<()> {
        let body = self.body();
        if !body.is_ours() {
            return rewrite(&self.path, &body.handed_back());
        }
        let restored = match body.kept_name() {
            Some(name) => Mirror::of(self.folder()).restore(name, &self.path)?,
            None => false,
        };
        if !restored {
            remove_file(&self.path)?;
        }
        Ok(())
    }

    /// Whether it runs a hook in the mirror.
    pub(crate) fn needs_mirror(&self) -> bool {
        self.body().kept_name().is_some()
    }

    fn is_linked_to(&self) -> Result<bool> {
        let leads_here = |path: &PathBuf| {
            path.is_symlink() && path.canonicalize().is_ok_and(|target| target == self.path)
        };
        Ok(list_dir(self.folder())?.iter().any(leads_here))
    }

    fn body(&self) -> Body {
        Body::of(&self.text)
    }

    fn folder(&self) -> &Path {
        self.path.parent().expect("a hook is in a folder")
    }
}

/// Replaces the bytes of a file and keeps its mode.
pub(crate) fn rewrite(path: &Path, text: &[u8]) -> Result<()> {
    Ok(backtrail_fs::write_atomic(path, text, mode_of(path))?)
}

fn mode_of(path: &Path) -> u32 {
    path.metadata().map_or(0o644, |file| file.mode() & 0o7777)
}
