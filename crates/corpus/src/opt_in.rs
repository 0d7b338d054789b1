//! The list of checkouts that keep their lane inside them.
//!
//! Only the user can opt in, through a file in the home that nobody else can have written. No
//! variable and nothing in a checkout has a say.

use std::ffi::OsStr;
use std::io::Read as _;
use std::os::unix::ffi::OsStrExt as _;
use std::os::unix::fs::MetadataExt as _;
use std::path::{Path, PathBuf};

use backtrail_fs::{
    Context as _, ExistingMode, PRIVATE_DIR, PRIVATE_FILE, ensure_dir, ensure_private_dir,
    open_regular, read_capped, write_atomic,
};
use backtrail_git::Repository;

use crate::layout::{self, Shelf};
use crate::{Home, Key, Lane, Refusal, Result};

const MAX_SIZE: u64 = 64 << 10;
const IGNORE_ALL: &[u8] = b"*\n";

impl Home {
    /// Opens the lane inside a checkout, if that is listed.
    ///
    /// The caller has created the home, which leaves it this user's and closed to other writers.
    pub(crate) fn pull_in(&self, repo: &Repository, key: &Key) -> Result<Option<Lane>, Refusal> {
        let top = repo.work_tree();
        if !self.listed_checkouts()?.iter().any(|entry| is_same_dir(entry, top)) {
            return Ok(None);
        }
        let unfit = |error: crate::Error| Refusal::Checkout(error.with_causes());
        if tracks_local_folder(repo).map_err(unfit)? {
            return Err(Refusal::Tracked(top.join(layout::LOCAL)));
        }
        prepare_checkout(top).map_err(unfit)?;
        self.open_on(Shelf::in_checkout(top), key.clone()).map(Some).map_err(unfit)
    }

    pub(crate) fn listed_checkouts(&self) -> Result<Vec<PathBuf>, Refusal> {
        let path = layout::opt_in_list(self.path());
        let unreadable = |error| match error {
            backtrail_fs::Error::NotARegularFile { .. } => Refusal::NotARegularFile,
            other => Refusal::Unreadable(crate::Error::from(other).with_causes()),
        };
        let Some(file) = open_regular(&path).map_err(unreadable)? else { return Ok(Vec::new()) };
        let found = file.metadata().context("inspect", &path).map_err(unreadable)?;
        if found.uid() != uzers::get_effective_uid() {
            return Err(Refusal::ForeignOwner);
        }
        if found.mode() & 0o022 != 0 {
            return Err(Refusal::Shared);
        }
        let mut text = Vec::new();
        file.take(MAX_SIZE + 1)
            .read_to_end(&mut text)
            .context("read", &path)
            .map_err(unreadable)?;
        if text.len() as u64 > MAX_SIZE {
            return Err(Refusal::TooLarge);
        }
        parse(&text)
    }
}

fn parse(text: &[u8]) -> Result<Vec<PathBuf>, Refusal> {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    let lines = text.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii).zip(1..);
    let entries = lines.filter(|(entry, _)| !entry.is_empty() && !entry.starts_with(b"#"));
    let absolute = |(entry, line)| {
        let path = PathBuf::from(OsStr::from_bytes(entry));
        if path.is_absolute() { Ok(path) } else { Err(Refusal::Relative { line }) }
    };
    entries.map(absolute).collect()
}

/// Asks the file system, which sees through links and knows whether it ignores case.
fn is_same_dir(one: &Path, other: &Path) -> bool {
    let identity = |path: &Path| path.metadata().ok().map(|dir| (dir.dev(), dir.ino()));
    identity(one).is_some_and(|one| Some(one) == identity(other))
}

/// Whether the index has anything in the local folder, or a link or submodule in its place.
fn tracks_local_folder(repo: &Repository) -> Result<bool> {
    let listing = (repo.git().args(["-c", "core.fsmonitor=false", "ls-files", "-z", "--"]))
        .arg(format!(":(top,icase){}", layout::IN_CHECKOUT))
        .run()?
        .to_ascii_lowercase();
    let mut paths = listing.split(|byte| *byte == 0).map(|path| Path::new(OsStr::from_bytes(path)));
    Ok(paths.any(|path| path.starts_with(layout::LOCAL) || path == Path::new(layout::IN_CHECKOUT)))
}

/// Makes the local folder, and hides it from git before anything is put there.
fn prepare_checkout(top: &Path) -> Result<()> {
    ensure_dir(&top.join(layout::IN_CHECKOUT), PRIVATE_DIR, ExistingMode::Keep)?;
    let local = top.join(layout::LOCAL);
    ensure_private_dir(&local)?;
    let ignore_file = local.join(".gitignore");
    let rules = read_capped(&ignore_file, MAX_SIZE)?.unwrap_or_default();
    // The last rule wins, so whatever else the file says can stay.
    if rules != IGNORE_ALL && !rules.ends_with(b"\n*\n") {
        let gap: &[u8] = if rules.is_empty() { b"" } else { b"\n" };
        write_atomic(&ignore_file, &[&rules, gap, IGNORE_ALL].concat(), PRIVATE_FILE)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_list_gives_absolute_paths_or_names_its_first_relative_line() {
        let noise = ["", "  ", "\r", "# relative", "  #/commented"];
        let mut rng = fastrand::Rng::with_seed(5);
        for _ in 0..500 {
            let (mut text, mut expected) = (String::new(), Ok(Vec::new()));
            text += if rng.bool() { "\u{feff}" } else { "" };
            for line in 1..=rng.usize(0..8) {
                match rng.u8(0..12) {
                    0 => {
                        text += ["~/app", "app", "./app"][rng.usize(0..3)];
                        expected = expected.and(Err(Refusal::Relative { line }));
                    }
                    1..6 => text += noise[rng.usize(0..noise.len())],
                    _ => {
                        let path = format!("/a b/#{}é", rng.alphanumeric());
                        text += &format!(" \t{path} \r");
                        expected.iter_mut().for_each(|paths| paths.push(PathBuf::from(&path)));
                    }
                }
                text.push('\n');
            }
            assert_eq!(parse(text.trim_end_matches('\n').as_bytes()), expected, "{text:?}");
        }
    }
}
