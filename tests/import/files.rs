//! Files and folders that are named on the command line.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use super::{holding, import, listed, stored, transcript};
use crate::harness::Project;

const SAMPLES: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/crates/agents/tests/samples/claude-code");

#[test]
fn a_file_is_known_by_its_content_and_keeps_its_own_times() {
    let project = Project::plain();
    project.write("../notes.txt", transcript("cart", 1..=2));
    assert_eq!(import(&project, &["../notes.txt"]), ["imported cart"]);
    assert_eq!(stored(&project, "cart"), transcript("cart", 1..=2));
    let session = listed(&project, "cart");
    let keys = ["agent", "source", "title", "branch", "worktree", "started_at", "updated_at"];
    assert_eq!(
        keys.map(|key| session[key].as_str().unwrap()),
        [
            "claude-code",
            "import",
            "Prompt 1",
            "cart",
            "/elsewhere/shop",
            "2025-03-01T10:00:00Z",
            "2025-03-02T10:01:00Z"
        ]
    );
    assert!(project.ok(&["transcript", "cart"]).contains("Reply 2"));
}

#[test]
fn a_folder_gives_its_transcripts_with_their_side_files() {
    let project = Project::plain();
    project.shell(&format!("mkdir -p ../files/deep; cp -R '{SAMPLES}'/delegated* ../files/deep"));
    project.write("../files/README.md", "---\ntitle: No transcript\n---\n");
    symlink("..", project.path("../files/deep/circle")).unwrap();
    let id = "dbaa1a4c-dee2-47fe-b168-2b26e430f29b";
    assert_eq!(import(&project, &["../files"]), [format!("imported {id}")]);
    let session = listed(&project, id);
    let read = project.json(&["transcript", "../files/deep/delegated.jsonl"]);
    assert_eq!(session["token_usage"]["output_tokens"], read["token_usage"]["output_tokens"]);
    assert!(session["token_usage"]["subagent_tokens"]["output_tokens"].as_u64() > Some(0));
}

#[test]
fn a_fork_names_its_parent_and_counts_only_its_own_tokens() {
    let project = Project::plain();
    let inherited = transcript("parent", 1..=2);
    let forked = inherited.replace(
        "\"sessionId\":\"parent\"",
        "\"sessionId\":\"new\",\"forkedFrom\":{\"sessionId\":\"parent\"}",
    );
    project.write("../files/parent.jsonl", &inherited);
    project.write("../files/new.jsonl", forked + &transcript("new", [3]));
    project.write("../files/old.jsonl", inherited + &transcript("old", [3]));
    assert_eq!(
        import(&project, &["../files"]),
        ["imported new", "imported old", "imported parent"]
    );
    for (id, parent, calls) in
        [("parent", None, 2), ("new", Some("parent"), 1), ("old", Some("parent"), 1)]
    {
        let session = listed(&project, id);
        let found = json!([session["parent_session_id"], session["token_usage"]["api_call_count"]]);
        assert_eq!(found, json!([parent, calls]), "{id}");
    }
}

fn readable_forms(plain: &str) -> [(&'static str, String); 4] {
    [
        ("byte-order mark", format!("\u{feff}{plain}")),
        ("CRLF", plain.replace('\n', "\r\n")),
        ("blank lines", format!("\n{}", plain.replace('\n', "\n\n"))),
        ("no final newline", plain.trim_end().to_owned()),
    ]
}

#[test]
fn a_copy_in_another_form_is_not_stored_twice() {
    let plain = transcript("cart", 1..=2);
    for (name, form) in readable_forms(&plain) {
        let project = Project::plain();
        project.write("../form.jsonl", form);
        project.write("../plain.jsonl", &plain);
        assert_eq!(import(&project, &["../form.jsonl"]), ["imported cart"]);
        import(&project, &["../plain.jsonl"]);
        assert_eq!(holding(&project, "Reply 2"), 1, "{name}");
    }
}

#[test]
fn each_form_of_the_agents_real_files_gives_the_same_session_or_names_its_cause() {
    let project = Project::plain();
    for sample in ["plain", "compacted", "delegated", "forked"] {
        let plain = fs::read_to_string(format!("{SAMPLES}/{sample}.jsonl")).unwrap();
        let outcome = |form: &str| {
            project.shell("rm -rf ../.backtrail.noindex");
            project.write("../form.jsonl", form);
            let report = project.json(&["import", "../form.jsonl"]);
            let id = report["imported"][0]["session_id"].as_str().unwrap();
            let (mut session, read) = (listed(&project, id), project.json(&["transcript", id]));
            session["path"].take();
            assert_ne!(read["messages"], json!([]));
            (session, read["messages"].clone())
        };
        let expected = outcome(&plain);
        for (name, form) in readable_forms(&plain) {
            assert_eq!(outcome(&form), expected, "{sample}, {name}");
        }

        let records = plain.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        let pretty: String = records.map(|record| format!("{record:#}\n")).collect();
        let wide = |text: &str, order: fn(u16) -> [u8; 2]| -> Vec<u8> {
            text.encode_utf16().flat_map(order).collect()
        };
        let marked = format!("\u{feff}{plain}");
        for (form, code) in [
            (wide(&marked, u16::to_le_bytes), "utf16"),
            (wide(&marked, u16::to_be_bytes), "utf16"),
            (wide(&plain, u16::to_le_bytes), "utf16"),
            (pretty.replace('\n', "\r\n").into(), "pretty-printed"),
            (pretty.into(), "pretty-printed"),
        ] {
            project.write("../form.jsonl", form);
            assert_eq!(import(&project, &["../form.jsonl"]), [format!("failed form.jsonl {code}")]);
        }
    }
}

#[test]
fn in_a_folder_no_file_that_is_named_like_a_transcript_is_passed_over() {
    let project = Project::plain();
    project.write("../in/good.jsonl.bak", transcript("good", [1]));
    for name in ["LOUD.JSONL", "packed.jsonl.gz", "picture.png"] {
        project.write(format!("../in/{name}"), b"\x1f\x8b\x08");
    }
    assert_eq!(
        import(&project, &["../in"]),
        [
            "failed LOUD.JSONL unknown-format",
            "imported good",
            "skipped packed.jsonl.gz unknown-format"
        ]
    );
}

#[test]
fn each_bad_file_is_named_with_its_cause_and_the_rest_go_in() {
    let project = Project::plain();
    let text = transcript("bad", [1]);
    let records: Vec<Value> =
        text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let utf16: Vec<u8> =
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    project.write("../in/good.jsonl", transcript("good", [1]));
    project.write("../in/mac.jsonl", text.replace('\n', "\r"));
    project.write("../in/empty.jsonl", "");
    project.write("../in/log\x1b[2J.jsonl", "{\"level\":\"info\"}\n");
    project.write("../in/nameless.jsonl", text.replace("sessionId", "other"));
    project.write(
        "../in/pretty.jsonl",
        records.iter().map(|each| format!("{each:#}\n")).collect::<String>(),
    );
    project.write("../in/other.jsonl", format!("{:#}", json!({"sessionId": "x", "messages": []})));
    project.write("../in/array.jsonl", json!(records).to_string());
    project.write("../in/unsafe.jsonl", transcript("../up", [1]));
    project.write("../in/wide.jsonl", utf16);
    project.shell("mkfifo ../in/pipe.jsonl");
    fs::create_dir(project.path("bare")).unwrap();

    insta::assert_snapshot!(project.screen(&["import", "../in", "bare", "gone"]), @r"
    Imported 1 session. 12 files failed.
    --- stderr ---
    Failed: ~/in/array.jsonl: the file is a JSON array, and must have one record a line.
    Failed: ~/in/empty.jsonl: the file is empty.
    Failed: ~/in/log\u{1b}[2J.jsonl: it is in no format that Backtrail knows.
    Failed: ~/in/mac.jsonl: it has no whole line, so it is still being written or its lines end in CR alone.
    Failed: ~/in/nameless.jsonl: none of its records names a session.
    Failed: ~/in/other.jsonl: it is in no format that Backtrail knows.
    Failed: ~/in/pipe.jsonl: it is a FIFO, a device or a link, and not a regular file.
    Failed: ~/in/pretty.jsonl: the file is indented JSON, and must have one record a line.
    Failed: ~/in/unsafe.jsonl: the session id is not safe as a file name.
    Failed: ~/in/wide.jsonl: the file is UTF-16, and must be converted to UTF-8.
    Failed: ~/project/bare: the folder holds no transcript.
    Failed: ~/project/gone: there is no such file or folder.
    Hint: Paths are relative to the current folder.
    Hint: Name an agent's transcript, or a folder of them.
    Hint: `iconv -f UTF-16 -t UTF-8 FILE` converts UTF-16.
    Hint: `jq -c . FILE` converts indented JSON.
    Hint: `jq -c '.[]' FILE` converts a JSON array.
    Hint: Running the command again takes in only what is new.
    [exit 1]
    ");
    assert_eq!(stored(&project, "good"), transcript("good", [1]));
}

#[test]
fn damaged_lines_are_kept_for_a_repair() {
    let project = Project::plain();
    let text =
        format!("{{\"type\":\"us\n{}\0\0\0\n{}", transcript("cart", [1]), transcript("cart", [2]));
    project.write("../torn.jsonl", &text);
    project.write("../zeros.jsonl", format!("\0\0\0\n{}", transcript("s2", [1])));
    assert_eq!(
        import(&project, &["../torn.jsonl", "../zeros.jsonl"]),
        ["imported cart", "imported s2"]
    );
    assert_eq!(stored(&project, "cart"), text);
}
