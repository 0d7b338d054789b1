//! `backtrail schema`, and Backtrail's own history. The schema crate tests the rules.

use std::fs;
use std::io::ErrorKind;
use std::net::TcpListener;

use backtrail_testkit::{Sandbox, run};
use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::harness::{BACKTRAIL, Project, strings};

const INITIAL: &str = "2026-01-10-initial";

#[test]
fn every_change_to_our_own_types_is_acknowledged() {
    let (sandbox, schemas) = (Sandbox::new(), concat!(env!("CARGO_MANIFEST_DIR"), "/schemas"));
    let mut check = sandbox.command(sandbox.root(), BACKTRAIL);
    let output = run(check.args(["schema", "check", "--dir", schemas]));
    assert_eq!(output.code, Some(0), "{output}\nSee \"Changing a type\" in CONTRIBUTING.md.");
}

fn write(project: &Project, name: &str, value: Value) {
    project.write(format!("schemas/{name}.json"), format!("{value:#}\n"));
}

fn object(properties: Value) -> Value {
    json!({"type": "object", "properties": properties})
}

fn set_version(project: &Project, version: u64) {
    let properties = json!({"version": {"const": version}});
    let header = json!({"type": "object", "properties": properties, "required": ["version"]});
    write(project, "roots/header", header);
}

/// Gives a root the shared type, and these optional strings.
pub(crate) fn set_root(project: &Project, key: &str, texts: &[&str]) {
    let mut root = object(json!({"author": {"$ref": "../author.json"}}));
    texts.iter().for_each(|name| root["properties"][name] = json!({"type": "string"}));
    write(project, &format!("roots/{key}"), root);
}

pub(crate) fn record(project: &Project, verb: &str, id: &str, summary: &str) {
    let prose =
        json!({"summary": summary, "compatibility": "All is read.", "verification": "Tests."});
    project.write("../prose.json", json!({"en": prose}).to_string());
    project.ok(&["schema", verb, id, "--prose", "../prose.json"]);
}

/// Has a header and two events that share a type, and no history.
fn fresh() -> Project {
    let project = Project::plain();
    let roots = json!({"header": {"kind": "header"}});
    write(&project, "config", json!({"versionRoot": "header", "firstVersion": 1, "roots": roots}));
    write(&project, "author", object(json!({"name": {"type": "string"}})));
    set_version(&project, 1);
    set_root(&project, "turn", &["text"]);
    set_root(&project, "note", &[]);
    project
}

pub(crate) fn started() -> Project {
    let project = fresh();
    record(&project, "baseline", INITIAL, "The first format.");
    project.commit_all("Record the baseline");
    project
}

#[track_caller]
fn refusal(project: &Project, args: &[&str]) -> Value {
    let before = project.git(&["status", "--porcelain", "-uall"]);
    let output = project.run(&[&["schema"], args, &["--json"]].concat());
    assert_eq!((output.code, &*output.stderr), (Some(1), ""));
    assert_eq!(project.git(&["status", "--porcelain", "-uall"]), before);
    serde_json::from_str(&output.stdout).unwrap()
}

/// What some commands print, with today's date replaced.
pub(crate) fn screens(project: &Project, commands: &[&str]) -> String {
    let screen = |command: &&str| {
        let args: Vec<_> = ["schema"].into_iter().chain(command.split(' ')).collect();
        let text = project.screen(&args);
        let date = text.find("-SLUG").map_or("DATE", |end| &text[end - 10..end]);
        format!("$ {command}\n{}", text.replace(&format!("{date}-SLUG"), "DATE-SLUG"))
    };
    commands.iter().map(screen).collect()
}

#[test]
fn the_first_steps_say_what_comes_next() {
    let project = fresh();
    let commands = ["check --dir none", "check", "baseline 2026-01-10-initial", "check"];
    assert_snapshot!(screens(&project, &commands), @"
    $ check --dir none
    --- stderr ---
    Error: Cannot open the folder $SANDBOX/home/project/none: No such file or directory (os error 2).
    Hint: Put a JSON Schema for each stored type in none/roots/, or name another folder with `--dir`.
    [exit 1]
    $ check
    --- stderr ---
    Error: There is no history yet: `baseline` starts it.
    [exit 1]
    $ baseline 2026-01-10-initial
    Wrote schemas/catalog.md
    Wrote schemas/changes/2026-01-10-initial.md
    Wrote schemas/changes/2026-01-10-initial.schema.json
    Wrote schemas/inventory.json
    Recorded the baseline: 3 roots of version 1.
    --- stderr ---
    Hint: Replace each `TODO(schema)` in the record. Until then `check` fails.
    $ check
    --- stderr ---
    Error: changes/2026-01-10-initial.md still has a placeholder, `TODO(schema)`.
    [exit 1]
    ");
}

#[test]
fn a_nested_change_names_each_root_that_it_reaches() {
    let project = started();
    fs::copy(project.path("schemas/inventory.json"), project.path("old.json")).unwrap();
    write(&project, "author", object(json!({"name": {"type": "integer"}})));
    let json = project.screen(&["schema", "check", "--json"]);
    assert_snapshot!(json.replace(&"#".repeat(64), "DIGEST"), @r#"
    {
      "schemaVersion": 1,
      "ok": false,
      "operation": "check",
      "message": "catalog.md is out of date, and no record acknowledges the roots' changes.",
      "changes": [
        {
          "root": "note",
          "path": ".author.name",
          "kind": "type-changed",
          "description": "was string, is now integer",
          "requiresCompatibilityReview": true,
          "group": 0
        },
        {
          "root": "turn",
          "path": ".author.name",
          "kind": "type-changed",
          "description": "was string, is now integer",
          "requiresCompatibilityReview": true,
          "group": 0
        }
      ],
      "roots": [
        {
          "key": "note",
          "kind": "event",
          "before": "DIGEST",
          "after": "DIGEST"
        },
        {
          "key": "turn",
          "kind": "event",
          "before": "DIGEST",
          "after": "DIGEST"
        }
      ],
      "files": [],
      "code": "stale-artifacts"
    }
    [exit 1]
    "#);
    let commands = [
        "check",
        "generate",
        "record 2026-03-02-number",
        "record 2026-03-02-number --decision same-version --prose ../prose.json",
        "check",
        "diff --before old.json --after schemas",
    ];
    assert_snapshot!(screens(&project, &commands), @"
    $ check
    type-changed: was string, is now integer
      note.author.name  needs review
      turn.author.name  needs review

    --- stderr ---
    Error: catalog.md is out of date, and no record acknowledges the roots' changes.
    Hint: Run `backtrail schema record DATE-SLUG`.
    [exit 1]
    $ generate
    Wrote schemas/catalog.md
    Wrote schemas/inventory.json
    Refreshed 2 files.
    $ record 2026-03-02-number
    type-changed: was string, is now integer
      note.author.name  needs review
      turn.author.name  needs review

    --- stderr ---
    Error: These changes need a decision on whether the format version may stay.
    Hint: If old data keeps its meaning, and old readers read or safely refuse new data, add `--decision same-version`. If not, archive this version and raise it.
    [exit 1]
    $ record 2026-03-02-number --decision same-version --prose ../prose.json
    type-changed: was string, is now integer
      note.author.name  needs review
      turn.author.name  needs review

    Wrote schemas/changes/2026-03-02-number.md
    Wrote schemas/changes/2026-03-02-number.schema.json
    Recorded 2 changed roots as same-version.
    $ check
    The history is sound and up to date: 3 roots of version 1.
    $ diff --before old.json --after schemas
    type-changed: was string, is now integer
      note.author.name  needs review
      turn.author.name  needs review

    1 change in 2 roots.
    ");
}

#[test]
fn a_version_is_finalized_archived_raised_and_released() {
    let project = started();
    let commands =
        ["finalize", "update 2026-01-10-initial", "archive 1", "release v1.0 --from schemas"];
    assert_snapshot!(screens(&project, &commands), @"
    $ finalize
    Wrote schemas/finalized/status.json
    Wrote schemas/finalized/v1.json
    Finalized the history of version 1.
    $ update 2026-01-10-initial
    --- stderr ---
    Error: 2026-01-10-initial is finalized, and only a new record can follow it.
    Hint: Run `backtrail schema record DATE-SLUG`.
    [exit 1]
    $ archive 1
    Wrote schemas/formats/v1.md
    Wrote schemas/formats/v1.schema.json
    Archived 3 roots of version 1.
    $ release v1.0 --from schemas
    root-added: is a new header, version at .version
      header  needs review
    root-added: is a new event
      note
    root-added: is a new event
      turn

    Wrote schemas/releases/manifest.json
    Wrote schemas/releases/v1.0.md
    Wrote schemas/releases/v1.0.schema.json
    Added the release v1.0, with 3 changed roots.
    ");
    set_version(&project, 2);
    let stays = refusal(&project, &["record", "2026-03-02-bump", "--decision", "same-version"]);
    assert_eq!(
        [&stays["code"], &stays["recordId"]],
        ["version-transition-required", "2026-03-02-bump"]
    );
    let commands =
        ["record 2026-03-02-bump --prose ../prose.json", "release v2.0 --from schemas", "check"];
    assert_snapshot!(screens(&project, &commands), @"
    $ record 2026-03-02-bump --prose ../prose.json
    type-changed: was 1, is now 2
      header.version  needs review

    Wrote schemas/catalog.md
    Wrote schemas/changes/2026-03-02-bump.md
    Wrote schemas/changes/2026-03-02-bump.schema.json
    Wrote schemas/inventory.json
    Recorded 1 changed root as version-bump.
    $ release v2.0 --from schemas
    type-changed: was 1, is now 2
      header.version  needs review

    Wrote schemas/releases/manifest.json
    Wrote schemas/releases/v2.0.md
    Wrote schemas/releases/v2.0.schema.json
    Added the release v2.0, with 1 changed root.
    $ check
    The history is sound and up to date: 3 roots of version 2.
    ");
}

#[test]
fn a_bump_without_an_archive_is_pointed_out_and_can_be_mended() {
    let project = started();
    set_version(&project, 2);
    let commands = ["record 2026-03-02-bump --prose ../prose.json", "check"];
    assert_snapshot!(screens(&project, &commands), @"
    $ record 2026-03-02-bump --prose ../prose.json
    type-changed: was 1, is now 2
      header.version  needs review

    Wrote schemas/catalog.md
    Wrote schemas/changes/2026-03-02-bump.md
    Wrote schemas/changes/2026-03-02-bump.schema.json
    Wrote schemas/inventory.json
    Recorded 1 changed root as version-bump.
    --- stderr ---
    Warning: Version 1 has no archive, so `check` fails.
    Hint: If there never was such a version, set `firstVersion` in config.json. Otherwise put its roots back for a moment, and run `backtrail schema generate` and `backtrail schema archive 1`.
    $ check
    --- stderr ---
    Error: formats/v1.md is missing. Run `generate` and `archive 1` with the roots of that version in place, or raise firstVersion in config.json if there never was one.
    [exit 1]
    ");
    set_version(&project, 1);
    project.ok(&["schema", "generate"]);
    project.ok(&["schema", "archive", "1"]);
    set_version(&project, 2);
    project.ok(&["schema", "generate"]);
    project.ok(&["schema", "check"]);
}

#[test]
fn a_translation_is_paired() {
    let project = fresh();
    write(&project, "config", json!({"languages": ["en", "de"]}));
    let prose = |text| json!({"summary": text, "compatibility": text, "verification": text});
    project.write("prose.json", json!({"en": prose("New."), "de": prose("Neu.")}).to_string());
    project.ok(&["schema", "baseline", INITIAL, "--prose", "prose.json"]);
    let file = format!("schemas/changes/{INITIAL}.de.md");
    project.write(&file, project.read(&file).replace("Neu.", "Ganz neu."));
    assert_snapshot!(screens(&project, &["check", "pair 2026-01-10-initial", "check"]), @"
    $ check
    --- stderr ---
    Error: changes/2026-01-10-initial.de.md has been edited: once all languages say the same, `pair changes/2026-01-10-initial` confirms it.
    [exit 1]
    $ pair 2026-01-10-initial
    Wrote schemas/changes/2026-01-10-initial.pair.json
    Confirmed that 2026-01-10-initial agrees in all languages.
    $ check
    The history is sound and up to date: 3 roots.
    ");
}

#[test]
fn neither_a_repository_nor_git_is_needed() {
    let project = started();
    set_root(&project, "note", &["colour"]);
    let expected = refusal(&project, &["check"]);
    assert_eq!(strings(&expected["changes"], "path"), [".colour"]);
    fs::remove_dir_all(project.path(".git")).unwrap();
    let output = run(project.command(&["schema", "check", "--json"]).env_clear());
    assert_eq!(serde_json::from_str::<Value>(&output.stdout).unwrap(), expected);
}

#[test]
fn a_remote_reference_is_refused_and_not_fetched() {
    let (project, server) = (started(), TcpListener::bind("127.0.0.1:0").unwrap());
    let address = format!("http://{}/author.json", server.local_addr().unwrap());
    write(&project, "roots/note", object(json!({"author": {"$ref": address}})));
    let outcome = refusal(&project, &["record", "2026-03-02-remote"]);
    assert_eq!(outcome["code"], "invalid-schema");
    assert!(
        outcome["message"].as_str().unwrap().contains("note.json#/properties/author"),
        "{outcome}"
    );
    server.set_nonblocking(true).unwrap();
    assert_eq!(server.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
fn names_in_a_schema_cannot_drive_the_terminal() {
    let project = started();
    set_root(&project, "note", &["\u{1b}[2J\u{9b}"]);
    for args in [&["schema", "check"][..], &["schema", "check", "--json"]] {
        let text = project.run(args).to_string();
        assert!(text.contains("[2J") && !text.contains(['\u{1b}', '\u{9b}']), "{text}");
    }
}
