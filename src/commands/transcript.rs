use std::ops::ControlFlow;

use backtrail_checkpoint::{Checkpoint, Session};
use backtrail_recorder::{Conversation, Error, Recorder, Selection, SessionTurn, Target};

use super::Json;
use crate::context::{self, Context};
use crate::error::{CommandError, CommandResult};
use crate::output::conversations::Transcript;
use crate::render;
use crate::render::page::Page;
use crate::ui::{Ui, style, words};

/// Print a conversation in full
///
/// By default that is what the agent itself would still remember: without the parts that were
/// compacted away or abandoned, and with long tool output cut short. A FILE is shown as it is, not
/// redacted.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// A git revision, the start of the id of a checkpoint, a session or a step, or an agent's file
    #[arg(value_name = "REF|FILE", default_value = "HEAD")]
    name: String,
    /// Which of a checkpoint's sessions to print, counted from 0. By default, the latest
    #[arg(long, value_name = "N")]
    slot: Option<u32>,
    /// Print the stored bytes
    #[arg(long, conflicts_with_all = ["all", "part", "wanted"])]
    raw: bool,
    /// Leave nothing out
    #[arg(long)]
    all: bool,
    /// Print only the turns behind this checkpoint
    #[arg(long)]
    part: bool,
    /// Print only this turn of a session, as `backtrail search` numbers them
    #[arg(long, value_name = "N", conflicts_with_all = ["slot", "raw", "part"])]
    turn: Option<u32>,
    #[command(flatten)]
    json: Json,
}

pub(super) fn run(args: &Args, context: &Context, ui: &mut Ui) -> CommandResult {
    if let Some(number) = args.turn {
        return write_turn(args, context, ui, number);
    }
    if let Some(file) = context.transcript_file(&args.name)? {
        refuse_checkpoint_flags(args, "file")?;
        return write(args, ui, None, Conversation::File(&file));
    }
    let recorder = context.caught_up(ui)?;
    let target = recorder.resolve(&args.name)?;
    if let Some(record) = recorder.session_of(&target)? {
        let kind = if matches!(target, Target::Step(_)) { "step" } else { "session" };
        refuse_checkpoint_flags(args, kind)?;
        return write(args, ui, Some(&recorder), Conversation::Record(&record));
    }
    let (checkpoints, missing) = recorder.checkpoints_of(&target)?;
    let Some(checkpoint) = checkpoints.last() else {
        render::sharing::require_stored(&recorder, &target, &missing)?;
        let kind = if matches!(target, Target::Step(_)) { "step " } else { "" };
        return Err(Error::NoConversation { name: format!("{kind}{}", args.name) }.into());
    };
    if checkpoints.len() > 1 {
        let ids: Vec<_> = checkpoints.iter().map(Checkpoint::id).collect();
        ui.note(format_args!(
            "This is the last of the commit's checkpoints: {}.",
            words::some_of(&ids, 10)
        ));
    }
    let session = choose_slot(args, ui, checkpoint)?;
    write(args, ui, Some(&recorder), Conversation::Slot(checkpoint, session))
}

/// Fails if a flag is given that only a checkpoint has a use for.
fn refuse_checkpoint_flags(args: &Args, kind: &str) -> CommandResult {
    if args.slot.is_some() {
        return Err(CommandError::usage(format!("a {kind} has no slots"), "Leave out `--slot`."));
    }
    if args.part {
        let message = format!("`--part` needs a commit or a checkpoint, and this is a {kind}");
        return Err(CommandError::usage(message, "Leave out `--part`."));
    }
    Ok(())
}

fn write_turn(args: &Args, context: &Context, ui: &mut Ui, number: u32) -> CommandResult {
    let no_session = || {
        CommandError::usage(
            "`--turn` needs a session's id",
            "`backtrail sessions` lists them, and `backtrail show COMMIT` names a commit's.",
        )
    };
    if context.transcript_file(&args.name)?.is_some() {
        return Err(no_session());
    }
    let recorder = context.with_lines(ui)?;
    let found = context::with_index(&recorder, ui, |index| {
        let session = match recorder.indexed_session(index, &args.name) {
            Err(Error::UnknownSession { .. }) => return Ok(None),
            session => session?,
        };
        Ok(Some((index.outline(&session)?, index.usage(&session)?, session)))
    })?;
    let Some((outline, usage, session)) = &found else {
        return Err(match recorder.resolve(&args.name) {
            Ok(Target::Commit(_) | Target::Checkpoint(_) | Target::Step(_)) => no_session(),
            _ => Error::UnknownSession { name: args.name.clone() }.into(),
        });
    };
    let at = SessionTurn::new(session, outline, number)?;
    if args.json.wanted {
        let mut messages = Vec::new();
        recorder.read_session_turn(at, &mut |message| {
            messages.push(message);
            Ok(ControlFlow::Continue(()))
        })?;
        return Ok(ui.json(&Transcript {
            agent: &session.agent,
            session_id: Some(&session.id),
            token_usage: usage,
            messages: &messages,
            findings: &[],
        })?);
    }
    ui.page();
    let (agent, turns) = (render::agent_name(&session.agent), session.turn_count);
    let heading = format!("{agent} session {}, turn {number} of {turns}", session.id);
    ui.line(&[(style::STRONG, &heading)])?;
    let page = Page::new(ui, Some(recorder.repo().work_tree()));
    render::transcript::write_turn(page, &recorder, at, args.all)
}

fn choose_slot<'a>(
    args: &Args,
    ui: &mut Ui,
    checkpoint: &'a Checkpoint,
) -> CommandResult<&'a Session> {
    let slots: Vec<_> = checkpoint.sessions().iter().map(|session| session.slot).collect();
    if slots.is_empty() && !checkpoint.root().forgotten.is_empty() {
        let message = format!("checkpoint {} is of {}", checkpoint.id(), render::FORGOTTEN);
        return Err(CommandError::new(message, "`backtrail sessions` lists the recorded ones."));
    }
    // A session that is not in the corpus resolves to its latest checkpoint.
    let named = checkpoint.find_session(|id| id.has_prefix(&args.name)).map(|session| session.slot);
    let asked = args.slot.or(named.filter(|_| !checkpoint.id().has_prefix(&args.name)));
    let slot = asked.or(slots.last().copied()).unwrap_or(0);
    let choices = match &slots[..] {
        [only] => format!("Its only slot is {only}."),
        all => format!("Its slots are {}.", words::some_of(all, 20)),
    };
    let session =
        checkpoint.slot(slot).map_err(|error| CommandError::new(error.to_string(), &choices))?;
    if asked.is_none() && slots.len() > 1 {
        ui.note(format_args!(
            "This is slot {slot} of checkpoint {}. {choices} Choose with `--slot`.",
            checkpoint.id()
        ));
    }
    Ok(session)
}

fn write(
    args: &Args,
    ui: &mut Ui,
    recorder: Option<&Recorder>,
    conversation: Conversation,
) -> CommandResult {
    let selection = Selection { part: args.part, all: args.all };
    if args.raw {
        ui.page();
        return Ok(ui.copy(conversation.stored_bytes()?)?);
    }
    conversation.require_transcript()?;
    if args.json.wanted {
        return write_json(ui, conversation, selection);
    }
    ui.page();
    let (session_id, usage) = conversation.identity(selection)?;
    let (agent, tokens) =
        (conversation.agent()?.display_name(), words::rounded(usage.total_tokens()));
    let heading = format!("{agent} session {}, {tokens} tokens", session_id.unwrap_or_default());
    ui.line(&[(style::STRONG, &heading)])?;
    let work_tree = recorder.map(|recorder| recorder.repo().work_tree());
    render::transcript::write(Page::new(ui, work_tree), conversation, selection)
}

fn write_json(ui: &mut Ui, conversation: Conversation, selection: Selection) -> CommandResult {
    let (session_id, usage) = conversation.identity(selection)?;
    let empty = Transcript {
        agent: conversation.agent()?.name(),
        session_id: session_id.as_deref(),
        token_usage: &usage,
        messages: &[],
        findings: &[],
    };
    ui.json_transcript(&empty, |each| {
        Ok(conversation.read::<CommandError>(selection, each)?.findings)
    })
}
