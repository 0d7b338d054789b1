//! The few settings of git's that shape a scan, remembered so that a hook need not ask.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt as _;
use std::path::{Path, PathBuf};

use backtrail_git::Repository;
use bstr::ByteSlice as _;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use crate::Result;
use crate::disk::{Clock, Stamp};

/// Git's settings, with the means to tell whether they still hold.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub(crate) struct GitConfig {
    pub(crate) ignore_case: bool,
    pub(crate) sparse: bool,
    excludes_file: Option<OsString>,
    /// Every file that had, or could come to have, a say.
    sources: Vec<(OsString, Stamp)>,
    variables: String,
}

impl GitConfig {
    /// Asks git again if anything that decides the settings has changed.
    pub(crate) fn refresh(&mut self, repo: &Repository, clock: Clock) -> Result<()> {
        let variables = digest_variables(repo);
        let unchanged =
            |(path, stamp): &(OsString, Stamp)| Stamp::following(path.as_ref()) == *stamp;
        if self.variables == variables && self.sources.iter().all(unchanged) {
            return Ok(());
        }

        *self = Self { variables, ..Self::default() };
        let mut sources = possible_sources(repo);
        let mut has_excludes = false;
        let listing = repo.git().args(["config", "--list", "--show-origin", "-z"]).run()?;
        let mut fields = listing.split_str("\0");
        while let (Some(origin), Some(setting)) = (fields.next(), fields.next()) {
            let file = origin.strip_prefix(b"file:");
            sources.extend(file.map(|file| repo.work_tree().join(OsStr::from_bytes(file))));
            let (key, value) = setting.split_once_str("\n").unwrap_or((setting, b"true"));
            let is_on =
                !matches!(&value.to_ascii_lowercase()[..], b"" | b"0" | b"no" | b"off" | b"false");
            match key {
                b"core.ignorecase" => self.ignore_case = is_on,
                b"core.sparsecheckout" => self.sparse = is_on,
                b"core.excludesfile" => has_excludes = true,
                _ => {}
            }
        }
        let excludes_file = if has_excludes {
            let path = repo.git().args(["config", "-z", "--path", "core.excludesFile"]).run()?;
            Some(
                repo.work_tree().join(OsStr::from_bytes(path.strip_suffix(b"\0").unwrap_or(&path))),
            )
        } else {
            user_folder(repo).map(|folder| folder.join("ignore"))
        };
        self.excludes_file = excludes_file.map(PathBuf::into_os_string);
        let stamped = sources.into_iter().map(|path| {
            let stamp = clock.vouch(Stamp::following(&path));
            (path.into_os_string(), stamp)
        });
        self.sources = stamped.collect();
        Ok(())
    }

    /// The rules that apply above the top folder, weakest first. Like git, it
    /// passes over a file that it cannot read.
    pub(crate) fn excludes(&self, repo: &Repository) -> [Vec<u8>; 2] {
        let read = |path: &Path| path.is_file().then(|| std::fs::read(path).ok()).flatten();
        let user = self.excludes_file.as_ref().and_then(|path| read(path.as_ref()));
        [user, read(&repo.common_dir().join("info/exclude"))].map(Option::unwrap_or_default)
    }
}

fn possible_sources(repo: &Repository) -> BTreeSet<PathBuf> {
    let env = repo.env();
    let mut sources = BTreeSet::from([
        repo.common_dir().join("config"),
        repo.git_dir().join("config.worktree"),
        // An include can depend on the branch.
        repo.git_dir().join("HEAD"),
        env.get("GIT_CONFIG_SYSTEM").unwrap_or("/etc/gitconfig".as_ref()).into(),
    ]);
    sources.extend(env.get("GIT_CONFIG_GLOBAL").map(PathBuf::from));
    sources.extend(env.home().map(|home| home.join(".gitconfig")));
    sources.extend(user_folder(repo).map(|folder| folder.join("config")));
    sources
}

fn user_folder(repo: &Repository) -> Option<PathBuf> {
    let base = repo.env().get("XDG_CONFIG_HOME").map(PathBuf::from);
    Some(base.or_else(|| Some(repo.env().home()?.join(".config")))?.join("git"))
}

/// A digest, because settings passed in variables may hold credentials.
fn digest_variables(repo: &Repository) -> String {
    let mut digest = Sha256::new_with_prefix(repo.work_tree().as_os_str().as_bytes());
    for (name, value) in repo.env().iter() {
        if name == "HOME" || name == "XDG_CONFIG_HOME" || name.as_bytes().starts_with(b"GIT_CONFIG")
        {
            digest.update([b"\0", name.as_bytes(), b"=", value.as_bytes()].concat());
        }
    }
    hex::encode(digest.finalize())
}
