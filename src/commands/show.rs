use backtrail_checkpoint::{Checkpoint, CheckpointId, Session};
use backtrail_corpus::Record;
use backtrail_recorder::{Conversation, LinkedCommit, Mark, Recorder, Target};
use backtrail_steps::SavedStep;

use super::Json;
use crate::context::Context;
use crate::error::{CommandError, CommandResult};
use crate::output::checkpoints::Show;
use crate::output::steps::Step;
use crate::render::page::Page;
use crate::render::steps::{Labeller, marked, unexpected_gaps};
use crate::render::{self, authors, story};
use crate::ui::{Ui, style, words};

/// How many of a commit's files are listed before its story.
const FILES_SHOWN: usize = 12;

/// Tell the story of a commit: what was asked, and what the agent did
#[derive(clap::Args)]
pub(crate) struct Args {
    /// A git revision, or the start of the id of a checkpoint, a session or a step
    #[arg(value_name = "REF", default_value = "HEAD")]
    name: String,
    #[command(flatten)]
    json: Json,
}

pub(super) fn run(args: &Args, context: &Context, ui: &mut Ui) -> CommandResult {
    let recorder = context.caught_up(ui)?;
    if args.name == "HEAD" && recorder.head().commit.is_none() {
        return Err(CommandError::new(
            "there are no commits yet",
            "`backtrail sessions` and `backtrail steps` show what is recorded.",
        ));
    }
    let target = recorder.resolve(&args.name)?;
    let (checkpoints, missing) = recorder.checkpoints_of(&target)?;
    if args.json.wanted {
        let step = match &target {
            Target::Step(saved) => Some(step_row(context, &recorder, saved)?),
            _ => None,
        };
        ui.json(&Show::new(&checkpoints, step)?)?;
        return render::sharing::require_stored(&recorder, &target, &missing);
    }
    ui.page();
    match &target {
        Target::Commit(commit) => write_commit(ui, &recorder, commit, &checkpoints)?,
        Target::Checkpoint(checkpoint) => {
            let when = words::ago(checkpoint.created_at());
            ui.line(&[
                (style::ID, &format_args!("checkpoint {}", checkpoint.id())),
                (style::FAINT, &format_args!("  {when}")),
            ])?;
            ui.say(format_args!(
                "  {}",
                words::some_of(&checkpoint.root().files_touched, FILES_SHOWN)
            ))?;
        }
        Target::Session(record) => return write_session(ui, &recorder, record, &checkpoints),
        Target::Step(saved) => return write_step(ui, context, &recorder, saved),
    }
    for checkpoint in &checkpoints {
        for session in checkpoint.sessions() {
            write_slot(ui, &recorder, checkpoint, session)?;
        }
        if !checkpoint.root().forgotten.is_empty() {
            ui.say(format_args!("\nIt has the work of {}.", render::FORGOTTEN))?;
        }
    }
    render::sharing::require_stored(&recorder, &target, &missing)
}

fn step_row<'a>(
    context: &Context,
    recorder: &Recorder,
    saved: &'a SavedStep,
) -> CommandResult<Step<'a>> {
    let changes = recorder.steps().changes_of(std::slice::from_ref(saved))?.concat();
    let gaps = unexpected_gaps(recorder, saved)?;
    Ok(Step::new(&Labeller::new(context), saved, &changes, &gaps))
}

fn write_commit(
    ui: &mut Ui,
    recorder: &Recorder,
    commit: &LinkedCommit,
    checkpoints: &[Checkpoint],
) -> CommandResult {
    ui.line(&[
        (style::ID, &format_args!("{:.7} ", commit.id)),
        (style::STRONG, &commit.subject()),
    ])?;
    let author = commit.commit.author.to_string();
    let author = author.split(" <").next().unwrap_or_default();
    let branch = checkpoints.iter().find_map(|checkpoint| checkpoint.root().branch.as_ref());
    let branch = branch.map(|branch| format!(", on {branch}")).unwrap_or_default();
    ui.line(&[(style::FAINT, &format_args!("{author}, {}{branch}", render::commit_time(commit)))])?;

    let files = recorder.line_counts(commit)?;
    let width =
        files.iter().take(FILES_SHOWN).map(|file| file.path.chars().count()).max().unwrap_or(0);
    if !files.is_empty() {
        ui.say("")?;
    }
    for file in files.iter().take(FILES_SHOWN) {
        let name = format!("  {:<width$}  ", file.path);
        match file.lines {
            Some((added, removed)) => ui.line(&[
                (style::PLAIN, &name),
                (style::GOOD, &format_args!("+{added} ")),
                (style::BAD, &format_args!("-{removed}")),
            ])?,
            None => ui.line(&[(style::PLAIN, &name), (style::FAINT, &"binary")])?,
        }
    }
    if files.len() > FILES_SHOWN {
        ui.line(&[(style::FAINT, &format_args!("  and {} more", files.len() - FILES_SHOWN))])?;
    }
    if let Some(share) = commit.share.filter(|share| share.total() > 0) {
        ui.say(format_args!("\n{}.", authors::whole_share(&share)))?;
    }
    if commit.checkpoints.is_empty() {
        ui.say("\nNo conversation is linked to this commit.")?;
    }
    Ok(())
}

fn write_slot(
    ui: &mut Ui,
    recorder: &Recorder,
    checkpoint: &Checkpoint,
    session: &Session,
) -> CommandResult {
    let (record, prompts) = (&session.record, checkpoint.prompts(session.slot)?);
    ui.say("")?;
    ui.line(&[(style::STRONG, &render::session_facts(record, prompts.len()))])?;
    if let Some(mark) = Mark::of(record) {
        render::summary::write_mark(ui, &mark)?;
    }
    if let Some(summary) = &record.summary {
        render::summary::write(ui, summary)?;
    }
    let page = Page::new(ui, Some(recorder.repo().work_tree()));
    story::tell(page, Conversation::Slot(checkpoint, session), &prompts)?;
    ui.say("")?;
    let slot = if checkpoint.sessions().len() > 1 {
        format!(" --slot {}", session.slot)
    } else {
        String::new()
    };
    let more = format!(
        "Session {}. Read it all: backtrail transcript {}{slot}",
        words::session(record.session_id.as_str()),
        checkpoint.id()
    );
    Ok(ui.line(&[(style::FAINT, &more)])?)
}

fn write_session(
    ui: &mut Ui,
    recorder: &Recorder,
    record: &Record,
    checkpoints: &[Checkpoint],
) -> CommandResult {
    let summary = record.summary();
    let title = summary.title.as_deref().map_or("", String::as_str);
    ui.line(&[
        (style::ID, &format_args!("session {} ", record.session_id())),
        (style::STRONG, &words::one_line(title, 60)),
    ])?;
    let (agent, tokens) =
        (render::agent_name(record.agent()), words::rounded(summary.token_usage.total_tokens()));
    ui.line(&[(
        style::FAINT,
        &format_args!("{agent}, {tokens} tokens, last active {}", words::ago(summary.updated_at)),
    )])?;
    if let Some(mark) = recorder.mark_of(record.session_id())? {
        render::summary::write_mark(ui, &mark)?;
    }
    story::tell(
        Page::new(ui, Some(recorder.repo().work_tree())),
        Conversation::Record(record),
        &[],
    )?;
    let ids: Vec<&CheckpointId> = checkpoints.iter().map(Checkpoint::id).collect();
    let held = if ids.is_empty() {
        "No commit is linked to it.".to_owned()
    } else {
        format!("Checkpoints: {}.", words::some_of(&ids, 10))
    };
    Ok(ui.line(&[(
        style::FAINT,
        &format_args!(
            "\n{held} Read it all: backtrail transcript {}",
            words::session(record.session_id())
        ),
    )])?)
}

fn write_step(
    ui: &mut Ui,
    context: &Context,
    recorder: &Recorder,
    saved: &SavedStep,
) -> CommandResult {
    let step = &saved.step;
    ui.line(&[
        (style::ID, &format_args!("step {:.8} ", step.id)),
        (style::STRONG, &Labeller::new(context).label(step)),
    ])?;
    let session =
        step.context.session_id.as_ref().map(|id| format!(", in session {}", words::session(id)));
    ui.line(&[(
        style::FAINT,
        &format_args!("Taken {}{}", words::ago(step.created_at), session.unwrap_or_default()),
    )])?;
    let changes = recorder.steps().changes_of(std::slice::from_ref(saved))?.concat();
    if !changes.is_empty() {
        ui.say("\nChanged since the step before:")?;
    }
    for change in &changes {
        ui.say(format_args!("  {}", marked(change)))?;
    }
    let uncovered = recorder.steps().uncovered(saved.snapshot)?;
    if !uncovered.is_empty() {
        ui.say("\nNot covered:")?;
    }
    for gap in &uncovered {
        ui.line(&[
            (style::PLAIN, &format_args!("  {}", gap.path)),
            (style::FAINT, &format_args!("  {}", gap.gap)),
        ])?;
    }
    Ok(())
}
