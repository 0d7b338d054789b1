//! Keeps a log of each session beside OpenCode's database, to stand in for a transcript.
//!
//! A log only grows. Its first record describes the session, and may hold messages if it was
//! planted. Each later one is a message, a new title, the ids of messages that were deleted, or
//! those of all that are undone but not deleted yet. A reply is written again once it is complete.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use backtrail_fs::{
    Context as _, Environment, Lock, ensure_private_dir, open_regular, refuse_newer, remove_file,
};
use backtrail_transcript::{LineReader, RecordParser};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::data_folder;
use super::database::{self, Database};
use super::record::{Header, Record};
use crate::dialect::values::date;
use crate::event::is_safe_id;
use crate::field::{Field, Nested};
use crate::side_file::{SUBAGENTS, subagent_file};
use crate::usage_log::append;
use crate::{Error, Event, EventKind, Export, Result};

const PATIENCE: Duration = Duration::from_secs(5);
/// The log of a deleted session stays this long, so that the worker has stored it.
const GRACE: Duration = Duration::from_hours(24);

pub(super) fn folder(env: &Environment) -> Result<PathBuf> {
    Ok(data_folder(env)?.join("backtrail"))
}

pub(super) fn path(env: &Environment, id: &str) -> Result<PathBuf> {
    Ok(folder(env)?.join(format!("{id}.jsonl")))
}

pub(super) fn refresh(env: &Environment, wanted: Export) -> Result<()> {
    // By the end of a turn, its session must be there.
    let if_absent = || match wanted {
        Export::Event(Event { kind: EventKind::TurnEnd { .. }, .. }, _) => {
            let source = rusqlite::Error::QueryReturnedNoRows;
            Err(Error::Database { path: database::path(env)?, source })
        }
        _ => Ok(()),
    };
    let Some(database) = Database::open(env)? else { return if_absent() };
    let id = match wanted {
        Export::Event(Event { kind: EventKind::SessionStart { .. }, .. }, _) => {
            return prune(&database, &folder(env)?);
        }
        Export::Event(event, _) => &event.session_id,
        Export::Session(id) => id,
    };
    if !is_safe_id(id) || database.info(id)?.is_none() {
        return if_absent();
    }
    ensure_private_dir(&folder(env)?)?;
    let _lock = Lock::acquire(&folder(env)?.join("lock"), PATIENCE)?;
    // What was read before the lock may be older than the log.
    refresh_family(&Database::open(env)?.unwrap_or(database), id, &path(env, id)?)
}

fn refresh_family(database: &Database, root: &str, path: &Path) -> Result<()> {
    update(database, root, root, path)?;
    let side_folder = path.with_extension("");
    let (mut waiting, mut seen) = (database.children(root)?, HashSet::new());
    while let Some(id) = waiting.pop() {
        if is_safe_id(&id) && seen.insert(id.clone()) {
            ensure_private_dir(&side_folder)?;
            ensure_private_dir(&side_folder.join(SUBAGENTS))?;
            update(database, &id, root, &side_folder.join(subagent_file(&id)))?;
            waiting.extend(database.children(&id)?);
        }
    }
    Ok(())
}

/// What a log holds.
#[derive(Default)]
struct Logged {
    /// Whether each message is complete, by its id.
    messages: HashMap<String, bool>,
    title: Option<String>,
    undone: Vec<String>,
    /// The log's last byte.
    end: Vec<u8>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Outline<'a> {
    id: Field<'a>,
    role: Field<'a>,
    title: Field<'a>,
    completed: Field<'a>,
    time: Nested<'a, Self>,
    info: Nested<'a, Self>,
    messages: Nested<'a, Self>,
    removed: Field<'a>,
    undone: Field<'a>,
}

impl Logged {
    fn read(path: &Path) -> Result<Self> {
        let (mut logged, mut parser) = (Self::default(), RecordParser::new());
        let Some(mut lines) = open_regular(path)?.map(LineReader::new) else { return Ok(logged) };
        while let Some(line) = lines.next_line().context("read", path)? {
            logged.end = vec![if line.terminated { b'\n' } else { b' ' }];
            parser.parse::<Outline>(&line).iter().for_each(|record| logged.note(record));
        }
        Ok(logged)
    }

    fn note(&mut self, record: &Outline) {
        let info = record.info.get().unwrap_or(record);
        if let Some(id) = info.id.text().filter(|_| info.role.is_present()) {
            let is_done = info.time.get().is_some_and(|time| time.completed.is_present());
            self.messages.insert(id, is_done || info.role.word() == "user");
        }
        self.title = info.title.text().or(self.title.take());
        if let Some(undone) = record.undone.parse() {
            self.undone = undone;
        }
        record.messages.all().iter().for_each(|message| self.note(message));
        for id in record.removed.parse::<Vec<String>>().unwrap_or_default() {
            self.messages.remove(&id);
        }
    }
}

fn update(database: &Database, id: &str, root: &str, path: &Path) -> Result<()> {
    let Some(info) = database.info(id)? else { return Ok(()) };
    refuse_newer(path)?;
    let (mut logged, mut records) = (Logged::read(path)?, Vec::new());
    let (ids, now) = (database.message_ids(id)?, date(Timestamp::now()));
    if logged.end.is_empty() {
        records.push(json!(Header::new(root, &info)));
    } else if logged.title.as_deref() != info["title"].as_str() {
        records.push(json!(Record::Title { title: info["title"].as_str() }));
    }
    let header_count = records.len();
    for message_id in &ids {
        let known = logged.messages.remove(message_id);
        if known != Some(true) {
            let message = database.message(id, message_id)?;
            // A prompt's parts are stored after the prompt.
            let is_early = message["info"]["role"] == "user" && message["parts"] == json!([]);
            // A reply that was cut off is never completed.
            let is_stale = known.is_some()
                && Some(message_id) != ids.last()
                && message["info"]["time"]["completed"].is_null();
            records.extend((!is_early && !is_stale).then_some(message));
        }
    }
    if !logged.messages.is_empty() {
        let mut removed: Vec<_> = logged.messages.into_keys().collect();
        removed.sort();
        records.insert(header_count, json!(Record::Removed { timestamp: &now, removed }));
    }
    let first_undone = database.first_undone(id)?;
    let undone: Vec<_> =
        ids.into_iter().skip_while(|id| Some(id) != first_undone.as_ref()).collect();
    if undone != logged.undone {
        records.push(json!(Record::Undone { timestamp: &now, undone }));
    }
    if records.is_empty() { Ok(()) } else { append(path, &logged.end, &records) }
}

/// Removes the logs of sessions that the user has deleted.
fn prune(database: &Database, folder: &Path) -> Result<()> {
    for log in backtrail_fs::list_dir(folder)? {
        let age =
            log.metadata().and_then(|file| file.modified()).ok().and_then(|at| at.elapsed().ok());
        let name = log.file_name().and_then(|name| name.to_str()?.strip_suffix(".jsonl"));
        // One that has a single line is planted, and waits for `opencode import`.
        if let Some(id) = name.filter(|_| age > Some(GRACE))
            && database.info(id)?.is_none()
            && !is_one_line(&log)
            && refuse_newer(&log).is_ok()
        {
            remove(&log)?;
        }
    }
    Ok(())
}

/// Removes a log, with those of its subagents.
pub(super) fn remove(log: &Path) -> Result<()> {
    let subagents = log.with_file_name(log.file_stem().unwrap_or_default());
    if log.exists() && subagents.is_dir() {
        fs::remove_dir_all(&subagents).context("remove", &subagents)?;
    }
    Ok(remove_file(log).map(drop)?)
}

/// Whether a log is no more than a planted document, which OpenCode can import.
pub(super) fn is_one_line(log: &Path) -> bool {
    let Ok(Some(file)) = open_regular(log) else { return false };
    let mut lines = LineReader::new(file).with_limit(0);
    matches!(lines.next_line(), Ok(Some(_))) && matches!(lines.next_line(), Ok(None))
}

/// Whether a value describes a session.
pub(super) fn is_session(info: &Value) -> bool {
    info["id"].as_str().is_some_and(|id| id.starts_with("ses"))
}
