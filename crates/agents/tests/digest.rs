use backtrail_agents::{Digest, TitleSource};
use backtrail_transcript::{FindingCode, Usage};
use serde_json::{Value, json};

use crate::records::*;
use crate::{claude, digest_of, sample};

fn counts(usage: &Usage) -> (u64, u64, u64) {
    (usage.api_call_count, usage.input_tokens, usage.output_tokens)
}

fn prompts(digest: &Digest) -> Vec<&str> {
    digest.prompts.iter().map(|prompt| prompt.text.as_str()).collect()
}

#[test]
fn a_real_turn_adds_up_to_the_agents_own_figures() {
    let file = sample("plain.jsonl");
    let digest = digest_of(&file);
    let cost: Value = serde_json::from_str(file.lines().last().unwrap()).unwrap();
    let model = &cost["modelUsage"][digest.model.as_deref().unwrap()];
    let Usage { input_tokens, cache_creation_tokens, cache_read_tokens, output_tokens, .. } =
        digest.usage;
    assert_eq!(
        [input_tokens, cache_creation_tokens, cache_read_tokens, output_tokens],
        ["inputTokens", "cacheCreationInputTokens", "cacheReadInputTokens", "outputTokens"]
            .map(|key| model[key].as_u64().unwrap())
    );
    assert_eq!((digest.usage.api_call_count, digest.context_tokens), (5, Some(420)));
    assert_eq!(prompts(&digest), ["PROMPT1 add a greeting"]);
    assert_eq!(digest.prompts[0].timestamp, digest.first_timestamp);
    assert_eq!(digest.last_timestamp, "2026-12-25T08:53:10.055Z".parse().ok());
    assert!(digest.first_uuid.unwrap().starts_with("71a080b4"));
    assert!(digest.last_uuid.unwrap().starts_with("eee38e7f"));
    assert_eq!(digest.git_branch.as_deref(), Some("main"));
    assert!(
        digest.written_paths.iter().eq(["/home/dev/project/a.txt", "/home/dev/project/hi.txt"])
    );
    assert!(!digest.starts_mid_turn && !digest.abridged && digest.findings.is_empty());
}

#[test]
fn a_reply_of_many_rows_counts_once_with_its_final_figure() {
    let rows = [("m1", 2), ("m1", 90), ("m2", 5), ("m1", 2)].map(|(id, n)| row(id, n, text("a")));
    let digest = digest_of(transcript(rows.into_iter().chain([synthetic("filler")])));
    assert_eq!(counts(&digest.usage), (2, 20, 95));
    assert_eq!(digest.model.as_deref(), Some("m"));
}

#[test]
fn parts_add_up_to_the_whole_wherever_they_are_cut() {
    let growing = transcript([row("g", 1, text("a")), prompt("b"), row("g", 70, text("c"))]);
    let plain = sample("plain.jsonl");
    let file = plain.replace(&digest_of(&plain).session_id.unwrap(), "s") + &growing;
    let lines: Vec<_> = file.split_inclusive('\n').collect();
    for size in 1..lines.len() {
        let (mut usage, mut previous, mut prompt_lines) = (Usage::default(), None, Vec::new());
        for (part, first_line) in lines.chunks(size).zip((1..).step_by(size)) {
            let digest = claude()
                .digest(&mut part.concat().as_bytes(), first_line, previous.as_ref())
                .unwrap();
            usage += digest.usage;
            previous = digest.last_response;
            prompt_lines.extend(digest.prompts.iter().map(|prompt| prompt.line));
        }
        assert_eq!(counts(&usage), (6, 510, 320));
        assert_eq!(prompt_lines, [4, lines.len() as u64 - 1]);
    }
}

#[test]
fn replies_nested_in_progress_records_count_as_a_subagents() {
    let progress = |record| {
        let data = json!({"type": "agent_progress", "agentId": "a1", "message": record});
        json!({"type": "progress", "parentToolUseID": "t", "data": data})
    };
    let digest = digest_of(transcript([
        call("m1", "t", "Task", json!({})),
        progress(prompt("the task")),
        progress(call("s1", "e", "Edit", json!({"file_path": "/a"}))),
        progress(row("s1", 30, text("a"))),
        with(row("s2", 4, text("b")), json!({"isSidechain": true})),
    ]));
    assert_eq!(counts(&digest.usage), (1, 10, 1));
    assert_eq!(counts(digest.usage.subagent_tokens.as_ref().unwrap()), (2, 20, 34));
    assert_eq!(digest.subagent_calls[0].agent_id.as_deref(), Some("a1"));
    assert!(
        digest.starts_mid_turn && digest.prompts.is_empty() && digest.written_paths.contains("/a")
    );
}

#[test]
fn a_fork_leaves_what_it_inherited_to_its_parent() {
    let digest = digest_of(sample("forked.jsonl"));
    assert_eq!((counts(&digest.usage), digest.prompt_count), ((1, 100, 50), 1));
    assert!(digest.written_paths.is_empty());

    let copied = |record| with(record, json!({"forkedFrom": {"sessionId": "parent"}}));
    let branch =
        transcript([copied(prompt("a")), copied(reply("m1", "b")), prompt("c"), reply("m2", "d")]);
    let digest = digest_of(branch);
    assert_eq!((counts(&digest.usage), prompts(&digest)), ((1, 10, 1), vec!["c"]));
}

#[test]
fn a_real_subagent_has_its_call_and_its_own_tokens() {
    let digest = digest_of(sample("delegated.jsonl"));
    let [call] = &digest.subagent_calls[..] else { panic!("expected one call") };
    assert_eq!(
        [
            Some(&*call.tool_use_id),
            call.agent_id.as_deref(),
            call.agent_type.as_deref(),
            call.description.as_deref()
        ],
        [
            "toolu_911bda6ddcff7ad613609678",
            "a54bd1aa4988e2086",
            "general-purpose",
            "Delegated task"
        ]
        .map(Some)
    );
    assert!(call.started_at.unwrap() < call.completed_at.unwrap());
    let own = digest_of(sample("delegated/subagents/agent-a54bd1aa4988e2086.jsonl"));
    assert_eq!([&digest.usage, &own.usage].map(counts), [(2, 200, 100); 2]);
}

#[test]
fn a_background_subagent_is_complete_when_it_reports() {
    let launched = json!({"toolUseResult": {"status": "async_launched", "agentId": "a1"}});
    let mut records =
        vec![call("m1", "t", "Agent", json!({})), with(result("t", "", false), launched)];
    assert_eq!(digest_of(transcript(records.clone())).subagent_calls[0].completed_at, None);
    records.push(prompt("<task-notification>\n<task-id>a1</task-id>\n</task-notification>"));
    assert_eq!(digest_of(transcript(records)).subagent_calls[0].completed_at, Some(time(3)));
}

#[test]
fn the_best_title_wins() {
    let title = |records: &[Value]| {
        let title = digest_of(transcript(records.to_vec())).title.unwrap();
        (title.text, title.source)
    };
    let records = [
        json!({"type": "summary", "summary": "Of another session", "leafUuid": "x"}),
        prompt(&format!("fix\n the {}", "é".repeat(100))),
        json!({"type": "ai-title", "aiTitle": "Made"}),
        json!({"type": "custom-title", "customTitle": "Mine"}),
        json!({"type": "ai-title", "aiTitle": "Made again"}),
    ];
    let start = format!("fix the {}…", "é".repeat(71));
    assert_eq!(title(&records[..2]), (start, TitleSource::FirstPrompt));
    assert_eq!(title(&records[..3]), ("Made".to_owned(), TitleSource::Generated));
    assert_eq!(title(&records), ("Mine".to_owned(), TitleSource::Custom));
    assert_eq!(
        title(&[prompt("Implement the following plan:\n\n# Add logs\n\nFirst")]).0,
        "Add logs"
    );
}

#[test]
fn skills_are_calls_and_slash_commands_that_are_not_built_in() {
    let digest = digest_of(transcript([
        with(slash_command("team:deploy", "now"), json!({"promptId": "p1"})),
        call("m1", "t", "Skill", json!({"skill": "pdf"})),
        slash_command("init", ""),
        prompt("<command-name>/clear</command-name>"),
    ]));
    let uses = digest.skill_uses.iter();
    let uses =
        uses.map(|s| (&*s.name, s.tool_use_id.as_deref(), s.uuid.as_deref(), s.line, s.timestamp));
    assert_eq!(
        uses.collect::<Vec<_>>(),
        [
            ("team:deploy", None, Some("u1"), 1, Some(time(1))),
            ("pdf", Some("t"), Some("u2"), 2, Some(time(2)))
        ]
    );
    assert_eq!(digest.skill_uses[1].turn_id.as_deref(), Some("p1"));
}

#[test]
fn failed_edits_wrote_nothing_and_spilled_results_are_named() {
    let digest = digest_of(transcript([
        call("m1", "a", "Edit", json!({"file_path": "/failed"})),
        call("m1", "b", "NotebookEdit", json!({"notebook_path": "/running"})),
        result("a", "no match", true),
        result("c", "Saved to: /p/s/tool-results/b1.txt.\nand /tool-results/../../key", false),
    ]));
    assert!(digest.written_paths.iter().eq(["/running"]));
    assert!(digest.spilled_files.iter().eq(["tool-results/b1.txt"]));
}

#[test]
fn giant_prompts_are_abridged_and_still_counted() {
    let digest = digest_of(transcript([prompt(&"a".repeat(3 << 20))]).repeat(4));
    let lengths: Vec<_> = digest.prompts.iter().map(|prompt| prompt.text.chars().count()).collect();
    assert_eq!((lengths, digest.abridged), (vec![3 << 20, 3 << 20, 200, 200], true));
}

#[test]
fn damage_is_reported_by_line_and_costs_only_the_torn_record() {
    let file =
        transcript([prompt("torn"), prompt("half \u{1f600}")]).replace('\u{1f600}', "\\ud83d");
    let (torn, whole) = file.split_once('\n').unwrap();
    let glued = format!("{}{whole}", &torn[..torn.find("{\"role").unwrap()]);
    let digest = claude().digest(&mut glued.as_bytes(), 7, None).unwrap();
    assert_eq!(prompts(&digest), ["half \u{fffd}"]);
    let findings: Vec<_> = digest.findings.kept().iter().map(|f| (f.code, f.line)).collect();
    assert_eq!(findings, [(FindingCode::LoneSurrogate, 7), (FindingCode::TornRecord, 7)]);
    assert!(!format!("{digest:?}{:?}{:?}", digest.prompts, digest.title).contains("half \u{fffd}"));
}
