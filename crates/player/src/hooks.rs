//! Runs hooks as the agent does.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, ErrorKind, Write as _};
use std::path::Path;
use std::process::Stdio;
use std::thread;

use serde_json::{Value, json};

use crate::{Player, merged};

impl Player {
    /// Sends an event with these further `fields` to its hooks, and returns what they printed.
    ///
    /// A hook that does not exit 0 is an error, since it could have blocked the agent.
    pub fn hook(&self, event: &str, fields: Value) -> io::Result<String> {
        let common = json!({
            "session_id": self.session_id,
            "transcript_path": self.main_transcript,
            "cwd": self.cwd,
            "prompt_id": self.prompt_id,
            "hook_event_name": event,
        });
        self.send(event, merged(common, fields).to_string().as_bytes())
    }

    /// Like [`Player::hook`], with any bytes as the payload.
    pub fn send(&self, event: &str, payload: &[u8]) -> io::Result<String> {
        // The agent runs the hooks of every level at once, and an identical command only once.
        let mut commands = commands_in(&self.user_settings, event)?;
        commands.extend(commands_in(&self.settings, event)?);
        let mut seen = BTreeSet::new();
        commands.retain(|command| seen.insert(command.clone()));
        let Some((last, others)) = commands.split_last() else { return Ok(String::new()) };
        thread::scope(|scope| {
            let others: Vec<_> = others
                .iter()
                .map(|command| scope.spawn(|| self.run_hook(command, payload)))
                .collect();
            let last = self.run_hook(last, payload);
            let others = others.into_iter().map(|hook| hook.join().expect("a hook does not panic"));
            others.chain([last]).collect()
        })
    }

    fn run_hook(&self, command: &str, payload: &[u8]) -> io::Result<String> {
        let mut shell = self.sh(command);
        shell.env("CLAUDE_PROJECT_DIR", &self.project);
        let mut child =
            shell.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        // A hook need not read its input.
        child.stdin.take().expect("stdin is piped").write_all(payload).ok();
        let output = child.wait_with_output()?;
        if !output.status.success() {
            let stderr = String::from_utf8_lossy(&output.stderr);
            return Err(io::Error::other(format!("a hook ended with {}: {stderr}", output.status)));
        }
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }
}

fn commands_in(settings: &Path, event: &str) -> io::Result<Vec<String>> {
    let settings: Value = match fs::read(settings) {
        Err(error) if error.kind() == ErrorKind::NotFound => Value::Null,
        bytes => serde_json::from_slice(&bytes?)?,
    };
    let groups = settings["hooks"][event].as_array().into_iter().flatten();
    let hooks = groups.flat_map(|group| group["hooks"].as_array().into_iter().flatten());
    Ok(hooks.filter_map(|hook| hook["command"].as_str()).map(str::to_owned).collect())
}
