//! The records that Backtrail writes to a [log](super::mirror).

use backtrail_fs::schema::Time;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

const FORMAT: u32 = 1;

/// The first record, unless the session was planted: then that is OpenCode's own document.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Header<'a> {
    #[schemars(extend("const" = FORMAT))]
    format: u32,
    /// The session itself, or for a subagent's log the one that began the family.
    root: &'a str,
    /// OpenCode's own description of the session.
    info: &'a Value,
}

impl<'a> Header<'a> {
    pub(super) fn new(root: &'a str, info: &'a Value) -> Self {
        Self { format: FORMAT, root, info }
    }
}

/// Any later record. What is a `Value` comes from OpenCode's database as it is.
#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub(crate) enum Record<'a> {
    Message {
        info: Option<Value>,
        parts: Vec<Value>,
    },
    Title {
        title: Option<&'a str>,
    },
    Removed {
        #[schemars(with = "Time")]
        timestamp: &'a str,
        removed: Vec<String>,
    },
    Undone {
        #[schemars(with = "Time")]
        timestamp: &'a str,
        undone: Vec<String>,
    },
}
