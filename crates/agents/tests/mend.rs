//! Finding and mending damage. The end-to-end suite has the real agent judge the same kinds.

use backtrail_agents::{Diagnosis, Extent};
use backtrail_transcript::{FindingCode as Code, MessageKind};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::records::{
    boundary, call, prompt, reply, result, row, summary, text, time, transcript, under, user, with,
};
use crate::{claude, sample};

fn mend(file: &[u8]) -> (Diagnosis, Vec<u8>) {
    let mut copy = Vec::new();
    let diagnosis = claude().planting().mend(&file, false, Some(&mut copy));
    (diagnosis.expect("memory can be read"), copy)
}

fn codes(diagnosis: &Diagnosis) -> Vec<Code> {
    diagnosis.findings.kept().iter().map(|finding| finding.code).collect()
}

/// What the agent would remember: texts, and each call as `id=result`.
fn story(file: &[u8]) -> String {
    let mut parts = Vec::new();
    let read = claude().conversation(&file, Extent::Remembered, &mut |message, is_within| {
        let calls = message.tool_calls.iter().map(|call| match &call.result {
            Some(result) if result.contains("unknown") && call.is_error => "?".to_owned(),
            result => format!("={}", result.as_deref().unwrap_or_default()),
        });
        let words = match message.kind {
            MessageKind::Context => format!("({})", message.text.lines().last().unwrap_or("")),
            _ => message.text.clone(),
        };
        parts.extend([words].into_iter().chain(calls).filter(|part| is_within && !part.is_empty()));
        Ok(())
    });
    read.expect("memory can be read");
    parts.join(" ")
}

/// Writes records too far apart in time for the agent to bridge a break.
fn spread(records: impl IntoIterator<Item = Value>) -> String {
    let date = |(record, line): (Value, i64)| with(record, json!({"timestamp": time(line * 60)}));
    transcript(records.into_iter().zip(1..).map(date))
}

#[track_caller]
fn check(file: &str, found: &[Code], turns_lost: usize, mended: &str) {
    let (diagnosis, copy) = mend(file.as_bytes());
    assert_eq!((&codes(&diagnosis)[..], diagnosis.turns_lost), (found, turns_lost));
    assert_eq!(story(&copy), mended);
    let (again, same) = mend(&copy);
    assert_eq!((codes(&again), again.turns, again.turns_lost), (vec![], diagnosis.turns, 0));
    assert_eq!(same, copy);
}

/// A sound turn on lines 1 and 2, and then the records.
fn after_a_turn(records: impl IntoIterator<Item = Value>) -> String {
    spread([prompt("a"), reply("1", "A")].into_iter().chain(records))
}

fn run(response: &str, id: &str) -> Value {
    call(response, id, "Bash", json!({}))
}

#[test]
fn what_the_agent_wrote_is_sound_and_copied_as_it_is() {
    for name in ["plain.jsonl", "compacted.jsonl", "delegated.jsonl", "forked.jsonl"] {
        let (diagnosis, copy) = mend(sample(name).as_bytes());
        assert_eq!((codes(&diagnosis), diagnosis.turns_lost), (vec![], 0), "{name}");
        assert_eq!(copy, sample(name).as_bytes(), "{name}");
    }
}

#[test]
fn a_broken_link_is_mended_by_the_order_of_lines() {
    for (fields, code) in [
        (json!({"parentUuid": "gone"}), Code::MissingParent),
        (json!({"parentUuid": null}), Code::NullParent),
        (json!({"parentUuid": "u4"}), Code::ParentLoop),
    ] {
        let file = after_a_turn([with(prompt("b"), fields), reply("2", "B")]);
        check(&file, &[code], 1, "a A b B");
    }
    let file = after_a_turn([with(prompt("b"), json!({"uuid": "u1"})), under(1, reply("2", "B"))]);
    check(&file, &[Code::RepeatedId], 1, "a A b B");
}

#[test]
fn only_the_torn_record_is_lost() {
    let file = after_a_turn([prompt("b"), reply("2", "B")]);
    let mut lines: Vec<_> = file.lines().collect();
    lines[1] = &lines[1][..40];
    check(&lines.join("\n"), &[Code::TornRecord, Code::MissingParent], 1, "a b B");
}

#[test]
fn a_rewind_is_no_damage_and_stays_when_other_damage_is_mended() {
    let rewound = [prompt("b"), reply("2", "B"), under(2, prompt("c")), reply("3", "C")];
    check(&after_a_turn(rewound.clone()), &[], 0, "a A c C");
    let file = after_a_turn(rewound.into_iter().chain([under(99, prompt("d"))]));
    check(&file, &[Code::MissingParent], 2, "a A c C d");
    assert!(String::from_utf8(mend(file.as_bytes()).1).unwrap().contains(r#""text":"B""#));
}

#[test]
fn the_turns_of_two_processes_are_all_kept() {
    let (first, second) = (under(3, reply("2", "B")), under(4, reply("3", "C")));
    let file = after_a_turn([prompt("b"), under(2, prompt("c")), first, second]);
    check(&file, &[Code::WrongBranch], 1, "a A b B c C");
}

#[test]
fn every_call_gets_one_result_and_no_outcome_is_invented() {
    let turn = |records: Vec<Value>| spread([vec![prompt("a")], records].concat());
    let (done, end) = (|id| result(id, id, false), || reply("9", "A"));
    check(&turn(vec![run("1", "x")]), &[Code::CallWithoutResult], 0, "a ?");
    let parallel = turn(vec![run("1", "x"), run("1", "y"), done("y"), end()]);
    check(&parallel, &[Code::CallWithoutResult], 0, "a ? =y A");
    check(&turn(vec![done("x"), end()]), &[Code::ResultWithoutCall], 0, "a (x) A");
    check(&turn(vec![run("1", "x"), end(), done("x")]), &[Code::MisplacedResult], 0, "a =x A");
    let reused = turn(vec![run("1", "x"), done("x"), run("2", "x"), result("x", "z", false)]);
    check(&reused, &[Code::RepeatedCallId], 0, "a =x =z");
    let guess = result("x", "[Request interrupted by user for tool use]", true);
    check(&turn(vec![run("1", "x"), guess, done("x")]), &[Code::RepeatedResult], 0, "a =x");
}

#[test]
fn what_the_model_would_refuse_is_taken_out() {
    let content = json!([text(""), text("out")]);
    let padded = user(json!([{"type": "tool_result", "tool_use_id": "x", "content": content}]));
    let file = spread([prompt("a"), run("1", "x"), padded]);
    check(&file, &[Code::EmptyText], 0, "a =out");
    assert!(mend(file.as_bytes()).0.every_turn_fails);

    let thought = row("1", 1, json!({"type": "thinking", "thinking": "Hm", "signature": "cut"}));
    let file = spread([prompt("a"), thought, reply("1", "A")]);
    check(&file, &[Code::UnusableReasoning], 0, "a A");
    let redacted = claude().planting().mend(&file.as_bytes(), true, None).unwrap();
    assert_eq!(codes(&redacted), []);
}

#[test]
fn a_compaction_without_its_summary_is_taken_back() {
    check(&after_a_turn([boundary(), prompt("b")]), &[Code::MissingSummary], 1, "a A b");
    check(&after_a_turn([boundary(), summary("S"), prompt("b")]), &[], 0, "S b");
}

#[test]
fn preserved_messages_may_stand_before_or_after_their_boundary() {
    let preserving = |anchor: &str, uuids: Value| {
        let listed = json!({"anchorUuid": anchor, "uuids": uuids});
        with(boundary(), json!({"compactMetadata": {"preservedMessages": listed}}))
    };
    let compacted = |uuids| after_a_turn([preserving("u4", uuids), summary("S"), prompt("b")]);
    check(&compacted(json!(["u2"])), &[], 0, "S A b");
    check(&compacted(json!(["gone", "u2"])), &[Code::BrokenSegment], 0, "S A b");
    let fork = [preserving("u2", json!(["u3"])), summary("S"), reply("1", "A"), prompt("b")];
    check(&spread(fork), &[], 0, "S A b");
}

/// Does one kind of harm to a file's lines.
fn harm(lines: &mut Vec<String>, rng: &mut Rng) {
    let (at, other) = (rng.usize(..lines.len()), rng.usize(..lines.len()));
    let uuid = serde_json::from_str::<Value>(&lines[other]).unwrap_or_default()["uuid"].take();
    let mut set = |fields: Value| {
        if let Ok(record @ Value::Object(_)) = serde_json::from_str(&lines[at]) {
            lines[at] = with(record, fields).to_string();
        }
    };
    match rng.u8(..9) {
        0 => set(json!({"parentUuid": uuid})),
        1 => set(json!({"uuid": uuid})),
        2 => set(json!({"parentUuid": null})),
        3 => set(json!({"parentUuid": "gone"})),
        4 => drop(lines.remove(at)),
        5 => lines.insert(at, lines[other].clone()),
        6 => lines.swap(at, other),
        7 => lines[at] = lines[at].chars().take(rng.usize(..200)).collect(),
        _ => lines[at].insert_str(0, "\0\0"),
    }
}

#[test]
fn whatever_the_harm_the_copy_is_sound_and_holds_every_prompt() {
    let turn = |n: usize| {
        let (x, y, id) = (format!("x{n}"), format!("y{n}"), n.to_string());
        let results = [result(&x, "x", false), result(&y, "y", false)];
        let start = [prompt(&format!("prompt{n}")), run(&id, &x), run(&id, &y)];
        start.into_iter().chain(results).chain([reply(&format!("r{n}"), "done")])
    };
    let listed = json!({"preservedMessages": {"anchorUuid": "u14", "uuids": ["u12"]}});
    let compaction = [with(boundary(), json!({"compactMetadata": listed})), summary("S")];
    let compacted = turn(0).chain(turn(1)).chain(compaction).chain(turn(2)).chain(turn(3));
    let files = [spread((0..4).flat_map(turn)), spread(compacted)];
    // The last seeds give rare tangles of compactions, loops and repeated ids.
    for seed in (0..1000).chain([1537, 4206, 12328, 26804, 28429]) {
        let mut rng = Rng::with_seed(seed);
        let mut lines = files[rng.usize(..2)].lines().map(str::to_owned).collect();
        (0..rng.usize(1..5)).for_each(|_| harm(&mut lines, &mut rng));
        let file = lines.join("\n") + "\n";
        let (diagnosis, copy) = mend(file.as_bytes());
        let (again, copy) = (mend(&copy).0, String::from_utf8(copy).unwrap());
        let counts = (codes(&again), again.turns, again.turns_lost);
        assert_eq!(counts, (vec![], diagnosis.turns, 0), "seed {seed}\n{file}\n{copy}");
        for prompt in (0..4).map(|n| format!("prompt{n}")) {
            let is_whole = |line: &String| line.contains(&prompt) && line.ends_with(r#""}}"#);
            assert!(!lines.iter().any(is_whole) || copy.contains(&prompt), "seed {seed}");
        }
    }
}
