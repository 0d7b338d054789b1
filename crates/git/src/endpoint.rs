//! Where a remote is.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt as _;

use bstr::ByteSlice as _;

use crate::{Error, Repository, Result};

/// Which of a remote's URLs is meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// The one that `git fetch` uses.
    Fetch,
    /// The first of those that `git push` uses.
    Push,
}

/// One other repository.
#[derive(Clone, PartialEq, Eq)]
pub struct Endpoint {
    pub(crate) url: OsString,
    pub(crate) remote: Option<String>,
    /// Whether it is the user's own repository.
    pub(crate) is_home: bool,
}

impl Endpoint {
    /// The name of the remote, if it is one.
    pub fn remote(&self) -> Option<&str> {
        self.remote.as_deref()
    }

    /// Whether both are at the same URL or path.
    pub fn is_at(&self, other: &Self) -> bool {
        self.location().trim_end_matches('/') == other.location().trim_end_matches('/')
    }

    /// Its URL or path, in a form that can be shown and stored.
    pub fn location(&self) -> String {
        without_credentials(&self.url.to_string_lossy())
    }
}

/// Written by hand, since a URL may hold a password.
impl std::fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Endpoint").field(&self.location()).finish()
    }
}

impl Repository {
    /// Lists the names of the remotes.
    pub fn remotes(&self) -> Result<Vec<String>> {
        let names = self.git().arg("remote").run()?;
        Ok(names.lines().map(|name| name.to_str_lossy().into()).collect())
    }

    /// Finds a remote by its name, or takes a URL, or a path from the top of the work tree.
    pub fn endpoint(&self, name: &str, direction: Direction) -> Result<Endpoint> {
        let push = (direction == Direction::Push).then_some("--push");
        let query = self.git().args(["remote", "get-url"]).args(push).args(["--", name]);
        let (url, remote) = match query.run() {
            Ok(url) => (OsStr::from_bytes(url.trim_ascii_end()).into(), Some(name.to_owned())),
            Err(Error::Failed { code: Some(2), .. }) => {
                // A mistyped remote must not be taken for a folder that happens to be missing.
                let is_place = name.contains([':', '/']) || self.work_tree().join(name).is_dir();
                if !is_place || name.is_empty() || name.starts_with('-') {
                    return Err(Error::UnknownRemote { name: without_credentials(name) });
                }
                (name.into(), None)
            }
            Err(error) => return Err(error),
        };
        Ok(Endpoint { url, remote, is_home: false })
    }

    /// This repository itself. What is pushed to it runs none of its hooks.
    pub fn as_endpoint(&self) -> Endpoint {
        Endpoint { url: self.common_dir().into(), remote: None, is_home: true }
    }
}

/// Takes the user and password out of every URL in `text`. An ssh user is no secret, and stays.
pub fn without_credentials(text: &str) -> String {
    let mut parts = text.split("://");
    let mut result = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let authority = part.split(|c: char| c == '/' || c.is_whitespace()).next().unwrap_or(part);
        let is_plain_user = result.ends_with("ssh")
            && authority.rfind('@') < authority.find(':').or(Some(usize::MAX));
        let start = authority.rfind('@').filter(|_| !is_plain_user).map_or(0, |at| at + 1);
        result = format!("{result}://{}", &part[start..]);
    }
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_loses_its_credentials_and_nothing_else() {
        let user = ["dev", "plum"].join(":");
        for (url, expected) in [
            (format!("https://{user}@host/a@b.git"), "https://host/a@b.git"),
            (format!("no access to 'ssh://{user}@host:22/x'"), "no access to 'ssh://host:22/x'"),
            ("https://plum@host http://otter@host".into(), "https://host http://host"),
            ("ssh://git@host:22/x".into(), "ssh://git@host:22/x"),
            ("git@host:x.git".into(), "git@host:x.git"),
        ] {
            assert_eq!(without_credentials(&url), expected);
        }
    }
}
