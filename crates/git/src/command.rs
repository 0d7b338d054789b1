use std::ffi::{OsStr, OsString};
use std::io::{Read, Write as _};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use backtrail_fs::Environment;

use crate::{Error, Result};

/// Variables through which a hook's caller would point git at other data, or
/// change the meaning of its arguments and output.
const INHERITED_STATE: &[&str] = &[
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_DIFF_OPTS",
    "GIT_DIR",
    "GIT_EXTERNAL_DIFF",
    "GIT_GLOB_PATHSPECS",
    "GIT_ICASE_PATHSPECS",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_LITERAL_PATHSPECS",
    "GIT_NAMESPACE",
    "GIT_NOGLOB_PATHSPECS",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_QUARANTINE_PATH",
    "GIT_REPLACE_REF_BASE",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];

/// One run of the `git` program.
///
/// It inherits no repository state, never prompts, takes no optional lock (so
/// it never rewrites the user's index), ignores replace refs and grafts, and
/// speaks English. Only plumbing that runs no hook is run through it.
#[derive(Debug)]
pub struct Git {
    program: Option<PathBuf>,
    dir: PathBuf,
    env: Vec<(OsString, OsString)>,
    args: Vec<OsString>,
}

impl Git {
    /// Prepares a run in `dir`, with the user's git configuration.
    pub fn new(env: &Environment, dir: &Path) -> Self {
        let inherited = env.iter().filter(|(name, _)| !INHERITED_STATE.iter().any(|s| s == name));
        Self {
            program: env.find_program("git"),
            dir: dir.to_owned(),
            env: inherited.map(|(name, value)| (name.to_owned(), value.to_owned())).collect(),
            args: Vec::new(),
        }
        .env("GIT_GRAFT_FILE", "/dev/null/none")
        .env("GIT_NO_REPLACE_OBJECTS", "1")
        .env("GIT_OPTIONAL_LOCKS", "0")
        .env("GIT_TERMINAL_PROMPT", "0")
        .env("LC_ALL", "C")
    }

    /// Prepares a run in one of Backtrail's own repositories, with none of the user's settings.
    pub(crate) fn isolated(env: &Environment, git_dir: &Path) -> Self {
        let mut git = Self::new(env, git_dir);
        git.env.retain(|(name, _)| !name.as_encoded_bytes().starts_with(b"GIT_CONFIG"));
        git.env("GIT_DIR", git_dir)
            .env("GIT_CONFIG_GLOBAL", "/dev/null")
            .env("GIT_CONFIG_NOSYSTEM", "1")
    }

    /// Lets git and its helpers ask for credentials on the terminal.
    pub(crate) fn interactive(mut self) -> Self {
        let position = self.env.iter().rposition(|(name, _)| name == "GIT_TERMINAL_PROMPT");
        self.env.remove(position.expect("every run starts with it"));
        self
    }

    /// Adds an argument.
    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.args.push(arg.as_ref().to_owned());
        self
    }

    /// Adds arguments.
    pub fn args(self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        args.into_iter().fold(self, Self::arg)
    }

    /// Sets a variable for this run.
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.env.push((name.into(), value.as_ref().to_owned()));
        self
    }

    /// Runs git and returns its output. Any exit code but 0 is an error.
    pub fn run(self) -> Result<Vec<u8>> {
        let output = self.output()?;
        self.check(output)
    }

    /// Runs git with `input` on its standard input.
    pub fn run_with_input(self, input: &[u8]) -> Result<Vec<u8>> {
        let mut child = self.spawn(Stdio::piped())?;
        let mut stdin = child.stdin.take().expect("stdin is piped");
        let output = thread::scope(|scope| {
            // If git stops reading, its exit code and message say why.
            scope.spawn(move || stdin.write_all(input).ok());
            child.wait_with_output()
        });
        self.check(output.map_err(|source| self.process_error(source))?)
    }

    /// Runs git, which talks to another machine, and ends it if it takes longer than `limit`.
    pub(crate) fn output_within(&self, limit: Duration) -> Result<Output> {
        let (mut child, deadline) = (self.spawn(Stdio::null())?, Instant::now() + limit);
        let stdout = drain(child.stdout.take().expect("stdout is piped"));
        let stderr = drain(child.stderr.take().expect("stderr is piped"));
        let Ok(stdout) = stdout.recv_timeout(deadline.saturating_duration_since(Instant::now()))
        else {
            child.kill().and_then(|()| child.wait()).ok();
            return Err(Error::TimedOut { command: self.subcommand(), limit });
        };
        let status = child.wait().map_err(|source| self.process_error(source))?;
        // A connection that ssh keeps for later use holds this pipe open.
        let stderr = match status.success() {
            true => Vec::new(),
            false => stderr.recv_timeout(Duration::from_secs(2)).unwrap_or_default(),
        };
        Ok(Output { status, stdout, stderr })
    }

    /// Runs a git command for which exit code 1 means "there is none".
    pub fn run_optional(self) -> Result<Option<Vec<u8>>> {
        let output = self.output()?;
        if output.status.code() == Some(1) {
            return Ok(None);
        }
        self.check(output).map(Some)
    }

    pub(crate) fn output(&self) -> Result<Output> {
        self.spawn(Stdio::null())?.wait_with_output().map_err(|source| self.process_error(source))
    }

    pub(crate) fn spawn(&self, stdin: Stdio) -> Result<Child> {
        Command::new(self.program.as_ref().ok_or(Error::NotInstalled)?)
            .args(&self.args)
            .current_dir(&self.dir)
            .env_clear()
            .envs(self.env.iter().map(|(name, value)| (name, value)))
            .stdin(stdin)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .map_err(|source| self.process_error(source))
    }

    pub(crate) fn check(&self, output: Output) -> Result<Vec<u8>> {
        if output.status.success() {
            return Ok(output.stdout);
        }
        Err(Error::Failed {
            command: self.subcommand(),
            code: output.status.code(),
            stderr: String::from_utf8_lossy(output.stderr.trim_ascii()).into_owned(),
        })
    }

    fn process_error(&self, source: std::io::Error) -> Error {
        Error::Process { command: self.subcommand(), source }
    }

    fn subcommand(&self) -> String {
        let mut words = self.args.iter().map(|arg| arg.to_string_lossy());
        words.find(|word| !word.starts_with('-') && !word.contains('=')).unwrap_or_default().into()
    }
}

/// Reads a pipe to its end in the background.
fn drain(mut pipe: impl Read + Send + 'static) -> mpsc::Receiver<Vec<u8>> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let mut bytes = Vec::new();
        pipe.read_to_end(&mut bytes).ok();
        sender.send(bytes).ok();
    });
    receiver
}
