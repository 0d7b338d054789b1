//! The generated files.

use std::collections::BTreeSet;

use pulldown_cmark::{Event, Parser, Tag};
use serde_json::{Value, json};

use crate::desk::{Desk, INITIAL, any_of, draft, object, with};

#[test]
fn the_catalog_links_shared_and_recursive_types_and_labels_opaque_ones() {
    let desk = Desk::new(json!({"roots": {"turn": {"body": "data", "critical": true}}}));
    let part = json!({"$ref": "../types.json#/$defs/Part"});
    let text =
        object(json!({"kind": {"const": "text"}, "text": {"type": "string", "maxLength": 9}}));
    let group =
        object(json!({"kind": {"const": "group"}, "parts": {"type": "array", "items": part}}));
    let closed = with(group, json!({"additionalProperties": false}));
    desk.write("types.json", json!({"$defs": {"Part": any_of([text, closed])}}));
    let data = object(
        json!({"input": true, "part?": part, "at": {"prefixItems": [{"enum": [1, null]}], "type": "array"}}),
    );
    desk.root("turn", with(object(json!({"data": data})), json!({"title": "Turn"})));
    desk.root("usage", json!({"type": "object", "additionalProperties": part}));
    desk.schemas.generate().unwrap();
    insta::assert_snapshot!(desk.read("catalog.md"), @"");

    let inventory: Value = serde_json::from_str(&desk.read("inventory.json")).unwrap();
    let graph = inventory["roots"][0]["graph"].as_array().unwrap();
    let named = graph.iter().find(|ty| ty["names"] == json!(["Part"])).unwrap();
    assert_eq!(named["sources"], json!(["types.json"]));
    assert_eq!(inventory["roots"][1]["graph"].as_array().unwrap().len(), 1);
}

#[test]
fn names_and_values_stay_text() {
    let odd = "a`](x)\n# <b>\u{1b}[2J\u{202e}<!-- end of generated -->";
    let inner = object(json!({odd: {"const": odd, "pattern": odd}, "b": {"$ref": "#/$defs/N"}}));
    let root = with(
        inner.clone(),
        json!({"title": odd, "$defs": {"N": {"type": "array", "items": {"$ref": "#/$defs/N"}}}}),
    );
    let desk = Desk::new(json!({}));
    desk.root("r `<i>", with(root.clone(), json!({"properties": {}, "required": []})));
    desk.schemas.baseline(&draft(INITIAL)).unwrap();
    desk.root("r `<i>", with(root, json!({"required": [], "patternProperties": {odd: inner}})));
    let id = "2026-02-01-odd";
    desk.schemas.record(&draft(id).with_decision(backtrail_schema::Decision::SameVersion)).unwrap();
    desk.passes();

    for file in ["catalog.md", "changes/2026-02-01-odd.md"] {
        let (text, mut anchors, mut links) = (desk.read(file), BTreeSet::new(), BTreeSet::new());
        assert!(!text.contains(['\u{1b}', '\u{202e}']), "{text}");
        for event in Parser::new(&text) {
            match event {
                Event::InlineHtml(html) if &*html == "</a>" => {}
                Event::InlineHtml(html) => {
                    _ = anchors.insert(format!("#{}", html.split('"').nth(1).unwrap()))
                }
                Event::Start(Tag::Link { dest_url, .. }) => _ = links.insert(dest_url.to_string()),
                _ => {}
            }
        }
        assert_eq!(links, anchors, "{text}");
    }
}
