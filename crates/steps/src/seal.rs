//! The last stage of a snapshot: write the trees of the folders that changed.

use backtrail_checkpoint::ephemeral::SkippedCounts;
use backtrail_git::{Kind, ObjectFormat, PackWriter};
use bstr::BString;

use crate::cache::{Cache, Update, encode_folder};
use crate::reader::Reader;
use crate::scan::{Entry, Folder};
use crate::snapshot::{Listing, Node, join, to_trees};
use crate::{Gap, Result, Snapshot};

/// What sealing learns about the whole work tree.
#[derive(Default)]
pub(crate) struct Summary {
    pub(crate) skipped: SkippedCounts,
    pub(crate) env_files: Vec<BString>,
}

/// Turns scanned folders into trees and cache records.
///
/// It teaches the reader both versions of each changed folder, so that
/// comparing the result with the previous snapshot reads no object.
pub(crate) struct Sealer<'s, 'c> {
    pub(crate) cache: &'c Cache,
    pub(crate) update: &'s mut Update<'c>,
    pub(crate) pack: &'s mut PackWriter,
    pub(crate) reader: &'s mut Reader,
    pub(crate) format: ObjectFormat,
    pub(crate) summary: Summary,
    pub(crate) scratch: Vec<u8>,
}

impl Sealer<'_, '_> {
    pub(crate) fn seal(&mut self, mut folder: Folder<'_>) -> Result<Snapshot> {
        for entry in &mut folder.entries {
            if let Some(child) = entry.folder.take() {
                let content = Some(self.seal(*child)?);
                entry.node = Node::Folder { content, permissions: entry.stamp.permissions() };
            }
            self.summary.note(&folder.path, entry);
        }
        self.scratch.clear();
        encode_folder(&folder, &mut self.scratch);
        let record = self.update.visit(&folder.path);
        if let Some(record) = record.filter(|record| record.body == self.scratch) {
            return Ok(record.snapshot);
        }

        let listing = to_listing(&folder.entries);
        let old = record.map(|record| record.snapshot);
        let old_listing = self.cache.folder(&folder.path).map(|(_, entries)| to_listing(&entries));
        let snapshot = match old {
            Some(old) if old_listing.as_ref() == Some(&listing) => old,
            _ => self.write_trees(&listing, old)?,
        };
        self.update.replace(&folder.path, snapshot, &self.scratch);
        if let Some((old, old_listing)) = old.zip(old_listing) {
            self.reader.learn(old, old_listing);
        }
        self.reader.learn(snapshot, listing);
        Ok(snapshot)
    }

    /// Teaches the reader the folders that have vanished since the last scan.
    pub(crate) fn recall_vanished(&mut self) {
        for (path, record) in self.update.unvisited() {
            if let Some((_, entries)) = self.cache.folder(path) {
                self.reader.learn(record.snapshot, to_listing(&entries));
            }
        }
    }

    fn write_trees(&mut self, listing: &Listing, old: Option<Snapshot>) -> Result<Snapshot> {
        let [files, notes] = to_trees(listing, self.format.hash(Kind::Blob, b""));
        let (has_notes, files, notes) = (!notes.entries.is_empty(), files.encode(), notes.encode());
        let hash = |tree| self.format.hash(Kind::Tree, tree);
        let snapshot = Snapshot { files: hash(&files), notes: hash(&notes) };
        if old.is_none_or(|old| old.files != snapshot.files) {
            self.pack.add(Kind::Tree, &files)?;
        }
        if old.is_none_or(|old| old.notes != snapshot.notes) {
            self.pack.add(Kind::Tree, &notes)?;
            if has_notes {
                self.pack.add(Kind::Blob, b"")?;
            }
        }
        Ok(snapshot)
    }
}

/// Whether a file of this name usually lists variables and their secret values.
pub fn is_dotenv(name: &[u8]) -> bool {
    name.starts_with(b".env.") || name.ends_with(b".env")
}

impl Summary {
    fn note(&mut self, folder: &[u8], entry: &Entry<'_>) {
        let name = &*entry.name;
        if is_dotenv(name) && !entry.stamp.is_folder() && entry.node != Node::Gap(Gap::Sparse) {
            self.env_files.push(join(folder, name));
        }
        let counts = &mut self.skipped;
        *match entry.node.gap() {
            None | Some(Gap::Reserved) => return,
            Some(Gap::Ignored) => &mut counts.ignored,
            Some(Gap::Nested) => &mut counts.nested,
            Some(Gap::Sparse) => &mut counts.sparse,
            Some(Gap::TooLarge) => &mut counts.too_large,
            Some(Gap::TooMany) => &mut counts.too_many,
            Some(Gap::Unreadable) => &mut counts.unreadable,
            Some(Gap::Special) => &mut counts.special,
            Some(Gap::Unreached) => &mut counts.unreached,
        } += 1;
    }
}

fn to_listing(entries: &[Entry<'_>]) -> Listing {
    entries.iter().map(|entry| (BString::from(&*entry.name), entry.node)).collect()
}
