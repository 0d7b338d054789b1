//! Runs hooks as the agent does.

use std::fs;
use std::io::{self, ErrorKind, Write as _};
use std::process::Stdio;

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
        let settings: Value = match fs::read(&self.settings) {
            Err(error) if error.kind() == ErrorKind::NotFound => Value::Null,
            bytes => serde_json::from_slice(&bytes?)?,
        };
        let groups = settings["hooks"][event].as_array().into_iter().flatten();
        let hooks = groups.flat_map(|group| group["hooks"].as_array().into_iter().flatten());
        hooks
            .filter_map(|hook| hook["command"].as_str())
            .map(|command| self.run_hook(command, payload))
            .collect()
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
