//! A repository in a sandbox, with Backtrail and a scripted agent.

use std::fs;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;
use std::time::Duration;

use backtrail_fs::{Lock, list_dir, random_hex};
use backtrail_player::Player;
use backtrail_testkit::{Output, Sandbox, TestRepo, run};
use serde_json::Value;

use crate::roots::assert_output_fits;

pub(crate) const BACKTRAIL: &str = env!("CARGO_BIN_EXE_backtrail");

/// A work tree. It dereferences to the plain repository, for files and git.
pub(crate) struct Project(pub(crate) TestRepo);

impl Deref for Project {
    type Target = TestRepo;

    fn deref(&self) -> &TestRepo {
        &self.0
    }
}

impl Project {
    /// A repository in the home, with one commit and without Backtrail.
    pub(crate) fn plain() -> Self {
        Self::plain_in(&Sandbox::new())
    }

    pub(crate) fn plain_in(sandbox: &Sandbox) -> Self {
        let repo = sandbox.init_repo("home/project");
        repo.write("README", "A project.\n");
        repo.commit_all("Start");
        Self(repo)
    }

    /// The same, with Backtrail enabled.
    pub(crate) fn enabled() -> Self {
        let project = Self::plain();
        project.ok(&["enable"]);
        project
    }

    /// Starts a session.
    pub(crate) fn agent(&self) -> Player {
        let mut agent = Player::new(&self.sandbox().env(), self.root()).unwrap();
        agent.start().unwrap();
        agent
    }

    pub(crate) fn command(&self, args: &[&str]) -> Command {
        let mut command = self.sandbox().command(self.root(), BACKTRAIL);
        command.args(args);
        command
    }

    /// Runs Backtrail. Any JSON that it prints must fit its schema.
    #[track_caller]
    pub(crate) fn run(&self, args: &[&str]) -> Output {
        let output = run(&mut self.command(args));
        assert_output_fits(args, &output);
        output
    }

    /// Runs Backtrail, which must succeed, and returns its results.
    #[track_caller]
    pub(crate) fn ok(&self, args: &[&str]) -> String {
        self.run(args).success().stdout
    }

    #[track_caller]
    pub(crate) fn json(&self, args: &[&str]) -> Value {
        serde_json::from_str(&self.ok(&[args, &["--json"]].concat())).unwrap()
    }

    /// All that a command prints, with what differs from run to run replaced.
    pub(crate) fn screen(&self, args: &[&str]) -> String {
        let text = self.run(args).to_string();
        let text = text.replace(&*self.sandbox().root().to_string_lossy(), "$SANDBOX");
        let words = text.split_inclusive(|c: char| !c.is_ascii_alphanumeric());
        let stable = words.map(|piece| {
            let word = piece.trim_end_matches(|c: char| !c.is_ascii_alphanumeric());
            let is_id = word.len() >= 7 && word.bytes().all(|byte| byte.is_ascii_hexdigit());
            if is_id { piece.replace(word, &"#".repeat(word.len())) } else { piece.to_owned() }
        });
        stable.collect()
    }

    /// The records of the sessions that a commit is linked to.
    #[track_caller]
    pub(crate) fn slots(&self, revision: &str) -> Vec<Value> {
        let shown = self.json(&["show", revision]);
        let checkpoints = shown["checkpoints"].as_array().unwrap();
        checkpoints.iter().flat_map(|each| each["sessions"].as_array().unwrap()).cloned().collect()
    }

    /// The ids of the sessions that a commit is linked to, sorted.
    #[track_caller]
    pub(crate) fn linked(&self, revision: &str) -> Vec<String> {
        let mut ids = strings(&self.slots(revision).into(), "session_id");
        ids.sort();
        ids
    }

    pub(crate) fn trailers(&self) -> Vec<String> {
        let format = "--format=%(trailers:key=Backtrail-Checkpoint,valueonly)";
        self.git(&["log", "-1", format]).lines().map(str::to_owned).collect()
    }

    /// A file in the checkpoint of `HEAD`.
    pub(crate) fn stored(&self, path: &str) -> String {
        self.ok(&["status"]);
        let id = &self.trailers()[0];
        let name = format!("refs/backtrail/checkpoints/v1:{}/{}/{path}", &id[..2], &id[2..]);
        self.git(&["--git-dir=.git/backtrail/checkpoints.git", "show", &name])
    }

    pub(crate) fn problem_codes(&self) -> Vec<String> {
        strings(&self.json(&["status"])["problems"], "code")
    }

    pub(crate) fn state(&self, name: &str) -> PathBuf {
        self.path(".git/backtrail").join(name)
    }

    /// Keeps every worker out until the result is dropped, as if they were all killed.
    pub(crate) fn without_workers(&self) -> Lock {
        Lock::acquire(&self.state("worker.lock"), Duration::from_secs(60)).unwrap()
    }

    /// Runs hooks that can queue no job. So they start no worker, and what they stage stays staged.
    pub(crate) fn losing_jobs(&self, hooks: impl FnOnce()) {
        self.shell("cd .git/backtrail; mv queue queue-aside; touch queue");
        hooks();
        self.shell("cd .git/backtrail; rm queue; mv queue-aside queue");
        for problem in list_dir(&self.state("problems")).unwrap() {
            if fs::read_to_string(&problem).unwrap().contains("backtrail/queue") {
                fs::remove_file(problem).unwrap();
            }
        }
    }

    /// Every byte that is kept for good: the corpus, the checkpoints, the queue and the problems.
    pub(crate) fn everything_kept(&self) -> String {
        self.ok(&["status"]);
        let all = ["cat-file", "--batch-all-objects", "--batch"];
        let mut text =
            self.git(&[&["--git-dir=.git/backtrail/checkpoints.git"], &all[..]].concat());
        let corpus = self.sandbox().home().join(".backtrail.noindex");
        for dir in [corpus, self.state("queue"), self.state("problems"), self.state("sessions")] {
            text.extend(files_below(&dir).iter().map(|file| {
                String::from_utf8_lossy(&fs::read(file).unwrap_or_default()).into_owned()
            }));
        }
        text
    }
}

/// Plays one turn that writes one file.
pub(crate) fn write_in_a_turn(agent: &mut Player, path: &str, content: &str) {
    agent.prompt(&format!("Write {path}")).unwrap();
    agent.write(path, content).unwrap();
    agent.finish(&format!("I wrote {path}.")).unwrap();
}

/// Polls for what another process does. Only a hang makes it give up.
#[track_caller]
pub(crate) fn wait_until(mut condition: impl FnMut() -> bool) {
    for _ in 0..6000 {
        if condition() {
            return;
        }
        thread::sleep(Duration::from_millis(20));
    }
    panic!("it never happened");
}

/// One member of each object in a list.
pub(crate) fn strings(list: &Value, key: &str) -> Vec<String> {
    list.as_array().unwrap().iter().map(|item| item[key].as_str().unwrap().to_owned()).collect()
}

/// A token in a vendor's format.
pub(crate) fn fake_token() -> String {
    format!("ghp_{}", random_hex::<18>())
}

pub(crate) fn append(path: &Path, text: impl AsRef<[u8]>) {
    use std::io::Write as _;
    fs::File::options().append(true).open(path).unwrap().write_all(text.as_ref()).unwrap();
}

pub(crate) fn files_below(dir: &Path) -> Vec<PathBuf> {
    let entries = list_dir(dir).unwrap().into_iter();
    entries.flat_map(|path| if path.is_dir() { files_below(&path) } else { vec![path] }).collect()
}
