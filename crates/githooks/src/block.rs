//! The shell text that goes into hook scripts.

use std::ops::Range;

use bstr::ByteSlice as _;

use crate::Hook;

const CALL_START: &str = "# >>> backtrail: `backtrail disable` removes this block\n";
const KEPT_START: &str = "# >>> backtrail: runs the hook that was here, now kept as ";
const END: &str = "# <<< backtrail\n";

const SHEBANG: &str = "#!/bin/sh\n";
/// Tells a script that we wrote from an empty one of the user's.
const CREATED: &str = "# Backtrail created this file. Lines that you add below are kept.\n";

/// Saves `commit-msg` a process where no editor ran and the message ends with the trailer.
const UNLESS_LINKED: &str = r#"backtrail_last=
    if [ "${GIT_EDITOR-}" = : ] && [ -r "${1-}" ]; then
        while read -r backtrail_line; do backtrail_last=$backtrail_line; done <"$1"
    fi
    [ "${backtrail_last%%:*}" = Backtrail-Checkpoint ] || "#;

/// A commit need not wait for `post-commit` where the reflog will outlast it. That of a linked work
/// tree goes with the tree, perhaps at once.
const IN_BACKGROUND: &str = "if [ -f .git/logs/HEAD ]; \
    then (exec </dev/null >/dev/null 2>&1; backtrail_call) & else backtrail_call; fi";

/// A hook script without Backtrail's call.
#[derive(Clone, Debug)]
pub(crate) struct Body(Vec<u8>);

impl Body {
    /// A script that does nothing.
    pub(crate) fn empty() -> Self {
        Self([SHEBANG, CREATED].concat().into())
    }

    /// A script that runs the hook called `name` in the [mirror](crate::mirror).
    pub(crate) fn running_kept(name: &str) -> Self {
        let script = format!(
            r#"{SHEBANG}{KEPT_START}{name}
hooks=$(CDPATH='' cd -P -- "$(dirname -- "$0")" && pwd -P) || exit
kept=$hooks.backtrail/{name}
if [ -f "$kept" ] || [ -L "$kept" ]; then
    # It must find the same neighbours there as it did here.
    for file in "$hooks"/* "$hooks"/.[!.]*; do
        link=$hooks.backtrail/${{file##*/}}
        if [ -e "$file" ] && [ ! -e "$link" ] && [ "${{file##*.}}" != sample ]; then
            ln -s "../${{hooks##*/}}/${{file##*/}}" "$link" 2>/dev/null
        fi
    done
    [ ! -x "$kept" ] || "$kept" "$@" || exit
fi
{END}{CREATED}"#
        );
        Self(script.into())
    }

    /// Takes the call out of a script, if it has one.
    pub(crate) fn of(script: &[u8]) -> Self {
        Self(without_block(script, CALL_START))
    }

    /// Whether every line is Backtrail's.
    pub(crate) fn is_ours(&self) -> bool {
        without_block(&self.0, KEPT_START) == Self::empty().0
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0 == Self::empty().0
    }

    /// The name of the kept hook that it runs.
    pub(crate) fn kept_name(&self) -> Option<&str> {
        let (_, rest) = self.0.split_once_str(KEPT_START)?;
        rest.lines().next()?.to_str().ok().filter(|name| !name.contains('/'))
    }

    /// Whether shell code can go below its first line, and it can then start itself.
    pub(crate) fn takes_a_block(&self) -> bool {
        let Ok(script) = self.0.to_str() else { return false };
        let Some((shebang, _)) = script.strip_prefix("#!").and_then(|s| s.split_once('\n')) else {
            return false;
        };
        let words = shebang.split([' ', '\t']).filter(|word| !word.is_empty());
        let mut programs = words.filter_map(|word| word.rsplit('/').next());
        let is_shell = matches!(programs.find(|name| *name != "env"), Some("sh" | "bash" | "dash"));
        // Another interpreter that is handed this very file would choke on the block.
        let is_polyglot = script.lines().any(|line| {
            line.contains("exec")
                && line.split_whitespace().any(|word| word.trim_matches('"') == "$0")
        });
        is_shell && !is_polyglot
    }

    /// The script as it stays after Backtrail has left.
    pub(crate) fn handed_back(&self) -> Vec<u8> {
        self.0.replacen(CREATED, "", 1)
    }

    /// The script with a block that runs the shell command `call`.
    pub(crate) fn with_call(&self, hook: Hook, call: &str) -> Vec<u8> {
        let (shebang, rest) = self.0.split_at(self.0.find_byte(b'\n').map_or(0, |end| end + 1));
        let code = if !self.is_empty() && (hook.can_refuse() || hook.reads_stdin()) {
            around(hook, call)
        } else {
            let call = match hook {
                Hook::CommitMsg => format!("{UNLESS_LINKED}{{ {call}; }}"),
                Hook::PostCommit => format!("backtrail_call() {{ {call}; }}\n    {IN_BACKGROUND}"),
                _ => call.to_owned(),
            };
            // The test of `$0` is for other hooks that are links to this file.
            format!("case ${{0##*/}} in {hook}*)\n    {call}\nesac\n")
        };
        [shebang, CALL_START.as_bytes(), code.as_bytes(), END.as_bytes(), rest].concat()
    }
}

/// Code that runs the rest of the script as a child, since that may end in `exit` or `exec`.
///
/// Where the user's code can refuse, it goes first: it may rewrite the message,
/// and nothing is recorded for what it turns down.
fn around(hook: Hook, call: &str) -> String {
    let (save, feed) = if hook.reads_stdin() {
        (
            "    backtrail_input=$(cat; echo .)\n",
            r#"printf %s "${backtrail_input%.}" 2>/dev/null | "#,
        )
    } else {
        ("", "")
    };
    let theirs = format!(r#"{feed}BACKTRAIL_INNER_HOOK=1 "$0" "$@" || exit"#);
    let ours = format!("{feed}{{ {call}; }}");
    let (first, second) = if hook.can_refuse() { (theirs, ours) } else { (ours, theirs) };
    format!(
        "case ${{0##*/}}:${{BACKTRAIL_INNER_HOOK-}} in {hook}*:)\n\
         {save}    {first}\n    {second}\n    exit 0\nesac\nunset BACKTRAIL_INNER_HOOK\n"
    )
}

/// Whether a script holds a block that Backtrail put there.
pub(crate) fn has_call(script: &[u8]) -> bool {
    find_block(script, CALL_START).is_some()
}

fn find_block(script: &[u8], opening: &str) -> Option<Range<usize>> {
    let start = script.find(opening)?;
    Some(start..start + script[start..].find(END)? + END.len())
}

fn without_block(script: &[u8], opening: &str) -> Vec<u8> {
    let block = find_block(script, opening).unwrap_or_default();
    [&script[..block.start], &script[block.end..]].concat()
}
