use std::fs;
use std::path::{Path, PathBuf};

use crate::{Output, Sandbox, run};

/// A work tree in a [`Sandbox`], driven with the real git.
#[derive(Clone, Debug)]
pub struct TestRepo {
    sandbox: Sandbox,
    root: PathBuf,
}

impl TestRepo {
    pub(crate) fn new(sandbox: Sandbox, root: PathBuf) -> Self {
        Self { sandbox, root }
    }

    /// The sandbox that holds it.
    pub fn sandbox(&self) -> &Sandbox {
        &self.sandbox
    }

    /// The top of the work tree.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// A path in the work tree.
    pub fn path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.root.join(relative)
    }

    /// Writes a file, and any directories that it needs.
    #[track_caller]
    pub fn write(&self, relative: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().expect("the path is below the root"))
            .and_then(|()| fs::write(&path, content))
            .unwrap_or_else(|error| panic!("cannot write {}: {error}", path.display()));
    }

    /// Reads a text file.
    #[track_caller]
    pub fn read(&self, relative: impl AsRef<Path>) -> String {
        let path = self.path(relative);
        fs::read_to_string(&path)
            .unwrap_or_else(|error| panic!("cannot read {}: {error}", path.display()))
    }

    /// Runs git, which must succeed, and returns its output without the final newline.
    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        self.try_git(args).success().stdout.trim_end_matches('\n').to_owned()
    }

    /// Runs git, which may fail.
    #[track_caller]
    pub fn try_git(&self, args: &[&str]) -> Output {
        run(self.sandbox.command(&self.root, "git").args(args))
    }

    /// Runs a shell script, which must succeed, at the top of the work tree.
    #[track_caller]
    pub fn shell(&self, script: &str) -> Output {
        self.sandbox.shell(&self.root, script).success()
    }

    /// Commits everything in the work tree and returns the commit's id.
    #[track_caller]
    pub fn commit_all(&self, message: &str) -> String {
        self.git(&["add", "--all"]);
        self.git(&["commit", "--quiet", "--allow-empty", "--message", message]);
        self.git(&["rev-parse", "HEAD"])
    }
}
