//! All records, and each root's chain through them.

use std::collections::{BTreeMap, HashMap};

use super::record::Entry;
use super::{Declaration, RECORDS, Shelf, check_id, list_changes};
use crate::classify::compare;
use crate::folder::Files;
use crate::model::{Digest, Types, quoted};
use crate::papers::Papers;
use crate::roots::{Roots, match_digests, version_of};
use crate::{Comparison, Error, Inventory, Result};

pub(super) struct Record {
    pub(super) declaration: Declaration,
    after: Roots,
}

impl Record {
    /// Covers what was decided, and neither prose nor names.
    pub(super) fn hash(&self) -> Digest {
        Digest::of(&(&self.declaration, &self.after))
    }
}

/// Where the chains end.
#[derive(Default)]
pub(crate) struct Ends {
    pub(crate) roots: Roots,
    /// The last record of each root, even of one that was removed.
    pub(crate) records: BTreeMap<String, String>,
    /// The roots that have no end, since their chains fork. Each has the error that says so.
    pub(crate) forks: BTreeMap<String, Error>,
}

impl Ends {
    pub(crate) fn unforked(mut self) -> Result<Self> {
        self.forks.pop_first().map_or(Ok(self), |(_, fork)| Err(fork))
    }

    /// The current roots that a record can take. The others wait for their own forks' records.
    pub(crate) fn unforked_of(&self, current: &Inventory) -> Roots {
        let mut roots = current.roots.clone();
        roots.retain(|key, _| !self.forks.contains_key(key));
        roots
    }
}

pub(crate) struct Records<'a> {
    shelf: &'a Shelf,
    pub(super) all: BTreeMap<String, Record>,
    /// The types of all their snapshots.
    pub(crate) types: Types,
}

impl<'a> Records<'a> {
    /// Reads every record but `except`, each on its own.
    pub(crate) fn load(shelf: &'a Shelf, except: Option<&str>) -> Result<Self> {
        let names = shelf.folder.list(RECORDS.folder)?;
        let ids = names.iter().filter_map(|name| name.strip_suffix(".md"));
        let ids: Vec<_> = ids.filter(|id| check_id(id).is_ok()).collect();
        let files = ids.iter().flat_map(|id| Vec::from_iter(shelf.papers(&RECORDS, *id).files()));
        let reason = "belongs to no record: check its name, and the languages in config.json";
        shelf.forbid_strays(RECORDS.folder, files, reason)?;

        let mut records = Self { shelf, all: BTreeMap::new(), types: Types::default() };
        for id in ids.into_iter().filter(|id| Some(*id) != except) {
            let papers = shelf.papers(&RECORDS, id);
            let (declaration, snapshot) = (Declaration::load(&papers)?, papers.snapshot()?);
            let declared =
                declaration.changes.iter().filter_map(|one| Some((&one.root, one.after?)));
            match_digests(&snapshot.roots, declared)
                .map_err(|why| Error::in_file(papers.snapshot_file(), why))?;
            records.types.join(&snapshot.types);
            records.all.insert(id.into(), Record { declaration, after: snapshot.roots });
        }
        Ok(records)
    }

    pub(crate) fn len(&self) -> usize {
        self.all.len()
    }

    pub(crate) fn papers(&self) -> impl Iterator<Item = Papers<'a>> {
        self.all.keys().map(|id| self.shelf.papers(&RECORDS, id))
    }

    fn entries(&self) -> impl Iterator<Item = (&String, &Entry)> {
        self.all
            .iter()
            .flat_map(|(id, one)| one.declaration.changes.iter().map(move |entry| (id, entry)))
    }

    pub(crate) fn mention(&self, root: &str) -> bool {
        self.entries().any(|(_, entry)| entry.root == root)
    }

    /// A record that follows `id`, if one does.
    pub(crate) fn successor_of(&self, id: &str) -> Option<&String> {
        self.entries().find(|(_, entry)| entry.previous.as_deref() == Some(id)).map(|(id, _)| id)
    }

    fn fault(&self, id: &str, reason: String) -> Error {
        Error::in_file(self.shelf.papers(&RECORDS, id).primary_file(), reason)
    }

    /// A record's roots as its predecessors left them.
    fn before(&self, id: &str) -> Result<Roots> {
        let mut roots = Roots::new();
        for Entry { root, previous, .. } in &self.all[id].declaration.changes {
            let Some(previous) = previous else { continue };
            let has_root = |one: &&Record| {
                one.after.contains_key(root)
                    || one.declaration.changes.iter().any(|entry| entry.root == *root)
            };
            let predecessor = self.all.get(previous).filter(has_root).ok_or_else(|| {
                let [root, previous] = [root, previous].map(|name| quoted(name));
                self.fault(
                    id,
                    format!("has a missing predecessor: there is no record {previous} of {root}"),
                )
            })?;
            roots.extend(predecessor.after.get(root).map(|found| (root.clone(), found.clone())));
        }
        Ok(roots)
    }

    /// Checks that each record changes something and decides rightly, and follows the chains.
    pub(crate) fn verify(&self) -> Result<Ends> {
        let mut baselines = self.all.values().filter(|one| one.declaration.baseline);
        match (baselines.next(), baselines.next()) {
            (Some(first), Some(second)) => {
                let reason = format!("is a second baseline, beside {}", first.declaration.id);
                return Err(self.fault(&second.declaration.id, reason));
            }
            (None, _) if self.all.is_empty() => {
                return Err(Error::refused("there is no history yet: `baseline` starts it"));
            }
            (None, _) => return Err(Error::in_file("changes/", "has records, but no baseline")),
            _ => {}
        }
        let ends = self.ends(|_| true)?;
        for (id, Record { declaration, after }) in &self.all {
            let before = self.before(id)?;
            let mut roots = declaration.changes.iter().map(|entry| &entry.root);
            if let Some(root) = roots.find(|root| before.get(*root) == after.get(*root)) {
                return Err(self
                    .fault(id, format!("has an entry for {} that changes nothing", quoted(root))));
            }
            let versions = [&before, after].map(|roots| version_of(roots, &self.types));
            if let Some(misfit) = declaration.changes[0].decision.misfit(versions) {
                let reason =
                    self.fault(id, format!("has the wrong decision: {misfit}")).to_string();
                return Err(Error::VersionTransition { reason, pending: Comparison::default() });
            }
        }
        Ok(ends)
    }

    /// Follows each root's chain through some of the records.
    pub(super) fn ends(&self, is_included: impl Fn(&str) -> bool) -> Result<Ends> {
        let (mut chains, mut ends) = (BTreeMap::<_, HashMap<_, _>>::new(), Ends::default());
        for (id, entry) in self.entries().filter(|(id, _)| is_included(id)) {
            let successors = chains.entry(&entry.root).or_default();
            if let Some(other) = successors.insert(entry.previous.as_ref(), id) {
                let place = entry
                    .previous
                    .as_ref()
                    .map_or("begin it".into(), |id| format!("follow {}", quoted(id)));
                let reason = format!(
                    "forks the chain of {}: it and {other} both {place}. `update` one of them, so that \
                     it follows the other",
                    quoted(&entry.root)
                );
                ends.forks.insert(entry.root.clone(), self.fault(id, reason));
            }
        }
        chains.retain(|root, _| !ends.forks.contains_key(*root));
        for (root, mut successors) in chains {
            let mut last = None;
            while let Some(next) = successors.remove(&last) {
                last = Some(next);
            }
            for id in successors.values() {
                self.before(id)?;
            }
            if let Some(id) = successors.values().min() {
                return Err(self.fault(
                    id,
                    format!("is in a cycle of records of {}, or follows one", quoted(root)),
                ));
            }
            if let Some(last) = last {
                ends.roots
                    .extend(self.all[last].after.get(root).map(|end| (root.clone(), end.clone())));
                ends.records.insert(root.clone(), last.clone());
            }
        }
        Ok(ends)
    }

    /// Their documents, with fresh regions.
    pub(crate) fn regenerate(&self) -> Result<Files> {
        let mut files = Files::new();
        for papers in self.papers() {
            let changes =
                compare(&self.types, &self.before(&papers.name)?, &self.all[&papers.name].after);
            files.extend(papers.refresh(|phrases| list_changes(&changes, phrases))?);
        }
        Ok(files)
    }
}
