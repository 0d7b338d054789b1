//! Taking a session's words out of its steps.
//!
//! The files are the user's work and stay. So do the steps' ids and turns, so that everything that
//! could be rewound, undone or redone still can.

use std::collections::HashSet;

use backtrail_fs::remove_file;
use backtrail_git::{Effort, Kind, ObjectId};

use crate::capture::PATIENCE;
use crate::history::{Chain, Link};
use crate::packs::PackFiles;
use crate::redo::Action;
use crate::{Error, Result, SavedStep, Steps};

impl Steps {
    /// Removes a session's prompts, commands and name from the steps of every work tree, destroys
    /// their earlier records, and returns how many steps changed.
    ///
    /// If it is cut off, calling it again does the rest.
    pub fn forget(&self, session_id: &str) -> Result<usize> {
        let _upkeep = self.lock_upkeep()?;
        let lock = self.store.lock(PATIENCE)?;
        let mut chains = self.chains()?;
        if chains.iter().any(|chain| chain.is_broken) {
            return Err(Error::Damaged { what: "the records of some steps are lost" });
        }
        let changed = blank(&mut chains, session_id);
        let mut ledger = self.open_ledger()?;
        ledger.work_trees.values_mut().for_each(|state| state.latest = None);
        self.save_ledger(&ledger)?;
        self.rewrite(&mut chains, &changed)?;
        let packs = self.pack_files()?;
        drop(lock);

        let links = chains.iter().flat_map(|chain| &chain.links);
        self.drop_other_commits(&packs, &links.map(|link| link.id).collect())?;
        Ok(changed.len())
    }

    /// Commits each chain again from its oldest `changed` link on, and gives the links their new ids.
    fn rewrite(&self, chains: &mut [Chain], changed: &HashSet<ObjectId>) -> Result<()> {
        let (mut pack, mut tips) = (self.store.pack(Effort::Fast)?, Vec::new());
        for Chain { branch, links, .. } in chains {
            let Some(oldest) = links.iter().rposition(|link| changed.contains(&link.id)) else {
                continue;
            };
            let mut parent = links.get(oldest + 1).map(|link| link.id);
            for Link { id, tree, saved, .. } in links[..=oldest].iter_mut().rev() {
                *id = pack.add(Kind::Commit, &saved.to_commit(*tree, parent)?.encode())?;
                parent = Some(*id);
            }
            tips.push((branch, links[0].id));
        }
        pack.finish()?;
        Ok(tips.into_iter().try_for_each(|(branch, tip)| self.store.write_ref(branch, tip))?)
    }

    /// Replaces `packs` by one with all their files and only the `wanted` commits.
    ///
    /// The commits of steps that hooks have taken meanwhile are in later packs, which stay.
    fn drop_other_commits(&self, packs: &PackFiles, wanted: &HashSet<ObjectId>) -> Result<()> {
        let mut input = String::new();
        for (id, kind) in self.store.all_objects()? {
            let digits = id.to_string();
            if kind != Kind::Commit || wanted.contains(&id) {
                input.extend([&digits, "\n"]);
            } else {
                // It is loose if somebody has run `git gc` here.
                let objects = self.store.dir().join("objects");
                remove_file(&objects.join(&digits[..2]).join(&digits[2..]))?;
            }
        }
        self.replace_packs(packs, &["pack-objects", "--window=0"], input.as_bytes())
    }
}

/// Clears the records that have anything of the session, and returns their commits.
fn blank(chains: &mut [Chain], session_id: &str) -> HashSet<ObjectId> {
    let mut links: Vec<_> = chains.iter_mut().flat_map(|chain| &mut chain.links).collect();
    links.sort_by_key(|link| link.saved.step.created_at);
    let (mut changed, mut with_prompt) = (HashSet::new(), HashSet::new());
    for Link { id, saved: SavedStep { step, action, .. }, .. } in links {
        // The step before an undo or a redo repeats the prompt of another. If that one has
        // expired, nothing tells whose it is.
        let source = match action {
            Some(Action::Undo { turn: of } | Action::Redo { of } | Action::Finish { of }) => {
                Some(of)
            }
            Some(Action::Rewind { .. }) | None => None,
        };
        let is_borrowed = source.is_some_and(|source| !with_prompt.contains(source));
        let context = &mut step.context;
        if context.session_id.as_deref() == Some(session_id)
            || (is_borrowed && context.prompt.is_some())
        {
            context.forget_session();
            changed.insert(*id);
        } else if context.prompt.is_some() {
            with_prompt.insert(step.id.clone());
        }
    }
    changed
}
