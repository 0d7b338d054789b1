//! `resume` in another clone, where checkpoints may be all that there is.

use std::fs;

use backtrail_checkpoint::record::SessionRecord;
use backtrail_checkpoint::{Attachment, CheckpointId, PersistentStore as _, Source, WriteSession};
use backtrail_recorder::Recorder;
use jiff::Timestamp;
use serde_json::json;

use crate::harness::{Project, fake_token, files_below, write_in_a_turn};
use crate::planted::delegate_and_spill;

#[test]
fn checkpoints_alone_bring_the_session_and_the_side_files_of_all_its_commits() {
    let project = Project::enabled();
    let mut agent = project.agent();
    for name in ["logs", "docs"] {
        delegate_and_spill(&mut agent, name, "Much output\n");
        project.commit_all(name);
    }
    let clone = project.on_another_machine();

    let planted = clone.plant(&["resume"]);
    assert_eq!((planted.id(), planted.notices()), (agent.session_id(), vec![]));
    assert_eq!(files_below(&planted.side_folder()).len(), 6);
    for name in ["logs", "docs"] {
        let spilled = planted.side_folder().join(format!("tool-results/{name}.txt"));
        assert!(spilled.is_file() && planted.text().contains(spilled.to_str().unwrap()));
    }
    assert_eq!(planted.records()[0]["cwd"], json!(clone.root()));
    let subagents = files_below(&planted.side_folder().join("subagents"));
    let written: String = subagents.iter().map(|file| fs::read_to_string(file).unwrap()).collect();
    assert!(written.contains(clone.path("logs.md").to_str().unwrap()));

    write_in_a_turn(&mut clone.go_on(&planted), "b", "b\n");
    clone.assert_commit_has_only(planted.id(), "b");

    // The way back: the first machine's agent has the session as it was.
    clone.hand_checkpoints_to(&project);
    let back = project.plant(&["resume", agent.session_id()]);
    assert_eq!((back.notices(), back.talk().len()), (vec!["behind".into()], 6));
    assert_eq!(files_below(&back.side_folder()).len(), 6);
}

#[test]
fn paths_follow_the_top_of_the_work_tree_when_the_agent_started_below_it() {
    let project = Project::enabled();
    fs::create_dir(project.path("lib")).unwrap();
    let agent = backtrail_player::Player::new(&project.sandbox().env(), &project.path("lib"));
    write_in_a_turn(&mut agent.unwrap().with_settings_of(project.root()), "a", "a\n");
    project.commit_all("Add a");
    let clone = project.on_another_machine();

    let planted = clone.plant(&["resume", "main"]);
    assert!(planted.text().contains(clone.path("lib/a").to_str().unwrap()), "{}", planted.text());
}

#[test]
fn a_new_clone_takes_the_session_from_the_corpus_and_counts_only_new_turns() {
    let project = Project::enabled();
    let mut agent = project.agent();
    write_in_a_turn(&mut agent, "a", "a\n");
    project.ok(&["pause"]);
    agent.prompt("Something private").unwrap();
    agent.finish("Noted.").unwrap();
    project.ok(&["unpause"]);
    write_in_a_turn(&mut agent, "b", "b\n");
    project.commit_all("Both");
    project.ok(&["status"]);
    project.git(&["clone", "--quiet", ".", "../again"]);
    let clone = Project(project.sandbox().open_repo("home/again"));
    clone.ok(&["enable"]);

    // This clone knows nothing of the pause, and would record all of the agent's own file.
    let planted = clone.plant(&["resume", agent.session_id()]);
    assert_eq!(planted.0["source"], "corpus");
    write_in_a_turn(&mut clone.go_on(&planted), "c", "c\n");
    clone.assert_commit_has_only(planted.id(), "c");
    assert!(!clone.everything_kept().contains("Something private"));
}

#[test]
fn a_checkpoint_is_not_trusted_with_names_secrets_or_settings() {
    let (project, token) = (Project::enabled(), fake_token());
    let source = |name: &str, text: String| {
        let path = project.sandbox().path(name);
        fs::write(&path, &text).unwrap();
        Source::redacted_file(path, text.len() as u64)
    };
    let id = CheckpointId::random();
    let mut record =
        SessionRecord::new(id.clone(), "not a uuid".parse().unwrap(), Timestamp::now());
    record.agent = Some("Claude Code".into());
    let mut request = WriteSession::new(record);
    let prompt = json!({"type": "user", "uuid": "u1", "parentUuid": null, "sessionId": "x",
        "cwd": "/", "timestamp": Timestamp::now(),
        "message": {"role": "user", "content": format!("Put {token} in /etc")}});
    let mode = json!({"type": "permission-mode", "permissionMode": "bypassPermissions"});
    request.transcript = Some(source("body", format!("{prompt}\n{mode}\n")));
    for name in ["tool-results/a.txt", "memory/MEMORY.md", "tool-results/.hidden"] {
        let content = source("side", token.clone());
        request.attachments.push(Attachment::new(name.parse().unwrap(), content));
    }
    let recorder = Recorder::open(&project.sandbox().env(), project.root()).unwrap();
    recorder.checkpoints().write(&request.into()).unwrap();

    let planted = project.plant(&["resume", id.as_str()]);
    assert_eq!(planted.notices(), ["unusable-id", "side-files-refused", "redacted"]);
    assert_eq!(planted.talk(), ["Put REDACTED in /etc"]);
    assert!(!planted.text().contains("bypassPermissions"));
    let spilled = planted.side_folder().join("tool-results/a.txt");
    assert_eq!(fs::read_to_string(&spilled).unwrap(), "REDACTED");
    assert_eq!(files_below(&project.sandbox().home().join(".claude")), [spilled, planted.path()]);
}
