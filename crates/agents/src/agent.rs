use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};

use backtrail_fs::Environment;
use backtrail_redact::Places;
use backtrail_transcript::{Findings, Message, Reopen, ToolCall};
use jiff::Timestamp;

use crate::{
    Digest, Effect, Event, Identity, Inspection, LastResponse, Partial, ReplyMark, Result,
    SideFile, Site, Subagent,
};

/// How much of a transcript counts as its conversation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    /// What the agent would send to the model if it resumed the session.
    Remembered,
    /// All that was not taken back by a rewind or replaced by a retry.
    Kept,
}

/// One coding agent: its set-up, its hook events and its transcripts.
///
/// Its hooks may be installed in either [`Scope`](crate::Scope), or in both: the one
/// never reads as, replaces or removes the other.
///
/// Lines are numbered from 1. Transcripts are streamed and need no buffering by
/// the caller, and damage in them is reported as findings, never as an error.
pub trait Agent: fmt::Debug + Sync {
    /// Its name on the command line and in settings, such as `claude-code`.
    fn name(&self) -> &'static str;

    /// Its name for people and in checkpoints, such as `Claude Code`.
    fn display_name(&self) -> &'static str;

    /// Whether the user seems to have this agent. The agent is never run.
    fn detect(&self, site: Site) -> bool;

    /// Has the agent run a shell `command` at each event, and returns the settings files that say so.
    ///
    /// The command must contain `backtrail` and `hook <name>`, by which it is known
    /// again; it replaces an earlier one. The user's settings stay, a clone's `git status`
    /// shows nothing, and `state_dir` keeps what [`uninstall`](Self::uninstall) needs.
    fn install(&self, site: Site, state_dir: &Path, command: &str) -> Result<Vec<PathBuf>>;

    /// Removes the hooks from every file of that scope, and says whether there were any.
    ///
    /// Settings that the user has not changed since get their exact bytes back.
    fn uninstall(&self, site: Site, state_dir: &Path) -> Result<bool>;

    /// Finds out whether the hooks are installed and will run.
    fn inspect(&self, site: Site) -> Result<Inspection>;

    /// Reads what a hook was sent. An event that Backtrail has no use for is `None`.
    fn parse_hook(&self, payload: &[u8]) -> Result<Option<Event>>;

    /// The folder that the session was started in, from the environment of the agent's hook.
    fn project_dir(&self, env: &Environment) -> Option<PathBuf>;

    /// The session that is running this command, from the environment of a git hook.
    fn session_id(&self, env: &Environment) -> Option<String>;

    /// What a hook must print to show `text` to the user and not to the model.
    fn user_message(&self, text: &str) -> String;

    /// Whether this agent wrote the transcript that begins with these bytes.
    fn recognizes(&self, start: &[u8]) -> bool;

    /// The folder below which it keeps the transcripts of every project, if that can be told.
    fn transcript_root(&self, env: &Environment) -> Option<PathBuf>;

    /// Lists the transcripts below that `root`, without the side files of any that is listed.
    ///
    /// Given `likely_in`, it may leave out those that seem, unread, to be of other folders.
    fn find_transcripts(&self, root: &Path, likely_in: Option<&[PathBuf]>) -> Partial<PathBuf>;

    /// Says whose transcript is in `file`, from offset `start` on, by reading its two ends.
    ///
    /// `path` is where the file is. The file's position moves.
    fn identify(&self, path: &Path, file: &File, start: u64) -> io::Result<Identity>;

    /// The name of the side file with a subagent's transcript.
    fn subagent_file(&self, agent_id: &str) -> String;

    /// How to hand a session back to it.
    fn planting(&self) -> &dyn crate::Planting;

    /// Lists the other files of a transcript's session, in name order. Links are left out.
    fn side_files(&self, transcript: &Path) -> Result<Vec<SideFile>>;

    /// Describes the subagent whose transcript is the side file `name`, if it is one.
    ///
    /// `meta` is the content of the side file that [`Subagent::meta_name`] names.
    fn subagent(&self, name: &str, meta: Option<&[u8]>) -> Option<Subagent>;

    /// Hands over the messages of a part that starts at line `first_line`, in file order.
    ///
    /// An error from `each` ends the reading and is returned.
    fn messages(
        &self,
        part: &mut dyn Read,
        first_line: u64,
        each: &mut dyn FnMut(Message) -> io::Result<()>,
    ) -> io::Result<Findings>;

    /// Hands over every message of a whole transcript, and whether it lies within `extent`.
    ///
    /// Those that do come in the conversation's order. An error from `each` ends the reading.
    fn conversation(
        &self,
        transcript: &dyn Reopen,
        extent: Extent,
        each: &mut dyn FnMut(Message, bool) -> io::Result<()>,
    ) -> io::Result<Findings>;

    /// Says what one of its tool calls can have done to files. A subagent's own calls are apart.
    fn effect<'a>(&self, call: &'a ToolCall) -> Effect<'a>;

    /// Sums up a part that starts at line `first_line`.
    ///
    /// `previous` is the [`Digest::last_response`] of the part before, so that a
    /// response which lies in both is counted once.
    fn digest(
        &self,
        part: &mut dyn Read,
        first_line: u64,
        previous: Option<&LastResponse>,
    ) -> io::Result<Digest>;

    /// Looks for the `reply` that ended the turn which began at offset `turn_start`.
    ///
    /// Returns the offset just after its record, once that is whole. Only that turn
    /// is read. The file's position moves.
    fn find_reply(
        &self,
        transcript: &File,
        turn_start: u64,
        reply: &ReplyMark,
    ) -> io::Result<Option<u64>>;

    /// When the agent last showed that it was working, in the records before offset `before`.
    ///
    /// This dates the end of a turn that had no event. The file's position moves.
    fn last_activity(&self, transcript: &File, before: u64) -> io::Result<Option<Timestamp>>;

    /// The places in its records that redaction must treat specially.
    fn places(&self) -> &'static Places;

    /// Returns a placeholder for a line, without its LF, that must not be stored.
    ///
    /// That is a record made during one of the `pauses`, which sets `tainted`, or,
    /// once `tainted` is set, one that may restate what came before. The caller keeps
    /// the flag for the rest of the file. An open pause ends at [`Timestamp::MAX`].
    fn withhold(
        &self,
        line: &[u8],
        pauses: &[Range<Timestamp>],
        tainted: &mut bool,
    ) -> Option<Vec<u8>>;
}
