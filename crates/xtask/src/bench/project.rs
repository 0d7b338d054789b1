//! A repository in a sandbox, recorded by the binary that is being measured.

use std::fs::{self, File};
use std::io::{BufRead as _, BufReader};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;
use std::time::Duration;

use backtrail_fs::list_dir;
use backtrail_player::Player;
use backtrail_testkit::{Sandbox, TestRepo, run};
use serde_json::{Value, json};

use super::meter;
use crate::Result;

pub(super) struct Project {
    pub(super) repo: TestRepo,
    binary: PathBuf,
}

/// The path of a project's file by its number. There are 20 in a folder.
pub(super) fn file(number: usize) -> String {
    format!("src/{:02}/{:02}/{number:05}.rs", number / 1000, number / 20 % 50)
}

/// Makes a repository with one commit of so many `files`, and no hooks.
pub(super) fn plain_repo(files: usize) -> TestRepo {
    let repo = Sandbox::new().init_repo("project");
    for number in 0..files {
        let line = |line| format!("const VALUE_{number}_{line}: usize = {};\n", number * line);
        repo.write(file(number), (0..30).map(line).collect::<String>());
    }
    // Git reads again every file that is no older than its index, which would slow the baselines.
    thread::sleep(Duration::from_millis(1100));
    // Straight into a pack, as in a clone. Git's time for one grows with the square of its objects.
    for first in (0..files).step_by(50_000) {
        let folders = (first..files.min(first + 50_000)).step_by(1000);
        let folders: Vec<_> = folders.map(|number| format!("src/{:02}", number / 1000)).collect();
        let add = ["-c", "core.bigFileThreshold=1", "add"].into_iter();
        repo.git(&Vec::from_iter(add.chain(folders.iter().map(String::as_str))));
    }
    repo.commit_all("Start");
    repo
}

/// Compresses a file with `gzip -1`, and returns the length of the result.
pub(super) fn gzip(sandbox: &Sandbox, path: &Path) -> Result<u64> {
    let output = sandbox.path("baseline.gz");
    run_into(sandbox.command(sandbox.root(), "gzip").args(["-1", "-c"]).arg(path), &output)?;
    Ok(fs::metadata(output)?.len())
}

/// Runs a command, which must succeed, with its output going to a file.
pub(super) fn run_into(command: &mut Command, output: &Path) -> Result<()> {
    let status = command.stdout(File::create(output)?).status()?;
    assert!(status.success(), "{:?} ended with {status}", command.get_program());
    Ok(())
}

pub(super) fn count_lines(path: &Path) -> Result<usize> {
    let mut lines = BufReader::new(File::open(path)?).split(b'\n');
    Ok(lines.try_fold(0, |count, line| line.map(|_| count + 1))?)
}

/// The length of all files in a folder and below.
pub(super) fn length_below(path: &Path) -> Result<u64> {
    match path.is_dir() {
        true => list_dir(path)?.iter().map(|path| length_below(path)).sum(),
        false => Ok(fs::metadata(path)?.len()),
    }
}

/// Finds the folder of the corpus that holds what `sessions` has listed.
pub(super) fn lane_of(listed: &Value) -> Result<&Path> {
    let body = Path::new(listed[0]["path"].as_str().ok_or("no session is listed")?);
    Ok(body.ancestors().nth(3).ok_or("the record is in no lane")?)
}

impl Project {
    /// Makes a repository of so many `files`, enables recording, and starts a session.
    pub(super) fn start(binary: &Path, files: usize) -> Result<(Self, Player)> {
        let repo = plain_repo(files);
        // A build during the run must not replace what the hooks call.
        let copy = repo.sandbox().path("bin/backtrail");
        fs::copy(binary, &copy)?;
        let project = Self { repo, binary: copy };
        run(&mut project.backtrail(&["enable", "--agent", "claude-code"])).success();
        let player = project.session()?;
        project.settle()?;
        Ok((project, player))
    }

    /// Starts another session.
    pub(super) fn session(&self) -> Result<Player> {
        let mut player = Player::new(&self.repo.sandbox().env(), self.repo.root())?;
        player.start()?;
        Ok(player)
    }

    /// A path in Backtrail's folder in the repository.
    pub(super) fn state(&self, name: &str) -> PathBuf {
        self.repo.path(".git/backtrail").join(name)
    }

    /// Waits for the workers, and checks that they left nothing for a later command to do.
    pub(super) fn settle(&self) -> Result<()> {
        meter::settle()?;
        assert_eq!(list_dir(&self.state("queue"))?.len(), 0, "jobs are left in the queue");
        Ok(())
    }

    /// Runs a command that reports, and parses its report.
    pub(super) fn report(&self, args: &[&str]) -> Result<Value> {
        self.settle()?;
        Ok(serde_json::from_str(&run(self.backtrail(args).arg("--json")).success().stdout)?)
    }

    /// Checks that no hook or worker has met a problem.
    pub(super) fn check_health(&self) -> Result<()> {
        assert_eq!(self.report(&["status"])?["problems"], json!([]));
        Ok(())
    }

    /// Counts the commits that have a stored checkpoint.
    pub(super) fn linked_commits(&self) -> Result<usize> {
        let log = self.report(&["log"])?;
        let is_linked = |commit: &&Value| {
            commit["checkpoints"][0].is_string() && commit["missing"] == json!([])
        };
        Ok(log.as_array().into_iter().flatten().filter(is_linked).count())
    }

    /// Checks that the checkpoint of HEAD gives back the whole transcript, as redacted.
    pub(super) fn check_checkpoint(&self, transcript: &Path) -> Result<()> {
        self.settle()?;
        let sandbox = self.repo.sandbox();
        let (stored, expected) = (sandbox.path("stored"), sandbox.path("expected"));
        run_into(&mut self.backtrail(&["transcript", "HEAD", "--raw"]), &stored)?;
        run_into(self.backtrail(&["redact"]).arg(transcript), &expected)?;
        assert_eq!(count_lines(&stored)?, count_lines(transcript)?, "the checkpoint lacks lines");
        run(sandbox.command(sandbox.root(), "cmp").arg(stored).arg(expected)).success();
        Ok(())
    }

    pub(super) fn backtrail(&self, args: &[&str]) -> Command {
        let mut command = self.repo.sandbox().command(self.repo.root(), &self.binary);
        command.args(args);
        command
    }
}
