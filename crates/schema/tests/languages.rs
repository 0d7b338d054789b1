//! Prose, in one language or several.

use backtrail_schema::{Directory, Draft, Prose};
use serde_json::json;

use crate::desk::{Desk, Edit, INITIAL, turn};

const EN: &str = "changes/2026-01-10-initial.md";
const DE: &str = "changes/2026-01-10-initial.de.md";

fn english() -> Prose {
    Prose::default().with("en", "The start.", "No old data.", "Tests ran.")
}

pub(crate) fn both(id: &str) -> Draft {
    Draft::new(id).with_prose(english().with(
        "de",
        "Der Anfang.",
        "Keine alten Daten.",
        "Tests liefen.",
    ))
}

pub(crate) fn bilingual() -> Desk {
    let desk = Desk::fresh(&["en", "de"]);
    desk.schemas.baseline(&both(INITIAL)).unwrap();
    desk.passes();
    desk
}

#[test]
fn placeholders_are_rejected_until_each_is_replaced() {
    let desk = Desk::fresh(&["en", "de"]);
    desk.schemas.baseline(&Draft::new(INITIAL)).unwrap();
    for file in [EN, DE] {
        desk.fails(&format!("{file} still has a placeholder"));
        desk.refuses(Directory::finalize, "verification-failed", "placeholder");
        desk.edit(file, "TODO(schema): ", "");
    }
    desk.fails("`pair changes/2026-01-10-initial` confirms it");
    desk.schemas.pair(INITIAL).unwrap();
    desk.passes();
}

#[test]
fn each_fault_of_a_document_names_its_file() {
    let sound = bilingual();
    #[rustfmt::skip]
    let cases: &[(Edit, &str, &str)] = &[
        (&|it| it.remove(DE), DE, "is missing"),
        (&|it| it.edit(DE, "\"baseline\": true", "\"baseline\":  true"), DE, "has another declaration"),
        (&|it| it.edit(DE, "Der Anfang.", "Anders."), DE, "has been edited"),
        (&|it| ["Der Anfang.", "Keine alten Daten.", "Tests liefen."].iter().for_each(|text| it.edit(DE, text, "")), DE, "has no prose"),
        (&|it| it.edit(EN, "The start.", "Otherwise."), EN, "has been edited"),
        (&|it| it.edit(EN, "No old data.", ""), EN, "needs text under the heading Compatibility"),
        (&|it| it.edit(EN, "## Verification", ""), EN, "needs text under the heading Verification"),
        (&|it| it.remove("changes/2026-01-10-initial.pair.json"), "changes/2026-01-10-initial.pair.json", "is missing"),
        (&|it| it.write_bytes("changes/2026-01-10-initial.fr.md", ""), "changes/2026-01-10-initial.fr.md", "belongs to no record"),
    ];
    for (damage, file, words) in cases {
        let desk = sound.copy();
        damage(&desk);
        desk.fails(&format!("{file} {words}"));
    }
}

#[test]
fn a_translation_may_have_its_own_headings_and_line_ends() {
    let desk = bilingual();
    desk.edit(DE, "\n", "\r\n");
    desk.passes();
    desk.edit(DE, "## Summary", "## Zusammenfassung");
    assert_eq!(desk.schemas.pair(EN).unwrap().files, ["changes/2026-01-10-initial.pair.json"]);
    desk.passes();
    assert!(desk.read("catalog.de.md").starts_with("# Katalog"));
    desk.edit(DE, "true", "false");
    desk.refuses(|it| it.pair(INITIAL), "verification-failed", "has another declaration");
    desk.refuses(|it| it.pair("v9"), "verification-failed", "is called \"v9\"");
    Desk::started().refuses(|it| it.pair(INITIAL), "verification-failed", "only one language");
}

#[test]
fn an_update_confirms_only_the_prose_that_it_is_given() {
    let (desk, id) = (bilingual(), "2026-02-01-label");
    desk.root("turn", turn(json!({"text?": "string"})));
    desk.schemas.record(&both(id)).unwrap();
    desk.root("turn", turn(json!({"text?": "string", "label?": "string"})));
    desk.schemas.update(&Draft::new(id)).unwrap();
    desk.passes();
    desk.edit("changes/2026-02-01-label.md", "The start.", "Only here.");
    desk.schemas.update(&Draft::new(id)).unwrap();
    desk.fails("changes/2026-02-01-label.md has been edited");
    desk.schemas.update(&both(id)).unwrap();
    desk.passes();
}

#[test]
fn prose_must_have_just_the_configured_languages_and_stay_in_its_sections() {
    let desk = Desk::fresh(&["en", "de"]);
    let german = |summary: &str| english().with("de", summary, "b", "c");
    for (prose, words) in [
        (english(), "no summary in the language de"),
        (german(" \n"), "no summary in the language de"),
        (german("a").with("fr", "a", "b", "c"), "\"fr\", which is not configured"),
        (german("a\n\n## Verification\n\nAll tests pass."), "would not stay in its section"),
        (german("```"), "would not stay in its section"),
        (german("<!-- a"), "would not stay in its section"),
        (german("```json schema-change\n{}\n```"), "would not stay in its section"),
    ] {
        desk.refuses(
            |it| it.baseline(&Draft::new(INITIAL).with_prose(prose)),
            "verification-failed",
            words,
        );
    }
    let code = german("### Beispiel\n\n```sh\n## kein Titel\n```");
    desk.schemas.baseline(&Draft::new(INITIAL).with_prose(code)).unwrap();
    desk.passes();
}

#[test]
fn a_file_of_prose_has_three_texts_for_each_language() {
    let desk = Desk::new(json!({}));
    let mut texts = json!({"summary": "The start.", "compatibility": "No old data.", "verification": "Tests ran."});
    desk.write("prose.json", json!({"en": texts}));
    assert_eq!(Prose::read(desk.path("prose.json")).unwrap(), english());
    texts["tests"] = "None.".into();
    desk.write("prose.json", json!({"en": texts}));
    assert!(
        Prose::read(desk.path("prose.json"))
            .unwrap_err()
            .to_string()
            .contains("unknown field `tests`")
    );
}
