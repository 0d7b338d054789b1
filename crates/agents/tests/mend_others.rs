//! Mending, forking and retelling the sessions of every agent but Claude Code.

use backtrail_agents::{Extent, Relocation, Story};
use backtrail_fs::Environment;
use backtrail_transcript::FindingCode::{self, *};
use serde_json::{Value, json};

use crate::others::{CODEX_FORK, CODEX_SOURCE, SESSIONS, Sample, agent};

fn fork(sample: &Sample) -> Sample {
    sample.mended(false).1.relocated(&Relocation {
        session_id: sample.agent.planting().new_session_id(),
        dir: Some("/new".into()),
        inherited_from: Some("parent".into()),
        moves: vec![("/home/dev/project".into(), "/new".into())],
        ..Relocation::default()
    })
}

/// Checks the findings, the turns lost and whether every turn fails, and returns the sound copy.
#[track_caller]
fn mend(damaged: &Sample, codes: &[FindingCode], cost: (usize, bool)) -> Sample {
    let diagnosis = damaged.mended(false).0;
    assert_eq!(diagnosis.findings.kept().iter().map(|it| it.code).collect::<Vec<_>>(), codes);
    assert_eq!((diagnosis.turns_lost, diagnosis.every_turn_fails), cost);
    let copy = fork(damaged);
    assert_eq!(copy.mended(false).0.findings.kept(), []);
    copy
}

fn position(records: &[Value], kind: &str) -> usize {
    records.iter().position(|record| record["payload"]["type"] == kind).expect("the sample has one")
}

#[test]
fn a_fork_has_the_conversation_and_its_own_id_and_counts_nothing() {
    for name in SESSIONS {
        let sample = Sample::named(name);
        let copy = fork(&sample);
        assert_eq!(copy.talk(), sample.talk(), "{name}");
        assert_eq!((copy.tokens(), copy.digest().prompt_count), ([0; 5], 0), "{name}");
        assert_ne!(copy.digest().session_id, sample.digest().session_id, "{name}");
        assert!(!copy.text.contains(":\"/home/dev/project"), "{name}");
    }
}

#[test]
fn what_codex_does_not_survive_is_mended() {
    let sound = Sample::named("codex/plain.jsonl");
    type Harm = fn(&mut Vec<Value>);
    let harms: [(Harm, &[FindingCode]); 5] = [
        (|all| all.insert(20, all[position(all, "custom_tool_call")].clone()), &[DuplicateRecord]),
        (|all| drop(all.remove(0)), &[MissingHeader]),
        (
            |all| drop(all.last_mut().unwrap().as_object_mut().unwrap().remove("ordinal")),
            &[MissingField],
        ),
        (
            |all| {
                let at = position(all, "reasoning");
                all[at]["payload"]["encrypted_content"] = Value::Null;
            },
            &[UnusableReasoning],
        ),
        (
            |all| {
                all.iter_mut()
                    .filter_map(|it| it.pointer_mut("/payload/call_id"))
                    .for_each(|id| *id = json!("same"));
            },
            &[RepeatedCallId, RepeatedCallId],
        ),
    ];
    for (harm, codes) in harms {
        let copy = mend(&sound.edited(harm), codes, (0, true));
        assert_eq!(copy.talk(), sound.talk());
        assert!(copy.records().iter().zip(0..).all(|(record, at)| record["ordinal"] == at));
    }
}

#[test]
fn a_codex_fork_takes_from_its_source_only_what_it_points_at() {
    let (source, pointing) = (Sample::named(CODEX_SOURCE), Sample::named(CODEX_FORK));
    let later = json!({"ordinal": 55, "type": "response_item", "payload": {"type": "message", "role": "user", "content": "later"}});
    let joined = source.with(source.edited(|records| records.push(later)).text + &pointing.text);
    assert_eq!(mend(&joined, &[], (0, false)).talk(), [source.talk(), pointing.talk()].concat());
    assert_eq!(joined.talk(), [source.talk(), pointing.talk()].concat());
    assert_eq!(mend(&pointing, &[MissingBase], (0, true)).talk(), pointing.talk());
}

#[test]
fn a_torn_line_that_swallows_the_next_record_is_split() {
    for (name, lost) in [("pi/two-turns.jsonl", 2), ("gemini/two-turns.jsonl", 1)] {
        let sound = Sample::named(name);
        let prompt = sound.text.lines().find(|line| line.contains("Greet the world")).unwrap();
        let torn = sound.with(sound.text.replace(prompt, &format!("{{\"id\":\"cut sh{prompt}")));
        assert_eq!(mend(&torn, &[TornRecord], (lost, false)).talk(), sound.talk(), "{name}");
    }
}

#[test]
fn a_lost_record_costs_pi_and_gemini_no_other() {
    let pi = Sample::named("pi/two-turns.jsonl");
    let without_call = pi.edited(|records| drop(records.remove(4)));
    let copy = mend(&without_call, &[ResultWithoutCall, MissingParent], (1, true));
    assert_eq!(copy.talk()[0], pi.talk()[0]);
    assert!(copy.text.contains("Successfully wrote 6 bytes"));

    let gemini = Sample::named("gemini/two-turns.jsonl");
    let rewound = gemini.edited(|records| records.push(json!({"$rewindTo": "lost"})));
    assert_eq!(mend(&rewound, &[MissingParent], (2, false)).talk(), gemini.talk());
}

#[test]
fn every_agent_takes_over_from_every_other_without_its_reasoning() {
    let claude = Sample { agent: agent("claude-code"), text: crate::sample("plain.jsonl") };
    let sources = [
        "codex/plain.jsonl",
        "gemini/two-turns.jsonl",
        "pi/two-turns.jsonl",
        "copilot/two-turns.jsonl",
        "opencode/two-turns.export.json",
    ];
    let sources: Vec<_> = sources.map(Sample::named).into_iter().chain([claude]).collect();
    let results = |sample: &Sample| -> Vec<String> {
        let calls = sample.messages(Extent::Remembered).into_iter().flat_map(|it| it.tool_calls);
        calls.map(|call| call.result.unwrap().replace("(no output)", "")).collect()
    };
    for from in &sources {
        for to in sources.iter().map(|sample| sample.agent) {
            let id = to.planting().new_session_id();
            let story = Story::read(from.agent, &from.text.as_bytes(), &id, "/new").unwrap();
            let records = to.planting().compose(&Environment::default(), &story);
            let told = Sample { agent: to, text: String::new() }.edited(|all| *all = records);
            let (diagnosis, copy) = told.mended(false);
            let pair = (from.agent.name(), to.name());
            assert_eq!(diagnosis.findings.kept(), [], "{pair:?}");
            assert_eq!(
                backtrail_agents::by_content(copy.text.as_bytes()).unwrap().name(),
                to.name()
            );
            // Codex reads a file with a command.
            let read = if to.name() == "codex" { "$ Shell" } else { "$ Read" };
            let talk: Vec<_> = from.talk().iter().map(|it| it.replace("$ Read", read)).collect();
            assert_eq!((copy.talk(), results(&copy)), (talk, results(from)), "{pair:?}");
            assert!(
                copy.messages(Extent::Kept).iter().all(|it| it.reasoning.is_empty()),
                "{pair:?}"
            );
            assert!(
                !copy.text.to_lowercase().contains("signature") && !copy.text.contains("encrypted")
            );
        }
    }
}

#[test]
fn a_call_with_no_result_is_handed_over_as_one_with_an_unknown_outcome() {
    let (from, to) = (Sample::named("codex/killed.jsonl"), agent("pi"));
    let story = Story::read(from.agent, &from.text.as_bytes(), "id", "/new").unwrap();
    let last = to.planting().compose(&Environment::default(), &story).pop().unwrap();
    assert_eq!(last["message"]["content"][0]["text"], "The outcome of this call was not recorded.");
    assert_eq!(story.losses.foreign_calls, 1);
}

#[test]
fn a_hand_over_is_worded_as_its_target_needs() {
    let from = Sample { agent: agent("generic"), text: String::new() }.edited(|records| {
        let call = json!({"id": "c", "name": "read", "input": {"path": "it's"}});
        records.push(json!({"role": "user", "text": "/src/a.rs is wrong"}));
        records.push(json!({"role": "assistant", "tool_calls": [call]}));
    });
    let story = Story::read(from.agent, &from.text.as_bytes(), "id", "/new").unwrap();
    let told = |to| {
        let records = agent(to).planting().compose(&Environment::default(), &story);
        Sample { agent: agent(to), text: String::new() }.edited(|all| *all = records)
    };
    assert_eq!(told("gemini").talk()[0], "> Prompt: /src/a.rs is wrong");
    let reply = told("codex").messages(Extent::Kept).pop().unwrap();
    assert_eq!(reply.tool_calls[0].input["cmd"], r"cat 'it'\''s'");
}
