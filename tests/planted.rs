//! What the tests of `resume` and `fork` share.

use std::fs;
use std::path::PathBuf;

use backtrail_player::Player;
use backtrail_testkit::Sandbox;
use serde_json::{Value, json};

use crate::harness::{Project, files_below, strings, write_in_a_turn};

/// The result of `resume` or `fork`.
pub(crate) struct Planted(pub(crate) Value);

impl Planted {
    pub(crate) fn id(&self) -> &str {
        self.0["session_id"].as_str().unwrap()
    }

    pub(crate) fn path(&self) -> PathBuf {
        self.0["transcript_path"].as_str().unwrap().into()
    }

    pub(crate) fn side_folder(&self) -> PathBuf {
        self.path().with_extension("")
    }

    pub(crate) fn text(&self) -> String {
        fs::read_to_string(self.path()).unwrap()
    }

    pub(crate) fn records(&self) -> Vec<Value> {
        self.text().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    pub(crate) fn notices(&self) -> Vec<String> {
        strings(&self.0["notices"], "code")
    }

    /// The prompts and replies in the agent's file.
    pub(crate) fn talk(&self) -> Vec<String> {
        let records = self.records();
        let contents = records.iter().map(|record| &record["message"]["content"]);
        let texts = contents.filter_map(|content| content.as_str().or(content[0]["text"].as_str()));
        texts.map(str::to_owned).collect()
    }
}

impl Project {
    #[track_caller]
    pub(crate) fn plant(&self, args: &[&str]) -> Planted {
        Planted(self.json(args))
    }

    /// Runs the command that was printed for a session.
    pub(crate) fn go_on(&self, planted: &Planted) -> Player {
        assert_eq!(planted.0["command"], json!(["claude", "--resume", planted.id()]));
        let agent = Player::resume(&self.sandbox().env(), self.root(), planted.id()).unwrap();
        assert_eq!(agent.transcript_path(), planted.path());
        agent
    }

    /// Plays a whole session in which each turn writes one file.
    pub(crate) fn session(&self, files: &[&str]) -> Player {
        let mut agent = self.agent();
        files.iter().for_each(|file| write_in_a_turn(&mut agent, file, &format!("{file}\n")));
        agent.exit().unwrap();
        agent
    }

    pub(crate) fn agent_files(&self) -> Vec<PathBuf> {
        files_below(&self.sandbox().home().join(".claude"))
    }

    /// Lets the agent delete all its sessions, once they are recorded.
    pub(crate) fn clean_up_agent(&self) {
        self.ok(&["status"]);
        fs::remove_dir_all(self.sandbox().home().join(".claude/projects")).unwrap();
    }

    /// Clones it for another user, who gets its checkpoints and nothing else.
    pub(crate) fn on_another_machine(&self) -> Self {
        let sandbox = Sandbox::new();
        let script = format!("git clone --quiet '{}' home/theirs", self.root().display());
        sandbox.shell(sandbox.root(), &script).success();
        let clone = Self(sandbox.open_repo("home/theirs"));
        self.hand_checkpoints_to(&clone);
        clone.ok(&["enable", "--agent", "claude-code"]);
        clone
    }

    /// Shares every checkpoint through a repository of its own.
    pub(crate) fn hand_checkpoints_to(&self, other: &Self) {
        let server = crate::sharing::Server::empty();
        self.ok(&["push", "--all", server.url()]);
        other.ok(&["fetch", server.url()]);
    }

    /// The model calls of a session, then those of its subagents, as `sessions` counts them.
    pub(crate) fn calls_of(&self, id: &str) -> [u64; 2] {
        let sessions = self.json(&["sessions"]);
        calls(sessions.as_array().unwrap().iter().find(|one| one["session_id"] == id).unwrap())
    }

    /// Commits, and checks that the commit is linked to one turn of [`write_in_a_turn`] alone.
    #[track_caller]
    pub(crate) fn assert_commit_has_only(&self, id: &str, file: &str) {
        self.commit_all("Go on");
        let slots = self.slots("HEAD");
        assert_eq!(self.linked("HEAD"), [id]);
        assert_eq!(slots[0]["prompts"], json!([format!("Write {file}")]));
        assert_eq!(calls(&slots[0]), [2, 0]);
        assert_eq!(self.json(&["show"])["checkpoints"][0]["tasks"], json!([]));
        assert_eq!(self.json(&["doctor"]), json!({"problems": []}));
    }
}

pub(crate) fn calls(holder: &Value) -> [u64; 2] {
    let usage = &holder["token_usage"];
    [usage, &usage["subagent_tokens"]].map(|usage| usage["api_call_count"].as_u64().unwrap_or(0))
}

/// Plays a turn of three calls, with a subagent of two that writes `<name>.md`, and output that is
/// spilled into `<name>.txt`.
pub(crate) fn delegate_and_spill(agent: &mut Player, name: &str, output: &str) {
    agent.prompt(&format!("Look into {name}")).unwrap();
    agent.subagent("Take notes", |agent| agent.write(&format!("{name}.md"), output)).unwrap();
    let spilled = agent.side_file(&format!("tool-results/{name}.txt")).unwrap();
    fs::write(&spilled, output).unwrap();
    let result = format!("Output too large.\nSaved to: {}\n", spilled.display());
    agent.tool("Grep", json!({"pattern": name}), &result).unwrap();
    agent.finish(&format!("I looked into {name}.")).unwrap();
}
