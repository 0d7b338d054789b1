use std::path::PathBuf;

/// The state of an agent's hooks at one [`Site`](crate::Site).
#[derive(Clone, Debug, PartialEq, Eq)]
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
    /// Whether every hook is there, and nothing is known to stop them.
    pub fn is_working(&self) -> bool {
        self.missing.is_empty() && !self.notes.iter().any(|note| note.blocking)
    }
}

/// Something about an agent's set-up, and its remedy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Note {
    /// Whether it stops the hooks from running. If not, it is only information.
    pub blocking: bool,
    /// What is the matter, worded as an error message is.
    pub message: String,
    /// What the user can do about it, as a sentence.
    pub fix: String,
}
