//! `resume` on the machine that recorded the session.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt as _;
use std::time::{Duration, SystemTime};

use backtrail_player::Player;
use backtrail_testkit::Sandbox;
use serde_json::json;

use crate::harness::{Project, append, fake_token, files_below, write_in_a_turn};
use crate::planted::{calls, delegate_and_spill};

const TURN_A: [&str; 2] = ["Write a", "I wrote a."];
const TURNS_A_B: [&str; 4] = ["Write a", "I wrote a.", "Write b", "I wrote b."];

#[test]
fn the_agents_own_file_is_used_as_it_is_and_kept_from_expiring() {
    let project = Project::enabled();
    project.session(&["x"]);
    let agent = project.session(&["a"]);
    let (path, before) = (agent.transcript_path(), fs::read(agent.transcript_path()).unwrap());
    let long_ago = SystemTime::now() - Duration::from_hours(29 * 24);
    File::open(path).unwrap().set_modified(long_ago).unwrap();

    let screen = project.screen(&["resume"]).replace(&agent.session_id()[8..24], "-");
    insta::assert_snapshot!(screen, @"
    claude --resume ########-############
    --- stderr ---
    Claude Code still has session ########. To go on with it, run:
    ");
    let planted = project.plant(&["resume"]);
    assert_eq!((planted.id(), &*planted.path()), (agent.session_id(), path));
    assert_eq!(fs::read(path).unwrap(), before);
    assert!(path.metadata().unwrap().modified().unwrap() > long_ago + Duration::from_hours(24));
}

#[test]
fn a_deleted_session_comes_back_and_is_counted_once() {
    let (project, token) = (Project::enabled(), fake_token());
    let mut agent = project.agent();
    delegate_and_spill(&mut agent, "logs", &format!("The key is {token}\n"));
    agent.exit().unwrap();
    project.commit_all("Take notes");
    project.clean_up_agent();

    let planted = project.plant(&["resume"]);
    assert_eq!((planted.id(), &*planted.path()), (agent.session_id(), agent.transcript_path()));
    assert_eq!(planted.notices(), ["redacted"]);
    assert!(!planted.text().contains('~'), "every path is whole again");
    let spilled = planted.side_folder().join("tool-results/logs.txt");
    assert!(planted.text().contains(spilled.to_str().unwrap()));
    assert_eq!(fs::read_to_string(spilled).unwrap(), "The key is REDACTED\n");
    let files = files_below(planted.path().parent().unwrap());
    assert_eq!(files.len(), 4, "the transcript, the subagent, its description and the output");
    assert!(files.iter().all(|file| file.metadata().unwrap().permissions().mode() & 0o77 == 0));
    assert_eq!(project.plant(&["resume"]).0["source"], "in-place");

    write_in_a_turn(&mut project.go_on(&planted), "b", "b\n");
    project.assert_commit_has_only(planted.id(), "b");
    assert_eq!(project.calls_of(planted.id()), [5, 2]);
    assert!(project.ok(&["transcript"]).contains("I looked into logs."));
}

#[test]
fn work_from_before_the_loss_is_still_linked_to_its_commit() {
    let project = Project::enabled();
    let mut agent = project.agent();
    agent.prompt(&format!("Use {}", fake_token())).unwrap();
    agent.finish("I will.").unwrap();
    delegate_and_spill(&mut agent, "logs", &fake_token());
    // It is killed, and so never says that it has ended.
    project.clean_up_agent();

    let planted = project.plant(&["resume"]);
    assert_eq!(planted.id(), agent.session_id());
    write_in_a_turn(&mut project.go_on(&planted), "b", "b\n");
    project.commit_all("Both");
    let slot = &project.slots("HEAD")[0];
    assert_eq!(slot["prompts"], json!(["Use REDACTED", "Look into logs", "Write b"]));
    assert_eq!(calls(slot), [6, 2]);
    assert_eq!(project.json(&["why", "logs.md:1"])[0]["prompt"], "Look into logs");
    let story = project.ok(&["show"]);
    assert!(story.contains("I looked into logs.") && story.contains("I wrote b."), "{story}");
    assert!(!story.contains("Also asked"), "{story}");
}

#[test]
fn a_moved_project_gets_the_agents_unredacted_file() {
    let (project, token) = (Project::enabled(), fake_token());
    let mut agent = project.agent();
    delegate_and_spill(&mut agent, "logs", &token);
    agent.exit().unwrap();
    project.commit_all("Take notes");
    project.ok(&["status"]);
    let before = fs::read(agent.transcript_path()).unwrap();
    // The new name is shorter, and with it the transcript.
    let idle = project.without_workers();
    fs::rename(project.root(), project.sandbox().path("home/p")).unwrap();
    drop(idle);
    let moved = Project(project.sandbox().open_repo("home/p"));

    let planted = moved.plant(&["resume"]);
    assert_eq!((planted.id(), planted.notices()), (agent.session_id(), vec![]));
    assert_eq!(planted.records()[0]["cwd"], json!(moved.root()));
    assert!(!planted.text().contains("home/project") && !planted.text().contains("home-project"));
    let spilled = planted.side_folder().join("tool-results/logs.txt");
    assert_eq!(fs::read_to_string(spilled).unwrap(), token);
    assert_eq!(fs::read(agent.transcript_path()).unwrap(), before);

    write_in_a_turn(&mut moved.go_on(&planted), "b", "b\n");
    moved.assert_commit_has_only(planted.id(), "b");
    assert_eq!(moved.calls_of(planted.id()), [5, 2]);
    assert!(!moved.everything_kept().contains(&token));
}

#[test]
fn a_session_outlives_its_work_tree() {
    let project = Project::enabled();
    project.git(&["worktree", "add", "--quiet", "-b", "side", "../side"]);
    let side = project.sandbox().path("home/side");
    let agent = Player::new(&project.sandbox().env(), &side).unwrap();
    let mut agent = agent.with_settings_of(project.root());
    write_in_a_turn(&mut agent, "a", "a\n");
    // While it may be running there, two agents would write under one id.
    let copy = project.plant(&["resume", agent.session_id()]);
    assert_eq!((copy.notices(), copy.id() == agent.session_id()), (vec!["in-use".into()], false));

    project.clean_up_agent();
    project.git(&["worktree", "remove", "--force", "../side"]);
    let planted = project.plant(&["resume"]);
    assert_eq!((planted.id(), planted.talk()), (agent.session_id(), TURN_A.map(Into::into).into()));
    assert!(planted.text().contains(project.path("a").to_str().unwrap()));
    write_in_a_turn(&mut project.go_on(&planted), "b", "b\n");
    project.commit_all("Go on");
    assert_eq!(project.slots("HEAD")[0]["files_touched"], json!(["b"]));
    assert_eq!(project.calls_of(planted.id()), [4, 0]);
}

#[test]
fn a_stub_or_an_older_file_is_left_alone_and_the_session_gets_a_new_id() {
    for (kept_lines, code) in [(0, "stub"), (4, "behind")] {
        let project = Project::enabled();
        let agent = project.session(&["a", "b"]);
        project.commit_all("Both");
        project.ok(&["status"]);
        let whole = fs::read_to_string(agent.transcript_path()).unwrap();
        let short: String = whole.split_inclusive('\n').take(kept_lines).collect();
        let short = short + "{\"type\":\"mode\",\"mode\":\"normal\"}\n";
        fs::write(agent.transcript_path(), &short).unwrap();
        // The corpus takes it for the session's newest generation.
        agent.hook("SessionEnd", json!({"reason": "other"})).unwrap();

        let planted = project.plant(&["resume"]);
        assert_ne!(planted.id(), agent.session_id());
        assert_eq!(planted.notices(), [code]);
        assert_eq!(planted.talk(), TURNS_A_B);
        assert_eq!(fs::read_to_string(agent.transcript_path()).unwrap(), short);
        write_in_a_turn(&mut project.go_on(&planted), "c", "c\n");
        project.assert_commit_has_only(planted.id(), "c");
    }
}

#[test]
fn a_file_that_was_deleted_under_the_running_agent_gets_its_start_back() {
    let project = Project::enabled();
    let mut agent = project.agent();
    write_in_a_turn(&mut agent, "a", "a\n");
    project.clean_up_agent();
    write_in_a_turn(&mut agent, "b", "b\n");
    agent.exit().unwrap();

    let planted = project.plant(&["resume"]);
    assert_eq!(planted.notices(), ["stub"]);
    assert_eq!(planted.talk(), TURNS_A_B);
}

#[test]
fn every_kind_of_name_leads_to_the_latest_state() {
    let project = Project::enabled();
    project.git(&["switch", "--quiet", "--create", "topic"]);
    let mut agent = project.agent();
    write_in_a_turn(&mut agent, "a", "a\n");
    let commit = project.commit_all("Add a");
    let checkpoint = project.trailers().remove(0);
    let step = project.json(&["steps"])[0]["id"].as_str().unwrap().to_owned();
    agent.prompt("Thanks").unwrap();
    agent.finish("Any time.").unwrap();
    agent.exit().unwrap();
    project.write("by-hand", "Mine\n");
    let tip = project.commit_all("Add by hand");
    project.git(&["switch", "--quiet", "main"]);
    project.session(&["other"]);

    for name in [&commit[..9], &checkpoint, &step[..9], &agent.session_id()[..8], "topic"] {
        project.clean_up_agent();
        let planted = project.plant(&["resume", name]);
        assert_eq!(planted.id(), agent.session_id());
        assert_eq!(planted.talk(), ["Write a", "I wrote a.", "Thanks", "Any time."]);
        assert_eq!(planted.notices() == ["earlier-commit"], name == "topic");
    }
    insta::assert_snapshot!(project.screen(&["resume", &tip[..9]]), @"
    --- stderr ---
    Error: No conversation is linked to #########.
    Hint: `backtrail log` and `backtrail sessions` show what is recorded.
    [exit 1]
    ");
    assert_eq!(project.calls_of(agent.session_id()), [3, 0]);
}

#[test]
fn a_commit_with_several_sessions_offers_its_slots() {
    let project = Project::enabled();
    project.session(&["a"]);
    project.session(&["b"]);
    project.commit_all("Both");
    let slots = project.slots("HEAD");
    for (slot, record) in ["0", "1"].into_iter().zip(&slots) {
        assert_eq!(project.plant(&["resume", "HEAD", "--slot", slot]).id(), record["session_id"]);
    }
    assert_eq!(project.plant(&["resume", "HEAD"]).notices(), ["other-slots"]);
    insta::assert_snapshot!(project.screen(&["resume", "HEAD", "--slot", "2"]), @"
    --- stderr ---
    Error: Checkpoint ############ has no slot 2.
    Hint: Its slots are 0, 1.
    [exit 1]
    ");
}

#[test]
fn paused_turns_stay_out_and_the_user_is_told() {
    let project = Project::enabled();
    let mut agent = project.agent();
    write_in_a_turn(&mut agent, "a", "a\n");
    project.ok(&["pause"]);
    write_in_a_turn(&mut agent, "private", "p\n");
    project.ok(&["unpause"]);
    write_in_a_turn(&mut agent, "b", "b\n");
    agent.exit().unwrap();
    project.clean_up_agent();

    let planted = project.plant(&["resume"]);
    assert_eq!(planted.notices(), ["paused"]);
    assert!(!planted.text().contains("private"));
}

#[test]
fn a_pause_still_holds_for_a_file_that_gets_its_start_back() {
    let project = Project::enabled();
    let mut agent = project.agent();
    write_in_a_turn(&mut agent, "a", "a\n");
    project.clean_up_agent();
    write_in_a_turn(&mut agent, "b", "b\n");
    project.ok(&["pause"]);
    // A record with no time may be written before the first that has one.
    let title = json!({"type": "ai-title", "aiTitle": "The heron"});
    append(agent.transcript_path(), format!("{title}\n"));
    agent.prompt("Name a bird").unwrap();
    agent.finish("The heron").unwrap();
    project.ok(&["unpause"]);
    agent.exit().unwrap();

    let planted = project.plant(&["resume"]);
    assert!(planted.text().contains("I wrote a.") && planted.text().contains("heron"));
    write_in_a_turn(&mut project.go_on(&planted), "c", "c\n");
    project.commit_all("Go on");
    let kept = project.everything_kept();
    assert!(kept.contains("I wrote c."));
    assert_eq!(kept.lines().find(|line| line.contains("heron")), None);
}

#[test]
fn the_user_is_told_of_a_quarantined_line() {
    let project = Project::enabled();
    // What this rule has masked still matches it, and so cannot be stored.
    project.write(".backtrail.toml", "[[rules]]\nid = 'bird'\nregex = 'HERON|REDACTED'\n");
    let mut agent = project.agent();
    agent.prompt("Name it").unwrap();
    agent.finish("HERON").unwrap();
    write_in_a_turn(&mut agent, "a", "a\n");
    project.clean_up_agent();

    let planted = project.plant(&["resume"]);
    assert_eq!(planted.notices(), ["lines-left-out", "mended"]);
    assert_eq!(planted.talk(), ["Name it", "Write a", "I wrote a."]);
}

#[test]
fn a_failure_half_way_leaves_nothing_for_the_agent_to_find() {
    let project = Project::enabled();
    let mut agent = project.agent();
    delegate_and_spill(&mut agent, "logs", "Output\n");
    agent.exit().unwrap();
    project.clean_up_agent();
    // The subagent's files are written before this is met.
    let obstacle = agent.transcript_path().with_extension("").join("tool-results");
    fs::create_dir_all(obstacle.parent().unwrap()).unwrap();
    fs::write(&obstacle, "").unwrap();

    let screen = project.screen(&["resume"]);
    assert!(screen.contains("tool-results") && screen.contains("[exit 1]"), "{screen}");
    assert_eq!(files_below(&project.sandbox().home().join(".claude")), [&*obstacle]);
    fs::remove_file(obstacle).unwrap();
    assert_eq!(project.plant(&["resume"]).id(), agent.session_id());
}

#[test]
fn the_agents_variables_choose_the_folder() {
    let sandbox = Sandbox::new();
    let project = Project::plain_in(&sandbox);
    project.ok(&["enable"]);
    let agent = project.session(&["a"]);
    let (config, file) = (sandbox.path("config"), format!("{}.jsonl", agent.session_id()));
    let resume = |sandbox: Sandbox| Project(sandbox.open_repo("home/project")).plant(&["resume"]);

    let named = sandbox.with_var("CLAUDE_CODE_PROJECT_DIR_NAME", "fixed");
    assert_eq!(resume(named.clone()).path(), agent.transcript_path());
    let planted = resume(named.with_var("CLAUDE_CONFIG_DIR", &config));
    assert_eq!(planted.path(), config.join("projects/fixed").join(file));
    assert_eq!(planted.talk(), TURN_A);
}

#[test]
fn with_nothing_to_resume_it_says_where_to_look() {
    insta::assert_snapshot!(Project::enabled().screen(&["resume"]), @"
    --- stderr ---
    Error: No session has been recorded in this work tree.
    Hint: `backtrail sessions` lists the sessions that can be named, and `backtrail fetch` gets your team's.
    [exit 1]
    ");
}
