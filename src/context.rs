//! What every command starts from.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt as _;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use backtrail_corpus::Lane;
use backtrail_fs::Environment;
use backtrail_recorder::{Global, Recorder, discover_if_any};
use backtrail_search::{Index, Skipped};
use bstr::BString;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::error::{CommandError, CommandResult};
use crate::ui::{Ui, words};

/// How long a reading command waits for a running worker.
pub(crate) const PATIENCE: Duration = Duration::from_secs(15);

/// The environment and the folder in which a command runs.
pub(crate) struct Context {
    pub(crate) env: Environment,
    /// An absolute path with no links in it.
    pub(crate) dir: PathBuf,
    /// Whether it was named with `-C`.
    pub(crate) is_elsewhere: bool,
}

impl Context {
    /// What `-C` must be given in a command that is offered to the user.
    pub(crate) fn flag(&self) -> Option<&Path> {
        self.is_elsewhere.then_some(&self.dir)
    }

    /// Turns a stored path, which spells the home as `~`, into one that programs understand.
    pub(crate) fn without_tilde(&self, path: &str) -> String {
        match (path.strip_prefix('~'), self.env.home()) {
            (Some(below), Some(home)) => format!("{}{below}", home.display()),
            _ => path.to_owned(),
        }
    }

    /// Opens the work tree as it is, and passes on what there is to say about its corpus.
    pub(crate) fn recorder(&self) -> CommandResult<Recorder> {
        let (recorder, mut ui) = (Recorder::open(&self.env, &self.dir)?, Ui::new(&self.env));
        for note in recorder.corpus_notes() {
            ui.note(ui.with_tilde(&note));
        }
        Ok(recorder)
    }

    /// The user's switch for every repository, if it is on and this folder is in none.
    pub(crate) fn global_alone(&self) -> Option<Global> {
        Global::if_enabled(&self.env)
            .filter(|_| matches!(discover_if_any(&self.env, &self.dir), Ok(None)))
    }

    /// Opens the work tree after finishing what the hooks have queued, and says if that failed.
    pub(crate) fn caught_up(&self, ui: &mut Ui) -> CommandResult<Recorder> {
        self.catch_up(self.recorder()?, ui)
    }

    /// The same for a command that needs only commits and their lines, which is often quicker.
    pub(crate) fn with_lines(&self, ui: &mut Ui) -> CommandResult<Recorder> {
        let recorder = self.recorder()?;
        if recorder.is_caught_up().unwrap_or(false) {
            Ok(recorder)
        } else {
            self.catch_up(recorder, ui)
        }
    }

    fn catch_up(&self, recorder: Recorder, ui: &mut Ui) -> CommandResult<Recorder> {
        match recorder.catch_up(PATIENCE) {
            Ok(0) => return Ok(recorder),
            Ok(waiting) => ui.warn(format_args!(
                "This may be out of date: {} not done yet.",
                words::count(waiting, "job")
            )),
            Err(error) => ui.warn(format_args!(
                "This may be out of date: {}.",
                backtrail_recorder::describe(&error)
            )),
        }
        ui.hint("`backtrail status` says why.");
        Ok(recorder)
    }

    /// The file that an argument names, if it is one and not a REF.
    pub(crate) fn transcript_file(&self, name: &str) -> CommandResult<Option<PathBuf>> {
        let path = self.dir.join(name);
        if path.is_file() {
            Ok(Some(path))
        } else if path.exists() && !path.is_dir() {
            let message =
                format!("a transcript is read more than once, so {name} must be a regular file");
            Err(CommandError::new(message, "Save it to a file first."))
        } else if name.ends_with(".jsonl") || name.starts_with(['/', '.']) {
            Err(CommandError::new(
                format!("there is no file {name}"),
                "Name a transcript's file, or a session.",
            ))
        } else {
            Ok(None)
        }
    }

    /// Turns paths from the command line into paths from the top of the work tree.
    pub(crate) fn repo_paths(
        &self,
        recorder: &Recorder,
        paths: &[PathBuf],
    ) -> CommandResult<Vec<BString>> {
        let convert = |path: &PathBuf| match normalize(&self.dir.join(path))
            .strip_prefix(recorder.repo().work_tree())
        {
            Ok(relative) => Ok(relative.as_os_str().as_bytes().into()),
            Err(_) => Err(CommandError::usage(
                format!("the path {} is outside the work tree", path.display()),
                "Paths are relative to the current folder.",
            )),
        };
        paths.iter().map(convert).collect()
    }
}

/// Opens the repository's part of the corpus, and passes on the news of any move since the command
/// began.
pub(crate) fn lane(recorder: &Recorder, ui: &mut Ui) -> CommandResult<Lane> {
    let lane = recorder.lane()?;
    for news in recorder.take_news() {
        ui.note(ui.with_tilde(&news));
    }
    Ok(lane)
}

/// Has `read` look something up in this repository's index, and shows the progress of updating it.
pub(crate) fn with_index<T>(
    recorder: &Recorder,
    ui: &Ui,
    read: impl FnMut(&Index) -> backtrail_recorder::Result<T>,
) -> CommandResult<T> {
    Ok(recorder.with_index(&indexing(ui), read)?)
}

/// The bar goes when this is dropped.
fn indexing(ui: &Ui) -> impl Fn(u64, u64) + Sync + use<> {
    let bar = ui.progress("Indexing conversations");
    move |done, total| {
        bar.set_length(total);
        bar.set_position(done);
    }
}

/// Has `read` use this repository's index, or with `all_repos` each of the user's.
///
/// It shows the progress of bringing them up to date, and says what they lack.
pub(crate) fn with_indexes<T>(
    recorder: &Recorder,
    ui: &mut Ui,
    all_repos: bool,
    mut read: impl FnMut(&Lane, &Index) -> backtrail_recorder::Result<T>,
) -> CommandResult<Vec<T>> {
    let progress = indexing(ui);
    let mut read = |lane: &Lane, index: &Index| Ok((read(lane, index)?, index.skipped()?));
    let results = match all_repos {
        true => recorder.with_every_index(&progress, read)?,
        false => {
            let lane = recorder.lane()?;
            vec![recorder.with_index(&progress, |index| read(&lane, index))?]
        }
    };
    drop(progress);
    let (results, skipped): (Vec<_>, Vec<_>) = results.into_iter().unzip();
    if let Some(gap) = Skipped::sum_up(&skipped.concat()) {
        ui.warn(ui.with_tilde(&gap));
    }
    Ok(results)
}

/// Reads the value of `--since`.
pub(crate) fn since(text: &str) -> Result<Timestamp, String> {
    backtrail_search::parse_since(text, Timestamp::now(), &TimeZone::system())
        .map_err(|_| "give a date such as 2026-12-01, `today`, or an age such as `2 weeks`".into())
}

/// Fails unless a `command` can make a new file at `path`.
pub(crate) fn require_free<'a>(path: &'a Path, command: &str) -> CommandResult<&'a Path> {
    if let Some(dir) = path.parent().filter(|dir| !dir.is_dir()) {
        return Err(CommandError::new(
            format!("there is no folder {}", dir.display()),
            "Make it first, or name a file in another.",
        ));
    }
    match path.symlink_metadata() {
        Ok(_) => Err(CommandError::new(
            format!("{} exists already", path.display()),
            format!("{command} never replaces a file. Name a new one."),
        )),
        Err(_) => Ok(path),
    }
}

/// The absolute path of this program, for hooks to run.
pub(crate) fn program() -> CommandResult<PathBuf> {
    Ok(std::env::current_exe()?)
}

/// Resolves `.` and `..` without looking at the disk, where the path may no longer be.
pub(crate) fn normalize(path: &Path) -> PathBuf {
    let mut parts: Vec<&OsStr> = Vec::new();
    for component in path.components() {
        match component {
            Component::ParentDir if parts.len() > 1 => drop(parts.pop()),
            Component::ParentDir | Component::CurDir => {}
            other => parts.push(other.as_os_str()),
        }
    }
    parts.iter().collect()
}
