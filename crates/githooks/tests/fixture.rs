//! A repository with a shell script in the place of the binary.

#![allow(clippy::unwrap_used, reason = "this is test code")]

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt as _;
use std::path::{Path, PathBuf};

use backtrail_git::Repository;
use backtrail_githooks::{self as githooks, Inspection, Launcher, Leftover, Obstacle, Options};
use backtrail_testkit::{Output, Sandbox, TestRepo, run};

pub(crate) const ONE_COMMIT: [&str; 3] = ["prepare-commit-msg", "commit-msg", "post-commit"];

/// Logs each call, and adds a trailer to a message that lacks it.
const STAND_IN: &str = r#"#!/bin/sh
hook=$3
shift 3
echo "$hook" >>"$HOME/calls"
printf '[%s]' "$@" >"$HOME/$hook.args"
case $hook in
*commit-msg) grep -q '^Ours: 1' "$1" || printf '\nOurs: 1\n' >>"$1" ;;
post-rewrite | pre-push) cat >"$HOME/$hook.stdin" ;;
esac
"#;

pub(crate) struct Fixture {
    pub(crate) repo: TestRepo,
    pub(crate) binary: PathBuf,
}

impl Fixture {
    pub(crate) fn new(sandbox: &Sandbox, name: &str) -> Self {
        let repo = sandbox.init_repo(name);
        repo.commit_all("first");
        let binary = sandbox.path("it's $here/backtrail");
        write_executable(&binary, STAND_IN);
        Self { repo, binary }
    }

    /// Adds a linked work tree whose name is hard on a shell.
    pub(crate) fn linked(&self) -> Self {
        let name = "linked 'tree' $x";
        self.repo.git(&["worktree", "add", "--quiet", "--detach", &format!("../{name}")]);
        self.take("calls");
        Self { repo: self.repo.sandbox().open_repo(name), binary: self.binary.clone() }
    }

    pub(crate) fn repository(&self) -> Repository {
        Repository::discover(&self.repo.sandbox().env(), self.repo.root()).unwrap()
    }

    pub(crate) fn state_dir(&self) -> PathBuf {
        self.repository().common_dir().join("backtrail")
    }

    pub(crate) fn try_install(&self, options: &Options) -> githooks::Result<Inspection> {
        let state_dir = self.state_dir();
        let launcher = Launcher::new(&self.binary, state_dir.join("missing"))?;
        githooks::install(&self.repository(), &state_dir, &launcher, options)
    }

    /// Installs, and checks that every hook will run and that a second time changes nothing.
    #[track_caller]
    pub(crate) fn install(&self) -> Inspection {
        let inspection = self.try_install(&Options::default()).unwrap();
        assert_eq!(inspection.obstacles().collect::<Vec<_>>(), []);
        let installed = self.files();
        assert_eq!(self.try_install(&Options::default()).unwrap(), inspection);
        assert_eq!(self.files(), installed);
        inspection
    }

    pub(crate) fn uninstall(&self) -> Vec<Leftover> {
        githooks::uninstall(&self.repository(), &self.state_dir()).unwrap()
    }

    pub(crate) fn obstacles(&self) -> Vec<(&'static str, Obstacle)> {
        let inspection = githooks::inspect(&self.repository(), &self.state_dir()).unwrap();
        inspection.obstacles().map(|(hook, obstacle)| (hook.name(), obstacle.clone())).collect()
    }

    pub(crate) fn hook(&self, path: &str, script: &str) {
        write_executable(&self.repo.path(path), script);
    }

    pub(crate) fn try_commit(&self, message: &str) -> Output {
        // A hook that goes on in the background holds the third pipe open until it ends.
        let script = r#"git commit --quiet --allow-empty -m "$0" 3>&1"#;
        run(self.repo.sandbox().command(self.repo.root(), "sh").args(["-c", script, message]))
    }

    /// Commits, and returns the hooks that reached the binary.
    #[track_caller]
    pub(crate) fn commit(&self) -> Vec<String> {
        self.take("calls");
        self.try_commit("subject").success();
        self.take("calls").lines().map(str::to_owned).collect()
    }

    /// Reads and removes a log in the home.
    pub(crate) fn take(&self, log: &str) -> String {
        let path = self.repo.sandbox().home().join(log);
        let text = fs::read_to_string(&path).unwrap_or_default();
        fs::remove_file(path).ok();
        text
    }

    pub(crate) fn status(&self) -> String {
        self.repo.git(&["status", "--porcelain", "--untracked-files=all"])
    }

    /// Everything in the sandbox that installing could change.
    pub(crate) fn files(&self) -> BTreeMap<PathBuf, String> {
        let mut files = BTreeMap::new();
        describe(self.repo.sandbox().root(), &mut files);
        files
    }

    #[track_caller]
    pub(crate) fn assert_uninstall_restores(&self, before: &BTreeMap<PathBuf, String>) {
        assert_eq!(self.uninstall(), []);
        let after = self.files();
        let differing =
            before.keys().chain(after.keys()).filter(|p| before.get(*p) != after.get(*p));
        let differences: Vec<_> = differing.map(|p| (p, before.get(p), after.get(p))).collect();
        assert_eq!(differences, []);
    }
}

/// Writes through a child, since a file that a forking thread holds open cannot be run.
pub(crate) fn write_executable(path: &Path, script: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let mut command = std::process::Command::new("/bin/sh");
    command.env_clear().env("PATH", "/usr/bin:/bin");
    command.args(["-c", r#"rm -f "$0" && cat >"$0" && chmod 755 "$0""#]).arg(path);
    backtrail_testkit::run_with_input(&mut command, script.as_bytes()).success();
}

fn describe(dir: &Path, files: &mut BTreeMap<PathBuf, String>) {
    for path in backtrail_fs::list_dir(dir).unwrap() {
        let name = path.file_name().unwrap().to_string_lossy();
        let is_ours_to_keep = ["hooks", "info", "config"].iter().any(|it| name.starts_with(it));
        if dir.ends_with(".git") && !is_ours_to_keep || name == "home" || name.ends_with("checksum")
        {
            continue;
        }
        let metadata = path.symlink_metadata().unwrap();
        let content = if metadata.is_dir() {
            describe(&path, files);
            String::new()
        } else if let Ok(target) = path.read_link() {
            format!("-> {}", target.display())
        } else {
            fs::read(&path).unwrap().escape_ascii().to_string()
        };
        files.insert(path, format!("{:o} {content}", metadata.permissions().mode()));
    }
}
