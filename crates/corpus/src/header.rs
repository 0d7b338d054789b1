//! The stored description of one generation of a session.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use backtrail_fs::schema::Time;
use backtrail_fs::{Document, list_dir, load_document, random_hex};
use backtrail_redact::{Counts, Redacted, StreamState};
use backtrail_transcript::Usage;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::cursor::Cursor;
use crate::lane::file_name;
use crate::session::path_id;
use crate::{Error, Format, Result};

pub(crate) const SUFFIX: &str = ".header.json";
pub(crate) const INDEX_EXTENSION: &str = "lines";
/// Each line has two little-endian `u64`s in the index: its end in the source and in the body.
pub(crate) const INDEX_ENTRY_SIZE: u64 = 16;

/// What a list of sessions shows, so that it need not read their transcripts.
///
/// It describes the whole session, so a new generation keeps it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Summary {
    /// What the session is about.
    pub title: Option<Redacted>,
    /// The branch at the last capture that named one.
    pub branch: Option<Redacted>,
    /// The work tree at the last capture, with the home folder as `~`.
    pub worktree: Option<Redacted>,
    /// When it began: the first capture, unless the caller knows better.
    #[schemars(with = "Time")]
    pub started_at: Timestamp,
    /// When it last grew: the time of that capture, unless the caller knows better.
    #[schemars(with = "Time")]
    pub updated_at: Timestamp,
    /// The tokens that it used.
    pub token_usage: Usage,
    /// The model, as the redacted transcript names it.
    pub model: Option<String>,
    /// The session that it was forked from, as the redacted transcript names it.
    pub parent_session_id: Option<String>,
    /// The caller's own note of how much of the record this covers.
    pub progress: serde_json::Value,
}

/// How a transcript was first stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Arrival {
    /// It was recorded as the session went on.
    #[default]
    Native,
    /// It was imported.
    Import,
}

/// What another tool's store said about a file that was imported from it, in that tool's words.
pub type Labels = BTreeMap<String, Redacted>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Header {
    pub(crate) agent: String,
    pub(crate) session_id: String,
    pub(crate) generation: u32,
    pub(crate) work_tree_id: String,
    #[serde(default)]
    pub(crate) arrival: Arrival,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) labels: Vec<Labels>,
    pub(crate) summary: Summary,
    pub(crate) body: Stream,
    /// Shared with the generations before, since rewriting a transcript leaves these alone.
    pub(crate) side_files: Vec<Stream>,
    /// Earlier versions of side files, oldest first.
    pub(crate) superseded: Vec<Stream>,
    /// Imported copies of the body or a side file, each with lines that nothing else here has.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) copies: Vec<Stream>,
    /// The staged parts that are stored here and may not have been removed yet.
    pub(crate) drained: Vec<String>,
}

impl Document for Header {
    const FORMAT: u32 = 1;
}

impl Header {
    /// Lists the headers in a session's directory, oldest first.
    pub(crate) fn list(dir: &Path) -> Result<Vec<PathBuf>> {
        if dir.symlink_metadata().is_ok_and(|found| !found.is_dir()) {
            return Err(backtrail_fs::Error::NotADirectory { path: dir.into() }.into());
        }
        let mut paths = list_dir(dir)?;
        paths.retain(|path| file_name(path).ends_with(SUFFIX));
        Ok(paths)
    }

    pub(crate) fn load(path: &Path) -> Result<Self> {
        let damaged = |problem| Error::Damaged { path: path.into(), problem };
        let header: Self = load_document(path)?.ok_or_else(|| damaged("it is missing"))?;
        if !header.streams().all(Stream::is_well_formed) || !path.ends_with(header.file_name()) {
            return Err(damaged("it contradicts itself"));
        }
        Ok(header)
    }

    /// Names sort by generation, then by age: a move between lanes can bring two of one number.
    pub(crate) fn file_name(&self) -> String {
        format!("{:06}-{}{SUFFIX}", self.generation, self.body.id)
    }

    pub(crate) fn generation_of(path: &Path) -> u32 {
        file_name(path).split('-').next().and_then(|number| number.parse().ok()).unwrap_or(0)
    }

    pub(crate) fn streams(&self) -> impl Iterator<Item = &Stream> {
        [&self.body].into_iter().chain(&self.side_files).chain(&self.superseded).chain(&self.copies)
    }

    pub(crate) fn streams_mut(&mut self) -> impl Iterator<Item = &mut Stream> {
        let Self { body, side_files, superseded, copies, .. } = self;
        [body].into_iter().chain(side_files).chain(superseded).chain(copies)
    }

    /// The present version of a side file, or with no name the body.
    pub(crate) fn stream(&self, name: Option<&str>) -> Option<&Stream> {
        let Some(id) = name.map(path_id) else { return Some(&self.body) };
        self.side_files.iter().find(|stream| stream.name_id() == Some(&id))
    }

    /// Makes `stream` the present version of its file.
    pub(crate) fn put(&mut self, stream: Stream) {
        if stream.name.is_none() {
            self.body = stream;
        } else if let Some(at) =
            self.side_files.iter().position(|s| s.name_id() == stream.name_id())
        {
            let old = std::mem::replace(&mut self.side_files[at], stream);
            if old.id != self.side_files[at].id {
                self.superseded.push(old);
            }
        } else {
            self.side_files.push(stream);
        }
    }

    /// Becomes the next generation, which must then be given its body.
    pub(crate) fn start_generation(&mut self) {
        self.generation = self.generation.saturating_add(1);
        self.superseded.clear();
    }
}

/// One stored file, which is only ever appended to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Stream {
    pub(crate) id: String,
    /// Rises when a purge writes the file anew, with the same lines at other offsets.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub(crate) revision: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) name: Option<Name>,
    pub(crate) format: Format,
    /// The committed length. Bytes past it are a torn append.
    pub(crate) length: u64,
    /// The number of lines that end in an LF, which are the ones in the index.
    pub(crate) lines: u64,
    /// Their length. If it is less than `length`, the rest is an open line.
    pub(crate) lines_length: u64,
    /// What was masked in those lines.
    pub(crate) redactions: Counts,
    /// The same with the open line, if there is one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) redactions_with_open_line: Option<Counts>,
    /// The line filter's flag after those lines.
    pub(crate) withholding: bool,
    /// The redactor's state after those lines, since a private key spans many.
    #[serde(default)]
    pub(crate) redactor_state: StreamState,
    pub(crate) cursor: Cursor,
}

/// A side file's name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Name {
    pub(crate) text: Redacted,
    /// Identifies the name as it was before redaction.
    pub(crate) id: String,
}

impl Stream {
    pub(crate) fn new(name: Option<Name>, format: Format) -> Self {
        Self {
            id: new_id(),
            revision: 0,
            name,
            format,
            length: 0,
            lines: 0,
            lines_length: 0,
            redactions: Counts::default(),
            redactions_with_open_line: None,
            withholding: false,
            redactor_state: StreamState::default(),
            cursor: Cursor::default(),
        }
    }

    /// Whether it is a version of the side file `name`, or with no name of the transcript.
    pub(crate) fn is_called(&self, name: Option<&str>) -> bool {
        self.name_id() == name.map(path_id).as_deref()
    }

    fn name_id(&self) -> Option<&str> {
        self.name.as_ref().map(|name| name.id.as_str())
    }

    pub(crate) fn has_open_line(&self) -> bool {
        self.cursor.kept.length > self.cursor.lines.length
    }

    /// Names its bytes, which only grow under one name.
    pub(crate) fn edition(&self) -> String {
        match self.revision {
            0 => self.id.clone(),
            revision => format!("{}-{revision}", self.id),
        }
    }

    pub(crate) fn body_path(&self, dir: &Path) -> PathBuf {
        dir.join(self.edition()).with_extension(self.format.extension())
    }

    pub(crate) fn index_path(&self, dir: &Path) -> PathBuf {
        dir.join(self.edition()).with_extension(INDEX_EXTENSION)
    }

    pub(crate) fn index_length(&self) -> u64 {
        self.lines * INDEX_ENTRY_SIZE
    }

    /// Whether its files hold at least what was committed.
    pub(crate) fn is_intact(&self, dir: &Path) -> bool {
        let holds = |path: PathBuf, length| {
            length == 0
                || path.symlink_metadata().is_ok_and(|file| file.is_file() && file.len() >= length)
        };
        holds(self.body_path(dir), self.length) && holds(self.index_path(dir), self.index_length())
    }

    fn is_well_formed(&self) -> bool {
        self.id.len() == 32
            && self.id.bytes().all(|digit| digit.is_ascii_hexdigit())
            && self.lines <= self.lines_length
            && self.lines <= u64::MAX / INDEX_ENTRY_SIZE
            && self.lines_length <= self.length
            && self.cursor.lines.length <= self.cursor.kept.length
    }
}

fn is_zero(number: &u32) -> bool {
    *number == 0
}

/// Makes an id of 32 hex digits that sorts after those made before it.
pub(crate) fn new_id() -> String {
    format!("{:014x}{}", Timestamp::now().as_microsecond().max(0), random_hex::<9>())
}
