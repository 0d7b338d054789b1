use std::fmt;

/// What a tool call can have done to files.
#[derive(Clone, PartialEq, Eq)]
pub enum Effect<'a> {
    /// Nothing.
    None,
    /// It wrote one file.
    Edit {
        /// The file, as the tool was given it.
        path: &'a str,
        /// What it put there. If the list is empty, that is not known.
        replacements: Vec<Replacement<'a>>,
    },
    /// It ran this shell command.
    Command(&'a str),
    /// Anything, for all that is known.
    Any,
}

/// Text that an edit tool wrote. It may begin and end within a line.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Replacement<'a> {
    /// What it replaced, unless it is the whole file.
    pub old: Option<&'a str>,
    /// The text.
    pub new: &'a str,
}

/// Shows the kind alone, since the fields may hold secrets.
impl fmt::Debug for Effect<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::None => "None",
            Self::Edit { .. } => "Edit",
            Self::Command(_) => "Command",
            Self::Any => "Any",
        })
    }
}
