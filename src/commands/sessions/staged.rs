use backtrail_corpus::{Lane, RawFile};
use backtrail_recorder::Recorder;
use jiff::Timestamp;

use crate::context::{self, Context};
use crate::error::CommandResult;
use crate::output::health::Total;
use crate::output::sessions::{self, LaneTotals};
use crate::render;
use crate::ui::{Ui, style, words};

/// List the unredacted files: those that wait to be stored, and those in the quarantine
///
/// A hook stages a transcript's last bytes when the agent may be about to delete or rewrite them.
/// What redaction cannot clean goes into the quarantine, and stays until you discard it.
#[derive(clap::Args)]
pub(super) struct Args {
    /// Give the totals of every repository instead
    #[arg(long)]
    all: bool,
}

pub(super) fn run(args: &Args, json: bool, context: &Context, ui: &mut Ui) -> CommandResult {
    // Finishing the queue first would drain what the user has asked to see.
    let recorder = context.recorder()?;
    let files = context::lane(&recorder, ui)?.raw_files()?;
    if args.all {
        return write_totals(&recorder, json, ui);
    }
    if json {
        return Ok(ui.json(&sessions::RawFile::all(&files))?);
    }
    if files.is_empty() {
        ui.note("Nothing is staged or quarantined.");
    }
    for file in &files {
        write_file(ui, file)?;
    }
    if files.iter().any(|file| file.obstacle.is_none()) {
        ui.hint("`backtrail sessions drain` stores what is staged.");
    }
    if let Some(stuck) = files.iter().find(|file| file.obstacle.is_some()) {
        let folder = ui.path(stuck.path.parent().unwrap_or(&stuck.path));
        ui.hint(format_args!("Read a file in {folder}, then `backtrail sessions discard NAME`."));
    }
    Ok(())
}

/// Says whose a file is.
pub(super) fn owner(file: &RawFile) -> String {
    match (&file.agent, &file.session_id) {
        (Some(agent), Some(id)) => {
            format!("{} session {}", render::agent_name(agent), words::session(id))
        }
        _ => "an unknown session".to_owned(),
    }
}

pub(super) fn write_file(ui: &mut Ui, file: &RawFile) -> CommandResult {
    let (style, state) = match (file.is_quarantined, file.is_overdue(Timestamp::now())) {
        (true, _) => (style::BAD, "quarantined"),
        (false, true) => (style::WARNING, "overdue"),
        (false, false) => (style::ACTION, "staged"),
    };
    ui.line(&[
        (style::ID, &format_args!("{}  ", file.name())),
        (style, &format_args!("{state:<11}  ")),
        (style::FAINT, &format_args!("{:>10}  ", words::size(file.size))),
        (style::FAINT, &format_args!("{:<14}  ", words::ago(file.since))),
        (style::PLAIN, &owner(file)),
    ])?;
    if let Some(obstacle) = &file.obstacle {
        ui.say(ui.with_tilde(&format!("  {obstacle}")))?;
    }
    Ok(())
}

/// The number and size of a lane's staged files, and of its quarantined ones.
fn totals(lane: &Lane) -> CommandResult<[(usize, u64); 2]> {
    let mut totals = [(0, 0); 2];
    for file in lane.raw_files()? {
        let (count, bytes) = &mut totals[usize::from(file.is_quarantined)];
        (*count, *bytes) = (*count + 1, *bytes + file.size);
    }
    Ok(totals)
}

fn write_totals(recorder: &Recorder, json: bool, ui: &mut Ui) -> CommandResult {
    let mut rows = Vec::new();
    for lane in recorder.lanes()? {
        let [staged, quarantined] = totals(&lane)?;
        if json {
            let total = |(count, bytes)| Total { count, bytes };
            rows.push(LaneTotals {
                key: lane.key().to_string(),
                path: lane.path().to_string_lossy().into(),
                pulled_in: lane.is_pulled_in(),
                staged: total(staged),
                quarantined: total(quarantined),
            });
            continue;
        }
        let [staged, quarantined] = [(staged, "staged"), (quarantined, "quarantined")]
            .map(|((count, bytes), state)| format!("{count} {state} ({})", words::size(bytes)));
        let path = ui.path(lane.path());
        ui.line(&[
            (style::PLAIN, &format_args!("{staged:<22}  {quarantined:<27}  ")),
            (style::FAINT, &path),
        ])?;
    }
    if json {
        ui.json(&rows)?;
    }
    Ok(())
}
