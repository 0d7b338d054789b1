//! The half of a capture that a hook can afford: copying.

use std::io::{BufRead as _, BufReader, Seek as _, SeekFrom, Write as _};
use std::path::{Path, PathBuf};

use backtrail_fs::{
    AtomicFile, Context as _, Document as _, PRIVATE_FILE, save_document, sync_dir,
};
use jiff::{SignedDuration, Timestamp};

use crate::cursor::{Cursor, Prefix};
use crate::header::{Stream, new_id};
use crate::input::{Input, Relation, is_unchanged};
use crate::staging::{Part, RAW_SUFFIX, SIDECAR_SUFFIX, Sidecar, beside};
use crate::{Error, Failure, Format, Lane, Record, Result, Session, Source, Staged};

/// An entry takes no further source once its parts have this many bytes of its sidecar.
const FULL_SIDECAR: usize = Sidecar::MAX_SIZE as usize / 2;

/// What [`Lane::stage`] did.
#[derive(Debug)]
#[must_use = "sources may have failed"]
pub struct StageOutcome {
    /// The new entry, or `None` if there was nothing new. Very many sources make several, and this
    /// is the last.
    pub entry: Option<Staged>,
    /// The sources that could not be copied.
    pub failures: Vec<Failure>,
}

/// What is held of a session already.
struct Held {
    entries: Vec<Staged>,
    record: Option<Record>,
}

impl Lane {
    /// Copies the raw bytes of `sources` that neither a record nor an earlier entry holds.
    ///
    /// It scans nothing and does not wait for a running capture. The session's next capture takes
    /// the copy in, an unfinished last line included, whatever has become of the sources. A
    /// forgotten session is [`Error::Forgotten`].
    pub fn stage(&self, session: &Session, sources: &[Source]) -> Result<StageOutcome> {
        self.session_dir(&session.agent, &session.id)?;
        let _lock = self.lock_staging()?;
        self.admit(&session.id)?;
        self.tidy_staging()?;
        let entries = self.staged_for(session)?;
        // A record that cannot be read holds nothing. The capture will report it.
        let record = self.latest(&session.agent, &session.id).ok().flatten();
        let mut held = Held { entries, record };

        let mut outcome = StageOutcome { entry: None, failures: Vec::new() };
        let mut sources = sources.iter();
        while let Some(entry) =
            self.add_entry(session, &held, &mut sources, &mut outcome.failures)?
        {
            held.entries.push(entry.clone());
            outcome.entry = Some(entry);
        }
        Ok(outcome)
    }

    /// Makes one entry from as many of `sources` as its sidecar has room for, if any has news.
    fn add_entry(
        &self,
        session: &Session,
        held: &Held,
        sources: &mut std::slice::Iter<'_, Source>,
        failures: &mut Vec<Failure>,
    ) -> Result<Option<Staged>> {
        if sources.len() == 0 {
            return Ok(None);
        }
        let dir = self.staging_dir();
        let raw = AtomicFile::new_in(&dir, PRIVATE_FILE)?;
        let (mut parts, mut described) = (Vec::<Part>::new(), 0);
        while described < FULL_SIDECAR
            && let Some(source) = sources.next()
        {
            let at = parts.last().map_or(0, |part| part.range().end);
            match held.copy_rest(source, &raw, at, &dir) {
                Ok(None) => {}
                Ok(Some(part)) => {
                    described += serde_json::to_vec(&part).map_or(0, |bytes| bytes.len());
                    parts.push(part);
                }
                Err(error) => failures.push(Failure { name: source.name.clone(), source: error }),
            }
        }
        let Some(last) = parts.last() else { return Ok(None) };
        raw.file().set_len(last.range().end).context("write to", &dir)?;

        let tick = SignedDuration::from_nanos(1);
        let earliest = held.entries.last().and_then(|e| e.staged_at().checked_add(tick).ok());
        let sidecar = Sidecar {
            agent: session.agent.clone(),
            session_id: session.id.clone(),
            work_tree: session.work_tree.clone().into(),
            branch: session.branch.clone(),
            staged_at: Timestamp::now().max(earliest.unwrap_or_default()),
            parts,
        };
        // The sidecar comes first, so that raw bytes are never there without their description.
        let path: PathBuf = dir.join(new_id() + RAW_SUFFIX);
        save_document(&beside(&path, SIDECAR_SUFFIX), &sidecar)?;
        raw.publish(&path)?;
        sync_dir(&dir)?;
        Ok(Some(Staged { path, sidecar }))
    }
}

impl Held {
    /// How far `source` will have been read once everything that is staged has been captured.
    fn cursor(&self, source: &Source) -> Option<(Format, &Cursor)> {
        let drained = self.record.as_ref().map_or(&[][..], |record| &record.header.drained);
        let mut parts = self.entries.iter().flat_map(|entry| &entry.sidecar.parts);
        if let Some(part) = parts.rfind(|p| p.name == source.name && !drained.contains(&p.id)) {
            return Some((part.format, &part.cursor));
        }
        let record = self.record.as_ref()?;
        let stream: &Stream = record.header.stream(source.name.as_deref())?;
        stream.is_intact(&record.dir).then_some((stream.format, &stream.cursor))
    }

    /// Writes what is not held of `source` to `raw`, from `at` on.
    fn copy_rest(
        &self,
        source: &Source,
        raw: &AtomicFile,
        at: u64,
        dir: &Path,
    ) -> Result<Option<Part>> {
        let known = self.cursor(source);
        if known.is_some_and(|(_, cursor)| is_unchanged(source, cursor)) {
            return Ok(None);
        }
        let Some(input) = Input::live(source, true)? else { return Ok(None) };
        let (base, rewritten) = match known {
            Some((format, cursor)) if input.relation(format, cursor)? == Relation::Continues => {
                if input.length == cursor.kept.length {
                    return Ok(None);
                }
                (cursor.lines, false)
            }
            _ if input.length == 0 => return Ok(None),
            known => (Prefix::default(), known.is_some()),
        };

        let mut cursor = Cursor { lines: base, kept: base, ..input.cursor.clone() };
        let mut bytes = BufReader::with_capacity(256 << 10, input.read(base.length..input.length));
        raw.file().seek(SeekFrom::Start(at)).context("write to", dir)?;
        while let chunk @ [_, ..] = bytes.fill_buf().context("read", &source.path)? {
            raw.file().write_all(chunk).context("write to", dir)?;
            let (lines, rest) =
                chunk.split_at(memchr::memrchr(b'\n', chunk).map_or(0, |lf| lf + 1));
            if !lines.is_empty() {
                cursor.kept.extend(lines);
                cursor.lines = cursor.kept;
            }
            cursor.kept.extend(rest);
            let count = chunk.len();
            bytes.consume(count);
        }
        if cursor.kept.length < input.length {
            return Err(Error::SourceShrank { path: source.path.clone() });
        }
        Ok(Some(Part {
            id: new_id(),
            name: source.name.clone(),
            format: source.format,
            source_path: source.path.to_string_lossy().into(),
            at,
            base,
            cursor,
            rewritten,
        }))
    }
}
