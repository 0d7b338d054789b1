//! Replaces folders at the start of the paths in a JSON string.

use aho_corasick::AhoCorasick;

/// Folders and their replacements, as JSON spells them. The longest folder that fits wins.
pub(crate) struct Moves {
    folders: AhoCorasick,
    replacements: Vec<Vec<u8>>,
}

impl Moves {
    pub(crate) fn new(pairs: &[(String, String)]) -> Self {
        let folders = AhoCorasick::new(pairs.iter().map(|(from, _)| escaped(from)))
            .expect("a few paths are far below the automaton's limits");
        Self { folders, replacements: pairs.iter().map(|(_, to)| escaped(to)).collect() }
    }

    /// Adds `text`, the inside of a JSON string, to `out`.
    pub(crate) fn apply(&self, text: &[u8], out: &mut Vec<u8>) {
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
pub(crate) fn escaped(text: &str) -> Vec<u8> {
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
