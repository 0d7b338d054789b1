use bstr::{BStr, BString, ByteSlice as _};

use crate::{Error, ObjectFormat, ObjectId, Result};

/// What a tree entry is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mode {
    /// A regular file.
    File,
    /// A regular file with its executable bit set.
    Executable,
    /// A symbolic link, whose blob is its target.
    Link,
    /// A directory.
    Tree,
    /// A commit of another repository.
    Submodule,
}

impl Mode {
    /// Git's octal spelling.
    pub fn octal(self) -> &'static str {
        match self {
            Self::File => "100644",
            Self::Executable => "100755",
            Self::Link => "120000",
            Self::Tree => "40000",
            Self::Submodule => "160000",
        }
    }

    /// Parses git's octal spelling. All zeros, git's "absent", gives `None`.
    pub fn from_octal(digits: &[u8]) -> Option<Self> {
        let bits = u32::from_str_radix(digits.to_str().ok()?, 8).ok()?;
        match bits & 0o170000 {
            0o100000 if bits & 0o100 == 0 => Some(Self::File),
            0o100000 => Some(Self::Executable),
            0o120000 => Some(Self::Link),
            0o040000 => Some(Self::Tree),
            0o160000 => Some(Self::Submodule),
            _ => None,
        }
    }
}

/// One name in a tree.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TreeEntry {
    /// One path component.
    pub name: BString,
    /// What it is.
    pub mode: Mode,
    /// Its content.
    pub id: ObjectId,
}

impl TreeEntry {
    /// Git orders a directory as if its name ended in a slash.
    fn sort_key(&self) -> impl Iterator<Item = u8> {
        self.name.bytes().chain((self.mode == Mode::Tree).then_some(b'/'))
    }
}

/// A directory listing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tree {
    /// The entries, with distinct names, in any order.
    pub entries: Vec<TreeEntry>,
}

impl Tree {
    /// Parses a tree object.
    pub fn parse(mut bytes: &[u8], format: ObjectFormat) -> Result<Self> {
        let mut entries = Vec::new();
        while !bytes.is_empty() {
            let (entry, rest) =
                parse_entry(bytes, format).ok_or(Error::Malformed { what: "tree" })?;
            entries.push(entry);
            bytes = rest;
        }
        Ok(Self { entries })
    }

    /// Renders the tree object.
    pub fn encode(&self) -> Vec<u8> {
        let mut entries: Vec<_> = self.entries.iter().collect();
        entries.sort_by(|a, b| a.sort_key().cmp(b.sort_key()));
        let mut bytes = Vec::new();
        for entry in entries {
            let mode = entry.mode.octal().as_bytes();
            for part in [mode, b" ", &entry.name, b"\0", entry.id.as_bytes()] {
                bytes.extend_from_slice(part);
            }
        }
        bytes
    }

    /// Finds an entry.
    pub fn get(&self, name: impl AsRef<[u8]>) -> Option<&TreeEntry> {
        self.entries.iter().find(|entry| entry.name == name.as_ref())
    }

    /// Adds an entry, replacing any of that name.
    pub fn set(&mut self, name: impl AsRef<[u8]>, mode: Mode, id: ObjectId) {
        self.remove(&name);
        self.entries.push(TreeEntry { name: BStr::new(&name).to_owned(), mode, id });
    }

    /// Removes the entry of that name, if there is one.
    pub fn remove(&mut self, name: impl AsRef<[u8]>) {
        self.entries.retain(|entry| entry.name != name.as_ref());
    }
}

fn parse_entry(bytes: &[u8], format: ObjectFormat) -> Option<(TreeEntry, &[u8])> {
    let (mode, rest) = bytes.split_once_str(b" ")?;
    let (name, rest) = rest.split_once_str(b"\0")?;
    let (id, rest) = rest.split_at_checked(format.id_len())?;
    let (mode, id) = (Mode::from_octal(mode)?, ObjectId::from_bytes(id).ok()?);
    Some((TreeEntry { name: name.into(), mode, id }, rest))
}
