//! What each release stored. It is for information, and acknowledges nothing.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::{Shelf, list_changes};
use crate::classify::compare;
use crate::folder::{Files, SCHEMA_VERSION, parse_own, render};
use crate::model::{Digest, Json, Types, quoted};
use crate::papers::{Genre, Papers};
use crate::roots::{
    Root, Roots, Transition, changed_roots, match_digests, transitions, version_of,
};
use crate::{Comparison, Error, Inventory, Result};

static RELEASES: Genre = Genre { folder: "releases", tag: "schema-release", sections: &["Source"] };
const MANIFEST: &str = "releases/manifest.json";
const MAX_TAG: usize = 128;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Manifest {
    schema_version: u32,
    /// Oldest first.
    tags: Vec<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Declaration {
    schema_version: u32,
    tag: String,
    previous: Option<String>,
    version: Option<u64>,
    changes: Vec<Entry>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    root: String,
    before: Option<Digest>,
    after: Option<Digest>,
}

pub(crate) struct Releases<'a> {
    shelf: &'a Shelf,
    /// Each tag, with how it differs from the one before.
    all: Vec<(String, Comparison)>,
    /// The latest release, rebuilt.
    roots: Roots,
    types: Types,
    /// The names of their files, in lowercase, as some file systems compare them.
    taken: HashSet<String>,
}

impl<'a> Releases<'a> {
    /// Replays the chain.
    pub(crate) fn load(shelf: &'a Shelf) -> Result<Self> {
        let manifest =
            shelf.folder.read(MANIFEST)?.map(|text| parse_own::<Manifest>(MANIFEST, &text));
        let mut releases = Self {
            shelf,
            all: Vec::new(),
            roots: Roots::new(),
            types: Types::default(),
            taken: HashSet::new(),
        };
        for tag in manifest.transpose()?.map(|manifest| manifest.tags).unwrap_or_default() {
            let papers = releases
                .new_papers(&tag)
                .map_err(|why| Error::in_file(MANIFEST, format!("is wrong: {why}")))?;
            let changes = releases.replay(&papers)?;
            releases.taken.extend(papers.files().map(|file| file.to_lowercase()));
            releases.all.push((tag, changes));
        }
        let files = releases.papers().flat_map(|papers| Vec::from_iter(papers.files()));
        shelf.forbid_strays(
            RELEASES.folder,
            files.chain([MANIFEST.into()]),
            "belongs to no release in the manifest",
        )?;
        Ok(releases)
    }

    /// Checks that a tag can name files, and that those are no other's.
    fn new_papers(&self, tag: &str) -> Result<Papers<'a>, String> {
        let is_tag = tag.starts_with(|c: char| c.is_ascii_alphanumeric())
            && tag.chars().all(|c| c.is_ascii_alphanumeric() || "._+-@".contains(c));
        if !is_tag || tag.len() > MAX_TAG {
            return Err(format!(
                "{} is no tag, which is made of letters, digits and . _ + - @",
                Json::of(tag)
            ));
        }
        let papers = self.shelf.papers(&RELEASES, tag);
        let clash = papers.files().find(|file| self.taken.contains(&file.to_lowercase()));
        clash.map_or(Ok(papers), |file| Err(format!("an earlier release already has {file}")))
    }

    fn latest_tag(&self) -> Option<String> {
        self.all.last().map(|(tag, _)| tag.clone())
    }

    fn replay(&mut self, papers: &Papers) -> Result<Comparison> {
        let (declaration, snapshot) = (papers.declaration::<Declaration>()?, papers.snapshot()?);
        let fault = |reason: String| Err(Error::in_file(papers.primary_file(), reason));
        if declaration.tag != papers.name {
            return fault(format!("declares the tag {}", Json::of(&declaration.tag)));
        }
        if declaration.previous != self.latest_tag() {
            let [declared, listed] =
                [declaration.previous, self.latest_tag()].map(|tag| Json::of(&tag));
            return fault(format!(
                "has {declared} as its previous tag, and the manifest has {listed}"
            ));
        }
        let declared = declaration.changes.iter().filter_map(|one| Some((&one.root, one.after?)));
        match_digests(&snapshot.roots, declared)
            .map_err(|why| Error::in_file(papers.snapshot_file(), why))?;

        let (mut before, mut named) = (Roots::new(), HashSet::new());
        for Entry { root, before: declared, .. } in &declaration.changes {
            let (old, name) = (self.roots.remove(root), quoted(root));
            if !named.insert(root) {
                return fault(format!("names the root {name} twice"));
            } else if old.as_ref().map(|old| old.digest) != *declared {
                return fault(format!(
                    "has another digest before for {name} than the earlier releases leave"
                ));
            } else if old.as_ref() == snapshot.roots.get(root) {
                return fault(format!("has an entry for {name} that changes nothing"));
            }
            before.extend(old.map(|old| (root.clone(), old)));
        }
        self.types.join(&snapshot.types);
        let changes = compare(&self.types, &before, &snapshot.roots);
        self.roots.extend(snapshot.roots);
        match version_of(&self.roots, &self.types) {
            Some(stated) if declaration.version != Some(stated) => {
                fault(format!("must declare version {stated}, as its roots do"))
            }
            _ => Ok(changes),
        }
    }

    pub(crate) fn papers(&self) -> impl Iterator<Item = Papers<'a>> {
        self.all.iter().map(|(tag, _)| self.shelf.papers(&RELEASES, tag))
    }

    /// Their documents, with fresh regions.
    pub(crate) fn regenerate(&self) -> Result<Files> {
        let mut files = Files::new();
        for (papers, (_, changes)) in self.papers().zip(&self.all) {
            files.extend(papers.refresh(|phrases| list_changes(changes, phrases))?);
        }
        Ok(files)
    }

    /// The files that append a release, and how it differs from the one before.
    pub(crate) fn add(
        &self,
        tag: &str,
        version: Option<u64>,
        release: &Inventory,
    ) -> Result<(Files, Comparison)> {
        let papers = self.new_papers(tag).map_err(Error::refused)?;
        let digest = |root: Option<&Root>| root.map(|root| root.digest);
        let entry = |Transition { key, before, after }| Entry {
            root: key.into(),
            before: digest(before),
            after: digest(after),
        };
        let declaration = Declaration {
            schema_version: SCHEMA_VERSION,
            tag: tag.into(),
            previous: self.latest_tag(),
            version,
            changes: transitions(&self.roots, &release.roots).map(entry).collect(),
        };
        let mut types = self.types.clone();
        types.join(&release.types);
        let changes = compare(&types, &self.roots, &release.roots);
        let documents = papers.compose(&declaration, |phrases| phrases.released)?;
        let mut files = papers.fill(&documents, |phrases| list_changes(&changes, phrases));
        files.extend(papers.pairing(&documents));
        files.insert(
            papers.snapshot_file(),
            release.snapshot(&changed_roots(&self.roots, &release.roots)),
        );
        let tags = self.all.iter().map(|(tag, _)| tag.clone()).chain([tag.into()]).collect();
        files.insert(MANIFEST.into(), render(&Manifest { schema_version: SCHEMA_VERSION, tags }));
        Ok((files, changes))
    }
}
