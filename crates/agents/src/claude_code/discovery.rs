//! Finds past transcripts, and tells whose they are.
//!
//! They are filed as `<root>/<project folder>/<session id>.jsonl`. Different folders can have one
//! project folder, so only the records tell where a session ran.

use std::fs::File;
use std::io::{self, Read, Seek as _, SeekFrom};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use backtrail_transcript::LineReader;
use backtrail_transcript::recovery::parser;
use jiff::Timestamp;
use serde::Deserialize;

use super::side_files::{self, SUBAGENTS};
use crate::event::is_safe_id;
use crate::field::Field;
use crate::ids::is_uuid;
use crate::windows::from_the_end;
use crate::{Identity, Partial};

/// A transcript that has named no folder by this line names none.
const MAX_OPENING_LINES: u64 = 4096;
/// Long names of project folders are cut short, but keep at least this many letters and digits.
const TELLING_LENGTH: usize = 80;

pub(super) fn find(root: &Path, likely_in: Option<&[PathBuf]>) -> Partial<PathBuf> {
    let mut search = Partial::default();
    let mut list = |dir: &Path| search.list(dir);
    let likely = likely_in.map(|dirs| dirs.iter().map(|dir| letters(dir)).collect::<Vec<_>>());
    let is_likely = |folder: &Path| {
        let name = letters(folder.strip_prefix(root).unwrap_or(folder));
        likely.as_ref().is_none_or(|dirs| dirs.iter().any(|dir| name.starts_with(dir)))
    };
    let is_transcript = |path: &PathBuf| path.extension().is_some_and(|end| end == "jsonl");
    let mut found = Vec::new();
    for folder in list(root).iter().filter(|folder| is_likely(folder) && folder.is_dir()) {
        for entry in list(folder) {
            if is_transcript(&entry) {
                found.push(entry);
            } else if !entry.with_extension("jsonl").exists() && entry.join(SUBAGENTS).is_dir() {
                // The agent's clean-up can take a transcript and leave its subagents'.
                found.extend(list(&entry.join(SUBAGENTS)).into_iter().filter(is_transcript));
            }
        }
    }
    Partial { found, ..search }
}

/// What a folder's path has in common with the name of its project folder.
fn letters(path: &Path) -> Vec<u8> {
    let bytes = path.as_os_str().as_encoded_bytes().iter().copied();
    bytes.filter(u8::is_ascii_alphanumeric).take(TELLING_LENGTH).collect()
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Envelope<'a> {
    uuid: Field<'a>,
    timestamp: Field<'a>,
    session_id: Field<'a>,
    cwd: Field<'a>,
    git_branch: Field<'a>,
    is_sidechain: Field<'a>,
    agent_id: Field<'a>,
}

/// The latest word of some records on each matter.
#[derive(Default)]
struct Said {
    session_id: Option<String>,
    dir: Option<PathBuf>,
    branch: Option<String>,
    time: Option<Timestamp>,
    subagent: Option<String>,
}

impl Said {
    fn hear(&mut self, record: &Envelope) {
        self.session_id = record.session_id.id().map(String::from).or(self.session_id.take());
        if record.uuid.is_present() {
            self.dir = record.cwd.text().map(PathBuf::from).or(self.dir.take());
            self.branch = record.git_branch.text().or(self.branch.take());
            self.time = record.timestamp.time().or(self.time);
            let subagent = record.agent_id.id().filter(|_| record.is_sidechain.is_true());
            self.subagent = subagent.filter(|id| is_safe_id(id)).map(String::from);
        }
    }

    fn is_complete(&self) -> bool {
        self.session_id.is_some() && self.dir.is_some() && self.time.is_some()
    }
}

pub(super) fn identify(path: &Path, file: &File, start: u64) -> io::Result<Identity> {
    let (first, last) = (opening(file, start)?, closing(file, start)?);
    let is_same_session = first.session_id == last.session_id;
    let mut identity = Identity {
        first_dir: first.dir.filter(|_| is_same_session).or(last.dir.clone()),
        last_dir: last.dir,
        session_id: last.session_id,
        branch: last.branch.filter(|branch| branch != "HEAD"),
        times: first.time.zip(last.time).map(|(first, last)| first.min(last)..=last),
        ..Identity::default()
    };
    let mut main = Some(path.to_owned());
    if let Some(agent_id) = first.subagent.filter(|_| last.subagent.is_some()) {
        let folder = path.ancestors().find(|dir| dir.ends_with(SUBAGENTS)).and_then(Path::parent);
        let name = folder.and_then(|folder| path.strip_prefix(folder).ok()?.to_str());
        let name = name.filter(|name| side_files::subagent(name, None).is_some());
        main = name.and(folder).map(|folder| folder.with_added_extension("jsonl"));
        identity.side_name =
            Some(name.map_or_else(|| side_files::subagent_file(&agent_id), String::from));
    }
    let stem = main.as_ref().and_then(|main| main.file_stem()?.to_str());
    identity.filed_as = stem.filter(|stem| is_uuid(stem)).map(String::from);
    Ok(Identity { main_transcript: main, ..identity })
}

fn opening(mut file: &File, start: u64) -> io::Result<Said> {
    file.seek(SeekFrom::Start(start))?;
    let (mut said, mut first_time) = (Said::default(), None);
    read(LineReader::new(file), |record, line| {
        said.hear(record);
        first_time = first_time.or(said.time);
        let is_done = said.is_complete() || line >= MAX_OPENING_LINES;
        if is_done { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    Ok(Said { time: first_time, ..said })
}

fn closing(file: &File, start: u64) -> io::Result<Said> {
    from_the_end(file, start..u64::MAX, |lines| {
        let mut said = Said::default();
        read(LineReader::new(lines), |record, _| {
            said.hear(record);
            ControlFlow::Continue(())
        })?;
        let is_complete = said.is_complete();
        Ok((said, is_complete))
    })
}

fn read(
    mut lines: LineReader<impl Read>,
    mut each: impl FnMut(&Envelope, u64) -> ControlFlow<()>,
) -> io::Result<()> {
    let mut parser = parser();
    while let Some(line) = lines.next_line()? {
        let records = parser.parse::<Envelope>(&line);
        if records.iter().try_for_each(|record| each(record, line.number)).is_break() {
            break;
        }
    }
    Ok(())
}
