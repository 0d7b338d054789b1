//! Transcripts with one session each, in the folder where Claude Code would keep them.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash as _, Hasher as _};
use std::io::{BufRead as _, BufReader, BufWriter, Write as _};
use std::path::{Path, PathBuf};

use backtrail_testkit::Sandbox;
use serde_json::Value;

use super::MB;
use super::generator::SESSION_ID;
use super::transcripts::{Transcripts, session_id};
use crate::Result;

/// How many sessions of a megabyte stand in for real ones.
const GENERATED: u64 = 300;
/// A shorter id names no record, message or session.
const MIN_ID_LENGTH: usize = 16;

pub(super) struct Sessions {
    pub(super) dir: PathBuf,
    /// Each is named after its session.
    pub(super) files: Vec<PathBuf>,
    pub(super) bytes: u64,
}

impl Sessions {
    /// Writes each real session once, or some generated ones.
    pub(super) fn once(sandbox: &Sandbox, transcripts: Transcripts) -> Result<Self> {
        let length = match &transcripts {
            Transcripts::Real(real) => real.bytes,
            Transcripts::Generated(_) => GENERATED * MB,
        };
        Self::of_length(sandbox, transcripts, length)
    }

    /// Writes sessions until there are `length` bytes. Real ones that run out come again, altered.
    pub(super) fn of_length(
        sandbox: &Sandbox,
        mut transcripts: Transcripts,
        length: u64,
    ) -> Result<Self> {
        let dir = sandbox.home().join(".claude/projects/-project");
        fs::create_dir_all(&dir)?;
        let (draft, mut files, mut bytes) = (dir.join("draft"), Vec::new(), 0);
        while bytes < length {
            let number = files.len();
            match &transcripts {
                Transcripts::Real(real) => match number / real.paths.len() {
                    0 => fs::copy(&real.paths[number], &draft).map(drop)?,
                    round => copy_altered(&real.paths[number % real.paths.len()], &draft, round)?,
                },
                Transcripts::Generated(_) => {
                    let text = String::from_utf8(transcripts.take(MB)?)?;
                    fs::write(&draft, text.replace(SESSION_ID, &altered_id(SESSION_ID, number)))?;
                }
            }
            let id = session_id(&draft)?.filter(|id| !id.contains('/'));
            let path = dir.join(id.ok_or("a session has no usable id")? + ".jsonl");
            assert!(!path.exists(), "two sessions have one id");
            fs::rename(&draft, &path)?;
            // Its writing must not be charged to an import's syncs.
            File::open(&path)?.sync_all()?;
            bytes += fs::metadata(&path)?.len();
            files.push(path);
        }
        Ok(Self { dir, files, bytes })
    }
}

/// Copies a transcript so that it shares no id and no line of text with another round's.
///
/// The index keeps equal text once, so plain copies would flatter it.
fn copy_altered(from: &Path, to: &Path, round: usize) -> Result<()> {
    let mut output = BufWriter::new(File::create(to)?);
    for line in BufReader::new(File::open(from)?).split(b'\n') {
        // A damaged line cannot be altered, and so is left out.
        let Ok(mut record) = serde_json::from_slice(&line?) else { continue };
        alter("", &mut record, round);
        writeln!(output, "{record}")?;
    }
    Ok(output.flush()?)
}

fn alter(key: &str, value: &mut Value, round: usize) {
    match value {
        Value::Object(members) => members.iter_mut().for_each(|(key, it)| alter(key, it, round)),
        Value::Array(items) => items.iter_mut().for_each(|it| alter(key, it, round)),
        Value::String(text) if text.contains(' ') || ["text", "content"].contains(&key) => {
            let mark = format!(" r{round}");
            *text = text.replace('\n', &format!("{mark}\n")) + &mark;
        }
        Value::String(id) if key.to_ascii_lowercase().ends_with("id") => {
            *id = altered_id(id, round);
        }
        _ => {}
    }
}

fn altered_id(id: &str, round: usize) -> String {
    if id.len() < MIN_ID_LENGTH || !id.is_ascii() {
        return id.into();
    }
    let mut hasher = DefaultHasher::new();
    (id, round).hash(&mut hasher);
    format!("{}{:08x}", &id[..id.len() - 8], hasher.finish() as u32)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_second_round_has_other_ids_and_lines_and_the_same_links() {
        let (sandbox, id) = (Sandbox::new(), SESSION_ID);
        let record = json!({"type": "user", "sessionId": id, "parentUuid": id, "content": ["a b\nc", "yes"]});
        fs::write(sandbox.path("home/one.jsonl"), format!("{record}\n")).unwrap();
        let transcripts = Transcripts::open(Some(&sandbox.home())).unwrap();
        let sessions = Sessions::of_length(&sandbox, transcripts, 200).unwrap();
        let read = |at: usize| fs::read(&sessions.files[at]).unwrap();
        let [first, second]: [Value; 2] =
            [0, 1].map(|at| serde_json::from_slice(&read(at)).unwrap());
        assert_eq!(first, record);
        let other = &second["sessionId"];
        assert_ne!(other, id);
        let content = ["a b r1\nc r1", "yes r1"];
        assert_eq!(
            second,
            json!({"type": "user", "sessionId": other, "parentUuid": other, "content": content})
        );
    }
}
