//! Takes in checkpoints: their links always, and their text where no other source has it.
//!
//! Each checkpoint of a session holds the whole conversation so far. So only the latest is read,
//! and an earlier one only if it lists a prompt that is still unknown.

mod slot;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt as _;
use std::path::Path;

use backtrail_agents::Agent;
use backtrail_checkpoint::{Checkpoint, CheckpointId, Session};
use backtrail_corpus::Lane;
use backtrail_fs::describe;
use backtrail_redact::Redactor;
use rusqlite::params;

use self::slot::Slot;
use crate::update::Update;
use crate::{Error, Index, Result};

/// So many checkpoints are open at once.
const MAX_OPEN: usize = 256;

/// A place with checkpoints.
pub trait Shelf {
    /// The folder of the clone that has them. The index does not outlast that.
    fn dir(&self) -> &Path;

    /// Tells it from the clone's other places.
    fn name(&self) -> &'static str;

    /// Names its present state, cheaply, unless it is empty.
    fn version(&self) -> Result<Option<String>>;

    /// Lists what has changed since an earlier call returned `memo`, unless that cannot be told.
    fn changes(&self, memo: Option<&str>) -> Result<Option<Changes>>;

    /// Opens a checkpoint, if it still exists.
    fn read(&self, id: &CheckpointId) -> Result<Option<Checkpoint>>;

    /// The agent that wrote a slot, if that can be told.
    fn agent(&self, checkpoint: &Checkpoint, session: &Session) -> Option<&'static dyn Agent>;

    /// This clone's rules, through which all that is read goes again.
    fn redactor(&self) -> Result<Redactor>;
}

/// What a [`Shelf`] has gained.
#[derive(Debug)]
pub struct Changes {
    /// The checkpoints that are new, different or gone.
    pub checkpoints: Vec<CheckpointId>,
    /// What the next call needs.
    pub memo: String,
}

/// If a clone has gone from which text has come, the index counts as damaged.
pub(crate) fn require_shelves(index: &Index) -> Result<()> {
    let dirs =
        index.rows("SELECT dir FROM shelf WHERE has_text", [], |row| row.get::<_, Vec<u8>>(0))?;
    let all_exist = dirs.iter().all(|dir| Path::new(OsStr::from_bytes(dir)).exists());
    if all_exist { Ok(()) } else { Err(Error::Damaged) }
}

pub(crate) fn is_current(index: &Index, shelf: &dyn Shelf) -> Result<bool> {
    let sql = "SELECT version FROM shelf WHERE dir = ?1 AND name = ?2";
    let seen: Option<String> = index.value(sql, names_of(shelf))?;
    Ok(seen == shelf.version()?)
}

fn names_of(shelf: &dyn Shelf) -> (&[u8], &str) {
    (shelf.dir().as_os_str().as_bytes(), shelf.name())
}

pub(crate) fn update(update: &mut Update, lane: &Lane, shelf: &dyn Shelf) -> Result<()> {
    let index = update.writer.index;
    if is_current(index, shelf)? {
        return Ok(());
    }
    let version = shelf.version()?;
    index.run("INSERT OR IGNORE INTO shelf (dir, name) VALUES (?1, ?2)", names_of(shelf))?;
    let sql = "SELECT id, memo FROM shelf WHERE dir = ?1 AND name = ?2";
    let known = index.rows(sql, names_of(shelf), |row| Ok((row.get(0)?, row.get(1)?)))?.pop();
    let (row, memo): (i64, Option<String>) = known.ok_or(Error::Damaged)?;
    let Changes { checkpoints, memo } = shelf.changes(memo.as_deref())?.ok_or(Error::Damaged)?;

    let mut intake = Intake { update, lane, shelf, row, redactor: None };
    let mut sessions = BTreeMap::<_, Vec<_>>::new();
    for slot in checkpoints.iter().map(|id| intake.list(id)).collect::<Result<Vec<_>>>()?.concat() {
        sessions.entry(slot.session).or_default().push(slot);
    }
    let mut sessions: Vec<_> = sessions.into_values().collect();
    for slots in &mut sessions {
        slots.sort_by_key(|slot| (slot.has_transcript, slot.created_at));
    }
    sessions.sort_by_key(|slots| slots.last().map(|slot| slot.created_at));
    sessions.chunks(MAX_OPEN).try_for_each(|some| intake.read(some))?;

    let sql = "UPDATE shelf SET version = ?2, memo = ?3 WHERE id = ?1";
    index.run(sql, params![row, version, memo]).map(drop)
}

struct Intake<'a, 'u> {
    update: &'a mut Update<'u>,
    lane: &'a Lane,
    shelf: &'a dyn Shelf,
    row: i64,
    redactor: Option<Redactor>,
}

impl Intake<'_, '_> {
    /// Replaces what is known of a checkpoint's slots.
    fn list(&self, id: &CheckpointId) -> Result<Vec<Slot>> {
        let writer = &self.update.writer;
        let read = self.shelf.read(id);
        writer.note_skipped(&subject(id), read.as_ref().err().map(|error| describe(error)))?;
        let Ok(checkpoint) = read else { return Ok(Vec::new()) };
        let sql = "DELETE FROM slot WHERE checkpoint = ?1 AND shelf = ?2";
        let were = writer.index.run(sql, params![id.as_str(), self.row])?;
        let Some(checkpoint) = checkpoint else {
            return if were > 0 { Err(Error::Damaged) } else { Ok(Vec::new()) };
        };
        let is_kept = |session: &&Session| {
            let id = &session.record.session_id;
            ![id.as_str(), id.without_date()].iter().any(|id| self.lane.home().has_forgotten(id))
        };
        let add = |session| {
            Slot::add(
                writer,
                self.row,
                &checkpoint,
                session,
                self.shelf.agent(&checkpoint, session),
            )
        };
        checkpoint.sessions().iter().filter(is_kept).map(add).collect()
    }

    /// Reads what is needed of some sessions' slots, each session's from its last on.
    fn read(&mut self, sessions: &[Vec<Slot>]) -> Result<()> {
        let index = self.update.writer.index;
        let mut waiting: Vec<_> =
            sessions.iter().map(|slots| slots.iter().filter(|it| it.has_transcript)).collect();
        loop {
            let mut due = Vec::new();
            for slots in &mut waiting {
                while let Some(slot) = slots.next_back() {
                    if slot.adds_text(index)? {
                        due.extend(self.shelf.read(&slot.checkpoint)?.map(|it| (slot, it)));
                        break;
                    }
                }
            }
            if due.is_empty() {
                break;
            }
            let redactor = self.admit_text()?;
            slot::read_transcripts(self.update, &redactor, &due)?;
            self.redactor = Some(redactor);
        }
        for slot in sessions.iter().flatten().filter(|slot| slot.has_more) {
            let Some(checkpoint) = self.shelf.read(&slot.checkpoint)? else { continue };
            if slot.is_only_in_checkpoints(index)? {
                let redactor = self.admit_text()?;
                slot.read_rest(self.update, &redactor, &checkpoint)?;
                self.redactor = Some(redactor);
            }
            slot.read_lines(&self.update.writer, &checkpoint)?;
        }
        Ok(())
    }

    /// Notes that text comes from this shelf, and lends the redactor for it.
    fn admit_text(&mut self) -> Result<Redactor> {
        self.update.writer.index.run("UPDATE shelf SET has_text = 1 WHERE id = ?1", [self.row])?;
        self.redactor.take().map_or_else(|| self.shelf.redactor(), Ok)
    }
}

fn subject(id: &CheckpointId) -> String {
    format!("checkpoint {id}")
}
