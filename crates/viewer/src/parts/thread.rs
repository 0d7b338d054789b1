//! Lays out a run of messages: words in the open, and the work between them folded.

use std::mem;

use askama::Template;
use backtrail_agents::Agent;
use backtrail_recorder::{CommitLink, TurnImages};
use backtrail_transcript::{Message, MessageKind, ToolCall, ToolKind};
use backtrail_words as words;
use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;

use super::call::Call;
use super::text::{Cutter, FOLDED, PROMPT, REPLY};
use super::trails::CommitChip;
use super::turn::Address;
use super::view::{Reach, View};
use crate::html::{Html, Link};

/// A longer run of steps is folded as a whole.
const MAX_OPEN_STEPS: usize = 6;
/// How many calls of one message an excerpt has.
const MAX_CALLS: usize = 100;

#[derive(Template)]
#[template(path = "parts/block.html")]
enum Block<'a> {
    #[template(block = "words")]
    Words { class: &'a str, id: &'a str, body: Html, images: Html, whole: Link, is_found: bool },
    #[template(block = "aside")]
    Aside { label: &'a str, id: &'a str, gist: String, body: Html, whole: Link, is_open: bool },
    #[template(block = "notice")]
    Notice { class: &'a str, text: String },
    #[template(block = "work")]
    Work { steps: Html, summary: Option<String>, tools: String, failed: usize, is_open: bool },
    #[template(block = "commit")]
    Commit { commit: CommitChip, time: String },
    #[template(block = "images")]
    Images { images: Vec<(String, Link)> },
    #[template(block = "more")]
    More { id: &'a str, whole: Link, label: String },
}

/// Steps that no words have come between.
#[derive(Default)]
struct Work {
    steps: Html,
    count: usize,
    /// Each tool with its number of calls, in the order of first use.
    tools: Vec<(String, usize)>,
    failed: usize,
    is_open: bool,
}

pub(super) struct Thread<'a> {
    view: &'a View,
    agent: Option<&'a dyn Agent>,
    address: Address<'a>,
    images: &'a TurnImages,
    /// Those that have no marker yet.
    commits: Vec<CommitLink>,
    html: Html,
    work: Work,
}

impl<'a> Thread<'a> {
    pub(super) fn new(
        view: &'a View,
        agent: Option<&'a dyn Agent>,
        address: Address<'a>,
        images: &'a TurnImages,
        commits: Vec<CommitLink>,
    ) -> Self {
        let (html, work) = Default::default();
        Self { view, agent, address, images, commits, html, work }
    }

    /// Adds the message at a position of the thread. `subagents` has one entry for each call.
    pub(super) fn add(&mut self, at: usize, message: &Message, subagents: &[Html], is_open: bool) {
        let (id, text) = (self.address.id(at), message.text.trim());
        let whole = self.view.link(self.address.link("message").with("at", at));
        if !message.reasoning.trim().is_empty() {
            let id = format!("{id}-thought");
            self.add_aside("Thinking", &id, &message.reasoning, &whole, is_open);
        }
        match message.kind {
            MessageKind::Withheld => self.add_notice("", "Recording was paused here."),
            MessageKind::Interruption => self.add_notice("", "Interrupted"),
            MessageKind::Error => self.add_notice("bad", text),
            MessageKind::Prompt => self.add_words("prompt", &id, text, &whole, is_open),
            _ if text.is_empty() => {}
            MessageKind::Reply => self.add_words("reply", &id, text, &whole, is_open),
            MessageKind::Command => self.add_words("command", &id, text, &whole, is_open),
            kind => self.add_aside(label_of(kind), &id, text, &whole, is_open),
        }
        let most = self.view.limit(MAX_CALLS);
        let calls = message.tool_calls.iter().zip(subagents).enumerate();
        for (position, (call, subagent)) in calls.take(most) {
            let id = format!("{id}-{position}");
            let mut shown = Call::new(self.view, self.agent, call, id, message.timestamp);
            (shown.whole, shown.is_open) = (whole.clone(), is_open);
            (shown.images, shown.subagent) = (self.images(Some(&call.id)), subagent.clone());
            self.add_step(&Html::of(&shown), is_open);
            self.work.count_call(call);
            let made = self.commits.extract_if(.., |commit| has_made(message, call, commit));
            made.collect::<Vec<_>>().iter().for_each(|commit| self.add_commit(commit));
        }
        if let more @ 1.. = message.tool_calls.len().saturating_sub(most) {
            let label = format!("Show {}", words::count(more, "more call"));
            self.add_block(&Block::More { id: &format!("{id}-more"), whole, label });
        }
    }

    /// Marks the remaining commits that `is_due` picks.
    pub(super) fn finish(mut self, is_due: impl Fn(&CommitLink) -> bool) -> Html {
        self.end_work();
        let due = mem::take(&mut self.commits).into_iter().filter(is_due);
        due.for_each(|commit| self.add_commit(&commit));
        self.html
    }

    fn add_words(&mut self, class: &str, id: &str, text: &str, whole: &Link, is_found: bool) {
        let mut cutter = Cutter::new(self.view);
        let body = cutter.prose(text, if class == "reply" { REPLY } else { PROMPT });
        let images = if class == "prompt" { self.images(None) } else { Html::default() };
        let whole = if cutter.has_cut { whole.clone() } else { Link::default() };
        self.add_block(&Block::Words { class, id, body, images, whole, is_found });
    }

    fn add_aside(&mut self, label: &str, id: &str, text: &str, whole: &Link, is_open: bool) {
        let mut cutter = Cutter::new(self.view);
        let body = cutter.prose(text, FOLDED);
        let gist = words::one_line(&text[..text.floor_char_boundary(400)].replace("**", ""), 160);
        let whole = if cutter.has_cut { whole.clone() } else { Link::default() };
        self.add_step(&Html::of(&Block::Aside { label, id, gist, body, whole, is_open }), is_open);
    }

    fn add_notice(&mut self, class: &str, text: &str) {
        self.add_block(&Block::Notice { class, text: words::cut(text, self.view.limit(1000)) });
    }

    fn add_commit(&mut self, commit: &CommitLink) {
        let time = self.view.clock(commit.time);
        self.add_block(&Block::Commit { commit: CommitChip::of(self.view, commit), time });
    }

    fn add_block(&mut self, block: &Block) {
        self.end_work();
        self.html.push(&Html::of(block));
    }

    fn add_step(&mut self, step: &Html, is_open: bool) {
        self.work.steps.push(step);
        self.work.count += 1;
        self.work.is_open |= is_open;
    }

    fn end_work(&mut self) {
        let Work { steps, count, tools, failed, is_open } = mem::take(&mut self.work);
        if count > 0 {
            let summary = (count > MAX_OPEN_STEPS).then(|| words::count(count, "step"));
            let tools = tools.iter().map(|(name, calls)| format!("{name} ×{calls}"));
            let tools = words::some_of(&tools.collect::<Vec<_>>(), 6);
            self.html.push(&Html::of(&Block::Work { steps, summary, tools, failed, is_open }));
        }
    }

    fn images(&self, call: Option<&str>) -> Html {
        let shown = self.images.of(call).map(|(position, image)| {
            let link = self.address.link("image").with("line", self.images.all[position].line);
            let link = self.view.link(link.with("at", position));
            match self.view.reach {
                Reach::File => {
                    let data = STANDARD.encode(&image.bytes);
                    (format!("data:{};base64,{data}", image.media_type), link)
                }
                _ => (link.url().to_owned(), link),
            }
        });
        let images: Vec<_> = shown.collect();
        if images.is_empty() { Html::default() } else { Html::of(&Block::Images { images }) }
    }
}

impl Work {
    fn count_call(&mut self, call: &ToolCall) {
        self.failed += usize::from(call.is_error);
        match self.tools.iter_mut().find(|(name, _)| *name == call.name) {
            Some((_, calls)) => *calls += 1,
            None => self.tools.push((call.name.clone(), 1)),
        }
    }
}

fn label_of(kind: MessageKind) -> &'static str {
    match kind {
        MessageKind::Compaction => "Compacted",
        MessageKind::Notification => "Notification",
        MessageKind::CommandOutput | MessageKind::StrayResult => "Output",
        _ => "Context",
    }
}

/// Whether a call is a command to commit that was running at the time. Git's times are seconds.
fn has_made(message: &Message, call: &ToolCall, commit: &CommitLink) -> bool {
    let Some((start, end)) = message.timestamp.zip(call.finished_at) else { return false };
    call.kind == ToolKind::Shell
        && (start.as_second()..=end.as_second()).contains(&commit.time.as_second())
        && call.input.to_string().contains("commit")
}

/// About how many bytes of a message an excerpt shows.
pub(super) fn weight(message: &Message) -> usize {
    const FRAME: usize = 500;
    let folded = |text: &str| text.len().min(FOLDED.bytes);
    let call = |call: &ToolCall| match call.kind {
        ToolKind::Edit => FRAME + FOLDED.bytes,
        _ => FRAME + folded(&call.subject) + folded(call.result.as_deref().unwrap_or_default()),
    };
    let calls: usize = message.tool_calls.iter().map(call).sum();
    FRAME + message.text.len().min(REPLY.bytes) + folded(&message.reasoning) + calls
}
