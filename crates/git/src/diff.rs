use std::collections::BTreeMap;

use bstr::{BString, ByteSlice as _};

use crate::{Error, Mode, ObjectId, ObjectReader, Result, Tree};

/// One state of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Version {
    /// What it is. Never a tree.
    pub mode: Mode,
    /// Its content.
    pub id: ObjectId,
}

/// A file that differs between two trees.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    /// Its slash-separated path.
    pub path: BString,
    /// Its old state, unless it was added.
    pub before: Option<Version>,
    /// Its new state, unless it was deleted.
    pub after: Option<Version>,
}

/// Lists the files that differ between two trees, in path order. `None` is the empty tree.
///
/// Equal subtrees are not read, so the cost follows what changed.
pub fn diff_trees(
    objects: &mut ObjectReader,
    before: Option<ObjectId>,
    after: Option<ObjectId>,
) -> Result<Vec<Change>> {
    diff_trees_with(|id| objects.tree(id), before, after)
}

/// Like [`diff_trees`], for trees that are not all in one repository.
pub fn diff_trees_with(
    mut read: impl FnMut(ObjectId) -> Result<Tree>,
    before: Option<ObjectId>,
    after: Option<ObjectId>,
) -> Result<Vec<Change>> {
    let mut changes = Vec::new();
    let mut pending = vec![(BString::default(), [before, after])];
    while let Some((prefix, trees)) = pending.pop() {
        if trees[0] == trees[1] {
            continue;
        }
        let mut names: BTreeMap<BString, [Option<Version>; 2]> = BTreeMap::new();
        for (side, tree) in trees.into_iter().enumerate() {
            let Some(tree) = tree else { continue };
            for entry in read(tree)?.entries {
                let version = Version { mode: entry.mode, id: entry.id };
                names.entry(entry.name).or_default()[side] = Some(version);
            }
        }
        for (name, sides) in names.into_iter().filter(|(_, [old, new])| old != new) {
            let path = BString::from([prefix.as_slice(), &name].concat());
            let subtrees = sides.map(|side| side.filter(|v| v.mode == Mode::Tree).map(|v| v.id));
            pending.push(([path.as_slice(), b"/"].concat().into(), subtrees));
            let [before, after] = sides.map(|side| side.filter(|v| v.mode != Mode::Tree));
            if before != after {
                changes.push(Change { path, before, after });
            }
        }
    }
    changes.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(changes)
}

/// Parses the output of git's `--raw -z --no-renames`.
pub(crate) fn parse_raw(output: &[u8]) -> Result<Vec<Change>> {
    let mut fields = output.split_str("\0");
    let mut changes = Vec::new();
    while let (Some(header), Some(path)) = (fields.next(), fields.next()) {
        let words: Vec<_> = header.strip_prefix(b":").unwrap_or(header).split_str(" ").collect();
        let [old_mode, new_mode, old_id, new_id, _status] = words[..] else {
            return Err(Error::Malformed { what: "diff" });
        };
        let version = |mode, id| {
            let version = |mode| ObjectId::from_hex(id).map(|id| Version { mode, id });
            Mode::from_octal(mode).map(version).transpose()
        };
        let (before, after) = (version(old_mode, old_id)?, version(new_mode, new_id)?);
        changes.push(Change { path: path.into(), before, after });
    }
    Ok(changes)
}
