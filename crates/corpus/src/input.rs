//! Source bytes, from the agent's own file or from a staged copy of its end.

use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::PathBuf;

use backtrail_fs::{Context as _, open_regular};
use backtrail_transcript::LineReader;

use crate::cursor::{Cursor, Prefix, Stamp, read_range};
use crate::held::count_lines;
use crate::record::open_committed;
use crate::sanitize::is_whole_json;
use crate::session::path_id;
use crate::staging::{Part, Staged};
use crate::{Error, Format, Import, Result, Source};

const BLOCK: u64 = 64 << 10;

/// The bytes of one source from `base.length` to `length`.
pub(crate) struct Input<'a> {
    file: File,
    pub(crate) path: PathBuf,
    pub(crate) format: Format,
    /// What comes before the bytes that are here.
    pub(crate) base: Prefix,
    pub(crate) length: u64,
    /// Whether there will be no other chance to keep an unfinished last line.
    pub(crate) is_final: bool,
    /// The origin and stamp of the source, with nothing read.
    pub(crate) cursor: Cursor,
    part: Option<&'a Part>,
    /// Where in the file `base` ends.
    at: u64,
}

/// How an input stands to what was read before.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Relation {
    /// It starts with all of that, and may hold more.
    Continues,
    /// It is an older copy of the same file.
    Behind,
    Differs,
}

impl<'a> Input<'a> {
    /// Opens the agent's file, or returns `None` if it is not there.
    pub(crate) fn live(source: &Source, is_final: bool) -> Result<Option<Self>> {
        let Some(file) = open_regular(&source.path)? else { return Ok(None) };
        let stamp = Stamp::of(&file.metadata().context("inspect", &source.path)?);
        let (origin, settled) = (path_id(&source.path), stamp.is_settled());
        Ok(Some(Self {
            file,
            path: source.path.clone(),
            format: source.format,
            base: Prefix::default(),
            length: stamp.size,
            is_final,
            cursor: Cursor { origin, stamp, settled, ..Cursor::default() },
            part: None,
            at: 0,
        }))
    }

    /// Opens a file that is being imported.
    pub(crate) fn imported(import: &Import) -> Result<Self> {
        let vanished = || Error::SourceShrank { path: import.source.path.clone() };
        let whole = Self::live(&import.source, import.is_finished)?.ok_or_else(vanished)?;
        let length = whole.length.checked_sub(import.start).ok_or_else(vanished)?;
        Ok(Self { length, at: import.start, ..whole })
    }

    pub(crate) fn staged(entry: &Staged, part: &'a Part) -> Result<Self> {
        Ok(Self {
            file: open_committed(entry.path(), part.range().end)?,
            path: entry.path().into(),
            format: part.format,
            base: part.base,
            length: part.cursor.kept.length,
            is_final: true,
            cursor: Cursor {
                lines: Prefix::default(),
                kept: Prefix::default(),
                ..part.cursor.clone()
            },
            part: Some(part),
            at: part.at,
        })
    }

    /// Reads between two offsets of the source, which must not lie before `base`.
    pub(crate) fn read(&self, range: Range<u64>) -> impl Read {
        let place = |offset| offset - self.base.length + self.at;
        read_range(&self.file, place(range.start)..place(range.end))
    }

    /// Whether a last line that has no LF is stored now, and not left for later.
    pub(crate) fn keeps_unfinished(&self, line: &[u8]) -> bool {
        self.is_final || self.format != Format::JsonLines || is_whole_json(line)
    }

    /// Whether anything would be stored beyond `cursor`, which it must continue.
    pub(crate) fn adds_to(&self, cursor: &Cursor) -> Result<bool> {
        if self.length == cursor.kept.length {
            return Ok(false);
        }
        let mut rest = LineReader::new(self.read(cursor.lines.length..self.length));
        let next = rest.next_line().context("read", &self.path)?;
        Ok(next.is_some_and(|line| line.terminated || self.keeps_unfinished(line.bytes)))
    }

    /// Counts its lines that are not blank.
    pub(crate) fn lines(&self) -> Result<u64> {
        Ok(count_lines(self.read(0..self.length)).context("read", &self.path)?)
    }

    /// Whether all of `other` is its start.
    pub(crate) fn starts_with(&self, other: &Self) -> Result<bool> {
        let (mut ours, mut theirs) = (Vec::new(), Vec::new());
        for start in (0..other.length).step_by(BLOCK as usize) {
            let end = other.length.min(start + BLOCK);
            for (input, block) in [(self, &mut ours), (other, &mut theirs)] {
                block.clear();
                let mut bytes = input.read(start..end.min(input.length));
                bytes.read_to_end(block).context("read", &input.path)?;
            }
            if ours != theirs {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Compares it with a source of `format` that was read up to `cursor`.
    pub(crate) fn relation(&self, format: Format, cursor: &Cursor) -> Result<Relation> {
        let kept = cursor.kept.length;
        if self.part.is_some_and(|part| part.format == format && part.was_overtaken_by(cursor)) {
            return Ok(Relation::Behind);
        }
        let can_continue = format == self.format
            && (format != Format::Json || kept == 0 || kept == self.length)
            && self.base.length <= cursor.lines.length
            && kept <= self.length;
        let continues = can_continue
            && match self.part {
                None if self.at == 0 => cursor.is_prefix_of(&self.file, &self.cursor.stamp),
                _ => (self.base.extended_by(self.read(self.base.length..kept)))
                    .map(|prefix| prefix == cursor.kept),
            }
            .context("read", &self.path)?;
        Ok(if continues { Relation::Continues } else { Relation::Differs })
    }
}

/// Whether one `stat` proves that `source` holds nothing beyond `cursor`.
pub(crate) fn is_unchanged(source: &Source, cursor: &Cursor) -> bool {
    source.path.symlink_metadata().is_ok_and(|file| cursor.is_up_to_date(&Stamp::of(&file)))
        && cursor.origin == path_id(&source.path)
}
