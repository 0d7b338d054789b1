//! Checkpoints.

use backtrail_schema::Directory;
use serde_json::{Value, json};

use crate::desk::{Desk, Edit, INITIAL, turn};
use crate::languages::{bilingual, both};

const ID: &str = "2026-02-01-label";
const FILE: &str = "changes/2026-02-01-label.md";

fn finalized() -> Desk {
    let desk = bilingual();
    desk.root("turn", turn(json!({"text?": "string"})));
    desk.refuses(Directory::finalize, "unacknowledged-changes", "no record");
    desk.schemas.record(&both(ID)).unwrap();
    assert_eq!(
        desk.schemas.finalize().unwrap().files,
        ["finalized/status.json", "finalized/v1.json"]
    );
    desk.passes();
    desk
}

#[test]
fn prose_and_names_may_change_afterwards_but_a_record_may_not() {
    let desk = finalized();
    desk.edit(FILE, "The start.", "Better words.");
    desk.fails("has been edited");
    desk.schemas.pair(ID).unwrap();
    desk.edit("changes/2026-02-01-label.schema.json", "roots/turn.json", "elsewhere.json");
    desk.passes();

    desk.root("turn", turn(json!({"text?": "string", "more?": "string"})));
    for id in [ID, INITIAL] {
        desk.refuses(|it| it.update(&both(id)), "finalized-record-update", "is finalized");
    }
    desk.schemas.record(&both("2026-03-01-more")).unwrap();
    desk.schemas.update(&both("2026-03-01-more")).unwrap();
    desk.passes();
    desk.refuses(Directory::finalize, "finalized-version-order", "version 1 is already finalized");

    desk.edit(FILE, "\"same-version\"", "\"version-bump\"");
    desk.fails(&format!("has finalized {FILE}, whose declaration or snapshot has changed"));
}

#[test]
fn each_version_gets_its_own_checkpoint() {
    let desk = finalized();
    desk.schemas.archive(1).unwrap();
    desk.set_version(2);
    desk.schemas.record(&both("2026-03-01-bump")).unwrap();
    let first = desk.read("finalized/v1.json");
    desk.schemas.finalize().unwrap();
    desk.passes();
    assert_eq!(desk.read("finalized/v1.json"), first);
    assert!(desk.read("finalized/status.json").contains("\"latestFinalizedVersion\": 2"));
    desk.edit("finalized/status.json", "Version\": 2", "Version\": 1");
    desk.refuses(
        Directory::check,
        "finalized-version-order",
        "finalized/v2.json is above version 1",
    );
}

#[test]
fn every_fault_of_a_checkpoint_is_named() {
    let sound = finalized();
    let edit = |desk: &Desk, edit: &dyn Fn(&mut Value)| desk.edit_json("finalized/v1.json", edit);
    let unlock = |desk: &Desk, id: &str| {
        edit(desk, &|it| _ = it["records"].as_object_mut().unwrap().remove(id));
    };
    let delete = |desk: &Desk| {
        desk.files().keys().filter(|name| name.contains(ID)).for_each(|name| desk.remove(name));
    };
    let renumber = |desk: &Desk| {
        desk.write_bytes("finalized/v2.json", desk.read("finalized/v1.json"));
        desk.edit_json("finalized/status.json", |it| it["latestFinalizedVersion"] = 2.into());
    };
    #[rustfmt::skip]
    let cases: &[(Edit, &str)] = &[
        (&|it| it.remove("finalized/status.json"), "status.json is missing"),
        (&|it| it.remove("finalized/v1.json"), "v1.json is missing"),
        (&|it| it.write_bytes("finalized/v01.json", ""), "v01.json is neither"),
        (&delete, "label.md, which is missing"),
        (&|it| it.edit_json("changes/2026-02-01-label.schema.json", |it| it["roots"][0]["settings"]["critical"] = true.into()), "has changed since"),
        (&|it| unlock(it, INITIAL), "but not its predecessor"),
        (&|it| unlock(it, ID), "lists the root turn otherwise"),
        (&|it| edit(it, &|it| it["records"] = json!({})), "lacks the baseline"),
        (&|it| edit(it, &|it| it["roots"]["note"]["settings"]["kind"] = "header".into()), "lists the root note otherwise"),
        (&renumber, "v2.json says that it is of version 1"),
        (&|it| { renumber(it); it.edit("finalized/v2.json", "\"version\": 1", "\"version\": 2"); }, "has roots of another version"),
    ];
    for (damage, words) in cases {
        let desk = sound.copy();
        damage(&desk);
        desk.fails(words);
    }
}
