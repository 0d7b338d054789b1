//! Taking in the checkpoints that others have shared. None of it is trusted.

use std::collections::{BTreeMap, BTreeSet};

use backtrail_checkpoint::backend::Screen;
use backtrail_checkpoint::{Checkpoint, CheckpointId, CopyCheckpoint, Outcome};
use backtrail_fs::schema::Time;
use backtrail_fs::{Document, save_document};
use backtrail_git::{Attendance, Direction, ObjectId};
use backtrail_store_git::{Batch, ENTIRE_BRANCH, ENTIRE_REFS, Remote, checkpoint_of_ref};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::destination::{Connection, View, is_general};
use super::memory::{self, Memory};
use super::{Destination, ENTIRE_TRACKING, Skipped, select};
use crate::purge::{Purge, Purged};
use crate::work::WORKER_PATIENCE;
use crate::{Recorder, Result, newer};

/// The worker cannot store a checkpoint while a batch is being taken in.
const BATCH_SIZE: usize = 2000;

/// What a fetch did.
#[derive(Debug, Default)]
pub struct Fetched {
    /// The checkpoints that are new here, or have more now.
    pub stored: Vec<CheckpointId>,
    /// Those that were refused. They are looked at again next time.
    pub skipped: Vec<Skipped>,
    /// How many of the refs that Entire keeps have come or moved.
    pub entire_refs: usize,
    /// How many of its purges were not carried out, since this clone does not share there.
    pub ignored_purges: usize,
    /// Whether the destination has no checkpoints at all.
    pub is_empty: bool,
}

/// How far a destination has been taken in.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Intake {
    /// The tip of a git remote.
    tip: Option<ObjectId>,
    /// The versions in a bucket.
    tags: BTreeMap<CheckpointId, String>,
    skipped: BTreeSet<CheckpointId>,
    /// The version of the store afterwards. If that is gone, so may be what was fetched.
    stored_as: Option<ObjectId>,
}

impl Document for Intake {
    const FORMAT: u32 = 1;
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct LastFetch {
    pub(super) from: String,
    #[schemars(with = "Time")]
    pub(super) at: Timestamp,
}

impl Document for LastFetch {
    const FORMAT: u32 = 1;
}

impl Recorder {
    /// Honours a destination's purges if it is trusted, and merges its checkpoints into this clone's.
    ///
    /// `progress` hears how many are done, and of how many.
    pub fn fetch(
        &self,
        from: &Destination,
        attendance: Attendance,
        progress: &dyn Fn(usize, usize),
    ) -> Result<Fetched> {
        let _lock = self.lock_sharing()?;
        let fetch = || {
            let connection = self.connect(from, Direction::Fetch, attendance)?;
            let mut memory = Memory::load(self.state(), from)?;
            memory.is_trusted = self.trusts(from, &memory)?;
            if memory.is_trusted {
                self.honour_purges(from, &connection, connection.last_seen()?)?;
            }
            let mut fetched = connection.look(|view| self.take_in(from, view, memory, progress))?;
            if let Connection::Git(remote) = &connection {
                self.fetch_entires(remote, &mut fetched)?;
            }
            Ok(fetched)
        };
        let fetched: Result<Fetched> = fetch();
        let fetched = fetched.map_err(|error| from.failed(error))?;
        let last = LastFetch { from: from.name().into(), at: Timestamp::now() };
        save_document(&self.state().sharing().join("last-fetch.json"), &last)?;
        self.catch_up(WORKER_PATIENCE)?;
        Ok(fetched)
    }

    pub(super) fn last_fetch(&self) -> Result<Option<LastFetch>> {
        self.state().load(&self.state().sharing().join("last-fetch.json"))
    }

    fn take_in(
        &self,
        from: &Destination,
        view: View,
        mut memory: Memory,
        progress: &dyn Fn(usize, usize),
    ) -> Result<Fetched> {
        let (own, path) =
            (self.checkpoints().own(), memory::path(self.state(), "from", &from.location()));
        let mut intake: Intake = self.state().load(&path)?.unwrap_or_default();
        if own.snapshot()?.changed_since(intake.stored_as)?.is_none() {
            intake = Intake::default();
        }
        let ids = Vec::from_iter(intake.advance(view)?);
        let total = ids.len();
        let is_empty = intake.tip.is_none() && intake.tags.is_empty();
        let mut fetched = Fetched { is_empty, ..Fetched::default() };

        let (mut purges, values) = (Purge::all(self.state())?, self.purged_values()?);
        fetched.ignored_purges = Purge::news_in(&view.markers()?, &purges)?.len();
        // What the user has had forgotten does not come back.
        let forgotten = self.home().and_then(|home| Ok(home.forgotten()?)).unwrap_or_default();
        purges.extend(forgotten.iter().filter_map(|id| id.parse().ok()).map(Purge::of_session));
        let mut purged = Purged::new(&purges, values.as_ref());
        let mut screen = Screen::new(self.settings().sharing().max_fetched_size);
        let mut copy = |batch: &mut Batch, id: &CheckpointId| {
            let Some(theirs) = screen.check(&view.files(id)?)? else { return Ok(None) };
            let cleaned = Checkpoint::load(purged.apply(theirs.files().clone())?)?;
            let request = cleaned.map(|one| CopyCheckpoint::fetched(one, from.name()).into());
            request.map(|request| batch.write(&request)).transpose()
        };

        for (number, ids) in ids.chunks(BATCH_SIZE).enumerate() {
            let (before, after) = own.update(|batch| {
                let mut theirs = Vec::new();
                for (done, id) in (number * BATCH_SIZE..).zip(ids) {
                    progress(done, total);
                    match copy(batch, id) {
                        Err(error) if is_general(&error) => return Err(error),
                        Err(error) => fetched
                            .skipped
                            .push(Skipped { id: id.clone(), reason: newer::reason(&error) }),
                        Ok(None) => {}
                        Ok(Some(outcome)) => {
                            theirs.push(id);
                            fetched
                                .stored
                                .extend((outcome == Outcome::Written).then(|| id.clone()));
                        }
                    }
                }
                memory.shared.extend(theirs);
                Ok(batch.base().version())
            })?;
            // What has just come from there need not go back.
            memory.waiting = select::changed(&memory, &own.snapshot_at(before)?)?;
            memory.version = after;
            own.maintain()?;
        }
        memory.save(self.state())?;
        intake.skipped = fetched.skipped.iter().map(|one| one.id.clone()).collect();
        intake.stored_as = own.version()?;
        save_document(&path, &intake)?;
        Ok(fetched)
    }

    /// Fetches what Entire keeps and a plain clone lacks. It is read from where it lands.
    fn fetch_entires(&self, remote: &Remote, fetched: &mut Fetched) -> Result<()> {
        let (private, all) = (self.checkpoints().own().repo(), format!("{ENTIRE_REFS}/*"));
        let mut theirs = remote.transport().refs(&[&all, ENTIRE_BRANCH])?;
        theirs.retain(|name, _| name == ENTIRE_BRANCH || checkpoint_of_ref(name).is_some());
        if theirs.is_empty() {
            return Ok(());
        }
        fetched.is_empty = false;
        let mut ours = private.refs(ENTIRE_REFS)?;
        ours.extend(private.refs(ENTIRE_BRANCH)?);
        let tracked = self.repo().refs(&[ENTIRE_TRACKING, ENTIRE_BRANCH])?;
        let is_whole = !self.repo().is_partial()?;
        let has_branch = |tip: &ObjectId| is_whole && tracked.values().any(|known| known == tip);
        theirs.retain(|name, tip| ours.get(name) != Some(tip) && !has_branch(tip));
        let mut refspecs = Vec::new();
        if theirs.contains_key(ENTIRE_BRANCH) {
            refspecs.push(format!("+{ENTIRE_BRANCH}:{ENTIRE_BRANCH}"));
        }
        if theirs.keys().any(|name| name != ENTIRE_BRANCH) {
            refspecs.extend([format!("+{all}:{all}"), format!("^{ENTIRE_REFS}/v*")]);
        }
        if !refspecs.is_empty() {
            remote.transport().fetch(&refspecs, ours.get(ENTIRE_BRANCH).copied().as_slice())?;
            self.checkpoints().entire().reload();
        }
        fetched.entire_refs = theirs.len();
        Ok(())
    }
}

impl Intake {
    /// Moves on to what a destination has now, and returns the checkpoints to look at.
    fn advance(&mut self, view: View) -> Result<BTreeSet<CheckpointId>> {
        let mut ids = std::mem::take(&mut self.skipped);
        match view {
            View::Git(tip) => {
                ids.extend(tip.changed_since(self.tip)?.map_or_else(|| tip.find(""), Ok)?);
                self.tip = tip.version();
            }
            View::S3(store) => {
                let tags = store.versions()?;
                let changed = tags.iter().filter(|(id, tag)| self.tags.get(id) != Some(tag));
                ids.extend(changed.map(|(id, _)| id.clone()));
                self.tags = tags;
            }
        }
        Ok(ids)
    }
}
