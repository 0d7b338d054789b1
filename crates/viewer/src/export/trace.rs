//! Who wrote a commit's lines, as a record of Agent Trace 0.1.0 (<https://agent-trace.dev>).

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;

use backtrail_agents::Effect;
use backtrail_checkpoint::PersistentStore as _;
use backtrail_checkpoint::record::LineTurn;
use backtrail_git::{Kind, ObjectFormat, ObjectId};
use backtrail_recorder::{Author, LinkedCommit, Recorder, ReviewedFile};
use backtrail_words::inert_json;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;

use crate::{Error, Result};

const VERSION: &str = "0.1.0";
const MAX_MODEL_LENGTH: usize = 250;
/// The makers of models as models.dev names them, by how the models' names begin.
const PROVIDERS: [(&str, &[&str]); 3] = [
    ("anthropic", &["claude-"]),
    ("openai", &["gpt-", "codex-", "o1", "o3", "o4"]),
    ("google", &["gemini-"]),
];

/// Whose some lines are. Those of one session and model are one conversation.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
struct Source {
    #[serde(skip_serializing_if = "Option::is_none")]
    url: Option<String>,
    contributor: Contributor,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
struct Contributor {
    #[serde(rename = "type")]
    kind: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    model_id: Option<String>,
}

#[derive(Serialize)]
struct Conversation {
    #[serde(flatten)]
    source: Source,
    ranges: Vec<Range>,
}

#[derive(Serialize)]
struct Range {
    start_line: usize,
    end_line: usize,
}

/// Writes a commit's record on one line. The same commit and checkpoints give the same bytes.
pub fn write_trace(recorder: &Recorder, commit: &LinkedCommit, out: &mut dyn Write) -> Result<()> {
    let review = recorder.review_one(commit)?;
    let models = review.turns.iter().map(|one| Models::of(recorder, &one.turn));
    let models = models.collect::<Result<Vec<_>>>()?;
    let files = review.files.iter().filter(|file| !file.is_whole && !file.stretches.is_empty());
    let files = files.map(|file| {
        json!({"path": file.path.to_string(), "conversations": conversations(file, &models)})
    });
    let record = json!({
        "version": VERSION,
        "id": uuid_of(commit.id),
        "timestamp": Timestamp::from_second(commit.commit.time).unwrap_or_default(),
        "vcs": {"type": "git", "revision": commit.id},
        "tool": {"name": "backtrail", "version": env!("CARGO_PKG_VERSION")},
        "files": files.collect::<Vec<_>>(),
        "metadata": {"backtrail": {"checkpoints": commit.checkpoints}},
    });
    writeln!(out, "{}", inert_json(&record.to_string())).map_err(Error::Write)
}

fn conversations(file: &ReviewedFile, models: &[Models]) -> Vec<Conversation> {
    let (mut sources, path) = (BTreeMap::<_, Vec<Range>>::new(), file.path.to_string());
    for stretch in &file.stretches {
        let kind = match stretch.author {
            Author::Agent(_) => "ai",
            Author::Human => "human",
            Author::Unknown(_) => "unknown",
        };
        let model_id =
            stretch.turn.and_then(|turn| models[turn].for_file(&path)).and_then(model_id);
        let url = stretch.author.turn().map(|turn| url_of(turn.session_id.as_str()));
        let ranges = sources.entry(Source { url, contributor: Contributor { kind, model_id } });
        let (ranges, (start_line, end_line)) =
            (ranges.or_default(), stretch.lines.clone().into_inner());
        match ranges.last_mut() {
            Some(last) if last.end_line + 1 == start_line => last.end_line = end_line,
            _ => ranges.push(Range { start_line, end_line }),
        }
    }
    sources.into_iter().map(|(source, ranges)| Conversation { source, ranges }).collect()
}

/// The models that can have changed files in one turn. A subagent's may differ from its parent's.
#[derive(Default)]
struct Models {
    /// Each with the path that it gave to an edit tool.
    editors: BTreeSet<(String, String)>,
    all: BTreeSet<String>,
}

impl Models {
    fn of(recorder: &Recorder, turn: &LineTurn) -> Result<Self> {
        // Some agents name their model only before the prompt, and a transcript may be withheld.
        let checkpoint = turn.checkpoint_id.as_ref().map(|id| recorder.checkpoints().read(id));
        let checkpoint = checkpoint.transpose().map_err(backtrail_recorder::Error::from)?.flatten();
        let slot = checkpoint.as_ref().and_then(|it| it.session(&turn.session_id));
        let (named, mut models) = (slot.map(|slot| &slot.record.model), Self::default());
        let reading = recorder.read_turn(turn, &mut |agent, _, message| {
            let Some(model) = message.model.as_ref().or(named) else { return };
            for call in &message.tool_calls {
                match agent.effect(call) {
                    Effect::None => continue,
                    Effect::Edit { path, .. } => {
                        _ = models.editors.insert((model.clone(), path.into()));
                    }
                    Effect::Command(_) | Effect::Any => {}
                }
                models.all.insert(model.clone());
            }
        })?;
        if reading.place.is_none() {
            models.all.extend(named.cloned());
        }
        Ok(models)
    }

    /// The model that changed a file, unless that is in doubt.
    fn for_file(&self, path: &str) -> Option<&str> {
        let is_at = |given: &str| {
            given.strip_suffix(path).is_some_and(|top| top.is_empty() || top.ends_with('/'))
        };
        let editors = self.editors.iter().filter(|(_, given)| is_at(given)).map(|(model, _)| model);
        let mut models: BTreeSet<_> = editors.collect();
        if models.is_empty() {
            models.extend(&self.all);
        }
        models.pop_first().filter(|_| models.is_empty()).map(String::as_str)
    }
}

/// Puts the maker before a model's name, if it is known.
fn model_id(name: &str) -> Option<String> {
    let makes = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
    let provider = PROVIDERS.iter().find(|(_, starts)| makes(starts) && !name.contains('/'));
    let id = provider.map_or_else(|| name.to_owned(), |(provider, _)| format!("{provider}/{name}"));
    (1..=MAX_MODEL_LENGTH).contains(&id.len()).then_some(id)
}

fn url_of(session: &str) -> String {
    let spell = |byte: u8| match byte.is_ascii_alphanumeric() || b"-._".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    format!("backtrail:{}", session.bytes().map(spell).collect::<String>())
}

/// A UUID of version 8, which is the one for hashes.
fn uuid_of(commit: ObjectId) -> String {
    let hex = ObjectFormat::Sha256.hash(Kind::Blob, commit.as_bytes()).to_string();
    format!("{}-{}-8{}-8{}-{}", &hex[..8], &hex[8..12], &hex[12..15], &hex[15..18], &hex[18..30])
}
