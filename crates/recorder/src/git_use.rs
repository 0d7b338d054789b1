//! What a shell command has git do.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The subcommands that put no line into the work tree. Any other may be an alias for one that does.
const HARMLESS: [&str; 17] = [
    "add",
    "blame",
    "branch",
    "commit",
    "config",
    "diff",
    "fetch",
    "grep",
    "log",
    "ls-files",
    "mv",
    "push",
    "remote",
    "rev-parse",
    "rm",
    "status",
    "tag",
];

/// In ascending order.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub(crate) enum GitUse {
    None,
    Harmless,
    /// It may bring lines from other commits into the work tree.
    Writing,
}

impl GitUse {
    pub(crate) fn of(command: &str) -> Self {
        let is_separator = |c: char| c.is_whitespace() || ";&|()`'\"".contains(c);
        let mut words = command.split(is_separator).filter(|word| !word.is_empty());
        let mut most = Self::None;
        while let Some(word) = words.next() {
            match word.rsplit('/').next() {
                Some("git") if is_harmless(&mut words, command) => most = Self::Harmless,
                // Other programs, such as `gh`, check branches out too.
                Some("git" | "checkout") => return Self::Writing,
                _ => {}
            }
        }
        most
    }
}

/// Reads git's arguments up to the subcommand.
fn is_harmless<'a>(words: &mut impl Iterator<Item = &'a str>, command: &str) -> bool {
    while let Some(word) = words.next() {
        match word {
            "-c" | "-C" => _ = words.next(),
            _ if word.starts_with('-') => {}
            "show" => return !command.contains('>'),
            // With a path after it, the word was another program's argument.
            _ => return HARMLESS.contains(&word) || word.contains(['.', '/']),
        }
    }
    true
}

#[cfg(test)]
mod tests {
    use super::GitUse;

    #[test]
    fn a_command_is_judged_by_its_strongest_use() {
        for (command, expected) in [
            ("cat .gitignore digits", GitUse::None),
            ("git status&&git -C sub --no-pager diff", GitUse::Harmless),
            ("/usr/bin/git -c a=b commit -m 'Merge it'", GitUse::Harmless),
            ("git add . ; git stash pop; git log", GitUse::Writing),
            ("echo $(git show old:file) >file", GitUse::Writing),
            ("git show HEAD; grep git .gitignore", GitUse::Harmless),
            ("git co main", GitUse::Writing),
            ("gh pr checkout 7", GitUse::Writing),
        ] {
            assert_eq!(GitUse::of(command), expected, "{command}");
        }
    }
}
