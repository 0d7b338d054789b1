use backtrail_recorder::Quarry;

use super::Json;
use crate::context::Context;
use crate::error::{CommandError, CommandResult};
use crate::output::leaks::Audit;
use crate::render::{leaks, sharing};
use crate::ui::Ui;

/// Look for secrets in everything that is stored or shared, history included
///
/// It searches this repository's conversations, its checkpoints, Entire's, and every destination
/// that this clone has used. It says where a secret is, who put it there and when, and never
/// prints it. The exit code is 1 if anything is found, or if a place cannot be searched.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Look for the one value that standard input gives, in place of what the rules would mask
    #[arg(long)]
    value_stdin: bool,
    #[command(flatten)]
    reach: Reach,
    #[command(flatten)]
    json: Json,
}

/// The destinations that `audit` and `purge` go to.
#[derive(clap::Args)]
pub(super) struct Reach {
    /// Go to this git remote, git URL or s3:// URL, in place of those that this clone has used
    #[arg(long, value_name = "REMOTE")]
    remote: Vec<String>,
}

impl Reach {
    pub(super) fn destinations(
        &self,
        recorder: &backtrail_recorder::Recorder,
    ) -> backtrail_recorder::Result<Vec<backtrail_recorder::Destination>> {
        match self.remote.is_empty() {
            true => recorder.known_destinations(),
            false => self.remote.iter().map(|name| recorder.destination(name)).collect(),
        }
    }
}

/// Reads the value for `--value-stdin` of a `command`.
pub(super) fn read_value(ui: &mut Ui, command: &str) -> CommandResult<Quarry> {
    let value = ui.read_secret()?;
    if value.is_empty() {
        return Err(CommandError::new(
            "standard input gave no value",
            format!("Pipe it in: `printf %s \"$SECRET\" | backtrail {command} --value-stdin`."),
        ));
    }
    Ok(Quarry::value(value)?)
}

pub(super) fn run(args: &Args, context: &Context, ui: &mut Ui) -> CommandResult {
    let recorder = context.caught_up(ui)?;
    let destinations = args.reach.destinations(&recorder)?;
    let quarry = if args.value_stdin { read_value(ui, "audit")? } else { Quarry::Secrets };
    let audit = recorder.audit(&quarry, &destinations, sharing::attendance(ui))?;
    if args.json.wanted {
        ui.json(&Audit::new(&audit))?;
    } else if audit.findings.is_empty() {
        let what =
            if args.value_stdin { "The value is not in" } else { "No secrets were found in" };
        ui.say(format_args!("{what} {}.", leaks::searched(&audit, &destinations)))?;
    } else {
        leaks::write(ui, &recorder, &audit)?;
        ui.hint("Rotate the secret first. Then give it to `backtrail purge --value-stdin`.");
    }
    leaks::warn_of(ui, &audit.unchecked, "searched");
    match audit.findings.is_empty() && audit.unchecked.is_empty() {
        true => Ok(()),
        false => Err(CommandError::Finding),
    }
}
