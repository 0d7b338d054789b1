//! The stores of the abcd tool.

use serde_json::json;

use super::{contents, corpus, holding, import, listed, stored, transcript};
use crate::harness::{Project, fake_token};

const DIGEST: &str = "a-digest-of-the-raw-bytes";

fn record(id: &str, facts: &str, body: &str) -> String {
    let head = format!("session_id: {id}\nroot_commit: abc\nsource_sha256: {DIGEST}\n");
    format!("---\n{head}captured_at: 2025-04-01T00:00:00Z\n{facts}---\n{body}")
}

#[test]
fn records_of_each_schema_are_stored_once_and_a_corrupt_one_is_named() {
    let project = Project::plain();
    let (root, token) = (project.git(&["rev-parse", "HEAD"]), fake_token());
    let old = format!("../.abcd/history/{root}/transcripts");
    let new = format!("../.abcd.noindex/transcripts/{root}");
    let local = format!(".abcd/.work.local/transcripts/{root}/records");
    let aside = |id, text| transcript(id, [2]).replace("Reply 2", text);
    let files = [
        (format!("{old}/1.md"), record("one-long", "schema: 1\n", &transcript("one-long", [1]))),
        (
            format!("{old}/1a.md"),
            record("one--agent-a1", "schema: 1\n", &aside("one-long", "Old aside")),
        ),
        (
            format!("{old}/lost.md"),
            record("lost--agent-a1", "schema: 1\n", &aside("other", "Lost aside")),
        ),
        (
            format!("{new}/records/2.md"),
            record("two", "schema: 2\nsource_kind: native\n", &transcript("two", [1])),
        ),
        (
            format!("{new}/records/2a.md"),
            record(
                "two",
                "schema: 2\nagent_id: a2\nspawn_tool_use_id: toolu_9\n",
                &aside("two", "New aside"),
            ),
        ),
        (
            format!("{local}/3.md"),
            record(
                "three",
                "schema: 3\nsource_kind: specstory-import\n",
                &format!("# A chat\n\nUse {token}\n"),
            ),
        ),
        (format!("{new}/records/cut.md"), "---\nsession_id: cut\nroot_c".into()),
        (
            format!("{new}/staging/20250401-four.raw"),
            transcript("four", [1]).replace("Reply 1", &token),
        ),
        (
            format!("{new}/staging/20250401-four.stage.json"),
            json!({"session_id": "four"}).to_string(),
        ),
        (format!("{new}/quarantine/five.raw"), transcript("five", [1])),
        (
            format!("../.abcd/transcripts/{}/records/6.md", "0".repeat(40)),
            record("six", "", "Another repository's"),
        ),
    ];
    for (path, text) in files {
        project.write(path, text);
    }
    let sources =
        || ["../.abcd", "../.abcd.noindex", ".abcd"].map(|dir| contents(&project.path(dir)));
    let untouched = sources();

    let report = |list: &str| {
        let mut lines =
            Vec::from(["four", "one-long", "three", "two"].map(|id| format!("{list} {id}")));
        let notes = [
            "failed cut.md bad-abcd-record",
            "skipped five.raw quarantined",
            "skipped lost.md unknown-parent",
        ];
        lines.extend(notes.map(String::from));
        lines.sort();
        lines
    };
    assert_eq!(import(&project, &[]), report("imported"));
    let before = corpus(&project);
    assert_eq!(import(&project, &[]), report("unchanged"));
    assert_eq!((corpus(&project), sources()), (before, untouched));

    assert_eq!(stored(&project, "two"), transcript("two", [1]));
    let texts = ["Old aside", "New aside", "toolu_9", DIGEST, "Lost aside", &token];
    assert_eq!(texts.map(|text| holding(&project, text)), [1, 1, 1, 3, 0, 0]);
    let chat = listed(&project, "three");
    assert_eq!(
        ["agent", "source", "title", "updated_at"].map(|key| chat[key].as_str().unwrap()),
        ["abcd", "import", "A chat", "2025-04-01T00:00:00Z"]
    );
    assert!(project.run(&["transcript", "three"]).stderr.contains("--raw"));
    assert_eq!(project.problem_codes(), [""; 0]);
    assert_eq!(project.ok(&["transcript", "three", "--raw"]), "# A chat\n\nUse REDACTED\n");
}

#[test]
fn every_root_commit_is_tried() {
    let project = Project::plain();
    project.shell(
        "git switch -q --orphan other; git commit -q --allow-empty -m Other; git switch -q main
        git merge -q --allow-unrelated-histories -m Merge other",
    );
    let root = project.git(&["rev-parse", "other"]);
    project.write(
        format!("../.abcd/transcripts/{root}/records/1.md"),
        record("s1", "", &transcript("s1", [1])),
    );
    assert_eq!(import(&project, &[]), ["imported s1"]);
}

#[test]
fn the_agents_own_words_win_over_a_masked_copy() {
    let project = Project::plain();
    let text = transcript("s1", [1]);
    project
        .write("../in/a.md", record("s1", "", &text.replace("Reply 1", "Reply [redacted-email]")));
    project.write("../in/b.jsonl", &text);
    assert_eq!(import(&project, &["../in"]), ["imported s1"]);
    assert_eq!(stored(&project, "s1"), text);
}

#[test]
fn a_header_that_cannot_be_trusted_is_refused_with_its_flaw() {
    let project = Project::plain();
    for (facts, flaw) in [
        ("schema: 4\n", "its schema is not 1, 2 or 3"),
        ("source_kind: specstory-import\nsource_tool: host\n", "contradict each other"),
        ("captured_at: yesterday\n", "its time is not a time"),
        ("agent_id: ../../up\n", "its `agent_id` is not safe as a file name"),
    ] {
        project.write("../1.md", record("s1", facts, &transcript("s1", [1])));
        let output = project.run(&["import", "../1.md"]);
        assert!(output.code == Some(1) && output.stderr.contains(flaw), "{output}");
    }
    assert_eq!(project.json(&["sessions"]), json!([]));
}
