//! Backtrail's knowledge of each coding agent.
//!
//! This crate is internal to Backtrail and makes no promise of stability.
//!
//! All that differs between agents is behind the [`Agent`] trait: how hooks are
//! installed, what they send, and how a transcript reads. Adding an agent is one
//! module and one line in [`all`].

mod agent;
mod assembler;
mod claude_code;
mod codex;
mod compiler;
mod copilot;
mod cursor;
mod dialect;
mod digest;
mod droid;
mod effect;
mod error;
mod event;
mod gemini;
mod generic;
mod headless;
mod heard;
mod hooks;
mod identity;
mod ids;
mod images;
mod inspection;
mod journal;
mod json_strings;
mod moves;
mod opencode;
mod pi;
mod placeholder;
mod planting;
mod redacting;
mod reply;
mod schemas;
mod scope;
mod side_file;
mod story;
mod tally;
mod text;
mod tools;
mod transcripts;
mod usage_log;
mod windows;

use backtrail_transcript::field;

pub use agent::{Agent, Export, Installer};
pub use digest::{Digest, Prompt, SkillUse, SubagentCall, Title, TitleSource};
pub use effect::{Effect, Replacement};
pub use error::{Error, Result};
pub use event::{Event, EventKind, HookCall, MAX_PAYLOAD, StartSource, is_safe_id};
pub use generic::GENERIC;
pub use headless::Headless;
pub use heard::{Charge, Heard};
pub use hooks::{Launch, ONLY_FLAG, USER_HOOK_FLAG, clone_mark};
pub use identity::{Identity, Partial};
pub use images::{Image, Sighting, find_images};
pub use inspection::{Inspection, Note, Weight};
pub use journal::{Hold, JOURNAL};
pub use planting::{Base, Cut, Diagnosis, Phase, Planting, Relocation, Scaffold, Survey};
pub use redacting::Redacting;
pub use reply::ReplyMark;
pub use schemas::stored_types;
pub use scope::{Scope, Site};
pub use side_file::{SideFile, SideFormat, Subagent, USAGE_FILE};
pub use story::{Losses, Story};
pub use tally::LastResponse;
pub use text::headline;
pub use tools::path_of;
pub use transcripts::{Extent, Transcripts, Withholding};

/// The variable that stands in for `/` when an administrator's settings are looked up.
///
/// Tests and the demo set it, to keep away from the machine's own.
pub const SYSTEM_ROOT: &str = "BACKTRAIL_SYSTEM_ROOT";

/// Every supported agent.
pub fn all() -> &'static [&'static dyn Agent] {
    &[
        &claude_code::ClaudeCode,
        &codex::Codex,
        &gemini::Gemini,
        &opencode::OpenCode,
        &pi::Pi,
        &copilot::Copilot,
        &cursor::Cursor,
        &droid::Droid,
        &generic::Generic,
        &journal::Journal,
    ]
}

/// The agents that have hooks to install.
pub fn installable() -> impl Iterator<Item = &'static dyn Agent> {
    all().iter().copied().filter(|agent| !is_built_in(*agent))
}

/// Those of the [`installable`] agents for which a session can be written.
pub fn resumable() -> impl Iterator<Item = &'static dyn Agent> {
    let record_only = [cursor::Cursor.name(), droid::Droid.name()];
    installable().filter(move |agent| !record_only.contains(&agent.name()))
}

/// Whether an agent calls its hook by itself, wherever it runs, with nothing installed.
pub fn is_built_in(agent: &dyn Agent) -> bool {
    [GENERIC, JOURNAL].contains(&agent.name())
}

/// Finds an agent by its name on the command line, such as `claude-code`.
pub fn by_name(name: &str) -> Option<&'static dyn Agent> {
    all().iter().copied().find(|agent| agent.name() == name)
}

/// Finds an agent by the name that checkpoints store, such as `Claude Code`.
pub fn by_display_name(name: &str) -> Option<&'static dyn Agent> {
    all().iter().copied().find(|agent| agent.display_name() == name)
}

/// How many bytes of a transcript's start [`by_content`] needs.
pub const SNIFF_LENGTH: u64 = 1 << 20;

/// Finds the agent whose transcript a file is by its place, for when its start may be damaged.
pub fn by_place(path: &std::path::Path) -> Option<&'static dyn Agent> {
    // A journal in a newer format is refused when it is read.
    journal::is_journal(path).unwrap_or(true).then_some(&journal::Journal)
}

/// Finds the agent that wrote a transcript, from its start.
pub fn by_content(start: &[u8]) -> Option<&'static dyn Agent> {
    all().iter().copied().find(|agent| agent.recognizes(start))
}
