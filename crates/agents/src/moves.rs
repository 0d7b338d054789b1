//! Replaces folders at the start of the paths in a JSON string.

use aho_corasick::AhoCorasick;

use crate::Relocation;
use crate::json_strings::{JsonString, strings};

/// The keys of signed and encoded text.
const SEALED: [&[u8]; 5] =
    [b"thinking", b"signature", b"data", b"encrypted_content", b"reasoningText"];
/// The ends of the keys that hold a path and nothing else, in lower case.
const PATH_KEYS: [&str; 10] = [
    "cwd",
    "path",
    "paths",
    "dir",
    "directory",
    "directories",
    "filename",
    "filenames",
    "root",
    "roots",
];

/// Sets the paths in a transcript for a new place.
pub(crate) struct PathEditor {
    moves: Moves,
    home: Option<Vec<u8>>,
}

impl PathEditor {
    pub(crate) fn new(how: &Relocation) -> Self {
        Self { moves: Moves::new(&how.moves), home: how.home.as_deref().map(escaped) }
    }

    /// Adds `text`, the inside of the JSON string under `key`, to `out`.
    pub(crate) fn apply(&self, key: &[u8], text: &[u8], out: &mut Vec<u8>) {
        let start = out.len();
        if SEALED.contains(&key) {
            return out.extend(text);
        }
        self.moves.apply(text, out);
        let is_below_home = matches!(out[start..], [b'~'] | [b'~', b'/', ..]);
        if let Some(home) = self.home.as_ref().filter(|_| is_below_home && holds_a_path(key)) {
            out.splice(start..=start, home.iter().copied());
        }
    }

    /// Edits every string of a record.
    pub(crate) fn edit(&self, json: &[u8]) -> Vec<u8> {
        let (mut out, mut copied) = (Vec::new(), 0);
        for JsonString { key, range, .. } in strings(json) {
            out.extend(&json[copied..range.start]);
            copied = range.end;
            // OpenCode's signed reasoning has the key of any other text.
            let is_reasoning = out.ends_with(br#""type":"reasoning","text":""#);
            self.apply(if is_reasoning { SEALED[0] } else { key }, &json[range], &mut out);
        }
        out.extend(&json[copied..]);
        out
    }
}

fn holds_a_path(key: &[u8]) -> bool {
    let key = key.to_ascii_lowercase();
    PATH_KEYS.iter().any(|end| key.ends_with(end.as_bytes()))
}

/// Folders and their replacements, as JSON spells them. The longest folder that fits wins.
struct Moves {
    folders: AhoCorasick,
    replacements: Vec<Vec<u8>>,
}

impl Moves {
    fn new(pairs: &[(String, String)]) -> Self {
        let folders = AhoCorasick::new(pairs.iter().map(|(from, _)| escaped(from)))
            .expect("a few paths are far below the automaton's limits");
        Self { folders, replacements: pairs.iter().map(|(_, to)| escaped(to)).collect() }
    }

    /// Adds `text`, the inside of a JSON string, to `out`.
    fn apply(&self, text: &[u8], out: &mut Vec<u8>) {
        let mut found: Vec<_> = (self.folders.find_overlapping_iter(text))
            .filter(|found| starts_path(&text[..found.start()]) && ends_name(&text[found.end()..]))
            .collect();
        found.sort_by_key(|found| (found.start(), std::cmp::Reverse(found.end())));
        let mut copied = 0;
        for found in found {
            if found.start() >= copied {
                out.extend(&text[copied..found.start()]);
                out.extend(&self.replacements[found.pattern()]);
                copied = found.end();
            }
        }
        out.extend(&text[copied..]);
    }
}

/// What JSON has between the quotes for `text`.
fn escaped(text: &str) -> Vec<u8> {
    let quoted = serde_json::Value::from(text).to_string();
    quoted.as_bytes()[1..quoted.len() - 1].to_vec()
}

fn starts_path(before: &[u8]) -> bool {
    match before {
        [] | [.., b'\\', b'n' | b'r' | b't'] | [.., b':', b'/', b'/'] => true,
        [.., last] => !is_in_name(*last) && !b"/.~})".contains(last),
    }
}

fn ends_name(after: &[u8]) -> bool {
    // A full stop may end the sentence.
    after.strip_prefix(b".").unwrap_or(after).first().is_none_or(|next| !is_in_name(*next))
}

fn is_in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || !byte.is_ascii() || b"-_+@".contains(&byte)
}
