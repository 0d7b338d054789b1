use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt as _;
use std::path::PathBuf;

use backtrail_git::Repository;
use bstr::{BString, ByteSlice as _};

use crate::Result;

pub(super) const SCISSORS: &str = " ------------------------ >8 ------------------------";
/// What `core.commentChar=auto` chooses from, in order.
pub(super) const AUTO_COMMENTS: &[u8] = b"#;@!$%^&|:";

/// What git removes from a message before it commits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cleanup {
    /// Comments and surplus white space: the default with an editor.
    Strip,
    /// Surplus white space: the default without one. The `scissors` mode is this too.
    Whitespace,
    /// Nothing.
    Verbatim,
}

/// How git will treat a message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Style {
    pub(super) cleanup: Cleanup,
    /// What starts a comment while git cleans the message.
    pub(super) comment: BString,
    /// What starts a comment while git looks for trailers. It differs only with `auto`.
    pub(super) parser_comment: BString,
}

impl Style {
    /// A style with a fixed comment string.
    pub fn new(cleanup: Cleanup, comment: &str) -> Self {
        Self { cleanup, comment: comment.into(), parser_comment: comment.into() }
    }
}

/// The settings of git's that bear on a message.
#[derive(Debug, Default)]
pub(super) struct Settings {
    cleanup: Option<Cleanup>,
    comment: Option<BString>,
    pub(super) template: Option<PathBuf>,
}

impl Settings {
    pub(super) fn read(repository: &Repository) -> Result<Self> {
        let keys = r"^(core\.comment(char|string)|commit\.(cleanup|template))$";
        let query = repository.git().args(["config", "-z", "--get-regexp", keys]);
        let mut settings = Self::default();
        let mut has_comment_string = false;
        for entry in query.run_optional()?.unwrap_or_default().split_str("\0") {
            match entry.split_once_str("\n") {
                Some((b"commit.cleanup", mode)) => {
                    settings.cleanup = match mode {
                        b"strip" => Some(Cleanup::Strip),
                        b"whitespace" | b"scissors" => Some(Cleanup::Whitespace),
                        b"verbatim" => Some(Cleanup::Verbatim),
                        _ => None,
                    };
                }
                Some((b"commit.template", path)) => {
                    let (base, path) = match (repository.env().home(), path.strip_prefix(b"~/")) {
                        (Some(home), Some(path)) => (home, path),
                        _ => (repository.work_tree(), path),
                    };
                    settings.template = Some(base.join(OsStr::from_bytes(path)));
                }
                Some((key, comment)) => {
                    has_comment_string |= key == b"core.commentstring";
                    settings.comment = Some(comment.into());
                }
                None => {}
            }
        }
        if has_comment_string && !settings.is_auto() {
            // Git before 2.45 ignores that key, so ask what this one uses.
            let query = repository.git().args(["stripspace", "--comment-lines"]);
            settings.comment =
                Some(query.run_with_input(b"\n")?.trim_end_with(|c| c == '\n').into());
        }
        Ok(settings)
    }

    /// The style for a message. `prepared` is the file as git first wrote it.
    pub(super) fn style(&self, uses_editor: bool, prepared: &[u8]) -> Style {
        let default = if uses_editor { Cleanup::Strip } else { Cleanup::Whitespace };
        let style = Style::new(self.cleanup.unwrap_or(default), "#");
        match &self.comment {
            _ if self.is_auto() => Style { comment: auto_comment(prepared), ..style },
            Some(comment) => {
                Style { comment: comment.clone(), parser_comment: comment.clone(), ..style }
            }
            None => style,
        }
    }

    fn is_auto(&self) -> bool {
        self.comment.as_ref().is_some_and(|comment| comment.eq_ignore_ascii_case(b"auto"))
    }
}

/// Finds the character that git chose: the first that started no line of the message.
///
/// Git's own comments follow the message, and have a line with the character alone.
fn auto_comment(prepared: &[u8]) -> BString {
    let above_diff = prepared.split_str(SCISSORS).next().unwrap_or_default();
    let last = above_diff.lines().rfind(|line| !line.is_empty()).unwrap_or_default();
    let is_chosen = |&&candidate: &&u8| {
        let mut lines = above_diff.lines().filter(|line| line.starts_with(&[candidate])).peekable();
        lines.peek().is_none()
            || last.starts_with(&[candidate]) && lines.any(|line| line.trim_ascii().len() == 1)
    };
    vec![*AUTO_COMMENTS.iter().find(is_chosen).unwrap_or(&b'#')].into()
}
