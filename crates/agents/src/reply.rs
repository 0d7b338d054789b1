use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

/// Recognises a reply without holding its text, so that it can wait in a queue.
///
/// White space is left out, since a hook joins and trims a response's blocks.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct ReplyMark(String);

impl ReplyMark {
    /// Marks a reply, unless it is blank.
    pub fn of(text: &str) -> Option<Self> {
        let mut hasher = Sha256::new();
        text.split_whitespace().for_each(|word| hasher.update(word));
        (!text.trim().is_empty()).then(|| Self(hex::encode(&hasher.finalize()[..12])))
    }
}
