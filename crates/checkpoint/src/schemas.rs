//! The schemas of what this crate stores.

use backtrail_fs::schema::Root;
use schemars::JsonSchema;
use serde_json::{Value, json};

use crate::record::{self, Document, FORMAT};
use crate::{backend, mirror};

/// Describes each type that this crate stores.
pub fn stored_types() -> Vec<Root> {
    vec![
        document::<record::AssetManifest>("checkpoint-assets"),
        document::<record::CompactLine>("checkpoint-compact-line"),
        document::<record::LineRecord>("checkpoint-lines"),
        document::<record::RootRecord>("checkpoint-root"),
        document::<record::SessionRecord>("checkpoint-session"),
        document::<record::TaskRecord>("checkpoint-task"),
        document::<record::TaskCheckpoint>("checkpoint-task-checkpoint"),
        document::<record::TaskStep>("checkpoint-task-step"),
        Root::document::<mirror::Entry>("checkpoint-mirror-backlog"),
        Root::read::<backend::stream::Progress>("checkpoint-stream-note"),
    ]
}

/// Every document is asked for its format, even if its type has no such field. Entire's have none.
fn document<T: Document + JsonSchema>(key: &'static str) -> Root {
    const NAME: &str = "backtrail_format";
    let mut root = Root::read::<T>(key);
    let required = root.schema.get("required").and_then(Value::as_array);
    root.schema.ensure_object()["properties"][NAME] =
        match required.is_some_and(|names| names.contains(&NAME.into())) {
            true => json!({"const": FORMAT}),
            false => json!({"anyOf": [{"const": FORMAT}, {"type": "null"}]}),
        };
    root
}
