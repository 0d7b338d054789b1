//! Reads the turns of a session a page at a time, and sets each beside what it changed.

use std::collections::HashMap;
use std::ops::ControlFlow;

use askama::Template;
use backtrail_git::ObjectId;
use backtrail_recorder::{
    ChangedFile, CommitLink, FileStatus, Recorder, Result, SessionSubagents, SessionTurn,
    TurnChanges, TurnImages,
};
use backtrail_search::{Outline, Session, Turn};
use backtrail_transcript::{Message, ToolCall, ToolKind};
use backtrail_words as words;
use jiff::Timestamp;

use super::diff::{FileDiff, Layout, Lines, SplitPath};
use super::thread::{Thread, weight};
use super::titles::title;
use super::trails::{CommitChip, loose_commits};
use super::view::{Reach, View, duration};
use crate::html::{Html, Link};

/// About how many bytes of messages one page has.
pub(crate) const PAGE_WEIGHT: usize = 200 << 10;
/// How many lines of one file's change an excerpt has, and of one turn's.
const FILE_LINES: usize = 60;
const TURN_LINES: usize = 180;
/// Subagents of subagents are exported this deep.
const MAX_DEPTH: usize = 8;

/// Names the messages of a turn, or those of a subagent in it.
#[derive(Clone, Copy)]
pub(crate) struct Address<'a> {
    pub(crate) session: &'a str,
    pub(crate) turn: &'a Turn,
    /// The id of the call that started the subagent.
    pub(crate) subagent: Option<&'a str>,
}

impl Address<'_> {
    pub(crate) fn link(&self, page: &'static str) -> Link {
        let link = Link::to(page).with("id", self.session).with("turn", self.turn.number);
        link.with_some("call", self.subagent)
    }

    /// The id of the element that shows the message at a position.
    pub(crate) fn id(&self, at: usize) -> String {
        let call = self.subagent.unwrap_or_default().chars().filter(char::is_ascii_alphanumeric);
        format!("m{}{}-{at}", self.turn.number, call.collect::<String>())
    }
}

/// Some messages in a row.
#[derive(Default)]
pub(crate) struct Window {
    /// The position of the first.
    pub(crate) from: usize,
    pub(crate) messages: Vec<Message>,
    pub(crate) weight: usize,
    /// The position of the next, if there is one.
    pub(crate) next: Option<usize>,
    next_time: Option<Timestamp>,
    next_line: u64,
    /// The position of one that is to be unfolded.
    pub(crate) focus: Option<usize>,
}

pub(crate) struct Turns<'a> {
    recorder: &'a Recorder,
    view: &'a View,
    pub(crate) session: &'a Session,
    pub(crate) outline: &'a Outline,
    subagents: SessionSubagents<'a>,
    changes: TurnChanges<'a>,
    /// The last turn that led to each commit, which has its marker.
    last_turns: HashMap<ObjectId, u32>,
    /// Those of a session that has no turns.
    pub(crate) loose_commits: Vec<CommitLink>,
    /// What the ids of its elements begin with, to tell it from other sessions in one file.
    pub(crate) prefix: String,
}

#[derive(Template)]
#[template(path = "parts/turn.html")]
struct TurnSection {
    number: u32,
    from: usize,
    link: Link,
    facts: Vec<String>,
    id: String,
    later_commits: Vec<CommitChip>,
    thread: Html,
    notes: Vec<String>,
    changes: Html,
}

#[derive(Template)]
#[template(path = "parts/changes.html")]
struct ChangesSection {
    label: &'static str,
    counts: (usize, usize),
    files: Vec<Html>,
    notes: Vec<String>,
}

/// A subagent's conversation, or a part of it, or only the way there.
#[derive(Template)]
#[template(path = "parts/subagent.html")]
struct SubagentSection {
    id: String,
    thread: Html,
    next_id: String,
    next: Link,
}

impl<'a> Turns<'a> {
    pub(crate) fn new(
        recorder: &'a Recorder,
        view: &'a View,
        session: &'a Session,
        outline: &'a Outline,
    ) -> Result<Self> {
        let (changes, mut last_turns) = (recorder.turn_changes(session, outline)?, HashMap::new());
        for turn in &outline.turns {
            last_turns.extend(changes.commits_of(turn).iter().map(|it| (it.id, turn.number)));
        }
        let subagents = recorder.subagents_of(session, outline);
        let (prefix, loose_commits) = (String::new(), loose_commits(recorder, outline)?);
        Ok(Self {
            recorder,
            view,
            session,
            outline,
            subagents,
            changes,
            last_turns,
            loose_commits,
            prefix,
        })
    }

    pub(crate) fn address<'t>(&self, turn: &'t Turn, subagent: Option<&'t str>) -> Address<'t>
    where
        'a: 't,
    {
        Address { session: &self.session.id, turn, subagent }
    }

    pub(crate) fn title(&self) -> String {
        title(self.session, self.outline, self.loose_commits.first())
    }

    /// The link to a turn: its page, or in a file its element.
    pub(crate) fn link(&self, turn: &Turn) -> Link {
        match self.view.reach {
            Reach::File => Link::default().at(&self.id(turn)),
            _ => Link::turn(&self.session.id, turn.number),
        }
    }

    fn id(&self, turn: &Turn) -> String {
        format!("{}turn-{}", self.prefix, turn.number)
    }

    /// The commits whose markers are in a turn.
    pub(crate) fn commits_in(&self, turn: &Turn) -> Vec<CommitLink> {
        let mut commits = self.changes.commits_of(turn);
        commits.retain(|commit| self.last_turns[&commit.id] == turn.number);
        commits
    }

    /// Reads from the message at `from` on, until they weigh more than `room`.
    pub(crate) fn window(&mut self, address: Address, from: usize, room: usize) -> Result<Window> {
        let mut window = Window { from, ..Window::default() };
        self.read(address, |at, message| {
            if window.weight > room {
                (window.next, window.next_time) = (Some(at), message.timestamp);
                window.next_line = message.line;
                return ControlFlow::Break(());
            }
            if at >= from {
                window.weight += weight(&message);
                window.messages.push(message);
            }
            ControlFlow::Continue(())
        })?;
        Ok(window)
    }

    /// Finds the first message from some time on, or else the last. It also gives the position at
    /// which a page should begin, to have that one and a little of what led to it.
    pub(crate) fn locate(&mut self, turn: &Turn, time: Timestamp) -> Result<(usize, usize)> {
        let mut weights = Vec::new();
        self.read(self.address(turn, None), |_, message| {
            weights.push(weight(&message));
            let is_found = message.timestamp.is_some_and(|said| said >= time);
            if is_found { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        let (found, mut sum) = (weights.len().saturating_sub(1), 0);
        let too_far = weights[..found].iter().rposition(|weight| {
            sum += weight;
            sum > PAGE_WEIGHT / 2
        });
        Ok((found, too_far.map_or(0, |at| at + 1)))
    }

    /// Shows some of a turn. Its changes come after its last message.
    pub(crate) fn turn(&mut self, turn: &Turn, window: &Window) -> Result<Html> {
        let (view, address) = (self.view, self.address(turn, None));
        let (images, is_last) = (self.images(turn, window)?, window.next.is_none());
        let end = window.messages.last().and_then(|it| it.timestamp);
        let thread = self.thread(address, window, &images, self.commits_in(turn), 0)?;

        let mut facts = Vec::from_iter(turn.timestamp.map(|time| view.moment(time)));
        facts.extend(duration(turn.timestamp, end).filter(|_| is_last));
        let mut notes = Vec::new();
        notes.extend(turn.place.is_none().then(|| "It was shared without its transcript.".into()));
        if images.left_out > 0 {
            notes.push(format!("Too large to show: {}.", words::count(images.left_out, "image")));
        }
        let mut later_commits = self.changes.commits_of(turn);
        later_commits.retain(|commit| self.last_turns[&commit.id] != turn.number);
        Ok(Html::of(&TurnSection {
            number: turn.number,
            from: window.from,
            id: self.id(turn),
            link: self.link(turn),
            facts,
            later_commits: later_commits.iter().map(|it| CommitChip::of(view, it)).collect(),
            thread,
            notes,
            changes: if is_last { self.changes(turn, None)? } else { Html::default() },
        }))
    }

    /// Shows messages with no turn around them.
    pub(crate) fn messages(&mut self, address: Address, window: &Window) -> Result<Html> {
        let images = match address.subagent {
            None => self.images(address.turn, window)?,
            Some(_) => TurnImages::default(),
        };
        self.thread(address, window, &images, Vec::new(), 0)
    }

    /// Shows some of a subagent's conversation, with the way to the rest.
    pub(crate) fn subagent(&mut self, address: Address, window: &Window) -> Result<Html> {
        let thread = self.messages(address, window)?;
        Ok(self.subagent_section(address, window, thread))
    }

    /// Shows what a turn changed, or `only` the file at a position of that.
    pub(crate) fn changes(&mut self, turn: &Turn, only: Option<usize>) -> Result<Html> {
        let changes = self.changes.of(turn)?;
        let mut notes = Vec::new();
        if changes.files_left_out > 0 {
            notes.push(format!("And {}.", words::count(changes.files_left_out, "more file")));
        }
        if changes.is_partial {
            notes.push(
                "Some may be missing: the turn has not ended, or its record has gaps.".into(),
            );
        }
        let Some(source) = changes.source.filter(|_| !changes.files.is_empty()) else {
            return Ok(Html::default());
        };
        let (mut files, mut counts, mut room) = (Vec::new(), (0, 0), self.view.limit(TURN_LINES));
        let listed = changes.files.iter().enumerate();
        for (position, file) in listed.filter(|(at, _)| only.is_none_or(|only| only == *at)) {
            let shown = self.file(turn, position, file, room);
            room = room.saturating_sub(shown.lines.len());
            counts = (counts.0 + file.added, counts.1 + file.removed);
            files.push(Html::of(&shown));
        }
        Ok(Html::of(&ChangesSection { label: source.label(), counts, files, notes }))
    }

    fn file(&self, turn: &Turn, position: usize, file: &ChangedFile, room: usize) -> FileDiff {
        let (view, path, id) = (self.view, &*file.path, format!("d{}-{position}", turn.number));
        let most = room.min(view.limit(FILE_LINES));
        let mut notes = Vec::from_iter(file.omission.map(|why| why.label().to_owned()));
        if file.lines_left_out > 0 {
            notes.push(format!("without its last {}", words::count(file.lines_left_out, "line")));
        }
        let layout = Layout { view, path, most, is_numbered: true, credit: &|_| None };
        let has_blame = file.commit.is_some() && file.status != FileStatus::Deleted;
        let blame = has_blame.then(|| Link::blame(path.as_bytes(), file.commit));
        FileDiff {
            path: SplitPath::of(path),
            previous_path: file.previous_path.clone(),
            status: file.status,
            counts: (file.added, file.removed),
            notes,
            lines: Lines::diff(&file.hunks, &layout),
            whole: view.link(self.address(turn, None).link("changes").with("file", position)),
            blame: view.link(blame.unwrap_or_default()),
            id,
        }
    }

    fn thread(
        &mut self,
        address: Address,
        window: &Window,
        images: &TurnImages,
        commits: Vec<CommitLink>,
        depth: usize,
    ) -> Result<Html> {
        let agent = backtrail_agents::by_name(&self.session.agent);
        let mut thread = Thread::new(self.view, agent, address, images, commits);
        for (at, message) in (window.from..).zip(&window.messages) {
            let subagents =
                message.tool_calls.iter().map(|call| self.delegate(address, call, depth));
            let subagents = subagents.collect::<Result<Vec<_>>>()?;
            thread.add(at, message, &subagents, window.focus == Some(at));
        }
        // A commit that no call here has made is marked on the page whose time it falls in.
        let start = window.messages.first().and_then(|it| it.timestamp).filter(|_| window.from > 0);
        let [start, end] = [start, window.next_time].map(|time| time.map(Timestamp::as_second));
        Ok(thread.finish(|commit| {
            let time = Some(commit.time.as_second());
            time >= start && (window.next.is_none() || time < end)
        }))
    }

    /// What stands for the subagent of a call: a link, or in a file its whole conversation.
    fn delegate(&mut self, parent: Address, call: &ToolCall, depth: usize) -> Result<Html> {
        let address = Address { subagent: Some(&call.id), ..parent };
        if call.kind != ToolKind::Task || depth >= MAX_DEPTH {
            return Ok(Html::default());
        }
        if self.view.reach != Reach::File {
            let unread = Window { next: Some(0), ..Window::default() };
            return Ok(self.subagent_section(address, &unread, Html::default()));
        }
        let window = self.window(address, 0, usize::MAX)?;
        let thread =
            self.thread(address, &window, &TurnImages::default(), Vec::new(), depth + 1)?;
        Ok(self.subagent_section(address, &window, thread))
    }

    fn subagent_section(&self, address: Address, window: &Window, thread: Html) -> Html {
        let id = |at| format!("{}-part", address.id(at));
        let next = window.next.map(|at| address.link("subagent").with("from", at));
        let (next_id, next) = (window.next.map(id).unwrap_or_default(), next.unwrap_or_default());
        Html::of(&SubagentSection { id: id(window.from), thread, next_id, next })
    }

    /// Finds a turn's images, as far as some of its messages need them.
    fn images(&self, turn: &Turn, window: &Window) -> Result<TurnImages> {
        let at = SessionTurn { session: self.session, outline: self.outline, turn };
        let last_line = window.next.map_or(u64::MAX, |_| window.next_line);
        self.recorder.turn_images_until(at, last_line)
    }

    fn read(
        &mut self,
        address: Address,
        mut each: impl FnMut(usize, Message) -> ControlFlow<()>,
    ) -> Result<()> {
        let (session, outline, turn, mut count) = (self.session, self.outline, address.turn, 0);
        let mut each = |message| {
            count += 1;
            Ok(each(count - 1, message))
        };
        match address.subagent {
            Some(call) => self.subagents.read(turn, call, &mut each).map(drop),
            None => {
                self.recorder.read_session_turn(SessionTurn { session, outline, turn }, &mut each)
            }
        }
    }
}
