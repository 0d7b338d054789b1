use backtrail_recorder::{Destination, PushOptions, Pushed};

use super::Json;
use crate::context::Context;
use crate::error::{CommandError, CommandResult};
use crate::output::sharing::Push;
use crate::render::{self, sharing};
use crate::ui::{Ui, style, words};

/// How many checkpoints are listed once they have gone. A dry run lists them all.
const SHOWN: usize = 10;

/// Share the checkpoints of the commits that you have pushed
///
/// After `enable --push`, this happens by itself whenever you push. Each checkpoint is redacted
/// once more on its way. Git is run with your own settings and credentials.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// A git remote, a git URL or an s3:// URL. By default, the setting `share.remote`
    remote: Option<String>,
    /// Show what would leave, and send nothing
    #[arg(long)]
    dry_run: bool,
    /// Send every checkpoint, also those of unpushed commits and those fetched from elsewhere
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    json: Json,
}

pub(super) fn run(args: &Args, context: &Context, ui: &mut Ui) -> CommandResult {
    let recorder = context.recorder()?;
    let to = match &args.remote {
        Some(name) => recorder.destination(name)?,
        None => recorder.chosen_destination()?.ok_or_else(|| {
            CommandError::new(
                "nothing was sent, since no destination has been chosen",
                "Name one, as in `backtrail push origin`, or run `backtrail enable --push origin`.",
            )
        })?,
    };
    let options =
        PushOptions { all: args.all, dry_run: args.dry_run, attendance: sharing::attendance(ui) };
    let pushed = recorder.push(&to, options)?;
    sharing::pass_on_news(ui, &recorder);
    if args.json.wanted {
        ui.json(&Push::new(&to, &pushed, args.dry_run))?;
    } else {
        report(args, &to, &pushed, ui)?;
    }
    let hint = "`backtrail doctor` checks this clone's copy. `backtrail purge ID` empties a damaged one for everybody.";
    sharing::require_none_skipped(ui, &pushed.failed, "sent", hint)
}

fn report(args: &Args, to: &Destination, pushed: &Pushed, ui: &mut Ui) -> CommandResult {
    let (count, place) = (words::count(pushed.sent.len(), "checkpoint"), sharing::place(to));
    let content = sharing::content(pushed.with_transcripts);
    match (pushed.sent.is_empty(), args.dry_run) {
        (true, _) if !pushed.failed.is_empty() => {}
        (true, _) => ui.say(format_args!("There is nothing to send to {place}."))?,
        (false, true) => ui.say(format_args!("This would send {count} to {place}, {content}:"))?,
        (false, false) => ui.say(format_args!("Sent {count} to {place}, {content}:"))?,
    }
    let shown = if args.dry_run { usize::MAX } else { SHOWN };
    for checkpoint in pushed.sent.iter().take(shown) {
        let sessions: Vec<_> = checkpoint.sessions.iter().map(render::session_name).collect();
        let sessions = sessions.join(", ");
        let room = ui.width().saturating_sub(sessions.len() + 20).max(20);
        let prompt = checkpoint.prompt.as_ref().map(|text| words::one_line(text, room));
        ui.line(&[
            (style::ID, &format_args!("  {}  ", checkpoint.id)),
            (style::FAINT, &format_args!("{sessions}  ")),
            (style::PLAIN, &prompt.unwrap_or_default()),
        ])?;
    }
    if let Some(more @ 1..) = pushed.sent.len().checked_sub(shown) {
        ui.line(&[(style::FAINT, &format_args!("  and {more} more"))])?;
    }
    if pushed.sent.iter().any(|checkpoint| checkpoint.masks > 0) {
        ui.warn("Today's rules mask secrets that these were recorded with. They do not leave, but are still stored here.");
        ui.hint("`backtrail audit` says where, and whether an earlier push has taken them along.");
    }
    if pushed.held > 0 {
        let held = words::count(pushed.held, "checkpoint");
        ui.note(format_args!("Kept back, with no pushed commit: {held}."));
    }
    if !pushed.foreign.is_empty() {
        let foreign = words::count(pushed.foreign.len(), "checkpoint");
        ui.note(format_args!("Kept back, as fetched from elsewhere: {foreign}."));
    }
    Ok(())
}
