//! Source bytes, from the agent's own file or from a staged copy of its end.

use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::PathBuf;

use backtrail_fs::{Context as _, open_regular};

use crate::cursor::{Cursor, Prefix, Stamp, read_range};
use crate::record::open_committed;
use crate::session::path_id;
use crate::staging::{Part, Staged};
use crate::{Format, Result, Source};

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
        }))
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
        })
    }

    /// Reads between two offsets of the source, which must not lie before `base`.
    pub(crate) fn read(&self, range: Range<u64>) -> impl Read {
        let place = |offset| offset - self.base.length + self.part.map_or(0, |part| part.at);
        read_range(&self.file, place(range.start)..place(range.end))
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
                None => cursor.is_prefix_of(&self.file, &self.cursor.stamp),
                Some(_) => (self.base.extended_by(self.read(self.base.length..kept)))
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
