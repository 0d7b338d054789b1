//! Recording, deciding, updating, and the chains that result.

use backtrail_schema::Decision::{SameVersion, VersionBump};
use backtrail_schema::{Directory, Draft, Inventory, Prose};
use serde_json::{Value, json};

use crate::desk::{Desk, Edit, INITIAL, draft, items, object, turn, with};

const ID: &str = "2026-03-02-change";
const FILE: &str = "changes/2026-03-02-change.md";
const SNAPSHOT: &str = "changes/2026-03-02-change.schema.json";

fn add_to_turn(desk: &Desk, more: Value) {
    desk.root("turn", turn(with(json!({"text": "string"}), more)));
}

/// Has the record `ID`, which adds an optional label to the turn.
fn labelled() -> Desk {
    let desk = Desk::started();
    add_to_turn(&desk, json!({"label?": "string"}));
    let report = desk.schemas.record(&draft(ID)).unwrap();
    assert_eq!(report.files, ["catalog.md", FILE, SNAPSHOT, "inventory.json"]);
    assert_eq!(report.decision, Some(SameVersion));
    desk.passes();
    desk
}

#[test]
fn a_harmless_change_needs_a_record_but_no_decision() {
    let desk = labelled();
    let after = desk.schemas.inventory().unwrap().digest("turn");
    assert_eq!(
        desk.declaration(FILE),
        json!({"schemaVersion": 1, "id": ID, "baseline": false, "changes": [
            {"root": "turn", "previous": INITIAL, "after": after, "decision": "same-version"},
        ]})
    );
    assert!(desk.read(FILE).contains("- `turn.data.label`: `optional-property-added`\n"));
    let snapshot = Inventory::read(desk.path(SNAPSHOT)).unwrap();
    assert_eq!((snapshot.digest("turn"), snapshot.digest("note")), (after, None));
}

#[test]
fn an_optional_property_in_a_header_or_a_closed_object_needs_a_decision() {
    let desk = Desk::started();
    desk.root("header", object(json!({"version": {"const": 1}, "label?": "string"})));
    let error = desk.refuses(|it| it.record(&draft(ID)), "decision-required", "need a decision");
    assert_eq!(items(error.pending().unwrap()), [".label optional-property-added!"]);

    let desk = Desk::fresh(&["en"]);
    let closed = |properties| with(object(properties), json!({"additionalProperties": false}));
    desk.root("note", closed(json!({})));
    desk.schemas.baseline(&draft(INITIAL)).unwrap();
    desk.root("note", closed(json!({"label?": "string"})));
    desk.refuses(|it| it.record(&draft(ID)), "decision-required", "need a decision");
}

#[test]
fn a_decision_acknowledges_a_change_and_a_diff_still_shows_it() {
    let desk = Desk::started();
    let before = Inventory::read(desk.path("")).unwrap();
    add_to_turn(&desk, json!({"label": "string"}));
    desk.schemas.record(&draft(ID).with_decision(SameVersion)).unwrap();
    desk.passes();
    let after = Inventory::read(desk.path("inventory.json")).unwrap();
    assert_eq!(items(&before.compare(&after)), [".data.label required-property-added!"]);
}

#[test]
fn the_decision_must_fit_what_happens_to_the_version() {
    let desk = Desk::started();
    let refused = |draft: Draft, words| {
        desk.refuses(|it| it.record(&draft), "version-transition-required", words)
    };
    add_to_turn(&desk, json!({"label": "string"}));
    refused(draft(ID).with_decision(VersionBump), "to rise in the same record");
    desk.set_version(0);
    refused(draft(ID), "falls from 1 to 0");
    refused(draft(ID).with_decision(VersionBump), "falls from 1 to 0");
    desk.set_version(2);
    refused(draft(ID).with_decision(SameVersion), "rises from 1 to 2");
    assert_eq!(desk.schemas.record(&draft(ID)).unwrap().decision, Some(VersionBump));

    add_to_turn(&desk, json!({"label": "null"}));
    refused(draft("2026-03-03-again").with_decision(VersionBump), "to rise in the same record");
    desk.edit_json("config.json", |config| config["versionRoot"] = Value::Null);
    refused(draft("2026-03-03-again").with_decision(SameVersion), "cannot lose it");
}

#[test]
fn check_holds_saved_records_to_the_version_and_trusts_a_saved_same_version() {
    let desk = labelled();
    desk.edit(FILE, "\"same-version\"", "\"version-bump\"");
    desk.refuses(Directory::check, "version-transition-required", FILE);

    let desk = Desk::started();
    desk.set_version(2);
    add_to_turn(&desk, json!({"label": "string"}));
    desk.schemas.record(&draft(ID)).unwrap();
    desk.edit_declaration(FILE, |it| it["changes"][1]["decision"] = "same-version".into());
    desk.fails("one decision for all its roots");
    desk.edit(FILE, "\"version-bump\"", "\"same-version\"");
    desk.refuses(Directory::check, "version-transition-required", "rises from 1 to 2");
}

#[test]
fn without_a_version_root_there_are_only_records() {
    let desk = Desk::new(json!({}));
    desk.remove("config.json");
    desk.root("note", json!({"type": "string"}));
    desk.fails("there is no history yet");
    desk.schemas.baseline(&draft(INITIAL)).unwrap();
    desk.root("note", json!({"type": "null"}));
    desk.refuses(
        |it| it.record(&draft(ID).with_decision(VersionBump)),
        "version-transition-required",
        "version root",
    );
    desk.schemas.record(&draft(ID).with_decision(SameVersion)).unwrap();
    desk.passes();
    desk.refuses(Directory::finalize, "verification-failed", "needs a versionRoot");
    desk.refuses(|it| it.archive(0), "verification-failed", "needs a versionRoot");
}

#[test]
fn requests_that_do_not_fit_the_history_are_refused() {
    let desk = labelled();
    let refused = |operation: fn(&Directory, &Draft) -> _, id, words| {
        desk.refuses(|it| operation(it, &draft(id)), "verification-failed", words);
    };
    refused(Directory::baseline, "2026-04-01-again", "there is a history already");
    refused(Directory::record, "2026-04-01-again", "no root has changed");
    refused(Directory::record, ID, "exists already");
    refused(Directory::update, INITIAL, "is the baseline");
    refused(Directory::update, "2026-04-01-unknown", "there is no record");
    for id in [
        "",
        "add-label",
        "2026-03-02",
        "2026-03-02-",
        "2026-02-30-a",
        "2026-03-02-Add",
        "2026-03-02-a/../b",
        "2026-03-0é-a",
    ] {
        refused(Directory::record, id, "is no record id");
    }
    add_to_turn(&desk, json!({}));
    refused(Directory::update, ID, "delete the files of");
    add_to_turn(&desk, json!({"label?": "string", "more?": "string"}));
    desk.schemas.record(&draft("2026-01-01-dated-earlier")).unwrap();
    desk.passes();
    refused(Directory::update, ID, "has a successor, 2026-01-01-dated-earlier");
}

#[test]
fn a_fork_lasts_until_one_record_is_updated_and_that_keeps_its_prose() {
    let (desk, theirs) = (labelled(), Desk::started());
    let (other, file) = ("2026-03-05-theirs", "changes/2026-03-05-theirs.md");
    add_to_turn(&theirs, json!({"count": "integer"}));
    theirs.schemas.record(&draft(other).with_decision(SameVersion)).unwrap();
    theirs.edit(file, "A change.", "Their own words.\n\n### Details\n\nMore of them.");
    for name in [file, "changes/2026-03-05-theirs.schema.json"] {
        desk.write_bytes(name, theirs.read(name));
    }
    add_to_turn(&desk, json!({"label?": "string", "count": "integer"}));
    desk.schemas.generate().unwrap();
    desk.fails("forks the chain of turn: it and 2026-03-02-change both follow 2026-01-10-initial");

    desk.refuses(|it| it.update(&Draft::new(other)), "decision-required", "need a decision");
    desk.schemas.update(&Draft::new(other).with_decision(SameVersion)).unwrap();
    desk.passes();
    assert_eq!(desk.declaration(file)["changes"][0]["previous"], ID);
    let prose = |desk: &Desk| desk.read(file).split("```").next().unwrap().to_owned();
    assert_eq!(prose(&desk), prose(&theirs));

    desk.edit(file, "## Changes", "## Notes\n\nThese stay.\n\n## Changes");
    desk.schemas.update(&draft(other).with_decision(SameVersion)).unwrap();
    desk.passes();
    assert!(
        prose(&desk).contains("## Summary\n\nA change.\n\n## Compatibility")
            && prose(&desk).contains("These stay.")
    );
}

#[test]
fn a_root_that_returns_follows_the_record_of_its_removal() {
    let desk = Desk::started();
    desk.remove("roots/turn.json");
    desk.schemas.record(&draft(ID).with_decision(SameVersion)).unwrap();
    desk.passes();
    assert_eq!(desk.declaration(FILE)["changes"][0]["after"], Value::Null);
    add_to_turn(&desk, json!({}));
    let report = desk.schemas.record(&draft("2026-04-01-back")).unwrap();
    assert_eq!(items(&report.comparison), ["root-added"]);
    desk.passes();
    assert_eq!(desk.declaration("changes/2026-04-01-back.md")["changes"][0]["previous"], ID);
}

#[test]
fn a_change_of_settings_alone_needs_a_record() {
    let desk = Desk::started();
    desk.edit_json("config.json", |config| config["roots"]["note"] = json!({"critical": true}));
    desk.schemas.generate().unwrap();
    desk.refuses(Directory::check, "unacknowledged-changes", "no record");
    desk.schemas.record(&draft(ID).with_decision(SameVersion)).unwrap();
    desk.passes();
}

#[test]
fn every_fault_of_a_chain_or_a_snapshot_is_named() {
    let sound = labelled();
    let entry = |desk: &Desk, key: &str, value: Value| {
        desk.edit_declaration(FILE, |it| it["changes"][0][key] = value);
    };
    let graph = |desk: &Desk, edit: fn(&mut Vec<Value>)| {
        desk.edit_json(SNAPSHOT, |it| edit(it["roots"][0]["graph"].as_array_mut().unwrap()));
    };
    let repeat = |desk: &Desk, previous: &str| {
        desk.write_bytes(
            "changes/2026-05-01-b.md",
            desk.read(FILE).replace(ID, "2026-05-01-b").replace(INITIAL, previous),
        );
        desk.write_bytes("changes/2026-05-01-b.schema.json", desk.read(SNAPSHOT));
    };
    #[rustfmt::skip]
    let cases: &[(Edit, &str)] = &[
        (&|it| it.edit(SNAPSHOT, "\"label\"", "\"other\""), "change.schema.json has been altered: a type does not match its digest"),
        (&|it| graph(it, |types| _ = types.pop()), "no type in it has the digest"),
        (&|it| graph(it, |types| types.push(types[0].clone())), "has a type twice"),
        (&|it| graph(it, |types| types[0]["note"] = 1.into()), "unknown field `note`"),
        (&|it| entry(it, "after", "0".repeat(64).into()), "but its document declares 0000"),
        (&|it| entry(it, "after", Value::Null), "has the root turn, which its document does not declare"),
        (&|it| entry(it, "previous", "2026-01-01-lost".into()), "has a missing predecessor"),
        (&|it| entry(it, "previous", Value::Null), "both begin it"),
        (&|it| entry(it, "previous", ID.into()), "is in a cycle"),
        (&|it| { repeat(it, ID); entry(it, "previous", "2026-05-01-b".into()); }, "is in a cycle"),
        (&|it| repeat(it, ID), "2026-05-01-b.md has an entry for turn that changes nothing"),
        (&|it| entry(it, "note", 1.into()), "has a declaration that is not as expected: unknown field `note`"),
        (&|it| it.edit_declaration(FILE, |it| it["changes"] = json!([])), "declares no change"),
        (&|it| it.edit_declaration(FILE, |it| it["changes"] = json!([it["changes"][0], it["changes"][0]])), "names the root turn twice"),
        (&|it| it.edit_declaration(FILE, |it| it["id"] = INITIAL.into()), "which is not its name"),
        (&|it| it.edit_declaration(FILE, |it| it["baseline"] = true.into()), "is the baseline, so"),
        (&|it| { entry(it, "previous", Value::Null); it.edit(FILE, "false", "true"); }, "is a second baseline"),
        (&|it| it.edit("changes/2026-01-10-initial.md", "true", "false"), "no baseline"),
        (&|it| it.edit(FILE, "json schema-change", "json"), "and has 0"),
        (&|it| it.edit(FILE, "A change.", "```json schema-change\n{}\n```"), "and has 2"),
        (&|it| it.edit(FILE, "<!-- end of generated -->", ""), "marks of its generated region"),
        (&|it| it.remove(SNAPSHOT), "change.schema.json is missing"),
        (&|it| it.remove(FILE), "change.schema.json belongs to no record"),
        (&|it| it.write_bytes("changes/Fix.md", ""), "changes/Fix.md belongs to no record"),
        (&|it| it.write_bytes(SNAPSHOT, "<<<<<<< HEAD"), "is not JSON"),
        (&|it| it.write_bytes(FILE, b"\xff"), "is not UTF-8"),
    ];
    for (damage, words) in cases {
        let desk = sound.copy();
        damage(&desk);
        desk.fails(words);
    }
}

#[test]
fn files_of_a_newer_version_are_refused_and_left_alone() {
    let sound = labelled();
    sound.schemas.finalize().unwrap();
    sound.schemas.archive(1).unwrap();
    sound.schemas.release("v1", sound.path(""), None).unwrap();
    sound.edit_json("config.json", |config| config["schemaVersion"] = 1.into());
    sound.edit("config.json", "\"schemaVersion\":1", "\"schemaVersion\": 1");
    let files = sound
        .files()
        .into_keys()
        .filter(|name| !name.starts_with("roots/") && name != "catalog.md");
    for (name, key) in
        files.map(|name| (name, "schemaVersion")).chain([(SNAPSHOT.into(), "normalizationVersion")])
    {
        let desk = sound.copy();
        desk.edit(&name, &format!("\"{key}\": 1"), &format!("\"new\": 0, \"{key}\": 2"));
        desk.refuses(Directory::generate, "verification-failed", &format!("{name} has {key} 2"));
    }
}

#[test]
fn a_checkout_with_crlf_and_marks_of_byte_order_passes_and_is_not_rewritten() {
    let desk = labelled();
    for (name, bytes) in desk.files() {
        desk.write_bytes(
            &name,
            format!("\u{feff}{}", String::from_utf8(bytes).unwrap().replace('\n', "\r\n")),
        );
    }
    desk.passes();
    assert_eq!(desk.schemas.generate().unwrap().files, [""; 0]);
}

#[test]
fn generate_refreshes_a_region_and_nothing_around_it() {
    let desk = labelled();
    desk.edit(FILE, "A change.", "Edited  by hand.");
    let edited = desk.read(FILE);
    desk.edit(FILE, "`optional-property-added`", "nothing");
    desk.refuses(Directory::check, "stale-artifacts", FILE);
    assert_eq!(desk.schemas.generate().unwrap().files, [FILE]);
    assert_eq!(desk.read(FILE), edited);
}

#[test]
fn one_writer_at_a_time() {
    let desk = Desk::started();
    let folder = std::fs::File::open(desk.path("")).unwrap();
    folder.lock().unwrap();
    desk.refuses(Directory::finalize, "verification-failed", "another command is writing");
    desk.passes();
}

#[test]
fn prose_may_have_a_lower_heading_with_the_title_of_a_section() {
    let (desk, summary) = (Desk::fresh(&["en"]), "New.\n\n### Compatibility\n\nIn brief.");
    let prose = Prose::default().with("en", summary, "At length.", "Tests.");
    desk.schemas.baseline(&Draft::new(INITIAL).with_prose(prose)).unwrap();
    let expected = format!("## Summary\n\n{summary}\n\n## Compatibility\n\nAt length.\n");
    assert!(desk.read(&format!("changes/{INITIAL}.md")).contains(&expected));
    desk.passes();
}
