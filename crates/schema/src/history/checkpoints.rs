//! The states of the history that have been accepted, and can no longer be updated.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Records, Shelf};
use crate::folder::{Files, SCHEMA_VERSION, parse_own, render};
use crate::model::{Digest, quoted};
use crate::roots::{Roots, transitions, version_of};
use crate::{Error, Result};

const FOLDER: &str = "finalized";
const STATUS: &str = "finalized/status.json";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Status {
    schema_version: u32,
    latest_finalized_version: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Checkpoint {
    schema_version: u32,
    version: u64,
    roots: Roots,
    /// The hash of each record that it locks.
    records: BTreeMap<String, Digest>,
}

fn file(version: u64) -> String {
    format!("{FOLDER}/v{version}.json")
}

/// Oldest first.
pub(crate) struct Checkpoints(Vec<Checkpoint>);

impl Checkpoints {
    pub(crate) fn load(shelf: &Shelf) -> Result<Self> {
        let versions = shelf.versions_in(FOLDER, ".json")?;
        let files = versions.iter().map(|version| file(*version)).chain([STATUS.into()]);
        shelf.forbid_strays(FOLDER, files, "is neither a checkpoint nor their status")?;
        let status = shelf.folder.read(STATUS)?.map(|text| parse_own::<Status>(STATUS, &text));
        match (status.transpose()?.map(|one| one.latest_finalized_version), versions.last()) {
            (None, Some(_)) => return Err(Error::in_file(STATUS, "is missing")),
            (Some(latest), _) if !versions.contains(&latest) => {
                return Err(Error::in_file(
                    file(latest),
                    format!("is missing, though {STATUS} names it"),
                ));
            }
            (Some(latest), Some(&last)) if last > latest => {
                let reason = format!(
                    "{} is above version {latest}, which {STATUS} names as the latest",
                    file(last)
                );
                return Err(Error::FinalizedOrder { reason });
            }
            _ => {}
        }
        let load = |version| {
            let file = file(version);
            let checkpoint: Checkpoint = parse_own(&file, &shelf.folder.require(&file)?)?;
            if checkpoint.version != version {
                return Err(Error::in_file(
                    file,
                    format!("says that it is of version {}", checkpoint.version),
                ));
            }
            Ok(checkpoint)
        };
        versions.into_iter().map(load).collect::<Result<_>>().map(Self)
    }

    pub(crate) fn latest(&self) -> Option<u64> {
        self.0.last().map(|checkpoint| checkpoint.version)
    }

    pub(crate) fn lock(&self, id: &str) -> bool {
        self.0.iter().any(|checkpoint| checkpoint.records.contains_key(id))
    }

    /// Checks that the locked records are as they were, and lead to what each checkpoint lists.
    pub(crate) fn verify(&self, records: &Records) -> Result<()> {
        for checkpoint in &self.0 {
            let fault = |reason: String| Err(Error::in_file(file(checkpoint.version), reason));
            let is_locked = |id: &str| checkpoint.records.contains_key(id);
            for (id, hash) in &checkpoint.records {
                let name = format!("changes/{}.md", quoted(id));
                let Some(record) = records.all.get(id) else {
                    return fault(format!("has finalized {name}, which is missing"));
                };
                if record.hash() != *hash {
                    return fault(format!(
                        "has finalized {name}, whose declaration or snapshot has changed since"
                    ));
                }
                let mut predecessors =
                    record.declaration.changes.iter().flat_map(|entry| &entry.previous);
                if let Some(previous) = predecessors.find(|previous| !is_locked(previous)) {
                    return fault(format!(
                        "has {name}, but not its predecessor {}",
                        quoted(previous)
                    ));
                }
            }
            if !checkpoint.records.keys().any(|id| records.all[id].declaration.baseline) {
                return fault("lacks the baseline".into());
            }
            let ends = records.ends(is_locked)?;
            if let Some(one) = transitions(&ends.roots, &checkpoint.roots).next() {
                return fault(format!(
                    "lists the root {} otherwise than its records leave it",
                    quoted(one.key)
                ));
            }
            if version_of(&ends.roots, &records.types) != Some(checkpoint.version) {
                return fault("has roots of another version".into());
            }
        }
        Ok(())
    }

    /// Checks that the current version is not below a finalized one.
    pub(crate) fn allow(&self, current: Option<u64>) -> Result<()> {
        match self.latest().filter(|latest| current < Some(*latest)) {
            Some(latest) => {
                let now = current.map_or("have no version".into(), |version| {
                    format!("are at version {version}")
                });
                Err(Error::FinalizedOrder {
                    reason: format!("version {latest} is finalized, but the roots {now}"),
                })
            }
            None => Ok(()),
        }
    }

    /// The files that accept all records, which end in `roots`.
    pub(crate) fn add(&self, version: u64, roots: Roots, records: &Records) -> Result<Files> {
        if let Some(latest) = self.latest().filter(|latest| *latest >= version) {
            let reason =
                format!("version {latest} is already finalized, and only a higher one can be");
            return Err(Error::FinalizedOrder { reason });
        }
        let records = records.all.iter().map(|(id, record)| (id.clone(), record.hash())).collect();
        let schema_version = SCHEMA_VERSION;
        Ok(Files::from([
            (file(version), render(&Checkpoint { schema_version, version, roots, records })),
            (STATUS.into(), render(&Status { schema_version, latest_finalized_version: version })),
        ]))
    }
}
