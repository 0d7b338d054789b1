//! From a seed to the agent's files: redact what is foreign, mend, and set ids and paths.
//!
//! Each stage streams into a scratch file beside the result, so memory stays at about one line.

use std::io::{self, BufWriter, Read, Seek as _, Write};
use std::path::Path;
use std::time::UNIX_EPOCH;

use backtrail_agents::{Agent, Relocation, SideFormat};
use backtrail_fs::{AtomicFile, Context as _, PRIVATE_FILE, remove_abandoned};
use backtrail_redact::{Format, Redactor};
use backtrail_transcript::LineReader;
use jiff::Timestamp;

use super::draft::Made;
use super::seed::Seed;
use super::side_files::Content;
use super::{Draft, Notice, Planted, Planter};
use crate::pause::{Pauses, time_in_pause};
use crate::{Error, Result, SessionKey, redactor_for};

impl Planter<'_> {
    /// Prepares a session of its own, whose inherited turns and tokens stay its parent's.
    pub(super) fn write_as_new(&self, seed: &Seed) -> Result<Draft> {
        let id = seed.agent.planting().new_session_id();
        let draft = self.write(seed, &id, true)?;
        // It may repeat what its parent heard during a pause.
        if let Some(recorder) = self.recorder {
            let _lock = recorder.lock_live_sessions()?;
            let mut pauses = Pauses::load(recorder.state())?;
            if pauses.has_heard(&seed.key()) && !seed.is_redacted() {
                pauses.hear(recorder.state(), &SessionKey::new(seed.agent, &id))?;
            }
        }
        Ok(draft)
    }

    /// Prepares the session `id`. `is_inherited` marks its records as counted elsewhere.
    pub(super) fn write(&self, seed: &Seed, id: &str, is_inherited: bool) -> Result<Draft> {
        let (agent, planting) = (seed.agent, seed.agent.planting());
        let path = planting.transcript_path(self.env, self.dir, id)?;
        let side_folder = planting.side_folder(&path);
        let mut notices = Vec::new();
        let side_files = self.side_files(seed, &mut notices)?;
        let surveys: Vec<_> = side_files.surveys.iter().collect();
        let home = self.env.home().filter(|_| seed.is_redacted());
        let relocation = Relocation {
            session_id: id.to_owned(),
            inherited_from: is_inherited.then(|| seed.session_id.clone()),
            moves: self.moves(seed, &surveys, &side_folder)?,
            home: home.map(|home| home.to_string_lossy().trim_end_matches('/').to_owned()),
            is_foreign: seed.is_foreign(),
            is_cut: seed.is_cut,
        };

        let mut made = Made::default();
        let dir = made.folder_of(&path)?;
        remove_abandoned(dir).ok();
        let redactor = seed.is_foreign().then(|| redactor_for(self.env, self.dir)).transpose()?;
        let mut copier = Copier { agent, dir, relocation, redactor, masks: 0, lines_left_out: 0 };
        let pauses = self.recorder.map(|recorder| Pauses::load(recorder.state())).transpose()?;
        let pauses = pauses.unwrap_or_default().intervals();
        for (name, content) in &side_files.contents {
            made.side_file(&side_folder, name, |file| {
                copier.side_file(SideFormat::of(name), content.open()?, file)?;
                // Such a file is kept from the corpus by its time alone.
                if let Content::File(original) = content
                    && let Some(time) = time_in_pause(original, &pauses)
                {
                    let time =
                        UNIX_EPOCH + time.duration_since(Timestamp::UNIX_EPOCH).unsigned_abs();
                    file.file().set_modified(time).context("write in", dir)?;
                }
                Ok(())
            })?;
        }
        let transcript = AtomicFile::new_in(dir, PRIVATE_FILE)?;
        copier.transcript(seed, &transcript)?;

        let stored =
            || surveys.iter().copied().chain([&seed.survey]).filter(|_| seed.is_redacted());
        let count = copier.lines_left_out + stored().map(|one| one.omitted_lines).sum::<u64>();
        let losses = [
            (copier.masks > 0 || stored().any(|survey| survey.has_masks), Notice::Masked),
            (stored().any(|survey| survey.first_pause.is_some()), Notice::Paused),
            (count > 0, Notice::LinesLeftOut { count }),
        ];
        notices.extend(losses.into_iter().filter_map(|(holds, notice)| holds.then_some(notice)));
        let planted = Planted {
            agent,
            session_id: id.to_owned(),
            source_id: seed.session_id.clone(),
            provenance: seed.provenance(),
            command: planting.resume_command(id),
            transcript_path: path,
            notices,
        };
        Ok(Draft { planted, transcript, made })
    }
}

/// Copies the files of one session.
struct Copier<'a> {
    agent: &'static dyn Agent,
    /// The transcript's folder.
    dir: &'a Path,
    relocation: Relocation,
    /// Present for a foreign session, whose writer may have known fewer secrets and rules.
    redactor: Option<Redactor>,
    masks: u64,
    lines_left_out: u64,
}

impl Copier<'_> {
    fn transcript(&mut self, seed: &Seed, to: &AtomicFile) -> Result<()> {
        let redacted = self.redact(SideFormat::JsonLines, &mut seed.open()?)?;
        let open = || match &redacted {
            Some(scratch) => reopen(scratch),
            None => seed.open().map_err(io::Error::other),
        };
        let mended = AtomicFile::new_in(self.dir, PRIVATE_FILE)?;
        // Every source passes through here, after redaction and before its ids and paths change.
        self.fill(&mended, |out| io::copy(&mut open()?, out))?;
        self.fill(to, |out| {
            self.agent.planting().relocate(&mut reopen(&mended)?, out, &self.relocation)
        })
    }

    fn side_file(
        &mut self,
        format: SideFormat,
        mut from: Box<dyn Read>,
        to: &AtomicFile,
    ) -> Result<()> {
        let redacted = self.redact(format, &mut from)?;
        self.fill(to, |out| {
            let mut from = redacted.as_ref().map_or(Ok(from), reopen)?;
            match format {
                SideFormat::JsonLines => {
                    self.agent.planting().relocate(&mut from, out, &self.relocation)
                }
                SideFormat::Json | SideFormat::Text => io::copy(&mut from, out).map(drop),
            }
        })
    }

    /// Redacts a foreign file into a scratch file. A line that the redactor refuses is emptied.
    fn redact(&mut self, format: SideFormat, from: &mut dyn Read) -> Result<Option<AtomicFile>> {
        let Some(redactor) = &self.redactor else { return Ok(None) };
        let mut stream = redactor.stream(match format {
            SideFormat::JsonLines | SideFormat::Json => Format::JsonLines(self.agent.places()),
            SideFormat::Text => Format::Text,
        });
        let (scratch, mut left_out) = (AtomicFile::new_in(self.dir, PRIVATE_FILE)?, 0);
        self.fill(&scratch, |out| {
            let mut lines = LineReader::new(from);
            while let Some(line) = lines.next_line()? {
                match stream.line(line.bytes) {
                    Ok(clean) if !line.too_long => out.write_all(&clean)?,
                    _ => left_out += 1,
                }
                out.write_all(if line.terminated { b"\n" } else { b"" })?;
            }
            Ok(())
        })?;
        self.masks += stream.counts().replacements;
        self.lines_left_out += left_out;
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
