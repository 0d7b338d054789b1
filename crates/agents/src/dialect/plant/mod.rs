//! Hands a session back to an agent that has a [`Dialect`].

mod mend;
mod survey;

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use backtrail_fs::Environment;
use backtrail_transcript::Reopen;
use jiff::Timestamp;
use serde_json::Value;

pub(crate) use self::mend::{Mender, Surgery, UNCALLED};
use super::{Dialect, INHERITED, records};
use crate::ids::{is_uuid, new_uuid};
use crate::moves::PathEditor;
use crate::side_file::subagent_id;
use crate::{Base, Cut, Diagnosis, Error, Planting, Relocation, Result, Story, Survey};

/// What it takes for one agent to resume a session. The defaults suit one that cannot.
pub(crate) trait Resume: Dialect + crate::Agent {
    fn new_id(&self) -> String {
        new_uuid()
    }

    fn is_id(&self, id: &str) -> bool {
        is_uuid(id)
    }

    /// Where the agent keeps the session `id` if it is started in `dir`.
    fn place(&self, _env: &Environment, _dir: &Path, _id: &str) -> Result<PathBuf> {
        Err(Error::RecordOnly { agent: self.display_name() })
    }

    /// The agent's transcripts of the session `id`, which is safe as a file name.
    fn files_of(&self, _env: &Environment, _id: &str) -> Result<Vec<PathBuf>> {
        Ok(Vec::new())
    }

    fn bases_of(&self, _env: &Environment, _transcript: &Path) -> Vec<Base> {
        Vec::new()
    }

    fn loads(&self, _env: &Environment, _transcript: &Path, _dir: &Path, _id: &str) -> bool {
        true
    }

    fn side_folder_of(&self, transcript: &Path, _id: &str) -> PathBuf {
        transcript.with_extension("")
    }

    fn command(&self, _env: &Environment, _dir: &Path, _id: &str) -> Vec<String> {
        Vec::new()
    }

    /// The record with which a file must begin, if there is one.
    fn header(&self, _id: &str, _dir: &str, _time: Timestamp) -> Option<Value> {
        None
    }

    fn mender(&self) -> Box<dyn Mender> {
        Box::new(())
    }

    /// Sets the ids in the record that will be at `position`, from 0, and says whether it stays.
    fn resettle(&self, _record: &mut Value, _position: u64, _how: &Relocation) -> bool {
        true
    }

    /// Writes another agent's conversation as the records after the header.
    fn retell(&self, _env: &Environment, _story: &Story) -> Vec<Value> {
        Vec::new()
    }
}

impl<T: Resume> Planting for T {
    fn new_session_id(&self) -> String {
        self.new_id()
    }

    fn accepts_id(&self, id: &str) -> bool {
        self.is_id(id)
    }

    fn transcript_path(&self, env: &Environment, dir: &Path, id: &str) -> Result<PathBuf> {
        self.place(env, dir, id)
    }

    fn transcripts_of(&self, env: &Environment, id: &str) -> Result<Vec<PathBuf>> {
        if self.is_id(id) { self.files_of(env, id) } else { Ok(Vec::new()) }
    }

    fn bases(&self, env: &Environment, transcript: &Path) -> Vec<Base> {
        self.bases_of(env, transcript)
    }

    fn is_loadable(&self, env: &Environment, transcript: &Path, dir: &Path, id: &str) -> bool {
        self.loads(env, transcript, dir, id)
    }

    fn side_folder(&self, transcript: &Path, id: &str) -> PathBuf {
        self.side_folder_of(transcript, id)
    }

    fn accepts_side_file(&self, name: &str) -> bool {
        subagent_id(name).is_some_and(|id| self.subagent_file(id) == name)
    }

    fn resume_command(&self, env: &Environment, dir: &Path, id: &str) -> Vec<String> {
        self.command(env, dir, id)
    }

    fn survey(&self, transcript: &mut dyn Read, _id: &str) -> io::Result<Survey> {
        survey::read(self, transcript)
    }

    fn cut(&self, open: &dyn Fn() -> io::Result<Box<dyn Read>>, at: &Cut) -> io::Result<u64> {
        survey::cut(self, &mut open()?, at)
    }

    fn mend(
        &self,
        transcript: &dyn Reopen,
        is_redacted: bool,
        out: Option<&mut dyn Write>,
    ) -> io::Result<Diagnosis> {
        mend::mend(self, transcript, is_redacted, out.unwrap_or(&mut io::sink()))
    }

    fn relocate(
        &self,
        from: &mut dyn Read,
        out: &mut dyn Write,
        how: &Relocation,
    ) -> io::Result<()> {
        let (paths, mut position) = (PathEditor::new(how), 0);
        let mut copy = |record: Value, _| {
            let mut record: Value =
                serde_json::from_slice(&paths.edit(&serde_json::to_vec(&record)?))?;
            if let (Some(origin), None) = (&how.inherited_from, record.get(INHERITED)) {
                record[INHERITED] = origin.as_str().into();
            }
            if self.resettle(&mut record, position, how) {
                writeln!(out, "{record}")?;
                position += 1;
            }
            Ok(true)
        };
        records(self, from, 1, &mut copy).map(drop)
    }

    fn compose(&self, env: &Environment, story: &Story) -> Vec<Value> {
        let header = self.header(&story.session_id, &story.dir, Timestamp::now());
        header.into_iter().chain(self.retell(env, story)).collect()
    }
}
