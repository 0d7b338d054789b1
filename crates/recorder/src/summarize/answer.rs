//! From what a model printed to a summary that may be stored.
//!
//! The stored types forgive every fault and take their text for redacted, so an answer is never
//! parsed into them directly.

use backtrail_checkpoint::record::{CodeLearning, Summary};
use backtrail_redact::{Redacted, Redactor, Refusal};
use serde::Deserialize;
use serde_json::error::Category;

use super::SummaryError;
use crate::Result;

/// A list that may be missing or null.
type List<T = String> = Option<Vec<T>>;

#[derive(Deserialize)]
struct Answer {
    intent: String,
    outcome: String,
    learnings: Option<Learnings>,
    friction: List,
    open_items: List,
}

#[derive(Default, Deserialize)]
struct Learnings {
    repo: List,
    code: List<Finding>,
    workflow: List,
}

#[derive(Deserialize)]
struct Finding {
    path: String,
    line: Option<u64>,
    end_line: Option<u64>,
    finding: String,
}

/// Checks and redacts an answer. Keys that were not asked for are dropped.
pub(super) fn parse(redactor: &Redactor, printed: &[u8]) -> Result<Summary> {
    let answer = read(printed).map_err(|fault| SummaryError::Malformed { fault })?;
    let learnings = answer.learnings.unwrap_or_default();
    let mut summary = Summary::default();
    summary.intent = redactor.text(answer.intent.trim())?;
    summary.outcome = redactor.text(answer.outcome.trim())?;
    summary.learnings.repo = items(redactor, learnings.repo)?;
    summary.learnings.workflow = items(redactor, learnings.workflow)?;
    summary.friction = items(redactor, answer.friction)?;
    summary.open_items = items(redactor, answer.open_items)?;
    for found in learnings.code.into_iter().flatten() {
        let mut learning = CodeLearning::default();
        learning.path = redactor.text(found.path.trim())?;
        learning.line = found.line.unwrap_or(0);
        learning.end_line =
            found.end_line.filter(|end| (1..=*end).contains(&learning.line)).unwrap_or(0);
        learning.finding = redactor.text(found.finding.trim())?;
        summary.learnings.code.push(learning);
    }
    Ok(summary)
}

/// Finds the object, which models like to put in a code block or after a few words.
fn read(printed: &[u8]) -> Result<Answer, &'static str> {
    let start = printed.iter().position(|byte| *byte == b'{').ok_or("it has no JSON object")?;
    let mut object = serde_json::Deserializer::from_slice(&printed[start..]);
    // serde's own message quotes the text.
    let answer = Answer::deserialize(&mut object).map_err(|error| match error.classify() {
        Category::Data => "a key is missing, or has the wrong kind of value",
        _ => "it is not valid JSON",
    })?;
    if answer.intent.trim().is_empty() || answer.outcome.trim().is_empty() {
        return Err("its intent or its outcome is empty");
    }
    Ok(answer)
}

fn items(redactor: &Redactor, list: List) -> Result<Vec<Redacted>, Refusal> {
    let texts = list.iter().flatten().map(|text| text.trim()).filter(|text| !text.is_empty());
    texts.map(|text| redactor.text(text)).collect()
}
