//! Compares what `blame` says with the truth.

use std::fmt;
use std::ops::AddAssign;

use serde_json::Value;

use super::code::{Author, Truth, is_repeated, read_files};
use crate::harness::Project;

/// How many lines are shown on each side of one that is wrong or unknown.
const CONTEXT: usize = 3;

#[derive(Clone, Copy, Default)]
pub(super) struct Count {
    pub(super) right: usize,
    pub(super) unknown: usize,
    wrong: usize,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Score {
    pub(super) unique: Count,
    repeated: Count,
    /// A colleague's lines and those from before `enable`, for which `unknown` is right.
    unrecorded: Count,
    /// Repeated lines that have no truth, since a merge tore their block apart.
    unjudged: usize,
}

/// Blames every file, and adds to `log` the lines that were not right.
pub(super) fn judge(project: &Project, truth: &Truth, log: &mut Vec<String>) -> Score {
    let mut score = Score::default();
    log.push("blame".into());
    for (file, blocks) in read_files(project) {
        let (lines, authors) = (blocks.concat(), truth.authors(&blocks));
        let answers: Vec<Value> = serde_json::from_value(project.json(&["blame", &file])).unwrap();
        assert_eq!(answers.len(), lines.len(), "the number of lines in {file}");
        let mut rows = Vec::new();
        for (index, (line, answer)) in lines.iter().zip(&answers).enumerate() {
            assert_eq!(answer["line"], index + 1, "in {file}");
            let (author, said) = (authors[index], author_in(answer));
            // A conflict in which both sides are kept can repeat any line.
            let copies = lines.iter().filter(|other| other.trim() == line.trim()).count();
            let mark = score.add(is_repeated(line) || copies > 1, author, &said);
            let author = author.map_or("-".into(), Author::to_string);
            let commit = answer["commit"].as_str().unwrap_or("");
            rows.push((
                mark,
                format!("{:>3} {author:<13} {said:<13} {commit:<7.7} {line}", index + 1),
            ));
        }
        if rows.iter().any(|(mark, _)| mark.is_some()) {
            log.push(format!("  {file}: line, truth, answer, commit"));
        }
        for (index, (mark, row)) in rows.iter().enumerate() {
            let near = &rows[index.saturating_sub(CONTEXT)..rows.len().min(index + CONTEXT + 1)];
            if near.iter().any(|(mark, _)| mark.is_some()) {
                log.push(format!("  {:<5} {row}", mark.unwrap_or("")));
            }
        }
    }
    score
}

fn author_in(answer: &Value) -> Author {
    let text = |key: &str| answer[key].as_str().unwrap_or("null").to_owned();
    match answer["author"].as_str() {
        Some("agent") => Author::Agent { session: text("session_id"), prompt: text("prompt") },
        Some("human") => Author::Human,
        Some("unknown") => Author::Unrecorded,
        _ => panic!("this names no author: {answer}"),
    }
}

impl Score {
    pub(super) fn wrong(&self) -> usize {
        self.unique.wrong + self.repeated.wrong + self.unrecorded.wrong
    }

    /// Counts one line, and returns a mark for it unless it is right.
    fn add(
        &mut self,
        is_repeated: bool,
        truth: Option<&Author>,
        said: &Author,
    ) -> Option<&'static str> {
        let count = match truth {
            None => {
                self.unjudged += 1;
                return None;
            }
            Some(Author::Unrecorded) => &mut self.unrecorded,
            Some(_) if is_repeated => &mut self.repeated,
            Some(_) => &mut self.unique,
        };
        let (number, mark) = match said {
            _ if Some(said) == truth => (&mut count.right, None),
            Author::Unrecorded => (&mut count.unknown, Some("?")),
            _ => (&mut count.wrong, Some("WRONG")),
        };
        *number += 1;
        mark
    }
}

impl Count {
    pub(super) fn unknown_percent(self) -> f64 {
        100.0 * self.unknown as f64 / (self.right + self.unknown + self.wrong).max(1) as f64
    }
}

impl AddAssign for Count {
    fn add_assign(&mut self, other: Self) {
        self.right += other.right;
        self.unknown += other.unknown;
        self.wrong += other.wrong;
    }
}

impl AddAssign for Score {
    fn add_assign(&mut self, other: Self) {
        self.unique += other.unique;
        self.repeated += other.repeated;
        self.unrecorded += other.unrecorded;
        self.unjudged += other.unjudged;
    }
}

impl fmt::Display for Score {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (name, count) in [("Unique", self.unique), ("Repeated", self.repeated)] {
            let (Count { right, unknown, wrong }, rate) = (count, count.unknown_percent());
            writeln!(
                f,
                "{name} lines: {right} right, {wrong} wrong, {unknown} unknown ({rate:.2}%)"
            )?;
        }
        let Count { right, wrong, .. } = self.unrecorded;
        writeln!(f, "Lines with no record: {right} rightly unknown, {wrong} wrong")?;
        write!(f, "Repeated lines of torn blocks, not judged: {}", self.unjudged)
    }
}
