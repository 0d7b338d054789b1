//! Takes in what a lane's records have gained.

use std::collections::HashMap;
use std::io;
use std::time::{Duration, SystemTime};

use backtrail_agents::USAGE_FILE;
use backtrail_corpus::{Filed, Lane, Record, RecordFile};
use backtrail_fs::describe;
use rusqlite::params;

use crate::index::{json_in, json_of};
use crate::reader::Bookmark;
use crate::update::{Job, Opened, Update};
use crate::writer::{Facts, Owner, Writer};
use crate::{Error, Index, Place, Result};

/// Above that of any checkpoint, whose rank is its time.
pub(crate) const RANK: i64 = 1 << 60;
/// A folder's time says nothing of a change within one tick of the file system's clock.
const TICK: Duration = Duration::from_millis(20);
/// The tick of a file system whose times are whole seconds.
const LONG_TICK: Duration = Duration::from_secs(2);
/// The stamp of a session that must be looked at again.
const UNSETTLED: i64 = 0;

pub(crate) fn is_current(index: &Index, lane: &Lane) -> Result<bool> {
    let stamp = stamp_of_lane(lane);
    Ok(stamp != UNSETTLED && index.value("SELECT stamp FROM lane", [])? == Some(stamp))
}

fn stamp_of_lane(lane: &Lane) -> i64 {
    stamp_of(lane.changed_at().unwrap_or(SystemTime::UNIX_EPOCH + Duration::from_secs(1)))
}

/// Lists the sessions that may have changed. If one has gone, the index counts as damaged.
fn due(index: &Index, lane: &Lane) -> Result<Vec<Filed>> {
    let sql = "SELECT agent, name, stamp FROM session WHERE stamp IS NOT NULL";
    let known = index.rows(sql, [], |row| Ok(((row.get(0)?, row.get(1)?), row.get(2)?)))?;
    let mut known: HashMap<(String, String), i64> = known.into_iter().collect();
    let mut filed = lane.filed()?;
    filed.retain(|one| {
        let seen = known.remove(&(one.agent.clone(), one.session_id.clone()));
        seen.is_none_or(|seen| seen == UNSETTLED || seen != stamp_of(one.changed_at))
    });
    if known.is_empty() { Ok(filed) } else { Err(Error::Damaged) }
}

fn stamp_of(changed_at: SystemTime) -> i64 {
    let Ok(time) = changed_at.duration_since(SystemTime::UNIX_EPOCH) else { return -1 };
    let tick = if time.subsec_nanos() == 0 { LONG_TICK } else { TICK };
    let is_recent = changed_at.elapsed().is_ok_and(|age| age < tick);
    if is_recent { UNSETTLED } else { time.as_nanos() as i64 }
}

/// A session that is due, with its readable generations.
struct Due {
    row: i64,
    filed: Filed,
    stamp: i64,
    records: Vec<Record>,
    failure: Option<String>,
}

pub(crate) fn update(update: &mut Update, lane: &Lane) -> Result<()> {
    // Waiting out the tick spares the next reader an update of its own.
    let age = lane.changed_at().and_then(|time| time.elapsed().ok());
    std::thread::sleep(TICK.saturating_sub(age.unwrap_or(TICK)));
    let (mut sessions, mut lane_stamp) = (Vec::new(), stamp_of_lane(lane));
    for filed in due(update.writer.index, lane)? {
        if !lane.home().has_forgotten(&filed.session_id) {
            sessions.push(load(&update.writer, lane, filed)?);
        }
    }
    // Passages are searched from the last on, and a fork should come after its parent.
    sessions.sort_by_key(|due| due.records.last().map(|record| record.summary().updated_at));

    let mut failures = HashMap::new();
    // A subagent's work goes with a turn, which must be there first.
    for is_body in [true, false] {
        let mut jobs = Vec::new();
        for due in &sessions {
            for (file, rank) in files_of(&due.records).filter(|it| it.0.name().is_none() == is_body)
            {
                jobs.extend(Reading::plan(&update.writer, due, file, rank)?);
            }
        }
        update.run(&jobs, |writer, job, outcome| match outcome {
            Ok((bookmark, _)) => job.finish(writer, &bookmark),
            Err(error) => {
                failures.insert(job.owner.session, describe(&error));
                Ok(())
            }
        })?;
    }
    for due in sessions {
        let failure = failures.remove(&due.row).or(due.failure);
        // The cause may pass while the folder stays as it is.
        let stamp = if failure.is_some() { UNSETTLED } else { due.stamp };
        if stamp == UNSETTLED {
            lane_stamp = UNSETTLED;
        }
        update.writer.note_skipped(&format!("session {}", due.filed.session_id), failure)?;
        update.writer.index.run("UPDATE session SET stamp = ?2 WHERE id = ?1", [due.row, stamp])?;
    }
    update.writer.index.run("UPDATE lane SET stamp = ?1", [lane_stamp]).map(drop)
}

fn load(writer: &Writer, lane: &Lane, filed: Filed) -> Result<Due> {
    let (row, stamp) =
        (writer.session(&filed.agent, &filed.session_id)?, stamp_of(filed.changed_at));
    writer.index.run("UPDATE session SET stamp = ?2 WHERE id = ?1", [row, UNSETTLED])?;
    let (records, failure) = match lane.generations(&filed.agent, &filed.session_id) {
        Ok(listing) => (listing.items, listing.unreadable.first().map(|error| describe(error))),
        Err(error) => (Vec::new(), Some(describe(&error))),
    };
    if let Some(summary) = records.last().map(Record::summary) {
        let facts = Facts {
            title: summary.title.as_ref().map(ToString::to_string),
            branch: summary.branch.as_ref().map(ToString::to_string),
            model: summary.model.clone(),
            parent: summary.parent_session_id.clone(),
            started_at: Some(summary.started_at),
            updated_at: Some(summary.updated_at),
        };
        writer.describe(row, RANK, &facts)?;
    }
    Ok(Due { row, filed, stamp, records, failure })
}

/// Lists a session's files once each, as the latest generation has them, with their ranks.
fn files_of(records: &[Record]) -> impl Iterator<Item = (RecordFile<'_>, i64)> {
    let mut files: Vec<(RecordFile, i64)> = Vec::new();
    let mut seen = std::collections::HashSet::new();
    for record in records.iter().rev() {
        let others =
            record.side_files().chain(record.superseded_files()).chain(record.other_copies());
        let body = (record.body(), RANK + i64::from(record.generation()));
        let all = [body].into_iter().chain(others.map(|file| (file, RANK)));
        files.extend(all.filter(|(file, _)| seen.insert(file.id())));
    }
    files.into_iter().rev()
}

struct Reading<'a> {
    owner: Owner,
    source: i64,
    file: RecordFile<'a>,
    from: Bookmark,
}

impl<'a> Reading<'a> {
    /// Plans to read a file, if it is a transcript and has grown.
    fn plan(writer: &Writer, due: &Due, file: RecordFile<'a>, rank: i64) -> Result<Option<Self>> {
        let agent = backtrail_agents::by_name(&due.filed.agent);
        let is_transcript = file.name().is_none_or(|name| {
            name.as_str() == USAGE_FILE || agent.is_none_or(|it| it.subagent(name, None).is_some())
        });
        if !is_transcript {
            return Ok(None);
        }
        let sql = "SELECT revision, length, bookmark FROM source
                   WHERE session = ?1 AND name = ?2 AND bookmark IS NOT NULL";
        let read = |row: &rusqlite::Row| Ok((row.get(0)?, row.get(1)?, json_in(row, 2)?));
        let known = writer.index.rows(sql, params![due.row, file.id()], read)?.pop();
        let (revision, length, from): (u32, i64, Bookmark) =
            known.unwrap_or((file.revision(), 0, Bookmark::default()));
        if revision != file.revision() || length as u64 > file.length() {
            return Err(Error::Damaged);
        } else if length as u64 == file.length() {
            return Ok(None);
        }
        let place = Place::Corpus { file: file.id().to_owned() };
        let source = writer.source(due.row, file.id(), &place, rank)?;
        let owner = Owner {
            session: due.row,
            agent: due.filed.agent.clone(),
            session_id: due.filed.session_id.clone(),
            source: Some((source, rank)),
            time: due.records.last().map(|it| it.summary().updated_at).unwrap_or_default(),
        };
        Ok(Some(Self { owner, source, file, from }))
    }

    fn finish(&self, writer: &Writer, bookmark: &Bookmark) -> Result<()> {
        let sql = "UPDATE source SET revision = ?2, length = ?3, bookmark = ?4 WHERE id = ?1";
        let (revision, length) = (self.file.revision(), self.file.length() as i64);
        writer.index.run(sql, params![self.source, revision, length, json_of(bookmark)]).map(drop)
    }
}

impl Job for Reading<'_> {
    fn owner(&self) -> &Owner {
        &self.owner
    }

    fn open(&self, read: &mut dyn FnMut(Opened) -> io::Result<()>) -> Result<()> {
        let start = self.file.position_of_line(self.from.lines)?.offset;
        let opened = Opened {
            agent: backtrail_agents::by_name(&self.owner.agent),
            is_aside: self.file.name().is_some_and(|name| name.as_str() != USAGE_FILE),
            from: self.from.clone(),
            bytes: &mut self.file.read(start..self.file.length())?,
        };
        read(opened).map_err(Error::Transcript)
    }
}
