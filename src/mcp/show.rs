//! The tool `show`.

use std::collections::HashSet;
use std::ops::ControlFlow;

use backtrail_recorder::{Recorder, SessionTurn};
use backtrail_transcript::MessageKind;
use backtrail_viewer::export::{Export, Part, Subject};
use bstr::ByteSlice as _;
use serde_json::json;

use super::reply::name;
use super::{Call, Reply, Tool, turn};
use crate::error::{CommandError, CommandResult};
use crate::ui::words;

/// How much of a prompt or a reply an overview has.
const QUOTED_LINES: usize = 30;
const QUOTED_WIDTH: usize = 1000;

pub(super) const TOOL: Tool = Tool {
    name: "show",
    description: "Read what was recorded. For a commit or a checkpoint, gives the turns behind it, \
        each with its prompt, last reply and changed files. For a session, lists its turns. With \
        `turn`, gives that one turn: its messages, tool calls and diff.",
    arguments: || {
        json!({
            "ref": {
                "type": "string",
                "description": "A git revision, such as HEAD, or the id of a session or a checkpoint, or the start of one.",
            },
            "turn": {"type": "integer", "minimum": 0, "description": "The number of a turn in the session."},
            "full": {
                "type": "boolean",
                "description": "With `turn`: also the reasoning, the subagents, and all of each tool's input and output.",
            },
        })
    },
    required: &["ref"],
    run,
};

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments {
    #[serde(rename = "ref")]
    name: String,
    turn: Option<u32>,
    #[serde(default)]
    full: bool,
}

fn run(call: &Call, reply: &mut Reply) -> CommandResult {
    let (arguments, recorder) = (call.arguments::<Arguments>()?, &call.recorder);
    let target = recorder.resolve(&arguments.name)?;
    let export =
        call.with_index(reply, |index| Export::choose(recorder, index, &arguments.name, &target))?;
    if let Some(number) = arguments.turn {
        let [Part { session, outline, .. }] = &export.parts[..] else {
            let message = format!("{} has several sessions", arguments.name);
            return Err(CommandError::new(message, "Give one of them as \"ref\"."));
        };
        let at = SessionTurn::new(session, outline, number)?;
        return turn::write(reply, recorder, at, arguments.full);
    }
    for id in &export.missing {
        reply.warn(format_args!("Checkpoint {id} is not in this clone, and is left out."));
    }
    reply.say("To read all of a turn, call `show` with its session as \"ref\", and its \"turn\".");
    if let Subject::Commit(commit) = &export.subject {
        reply.source_commit(commit.id, commit.commit.time);
        reply.quote("Message", &commit.commit.message.to_str_lossy());
    }
    export.parts.iter().try_for_each(|part| match export.subject {
        Subject::Session => list(reply, recorder, part),
        _ => sum_up(reply, recorder, part),
    })
}

/// Lists the turns of a session.
fn list(reply: &mut Reply, recorder: &Recorder, part: &Part) -> CommandResult {
    let session = &part.session;
    reply.source_session(session, None, session.started_at);
    reply.quote("Title", session.title.as_deref().unwrap_or_default());
    reply.quote("Branch", session.branch.as_deref().unwrap_or_default());
    let model = session.model.as_deref().map(|model| format!(", last with {}", name(model)));
    reply.say(format_args!(
        "{}{}.",
        words::count(session.turn_count, "turn"),
        model.unwrap_or_default()
    ));
    let changes = recorder.turn_changes(session, &part.outline)?;
    let mut named = HashSet::new();
    for SessionTurn { turn, .. } in part.turns() {
        let when = turn.timestamp.map(|time| format!(", {time:.0}")).unwrap_or_default();
        match &turn.prompt {
            Some(prompt) => reply.quote(format_args!("Turn {}{when}", turn.number), prompt),
            None => reply.say("Turn 0 is what came before the first prompt."),
        }
        for link in changes.commits_of(turn) {
            match named.insert(link.id) {
                true => turn::commit(reply, &link),
                false => reply.say(format_args!("Led to commit {:.12} too.", link.id)),
            }
        }
    }
    Ok(())
}

/// Tells what each turn was asked, said last and changed.
fn sum_up(reply: &mut Reply, recorder: &Recorder, part: &Part) -> CommandResult {
    let mut changes = recorder.turn_changes(&part.session, &part.outline)?;
    for at in part.turns() {
        if reply.is_full() {
            break;
        }
        let (mut prompt, mut last) = (String::new(), String::new());
        recorder.read_session_turn(at, &mut |message| {
            match message.kind {
                MessageKind::Prompt => prompt = message.text,
                MessageKind::Reply if !message.text.trim().is_empty() => last = message.text,
                _ => {}
            }
            Ok(ControlFlow::Continue(()))
        })?;
        turn::introduce(reply, at);
        reply.quote_some("Prompt", &prompt, QUOTED_LINES, QUOTED_WIDTH);
        reply.quote_some("Last reply", &last, QUOTED_LINES, QUOTED_WIDTH);
        turn::changes(reply, &changes.of(at.turn)?, false);
    }
    Ok(())
}
