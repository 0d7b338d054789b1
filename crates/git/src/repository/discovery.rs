//! Finding the work tree that holds a folder.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt as _;
use std::os::unix::fs::MetadataExt as _;
use std::path::{Path, PathBuf};

use backtrail_fs::{Environment, exists, is_own, read_capped};
use bstr::ByteSlice as _;

use super::{Head, Repository, without_newline};
use crate::{Error, Git, ObjectFormat, ObjectId, Result};

const LOCATIONS: [&str; 3] = ["--show-toplevel", "--git-dir", "--git-common-dir"];
const HEAD_QUERY: [&str; 4] = ["HEAD", "--symbolic-full-name", "HEAD", "--"];
const MAX_CONFIG: u64 = 1 << 20;

impl Repository {
    /// Finds the work tree that holds `dir`.
    pub fn discover(env: &Environment, dir: &Path) -> Result<Self> {
        Ok(Self::discover_with_head(env, dir)?.0)
    }

    /// Finds the work tree that holds `dir` and reads its `HEAD`, usually without a process.
    pub fn discover_with_head(env: &Environment, dir: &Path) -> Result<(Self, Head)> {
        Self::find_plain(env, dir).map_or_else(|| Self::ask_git(env, dir), Ok)
    }

    /// Searches upwards as git does, and gives up at anything that could change git's answer.
    fn find_plain(env: &Environment, dir: &Path) -> Option<(Self, Head)> {
        if env.get("GIT_CEILING_DIRECTORIES").is_some() || env.find_program("git").is_none() {
            return None;
        }
        let dir = dir.canonicalize().ok().filter(|dir| dir.is_dir())?;
        // A folder with a `HEAD` may be a git directory itself.
        let is_end = |level: &&Path| [".git", "HEAD"].iter().any(|name| exists(&level.join(name)));
        let top = dir.ancestors().find(is_end)?;
        let (found, head) = Self::at_top(env, top)?;

        let device = |path: &Path| path.metadata().ok().map(|found| found.dev());
        let is_reached = dir.ancestors().take_while(|level| level.starts_with(top));
        let is_reached = is_reached.map(device).collect::<BTreeSet<_>>().len() == 1;
        let is_trusted = [top, &top.join(".git"), &found.git_dir].into_iter().all(is_own);
        let config = read_capped(&found.common_dir.join("config"), MAX_CONFIG).ok()??;
        // Plain settings rule out SHA-256, so a longer id means that the ref is damaged.
        let is_whole =
            found.format == ObjectFormat::Sha1 && found.common_dir.join("objects").is_dir();
        (is_reached && is_trusted && is_whole && is_plain(&config)).then_some((found, head))
    }

    fn ask_git(env: &Environment, dir: &Path) -> Result<(Self, Head)> {
        let rev_parse = || Git::new(env, dir).args(["rev-parse", "--path-format=absolute"]);
        if !dir.is_dir() {
            return Err(Error::NotARepository { path: dir.into() });
        }
        let query = rev_parse().arg("--show-object-format").args(LOCATIONS).args(HEAD_QUERY);
        let output = query.output()?;
        let lines: Vec<_> = output.stdout.split_str("\n").collect();
        let format = match lines[0] {
            b"sha256" => ObjectFormat::Sha256,
            _ => ObjectFormat::Sha1,
        };
        let repository = |locations: [&[u8]; 3]| {
            let [work_tree, git_dir, common_dir] = locations.map(|l| OsStr::from_bytes(l).into());
            Self { env: env.clone(), work_tree, git_dir, common_dir, format }
        };
        if let [_, work_tree, git_dir, common_dir, commit, reference, b"--", b""] = lines[..] {
            let head = Head::new(Some(ObjectId::from_hex(commit)?), reference);
            return Ok((repository([work_tree, git_dir, common_dir]), head));
        }

        // There is no commit yet, no repository, or a newline in a path: ask one thing at a time.
        let locate = |flag| match rev_parse().arg(flag).run() {
            Err(Error::Failed { stderr, .. })
                if stderr.contains("not a git repository") || stderr.contains("in a work tree") =>
            {
                Err(Error::NotARepository { path: dir.into() })
            }
            located => located.map(without_newline),
        };
        let [work_tree, git_dir, common_dir] = LOCATIONS;
        let repository = repository([&locate(work_tree)?, &locate(git_dir)?, &locate(common_dir)?]);
        let head = repository.head()?;
        Ok((repository, head))
    }

    /// Finds the work tree whose top git has said `dir` is, without a process if that is possible.
    ///
    /// A branch that is a loose ref, as after any commit, can simply be read. In every other case
    /// the answer is `None`, and git must be asked.
    pub fn at_top(env: &Environment, dir: &Path) -> Option<(Self, Head)> {
        let line = |path: PathBuf| Some(without_newline(read_capped(&path, 4096).ok()??));
        let git_dir = match line(dir.join(".git")) {
            Some(pointer) => dir.join(OsStr::from_bytes(pointer.strip_prefix(b"gitdir: ")?)),
            None => dir.join(".git"),
        };
        let git_dir = git_dir.canonicalize().ok()?;
        let common_dir = match line(git_dir.join("commondir")) {
            Some(relative) => git_dir.join(OsStr::from_bytes(&relative)).canonicalize().ok()?,
            None => git_dir.clone(),
        };
        let head = line(git_dir.join("HEAD"))?;
        let branch = head.strip_prefix(b"ref: ").filter(|name| name.starts_with(b"refs/heads/"))?;
        let commit = ObjectId::from_hex(&line(common_dir.join(OsStr::from_bytes(branch)))?).ok()?;
        let (work_tree, format) = (dir.to_owned(), commit.format());
        Some((
            Self { env: env.clone(), work_tree, git_dir, common_dir, format },
            Head::new(Some(commit), branch),
        ))
    }
}

/// Whether a repository's own settings surely name no other work tree and no newer format.
///
/// Git takes those from this one file, and follows no include for them.
fn is_plain(config: &[u8]) -> bool {
    config.lines().all(|line| {
        let mut line = line.to_ascii_lowercase();
        line.retain(|byte| !byte.is_ascii_whitespace());
        let may_set = |key: &[u8]| {
            // A key may follow its section's header on the same line.
            line.split_str("]").any(|part| part.starts_with(key))
        };
        matches!(&line[..], b"bare=false" | b"repositoryformatversion=0")
            || !(may_set(b"bare")
                || may_set(b"worktree")
                || may_set(b"repositoryformatversion")
                || line.contains_str("[extensions"))
    })
}
