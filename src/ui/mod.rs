//! Everything that reaches the terminal.
//!
//! Results go to standard output and all else to standard error. Text is
//! written only as styled pieces, each of which is made inert first, so no
//! command can let recorded text drive the terminal.

mod json;
pub(crate) mod style;
pub(crate) mod words;

use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufRead as _, BufReader, BufWriter, IsTerminal as _, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anstyle::Style;
use backtrail_fs::Environment;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use self::words::inert;
use crate::error::CommandResult;

const DEFAULT_WIDTH: usize = 100;
const MIN_WIDTH: usize = 40;

/// A run of text in one style.
pub(crate) type Piece<'a> = (Style, &'a dyn Display);

/// The terminal, or the pipes that stand in for it.
pub(crate) struct Ui {
    out: BufWriter<Box<dyn Write>>,
    pager: Option<Child>,
    env: Environment,
    to_terminal: bool,
    has_read_secret: bool,
    colour: bool,
}

impl Ui {
    pub(crate) fn new(env: &Environment) -> Self {
        let dumb = env.get("TERM").is_some_and(|term| term == "dumb");
        Self {
            out: BufWriter::with_capacity(64 << 10, Box::new(io::stdout())),
            pager: None,
            env: env.clone(),
            to_terminal: io::stdout().is_terminal(),
            has_read_secret: false,
            colour: env.get("NO_COLOR").is_none() && !dumb,
        }
    }

    /// Sends the results that follow through the user's pager, on a terminal.
    pub(crate) fn page(&mut self) {
        let less = || self.env.find_program("less").map(PathBuf::into_os_string);
        let Some(pager) = self.env.get("PAGER").map(ToOwned::to_owned).or_else(less) else {
            return;
        };
        if !self.to_terminal || self.pager.is_some() {
            return;
        }
        let words = shlex::split(&pager.to_string_lossy()).unwrap_or_default();
        let program = words.iter().find(|word| !word.contains('='));
        if program.is_none_or(|program| self.env.find_program(program).is_none()) {
            return self.warn(format_args!("The pager `{}` was not found.", pager.display()));
        }
        // Whatever else the user wants of less, it must pass colours on.
        let less_options =
            self.env.get("LESS").map_or("FRX".into(), |own| format!("-R {}", own.display()));
        let mut command = Command::new("sh");
        command.arg("-c").arg(pager).env("LESS", less_options).stdin(Stdio::piped());
        // Without a pager the results still reach the terminal.
        if let Ok(mut child) = command.spawn() {
            self.out = BufWriter::new(Box::new(child.stdin.take().expect("stdin is piped")));
            self.pager = Some(child);
        }
    }

    /// Flushes the results and waits for the pager.
    pub(crate) fn finish(&mut self) -> io::Result<()> {
        let flushed = self.out.flush();
        if let Some(mut pager) = self.pager.take() {
            self.out = BufWriter::new(Box::new(io::stdout()));
            pager.wait()?;
        }
        flushed
    }

    /// Writes one line of results.
    pub(crate) fn line(&mut self, pieces: &[Piece]) -> io::Result<()> {
        write_pieces(&mut self.out, self.colour && self.to_terminal, pieces)
    }

    /// Writes one line of results in no style.
    pub(crate) fn say(&mut self, text: impl Display) -> io::Result<()> {
        self.line(&[(style::PLAIN, &text)])
    }

    /// Writes stored bytes: exactly into a file or pipe, and inert on a terminal.
    pub(crate) fn raw(&mut self, style: Style, bytes: &[u8]) -> io::Result<()> {
        let line = bytes.strip_suffix(b"\n");
        self.raw_line(style, line.unwrap_or(bytes), line.is_some())
    }

    /// Like [`Ui::raw`], for bytes whose final newline has been taken off.
    pub(crate) fn raw_line(
        &mut self,
        style: Style,
        line: &[u8],
        terminated: bool,
    ) -> io::Result<()> {
        if self.to_terminal {
            return self.line(&[(style, &String::from_utf8_lossy(line))]);
        }
        self.out.write_all(line)?;
        self.out.write_all(if terminated { b"\n" } else { b"" })
    }

    /// Like [`Ui::raw`], for a stream of any length.
    pub(crate) fn copy(&mut self, mut source: impl Read) -> io::Result<()> {
        if !self.to_terminal {
            return io::copy(&mut source, &mut self.out).map(drop);
        }
        BufReader::new(source).split(b'\n').try_for_each(|line| self.raw(style::PLAIN, &line?))
    }

    /// The results, for a library that writes a whole document and makes it inert itself.
    pub(crate) fn document(&mut self) -> &mut dyn Write {
        &mut self.out
    }

    /// Tells the user something that is not a result.
    pub(crate) fn note(&mut self, text: impl Display) {
        self.aside(&[(style::PLAIN, &text)]);
    }

    pub(crate) fn warn(&mut self, text: impl Display) {
        self.aside(&[(style::WARNING, &"Warning: "), (style::PLAIN, &text)]);
    }

    pub(crate) fn hint(&mut self, text: impl Display) {
        self.aside(&[(style::HINT, &"Hint: "), (style::PLAIN, &text)]);
    }

    /// Writes one line to standard error, after the results so far.
    pub(crate) fn aside(&mut self, pieces: &[Piece]) {
        // A failure to flush comes up again in `finish`, and one of stderr cannot be told.
        self.out.flush().ok();
        let mut stderr = BufWriter::new(io::stderr());
        write_pieces(&mut stderr, self.colour && self.has_audience(), pieces).ok();
    }

    /// Whether the results go to a terminal.
    pub(crate) fn shows_results(&self) -> bool {
        self.to_terminal
    }

    /// Whether somebody is watching standard error.
    pub(crate) fn has_audience(&self) -> bool {
        io::stderr().is_terminal()
    }

    /// Whether there is somebody to answer a question.
    pub(crate) fn can_ask(&self) -> bool {
        // Once standard input has given a secret, questions go to the terminal itself.
        let has_keyboard =
            io::stdin().is_terminal() || self.has_read_secret && File::open("/dev/tty").is_ok();
        has_keyboard && self.has_audience()
    }

    /// Reads a secret from standard input, without its final line end. A terminal does not show it.
    pub(crate) fn read_secret(&mut self) -> CommandResult<Vec<u8>> {
        if self.can_ask() {
            return Ok(inquire::Password::new("The value:")
                .without_confirmation()
                .prompt()?
                .into());
        }
        let mut value = Vec::new();
        io::stdin().lock().take(1 << 20).read_to_end(&mut value)?;
        value.pop_if(|byte| *byte == b'\n');
        value.pop_if(|byte| *byte == b'\r');
        self.has_read_secret = true;
        Ok(value)
    }

    /// Asks a question whose default answer is no.
    pub(crate) fn confirm(&mut self, question: &str) -> CommandResult<bool> {
        self.out.flush()?;
        let question = inert(question);
        Ok(inquire::Confirm::new(&question).with_default(false).prompt_skippable()? == Some(true))
    }

    /// Lets the user pick one of `options`, and returns its position.
    pub(crate) fn pick(&mut self, question: &str, options: &[String]) -> CommandResult<usize> {
        let options = options.iter().map(|option| inert(option)).collect();
        Ok(inquire::Select::new(question, options).with_page_size(15).raw_prompt()?.index)
    }

    /// A counter for long work. It shows only on a terminal, and vanishes when dropped.
    pub(crate) fn progress(&self, what: &'static str) -> ProgressBar {
        let style = ProgressStyle::with_template("{msg} {wide_bar} {human_pos}/{human_len}");
        ProgressBar::no_length()
            .with_style(style.expect("the template is valid"))
            .with_message(what)
            .with_finish(ProgressFinish::AndClear)
    }

    /// How many columns a line of results should use.
    pub(crate) fn width(&self) -> usize {
        let size = terminal_size::terminal_size().filter(|_| self.to_terminal);
        size.map_or(DEFAULT_WIDTH, |(width, _)| usize::from(width.0).max(MIN_WIDTH))
    }

    /// A path for people, with the home directory as `~`.
    pub(crate) fn path(&self, path: &Path) -> String {
        match self.env.home().and_then(|home| path.strip_prefix(home).ok()) {
            Some(below) => Path::new("~").join(below).display().to_string(),
            None => path.display().to_string(),
        }
    }

    /// The same for the paths in a sentence.
    pub(crate) fn with_tilde(&self, text: &str) -> String {
        let Some(home) = self.env.home().filter(|home| home.parent().is_some()) else {
            return text.to_owned();
        };
        let home = home.join("").display().to_string();
        [" ", "=", "("].iter().fold(text.to_owned(), |text, before| {
            text.replace(&format!("{before}{home}"), &format!("{before}~/"))
        })
    }
}

fn write_pieces(out: &mut impl Write, colour: bool, pieces: &[Piece]) -> io::Result<()> {
    for (style, text) in pieces {
        let style = if colour { *style } else { style::PLAIN };
        write!(out, "{style}{}{style:#}", inert(&text.to_string()))?;
    }
    writeln!(out)
}
