use backtrail_recorder::{Grouping, Spent, StatsQuery};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::Json;
use crate::context::{self, Context};
use crate::error::CommandResult;
use crate::output::conversations::Stats;
use crate::render;
use crate::ui::Ui;

/// Add up tokens, their cost, and the agents' share of the code
///
/// It counts your own sessions and those in checkpoints, your team's too, and each response once.
/// The cost is an estimate from list prices, which `[prices]` in the settings can change. The share
/// is of the lines added by the recorded commits in the history of HEAD.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// What each row stands for
    #[arg(long, value_name = "WHAT", default_value = "day")]
    by: By,
    /// Only since a date, such as 2026-12-01, or within an age, such as 7d
    #[arg(long, value_name = "WHEN", value_parser = context::since)]
    since: Option<Timestamp>,
    /// Count the tokens of your other repositories too, and no lines
    #[arg(long)]
    all_repos: bool,
    #[command(flatten)]
    json: Json,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum By {
    Day,
    Agent,
    Model,
    Session,
    Author,
}

pub(super) fn run(args: &Args, context: &Context, ui: &mut Ui) -> CommandResult {
    let by = match args.by {
        By::Day => Grouping::Day,
        By::Agent => Grouping::Agent,
        By::Model => Grouping::Model,
        By::Session => Grouping::Session,
        By::Author => Grouping::Author,
    };
    let query = StatsQuery { by, since: args.since, zone: TimeZone::system() };
    let recorder = context.with_lines(ui)?;
    let stats = if args.all_repos {
        let all = context::with_indexes(&recorder, ui, true, |_, it| Spent::read(it, &query))?;
        recorder.stats_across(&all, &query)?
    } else {
        context::with_indexes(&recorder, ui, false, |_, it| recorder.stats(it, &query))?.remove(0)
    };
    if args.json.wanted {
        return Ok(ui.json(&Stats::new(&stats))?);
    }
    if !stats.rows.is_empty() {
        let settings = recorder.home()?.config_file();
        ui.page();
        return Ok(render::stats::table(ui, &stats, by, &settings)?);
    }
    if args.since.is_some() {
        ui.note("Nothing has been recorded since then.");
    } else {
        ui.note("No tokens have been recorded yet.");
        if recorder.has_sessions_to_import().unwrap_or(false) {
            ui.hint("Run `backtrail import` to take in past sessions.");
        }
    }
    Ok(())
}
