//! What a turn did, by its transcripts.

use std::collections::{HashMap, HashSet};
use std::io::{self, Seek as _, SeekFrom};
use std::ops::Range;
use std::os::unix::fs::MetadataExt as _;
use std::path::{Path, PathBuf};

use backtrail_agents::{Agent, Effect, Replacement};
use backtrail_attribution::Line;
use backtrail_fs::{Context as _, open_regular, resolve_links};
use backtrail_transcript::{Message, MessageKind, ToolKind};
use bstr::ByteSlice as _;
use jiff::{SignedDuration, Timestamp};

use crate::Result;
use crate::session::Origin;

/// A tool goes on writing for a moment after the last record about it.
const AFTERGLOW: SignedDuration = SignedDuration::from_secs(2);

/// When a file last changed. A deletion is dated by the folder that it left.
pub(crate) fn change_time(path: &Path) -> Timestamp {
    let nearest = path.ancestors().find_map(|path| path.symlink_metadata().ok());
    let time = nearest.and_then(|file| Timestamp::new(file.ctime(), file.ctime_nsec() as i32).ok());
    time.unwrap_or_default()
}

/// What edit tools wrote to one file.
#[derive(Debug, Default)]
pub(crate) struct Typed {
    /// When each line was first written.
    lines: HashMap<u64, Option<Timestamp>>,
    /// The first and last lines of replacements, which may be parts of lines. Without whitespace.
    pieces: HashSet<Vec<u8>>,
    /// Whether some edit may have changed lines that it does not spell out.
    pub(super) is_partial: bool,
}

impl Typed {
    /// When the line was written, if it was. The time itself may be unknown.
    pub(super) fn when(&self, hash: u64, text: &[u8]) -> Option<Option<Timestamp>> {
        // A transcript is UTF-8 whatever the file is, and Latin-1 is the likeliest other.
        if text.to_str().is_err() {
            let decoded: String = text.iter().copied().map(char::from).collect();
            return self.when(Line::of(decoded.as_bytes()).hash, decoded.as_bytes());
        }
        self.lines.get(&hash).copied().or_else(|| {
            let text = squeeze(text);
            self.pieces.iter().any(|piece| text.contains_str(piece)).then_some(None)
        })
    }

    fn add(&mut self, Replacement { old, new }: Replacement, at: Option<Timestamp>) {
        let mut context = backtrail_attribution::Text::of(old.unwrap_or("").as_bytes()).counts();
        let lines: Vec<_> = new.lines().collect();
        self.is_partial |= old.is_some() && new.trim().is_empty();
        for (position, text) in lines.iter().enumerate() {
            let line = Line::of(text.as_bytes());
            if let Some(count) = context.get_mut(&line.hash).filter(|count| **count > 0) {
                *count -= 1;
                continue;
            }
            self.lines.entry(line.hash).or_insert(at);
            if old.is_some() && line.weight > 0 && (position == 0 || position == lines.len() - 1) {
                self.pieces.insert(squeeze(text.as_bytes()));
            }
        }
    }
}

fn squeeze(text: &[u8]) -> Vec<u8> {
    text.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).collect()
}

/// A call that may have changed any file.
#[derive(Debug)]
pub(super) struct Run {
    /// The shell command, if it is one.
    pub(super) command: Option<String>,
    pub(super) called_at: Option<Timestamp>,
    pub(super) has_result: bool,
    pub(super) finished_at: Option<Timestamp>,
}

/// What a session's transcripts show of its recent work.
#[derive(Debug, Default)]
pub(crate) struct Deeds {
    /// By absolute path, with no link in the folders.
    pub(crate) edits: HashMap<PathBuf, Typed>,
    pub(super) runs: Vec<Run>,
    /// Whether the model's work is on record at all.
    pub(super) has_reply: bool,
    pub(crate) last_sign: Timestamp,
    starts_subagent: bool,
}

impl Deeds {
    /// Those of a turn that began at `since`, and left no record.
    pub(super) fn unknown(since: Timestamp) -> Self {
        Self { last_sign: since, ..Self::default() }
    }

    /// Reads the transcript from `start`, and those of the subagents that wrote after `since`.
    ///
    /// `until` is the transcript's length at some moment, and that moment. What was said later is
    /// left out, but not what merely reached the disk later.
    pub(crate) fn read(
        origin: &Origin,
        start: u64,
        since: Timestamp,
        until: (u64, Timestamp),
    ) -> Result<Self> {
        let mut deeds = Self::unknown(since);
        let Some(transcript) = &origin.transcript else { return Ok(deeds) };
        let agent = origin.key.agent()?;
        let (length, at) = until;
        deeds.read_file(agent, transcript, Some(start..length), Timestamp::MIN..at)?;
        let (has_reply, mut subagents) =
            (std::mem::take(&mut deeds.has_reply), agent.side_files(transcript)?);
        subagents.retain(|file| {
            agent.subagent(&file.name, None).is_some()
                && change_time(&file.path) + AFTERGLOW >= since
        });
        for file in &subagents {
            deeds.read_file(agent, &file.path, None, since..at)?;
        }
        // A subagent that left no transcript may have done anything.
        deeds.has_reply = has_reply && (deeds.has_reply || !deeds.starts_subagent);
        Ok(deeds)
    }

    /// When it can last have changed a file, unless it is in a command.
    pub(crate) fn quiet_since(&self) -> Timestamp {
        self.last_sign.saturating_add(AFTERGLOW).unwrap_or(Timestamp::MAX)
    }

    /// Whether its last command, let go ahead at that time, has no result. It may have been killed.
    pub(crate) fn is_in(&self, command_started_at: Option<Timestamp>) -> bool {
        command_started_at.is_some_and(|started| started >= self.last_sign)
    }

    /// Notes the messages in `bytes` of the main transcript, and those after them that are of the
    /// same turn and within `time`. In a subagent's, only the time counts.
    fn read_file(
        &mut self,
        agent: &dyn Agent,
        path: &Path,
        bytes: Option<Range<u64>>,
        time: Range<Timestamp>,
    ) -> Result<()> {
        let Some(mut file) = open_regular(path)? else { return Ok(()) };
        let (is_subagent, bytes) = (bytes.is_none(), bytes.unwrap_or_default());
        let last_sign = agent.last_activity(&file, if is_subagent { u64::MAX } else { bytes.end });
        let last_sign = last_sign.context("read", path)?.map(|sign| sign.min(time.end));
        self.last_sign = self.last_sign.max(last_sign.unwrap_or_default());

        file.seek(SeekFrom::Start(bytes.start)).context("read", path)?;
        let mut lines = LineCounter(0);
        let mut on_disk_then = io::Read::take(&file, bytes.end.saturating_sub(bytes.start));
        io::copy(&mut on_disk_then, &mut lines).context("read", path)?;
        file.seek(SeekFrom::Start(bytes.start)).context("read", path)?;
        let (mut has_begun, mut is_over) = (false, false);
        let read = agent.messages(&mut file, 1, &mut |message| {
            let is_next_turn = !is_subagent && has_begun && message.is_prompt();
            is_over =
                message.line > lines.0 && (is_next_turn || message.timestamp > Some(time.end));
            if is_over {
                return Err(io::ErrorKind::Other.into());
            }
            has_begun = true;
            if message.timestamp.is_none_or(|at| at >= time.start) {
                self.note(agent, &message);
            }
            Ok(())
        });
        if is_over { Ok(()) } else { Ok(read.map(drop).context("read", path)?) }
    }

    fn note(&mut self, agent: &dyn Agent, message: &Message) {
        self.has_reply |= message.kind == MessageKind::Reply;
        for call in &message.tool_calls {
            self.starts_subagent |= call.kind == ToolKind::Task;
            let command = match agent.effect(call) {
                Effect::None => continue,
                Effect::Edit { .. } if call.is_error => continue,
                Effect::Edit { path, replacements } => {
                    let typed = self.edits.entry(resolve_links(Path::new(path))).or_default();
                    typed.is_partial |= replacements.is_empty();
                    replacements.into_iter().for_each(|one| typed.add(one, message.timestamp));
                    continue;
                }
                Effect::Command(command) => Some(command.to_owned()),
                Effect::Any => None,
            };
            self.runs.push(Run {
                command,
                called_at: message.timestamp,
                has_result: call.result.is_some(),
                finished_at: call.finished_at,
            });
        }
    }
}

struct LineCounter(u64);

impl io::Write for LineCounter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0 += bytes.find_iter("\n").count() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
