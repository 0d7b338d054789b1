//! Who wrote each line of a file.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;
use std::thread;

use backtrail_attribution::Text;
use backtrail_checkpoint::record::LineRecord;
use backtrail_checkpoint::trailer;
use backtrail_git::{BlameLine, BlameSource, ObjectId};
use bstr::{BString, ByteSlice as _};

use super::ends::Ends;
use super::infer::possible_sources;
use super::records::Record;
use super::{Author, Blobs, Doubt, Past, Records, Store, Trust, path_key};
use crate::{Error, Recorder, Result};

/// A file, line by line.
#[derive(Debug)]
pub struct Blame {
    /// Its lines. A file that counts as a whole has one, with no text.
    pub lines: Vec<BlamedLine>,
    /// Whether it counts as a whole: it is binary, very large or in Git LFS.
    pub is_whole: bool,
}

/// One line, with its author.
#[derive(Clone, Debug)]
pub struct BlamedLine {
    /// Its bytes, without the LF.
    pub text: BString,
    /// The commit that added it, unless it is uncommitted.
    pub source: Option<Arc<BlameSource>>,
    /// Who wrote it.
    pub author: Author,
}

impl Recorder {
    /// Finds who wrote each line of a file in a commit, or else in the work tree.
    pub fn blame(&self, commit: Option<ObjectId>, path: &[u8]) -> Result<Blame> {
        let (records, mut blobs) = (Records::of(self.state()), Blobs::new(self));
        let repo = self.repo();
        let (traced, content) = thread::scope(|scope| {
            let traced = scope.spawn(|| repo.blame(commit, path));
            // Git takes longer than all of this.
            let content = self.content_at(&mut blobs, commit, path);
            let prepared = records.of_path(&path_key(path)).and(blobs.tree_of(self.head().commit));
            (
                traced.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
                prepared.and(content),
            )
        });
        let content = content?.ok_or_else(|| Error::NoSuchFile { path: path.into(), commit })?;
        let text = Text::of(&content);
        let uncommitted =
            |text: &[u8]| BlameLine { text: text.into(), source: None, source_line: 0 };
        let mut traced = traced?.unwrap_or_else(|| {
            let lines = content.lines_with_terminator();
            lines.map(|line| uncommitted(line.strip_suffix(b"\n").unwrap_or(line))).collect()
        });
        // Git has put the file through its filters, and may have seen a pointer or other lines.
        let seen = Text::of(&bstr::concat(traced.iter().flat_map(|line| [&line.text[..], b"\n"])));
        let is_whole = text.is_whole || seen.is_whole;
        let mut hashes: Vec<_> = seen.lines.iter().map(|line| line.hash).collect();
        if is_whole {
            let source = self.last_change(&traced, commit.or(self.head().commit), path)?;
            traced = vec![BlameLine { source, source_line: 1, ..uncommitted(b"") }];
            hashes = vec![if text.is_whole { &text } else { &seen }.lines[0].hash];
        }

        let mut authors = vec![Author::UNSETTLED; traced.len()];
        let mut by_source: HashMap<_, Vec<_>> = HashMap::new();
        for (position, line) in traced.iter().enumerate() {
            let source = line.source.as_ref().map(|source| (source.commit, &source.path));
            by_source.entry(source).or_default().push(position);
        }
        let mut consulted = HashMap::new();
        for (source, positions) in by_source {
            let Some((id, path)) = source else {
                let now = self.uncommitted_authors(path, &content, is_whole)?;
                for position in positions.into_iter().filter(|position| *position < now.len()) {
                    if is_whole || text.lines[position].hash == hashes[position] {
                        authors[position] = now[position].clone();
                    }
                }
                continue;
            };
            let lines = positions.iter().map(|at| (traced[*at].source_line, hashes[*at]));
            let lines: Vec<_> = lines.collect();
            let found = match self.record_of(&records, &mut blobs, id, &path_key(path), &lines)? {
                Ok(record) => {
                    consulted.insert(id, record.clone());
                    committed_authors(&records, &mut blobs, &record, path, &lines)?
                }
                Err(doubt) => vec![Author::Unknown(doubt); lines.len()],
            };
            positions.into_iter().zip(found).for_each(|(at, author)| authors[at] = author);
        }
        if !is_whole {
            Ends { text: &seen, traced: &traced, records: &consulted }
                .correct(&mut blobs, &mut authors)?;
        }
        let blamed = |(line, author): (BlameLine, _)| BlamedLine {
            text: line.text,
            source: line.source,
            author,
        };
        Ok(Blame { lines: traced.into_iter().zip(authors).map(blamed).collect(), is_whole })
    }

    fn content_at(
        &self,
        blobs: &mut Blobs,
        commit: Option<ObjectId>,
        path: &[u8],
    ) -> Result<Option<Vec<u8>>> {
        if commit.is_none() {
            return self.read_work_tree_file(path);
        }
        blobs.find_in(commit, path)?.map_or(Ok(None), |id| blobs.content(id, Store::Repo))
    }

    /// The commit that last changed a file as a whole, unless it has changed since.
    fn last_change(
        &self,
        traced: &[BlameLine],
        tip: Option<ObjectId>,
        path: &[u8],
    ) -> Result<Option<Arc<BlameSource>>> {
        match tip {
            Some(tip) if traced.iter().all(|line| line.source.is_some()) => {
                Ok(self.repo().last_change(tip, path)?.map(Arc::new))
            }
            _ => Ok(None),
        }
    }

    /// Reads a commit's record or makes one up, or else says why there is none.
    fn record_of(
        &self,
        records: &Records,
        blobs: &mut Blobs,
        id: ObjectId,
        key: &str,
        lines: &[(u32, u64)],
    ) -> Result<Result<Rc<Record>, Doubt>> {
        if let Some(record) = records.get(id)? {
            return Ok(Ok(record));
        }
        let Some(commit) = blobs.commit(id)? else { return Ok(Err(Doubt::NoRecord)) };
        let named = trailer::ids(&commit.message);
        let mut past = Past::new(records, Some((id, commit.time)), []);
        let mut has_any = |keys: &[String]| {
            past.pool(keys).map(|pool| lines.iter().any(|(_, hash)| pool.knows(*hash)))
        };
        // Comparing a whole commit is only worth it if there is some sign of recorded work.
        let mut inferred: Option<LineRecord> = None;
        if !named.is_empty()
            || has_any(&[key.to_owned()])?
            || has_any(&possible_sources(records, blobs, &commit)?)?
        {
            inferred = self.infer_record(records, blobs, id, &commit, Trust::Unrelated)?;
        }
        if let Some(lines) = inferred {
            return Ok(Ok(Rc::new(Record::new(id, lines))));
        }
        for id in named {
            if !self.checkpoints().contains(&id)? {
                return Ok(Err(Doubt::MissingCheckpoint(id)));
            }
        }
        Ok(Err(Doubt::of_unrecorded(&commit.message)))
    }
}

/// Finds the authors of lines that git traces to one file of one commit, by number and hash.
fn committed_authors(
    records: &Records,
    blobs: &mut Blobs,
    record: &Record,
    path: &[u8],
    lines: &[(u32, u64)],
) -> Result<Vec<Author>> {
    let key = path_key(path);
    let file = record.file(&key);
    let mut authors: Vec<_> = lines.iter().map(|line| record.author_in(file?, *line)).collect();
    if authors.contains(&None) {
        // Git sees as added what the record sees as kept, because something was moved past it.
        let blob = blobs.find_in(Some(record.commit), path)?;
        let text = blobs.text(blob, Store::Repo)?.unwrap_or_default();
        let mut past = Past::new(records, Some((record.commit, record.lines.committed_at)), []);
        let paths = [key].into_iter().chain(file.and_then(|file| file.previous_path.clone()));
        let open = vec![true; text.lines.len()];
        let found = past.authors(&paths.collect::<Vec<_>>(), &text, &open, Trust::Expected)?;
        for (author, (number, _)) in authors.iter_mut().zip(lines) {
            *author = author.take().or_else(|| found.get(*number as usize - 1).cloned());
        }
    }
    Ok(authors.into_iter().map(|author| author.unwrap_or(Author::UNSETTLED)).collect())
}
