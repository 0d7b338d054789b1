use std::path::{Path, PathBuf};

use crate::Error;

/// The state of an agent's hooks at one [`Site`](crate::Site).
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Inspection {
    /// The settings file in which the hooks belong.
    pub settings_file: PathBuf,
    /// The command that is installed, if any hook is.
    pub command: Option<String>,
    /// The agent's names for the events that do not run that command.
    pub missing: Vec<&'static str>,
    /// What else the user should know.
    pub notes: Vec<Note>,
}

impl Inspection {
    /// Whether every hook is there, and no fault is known to stop them.
    pub fn is_working(&self) -> bool {
        self.missing.is_empty() && !self.notes.iter().any(|note| note.weight == Weight::Fault)
    }
}

/// Something about an agent's set-up, and its remedy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Note {
    /// What it means for the hooks.
    pub weight: Weight,
    /// What is the matter, worded as an error message is.
    pub message: String,
    /// What the user can do about it, as a sentence.
    pub fix: String,
}

/// What a [`Note`] means for the hooks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Weight {
    /// They may well run.
    Information,
    /// The agent skips them until the user allows them. Backtrail never does that for the user.
    Permission,
    /// They do not run.
    Fault,
}

impl Note {
    /// Reports settings that cannot be read, which is a fault if they hold Backtrail's hooks.
    pub(crate) fn unreadable(path: &Path, error: &Error, holds_our_hooks: bool) -> Self {
        let fix = || format!("Make {} a readable file.", path.display());
        let weight = if holds_our_hooks { Weight::Fault } else { Weight::Information };
        Self { weight, message: error.to_string(), fix: error.hint().unwrap_or_else(fix) }
    }

    /// Reports the setting `key` in the file at `path`, which turns hooks off.
    pub(crate) fn switched_off(key: &str, path: &Path) -> Self {
        Self {
            weight: Weight::Fault,
            message: format!("`{key}` in {} stops the hooks from running", path.display()),
            fix: format!("Remove `{key}` from {}.", path.display()),
        }
    }

    /// Reports that an agent runs no hooks here before the user trusts the folder.
    pub(crate) fn untrusted(agent: &str, fix: &str) -> Self {
        let message = format!("{agent} skips the hooks until you trust this folder");
        Self { weight: Weight::Permission, message, fix: fix.into() }
    }
}
