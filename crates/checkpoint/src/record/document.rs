use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// The version of Backtrail's own additions, stored as `backtrail_format` in each record it writes.
pub const FORMAT: u32 = 1;

/// Why bytes are not a usable document. It never quotes them.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message describes its variant")]
pub enum DocumentError {
    #[error("the JSON is damaged at line {line}, column {column}")]
    Syntax { line: usize, column: usize },
    #[error("a value is missing, repeated or invalid at line {line}, column {column}")]
    Shape { line: usize, column: usize },
    #[error("it has format {found}, and this version of Backtrail reads only up to {FORMAT}")]
    NewerFormat { found: u64 },
}

/// A JSON document in its stored form.
pub trait Document: Serialize + DeserializeOwned {
    /// Parses stored bytes, and refuses a format newer than [`FORMAT`].
    fn from_json(bytes: &[u8]) -> Result<Self, DocumentError> {
        parse(bytes)
    }

    /// Renders the stored bytes: indented by two spaces, with a final newline.
    fn to_json(&self) -> Vec<u8> {
        let mut bytes = serde_json::to_vec_pretty(self).expect("every key is a string");
        bytes.push(b'\n');
        bytes
    }
}

pub(super) fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, DocumentError> {
    #[derive(Deserialize)]
    struct Version {
        backtrail_format: Option<u64>,
    }
    // The version comes first: a newer record may have any shape.
    match serde_json::from_slice::<Version>(bytes).map_err(position_only)?.backtrail_format {
        Some(found) if found > FORMAT.into() => Err(DocumentError::NewerFormat { found }),
        _ => serde_json::from_slice(bytes).map_err(position_only),
    }
}

/// serde's own message quotes values, which may be recorded text.
fn position_only(error: serde_json::Error) -> DocumentError {
    let (line, column) = (error.line(), error.column());
    if error.is_data() {
        DocumentError::Shape { line, column }
    } else {
        DocumentError::Syntax { line, column }
    }
}
