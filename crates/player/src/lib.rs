//! Plays scripted Claude Code sessions through the installed hooks.
//!
//! This crate is internal to Backtrail and makes no promise of stability.
//!
//! A [`Player`] stands in for the agent in the demo, the tests and the
//! benchmark. It really changes files and runs commands, writes a transcript in
//! the agent's format, and runs whatever hooks the user's and the project's
//! settings name. It knows nothing of Backtrail.

mod hooks;
mod transcript;

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use backtrail_fs::{Environment, random_hex};
use serde_json::{Value, json};

use crate::transcript::{Transcript, new_uuid};

/// The model that a played session names.
pub const MODEL: &str = "scripted-model";

/// One session in one project.
#[derive(Debug)]
pub struct Player {
    env: Environment,
    project: PathBuf,
    cwd: PathBuf,
    user_settings: PathBuf,
    settings: PathBuf,
    session_id: String,
    prompt_id: Option<String>,
    main_transcript: PathBuf,
    /// The transcript being written, which is a subagent's while one runs.
    transcript: Transcript,
}

impl Player {
    /// Prepares a session in `project`, for the user whose `HOME` or `CLAUDE_CONFIG_DIR` is in `env`.
    pub fn new(env: &Environment, project: &Path) -> io::Result<Self> {
        Self::with_id(env, project, new_uuid())
    }

    /// Goes on with a session whose transcript is filed under `project`, as `--resume` does.
    pub fn resume(env: &Environment, project: &Path, session_id: &str) -> io::Result<Self> {
        let mut player = Self::with_id(env, project, session_id.to_owned())?;
        player.transcript.go_on()?;
        player.hook("SessionStart", json!({"source": "resume"}))?;
        Ok(player)
    }

    fn with_id(env: &Environment, project: &Path, session_id: String) -> io::Result<Self> {
        let config = env.get("CLAUDE_CONFIG_DIR").map(PathBuf::from);
        let config = config.or_else(|| Some(env.home()?.join(".claude")));
        let config = config.ok_or_else(|| io::Error::other("HOME is not set"))?;
        let folder = project.to_string_lossy().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        let path = config.join("projects").join(folder).join(format!("{session_id}.jsonl"));
        Ok(Self {
            env: env.clone(),
            project: project.to_owned(),
            cwd: project.to_owned(),
            user_settings: config.join("settings.json"),
            settings: project.join(".claude/settings.local.json"),
            prompt_id: None,
            transcript: Transcript::new(
                path.clone(),
                json!({"sessionId": session_id, "cwd": project}),
            ),
            main_transcript: path,
            session_id,
        })
    }

    /// Takes the hooks from another project, as the agent does in a subfolder or a linked work tree.
    pub fn with_settings_of(mut self, project: &Path) -> Self {
        self.settings = project.join(".claude/settings.local.json");
        self
    }

    /// The session's id.
    pub fn session_id(&self) -> &str {
        &self.session_id
    }

    /// Where the session's transcript is.
    pub fn transcript_path(&self) -> &Path {
        &self.main_transcript
    }

    /// Moves to another folder, as after a `cd`.
    pub fn change_dir(&mut self, dir: &Path) {
        dir.clone_into(&mut self.cwd);
    }

    /// Starts the session, and returns what the hooks printed.
    pub fn start(&mut self) -> io::Result<String> {
        self.hook("SessionStart", json!({"source": "startup"}))
    }

    /// Begins a turn.
    pub fn prompt(&mut self, text: &str) -> io::Result<()> {
        self.prompt_id = Some(new_uuid());
        self.hook("UserPromptSubmit", json!({"prompt": text}))?;
        self.transcript.user(json!(text), json!({"promptId": self.prompt_id}))
    }

    /// Writes a reply, without ending the turn.
    pub fn say(&mut self, text: &str) -> io::Result<()> {
        self.transcript.assistant(json!({"type": "text", "text": text}), "end_turn")
    }

    /// Writes the last reply and ends the turn.
    pub fn finish(&mut self, reply: &str) -> io::Result<()> {
        self.say(reply)?;
        self.stop(reply)
    }

    /// Announces the end of the turn, whether or not its reply has been written.
    pub fn stop(&mut self, reply: &str) -> io::Result<()> {
        let window = json!({"context_window_size": 200_000});
        self.hook("Stop", json!({"last_assistant_message": reply, "context_window": window}))
            .map(drop)
    }

    /// Ends the session.
    pub fn exit(&mut self) -> io::Result<()> {
        self.hook("SessionEnd", json!({"reason": "other"})).map(drop)
    }

    /// Reads a file with the agent's tool.
    pub fn read(&mut self, path: &str) -> io::Result<()> {
        let path = self.cwd.join(path);
        self.tool("Read", json!({"file_path": path}), &fs::read_to_string(&path)?)
    }

    /// Writes a file with the agent's tool.
    pub fn write(&mut self, path: &str, content: &str) -> io::Result<()> {
        let path = self.cwd.join(path);
        fs::create_dir_all(path.parent().unwrap_or(&self.cwd))?;
        fs::write(&path, content)?;
        self.tool("Write", json!({"file_path": path, "content": content}), "File written.")
    }

    /// Runs a shell command with the agent's tool.
    pub fn shell(&mut self, command: &str) -> io::Result<Output> {
        let input = json!({"command": command});
        let id = self.call("Bash", &input)?;
        self.hook(
            "PreToolUse",
            json!({"tool_name": "Bash", "tool_input": input, "tool_use_id": id}),
        )?;
        let mut shell = self.sh(command);
        let output =
            shell.env("CLAUDE_CODE_SESSION_ID", &self.session_id).stdin(Stdio::null()).output()?;
        let printed =
            String::from_utf8_lossy(&[&output.stdout[..], &output.stderr].concat()).into_owned();
        self.result(&id, &printed, !output.status.success(), json!({}))?;
        Ok(output)
    }

    /// Records a call of any tool, and its result.
    pub fn tool(&mut self, name: &str, input: Value, result: &str) -> io::Result<()> {
        let id = self.call(name, &input)?;
        self.result(&id, result, false, json!({}))
    }

    /// Runs a subagent, which does `work` and then reports.
    pub fn subagent(
        &mut self,
        task: &str,
        work: impl FnOnce(&mut Self) -> io::Result<()>,
    ) -> io::Result<()> {
        const REPORT: &str = "The task is done.";
        let kind = "general-purpose";
        let call = self
            .call("Agent", &json!({"description": task, "prompt": task, "subagent_type": kind}))?;
        let agent_id = format!("a{}", random_hex::<8>());
        let path = self.side_file(&format!("subagents/agent-{agent_id}.jsonl"))?;
        let meta = json!({"agentType": kind, "description": task, "toolUseId": call});
        fs::write(path.with_extension("meta.json"), meta.to_string())?;

        let stamp = json!({"sessionId": self.session_id, "agentId": agent_id, "isSidechain": true});
        let parent = std::mem::replace(&mut self.transcript, Transcript::new(path.clone(), stamp));
        self.transcript.user(json!(task), json!({}))?;
        work(self)?;
        self.say(REPORT)?;
        self.transcript = parent;
        let fields = json!({
            "agent_id": agent_id,
            "agent_type": kind,
            "agent_transcript_path": path,
            "last_assistant_message": REPORT,
        });
        self.hook("SubagentStop", fields)?;
        self.result(
            &call,
            REPORT,
            false,
            json!({"toolUseResult": {"status": "completed", "agentId": agent_id}}),
        )
    }

    /// Makes room for a file beside the transcript, such as `tool-results/a.txt`.
    pub fn side_file(&self, name: &str) -> io::Result<PathBuf> {
        let path = self.main_transcript.with_extension("").join(name);
        fs::create_dir_all(path.parent().expect("it is below the session's folder"))?;
        Ok(path)
    }

    fn call(&mut self, name: &str, input: &Value) -> io::Result<String> {
        let id = format!("toolu_{}", random_hex::<12>());
        self.transcript.assistant(
            json!({"type": "tool_use", "id": id, "name": name, "input": input}),
            "tool_use",
        )?;
        Ok(id)
    }

    fn result(&mut self, id: &str, text: &str, is_error: bool, fields: Value) -> io::Result<()> {
        let block = json!({"type": "tool_result", "tool_use_id": id, "content": text, "is_error": is_error});
        self.transcript.user(json!([block]), fields)
    }

    fn sh(&self, script: &str) -> Command {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", script]).current_dir(&self.cwd).env_clear().envs(self.env.iter());
        command
    }
}

/// Joins the members of two JSON objects.
fn merged(mut object: Value, more: Value) -> Value {
    if let (Value::Object(object), Value::Object(more)) = (&mut object, more) {
        object.extend(more);
    }
    object
}
