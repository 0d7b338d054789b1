use std::fmt;
use std::io::Write as _;
use std::process::{Command, Stdio};
use std::thread;

/// What a finished command printed, and how it ended.
///
/// It displays as one text, for inline snapshots.
#[derive(Clone, Debug)]
pub struct Output {
    /// Standard output, decoded lossily.
    pub stdout: String,
    /// Standard output, as it was written.
    pub raw_stdout: Vec<u8>,
    /// Standard error, decoded lossily.
    pub stderr: String,
    /// The exit code, or `None` after a signal.
    pub code: Option<i32>,
}

impl Output {
    /// Asserts that the command exited 0.
    #[track_caller]
    pub fn success(self) -> Self {
        assert_eq!(self.code, Some(0), "the command failed:\n{self}");
        self
    }
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.stdout)?;
        if !self.stderr.is_empty() {
            write!(f, "--- stderr ---\n{}", self.stderr)?;
        }
        match self.code {
            Some(0) => Ok(()),
            Some(code) => writeln!(f, "[exit {code}]"),
            None => writeln!(f, "[killed]"),
        }
    }
}

/// Runs a command to its end, with no input.
#[track_caller]
pub fn run(command: &mut Command) -> Output {
    run_with_input(command, b"")
}

/// Runs a command to its end, with `input` on its standard input.
#[track_caller]
pub fn run_with_input(command: &mut Command, input: &[u8]) -> Output {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let program = command.get_program().to_owned();
    let mut child = command.spawn().unwrap_or_else(|e| panic!("cannot run {program:?}: {e}"));
    let mut stdin = child.stdin.take().expect("stdin is piped");
    let output = thread::scope(|scope| {
        // A command may exit without reading all of its input.
        scope.spawn(move || stdin.write_all(input).ok());
        child.wait_with_output().expect("the child can be waited for")
    });
    Output {
        stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
        stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        raw_stdout: output.stdout,
        code: output.status.code(),
    }
}
