//! The second stage of a snapshot: apply the limits, and store the files that changed.

use std::cmp::Reverse;
use std::io::Read as _;
use std::os::fd::OwnedFd;
use std::time::Instant;

use backtrail_git::{Kind, ObjectFormat, ObjectId, PackWriter};
use bstr::ByteSlice as _;
use rustix::fs::FileType;

use crate::disk::{Clock, Stamp, open_file, open_path, read_link};
use crate::scan::{Class, Entry, Folder};
use crate::snapshot::Node;
use crate::{Error, Gap, Progress, Result, Settings};

/// A larger file is streamed, to bound memory.
const MAX_BUFFERED: u64 = 8 << 20;

/// A file or link, with the folder that holds it.
struct Candidate<'f, 'a> {
    folder: &'f [u8],
    among_tracked: bool,
    entry: &'f mut Entry<'a>,
}

/// The files of a scan that are within the limits.
#[derive(Default)]
pub(crate) struct Selection<'f, 'a> {
    stale: Vec<Candidate<'f, 'a>>,
    untracked: Vec<Candidate<'f, 'a>>,
    progress: Progress,
}

impl<'f, 'a> Selection<'f, 'a> {
    /// Turns what is over a limit into gaps. The outcome does not depend on the cache.
    pub(crate) fn new(top: &'f mut Folder<'a>, settings: &Settings) -> Result<Self> {
        let mut selection = Self::default();
        selection.gather(top, settings);
        selection.limit_untracked(settings);
        let (size, limit) = (selection.progress.total_bytes, settings.max_work_tree_size);
        if size > limit {
            return Err(Error::WorkTreeTooLarge { size, limit });
        }
        Ok(selection)
    }

    fn gather(&mut self, folder: &'f mut Folder<'a>, settings: &Settings) {
        let among_tracked = !folder.basis.marks.is_empty();
        for entry in &mut folder.entries {
            if let Entry { folder: Some(child), .. } = entry {
                self.gather(child, settings);
                continue;
            }
            if !entry.stale && entry.node.blob().is_none() {
                continue;
            }
            let limit = match entry.class {
                Class::Forced => settings.max_file_size.max(settings.max_untracked_size),
                _ => settings.max_file_size,
            };
            let candidate = Candidate { folder: &folder.path, among_tracked, entry };
            match candidate.entry.class {
                _ if candidate.entry.stamp.size > limit => candidate.entry.leave_out(Gap::TooLarge),
                Class::Tracked | Class::Forced => self.accept(candidate),
                _ => self.untracked.push(candidate),
            }
        }
    }

    /// Prefers what looks like the user's own work to an unpacked archive or a
    /// folder of dependencies: files beside tracked ones, near the top, and small.
    fn limit_untracked(&mut self, settings: &Settings) {
        let mut files = std::mem::take(&mut self.untracked);
        let max_files = usize::try_from(settings.max_untracked_files).unwrap_or(usize::MAX);
        if files.len() > max_files {
            files.sort_by_cached_key(|file| {
                let depth =
                    file.folder.find_iter("/").count() + usize::from(!file.folder.is_empty());
                (!file.among_tracked, depth)
            });
            files.drain(max_files..).for_each(|file| file.entry.leave_out(Gap::TooMany));
        }
        let mut room = settings.max_untracked_size;
        if files.iter().map(|file| file.entry.stamp.size).sum::<u64>() > room {
            files.sort_by_key(|file| file.entry.stamp.size);
        }
        for file in files {
            match room.checked_sub(file.entry.stamp.size) {
                Some(left) => {
                    room = left;
                    self.accept(file);
                }
                None => file.entry.leave_out(Gap::TooMany),
            }
        }
    }

    fn accept(&mut self, file: Candidate<'f, 'a>) {
        self.progress.total_files += 1;
        self.progress.total_bytes += file.entry.stamp.size;
        if file.entry.stale {
            self.stale.push(file);
        } else {
            self.progress.files += 1;
            self.progress.bytes += file.entry.stamp.size;
        }
    }

    /// Stores the stale files. Those left at the deadline become gaps.
    pub(crate) fn store(
        mut self,
        mut sink: Sink<'_>,
        deadline: Option<Instant>,
        report: &dyn Fn(Progress),
    ) -> Result<()> {
        // If time runs out, the files being worked on matter most.
        self.stale.sort_by_key(|file| Reverse(file.entry.stamp.modified));
        let mut open: Option<(&[u8], Option<OwnedFd>)> = None;
        for Candidate { folder, entry, .. } in self.stale {
            if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                entry.leave_out(Gap::Unreached);
                continue;
            }
            open.take_if(|(path, _)| *path != folder);
            let (_, handle) =
                open.get_or_insert_with(|| (folder, open_path(sink.top, folder).ok()));
            self.progress.files += 1;
            self.progress.bytes += entry.stamp.size;
            match handle.as_ref().map(|handle| sink.store(handle, entry)).transpose()?.flatten() {
                Some((node, stamp)) => {
                    (entry.node, entry.stamp, entry.stale) = (node, sink.clock.vouch(stamp), false);
                }
                None => entry.leave_out(Gap::Unreadable),
            }
            report(self.progress);
        }
        Ok(())
    }
}

/// Where stale files come from and go to.
pub(crate) struct Sink<'s> {
    pub(crate) top: &'s OwnedFd,
    pub(crate) pack: &'s mut PackWriter,
    pub(crate) format: ObjectFormat,
    pub(crate) clock: Clock,
}

impl Sink<'_> {
    /// Stores one file or link, unless it cannot be read.
    ///
    /// The stamp is from before the reading, so a write meanwhile makes the next scan read it again.
    fn store(&mut self, folder: &OwnedFd, entry: &Entry<'_>) -> Result<Option<(Node, Stamp)>> {
        if entry.stamp.kind() == FileType::Symlink {
            let Ok(target) = read_link(folder, &entry.name) else { return Ok(None) };
            return Ok(Some((Node::Link { id: self.add(&target, entry)? }, entry.stamp)));
        }
        let Ok((file, stamp)) = open_file(folder, &entry.name) else { return Ok(None) };
        let mut file = file.take(stamp.size);
        let id = if stamp.size <= MAX_BUFFERED {
            let mut content = Vec::with_capacity(stamp.size as usize);
            let Ok(_) = file.read_to_end(&mut content) else { return Ok(None) };
            self.add(&content, entry)?
        } else {
            use backtrail_git::Error::{LengthChanged, Source};
            match self.pack.add_stream(stamp.size, file) {
                Err(LengthChanged | Source(_)) => return Ok(None),
                added => added?,
            }
        };
        Ok(Some((Node::File { id, permissions: stamp.permissions() }, stamp)))
    }

    /// A file that is about to be replaced gets a fresh copy, in case the stored one has decayed.
    fn add(&mut self, content: &[u8], entry: &Entry<'_>) -> Result<ObjectId> {
        let stored = entry.node.blob().filter(|_| entry.class != Class::Forced);
        match stored.filter(|id| *id == self.format.hash(Kind::Blob, content)) {
            Some(id) => Ok(id),
            None => Ok(self.pack.add(Kind::Blob, content)?),
        }
    }
}
