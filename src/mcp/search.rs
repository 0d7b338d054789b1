//! The tool `search`.

use std::num::NonZeroUsize;

use backtrail_search::{Hit, Query};
use serde_json::json;

use super::{Call, Reply, Tool};
use crate::context;
use crate::error::{CommandError, CommandResult};
use crate::ui::words;

const DEFAULT_LIMIT: usize = 10;
const MAX_LIMIT: usize = 100;

pub(super) const TOOL: Tool = Tool {
    name: "search",
    description: "Search the recorded conversations of every coding agent in this repository, \
        the team's too. Gives the best turns, each with a snippet and its commits. All words must \
        be in one message, so use a few telling ones. A word matches the start of a word or of a \
        part of an identifier, and words in double quotes must stand together.",
    arguments: || {
        json!({
            "query": {"type": "string", "description": "The words to look for."},
            "file": {
                "type": "string",
                "description": "Only turns that read or changed this file or folder, given from the top of the repository.",
            },
            "since": {
                "type": "string",
                "description": "Only what was said since a date, such as 2026-12-01, or within an age, such as 7d.",
            },
            "limit": {
                "type": "integer",
                "minimum": 1,
                "maximum": MAX_LIMIT,
                "description": "How many turns to list. By default, 10.",
            },
        })
    },
    required: &["query"],
    run,
};

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments {
    query: String,
    file: Option<String>,
    since: Option<String>,
    limit: Option<NonZeroUsize>,
}

fn run(call: &Call, reply: &mut Reply) -> CommandResult {
    let Arguments { query, file, since, limit } = call.arguments()?;
    if query.trim().is_empty() {
        return Err(CommandError::new("the query is empty", "Give some words to look for."));
    }
    let since = since.as_deref().map(context::since).transpose();
    let since = since.map_err(|how| CommandError::new(format!("for `since`, {how}"), ""))?;
    let file = file.map(|path| call.path(&path)).transpose()?.filter(|path| !path.is_empty());
    let limit = limit.map_or(DEFAULT_LIMIT, NonZeroUsize::get).min(MAX_LIMIT);
    let file = file.map(|path| path.to_string());
    let query = Query { text: query, since, file, limit: limit + 1, ..Query::default() };
    let mut hits = call.with_index(reply, |index| Ok(index.search(&query)?))?;
    let has_more = hits.len() > limit;
    hits.truncate(limit);
    if hits.is_empty() {
        reply.say("Nothing was found. All words must be in one message, so try fewer.");
        return Ok(());
    }

    let commits = call.recorder.commits_of_turns(hits.iter().map(|hit| &hit.turn))?;
    reply.say(format_args!(
        "{}, best first. To read one, call `show` with its session as \"ref\", and its \"turn\".",
        words::count(hits.len(), "turn")
    ));
    if has_more {
        reply.say(format_args!("Others fit too: add words, or raise \"limit\" up to {MAX_LIMIT}."));
    }
    for Hit { session, turn, role, timestamp, snippet, .. } in &hits {
        reply.source_session(session, Some(turn.number), timestamp.unwrap_or(session.started_at));
        reply.quote("Prompt begins", turn.prompt.as_deref().unwrap_or_default());
        reply.quote(format_args!("Match ({})", role.name()), &snippet.text);
        for link in turn.checkpoints.iter().filter_map(|id| commits.get(id)?.first()) {
            super::turn::commit(reply, link);
        }
    }
    Ok(())
}
