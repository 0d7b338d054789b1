//! Claude Code, from its first JSON Lines transcripts to version 2.1.
//!
//! A [journal](crate::journal) has the same records. What reads the two differently takes a
//! [`Dialect`].

pub(crate) mod digest;
mod discovery;
mod events;
mod headless;
pub(crate) mod hear;
mod inspect;
mod lineage;
pub(crate) mod mend;
pub(crate) mod messages;
mod places;
pub(crate) mod plant;
mod progress;
mod record;
pub(crate) mod repeats;
mod setup;
mod side_files;
mod speech;
mod tail;
mod tools;
mod usage_records;
mod withhold;

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};

use backtrail_fs::Environment;
use backtrail_redact::Places;
use backtrail_transcript::recovery::Dialect;
use backtrail_transcript::{Findings, Message, Reopen, ToolCall};
use jiff::Timestamp;

use crate::event::{folder_in, id_in};
use crate::hooks::user_folder;
use crate::{
    Agent, Digest, Effect, Event, Extent, Headless, HookCall, Identity, Inspection, Installer,
    LastResponse, Launch, Partial, ReplyMark, Result, SideFile, Site, Subagent, Transcripts,
    Withholding,
};

const NAME: &str = "claude-code";
/// The folder with a folder of transcripts for each project.
const PROJECTS: &str = "projects";

#[derive(Debug)]
pub(crate) struct ClaudeCode;

impl Agent for ClaudeCode {
    fn name(&self) -> &'static str {
        NAME
    }

    fn display_name(&self) -> &'static str {
        "Claude Code"
    }

    fn parse_hook(&self, call: &HookCall) -> Result<Option<Event>> {
        events::parse(call)
    }

    fn project_dir(&self, env: &Environment) -> Option<PathBuf> {
        folder_in(env, "CLAUDE_PROJECT_DIR")
    }

    fn session_id(&self, env: &Environment) -> Option<String> {
        id_in(env, "CLAUDE_CODE_SESSION_ID")
    }

    fn transcript_root(&self, env: &Environment) -> Option<PathBuf> {
        Some(config_dir(env).ok()?.join(PROJECTS))
    }

    fn find_transcripts(&self, root: &Path, likely_in: Option<&[PathBuf]>) -> Partial<PathBuf> {
        discovery::find(root, likely_in)
    }

    fn subagent_file(&self, agent_id: &str) -> String {
        side_files::subagent_file(agent_id)
    }

    fn planting(&self) -> &dyn crate::Planting {
        self
    }

    fn headless(&self) -> Option<Headless> {
        Some(headless::HEADLESS)
    }

    fn side_files(&self, transcript: &Path) -> Result<Vec<SideFile>> {
        side_files::list(transcript)
    }

    fn subagent(&self, name: &str, meta: Option<&[u8]>) -> Option<Subagent> {
        side_files::subagent(name, meta)
    }
}

impl Installer for ClaudeCode {
    fn detect(&self, site: Site) -> bool {
        config_dir(site.env()).is_ok_and(|dir| dir.is_dir())
            || site.work_tree().is_some_and(|tree| tree.join(".claude").is_dir())
            || site.env().find_program("claude").is_some()
    }

    fn install(&self, site: Site, state_dir: &Path, launch: Launch) -> Result<Vec<PathBuf>> {
        setup::install(site, state_dir, launch)
    }

    fn uninstall(&self, site: Site, state_dir: &Path) -> Result<bool> {
        setup::uninstall(site, state_dir)
    }

    fn inspect(&self, site: Site) -> Result<Inspection> {
        inspect::inspect(site)
    }
}

impl Transcripts for ClaudeCode {
    fn recognizes(&self, start: &[u8]) -> bool {
        !crate::journal::Journal.recognizes(start) && record::recognizes(start)
    }

    fn identify(&self, path: &Path, file: &File, start: u64) -> io::Result<Identity> {
        discovery::identify(path, file, start)
    }

    fn messages(
        &self,
        part: &mut dyn Read,
        first_line: u64,
        each: &mut dyn FnMut(Message) -> io::Result<()>,
    ) -> io::Result<Findings> {
        messages::read(Dialect::ClaudeCode, part, first_line, each)
    }

    fn inline_subagent(
        &self,
        part: &mut dyn Read,
        first_line: u64,
        call: &str,
        each: &mut dyn FnMut(Message) -> io::Result<()>,
    ) -> io::Result<()> {
        progress::read(part, first_line, call, each)
    }

    fn conversation(
        &self,
        transcript: &dyn Reopen,
        extent: Extent,
        each: &mut dyn FnMut(Message, bool) -> io::Result<()>,
    ) -> io::Result<Findings> {
        messages::conversation(Dialect::ClaudeCode, transcript, extent, each)
    }

    fn hear(
        &self,
        part: &mut dyn Read,
        first_line: u64,
        each: &mut dyn FnMut(crate::Heard) -> io::Result<()>,
    ) -> io::Result<Digest> {
        hear::read(Dialect::ClaudeCode, part, first_line, each)
    }

    fn is_users(&self, listed: &str) -> bool {
        speech::is_users(listed)
    }

    fn effect<'a>(&self, call: &'a ToolCall) -> Effect<'a> {
        tools::TOOLS.effect(call)
    }

    fn digest(
        &self,
        part: &mut dyn Read,
        first_line: u64,
        previous: Option<&LastResponse>,
    ) -> io::Result<Digest> {
        digest::read(Dialect::ClaudeCode, part, first_line, previous)
    }

    fn find_reply(
        &self,
        transcript: &File,
        turn_start: u64,
        reply: &ReplyMark,
    ) -> io::Result<Option<u64>> {
        tail::find_reply(transcript, turn_start, reply)
    }

    fn last_activity(&self, transcript: &File, before: u64) -> io::Result<Option<Timestamp>> {
        tail::last_activity(transcript, before)
    }

    fn places(&self) -> &'static Places {
        places::places()
    }

    fn withhold(
        &self,
        line: &[u8],
        pauses: &[Range<Timestamp>],
        state: Withholding,
    ) -> Option<Vec<u8>> {
        withhold::withhold(line, pauses, state.tainted)
    }
}

/// The folder with the user's settings and transcripts.
fn config_dir(env: &Environment) -> Result<PathBuf> {
    user_folder(env, "CLAUDE_CONFIG_DIR", ".claude")
}
