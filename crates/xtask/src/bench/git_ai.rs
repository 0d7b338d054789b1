//! A repository in a sandbox, recorded by git-ai and its daemon.
//!
//! It gets the settings that its installer would write. That is not run, since it would also look
//! for the machine's editors and agents.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use backtrail_player::Player;
use backtrail_testkit::{TestRepo, run};
use serde_json::{Value, json};

use super::peers;
use super::project::plain_repo;
use crate::Result;

const PATIENCE: Duration = Duration::from_secs(60);
/// Its daemon also works in between, which must not count against the next measurement.
const REST: Duration = Duration::from_millis(200);

/// While this lives, [`super::meter`] cannot be used: it would wait for the daemon.
pub(super) struct GitAi {
    pub(super) repo: TestRepo,
    binary: PathBuf,
    player: Player,
    daemon: Child,
}

impl GitAi {
    /// Makes a repository of so many `files`, and starts the daemon and a session.
    pub(super) fn start(binary: &Path, files: usize) -> Result<Self> {
        let repo = plain_repo(files);
        let (sandbox, home) = (repo.sandbox(), repo.sandbox().home());
        // By any other name it stands in for git.
        let (given, binary) = (binary, sandbox.path("bin/git-ai"));
        std::os::unix::fs::symlink(given, &binary)?;
        let hook =
            json!({"type": "command", "command": "git-ai checkpoint claude --hook-input stdin"});
        let hooks = json!([{"matcher": "*", "hooks": [hook]}]);
        let settings = json!({"hooks": {"PreToolUse": hooks, "PostToolUse": hooks}});
        fs::create_dir(home.join(".claude"))?;
        fs::write(home.join(".claude/settings.json"), settings.to_string())?;

        let mut player = Player::new(&sandbox.env(), repo.root())?;
        player.prompt("Change some files.")?;
        let mut daemon = peers::command(sandbox, &binary)?;
        daemon.args(["bg", "run"]).stdout(Stdio::null()).stderr(Stdio::null());
        let peer = Self { daemon: daemon.spawn()?, binary, player, repo };
        let socket = home.join(".git-ai/internal/daemon/trace2.sock");
        wait_for("its daemon", || socket.exists())?;
        let target = format!("af_unix:stream:{}", socket.display());
        peer.repo.git(&["config", "--global", "trace2.eventTarget", &target]);
        peer.repo.git(&["config", "--global", "trace2.eventNesting", "0"]);
        Ok(peer)
    }

    /// Has the agent write a file.
    pub(super) fn write(&mut self, path: &str, content: &str) -> Result<()> {
        let input = json!({"file_path": self.repo.path(path), "content": content});
        self.use_tool("Write", &input, |player| player.write(path, content)).map(drop)
    }

    /// Has a shell command of the agent's write files, and returns how long each hook took.
    pub(super) fn shell(&mut self, paths: &[String], content: &str) -> Result<[Duration; 2]> {
        let paths: Vec<_> = paths.iter().map(|path| self.repo.path(path)).collect();
        let write = |_: &mut Player| paths.iter().try_for_each(|path| fs::write(path, content));
        self.use_tool("Bash", &json!({"command": "make"}), write)
    }

    fn use_tool(
        &mut self,
        name: &str,
        input: &Value,
        work: impl FnOnce(&mut Player) -> std::io::Result<()>,
    ) -> Result<[Duration; 2]> {
        let id = backtrail_fs::random_hex::<8>();
        let call = json!({"tool_name": name, "tool_input": input, "tool_use_id": id});
        let time = |player: &Player, event| -> Result<Duration> {
            let start = Instant::now();
            player.hook(event, call.clone())?;
            let time = start.elapsed();
            thread::sleep(REST);
            Ok(time)
        };
        let before = time(&self.player, "PreToolUse")?;
        work(&mut self.player)?;
        Ok([before, time(&self.player, "PostToolUse")?])
    }

    /// Commits a file of the agent's, and returns how long git took. The daemon must then link it.
    pub(super) fn commit(&self, path: &str) -> Result<Duration> {
        self.repo.git(&["add", "--all"]);
        thread::sleep(REST);
        let start = Instant::now();
        self.repo.git(&["commit", "--quiet", "--message=Change"]);
        let time = start.elapsed();
        let mut note = self.repo.sandbox().command(self.repo.root(), "git");
        note.args(["notes", "--ref=ai", "show"]);
        wait_for("its note", || run(&mut note).stdout.contains(path))?;
        Ok(time)
    }

    pub(super) fn command(&self, args: &[&str]) -> Result<Command> {
        let mut command = peers::command(self.repo.sandbox(), &self.binary)?;
        command.args(args).current_dir(self.repo.root());
        Ok(command)
    }
}

impl Drop for GitAi {
    fn drop(&mut self) {
        self.daemon.kill().and_then(|()| self.daemon.wait()).ok();
    }
}

fn wait_for(what: &str, mut has_come: impl FnMut() -> bool) -> Result<()> {
    let start = Instant::now();
    while !has_come() {
        if start.elapsed() > PATIENCE {
            return Err(format!("git-ai did not bring {what} in time").into());
        }
        thread::sleep(Duration::from_millis(50));
    }
    Ok(())
}
