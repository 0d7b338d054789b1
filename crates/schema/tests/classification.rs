//! The kind, the path and the flag of each change.

use serde_json::{Value, json};

use crate::desk::{Desk, any_of, changes, classify, inventory, items, object, turn, with};

fn tuple(items: Value, more: Value) -> Value {
    with(json!({"type": "array", "prefixItems": items, "items": false}), more)
}

#[test]
fn each_kind_of_change_in_a_body() {
    let a = |schema: Value| object(json!({"a": schema}));
    let (string, nil) = (json!({"type": "string"}), json!({"type": "null"}));
    let map = |values: &Value| json!({"type": "object", "additionalProperties": values});
    let keyed = |pattern: &str| json!({"type": "object", "patternProperties": {pattern: string}});
    #[rustfmt::skip]
    let cases: &[(Value, Value, &[&str])] = &[
        (object(json!({})), object(json!({"a?": object(json!({"b": "string"}))})), &[".a optional-property-added"]),
        (object(json!({})), a(string.clone()), &[".a required-property-added!"]),
        (a(string.clone()), object(json!({"a?": "string"})), &[".a property-made-optional"]),
        (object(json!({"a?": "string"})), a(string.clone()), &[".a property-made-required!"]),
        (a(string.clone()), object(json!({"b c": "string"})), &[".a property-removed!", "[\"b c\"] required-property-added!"]),
        (a(string.clone()), object(json!({"a?": {"type": ["string", "null"]}})), &[".a property-made-optional", ".a type-changed!"]),
        (object(json!({"a?": false})), object(json!({"a?": "string"})), &[".a type-changed!"]),
        (a(json!(true)), a(string.clone()), &[".a type-changed!"]),
        (a(json!({"const": 1})), a(json!({"const": 2})), &[".a type-changed!"]),
        (a(string.clone()), a(json!({"type": "string", "maxLength": 3})), &[".a constraint-changed!"]),
        (a(json!({"not": object(json!({}))})), a(json!({"not": object(json!({"b?": "string"}))})), &[".a constraint-changed!"]),
        (a(json!({"enum": [1, 2]})), a(json!({"enum": [1, 2, 3]})), &[".a union-variants-changed!"]),
        (a(json!({"enum": [1, 2, 3]})), a(json!({"enum": [1, 2]})), &[".a union-variants-changed!"]),
        (a(json!({"enum": [1, 2]})), a(json!({"enum": [1, 3]})), &[".a type-changed!"]),
        (a(json!({"enum": [1, 2]})), a(json!({"enum": [3, 4]})), &[".a union-variants-changed!"]),
        (map(&json!(true)), map(&json!(false)), &["index-signature-changed!"]),
        (map(&json!(true)), map(&string), &["index-signature-changed!"]),
        (keyed("^a"), keyed("^b"), &["index-signature-changed!"]),
        (map(&string), map(&nil), &["[*] type-changed!"]),
        (map(&object(json!({}))), map(&object(json!({"b?": "string"}))), &["[*].b optional-property-added"]),
        (json!({"type": "array", "items": string}), json!({"type": "array", "items": nil}), &["[] type-changed!"]),
        (tuple(json!([string]), json!({})), tuple(json!([string, nil]), json!({})), &["tuple-length-changed!"]),
        (tuple(json!([string]), json!({"items": true})), tuple(json!([string, nil]), json!({"items": true})), &["tuple-length-changed!"]),
        (tuple(json!([nil, string]), json!({})), tuple(json!([nil, nil]), json!({})), &["[1] type-changed!"]),
        (tuple(json!([nil]), json!({"minItems": 1})), tuple(json!([nil]), json!({})), &["[0] tuple-element-cardinality-changed!"]),
        (tuple(json!([nil, string]), json!({})), tuple(json!([nil]), json!({"items": string})), &["[1] tuple-element-cardinality-changed!"]),
        (object(json!({"a": "string"})), object(json!({"a": "null", "b?": "null"})), &[".a type-changed!", ".b optional-property-added"]),
    ];
    for (before, after, expected) in cases {
        assert_eq!(changes(before, after), *expected, "{before} to {after}");
    }
}

#[test]
fn a_new_optional_property_is_harmless_only_in_a_body_that_took_any_key() {
    let [old, new] = [json!({}), json!({"a?": "string"})].map(object);
    for limit in [
        json!({"additionalProperties": false}),
        json!({"additionalProperties": {"type": "string"}}),
        json!({"patternProperties": {"^x": {}}}),
        json!({"unevaluatedProperties": false}),
        json!({"propertyNames": {"maxLength": 0}}),
    ] {
        let [old, new] = [&old, &new].map(|side| with(side.clone(), limit.clone()));
        assert_eq!(changes(&old, &new), [".a optional-property-added!"], "{limit}");
    }
    for (settings, flag) in [("header", "!"), ("envelope", "!"), ("event", "")] {
        let expected = format!(".a optional-property-added{flag}");
        assert_eq!(classify(&json!({"kind": settings, "critical": true}), &old, &new), [expected]);
    }
}

#[test]
fn a_type_is_judged_in_each_place_where_it_is_used() {
    let root = |shared: Value| {
        let used = json!({"$ref": "#/$defs/Shared"});
        let data =
            object(json!({"payload": object(json!({"one": used, "two": used})), "beside": used}));
        with(
            object(json!({"meta": used, "data": data})),
            json!({"$defs": {"Shared": object(shared)}}),
        )
    };
    assert_eq!(
        classify(
            &json!({"body": "data.payload"}),
            &root(json!({"a": "null"})),
            &root(json!({"a?": "null"}))
        ),
        [
            ".data.beside.a property-made-optional!",
            ".data.payload.one.a property-made-optional",
            ".data.payload.two.a property-made-optional",
            ".meta.a property-made-optional!",
        ]
    );
    let without_body = object(json!({"id": "string", "data?": object(json!({}))}));
    let found = classify(&json!({"body": ["data"]}), &turn(json!({})), &without_body);
    assert_eq!(found, [".data property-made-optional!"]);
}

#[test]
fn roots_come_go_and_change_their_settings() {
    let roots = |settings: Value| {
        let desk = Desk::new(json!({"roots": settings}));
        settings.as_object().unwrap().keys().for_each(|key| desk.root(key, turn(json!({}))));
        desk.schemas.inventory().unwrap()
    };
    let before = roots(json!({"a": {}, "b": {}, "c": {}, "gone": {}, "same": {}}));
    let after = roots(json!({
        "a": {"kind": "envelope"}, "b": {"body": "data"}, "c": {"critical": true}, "same": {"kind": "event"},
        "x": {}, "y": {"critical": true}, "z": {"kind": "header"},
    }));
    let changed = "root-classification-changed!";
    assert_eq!(
        items(&before.compare(&after)),
        [changed, changed, changed, "root-removed!", "root-added", "root-added!", "root-added!"]
    );
}

#[test]
fn alternatives_are_named_by_their_tags() {
    let part = |kind: &str, more: Value| {
        object(with(json!({"kind": {"const": kind}, "api": {"const": 1}}), more))
    };
    let before =
        any_of([part("text", json!({"a": "string"})), part("image", json!({})), json!("null")]);
    let both = |text, image| any_of([part("text", text), part("image", image), json!("null")]);
    assert_eq!(
        changes(&before, &both(json!({"a?": "string"}), json!({"b?": "null"}))),
        ["[kind=\"image\"].b optional-property-added", "[kind=\"text\"].a property-made-optional"]
    );
    assert_eq!(
        changes(&before, &both(json!({"a": "null"}), json!({}))),
        ["[kind=\"text\"].a type-changed!"]
    );
    assert_eq!(
        changes(&before, &both(json!({"a": "null"}), json!({"b?": "null"}))),
        ["union-variants-changed!"]
    );

    let after = any_of([
        part("text", json!({})),
        part("audio", json!({})),
        part("video", json!({})),
        json!("null"),
    ]);
    let comparison = inventory(&json!({}), &before).compare(&inventory(&json!({}), &after));
    assert_eq!(
        comparison.changes[0].description,
        r#"added kind="audio", kind="video"; removed kind="image"; changed kind="text""#
    );
}

#[test]
fn the_matching_of_alternatives_is_not_greedy() {
    // The first fits both new ones and the second only one, in whichever order the digests put them.
    for name in ["b", "c", "d", "e", "f", "g", "h", "i"] {
        let before =
            any_of([object(json!({"a": "string"})), object(json!({"a": "string", name: "null"}))]);
        let after = any_of([
            object(json!({"a": "string", format!("{name}?"): "null"})),
            object(json!({"a": "string", "z?": "null"})),
        ]);
        assert_eq!(
            changes(&before, &after),
            [format!(".{name} property-made-optional"), ".z optional-property-added".into()]
        );
    }
}

#[test]
fn what_is_assumed_inside_a_cycle_does_not_excuse_a_union_elsewhere() {
    // `Left` and `Right` differ only through `Hub`, which is under comparison when they are first met.
    let root = |value: &str| {
        let to = |name: &str| json!({"$ref": format!("#/$defs/{name}")});
        let side = |kind: &str| object(json!({"kind": {"const": kind}, "hub": to("Hub")}));
        let hub = object(json!({"a?": to("Left"), "b?": to("Right"), "value": value}));
        let definitions = json!({"Hub": hub, "Left": side("l"), "Right": side("r")});
        with(
            object(json!({"first": to("Hub"), "second": any_of([to("Left"), to("Right")])})),
            json!({"$defs": definitions}),
        )
    };
    assert_eq!(
        changes(&root("string"), &root("null")),
        [".first.value type-changed!", ".second union-variants-changed!"]
    );
}

#[test]
fn a_change_with_more_paths_than_can_be_listed_is_reported_at_the_shortest() {
    let root = |leaf: &str| {
        let level = |at: usize| {
            let next = json!({"$ref": format!("#/$defs/T{}", at + 1)});
            (
                format!("T{at}"),
                if at == 60 {
                    object(json!({"leaf": leaf}))
                } else {
                    object(json!({"a": next, "b": next, "top?": {"$ref": "#"}}))
                },
            )
        };
        let near = object(json!({"deep": {"$ref": "#/$defs/T0"}, "near": {"$ref": "#/$defs/T60"}}));
        with(near, json!({"$defs": Value::from_iter((0..=60).map(level))}))
    };
    let found = changes(&root("string"), &root("null"));
    assert_eq!((found.len(), found.last().unwrap().as_str()), (16, ".near.leaf type-changed!"));
}
