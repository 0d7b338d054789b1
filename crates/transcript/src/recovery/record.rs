use std::fmt;

use serde_json::Value;

/// One message of a rebuilt conversation, with every field that it was written with.
#[derive(Clone, PartialEq)]
#[non_exhaustive]
pub struct Record {
    /// The number of its line, from 1. It is 0 for a record that is not in the file.
    pub line: u64,
    /// The record, which is an object.
    pub value: Value,
}

impl Record {
    /// Wraps a message that is not from a file.
    pub fn new(value: Value) -> Self {
        Self { line: 0, value }
    }

    /// Its id.
    pub fn uuid(&self) -> &str {
        self.value["uuid"].as_str().unwrap_or_default()
    }

    /// Its `type`, such as `user`, `assistant` or `system`.
    pub fn kind(&self) -> &str {
        self.value["type"].as_str().unwrap_or_default()
    }

    /// Its content blocks of one type.
    pub(super) fn blocks(&self, kind: &str) -> impl Iterator<Item = &Value> {
        let blocks = self.value["message"]["content"].as_array().into_iter().flatten();
        blocks.filter(move |block| block["type"] == kind)
    }
}

/// Sets the token counts of a record's response to zero, since they describe an older context.
#[doc(hidden)]
pub fn forget_usage(record: &mut Value) {
    if let Some(usage) = record.pointer_mut("/message/usage").and_then(Value::as_object_mut) {
        for count in ["input", "output", "cache_creation_input", "cache_read_input"] {
            usage.insert(format!("{count}_tokens"), 0.into());
        }
    }
}

/// Leaves out the content, which may hold secrets.
impl fmt::Debug for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Record on line {}", self.line)
    }
}
