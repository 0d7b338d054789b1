//! The line in a commit message that links the commit to a checkpoint.

use bstr::ByteSlice as _;

use crate::CheckpointId;

/// The key of the trailer that Backtrail writes.
pub const KEY: &str = "Backtrail-Checkpoint";
/// The key of the trailer that Entire writes.
pub const ENTIRE_KEY: &str = "Entire-Checkpoint";

/// Finds the checkpoints that a message names under either key, in order and once each.
///
/// A trailer counts anywhere, since a squash indents the messages that it quotes.
pub fn ids(message: impl AsRef<[u8]>) -> Vec<CheckpointId> {
    ids_under(&[KEY, ENTIRE_KEY], message)
}

/// Like [`ids`], for the given keys only.
pub fn ids_under(keys: &[&str], message: impl AsRef<[u8]>) -> Vec<CheckpointId> {
    let message = message.as_ref();
    let mut ids = Vec::new();
    for colon in message.find_iter(":") {
        let before = &message[..colon];
        let key = before.rsplit(|byte| !is_word(byte) && *byte != b'-').next().unwrap_or_default();
        if keys.iter().any(|wanted| key.eq_ignore_ascii_case(wanted.as_bytes()))
            && let Some(id) = leading_id(&message[colon + 1..])
            && !ids.contains(&id)
        {
            ids.push(id);
        }
    }
    ids
}

fn leading_id(value: &[u8]) -> Option<CheckpointId> {
    let value = &value[value.find_not_byteset(" \t")?..];
    value.split(|byte| !is_word(byte)).next()?.to_str().ok()?.parse().ok()
}

fn is_word(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || *byte == b'_'
}
