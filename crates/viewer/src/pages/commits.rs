//! The history, one commit, and a range of them.

use askama::Template;
use backtrail_checkpoint::PersistentStore as _;
use backtrail_checkpoint::record::Summary;
use backtrail_checkpoint::trailer;
use backtrail_git::ObjectId;
use backtrail_recorder::{LinkedCommit, Review};
use backtrail_words as words;
use bstr::ByteSlice as _;

use super::controls::{Pager, ROWS, Select};
use super::session::detail;
use super::{Answer, Failure, Visit};
use crate::html::{Html, Link};
use crate::parts::figures::share_bar;
use crate::parts::review::{self, ReviewSheet};
use crate::parts::trails::{Lead, Trails};
use crate::parts::view::{Reach, View, git_time};

/// How many prompts are listed below a commit.
const PROMPTS_SHOWN: usize = 2;
/// How many branches can be chosen from, those with the latest commits.
const MAX_BRANCHES: usize = 200;

struct Row {
    id: String,
    subject: String,
    link: Link,
    author: String,
    day: String,
    time: String,
    share: Html,
    leads: Vec<Lead>,
    more_leads: Option<String>,
}

#[derive(Template)]
#[template(path = "pages/commits.html")]
struct CommitsPage {
    branch: Select,
    /// What to offer as the two ends of a review.
    branches: Vec<String>,
    head: String,
    rows: Vec<Row>,
    pager: Pager,
}

#[derive(Template)]
#[template(path = "pages/commit.html")]
enum CommitPart {
    #[template(block = "links")]
    Links { id: ObjectId, parents: Vec<(String, Link)>, files: Link },
    #[template(block = "details")]
    Details { body: String, summaries: Vec<Summary> },
}

impl CommitsPage {
    fn days(&self) -> impl Iterator<Item = &[Row]> {
        self.rows.chunk_by(|one, next| one.day == next.day)
    }
}

pub(super) fn list(visit: &Visit) -> Result<Answer, Failure> {
    let Visit { recorder, index, view, .. } = visit;
    let (mut pager, mut ids) = (Pager::new(visit, "commits")?, Vec::new());
    if let Some(tip) = visit.commit("rev")?.or(recorder.head().commit) {
        let window = [format!("--skip={}", pager.skipped(ROWS)), format!("-{}", ROWS + 1)];
        let git = recorder.repo().git().arg("rev-list").args(window);
        let listing = git.args([&tip.to_string(), "--"]).run()?;
        ids = listing.lines().map(ObjectId::from_hex).collect::<Result<_, _>>()?;
    }
    let (mut trails, mut rows) = (Trails::new(index), Vec::new());
    for commit in recorder.linked_commits(pager.take(ROWS, ids.into_iter())) {
        let commit = commit?;
        let (mut leads, time) = (trails.behind(&commit.checkpoints)?, git_time(commit.commit.time));
        let more_leads = leads.len().checked_sub(PROMPTS_SHOWN).filter(|more| *more > 0);
        leads.truncate(PROMPTS_SHOWN);
        rows.push(Row {
            id: format!("{:.7}", commit.id),
            subject: commit.subject(),
            link: Link::commit(commit.id),
            author: author_of(&commit),
            day: view.day(time),
            time: view.clock(time),
            share: share_bar(commit.share, true),
            leads,
            more_leads: more_leads.map(|more| words::count(more, "more prompt")),
        });
    }
    let (branches, head) = (branches(visit)?, recorder.head().branch.as_deref().unwrap_or("HEAD"));
    let others = branches.iter().filter(|it| *it != head).map(|it| (&**it, &**it));
    let branch = Select::new(visit, "rev", head, others);
    let head = visit.optional("rev")?.unwrap_or_else(|| head.to_owned());
    Answer::page("Commits", &CommitsPage { branch, branches, head, rows, pager })
}

fn branches(visit: &Visit) -> Result<Vec<String>, Failure> {
    let args = ["for-each-ref", "--sort=-committerdate", "--format=%(refname:lstrip=2)"];
    let listing =
        visit.recorder.repo().git().args(args).args(["refs/heads", "refs/remotes"]).run()?;
    let is_code = |name: &&[u8]| !name.starts_with(b"entire/") && !name.contains_str("/entire/");
    let names = listing.lines().filter(is_code).filter(|name| !name.ends_with(b"/HEAD"));
    Ok(names.take(MAX_BRANCHES).map(|name| name.to_str_lossy().into()).collect())
}

fn author_of(commit: &LinkedCommit) -> String {
    let signature = commit.commit.author.to_str_lossy();
    signature.rsplit_once(" <").map_or(&*signature, |(name, _)| name).into()
}

pub(super) fn one(visit: &Visit) -> Result<Answer, Failure> {
    let Visit { recorder, view, .. } = visit;
    let id = visit.commit("id")?.ok_or_else(|| Failure::malformed("it has no `id`"))?;
    let (commit, page) = (recorder.linked_commit(id)?, Link::commit(id));
    let review = recorder.review_one(&commit)?;
    if let Some(answer) = one_file(visit, &review, &page, &commit.subject())? {
        return Ok(answer);
    }
    let mut summaries = Vec::new();
    for id in &commit.checkpoints {
        let checkpoint = recorder.checkpoints().read(id)?;
        let sessions = checkpoint.iter().flat_map(|checkpoint| checkpoint.sessions());
        summaries.extend(sessions.filter_map(|session| session.record.summary.clone()));
    }
    let message = commit.commit.message.to_str_lossy();
    let is_ours = |line: &&str| !trailer::ids(format!("Subject\n\n{line}").as_bytes()).is_empty();
    let body: Vec<_> = message.trim().lines().skip(1).filter(|line| !is_ours(line)).collect();
    let parent = |id: &ObjectId| (format!("{id:.7}"), Link::commit(*id));
    let mut sheet = ReviewSheet::new(view, &review, &page, Some(&mut Trails::new(visit.index)))?;
    sheet.drop_sole_commit();
    sheet.title = commit.subject();
    sheet.facts = vec![author_of(&commit), view.moment(git_time(commit.commit.time))];
    let parents = commit.commit.parents.iter().map(parent).collect();
    let (files, body) = (Link::to("files").with("rev", id), body.join("\n").trim().into());
    sheet.links = Html::of(&CommitPart::Links { id, parents, files });
    sheet.details = Html::of(&CommitPart::Details { body, summaries });
    Answer::page(&commit.subject(), &sheet)
}

pub(super) fn range(visit: &Visit) -> Result<Answer, Failure> {
    let base = visit.commit("base")?.ok_or_else(|| Failure::malformed("it has no `base`"))?;
    let head = visit.commit("head")?.map_or("HEAD".into(), |id| id.to_string());
    let review = visit.recorder.review(&format!("{base}..{head}"), &mut |_, _| {})?;
    let name = visit.optional("head")?.unwrap_or_else(|| "HEAD".to_owned());
    let title = format!("What {name} adds to {}", visit.text("base"));
    // The positions of the files hold only for these two commits.
    let page = Link::to("review").with("base", base).with("head", review.tip);
    if let Some(answer) = one_file(visit, &review, &page, &title)? {
        return Ok(answer);
    }
    let mut trails = Trails::new(visit.index);
    let mut sheet = ReviewSheet::new(&visit.view, &review, &page, Some(&mut trails))?;
    sheet.title.clone_from(&title);
    Answer::page(&title, &sheet)
}

/// The whole change of one file, if that is what is asked for.
fn one_file(
    visit: &Visit,
    review: &Review,
    page: &Link,
    title: &str,
) -> Result<Option<Answer>, Failure> {
    let Some(position) = visit.optional::<usize>("file")? else { return Ok(None) };
    if position >= review.files.len() {
        return Err(Failure::absent("there is no such file in this change"));
    }
    let view = View::new(Reach::Whole, &visit.view.zone);
    let file = review::file(&view, review, position, usize::MAX);
    detail(title, page.clone(), "All files", Html::of(&file)).map(Some)
}
