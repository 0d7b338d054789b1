//! Between git's nested trees and a checkpoint's flat paths.

use std::collections::BTreeMap;

use backtrail_checkpoint::CheckpointId;
use backtrail_checkpoint::backend::{Changes, ContentId};
use backtrail_git::{Kind, Mode, ObjectId, ObjectReader, PackWriter, Result, Tree, TreeEntry};

/// Where a checkpoint lies in the top tree, without a final slash.
pub(crate) fn folder(id: &CheckpointId) -> String {
    let (shard, rest) = id.as_str().split_at(2);
    format!("{shard}/{rest}")
}

/// The checkpoint that a path from the top tree lies in, if any.
pub(crate) fn checkpoint_of(path: &[u8]) -> Option<CheckpointId> {
    let mut folders = path.split(|byte| *byte == b'/');
    String::from_utf8([folders.next()?, folders.next()?].concat()).ok()?.try_into().ok()
}

/// The checkpoints in the top tree whose ids start with `prefix`. Anything else there is skipped.
pub(crate) fn find(
    objects: &mut ObjectReader,
    top: ObjectId,
    prefix: &str,
) -> Result<Vec<CheckpointId>> {
    let mut ids = Vec::new();
    for (shard, tree) in folders(objects.tree(top)?) {
        let is_wanted = shard.bytes().zip(prefix.bytes()).all(|(a, b)| a.eq_ignore_ascii_case(&b));
        if shard.len() == 2 && is_wanted {
            let names = folders(objects.tree(tree)?).map(|(rest, _)| format!("{shard}{rest}"));
            ids.extend(names.filter_map(|name| CheckpointId::try_from(name).ok()));
        }
    }
    ids.retain(|id| id.has_prefix(prefix));
    ids.sort();
    Ok(ids)
}

fn folders(tree: Tree) -> impl Iterator<Item = (String, ObjectId)> {
    let folders = tree.entries.into_iter().filter(|entry| entry.mode == Mode::Tree);
    folders.map(|entry| (entry.name.to_string(), entry.id))
}

/// The files of a checkpoint, by their paths within it.
pub(crate) fn files(
    objects: &mut ObjectReader,
    top: ObjectId,
    checkpoint: &CheckpointId,
) -> Result<BTreeMap<String, ContentId>> {
    let found = objects.find(top, folder(checkpoint).as_bytes())?;
    found.map_or(Ok(BTreeMap::new()), |entry| files_below(objects, entry.id))
}

/// The files below a tree, by their paths within it.
pub(crate) fn files_below(
    objects: &mut ObjectReader,
    top: ObjectId,
) -> Result<BTreeMap<String, ContentId>> {
    let mut files = BTreeMap::new();
    let mut pending = vec![(String::new(), top)];
    while let Some((folder, tree)) = pending.pop() {
        for TreeEntry { name, mode, id } in objects.tree(tree)?.entries {
            if mode == Mode::Tree {
                pending.push((format!("{folder}{name}/"), id));
            } else {
                files.insert(format!("{folder}{name}"), ContentId::new(id.to_string()));
            }
        }
    }
    Ok(files)
}

/// Writes `base` with the changes to the checkpoint in `folder`, which is empty or ends in a slash.
pub(crate) fn apply(
    objects: &mut ObjectReader,
    pack: &mut PackWriter,
    base: Option<ObjectId>,
    folder: &str,
    changes: &Changes,
) -> Result<ObjectId> {
    let paths: Vec<String> = changes.keys().map(|path| format!("{folder}{path}")).collect();
    let mut edits = Vec::new();
    for (path, content) in paths.iter().zip(changes.values()) {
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
