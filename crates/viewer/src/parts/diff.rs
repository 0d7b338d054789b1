//! Changes to files, with the author of each added line where that is known.

use std::ops::Range;

use askama::Template;
use backtrail_recorder::{DiffLine, FileStatus, Hunk, Sign};
use bstr::ByteSlice as _;

use super::view::View;
use crate::html::{Highlighter, Html, Link};

/// In an excerpt, a longer line ends in an ellipsis.
const MAX_LINE_LENGTH: usize = 1000;

/// Who wrote some lines.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Credit {
    /// `agent`, `human` or `unknown`.
    pub(crate) kind: &'static str,
    /// The prompt's number on the page.
    pub(crate) number: Option<usize>,
    pub(crate) text: String,
    pub(crate) link: Link,
}

enum Row {
    /// Stands between two hunks.
    Gap,
    Credit(Credit),
    Line {
        class: &'static str,
        author: &'static str,
        old: usize,
        new: usize,
        code: Html,
    },
}

/// A table of lines.
#[derive(Default, Template)]
#[template(path = "parts/lines.html")]
pub(crate) struct Lines {
    rows: Vec<Row>,
    /// How many columns of numbers it has.
    numbers: u8,
    /// Whether a line was left out or shortened.
    pub(crate) is_cut: bool,
}

/// How to lay out some hunks.
pub(crate) struct Layout<'a> {
    pub(crate) view: &'a View,
    pub(crate) path: &'a str,
    pub(crate) most: usize,
    /// Whether the lines are numbered as the file's are.
    pub(crate) is_numbered: bool,
    /// Finds the author of an added line by its number.
    pub(crate) credit: &'a dyn Fn(usize) -> Option<Credit>,
}

impl Lines {
    pub(crate) fn len(&self) -> usize {
        self.rows.len()
    }

    /// Lays out the numbered lines of one version of a file.
    pub(crate) fn listing(view: &View, path: &str, lines: &[(usize, &str)]) -> Self {
        let mut highlighter = Highlighter::new(path, &view.ink);
        let row = |&(new, text): &(usize, &str)| Row::Line {
            class: "",
            author: "",
            old: 0,
            new,
            code: highlighter.line(text),
        };
        Self { rows: lines.iter().map(row).collect(), numbers: 1, is_cut: false }
    }

    pub(crate) fn diff(hunks: &[Hunk], layout: &Layout) -> Self {
        let mut lines = Self { numbers: if layout.is_numbered { 2 } else { 0 }, ..Self::default() };
        let mut room = layout.most;
        for hunk in hunks {
            let shown = &hunk.lines[..room.min(hunk.lines.len())];
            lines.is_cut |= shown.len() < hunk.lines.len();
            room -= shown.len();
            if !shown.is_empty() {
                lines.rows.extend((!lines.rows.is_empty()).then_some(Row::Gap));
                lines.add(shown, hunk.old.start, layout);
            }
        }
        lines
    }

    fn add(&mut self, lines: &[DiffLine], mut old: usize, layout: &Layout) {
        let mut new_side = Highlighter::new(layout.path, &layout.view.ink);
        let (mut credited, longest) = (None, layout.view.limit(MAX_LINE_LENGTH));
        let is_kept = |line: &DiffLine| line.sign == Sign::Kept;
        let credit_of =
            |line: &DiffLine| line.number.filter(|_| !is_kept(line)).and_then(layout.credit);
        for run in lines.chunk_by(|one, next| is_kept(one) == is_kept(next)) {
            self.is_cut |= run.iter().any(|line| line.text.len() > longest);
            let texts: Vec<_> = run.iter().map(|line| shortened(&line.text, longest)).collect();
            let removed = run.iter().take_while(|line| line.sign == Sign::Removed).count();
            let mut old_side = new_side.clone();
            for (at, line) in run.iter().enumerate() {
                // What is replaced stands below the credit of what replaces it.
                let credit = run.get(at.max(removed)).and_then(credit_of);
                let author = credit.as_ref().map_or("", |credit| credit.kind);
                if credit.is_some() && credit != credited {
                    self.rows.extend(credit.clone().map(Row::Credit));
                    credited = credit;
                }
                let (olds, news) = texts.split_at(removed);
                let partner = if at < removed { news.get(at) } else { olds.get(at - removed) };
                let marked = partner.map_or(0..0, |partner| difference(&texts[at], partner));
                let (class, side) = match line.sign {
                    Sign::Kept => ("", &mut new_side),
                    Sign::Removed => ("removed", &mut old_side),
                    Sign::Added | Sign::Respaced => ("added", &mut new_side),
                };
                let is_old = line.sign.mark() != '+';
                old += usize::from(is_old);
                let (old, new) = (if is_old { old } else { 0 }, line.number.unwrap_or(0));
                let code = side.marked_line(&texts[at], marked);
                self.rows.push(Row::Line { class, author, old, new, code });
            }
        }
    }
}

pub(crate) fn shortened(line: &[u8], most: usize) -> String {
    let text = line.strip_suffix(b"\r").unwrap_or(line).to_str_lossy();
    match line.len() > most {
        true => format!("{}…", &text[..text.floor_char_boundary(most)]),
        false => text.into(),
    }
}

/// The words of a line that lie between what it shares with another, unless that is most of it.
fn difference(line: &str, other: &str) -> Range<usize> {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let shared = |(one, other): (char, char)| (one == other).then(|| one.len_utf8());
    let start: usize = line.chars().zip(other.chars()).map_while(shared).sum();
    let backwards = line[start..].chars().rev().zip(other[start..].chars().rev());
    let end = line.len() - backwards.map_while(shared).sum::<usize>();
    if start == end {
        return 0..0;
    }
    let (mut before, mut after) = (&line[..start], &line[end..]);
    if line[start..].starts_with(is_word) {
        before = before.trim_end_matches(is_word);
    }
    if line[..end].ends_with(is_word) {
        after = after.trim_start_matches(is_word);
    }
    let range = before.len()..line.len() - after.len();
    if 4 * range.len() > 3 * line.trim().len() { 0..0 } else { range }
}

/// How many lines some hunks add, and how many they remove.
pub(crate) fn counts(hunks: &[Hunk]) -> (usize, usize) {
    let lines = hunks.iter().flat_map(|hunk| &hunk.lines);
    let count = |mark| lines.clone().filter(|line| line.sign.mark() == mark).count();
    (count('+'), count('-'))
}

/// A path in two parts, of which the second matters more.
#[derive(Clone)]
pub(crate) struct SplitPath {
    pub(crate) folder: String,
    pub(crate) name: String,
}

impl SplitPath {
    pub(crate) fn of(path: &str) -> Self {
        let path = path.replace('\n', "\\n");
        let (folder, name) = path.split_at(path.rfind('/').map_or(0, |at| at + 1));
        Self { folder: folder.into(), name: name.into() }
    }
}

/// One file's change, below its name.
#[derive(Template)]
#[template(path = "parts/file.html")]
pub(crate) struct FileDiff {
    pub(crate) id: String,
    pub(crate) path: SplitPath,
    pub(crate) previous_path: Option<String>,
    pub(crate) status: FileStatus,
    pub(crate) counts: (usize, usize),
    /// Why there are no lines, or not all.
    pub(crate) notes: Vec<String>,
    pub(crate) lines: Lines,
    /// The page on which an element with the same id has all the lines.
    pub(crate) whole: Link,
    pub(crate) blame: Link,
}

impl FileDiff {
    fn status_word(&self) -> &'static str {
        match self.status {
            FileStatus::Added => "new",
            FileStatus::Deleted => "deleted",
            FileStatus::Renamed => "renamed",
            FileStatus::Submodule => "submodule",
            FileStatus::Modified => "",
        }
    }

    fn table(&self) -> Html {
        Html::of(&self.lines)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whole_words_that_differ_are_marked() {
        let marked = |line: &'static str, other| &line[difference(line, other)];
        assert_eq!(marked("let total = größe + 1;", "let total = grüße + 1;"), "größe");
        assert_eq!(marked("call(one, two)", "call(one)"), ", two");
        assert_eq!(marked("call(one)", "call(one, two)"), "");
        assert_eq!(marked("nothing alike", "other"), "");
    }
}
