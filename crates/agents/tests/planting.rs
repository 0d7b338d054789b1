use std::io::{Cursor, Read};
use std::path::Path;

use backtrail_agents::{Cut, Phase, Planting, Relocation};
use backtrail_fs::Environment;
use serde_json::{Value, json};

fn claude() -> &'static dyn Planting {
    crate::claude().planting()
}

fn relocate(text: &[u8], how: &Relocation) -> Vec<u8> {
    let mut out = Vec::new();
    claude().relocate(&mut &text[..], &mut out, how).expect("memory can be read");
    out
}

fn moving() -> Relocation {
    let moves = [("/old/app", r#"/new/"app""#), ("~/app", "/new/app"), ("/old/app/x", "/x")];
    Relocation {
        session_id: "new".into(),
        moves: moves.map(|(from, to)| (from.into(), to.into())).into(),
        home: Some("/home/me".into()),
        ..Relocation::default()
    }
}

#[test]
fn folders_are_named_by_utf_16_units_with_a_hash_if_they_are_long() {
    let env = Environment::default().with("HOME", "/h");
    let folder = |dir: &str| {
        let path = claude().transcript_path(&env, Path::new(dir), "id").unwrap();
        path.parent().unwrap().file_name().unwrap().to_str().unwrap().to_owned()
    };
    assert_eq!(folder("/a/b.c é🙂"), "-a-b-c----");
    assert_eq!(folder(&"/a".repeat(100)), "-a".repeat(100));
    assert_eq!(folder(&"/a".repeat(101)), format!("{}-qlz1ly", "-a".repeat(100)));
}

#[test]
fn paths_move_only_where_they_start_and_end() {
    let cases = [
        ("/old/app", r#"/new/"app""#),
        (
            "In /old/app.\n/old/app/a, file:///old/app/b",
            "In /new/\"app\".\n/new/\"app\"/a, file:///new/\"app\"/b",
        ),
        ("/old/app/x/a /old/app/xy", r#"/x/a /new/"app"/xy"#),
        ("cd ~/app && cat ~/.bashrc", "cd /new/app && cat ~/.bashrc"),
    ];
    let unmoved =
        ["/old/apple", "/old/app.bak", "/old/app-2", "/very/old/app", "~/notes", "a~/app"];
    for (before, after) in cases.into_iter().chain(unmoved.map(|text| (text, text))) {
        let out = relocate(json!({"text": before}).to_string().as_bytes(), &moving());
        assert_eq!(serde_json::from_slice::<Value>(&out).unwrap()["text"], after);
    }
}

#[test]
fn nothing_but_ids_and_paths_changes() {
    let line = |id: &str, home: &str, mark: &str| {
        format!(
            r#"{{"uuid":"u", "n":1.50,"sessionId":"{id}","cwd":"{home}","input":{{"sessionId":"old","paths":[{{"a":1}},"{home}/n"]}},"thinking":"\u0041 /old/app \ud83d"{mark}}}"#
        ) + "\n"
    };
    let how = Relocation { inherited_from: Some("old".into()), ..moving() };
    let once = relocate(line("old", "~", "").as_bytes(), &how);
    let mark = r#","forkedFrom":{"sessionId":"old","messageUuid":"u"}"#;
    assert_eq!(String::from_utf8_lossy(&once), line("new", "/home/me", mark));
    assert_eq!(relocate(&once, &how), once);
}

#[test]
fn any_bytes_keep_their_lines_and_json_stays_json() {
    let pieces = [
        "{",
        "}",
        "[",
        "]",
        "\"",
        "\\",
        ":",
        ",",
        "\"uuid\":",
        "\"cwd\":\"~",
        "/old/app",
        "é",
        "\n",
    ];
    let how = Relocation { inherited_from: Some("old".into()), ..moving() };
    let mut rng = fastrand::Rng::with_seed(4);
    for _ in 0..300 {
        let text: String = (0..rng.usize(..30)).map(|_| rng.choice(pieces).unwrap()).collect();
        let out = String::from_utf8(relocate(text.as_bytes(), &how)).unwrap();
        assert_eq!(out.lines().count(), text.lines().count());
        claude().survey(&mut text.as_bytes(), "old").unwrap();

        let record = json!({"uuid": "u", &text: [&text], "thinking": &text}).to_string();
        let out: Value = serde_json::from_slice(&relocate(record.as_bytes(), &how)).unwrap();
        assert_eq!(
            (&out["thinking"], &out["forkedFrom"]["sessionId"]),
            (&json!(text), &json!("old"))
        );
    }
}

#[test]
fn a_cut_takes_in_what_was_written_late_and_leaves_out_what_was_taken_back() {
    let record = |kind: &str, uuid: u32, parent: u32, turn: Option<&str>| {
        let (time, message) = (format!("2026-01-01T00:00:0{uuid}Z"), json!({"content": "Words"}));
        let record = json!({"type": kind, "uuid": uuid.to_string(), "parentUuid": parent.to_string(),
            "promptId": turn, "timestamp": time, "message": message});
        format!("{record}\n")
    };
    let text = [
        record("user", 1, 0, Some("a")),
        record("assistant", 2, 1, None),
        record("user", 3, 2, Some("b")),
        record("assistant", 4, 3, None),
        record("user", 5, 2, Some("c")),
    ]
    .concat();
    let cut = |lines, second: u32, turn, phase| {
        let time = format!("2026-01-01T00:00:0{second}Z").parse().unwrap();
        let open = || Ok(Box::new(Cursor::new(text.clone())) as Box<dyn Read>);
        claude().cut(&open, &Cut { lines, time, turn_id: Some(turn), phase }).unwrap()
    };
    assert_eq!(cut(0, 1, "a", Phase::During), 1);
    assert_eq!(cut(0, 1, "a", Phase::After), 2);
    assert_eq!(cut(2, 9, "a", Phase::After), 2);
    assert_eq!(cut(1, 9, "b", Phase::Before), 2);
    assert_eq!(cut(4, 5, "c", Phase::Before), 2);
}
