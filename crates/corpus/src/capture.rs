//! Taking a session's new bytes into its record.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use backtrail_fs::{ensure_private_dir, open_regular, remove_leftovers, save_document, sync_dir};
use backtrail_redact::Redacted;
use jiff::Timestamp;

use crate::append::Append;
use crate::cursor::read_range;
use crate::header::{Header, Name, Stream};
use crate::input::{Input, Relation, is_unchanged};
use crate::quarantine::Quarantine;
use crate::session::path_id;
use crate::staging::Part;
use crate::{
    Arrival, CaptureOptions, Error, Failure, Finding, Format, Import, Lane, Record, Result,
    Session, Source, Staged, Summary,
};

/// The start of the names of the side files that hold stubs.
pub(crate) const STUBS: &str = "stubs/";

/// What [`Lane::capture`] did.
#[derive(Debug)]
#[must_use = "sources may have failed"]
pub struct Captured {
    /// The session's latest generation, or `None` if nothing of it has been written yet.
    pub record: Option<Record>,
    /// Whether any bytes were added.
    pub grew: bool,
    /// What was unusual.
    pub findings: Vec<Finding>,
    /// The sources that could not be stored, the main transcript perhaps among them. What was
    /// staged of them still is, and the next capture tries again.
    pub failures: Vec<Failure>,
}

impl Lane {
    /// Stores what is staged for `session`, then what is new in `sources`.
    ///
    /// A missing source is skipped, and one that fails does not stop the others. Capturing again
    /// changes nothing, and if this is killed the next capture does the same work. A forgotten
    /// session is [`Error::Forgotten`].
    pub fn capture(
        &self,
        session: &Session,
        sources: &[Source],
        options: CaptureOptions<'_>,
    ) -> Result<Captured> {
        self.take_in(session, sources, &[], options)
    }

    pub(crate) fn take_in(
        &self,
        session: &Session,
        sources: &[Source],
        imports: &[Import],
        options: CaptureOptions<'_>,
    ) -> Result<Captured> {
        let dir = self.session_dir(&session.agent, &session.id)?;
        let lock = self.lock_session(&session.id)?;
        self.admit(&session.id)?;
        let entries = self.staged_for(session)?;
        let parts = entries.iter().flat_map(|entry| &entry.sidecar.parts);
        let main = sources.iter().find(|source| source.name.is_none()).map(|source| source.format);
        let format =
            parts.clone().find(|part| part.name.is_none()).map(|part| part.format).or(main);
        let mut capture = Capture::start(self, session, dir, format, options)?;
        let staged: HashSet<_> = parts.map(|part| &part.id).collect();
        capture.record.header.drained.retain(|id| staged.contains(id));

        // Once a source has failed, its later bytes must wait, or they would come before these.
        let mut failures = Vec::<Failure>::new();
        let mut attempt = |name: &Option<String>, take: &mut dyn FnMut() -> Result<()>| {
            if failures.iter().all(|failure| failure.name != *name) {
                failures.extend(take().err().map(|source| Failure { name: name.clone(), source }));
            }
        };
        for entry in &entries {
            for part in &entry.sidecar.parts {
                attempt(&part.name, &mut || capture.take_staged(entry, part));
            }
        }
        for source in sources {
            attempt(&source.name, &mut || capture.take_live(source));
        }
        capture.commit()?;
        failures.extend(capture.take_imports(imports)?);
        drop(lock);

        let Capture { record, saved, grew, mut findings, .. } = capture;
        let is_drained = |part: &Part| record.header.drained.contains(&part.id);
        let drained = entries.iter().filter(|entry| entry.sidecar.parts.iter().all(is_drained));
        if let Err(error) = self.remove_staged(&drained.map(Staged::path).collect::<Vec<_>>()) {
            findings.push(Finding::StillStaged { reason: error.to_string() });
        }
        Ok(Captured { record: saved.map(|_| record), grew, findings, failures })
    }
}

/// One capture, under the session's lock.
pub(crate) struct Capture<'a, 'o> {
    pub(crate) lane: &'a Lane,
    pub(crate) session: &'a Session,
    pub(crate) options: CaptureOptions<'o>,
    /// How the bytes that are being taken have come.
    pub(crate) arrival: Arrival,
    /// The latest generation, with what has been added to it.
    pub(crate) record: Record,
    /// Its header as it is on disk.
    pub(crate) saved: Option<Header>,
    /// Whether bytes were added since that was saved.
    pub(crate) undigested: bool,
    pub(crate) grew: bool,
    /// Whether the session's directory has been proved.
    prepared: bool,
    pub(crate) findings: Vec<Finding>,
}

impl<'a, 'o> Capture<'a, 'o> {
    fn start(
        lane: &'a Lane,
        session: &'a Session,
        dir: PathBuf,
        format: Option<Format>,
        options: CaptureOptions<'o>,
    ) -> Result<Self> {
        let mut findings = Vec::new();
        let latest = Header::list(&dir)?.pop();
        let saved = match latest.as_deref().map(Header::load).transpose() {
            Err(error) if is_damage(&error) => {
                findings.extend(latest.clone().map(|path| Finding::Damaged { path }));
                None
            }
            loaded => loaded?,
        };
        let header = saved.clone().unwrap_or_else(|| Header {
            agent: session.agent.clone(),
            session_id: session.id.clone(),
            generation: latest.as_deref().map_or(0, Header::generation_of).saturating_add(1),
            work_tree_id: String::new(),
            arrival: Arrival::Native,
            labels: Vec::new(),
            summary: Summary { started_at: Timestamp::now(), ..Summary::default() },
            body: Stream::new(None, format.unwrap_or(Format::JsonLines)),
            side_files: Vec::new(),
            superseded: Vec::new(),
            copies: Vec::new(),
            drained: Vec::new(),
        });
        if (&header.agent, &header.session_id) != (&session.agent, &session.id) {
            // Two ids that differ only in case, on a file system that ignores it.
            return Err(Error::Damaged { path: dir, problem: "it holds another session" });
        }
        let record = Record { dir, header };
        let (undigested, grew, prepared) = (false, false, false);
        let arrival = Arrival::Native;
        Ok(Self {
            lane,
            session,
            options,
            arrival,
            record,
            saved,
            undigested,
            grew,
            prepared,
            findings,
        })
    }

    fn take_live(&mut self, source: &Source) -> Result<()> {
        let name = source.name.as_deref();
        let is_current = |stream: &Stream| {
            is_unchanged(source, &stream.cursor)
                && (name.is_some() || stream.is_intact(&self.record.dir))
        };
        if self.record.header.stream(name).is_some_and(is_current) {
            return Ok(());
        }
        match Input::live(source, self.options.session_over)? {
            Some(input) => self.take(name, &input).map(drop),
            None => Ok(()),
        }
    }

    fn take_staged(&mut self, entry: &Staged, part: &Part) -> Result<()> {
        if self.record.header.drained.contains(&part.id) {
            return Ok(());
        }
        let name = part.name.as_deref();
        let taken = match Input::staged(entry, part) {
            // Trying again would not help, and would hold up the source for ever.
            Err(Error::Damaged { .. }) => false,
            input => self.take(name, &input?)?,
        };
        // Without its raw file, the entry has just been discarded.
        if let Some(raw) = open_regular(entry.path())?.filter(|_| !taken) {
            let mut quarantine = Quarantine::start(self.lane)?;
            quarantine.add(read_range(&raw, part.range()))?;
            let reason = format!("no record holds all that precedes byte {}", part.base.length);
            let quarantined = quarantine.finish(self.session, name, reason, &[])?;
            self.findings.push(Finding::Stranded { name: part.name.clone(), quarantined });
        }
        self.record.header.drained.push(part.id.clone());
        Ok(())
    }

    /// Stores an input under `name`. Returns false if nothing here holds what comes before it.
    fn take(&mut self, name: Option<&str>, input: &Input<'_>) -> Result<bool> {
        let Some(stored) = self.record.header.stream(name).cloned() else {
            return self.take_anew(name, input, None);
        };
        if !stored.is_intact(&self.record.dir) {
            let path = stored.body_path(&self.record.dir);
            return self.take_anew(name, input, Some(Finding::Damaged { path }));
        }
        let rewritten = Finding::Rewritten { name: name.map(String::from) };
        let is_stub = name.is_none()
            && !self.options.is_planted
            && input.cursor.origin != stored.cursor.origin
            && input.length < stored.cursor.kept.length;
        match input.relation(stored.format, &stored.cursor)? {
            Relation::Behind => Ok(true),
            Relation::Continues => self.append(name, input, stored, Some(rewritten)).map(|()| true),
            Relation::Differs if is_stub => {
                let name = format!("{STUBS}{:.12}", input.cursor.origin);
                let was_known = self.record.side_file(&name).is_some();
                let taken = self.take(Some(&name), input)?;
                if !was_known && self.record.side_file(&name).is_some() {
                    self.findings.push(Finding::Stub { name });
                }
                Ok(taken)
            }
            Relation::Differs => self.take_anew(name, input, Some(rewritten)),
        }
    }

    pub(crate) fn take_anew(
        &mut self,
        name: Option<&str>,
        input: &Input<'_>,
        why: Option<Finding>,
    ) -> Result<bool> {
        if input.base.length > 0 {
            return Ok(false);
        }
        self.append(name, input, self.new_stream(name, input.format), why).map(|()| true)
    }

    pub(crate) fn new_stream(&self, name: Option<&str>, format: Format) -> Stream {
        let name = name
            .map(|name| Name { text: self.redact(name).unwrap_or_default(), id: path_id(name) });
        Stream::new(name, format)
    }

    /// Extends `stream` and puts it in the header. `why` is reported if it displaces another.
    pub(crate) fn append(
        &mut self,
        name: Option<&str>,
        input: &Input<'_>,
        stream: Stream,
        why: Option<Finding>,
    ) -> Result<()> {
        let kept_before = stream.cursor.kept.length;
        let (stream, findings) = self.extend(name, input, stream)?;
        // A file with no whole line yet displaces nothing.
        if stream.cursor.kept.length == 0 {
            return Ok(());
        }
        let grew = stream.cursor.kept.length > kept_before;
        let displaces = self.record.header.stream(name).is_some_and(|old| old.id != stream.id);
        if displaces && name.is_none() {
            self.commit()?;
            if self.saved.take().is_some() {
                self.record.header.start_generation();
            }
        }
        if kept_before == 0 && (name.is_none() || self.record.header.body.length == 0) {
            self.record.header.arrival = self.arrival;
        }
        self.record.header.put(stream);
        self.findings.extend(why.filter(|_| displaces).into_iter().chain(findings));
        self.undigested |= grew;
        self.grew |= grew;
        Ok(())
    }

    /// Writes what `stream` lacks of the input. It counts once the header has the result.
    pub(crate) fn extend(
        &mut self,
        name: Option<&str>,
        input: &Input<'_>,
        stream: Stream,
    ) -> Result<(Stream, Vec<Finding>)> {
        if input.length > stream.cursor.kept.length {
            self.prepare()?;
        }
        let Self { lane, session, .. } = *self;
        let append = Append { lane, session, dir: &self.record.dir, name, input };
        append.run(stream, &mut self.options)
    }

    /// Makes the session's directory, and clears away what a killed capture left.
    fn prepare(&mut self) -> Result<()> {
        if !self.prepared {
            ensure_private_dir(&self.record.dir)?;
            remove_leftovers(&self.record.dir)?;
            self.prepared = true;
        }
        Ok(())
    }

    /// Saves the header, which is what makes appended bytes count.
    pub(crate) fn commit(&mut self) -> Result<()> {
        if self.undigested {
            self.digest();
        } else if self.saved.as_ref().is_none_or(|saved| *saved == self.record.header) {
            return Ok(());
        }
        let Record { dir, header } = &self.record;
        // The names of new files must be durable before the header that lists them.
        sync_dir(dir)?;
        self.lane.changing(|| Ok(save_document(&dir.join(header.file_name()), header)?))?;
        self.saved = Some(header.clone());
        self.undigested = false;
        Ok(())
    }

    fn digest(&mut self) {
        let work_tree: &Path = &self.session.work_tree;
        let mut summary = self.record.summary().clone();
        let is_native = self.arrival == Arrival::Native;
        if is_native {
            summary.updated_at = Timestamp::now();
        }
        // An imported side file or lesser copy does not say where the session now stands.
        let body = &self.record.header.body;
        if is_native || self.saved.as_ref().is_none_or(|saved| saved.body != *body) {
            summary.worktree = self.redact(&work_tree.to_string_lossy());
            if let Some(branch) = &self.session.branch {
                summary.branch = self.redact(branch);
            }
            self.record.header.work_tree_id = path_id(work_tree);
        }
        if let Some(digest) = &mut self.options.digest {
            digest(&self.record, &mut summary);
        }
        self.record.header.summary = summary;
    }

    /// Cleans a value for the header. One that the redactor refuses is left out.
    fn redact(&self, text: &str) -> Option<Redacted> {
        self.options.redactor.text(text).ok()
    }
}

/// Whether reading the header again, or with a later version of Backtrail, would fail as well.
fn is_damage(error: &Error) -> bool {
    use backtrail_fs::Error::{Malformed, NotARegularFile, TooLarge};
    matches!(
        error,
        Error::Damaged { .. }
            | Error::Fs(Malformed { .. } | NotARegularFile { .. } | TooLarge { .. })
    )
}
