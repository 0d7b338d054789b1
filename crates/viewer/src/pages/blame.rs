//! Who wrote each line of a file, and why one of them is there.

use std::ffi::OsStr;
use std::num::NonZeroUsize;
use std::os::unix::ffi::OsStrExt as _;

use askama::Template;
use backtrail_git::ObjectId;
use backtrail_recorder::{BlamedLine, Error, Remark, Share, Why};
use backtrail_words as words;
use bstr::{BString, ByteSlice as _};

use super::controls::Pager;
use super::session::detail;
use super::{Answer, Failure, Visit, files};
use crate::html::{Highlighter, Html, Link};
use crate::parts::diff::{Layout, Lines, SplitPath, shortened};
use crate::parts::figures::share_bar;
use crate::parts::review::{explanation, kind_of};
use crate::parts::text::{Cutter, PROMPT};
use crate::parts::trails::{CommitChip, Lead, NO_PROMPT, Trails};
use crate::parts::view::git_time;

const LINES: usize = 2000;
const MAX_LINE_LENGTH: usize = 2000;
/// How many calls are named, if several can have made a line.
const MAX_CALLS: usize = 5;

/// Adjacent lines with one author and one commit.
struct Run {
    kind: &'static str,
    /// The prompt, or else the commit's subject.
    cause: String,
    facts: String,
    lines: Vec<(usize, Html)>,
}

#[derive(Template)]
#[template(path = "pages/blame.html")]
struct BlamePage {
    crumbs: Vec<(String, Link)>,
    name: String,
    commit: Option<ObjectId>,
    file: Link,
    share: Html,
    runs: Vec<Run>,
    chosen: usize,
    panel: Html,
    pager: Pager,
}

#[derive(Template)]
#[template(path = "pages/why.html")]
struct Panel {
    number: usize,
    kind: &'static str,
    verdict: String,
    prompt: Html,
    is_cut: bool,
    lead: Option<Lead>,
    /// What the agent said, with a heading for each.
    remarks: Vec<(&'static str, Html)>,
    calls_heading: &'static str,
    calls: Vec<String>,
    edit: Html,
    commit: Option<CommitChip>,
    /// The turns behind the commit, if none is known to have written the line.
    leads: Vec<Lead>,
}

/// The file that is asked for, which git must track, and which must lie in the work tree.
fn locate(visit: &Visit) -> Result<(Option<ObjectId>, BString), Failure> {
    let (commit, top) = (visit.commit("rev")?, visit.recorder.repo().work_tree());
    let path = visit.params.bytes("path").ok_or_else(|| Failure::malformed("it has no `path`"))?;
    if !files::tracked(visit, commit)?.iter().any(|tracked| tracked == path) {
        return Err(Failure::absent(format!("git tracks no file {}", path.as_bstr())));
    }
    // A link may have taken the place of a tracked folder.
    let (top, below) = (backtrail_fs::resolve_links(top), OsStr::from_bytes(path));
    let is_direct = |folder| backtrail_fs::resolve_links(folder) == folder;
    if commit.is_none() && !top.join(below).parent().is_some_and(is_direct) {
        return Err(Error::NoSuchFile { path: path.into(), commit }.into());
    }
    Ok((commit, path.into()))
}

pub(super) fn file(visit: &Visit) -> Result<Answer, Failure> {
    let (Visit { recorder, view, .. }, (commit, path)) = (visit, locate(visit)?);
    let (blame, file) = (recorder.blame(commit, &path)?, Link::blame(&path, commit));
    let chosen = visit.optional::<NonZeroUsize>("line")?.map(NonZeroUsize::get);
    let panel = chosen.map(|line| panel(visit, commit, &path, line)).transpose()?;
    let mut pager = match chosen {
        Some(line) => Pager::at(line.div_ceil(LINES), file.clone()),
        None => Pager::new(visit, "blame")?,
    };
    let lines = pager.take(LINES, (1..).zip(&blame.lines).skip(pager.skipped(LINES)));

    let name = path.to_str_lossy();
    let mut highlighter = Highlighter::new(&name, &view.ink);
    let mut code = |line: &BlamedLine| match blame.is_whole {
        true => Highlighter::new("", &view.ink).line("(This file is binary or very large.)"),
        false => highlighter.line(&shortened(&line.text, MAX_LINE_LENGTH)),
    };
    let mut runs = Vec::new();
    for run in lines.chunk_by(|(_, a), (_, b)| (&a.source, &a.author) == (&b.source, &b.author)) {
        let BlamedLine { author, source, .. } = run[0].1;
        let when = source.as_ref().map_or("not committed".into(), |it| view.ago(git_time(it.time)));
        let (cause, who) = match (author.turn(), source) {
            (Some(turn), _) => {
                let prompt = turn.prompt.as_ref().map_or(NO_PROMPT, |prompt| prompt.as_str());
                (words::one_line(prompt, 200), words::agent_name(&turn.agent).to_owned())
            }
            (None, Some(source)) => (source.subject.to_string(), source.author.to_string()),
            (None, None) => (explanation(author), "Work tree".into()),
        };
        let lines = run.iter().map(|(number, line)| (*number, code(line))).collect();
        runs.push(Run { kind: kind_of(author), cause, facts: format!("{who} · {when}"), lines });
    }
    let mut share = Share::default();
    blame.lines.iter().for_each(|line| share.add(line.author.kind(), 1));
    let page = BlamePage {
        crumbs: files::crumbs(&path, commit),
        name: SplitPath::of(&name).name,
        commit,
        file,
        share: share_bar(Some(share), false),
        runs,
        chosen: chosen.unwrap_or(0),
        panel: panel.unwrap_or_default(),
        pager,
    };
    Answer::page(&name, &page)
}

pub(super) fn line(visit: &Visit) -> Result<Answer, Failure> {
    let ((commit, path), number) = (locate(visit)?, visit.required("line")?);
    let back = Link::blame(&path, commit).with("line", number);
    detail(&path.to_str_lossy(), back, "The whole file", panel(visit, commit, &path, number)?)
}

fn panel(
    visit: &Visit,
    commit: Option<ObjectId>,
    path: &[u8],
    number: usize,
) -> Result<Html, Failure> {
    let Visit { recorder, index, view, .. } = visit;
    let (Why { line, cause, .. }, mut trails) =
        (recorder.why(commit, path, number)?, Trails::new(index));
    let (prompt, is_cut, remarks, calls_heading, calls, edit, leads) = Default::default();
    let mut panel = Panel {
        number,
        kind: kind_of(&line.author),
        verdict: explanation(&line.author),
        lead: line.author.turn().map(|turn| trails.of_writer(turn)).transpose()?.flatten(),
        commit: line.source.as_ref().map(|source| CommitChip {
            id: format!("{:.7}", source.commit),
            subject: source.subject.to_string(),
            link: Link::commit(source.commit),
        }),
        prompt,
        is_cut,
        remarks,
        calls_heading,
        calls,
        edit,
        leads,
    };
    let Some(cause) = cause else {
        if let Some(source) = &line.source {
            panel.leads = trails.behind(&recorder.linked_commit(source.commit)?.checkpoints)?;
        }
        return Ok(Html::of(&panel));
    };
    let mut cutter = Cutter::new(view);
    panel.prompt = cutter.prose(cause.turn.prompt.as_deref().unwrap_or(NO_PROMPT), PROMPT);
    panel.is_cut = cutter.has_cut;
    for (heading, remark) in
        [("Before it, the agent said", cause.before), ("Afterwards", cause.after)]
    {
        if let Some(Remark { text, reasoning }) = remark {
            let said = if text.trim().is_empty() { reasoning } else { text };
            panel.remarks.push((heading, cutter.prose(&words::cut(&said, 700), PROMPT)));
        }
    }
    panel.calls_heading = if cause.is_certain { "Made by" } else { "May have been made by" };
    for call in cause.calls.iter().take(MAX_CALLS) {
        let what = call.command.as_ref().map_or_else(|| call.tool.clone(), |it| words::folded(it));
        let by = call.subagent.as_ref().map(|it| format!(" (in the subagent “{}”)", it.task));
        panel.calls.push(words::cut(&what, 300) + &by.unwrap_or_default());
    }
    if let Some(edit) = cause.edit {
        let (path, most) = (&*path.to_str_lossy(), usize::MAX);
        let layout = Layout { view, path, most, is_numbered: false, credit: &|_| None };
        panel.edit = Html::of(&Lines::diff(&[edit.hunk], &layout));
    }
    Ok(Html::of(&panel))
}
