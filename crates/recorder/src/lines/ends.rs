//! Corrects git's blame at the ends of blocks, where many lines look the same.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use backtrail_attribution::{End, Outline, Text};
use backtrail_checkpoint::record::LineAuthor;
use backtrail_git::{BlameLine, ObjectId};

use super::records::{Record, added_line};
use super::{Author, Blobs, Store, path_key};
use crate::Result;

/// A file as git has blamed it.
pub(super) struct Ends<'a> {
    pub(super) text: &'a Text,
    pub(super) traced: &'a [BlameLine],
    /// Those of the commits that its lines were traced to.
    pub(super) records: &'a HashMap<ObjectId, Rc<Record>>,
}

impl Ends<'_> {
    /// Where git took one block's end for another's, finds its true author or leaves it unknown.
    pub(super) fn correct(&self, blobs: &mut Blobs, authors: &mut [Author]) -> Result<()> {
        let outline = Outline::of(self.text);
        let commit = |line: &BlameLine| line.source.as_ref().map(|source| source.commit);
        let mut commits: Vec<_> = self.traced.iter().map(commit).collect();
        for (line, opener) in outline.exchanged(&commits) {
            (authors[line], commits[line]) = (authors[opener].clone(), commits[opener]);
        }
        let places = self.traced.iter().map(|line| (commit(line), line.source_line));
        let survivors: HashSet<_> = places.collect();
        for end in outline.foreign_ends(&commits) {
            let is_known = |line: usize| authors[line].kind() != LineAuthor::Unknown;
            let is_as_traced = commits[end.closer] == commit(&self.traced[end.closer]);
            if is_as_traced
                && (is_known(end.opener) || is_known(end.closer))
                && self.may_follow_removal(end.lines.start, &survivors)
            {
                for (line, author) in end.lines.clone().zip(self.true_authors(blobs, &end)?) {
                    (authors[line], commits[line]) = (author, commits[end.opener]);
                }
            }
        }
        let origins: Vec<_> = authors.iter().zip(commits).collect();
        for stray in outline.strays(&origins, |one, other| one.0.is(other.0) && one.1 == other.1) {
            if authors[stray].kind() != LineAuthor::Unknown {
                authors[stray] = Author::UNSETTLED;
            }
        }
        Ok(())
    }

    /// Whether the line before this one in its commit may be gone. This takes no reading of files.
    fn may_follow_removal(
        &self,
        line: usize,
        survivors: &HashSet<(Option<ObjectId>, u32)>,
    ) -> bool {
        let BlameLine { source: Some(source), source_line, .. } = &self.traced[line] else {
            return false;
        };
        let before = source_line.saturating_sub(1);
        let has_added_it = |record: &Rc<Record>| {
            record.file(&path_key(&source.path)).and_then(|file| added_line(file, before)).is_some()
        };
        !survivors.contains(&(Some(source.commit), before))
            && self.records.get(&source.commit).is_none_or(has_added_it)
    }

    /// Lists the authors of an end if git has taken it from a block that is gone, and else none.
    fn true_authors(&self, blobs: &mut Blobs, end: &End) -> Result<Vec<Author>> {
        let heading = self.text.lines[end.opener].hash;
        let Some((with_end, closer)) = self.as_added(blobs, end.closer)? else {
            return Ok(Vec::new());
        };
        let other = Outline::of(&with_end).owner(closer).map(|opener| with_end.lines[opener].hash);
        let Some(other) = other.filter(|other| *other != heading) else { return Ok(Vec::new()) };
        let with_opener = self.as_added(blobs, end.opener)?;
        let recorded = with_opener.as_ref().and_then(|(text, at)| self.recorded(end, text, *at));
        if let Some(authors) = recorded {
            return Ok(authors);
        }
        // Either the block's first line has been changed, or there have been two blocks.
        let has_both = |text: &Text| {
            let (Some(opener), Some(_)) = (only_place(text, heading), only_place(text, other))
            else {
                return false;
            };
            Outline::of(text).find_end(opener, self.text, end).is_some()
        };
        let is_borrowed =
            has_both(&with_end) || with_opener.is_some_and(|(text, _)| has_both(&text));
        Ok(vec![Author::UNSETTLED; if is_borrowed { end.lines.len() } else { 0 }])
    }

    /// Lists the authors of an end, if the commit that began its block added such lines too.
    ///
    /// In that commit the file was `text`, and the block began at `opener`.
    fn recorded(&self, end: &End, text: &Text, opener: usize) -> Option<Vec<Author>> {
        let source = self.traced[end.opener].source.as_ref()?;
        let record = self.records.get(&source.commit)?;
        let file = record.file(&path_key(&source.path))?;
        let start = Outline::of(text).find_end(opener, self.text, end)?;
        let hashes = self.text.lines[end.lines.clone()].iter().map(|line| line.hash);
        let lines = (start as u32 + 1..).zip(hashes);
        let authors: Vec<_> = lines.map_while(|line| record.author_in(file, line)).collect();
        (end.lines.start + authors.len() > end.closer).then_some(authors)
    }

    /// Reads the file in the commit that added a line, and finds the line in it.
    fn as_added(&self, blobs: &mut Blobs, line: usize) -> Result<Option<(Rc<Text>, usize)>> {
        let BlameLine { source: Some(source), source_line, .. } = &self.traced[line] else {
            return Ok(None);
        };
        let blob = blobs.find_in(Some(source.commit), &source.path)?;
        let text = blobs.text(blob, Store::Repo)?.unwrap_or_default();
        let at = (*source_line as usize).checked_sub(1).filter(|at| *at < text.lines.len());
        Ok(at.map(|at| (text, at)))
    }
}

/// Finds a line, if the text has it just once.
fn only_place(text: &Text, hash: u64) -> Option<usize> {
    let mut places = (0..text.lines.len()).filter(|at| text.lines[*at].hash == hash);
    places.next().filter(|_| places.next().is_none())
}
