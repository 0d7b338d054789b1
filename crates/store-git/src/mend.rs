//! Refs that a failing disk has damaged. The objects that they named are still there.

use std::collections::{HashMap, HashSet};

use backtrail_checkpoint::{Error, Result};
use backtrail_fs::list_dir;
use backtrail_git::{Commit, Kind, ObjectId};

use crate::remote::COPIES;
use crate::store::PATIENCE;
use crate::{GitStore, REF};

impl GitStore {
    /// Lists the refs that name no object.
    pub fn damaged_refs(&self) -> Result<Vec<String>> {
        let copies = list_dir(&self.repo().dir().join(COPIES)).map_err(Error::backend)?;
        let copies = copies.iter().filter_map(|path| path.file_name()?.to_str());
        let copies = copies.filter(|name| !name.contains('.'));
        let names = copies.map(|name| format!("{COPIES}/{name}")).chain([REF.into()]);
        let is_damaged = |name: &String| {
            matches!(self.repo().read_ref(name), Err(backtrail_git::Error::Malformed { .. }))
        };
        Ok(names.filter(is_damaged).collect())
    }

    /// Points the store's ref at its latest commit if it is damaged, and drops damaged copies of
    /// remotes, which are fetched again. It says whether there was anything to do.
    pub fn mend_refs(&self) -> Result<bool> {
        let _lock = self.repo().lock(PATIENCE).map_err(Error::backend)?;
        let damaged = self.damaged_refs()?;
        for name in &damaged {
            let tip = if name == REF { self.latest_own_commit() } else { Ok(None) };
            let mended = tip.and_then(|tip| match tip {
                Some(tip) => self.repo().write_ref(name, tip),
                None => self.repo().delete_ref(name),
            });
            mended.map_err(Error::backend)?;
        }
        Ok(!damaged.is_empty())
    }

    /// The commits that go to a remote or come from one name a person, and the store's own do not.
    fn latest_own_commit(&self) -> backtrail_git::Result<Option<ObjectId>> {
        let (mut objects, mut times, mut parents) =
            (self.repo().objects(), HashMap::new(), HashSet::new());
        let all = self.repo().all_objects()?;
        for (id, _) in all.into_iter().filter(|(_, kind)| *kind == Kind::Commit) {
            let commit = objects.commit(id)?;
            if commit.author == Commit::OWN_AUTHOR {
                times.insert(id, commit.time);
                parents.extend(commit.parents);
            }
        }
        let tips = times.into_iter().filter(|(id, _)| !parents.contains(id));
        Ok(tips.max_by_key(|(id, time)| (*time, *id)).map(|(id, _)| id))
    }
}
