//! Finding a secret that got past the redactor, and masking it where it is stored.
//!
//! A file with a secret is written anew as the next revision of its stream. The header then moves
//! to it, and only then does the old one go. If that is cut off, running it again does the rest.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufRead, BufReader, BufWriter, Read as _, Write as _};
use std::path::{Path, PathBuf};

use backtrail_fs::{
    AtomicFile, Context as _, PRIVATE_FILE, list_dir, open_regular, refuse_newer, remove_file,
    remove_leftovers, save_document, sync_dir,
};
use backtrail_redact::{Counts, Places, Redactor};
use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::header::{self, Header, INDEX_ENTRY_SIZE, INDEX_EXTENSION, Stream};
use crate::lane::{file_name, is_real_dir, session_id_of};
use crate::record::decode_entry;
use crate::writer::Writer;
use crate::{Error, Format, Lane, Listing, Record, RecordFile, Result};

/// Gives the special places in the transcripts of an agent, by its name.
pub type PlacesOf = fn(&str) -> Option<&'static Places>;

static NO_PLACES: Places = Places::new();

/// What a redactor would mask in one stored file.
#[derive(Clone, Debug)]
pub struct Stain {
    /// The session that it belongs to.
    pub session_id: String,
    /// The file.
    pub path: PathBuf,
    /// The masks, by their kind.
    pub counts: Counts,
    /// When the session began, unless its header is damaged.
    pub since: Option<Timestamp>,
}

/// How the files of one session are read.
#[derive(Clone, Copy)]
struct Masker<'a> {
    redactor: &'a Redactor,
    places: &'a Places,
}

impl Lane {
    /// Lists the stored files that hold something to mask, whether or not a header names them.
    ///
    /// Staged and quarantined files are unredacted by nature, and are left out.
    pub fn scan(&self, redactor: &Redactor, places: PlacesOf) -> Result<Listing<Stain>> {
        let mut results = Vec::new();
        for dir in self.session_dirs()?.into_iter().filter(|dir| is_real_dir(dir)) {
            let masker = Masker::of(&dir, redactor, places);
            let headers = Header::list(&dir)?;
            // How a later version keeps its bodies is unknown, so they can be neither read nor masked.
            if let Err(newer) = headers.iter().try_for_each(|path| refuse_newer(path)) {
                results.push(Err(newer.into()));
                continue;
            }
            let header = headers.first().and_then(|path| Header::load(path).ok());
            let since = header.map(|header| header.summary.started_at);
            let session_id = session_id_of(&dir).unwrap_or_default();
            for path in text_files(&dir)? {
                let stain = |counts| Stain {
                    session_id: session_id.into(),
                    path: path.clone(),
                    counts,
                    since,
                };
                results.extend(masker.scan(&path).transpose().map(|found| found.map(stain)));
            }
        }
        Ok(results.into_iter().collect())
    }

    /// Masks all that [`Self::scan`] finds, and returns that.
    pub fn scrub(&self, redactor: &Redactor, places: PlacesOf) -> Result<Listing<Stain>> {
        let _lock = is_real_dir(&self.records_dir()).then(|| self.hold_records()).transpose()?;
        let found = self.scan(redactor, places)?;
        let mut by_dir: BTreeMap<&Path, BTreeSet<&Path>> = BTreeMap::new();
        for Stain { path, .. } in &found.items {
            by_dir.entry(path.parent().unwrap_or(path)).or_default().insert(path);
        }
        for (dir, stained) in by_dir {
            Masker::of(dir, redactor, places).scrub_session(dir, &stained)?;
        }
        Ok(found)
    }
}

impl<'a> Masker<'a> {
    fn of(dir: &Path, redactor: &'a Redactor, places: PlacesOf) -> Self {
        let agent = file_name(dir).split('.').next().unwrap_or_default();
        Self { redactor, places: places(agent).unwrap_or(&NO_PLACES) }
    }

    fn scan(self, path: &Path) -> Result<Option<Counts>> {
        let Some(file) = open_regular(path)? else { return Ok(None) };
        let counts = self.mask_lines(path, BufReader::new(file), &mut |_, _| Ok(()))?;
        Ok((counts.replacements > 0).then_some(counts))
    }

    fn scrub_session(self, dir: &Path, stained: &BTreeSet<&Path>) -> Result<()> {
        let headers = Header::list(dir)?;
        let records: Vec<_> = headers.iter().filter_map(|path| Record::load(path).ok()).collect();
        let streams = || records.iter().flat_map(|record| record.header.streams());
        // Generations share a side file at different lengths, so each gets a copy of its own.
        let mut revision = streams().map(|stream| stream.revision).max().unwrap_or(0);
        let mut replaced = Vec::new();
        for record in &records {
            let mut header = record.header.clone();
            for stream in header.streams_mut() {
                let (body, index) = (stream.body_path(dir), stream.index_path(dir));
                if stained.contains(&*body) && stream.is_intact(dir) {
                    revision += 1;
                    *stream = self.revise(dir, record.file(stream), revision)?;
                    replaced.extend([body, index]);
                }
                stream.name.iter_mut().try_for_each(|name| self.mask_value(dir, &mut name.text))?;
            }
            self.mask_value(dir, &mut header.summary)?;
            self.mask_value(dir, &mut header.labels)?;
            if header != record.header {
                sync_dir(dir)?;
                save_document(&dir.join(header.file_name()), &header)?;
            }
        }
        replaced.iter().try_for_each(|path| remove_file(path).map(drop))?;
        remove_leftovers(dir)?;
        let is_sound = |path: &Path| records.iter().any(|r| path.ends_with(r.header.file_name()));
        for path in stained.iter().filter(|path| !is_sound(path)) {
            self.mask_stray(dir, path)?;
        }
        Ok(sync_dir(dir)?)
    }

    /// Writes a file anew, with the same lines and the same places in its source.
    fn revise(self, dir: &Path, old: RecordFile, revision: u32) -> Result<Stream> {
        let empty = Stream { revision, length: 0, lines: 0, lines_length: 0, ..old.stream.clone() };
        let mut writer = Writer::open(dir, empty)?;
        let index_path = old.stream.index_path(dir);
        let mut index =
            (old.stream.lines > 0).then(|| old.index().map(BufReader::new)).transpose()?;
        let counts =
            self.mask_lines(&old.path(), old.read_all()?.into_inner(), &mut |line, ends| {
                writer.write_line(line)?;
                let Some(index) = index.as_mut().filter(|_| ends) else { return Ok(()) };
                let mut entry = [0; INDEX_ENTRY_SIZE as usize];
                index.read_exact(&mut entry).context("read", &index_path)?;
                writer.end_line_whole_at(decode_entry(entry).0)
            })?;
        writer.stream.redactions += &counts;
        writer.stream.redactions_with_open_line.iter_mut().for_each(|all| *all += &counts);
        writer.finish()
    }

    /// Masks a file that is damaged, or that no header names, in its place.
    fn mask_stray(self, dir: &Path, path: &Path) -> Result<()> {
        let Some(old) = open_regular(path)? else { return Ok(()) };
        let new = AtomicFile::new_in(dir, PRIVATE_FILE)?;
        let mut out = BufWriter::new(new.file());
        self.mask_lines(path, BufReader::new(old), &mut |line, ends| {
            let ending: &[u8] = if ends { b"\n" } else { b"" };
            Ok(out.write_all(line).and_then(|()| out.write_all(ending)).context("write", path)?)
        })?;
        out.flush().context("write", path)?;
        drop(out);
        Ok(new.publish(path)?)
    }

    /// Hands each masked line to `out`, with whether it has an LF, and counts the masks.
    fn mask_lines(
        self,
        path: &Path,
        mut content: impl BufRead,
        out: &mut dyn FnMut(&[u8], bool) -> Result<()>,
    ) -> Result<Counts> {
        let is_text = path.extension().is_some_and(|end| end == Format::Text.extension());
        let is_header = file_name(path).ends_with(header::SUFFIX);
        let mut stream = self.redactor.stream(match () {
            () if is_text => backtrail_redact::Format::Text,
            () if is_header => backtrail_redact::Format::JsonLines(&NO_PLACES),
            () => backtrail_redact::Format::JsonLines(self.places),
        });
        let mut line = Vec::new();
        while content.read_until(b'\n', &mut line).context("read", path)? > 0 {
            let ends = line.pop_if(|byte| *byte == b'\n').is_some();
            out(&stream.line(&line).map_err(|source| unredactable(path, source))?, ends)?;
            line.clear();
        }
        Ok(stream.counts().clone())
    }

    fn mask_value<T: Serialize + DeserializeOwned>(self, dir: &Path, value: &mut T) -> Result<()> {
        let json = serde_json::to_vec(value).expect("every map has string keys");
        let masked = self.redactor.line(&json, &NO_PLACES, &mut Counts::default());
        let masked = masked.map_err(|source| unredactable(dir, source))?;
        let spoilt =
            |_| Error::Damaged { path: dir.into(), problem: "a mask would spoil its header" };
        *value = serde_json::from_slice(&masked).map_err(spoilt)?;
        Ok(())
    }
}

fn text_files(dir: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = list_dir(dir)?;
    paths.retain(|path| path.extension().is_none_or(|end| end != INDEX_EXTENSION));
    Ok(paths)
}

fn unredactable(path: &Path, source: backtrail_redact::Refusal) -> Error {
    Error::Unredactable { path: path.into(), source }
}
