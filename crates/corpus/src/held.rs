//! Whether a session's record has every line of a copy.
//!
//! Lines are compared as they would be stored, and without a byte-order mark, a CR or blank
//! lines, so that the form in which a file has travelled makes no difference.

use std::collections::HashSet;
use std::hash::BuildHasher as _;
use std::io::{self, Read};

use backtrail_fs::Context as _;
use backtrail_redact::StreamState;
use backtrail_transcript::LineReader;

use crate::capture::{Capture, STUBS};
use crate::header::Stream;
use crate::input::{Input, Relation};
use crate::sanitize::{Sanitizer, Verdict, placeholder};
use crate::{CaptureOptions, Record, Result};

/// The stored lines of every version of one file, at eight bytes each.
#[derive(Default)]
pub(crate) struct Held {
    /// The id and length of each stream that has been read.
    read: HashSet<(String, u64)>,
    lines: HashSet<u64>,
}

/// What is not held of a copy.
enum Lack {
    Nothing,
    /// Only its last line, which has no LF and so may be the start of one that is held.
    OpenLine(Vec<u8>),
    Line,
}

impl Held {
    /// Whether storing `input` under `name` would add no line.
    pub(crate) fn covers(
        &mut self,
        capture: &mut Capture<'_, '_>,
        name: Option<&str>,
        input: &Input<'_>,
    ) -> Result<bool> {
        let record = &capture.record;
        let generations = capture.lane.generations(record.agent(), record.session_id())?.items;
        let is_stub = |stream: &Stream| {
            name.is_none() && stream.name.as_ref().is_some_and(|name| name.text.starts_with(STUBS))
        };
        let streams = generations.iter().chain([record]).flat_map(|each| each.header.streams());
        let versions: Vec<_> = streams
            .filter(|stream| stream.is_called(name) || is_stub(stream))
            .filter(|stream| stream.is_intact(&record.dir))
            .collect();
        // This holds even if the rules of redaction have changed since.
        for stream in &versions {
            if input.relation(stream.format, &stream.cursor)? == Relation::Continues
                && !input.adds_to(&stream.cursor)?
            {
                return Ok(true);
            }
        }
        versions.iter().try_for_each(|stream| self.learn(record, stream))?;
        match self.lacks(name, input, &mut capture.options)? {
            Lack::Nothing => Ok(true),
            Lack::OpenLine(text) => has_line_starting_with(record, &versions, bare(&text)),
            Lack::Line => Ok(false),
        }
    }

    fn learn(&mut self, record: &Record, stream: &Stream) -> Result<()> {
        if self.read.insert((stream.id.clone(), stream.length)) {
            let file = record.file(stream);
            let mut lines = LineReader::new(file.read_all()?);
            while let Some(line) = lines.next_line().context("read", &file.path())? {
                self.lines.insert(self.hash(line.bytes));
            }
        }
        Ok(())
    }

    fn lacks(
        &self,
        name: Option<&str>,
        input: &Input<'_>,
        options: &mut CaptureOptions<'_>,
    ) -> Result<Lack> {
        let CaptureOptions { redactor, places, .. } = *options;
        let (state, filter) = (StreamState::default(), options.filter.as_deref_mut());
        let mut sanitizer = Sanitizer::new(name, input.format, redactor, places, &state, filter);
        let mut lines = LineReader::new(input.read(0..input.length));
        while let Some(line) = lines.next_line().context("read", &input.path)? {
            if !line.terminated && !input.keeps_unfinished(line.bytes) {
                break;
            }
            let text = match sanitizer.line(&line) {
                Verdict::Keep(text) => text,
                Verdict::Omit(why, _) => placeholder(input.format, &why).into(),
            };
            if !bare(&text).is_empty() && !self.lines.contains(&self.hash(&text)) {
                return Ok(if line.terminated {
                    Lack::Line
                } else {
                    Lack::OpenLine(text.to_vec())
                });
            }
        }
        Ok(Lack::Nothing)
    }

    fn hash(&self, line: &[u8]) -> u64 {
        self.lines.hasher().hash_one(bare(line))
    }
}

fn has_line_starting_with(record: &Record, versions: &[&Stream], start: &[u8]) -> Result<bool> {
    for file in versions.iter().map(|stream| record.file(stream)) {
        let mut lines = LineReader::new(file.read_all()?);
        while let Some(line) = lines.next_line().context("read", &file.path())? {
            if bare(line.bytes).starts_with(start) {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

/// Counts the lines that are not blank.
pub(crate) fn count_lines(bytes: impl Read) -> io::Result<u64> {
    // A line over the limit is counted without being held.
    let (mut lines, mut count) = (LineReader::new(bytes).with_limit(1 << 10), 0);
    while let Some(line) = lines.next_line()? {
        count += u64::from(line.too_long || !bare(line.bytes).is_empty());
    }
    Ok(count)
}

fn bare(line: &[u8]) -> &[u8] {
    line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii_end()
}
