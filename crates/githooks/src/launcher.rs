use std::path::{Path, PathBuf};

use crate::{Error, Hook, Result};

/// The name under which the binary is looked for on `PATH`.
pub(crate) const PROGRAM: &str = "backtrail";

const OPENING: &str = "if [ -x ";

/// Renders the POSIX shell command with which a hook, git's or an agent's, starts Backtrail.
///
/// The command tries the binary's absolute path, then `PATH`. If both fail it
/// creates the empty marker file, so that the gap can be reported later. It
/// always succeeds, even under `set -eu`, and starts no other process.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Launcher {
    binary: String,
    marker: String,
}

impl Launcher {
    /// Describes a launcher. Both paths must be absolute and valid UTF-8.
    pub fn new(binary: impl AsRef<Path>, marker: impl AsRef<Path>) -> Result<Self> {
        let quoted = |path: &Path| {
            let text = path.to_str().filter(|_| path.is_absolute());
            text.map(quote).ok_or_else(|| Error::UnusablePath { path: path.into() })
        };
        Ok(Self { binary: quoted(binary.as_ref())?, marker: quoted(marker.as_ref())? })
    }

    /// The one-line command that runs `backtrail hook` with `args`.
    pub fn command(&self, args: &[&str]) -> String {
        let is_plain = |arg: &str| {
            !arg.is_empty() && arg.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
        };
        let words = args.iter().map(|&arg| if is_plain(arg) { arg.into() } else { quote(arg) });
        self.render(&words.collect::<Vec<_>>().join(" "))
    }

    /// Reads the binary's path back from a command, or from a script that holds one.
    ///
    /// It returns `None` for any command that a launcher did not render.
    pub fn binary_in(command: &str) -> Option<PathBuf> {
        command.match_indices(OPENING).find_map(|(start, _)| {
            let (binary, rest) = unquote(&command[start + OPENING.len()..])?;
            let call = format!(" ]; then {} hook ", quote(&binary));
            let is_ours =
                rest.starts_with(&call) && rest.contains(&format!("then {PROGRAM} hook "));
            is_ours.then(|| binary.into())
        })
    }

    /// The command for a git hook, which passes the script's arguments on.
    pub(crate) fn git_command(&self, hook: Hook) -> String {
        self.render(&format!(r#"git {hook} "$@""#))
    }

    fn render(&self, args: &str) -> String {
        let Self { binary, marker } = self;
        // A failed redirection would end the shell if the command were `:`.
        format!(
            "{OPENING}{binary} ]; then {binary} hook {args}; \
             elif command -v {PROGRAM} >/dev/null 2>&1; then {PROGRAM} hook {args}; \
             else true 2>/dev/null >>{marker}; fi || true"
        )
    }
}

/// Makes one shell word of any text.
pub(crate) fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// Splits a word that [`quote`] made from the text after it.
fn unquote(mut text: &str) -> Option<(String, &str)> {
    let mut word = String::new();
    loop {
        let (part, rest) = text.strip_prefix('\'')?.split_once('\'')?;
        word.push_str(part);
        let Some(more) = rest.strip_prefix(r"\'") else { return Some((word, rest)) };
        word.push('\'');
        text = more;
    }
}
