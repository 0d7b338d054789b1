//! An agent that keeps its conversations in a journal, and calls `hook generic` itself.
//!
//! A journal has Claude Code's records, so that module reads it, by the rules of
//! [`Dialect::Journal`]. `docs/agents.md` is the contract.

mod header;
mod hold;
mod layout;
mod plant;

use std::fs::File;
use std::io::{self, Read, Seek as _, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use backtrail_fs::{Environment, open_regular};
use backtrail_redact::Places;
use backtrail_transcript::recovery::Dialect;
use backtrail_transcript::{Findings, Message, Reopen, ToolCall};
use jiff::Timestamp;

use self::header::Opening;
pub use self::hold::Hold;
use crate::claude_code::{ClaudeCode, digest, hear, messages};
use crate::generic::{Generic, TOOLS};
use crate::{
    Agent, Digest, Effect, Event, Extent, Heard, HookCall, Identity, Installer, LastResponse,
    Partial, Planting, ReplyMark, Result, SideFile, Subagent, Transcripts, Withholding,
};

/// The name of the agent that stands for all which keep a journal. It has no hooks to install.
pub const JOURNAL: &str = "journal";

/// The ids and digests that a journal has and Claude Code has not.
const IDS: [&str; 7] = [
    "turnId",
    "provider.id",
    "provider.fingerprint",
    "message.content[].sha256",
    "message.content[].storageId",
    "attachmentId",
    "sha256",
];

#[derive(Debug)]
pub(crate) struct Journal;

/// Whether a file is a journal, by its first line. One in a newer format is an error.
///
/// The place decides if that line is lost or not written yet, as before the first message.
pub(crate) fn is_journal(path: &Path) -> Result<bool> {
    // Whoever reads the file next reports why it cannot be read.
    let opening = open_regular(path).ok().flatten().and_then(|file| Opening::of(file).ok());
    match opening.unwrap_or_default() {
        Opening::Header { format } => header::check(format).map(|()| true),
        Opening::Foreign => Ok(false),
        Opening::Unknown => Ok(layout::session_of(path).is_some()),
    }
}

impl Agent for Journal {
    fn name(&self) -> &'static str {
        JOURNAL
    }

    fn display_name(&self) -> &'static str {
        "Journal agent"
    }

    fn parse_hook(&self, call: &HookCall) -> Result<Option<Event>> {
        Generic.parse_hook(call)
    }

    fn session_id(&self, env: &Environment) -> Option<String> {
        Generic.session_id(env)
    }

    fn transcript_root(&self, _env: &Environment) -> Option<PathBuf> {
        None
    }

    fn find_transcripts(&self, _root: &Path, _likely_in: Option<&[PathBuf]>) -> Partial<PathBuf> {
        Partial::default()
    }

    fn planting(&self) -> &dyn Planting {
        self
    }

    fn subagent_file(&self, agent_id: &str) -> String {
        layout::sidechain_file(agent_id)
    }

    fn side_files(&self, transcript: &Path) -> Result<Vec<SideFile>> {
        layout::sidechains(transcript)
    }

    fn subagent(&self, name: &str, _meta: Option<&[u8]>) -> Option<Subagent> {
        layout::sidechain_id(name).map(Subagent::with_id)
    }
}

impl Installer for Journal {}

impl Transcripts for Journal {
    fn recognizes(&self, start: &[u8]) -> bool {
        matches!(Opening::of(start), Ok(Opening::Header { .. }))
    }

    fn identify(&self, path: &Path, mut file: &File, start: u64) -> io::Result<Identity> {
        file.seek(SeekFrom::Start(start))?;
        header::require_known(file)?;
        let mut identity = ClaudeCode.identify(path, file, start)?;
        if let Some(name) = identity.side_name.take() {
            let subagent = ClaudeCode.subagent(&name, None);
            identity.side_name = subagent.map(|it| layout::sidechain_file(&it.agent_id));
            identity.main_transcript = layout::main_of(path);
        }
        let filed_as = identity.main_transcript.as_deref().and_then(layout::session_of);
        Ok(Identity { filed_as: filed_as.map(str::to_owned), ..identity })
    }

    fn messages(
        &self,
        part: &mut dyn Read,
        first_line: u64,
        each: &mut dyn FnMut(Message) -> io::Result<()>,
    ) -> io::Result<Findings> {
        messages::read(Dialect::Journal, part, first_line, each)
    }

    fn inline_subagent(
        &self,
        _part: &mut dyn Read,
        _first_line: u64,
        _call: &str,
        _each: &mut dyn FnMut(Message) -> io::Result<()>,
    ) -> io::Result<()> {
        Ok(())
    }

    fn conversation(
        &self,
        transcript: &dyn Reopen,
        extent: Extent,
        each: &mut dyn FnMut(Message, bool) -> io::Result<()>,
    ) -> io::Result<Findings> {
        header::require_known(transcript.reopen()?)?;
        messages::conversation(Dialect::Journal, transcript, extent, each)
    }

    fn hear(
        &self,
        part: &mut dyn Read,
        first_line: u64,
        each: &mut dyn FnMut(Heard) -> io::Result<()>,
    ) -> io::Result<Digest> {
        hear::read(Dialect::Journal, part, first_line, each)
    }

    fn effect<'a>(&self, call: &'a ToolCall) -> Effect<'a> {
        TOOLS.effect(call)
    }

    fn digest(
        &self,
        part: &mut dyn Read,
        first_line: u64,
        previous: Option<&LastResponse>,
    ) -> io::Result<Digest> {
        digest::read(Dialect::Journal, part, first_line, previous)
    }

    fn find_reply(&self, file: &File, start: u64, reply: &ReplyMark) -> io::Result<Option<u64>> {
        ClaudeCode.find_reply(file, start, reply)
    }

    fn last_activity(&self, transcript: &File, before: u64) -> io::Result<Option<Timestamp>> {
        ClaudeCode.last_activity(transcript, before)
    }

    fn places(&self) -> &'static Places {
        static PLACES: LazyLock<Places> =
            LazyLock::new(|| IDS.into_iter().fold(ClaudeCode.places().clone(), Places::id));
        &PLACES
    }

    fn withhold(
        &self,
        line: &[u8],
        pauses: &[Range<Timestamp>],
        state: Withholding,
    ) -> Option<Vec<u8>> {
        ClaudeCode.withhold(line, pauses, state)
    }
}
