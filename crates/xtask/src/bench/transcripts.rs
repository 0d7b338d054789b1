//! An endless supply of transcript lines, real or generated.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{BufRead as _, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::{fmt, io};

use backtrail_fs::list_dir;
use serde_json::Value;

use super::MB;
use super::generator::Generator;
use crate::Result;

pub(super) enum Transcripts {
    Real(Recordings),
    Generated(Generator),
}

/// Files that are read one after the other, and then again.
pub(super) struct Recordings {
    pub(super) paths: Vec<PathBuf>,
    pub(super) bytes: u64,
    next: usize,
    current: Option<BufReader<File>>,
}

impl Transcripts {
    /// Takes the transcripts below `dir`, or generates some.
    pub(super) fn open(dir: Option<&Path>) -> Result<Self> {
        Ok(match dir {
            Some(dir) => Self::Real(Recordings::below(dir)?),
            None => Self::Generated(Generator::new()?),
        })
    }

    /// Returns the next whole lines, `length` bytes of them or a little more.
    pub(super) fn take(&mut self, length: u64) -> Result<Vec<u8>> {
        let mut lines = Vec::new();
        self.copy(length, &mut lines)?;
        Ok(lines)
    }

    /// Adds the next whole lines to a file, until it has `length` bytes or a little more.
    pub(super) fn grow(&mut self, path: &Path, length: u64) -> Result<()> {
        let file = File::options().create(true).append(true).open(path)?;
        let missing = length.saturating_sub(file.metadata()?.len());
        self.copy(missing, BufWriter::new(file))
    }

    fn copy(&mut self, mut missing: u64, mut output: impl Write) -> Result<()> {
        while missing > 0 {
            let line = match self {
                Self::Real(recordings) => recordings.line()?,
                Self::Generated(generator) => generator.line(),
            };
            output.write_all(&line)?;
            output.write_all(b"\n")?;
            missing = missing.saturating_sub(line.len() as u64 + 1);
        }
        Ok(output.flush()?)
    }
}

impl fmt::Display for Transcripts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Real(real) => {
                write!(f, "{} real sessions, {} MB in all", real.paths.len(), real.bytes / MB)
            }
            Self::Generated(_) => f.write_str("generated from this repository's source text"),
        }
    }
}

impl Recordings {
    /// Keeps only the longest copy of each session, since repeats would flatter the stores.
    fn below(dir: &Path) -> Result<Self> {
        let mut longest = BTreeMap::new();
        for path in files_below(dir, "jsonl")? {
            if let Some(session) = session_id(&path)? {
                let copy = (fs::metadata(&path)?.len(), path);
                let kept = longest.entry(session).or_insert_with(|| copy.clone());
                *kept = copy.max(kept.clone());
            }
        }
        if longest.is_empty() {
            return Err(format!("{} holds no Claude Code transcript", dir.display()).into());
        }
        let (lengths, paths): (Vec<_>, _) = longest.into_values().unzip();
        Ok(Self { paths, bytes: lengths.iter().sum(), next: 0, current: None })
    }

    fn line(&mut self) -> io::Result<Vec<u8>> {
        loop {
            if let Some(line) = self.current.as_mut().and_then(|file| file.split(b'\n').next()) {
                return line;
            }
            self.current = Some(BufReader::new(File::open(&self.paths[self.next])?));
            self.next = (self.next + 1) % self.paths.len();
        }
    }
}

/// Returns the session that a file records, or `None` if it is no transcript of Claude Code's.
pub(super) fn session_id(path: &Path) -> io::Result<Option<String>> {
    for line in BufReader::new(File::open(path)?).split(b'\n') {
        let Ok(record) = serde_json::from_slice::<Value>(&line?) else { break };
        if let Some(id) = record["sessionId"].as_str() {
            return Ok(Some(id.to_owned()));
        }
    }
    Ok(None)
}

pub(super) fn files_below(dir: &Path, extension: &str) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in list_dir(dir)? {
        if path.is_dir() {
            files.extend(files_below(&path, extension)?);
        } else if path.extension().is_some_and(|end| end == extension) {
            files.push(path);
        }
    }
    files.sort();
    Ok(files)
}

#[cfg(test)]
mod tests {
    use backtrail_testkit::Sandbox;

    use super::*;

    #[test]
    fn each_real_session_comes_once_a_round() {
        let sandbox = Sandbox::new();
        let (a, b) = ("{\"sessionId\":\"a\"}\n", "{\"sessionId\":\"b\"}\n");
        let longer = format!("{a}{{}}\n");
        let files = [("1", a), ("2", &longer), ("3", "{\n}\n"), ("home/4", b.trim_end())];
        for (name, text) in files {
            fs::write(sandbox.path(format!("{name}.jsonl")), text).unwrap();
        }
        let round = format!("{longer}{b}");
        let mut transcripts = Transcripts::open(Some(sandbox.root())).unwrap();
        let lines = transcripts.take(round.len() as u64 + 1).unwrap();
        assert_eq!(String::from_utf8(lines).unwrap(), format!("{round}{a}"));
    }

    #[test]
    fn generated_lines_are_the_same_records_each_time() {
        let generate = || Transcripts::open(None).unwrap().take(MB).unwrap();
        let lines = generate();
        assert!(lines == generate());
        for line in lines.lines() {
            let record: Value = serde_json::from_str(&line.unwrap()).unwrap();
            assert_eq!(record["type"], record["message"]["role"]);
        }
    }
}
