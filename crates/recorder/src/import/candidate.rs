//! Telling from a file's content which session it is of.

use std::fs::File;
use std::io::{BufRead as _, BufReader, Read as _, Seek as _, SeekFrom};
use std::path::{Path, PathBuf};

use backtrail_agents::{Agent, Identity, SNIFF_LENGTH};
use backtrail_corpus::{Format, Standing};
use backtrail_fs::open_regular;
use backtrail_transcript::MAX_LINE_LENGTH;
use jiff::Timestamp;

use super::abcd;
use super::report::Reason;
use crate::SessionKey;
use crate::misfit::{Misfit, opening};

/// Enough to know most transcripts by.
const GLANCE: u64 = 8 << 10;

/// One copy of a session's transcript, or of a subagent's.
#[derive(Clone, Debug)]
pub(super) struct Candidate {
    pub(super) path: PathBuf,
    /// Where in the file the transcript begins.
    pub(super) start: u64,
    pub(super) size: u64,
    /// When the file was last written, or another tool captured it.
    pub(super) written_at: Timestamp,
    /// `None` for text from abcd that no known agent wrote.
    pub(super) agent: Option<&'static dyn Agent>,
    pub(super) session_id: String,
    /// `None` for the main transcript.
    pub(super) side_name: Option<String>,
    pub(super) format: Format,
    pub(super) standing: Standing,
    pub(super) identity: Identity,
    /// What abcd says about it, not yet redacted.
    pub(super) labels: abcd::Facts,
}

impl Candidate {
    /// Identifies a file. `is_own` tells whether an agent would look for it where it is.
    pub(super) fn read(
        path: &Path,
        is_own: impl FnOnce(&dyn Agent) -> bool,
    ) -> Result<Self, Reason> {
        let file = open_regular(path)?.ok_or(Reason::Missing)?;
        if let Some(candidate) = abcd::read(path, &file)? {
            return Ok(candidate);
        }
        let mut candidate = Self::at(path, &file, 0)?;
        let Some(agent) = candidate.agent else { return Err(diagnose(&file)?) };
        let Identity { session_id, filed_as, .. } = candidate.identity.clone();
        let id = if is_own(agent) {
            candidate.standing = Standing::Own;
            filed_as.or(session_id)
        } else {
            session_id.or(filed_as)
        };
        Ok(Self { session_id: id.ok_or(Reason::NoSession)?, ..candidate })
    }

    /// Describes what a file holds from `start` on, but for its session.
    pub(super) fn at(path: &Path, file: &File, start: u64) -> Result<Self, Reason> {
        let (agent, is_json) = sniff(file, start)?;
        let agent = agent.map(|agent| backtrail_agents::by_place(path).unwrap_or(agent));
        let identity = agent.map(|agent| agent.identify(path, file, start));
        let identity = identity.transpose()?.unwrap_or_default();
        let metadata = file.metadata()?;
        Ok(Self {
            path: path.to_owned(),
            start,
            size: metadata.len().saturating_sub(start),
            written_at: metadata.modified()?.try_into().unwrap_or_default(),
            agent,
            session_id: String::new(),
            side_name: identity.side_name.clone(),
            format: if is_json { Format::JsonLines } else { Format::Text },
            standing: Standing::Faithful,
            identity,
            labels: abcd::Facts::new(),
        })
    }

    pub(super) fn key(&self) -> SessionKey {
        let agent = self.agent.map_or(abcd::NAME, Agent::name).to_owned();
        SessionKey { agent, session_id: self.session_id.clone() }
    }
}

/// Finds the agent that wrote a file, and says whether it holds JSON Lines.
fn sniff(mut file: &File, start: u64) -> Result<(Option<&'static dyn Agent>, bool), Reason> {
    let mut bytes = read_start(file, start)?;
    let opening = opening(&bytes);
    let is_json = opening.starts_with(b"{\"");
    let mut agent = backtrail_agents::by_content(&bytes).filter(|_| !opening.starts_with(b"["));
    if agent.is_none() && (is_json || opening.is_empty()) {
        let mut rest = BufReader::new(&mut file);
        rest.by_ref().take(SNIFF_LENGTH).read_to_end(&mut bytes)?;
        // The first record may hold a picture.
        rest.take(MAX_LINE_LENGTH as u64).read_until(b'\n', &mut bytes)?;
        agent = backtrail_agents::by_content(&bytes);
    }
    Ok((agent, is_json || agent.is_some()))
}

/// Reads the first few records.
pub(super) fn read_start(mut file: &File, start: u64) -> Result<Vec<u8>, Reason> {
    let mut bytes = Vec::with_capacity(GLANCE as usize);
    file.seek(SeekFrom::Start(start))?;
    file.take(GLANCE).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Says why no agent knows a file.
fn diagnose(mut file: &File) -> Result<Reason, Reason> {
    let mut start = read_start(file, 0)?;
    (&mut file).take(SNIFF_LENGTH).read_to_end(&mut start)?;
    Ok(Reason::Misfit(Misfit::of(&start)))
}
