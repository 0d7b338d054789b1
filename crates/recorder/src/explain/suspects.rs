//! Which of a turn's calls made a line.

use std::ops::Range;

use backtrail_agents::{Agent, Effect, Replacement};
use backtrail_attribution::{Line, Text, align};
use backtrail_redact::MASK;
use backtrail_transcript::{Message, MessageKind, ToolCall, ToolKind};
use bstr::ByteSlice as _;
use jiff::Timestamp;

use super::hunk::Comparison;
use super::{Call, Delegate, Edit, EditSource, Remark};

/// A lighter line than this turns up in a command or in another file by chance.
const TELLING_WEIGHT: u8 = 6;
/// How many lines on each side tell a line from its like.
const NEIGHBOURS: usize = 3;

/// The line that is asked about.
pub(super) struct Subject<'a> {
    /// Its file's name in the commit that added it, and now.
    pub(super) paths: [&'a [u8]; 2],
    pub(super) file: Text,
    pub(super) position: usize,
    pub(super) text: &'a [u8],
}

impl Subject<'_> {
    fn line(&self) -> Line {
        self.file.lines[self.position]
    }

    /// Finds the line in another version of its file. It may have been moved since.
    pub(super) fn position_in(&self, content: &[u8]) -> Option<usize> {
        let (other, hash) = (Text::of(content), self.line().hash);
        align(&other, &self.file).sources[self.position].or_else(|| {
            let is_unique = self.file.lines.iter().filter(|line| line.hash == hash).count() == 1;
            other.lines.iter().position(|line| is_unique && line.hash == hash)
        })
    }

    /// Whether a tool's path is its file's. The work tree may have been anywhere.
    fn is_at(&self, path: &str) -> bool {
        let mut folders = self.paths.iter().filter_map(|own| path.as_bytes().strip_suffix(*own));
        folders.any(|folder| folder.is_empty() || folder.ends_with(b"/"))
    }

    /// Finds the line among those that a replacement adds.
    fn find_in(&self, replacement: Replacement, is_own_file: bool) -> Option<Typed> {
        let (old, new) = (replacement.old.unwrap_or("").as_bytes(), replacement.new.as_bytes());
        let (change, written) = (Comparison::of(old, new)?, Text::of(new).lines);
        let rate = |(at, text): (usize, &[u8])| {
            // The first and last lines of a replacement may be parts of lines.
            let is_edge = replacement.old.is_some() && (at == 0 || at + 1 == written.len());
            let is_part = is_edge && written[at].weight > 0;
            let fit = match (written[at].hash == self.line().hash, is_own_file) {
                (true, true) => Fit::Whole,
                (true, false) if self.line().weight >= TELLING_WEIGHT => Fit::Elsewhere,
                (false, true) if is_part && self.text.contains_str(text.trim_ascii()) => Fit::Part,
                _ => return None,
            };
            let alike = |(one, other): &(&Line, &Line)| one.hash == other.hash;
            let above =
                written[..at].iter().rev().zip(self.file.lines[..self.position].iter().rev());
            let below = written[at + 1..].iter().zip(&self.file.lines[self.position + 1..]);
            let near = above.take(NEIGHBOURS).chain(below.take(NEIGHBOURS)).filter(alike).count();
            Some(((fit, written[at].weight, near), at))
        };
        let (rank, at) = change.added().filter_map(rate).max()?;
        let edit = Edit::at(&change, at, EditSource::Call)?;
        Some(Typed { rank, edit, is_whole_file: replacement.old.is_none() })
    }
}

/// How an edit tool spelled the line, from the weakest sign to the strongest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    /// In another file, which may have been renamed or copied.
    Elsewhere,
    Part,
    Whole,
}

/// The line in the arguments of an edit tool.
pub(super) struct Typed {
    /// The fit, how much of the line it spells, and how many of its neighbours.
    rank: (Fit, u8, usize),
    pub(super) edit: Edit,
    pub(super) is_whole_file: bool,
}

/// A call that can have made the line.
pub(super) struct Suspect {
    id: String,
    pub(super) call: Call,
    pub(super) typed: Option<Typed>,
    /// Whether it is a command that has the line in it.
    quotes_it: bool,
    finished_at: Option<Timestamp>,
    /// How many remarks came before it.
    pub(super) said: usize,
}

/// What is kept of a turn as it streams by.
#[derive(Default)]
pub(super) struct Heard {
    pub(super) remarks: Vec<(Option<Delegate>, Remark)>,
    suspects: Vec<Suspect>,
}

impl Heard {
    pub(super) fn note(
        &mut self,
        subject: &Subject,
        agent: &dyn Agent,
        speaker: Option<&Delegate>,
        message: &Message,
    ) {
        // The call that started a subagent stands for its work only if that is not on record.
        if let Some(speaker) = speaker {
            self.suspects.retain(|one| one.id != speaker.tool_use_id);
        }
        let (text, reasoning) = (message.text.trim(), message.reasoning.trim());
        if message.kind == MessageKind::Reply && !(text.is_empty() && reasoning.is_empty()) {
            let remark = Remark { text: text.into(), reasoning: reasoning.into() };
            self.remarks.push((speaker.cloned(), remark));
        }
        for call in &message.tool_calls {
            self.note_call(subject, call, agent.effect(call), speaker);
        }
    }

    fn note_call(
        &mut self,
        subject: &Subject,
        call: &ToolCall,
        effect: Effect,
        speaker: Option<&Delegate>,
    ) {
        let (command, typed) = match effect {
            Effect::None if call.kind == ToolKind::Task => (None, None),
            Effect::None => return,
            Effect::Edit { .. } if call.is_error => return,
            Effect::Edit { path, replacements } => {
                let is_own = subject.is_at(path);
                let found = replacements.iter().filter_map(|one| subject.find_in(*one, is_own));
                let typed = found.max_by_key(|typed| typed.rank);
                // Redaction or the deletion of some words hides a line from the edit that made it.
                let hides = |one: &Replacement| {
                    one.new.contains(MASK) || Line::of(one.new.as_bytes()).weight == 0
                };
                let may_hide = subject.file.is_whole
                    || replacements.is_empty()
                    || replacements.iter().any(hides);
                if typed.is_none() && !(is_own && may_hide) {
                    return;
                }
                (None, typed)
            }
            Effect::Command(command) => (Some(command), None),
            Effect::Any => (None, None),
        };
        self.suspects.push(Suspect {
            id: call.id.clone(),
            quotes_it: subject.line().weight >= TELLING_WEIGHT
                && command.is_some_and(|command| command.as_bytes().contains_str(subject.text)),
            call: Call {
                tool: call.name.clone(),
                command: command.map(str::to_owned),
                failed: call.is_error,
                subagent: speaker.cloned(),
            },
            typed,
            finished_at: call.finished_at,
            said: self.remarks.len(),
        });
    }

    /// Picks the calls that can have made the line, and says whether one is certain.
    ///
    /// `span` is the time between the steps that the line appeared between.
    pub(super) fn narrow(&self, span: Option<Range<Timestamp>>) -> (Vec<&Suspect>, bool) {
        let mut left: Vec<_> = self.suspects.iter().collect();
        let is_in = |one: &&Suspect| {
            span.as_ref().zip(one.finished_at).is_some_and(|(span, at)| span.contains(&at))
        };
        if left.iter().any(is_in) {
            left.retain(is_in);
            // A step is taken before a command if a file has changed, so earlier ones changed none.
            let last = left.iter().filter(|one| one.call.command.is_some());
            let last = last.filter_map(|one| one.finished_at).max();
            left.retain(|one| one.finished_at >= last || one.typed.is_some());
        }
        let rank = |one: &Suspect| one.typed.as_ref().map(|typed| typed.rank);
        // Among equals the first wrote it, and the others wrote it again.
        let best = left.iter().copied().rev().max_by_key(|one| rank(one));
        let is_alone = left.len() == 1;
        match best.map(|best| (best, rank(best))) {
            Some((best, Some((Fit::Whole, ..)))) => return (vec![best], true),
            Some((best, Some((Fit::Part, weight, _)))) => {
                return (vec![best], is_alone || weight >= TELLING_WEIGHT);
            }
            _ => {}
        }
        let is_likely = |one: &&Suspect| one.quotes_it || one.typed.is_some();
        if left.iter().any(is_likely) {
            left.retain(is_likely);
        }
        (left, is_alone)
    }
}
