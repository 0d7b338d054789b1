//! A full snapshot of each retired format version.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Shelf;
use crate::catalog::catalog;
use crate::config::CONFIG;
use crate::folder::{Files, SCHEMA_VERSION};
use crate::model::Digest;
use crate::papers::{Genre, Papers};
use crate::roots::match_digests;
use crate::{Error, Inventory, Result};

static FORMATS: Genre = Genre { folder: "formats", tag: "schema-format", sections: &["Source"] };
/// The level of the catalog's headings, below the document's title.
const LEVEL: usize = 2;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Declaration {
    schema_version: u32,
    version: u64,
    roots: BTreeMap<String, Digest>,
}

pub(crate) struct Archives<'a> {
    shelf: &'a Shelf,
    all: BTreeMap<u64, Inventory>,
}

impl<'a> Archives<'a> {
    pub(crate) fn load(shelf: &'a Shelf) -> Result<Self> {
        let mut archives = Self { shelf, all: BTreeMap::new() };
        for version in shelf.versions_in(FORMATS.folder, ".md")? {
            let papers = archives.papers_of(version);
            let (declaration, snapshot) =
                (papers.declaration::<Declaration>()?, papers.snapshot()?);
            if declaration.version != version {
                return Err(Error::in_file(
                    papers.primary_file(),
                    format!("declares version {}", declaration.version),
                ));
            }
            let fault = |reason| Error::in_file(papers.snapshot_file(), reason);
            match_digests(
                &snapshot.roots,
                declaration.roots.iter().map(|(key, digest)| (key, *digest)),
            )
            .map_err(fault)?;
            if snapshot.version() != Some(version) {
                return Err(fault(format!("has roots that are not of version {version}")));
            }
            archives.all.insert(version, snapshot);
        }
        let files = archives.papers().flat_map(|papers| Vec::from_iter(papers.files()));
        shelf.forbid_strays(
            FORMATS.folder,
            files,
            "belongs to no archive, whose document is v<N>.md",
        )?;
        Ok(archives)
    }

    fn papers_of(&self, version: u64) -> Papers<'a> {
        self.shelf.papers(&FORMATS, format!("v{version}"))
    }

    pub(crate) fn papers(&self) -> impl Iterator<Item = Papers<'a>> {
        self.all.keys().map(|version| self.papers_of(*version))
    }

    /// The first retired version that has no archive.
    pub(crate) fn first_missing(&self, current: Option<u64>) -> Option<u64> {
        (self.shelf.config.first_version..current?).find(|version| !self.all.contains_key(version))
    }

    fn allow(&self, current: u64) -> Result<()> {
        let first = self.shelf.config.first_version;
        if current < first {
            let reason = format!("has firstVersion {first}, but the version is {current}");
            return Err(Error::in_file(CONFIG, reason));
        }
        Ok(())
    }

    /// Checks that there is one for each retired version, and no other but a copy of the current one.
    pub(crate) fn verify(&self, current: &Inventory) -> Result<()> {
        let (first, now) = (self.shelf.config.first_version, current.version());
        now.map_or(Ok(()), |now| self.allow(now))?;
        for (&version, snapshot) in &self.all {
            let fault = if version < first || Some(version) > now {
                "is of a version that the format has not had"
            } else if Some(version) == now && snapshot.roots != current.roots {
                "is of the current version, whose roots have changed since: delete the archive, and make it again before the bump"
            } else {
                continue;
            };
            return Err(Error::in_file(self.papers_of(version).primary_file(), fault));
        }
        let Some(version) = self.first_missing(now) else { return Ok(()) };
        let reason = format!(
            "is missing. Run `generate` and `archive {version}` with the roots of that version in place, or raise \
             firstVersion in {CONFIG} if there never was one"
        );
        Err(Error::in_file(self.papers_of(version).primary_file(), reason))
    }

    /// Their documents, with fresh regions.
    pub(crate) fn regenerate(&self) -> Result<Files> {
        let mut files = Files::new();
        for (papers, snapshot) in self.papers().zip(self.all.values()) {
            files.extend(papers.refresh(|phrases| catalog(snapshot, phrases, LEVEL))?);
        }
        Ok(files)
    }

    /// The files of a new one.
    pub(crate) fn add(&self, version: u64, current: &Inventory) -> Result<Files> {
        let papers = self.papers_of(version);
        if self.all.contains_key(&version) {
            return Err(Error::refused(format!("{} already exists", papers.primary_file())));
        }
        self.allow(version)?;
        let roots = current.roots.iter().map(|(key, root)| (key.clone(), root.digest)).collect();
        let declaration = Declaration { schema_version: SCHEMA_VERSION, version, roots };
        let documents = papers.compose(&declaration, |phrases| phrases.archived)?;
        let mut files = papers.fill(&documents, |phrases| catalog(current, phrases, LEVEL));
        files.extend(papers.pairing(&documents));
        files.insert(papers.snapshot_file(), current.snapshot(&current.roots));
        Ok(files)
    }
}
