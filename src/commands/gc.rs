use backtrail_fs::tree_size;
use jiff::Timestamp;

use super::Json;
use crate::context::{self, Context};
use crate::error::CommandResult;
use crate::output::health::{Gc, Total};
use crate::render;
use crate::ui::Ui;
use crate::ui::words::{count, size};

/// Expire old steps now, and report the size of each store
///
/// Steps expire by themselves too: see `steps.keep_days` and `steps.max_added_size`. Checkpoints
/// and sessions never do.
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    json: Json,
}

pub(super) fn run(args: &Args, context: &Context, ui: &mut Ui) -> CommandResult {
    let recorder = context.caught_up(ui)?;
    let steps = recorder.expire_steps(Timestamp::now())?;
    recorder.checkpoints().own().maintain()?;
    let checkpoints = recorder.checkpoints().own().size()?;
    let lane = context::lane(&recorder, ui)?;
    let (sessions, sessions_size) = (lane.list()?.items.len(), tree_size(lane.path())?);
    let expired = steps.expired_by_age + steps.expired_by_size;
    let freed = steps.size_before.saturating_sub(steps.size_after);

    if args.json.wanted {
        return Ok(ui.json(&Gc {
            expired,
            freed_bytes: freed,
            steps: Total { count: steps.kept, bytes: steps.size_after },
            checkpoints: Total { count: checkpoints.checkpoints, bytes: checkpoints.bytes },
            sessions: Total { count: sessions, bytes: sessions_size },
        })?);
    }
    ui.say(format_args!("Expired {} and freed {}.", count(expired, "step"), size(freed)))?;
    render::field(ui, "Steps", format_args!("{}, {}", steps.kept, size(steps.size_after)))?;
    render::field(
        ui,
        "Checkpoints",
        format_args!("{}, {}", checkpoints.checkpoints, size(checkpoints.bytes)),
    )?;
    Ok(render::field(ui, "Sessions", format_args!("{sessions}, {}", size(sessions_size)))?)
}
