use std::path::{Path, PathBuf};

use backtrail_recorder::{describe, sentence};
use backtrail_schema::{
    Comparison, Decision, Directory, Draft, Error, Inventory, Prose, Report, Result,
};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::Json;
use crate::context::Context;
use crate::error::{CommandError, CommandResult};
use crate::output::schema::Outcome;
use crate::render;
use crate::ui::Ui;
use crate::ui::words::{command_line, count};

const DEFAULT_DIR: &str = "schemas";

/// Keep a checked history of a project's stored types
///
/// The input is one JSON Schema for each stored type, in `roots/` of the history's folder. A change
/// to one, or to anything that it refers to, fails `check` until a record explains it and decides
/// whether the format version must rise. No repository or network is used.
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
    /// The history's folder
    #[arg(long, global = true, default_value = DEFAULT_DIR, value_hint = clap::ValueHint::DirPath)]
    dir: PathBuf,
    #[command(flatten)]
    json: Json,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Verify the history, the generated files and the current roots, and write nothing
    Check,
    /// Refresh the inventory and the catalogs, and acknowledge nothing
    Generate,
    /// Write the first record, of all roots
    Baseline(Explanation),
    /// Write a record of all roots that have changed
    Record(Verdict),
    /// Work a record out again, after more changes or a merge, and keep its prose
    Update(Verdict),
    /// Compare two inventories, whatever has been acknowledged
    Diff {
        /// The older inventory or archived snapshot, or a folder with an `inventory.json`
        #[arg(long, value_name = "PATH")]
        before: PathBuf,
        /// The newer one
        #[arg(long, value_name = "PATH")]
        after: PathBuf,
    },
    /// Accept the history for the current version, so that its records can no longer change
    Finalize,
    /// Save a full snapshot of the current version, before it rises
    Archive {
        /// The current version
        version: u64,
    },
    /// Add a release to the list, and say what it has changed
    Release {
        /// Its tag
        tag: String,
        /// A folder with the roots of that release, or with them in `roots/`
        #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
        from: PathBuf,
        /// Its format version, if its roots state none
        #[arg(long, value_name = "N")]
        version: Option<u64>,
    },
    /// Confirm that a document says the same in all languages
    Pair {
        /// A record's id, an archive's `vN` or a release's tag
        name: String,
    },
}

#[derive(clap::Args)]
struct Explanation {
    /// The record's id: a date and lowercase words, such as 2026-03-02-add-label
    id: String,
    /// A JSON file with the `summary`, `compatibility` and `verification` in each language
    #[arg(long, value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    prose: Option<PathBuf>,
}

#[derive(clap::Args)]
struct Verdict {
    #[command(flatten)]
    explanation: Explanation,
    /// What becomes of the format version. Needed if a change needs review and the version stays
    #[arg(long)]
    decision: Option<Choice>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Choice {
    /// Old data keeps its meaning, and old readers read or safely refuse new data
    SameVersion,
    /// The version rises in this record
    VersionBump,
}

impl Explanation {
    fn draft(&self, base: &Path) -> Result<Draft> {
        let draft = Draft::new(&self.id);
        let Some(file) = &self.prose else { return Ok(draft) };
        Ok(draft.with_prose(Prose::read(base.join(file))?))
    }
}

impl Verdict {
    fn draft(&self, base: &Path) -> Result<Draft> {
        let draft = self.explanation.draft(base)?;
        Ok(match self.decision {
            Some(Choice::SameVersion) => draft.with_decision(Decision::SameVersion),
            Some(Choice::VersionBump) => draft.with_decision(Decision::VersionBump),
            None => draft,
        })
    }
}

/// What an action has found or written.
#[derive(Default)]
struct Done {
    message: String,
    comparison: Comparison,
    files: Vec<String>,
    missing_archive: Option<u64>,
}

impl Action {
    fn name(&self) -> &'static str {
        match self {
            Self::Check => "check",
            Self::Generate => "generate",
            Self::Baseline(_) => "baseline",
            Self::Record(_) => "record",
            Self::Update(_) => "update",
            Self::Diff { .. } => "diff",
            Self::Finalize => "finalize",
            Self::Archive { .. } => "archive",
            Self::Release { .. } => "release",
            Self::Pair { .. } => "pair",
        }
    }

    fn explanation(&self) -> Option<&Explanation> {
        match self {
            Self::Baseline(explanation)
            | Self::Record(Verdict { explanation, .. })
            | Self::Update(Verdict { explanation, .. }) => Some(explanation),
            _ => None,
        }
    }

    /// Paths that the user has given are relative to `base`.
    fn perform(&self, schemas: &Directory, base: &Path) -> Result<Done> {
        let report = match self {
            Self::Check => schemas.check(),
            Self::Generate => schemas.generate(),
            Self::Baseline(explanation) => schemas.baseline(&explanation.draft(base)?),
            Self::Record(verdict) => schemas.record(&verdict.draft(base)?),
            Self::Update(verdict) => schemas.update(&verdict.draft(base)?),
            Self::Diff { before, after } => return diff(&base.join(before), &base.join(after)),
            Self::Finalize => schemas.finalize(),
            Self::Archive { version } => schemas.archive(*version),
            Self::Release { tag, from, version } => schemas.release(tag, base.join(from), *version),
            Self::Pair { name } => schemas.pair(name),
        }?;
        let message = self.summary(&report);
        let Report { comparison, files, missing_archive, .. } = report;
        Ok(Done { message, comparison, files, missing_archive })
    }

    fn summary(&self, report: &Report) -> String {
        let roots = count(report.root_count, "root");
        let changed = count(report.comparison.roots.len(), "changed root");
        let of_version = report.version.map(|it| format!(" of version {it}")).unwrap_or_default();
        let decided = report.decision.map(|it| format!(" as {it}")).unwrap_or_default();
        match self {
            Self::Check | Self::Diff { .. } => {
                format!("The history is sound and up to date: {roots}{of_version}.")
            }
            Self::Generate if report.files.is_empty() => "All is up to date.".into(),
            Self::Generate => format!("Refreshed {}.", count(report.files.len(), "file")),
            Self::Baseline(_) => format!("Recorded the baseline: {roots}{of_version}."),
            Self::Record(_) => format!("Recorded {changed}{decided}."),
            Self::Update(_) => format!("Updated the record: {changed}{decided}."),
            Self::Finalize => format!("Finalized the history{of_version}."),
            Self::Archive { .. } => format!("Archived {roots}{of_version}."),
            Self::Release { tag, .. } => format!("Added the release {tag}, with {changed}."),
            Self::Pair { name } => format!("Confirmed that {name} agrees in all languages."),
        }
    }
}

fn diff(before: &Path, after: &Path) -> Result<Done> {
    let comparison = Inventory::read(before)?.compare(&Inventory::read(after)?);
    let message = match comparison.roots.len() {
        0 => "No root differs.".into(),
        roots => {
            format!("{} in {}.", count(comparison.groups().len(), "change"), count(roots, "root"))
        }
    };
    Ok(Done { message, comparison, ..Done::default() })
}

pub(super) fn run(args: &Args, context: &Context, ui: &mut Ui) -> CommandResult {
    let Args { action, dir, json } = args;
    let result = action.perform(&Directory::new(context.dir.join(dir)), &context.dir);
    if json.wanted {
        let outcome = match &result {
            Ok(done) => Outcome::success(done.message.clone(), &done.comparison, &done.files),
            Err(error) => Outcome::failure(sentence(&describe(error)), error),
        };
        ui.json(&outcome.of(action.name(), action.explanation().map(|it| &*it.id)))?;
    }
    let done = match result {
        Ok(done) => done,
        Err(_) if json.wanted => return Err(CommandError::Finding),
        Err(error) => {
            error.pending().map_or(Ok(()), |pending| render::schema::changes(ui, pending))?;
            let hint = args.remedy(&error, &context.dir);
            return Err(CommandError::Failure { hint, error: error.into() });
        }
    };
    if !json.wanted {
        if !matches!(action, Action::Baseline(_)) {
            render::schema::changes(ui, &done.comparison)?;
        }
        for file in &done.files {
            ui.say(format_args!("Wrote {}", dir.join(file).display()))?;
        }
        ui.say(&done.message)?;
    }
    args.advise(&done, ui);
    Ok(())
}

impl Args {
    /// Spells a command for the same history, as it is offered to the user.
    fn command(&self, words: &str) -> String {
        let dir = command_line(&[self.dir.to_string_lossy().into_owned()]);
        let flag = if dir == DEFAULT_DIR { String::new() } else { format!(" --dir {dir}") };
        format!("`backtrail schema {words}{flag}`")
    }

    /// Tells what `check` will still ask for.
    fn advise(&self, done: &Done, ui: &mut Ui) {
        let has_placeholders = match &self.action {
            Action::Baseline(explanation) | Action::Record(Verdict { explanation, .. }) => {
                explanation.prose.is_none()
            }
            _ => false,
        };
        if has_placeholders {
            ui.hint("Replace each `TODO(schema)` in the record. Until then `check` fails.");
        }
        if let Some(version) = done.missing_archive {
            ui.warn(format_args!("Version {version} has no archive, so `check` fails."));
            ui.hint(format_args!(
                "If there never was such a version, set `firstVersion` in config.json. Otherwise put \
                 its roots back for a moment, and run {} and {}.",
                self.command("generate"),
                self.command(&format!("archive {version}"))
            ));
        }
    }

    fn remedy(&self, error: &Error, base: &Path) -> Option<String> {
        let record = || {
            let today = Timestamp::now().to_zoned_datetime(TimeZone::system()).date();
            format!("Run {}.", self.command(&format!("record {today}-SLUG")))
        };
        Some(match error {
            Error::Unacknowledged { .. } | Error::FinalizedRecord { .. } => record(),
            Error::GeneratedMissing { pending, .. } | Error::Stale { pending, .. } => {
                let is_recording = !pending.changes.is_empty() && self.action.name() == "check";
                if is_recording { record() } else { format!("Run {}.", self.command("generate")) }
            }
            Error::DecisionRequired { .. } => {
                "If old data keeps its meaning, and old readers read or safely refuse new data, add \
                 `--decision same-version`. If not, archive this version and raise it."
                    .into()
            }
            Error::Io { path, .. } if *path == base.join(&self.dir) && !path.exists() => format!(
                "Put a JSON Schema for each stored type in {}, or name another folder with `--dir`.",
                self.dir.join("roots/").display()
            ),
            _ => return None,
        })
    }
}
