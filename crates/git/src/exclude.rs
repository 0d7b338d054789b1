use std::fs;
use std::os::unix::fs::PermissionsExt as _;
use std::path::{Path, PathBuf};

use backtrail_fs::{Context as _, read_capped, remove_file, write_atomic};
use bstr::ByteSlice as _;

use crate::{Repository, Result};

const MAX_SIZE: u64 = 64 << 20;

/// The comment above each of our patterns. Its ending says what else adding the
/// pattern changed, so that no state is needed to take it back.
const MARKER: &str = "# Added by Backtrail";
const PLAIN: &str = "";
const MADE_NEWLINE: &str = ", with the line break above";
const MADE_FILE: &str = ", with this file";
const MADE_FOLDER: &str = ", with this file and its folder";

/// A pattern in `info/exclude` that can be taken out again without a trace.
///
/// The file serves every work tree. A line of the user's own is never removed,
/// even if it is the same pattern.
#[derive(Clone, Debug)]
pub struct ExcludeEntry {
    file: PathBuf,
    pattern: String,
}

impl ExcludeEntry {
    /// Names an entry. `pattern` is one line in the syntax of `.gitignore`.
    pub fn new(repository: &Repository, pattern: &str) -> Self {
        let file = repository.common_dir().join("info/exclude");
        // If it is a link, the link must stay one.
        Self { file: file.canonicalize().unwrap_or(file), pattern: pattern.to_owned() }
    }

    /// Adds the pattern, unless the file has it already.
    pub fn add(&self) -> Result<()> {
        let (mut text, made) = match read_capped(&self.file, MAX_SIZE)? {
            Some(text) if text.lines().any(|line| line == self.pattern.as_bytes()) => return Ok(()),
            Some(text) if text.is_empty() || text.ends_with(b"\n") => (text, PLAIN),
            Some(text) => ([&text[..], b"\n"].concat(), MADE_NEWLINE),
            None if self.folder().is_dir() => (Vec::new(), MADE_FILE),
            None => {
                fs::create_dir(self.folder()).context("create", self.folder())?;
                (Vec::new(), MADE_FOLDER)
            }
        };
        text.extend(self.lines(made).bytes());
        self.write(&text)
    }

    /// Removes the pattern if [`add`](Self::add) put it there, and whatever was made for it.
    pub fn remove(&self) -> Result<()> {
        let Some(text) = read_capped(&self.file, MAX_SIZE)? else { return Ok(()) };
        let found = [PLAIN, MADE_NEWLINE, MADE_FILE, MADE_FOLDER].into_iter().find_map(|made| {
            let (before, after) = text.split_once_str(&self.lines(made))?;
            Some((before, made, after))
        });
        let Some((before, made, after)) = found else { return Ok(()) };

        if let Some(rest) = after.strip_prefix(format!("{MARKER}\n").as_bytes()) {
            // The next entry of ours inherits the duty to clean up.
            return self.write(&[before, format!("{MARKER}{made}\n").as_bytes(), rest].concat());
        }
        match made {
            MADE_NEWLINE if after.is_empty() => {
                self.write(before.strip_suffix(b"\n").unwrap_or(before))
            }
            MADE_FILE | MADE_FOLDER if before.is_empty() && after.is_empty() => {
                remove_file(&self.file)?;
                if made == MADE_FOLDER {
                    // This fails, rightly, if something else has come to live there.
                    fs::remove_dir(self.folder()).ok();
                }
                Ok(())
            }
            _ => self.write(&[before, after].concat()),
        }
    }

    fn lines(&self, made: &str) -> String {
        format!("{MARKER}{made}\n{}\n", self.pattern)
    }

    fn folder(&self) -> &Path {
        self.file.parent().expect("the file is in the git directory")
    }

    fn write(&self, text: &[u8]) -> Result<()> {
        let mode = self.file.metadata().map_or(0o644, |file| file.permissions().mode() & 0o777);
        Ok(write_atomic(&self.file, text, mode)?)
    }
}
