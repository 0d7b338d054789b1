//! The one way in: from a checkout to its lane.

use std::path::{Path, PathBuf};

use backtrail_fs::{ensure_private_dir, list_dir};
use backtrail_git::{Head, Repository};

use crate::key::KeyFinder;
use crate::lane::is_real_dir;
use crate::layout::{self, Shelf};
use crate::{Home, Key, Lane, Note, Result};

impl Home {
    /// Opens the lane of a work tree that is at `head`, creating it if need be.
    ///
    /// The first call walks the whole history. If `state_dir`, the clone's, exists, the answer is
    /// cached there and later calls walk only new commits. Once the root commit is known, whatever
    /// is in the clone's provisional lane or in the earlier layout is moved in.
    pub fn resolve(&self, repo: &Repository, head: &Head, state_dir: &Path) -> Result<Lane> {
        let mut finder = KeyFinder::load(repo, state_dir);
        let mut lane = self.open_for(repo, finder.find(head.commit)?)?;
        let key = lane.key().clone();
        let mut moves = Vec::new();
        if let Key::Root(_) = key {
            moves.extend(lane.take_over(&self.lane(Shelf::flat(self.path()), key.clone())));
        }
        for earlier in finder.provisional_keys().into_iter().filter(|earlier| *earlier != key) {
            moves.extend(lane.take_over(&self.lane(lane.shelf.clone(), earlier.clone())));
            // Opting in takes nothing out of the home, but must strand nothing there either.
            let at_home = self.lane(Shelf::in_home(self.path()), earlier);
            if lane.is_pulled_in() && at_home.is_in_use() {
                moves.extend(self.open(key.clone())?.take_over(&at_home));
            }
        }
        lane.notes.extend(moves);
        if let Key::Provisional(_) = key {
            lane.notes.push(Note::Provisional { key });
        }
        Ok(lane)
    }

    /// Opens the lane that [`Self::resolve`] last found for this work tree, or the provisional one.
    ///
    /// This is for hooks: it walks no history and moves nothing. Only a checkout that has opted in
    /// costs a process.
    pub fn resolve_quickly(
        &self,
        repo: &Repository,
        head: &Head,
        state_dir: &Path,
    ) -> Result<Lane> {
        let finder = KeyFinder::load(repo, state_dir);
        let mut lane = self.open_for(repo, finder.last_known())?;
        // Otherwise the root may only not have been looked for yet.
        let has_no_root = head.commit.is_none() || finder.was_shallow();
        if has_no_root && matches!(lane.key(), Key::Provisional(_)) {
            lane.notes.push(Note::Provisional { key: lane.key().clone() });
        }
        Ok(lane)
    }

    /// The key of every lane in the home.
    pub fn keys(&self) -> Result<Vec<Key>> {
        Ok(self.lanes_on(&Shelf::in_home(self.path()))?.iter().map(|l| l.key().clone()).collect())
    }

    /// Opens a lane in the home by its key, creating it if need be.
    pub fn open(&self, key: Key) -> Result<Lane> {
        self.create()?;
        self.open_on(Shelf::in_home(self.path()), key)
    }

    /// Finds every lane that may hold anything, and creates none.
    ///
    /// Those are the home's, what is left of the earlier layout, and the lanes in the listed
    /// checkouts and in `work_trees`, which may once have been listed.
    pub fn lanes(&self, work_trees: &[PathBuf]) -> Result<Vec<Lane>> {
        let mut checkouts = self.listed_checkouts().unwrap_or_default();
        checkouts.extend_from_slice(work_trees);
        let mut checkouts: Vec<_> = checkouts.iter().flat_map(|top| top.canonicalize()).collect();
        checkouts.sort();
        checkouts.dedup();
        checkouts.retain(|top| {
            [layout::IN_CHECKOUT, layout::LOCAL].iter().all(|level| is_real_dir(&top.join(level)))
        });
        let shelves = [Shelf::in_home(self.path()), Shelf::flat(self.path())];
        let mut lanes = Vec::new();
        for shelf in shelves.into_iter().chain(checkouts.iter().map(|top| Shelf::in_checkout(top)))
        {
            lanes.extend(self.lanes_on(&shelf)?);
        }
        Ok(lanes)
    }

    fn lanes_on(&self, shelf: &Shelf) -> Result<Vec<Lane>> {
        let paths = if is_real_dir(&shelf.path) { list_dir(&shelf.path)? } else { Vec::new() };
        let dirs = paths.iter().filter(|path| is_real_dir(path));
        let keys = dirs.filter_map(|path| Key::parse(path.file_name()?.to_str()?));
        Ok(keys.map(|key| self.lane(shelf.clone(), key)).filter(Lane::is_in_use).collect())
    }

    /// Opens the lane in the checkout if that has opted in and is fit for it, and else the home's.
    fn open_for(&self, repo: &Repository, key: Key) -> Result<Lane> {
        self.create()?;
        let refusal = match self.pull_in(repo, &key) {
            Ok(Some(lane)) => return Ok(lane),
            Ok(None) => None,
            Err(reason) => Some(reason),
        };
        let mut lane = self.open_on(Shelf::in_home(self.path()), key)?;
        let (list, instead) = (layout::opt_in_list(self.path()), lane.path().to_owned());
        lane.notes.extend(refusal.map(|reason| Note::OptInIgnored { list, reason, instead }));
        Ok(lane)
    }

    /// Creates and proves each level in turn, so that nothing is created below a bad one.
    pub(crate) fn open_on(&self, shelf: Shelf, key: Key) -> Result<Lane> {
        let lane = self.lane(shelf, key);
        for dir in [&lane.shelf.path, lane.path(), &lane.records_dir(), &lane.staging_dir()] {
            ensure_private_dir(dir)?;
        }
        Ok(lane)
    }

    fn lane(&self, shelf: Shelf, key: Key) -> Lane {
        Lane::new(self.clone(), shelf, key)
    }
}
