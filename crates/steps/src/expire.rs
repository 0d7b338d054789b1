//! Dropping steps that are too old, too large or damaged.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashSet};

use backtrail_fs::{
    Lock, PRIVATE_FILE, load_document, remove_file, remove_leftovers, sync_dir, tree_size,
    write_atomic,
};
use backtrail_git::ObjectId;
use bstr::BString;
use jiff::{SignedDuration, Timestamp};

use crate::cache::Cache;
use crate::capture::PATIENCE;
use crate::census::{Census, Scrutiny, TRY_EVERY_COPY};
use crate::history::{BRANCHES, Chain, Link, read_links};
use crate::packs::PackFiles;
use crate::redo::Marker;
use crate::{Error, Options, Result, Snapshot, Steps};

const DAY: SignedDuration = SignedDuration::from_hours(24);
/// How long a snapshot with no step is kept.
const LOOSE_LIFE: SignedDuration = SignedDuration::from_hours(1);

/// What looks missing may be a passing failure, so only a repair acts on it.
const MISSING: Error = Error::Damaged { what: "some of its objects are missing" };

/// The outcome of expiry, for all work trees together. Sizes are bytes on disk.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct GcReport {
    /// The steps that remain.
    pub kept: usize,
    /// The steps that were too old.
    pub expired_by_age: usize,
    /// The steps that went to bring the added size under its limit.
    pub expired_by_size: usize,
    /// The damaged steps that [`Steps::repair`] dropped.
    pub dropped_as_damaged: usize,
    /// The size of the store before.
    pub size_before: u64,
    /// The size of the store now.
    pub size_after: u64,
    /// What the remaining steps add to the latest state of each work tree.
    pub added_size: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Occasion {
    /// Nobody asked, so the last day's steps stay whatever their size: after a
    /// large deletion, they are the ones that are needed.
    Routine,
    Requested,
    Repair,
}

/// The store at one moment. Later steps need only these trees and newer packs.
struct Moment {
    packs: PackFiles,
    tips: BTreeMap<String, Option<ObjectId>>,
    cached: Vec<Snapshot>,
}

impl Steps {
    /// Expires steps, oldest first, and frees their space. Hooks need not wait for it.
    pub fn gc(&self, now: Timestamp) -> Result<GcReport> {
        let _upkeep = self.lock_upkeep()?;
        self.expire(now, Occasion::Requested)
    }

    /// Merges packs if there are many, and expires steps at most once a day.
    ///
    /// It is cheap when nothing is due, and does nothing while another process is at it.
    pub fn maintain(&self, now: Timestamp) -> Result<Option<GcReport>> {
        let Some(_upkeep) = Lock::try_acquire(&self.upkeep_lock_path())? else { return Ok(None) };
        let last = self.peek_ledger()?.expired_at;
        let is_due = last.is_none_or(|last| now.duration_since(last).abs() >= DAY);
        let report = is_due.then(|| self.expire(now, Occasion::Routine)).transpose()?;
        self.merge_packs()?;
        Ok(report)
    }

    /// Like [`Steps::gc`], and also drops the steps that cannot be restored in full.
    ///
    /// First it stores the work tree afresh, which mends steps that lack only files that still exist.
    pub fn repair(&self, now: Timestamp) -> Result<GcReport> {
        let _upkeep = self.lock_upkeep()?;
        self.forget_caches()?;
        match self.snapshot(Options::default()) {
            Ok(_) | Err(Error::WorkTreeTooLarge { .. }) => self.expire(now, Occasion::Repair),
            Err(error) => Err(error),
        }
    }

    fn expire(&self, now: Timestamp, occasion: Occasion) -> Result<GcReport> {
        let is_repair = occasion == Occasion::Repair;
        let size_before = tree_size(self.store.dir())?;
        let moment = self.moment(now)?;
        let chains = self.read_chains(moment.tips)?;
        if !is_repair && chains.iter().any(|chain| chain.is_broken) {
            return Err(MISSING);
        }
        let scrutiny = if is_repair { Scrutiny::Content } else { Scrutiny::Listing };
        let mut census = Census::new(self, scrutiny)?;
        for snapshot in moment.cached {
            if !(census.tree(snapshot.files)? && census.tree(snapshot.notes)?) {
                self.forget_caches()?;
                return Err(MISSING);
            }
        }
        let (report, dropped) = self.choose(&chains, &mut census, now, occasion)?;
        if is_repair || !dropped.is_empty() {
            self.cut(chains, &dropped)?;
        }

        let live: u64 = census.found.iter().map(|(id, _)| census.sizes[id]).sum();
        let garbage = census.sizes.values().sum::<u64>() - live;
        if occasion != Occasion::Routine || !dropped.is_empty() || garbage > live / 4 {
            let line =
                |(id, name): &(_, BString)| [format!("{id} ").as_bytes(), name, b"\n"].concat();
            let input: Vec<_> = census.found.iter().flat_map(line).collect();
            let command: &[&str] = if is_repair {
                &["-c", TRY_EVERY_COPY, "pack-objects", "--window=0"]
            } else {
                &["pack-objects"]
            };
            self.replace_packs(&moment.packs, command, &input)?;
        }
        Ok(GcReport { size_before, size_after: tree_size(self.store.dir())?, ..report })
    }

    /// Chooses the steps to drop, and leaves in the census the objects that the others need.
    fn choose(
        &self,
        chains: &[Chain],
        census: &mut Census,
        now: Timestamp,
        occasion: Occasion,
    ) -> Result<(GcReport, HashSet<ObjectId>)> {
        let mut links: Vec<_> = chains.iter().flat_map(|chain| &chain.links).collect();
        links.sort_by_key(|link| Reverse(link.saved.step.created_at));
        let needed_since = self.needed_since(&links)?;
        // The newest step of each work tree is counted first, and is free.
        let mut work_trees = HashSet::new();
        let is_newest = |link: &'_ Link| work_trees.insert(link.saved.step.work_tree.clone());
        let mut queue: Vec<_> = links.iter().copied().map(is_newest).zip(links.iter()).collect();
        queue.sort_by_key(|(is_free, _)| !is_free);

        let (mut report, mut dropped) = (GcReport::default(), HashSet::new());
        for (is_free, link) in queue {
            let created_at = link.saved.step.created_at;
            let is_needed = needed_since.is_some_and(|since| created_at >= since);
            let is_recent = occasion == Occasion::Routine && now.duration_since(created_at) < DAY;
            let (found_before, size_before) = (census.found.len(), census.size);
            let count = if !is_needed && self.is_too_old(created_at, now) {
                &mut report.expired_by_age
            } else if report.expired_by_size > 0 {
                &mut report.expired_by_size
            } else if census.step(link)? {
                let total = report.added_size + if is_free { 0 } else { census.size - size_before };
                if is_needed || is_recent || total <= self.settings.max_added_size {
                    (report.added_size, report.kept) = (total, report.kept + 1);
                    continue;
                }
                census.found.truncate(found_before);
                &mut report.expired_by_size
            } else if occasion == Occasion::Repair {
                &mut report.dropped_as_damaged
            } else {
                return Err(MISSING);
            };
            *count += 1;
            dropped.insert(link.id);
        }
        Ok((report, dropped))
    }

    fn is_too_old(&self, time: Timestamp, now: Timestamp) -> bool {
        now.duration_since(time)
            > SignedDuration::from_hours(24 * i64::from(self.settings.keep_days))
    }

    /// The time of the oldest step that an interrupted rewind must be able to go back to.
    fn needed_since(&self, newest_first: &[&Link]) -> Result<Option<Timestamp>> {
        let work_trees: BTreeSet<_> =
            newest_first.iter().map(|link| &link.saved.step.work_tree).collect();
        let mut marked = HashSet::new();
        for name in work_trees {
            let marker = load_document::<Marker>(&self.state_file(name, "rewinding"))?;
            marked.extend(marker.map(|marker| marker.step));
        }
        let oldest = newest_first.iter().rev().find(|link| marked.contains(&link.saved.step.id));
        Ok(oldest.map(|link| link.saved.step.created_at))
    }

    /// Notes what the store holds, and forgets work trees that have long been unused.
    fn moment(&self, now: Timestamp) -> Result<Moment> {
        let _lock = self.store.lock(PATIENCE)?;
        remove_leftovers(&self.store.dir().join(BRANCHES))?;
        let mut ledger = self.open_ledger()?;
        ledger.expired_at = Some(now);
        for (name, _) in
            ledger.work_trees.extract_if(.., |_, state| self.is_too_old(state.used_at, now))
        {
            remove_file(&self.state_file(&name, "cache"))?;
        }
        let mut cached = Vec::new();
        for (name, state) in &mut ledger.work_trees {
            let cache = Cache::load(
                &self.state_file(name, "cache"),
                state.cache,
                self.store.object_format(),
            );
            cached.extend(cache.snapshots());
            // A cache that could not be read now must not be trusted later.
            state.cache = cache.checksum;
            state.loose.retain(|(taken_at, _)| now.duration_since(*taken_at) < LOOSE_LIFE);
            cached.extend(state.loose.iter().map(|(_, snapshot)| *snapshot));
        }
        self.save_ledger(&ledger)?;
        Ok(Moment { packs: ledger.packs, tips: self.tips()?, cached })
    }

    /// Takes steps out of their chains, allowing for steps that were added since they were read.
    fn cut(&self, chains: Vec<Chain>, dropped: &HashSet<ObjectId>) -> Result<()> {
        let _lock = self.store.lock(PATIENCE)?;
        let mut objects = self.objects();
        let (mut cuts, mut emptied) = (BTreeSet::new(), Vec::new());
        for Chain { branch, links: known, .. } in chains {
            let (tip, known_tip) = (self.tip(&branch)?, known.first().map(|link| link.id));
            let new_tip = tip.filter(|_| tip != known_tip);
            let (mut links, _) =
                read_links(&mut objects, new_tip, |link| link.parent == known_tip)?;
            links.extend(known);
            if links.first().is_none_or(|link| dropped.contains(&link.id)) {
                emptied.push(branch.clone());
            }
            for run in links.split(|link| dropped.contains(&link.id)) {
                let Some((newest, oldest)) = run.first().zip(run.last()) else { continue };
                if Some(newest.id) != tip {
                    // These steps lie behind a damaged one, and need a branch of their own.
                    self.store.write_ref(&format!("{BRANCHES}/{}", newest.id), newest.id)?;
                }
                cuts.extend(oldest.parent.map(|_| format!("{}\n", oldest.id)));
            }
        }
        // The branches go first, since the new list of cuts no longer has theirs.
        for branch in &emptied {
            self.store.delete_ref(branch)?;
        }
        if !emptied.is_empty() {
            sync_dir(&self.store.dir().join(BRANCHES))?;
        }
        let cuts: String = cuts.into_iter().collect();
        Ok(write_atomic(&self.store.dir().join("shallow"), cuts.as_bytes(), PRIVATE_FILE)?)
    }
}
