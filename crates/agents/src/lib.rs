//! Backtrail's knowledge of each coding agent.
//!
//! This crate is internal to Backtrail and makes no promise of stability.
//!
//! All that differs between agents is behind the [`Agent`] trait: how hooks are
//! installed, what they send, and how a transcript reads. Adding an agent is one
//! module and one line in [`all`].

mod agent;
mod claude_code;
mod digest;
mod effect;
mod error;
mod event;
mod identity;
mod inspection;
mod json_strings;
mod local_file;
mod moves;
mod planting;
mod reply;
mod scope;
mod settings_file;
mod side_file;
mod tally;
mod text;
mod user_files;

use backtrail_transcript::field;

pub use agent::{Agent, Extent};
pub use digest::{Digest, Prompt, SkillUse, SubagentCall, Title, TitleSource};
pub use effect::{Effect, Replacement};
pub use error::{Error, Result};
pub use event::{Event, EventKind, MAX_PAYLOAD, StartSource, is_safe_id};
pub use identity::{Identity, Partial};
pub use inspection::{Inspection, Note};
pub use planting::{Cut, Diagnosis, Phase, Planting, Relocation, Survey};
pub use reply::ReplyMark;
pub use scope::{Scope, Site};
pub use side_file::{SideFile, SideFormat, Subagent};
pub use tally::LastResponse;

/// The variable that stands in for `/` when an administrator's settings are looked up.
///
/// Tests and the demo set it, to keep away from the machine's own.
pub const SYSTEM_ROOT: &str = "BACKTRAIL_SYSTEM_ROOT";

/// Every supported agent.
pub fn all() -> &'static [&'static dyn Agent] {
    &[&claude_code::ClaudeCode]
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

/// Finds the agent that wrote a transcript, from its start.
pub fn by_content(start: &[u8]) -> Option<&'static dyn Agent> {
    all().iter().copied().find(|agent| agent.recognizes(start))
}
