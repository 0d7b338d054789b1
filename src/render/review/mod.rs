//! The words of a review, which its two forms share.

pub(crate) mod markdown;
pub(crate) mod text;

use std::collections::BTreeMap;
use std::path::Path;

use backtrail_recorder::{
    Author, Doubt, FileStatus, Hunk, Place, Review, ReviewedCommit, ReviewedFile, ReviewedTurn,
    Sign, Stretch,
};

use super::{authors, transcript};
use crate::ui::words;

/// How many places in a file are named.
const PLACES_NAMED: usize = 8;

/// The command that opens a turn's conversation.
pub(crate) fn command(dir: Option<&Path>, turn: &ReviewedTurn) -> Option<Vec<String>> {
    let place = turn.reading.place.as_ref()?;
    let flag = if matches!(place, Place::Checkpoint { .. }) { "--part" } else { "--all" };
    Some(transcript::command(dir, place, Some(flag)))
}

/// "2 commits, 1 session, 3 files".
fn extent(review: &Review) -> String {
    let counts = [
        words::count(review.commits.len(), "commit"),
        words::count(review.sessions.len(), "session"),
        words::count(review.files.len(), "file"),
    ];
    counts.join(", ")
}

/// What is on record of a commit.
fn standing(commit: &ReviewedCommit) -> String {
    match (&commit.missing[..], &commit.linked.share) {
        ([], None) if !commit.linked.checkpoints.is_empty() => "no record of its lines".into(),
        ([], None) => "no record".into(),
        ([], Some(share)) => authors::brief_share(share).unwrap_or("adds no lines".into()),
        (missing, _) => format!("checkpoint {} is not in this clone", words::some_of(missing, 3)),
    }
}

/// What became of a file, other than its name.
fn facts(file: &ReviewedFile) -> String {
    let count = |mark| {
        let lines = file.hunks.iter().flat_map(|hunk| &hunk.lines);
        lines.filter(|line| line.sign.mark() == mark).count()
    };
    let status = match file.status {
        FileStatus::Added => Some("new"),
        FileStatus::Deleted => Some("deleted"),
        FileStatus::Renamed => Some("renamed"),
        FileStatus::Submodule => Some("submodule"),
        FileStatus::Modified => None,
    };
    let facts = [
        status.map(str::to_owned),
        file.modes.map(|[old, new]| format!("mode {} to {}", old.octal(), new.octal())),
        file.is_whole.then(|| "binary".into()),
        file.is_incomplete.then(|| "its content is not in this clone".into()),
        (!file.hunks.is_empty()).then(|| format!("+{} -{}", count('+'), count('-'))),
    ];
    facts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

/// The hunks that are worth reading: the lines of a deleted file are not.
fn shown_hunks(file: &ReviewedFile) -> &[Hunk] {
    if file.status == FileStatus::Deleted { &[] } else { &file.hunks }
}

/// Says where a change that has no author comes from.
fn without_author(file: &ReviewedFile, hunk: Option<&Hunk>) -> String {
    let respaces = |hunk: &Hunk| hunk.lines.iter().any(|line| line.sign == Sign::Respaced);
    let what = if hunk.is_some_and(respaces) { "Adds only whitespace." } else { "Adds no lines." };
    let commits: Vec<_> = file.commits.iter().map(|id| format!("{id:.7}")).collect();
    match &commits[..] {
        [] => what.into(),
        commits => format!("{what} The file was changed in {}.", words::some_of(commits, 5)),
    }
}

/// Some stretches of one file that have the same author.
struct Credit<'a> {
    first: &'a Stretch,
    lines: u64,
    /// "line 3", "lines 3-5, 9" or "the whole file".
    places: String,
}

/// Groups stretches by their authors: turns in their order, then a person, then each doubt.
fn credits<'a>(file: &ReviewedFile, stretches: &'a [Stretch]) -> Vec<Credit<'a>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for stretch in stretches {
        let doubt = if let Author::Unknown(doubt) = &stretch.author { Some(doubt) } else { None };
        groups.entry((stretch.turn.unwrap_or(usize::MAX), doubt)).or_default().push(stretch);
    }
    let span = |one: &&Stretch| match one.count() {
        1 => one.lines.start().to_string(),
        _ => format!("{}-{}", one.lines.start(), one.lines.end()),
    };
    let credit = |group: Vec<&'a Stretch>| {
        let lines = group.iter().map(|one| one.count()).sum();
        let spans = words::some_of(&group.iter().map(span).collect::<Vec<_>>(), PLACES_NAMED);
        let places = match lines {
            _ if file.is_whole => "the whole file".into(),
            1 => format!("line {spans}"),
            _ => format!("lines {spans}"),
        };
        Credit { first: group[0], lines, places }
    };
    groups.into_values().map(credit).collect()
}

/// Names an author that is not an agent, with the reason if it is unknown.
fn other_author(author: &Author) -> String {
    match author {
        Author::Unknown(Doubt::NoRecord | Doubt::NoLineRecord(_)) => "unknown (no record)".into(),
        Author::Unknown(Doubt::Unsettled) => "unknown (the records do not settle it)".into(),
        Author::Unknown(Doubt::MissingCheckpoint(id)) => {
            format!("unknown (checkpoint {id} is not in this clone)")
        }
        Author::Human | Author::Agent(_) => "human".into(),
    }
}

/// The lines that no session explains: a heading for each kind of author, and their places.
fn unexplained(review: &Review) -> Vec<(String, Vec<(&ReviewedFile, String)>)> {
    let mut kinds = BTreeMap::<_, (u64, Vec<_>)>::new();
    for file in &review.files {
        for credit in credits(file, &file.stretches) {
            if credit.first.turn.is_none() {
                let (lines, places) = kinds.entry(other_author(&credit.first.author)).or_default();
                *lines += credit.lines;
                places.push((file, credit.places));
            }
        }
    }
    let head =
        |(kind, (lines, places))| (format!("{kind}: {}", words::count(lines, "line")), places);
    kinds.into_iter().map(head).collect()
}

/// The start of a turn's prompt, on one line.
fn excerpt(turn: &ReviewedTurn, width: usize) -> String {
    words::one_line(turn.reading.prompt.as_deref().unwrap_or(NO_PROMPT), width)
}

const NO_PROMPT: &str = "(no prompt is on record)";
