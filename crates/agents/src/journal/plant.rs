//! Hands a session back to a journal.

use std::io::{self, Cursor, Read, Write};
use std::path::{Path, PathBuf};

use backtrail_fs::Environment;
use backtrail_journal::SessionId;
use backtrail_transcript::recovery::Dialect;
use backtrail_transcript::{Reopen, parse_document};
use serde_json::Value;

use super::{Hold, Journal, header, hold, layout};
use crate::claude_code::plant::survey;
use crate::claude_code::{ClaudeCode, mend};
use crate::ids::{is_uuid, new_uuid};
use crate::{Cut, Diagnosis, Planting, Relocation, Result, Scaffold, Story, Survey};

impl Planting for Journal {
    fn new_session_id(&self) -> String {
        new_uuid()
    }

    fn accepts_id(&self, id: &str) -> bool {
        id.parse::<SessionId>().is_ok()
    }

    /// The name of nearly any file would pass for an id.
    fn is_id_in_name(&self, stem: &str) -> bool {
        is_uuid(stem)
    }

    fn has_local_ids(&self) -> bool {
        true
    }

    fn transcript_path(&self, env: &Environment, dir: &Path, id: &str) -> Result<PathBuf> {
        layout::place(env, dir, id)
    }

    fn is_in_other_store(&self, env: &Environment, transcript: &Path) -> bool {
        layout::has_other_home(env, transcript)
    }

    fn hold(&self, dir: &Path, transcript: &Path, is_new: bool) -> Result<Hold> {
        Hold::take(dir, transcript, is_new)
    }

    fn path_beside(&self, original: &Path, id: &str) -> Option<PathBuf> {
        layout::sibling(original, id)
    }

    fn scaffold(&self, original: Option<&Path>) -> Result<Scaffold> {
        layout::scaffold(original)
    }

    fn transcripts_of(&self, _env: &Environment, _id: &str) -> Result<Vec<PathBuf>> {
        Ok(Vec::new())
    }

    fn is_loadable(&self, _env: &Environment, transcript: &Path, dir: &Path, _id: &str) -> bool {
        !hold::is_hidden(dir, transcript)
    }

    fn side_folder(&self, transcript: &Path, _id: &str) -> PathBuf {
        transcript.parent().unwrap_or(transcript).to_owned()
    }

    fn accepts_side_file(&self, name: &str) -> bool {
        layout::sidechain_id(name).is_some()
    }

    fn resume_command(&self, _env: &Environment, _dir: &Path, _id: &str) -> Vec<String> {
        Vec::new()
    }

    fn survey(&self, transcript: &mut dyn Read, id: &str) -> io::Result<Survey> {
        survey::read(Dialect::Journal, transcript, id)
    }

    fn cut(&self, open: &dyn Fn() -> io::Result<Box<dyn Read>>, at: &Cut) -> io::Result<u64> {
        ClaudeCode.cut(open, at)
    }

    fn mend(
        &self,
        transcript: &dyn Reopen,
        is_redacted: bool,
        out: Option<&mut dyn Write>,
    ) -> io::Result<Diagnosis> {
        header::require_known(transcript.reopen()?)?;
        mend::mend(Dialect::Journal, transcript, is_redacted, out)
    }

    fn relocate(
        &self,
        transcript: &mut dyn Read,
        out: &mut dyn Write,
        how: &Relocation,
    ) -> io::Result<()> {
        let (mut transcript, mut start) = (io::BufReader::new(transcript), Vec::new());
        io::BufRead::read_until(&mut transcript, b'\n', &mut start)?;
        // A journal does without its header, but Backtrail knows the format by it.
        if let Ok(first @ Value::Object(_)) = parse_document(&start)
            && !header::is_header(&first)
        {
            start.splice(..0, format!("{}\n", header::like(&first)).into_bytes());
        }
        ClaudeCode.relocate(&mut Cursor::new(start).chain(transcript), out, how)
    }

    /// Nothing says which agent would take it up.
    fn compose(&self, _env: &Environment, _story: &Story) -> Vec<Value> {
        Vec::new()
    }
}
