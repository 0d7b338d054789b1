//! What `resume`, `fork` and `repair` print.

use backtrail_recorder::Provenance;
use backtrail_transcript::Finding;
use schemars::JsonSchema;
use serde::Serialize;

/// A session that is ready for its agent. Only one that `repair` has left as it is can lack a path.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Planted<'a, Path = String> {
    agent: &'static str,
    session_id: &'a str,
    transcript_path: Path,
    command: Option<&'a [String]>,
    source_session_id: &'a str,
    source: Source,
    notices: Vec<Notice>,
}

impl<'a, Path: From<String>> Planted<'a, Path> {
    pub(crate) fn new(planted: &'a backtrail_recorder::Planted) -> Self {
        Self {
            agent: planted.agent.name(),
            session_id: &planted.session_id,
            transcript_path: planted.transcript_path.to_string_lossy().into_owned().into(),
            command: Some(&planted.command[..]).filter(|words| !words.is_empty()),
            source_session_id: &planted.source_id,
            source: Source::of(&planted.provenance),
            notices: planted.notices.iter().map(Notice::new).collect(),
        }
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Source {
    InPlace,
    File,
    Corpus,
    Checkpoint,
}

impl Source {
    fn of(provenance: &Provenance) -> Self {
        match provenance {
            Provenance::InPlace => Self::InPlace,
            Provenance::File(_) => Self::File,
            Provenance::Corpus => Self::Corpus,
            Provenance::Checkpoint(_) => Self::Checkpoint,
        }
    }
}

#[derive(Serialize, JsonSchema)]
struct Notice {
    code: &'static str,
    message: String,
}

impl Notice {
    fn new(notice: &backtrail_recorder::Notice) -> Self {
        Self { code: notice.code(), message: notice.to_string() }
    }
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Repair<'a> {
    #[serde(flatten)]
    session: Planted<'a, Option<String>>,
    findings: &'a [Finding],
    findings_omitted: u64,
    turns: usize,
    turns_lost: usize,
    every_turn_fails: bool,
    written: bool,
}

impl<'a> Repair<'a> {
    pub(crate) fn new(repair: &'a backtrail_recorder::Repair) -> Self {
        let untouched = || Planted {
            agent: repair.agent.name(),
            session_id: &repair.session_id,
            transcript_path: match &repair.provenance {
                Provenance::File(path) => Some(path.to_string_lossy().into()),
                _ => None,
            },
            command: None,
            source_session_id: &repair.session_id,
            source: Source::of(&repair.provenance),
            notices: Vec::new(),
        };
        let mut session = repair.copy.as_ref().map_or_else(untouched, Planted::new);
        session.notices.splice(..0, repair.notices.iter().map(Notice::new));
        let diagnosis = &repair.diagnosis;
        Self {
            session,
            findings: diagnosis.findings.kept(),
            findings_omitted: diagnosis.findings.omitted(),
            turns: diagnosis.turns,
            turns_lost: diagnosis.turns_lost,
            every_turn_fails: diagnosis.every_turn_fails,
            written: repair.copy.is_some(),
        }
    }
}
