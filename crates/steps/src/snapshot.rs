//! What a snapshot says about a folder, and how that is stored.
//!
//! Each folder has two trees. *Files* is the tree that git itself would write.
//! *Notes* holds what that tree cannot say, as entries named `<note> <name>`:
//! unusual permissions (`0600 .env`), paths that are not covered (`ignored
//! target`), and the notes of subfolders (`0755 src`), which is also how an
//! empty folder is kept. Editing a file leaves the notes as they were.

use std::collections::BTreeMap;
use std::fmt;

use backtrail_git::{Mode, ObjectFormat, ObjectId, Tree, TreeEntry};
use bstr::{BString, ByteSlice as _};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// The permissions of a folder that has no note.
pub(crate) const USUAL_FOLDER: u32 = 0o755;

/// A handle on one state of a work tree. It is valid until its step expires,
/// or for at least an hour if it has none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Snapshot {
    pub(crate) files: ObjectId,
    pub(crate) notes: ObjectId,
}

impl Snapshot {
    /// The covered files, as an ordinary git tree in the store.
    pub fn files(&self) -> ObjectId {
        self.files
    }
}

/// Why a snapshot does not cover a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Gap {
    /// Git's rules ignore it.
    Ignored,
    /// It is another repository, or a submodule.
    Nested,
    /// A sparse checkout leaves it out.
    Sparse,
    /// It is over the limit on one file's size.
    TooLarge,
    /// It is beyond the limits on untracked files.
    TooMany,
    /// It could not be read.
    Unreadable,
    /// It is a socket, a pipe or a device.
    Special,
    /// Time ran out first.
    Unreached,
    /// It is git's or Backtrail's own data.
    Reserved,
}

impl Gap {
    /// Every gap with its stored name, in the order of declaration.
    pub(crate) const ALL: [(Self, &str); 9] = [
        (Self::Ignored, "ignored"),
        (Self::Nested, "nested"),
        (Self::Sparse, "sparse"),
        (Self::TooLarge, "too-large"),
        (Self::TooMany, "too-many"),
        (Self::Unreadable, "unreadable"),
        (Self::Special, "special"),
        (Self::Unreached, "unreached"),
        (Self::Reserved, "reserved"),
    ];

    /// Whether the user asked for this gap, so that it is no news while it stays.
    pub fn is_expected(self) -> bool {
        matches!(self, Self::Ignored | Self::Sparse | Self::Reserved)
    }

    /// Whether only a rule or a limit leaves it out, so that it can be saved when it must be.
    pub(crate) fn is_by_rule(self) -> bool {
        matches!(self, Self::Ignored | Self::TooLarge | Self::TooMany)
    }

    /// Whether something of the user's is on disk there.
    pub(crate) fn holds_work(self) -> bool {
        !matches!(self, Self::Sparse | Self::Reserved)
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Ignored => "ignored",
            Self::Nested => "a nested repository",
            Self::Sparse => "outside the sparse checkout",
            Self::TooLarge => "too large",
            Self::TooMany => "beyond the limit on untracked files",
            Self::Unreadable => "unreadable",
            Self::Special => "not a regular file",
            Self::Unreached => "not reached in time",
            Self::Reserved => "git's or Backtrail's own",
        })
    }
}

/// What is at a path. Where a node is optional, `None` is proof of absence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Node {
    File { id: ObjectId, permissions: u32 },
    Link { id: ObjectId },
    Folder { content: Option<Snapshot>, permissions: u32 },
    Gap(Gap),
}

impl Node {
    /// The node without what lies below it, for comparing one path alone.
    pub(crate) fn bare(self) -> Self {
        match self {
            Self::Folder { permissions, .. } => Self::Folder { content: None, permissions },
            other => other,
        }
    }

    pub(crate) fn content(self) -> Option<Snapshot> {
        if let Self::Folder { content, .. } = self { content } else { None }
    }

    pub(crate) fn blob(self) -> Option<ObjectId> {
        if let Self::File { id, .. } | Self::Link { id } = self { Some(id) } else { None }
    }

    pub(crate) fn gap(self) -> Option<Gap> {
        if let Self::Gap(gap) = self { Some(gap) } else { None }
    }

    pub(crate) fn is_folder(self) -> bool {
        matches!(self, Self::Folder { .. })
    }
}

/// One folder of a snapshot, by name.
pub(crate) type Listing = BTreeMap<BString, Node>;

/// Git's mode for a file, and the permissions which that mode implies.
pub(crate) fn file_mode(permissions: u32) -> (Mode, u32) {
    if permissions & 0o100 == 0 { (Mode::File, 0o644) } else { (Mode::Executable, 0o755) }
}

/// Renders a folder as its files tree and its notes tree. Notes point at `empty_blob`.
pub(crate) fn to_trees(listing: &Listing, empty_blob: ObjectId) -> [Tree; 2] {
    let empty_tree = empty_blob.format().empty_tree();
    let (mut files, mut notes) = (Tree::default(), Tree::default());
    for (name, node) in listing {
        let mut file = |mode, id| files.entries.push(TreeEntry { name: name.clone(), mode, id });
        let mut note = |note: &str, mode, id| {
            let name = [note.as_bytes(), b" ", name].concat().into();
            notes.entries.push(TreeEntry { name, mode, id });
        };
        match *node {
            Node::File { id, permissions } => {
                let (mode, usual) = file_mode(permissions);
                file(mode, id);
                if permissions != usual {
                    note(&format!("{permissions:04o}"), Mode::File, empty_blob);
                }
            }
            Node::Link { id } => file(Mode::Link, id),
            Node::Folder { content, permissions } => {
                let Snapshot { files, notes } = content.expect("a listed folder has content");
                if files != empty_tree {
                    file(Mode::Tree, files);
                }
                if files == empty_tree || notes != empty_tree || permissions != USUAL_FOLDER {
                    note(&format!("{permissions:04o}"), Mode::Tree, notes);
                }
            }
            Node::Gap(gap) => note(Gap::ALL[gap as usize].1, Mode::File, empty_blob),
        }
    }
    [files, notes]
}

/// The inverse of [`to_trees`].
pub(crate) fn from_trees(files: Tree, notes: Tree, format: ObjectFormat) -> Result<Listing> {
    let damaged = || Error::Damaged { what: "a snapshot has an entry that makes no sense" };
    let empty_tree = format.empty_tree();
    let folder = |files, notes, permissions| Node::Folder {
        content: Some(Snapshot { files, notes }),
        permissions,
    };
    let mut listing = Listing::new();
    for TreeEntry { name, mode, id } in files.entries {
        let node = match mode {
            Mode::File => Node::File { id, permissions: 0o644 },
            Mode::Executable => Node::File { id, permissions: 0o755 },
            Mode::Link => Node::Link { id },
            Mode::Tree => folder(id, empty_tree, USUAL_FOLDER),
            Mode::Submodule => return Err(damaged()),
        };
        listing.insert(name, node);
    }
    for entry in notes.entries {
        let (note, name) = entry.name.split_once_str(" ").ok_or_else(damaged)?;
        let note = note.to_str().map_err(|_| damaged())?;
        let gap = Gap::ALL.iter().find(|(_, stored)| *stored == note);
        let permissions = u32::from_str_radix(note, 8).ok();
        let node = match (gap, permissions, listing.get(name.as_bstr())) {
            (Some((gap, _)), _, None) => Node::Gap(*gap),
            (_, Some(permissions), Some(&Node::File { id, .. })) => Node::File { id, permissions },
            (_, Some(permissions), listed) if entry.mode == Mode::Tree => {
                let files = listed.and_then(|node| node.content()).map(|content| content.files);
                folder(files.unwrap_or(empty_tree), entry.id, permissions)
            }
            _ => return Err(damaged()),
        };
        listing.insert(name.into(), node);
    }
    Ok(listing)
}

/// The path of `name` in `folder`. The top folder's path is empty.
pub(crate) fn join(folder: &[u8], name: &[u8]) -> BString {
    if folder.is_empty() { name.into() } else { [folder, b"/", name].concat().into() }
}

/// The inverse of [`join`].
pub(crate) fn split(path: &[u8]) -> (&[u8], &[u8]) {
    path.rsplit_once_str("/").unwrap_or((b"", path))
}

/// The folders above a path, outermost first, without the top one.
pub(crate) fn ancestors(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    path.find_iter("/").map(|end| &path[..end])
}

/// Whether `path` is `folder` or lies below it.
pub(crate) fn is_within(path: &[u8], folder: &[u8]) -> bool {
    let rest = path.strip_prefix(folder);
    folder.is_empty() || rest.is_some_and(|rest| matches!(rest.first(), None | Some(b'/')))
}
