//! What `schema` prints, whether it succeeds or not.

use backtrail_schema::{Comparison, Error};
use schemars::JsonSchema;
use serde::Serialize;

#[derive(Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Outcome<'a> {
    schema_version: u32,
    ok: bool,
    operation: &'static str,
    message: String,
    changes: Vec<Change<'a>>,
    roots: Vec<Root<'a>>,
    files: &'a [String],
    #[serde(skip_serializing_if = "Option::is_none")]
    record_id: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    code: Option<&'static str>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Change<'a> {
    root: &'a str,
    path: &'a str,
    kind: &'static str,
    description: &'a str,
    requires_compatibility_review: bool,
    /// The same number for all items that are one edit to a shared type.
    group: usize,
}

#[derive(Serialize, JsonSchema)]
struct Root<'a> {
    key: &'a str,
    kind: &'static str,
    before: Option<&'a str>,
    after: Option<&'a str>,
}

impl<'a> Outcome<'a> {
    pub(crate) fn success(
        message: String,
        comparison: &'a Comparison,
        files: &'a [String],
    ) -> Self {
        Self { ok: true, message, files, ..Self::listing(comparison) }
    }

    pub(crate) fn failure(message: String, error: &'a Error) -> Self {
        let pending = error.pending().map(Self::listing).unwrap_or_default();
        Self { message, code: Some(error.code()), ..pending }
    }

    /// Says what it is the outcome of.
    pub(crate) fn of(self, operation: &'static str, record_id: Option<&'a str>) -> Self {
        Self { schema_version: 1, operation, record_id, ..self }
    }

    fn listing(comparison: &'a Comparison) -> Self {
        let mut changes = Vec::new();
        for (group, members) in comparison.groups().into_iter().enumerate() {
            changes.extend(members.into_iter().map(|change| Change {
                root: &change.root,
                path: &change.path,
                kind: change.kind.as_str(),
                description: &change.description,
                requires_compatibility_review: change.requires_compatibility_review,
                group,
            }));
        }
        changes.sort_by_key(|change| (change.root, change.path));
        let roots = comparison.roots.iter().map(|root| Root {
            key: &root.key,
            kind: root.kind.as_str(),
            before: root.before.as_deref(),
            after: root.after.as_deref(),
        });
        Self { changes, roots: roots.collect(), ..Self::default() }
    }
}
