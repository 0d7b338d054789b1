//! The line records that a clone has, one file for each commit.
//!
//! Those of checkpoints are copies, which follow the store. The others, of commits
//! that no agent had a part in, exist only here. A catalog with a line for each
//! record is searched as plain bytes, so nothing is read whole to find one.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::io::Write as _;
use std::os::unix::fs::OpenOptionsExt as _;
use std::path::PathBuf;
use std::rc::Rc;

use backtrail_checkpoint::CheckpointId;
use backtrail_checkpoint::record::{
    Document as _, DocumentError, FileLines, LineRecord, LineRun, LineTurn,
};
use backtrail_fs::{
    Context as _, Document, PRIVATE_FILE, decode_document, encode_document, list_dir, read_capped,
    refuse_newer, remove_document, remove_file, remove_leftovers, write_atomic, write_cache,
};
use backtrail_git::{Kind, ObjectFormat, ObjectId};
use bstr::ByteSlice as _;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Author;
use crate::state::set_aside_as;
use crate::{Error, Result, StateDir};

/// Only this many of a file's newest records are searched for lines that are repeated.
const MAX_PER_PATH: usize = 100;

/// A record that has been read.
#[derive(Debug)]
pub(crate) struct Record {
    pub(crate) commit: ObjectId,
    pub(crate) lines: LineRecord,
    /// Its turns, in a form that authors can share.
    pub(crate) turns: Vec<Rc<LineTurn>>,
}

impl Record {
    pub(super) fn new(commit: ObjectId, lines: LineRecord) -> Self {
        Self { commit, turns: lines.turns.iter().cloned().map(Rc::new).collect(), lines }
    }

    pub(super) fn file(&self, key: &str) -> Option<&FileLines> {
        self.lines.files.iter().find(|file| file.path == key)
    }

    /// Reads a line's author, if one of its files has that line at that place.
    pub(super) fn author_in(&self, file: &FileLines, (number, hash): (u32, u64)) -> Option<Author> {
        let (run, stored) = added_line(file, number)?;
        (stored == hash).then(|| Author::of(run, &self.turns))
    }
}

/// Finds the run and the hash of a line by its number, if the commit added it.
pub(super) fn added_line(file: &FileLines, number: u32) -> Option<(&LineRun, u64)> {
    let run = &file.runs[file.runs.partition_point(|run| run.line <= number).checked_sub(1)?];
    Some((run, *run.hashes.get(number.checked_sub(run.line)? as usize)?))
}

/// One line of the catalog.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Entry {
    commit: ObjectId,
    patch_id: Option<String>,
    checkpoints: BTreeSet<CheckpointId>,
    /// Hashed, which makes them short and plain.
    paths: Vec<String>,
}

impl Document for Entry {
    const FORMAT: u32 = 1;
}

/// Anybody reads them. Only the worker writes.
#[derive(Debug)]
pub(crate) struct Records {
    state: StateDir,
    /// Whether the writer will sync all at once.
    pub(super) is_in_bulk: bool,
    catalog: OnceCell<Vec<u8>>,
    read: RefCell<HashMap<ObjectId, Option<Rc<Record>>>>,
}

impl Records {
    pub(crate) fn of(state: &StateDir) -> Self {
        let (catalog, read) = Default::default();
        Self { state: state.clone(), is_in_bulk: false, catalog, read }
    }

    /// Reads a commit's own record.
    pub(crate) fn get(&self, commit: ObjectId) -> Result<Option<Rc<Record>>> {
        if let Some(known) = self.read.borrow().get(&commit) {
            return Ok(known.clone());
        }
        let path = self.path(commit);
        let parsed = read_capped(&path, u64::MAX)?.map(|bytes| LineRecord::from_json(&bytes));
        let lines = match parsed.transpose() {
            Ok(lines) => lines,
            Err(source @ DocumentError::NewerFormat { .. }) => {
                return Err(Error::LineRecord { path, source });
            }
            Err(source) => {
                self.state
                    .set_aside(&path, &format_args!("{} is damaged: {source}", path.display()))?;
                // If a checkpoint has it, it is copied again.
                remove_document(&self.state.lines().join("copied.json"))?;
                None
            }
        };
        let record = lines.map(|lines| Rc::new(Record::new(commit, lines)));
        self.read.borrow_mut().insert(commit, record.clone());
        Ok(record)
    }

    /// The checkpoints that a commit's own record names. It keeps nothing in memory.
    pub(crate) fn links(&self, commit: ObjectId) -> Result<Vec<CheckpointId>> {
        Ok(self.take(commit)?.map(|record| record.lines.checkpoints.clone()).unwrap_or_default())
    }

    /// Reads a commit's own record, and does not keep it in memory.
    pub(super) fn take(&self, commit: ObjectId) -> Result<Option<Rc<Record>>> {
        let record = self.get(commit)?;
        self.read.borrow_mut().remove(&commit);
        Ok(record)
    }

    /// Reads the newest records that have a file, under that name or an earlier one.
    pub(crate) fn of_path(&self, key: &str) -> Result<Vec<(Rc<Record>, usize)>> {
        let (mut names, mut found) = (vec![key.to_owned()], Vec::new());
        let mut next = 0;
        while let Some(name) = names.get(next).cloned() {
            for record in self.naming(&path_hash(&name), MAX_PER_PATH - found.len())? {
                let files = &record.lines.files;
                let Some(file) = files.iter().position(|file| file.path == name) else { continue };
                names.extend(files[file].previous_path.clone().filter(|old| !names.contains(old)));
                found.push((record, file));
            }
            next += 1;
        }
        Ok(found)
    }

    /// Reads the newest records that name a checkpoint or have a patch id.
    pub(crate) fn with(&self, id: &str) -> Result<Vec<Rc<Record>>> {
        self.naming(id, MAX_PER_PATH)
    }

    /// Whether any record may have this file.
    pub(crate) fn mentions(&self, key: &str) -> Result<bool> {
        Ok(self.catalog()?.contains_str(path_hash(key)))
    }

    /// Reads the last few records of commits made by `time`, newest first.
    ///
    /// It goes by the order in which this clone got them, which is roughly that of their times.
    pub(crate) fn last_by(&self, time: i64, most: usize) -> Result<Vec<Rc<Record>>> {
        let lines: Vec<_> = self.catalog()?.lines().filter(|line| !line.is_empty()).collect();
        let read = |line| self.entry(line)?.map_or(Ok(None), |entry| self.get(entry.commit));
        let is_later = |record: Rc<Record>| record.lines.committed_at > time;
        let end = lines.partition_point(|line| !read(line).is_ok_and(|r| r.is_some_and(is_later)));
        lines[..end].iter().rev().take(most).filter_map(|line| read(line).transpose()).collect()
    }

    /// When the commit was made whose record this clone got first.
    pub(crate) fn first_time(&self) -> Result<Option<i64>> {
        for line in self.catalog()?.lines() {
            if let Some(Entry { commit, .. }) = self.entry(line)?
                && let Some(record) = self.get(commit)?
            {
                return Ok(Some(record.lines.committed_at));
            }
        }
        Ok(None)
    }

    pub(crate) fn is_empty(&self) -> Result<bool> {
        Ok(self.catalog()?.is_empty())
    }

    pub(crate) fn save(&mut self, commit: ObjectId, lines: &LineRecord) -> Result<()> {
        let known = self.get(commit)?;
        if known.as_ref().is_some_and(|known| known.lines == *lines) {
            return Ok(());
        }
        // An entry with no record is harmless, so it goes first.
        if known.is_none_or(|known| known.lines.checkpoints != lines.checkpoints) {
            self.enter(commit, lines)?;
        }
        self.read.get_mut().remove(&commit);
        Ok(match self.is_in_bulk {
            true => write_cache(&self.path(commit), &lines.to_json()),
            false => write_atomic(&self.path(commit), &lines.to_json(), PRIVATE_FILE),
        }?)
    }

    fn enter(&mut self, commit: ObjectId, lines: &LineRecord) -> Result<()> {
        let of_turns = lines.turns.iter().filter_map(|turn| turn.checkpoint_id.as_ref());
        let entry = Entry {
            commit,
            patch_id: lines.patch_id.clone(),
            checkpoints: lines.checkpoints.iter().chain(of_turns).cloned().collect(),
            paths: lines.files.iter().map(|file| path_hash(&file.path)).collect(),
        };
        let path = self.catalog_path();
        refuse_newer(&path)?;
        // The first newline ends a line that a crash has torn.
        let line = [b"\n".to_vec(), encode_document(&path, &entry)?].concat();
        let opened = File::options().append(true).create(true).mode(PRIVATE_FILE).open(&path);
        let mut file = opened.context("open", &path)?;
        file.write_all(&line).context("write", &path)?;
        if !self.is_in_bulk {
            file.sync_data().context("write", &path)?;
        }
        self.catalog.get_mut().into_iter().for_each(|catalog| catalog.extend(&line));
        Ok(())
    }

    fn naming(&self, word: &str, most: usize) -> Result<Vec<Rc<Record>>> {
        let (catalog, needle) = (self.catalog()?, format!("\"{word}\""));
        let mut records: Vec<Rc<Record>> = Vec::new();
        for hit in catalog.rfind_iter(&needle) {
            if records.len() == most {
                break;
            }
            let start = catalog[..hit].rfind_byte(b'\n').unwrap_or(0);
            let line = &catalog[start..hit + catalog[hit..].find_byte(b'\n').unwrap_or(0)];
            if let Some(Entry { commit, .. }) = self.entry(line)?
                && records.iter().all(|record| record.commit != commit)
            {
                records.extend(self.get(commit)?);
            }
        }
        Ok(records)
    }

    /// Drops the records that rest on checkpoints which are gone.
    pub(super) fn forget(&mut self, is_gone: impl Fn(&CheckpointId) -> bool) -> Result<()> {
        for line in self.catalog()?.lines() {
            if let Some(Entry { commit, checkpoints, .. }) = self.entry(line)?
                && checkpoints.iter().any(&is_gone)
            {
                // One of a later version fails here, and stays.
                self.get(commit)?;
                remove_file(&self.path(commit))?;
            }
        }
        self.read.get_mut().clear();
        Ok(())
    }

    /// Has `forget` take prompts out of the records that hold `id`, and deletes unusable copies.
    pub(crate) fn forget_prompts(
        &mut self,
        id: &str,
        forget: impl Fn(&mut LineRecord) -> bool,
    ) -> Result<()> {
        remove_leftovers(&self.state.lines())?;
        for path in list_dir(&self.state.lines())? {
            let Some(commit) = path.file_stem().and_then(|stem| stem.to_str()?.parse().ok()) else {
                continue;
            };
            if !read_capped(&path, u64::MAX)?.unwrap_or_default().contains_str(id) {
                continue;
            }
            if let Some(mut lines) = self.get(commit)?.map(|record| record.lines.clone())
                && forget(&mut lines)
            {
                self.save(commit, &lines)?;
            }
            remove_file(&set_aside_as(&path))?;
        }
        Ok(())
    }

    /// Reads a line of the catalog, unless a crash has torn it.
    fn entry(&self, line: &[u8]) -> Result<Option<Entry>> {
        match decode_document(&self.catalog_path(), line) {
            Err(backtrail_fs::Error::Malformed { .. }) => Ok(None),
            entry => Ok(Some(entry?)),
        }
    }

    fn catalog(&self) -> Result<&[u8]> {
        if self.catalog.get().is_none() {
            let bytes = read_capped(&self.catalog_path(), u64::MAX)?;
            self.catalog.set(bytes.unwrap_or_default()).ok();
        }
        Ok(self.catalog.get().expect("it has just been set"))
    }

    fn catalog_path(&self) -> PathBuf {
        self.state.lines().join("catalog.jsonl")
    }

    pub(super) fn path(&self, commit: ObjectId) -> PathBuf {
        self.state.lines().join(format!("{commit}.json"))
    }
}

fn path_hash(key: &str) -> String {
    format!("{:.10}", ObjectFormat::Sha256.hash(Kind::Blob, key.as_bytes()))
}
