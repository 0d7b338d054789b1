//! The last look at a checkpoint before it leaves.
//!
//! It was redacted when it was recorded, but the rules may have changed since, a secret may have
//! become known, or somebody may have had part of it purged.

use backtrail_checkpoint::backend::{self, ContentId, FileSet, Scrubber};
use backtrail_checkpoint::{Checkpoint, CheckpointId, Result};
use backtrail_redact::{Places, Redactor};

use crate::purge::Purged;

/// So many chunks are remembered as clean, which is the latest gigabyte or so.
const MAX_REMEMBERED: usize = 4096;

pub(super) struct Gate<'a> {
    purged: Purged<'a>,
    scrubber: Scrubber<'a>,
    pub(super) with_transcripts: bool,
    clean: Vec<ContentId>,
}

impl<'a> Gate<'a> {
    /// `clean` is what an earlier gate with the same redactor left.
    pub(super) fn new(
        purged: Purged<'a>,
        redactor: &'a Redactor,
        with_transcripts: bool,
        clean: Vec<ContentId>,
    ) -> Self {
        let mut scrubber = Scrubber::new(redactor, places_of);
        scrubber.skip(clean.iter().cloned());
        Self { purged, scrubber, with_transcripts, clean }
    }

    /// Returns a checkpoint as it may leave, and the number of masks that it has gained.
    pub(super) fn pass(
        &mut self,
        files: &FileSet,
        is_shared: &dyn Fn(&CheckpointId) -> bool,
    ) -> Result<Option<(Checkpoint, u64)>> {
        let mut files = files.edited(|files, _, _| backend::withhold_lines(files, is_shared))?;
        if !self.with_transcripts {
            files = files.edited(backend::withhold_transcripts)?;
        }
        let files = self.purged.apply(files)?;
        let masks = self.scrubber.scan(&files)?.iter().map(|leak| leak.counts.replacements).sum();
        self.clean.extend(self.scrubber.clean_chunks(&files));
        let files = match masks {
            0 => files,
            _ => files.edited(|files, _, writer| self.scrubber.scrub(files, writer))?,
        };
        Ok(Checkpoint::load(files)?.map(|checkpoint| (checkpoint, masks)))
    }

    /// Says why a checkpoint that has passed must stay all the same, if it must.
    pub(super) fn objection(&self, checkpoint: &Checkpoint) -> Option<String> {
        let mut sessions = checkpoint.sessions().iter().map(|one| &one.record.session_id);
        let session = sessions.find(|session| self.purged.is_suspect(session))?;
        Some(format!(
            "session {session} may hold a value that a teammate has purged, and this clone cannot \
             tell which. Give it to `backtrail purge --value-stdin`, or purge the session"
        ))
    }

    /// What the next gate need not scan.
    pub(super) fn into_clean(self) -> Vec<ContentId> {
        let mut seen = std::collections::HashSet::new();
        let newest = self.clean.into_iter().rev().filter(|id| seen.insert(id.clone()));
        let mut clean: Vec<_> = newest.take(MAX_REMEMBERED).collect();
        clean.reverse();
        clean
    }
}

/// The special places in an agent's transcripts, by either of its names.
pub(crate) fn places_of(agent: &str) -> Option<&'static Places> {
    let agent = backtrail_agents::by_display_name(agent).or(backtrail_agents::by_name(agent));
    agent.map(|agent| agent.places())
}
