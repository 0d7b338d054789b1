//! Looking for a leak in the corpus, in checkpoints and their history, and at destinations.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use backtrail_checkpoint::backend::{FileSet, Scrubber};
use backtrail_checkpoint::{Checkpoint, CheckpointId, SessionId};
use backtrail_corpus::Lane;
use backtrail_fs::{list_dir, read_capped, refuse_newer};
use backtrail_git::{Attendance, Direction};
use backtrail_redact::{Counts, KnownValues, Places, Redactor};
use backtrail_search::Index;
use jiff::Timestamp;

use super::Unreached;
use super::marker::{Purged, Subject};
use crate::share::{View, is_general, places_of};
use crate::{Destination, Error, Recorder, Result, describe, newer};

type StoreResult<T> = backtrail_checkpoint::Result<T>;

/// What to look for.
pub enum Quarry {
    /// Whatever today's rules would mask.
    Secrets,
    /// One value. See [`Quarry::value`].
    Value(Vec<u8>),
    /// All that a session said.
    Session(SessionId),
    /// All that a checkpoint holds.
    Checkpoint(CheckpointId),
}

impl Quarry {
    /// Names a value, unless its length is such that it cannot be told from ordinary text.
    pub fn value(value: Vec<u8>) -> Result<Self> {
        let mut known = KnownValues::new([0; 32]);
        known.add_value(&value);
        if known.is_empty() || backtrail_redact::MASK.as_bytes() == value {
            return Err(Error::UnusableValue);
        }
        Ok(Self::Value(value))
    }
}

/// A store that may hold a leak.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Holder {
    /// The user's own conversations.
    Corpus,
    /// What is derived from checkpoints and conversations: the search index and the line records.
    Index,
    /// This clone's checkpoints.
    Checkpoints,
    /// What Entire has stored, as far as this clone has it.
    Entire,
    /// A destination, by its name.
    Destination(String),
}

/// One file that holds what was looked for. It does not quote that.
#[derive(Clone, Debug)]
pub struct Finding {
    /// The store.
    pub holder: Holder,
    /// The checkpoint, if the store has those.
    pub checkpoint: Option<CheckpointId>,
    /// The session, if the file is one's.
    pub session_id: Option<String>,
    /// The file: within the checkpoint, or else on disk. It is empty for a whole checkpoint.
    pub path: String,
    /// How many secrets it holds, by kind.
    pub counts: Counts,
    /// Who first stored it there, if that is on record.
    pub author: Option<String>,
    /// When that was.
    pub since: Option<Timestamp>,
    /// Whether it is in the present version, and not only in an earlier one.
    pub is_current: bool,
}

/// The result of a search for leaks.
#[derive(Debug, Default)]
pub struct Audit {
    /// What was found, by store.
    pub findings: Vec<Finding>,
    /// What could not be looked at.
    pub unchecked: Vec<Unreached>,
    /// Whether it is also in an id or a time, where it cannot be masked.
    pub is_structural: bool,
}

/// Looks through checkpoints.
enum Search<'a> {
    Text(Box<Scrubber<'a>>),
    Named(Subject),
}

impl Recorder {
    /// Looks for `quarry` in all that this clone and `destinations` hold, history included.
    ///
    /// A store that cannot be read does not keep the others from being searched.
    pub fn audit(
        &self,
        quarry: &Quarry,
        destinations: &[Destination],
        attendance: Attendance,
    ) -> Result<Audit> {
        let redactor = match quarry {
            Quarry::Value(value) => {
                let mut known = KnownValues::new(backtrail_fs::random_bytes());
                known.add_value(value);
                Redactor::of_values(known)
            }
            Quarry::Secrets => self.redactor()?,
            Quarry::Session(_) | Quarry::Checkpoint(_) => Redactor::default(),
        };
        let mut search = match quarry {
            Quarry::Session(id) => Search::Named(Subject::Session(id.clone())),
            Quarry::Checkpoint(id) => Search::Named(Subject::Checkpoint(id.clone())),
            Quarry::Secrets | Quarry::Value(_) => {
                Search::Text(Box::new(Scrubber::new(&redactor, places_of)))
            }
        };
        let mut audit = Audit::default();
        let result = match quarry {
            Quarry::Checkpoint(_) => Ok(()),
            Quarry::Session(id) => self.find_in_corpus(id, &mut audit),
            Quarry::Secrets | Quarry::Value(_) => self.scan_own_files(&redactor, &mut audit),
        };
        audit.note("the corpus", result);

        let own = self.checkpoints().own().snapshot().map_err(Error::from);
        let result =
            own.and_then(|own| search.view(Holder::Checkpoints, View::Git(&own), &mut audit));
        audit.note("this clone's checkpoints", result);
        let result = self.search_entire(&mut search, &mut audit);
        audit.note("Entire's checkpoints", result);
        for to in destinations {
            let _lock = self.lock_sharing()?;
            let holder = Holder::Destination(to.name().into());
            let result = (self.connect(to, Direction::Push, attendance))
                .and_then(|store| store.look(|view| search.view(holder, view, &mut audit)));
            audit.note(to.name(), result);
        }
        audit.is_structural = matches!(&search, Search::Text(scrubber) if scrubber.has_spared());
        Ok(audit)
    }

    /// The lanes of this repository.
    pub(crate) fn own_lanes(&self) -> Result<Vec<Lane>> {
        let key = self.lane()?.key().clone();
        Ok(self.lanes()?.into_iter().filter(|lane| *lane.key() == key).collect())
    }

    /// The files of the clone's state that hold redacted text.
    pub(super) fn documents_with_text(&self) -> Result<Vec<PathBuf>> {
        let mut paths = list_dir(&self.state().lines())?;
        paths.extend(list_dir(&self.state().marks())?);
        paths.retain(|path| path.extension().is_none_or(|end| end != "jsonl"));
        Ok(paths)
    }

    fn find_in_corpus(&self, session: &SessionId, audit: &mut Audit) -> Result<()> {
        for lane in self.lanes()? {
            if lane.holdings(session.as_str())?.is_some() {
                let session_id = Some(session.to_string());
                audit
                    .findings
                    .push(Finding { session_id, ..Finding::on_disk(Holder::Corpus, lane.path()) });
            }
        }
        Ok(())
    }

    fn scan_own_files(&self, redactor: &Redactor, audit: &mut Audit) -> Result<()> {
        for lane in self.own_lanes()? {
            let found = lane.scan(redactor, places_of)?;
            found
                .unreadable
                .into_iter()
                .for_each(|error| audit.note("the corpus", Err(error.into())));
            audit.findings.extend(found.items.into_iter().map(|stain| Finding {
                session_id: Some(stain.session_id),
                counts: stain.counts,
                since: stain.since,
                ..Finding::on_disk(Holder::Corpus, &stain.path)
            }));
        }
        for lane in self.own_lanes()? {
            let Some(index) = Index::open(&lane)? else { continue };
            match index.scan(redactor) {
                Ok(counts) if counts.replacements == 0 => {}
                Ok(counts) => audit
                    .findings
                    .push(Finding { counts, ..Finding::on_disk(Holder::Index, index.path()) }),
                Err(backtrail_search::Error::Damaged) => Index::discard(&lane)?,
                Err(error) => audit.note("the search index", Err(error.into())),
            }
        }
        for path in self.documents_with_text()? {
            match masked_document(redactor, &path) {
                Ok(None) => {}
                Ok(Some((_, counts))) => audit
                    .findings
                    .push(Finding { counts, ..Finding::on_disk(Holder::Index, &path) }),
                Err(error) => audit.note("a line record or mark", Err(error)),
            }
        }
        Ok(())
    }

    fn search_entire(&self, search: &mut Search, audit: &mut Audit) -> Result<()> {
        let (store, mut found) = (self.checkpoints().entire(), Versions::new(Holder::Entire));
        store.visit(&mut |files, commit| {
            let since = Timestamp::from_second(commit.time).ok();
            found.add(search, files, Some(commit.author.to_string()), since)
        })?;
        found.finish(search, audit, |id| Ok(store.read(id)?.map(|one| one.files().clone())))
    }
}

impl Audit {
    fn note(&mut self, place: &str, result: Result<()>) {
        if let Err(error) = result {
            self.unchecked.push(Unreached { place: place.into(), reason: newer::reason(&error) });
        }
    }
}

impl Finding {
    fn on_disk(holder: Holder, path: &Path) -> Self {
        let (checkpoint, session_id, counts, author, since) = Default::default();
        let path = path.to_string_lossy().into();
        Self { holder, checkpoint, session_id, path, counts, author, since, is_current: true }
    }
}

impl Search<'_> {
    fn view(&mut self, holder: Holder, view: View, audit: &mut Audit) -> Result<()> {
        let mut found = Versions::new(holder);
        view.visit(&mut |files, author, since| found.add(self, files, author, since))?;
        found.finish(self, audit, |id| view.files(id).map(Some))
    }

    /// Returns the files that hold it, each with its session and its counts.
    fn files(&mut self, files: &FileSet) -> StoreResult<Vec<(String, Option<SessionId>, Counts)>> {
        match self {
            Self::Text(scrubber) => Ok(scrubber
                .scan(files)?
                .into_iter()
                .map(|it| (it.path, it.session, it.counts))
                .collect()),
            Self::Named(subject) => {
                // Whether a damaged checkpoint holds a session cannot be told.
                if let Subject::Session(_) = subject {
                    Checkpoint::load(files.clone())?;
                }
                let mut holds = false;
                files.edited(|files, folder, writer| {
                    let changes = Purged::new(&[], None).edit(subject, files, folder, writer);
                    changes.inspect(|changes| holds = !changes.is_empty())
                })?;
                let session = subject.session().cloned();
                Ok(Vec::from_iter(holds.then(|| (String::new(), session, Counts::default()))))
            }
        }
    }
}

/// What the versions of one store's checkpoints hold. The earliest with a leak is the one to name.
struct Versions {
    holder: Holder,
    found: BTreeMap<CheckpointId, BTreeMap<String, Finding>>,
    /// Why some cannot be searched. Many versions may have the same fault.
    unreadable: BTreeSet<String>,
}

impl Versions {
    fn new(holder: Holder) -> Self {
        Self { holder, found: BTreeMap::new(), unreadable: BTreeSet::new() }
    }

    fn add(
        &mut self,
        search: &mut Search,
        files: StoreResult<FileSet>,
        author: Option<String>,
        since: Option<Timestamp>,
    ) -> StoreResult<()> {
        let (id, found) =
            match files.and_then(|files| Ok((files.id().clone(), search.files(&files)?))) {
                Ok(found) => found,
                Err(error) if is_general(&error) => return Err(error),
                Err(error) => {
                    self.unreadable.insert(describe(&error));
                    return Ok(());
                }
            };
        for (path, session, counts) in found {
            self.found.entry(id.clone()).or_default().entry(path.clone()).or_insert(Finding {
                holder: self.holder.clone(),
                checkpoint: Some(id.clone()),
                session_id: session.map(|id| id.to_string()),
                path,
                counts,
                // The commits of a clone's own store name nobody.
                author: author.clone().filter(|_| self.holder != Holder::Checkpoints),
                since,
                is_current: false,
            });
        }
        Ok(())
    }

    fn finish(
        self,
        search: &mut Search,
        audit: &mut Audit,
        present: impl Fn(&CheckpointId) -> StoreResult<Option<FileSet>>,
    ) -> Result<()> {
        for (id, mut findings) in self.found {
            let now = present(&id).ok().flatten().and_then(|files| search.files(&files).ok());
            for (path, ..) in now.unwrap_or_default() {
                findings.entry(path).and_modify(|finding| finding.is_current = true);
            }
            audit.findings.extend(findings.into_values());
        }
        let place = match self.holder {
            Holder::Destination(name) => format!("a checkpoint at {name}"),
            Holder::Entire => "one of Entire's checkpoints".to_owned(),
            _ => "one of this clone's checkpoints".to_owned(),
        };
        let reasons =
            self.unreadable.into_iter().map(|reason| Unreached { place: place.clone(), reason });
        audit.unchecked.extend(reasons);
        Ok(())
    }
}

/// Reads a JSON file, and returns it masked if there is anything to mask.
pub(super) fn masked_document(
    redactor: &Redactor,
    path: &Path,
) -> Result<Option<(Vec<u8>, Counts)>> {
    refuse_newer(path)?;
    let (bytes, mut counts) = (read_capped(path, u64::MAX)?.unwrap_or_default(), Counts::default());
    let masked = redactor.line(&bytes, &Places::new(), &mut counts)?.into_owned().into_inner();
    Ok((counts.replacements > 0).then_some((masked, counts)))
}
