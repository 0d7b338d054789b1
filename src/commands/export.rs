use std::collections::HashSet;
use std::io::{BufWriter, Write};
use std::path::PathBuf;

use backtrail_fs::{AtomicFile, Context as _, PRIVATE_FILE};
use backtrail_recorder::{LinkedCommit, Recorder, Target};
use backtrail_viewer::export::{Export, Subject, write_html, write_markdown, write_trace};
use jiff::tz::TimeZone;

use crate::context::{self, Context, normalize};
use crate::error::{CommandError, CommandResult};
use crate::render;
use crate::ui::{Ui, words};

/// Write a conversation or its attribution as one file
///
/// A session means all its turns. A commit or a checkpoint means the turns behind it, and a step
/// the turn that it was taken in. Conversations and diffs are redacted, and `.env` files and other
/// ignored ones show no content. Read an export before you publish it.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// A git revision, or the start of the id of a checkpoint, a session or a step
    #[arg(value_name = "REF", default_value = "HEAD")]
    name: String,
    /// What to write
    #[arg(long, value_enum)]
    format: Format,
    /// Write to this new file, and not to standard output
    #[arg(long, short, value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    output: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// The conversation as the viewer shows it, with its images, in one page that needs nothing else
    Html,
    /// The conversation with each turn's diff, as Markdown that is safe to post
    Md,
    /// Who wrote each line, as one line of Agent Trace JSON for each commit
    AgentTrace,
}

pub(super) fn run(args: &Args, context: &Context, ui: &mut Ui) -> CommandResult {
    let named = args.output.as_ref().filter(|path| path.as_os_str() != "-");
    let output = named.map(|path| normalize(&context.dir.join(path)));
    let output = output.as_deref().map(|path| context::require_free(path, "Export")).transpose()?;
    let recorder = context.caught_up(ui)?;
    let target = recorder.resolve(&args.name)?;
    let deliver = |ui: &mut Ui, write: &dyn Fn(&mut dyn Write) -> backtrail_viewer::Result<()>| {
        let Some(path) = output else { return Ok(write(ui.document())?) };
        let file = AtomicFile::new_in(path.parent().unwrap_or(&context.dir), PRIVATE_FILE)?;
        let mut out = BufWriter::new(file.file());
        write(&mut out)?;
        out.flush().context("write", path)?;
        drop(out);
        file.publish_new(path)?;
        ui.note(format_args!("Wrote {}.", ui.path(path)));
        Ok(())
    };
    match args.format {
        Format::Html => {
            let (export, zone) = (choose(args, &recorder, &target, ui)?, TimeZone::system());
            deliver(ui, &|out| write_html(&recorder, &export, &zone, out))
        }
        Format::Md => {
            let export = choose(args, &recorder, &target, ui)?;
            deliver(ui, &|out| write_markdown(&recorder, &export, out))
        }
        Format::AgentTrace => {
            let commits = commits(args, &recorder, target, ui)?;
            deliver(ui, &|out| commits.iter().try_for_each(|one| write_trace(&recorder, one, out)))
        }
    }
}

fn choose(args: &Args, recorder: &Recorder, target: &Target, ui: &mut Ui) -> CommandResult<Export> {
    if let Target::Commit(_) = target
        && let (stored, missing) = recorder.checkpoints_of(target)?
        && stored.is_empty()
    {
        render::sharing::require_stored(recorder, target, &missing)?;
    }
    let choose = |_: &_, index: &_| Export::choose(recorder, index, &args.name, target);
    let export = context::with_indexes(recorder, ui, false, choose)?.remove(0);
    if !export.missing.is_empty() {
        let ids = words::some_of(&export.missing, 5);
        ui.warn(format_args!("Left out, and not in this clone: checkpoint {ids}."));
    }
    Ok(export)
}

/// The commit that is named, or those that the named turns led to.
fn commits(
    args: &Args,
    recorder: &Recorder,
    target: Target,
    ui: &mut Ui,
) -> CommandResult<Vec<LinkedCommit>> {
    let commits = match target {
        Target::Commit(commit) => vec![*commit],
        target => {
            let (export, mut links) = (choose(args, recorder, &target, ui)?, Vec::new());
            for part in &export.parts {
                let changes = recorder.turn_changes(&part.session, &part.outline)?;
                links.extend(part.turns().flat_map(|at| changes.commits_of(at.turn)));
            }
            let mut seen = HashSet::new();
            let ids = links.iter().map(|link| link.id).filter(|id| seen.insert(*id));
            let mut commits =
                recorder.linked_commits(ids.collect()).collect::<Result<Vec<_>, _>>()?;
            // A turn may have led to other checkpoints too.
            if let Subject::Checkpoint(id) = &export.subject {
                commits.retain(|commit| commit.checkpoints.contains(id));
            }
            commits
        }
    };
    if commits.is_empty() {
        return Err(CommandError::new(
            format!("no commit in this clone is linked to {}", args.name),
            "Agent Trace describes the lines of commits. Commit the work, or fetch its branch.",
        ));
    }
    for commit in commits.iter().filter(|commit| commit.share.is_none()) {
        ui.note(format_args!("There is no record of who wrote the lines of {:.7}.", commit.id));
    }
    Ok(commits)
}
