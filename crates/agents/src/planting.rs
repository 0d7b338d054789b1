//! Writing a session where its agent will find it.

use std::collections::BTreeSet;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use backtrail_fs::Environment;
use backtrail_transcript::{Findings, Reopen};
use jiff::Timestamp;
use serde_json::Value;

use crate::{Hold, Result, Story};

/// What it takes to hand a session to one agent. Nothing here runs the agent, and only
/// [`Self::hold`] writes.
pub trait Planting: Sync {
    /// Makes up an id for a new session.
    fn new_session_id(&self) -> String;

    /// Whether the agent can resume a session with this id. If so, it is safe as a file name.
    fn accepts_id(&self, id: &str) -> bool;

    /// Whether a transcript's file name, less its extension, can be taken for its session's id.
    fn is_id_in_name(&self, stem: &str) -> bool {
        self.accepts_id(stem)
    }

    /// Whether sessions of different folders may have one id, and nothing else in common.
    fn has_local_ids(&self) -> bool {
        false
    }

    /// Where the agent keeps the session `id` if it is started in `dir`.
    fn transcript_path(&self, env: &Environment, dir: &Path, id: &str) -> Result<PathBuf>;

    /// Whether a transcript is in a store of the agent's that [`Self::transcript_path`] never names.
    fn is_in_other_store(&self, _env: &Environment, _transcript: &Path) -> bool {
        false
    }

    /// Where the session `id` goes to be beside the `original`, if that can be told from its path.
    fn path_beside(&self, _original: &Path, _id: &str) -> Option<PathBuf> {
        None
    }

    /// Keeps the agent from the session that is about to be written at `transcript`, for `dir`.
    ///
    /// Fails with [`Error::IdReserved`](crate::Error::IdReserved) if the id is not free there.
    /// `is_new` says that it was just made up.
    fn hold(&self, _dir: &Path, _transcript: &Path, _is_new: bool) -> Result<Hold> {
        Ok(Hold::default())
    }

    /// Lists what else the folder of a new transcript must hold. `original` is the file it copies.
    fn scaffold(&self, _original: Option<&Path>) -> Result<Scaffold> {
        Ok(Scaffold::default())
    }

    /// Lists the agent's transcripts of a session, whichever folder they were started in.
    ///
    /// An agent with [local ids](Self::has_local_ids) has none to list, since an id proves nothing.
    fn transcripts_of(&self, env: &Environment, id: &str) -> Result<Vec<PathBuf>>;

    /// Lists the agent's other files that hold the start of a transcript, oldest first.
    fn bases(&self, _env: &Environment, _transcript: &Path) -> Vec<Base> {
        Vec::new()
    }

    /// Whether the agent, started in `dir`, can go on with a file that lies in its right place.
    fn is_loadable(&self, _env: &Environment, _transcript: &Path, _dir: &Path, _id: &str) -> bool {
        true
    }

    /// The folder that the names of the side files of the session `id` are relative to.
    fn side_folder(&self, transcript: &Path, id: &str) -> PathBuf;

    /// Whether a name from anywhere is that of a side file. If so, it cannot leave its folder.
    fn accepts_side_file(&self, name: &str) -> bool;

    /// The command that goes on with a session in `dir`. It is empty if it is not known.
    fn resume_command(&self, env: &Environment, dir: &Path, id: &str) -> Vec<String>;

    /// Reads a transcript of the session `id` through, or one of its subagents'.
    fn survey(&self, transcript: &mut dyn Read, id: &str) -> io::Result<Survey>;

    /// Counts the lines of a transcript that hold the conversation as it stood at a step.
    ///
    /// `open` is called more than once, and gives the same bytes each time.
    fn cut(&self, open: &dyn Fn() -> io::Result<Box<dyn Read>>, at: &Cut) -> io::Result<u64>;

    /// Finds the damage in a transcript, or a subagent's, and writes a mended copy to `out`.
    ///
    /// A sound transcript keeps all its records. In one that `is_redacted`, what redaction has
    /// spoiled is mended too, but is no finding.
    fn mend(
        &self,
        transcript: &dyn Reopen,
        is_redacted: bool,
        out: Option<&mut dyn Write>,
    ) -> io::Result<Diagnosis>;

    /// Copies a transcript, or a subagent's, and changes only the ids and paths in it.
    fn relocate(
        &self,
        transcript: &mut dyn Read,
        out: &mut dyn Write,
        how: &Relocation,
    ) -> io::Result<()>;

    /// Writes another agent's conversation as the records of a session of this one's.
    fn compose(&self, env: &Environment, story: &Story) -> Vec<Value>;
}

/// The files beside a transcript that its agent needs, and that Backtrail does not record.
#[derive(Clone, Debug, Default)]
pub struct Scaffold {
    /// The empty file that hides the session. It is written first, and removed last.
    pub marker: Option<&'static str>,
    /// The others by name, each with the file that it is an exact copy of, unless it is empty.
    pub files: Vec<(String, Option<PathBuf>)>,
}

/// A file of the agent's that another one goes on from.
#[derive(Clone, Debug)]
pub struct Base {
    /// The file.
    pub path: PathBuf,
    /// Whether the agent still finds the right place in it.
    pub is_intact: bool,
}

/// What tells one copy of a session from another, and what a copy depends on.
#[derive(Clone, Debug, Default)]
pub struct Survey {
    /// Whether the user or the model says anything in it.
    pub has_talk: bool,
    /// When one of them first did.
    pub first_talk: Option<Timestamp>,
    /// When one of them last did. In a journal, that is when anything was last written.
    pub last_talk: Option<Timestamp>,
    /// The id of its last record that has one.
    pub last_record: Option<String>,
    /// Whether it goes on from records that it lacks, as when the file was deleted under the agent.
    pub lacks_start: bool,
    /// The session that has those records, if it says so.
    pub base_session: Option<String>,
    /// The time of the first record that was withheld because of a pause.
    pub first_pause: Option<Timestamp>,
    /// How many of its lines stand for ones that the corpus could not store.
    pub omitted_lines: u64,
    /// Whether it holds the redactor's mask.
    pub has_masks: bool,
    /// The folder that the session was started in, as the records spell it.
    pub start_dir: Option<String>,
    /// The side folder, in each spelling that the records have for it.
    pub side_folders: BTreeSet<String>,
    /// The names of the side files with tool output that it refers to.
    pub spilled_files: BTreeSet<String>,
}

/// What is wrong with a transcript, and what that costs when the agent resumes it.
#[derive(Clone, Debug, Default)]
pub struct Diagnosis {
    /// The damage, in the order of lines.
    pub findings: Findings,
    /// How many prompts the conversation has since its last compaction, once it is mended.
    pub turns: usize,
    /// How many of those the agent would not send to the model.
    pub turns_lost: usize,
    /// Whether the model's API would refuse every request.
    pub every_turn_fails: bool,
    /// Whether there was a compaction, so that `turns` is not all of them.
    pub is_compacted: bool,
    /// Whether it is a subagent's transcript, which cannot be resumed on its own.
    pub is_subagent: bool,
}

/// A step's place in a transcript. The agent writes late, so the length alone is not enough.
#[derive(Clone, Debug)]
pub struct Cut<'a> {
    /// How many lines had been written.
    pub lines: u64,
    /// When the step was taken.
    pub time: Timestamp,
    /// The turn that it belongs to.
    pub turn_id: Option<&'a str>,
    /// Where in that turn it is.
    pub phase: Phase,
}

/// A place in a turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// Before the prompt.
    Before,
    /// While the agent is at work.
    During,
    /// After the last reply.
    After,
}

/// How the records of a copy differ from the original's.
#[derive(Clone, Debug, Default)]
pub struct Relocation {
    /// The id of the copy's session.
    pub session_id: String,
    /// The folder in which it will be started, unless that is the original's.
    pub dir: Option<String>,
    /// The session under which the records are already counted, if they must say so.
    pub inherited_from: Option<String>,
    /// Folders, each with the one that takes its place wherever a path starts with it.
    pub moves: Vec<(String, String)>,
    /// What the `~` that redaction left stands for, in the fields that hold a path.
    pub home: Option<String>,
    /// Whether somebody else may have written it, so that it must not change the agent's settings.
    pub is_foreign: bool,
    /// Whether it was cut short, so that a prompt which is waiting at its end must go.
    pub is_cut: bool,
}

impl Relocation {
    /// Sets a field that names the folder in which the agent works.
    pub(crate) fn set_dir(&self, field: &mut Value) {
        if let Some(dir) = &self.dir {
            *field = dir.as_str().into();
        }
    }
}
