//! Choosing among the files that git tracks.

use std::collections::{BTreeMap, HashSet};

use askama::Template;
use backtrail_git::ObjectId;
use backtrail_words as words;
use bstr::{BString, ByteSlice as _};

use super::controls::Pager;
use super::{Answer, Failure, Visit};
use crate::html::Link;
use crate::parts::diff::SplitPath;

const ROWS: usize = 300;
/// How many of the files that the last commits changed are offered.
const RECENT: usize = 8;

struct Row {
    path: SplitPath,
    link: Link,
    /// For a folder, what it holds.
    files: Option<String>,
}

#[derive(Template)]
#[template(path = "pages/files.html")]
struct FilesPage {
    crumbs: Vec<(String, Link)>,
    commit: Option<ObjectId>,
    text: String,
    /// Each list with its heading.
    lists: Vec<(&'static str, Vec<Row>)>,
    pager: Pager,
}

/// Lists the files of a commit, or else those in git's index.
pub(super) fn tracked(visit: &Visit, commit: Option<ObjectId>) -> Result<Vec<BString>, Failure> {
    let git = visit.recorder.repo().git();
    let listing = match commit {
        Some(id) => git.args(["ls-tree", "-r", "-z", &id.to_string()]).run()?,
        None => git.args(["ls-files", "--stage", "-z"]).run()?,
    };
    let entries = listing.split_str("\0").filter(|entry| !entry.starts_with(b"160000"));
    let mut paths: Vec<BString> =
        entries.filter_map(|it| Some(it.split_once_str("\t")?.1.into())).collect();
    // A file with a conflict is there several times.
    paths.dedup();
    Ok(paths)
}

/// The name and the link of the top, and of each folder in a path that a slash follows.
pub(super) fn crumbs(path: &[u8], commit: Option<ObjectId>) -> Vec<(String, Link)> {
    let (mut crumbs, mut start) = (vec![("Files".into(), folder_link(b"", commit))], 0);
    for end in path.find_iter("/") {
        crumbs.push((path[start..end].to_str_lossy().into(), folder_link(&path[..=end], commit)));
        start = end + 1;
    }
    crumbs
}

fn folder_link(folder: &[u8], commit: Option<ObjectId>) -> Link {
    let link = Link::to("files").with_some("rev", commit);
    if folder.is_empty() { link } else { link.with_bytes("in", folder) }
}

pub(super) fn list(visit: &Visit) -> Result<Answer, Failure> {
    let (commit, text) = (visit.commit("rev")?, visit.text("q"));
    let (paths, folder) = (tracked(visit, commit)?, visit.params.bytes("in").unwrap_or_default());
    let file = |path: &[u8], shown: &[u8]| Row {
        path: SplitPath::of(&shown.to_str_lossy()),
        link: Link::blame(path, commit),
        files: None,
    };
    let (mut pager, mut lists) = (Pager::new(visit, "files")?, Vec::new());
    let skipped = pager.skipped(ROWS);
    if !text.trim().is_empty() {
        let found = matching(&paths, &text).into_iter().skip(skipped);
        lists.push(("Files that fit", pager.take(ROWS, found.map(|path| file(path, path)))));
    } else {
        if folder.is_empty() && skipped == 0 && paths.len() > RECENT {
            let recent = recent(visit, commit, &paths)?;
            lists.push(("Changed lately", recent.iter().map(|path| file(path, path)).collect()));
        }
        let (mut folders, mut files) = (BTreeMap::<_, usize>::new(), Vec::new());
        for (path, below) in paths.iter().filter_map(|it| Some((it, it.strip_prefix(folder)?))) {
            match below.split_once_str("/") {
                Some((name, _)) => *folders.entry(name).or_default() += 1,
                None => files.push(file(path, below)),
            }
        }
        let folders = folders.into_iter().map(|(name, count)| Row {
            path: SplitPath::of(&name.to_str_lossy()),
            link: folder_link(&[folder, name, b"/"].concat(), commit),
            files: Some(words::count(count, "file")),
        });
        lists.push(("In this folder", pager.take(ROWS, folders.chain(files).skip(skipped))));
    }
    lists.retain(|(_, rows)| !rows.is_empty());
    Answer::page("Files", &FilesPage { crumbs: crumbs(folder, commit), commit, text, lists, pager })
}

/// The paths that hold every word. Those with one in their last part come first.
fn matching<'a>(paths: &'a [BString], text: &str) -> Vec<&'a BString> {
    let text = text.to_lowercase();
    let rank = |path: &'a BString| {
        let lowered = path.to_lowercase();
        let name = lowered.rsplit_str("/").next().unwrap_or_default();
        let is_in_name = text.split_whitespace().any(|word| name.contains_str(word));
        let fits = text.split_whitespace().all(|word| lowered.contains_str(word));
        fits.then_some((!is_in_name, path.len(), path))
    };
    let mut found: Vec<_> = paths.iter().filter_map(rank).collect();
    found.sort_unstable();
    found.into_iter().map(|(.., path)| path).collect()
}

fn recent(
    visit: &Visit,
    commit: Option<ObjectId>,
    paths: &[BString],
) -> Result<Vec<BString>, Failure> {
    let Some(tip) = commit.or(visit.recorder.head().commit) else { return Ok(Vec::new()) };
    let args =
        ["log", "-20", "--format=", "--name-only", "--no-renames", "--no-show-signature", "-z"];
    let listing = visit.recorder.repo().git().args(args).args([&tip.to_string(), "--"]).run()?;
    let mut unseen: HashSet<&[u8]> = paths.iter().map(|path| path.as_slice()).collect();
    let changed = listing.split_str("\0").filter(|path| unseen.remove(path));
    Ok(changed.take(RECENT).map(BString::from).collect())
}
