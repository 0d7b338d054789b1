use backtrail_checkpoint::{Checkpoint, CheckpointId, PersistentStore as _};
use backtrail_recorder::{Absence, LinkedCommit, describe};

use super::Json;
use crate::context::Context;
use crate::error::CommandResult;
use crate::output::authors::{Commit, LoggedCommit};
use crate::render::{self, authors, sharing};
use crate::ui::{Ui, style, words};

/// How many of a session's prompts are listed under its commit.
const PROMPTS_SHOWN: usize = 3;

/// List commits with the prompts behind them
///
/// Beside each commit stands who wrote the lines that it added, if that is on record.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Revisions or ranges, as for `git log`. By default, HEAD
    revisions: Vec<String>,
    /// List at most this many
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<usize>,
    #[command(flatten)]
    json: Json,
}

pub(super) fn run(args: &Args, context: &Context, ui: &mut Ui) -> CommandResult {
    let recorder = context.caught_up(ui)?;
    let commits = recorder.log(&args.revisions, args.limit)?;
    let absences = recorder.absences();
    if args.json.wanted {
        let stored = recorder.checkpoints().find("")?;
        let describe = |commit: LinkedCommit| {
            let mut missing = commit.checkpoints.clone();
            missing.retain(|id| stored.binary_search(id).is_err());
            let row = Commit::new(&commit, &missing);
            missing.retain(|id| absences.of(&commit, id) == Absence::NotFetched);
            LoggedCommit { commit: row, not_fetched: missing }
        };
        return Ok(
            ui.json(&commits.map(|commit| commit.map(describe)).collect::<Result<Vec<_>, _>>()?)?
        );
    }
    if args.revisions.is_empty() && recorder.head().commit.is_none() {
        ui.note("There are no commits yet.");
        return Ok(());
    }
    ui.page();
    for commit in commits {
        let commit = commit?;
        let subject_style =
            if commit.checkpoints.is_empty() { style::PLAIN } else { style::STRONG };
        let share = commit.share.as_ref().and_then(authors::brief_share);
        let has_agent = commit.share.is_some_and(|share| share.agent > 0);
        ui.line(&[
            (style::ID, &format_args!("{:.7} ", commit.id)),
            (subject_style, &commit.subject()),
            (style::FAINT, &format_args!("  {}", render::commit_time(&commit))),
            (
                if has_agent { style::ACTION } else { style::FAINT },
                &share.map(|share| format!("  {share}")).unwrap_or_default(),
            ),
        ])?;
        let read = |id| (id, recorder.checkpoints().read(id));
        let mut linked: Vec<_> = commit.checkpoints.iter().map(read).collect();
        linked.sort_by_key(|(_, read)| Some(read.as_ref().ok()?.as_ref()?.created_at()));
        for (id, read) in linked {
            write_checkpoint(ui, id, read, || absences.of(&commit, id))?;
        }
    }
    Ok(())
}

fn write_checkpoint(
    ui: &mut Ui,
    id: &CheckpointId,
    read: backtrail_checkpoint::Result<Option<Checkpoint>>,
    absence: impl FnOnce() -> Absence,
) -> CommandResult {
    let complain =
        |ui: &mut Ui, what: &str| Ok(ui.line(&[(style::BAD, &format_args!("        {what}"))])?);
    let checkpoint = match read {
        Ok(Some(checkpoint)) => checkpoint,
        Ok(None) => {
            return complain(ui, &format!("checkpoint {id} {}", sharing::absence(&absence())));
        }
        Err(error) => return complain(ui, &describe(&error)),
    };
    for _ in &checkpoint.root().forgotten {
        ui.line(&[(style::FAINT, &format_args!("        {}", render::FORGOTTEN))])?;
    }
    let room = ui.width().saturating_sub(10);
    for session in checkpoint.sessions() {
        let prompts = match checkpoint.prompts(session.slot) {
            Ok(prompts) => prompts,
            Err(error) => return complain(ui, &describe(&error)),
        };
        for prompt in prompts.iter().take(PROMPTS_SHOWN) {
            ui.line(&[
                (style::PROMPT, &"        > "),
                (style::PLAIN, &words::one_line(prompt, room)),
            ])?;
        }
        ui.line(&[(
            style::FAINT,
            &format_args!("        {}", render::session_facts(&session.record, prompts.len())),
        )])?;
    }
    Ok(())
}
