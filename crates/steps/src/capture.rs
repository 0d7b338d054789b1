//! Taking snapshots and steps.

use std::os::unix::ffi::OsStrExt as _;
use std::thread;
use std::time::{Duration, Instant};

use backtrail_checkpoint::ephemeral::{
    EphemeralRequest, SkippedCounts, Step, StepContext, StepKind,
};
use backtrail_fs::{Context as _, Lock};
use backtrail_git::{Effort, Head, Kind, Mode, PackWriter, Tree};
use bstr::BString;
use jiff::{SignedDuration, Timestamp};

use crate::cache::{Cache, Pending};
use crate::disk::{Clock, open_top};
use crate::fill::{Selection, Sink};
use crate::history::branch_of;
use crate::index::Index;
use crate::ledger::{Ledger, WorkTreeState};
use crate::reader::Reader;
use crate::redo::Action;
use crate::rules::{Exceptions, Rules};
use crate::scan::{Forced, Scanner};
use crate::seal::{Sealer, Summary};
use crate::{Error, Result, SavedStep, Snapshot, Steps};

/// How long a caller with no deadline waits for the write lock.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);
/// How long a caller whose deadline has passed still waits for it.
const LEAST_PATIENCE: Duration = Duration::from_millis(100);
/// How long a caller with no deadline stores files before it lets others in.
const SLICE: Duration = Duration::from_millis(400);
/// Longer than the pause between a waiter's tries at the lock.
const YIELD: Duration = Duration::from_millis(30);
const MAX_THREADS: usize = 8;
const MAX_LOOSE_SNAPSHOTS: usize = 16;

/// How to take a snapshot.
#[derive(Clone, Copy, Default)]
pub struct Options<'a> {
    /// When to be done. What is left then is not covered, and a later call carries on.
    pub deadline: Option<Instant>,
    /// Called after each file that is stored.
    pub progress: Option<&'a dyn Fn(Progress)>,
    /// The time to record, in place of the system's.
    pub now: Option<Timestamp>,
}

/// How much of the work tree is in the store.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    /// The files that are stored.
    pub files: u64,
    /// The files that will be.
    pub total_files: u64,
    /// The size of the files that are stored.
    pub bytes: u64,
    /// The size of the files that will be.
    pub total_bytes: u64,
}

/// A snapshot that has just been taken.
#[derive(Clone, Debug)]
pub struct Captured {
    /// Its handle.
    pub snapshot: Snapshot,
    /// Whether the deadline cut it short.
    pub partial: bool,
    /// What it does not cover.
    pub skipped: SkippedCounts,
    /// Every `.env`, `.env.*` and `*.env` that was seen, covered or not. Some may be links.
    pub env_files: Vec<BString>,
    /// Whether part of the store had vanished or changed. This snapshot is
    /// whole, but earlier steps may not be: see [`Steps::verify`].
    pub found_damage: bool,
}

/// The outcome of [`Steps::take`].
#[derive(Clone, Debug)]
pub struct Taken {
    /// The step, unless it was a shell step and nothing had changed.
    pub step: Option<SavedStep>,
    /// Its snapshot.
    pub captured: Captured,
}

impl Steps {
    /// Takes a step.
    pub fn take(
        &self,
        head: &Head,
        request: EphemeralRequest,
        options: Options<'_>,
    ) -> Result<Taken> {
        let (kind, context) = request.into_parts();
        let mut capture = self.capture(&Forced::default(), options)?;
        let previous = capture.previous()?;
        // A shell step after the end of its turn is the sign that the turn goes on.
        let reopens =
            |last: &Step| last.kind == StepKind::Turn && last.context.turn_id == context.turn_id;
        let is_same = previous
            .as_ref()
            .is_some_and(|saved| saved.snapshot == capture.snapshot() && !reopens(&saved.step));
        let step = match kind {
            StepKind::Shell if is_same => None,
            _ => Some(capture.commit(head, kind, context, previous.as_ref(), None)?),
        };
        let captured = capture.publish(step.as_ref())?;
        Ok(Taken { step, captured })
    }

    /// Stores the work tree without recording a step. The first call seeds the store.
    pub fn snapshot(&self, options: Options<'_>) -> Result<Captured> {
        self.snapshot_with(&Forced::default(), options)
    }

    pub(crate) fn snapshot_with(&self, forced: &Forced, options: Options<'_>) -> Result<Captured> {
        let mut capture = self.capture(forced, options)?;
        let entry = (capture.now, capture.snapshot());
        let loose = &mut capture.state().loose;
        loose.retain(|(_, snapshot)| *snapshot != entry.1);
        loose.insert(0, entry);
        loose.truncate(MAX_LOOSE_SNAPSHOTS);
        capture.publish(None)
    }

    /// Takes a snapshot, and keeps the write lock until it is published.
    ///
    /// With no deadline, a long job is done in slices, between which hooks get their turn.
    pub(crate) fn capture(&self, forced: &Forced, options: Options<'_>) -> Result<Capture<'_>> {
        let mut slice = (options.deadline.is_none() && forced.is_empty()).then_some(SLICE);
        let (mut left, mut found_damage) = (u64::MAX, false);
        loop {
            let mut capture = self.capture_slice(forced, options, slice)?;
            capture.captured.found_damage |= found_damage;
            if slice.is_none() || !capture.captured.partial {
                return Ok(capture);
            }
            let captured = capture.publish(None)?;
            // Files may be changing as fast as they are stored.
            if captured.skipped.unreached >= left {
                slice = None;
            }
            (left, found_damage) = (captured.skipped.unreached, captured.found_damage);
            thread::sleep(YIELD);
        }
    }

    fn capture_slice(
        &self,
        forced: &Forced,
        options: Options<'_>,
        slice: Option<Duration>,
    ) -> Result<Capture<'_>> {
        let time_left =
            || options.deadline.map(|end| end.saturating_duration_since(Instant::now()));
        // Each stage leaves time for those after it, and for the disk.
        let share = |part| time_left().map(|left| Instant::now() + left.mul_f32(part));
        let lock =
            self.store.lock(time_left().map_or(PATIENCE, |left| left.max(LEAST_PATIENCE)))?;
        let mut ledger = self.open_ledger()?;
        let state = ledger.work_trees.entry(self.work_tree.clone()).or_default();
        let (dir, format) = (self.store.dir(), self.store.object_format());
        let clock = tempfile::tempfile_in(dir).and_then(|file| Clock::read(&file));
        let clock = clock.context("create a file in", dir)?;
        state.config.refresh(&self.repo, clock)?;

        let cache = Cache::load(&self.state_file(&self.work_tree, "cache"), state.cache, format);
        let index = Index::new(&self.repo, &state.config, state.index);
        let (reserved, included) = (self.reserved_paths(), &self.settings.include_ignored);
        let [user_rules, clone_rules] = state.config.excludes(&self.repo);
        let rules = Rules::none(state.config.ignore_case, &format!("{reserved:?} {included:?}"));
        let rules = rules.with(b"", user_rules);
        let rules = rules.with(b"", clone_rules);
        let scanner = Scanner {
            cache: &cache,
            index: &index,
            exceptions: Exceptions::new(included),
            reserved: &reserved,
            forced,
            clock,
            deadline: share(0.6),
        };
        let top = open_top(self.repo.work_tree())?;
        let threads = thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(64 << 20);
        let started = Instant::now();
        let scanned = pool.build()?.install(|| scanner.scan(&top, &rules));
        let mut folder =
            scanned.map_err(|_| Error::Unlistable { path: self.repo.work_tree().into() })?;
        let index_version = index.finish(clock)?;

        let mut pack = self.store.pack(Effort::Fast)?;
        // A slice at least as long as the scan keeps rescanning to half of the work.
        let slice_end = slice.map(|slice| Instant::now() + slice.max(started.elapsed()));
        let sink = Sink { top: &top, pack: &mut pack, format, clock };
        let report = options.progress.unwrap_or(&|_| ());
        Selection::new(&mut folder, &self.settings)?.store(
            sink,
            share(0.6).or(slice_end),
            report,
        )?;

        let (mut reader, mut update) = (self.reader(), cache.update());
        let mut sealer = Sealer {
            cache: &cache,
            update: &mut update,
            pack: &mut pack,
            reader: &mut reader,
            format,
            summary: Summary::default(),
            scratch: Vec::new(),
        };
        let snapshot = sealer.seal(folder)?;
        sealer.recall_vanished();
        let Summary { skipped, env_files } = sealer.summary;
        let partial = skipped.unreached > 0;
        // Records that the scan did not get to may be from another index.
        state.index = (!partial || update.unvisited().next().is_none()).then_some(index_version);
        let now = options.now.unwrap_or_else(Timestamp::now);
        state.used_at = now;

        let found_damage = ledger.found_damage;
        let captured = Captured { snapshot, partial, skipped, env_files, found_damage };
        let cache = update.finish(!partial);
        Ok(Capture { steps: self, ledger, pack, cache, reader, captured, now, _lock: lock })
    }

    /// Backtrail's and git's own folders in the work tree, apart from those called `.git`.
    fn reserved_paths(&self) -> Vec<BString> {
        let state_dir = self.store.dir().parent().unwrap_or(self.store.dir());
        let inside = [self.repo.git_dir(), self.repo.common_dir(), state_dir]
            .into_iter()
            .filter_map(|path| path.strip_prefix(self.repo.work_tree()).ok());
        inside
            .map(|path| path.as_os_str().as_bytes().into())
            .chain([".backtrail/local".into()])
            .collect()
    }
}

/// A snapshot whose objects are not yet visible. Dropping it leaves the store as it was.
pub(crate) struct Capture<'a> {
    steps: &'a Steps,
    ledger: Ledger,
    pub(crate) pack: PackWriter,
    cache: Pending,
    pub(crate) reader: Reader,
    captured: Captured,
    now: Timestamp,
    _lock: Lock,
}

impl Capture<'_> {
    pub(crate) fn snapshot(&self) -> Snapshot {
        self.captured.snapshot
    }

    fn state(&mut self) -> &mut WorkTreeState {
        self.ledger.work_trees.entry(self.steps.work_tree.clone()).or_default()
    }

    /// The work tree's newest step.
    pub(crate) fn previous(&self) -> Result<Option<SavedStep>> {
        self.steps.latest_in(&self.ledger)
    }

    /// Adds a step's commit. A rewind step also has its action, and entries for the commit's tree.
    pub(crate) fn commit(
        &mut self,
        head: &Head,
        kind: StepKind,
        context: StepContext,
        previous: Option<&SavedStep>,
        rewind: Option<(Action, Tree)>,
    ) -> Result<SavedStep> {
        let snapshot = self.snapshot();
        let earliest = previous.map(|saved| saved.step.created_at + SignedDuration::from_nanos(1));
        let mut step =
            Step::new(kind, earliest.map_or(self.now, |earliest| earliest.max(self.now)));
        step.base = head.commit.map(|commit| commit.to_string());
        step.branch.clone_from(&head.branch);
        step.work_tree.clone_from(&self.steps.work_tree);
        step.partial = self.captured.partial;
        step.skipped = self.captured.skipped;
        step.context = context;
        match previous.map(|saved| self.reader.changes(saved.snapshot, snapshot)).transpose() {
            Ok(changes) => step.files = changes.map_or(0, |changes| changes.len() as u64),
            // Damage to the previous step must not cost this one.
            Err(_) => self.captured.found_damage = true,
        }

        let (action, tree) = rewind.unzip();
        let mut tree = tree.unwrap_or_default();
        tree.set("files", Mode::Tree, snapshot.files);
        tree.set("notes", Mode::Tree, snapshot.notes);
        let tree = self.pack.add(Kind::Tree, &tree.encode())?;
        let parent = self.steps.tip(&branch_of(&step))?;
        let mut saved = SavedStep { step, snapshot, action };
        let commit = saved.to_commit(tree, parent)?;
        saved.step.id = self.pack.add(Kind::Commit, &commit.encode())?.to_string();
        Ok(saved)
    }

    /// Makes the snapshot durable, and with it the step that was committed.
    pub(crate) fn publish(mut self, step: Option<&SavedStep>) -> Result<Captured> {
        let steps = self.steps;
        self.pack.finish()?;
        self.ledger.packs.append(&mut steps.pack_files()?);
        let state = self.ledger.work_trees.entry(steps.work_tree.clone()).or_default();
        state.cache = self.cache.write(&steps.state_file(&steps.work_tree, "cache"))?;
        state.latest = step.cloned().or(state.latest.take());
        // The ref comes last, so that the ledger is never behind a step that exists.
        steps.save_ledger_lazily(&self.ledger)?;
        if let Some(SavedStep { step, .. }) = step {
            steps.store.write_ref(&branch_of(step), step.id.parse()?)?;
        }
        Ok(self.captured)
    }
}
