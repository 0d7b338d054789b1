use std::path::PathBuf;

use backtrail_recorder::{Elsewhere, ImportReport, ImportSource, describe};

use super::Json;
use crate::context::{self, Context};
use crate::error::{CommandError, CommandResult};
use crate::output::import::Import;
use crate::ui::{Ui, style, words};

/// How many vanished folders are named, and how many skipped files.
const MOST_NAMED: usize = 5;
/// What mends a file, by the code of its failure.
const REMEDIES: [(&str, &str); 5] = [
    ("missing", "Paths are relative to the current folder."),
    ("unknown-format", "Name an agent's transcript, or a folder of them."),
    ("utf16", "`iconv -f UTF-16 -t UTF-8 FILE` converts UTF-16."),
    ("pretty-printed", "`jq -c . FILE` converts indented JSON."),
    ("json-array", "`jq -c '.[]' FILE` converts a JSON array."),
];

/// Take in past sessions
///
/// With no PATH, finds the sessions that ran in this clone's work trees, in the agents' own folders
/// and in abcd's stores. They are redacted and kept like recorded ones, and no source is changed.
/// Running it again takes in only what is new. The exit code is 1 if any file failed.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Take these transcripts, and those in these folders, whatever their origin
    #[arg(value_name = "PATH", value_hint = clap::ValueHint::AnyPath)]
    paths: Vec<PathBuf>,
    /// Also take the sessions that ran in this folder, such as a removed work tree or the place
    /// that the project has moved from
    #[arg(long, value_name = "DIR", conflicts_with = "paths", value_hint = clap::ValueHint::DirPath)]
    ran_in: Vec<PathBuf>,
    #[command(flatten)]
    json: Json,
}

pub(super) fn run(args: &Args, context: &Context, ui: &mut Ui) -> CommandResult {
    let recorder = context.caught_up(ui)?;
    context::lane(&recorder, ui)?;
    let paths: Vec<_> = args.paths.iter().map(|path| context.dir.join(path)).collect();
    let also_in: Vec<_> =
        args.ran_in.iter().map(|dir| context::normalize(&context.dir.join(dir))).collect();
    let source = match &paths[..] {
        [] => ImportSource::Past { also_in: &also_in },
        paths => ImportSource::Paths(paths),
    };
    let bar = ui.progress("Importing sessions");
    let report = recorder.import(source, &|done, total| {
        bar.set_length(total);
        bar.set_position(done);
    })?;
    drop(bar);
    // The sessions are stored, and the next search tries again.
    if let Err(CommandError::Failure { error, .. }) =
        context::with_indexes(&recorder, ui, false, |_, _| Ok(()))
    {
        ui.warn(format_args!("The search index is not up to date: {}.", describe(&*error)));
    }

    if args.json.wanted {
        ui.json(&Import::new(&report))?;
    } else {
        tell(ui, &report)?;
        if !report.imported.is_empty() && report.failed.is_empty() {
            ui.hint("`backtrail sessions` lists them.");
        } else if paths.is_empty() && report.is_empty() {
            ui.hint(
                "If the transcripts are not in the agent's folder, run `backtrail import PATH`.",
            );
        }
    }
    if report.failed.is_empty() { Ok(()) } else { Err(CommandError::Finding) }
}

fn tell(ui: &mut Ui, report: &ImportReport) -> CommandResult {
    let skipped = &report.skipped[..report.skipped.len().min(MOST_NAMED)];
    for (style, label, notes) in [
        (style::FAINT, "Skipped: ", skipped),
        (style::WARNING, "Warning: ", &report.warnings),
        (style::ERROR, "Failed: ", &report.failed),
    ] {
        for note in notes {
            let text = format!("{}: {}.", ui.path(&note.path), ui.with_tilde(&note.message));
            ui.aside(&[(style, &label), (style::PLAIN, &text)]);
        }
    }
    let mut parts = vec![match (report.imported.len(), report.unchanged.len()) {
        (0, 0) => "No session was imported.".to_owned(),
        (0, old) => format!("Nothing is new in {}.", words::count(old, "session")),
        (new, 0) => format!("Imported {}.", words::count(new, "session")),
        (new, old) => format!("Imported {}; {old} unchanged.", words::count(new, "session")),
    }];
    for (verb, notes) in [("skipped", &report.skipped), ("failed", &report.failed)] {
        let files = words::count(notes.len(), "file");
        parts.extend((!notes.is_empty()).then(|| format!("{files} {verb}.")));
    }
    ui.say(parts.join(" "))?;

    if report.skipped.len() > MOST_NAMED {
        ui.hint("`--json` names every skipped file.");
    }
    for (code, remedy) in REMEDIES {
        if report.failed.iter().any(|note| note.code == code) {
            ui.hint(remedy);
        }
    }
    if report.failed.iter().any(|note| !matches!(note.code, "missing" | "unknown-format")) {
        ui.hint("Running the command again takes in only what is new.");
    }
    offer_elsewhere(ui, &report.elsewhere);
    Ok(())
}

fn offer_elsewhere(ui: &mut Ui, folders: &[Elsewhere]) {
    if folders.is_empty() {
        return;
    }
    ui.note("Other sessions ran in folders that no longer exist:");
    for Elsewhere { dir, sessions } in folders.iter().take(MOST_NAMED) {
        let dir = ui.path(dir);
        ui.note(format_args!("  {dir} ({})", words::count(*sessions, "session")));
    }
    if folders.len() > MOST_NAMED {
        ui.note(format_args!("  and {} more, which `--json` lists", folders.len() - MOST_NAMED));
    }
    ui.hint("If one was this project, run `backtrail import --ran-in DIR`.");
}
