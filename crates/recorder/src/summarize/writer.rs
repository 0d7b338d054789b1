//! The program that writes a summary, and the surroundings in which it runs.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use backtrail_agents::Headless;
use backtrail_fs::{Environment, ensure_private_dir, is_executable};
use backtrail_redact::Redactor;

use super::SummaryError;
use super::child::{self, Ending};
use crate::settings::Summaries;
use crate::{Recorder, Result};

/// Set for the program, and so for any hook of Backtrail's that it runs.
const MARKER: &str = "BACKTRAIL_SUMMARIZING";
/// How many of a failed program's last lines are passed on.
const LAST_LINES: usize = 5;

/// Whether this process was started by a program that is writing a summary.
pub(crate) fn is_summarizing(env: &Environment) -> bool {
    env.get(MARKER).is_some()
}

/// A program that reads a prompt and prints an answer.
pub(super) struct Writer {
    /// What the user calls it.
    name: String,
    command: Command,
    dir: PathBuf,
    seconds: u32,
}

impl Writer {
    /// Takes the configured command, or else the session's own `agent`.
    ///
    /// It never takes another agent, whose vendor may not have seen the conversation.
    pub(super) fn choose(
        recorder: &Recorder,
        settings: &Summaries,
        agent: Option<&str>,
    ) -> Result<Self> {
        let mut env = detached(recorder.repo().env(), &recorder.repo().work_trees()?);
        let (name, args) = match settings.command.split_first() {
            Some((name, args)) => (name.clone(), args.to_vec()),
            None => {
                let own = own_agent(agent)?;
                let kept = env.iter().filter(|(name, _)| !own.unset.iter().any(|it| it == name));
                env = own
                    .set
                    .iter()
                    .fold(kept.collect(), |env: Environment, (name, value)| env.with(name, value));
                (own.program.to_owned(), own.args.iter().map(ToString::to_string).collect())
            }
        };
        let Some(program) = find(&env, &name) else {
            return Err(SummaryError::NotInstalled { program: name }.into());
        };
        // Agents take settings from the folders above theirs. Those of the home are no
        // checkout's, and unlike the temporary folder no other user's either.
        let home = recorder.home()?;
        let dir = home.path().join("summarizing");
        home.create()?;
        ensure_private_dir(&dir)?;

        let mut command = Command::new(program);
        command.args(args).env_clear().envs(env.iter()).env("PWD", &dir).env(MARKER, "1");
        Ok(Self { name, command, dir, seconds: settings.timeout.get() })
    }

    /// Runs it, and returns what it printed.
    pub(super) fn ask(self, redactor: &Redactor, prompt: &str) -> Result<Vec<u8>> {
        let Self { name: program, command, dir, seconds } = self;
        let timeout = Duration::from_secs(seconds.into());
        let error = match child::run(command, &dir, prompt.as_bytes(), timeout) {
            Ok(Ending::Exited { status, stdout, .. }) if status.success() => return Ok(stdout),
            Ok(Ending::Exited { status, stdout, stderr }) => {
                // Claude Code prints its errors as its answer.
                let all =
                    redactor.text(&String::from_utf8_lossy(&[stdout, stderr].join(&b'\n')))?;
                let lines: Vec<_> = all.lines().filter(|line| !line.trim().is_empty()).collect();
                let last = lines[lines.len().saturating_sub(LAST_LINES)..].join("\n");
                SummaryError::Failed { program, status, said: redactor.text(&last)? }
            }
            Ok(Ending::TimedOut) => SummaryError::TimedOut { program, seconds },
            Ok(Ending::TooLong) => SummaryError::TooLong { program },
            Err(source) => SummaryError::Process { program, source },
        };
        Err(error.into())
    }
}

fn own_agent(display_name: Option<&str>) -> Result<Headless, SummaryError> {
    let known = display_name.and_then(backtrail_agents::by_display_name);
    known.and_then(|agent| agent.headless()).ok_or_else(|| SummaryError::NoWriter {
        agent: known.map_or("unknown", |agent| agent.display_name()).to_owned(),
    })
}

/// An environment without what leads back into a repository.
///
/// A worker inherits a hook's, in which git names its files, and npm puts the checkout on `PATH`.
fn detached(env: &Environment, work_trees: &[PathBuf]) -> Environment {
    let is_git = |name: &OsStr| name.as_encoded_bytes().starts_with(b"GIT_");
    let kept: Environment = env.iter().filter(|(name, _)| !is_git(name)).collect();
    let Some(path) = env.get("PATH") else { return kept };
    // A home that is kept in git still holds the user's own programs.
    let home = env.home().and_then(|home| home.canonicalize().ok());
    let checkouts: Vec<_> = work_trees.iter().filter(|tree| home.as_ref() != Some(tree)).collect();
    let is_outside = |dir: &Path| !checkouts.iter().any(|tree| dir.starts_with(tree));
    let dirs = std::env::split_paths(path).filter(|dir| {
        dir.is_absolute() && is_outside(dir) && dir.canonicalize().is_ok_and(|dir| is_outside(&dir))
    });
    kept.with("PATH", std::env::join_paths(dirs).expect("they were joined before"))
}

/// Finds a program by its name, or by a path that does not depend on the current folder.
fn find(env: &Environment, name: &str) -> Option<PathBuf> {
    let path = match name.strip_prefix("~/") {
        Some(below) => env.home()?.join(below),
        None if name.contains('/') => name.into(),
        None => return env.find_program(name),
    };
    (path.is_absolute() && is_executable(&path)).then_some(path)
}
