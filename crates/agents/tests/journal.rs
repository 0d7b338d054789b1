//! A journal, which has Claude Code's records and rules of its own.

use backtrail_agents::{Agent, Diagnosis, Extent, Heard};
use backtrail_redact::{Counts, Redactor, RuleSet};
use backtrail_transcript::FindingCode;
use backtrail_transcript::recovery::{Dialect, Loader, ModelView};
use serde_json::{Value, json};

fn journal() -> &'static dyn Agent {
    backtrail_agents::by_name("journal").expect("it is supported")
}

/// Stamps records a second apart, after a header.
fn file(records: impl IntoIterator<Item = Value>) -> String {
    let all = [json!({"type": "journal", "format": 1})].into_iter().chain(records);
    let stamp = |(mut record, second): (Value, i64)| {
        if record["timestamp"].is_null() {
            record["timestamp"] = json!(jiff::Timestamp::from_second(second).expect("it is small"));
        }
        record["sessionId"] = "s".into();
        record["provider"] = json!({"id": "p"});
        format!("{record}\n")
    };
    all.zip(100..).map(stamp).collect()
}

/// A record whose parent is empty if it has none.
fn linked(kind: &str, uuid: &str, parent: &str, rest: Value) -> Value {
    with(
        json!({"type": kind, "uuid": uuid, "parentUuid": Some(parent).filter(|id| !id.is_empty())}),
        rest,
    )
}

fn with(mut record: Value, rest: Value) -> Value {
    let Value::Object(rest) = rest else { return record };
    rest.into_iter().for_each(|(key, value)| record[key] = value);
    record
}

fn user(uuid: &str, parent: &str) -> Value {
    linked("user", uuid, parent, json!({"message": {"role": "user", "content": uuid}}))
}

fn reply(uuid: &str, parent: &str) -> Value {
    linked("assistant", uuid, parent, json!({"message": {"role": "assistant", "content": uuid}}))
}

fn call(uuid: &str, parent: &str, response: &str, id: &str) -> Value {
    let block = json!({"type": "tool_use", "id": id, "name": "read", "input": {}});
    linked("assistant", uuid, parent, json!({"message": {"id": response, "content": [block]}}))
}

fn result(uuid: &str, parent: &str, id: &str) -> Value {
    let block = json!({"type": "tool_result", "tool_use_id": id, "content": uuid});
    linked("user", uuid, parent, json!({"message": {"content": [block]}}))
}

fn boundary(follows: &str) -> Value {
    linked("system", "b", "", json!({"subtype": "compact_boundary", "logicalParentUuid": follows}))
}

fn summary() -> Value {
    with(user("sum", "b"), json!({"isCompactSummary": true}))
}

fn said(text: &str, extent: Extent) -> String {
    let mut all = Vec::new();
    let read = journal().conversation(&text.as_bytes(), extent, &mut |message, is_within| {
        all.extend((is_within && !message.text.is_empty()).then_some(message.text));
        Ok(())
    });
    read.expect("memory can be read");
    all.join(" ")
}

fn mend(text: &str, is_redacted: bool) -> (Diagnosis, String) {
    let mut copy = Vec::new();
    let diagnosis = journal().planting().mend(&text.as_bytes(), is_redacted, Some(&mut copy));
    (diagnosis.expect("memory can be read"), String::from_utf8(copy).expect("it is JSON"))
}

#[test]
fn what_a_journal_may_hold_is_no_damage_and_only_the_conversation_is_shown() {
    let segment = json!({"headUuid": "u2", "anchorUuid": "sum", "tailUuid": "a2"});
    let keeping = with(boundary("a2"), json!({"compactMetadata": {"preservedSegment": segment}}));
    let snip = linked("system", "s", "a2", json!({"snipMetadata": {"removedUuids": ["u2", "a2"]}}));
    let unsigned = json!([{"type": "thinking", "thinking": "Hm"}, {"type": "text", "text": ""}]);
    let side = |record| with(record, json!({"isSidechain": true, "agentId": "x"}));
    let early = json!({"timestamp": "1970-01-01T00:00:01Z"});
    // What follows two turns, then what is kept and what is remembered.
    let cases = [
        (vec![json!({"type": "last-prompt", "lastPrompt": "u2"})], "u1 a1 u2 a2", ""),
        (vec![user("u3", "a1")], "u1 a1 u3", ""),
        (vec![user("u3", "a1"), user("u4", "a2")], "u1 a1 u2 a2 u4", ""),
        (vec![with(user("u3", "a1"), early)], "u1 a1 u2 a2", ""),
        (vec![reply("a3", "u2")], "u1 a1 u2 a3", ""),
        (vec![user("u3", "")], "u3", ""),
        (vec![snip.clone()], "u1 a1", ""),
        (vec![snip, user("u3", "s")], "u1 a1 u3", ""),
        (vec![boundary("a1"), summary(), user("u3", "sum")], "u1 a1 sum u3", "sum u3"),
        (vec![keeping.clone(), summary()], "u1 a1 u2 a2 sum", "sum u2 a2"),
        (vec![keeping.clone(), summary(), user("u3", "sum")], "u1 a1 u2 a2 sum u3", "sum u2 a2 u3"),
        (vec![keeping, summary(), user("u3", "a2")], "u1 a1 u2 a2 sum u3", "sum u2 a2 u3"),
        (
            vec![linked("assistant", "t", "a2", json!({"message": {"content": unsigned}}))],
            "u1 a1 u2 a2",
            "",
        ),
        (
            vec![
                call("c1", "a2", "m", "1"),
                call("c2", "c1", "m", "2"),
                result("r2", "c2", "2"),
                result("r1", "c1", "1"),
                call("c3", "r1", "n", "1"),
                result("r3", "c3", "1"),
            ],
            "u1 a1 u2 a2",
            "",
        ),
    ];
    let start = [user("u1", ""), reply("a1", "u1"), user("u2", "a1"), reply("a2", "u2")];
    let cases = cases.map(|(rest, kept, live)| (file([&start[..], &rest].concat()), kept, live));
    for (text, kept, live) in cases.into_iter().chain([(file(start.map(side)), "u1 a1 u2 a2", "")])
    {
        assert_eq!(said(&text, Extent::Kept), kept, "{text}");
        assert_eq!(
            said(&text, Extent::Remembered),
            if live.is_empty() { kept } else { live },
            "{text}"
        );
        let (diagnosis, copy) = mend(&text, false);
        assert_eq!((diagnosis.findings.kept(), diagnosis.turns_lost), (&[][..], 0), "{text}");
        assert_eq!(copy, text);
    }
}

#[test]
fn damage_is_named_and_the_copy_loads_whole_and_stays_bound() {
    use FindingCode::*;
    let segment = json!({"headUuid": "u1", "anchorUuid": "sum", "tailUuid": "gone"});
    let broken = with(boundary("a1"), json!({"compactMetadata": {"preservedSegment": segment}}));
    let cases = [
        (vec![user("u2", "gone")], MissingParent, 1, "u1 a1 u2"),
        (vec![user("dead", "a1"), user("u2", "a1"), reply("a2", "")], NullParent, 2, "u1 a1 u2 a2"),
        (vec![user("u2", "a2"), reply("a2", "u2")], ParentLoop, 1, "u1 a1 u2 a2"),
        (vec![boundary("a1")], MissingSummary, 1, "u1 a1"),
        (vec![broken, summary(), user("u2", "sum")], BrokenSegment, 1, "sum u1 u2"),
        (vec![reply("a1", "u1")], DuplicateRecord, 0, "u1 a1"),
        (vec![call("c", "a1", "m", "1"), user("u2", "c")], CallWithoutResult, 0, "u1 a1 u2"),
    ];
    for (rest, code, lost, whole) in cases {
        let (diagnosis, copy) =
            mend(&file([vec![user("u1", ""), reply("a1", "u1")], rest].concat()), false);
        let codes: Vec<_> = diagnosis.findings.kept().iter().map(|finding| finding.code).collect();
        assert_eq!((codes, diagnosis.turns_lost), (vec![code], lost));
        assert_eq!(said(&copy, Extent::Remembered), whole, "{code:?}");
        assert!(copy.lines().all(|line| line.contains(r#""provider":{"id":"p"}"#)), "{copy}");
        let loaded = Loader::new(Dialect::Journal).load(&copy.as_bytes()).unwrap();
        assert!(
            loaded.findings.is_empty() && ModelView::of(&loaded.conversation).findings.is_empty()
        );
        assert!(mend(&copy, false).0.findings.is_empty(), "{code:?}");
    }
    let (diagnosis, copy) = mend(&file([reply("a1", "u1"), user("u2", "a1")]), false);
    assert_eq!(diagnosis.findings.kept()[0].code, MissingParent);
    assert!(mend(&copy, false).0.findings.is_empty());
}

#[test]
fn a_response_counts_once_wherever_its_tokens_are_recorded() {
    let figures = |calls: u64| json!({"input_tokens": 9 * calls, "cache_read_tokens": calls, "output_tokens": 2 * calls, "api_call_count": calls});
    let usage = |calls| json!({"type": "usage", "usage": figures(calls)});
    let paid = |uuid| {
        let mut record = reply(uuid, "u");
        record["message"]["usage"] = figures(1);
        record
    };
    let inherited = with(paid("a"), json!({"timestamp": "1970-01-01T00:00:01Z"}));
    for (records, calls) in [
        (vec![paid("a")], 1),
        (vec![reply("a", "u"), usage(1)], 1),
        (vec![paid("a"), usage(1), paid("b"), usage(1)], 2),
        (vec![usage(1), paid("a")], 1),
        (vec![paid("a"), paid("b"), usage(3)], 3),
        (vec![paid("a"), user("v", "a"), usage(1)], 2),
        (vec![with(paid("a"), json!({"timestamp": "1970-01-01T00:01:39.9Z"}))], 1),
        (vec![inherited, user("v", "a"), paid("b")], 1),
    ] {
        let is_record_first = records[0]["type"] == "usage";
        let text = file([vec![user("u", "")], records].concat());
        let mut charged = 0;
        let heard = journal().hear(&mut text.as_bytes(), 1, &mut |heard| {
            if let Heard::Charge(charge) = heard {
                charged += charge.tokens.iter().sum::<u64>();
            }
            Ok(())
        });
        let whole = heard.unwrap().usage;
        assert_eq!(
            [charged, whole.total_tokens(), whole.api_call_count],
            [12 * calls, 12 * calls, calls],
            "{text}"
        );
        for (end, _) in text.match_indices('\n').skip(2).filter(|_| !is_record_first) {
            let (first, second) = text.as_bytes().split_at(end + 1);
            let first = journal().digest(&mut &*first, 1, None).unwrap();
            let second = journal().digest(&mut &*second, 9, first.last_response.as_ref()).unwrap();
            assert_eq!(
                first.usage.total_tokens() + second.usage.total_tokens(),
                12 * calls,
                "{text}"
            );
        }
    }
}

#[test]
fn redaction_spares_ids_and_digests_and_a_copy_of_its_result_needs_no_blob() {
    const RANDOM: &str = "0a1b2c3d4e5f";
    let record = |text: &str| {
        let attachment = json!({"type": "attachment", "id": RANDOM, "name": text, "sha256": RANDOM, "storageId": RANDOM});
        let content = json!([{"type": "text", "text": text}, attachment]);
        let provider = json!({"id": RANDOM, "fingerprint": RANDOM});
        linked(
            "user",
            RANDOM,
            "",
            json!({"turnId": RANDOM, "provider": provider, "message": {"content": content}}),
        )
    };
    let rules = RuleSet::from_toml(&format!("rules = [{{ id = 'a', regex = '{RANDOM}' }}]"));
    let (redactor, line) =
        (Redactor::builder().rules(rules.unwrap()).build(), record(RANDOM).to_string());
    let clean = redactor.line(line.as_bytes(), journal().places(), &mut Counts::default()).unwrap();
    assert_eq!(serde_json::from_slice::<Value>(&clean).unwrap(), record("REDACTED"));

    let (diagnosis, copy) = mend(&file([record("a.png")]), true);
    assert!(diagnosis.findings.is_empty());
    assert!(copy.contains("[attachment: a.png]") && !copy.contains("storageId"), "{copy}");
}
