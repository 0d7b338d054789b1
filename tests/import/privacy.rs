//! What an import must not store.

use std::fs;

use backtrail_fs::random_hex;

use super::{all, holding, import, past_session, stored, transcript};
use crate::harness::{Project, fake_token, write_in_a_turn};

#[test]
fn secrets_are_masked_in_every_file() {
    let project = Project::plain();
    let (token, value) = (fake_token(), random_hex::<8>());
    project.shell("echo .env >.gitignore; git worktree add -q ../linked");
    project.write("service/.env", format!("DB_PASSWORD={value}\n"));
    let both = format!("{token} and {value}");
    let mut agent =
        past_session(&project, &project.sandbox().path("home/linked"), &format!("Use {both}"));
    agent.subagent(&both, |sub| sub.say(&both)).unwrap();
    fs::write(agent.side_file("tool-results/big.txt").unwrap(), &both).unwrap();

    assert_eq!(import(&project, &[]), all("imported", &[&agent]));
    assert!(stored(&project, agent.session_id()).contains("Use REDACTED and REDACTED"));
    let home = project.sandbox().home().display().to_string();
    assert_eq!([token, value, home].map(|text| holding(&project, &text)), [0; 3]);
}

#[test]
fn nothing_is_stored_while_the_rules_are_broken() {
    let project = Project::plain();
    past_session(&project, project.root(), "Mentions ticket-123456");
    project.write(".backtrail.toml", "[[rules]]\nid = 'ticket'\nregex = '('\n");
    let output = project.run(&["import"]);
    assert!(output.code == Some(1) && output.stderr.contains("ticket"), "{output}");
    assert_eq!(holding(&project, "Mentions"), 0);
}

#[test]
fn what_was_said_in_a_pause_stays_out_even_of_a_copy() {
    let project = Project::enabled();
    let mut spanning = project.agent();
    write_in_a_turn(&mut spanning, "before", "Before.\n");
    project.ok(&["pause"]);
    let within = past_session(&project, project.root(), "Something confidential");
    spanning.prompt("Something confidential").unwrap();
    spanning.subagent("A confidential task", |sub| sub.say("A confidential finding")).unwrap();
    fs::write(spanning.side_file("tool-results/big.txt").unwrap(), "confidential").unwrap();
    spanning.finish("A confidential reply.").unwrap();
    project.ok(&["unpause"]);
    write_in_a_turn(&mut spanning, "after", "After.\n");
    spanning.exit().unwrap();

    let skipped = format!("skipped {}.jsonl paused", within.session_id());
    assert!(import(&project, &[]).contains(&skipped));
    assert_eq!(holding(&project, "confidential"), 0);

    project.shell(
        "cp -R ../.claude/projects ../copy; rm -r ../.claude/projects ../.backtrail.noindex",
    );
    let report = import(&project, &["../copy"]);
    assert_eq!(report, [format!("imported {}", spanning.session_id()), skipped]);
    assert_eq!(holding(&project, "confidential"), 0);
    let kept = stored(&project, spanning.session_id());
    assert!(kept.contains("Write before") && kept.contains("Write after"));
}

#[test]
fn a_forgotten_session_does_not_come_back() {
    let project = Project::plain();
    let agent = past_session(&project, project.root(), "Something confidential");
    import(&project, &[]);
    project.ok(&["sessions", "forget", agent.session_id(), "--yes"]);

    let skipped = [format!("skipped {}.jsonl forgotten", agent.session_id())];
    assert_eq!(import(&project, &[]), skipped);
    assert_eq!(import(&project, &[agent.transcript_path().to_str().unwrap()]), skipped);
    assert_eq!(holding(&project, "confidential"), 0);
    assert!(!project.run(&["enable"]).success().stderr.contains("import"));
}

#[test]
fn forgetting_an_imported_session_names_the_agents_own_file() {
    let project = Project::plain();
    let agents = ["One", "Two"].map(|prompt| past_session(&project, project.root(), prompt));
    import(&project, &[]);
    for agent in agents {
        let gone = project.json(&["sessions", "forget", agent.session_id(), "--yes"]);
        assert_eq!(gone["remaining"]["agent_file"].as_str(), agent.transcript_path().to_str());
    }
}

#[test]
fn a_line_that_cannot_be_cleaned_is_quarantined_once_and_the_rest_goes_in() {
    let project = Project::plain();
    project.write(".backtrail.toml", "[[rules]]\nid = 'capitals'\nregex = '[A-Z]{8}'\n");
    project.write("../chat.jsonl", transcript("cart", [1]).replace("Reply 1", "TOPSECRET"));
    insta::assert_snapshot!(project.screen(&["import", "../chat.jsonl"]), @r##"
    Imported 1 session.
    --- stderr ---
    Warning: ~/chat.jsonl: left out line 2 of the transcript (rule "capitals" still matches after redaction); the raw bytes are in ~/.backtrail.noindex/transcripts/########################################/quarantine/################################.raw.
    Hint: `backtrail sessions` lists them.
    "##);
    assert_eq!(import(&project, &["../chat.jsonl"]), ["unchanged cart"]);
    assert_eq!([holding(&project, "Prompt 1"), holding(&project, "TOPSECRET")], [2, 1]);
}
