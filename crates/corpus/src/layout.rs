//! The only module that spells the corpus's paths. Nothing here touches the disk.

use std::path::{Path, PathBuf};

use crate::Key;

/// Backtrail's folder in a checkout, which may hold files of the user's.
pub(crate) const IN_CHECKOUT: &str = ".backtrail";
/// The part of that folder that is never committed.
pub(crate) const LOCAL: &str = ".backtrail/local";
pub(crate) const LOCK_FILE: &str = ".lock";

pub(crate) fn opt_in_list(home: &Path) -> PathBuf {
    home.join("local-transcript-roots")
}

/// The folder with a file for each session that must not be stored again.
pub(crate) fn forgotten(home: &Path) -> PathBuf {
    home.join("forgotten")
}

/// A folder with one lane for each key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Shelf {
    pub(crate) path: PathBuf,
    pub(crate) kind: ShelfKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ShelfKind {
    Home,
    Checkout,
    /// The earlier layout, which is only ever emptied.
    Flat,
}

impl Shelf {
    pub(crate) fn in_home(home: &Path) -> Self {
        Self { path: home.join("transcripts"), kind: ShelfKind::Home }
    }

    pub(crate) fn in_checkout(top: &Path) -> Self {
        Self { path: top.join(LOCAL).join("transcripts"), kind: ShelfKind::Checkout }
    }

    pub(crate) fn flat(home: &Path) -> Self {
        Self { path: home.join("history"), kind: ShelfKind::Flat }
    }

    pub(crate) fn lane(&self, key: &Key) -> LanePaths {
        let top = self.path.join(key.to_string());
        LanePaths {
            records: top.join(if self.kind == ShelfKind::Flat { "transcripts" } else { "records" }),
            staging: top.join("staging"),
            quarantine: top.join("quarantine"),
            index: top.join("index"),
            locks: top.join("locks"),
            tombstone: top.join("transcripts.moved"),
            top,
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct LanePaths {
    pub(crate) top: PathBuf,
    pub(crate) records: PathBuf,
    pub(crate) staging: PathBuf,
    pub(crate) quarantine: PathBuf,
    pub(crate) index: PathBuf,
    pub(crate) locks: PathBuf,
    /// Says that everything has been moved away.
    pub(crate) tombstone: PathBuf,
}
