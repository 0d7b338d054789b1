use backtrail_recorder::{Audit, Destination, Error, Holder, Purging, Quarry, Recorder, Target};

use super::audit::{Reach, read_value};
use super::{Consent, Json};
use crate::context::Context;
use crate::error::{CommandError, CommandResult};
use crate::output::leaks::Purge;
use crate::render::{leaks, sharing};
use crate::ui::{Ui, words};

/// Remove a leaked value, a session or a checkpoint from all that is stored and shared
///
/// It rewrites the history of the checkpoints, here and at the destinations, and keeps their ids
/// and links. It leaves a marker there, so that a teammate's clone removes it too and cannot push
/// it back. It shows its plan and asks first. Rotate a leaked secret before you purge it.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("what").required(true))]
pub(crate) struct Args {
    /// A session, a checkpoint, or a commit that has one checkpoint
    #[arg(value_name = "REF", group = "what")]
    name: Option<String>,
    /// Remove the value that standard input gives
    #[arg(long, group = "what")]
    value_stdin: bool,
    #[command(flatten)]
    reach: Reach,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    json: Json,
}

pub(super) fn run(args: &Args, context: &Context, ui: &mut Ui) -> CommandResult {
    let recorder = context.caught_up(ui)?;
    let mut destinations = args.reach.destinations(&recorder)?;
    let quarry = match &args.name {
        Some(name) => named(&recorder, name)?,
        None => read_value(ui, "purge")?,
    };
    let attendance = sharing::attendance(ui);
    let plan = recorder.audit(&quarry, &destinations, attendance)?;
    leaks::warn_of(ui, &plan.unchecked, "searched");
    if plan.is_structural {
        return Err(CommandError::new(
            "nothing was purged, since the value is part of an id or a time that checkpoints need",
            "Give the whole secret, or purge its session.",
        ));
    }
    if plan.findings.is_empty() && plan.unchecked.is_empty() && !recorder.is_purging()? {
        if let Quarry::Value(value) = &quarry {
            recorder.purge_in_advance(value)?;
            ui.note("From now on it is masked in all that this clone records or shares.");
        }
        if args.json.wanted {
            return Ok(ui.json(&Purge::new(&plan, &Purging::default(), &[]))?);
        }
        return Ok(ui.say(format_args!("It is not in {}.", leaks::searched(&plan, &destinations)))?);
    }
    destinations.retain(|one| {
        plan.findings.iter().any(|it| it.holder == Holder::Destination(one.name().into()))
            || plan.unchecked.iter().any(|it| it.place == one.name())
    });
    if !args.json.wanted {
        leaks::write(ui, &recorder, &plan)?;
    }
    explain(ui, &quarry, &destinations);
    args.consent.obtain(ui, |_| Ok(()))?;

    let purging = recorder.purge(&quarry, &plan, &destinations, attendance)?;
    let remains = remains(&recorder, &quarry, &plan, &purging)?;
    if args.json.wanted {
        ui.json(&Purge::new(&plan, &purging, &remains))?;
    } else {
        let places = ["this clone".to_owned()].into_iter().chain(purging.reached.iter().cloned());
        ui.say(format_args!("\nPurged from {}.", words::listed(places, "and")))?;
        ui.say("\nWhat it cannot reach:")?;
        remains.iter().try_for_each(|copy| ui.say(format_args!("  {copy}")))?;
    }
    leaks::warn_of(ui, &purging.unreached, "cleaned");
    if let Some(first) = purging.unreached.first() {
        ui.hint(format_args!("Run `backtrail push {}` to finish the purge there.", first.place));
        return Err(CommandError::Finding);
    }
    Ok(())
}

fn named(recorder: &Recorder, name: &str) -> CommandResult<Quarry> {
    let session = || -> CommandResult<_> {
        Ok(Quarry::Session(recorder.find_session_id(name)?.parse().map_err(Error::from)?))
    };
    let target = match recorder.resolve(name) {
        Err(Error::Forgotten { .. }) => return session(),
        // One that is damaged, or that only a destination has, is still worth purging.
        Err(error) => return name.parse().map(Quarry::Checkpoint).map_err(|_| error.into()),
        Ok(target) => target,
    };
    match target {
        Target::Checkpoint(checkpoint) if checkpoint.id().has_prefix(name) => {
            Ok(Quarry::Checkpoint(checkpoint.id().clone()))
        }
        Target::Checkpoint(_) | Target::Session(_) => session(),
        Target::Commit(commit) => match &commit.checkpoints[..] {
            [] => Err(Error::NoConversation { name: name.into() }.into()),
            [id] => Ok(Quarry::Checkpoint(id.clone())),
            ids => Err(CommandError::new(
                format!("{name} has the checkpoints {}", words::some_of(ids, 10)),
                "Name one of them.",
            )),
        },
        Target::Step(_) => Err(CommandError::new(
            "a step is never shared, and cannot be purged",
            "Name its session, or run `backtrail gc` after lowering `steps.keep_days`.",
        )),
    }
}

fn explain(ui: &mut Ui, quarry: &Quarry, destinations: &[Destination]) {
    let what = match quarry {
        Quarry::Session(id) => format!("removes session {id} from"),
        Quarry::Checkpoint(id) => format!("empties checkpoint {id} in"),
        Quarry::Secrets | Quarry::Value(_) => "masks the value in".to_owned(),
    };
    let places =
        ["this clone".to_owned()].into_iter().chain(destinations.iter().map(sharing::place));
    ui.note("");
    ui.note(format_args!("This {what} {}, history included.", words::listed(places, "and")));
    if !destinations.is_empty() {
        ui.note("Your teammates' clones will do the same when they next push or fetch.");
    }
    ui.warn("Rotate any leaked secret first: whoever has read it still knows it.");
}

/// The copies that a purge leaves.
fn remains(
    recorder: &Recorder,
    quarry: &Quarry,
    plan: &Audit,
    purging: &Purging,
) -> CommandResult<Vec<&'static str>> {
    let is_shared = !purging.reached.is_empty() || !purging.unreached.is_empty();
    let in_entire = plan.findings.iter().any(|finding| finding.holder == Holder::Entire);
    let (is_value, has_raw) =
        (matches!(quarry, Quarry::Value(_)), !recorder.lane()?.raw_files()?.is_empty());
    let copies = [
        (true, "The agent's own transcripts, and what it sent to its model"),
        (true, "Your work tree, your commits, and the files in steps, which are never redacted"),
        (is_value, "The start of each prompt in steps and in the state of open sessions"),
        (is_value, "The sessions and checkpoints of your other repositories"),
        (
            is_value && has_raw,
            "Unredacted files that wait to be stored; see `backtrail sessions staged`",
        ),
        (
            matches!(quarry, Quarry::Checkpoint(_)),
            "The same conversation in your sessions and its later checkpoints; purge the session for those",
        ),
        (in_entire, "Entire's own refs and old objects, here and wherever it has pushed them"),
        (
            is_shared,
            "Teammates' clones until they push or fetch, and sessions that they have resumed",
        ),
        (is_shared, "What the server keeps: unreferenced objects, old versions, forks and backups"),
    ];
    Ok(copies.into_iter().filter_map(|(applies, copy)| applies.then_some(copy)).collect())
}
