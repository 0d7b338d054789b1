//! Takes each file of a session through its stages: redact what is foreign, mend, and set ids and
//! paths.
//!
//! Each stage streams into a scratch file beside the result, so no file is held in memory.

use std::io::{self, BufWriter, Read, Seek as _, Write};
use std::path::Path;

use backtrail_agents::{Agent, Redacting, Relocation, SideFormat, Survey};
use backtrail_fs::{AtomicFile, PRIVATE_FILE};
use backtrail_redact::{Format, Redactor};
use backtrail_transcript::{Finding, FindingCode, Reopen};
use serde_json::Value;

use super::draft::Made;
use super::seed::Seed;
use super::{Draft, Notice, Planted};
use crate::{Error, Result};

/// Copies the files of one session.
pub(super) struct Copier<'a> {
    agent: &'static dyn Agent,
    /// The transcript's folder.
    dir: &'a Path,
    relocation: Relocation,
    is_redacted: bool,
    /// Present for a foreign session, whose writer may have known fewer secrets and rules.
    redactor: Option<Redactor>,
    masks: u64,
    lines_left_out: u64,
}

impl<'a> Copier<'a> {
    pub(super) fn new(
        seed: &Seed,
        dir: &'a Path,
        relocation: Relocation,
        redactor: Option<Redactor>,
    ) -> Self {
        let (agent, is_redacted) = (seed.agent, seed.is_redacted());
        Self { agent, dir, relocation, is_redacted, redactor, masks: 0, lines_left_out: 0 }
    }

    /// Copies the transcript, which is to be at `path`. `surveys` are those of the side files.
    pub(super) fn finish(
        mut self,
        seed: &Seed,
        surveys: &[&Survey],
        path: &Path,
        made: Made,
    ) -> Result<Draft> {
        let transcript = AtomicFile::new_in(self.dir, PRIVATE_FILE)?;
        let faults = self.transcript(&|| seed.open().map_err(io::Error::other), &transcript)?;
        Ok(Draft { planted: self.describe(seed, surveys, path, faults), transcript, made })
    }

    /// Has `retell` turn the transcript into records of the agent `to`, and copies those.
    pub(super) fn convert(
        mut self,
        seed: &Seed,
        to: &'static dyn Agent,
        path: &Path,
        made: Made,
        retell: impl FnOnce(&dyn Reopen) -> Result<Vec<Value>>,
    ) -> Result<Draft> {
        let (mended, faults) = self.mend(&|| seed.open().map_err(io::Error::other))?;
        let records: String =
            retell(&|| reopen(&mended))?.iter().map(|it| it.to_string() + "\n").collect();
        let transcript = AtomicFile::new_in(self.dir, PRIVATE_FILE)?;
        (self.agent, self.redactor) = (to, None);
        self.transcript(&records.as_bytes(), &transcript)?;
        Ok(Draft { planted: self.describe(seed, &[], path, faults), transcript, made })
    }

    fn describe(self, seed: &Seed, surveys: &[&Survey], path: &Path, faults: u64) -> Planted {
        let stored = || surveys.iter().copied().chain([&seed.survey]).filter(|_| self.is_redacted);
        let count = self.lines_left_out + stored().map(|one| one.omitted_lines).sum::<u64>();
        let changes = [
            (self.masks > 0 || stored().any(|survey| survey.has_masks), Notice::Masked),
            (stored().any(|survey| survey.first_pause.is_some()), Notice::Paused),
            (count > 0, Notice::LinesLeftOut { count }),
            (seed.survey.base_session.is_some(), Notice::StartMissing),
            (faults > 0, Notice::Mended { count: faults }),
        ];
        Planted {
            agent: self.agent,
            session_id: self.relocation.session_id,
            source_id: seed.session_id.clone(),
            provenance: seed.provenance(),
            command: Vec::new(),
            is_apart: false,
            transcript_path: path.to_owned(),
            notices: changes.into_iter().filter_map(|(holds, one)| holds.then_some(one)).collect(),
        }
    }

    pub(super) fn side_file(
        &mut self,
        format: SideFormat,
        from: &dyn Reopen,
        to: &AtomicFile,
    ) -> Result<()> {
        if format == SideFormat::JsonLines {
            return self.transcript(from, to).map(drop);
        }
        let redacted = self.redact(format, from)?;
        self.fill(to, |out| match &redacted {
            Some(scratch) => io::copy(&mut reopen(scratch)?, out).map(drop),
            None => io::copy(&mut from.reopen()?, out).map(drop),
        })
    }

    /// Copies a transcript, or a subagent's, and counts the faults that it had.
    fn transcript(&mut self, from: &dyn Reopen, to: &AtomicFile) -> Result<u64> {
        let ((mended, faults), planting) = (self.mend(from)?, self.agent.planting());
        self.fill(to, |out| planting.relocate(&mut reopen(&mended)?, out, &self.relocation))?;
        Ok(faults)
    }

    /// Mends a transcript into a scratch file, and counts its faults.
    fn mend(&mut self, from: &dyn Reopen) -> Result<(AtomicFile, u64)> {
        let redacted = self.redact(SideFormat::JsonLines, from)?;
        let redacted = redacted.as_ref().map(|scratch| || reopen(scratch));
        let from = redacted.as_ref().map_or(from, |open| open);
        let (planting, mended) =
            (self.agent.planting(), AtomicFile::new_in(self.dir, PRIVATE_FILE)?);
        let found =
            self.fill(&mended, |out| planting.mend(from, self.is_redacted, Some(out)))?.findings;
        // A cut in mid-turn leaves a call open, which is no fault of the session's.
        let is_fault =
            |one: &&Finding| !self.relocation.is_cut || one.code != FindingCode::CallWithoutResult;
        Ok((mended, found.kept().iter().filter(is_fault).count() as u64 + found.omitted()))
    }

    /// Redacts a foreign file into a scratch file. A line that the redactor refuses is emptied.
    fn redact(&mut self, format: SideFormat, from: &dyn Reopen) -> Result<Option<AtomicFile>> {
        let Some(redactor) = &self.redactor else { return Ok(None) };
        let stream = redactor.stream(match format {
            SideFormat::JsonLines | SideFormat::Json => Format::JsonLines(self.agent.places()),
            SideFormat::Text => Format::Text,
        });
        let scratch = AtomicFile::new_in(self.dir, PRIVATE_FILE)?;
        let clean = self.fill(&scratch, |out| {
            let mut clean = Redacting::new(from.reopen()?, stream);
            io::copy(&mut clean, out).map(|_| clean)
        })?;
        self.masks += clean.masks();
        self.lines_left_out += clean.lines_left_out();
        Ok(Some(scratch))
    }

    fn fill<T>(
        &self,
        file: &AtomicFile,
        write: impl FnOnce(&mut dyn Write) -> io::Result<T>,
    ) -> Result<T> {
        let mut out = BufWriter::with_capacity(64 << 10, file.file());
        let written = write(&mut out).and_then(|value| out.flush().map(|()| value));
        written.map_err(|source| Error::Planting { dir: self.dir.to_owned(), source })
    }
}

/// Reads a scratch file from its start. Its readers share one position, so they must take turns.
fn reopen(scratch: &AtomicFile) -> io::Result<Box<dyn Read>> {
    let mut file = scratch.file().try_clone()?;
    file.rewind()?;
    Ok(Box::new(file))
}
