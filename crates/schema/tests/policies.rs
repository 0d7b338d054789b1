//! Payload versions and source attribution.

use backtrail_schema::Directory;
use serde_json::{Value, json};

use crate::desk::{Desk, changes, classify, digest, object, with};

fn payload(version: i64, more: Value) -> Value {
    object(with(json!({"version": {"const": version}}), more))
}

fn event(payloads: &[Value]) -> Value {
    object(json!({"data": {"oneOf": payloads}}))
}

fn versions(numbers: &[i64]) -> Value {
    event(&Vec::from_iter(numbers.iter().map(|number| payload(*number, json!({"text": "string"})))))
}

#[test]
fn a_higher_payload_version_may_stand_beside_the_old_ones() {
    let grown = |old: Value| event(&[payload(1, old), payload(2, json!({}))]);
    let added = ".data[version=2] payload-version-added";
    #[rustfmt::skip]
    let cases: &[(Value, Value, &[&str])] = &[
        (versions(&[1]), versions(&[1, 2]), &[added]),
        (versions(&[0, 1]), versions(&[0, 1, 2, 7]), &[added, ".data[version=7] payload-version-added"]),
        (versions(&[1]), versions(&[2]), &[".data.version type-changed!"]),
        (versions(&[1]), versions(&[2, 3]), &[".data type-changed!"]),
        (versions(&[1, 3]), versions(&[1, 2, 3]), &[".data union-variants-changed!"]),
        (versions(&[1, 3]), versions(&[1, 2, 3, 4]), &[".data union-variants-changed!"]),
        (versions(&[-1, 0]), versions(&[-1, 0, 2]), &[".data union-variants-changed!"]),
        (versions(&[1]), grown(json!({"text?": "string"})), &[".data[version=1].text property-made-optional", added]),
        (versions(&[1]), grown(json!({"text": "null"})), &[".data union-variants-changed!", ".data[version=1].text type-changed!"]),
    ];
    for (before, after, expected) in cases {
        assert_eq!(
            classify(&json!({"body": "data"}), before, after),
            *expected,
            "{before} to {after}"
        );
    }
}

#[test]
fn payload_versions_are_only_for_the_whole_body_of_an_ordinary_event() {
    let (before, after) = (versions(&[0, 1]), versions(&[0, 1, 2]));
    for settings in
        [json!({"body": "data", "critical": true}), json!({"kind": "envelope"}), json!({})]
    {
        assert_eq!(
            classify(&settings, &before, &after),
            [".data union-variants-changed!"],
            "{settings}"
        );
    }
    let whole = [before, after].map(|event| event["properties"]["data"].clone());
    assert_eq!(changes(&whole[0], &whole[1]), ["[version=2] payload-version-added"]);
}

/// A kind that begins with `+` is marked.
fn source(kind: &str, more: Value) -> Value {
    let source = object(with(json!({"kind": {"const": kind.trim_start_matches('+')}}), more));
    if kind.starts_with('+') { with(source, json!({"x-attribution": true})) } else { source }
}

fn slot(binding: &str, alternatives: Value) -> Value {
    let slot = json!({"binding": binding, "discriminator": "kind"});
    let union = json!({"oneOf": alternatives});
    if binding.is_empty() { union } else { with(union, json!({"x-attribution-slot": slot})) }
}

fn message(binding: &str, kinds: &str) -> Value {
    object(
        json!({"from": slot(binding, kinds.split(' ').map(|kind| source(kind, json!({}))).collect())}),
    )
}

#[test]
fn a_qualified_kind_is_harmless_only_under_a_saved_policy() {
    let (added, policy) =
        (".from[kind=\"bot\"] attribution-kind-added", ".from source-policy-changed!");
    let variants = ".from union-variants-changed!";
    #[rustfmt::skip]
    let cases: &[([&str; 2], [&str; 2], &[&str])] = &[
        (["s", "user +tool"], ["s", "user +tool +bot"], &[added]),
        (["s", "user"], ["s", "user +bot"], &[added]),
        (["", "user +tool"], ["s", "user +tool +bot"], &[policy]),
        (["s", "user +tool"], ["s", "user +tool bot"], &[variants]),
        (["s", "user +tool"], ["s", "user +tool +bot other"], &[variants, added]),
        (["", "user +tool"], ["", "user +tool +bot"], &[variants]),
        (["s", "user +tool"], ["s", "user"], &[variants]),
        (["s", "user +tool"], ["", "user +tool"], &[policy]),
        (["s", "user +tool"], ["t", "user +tool +bot"], &[policy]),
        (["s", "user +tool"], ["s", "+user +tool +bot"], &[policy]),
        (["s", "user +tool"], ["s", "user tool"], &[policy]),
        (["", "user +tool"], ["", "+user tool"], &[]),
    ];
    for (before, after, expected) in cases {
        let found = changes(&message(before[0], before[1]), &message(after[0], after[1]));
        assert_eq!(found, *expected, "{before:?} to {after:?}");
    }
    let found =
        classify(&json!({"kind": "header"}), &message("s", "user"), &message("s", "user +bot"));
    assert_eq!(found, [variants]);
}

#[test]
fn the_existing_groups_are_compared_as_usual() {
    let root = |alternatives| object(json!({"from": slot("s", alternatives)}));
    let before = root(json!([source("+tool", json!({"a": "string"}))]));
    let after = root(json!([source("+tool", json!({"a": "null"})), source("+bot", json!({}))]));
    assert_eq!(
        changes(&before, &after),
        [".from[kind=\"bot\"] attribution-kind-added", ".from[kind=\"tool\"].a type-changed!"]
    );
    let after = root(json!([
        source("+tool", json!({"a": "string"})),
        source("+tool", json!({"b": "null"}))
    ]));
    assert_eq!(changes(&before, &after), [".from[kind=\"tool\"] union-variants-changed!"]);
}

#[test]
fn a_slot_and_a_mark_may_stand_on_a_definition() {
    let definitions = json!({
        "Tool": source("+tool", json!({})),
        "Source": slot("s", json!([source("user", json!({})), {"$ref": "#/$defs/Tool"}])),
    });
    let root =
        with(object(json!({"from": {"$ref": "#/$defs/Source"}})), json!({"$defs": definitions}));
    assert_eq!(digest(&root), digest(&message("s", "+tool user")));
}

#[test]
fn a_slot_that_cannot_keep_its_promise_is_refused() {
    let from = |alternatives| object(json!({"from": slot("s", alternatives)}));
    let desk = Desk::new(json!({"reservedKinds": ["user"]}));
    for (root, words) in [
        (message("s", "+user"), "\"user\" marked, which config.json reserves"),
        (
            from(json!([source("+a", json!({})), source("a", json!({"b": "null"}))])),
            "both with and without",
        ),
        (
            from(json!([source("a", json!({})), {"type": "null"}])),
            "every alternative to be an object",
        ),
        (from(json!([source("", json!({}))])), "non-empty string literal"),
        (from(json!([object(json!({"kind?": {"const": "a"}}))])), "is a required"),
        (from(json!([object(json!({"kind": {"enum": ["a", "b"]}}))])), "string literal"),
        (
            from(json!([with(source("a", json!({})), json!({"x-attribution": "yes"}))])),
            "is not a boolean",
        ),
        (with(message("s", "a"), json!({"required": []})), "must be on a required property"),
        (
            object(json!({"from": {"x-attribution-slot": {"binding": "s"}}})),
            "a `binding` and a `discriminator`",
        ),
    ] {
        desk.root("r", root);
        let error = desk.refuses(Directory::generate, "invalid-schema", words);
        assert!(error.to_string().starts_with("roots/r.json#/properties/from/x-attribution-slot "));
    }
}
