//! Fetching into a private repository and pushing from it, as the user would.
//!
//! Git runs in the private repository, so the user's gains no object or ref. It sees the user's own
//! settings there. Those of the clone that say how to reach a server are handed over in the
//! environment, where no other user can read a token among them.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt as _;
use std::time::Duration;

use backtrail_fs::{Lock, remove_file, write_cache};
use bstr::ByteSlice as _;

use crate::history::parse_refs;
use crate::{Endpoint, Error, Git, ObjectId, PrivateRepo, Repository, Result, without_credentials};

/// The endpoint's name within one run of git.
const REMOTE: &str = "backtrail-endpoint";
/// The settings that say how to reach a server, or their sections.
const CARRIED: &[&str] = &[
    "core.askpass",
    "core.gitproxy",
    "core.sshcommand",
    "credential.",
    "gcrypt.",
    "http.",
    "protocol.",
    "ssh.",
    "url.",
];
/// The same among the settings of one remote.
const CARRIED_OF_REMOTE: &[&str] =
    &["proxy", "proxyauthmethod", "receivepack", "uploadpack", "vcs"];
/// One damaged checkpoint must not stop a whole fetch, so readers check what arrives. A push must
/// not read every checkpoint.
const FIXED: &[(&str, &str)] = &[
    ("fetch.fsckObjects", "false"),
    ("fetch.unpackLimit", "1"),
    ("fetch.writeCommitGraph", "false"),
    ("pack.useSparse", "true"),
];
const QUIET_RECEIVER: &str = "git -c core.hooksPath=/dev/null -c receive.autogc=false receive-pack";
const REPACK_PATIENCE: Duration = Duration::from_secs(120);

/// Whether somebody is there to type a password, or to give up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Attendance {
    /// Git may ask on the terminal, and take as long as it needs.
    Attended,
    /// It asks nothing, and is ended after this long.
    Unattended(Duration),
}

/// The way between a private repository and one other.
#[derive(Clone)]
pub struct Transport {
    repo: Repository,
    private: PrivateRepo,
    settings: Vec<(OsString, OsString)>,
    attendance: Attendance,
}

impl std::fmt::Debug for Transport {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Transport").finish_non_exhaustive()
    }
}

impl Transport {
    /// Gathers the settings with which `repo` would reach `endpoint`. It does not connect yet.
    pub fn new(
        repo: &Repository,
        private: &PrivateRepo,
        endpoint: &Endpoint,
        attendance: Attendance,
    ) -> Result<Self> {
        let mut wanted = settings_seen_by(repo.git())?;
        let own = |name: &str| OsString::from(format!("remote.{REMOTE}.{name}"));
        let of_remote = endpoint.remote.as_ref().map(|name| format!("remote.{name}."));
        let mut settings = Vec::new();
        for (key, value) in &wanted {
            let name = of_remote.as_ref().and_then(|start| key.to_str()?.strip_prefix(start));
            let name = name.filter(|name| CARRIED_OF_REMOTE.contains(name));
            settings.extend(name.map(|name| (own(name), value.clone())));
        }
        // A header that is set twice is sent twice.
        for seen in settings_seen_by(repo.git().env("GIT_DIR", private.dir()))? {
            wanted.iter().position(|setting| *setting == seen).map(|found| wanted.remove(found));
        }
        let is_carried = |key: &OsStr| CARRIED.iter().any(|c| key.as_bytes().starts_with_str(c));
        settings.extend(wanted.into_iter().filter(|(key, _)| is_carried(key)));
        settings.extend(FIXED.iter().map(|(key, value)| (key.into(), value.into())));
        settings.push((own("url"), endpoint.url.clone()));
        if endpoint.is_home {
            settings.push((own("receivepack"), QUIET_RECEIVER.into()));
            settings.push(("protocol.file.allow".into(), "always".into()));
        }
        Ok(Self { repo: repo.clone(), private: private.clone(), settings, attendance })
    }

    /// Asks where the endpoint's refs point, for those whose names end like one of `patterns`.
    pub fn refs(&self, patterns: &[&str]) -> Result<BTreeMap<String, ObjectId>> {
        parse_refs(&self.run(self.git().args(["ls-remote", "--refs", REMOTE]).args(patterns))?)
    }

    /// Fetches by `refspecs`. Of the private history, only `known` is mentioned to the server.
    pub fn fetch(&self, refspecs: &[String], known: &[ObjectId]) -> Result<()> {
        let _lock = Lock::acquire(&self.private.repack_lock(), REPACK_PATIENCE)?;
        self.private.remove_gits_leftovers()?;
        let algorithm = if known.is_empty() { "noop" } else { "consecutive" };
        let git = self.git().args(["-c", &format!("fetch.negotiationAlgorithm={algorithm}")]);
        let git =
            git.args(["fetch", "--quiet", "--no-tags", "--no-prune", "--no-write-fetch-head"]);
        let git = git.args(["--no-auto-gc", "--no-recurse-submodules", "--no-show-forced-updates"]);
        let git = git.args(known.iter().map(|tip| format!("--negotiation-tip={tip}")));
        self.run(git.arg(REMOTE).args(refspecs)).map(drop)
    }

    /// Moves the endpoint's ref to `commit`, provided that it is still at `expected`.
    ///
    /// `common` is a commit whose top holds blobs that the endpoint has, so that they are not sent.
    /// Give it only if `expected` is the one parent of `commit`.
    pub fn push(
        &self,
        commit: ObjectId,
        name: &str,
        expected: Option<ObjectId>,
        common: Option<ObjectId>,
    ) -> Result<()> {
        let expected = expected.map(|id| id.to_string()).unwrap_or_default();
        let mut git = self.git().args(["-c", "advice.graftFileDeprecated=false"]);
        let grafts = self.private.dir().join(format!("grafts-{commit}"));
        if let Some(common) = common {
            // Git takes it for a parent that both sides have. It ignores `git replace` in a push.
            let parents = format!("{commit} {expected} {common}\n{expected} {common}\n");
            write_cache(&grafts, parents.as_bytes())?;
            git = git.env("GIT_GRAFT_FILE", &grafts);
        }
        let git = git.args(["push", "--quiet", "--no-verify", "--no-follow-tags"]);
        let git = git.args(["--no-signed", "--no-recurse-submodules", "--no-force-if-includes"]);
        let git = git.arg(format!("--force-with-lease={name}:{expected}"));
        let pushed = self.run(git.args([REMOTE, &format!("{commit}:{name}")]));
        remove_file(&grafts)?;
        pushed.map(drop)
    }

    /// It runs at the top of the work tree, where a relative path means what it means to the user.
    fn git(&self) -> Git {
        let inherited = self.repo.env().get("GIT_CONFIG_COUNT");
        let first: usize = inherited.and_then(|count| count.to_str()?.parse().ok()).unwrap_or(0);
        let mut git = self.repo.git().env("GIT_DIR", self.private.dir());
        for (number, (key, value)) in (first..).zip(&self.settings) {
            git = git.env(&format!("GIT_CONFIG_KEY_{number}"), key);
            git = git.env(&format!("GIT_CONFIG_VALUE_{number}"), value);
        }
        git.env("GIT_CONFIG_COUNT", (first + self.settings.len()).to_string())
    }

    fn run(&self, git: Git) -> Result<Vec<u8>> {
        let result = match self.attendance {
            Attendance::Attended => git.interactive().run(),
            Attendance::Unattended(limit) => {
                let git = git.env("GCM_INTERACTIVE", "never").env("SSH_ASKPASS_REQUIRE", "never");
                git.output_within(limit).and_then(|output| git.check(output))
            }
        };
        result.map_err(|error| match error {
            Error::Failed { command, code, stderr } => {
                Error::Failed { command, code, stderr: gist(&without_credentials(&stderr)) }
            }
            error => error,
        })
    }
}

/// Lists every setting in force, in order. One with no value is true.
fn settings_seen_by(git: Git) -> Result<Vec<(OsString, OsString)>> {
    let listing = git.args(["config", "--list", "-z"]).run()?;
    let pairs =
        listing.split_str("\0").map(|one| one.split_once_str("\n").unwrap_or((one, b"true")));
    let own = |bytes| OsStr::from_bytes(bytes).to_owned();
    Ok(pairs.map(|(key, value)| (own(key), own(value))).collect())
}

/// Puts git's complaint on one line, without the general advice after it.
fn gist(stderr: &str) -> String {
    let lines = stderr.lines().map(str::trim).take_while(|line| !line.is_empty());
    let lines = lines.filter(|line| !line.starts_with("hint:") && *line != "remote:");
    lines.map(|line| line.trim_end_matches('.')).collect::<Vec<_>>().join("; ")
}
