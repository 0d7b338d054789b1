//! Releases.

use backtrail_schema::{Directory, Inventory};
use serde_json::{Value, json};

use crate::desk::{Desk, Edit, items, object, turn};
use crate::languages::bilingual;

/// The second release is as the first, and the third breaks it with no bump.
fn released() -> Desk {
    let (desk, old) = (bilingual(), Desk::fresh(&["en"]));
    let release =
        |tag, from| items(&desk.schemas.release(tag, old.path(from), None).unwrap().comparison);
    assert_eq!(release("v1.0", "roots").len(), 3);
    assert_eq!(release("v1.1", ""), [""; 0]);
    old.root("turn", turn(json!({"text": "null"})));
    old.remove("roots/note.json");
    assert_eq!(release("v1.2", "roots"), ["root-removed!", ".data.text type-changed!"]);
    desk.passes();
    desk
}

#[test]
fn each_release_holds_only_its_changes_and_acknowledges_nothing() {
    let desk = released();
    assert_eq!(
        desk.declaration("releases/v1.1.md"),
        json!({"schemaVersion": 1, "tag": "v1.1", "previous": "v1.0", "version": 1, "changes": []})
    );
    let has = |tag: &str| {
        let snapshot = Inventory::read(desk.path(&format!("releases/{tag}.schema.json"))).unwrap();
        ["header", "note", "turn"].map(|root| snapshot.digest(root).is_some())
    };
    assert_eq!(["v1.0", "v1.1", "v1.2"].map(has), [[true; 3], [false; 3], [false, false, true]]);

    desk.root("turn", turn(json!({"text": "null"})));
    desk.schemas.generate().unwrap();
    desk.refuses(Directory::check, "unacknowledged-changes", "no record");
}

#[test]
fn old_roots_need_not_meet_todays_rules() {
    let (desk, old) = (Desk::started(), Desk::new(json!({})));
    old.root("header", object(json!({"version": "integer"})));
    old.root("turn", object(json!({"no body": "string"})));
    let release = |version| desk.schemas.release("v0.1", old.path("roots"), version);
    desk.refuses(|_| release(None), "verification-failed", "state no version");
    release(Some(7)).unwrap();
    assert_eq!(desk.declaration("releases/v0.1.md")["version"], 7);
    desk.refuses(
        |it| it.release("v1", desk.path(""), Some(7)),
        "verification-failed",
        "of version 1, not 7",
    );
    desk.schemas.release("v1", desk.path(""), None).unwrap();
    desk.passes();
}

#[test]
fn a_tag_must_be_new_and_fit_for_a_file() {
    let desk = released();
    for (tag, words) in [
        ("v1.0", "already has releases/v1.0.md"),
        ("V1.0", "already has"),
        ("v1.0.de", "already has releases/v1.0.de.md"),
        ("../v2", "is no tag"),
        ("", "is no tag"),
    ] {
        desk.refuses(|it| it.release(tag, desk.path(""), None), "verification-failed", words);
    }
    desk.refuses(
        |it| it.release("v2", desk.path("changes/none"), None),
        "verification-failed",
        "cannot open",
    );
    let old = Desk::new(json!({}));
    old.root("turn", json!({"$ref": "#/lost"}));
    desk.refuses(
        |it| it.release("v2", old.path(""), None),
        "invalid-schema",
        old.path("roots/turn.json").to_str().unwrap(),
    );
}

#[test]
fn every_fault_of_the_chain_is_named() {
    let sound = released();
    let tags =
        |desk: &Desk, tags: Value| desk.edit_json("releases/manifest.json", |it| it["tags"] = tags);
    let changes = |desk: &Desk, edit: fn(&mut Vec<Value>)| {
        desk.edit_declaration("releases/v1.2.md", |it| edit(it["changes"].as_array_mut().unwrap()));
    };
    #[rustfmt::skip]
    let cases: &[(Edit, &str)] = &[
        (&|it| tags(it, json!(["v1.0", "v1.1"])), "belongs to no release"),
        (&|it| tags(it, json!(["v1.0", "v1.2", "v1.1"])), "has \"v1.1\" as its previous tag"),
        (&|it| tags(it, json!(["v1.0", "v1.1", "v1.2", "v2"])), "releases/v2.md is missing"),
        (&|it| tags(it, json!(["v1.0", "v1.0"])), "manifest.json is wrong"),
        (&|it| it.remove("releases/manifest.json"), "belongs to no release"),
        (&|it| it.edit("releases/v1.1.md", "\"tag\": \"v1.1\"", "\"tag\": \"v9\""), "declares the tag \"v9\""),
        (&|it| changes(it, |all| _ = all.pop()), "has the root turn, which its document does not declare"),
        (&|it| changes(it, |all| all[1]["before"] = Value::Null), "another digest before for turn"),
        (&|it| changes(it, |all| all.push(all[0].clone())), "names the root note twice"),
        (&|it| changes(it, |all| all.push(json!({"root": "x", "before": null, "after": null}))), "changes nothing"),
        (&|it| it.edit("releases/v1.2.schema.json", "\"null\"", "\"number\""), "does not match its digest"),
        (&|it| it.edit_declaration("releases/v1.1.md", |it| it["version"] = 7.into()), "must declare version 1"),
        (&|it| it.remove("releases/v1.2.de.md"), "releases/v1.2.de.md is missing"),
    ];
    for (damage, words) in cases {
        let desk = sound.copy();
        damage(&desk);
        desk.fails(words);
    }
}
