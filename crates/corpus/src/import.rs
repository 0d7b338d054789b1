//! Taking in files that were not seen being written, of which there may be many copies.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use backtrail_fs::Context as _;

use crate::capture::Capture;
use crate::header::Stream;
use crate::held::{Held, count_lines};
use crate::input::{Input, Relation};
use crate::{
    Arrival, CaptureOptions, Captured, Failure, Finding, Labels, Lane, Result, Session, Source,
};

/// One copy of a session's transcript, or of one of its side files.
#[derive(Clone, Debug)]
pub struct Import {
    /// The file, which must exist.
    pub source: Source,
    /// Where in the file the copy begins.
    pub start: u64,
    /// Its claim to be the version that is read.
    pub standing: Standing,
    /// Whether nothing more will be written to it, so that a torn last line is kept as it is.
    pub is_finished: bool,
    /// What the store that it comes from says about it.
    pub labels: Labels,
}

/// Decides between copies with equally many lines, weakest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    /// The record follows another file, so this one yields however full it is.
    Spare,
    /// Another tool has changed it.
    Secondhand,
    /// It is as the agent wrote it.
    Faithful,
    /// It is the file that the agent would go on writing, and may have rewritten.
    Own,
}

impl Lane {
    /// Stores what is staged for `session`, then whatever `imports` hold that its record lacks.
    ///
    /// Of each file, the copy with most lines becomes the present version. Any other that has a
    /// line of its own is kept among the [other copies](crate::Record::other_copies), so importing
    /// again changes nothing. The summary's `progress` is cleared whenever it must be made anew.
    pub fn import(
        &self,
        session: &Session,
        imports: &[Import],
        options: CaptureOptions<'_>,
    ) -> Result<Captured> {
        self.take_in(session, &[], imports, options)
    }
}

impl Capture<'_, '_> {
    pub(crate) fn take_imports(&mut self, imports: &[Import]) -> Result<Vec<Failure>> {
        self.arrival = Arrival::Import;
        let mut by_name = BTreeMap::<_, Vec<_>>::new();
        for import in imports {
            by_name.entry(import.source.name.as_deref()).or_default().push(import);
        }
        let mut failures = Vec::new();
        // The transcript comes last, so that its first commit sums up the side files as well.
        for (name, mut copies) in by_name.into_iter().rev() {
            if copies.len() > 1 {
                copies.sort_by_cached_key(|import| Reverse(rank(import)));
            }
            let (mut held, mut fullest) = (Held::default(), None);
            for import in copies {
                match self.take_import(import, &mut fullest, &mut held) {
                    Err(source) => failures.push(Failure { name: name.map(String::from), source }),
                    Ok(()) if name.is_none() => self.commit()?,
                    Ok(()) => {}
                }
            }
        }
        self.commit().map(|()| failures)
    }

    fn take_import(
        &mut self,
        import: &Import,
        fullest: &mut Option<Input<'static>>,
        held: &mut Held,
    ) -> Result<()> {
        let input = Input::imported(import)?;
        // Most copies are merely older, which takes no redaction to see.
        if !fullest.as_ref().map_or(Ok(false), |fullest| fullest.starts_with(&input))? {
            self.place(import, &input, held)?;
            fullest.get_or_insert(input);
        }
        let header = &mut self.record.header;
        if !import.labels.is_empty() && !header.labels.contains(&import.labels) {
            header.labels.push(import.labels.clone());
        }
        if self.undigested && !header.copies.is_empty() {
            header.summary.progress.take();
        }
        Ok(())
    }

    fn place(&mut self, import: &Import, input: &Input<'_>, held: &mut Held) -> Result<()> {
        let name = import.source.name.as_deref();
        let Some(stored) = self.record.header.stream(name).cloned() else {
            return self.take_anew(name, input, None).map(drop);
        };
        // Side files may have come first. The generation that they began gets its transcript.
        if stored.cursor.kept.length == 0 {
            return self.append(name, input, Stream { format: input.format, ..stored }, None);
        }
        if !stored.is_intact(&self.record.dir) {
            let path = stored.body_path(&self.record.dir);
            return self.replace(name, input, Finding::Damaged { path });
        }
        if input.relation(stored.format, &stored.cursor)? == Relation::Continues {
            if !input.adds_to(&stored.cursor)? {
                return Ok(());
            }
            if import.standing != Standing::Spare {
                return self.append(name, input, stored, None);
            }
        }
        if held.covers(self, name, input)? {
            return Ok(());
        }

        let rewritten = Finding::Rewritten { name: name.map(String::from) };
        if import.standing == Standing::Own && input.cursor.origin == stored.cursor.origin {
            return self.take_anew(name, input, Some(rewritten)).map(drop);
        }
        let file = self.record.file(&stored);
        let present = count_lines(file.read_all()?).context("read", &file.path())?;
        let takes_over = match import.standing {
            Standing::Spare => false,
            Standing::Secondhand | Standing::Faithful => input.lines()? > present,
            Standing::Own => input.lines()? >= present,
        };
        if takes_over { self.replace(name, input, rewritten) } else { self.keep_aside(name, input) }
    }

    /// Makes an input the present version, which unlike a rewrite does not go on from the last.
    fn replace(&mut self, name: Option<&str>, input: &Input<'_>, why: Finding) -> Result<()> {
        let id = |stream: Option<&Stream>| stream.map(|stream| stream.id.clone());
        let before = id(self.record.header.stream(name));
        self.take_anew(name, input, Some(why))?;
        if id(self.record.header.stream(name)) != before {
            self.record.header.summary.progress.take();
        }
        Ok(())
    }

    /// Stores an input among the other copies, by extending one if it can.
    fn keep_aside(&mut self, name: Option<&str>, input: &Input<'_>) -> Result<()> {
        let mut earlier = self.new_stream(name, input.format);
        for copy in &self.record.header.copies {
            if copy.is_called(name)
                && copy.is_intact(&self.record.dir)
                && input.relation(copy.format, &copy.cursor)? == Relation::Continues
            {
                earlier = copy.clone();
            }
        }
        let (stream, findings) = self.extend(name, input, earlier)?;
        if stream.length > 0 {
            let copies = &mut self.record.header.copies;
            copies.retain(|copy| copy.id != stream.id);
            copies.push(stream);
            (self.undigested, self.grew) = (true, true);
        }
        self.findings.extend(findings);
        Ok(())
    }
}

/// Orders copies by their claim. One that cannot be read comes last, and fails in its turn.
fn rank(import: &Import) -> Option<impl Ord + use<>> {
    let input = Input::imported(import).ok()?;
    Some((import.standing != Standing::Spare, input.lines().ok()?, import.standing, input.length))
}
