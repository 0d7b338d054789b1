//! Input that is refused: by place, and before anything is written.

use std::net::TcpListener;
use std::os::unix::fs::symlink;

use backtrail_schema::Directory;
use serde_json::{Value, json};

use crate::desk::{Desk, INITIAL, draft, object, with};

#[track_caller]
fn assert_invalid(desk: &Desk, words: &str) {
    desk.refuses(Directory::check, "invalid-schema", words);
    desk.refuses(|it| it.baseline(&draft(INITIAL)), "invalid-schema", words);
}

fn with_root(root: Value) -> Desk {
    let desk = Desk::new(json!({}));
    desk.root("r", root);
    desk
}

#[test]
fn a_remote_reference_is_never_fetched() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    server.set_nonblocking(true).unwrap();
    let url = format!("http://{}/types.json", server.local_addr().unwrap());
    let desk = with_root(object(json!({"a": {"$ref": url}})));
    assert_invalid(
        &desk,
        &format!("roots/r.json#/properties/a/$ref refers to \"{url}\", which is remote"),
    );
    assert_eq!(server.accept().unwrap_err().kind(), std::io::ErrorKind::WouldBlock);
}

#[test]
fn each_fault_of_a_schema_is_named_with_its_place() {
    let to = |reference: &str| json!({"$ref": reference});
    #[rustfmt::skip]
    let cases = [
        (json!({"items": to("#/$defs/Lost")}), "#/items/$ref refers to \"#/$defs/Lost\", which does not exist"),
        (to("#lost"), "which does not exist"),
        (to("lost.json"), "but roots/lost.json does not exist"),
        (to("../../outside.json"), "which leads out of the folder"),
        (to("/types.json"), "which is remote or absolute"),
        (to("file:types.json"), "which is remote or absolute"),
        (json!({"$ref": 1}), "#/$ref must be a string"),
        (json!({"$dynamicRef": "#a"}), "#/$dynamicRef is dynamic"),
        (json!({"not": {"$recursiveRef": "#"}}), "#/not/$recursiveRef is dynamic"),
        (to("#"), "roots/r.json is in a cycle of only references and unions"),
        (json!({"items": to("#/$defs/A"), "$defs": {"A": {"anyOf": [{"type": "null"}, to("#/$defs/A")]}}}), "#/$defs/A is in a cycle"),
        (json!({"properties": {"a/b": {"type": ["string", "text"]}}}), "#/properties/a~1b/type/1 is no type of JSON"),
        (json!({"properties": {"a": "string"}}), "#/properties/a must be a schema"),
        (json!({"properties": []}), "#/properties must be an object"),
        (json!({"required": "a"}), "#/required must be a list"),
        (json!({"oneOf": {}}), "#/oneOf must be a list"),
        (json!([]), "roots/r.json must be a schema"),
    ];
    for (root, words) in cases {
        assert_invalid(&with_root(root), words);
    }
    let desk = with_root(json!({}));
    for (bytes, words) in [
        (&b""[..], "is not JSON"),
        (b"{\n,", "at line 2 column 1"),
        (b"\xff\xfe{\0", "is not UTF-8"),
    ] {
        desk.write_bytes("roots/r.json", bytes);
        assert_invalid(&desk, words);
    }
}

#[test]
fn a_link_may_not_lead_out_of_the_folder() {
    let (desk, outside) = (with_root(json!({"$ref": "shared/r.json"})), with_root(json!({})));
    symlink(outside.path("roots"), desk.path("roots/shared")).unwrap();
    assert_invalid(&desk, "roots/shared/r.json is a link that leads out of the folder");
}

#[test]
fn each_limit_is_stated_and_holds_exactly() {
    let nested = |levels: usize| {
        format!("{}{{}}{}", "{\"items\":".repeat(levels - 1), "}".repeat(levels - 1))
    };
    let desk = with_root(json!({}));
    desk.write_bytes("roots/r.json", nested(127));
    desk.schemas.inventory().unwrap();
    for levels in [128, 100_000] {
        desk.write_bytes("roots/r.json", nested(levels));
        assert_invalid(
            &desk,
            "roots/r.json is nested past the limit of 127 levels, at line 1 column 1144",
        );
    }

    let aliases = |count: usize| {
        let alias = |at: usize| {
            (
                format!("T{at}"),
                if at == count {
                    json!({})
                } else {
                    json!({"$ref": format!("#/$defs/T{}", at + 1)})
                },
            )
        };
        with_root(json!({"$ref": "#/$defs/T1", "$defs": Value::from_iter((1..=count).map(alias))}))
    };
    aliases(127).schemas.inventory().unwrap();
    assert_invalid(
        &aliases(128),
        "#/$defs/T128 is past the limit of 128 references or unions in a row",
    );

    let choice = |at: usize| json!({"anyOf": [{"required": [format!("a{at}")]}, {"required": [format!("b{at}")]}]});
    let product = with_root(json!({"allOf": Vec::from_iter((0..64).map(choice))}));
    assert_invalid(&product, "roots/r.json has more than the limit of 10000 alternatives");
}

#[test]
fn a_small_schema_whose_intersections_multiply_is_stopped() {
    // Which of the last 40 steps were `a` must all be remembered, which takes 2^40 types.
    let to = |at: usize| json!({"$ref": format!("#/$defs/T{at}")});
    let state = |at: usize| {
        let next = match at {
            0 => json!({"a": {"allOf": [to(0), to(1)]}, "b": to(0)}),
            40 => json!({}),
            _ => json!({"a": to(at + 1), "b": to(at + 1)}),
        };
        (format!("T{at}"), object(next))
    };
    let desk = with_root(with(to(0), json!({"$defs": Value::from_iter((0..=40).map(state))})));
    desk.refuses(Directory::generate, "invalid-schema", "takes the roots past the limit");
}

#[test]
fn a_configuration_that_cannot_be_meant_is_refused() {
    let version = |schema: Value| object(json!({"version": schema}));
    #[rustfmt::skip]
    let cases = [
        (json!({"language": ["en"]}), json!({}), "verification-failed", "unknown field `language`"),
        (json!({"languages": []}), json!({}), "verification-failed", "one or more different languages"),
        (json!({"languages": ["en", "EN"]}), json!({}), "verification-failed", "different languages"),
        (json!({"languages": ["../en"]}), json!({}), "verification-failed", "by tags such as"),
        (json!({"roots": {"r": {"kind": "footer"}}}), json!({}), "verification-failed", "unknown variant `footer`"),
        (json!({"roots": {"typo": {"kind": "header"}}}), json!({}), "verification-failed", "names the root \"typo\""),
        (json!({"versionRoot": "typo"}), json!({}), "verification-failed", "names the root \"typo\""),
        (json!({"roots": {"r": {"body": "data"}}}), object(json!({})), "invalid-schema", "has no property .data"),
        (json!({"versionRoot": "r"}), version(json!("integer")), "invalid-schema", "integer `const` at .version"),
        (json!({"versionRoot": "r"}), version(json!({"const": -1})), "invalid-schema", "non-negative"),
        (json!({"versionRoot": "r"}), json!({"anyOf": [version(json!({"const": 1})), version(json!({"const": 2}))]}), "invalid-schema", "non-negative"),
    ];
    for (config, root, code, words) in cases {
        let desk = Desk::new(config);
        desk.root("r", root);
        desk.refuses(|it| it.baseline(&draft(INITIAL)), code, words);
    }
    Desk::new(json!({})).fails("there are no roots");
}

#[test]
fn a_file_that_looks_like_a_root_and_would_not_be_read_is_refused() {
    for name in ["roots/R.JSON", "roots/r.yaml"] {
        let desk = with_root(json!({}));
        desk.write(name, json!({}));
        desk.fails(&format!("{name} would not be checked"));
    }
}
