//! Bringing one stored file up to date with its source.

use std::io::Read;
use std::path::Path;

use backtrail_fs::Context as _;
use backtrail_transcript::{Line, LineReader, MAX_LINE_LENGTH};

use crate::cursor::Cursor;
use crate::header::Stream;
use crate::input::Input;
use crate::quarantine::Quarantine;
use crate::sanitize::{Sanitizer, Verdict, placeholder};
use crate::writer::Writer;
use crate::{CaptureOptions, Error, Finding, Format, Lane, Omission, Result, Session};

/// One pass over the new bytes of one source.
pub(crate) struct Append<'a> {
    pub(crate) lane: &'a Lane,
    pub(crate) session: &'a Session,
    pub(crate) dir: &'a Path,
    pub(crate) name: Option<&'a str>,
    pub(crate) input: &'a Input<'a>,
}

/// The lines that were left out for one reason.
struct Omitted {
    why: Omission,
    lines: Vec<u64>,
    raw: Option<Quarantine>,
}

impl Append<'_> {
    /// Adds what `stream` lacks of the input, which must continue it.
    ///
    /// The result has a new id if a line that was stored unfinished turned out differently.
    pub(crate) fn run(
        &self,
        mut stream: Stream,
        options: &mut CaptureOptions<'_>,
    ) -> Result<(Stream, Vec<Finding>)> {
        let input = self.input;
        let Cursor { lines, kept, .. } = stream.cursor;
        stream.cursor = Cursor { lines, kept, ..input.cursor.clone() };
        if input.length == kept.length {
            return Ok((stream, Vec::new()));
        }

        let CaptureOptions { redactor, places, .. } = *options;
        let filter = options.filter.as_deref_mut();
        let mut sanitizer = Sanitizer::new(
            self.name,
            input.format,
            redactor,
            places,
            &stream.redactor_state,
            filter,
        );
        sanitizer.withholding = stream.withholding;
        let mut new_bytes = input.read(lines.length..input.length);
        if input.format != Format::Json || input.length > MAX_LINE_LENGTH as u64 {
            return self.copy_lines(new_bytes, stream, sanitizer);
        }
        let mut document = Vec::new();
        new_bytes.read_to_end(&mut document).context("read", &input.path)?;
        if serde_json::from_slice::<serde::de::IgnoredAny>(&document).is_ok() {
            sanitizer.prepare_document(&document, redactor, places);
        } else if !input.is_final {
            return Ok((stream, Vec::new()));
        }
        self.copy_lines(&document[..], stream, sanitizer)
    }

    fn copy_lines(
        &self,
        bytes: impl Read,
        stream: Stream,
        mut sanitizer: Sanitizer<'_, '_>,
    ) -> Result<(Stream, Vec<Finding>)> {
        let path = &self.input.path;
        let mut reached = stream.cursor.lines.length;
        let mut lines = LineReader::starting_at(bytes, reached, stream.lines + 1);
        let mut writer = Writer::open(self.dir, stream)?;
        let mut omitted = Vec::new();
        let mut counts_before_open_line = None;

        while let Some(line) = lines.next_line().context("read", path)? {
            reached = line.end;
            if !line.terminated {
                if !self.input.keeps_unfinished(line.bytes) {
                    break;
                }
                counts_before_open_line = Some(sanitizer.counts());
            }
            let verdict = sanitizer.line(&line);
            let only_gains_lf = line.terminated && line.end == writer.stream.cursor.kept.length + 1;
            match verdict {
                _ if only_gains_lf => {}
                Verdict::Keep(text) => writer.write_line(&text)?,
                Verdict::Omit(why, raw) => {
                    writer.write_line(&placeholder(self.input.format, &why))?;
                    self.omit(&mut omitted, why, &line, &raw, sanitizer.withholding)?;
                }
            }
            self.advance(&mut writer.stream.cursor, &line)?;
            if line.terminated {
                writer.end_line(line.offset..line.end)?;
                writer.stream.withholding = sanitizer.withholding;
                writer.stream.redactor_state = sanitizer.state();
                writer.stream.redactions_with_open_line = None;
            }
        }
        if reached < self.input.length {
            return Err(Error::SourceShrank { path: path.clone() });
        }

        let stream = &mut writer.stream;
        if counts_before_open_line.is_some() {
            stream.redactions_with_open_line = Some(stream.redactions.clone() + sanitizer.counts());
        }
        stream.redactions += counts_before_open_line.unwrap_or_else(|| sanitizer.counts());
        if stream.cursor.kept.length == 0 {
            // Dropping the writer removes its empty files.
            return Ok((writer.stream, Vec::new()));
        }
        let findings =
            omitted.into_iter().map(|lines| self.report(lines)).collect::<Result<_>>()?;
        Ok((writer.finish()?, findings))
    }

    fn advance(&self, cursor: &mut Cursor, line: &Line<'_>) -> Result<()> {
        cursor.kept = cursor.lines;
        if line.too_long {
            let bytes = self.input.read(line.offset..line.end);
            cursor.kept = cursor.kept.extended_by(bytes).context("read", &self.input.path)?;
        } else {
            cursor.kept.extend(line.bytes);
            cursor.kept.extend(if line.terminated { b"\n" } else { b"" });
        }
        if line.terminated {
            cursor.lines = cursor.kept;
        }
        Ok(())
    }

    fn omit(
        &self,
        omitted: &mut Vec<Omitted>,
        why: Omission,
        line: &Line<'_>,
        refused: &[u8],
        withholding: bool,
    ) -> Result<()> {
        let at = omitted.iter().position(|group| group.why.code() == why.code());
        let at = at.unwrap_or_else(|| {
            omitted.push(Omitted { why, lines: Vec::new(), raw: None });
            omitted.len() - 1
        });
        let group = &mut omitted[at];
        group.lines.push(line.number);
        if line.too_long && withholding {
            return Ok(());
        }
        let raw = match &mut group.raw {
            Some(raw) => raw,
            none => none.insert(Quarantine::start(self.lane)?),
        };
        if line.too_long {
            raw.add(self.input.read(line.offset..line.end))
        } else {
            raw.add(refused.chain(&b"\n"[..]))
        }
    }

    fn report(&self, Omitted { why, lines, raw }: Omitted) -> Result<Finding> {
        let finish = |raw: Quarantine| raw.finish(self.session, self.name, why.to_string(), &lines);
        let quarantined = raw.map(finish).transpose()?;
        Ok(Finding::Omitted { name: self.name.map(String::from), why, lines, quarantined })
    }
}
