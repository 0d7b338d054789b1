use std::collections::{HashMap, HashSet};
use std::io::{self, Read};

use backtrail_checkpoint::backend::{ContentId, ContentWriter};
use backtrail_checkpoint::{CheckpointId, Error};

use crate::bucket::{Bucket, CONCURRENCY};
use crate::content::{self, MAX_PARTS, PART_SIZE, Part};
use crate::error::{Result, S3Error};
use crate::sweep::{self, Claim, Epoch};

/// What one write has learnt that saves the next one time.
#[derive(Default)]
pub(crate) struct Knowledge {
    epoch: Epoch,
    /// Those that were in the bucket at some time in the epoch, and so still are.
    stored: HashSet<Part>,
    notes: HashMap<String, Vec<u8>>,
}

/// Uploads the new content of one attempt at a request, several parts at a time.
pub(crate) struct Writer<'a> {
    bucket: &'a Bucket,
    id: &'a CheckpointId,
    known: &'a mut Knowledge,
    claim: Option<Claim>,
    has_waited: bool,
    pending: HashMap<Part, Vec<u8>>,
}

impl<'a> Writer<'a> {
    /// The checkpoint's manifest must have been read already. See [`sweep`].
    pub(crate) fn new(bucket: &'a Bucket, id: &'a CheckpointId, known: &'a mut Knowledge) -> Self {
        Self { bucket, id, known, claim: None, has_waited: false, pending: HashMap::new() }
    }

    /// Makes sure that all that has been put is in the bucket.
    pub(crate) fn flush(&mut self) -> Result<()> {
        let (parts, keys): (Vec<_>, Vec<_>) = self.pending.keys().map(|p| (*p, p.key())).unzip();
        let absent = parts.iter().zip(self.bucket.exist(&keys)?).filter(|(_, exists)| !exists);
        let objects = absent.map(|(part, _)| (part.key(), content::compress(&self.pending[part])));
        self.bucket.put_all(objects.collect())?;
        self.pending.clear();
        self.known.stored.extend(parts);
        Ok(())
    }

    /// Ends an attempt whose manifest is stored, or never will be.
    pub(crate) fn finish(self) {
        if let Some(claim) = self.claim {
            claim.withdraw(self.bucket);
        }
    }

    /// Comes before anything is concluded about a part. An edit that needs none costs no request.
    fn guard(&mut self) -> Result<()> {
        if self.claim.is_none() {
            self.claim = Some(Claim::make(self.bucket, self.id)?);
        }
        if !self.has_waited {
            let epoch = sweep::wait(self.bucket)?;
            if epoch != self.known.epoch {
                *self.known = Knowledge { epoch, ..Knowledge::default() };
            }
            self.has_waited = true;
        }
        Ok(())
    }

    fn has(&self, part: &Part) -> bool {
        self.known.stored.contains(part) || self.pending.contains_key(part)
    }

    fn add(&mut self, bytes: Vec<u8>) -> Result<Part> {
        let part = Part::of(&bytes);
        if !self.has(&part) {
            self.pending.insert(part, bytes);
        }
        let size: usize = self.pending.values().map(Vec::len).sum();
        if self.pending.len() >= 4 * CONCURRENCY || size as u64 >= 2 * PART_SIZE {
            self.flush()?;
        }
        Ok(part)
    }
}

impl ContentWriter for Writer<'_> {
    fn put(
        &mut self,
        length: u64,
        content: &mut dyn Read,
    ) -> backtrail_checkpoint::Result<ContentId> {
        let limit = MAX_PARTS as u64 * PART_SIZE;
        if length > limit {
            let url = format!("a file for {}", self.bucket.url(""));
            return Err(S3Error::TooLarge { url, limit }.into());
        }
        self.guard()?;
        let mut parts = Vec::new();
        for start in (0..length.max(1)).step_by(PART_SIZE as usize) {
            let mut bytes = vec![0; PART_SIZE.min(length - start) as usize];
            content.read_exact(&mut bytes).map_err(Error::Source)?;
            parts.push(self.add(bytes)?);
        }
        if io::copy(&mut content.take(1), &mut io::sink()).map_err(Error::Source)? > 0 {
            return Err(Error::Source(io::Error::other("it is longer than was announced")));
        }
        Ok(content::id_of(&parts))
    }

    fn contains(&mut self, id: &ContentId) -> backtrail_checkpoint::Result<bool> {
        let Some(mut parts) = content::parts_of(id) else { return Ok(false) };
        self.guard()?;
        parts.retain(|part| !self.has(part));
        let keys: Vec<_> = parts.iter().map(Part::key).collect();
        let has_all = !self.bucket.exist(&keys)?.contains(&false);
        self.known.stored.extend(parts.into_iter().filter(|_| has_all));
        Ok(has_all)
    }

    fn recognises(&mut self, id: &ContentId) -> backtrail_checkpoint::Result<bool> {
        self.contains(id)
    }

    fn remember(&mut self, key: &str, note: Vec<u8>) {
        self.known.notes.insert(key.to_owned(), note);
    }

    fn recall(&mut self, key: &str) -> Option<Vec<u8>> {
        self.known.notes.get(key).cloned()
    }
}
