//! Claude Code, from its first JSON Lines transcripts to version 2.1.

mod digest;
mod discovery;
mod events;
mod inspect;
mod lineage;
mod mend;
mod messages;
mod places;
mod plant;
mod record;
mod setup;
mod side_files;
mod speech;
mod tail;
mod tools;
mod withhold;

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};

use backtrail_fs::{Environment, random_bytes};
use backtrail_redact::Places;
use backtrail_transcript::{Findings, Message, Reopen, ToolCall};
use jiff::Timestamp;

use crate::event::is_safe_id;
use crate::{
    Agent, Digest, Effect, Error, Event, Extent, Identity, Inspection, LastResponse, Partial,
    ReplyMark, Result, SideFile, Site, Subagent,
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

    fn detect(&self, site: Site) -> bool {
        config_dir(site.env()).is_ok_and(|dir| dir.is_dir())
            || site.work_tree().is_some_and(|tree| tree.join(".claude").is_dir())
            || site.env().find_program("claude").is_some()
    }

    fn install(&self, site: Site, state_dir: &Path, command: &str) -> Result<Vec<PathBuf>> {
        setup::install(site, state_dir, command)
    }

    fn uninstall(&self, site: Site, state_dir: &Path) -> Result<bool> {
        setup::uninstall(site, state_dir)
    }

    fn inspect(&self, site: Site) -> Result<Inspection> {
        inspect::inspect(site)
    }

    fn parse_hook(&self, payload: &[u8]) -> Result<Option<Event>> {
        events::parse(payload)
    }

    fn project_dir(&self, env: &Environment) -> Option<PathBuf> {
        env.get("CLAUDE_PROJECT_DIR").map(PathBuf::from).filter(|dir| dir.is_absolute())
    }

    fn session_id(&self, env: &Environment) -> Option<String> {
        env.get("CLAUDE_CODE_SESSION_ID")?.to_str().filter(|id| is_safe_id(id)).map(str::to_owned)
    }

    fn user_message(&self, text: &str) -> String {
        serde_json::json!({ "systemMessage": text }).to_string()
    }

    fn recognizes(&self, start: &[u8]) -> bool {
        record::recognizes(start)
    }

    fn transcript_root(&self, env: &Environment) -> Option<PathBuf> {
        Some(config_dir(env).ok()?.join(PROJECTS))
    }

    fn find_transcripts(&self, root: &Path, likely_in: Option<&[PathBuf]>) -> Partial<PathBuf> {
        discovery::find(root, likely_in)
    }

    fn identify(&self, path: &Path, file: &File, start: u64) -> io::Result<Identity> {
        discovery::identify(path, file, start)
    }

    fn subagent_file(&self, agent_id: &str) -> String {
        side_files::subagent_file(agent_id)
    }

    fn planting(&self) -> &dyn crate::Planting {
        self
    }

    fn side_files(&self, transcript: &Path) -> Result<Vec<SideFile>> {
        side_files::list(transcript)
    }

    fn subagent(&self, name: &str, meta: Option<&[u8]>) -> Option<Subagent> {
        side_files::subagent(name, meta)
    }

    fn messages(
        &self,
        part: &mut dyn Read,
        first_line: u64,
        each: &mut dyn FnMut(Message) -> io::Result<()>,
    ) -> io::Result<Findings> {
        messages::read(part, first_line, each)
    }

    fn conversation(
        &self,
        transcript: &dyn Reopen,
        extent: Extent,
        each: &mut dyn FnMut(Message, bool) -> io::Result<()>,
    ) -> io::Result<Findings> {
        messages::conversation(transcript, extent, each)
    }

    fn effect<'a>(&self, call: &'a ToolCall) -> Effect<'a> {
        tools::effect(call)
    }

    fn digest(
        &self,
        part: &mut dyn Read,
        first_line: u64,
        previous: Option<&LastResponse>,
    ) -> io::Result<Digest> {
        digest::read(part, first_line, previous)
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
        tainted: &mut bool,
    ) -> Option<Vec<u8>> {
        withhold::withhold(line, pauses, tainted)
    }
}

/// The folder with the user's settings and transcripts.
fn config_dir(env: &Environment) -> Result<PathBuf> {
    let (variable, dir) = match env.get("CLAUDE_CONFIG_DIR").map(PathBuf::from) {
        Some(dir) => ("CLAUDE_CONFIG_DIR", Some(dir).filter(|dir| dir.is_absolute())),
        None => ("HOME", env.home().map(|home| home.join(".claude"))),
    };
    dir.ok_or(Error::NoUserSettings { variable })
}

/// Makes up a random UUID.
fn new_uuid() -> String {
    let mut bytes = random_bytes::<16>();
    // The marks of version 4.
    (bytes[6], bytes[8]) = (bytes[6] & 0x0f | 0x40, bytes[8] & 0x3f | 0x80);
    let hex = hex::encode(bytes);
    [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
}
