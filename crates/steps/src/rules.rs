//! Git's ignore rules, and the user's exceptions to them.

use std::sync::OnceLock;

use bstr::ByteSlice as _;
use gix_glob::pattern::{Case, Mode};
use gix_glob::{Pattern, wildmatch};
use sha2::{Digest as _, Sha256};

use crate::snapshot::is_within;

/// Equal digests mean that every name in a folder is judged alike.
pub(crate) type Digest = [u8; 32];

/// One file of ignore rules, over the weaker ones above it.
pub(crate) struct Rules<'a> {
    weaker: Option<&'a Self>,
    /// How much of a path belongs to the folder that holds the file, with its slash.
    prefix_len: usize,
    text: Vec<u8>,
    /// Parsed on first use: most scans judge no name at all.
    patterns: OnceLock<Vec<Pattern>>,
    case: Case,
    pub(crate) digest: Digest,
}

impl<'a> Rules<'a> {
    /// No rules. `context` is whatever else decides how names are judged.
    pub(crate) fn none(ignore_case: bool, context: &str) -> Self {
        let case = if ignore_case { Case::Fold } else { Case::Sensitive };
        let digest = Sha256::digest(format!("{case:?} {context}")).into();
        Self {
            weaker: None,
            prefix_len: 0,
            text: Vec::new(),
            patterns: OnceLock::new(),
            case,
            digest,
        }
    }

    /// Adds the rules of a file in `folder`.
    pub(crate) fn with(&'a self, folder: &[u8], text: Vec<u8>) -> Self {
        let digest = Sha256::digest([&self.digest, folder, b"\0", &text].concat()).into();
        let prefix_len = folder.len() + usize::from(!folder.is_empty());
        Self {
            weaker: Some(self),
            prefix_len,
            text,
            patterns: OnceLock::new(),
            case: self.case,
            digest,
        }
    }

    /// Whether a path in a folder that is not itself ignored is ignored.
    pub(crate) fn ignores(&self, path: &[u8], is_folder: bool) -> bool {
        let patterns = self.patterns.get_or_init(|| parse(&self.text));
        verdict(patterns, &path[self.prefix_len..], is_folder, self.case)
            .unwrap_or_else(|| self.weaker.is_some_and(|weaker| weaker.ignores(path, is_folder)))
    }
}

/// The patterns of ignored paths that are covered anyway.
pub(crate) struct Exceptions {
    all: Vec<Pattern>,
    for_folders: Vec<Pattern>,
}

impl Exceptions {
    pub(crate) fn new(patterns: &[String]) -> Self {
        let all = parse(patterns.join("\n").as_bytes());
        let for_folders = all.iter().filter(|pattern| pattern.mode.contains(Mode::MUST_BE_DIR));
        Self { for_folders: for_folders.cloned().collect(), all }
    }

    /// Whether the patterns include a path, unless none speaks of it.
    pub(crate) fn includes(&self, path: &[u8], is_folder: bool) -> Option<bool> {
        let patterns = if is_folder { &self.for_folders } else { &self.all };
        verdict(patterns, path, is_folder, Case::Sensitive)
    }

    /// Whether a pattern spells out this folder, which must then be entered even if it is ignored.
    pub(crate) fn lead_into(&self, folder: &[u8]) -> bool {
        self.all.iter().any(|pattern| {
            !pattern.is_negative() && pattern.text != folder && is_within(&pattern.text, folder)
        })
    }
}

fn parse(text: &[u8]) -> Vec<Pattern> {
    gix_ignore::parse(text, false).map(|(pattern, ..)| pattern).collect()
}

/// What the last matching pattern says.
fn verdict(patterns: &[Pattern], path: &[u8], is_folder: bool, case: Case) -> Option<bool> {
    let name_start = path.rfind_byte(b'/').map(|slash| slash + 1);
    let slashes = wildmatch::Mode::NO_MATCH_SLASH_LITERAL;
    let matches = |pattern: &&Pattern| {
        pattern.matches_repo_relative_path(
            path.as_bstr(),
            name_start,
            Some(is_folder),
            case,
            slashes,
        )
    };
    patterns.iter().rev().find(matches).map(|pattern| !pattern.is_negative())
}
