//! Between git's nested trees and a checkpoint's flat paths.

use std::collections::BTreeMap;
use std::sync::Arc;

use backtrail_checkpoint::backend::{Changes, ContentId, FileSet};
use backtrail_checkpoint::{CheckpointId, Error};
use backtrail_git::{Kind, Mode, ObjectId, ObjectReader, PackWriter, Result, TreeEntry};

use crate::reader::Reader;

/// A few small trees that name each other many times would otherwise fill the memory.
const MAX_ENTRIES: u64 = 50_000;
const MAX_PATH: usize = 4096;

/// Where a checkpoint lies in the top tree, with a final slash.
pub(crate) fn folder(id: &CheckpointId) -> String {
    let (shard, rest) = id.as_str().split_at(2);
    format!("{shard}/{rest}/")
}

/// The files of the checkpoint that has the tree `top`, if any.
pub(crate) fn files(
    reader: &Arc<Reader>,
    checkpoint: &CheckpointId,
    top: Option<ObjectId>,
) -> Result<FileSet, Error> {
    let oversized = |limit, unit| Error::Oversized { checkpoint: checkpoint.clone(), limit, unit };
    let (mut files, mut entries) = (BTreeMap::new(), 0);
    let mut pending = Vec::from_iter(top.map(|top| (String::new(), top)));
    while let Some((folder, tree)) = pending.pop() {
        let tree = reader.objects().tree(tree).map_err(Error::backend)?;
        for TreeEntry { name, mode, id } in tree.entries {
            entries += 1;
            if entries > MAX_ENTRIES {
                return Err(oversized(MAX_ENTRIES, "files"));
            } else if folder.len() + name.len() > MAX_PATH {
                return Err(oversized(MAX_PATH as u64, "bytes in a path"));
            } else if mode == Mode::Tree {
                pending.push((format!("{folder}{name}/"), id));
            } else {
                files.insert(format!("{folder}{name}"), ContentId::new(id.to_string()));
            }
        }
    }
    Ok(FileSet::new(checkpoint.clone(), files, reader.clone()))
}

/// Writes `base` with changes, whose paths start there.
pub(crate) fn apply(
    objects: &mut ObjectReader,
    pack: &mut PackWriter,
    base: Option<ObjectId>,
    changes: &Changes,
) -> Result<ObjectId> {
    let mut edits = Vec::new();
    for (path, content) in changes {
        edits.push((&**path, content.as_ref().map(|id| id.as_str().parse()).transpose()?));
    }
    Ok(edit(objects, pack, base, &edits)?.expect("a checkpoint always has a root record"))
}

/// Writes `base` with files set or removed, or returns `None` if that leaves it empty.
///
/// Every other entry stays exactly as it is, whatever its name and mode.
fn edit(
    objects: &mut ObjectReader,
    pack: &mut PackWriter,
    base: Option<ObjectId>,
    changes: &[(&str, Option<ObjectId>)],
) -> Result<Option<ObjectId>> {
    let mut tree = base.map(|id| objects.tree(id)).transpose()?.unwrap_or_default();
    let mut below: BTreeMap<&str, Vec<_>> = BTreeMap::new();
    for &(path, content) in changes {
        match (path.split_once('/'), content) {
            (Some((folder, rest)), _) => below.entry(folder).or_default().push((rest, content)),
            (None, Some(id)) => tree.set(path, Mode::File, id),
            (None, None) => tree.remove(path),
        }
    }
    for (folder, changes) in below {
        // A file that takes a folder's place has been set above, and the folder's files are gone.
        let base = tree.get(folder).map(|entry| (entry.mode, entry.id));
        if base.is_some_and(|(mode, _)| mode != Mode::Tree)
            && changes.iter().all(|(_, content)| content.is_none())
        {
            continue;
        }
        match edit(objects, pack, base.map(|(_, id)| id), &changes)? {
            Some(id) => tree.set(folder, Mode::Tree, id),
            None => tree.remove(folder),
        }
    }
    (!tree.entries.is_empty()).then(|| pack.add(Kind::Tree, &tree.encode())).transpose()
}
