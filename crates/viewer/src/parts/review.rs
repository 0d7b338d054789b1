//! The change of one commit or of a range, with the prompt above each stretch of lines.

use askama::Template;
use backtrail_recorder::{
    Author, Doubt, FileStatus, RanCommand, Result, Review, ReviewedCommit, ReviewedFile,
    ReviewedTurn,
};
use backtrail_words as words;
use bstr::ByteSlice as _;

use super::diff::{self, Credit, FileDiff, Layout, Lines, SplitPath};
use super::figures::share_bar;
use super::text::{Cutter, Size};
use super::trails::{CommitChip, Lead, NO_PROMPT, Trails};
use super::view::{Reach, View};
use crate::html::{Html, Link};

const PROMPT: Size = Size { bytes: 600, lines: 8 };
/// How many lines of one file's change an excerpt has, and of all.
const FILE_LINES: usize = 400;
const PAGE_LINES: usize = 2000;
/// How many commands of a turn an excerpt lists.
const MAX_COMMANDS: usize = 50;

struct Prompt {
    text: Html,
    is_cut: bool,
    facts: String,
    link: Link,
    commands: Vec<(String, bool)>,
    /// "Ran 3 commands".
    ran: String,
    failed: usize,
}

#[derive(Template)]
#[template(path = "parts/review.html")]
pub(crate) struct ReviewSheet {
    pub(crate) title: String,
    pub(crate) facts: Vec<String>,
    /// What stands beside those, and what below.
    pub(crate) links: Html,
    pub(crate) details: Html,
    share: Html,
    warnings: Vec<String>,
    commits: Vec<(CommitChip, Html)>,
    prompts: Vec<Prompt>,
    /// The prompts of the commits that no added line goes back to.
    others: Vec<Lead>,
    files: Vec<FileDiff>,
    counts: (usize, usize),
}

impl ReviewSheet {
    /// `page` is where it is shown, and `trails` lead to its turns. A file has neither.
    pub(crate) fn new(
        view: &View,
        review: &Review,
        page: &Link,
        mut trails: Option<&mut Trails>,
    ) -> Result<Self> {
        let mut prompts = Vec::new();
        for turn in &review.turns {
            let lead = trails.as_mut().map(|trails| trails.of_writer(&turn.turn)).transpose()?;
            prompts.push(Prompt::of(view, turn, lead.flatten()));
        }
        let mut others = match trails {
            Some(trails) => {
                let ids = review.commits.iter().flat_map(|commit| &commit.linked.checkpoints);
                trails.behind(&ids.cloned().collect::<Vec<_>>())?
            }
            None => review
                .commits
                .iter()
                .flat_map(|it| &it.other_prompts)
                .map(|prompt| unlinked(prompt))
                .collect(),
        };
        others.retain(|it| !it.link.exists() || prompts.iter().all(|own| own.link != it.link));

        let (mut files, mut room) = (Vec::new(), view.limit(PAGE_LINES));
        for position in 0..review.files.len() {
            let mut shown = file(view, review, position, room);
            shown.whole = view.link(page.clone().with("file", position));
            room = room.saturating_sub(shown.lines.len());
            files.push(shown);
        }
        let counts =
            files.iter().fold((0, 0), |sum, it| (sum.0 + it.counts.0, sum.1 + it.counts.1));
        let commit = |ReviewedCommit { linked, .. }: &ReviewedCommit| {
            let (id, link) = (format!("{:.7}", linked.id), view.link(Link::commit(linked.id)));
            (CommitChip { id, subject: linked.subject(), link }, share_bar(linked.share, true))
        };
        let missing: Vec<_> = review.commits.iter().flat_map(|commit| &commit.missing).collect();
        let warning = (!missing.is_empty()).then(|| {
            let ids = words::some_of(&missing, 3);
            format!("This clone lacks the checkpoint {ids}. Try `backtrail fetch`.")
        });
        let facts = [(review.commits.len(), "commit"), (review.sessions.len(), "session")];
        Ok(Self {
            title: String::new(),
            facts: facts.map(|(number, noun)| words::count(number, noun)).into(),
            links: Html::default(),
            details: Html::default(),
            share: share_bar(Some(review.share).filter(|_| has_authors(review)), false),
            warnings: warning.into_iter().collect(),
            commits: review.commits.iter().map(commit).collect(),
            prompts,
            others,
            files,
            counts,
        })
    }

    /// Leaves out the list of commits, if the page is about the only one.
    pub(crate) fn drop_sole_commit(&mut self) {
        if self.commits.len() == 1 {
            self.commits.clear();
        }
    }
}

impl Prompt {
    fn of(view: &View, turn: &ReviewedTurn, lead: Option<Lead>) -> Self {
        let (mut cutter, agent) = (Cutter::new(view), words::agent_name(&turn.turn.agent));
        let session =
            || format!("{agent}, session {}", words::session(turn.turn.session_id.as_str()));
        let (place, link) =
            lead.map_or_else(|| (session(), Link::default()), |it| (it.place, it.link));
        let command = |ran: &RanCommand| {
            (words::cut(&words::folded(&ran.command), view.limit(300)), ran.failed)
        };
        Self {
            text: cutter.prose(turn.reading.prompt.as_deref().unwrap_or(NO_PROMPT), PROMPT),
            is_cut: cutter.has_cut,
            facts: format!("{place} · {}", words::count(turn.lines, "line")),
            link,
            commands: turn.commands.iter().take(view.limit(MAX_COMMANDS)).map(command).collect(),
            ran: format!("Ran {}", words::count(turn.commands.len(), "command")),
            failed: turn.commands.iter().filter(|ran| ran.failed).count(),
        }
    }
}

fn unlinked(prompt: &str) -> Lead {
    Lead { prompt: words::one_line(prompt, 400), place: String::new(), link: Link::default() }
}

/// Where nothing is known of any line, saying so at each would only be noise.
fn has_authors(review: &Review) -> bool {
    review.share.unknown < review.share.total()
}

/// Shows at most `room` lines of the file at a position.
pub(crate) fn file(view: &View, review: &Review, position: usize, room: usize) -> FileDiff {
    let file: &ReviewedFile = &review.files[position];
    let credit = |line: usize| {
        let stretch =
            file.stretches.get(file.stretches.partition_point(|it| *it.lines.end() < line))?;
        (stretch.lines.contains(&line) && has_authors(review)).then(|| match stretch.turn {
            Some(turn) => {
                let prompt = review.turns[turn].reading.prompt.as_deref().unwrap_or(NO_PROMPT);
                let text = words::one_line(&prompt[..prompt.floor_char_boundary(600)], 200);
                let link = Link::default().at(&format!("prompt-{}", turn + 1));
                Credit { kind: "agent", number: Some(turn + 1), text, link }
            }
            None => {
                let (kind, text) = (kind_of(&stretch.author), explanation(&stretch.author));
                Credit { kind, number: None, text, link: Link::default() }
            }
        })
    };
    let (path, is_gone) = (file.path.to_str_lossy(), file.status == FileStatus::Deleted);
    let is_dull = is_gone && view.reach == Reach::Excerpts;
    let most = if is_dull { 0 } else { room.min(view.limit(FILE_LINES)) };
    let layout = Layout { view, path: &path, most, is_numbered: true, credit: &credit };
    let notes = [
        file.modes.map(|[old, new]| format!("mode {} to {}", old.octal(), new.octal())),
        file.is_whole.then(|| "binary".into()),
        file.is_incomplete.then(|| "not in this clone".into()),
    ];
    let has_blame = !is_gone && file.status != FileStatus::Submodule;
    let blame = has_blame.then(|| Link::blame(&file.path, Some(review.tip)));
    FileDiff {
        id: format!("file-{position}"),
        path: SplitPath::of(&path),
        previous_path: file.previous_path.as_ref().map(ToString::to_string),
        status: file.status,
        counts: diff::counts(&file.hunks),
        notes: notes.into_iter().flatten().collect(),
        lines: Lines::diff(&file.hunks, &layout),
        whole: Link::default(),
        blame: view.link(blame.unwrap_or_default()),
    }
}

/// An author's class in the stylesheet.
pub(crate) fn kind_of(author: &Author) -> &'static str {
    match author {
        Author::Agent(_) => "agent",
        Author::Human => "human",
        Author::Unknown(_) => "unknown",
    }
}

/// Says who wrote a line, or why nobody knows.
pub(crate) fn explanation(author: &Author) -> String {
    match author {
        Author::Agent(turn) => format!("Written by {}", words::agent_name(&turn.agent)),
        Author::Human => "Written by a person".into(),
        Author::Unknown(Doubt::NoRecord) => "Written while nothing was recorded".into(),
        Author::Unknown(Doubt::NoLineRecord(_)) => {
            "Entire’s checkpoints do not say who wrote which line".into()
        }
        Author::Unknown(Doubt::MissingCheckpoint(id)) => {
            format!("Checkpoint {id} is not in this clone")
        }
        Author::Unknown(Doubt::Unsettled) => "The records do not settle who wrote this".into(),
    }
}
