use std::ops::Range;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::records::*;
use crate::{claude, outline, sample};

fn withhold(file: &str, pause: Range<Timestamp>) -> String {
    let (pauses, mut tainted) = ([pause], false);
    let stored = |line: &str| match claude().withhold(
        line.as_bytes(),
        &pauses,
        backtrail_agents::Withholding { tainted: &mut tainted, in_copy: &mut false },
    ) {
        Some(placeholder) => String::from_utf8(placeholder).expect("it is JSON") + "\n",
        None => format!("{line}\n"),
    };
    file.lines().map(stored).collect()
}

fn links(file: &str) -> Vec<[Value; 2]> {
    let records = file.lines().map(|line| serde_json::from_str::<Value>(line).expect("it is JSON"));
    records.map(|record| ["uuid", "parentUuid"].map(|key| record[key].clone())).collect()
}

#[test]
fn nothing_of_a_real_paused_turn_is_left_and_the_chain_survives() {
    let file = sample("compacted.jsonl");
    let at = |time: &str| format!("2026-12-25T08:54:{time}Z").parse().unwrap();
    let stored = withhold(&file, at("35")..at("38"));
    for text in ["PROMPT8", "OUT_8", "4+4", "FINAL8", "Mock summary"] {
        assert!(file.contains(text) && !stored.contains(text), "{text}");
    }
    assert_eq!(links(&stored), links(&file));
    let expected = [
        "Withheld: Recording was paused here.",
        "Prompt: PROMPT9",
        "Reply: SAY9",
        "Reply: SAY10",
        "Reply: FINAL9",
    ];
    assert_eq!(outline(&stored), expected);
    assert_eq!(withhold(&stored, at("35")..at("38")), stored);
    assert_eq!(withhold(&file, at("10")..at("20")), file);

    let stored = withhold(&sample("plain.jsonl"), Timestamp::MIN..Timestamp::MAX);
    assert!(!stored.contains("greeting") && !stored.contains("hello"));
}

#[test]
fn restatements_go_only_after_a_pause() {
    let restatements = |text: &str| {
        [
            json!({"type": "ai-title", "aiTitle": text}),
            json!({"type": "system", "subtype": "away_summary", "content": text}),
            json!({"type": "attachment", "attachment": {"type": "todo_reminder", "content": text}}),
            json!({"type": "future", "timestamp": time(99), "text": text}),
            queue("popAll", Some(text)),
        ]
    };
    let records = restatements("early").into_iter().chain([prompt("private"), prompt("later")]);
    let file = transcript(records.chain(restatements("private"))) + "{\"torn\":\"private\n";
    let stored = withhold(&file, time(6)..time(7));
    assert_eq!(["early", "private", "later"].map(|text| stored.matches(text).count()), [5, 0, 1]);
    assert_eq!(stored.lines().count(), file.lines().count());
    assert_eq!(
        stored.lines().nth(5).unwrap(),
        r#"{"type":"backtrail-withheld","format":1,"reason":"paused","uuid":"u6","parentUuid":"u3","timestamp":"2027-01-15T08:00:06.000Z"}"#
    );
}

#[test]
fn a_paused_record_cannot_hide_on_a_damaged_line() {
    let file = transcript([prompt("private"), prompt("later")]);
    for glued in [file.replacen('\n', "", 1), file.replacen("\"}}\n", "", 1)] {
        assert!(!withhold(&glued, time(1)..time(2)).contains("private"), "{glued}");
    }
}
