//! Reading the transcripts of every agent but Claude Code.

use backtrail_agents::{Effect, Extent, Replacement, Withholding, by_content};
use backtrail_redact::{Counts, Redactor};
use fastrand::Rng;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::others::{CODEX_FORK, CODEX_PARENT, CODEX_SOURCE, SESSIONS, Sample, path_of};
use crate::properties::mutate;

#[test]
fn each_is_known_by_its_content_and_reads_alike_in_every_form() {
    for name in SESSIONS {
        let sample = Sample::named(name);
        let text = &sample.text;
        let forms = [
            text.clone(),
            format!("\u{feff}{text}"),
            text.replace('\n', "\r\n"),
            text.replace('\n', "\n\n"),
            text.trim_end().into(),
        ];
        for form in forms {
            assert_eq!(by_content(form.as_bytes()).unwrap().name(), sample.agent.name(), "{name}");
            let form = sample.with(form);
            assert_eq!((form.talk(), form.tokens()), (sample.talk(), sample.tokens()), "{name}");
            assert_eq!(form.mended(false).0.findings.kept(), [], "{name}");
        }
    }
}

#[test]
fn tokens_have_one_meaning_and_are_counted_once_wherever_a_part_ends() {
    for (name, tokens) in [
        ("codex/plain.jsonl", [400, 0, 1200, 200, 4]),
        ("gemini/two-turns.jsonl", [500, 0, 1500, 275, 5]),
        ("pi/two-turns.jsonl", [500, 100, 1500, 250, 5]),
        ("copilot/two-turns.jsonl", [500, 100, 1500, 250, 5]),
        ("opencode/two-turns.export.json", [500, 100, 1500, 250, 5]),
    ] {
        let sample = Sample::named(name).edited(|_| ());
        assert_eq!(sample.tokens(), tokens, "{name}");
        let whole = sample.digest();
        for (at, _) in sample.text.match_indices('\n') {
            let first = sample.with(&sample.text[..=at]).digest();
            let (mut rest, last) =
                (&sample.text.as_bytes()[at + 1..], first.last_response.as_ref());
            let second = sample.agent.digest(&mut rest, 2, last).unwrap();
            let sum = first.usage.total_tokens() + second.usage.total_tokens();
            assert_eq!(sum, whole.usage.total_tokens(), "{name} at {at}");
            assert_eq!(first.prompt_count + second.prompt_count, whole.prompt_count);
        }
    }
}

#[test]
fn rewinds_branches_and_compactions_leave_what_the_model_remembers() {
    let talk = |name| Sample::named(name).talk().join("|");
    assert_eq!(
        talk("gemini/compressed.jsonl"),
        "= Mock title or summary|Got it. Thanks for the additional context!|> Second|$ Shell|$ Shell|FINAL-ANSWER two"
    );
    assert_eq!(Sample::named("gemini/compressed.jsonl").digest().prompt_count, 2);
    assert!(!talk("gemini/interrupt-and-rewind.jsonl").contains("three"));
    assert!(
        talk("pi/interrupt-compact-branch.jsonl")
            .ends_with("$ Shell|> Branch prompt|FINAL-ANSWER four")
    );
    assert!(talk("codex/compacted.jsonl").ends_with("conversation.|> PROMPT8|> PROMPT9|FINAL9"));

    let compacted = Sample::named("pi/interrupt-compact-branch.jsonl").edited(|records| {
        let at = records.iter().position(|it| it["type"] == "compaction").unwrap();
        let second =
            records.iter().find(|it| it["message"]["content"][0]["text"] == "Second prompt");
        records[at]["firstKeptEntryId"] = second.unwrap()["id"].clone();
        records.truncate(at + 1);
    });
    assert_eq!(compacted.talk()[0], "> Second prompt");
    assert_eq!(compacted.messages(Extent::Kept)[0].text, "First prompt");

    let source = Sample::named(CODEX_SOURCE);
    let undo =
        json!({"type": "event_msg", "payload": {"type": "thread_rolled_back", "num_turns": 1}});
    let last_prompt = source.talk().iter().rposition(|line| line.starts_with('>')).unwrap();
    assert_eq!(source.edited(|records| records.push(undo)).talk(), source.talk()[..last_prompt]);
}

#[test]
fn codex_calls_are_read_from_code_mode_and_from_older_rollouts() {
    let replaced = |old, new| vec![Replacement { old, new }];
    let patch = "*** Begin Patch\n*** Add File: hi.txt\n+hello\n*** Update File: a.txt\n@@\n one\n-two\n+three\n*** End Patch\n";
    let item = |payload: Value| json!({"type": "response_item", "payload": payload});
    let shell = |id, words: Value| {
        let arguments = json!({ "command": words }).to_string();
        item(
            json!({"type": "function_call", "name": "shell", "call_id": id, "arguments": arguments}),
        )
    };
    let spent = |total: u64| {
        let last = json!({"input_tokens": 10, "cached_input_tokens": 4, "output_tokens": 2});
        let info = json!({"total_token_usage": {"total_tokens": total}, "last_token_usage": last});
        json!({"type": "event_msg", "payload": {"type": "token_count", "info": info}})
    };
    let new = Sample::named("codex/plain.jsonl");
    let old = new.edited(|records| {
        *records = vec![
            shell("a", json!(["apply_patch", patch])),
            item(json!({"type": "function_call_output", "call_id": "a", "output": "done"})),
            spent(12),
            spent(12),
            shell("b", json!(["bash", "-lc", "git add hi.txt a.txt && git commit -qm greet"])),
            spent(24),
        ];
    });
    assert_eq!(old.tokens(), [12, 0, 8, 4, 2]);
    for (sample, top) in [(new, "/home/dev/project/"), (old, "")] {
        let calls: Vec<_> =
            sample.messages(Extent::Kept).into_iter().flat_map(|it| it.tool_calls).collect();
        let (hi, a) = (format!("{top}hi.txt"), format!("{top}a.txt"));
        assert!(calls.iter().map(|call| sample.agent.effect(call)).eq([
            Effect::Edit { path: &hi, replacements: replaced(None, "hello\n") },
            Effect::Edit { path: &a, replacements: replaced(Some("one\ntwo\n"), "one\nthree\n") },
            Effect::Command("git add hi.txt a.txt && git commit -qm greet"),
        ]));
    }
}

#[test]
fn subagents_are_joined_to_their_calls_and_counted_apart() {
    for name in [CODEX_PARENT, "gemini/subagent-parent.jsonl", "copilot/subagent.jsonl"] {
        let calls = Sample::named(name).digest().subagent_calls;
        assert!(matches!(&calls[..], [call] if call.agent_id.is_some()), "{name}: {calls:?}");
    }
    let codex = Sample::named(CODEX_PARENT);
    let files = codex.agent.side_files(&path_of(CODEX_PARENT)).unwrap();
    let id = codex.digest().subagent_calls[0].agent_id.clone().unwrap();
    assert!(files.iter().map(|file| &file.name).eq([&codex.agent.subagent_file(&id)]));

    let copilot = Sample::named("copilot/subagent.jsonl");
    let digest = copilot.digest();
    assert_eq!((digest.prompt_count, digest.usage.subagent_tokens.unwrap().api_call_count), (1, 3));
    assert!(digest.written_paths.contains("/home/dev/project/notes.txt"));
    assert_eq!(
        Sample::named(CODEX_FORK).digest().parent_session_id,
        Sample::named(CODEX_SOURCE).digest().session_id
    );
}

#[test]
fn a_pause_is_withheld_with_every_later_copy_of_it() {
    for (name, secret) in [
        ("gemini/compressed.jsonl", "Second"),
        ("gemini/two-turns.jsonl", "Add hello.txt and commit"),
        ("codex/compacted.jsonl", "PROMPT8"),
        ("copilot/two-turns.jsonl", "Add hello.txt and commit"),
        ("pi/two-turns.jsonl", "Add hello.txt and commit"),
    ] {
        let sample = Sample::named(name);
        let prompts = sample.digest().prompts;
        let time = prompts.iter().find(|prompt| prompt.text == secret).unwrap().timestamp.unwrap();
        let pauses = [Timestamp::MIN.max(time - jiff::SignedDuration::from_millis(400))
            ..time + jiff::SignedDuration::from_millis(1)];
        let (mut tainted, mut in_copy) = (false, false);
        let stored = sample.text.lines().map(|line| {
            let state = Withholding { tainted: &mut tainted, in_copy: &mut in_copy };
            let placeholder = sample.agent.withhold(line.as_bytes(), &pauses, state);
            placeholder.map_or(line.to_owned(), |bytes| String::from_utf8(bytes).unwrap()) + "\n"
        });
        let stored = sample.with(stored.collect::<String>());
        assert!(!stored.text.contains(&format!("\"{secret}\"")), "{name}");
        let (diagnosis, copy) = stored.mended(true);
        assert_eq!(diagnosis.findings.kept(), [], "{name}");
        assert_eq!(copy.talk().last(), sample.talk().last(), "{name}");
    }
}

#[test]
fn redaction_spares_an_image_in_a_data_url_and_nothing_that_only_looks_like_one() {
    let key = format!("{}IA{}", "AK", "Q7RT2MXZ4NBVCD6L");
    let (redactor, codex) = (Redactor::builder().build(), crate::others::agent("codex"));
    for (start, is_spared) in
        [("data:image/png;base64,iVBORw0KGg/", true), ("data:image/png;base64,/", false)]
    {
        let line =
            json!({"payload": {"content": [{"image_url": format!("{start}{key}/")}]}}).to_string();
        let stored =
            redactor.line(line.as_bytes(), codex.places(), &mut Counts::default()).unwrap();
        assert_eq!(**stored == *line.as_bytes(), is_spared);
    }
}

#[test]
fn no_value_in_any_field_stops_a_reading_or_a_copy() {
    let mut rng = Rng::with_seed(5);
    for name in SESSIONS.iter().cycle().take(20 * SESSIONS.len()) {
        let sample = Sample::named(name).edited(|records| {
            let fields = records.iter_mut().flat_map(|it| it.as_object_mut().unwrap().values_mut());
            fields.for_each(|field| (0..rng.u8(..6) / 4).for_each(|_| mutate(field, &mut rng)));
        });
        let prompts = sample.messages(Extent::Kept).iter().filter(|it| it.is_prompt()).count();
        assert!(
            prompts as u64 <= sample.digest().prompt_count || sample.digest().prompt_count == 0,
            "{name}"
        );
        let copy = sample.mended(false).1.relocated(&Default::default());
        assert!(!copy.records().is_empty(), "{name}");
    }
}

#[test]
fn what_gemini_puts_around_a_prompt_is_not_the_prompt() {
    let hook = "<hook_context>From a hook</hook_context>";
    for content in [
        json!([{"text": format!("{hook}\n\nRead @a")}]),
        json!([{"text": "Read @a"}, {"text": hook}]),
        json!([{"text": "Read @a"}, {"text": "\n--- Content from referenced files ---"}, {"text": "a"}]),
    ] {
        let sample = Sample::named("gemini/two-turns.jsonl").edited(|records| {
            records.truncate(4);
            records[3]["content"] = content;
            records.push(json!({"id": "a", "type": "user", "content": "System: Please continue."}));
        });
        assert_eq!(sample.talk(), ["> Read @a"]);
    }
}

#[test]
fn a_summary_that_codex_has_encrypted_is_said_to_be_missing() {
    let sealed = Sample::named("codex/compacted.jsonl").edited(|records| {
        let compaction = records.iter_mut().find(|it| it["type"] == "compacted").unwrap();
        compaction["payload"]["message"] = "".into();
    });
    assert!(sealed.talk()[0].starts_with("= (Codex's summary is encrypted."));
}

#[test]
fn a_document_is_read_before_its_unended_last_line_is_stored() {
    let whole = Sample::named("opencode/two-turns.export.json");
    let stored = whole.with(whole.text.trim_end().strip_suffix('}').unwrap());
    assert_eq!((stored.talk(), stored.tokens()), (whole.talk(), whole.tokens()));
}

#[test]
fn the_plain_text_of_an_older_cursor_is_read_and_can_be_copied() {
    let text = "user:\n<user_query>\nFix it\n[Tool call] is mine\n</user_query>\n\nassistant:\n\
                [Thinking] Easy.\nOn it.\n[Tool call] Write\n  path: /a\n  contents: one\ntwo\n\n\
                [Tool result] Write\n\nassistant:\nDone.\n";
    let sample = Sample { agent: by_content(text.as_bytes()).unwrap(), text: text.into() };
    assert_eq!(sample.agent.name(), "cursor");
    assert_eq!(sample.talk(), ["> Fix it\n[Tool call] is mine", "On it.", "$ Edit", "Done."]);
    let call = sample.messages(Extent::Kept).into_iter().find_map(|mut it| it.tool_calls.pop());
    assert_eq!(call.unwrap().input, json!({"path": "/a", "contents": "one\ntwo"}));
    let (diagnosis, copy) = sample.mended(false);
    assert_eq!((diagnosis.findings.kept(), copy.talk()), (&[][..], sample.talk()));
}
