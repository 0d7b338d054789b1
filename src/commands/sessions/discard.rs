use super::Consent;
use super::staged::owner;
use crate::context::{self, Context};
use crate::error::{CommandError, CommandResult};
use crate::output::sessions::{Discarded, RawFile};
use crate::ui::{Ui, words};

/// Delete one staged or quarantined file, whose bytes no record holds
#[derive(clap::Args)]
pub(super) struct Args {
    /// The file's name, as `backtrail sessions staged` lists it
    name: String,
    #[command(flatten)]
    consent: Consent,
}

pub(super) fn run(args: &Args, json: bool, context: &Context, ui: &mut Ui) -> CommandResult {
    let unknown = || {
        CommandError::new(
            format!("there is no staged or quarantined file called `{}`", args.name),
            "`backtrail sessions staged` lists the names. Give one without its folder.",
        )
    };
    let lane = context::lane(&context.recorder()?, ui)?;
    let file = lane.raw_files()?.into_iter().find(|file| file.name() == args.name);
    let file = file.ok_or_else(unknown)?;
    let what = format!("{}, {} of {}", file.name(), words::size(file.size), owner(&file));
    args.consent.obtain(ui, |ui| {
        ui.note(format_args!("This deletes {what}. It may be the only copy."));
        Ok(())
    })?;
    // A worker may have stored it while the user was deciding.
    if !lane.discard(&args.name)? {
        return Err(unknown());
    }
    Ok(match json {
        true => ui.json(&Discarded { discarded: RawFile::new(&file) }),
        false => ui.say(format_args!("Deleted {what}.")),
    }?)
}
