//! What enters a digest, and what does not.

use std::collections::HashMap;

use backtrail_schema::Directory;
use serde_json::{Value, json};

use crate::desk::{Desk, INITIAL, any_of, digest, draft, items, object, with};

fn to(name: &str) -> Value {
    json!({"$ref": format!("#/$defs/{name}")})
}

#[test]
fn renaming_inlining_reordering_and_unrolling_need_only_generate() {
    let node = |next: Value| object(json!({"name": "string", "next?": next}));
    let desk = Desk::new(json!({}));
    desk.root(
        "r",
        with(
            object(json!({"a": to("Node"), "b": "integer"})),
            json!({"$defs": {"Node": node(to("Node"))}}),
        ),
    );
    desk.schemas.baseline(&draft(INITIAL)).unwrap();
    let first = desk.schemas.inventory().unwrap().digest("r");
    for (a, definitions) in [
        (to("Link"), json!({"Link": node(to("Link"))})),
        (node(to("Tail")), json!({"Tail": node(to("Tail"))})),
        (to("Even"), json!({"Even": node(to("Odd")), "Odd": node(to("Even"))})),
    ] {
        desk.root(
            "r",
            with(object(json!({"b": "integer", "a": a})), json!({"$defs": definitions})),
        );
        assert_eq!(desk.schemas.inventory().unwrap().digest("r"), first);
        let error = desk.refuses(Directory::check, "stale-artifacts", "is out of date");
        assert_eq!(error.pending().unwrap().changes, []);
        assert_eq!(desk.schemas.generate().unwrap().files, ["catalog.md", "inventory.json"]);
        desk.passes();
    }
}

#[test]
fn a_shared_type_changes_just_the_roots_that_use_it() {
    let desk = Desk::new(json!({}));
    let shared = json!({"$ref": "shared/types.json#/$defs/Usage"});
    let set_usage = |count: &str| {
        desk.write(
            "roots/shared/types.json",
            json!({"$defs": {"Usage": object(json!({"count": count}))}}),
        );
    };
    set_usage("integer");
    desk.root("turn", object(json!({"usage": shared})));
    desk.root("total", object(json!({"all": {"type": "array", "items": shared}})));
    desk.root("note", object(json!({"count": "integer"})));
    desk.schemas.baseline(&draft(INITIAL)).unwrap();

    set_usage("string");
    let stale = desk.refuses(Directory::check, "stale-artifacts", "is out of date");
    desk.schemas.generate().unwrap();
    let unrecorded = desk.refuses(Directory::check, "unacknowledged-changes", "no record");
    desk.remove("catalog.md");
    let missing = desk.refuses(Directory::check, "generated-artifact-missing", "catalog.md");
    for error in [stale, unrecorded, missing] {
        let pending = error.pending().unwrap();
        assert_eq!(Vec::from_iter(pending.roots.iter().map(|root| &root.key)), ["total", "turn"]);
        assert_eq!(items(pending), [".all[].count type-changed!", ".usage.count type-changed!"]);
        assert_eq!(Vec::from_iter(pending.groups().iter().map(Vec::len)), [2]);
    }
}

/// Each row holds spellings of one type, and no two rows are the same type.
fn spellings() -> Vec<Vec<Value>> {
    let (string, nil) = (json!({"type": "string"}), json!({"type": "null"}));
    let ab = object(json!({"a": "string", "b": "integer"}));
    let closed = json!({"additionalProperties": false});
    let pair = json!({"type": "array", "prefixItems": [string, nil]});
    let tagged = |kind: &str| object(json!({"kind": {"const": kind}}));
    let sealed = json!({"unevaluatedProperties": false});
    let (only_a, only_b) = (object(json!({"a": "string"})), object(json!({"b": "integer"})));
    let either = object(json!({"x": any_of([tagged("a"), ab.clone()])}));
    vec![
        vec![
            json!(true),
            json!({}),
            json!({"title": "T", "description": "d", "default": 1, "examples": [2], "x-y": 3}),
        ],
        vec![
            json!(false),
            json!({"not": {}}),
            json!({"anyOf": []}),
            json!({"enum": []}),
            json!({"type": "string", "const": 1}),
            json!({"allOf": [string, nil]}),
        ],
        vec![
            string.clone(),
            json!({"type": ["string"]}),
            any_of([json!("string"), json!({"const": "a"}), json!(false)]),
            json!({"type": "string", "minimum": 1, "minLength": 0}),
            json!({"allOf": [{"type": ["string", "null"]}, string]}),
        ],
        vec![nil.clone(), json!({"const": null}), json!({"enum": [null]})],
        vec![
            json!({"type": "boolean"}),
            json!({"enum": [false, true]}),
            any_of([json!({"const": true}), json!("boolean")]),
        ],
        vec![
            json!({"type": "integer"}),
            json!({"allOf": [{"type": "number"}, {"type": "integer"}]}),
            any_of([json!("integer"), json!({"const": 3})]),
        ],
        vec![
            json!({"type": "number"}),
            json!({"type": ["integer", "number"]}),
            any_of([json!("number"), json!({"const": 0.5})]),
        ],
        vec![any_of([json!("integer"), json!({"const": 0.5})])],
        vec![
            json!({"const": 1}),
            json!({"const": 1.0}),
            json!({"type": "number", "enum": [1, "1"]}),
        ],
        vec![json!({"const": "1"})],
        vec![json!({"const": {"a": 1, "b": [2]}}), json!({"const": {"b": [2.0], "a": 1}})],
        vec![
            json!({"enum": ["a", "b"]}),
            json!({"oneOf": [{"const": "b"}, {"anyOf": [{"const": "a"}, {"const": "b"}]}]}),
            json!({"enum": ["a", "b", "c"], "allOf": [{"enum": ["d", "b", "a"]}]}),
        ],
        vec![
            json!({"type": ["string", "null"], "maxLength": 3, "format": "x"}),
            any_of([nil.clone(), json!({"type": "string", "format": "x", "maxLength": 3})]),
            with(any_of([string.clone(), nil.clone()]), json!({"maxLength": 3, "format": "x"})),
        ],
        vec![json!({"type": "string", "maxLength": 3})],
        vec![json!({"type": "string", "maxLength": 4})],
        vec![any_of([json!({"type": "string", "maxLength": 3}), json!({"const": "long"})])],
        vec![
            json!({"type": "string", "not": {"enum": ["a", "b"]}}),
            json!({"type": "string", "not": {"enum": ["b", "a"], "title": "T"}}),
        ],
        vec![json!({"if": string, "then": {"minLength": 1}})],
        vec![json!({"if": string, "else": {"minLength": 1}})],
        vec![
            ab.clone(),
            with(ab.clone(), json!({"additionalProperties": true, "required": ["b", "a", "b"]})),
            json!({"allOf": [object(json!({"b": "integer"})), object(json!({"a": "string"}))]}),
            json!({"$ref": "#/definitions/A", "properties": {"b": {"type": "integer"}}, "required": ["b"],
                "definitions": {"A": object(json!({"a": "string", "b?": "number"}))}}),
        ],
        vec![json!({"properties": ab["properties"], "required": ["a", "b"]})],
        vec![
            with(ab.clone(), closed.clone()),
            with(ab.clone(), json!({"additionalProperties": {"not": {}}})),
        ],
        vec![
            with(object(json!({"a": "string", "b?": false})), closed.clone()),
            json!({"allOf": [with(object(json!({"a": "string"})), closed), object(json!({"b?": "integer"}))]}),
        ],
        vec![object(json!({"a": "string", "b?": "integer"}))],
        vec![object(json!({"a": "string", "b?": {"type": ["integer", "null"]}}))],
        vec![object(json!({"a": "string", "b?": false}))],
        vec![object(json!({"a": "string"}))],
        vec![object(json!({"a": true})), json!({"type": "object", "required": ["a"]})],
        vec![object(json!({"title": "string", "$ref?": "string"}))],
        vec![
            json!({"type": "object", "additionalProperties": string}),
            json!({"type": "object", "additionalProperties": string, "propertyNames": string}),
        ],
        vec![json!({"type": "object", "patternProperties": {"^a": string}})],
        vec![
            json!({"type": "object", "patternProperties": {"^a": string}, "additionalProperties": false, "properties": {"b": nil}}),
        ],
        vec![
            json!({"type": "object", "patternProperties": {"^a": string}, "additionalProperties": false, "allOf": [{"properties": {"b": nil}}]}),
        ],
        vec![
            json!({"type": "object", "dependentRequired": {"a": ["b", "c"]}}),
            json!({"type": "object", "dependencies": {"a": ["c", "b"]}}),
        ],
        vec![
            with(object(json!({"id": "string"})), json!({"oneOf": [tagged("a"), tagged("b")]})),
            any_of(["b", "a"].map(|kind| object(json!({"kind": {"const": kind}, "id": "string"})))),
        ],
        vec![
            json!({"allOf": [to("E"), to("E")], "$defs": {"E": either}}),
            json!({"allOf": [to("E"), either], "$defs": {"E": either}}),
            either,
        ],
        vec![
            json!({"type": "array"}),
            json!({"type": "array", "items": {}, "uniqueItems": false, "minItems": 0}),
        ],
        vec![json!({"type": "array", "items": string})],
        vec![json!({"type": "string", "nullable": true})],
        vec![
            json!({"allOf": [only_a, only_b], "unevaluatedProperties": false}),
            with(ab.clone(), sealed.clone()),
        ],
        vec![json!({"allOf": [with(only_a.clone(), sealed.clone()), only_b]})],
        vec![json!({"allOf": [only_a, with(only_b.clone(), sealed.clone())]})],
        vec![
            only_b.clone(),
            with(only_b, json!({"additionalProperties": true, "unevaluatedProperties": false})),
        ],
        vec![json!({"allOf": [{"contains": string, "minContains": 2}, {"contains": nil}]})],
        vec![json!({"allOf": [{"contains": string}, {"contains": nil, "minContains": 2}]})],
        vec![
            with(pair.clone(), json!({"minItems": 2, "maxItems": 2})),
            with(pair.clone(), json!({"minItems": 2, "items": false})),
            json!({"type": "array", "items": [string, nil], "additionalItems": false, "minItems": 2}),
        ],
        vec![with(pair.clone(), json!({"minItems": 1, "maxItems": 2}))],
        vec![with(pair.clone(), json!({"minItems": 2}))],
        vec![with(pair, json!({"minItems": 3}))],
        vec![json!({"type": "array", "prefixItems": [nil, string], "minItems": 2, "maxItems": 2})],
        vec![
            object(json!({"x": {"$ref": "#"}})),
            object(
                json!({"x": any_of([json!({"$ref": "#"}), object(json!({"x": {"$ref": "#"}}))])}),
            ),
            with(
                to("A"),
                json!({"$defs": {"A": with(object(json!({"x": {"$ref": "#a"}})), json!({"$anchor": "a"}))}}),
            ),
            with(
                object(json!({"x": {"$ref": "https://example.com/r#"}})),
                json!({"$id": "https://example.com/r"}),
            ),
            with(
                to("a~1b%20c"),
                json!({"$defs": {"a/b c": with(object(json!({"x": {"$ref": "#"}})), json!({"$id": "inner"}))}}),
            ),
            json!({"$ref": "A", "$defs": {"A": with(object(json!({"x": {"$ref": "A"}})), json!({"$id": "A"}))}}),
            json!({"$id": "https://example.com/r", "$ref": "a", "$defs": {
                "A": with(object(json!({"x": {"$ref": "https://example.com/b"}})), json!({"$id": "https://example.com/a"})),
                "B": with(object(json!({"x": {"$ref": "a"}})), json!({"$id": "b"}))}}),
            json!({"allOf": [to("A"), to("B")], "$defs": {"A": object(json!({"x": to("A")})), "B": object(json!({"x?": to("B")}))}}),
        ],
    ]
}

#[test]
fn spellings_of_one_type_agree_and_types_differ() {
    let mut seen = HashMap::new();
    for row in spellings() {
        let expected = digest(&row[0]);
        for spelling in &row {
            assert_eq!(digest(spelling), expected, "{spelling} and {}", row[0]);
        }
        assert_eq!(seen.insert(expected, row[0].clone()), None, "{}", row[0]);
    }
}

/// Every history holds digests, so one that changes here needs a new normalisation version.
#[test]
fn digests_are_as_documented_and_never_change() {
    use sha2::{Digest as _, Sha256};
    let hash = |json: &str| hex::encode(Sha256::digest(format!("backtrail-schema-v1\n{json}")));
    let string = hash(r#"{"shape":"string"}"#);
    assert_eq!(digest(&json!({"type": "string"})), string);
    let strings = hash(&format!(r#"{{"shape":{{"array":"{string}"}}}}"#));
    assert_eq!(digest(&json!({"type": "array", "items": {"type": "string"}})), strings);
    let cycle = hash(r#"[{"shape":{"array":0}}]"#);
    let nested = hash(&format!(r#"{{"cycle":"{cycle}","entry":0}}"#));
    assert_eq!(digest(&json!({"type": "array", "items": {"$ref": "#"}})), nested);

    let all = String::from_iter(spellings().iter().map(|row| digest(&row[0])));
    assert_eq!(hash(&all), "66e367a903d484d0aca00cc737a9b5eccff268d05eb22b1cd0d2fb1620d91a1c");
    let link = |name| object(json!({"to": any_of([to(name), to("C"), json!("null")])}));
    let definitions =
        json!({"A": link("B"), "B": link("D"), "C": object(json!({"a": to("A")})), "D": link("C")});
    assert_eq!(
        digest(&with(to("A"), json!({"$defs": definitions}))),
        "7c3fe17e37b3d9beecbc4594328a5525245844d6b7407470fe28ba9bd24c3389"
    );
}

#[test]
fn a_ring_of_thousands_of_like_types_is_told_apart_by_its_one_odd_member() {
    let ring = |odd_one: &str| {
        let link = |at: usize| {
            let value = if at == 2999 { odd_one } else { "string" };
            (
                format!("T{at}"),
                object(json!({"next?": to(&format!("T{}", (at + 1) % 3000)), "value": value})),
            )
        };
        with(to("T0"), json!({"$defs": Value::from_iter((0..3000).map(link))}))
    };
    assert_eq!(
        digest(&ring("string")),
        digest(&object(json!({"next?": {"$ref": "#"}, "value": "string"})))
    );
    let desk = Desk::new(json!({}));
    desk.root("r", ring("integer"));
    desk.schemas.baseline(&draft(INITIAL)).unwrap();
    desk.root("r", ring("boolean"));
    let error = desk.schemas.check().unwrap_err();
    assert_eq!(
        items(error.pending().unwrap()),
        [format!("{}.value type-changed!", ".next".repeat(2999))]
    );
}
