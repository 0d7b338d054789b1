use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Write as _;
use std::path::{Path, PathBuf};

use backtrail_fs::{
    Context as _, Document, cache_document, ensure_private_dir, load_document, read_capped,
    remove_document, write_cache,
};
use backtrail_git::Repository;
use bstr::{BString, ByteSlice as _};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::style::{AUTO_COMMENTS, SCISSORS, Settings};
use super::{Cleanup, Style, add_trailer, is_replay, trailer_values, would_abort};
use crate::{Error, Hook, Result};

/// With `commit -v` the file holds the whole diff.
const MAX_SIZE: u64 = 1 << 30;

/// Whether a hook may add a trailer now.
#[derive(Debug)]
pub enum Verdict {
    /// It may: the message is final, and git will accept it.
    Ready(MessageFile),
    /// Not yet: `commit-msg` will see the message when it is final.
    Unfinished,
    /// It may not: the commit repeats or reverts an earlier one.
    Replay,
    /// It may not: git will refuse the message, and a trailer would change that.
    Aborting,
}

/// The final message of a commit that is being made.
pub struct MessageFile {
    path: PathBuf,
    text: Vec<u8>,
    style: Style,
}

impl MessageFile {
    /// The values of its trailers with this key.
    pub fn trailer_values(&self, key: &str) -> Vec<BString> {
        trailer_values(&self.text, key, &self.style)
    }

    /// Adds a trailer, unless it has this very one. On failure the file is as it was.
    pub fn add_trailer(&mut self, key: &str, value: &str) -> Result<()> {
        let text = add_trailer(&self.text, key, value, &self.style);
        // Git reads it at once, so waiting for the disk would only slow the commit. Some file
        // systems wait by themselves when one file replaces another.
        if let Some(addition) = text.strip_prefix(self.text.as_slice()) {
            let file = File::options().append(true).open(&self.path);
            let mut file = file.context("open", &self.path)?;
            let undo = |file: &File| file.set_len(self.text.len() as u64).ok();
            let written = file.write_all(addition).inspect_err(|_| _ = undo(&file));
            written.context("write", &self.path)?;
        } else {
            let permissions = self.path.metadata().context("inspect", &self.path)?.permissions();
            write_cache(&self.path, &text)?;
            fs::set_permissions(&self.path, permissions).context("set the mode of", &self.path)?;
        }
        self.text = text;
        Ok(())
    }
}

/// Leaves the text out.
impl std::fmt::Debug for MessageFile {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("MessageFile").field("path", &self.path).finish_non_exhaustive()
    }
}

/// What `prepare-commit-msg` saw of a message that was not final.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Draft {
    text: Vec<u8>,
    is_template: bool,
}

impl Document for Draft {
    const FORMAT: u32 = 1;
}

/// Judges the message for `prepare-commit-msg` or `commit-msg`, given that hook's arguments.
///
/// Call it in both, since the first remembers a template for the second. A
/// message that was ready in the first is ready again in the second, where one
/// of the user's hooks may have rewritten it.
///
/// Without an editor it starts no git process, unless the first or last
/// paragraph has a line that looks like a comment, so that settings matter.
pub fn examine(
    repository: &Repository,
    state_dir: &Path,
    hook: Hook,
    args: &[impl AsRef<OsStr>],
) -> Result<Verdict> {
    if is_replay(repository)? {
        return Ok(Verdict::Replay);
    }
    let path = args.first().ok_or(Error::NoMessageFile { hook })?;
    let path = repository.work_tree().join(path.as_ref());
    let text = read_capped(&path, MAX_SIZE)?.ok_or(Error::NoMessageFile { hook })?;
    let uses_editor = repository.env().get("GIT_EDITOR").is_none_or(|editor| editor != ":");
    let mut draft_name = OsStr::new("message-draft-").to_owned();
    draft_name.push(repository.work_tree_name());
    let draft_path = state_dir.join(draft_name);

    let mut draft: Option<Draft> = None;
    if hook == Hook::PrepareCommitMsg {
        let source = args.get(1).map(AsRef::as_ref).filter(|source| !source.is_empty());
        let is_template = source.is_some_and(|source| source == "template");
        // Users set `GIT_EDITOR=:` too, and then git goes on as if an editor had run.
        if uses_editor || is_template || source.is_none() || text.starts_with(b"\n") {
            let end = text.find(SCISSORS).map_or(text.len(), |start| start + SCISSORS.len());
            let draft = Draft { text: text[..end].into(), is_template };
            ensure_private_dir(state_dir)?;
            cache_document(&draft_path, &draft)?;
            return Ok(Verdict::Unfinished);
        }
    } else {
        draft = load_document(&draft_path)?;
    }
    remove_document(&draft_path)?;

    let is_edited = uses_editor || draft.is_some();
    let settings = if is_edited || depends_on_settings(&text) {
        Settings::read(repository)?
    } else {
        Settings::default()
    };
    let style = settings.style(is_edited, draft.as_ref().map_or(&text, |draft| &draft.text));
    let aborts = would_abort(&text, None, &style)
        || is_edited && is_untouched(&text, draft, &settings, &style);
    Ok(if aborts { Verdict::Aborting } else { Verdict::Ready(MessageFile { path, text, style }) })
}

/// Whether an edited message is only comments, or one of the templates that git may compare with.
fn is_untouched(text: &[u8], draft: Option<Draft>, settings: &Settings, style: &Style) -> bool {
    // A hook cannot see `--cleanup=strip`, so assume the worst.
    let strictest = Style { cleanup: Cleanup::Strip, ..style.clone() };
    let remembered = draft.filter(|draft| draft.is_template).map(|draft| draft.text);
    // Git, too, goes without a template that it cannot read.
    let configured = settings.template.as_ref().and_then(|path| fs::read(path).ok());
    [remembered, configured].iter().any(|it| would_abort(text, it.as_deref(), &strictest))
}

/// Whether the comment string or the cleanup mode could change what is done with a `-m` message.
fn depends_on_settings(text: &[u8]) -> bool {
    let is_comment_like =
        |line: &[u8]| line.first().is_some_and(|c| AUTO_COMMENTS.contains(c) || *c == b'/');
    let has_text = |line: &&[u8]| !line.trim_ascii().is_empty();
    let lines = || text.trim_ascii().lines();
    let mut edges = lines().take_while(has_text).chain(lines().rev().take_while(has_text));
    edges.any(is_comment_like) || text.contains_str(SCISSORS)
}
