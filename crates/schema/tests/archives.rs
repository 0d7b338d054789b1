//! Format archives.

use backtrail_schema::{Directory, Inventory};
use serde_json::json;

use crate::desk::{Desk, Edit, draft, object, turn, with};
use crate::languages::{bilingual, both};

#[test]
fn a_bump_needs_an_archive_of_the_version_that_it_retires() {
    let desk = Desk::started();
    desk.set_version(2);
    assert_eq!(desk.schemas.record(&draft("2026-02-01-bump")).unwrap().missing_archive, Some(1));
    desk.fails("formats/v1.md is missing");
    desk.refuses(|it| it.archive(1), "verification-failed", "only the current version");

    // This is the way out that the message gives.
    desk.set_version(1);
    desk.refuses(|it| it.archive(1), "stale-artifacts", "inventory.json");
    desk.schemas.generate().unwrap();
    assert_eq!(desk.schemas.archive(1).unwrap().files, ["formats/v1.md", "formats/v1.schema.json"]);
    desk.refuses(|it| it.archive(1), "verification-failed", "formats/v1.md already exists");
    desk.set_version(2);
    desk.schemas.generate().unwrap();
    desk.passes();
    assert_eq!(Inventory::read(desk.path("formats/v1.schema.json")).unwrap().version(), Some(1));
}

#[test]
fn an_archive_of_the_current_version_is_tolerated_while_it_is_true() {
    let desk = Desk::started();
    desk.root(
        "note",
        with(object(json!({"text": "string"})), json!({"$defs": {"Unused": {"type": "null"}}})),
    );
    desk.schemas.archive(1).unwrap();
    desk.passes();
    assert!(!desk.read("formats/v1.schema.json").contains("Unused"));
    let digest = desk.schemas.inventory().unwrap().digest("turn").unwrap();
    assert_eq!(desk.declaration("formats/v1.md")["roots"]["turn"], digest);
    desk.root("turn", turn(json!({"text?": "string"})));
    desk.schemas.record(&draft("2026-02-01-more")).unwrap();
    desk.fails("formats/v1.md is of the current version, whose roots have changed");
}

#[test]
fn the_range_is_computed_and_each_fault_is_named() {
    let sound = bilingual();
    sound.schemas.archive(1).unwrap();
    sound.set_version(2);
    sound.schemas.record(&both("2026-02-01-bump")).unwrap();
    sound.passes();
    let first = |desk: &Desk, version: u64| {
        desk.edit_json("config.json", |it| it["firstVersion"] = version.into());
    };
    let renumber = |desk: &Desk| {
        for suffix in ["md", "schema.json"] {
            desk.write_bytes(
                &format!("formats/v0.{suffix}"),
                desk.read(&format!("formats/v1.{suffix}")),
            );
        }
    };
    #[rustfmt::skip]
    let cases: &[(Edit, &str)] = &[
        (&|it| first(it, 0), "formats/v0.md is missing"),
        (&|it| first(it, 2), "formats/v1.md is of a version that the format has not had"),
        (&|it| first(it, 3), "has firstVersion 3, but the version is 2"),
        (&renumber, "formats/v0.md declares version 1"),
        (&|it| { renumber(it); it.edit("formats/v0.md", "\"version\": 1", "\"version\": 0"); }, "not of version 0"),
        (&|it| it.edit_declaration("formats/v1.md", |it| it["roots"]["turn"] = it["roots"]["note"].clone()), "but its document declares"),
        (&|it| it.remove("formats/v1.schema.json"), "formats/v1.schema.json is missing"),
        (&|it| it.remove("formats/v1.md"), "belongs to no archive"),
        (&|it| it.remove("formats/v1.de.md"), "formats/v1.de.md is missing"),
        (&|it| it.edit("formats/v1.md", "Copied from", "Taken from"), "`pair formats/v1` confirms it"),
        (&|it| it.edit("formats/v1.md", "## Source", ""), "needs text under the heading Source"),
    ];
    for (damage, words) in cases {
        let desk = sound.copy();
        damage(&desk);
        desk.fails(words);
    }
    sound.edit("formats/v1.md", "`text`", "`other`");
    sound.refuses(Directory::check, "stale-artifacts", "formats/v1.md");
}

#[test]
fn a_leap_of_the_version_is_not_walked_through() {
    let desk = Desk::started();
    desk.schemas.archive(1).unwrap();
    desk.set_version(u64::MAX);
    desk.schemas.record(&draft("2026-02-01-leap")).unwrap();
    desk.fails("formats/v2.md is missing");
}

#[test]
fn a_version_below_the_first_is_not_archived() {
    let desk = Desk::started();
    desk.edit_json("config.json", |it| it["firstVersion"] = 3.into());
    desk.refuses(|it| it.archive(1), "verification-failed", "has firstVersion 3");
}
