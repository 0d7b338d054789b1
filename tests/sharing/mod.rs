//! A team around one bare remote. Each member has a home of their own.

mod audit;
mod fetch;
mod purge;
mod push;
mod s3;
mod transport;
mod untrusted;

use std::ops::Deref;
use std::sync::Barrier;
use std::thread;

use backtrail_fs::random_hex;
use backtrail_player::Player;
use backtrail_testkit::{Output, Sandbox, TestRepo, run_with_input};
use serde_json::Value;

use crate::harness::{Project, strings, write_in_a_turn};
use crate::roots::assert_output_fits;

const REF: &str = "refs/backtrail/checkpoints/v1";

/// A bare repository. It dereferences to that, for git.
pub(crate) struct Server(TestRepo);

impl Deref for Server {
    type Target = TestRepo;

    fn deref(&self) -> &TestRepo {
        &self.0
    }
}

impl Server {
    pub(crate) fn empty() -> Self {
        let sandbox = Sandbox::new();
        sandbox.shell(sandbox.root(), "git init -q --bare remote.git").success();
        Self(sandbox.open_repo("remote.git"))
    }

    /// One with a first commit.
    pub(crate) fn new() -> Self {
        let server = Self::empty();
        Project::plain().git(&["push", "-q", server.url(), "main"]);
        server
    }

    pub(crate) fn url(&self) -> &str {
        self.root().to_str().unwrap()
    }

    /// A clone without Backtrail, on a machine of its own.
    pub(crate) fn guest(&self) -> Project {
        self.guest_in(&Sandbox::new())
    }

    fn guest_in(&self, sandbox: &Sandbox) -> Project {
        let clone = format!("git clone -q --no-local {} project", self.url());
        sandbox.shell(&sandbox.home(), &clone).success();
        Project(sandbox.open_repo("home/project"))
    }

    /// A clone that records, and shares only when it is told to.
    pub(crate) fn recorder(&self) -> Project {
        let project = self.guest();
        project.ok(&["enable"]);
        project
    }

    /// A clone that shares whenever it pushes.
    pub(crate) fn member(&self) -> Project {
        let project = self.guest();
        project.ok(&["enable", "--push", "origin"]);
        project
    }

    /// The checkpoints that it has, sorted.
    pub(crate) fn checkpoints(&self) -> Vec<String> {
        let listing = self.try_git(&["ls-tree", "-r", "--name-only", REF]).stdout;
        let roots = listing.lines().filter_map(|path| path.strip_suffix("/metadata.json"));
        roots.map(|folder| folder.replacen('/', "", 1)).filter(|id| !id.contains('/')).collect()
    }

    fn file(&self, id: &str, path: &str) -> String {
        self.git(&["show", &format!("{REF}:{}/{}/{path}", &id[..2], &id[2..])])
    }

    /// Every object that any of its refs leads to.
    pub(crate) fn everything(&self) -> String {
        let objects = "git rev-list --objects --all | cut -d' ' -f1 | git cat-file --batch";
        self.shell(objects).stdout
    }

    /// Changes its checkpoints as another program would, with a script that runs in a checkout.
    fn tamper(&self, script: &str) {
        let work = self.sandbox().init_repo(&format!("work-{}", random_hex::<4>()));
        work.git(&["pull", "-q", self.url(), REF]);
        work.shell(script);
        work.commit_all("Tamper");
        work.git(&["push", "-q", self.url(), &format!("HEAD:{REF}")]);
    }
}

impl Project {
    /// Has an agent write a file, commits it, and returns the checkpoint.
    pub(crate) fn commit_with(&self, agent: &mut Player, path: &str) -> String {
        write_in_a_turn(agent, path, &format!("The text of {path}.\n"));
        self.commit_all(&format!("Add {path}"));
        self.trailers().remove(0)
    }

    /// The same in a session of its own.
    pub(crate) fn work(&self, path: &str) -> String {
        self.commit_with(&mut self.agent(), path)
    }

    /// Has an agent say `secret` wherever a conversation can, and commits.
    fn leak(&self, agent: &mut Player, path: &str, secret: &str) -> String {
        agent.prompt(&format!("Write {path}\n\n---\n\nand log in with {secret}, please")).unwrap();
        agent.write(path, &format!("The text of {path}.\n")).unwrap();
        let spilled = agent.side_file(&format!("tool-results/{path}.txt")).unwrap();
        std::fs::write(spilled, format!("It is {secret}\n")).unwrap();
        agent.finish(&format!("I used {secret} and {secret}.")).unwrap();
        self.commit_all(&format!("Add {path}"));
        self.trailers().remove(0)
    }

    /// Runs `git push`, and waits for what Backtrail does about it.
    pub(crate) fn git_push(&self, args: &[&str]) -> Value {
        let pushed = self.try_git(&[&["push", "-q"], args].concat()).success();
        assert_eq!(pushed.to_string(), "");
        self.settled()
    }

    /// Waits until no worker is sharing, and returns the status.
    fn settled(&self) -> Value {
        loop {
            let status = self.json(&["status"]);
            if status["sharing"]["busy"] != true {
                return status;
            }
        }
    }

    /// Waits for the worker that a hook has started to send what is due.
    fn await_sharing(&self) {
        let is_done = |_| self.settled()["sharing"]["due"] == 0;
        assert!((0..500).any(is_done), "{}", self.screen(&["status"]));
    }

    fn with_value(&self, args: &[&str], value: &str) -> Output {
        let args = [args, &["--value-stdin"]].concat();
        let output = run_with_input(&mut self.command(&args), format!("{value}\n").as_bytes());
        assert_output_fits(&args, &output);
        output
    }

    fn checkpoint_ids(&self) -> Vec<String> {
        sorted(strings(&self.json(&["checkpoints"]), "checkpoint_id"))
    }

    /// Every byte that is kept redacted, the index of lines included.
    fn everything_redacted(&self) -> String {
        self.everything_kept() + &self.shell("cat .git/backtrail/lines/* || true").stdout
    }
}

/// A secret that no rule knows.
fn password() -> String {
    format!("plum\"{}/otter", random_hex::<4>())
}

/// The part of a [`password`] that reads the same however it is escaped.
fn core(password: &str) -> &str {
    &password[5..13]
}

fn sorted(ids: impl IntoIterator<Item = impl ToString>) -> Vec<String> {
    let mut ids: Vec<_> = ids.into_iter().map(|id| id.to_string()).collect();
    ids.sort();
    ids
}

/// Has eight clones commit and then push to `destination` at once, and returns their checkpoints.
fn push_at_once(clone: impl Fn() -> Project + Sync, destination: &str) -> Vec<String> {
    let barrier = Barrier::new(8);
    let push = |project: &Project, id: &str, number: usize| {
        project.git(&["push", "-q", "origin", &format!("HEAD:refs/heads/b{number}")]);
        assert_eq!(project.checkpoint_ids(), [id]);
    };
    let clones: Vec<_> = (0..8).map(|_| clone()).collect();
    let ids: Vec<_> = clones.iter().zip(0..).map(|(it, n)| it.work(&format!("f{n}"))).collect();
    clones.iter().zip(&ids).zip(0..).for_each(|((project, id), number)| push(project, id, number));
    thread::scope(|scope| {
        for project in &clones {
            scope.spawn(|| {
                barrier.wait();
                project.ok(&["push", destination]);
            });
        }
    });
    sorted(ids)
}
