use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use backtrail_fs::Environment;
use tempfile::TempDir;

use crate::{Output, TestRepo, run};

const GIT_CONFIG: &str = "\
[user]
\tname = Test User
\temail = test@example.com
[init]
\tdefaultBranch = main
[gc]
\tauto = 0
[maintenance]
\tauto = false
";

/// A temporary directory with a home and an environment of its own.
///
/// It lies in the system's temporary directory, outside every work tree, and
/// is removed when its last clone is dropped.
#[derive(Clone, Debug)]
pub struct Sandbox {
    _dir: Arc<TempDir>,
    root: PathBuf,
    env: Environment,
}

impl Sandbox {
    /// Makes a sandbox whose `PATH` holds its own `bin`, git and the system's tools.
    #[expect(clippy::new_without_default, reason = "it creates files")]
    pub fn new() -> Self {
        Self::inside(TempDir::with_prefix("backtrail-test-").expect("a temporary directory"))
    }

    /// Makes one at `root`, which must not exist yet.
    pub fn at(root: &Path) -> Self {
        let (parent, name) = root.parent().zip(root.file_name()).expect("it is in a folder");
        let dir = tempfile::Builder::new().prefix(name).rand_bytes(0).tempdir_in(parent);
        Self::inside(dir.expect("nothing is there yet"))
    }

    fn inside(dir: TempDir) -> Self {
        let root = dir.path().canonicalize().expect("the directory exists");
        let (home, bin) = (root.join("home"), root.join("bin"));
        for dir in [&home, &bin] {
            fs::create_dir(dir).expect("the sandbox is writable");
        }
        fs::write(home.join(".gitconfig"), GIT_CONFIG).expect("the sandbox is writable");

        // Git's directory may hold the developer's agents, so only git itself is linked.
        let git = Environment::current().find_program("git").expect("git is installed");
        std::os::unix::fs::symlink(git, bin.join("git")).expect("the sandbox is writable");
        let env = Environment::from_iter([
            ("GIT_CONFIG_NOSYSTEM", "1"),
            ("GIT_AUTHOR_DATE", "2026-01-02T03:04:05Z"),
            ("GIT_COMMITTER_DATE", "2026-01-02T03:04:05Z"),
            ("LANG", "C.UTF-8"),
            ("TZ", "UTC"),
        ])
        .with("HOME", home)
        .with("BACKTRAIL_SYSTEM_ROOT", root.join("system"))
        .with("PATH", format!("{}:/usr/bin:/bin", bin.display()));
        Self { _dir: Arc::new(dir), root, env }
    }

    /// The directory that holds everything.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// A path below the root.
    pub fn path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.root.join(relative)
    }

    /// The throw-away home.
    pub fn home(&self) -> PathBuf {
        self.path("home")
    }

    /// The environment to hand to the code under test.
    pub fn env(&self) -> Environment {
        self.env.clone()
    }

    /// The same sandbox with one variable set.
    pub fn with_var(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.env = self.env.with(name, value.as_ref());
        self
    }

    /// Prepares a command that runs in `dir` with only the sandbox's environment.
    pub fn command(&self, dir: &Path, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(dir).env_clear().envs(self.env.iter());
        command
    }

    /// Runs a shell script in `dir`, stopping at its first failing command.
    #[track_caller]
    pub fn shell(&self, dir: &Path, script: &str) -> Output {
        run(self.command(dir, "sh").args(["-ec", script]))
    }

    /// Makes a repository with no commits, below the root.
    #[track_caller]
    pub fn init_repo(&self, name: &str) -> TestRepo {
        run(self.command(&self.root, "git").args(["init", "--quiet", name])).success();
        self.open_repo(name)
    }

    /// Wraps a work tree that the test has made below the root, such as a clone.
    pub fn open_repo(&self, name: &str) -> TestRepo {
        TestRepo::new(self.clone(), self.path(name))
    }
}
