//! `fork` and `rewind --fork`.

use std::fs;

use serde_json::json;

use crate::harness::{Project, append, fake_token, files_below, write_in_a_turn};
use crate::planted::{Planted, delegate_and_spill};

impl Project {
    /// The ids of the steps of one kind, oldest first.
    fn steps_of_kind(&self, kind: &str) -> Vec<String> {
        let steps = self.json(&["steps"]);
        let steps = steps.as_array().unwrap().iter().rev().filter(|step| step["kind"] == kind);
        steps.map(|step| step["id"].as_str().unwrap().to_owned()).collect()
    }
}

#[test]
fn a_fork_ends_where_its_step_or_checkpoint_does() {
    let project = Project::enabled();
    let mut agent = project.agent();
    write_in_a_turn(&mut agent, "a", "a\n");
    project.commit_all("Add a");
    project.ok(&["save"]);
    write_in_a_turn(&mut agent, "b", "b\n");
    let before = fs::read(agent.transcript_path()).unwrap();
    let [prompts, turns, saves] =
        ["prompt", "turn", "save"].map(|kind| project.steps_of_kind(kind));

    for source in ["file", "corpus"] {
        for name in [&prompts[1], &turns[0], &saves[0], "HEAD"] {
            let fork = project.plant(&["fork", name]);
            assert_eq!(fork.talk(), ["Write a", "I wrote a."]);
            assert_eq!(fork.0["source"], source);
            assert!(fork.records().iter().all(|record| record["sessionId"] == fork.id()));
            assert_ne!(fork.id(), agent.session_id());
        }
        for name in [&turns[1], agent.session_id()] {
            assert_eq!(project.plant(&["fork", name, "--agent", "claude-code"]).talk().len(), 4);
        }
        if source == "file" {
            assert_eq!(fs::read(agent.transcript_path()).unwrap(), before);
            project.clean_up_agent();
        }
    }
    insta::assert_snapshot!(project.screen(&["fork", &prompts[0]]), @"
    --- stderr ---
    Error: Nothing had been said by then, so there is nothing to fork.
    Hint: Start the agent afresh, or name a later step.
    [exit 1]
    ");
}

#[test]
fn a_call_that_was_under_way_is_closed_and_not_called_a_fault() {
    let project = Project::enabled();
    let mut agent = project.agent();
    agent.prompt("Make a, and remove it").unwrap();
    agent.write("a", "a\n").unwrap();
    agent.shell("rm a").unwrap();
    agent.finish("Done.").unwrap();

    let fork = project.plant(&["fork", &project.steps_of_kind("shell")[0]]);
    assert!(fork.text().contains("unknown") && fork.notices().is_empty(), "{}", fork.0);
    assert_eq!(project.json(&["repair", fork.id(), "--check"])["findings"], json!([]));
}

#[test]
fn the_last_reply_is_whole_even_if_the_hook_came_first() {
    let project = Project::enabled();
    let mut agent = project.agent();
    agent.prompt("Think").unwrap();
    agent.stop("Late.").unwrap();
    agent.say("Late.").unwrap();
    write_in_a_turn(&mut agent, "b", "b\n");
    assert_eq!(
        project.plant(&["fork", &project.steps_of_kind("turn")[0]]).talk(),
        ["Think", "Late."]
    );
}

#[test]
fn a_step_may_point_into_an_older_generation() {
    let project = Project::enabled();
    let mut agent = project.agent();
    write_in_a_turn(&mut agent, "a", "a\n");
    write_in_a_turn(&mut agent, "b", "b\n");
    project.ok(&["status"]);
    let boundary = json!({"type": "system", "subtype": "compact_boundary", "uuid": "c1"});
    fs::write(agent.transcript_path(), format!("{boundary}\n")).unwrap();
    for file in ["c", "d", "e"] {
        write_in_a_turn(&mut agent, file, "new\n");
    }

    let turns = project.steps_of_kind("turn");
    assert_eq!(project.plant(&["fork", &turns[0]]).talk(), ["Write a", "I wrote a."]);
    assert_eq!(project.plant(&["fork", &turns[2]]).talk(), ["Write c", "I wrote c."]);
}

#[test]
fn a_fork_gets_the_side_files_of_its_past_and_pays_only_for_its_own_turns() {
    let project = Project::enabled();
    let mut agent = project.agent();
    delegate_and_spill(&mut agent, "logs", "Early\n");
    project.commit_all("Logs");
    delegate_and_spill(&mut agent, "docs", "Late\n");
    project.commit_all("Docs");

    let fork = project.plant(&["fork", "HEAD~"]);
    let spilled = fork.side_folder().join("tool-results/logs.txt");
    assert!(spilled.is_file() && fork.text().contains(spilled.to_str().unwrap()));
    assert_eq!(files_below(&fork.side_folder()).len(), 3);

    write_in_a_turn(&mut project.go_on(&fork), "b", "b\n");
    project.assert_commit_has_only(fork.id(), "b");
    assert_eq!(project.calls_of(agent.session_id()), [6, 4]);
    assert_eq!(project.calls_of(fork.id()), [2, 0]);

    let elsewhere = project.on_another_machine();
    let again = elsewhere.plant(&["fork", "HEAD"]);
    assert_eq!((again.talk().len(), files_below(&again.side_folder()).len()), (4, 3));
}

#[test]
fn what_the_agent_remembers_of_a_pause_is_not_recorded_through_a_fork() {
    let (project, token) = (Project::enabled(), fake_token());
    let mut agent = project.agent();
    project.ok(&["pause"]);
    delegate_and_spill(&mut agent, "heron", "All about the heron\n");
    let title = json!({"type": "ai-title", "aiTitle": "The heron"});
    append(agent.transcript_path(), format!("{title}\n"));
    fs::remove_file(project.path("heron.md")).unwrap();
    project.ok(&["unpause"]);
    write_in_a_turn(&mut agent, "a", &token);
    project.write("a", "");

    let fork = project.plant(&["fork", agent.session_id()]);
    assert!(fork.text().contains("heron") && fork.text().contains(&token));
    write_in_a_turn(&mut project.go_on(&fork), "b", "b\n");
    project.commit_all("Go on");
    let kept = project.everything_kept();
    assert!(kept.contains("I wrote b.") && !kept.contains("heron") && !kept.contains(&token));
}

#[test]
fn rewind_forks_only_when_it_rewinds() {
    let project = Project::enabled();
    project.session(&["a", "b"]);
    let mut agent = project.agent();
    delegate_and_spill(&mut agent, "logs", "Output\n");
    write_in_a_turn(&mut agent, "c", "c\n");
    let (prompts, files) = (project.steps_of_kind("prompt"), project.agent_files());

    assert_eq!(project.json(&["rewind", &prompts[3], "--fork", "--dry-run"])["fork"], json!(null));
    assert!(project.screen(&["rewind", &prompts[3], "--fork"]).contains("no terminal"));
    insta::assert_snapshot!(project.screen(&["rewind", &prompts[0], "--fork", "--yes"]), @"
    --- stderr ---
    Error: Nothing had been said by then, so there is nothing to fork.
    Hint: Nothing was changed. Leave out `--fork` to rewind the files alone.
    [exit 1]
    ");
    assert_eq!(project.agent_files(), files);
    assert!(project.path("c").exists());

    let rewound = project.json(&["rewind", &prompts[1], "--fork", "--yes"]);
    assert_eq!(rewound["deleted"], json!(["b", "c", "logs.md"]));
    assert_eq!(Planted(rewound["fork"].clone()).talk(), ["Write a", "I wrote a."]);
}

#[test]
fn side_files_that_the_agent_has_deleted_come_from_the_corpus() {
    let (project, token) = (Project::enabled(), fake_token());
    let mut agent = project.agent();
    delegate_and_spill(&mut agent, "logs", &format!("The key is {token}\n"));
    project.ok(&["status"]);
    fs::remove_dir_all(agent.transcript_path().with_extension("")).unwrap();
    delegate_and_spill(&mut agent, "docs", &token);
    project.commit_all("Take notes");

    for name in ["HEAD", agent.session_id()] {
        let fork = project.plant(&["fork", name]);
        assert_eq!(fork.0["source"], "file");
        assert_eq!(fork.notices(), ["side-files-restored"]);
        let read = |name| fs::read_to_string(fork.side_folder().join(name)).unwrap();
        assert_eq!(read("tool-results/logs.txt"), "The key is REDACTED\n");
        assert_eq!(read("tool-results/docs.txt"), token);
        let files = files_below(&fork.side_folder());
        assert_eq!(files.len(), 6);
        assert!(files.iter().all(|file| !fs::read_to_string(file).unwrap().contains('~')));
        write_in_a_turn(&mut project.go_on(&fork), fork.id(), "b\n");
        assert_eq!(project.calls_of(fork.id()), [2, 0]);
    }
}

#[test]
fn the_help_lists_the_agents_for_which_a_session_can_be_written() {
    let project = Project::plain();
    let (help, env) = (project.ok(&["fork", "--help"]), project.sandbox().env());
    for agent in backtrail_agents::installable() {
        let planting = agent.planting();
        let place = planting.transcript_path(&env, project.root(), &planting.new_session_id());
        let is_refused = matches!(place, Err(backtrail_agents::Error::RecordOnly { .. }));
        assert_ne!(help.contains(agent.name()), is_refused, "{}", agent.name());
    }
}
