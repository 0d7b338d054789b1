mod discovery;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt as _;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use backtrail_fs::Environment;
use bstr::{BString, ByteSlice as _};

use crate::diff::parse_raw;
use crate::{Change, Git, ObjectFormat, ObjectId, ObjectReader, Result};

/// Where `HEAD` points.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Head {
    /// The commit, unless the branch has none yet.
    pub commit: Option<ObjectId>,
    /// The branch's short name, unless `HEAD` is detached.
    pub branch: Option<String>,
}

impl Head {
    fn new(commit: Option<ObjectId>, reference: &[u8]) -> Self {
        let branch = reference.trim_ascii().strip_prefix(b"refs/heads/");
        Self { commit, branch: branch.map(|name| name.to_str_lossy().into_owned()) }
    }
}

/// One work tree of the user's repository. Nothing here writes to it.
#[derive(Clone, Debug)]
pub struct Repository {
    env: Environment,
    work_tree: PathBuf,
    git_dir: PathBuf,
    common_dir: PathBuf,
    format: ObjectFormat,
}

impl Repository {
    /// Whether git, which is running a hook, was told to use another repository than this one.
    pub fn is_overridden(&self) -> bool {
        let named = self.env.get("GIT_DIR").map(|dir| self.work_tree.join(dir).canonicalize());
        named.is_some_and(|named| named.ok().as_ref() != Some(&self.git_dir))
    }

    /// The environment that it was found with.
    pub fn env(&self) -> &Environment {
        &self.env
    }

    /// The top of the work tree.
    pub fn work_tree(&self) -> &Path {
        &self.work_tree
    }

    /// This work tree's git directory, which holds its `HEAD` and index.
    pub fn git_dir(&self) -> &Path {
        &self.git_dir
    }

    /// The git directory that all work trees share.
    pub fn common_dir(&self) -> &Path {
        &self.common_dir
    }

    /// Git's internal name for this work tree, which survives moving it. The main one's is empty.
    pub fn work_tree_name(&self) -> &OsStr {
        let linked = self.git_dir != self.common_dir;
        self.git_dir.file_name().filter(|_| linked).unwrap_or_default()
    }

    /// The hash function of its objects.
    pub fn object_format(&self) -> ObjectFormat {
        self.format
    }

    /// Prepares a run of git at the top of the work tree.
    pub fn git(&self) -> Git {
        Git::new(&self.env, &self.work_tree)
    }

    /// Prepares to read objects.
    pub fn objects(&self) -> ObjectReader {
        ObjectReader::new(self.git())
    }

    /// Like [`Repository::objects`], but what a partial clone lacks is missing and not fetched.
    pub fn local_objects(&self) -> ObjectReader {
        ObjectReader::local(self.git())
    }

    /// Lists the clone's work trees, the main one first. It starts no process if this is the only one.
    pub fn work_trees(&self) -> Result<Vec<PathBuf>> {
        if !self.common_dir.join("worktrees").is_dir() {
            return Ok(vec![self.work_tree.clone()]);
        }
        let listing = self.git().args(["worktree", "list", "--porcelain", "-z"]).run()?;
        let entries = listing.split_str("\0\0").filter(|entry| !entry.ends_with(b"\0bare"));
        let paths =
            entries.filter_map(|entry| entry.strip_prefix(b"worktree ")?.split_str("\0").next());
        Ok(paths.map(|path| OsStr::from_bytes(path).into()).collect())
    }

    /// When `git worktree add` made this work tree, unless it is the main one.
    pub fn added_at(&self) -> Option<SystemTime> {
        self.git_dir.join("commondir").metadata().ok()?.modified().ok()
    }

    /// Reads where `HEAD` points now.
    pub fn head(&self) -> Result<Head> {
        let reference = self.git().args(["symbolic-ref", "--quiet", "HEAD"]).run_optional()?;
        Ok(Head::new(self.resolve_commit("HEAD")?, &reference.unwrap_or_default()))
    }

    /// Finds the commit that a revision names, if it names one.
    pub fn resolve_commit(&self, revision: &str) -> Result<Option<ObjectId>> {
        let verify = |revision: &str| {
            let args = ["rev-parse", "--verify", "--quiet", "--end-of-options", revision];
            let id = self.git().args(args).run_optional()?;
            id.map(|id| ObjectId::from_hex(id.trim_ascii())).transpose()
        };
        // A suffix would become part of the pattern in `:/text`.
        if revision.starts_with(":/") {
            return verify(revision);
        }
        verify(&format!("{revision}^{{commit}}"))
    }

    /// Reads a setting of git's.
    pub fn config(&self, key: &str) -> Result<Option<BString>> {
        let value = self.git().args(["config", "--get", key]).run_optional()?;
        Ok(value.map(|value| without_newline(value).into()))
    }

    /// Whether it is a partial clone, which may lack objects that its refs lead to.
    pub fn is_partial(&self) -> Result<bool> {
        let keys = r"^(extensions\.partialclone|remote\..*\.promisor)$";
        Ok(self.git().args(["config", "--get-regexp", keys]).run_optional()?.is_some())
    }

    /// Who the user is to git, as `Name <address>`, if they have said.
    pub fn identity(&self) -> Option<BString> {
        let args = ["-c", "user.useConfigOnly=true", "var", "GIT_COMMITTER_IDENT"];
        let signature = self.git().args(args).run().ok()?;
        Some(signature[..=signature.rfind_byte(b'>')?].into())
    }

    /// Finds where git keeps one of its own paths, such as `hooks` or `info/exclude`.
    pub fn git_path(&self, name: &str) -> Result<PathBuf> {
        let args = ["rev-parse", "--path-format=absolute", "--git-path", name];
        Ok(OsStr::from_bytes(&without_newline(self.git().args(args).run()?)).into())
    }

    /// Lists what the next commit would change, against `base`.
    ///
    /// In a hook this reads the index that git is committing, which is a
    /// temporary one for `commit -a` and for a commit of named paths.
    pub fn staged_changes(&self, base: Option<ObjectId>) -> Result<Vec<Change>> {
        let mut git = self.git();
        if let Some(index) = self.env.get("GIT_INDEX_FILE") {
            git = git.env("GIT_INDEX_FILE", index);
        }
        let base = base.unwrap_or_else(|| self.format.empty_tree()).to_string();
        let args = ["diff-index", "--cached", "--raw", "-z", "--no-renames"];
        parse_raw(&git.args(args).args(["--ita-invisible-in-index", &base, "--"]).run()?)
    }
}

fn without_newline(mut output: Vec<u8>) -> Vec<u8> {
    output.pop_if(|byte| *byte == b'\n');
    output
}
