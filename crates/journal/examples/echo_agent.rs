//! A whole agent, whose model only repeats what it is told.
//!
//! It reads one prompt from each line of its input, and keeps its sessions for the current
//! directory. Its one tool runs a prompt such as `!ls` in the shell. If `backtrail` is on the
//! `PATH`, it reports to that too.
//!
//! ```text
//! echo_agent [--continue | --resume ID | --fork ID]
//! ```

#![expect(clippy::print_stderr, reason = "this is a program")]

use std::error::Error;
use std::io::{self, BufRead as _, ErrorKind, Write as _};
use std::process::{Command, ExitCode, Stdio};
use std::time::{SystemTime, UNIX_EPOCH};

use backtrail_journal::{Journal, Message, Note, Options, Outcome, Start, Store, Usage};
use serde_json::{Value, json};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let arguments: Vec<_> = arguments.iter().map(|it| it.to_str().unwrap_or_default()).collect();
    let start = match arguments[..] {
        [] => Ok(Start::New),
        ["--continue"] => Ok(Start::Continue),
        ["--resume", id] => id.parse().map(Start::Resume),
        ["--fork", id] => id.parse().map(Start::Fork),
        _ => {
            eprintln!("usage: echo_agent [--continue | --resume ID | --fork ID]");
            return ExitCode::from(2);
        }
    };
    match start.map_err(Into::into).and_then(converse) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            let causes = std::iter::successors(Some(&*error), |error| (*error).source());
            eprintln!("error: {}", causes.map(ToString::to_string).collect::<Vec<_>>().join(": "));
            ExitCode::FAILURE
        }
    }
}

fn converse(start: Start) -> Result<()> {
    let source = match start {
        Start::New => "startup",
        Start::Fork(_) => "fork",
        _ => "resume",
    };
    let store = Store::open_default(".")?;
    store.warning().inspect(|warning| eprintln!("warning: {warning}"));
    let options = Options::new("echo_agent")
        .version(env!("CARGO_PKG_VERSION"))
        .on_event(|event| eprintln!("warning: {event}"));
    let (journal, restored) = store.start(start, options).wait()?;
    eprintln!("session {}", journal.id());
    restored.findings.kept().iter().for_each(|finding| eprintln!("warning: {finding}"));
    restored.conversation.iter().filter(|it| !it.text().is_empty()).try_for_each(show)?;

    report(&journal, json!({"event": "session_start", "source": source}));
    let talked =
        io::stdin().lock().split(b'\n').try_for_each(|line| {
            match String::from_utf8_lossy(&line?).trim_end_matches('\r') {
                blank if blank.trim().is_empty() => Ok(()),
                prompt => take_turn(&journal, prompt),
            }
        });
    let closed = journal.close().wait();
    report(&journal, json!({"event": "session_end"}));
    talked.and(closed.map_err(Into::into))
}

fn take_turn(journal: &Journal, prompt: &str) -> Result<()> {
    report(journal, json!({"event": "prompt", "prompt": prompt}));
    let turn = journal.begin_turn(&Message::user(prompt))?;

    // A real agent would ask its model here.
    let reply = Message::assistant(match prompt.strip_prefix('!') {
        Some(command) => use_shell(journal, command)?,
        None => format!("echo: {prompt}"),
    });
    let words = prompt.split_whitespace().count() as u64;
    journal.append(&reply)?;
    journal.note(Note::Usage(Usage::of_call(words, 0, 0, words + 1)))?;

    // What the user has seen is on the disk.
    turn.finish(Outcome::Completed).wait()?;
    report(journal, json!({"event": "turn_end"}));
    show(&reply)
}

/// Runs a command, and returns what it printed.
fn use_shell(journal: &Journal, command: &str) -> Result<String> {
    let id = format!("call-{}", SystemTime::now().duration_since(UNIX_EPOCH)?.as_nanos());
    let block =
        json!({"type": "tool_use", "id": id, "name": "shell", "input": {"command": command}});
    let call = Message::assistant(json!([block]));
    journal.append(&call)?;
    // After a crash, the history must show that this may have run.
    journal.flush().wait()?;
    report(journal, json!({"event": "before_shell", "command": command}));

    let mut shell = Command::new("sh");
    let output =
        shell.args(["-c", command]).env("BACKTRAIL_SESSION_ID", journal.id().as_str()).output()?;
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    let outcome = if output.status.success() { Ok(&printed[..]) } else { Err(&printed[..]) };
    journal.append(&Message::tool_result(&call, &id, outcome))?;
    Ok(format!("{printed}({})", output.status))
}

fn show(message: &Message) -> Result<()> {
    Ok(writeln!(io::stdout(), "{}: {}", message.kind(), inert(&message.text()))?)
}

/// Stored text must not be able to steer the terminal.
fn inert(text: &str) -> String {
    text.replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t'), "\u{fffd}")
}

/// Tells Backtrail of an event. Whatever becomes of that, the conversation goes on.
fn report(journal: &Journal, mut event: Value) {
    event["version"] = 1.into();
    event["session_id"] = journal.id().as_str().into();
    event["transcript_path"] =
        json!(journal.transcript_path().as_deref().and_then(|it| it.to_str()));
    match run_hook(&event) {
        Ok(answer) => _ = answer["systemMessage"].as_str().inspect(|it| eprintln!("{}", inert(it))),
        Err(error) if error.kind() == ErrorKind::NotFound => {}
        Err(error) => eprintln!("warning: cannot report to Backtrail: {error}"),
    }
}

fn run_hook(event: &Value) -> io::Result<Value> {
    let mut hook = Command::new("backtrail");
    let mut hook =
        hook.args(["hook", "generic"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let sent =
        hook.stdin.take().map_or(Ok(()), |mut input| input.write_all(event.to_string().as_bytes()));
    let answer = hook.wait_with_output()?.stdout;
    sent.map(|()| serde_json::from_slice(&answer).unwrap_or_default())
}
