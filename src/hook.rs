//! The entry of `backtrail hook`, which agents and git call.
//!
//! It cannot fail and never asks anything. What it prints is for the user: an
//! agent gets it in the form that does not reach the model.

use std::ffi::OsString;
use std::io::{self, Write as _};
use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, panic};

use backtrail_fs::Environment;
use backtrail_recorder::{Outcome, agent_hook, git_hook, run_worker};

use crate::ui::Ui;

pub(crate) fn run(env: &Environment, args: &[OsString]) {
    // The recorder keeps its own panics as problems. This catches the rest.
    panic::catch_unwind(|| dispatch(env, args)).ok();
}

fn dispatch(env: &Environment, args: &[OsString]) {
    let dir = env::current_dir().unwrap_or_default();
    let program = env::current_exe().unwrap_or_else(|_| "backtrail".into());
    let word =
        |position: usize| args.get(position).and_then(|arg| arg.to_str()).unwrap_or_default();
    match (word(0), backtrail_agents::by_name(word(0))) {
        (_, Some(agent)) => {
            let words: Vec<_> = (1..args.len()).map(word).collect();
            let outcome = agent_hook(env, &dir, &program, agent, &words, io::stdin().lock());
            if let Some(message) = conclude(env, outcome, &program) {
                writeln!(io::stdout(), "{}", agent.user_message(&message)).ok();
            }
        }
        ("git", _) => {
            let args = args.get(2..).unwrap_or_default();
            let outcome = git_hook(env, &dir, &program, word(1), args, io::stdin().lock());
            if let Some(message) = conclude(env, outcome, &program) {
                Ui::new(env).note(message);
            }
        }
        ("worker", _) => {
            // Leaving the caller's session keeps its signals and time-outs away.
            rustix::process::setsid().ok();
            // The jobs stay queued, and the next command that reads will meet this error itself.
            if let Err(error) = run_worker(env, &dir) {
                Ui::new(env).warn(backtrail_recorder::describe(&error));
            }
        }
        (name, _) => Ui::new(env).warn(format_args!("Backtrail has no hook called `{name}`.")),
    }
}

/// Prints the notes, starts a worker if one is needed, and returns the message for the user.
fn conclude(env: &Environment, outcome: Outcome, program: &Path) -> Option<String> {
    for note in outcome.notes {
        let mut ui = Ui::new(env);
        ui.note(format_args!("Backtrail: {}", ui.with_tilde(&note)));
    }
    if let Some(work_tree) = outcome.start_worker_in {
        // One inherited pipe would keep the caller waiting for as long as the worker runs.
        close_fds::set_fds_cloexec(3, &[]);
        let mut worker = Command::new(program);
        worker.args(["hook", "worker"]).current_dir(work_tree);
        // If it cannot start, the next hook or reading command does its work.
        worker.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok();
    }
    outcome.message
}
