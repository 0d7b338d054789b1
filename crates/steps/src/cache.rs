//! The stat cache: what each folder held when it was last scanned.
//!
//! The file is a log of folder records in which the last one for a path counts,
//! so a step appends only the folders that changed. The ledger holds the log's
//! length and checksum; a file that does not match is an empty cache. Every
//! object that a record names is kept in the store.

use std::collections::HashMap;
use std::fs::OpenOptions;
use std::io::Read as _;
use std::ops::Range;
use std::os::unix::fs::FileExt as _;
use std::path::Path;

use backtrail_fs::{Context as _, open_regular, write_cache};
use backtrail_git::{ObjectFormat, ObjectId};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::disk::Stamp;
use crate::scan::{Basis, Class, Entry, Folder};
use crate::snapshot::Node;
use crate::{Gap, Result, Snapshot};

const HEADER: &[u8] = b"backtrail stat cache 1\n";
/// The log is rewritten when superseded records take this much, plus a quarter of the rest.
const SLACK: usize = 64 << 10;

/// Identifies the valid content of a cache file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Checksum {
    length: u64,
    crc: u32,
}

/// A loaded cache. Records are decoded when they are asked for.
pub(crate) struct Cache {
    log: Vec<u8>,
    pub(crate) checksum: Checksum,
    format: ObjectFormat,
    records: HashMap<Vec<u8>, Range<usize>>,
}

/// One folder's record.
#[derive(Clone, Copy)]
pub(crate) struct Record<'c> {
    pub(crate) snapshot: Snapshot,
    pub(crate) body: &'c [u8],
}

impl Cache {
    /// Loads the cache, or gives an empty one if it is missing or not what `checksum` says.
    pub(crate) fn load(path: &Path, checksum: Checksum, format: ObjectFormat) -> Self {
        Self::read(path, checksum, format).unwrap_or_else(|| Self {
            log: Vec::new(),
            checksum: Checksum::default(),
            format,
            records: HashMap::new(),
        })
    }

    fn read(path: &Path, checksum: Checksum, format: ObjectFormat) -> Option<Self> {
        let file = open_regular(path).ok()??;
        let mut log = Vec::with_capacity(checksum.length.min(file.metadata().ok()?.len()) as usize);
        file.take(checksum.length).read_to_end(&mut log).ok()?;
        if log.len() as u64 != checksum.length || crc32fast::hash(&log) != checksum.crc {
            return None;
        }
        let mut records = HashMap::new();
        let mut input = Input { rest: log.strip_prefix(HEADER)?, format };
        while !input.rest.is_empty() {
            let start = log.len() - input.rest.len();
            let (path, _) = input.record()?;
            records.insert(path.to_vec(), start..log.len() - input.rest.len());
        }
        Some(Self { log, checksum, format, records })
    }

    fn record(&self, range: &Range<usize>) -> Record<'_> {
        let mut input = Input { rest: &self.log[range.clone()], format: self.format };
        input.record().expect("it was decoded when the cache was loaded").1
    }

    /// What a folder held.
    pub(crate) fn folder(&self, path: &[u8]) -> Option<(Basis<'_>, Vec<Entry<'_>>)> {
        let body = self.record(self.records.get(path)?).body;
        Input { rest: body, format: self.format }.folder()
    }

    /// The snapshot of every folder.
    pub(crate) fn snapshots(&self) -> impl Iterator<Item = Snapshot> {
        self.records.values().map(|range| self.record(range).snapshot)
    }

    /// Starts to collect the outcome of a scan.
    pub(crate) fn update(&self) -> Update<'_> {
        let unvisited = self.records.iter().map(|(path, range)| (&path[..], range)).collect();
        Update { cache: self, unvisited, visited: HashMap::new(), appended: Vec::new() }
    }
}

/// The changes that one scan makes to a cache.
pub(crate) struct Update<'c> {
    cache: &'c Cache,
    unvisited: HashMap<&'c [u8], &'c Range<usize>>,
    /// The records that still hold.
    visited: HashMap<&'c [u8], &'c Range<usize>>,
    appended: Vec<u8>,
}

impl<'c> Update<'c> {
    /// Notes that a folder still exists, and gives its record.
    pub(crate) fn visit(&mut self, path: &[u8]) -> Option<Record<'c>> {
        let (path, range) = self.unvisited.remove_entry(path)?;
        self.visited.insert(path, range);
        Some(self.cache.record(range))
    }

    /// Gives a visited folder a new record.
    pub(crate) fn replace(&mut self, path: &[u8], snapshot: Snapshot, body: &[u8]) {
        self.visited.remove(path);
        put_bytes(&mut self.appended, path);
        put_snapshot(&mut self.appended, snapshot);
        put_bytes(&mut self.appended, body);
    }

    pub(crate) fn unvisited(&self) -> impl Iterator<Item = (&'c [u8], Record<'c>)> {
        self.unvisited.iter().map(|(path, range)| (*path, self.cache.record(range)))
    }

    /// Decides how to write the file. Only a scan that was not cut short
    /// proves that the folders which it did not visit are gone.
    pub(crate) fn finish(mut self, is_complete: bool) -> Pending {
        if !is_complete {
            self.visited.extend(self.unvisited.drain());
        }
        let Cache { log, checksum, .. } = self.cache;
        let live: usize = self.visited.values().map(|range| range.len()).sum();
        if !log.is_empty() && self.unvisited.is_empty() && log.len() - live < SLACK + live / 4 {
            return Pending { onto: *checksum, bytes: self.appended };
        }
        let mut bytes = Vec::with_capacity(HEADER.len() + live + self.appended.len());
        bytes.extend_from_slice(HEADER);
        for range in self.visited.into_values() {
            bytes.extend_from_slice(&log[range.clone()]);
        }
        bytes.extend(self.appended);
        Pending { onto: Checksum::default(), bytes }
    }
}

/// Records that may be written once their objects are in the store.
pub(crate) struct Pending {
    onto: Checksum,
    bytes: Vec<u8>,
}

impl Pending {
    pub(crate) fn write(&self, path: &Path) -> Result<Checksum> {
        if self.onto.length == 0 {
            write_cache(path, &self.bytes)?;
        } else if !self.bytes.is_empty() {
            let file = OpenOptions::new().write(true).open(path).context("open", path)?;
            file.write_all_at(&self.bytes, self.onto.length).context("write", path)?;
        }
        let mut crc = crc32fast::Hasher::new_with_initial(self.onto.crc);
        crc.update(&self.bytes);
        Ok(Checksum { length: self.onto.length + self.bytes.len() as u64, crc: crc.finalize() })
    }
}

/// Renders the body of a folder's record.
pub(crate) fn encode_folder(folder: &Folder<'_>, out: &mut Vec<u8>) {
    let Basis { stamp, class, rules, marks } = folder.basis;
    put_stamp(out, stamp);
    out.push(class as u8);
    out.extend_from_slice(&rules);
    put_bytes(out, marks);
    out.extend((folder.entries.len() as u32).to_le_bytes());
    for entry in &folder.entries {
        put_bytes(out, &entry.name);
        out.push(entry.class as u8);
        put_stamp(out, entry.stamp);
        // Permissions are in the stamp.
        match entry.node {
            Node::File { id, .. } | Node::Link { id } => {
                out.push(if matches!(entry.node, Node::File { .. }) { b'f' } else { b'l' });
                out.extend_from_slice(id.as_bytes());
            }
            Node::Folder { content, .. } => {
                out.push(b'd');
                put_snapshot(out, content.expect("a sealed folder has content"));
            }
            Node::Gap(gap) => out.push(gap as u8),
        }
    }
}

fn put_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    out.extend((bytes.len() as u32).to_le_bytes());
    out.extend_from_slice(bytes);
}

fn put_snapshot(out: &mut Vec<u8>, snapshot: Snapshot) {
    out.extend_from_slice(snapshot.files.as_bytes());
    out.extend_from_slice(snapshot.notes.as_bytes());
}

fn put_stamp(out: &mut Vec<u8>, stamp: Stamp) {
    out.extend_from_slice(&stamp.changed.to_le_bytes());
    out.extend_from_slice(&stamp.modified.to_le_bytes());
    out.extend_from_slice(&stamp.size.to_le_bytes());
    out.extend_from_slice(&stamp.inode.to_le_bytes());
    out.extend_from_slice(&stamp.mode.to_le_bytes());
}

struct Input<'c> {
    rest: &'c [u8],
    format: ObjectFormat,
}

impl<'c> Input<'c> {
    fn record(&mut self) -> Option<(&'c [u8], Record<'c>)> {
        Some((self.bytes()?, Record { snapshot: self.snapshot()?, body: self.bytes()? }))
    }

    fn folder(&mut self) -> Option<(Basis<'c>, Vec<Entry<'c>>)> {
        let (stamp, class) = (self.stamp()?, self.class()?);
        let basis = Basis { stamp, class, rules: self.array()?, marks: self.bytes()? };
        let count = u32::from_le_bytes(self.array()?) as usize;
        let mut entries = Vec::with_capacity(count.min(self.rest.len()));
        for _ in 0..count {
            let (name, class, stamp) = (self.bytes()?.into(), self.class()?, self.stamp()?);
            let permissions = stamp.permissions();
            let node = match self.array()? {
                [b'f'] => Node::File { id: self.id()?, permissions },
                [b'l'] => Node::Link { id: self.id()? },
                [b'd'] => Node::Folder { content: Some(self.snapshot()?), permissions },
                [gap] => Node::Gap(Gap::ALL.get(usize::from(gap))?.0),
            };
            entries.push(Entry { name, class, stamp, node, stale: false, folder: None });
        }
        Some((basis, entries))
    }

    fn stamp(&mut self) -> Option<Stamp> {
        Some(Stamp {
            changed: i64::from_le_bytes(self.array()?),
            modified: i64::from_le_bytes(self.array()?),
            size: u64::from_le_bytes(self.array()?),
            inode: u64::from_le_bytes(self.array()?),
            mode: u32::from_le_bytes(self.array()?),
        })
    }

    fn class(&mut self) -> Option<Class> {
        Class::ALL.get(usize::from(*self.rest.split_off_first()?)).copied()
    }

    fn snapshot(&mut self) -> Option<Snapshot> {
        Some(Snapshot { files: self.id()?, notes: self.id()? })
    }

    fn id(&mut self) -> Option<ObjectId> {
        ObjectId::from_bytes(self.rest.split_off(..self.format.id_len())?).ok()
    }

    fn bytes(&mut self) -> Option<&'c [u8]> {
        let length = u32::from_le_bytes(self.array()?) as usize;
        self.rest.split_off(..length)
    }

    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.rest.split_off(..N)?.try_into().ok()
    }
}
