//! Changes that reach very many places.

use serde_json::{Value, json};

use crate::desk::{Desk, changes, object};

#[test]
fn a_change_to_all_shared_types_is_listed_once_and_flags_every_root() {
    let (roots, types) = (20, 300);
    let inventory = |is_changed: bool| {
        let to = |at: usize| json!({"$ref": format!("#/$defs/T{}", at % types)});
        let define = |at: usize| {
            let mut properties =
                json!({format!("f{at}"): "string", "a?": to(at + 1), "b?": to(at * 7)});
            if is_changed {
                properties[if at == 1 { "new" } else { "new?" }] = "string".into();
            }
            (format!("T{at}"), object(properties))
        };
        let desk = Desk::new(json!({}));
        desk.write("types.json", json!({"$defs": Value::from_iter((0..types).map(define))}));
        for at in 0..roots {
            desk.root(
                &format!("r{at}"),
                json!({"$ref": format!("../types.json#/$defs/T{}", at * 10)}),
            );
        }
        desk.schemas.inventory().unwrap()
    };
    let comparison = inventory(false).compare(&inventory(true));
    assert_eq!(comparison.groups().len(), types);
    assert!(comparison.changes.len() <= types + roots * 65, "{}", comparison.changes.len());
    for root in &comparison.roots {
        let mut its = comparison.changes.iter().filter(|change| change.root == root.key);
        assert!(its.any(|change| change.requires_compatibility_review), "{}", root.key);
    }
}

#[test]
fn wide_unions_are_matched_by_their_tags_or_else_left_to_the_author() {
    let union = |depth: usize, more: &Value| {
        let alternative = |at: usize| {
            let tagged = object(json!({"tag": {"const": at}, "more": object(more.clone())}));
            (0..depth).fold(tagged, |inner, _| object(json!({"v": inner})))
        };
        json!({"anyOf": Vec::from_iter((0..200).map(alternative))})
    };
    let compare = |depth| changes(&union(depth, &json!({})), &union(depth, &json!({"b?": "null"})));
    assert_eq!(compare(0).len(), 16);
    assert_eq!(compare(1), [".v.more.b optional-property-added"]);
    assert_eq!(compare(2), ["union-variants-changed!"]);
}
