//! Where Claude Code looks for a session. It has no index: the file's place is all that counts.

mod cut;
mod relocate;
mod retell;
pub(crate) mod survey;

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use backtrail_fs::{Environment, list_dir};
use backtrail_transcript::Reopen;
use backtrail_transcript::recovery::Dialect;

use super::side_files::{SUBAGENTS, TOOL_RESULTS};
use super::{ClaudeCode, PROJECTS, config_dir, mend};
use crate::event::is_safe_id;
use crate::ids::{is_uuid, new_uuid};
use crate::{Cut, Diagnosis, Planting, Relocation, Result, Story, Survey};

/// A longer folder name is cut here, and gets a hash.
const MAX_FOLDER_LENGTH: usize = 200;

impl Planting for ClaudeCode {
    fn new_session_id(&self) -> String {
        new_uuid()
    }

    fn accepts_id(&self, id: &str) -> bool {
        is_uuid(id)
    }

    fn transcript_path(&self, env: &Environment, dir: &Path, id: &str) -> Result<PathBuf> {
        let chosen = env.get("CLAUDE_CONFIG_DIR").and(env.get("CLAUDE_CODE_PROJECT_DIR_NAME"));
        let chosen = chosen.and_then(|name| name.to_str()).filter(|name| is_safe_id(name));
        let folder = chosen.map_or_else(|| folder_name(&dir.to_string_lossy()), str::to_owned);
        Ok(config_dir(env)?.join(PROJECTS).join(folder).join(format!("{id}.jsonl")))
    }

    fn transcripts_of(&self, env: &Environment, id: &str) -> Result<Vec<PathBuf>> {
        let folders = list_dir(&config_dir(env)?.join(PROJECTS))?;
        let paths = folders.iter().map(|folder| folder.join(format!("{id}.jsonl")));
        Ok(paths.filter(|path| is_safe_id(id) && path.is_file()).collect())
    }

    fn side_folder(&self, transcript: &Path, _id: &str) -> PathBuf {
        transcript.with_extension("")
    }

    fn accepts_side_file(&self, name: &str) -> bool {
        name.split_once('/').is_some_and(|(folder, rest)| {
            [SUBAGENTS, TOOL_RESULTS].contains(&folder) && rest.split('/').all(is_safe_id)
        })
    }

    fn resume_command(&self, _env: &Environment, _dir: &Path, id: &str) -> Vec<String> {
        ["claude", "--resume", id].map(str::to_owned).into()
    }

    fn survey(&self, transcript: &mut dyn Read, id: &str) -> io::Result<Survey> {
        survey::read(Dialect::ClaudeCode, transcript, id)
    }

    fn cut(&self, open: &dyn Fn() -> io::Result<Box<dyn Read>>, at: &Cut) -> io::Result<u64> {
        cut::find(open, at)
    }

    fn mend(
        &self,
        transcript: &dyn Reopen,
        is_redacted: bool,
        out: Option<&mut dyn Write>,
    ) -> io::Result<Diagnosis> {
        mend::mend(Dialect::ClaudeCode, transcript, is_redacted, out)
    }

    fn relocate(
        &self,
        transcript: &mut dyn Read,
        out: &mut dyn Write,
        how: &Relocation,
    ) -> io::Result<()> {
        relocate::copy(transcript, out, how)
    }

    fn compose(&self, _env: &Environment, story: &Story) -> Vec<serde_json::Value> {
        retell::retell(story)
    }
}

/// Names the folder for the sessions that start in `dir`. The agent counts in UTF-16 units.
fn folder_name(dir: &str) -> String {
    let spell = |unit: u16| u8::try_from(unit).ok().filter(u8::is_ascii_alphanumeric);
    let name: String = dir.encode_utf16().map(|unit| spell(unit).map_or('-', char::from)).collect();
    if name.len() <= MAX_FOLDER_LENGTH {
        return name;
    }
    let step = |hash: i32, unit: u16| hash.wrapping_mul(31).wrapping_add(unit.into());
    let hash = dir.encode_utf16().fold(0, step).unsigned_abs();
    let places = (0..=hash.checked_ilog(36).unwrap_or(0)).rev();
    let digits = places.filter_map(|place| char::from_digit(hash / 36_u32.pow(place) % 36, 36));
    name[..MAX_FOLDER_LENGTH].chars().chain(['-']).chain(digits).collect()
}
