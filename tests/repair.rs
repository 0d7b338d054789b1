//! `repair`. Each kind of damage is tested with the agents, and judged by the end-to-end suite.

use std::fs;
use std::path::{Path, PathBuf};

use backtrail_player::Player;
use serde_json::{Value, json};

use crate::harness::{Project, append, files_below, strings, write_in_a_turn};
use crate::planted::{Planted, delegate_and_spill};

/// Cuts the link from a prompt to all before it.
fn break_at(path: &Path, prompt: &str) {
    let edit = |line: &str| {
        let mut record: Value = serde_json::from_str(line).unwrap();
        if record["message"]["content"] == prompt {
            record["parentUuid"] = Value::Null;
        }
        format!("{record}\n")
    };
    fs::write(path, fs::read_to_string(path).unwrap().lines().map(edit).collect::<String>())
        .unwrap();
}

/// A session of three turns, of which the agent would find only the last.
fn damaged(project: &Project) -> Player {
    let agent = project.session(&["a", "b", "c"]);
    project.ok(&["status"]);
    break_at(agent.transcript_path(), "Write c");
    agent
}

const ALL: [&str; 6] = ["Write a", "I wrote a.", "Write b", "I wrote b.", "Write c", "I wrote c."];

#[test]
fn a_check_names_the_damage_and_what_it_costs_and_writes_nothing() {
    let project = Project::enabled();
    let agent = damaged(&project);
    let files = project.agent_files();
    insta::assert_snapshot!(project.screen(&["repair", agent.session_id(), "--check"]), @"
    Line 9: the record names no parent, which cuts off what came before.
    Claude Code would lose 2 of the 3 turns of session ########.
    --- stderr ---
    Hint: Without `--check`, this writes a mended copy as a new session.
    [exit 1]
    ");
    assert_eq!(project.agent_files(), files);
}

#[test]
fn the_mended_copy_is_a_new_session_that_goes_on_and_counts_only_its_own_turns() {
    let project = Project::enabled();
    let agent = project.session(&["a", "b", "c"]);
    project.commit_all("Add three");
    project.ok(&["status"]);
    break_at(agent.transcript_path(), "Write c");
    let original = fs::read(agent.transcript_path()).unwrap();

    let copy = project.plant(&["repair", "HEAD"]);
    assert_eq!(strings(&copy.0["findings"], "code"), ["null_parent"]);
    assert_eq!([&copy.0["turns"], &copy.0["turns_lost"]], [3, 2]);
    assert_ne!(copy.id(), agent.session_id());
    assert_eq!(copy.talk(), ALL);
    assert_eq!(fs::read(agent.transcript_path()).unwrap(), original);

    write_in_a_turn(&mut project.go_on(&copy), "d", "d\n");
    project.assert_commit_has_only(copy.id(), "d");
    assert_eq!(project.json(&["repair", copy.id(), "--check"])["turns"], 4);
}

#[test]
fn a_healthy_session_is_left_alone() {
    let project = Project::enabled();
    let agent = project.session(&["a"]);
    let files = project.agent_files();
    insta::assert_snapshot!(project.screen(&["repair", agent.session_id()]), @"
    No damage in session ########, which has 1 turn.
    ");
    let report = project.json(&["repair", agent.session_id()]);
    assert_eq!([&report["written"], &report["command"]], [&json!(false), &json!(null)]);
    assert_eq!(project.agent_files(), files);
}

#[test]
fn transcript_and_resume_point_to_repair() {
    let project = Project::enabled();
    let agent = damaged(&project);
    let path = agent.transcript_path().to_str().unwrap();
    let texts = |flags: &[&str]| {
        strings(&project.json(&[&["transcript", path], flags].concat())["messages"], "text")
    };
    assert_eq!(texts(&[]), ["Write c", "", "I wrote c."]);
    assert_eq!(texts(&["--all"]).len(), 9);
    assert!(project.screen(&["transcript", path]).contains("backtrail repair"));
    assert_eq!(project.plant(&["resume"]).notices(), ["damaged"]);
}

#[test]
fn the_command_that_resume_offers_works_for_a_session_that_was_never_recorded() {
    let project = Project::enabled();
    let (agent, id) = (damaged(&project), "11111111-2222-4333-8444-555555555555");
    let path = agent.transcript_path();
    fs::copy(path, path.with_file_name(format!("{id}.jsonl"))).unwrap();

    let resumed = project.plant(&["resume", id]);
    let message = resumed.0["notices"][0]["message"].as_str().unwrap();
    let offered: Vec<_> = message.split('`').nth(1).unwrap().split(' ').skip(1).collect();
    assert_eq!(project.plant(&offered).talk(), ALL);
}

#[test]
fn a_subagents_transcript_is_mended_only_into_a_file() {
    let project = Project::enabled();
    let mut agent = project.agent();
    delegate_and_spill(&mut agent, "logs", "Output\n");
    let files = project.agent_files();
    let is_own = |path: &&PathBuf| path.parent().unwrap().ends_with("subagents");
    let own = files.iter().filter(is_own).find(|path| path.extension().unwrap() == "jsonl");
    let text = fs::read_to_string(own.unwrap()).unwrap();
    project.write("own.jsonl", format!("{text}{}\n", text.lines().last().unwrap()));

    insta::assert_snapshot!(project.screen(&["repair", "own.jsonl"]), @"
    --- stderr ---
    Error: This is a subagent's transcript, which the agent cannot resume as a session.
    Hint: Add `--output FILE` for a mended copy.
    [exit 1]
    ");
    assert_eq!(project.agent_files(), files);
    let copy = project.plant(&["repair", "own.jsonl", "--output", "copy.jsonl"]);
    assert_eq!(copy.records().len(), text.lines().count());
}

#[test]
fn the_count_of_turns_says_that_it_starts_at_a_compaction() {
    let project = Project::enabled();
    let agent = project.session(&["a"]);
    let boundary = json!({"type": "system", "subtype": "compact_boundary", "uuid": "c1"});
    let summary = json!({
        "type": "user", "uuid": "c2", "parentUuid": "c1", "isCompactSummary": true,
        "sessionId": agent.session_id(), "timestamp": "2100-01-01T00:00:00.000Z",
        "message": {"role": "user", "content": "A is written."},
    });
    append(agent.transcript_path(), format!("{boundary}\n{summary}\n"));
    insta::assert_snapshot!(project.screen(&["repair", agent.session_id()]), @"
    No damage in session ########, which has 0 turns since its last compaction.
    ");
}

#[test]
fn a_session_that_the_agent_has_deleted_is_mended_from_the_corpus() {
    let project = Project::enabled();
    let mut agent = project.agent();
    ["a", "b", "c"].iter().for_each(|file| write_in_a_turn(&mut agent, file, "text\n"));
    project.ok(&["status"]);
    break_at(agent.transcript_path(), "Write c");
    agent.exit().unwrap();
    project.clean_up_agent();

    let copy = project.plant(&["repair", agent.session_id()]);
    assert_eq!([&copy.0["source"], &copy.0["turns_lost"]], [&json!("corpus"), &json!(2)]);
    assert_eq!(copy.talk(), ALL);
    assert_eq!(project.plant(&["resume", agent.session_id()]).notices(), ["mended"]);
}

#[test]
fn a_file_that_has_lost_its_end_is_not_called_healthy() {
    let project = Project::enabled();
    let agent = project.session(&["a", "b"]);
    project.ok(&["status"]);
    let text = fs::read_to_string(agent.transcript_path()).unwrap();
    let start = text.split_inclusive('\n').take_while(|line| !line.contains("Write b"));
    fs::write(agent.transcript_path(), start.collect::<String>()).unwrap();
    let id = agent.session_id();
    let check = || project.screen(&["repair", id, "--check"]).replace(&id[8..24], "-");
    insta::assert_snapshot!(check(), @"
    Claude Code has only a part of session ########: 1 turn.
    --- stderr ---
    Another copy has turns that the agent's file lacks. `backtrail resume ########-############` restores them.
    [exit 1]
    ");
    fs::write(agent.transcript_path(), "").unwrap();
    insta::assert_snapshot!(check(), @"
    Claude Code has only a part of session ########: 0 turns.
    --- stderr ---
    Another copy has turns that the agent's file lacks. `backtrail resume ########-############` restores them.
    [exit 1]
    ");
}

#[test]
fn a_file_is_mended_beside_itself_with_its_side_files_from_outside_any_repository() {
    let project = Project::enabled();
    let mut agent = project.agent();
    delegate_and_spill(&mut agent, "logs", "Output\n");
    write_in_a_turn(&mut agent, "a", "a\n");
    break_at(agent.transcript_path(), "Write a");

    let mut command = project.command(&["repair", "--json"]);
    let output = command.arg(agent.transcript_path()).current_dir(project.sandbox().home());
    let copy = Planted(serde_json::from_slice(&output.output().unwrap().stdout).unwrap());
    assert_eq!(copy.0["source_session_id"], agent.session_id());
    assert_eq!(copy.path().parent(), agent.transcript_path().parent());
    assert_eq!(files_below(&copy.side_folder()).len(), 3);
    let spilled = copy.side_folder().join("tool-results/logs.txt");
    assert!(copy.text().contains(spilled.to_str().unwrap()));
}

#[test]
fn output_goes_to_a_new_file_and_never_over_one() {
    let project = Project::enabled();
    let agent = damaged(&project);
    let (files, path) = (project.agent_files(), agent.transcript_path().to_str().unwrap());

    let copy = project.plant(&["repair", path, "--output", "copy.jsonl"]);
    assert_eq!((copy.path(), &copy.0["command"]), (project.path("copy.jsonl"), &json!(null)));
    assert_eq!(copy.talk(), ALL);
    assert_eq!(project.json(&["repair", "copy.jsonl", "--check"])["findings"], json!([]));
    assert_eq!(project.agent_files(), files);

    let written = copy.text();
    assert!(project.screen(&["repair", path, "-o", "copy.jsonl"]).contains("exists already"));
    assert_eq!(copy.text(), written);
    let screen = project.screen(&["repair", path, "-o", "nowhere/copy.jsonl"]);
    assert!(screen.contains("There is no folder") && screen.contains("Hint:"), "{screen}");
}

#[test]
fn each_form_of_a_file_gives_the_same_result_or_names_the_cause() {
    let project = Project::enabled();
    let text = fs::read_to_string(damaged(&project).transcript_path()).unwrap();
    let repair = |name: &str, bytes: &[u8]| {
        fs::write(project.path(name), bytes).unwrap();
        project.run(&["repair", name, "--json", "-o", &format!("{name}.out")])
    };
    for (name, form) in [
        ("mark", format!("\u{feff}{text}")),
        ("crlf", text.replace('\n', "\r\n")),
        ("blank", text.replace('\n', "\n\n")),
        ("open", text.trim_end().to_owned()),
    ] {
        let copy = Planted(serde_json::from_str(&repair(name, form.as_bytes()).stdout).unwrap());
        assert_eq!(strings(&copy.0["findings"], "code"), ["null_parent"], "{name}");
        assert_eq!(copy.talk(), ALL, "{name}");
    }
    let indent = |line| format!("{:#}\n", serde_json::from_str::<Value>(line).unwrap());
    let wide = "\u{feff}".encode_utf16().chain(text.encode_utf16()).flat_map(u16::to_le_bytes);
    for (name, form, cause) in [
        ("wide", wide.collect(), "UTF-16"),
        ("pretty", text.lines().map(indent).collect::<String>().into_bytes(), "indented"),
        ("nothing", Vec::new(), "empty"),
    ] {
        let output = repair(name, &form);
        assert!(output.stderr.contains(cause), "{}", output.stderr);
        assert!(output.code == Some(1) && !project.path(format!("{name}.out")).exists());
    }
}
