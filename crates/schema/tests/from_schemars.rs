//! What schemars really emits, changed in each classified way. `e2e` does the same with pydantic and zod.

#![expect(dead_code, reason = "only the types' schemas are used")]

use std::collections::BTreeMap;

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, json_schema};
use serde_json::{Value, json};

use crate::desk::{classify, digest};

#[derive(JsonSchema)]
struct Turn<Body> {
    id: String,
    data: Body,
    replies: Vec<Self>,
}

fn emitted<Body: JsonSchema>(settings: SchemaSettings) -> Value {
    settings.into_generator().into_root_schema_for::<Turn<Body>>().to_value()
}

#[track_caller]
fn assert_change<Before: JsonSchema, After: JsonSchema>(expected: &[&str]) {
    for settings in [SchemaSettings::draft2020_12(), SchemaSettings::draft07()] {
        let (before, after) = (emitted::<Before>(settings.clone()), emitted::<After>(settings));
        let mut found = classify(&json!({"body": "data"}), &before, &after);
        // The replies are not part of the body, so there the same change is judged strictly.
        let in_replies =
            found.extract_if(.., |item| item.starts_with(".replies[].data")).collect::<Vec<_>>();
        assert!(
            !in_replies.is_empty() && in_replies.iter().all(|item| item.ends_with('!')),
            "{in_replies:?}"
        );
        assert_eq!(
            Vec::from_iter(found.iter().map(|item| item.strip_prefix(".data").unwrap())),
            expected
        );
    }
}

/// Declares structs that derive their schemas.
macro_rules! types {
    ($($item:item)*) => { $(#[derive(JsonSchema)] $item)* };
}

types! {
    struct Empty {}
    struct Has<T> { text: T }
    struct Defaulted { #[serde(default)] text: String }
    struct Short { #[schemars(length(max = 9))] text: String }
    #[serde(deny_unknown_fields)]
    struct Closed { text: String }
    #[serde(deny_unknown_fields)]
    struct ClosedWithLabel { text: String, label: Option<String> }
    enum Two { A, B }
    enum Three { A, B, C }
    enum Documented {
        /// This makes it a `oneOf`.
        B,
        A,
    }
    #[serde(tag = "kind", rename_all = "lowercase")]
    enum Part<T> { Text(T), Image { url: String } }
    struct Flat<T> { #[serde(flatten)] part: Part<T>, at: u32 }
    #[schemars(transform = |schema: &mut schemars::Schema| _ = schema.insert("minItems".into(), 1.into()))]
    struct ShortPair(u32, u32);
    struct Version<const N: u32> { #[schemars(extend("const" = N))] version: u32 }
    #[serde(untagged)]
    enum Either<A, B> { A(A), B(B) }
    #[serde(tag = "kind", rename_all = "lowercase")]
    enum Source { User, #[schemars(extend("x-attribution" = true))] Tool }
    #[serde(tag = "kind", rename_all = "lowercase")]
    enum Bot { #[schemars(extend("x-attribution" = true))] Bot }
    #[serde(tag = "kind", rename_all = "lowercase")]
    enum Admin { Admin }
    struct Slot<T> {
        #[schemars(extend("x-attribution-slot" = json_schema!({"binding": "source", "discriminator": "kind"})))]
        text: T,
    }
}

type Text = Has<String>;

#[test]
fn properties() {
    assert_change::<Empty, Has<Option<String>>>(&[".text optional-property-added"]);
    assert_change::<Closed, ClosedWithLabel>(&[".label optional-property-added!"]);
    assert_change::<Empty, Text>(&[".text required-property-added!"]);
    assert_change::<Text, Empty>(&[".text property-removed!"]);
    assert_change::<Text, Defaulted>(&[".text property-made-optional"]);
    assert_change::<Defaulted, Text>(&[".text property-made-required!"]);
    assert_change::<Text, Has<Option<String>>>(&[
        ".text property-made-optional",
        ".text type-changed!",
    ]);
}

#[test]
fn types_maps_and_tuples() {
    assert_change::<Text, Has<bool>>(&[".text type-changed!"]);
    assert_change::<Text, Short>(&[".text constraint-changed!"]);
    assert_change::<Has<u32>, Has<u64>>(&[".text constraint-changed!"]);
    assert_change::<Text, Closed>(&[" index-signature-changed!"]);
    assert_change::<BTreeMap<String, String>, BTreeMap<u32, String>>(&[
        " index-signature-changed!",
    ]);
    assert_change::<BTreeMap<String, String>, BTreeMap<String, bool>>(&["[*] type-changed!"]);
    assert_change::<(u32, u32), (u32, u32, u32)>(&[" tuple-length-changed!"]);
    assert_change::<(u32, u32), ShortPair>(&["[1] tuple-element-cardinality-changed!"]);
}

#[test]
fn unions_and_policies() {
    assert_change::<Two, Three>(&[" union-variants-changed!"]);
    assert_change::<Part<Text>, Part<Has<bool>>>(&["[kind=\"text\"].text type-changed!"]);
    assert_change::<Flat<Text>, Flat<Defaulted>>(&["[kind=\"text\"].text property-made-optional"]);
    assert_change::<Version<1>, Either<Version<1>, Version<2>>>(&[
        "[version=2] payload-version-added",
    ]);
    assert_change::<Slot<Source>, Slot<Either<Source, Bot>>>(&[
        ".text[kind=\"bot\"] attribution-kind-added",
    ]);
    assert_change::<Slot<Source>, Slot<Either<Source, Admin>>>(&[".text union-variants-changed!"]);
    assert_change::<Has<Source>, Slot<Either<Source, Bot>>>(&[".text source-policy-changed!"]);
}

#[test]
fn drafts_inlining_and_comments_leave_the_digest_alone() {
    type Body<Choice> = (Option<Choice>, Flat<Has<Option<Part<Empty>>>>, BTreeMap<String, Value>);
    let expected = digest(&emitted::<Body<Two>>(SchemaSettings::draft2020_12()));
    let inlining =
        SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
    for settings in [SchemaSettings::draft07(), SchemaSettings::draft2019_09(), inlining] {
        assert_eq!(digest(&emitted::<Body<Documented>>(settings)), expected);
    }
}
