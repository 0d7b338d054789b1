//! From the agent's files to the corpus.

use std::fs;
use std::os::unix::fs::PermissionsExt as _;
use std::path::PathBuf;

use backtrail_player::Player;
use backtrail_testkit::Sandbox;
use serde_json::json;

use crate::harness::{Project, append, files_below, strings, write_in_a_turn};

/// The agent's transcript as it should be stored.
fn expected(project: &Project, agent: &Player) -> String {
    let transcript = fs::read_to_string(agent.transcript_path()).unwrap();
    transcript.replace(&*project.sandbox().home().to_string_lossy(), "~")
}

fn stored(project: &Project, agent: &Player) -> String {
    project.ok(&["transcript", agent.session_id(), "--raw"])
}

#[test]
fn a_session_is_kept_privately_under_the_root_commit() {
    let project = Project::enabled();
    let mut agent = project.agent();
    write_in_a_turn(&mut agent, "a", "A.\n");
    write_in_a_turn(&mut agent, "b", "B.\n");
    agent.exit().unwrap();
    let transcript = expected(&project, &agent);
    fs::remove_file(agent.transcript_path()).unwrap();

    assert_eq!(stored(&project, &agent), transcript);
    let session = &project.json(&["sessions", "list"])[0];
    assert_eq!((&session["title"], &session["branch"]), (&json!("Write a"), &json!("main")));
    assert_eq!(session["worktree"], json!(project.root()));
    assert_eq!(session["token_usage"]["api_call_count"], 4);

    let lane = project
        .sandbox()
        .home()
        .join(".backtrail.noindex/transcripts")
        .join(project.git(&["rev-parse", "HEAD"]));
    assert!(PathBuf::from(session["path"].as_str().unwrap()).starts_with(&lane));
    for file in files_below(&lane) {
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600, "{file:?}");
    }
    assert_eq!(project.problem_codes(), [""; 0]);
}

#[test]
fn the_worker_runs_by_itself() {
    let project = Project::enabled();
    write_in_a_turn(&mut project.agent(), "a", "A.\n");
    // No reading command is run, since it would do the work itself.
    project.shell("n=0; while ls .git/backtrail/queue | grep -q json; do n=$((n+1)); [ $n -lt 600 ]; sleep 0.1; done");
    project.shell("grep -rq 'I wrote a' ../.backtrail.noindex");
}

#[test]
fn jobs_outlast_dead_workers_and_a_deleted_transcript() {
    let project = Project::enabled();
    let workers = project.without_workers();
    let mut agent = project.agent();
    write_in_a_turn(&mut agent, "a", "The first file.\n");
    project.commit_all("First");
    write_in_a_turn(&mut agent, "b", "The second file.\n");
    project.commit_all("Second");
    agent.exit().unwrap();
    fs::remove_file(agent.transcript_path()).unwrap();
    drop(workers);

    assert_eq!(project.slots("HEAD~")[0]["prompts"], json!(["Write a"]));
    assert_eq!(project.slots("HEAD")[0]["prompts"], json!(["Write b"]));
    assert!(!project.ok(&["transcript", "HEAD~", "--raw"]).contains("Write b"));
}

#[test]
fn a_reply_that_comes_after_its_stop_is_given_to_its_turn() {
    for within_patience in [true, false] {
        let project = Project::enabled();
        let mut agent = project.agent();
        agent.prompt("Commit a file").unwrap();
        agent.shell("echo a >a; git add a; git commit -m a").unwrap();
        agent.stop("The late reply.").unwrap();
        if !within_patience {
            project.ok(&["sessions"]);
        }
        agent.say("The late reply.").unwrap();
        write_in_a_turn(&mut agent, "b", "The next turn's file.\n");

        let transcript = project.ok(&["transcript", "HEAD", "--raw"]);
        assert!(transcript.contains("The late reply.") && !transcript.contains("Write b"));
        assert_eq!(project.slots("HEAD")[0]["token_usage"]["api_call_count"], 2);
    }
}

#[test]
fn a_killed_session_can_be_read() {
    let project = Project::enabled();
    let mut agent = project.agent();
    agent.prompt("This turn never ends").unwrap();
    agent.write("a", "A.\n").unwrap();
    let whole = expected(&project, &agent);
    append(agent.transcript_path(), r#"{"type":"assistant","message":{"cont"#);
    assert_eq!(stored(&project, &agent), whole);
    assert_eq!(project.json(&["status"])["sessions"][0]["in_turn"], true);
}

#[test]
fn a_rewritten_transcript_starts_a_generation_and_keeps_its_prompts() {
    let project = Project::enabled();
    let mut agent = project.agent();
    write_in_a_turn(&mut agent, "early", "Made before the compaction.\n");
    agent.hook("PreCompact", json!({"trigger": "manual"})).unwrap();
    project.ok(&["sessions"]);
    // The new file starts with the last reply of the old one.
    let old = fs::read_to_string(agent.transcript_path()).unwrap();
    fs::write(agent.transcript_path(), format!("{}\n", old.lines().last().unwrap())).unwrap();
    write_in_a_turn(&mut agent, "late", "Made after the compaction.\n");
    project.commit_all("Both");

    assert_eq!(project.json(&["sessions"])[0]["generation"], 2);
    assert_eq!(stored(&project, &agent), expected(&project, &agent));
    assert_eq!(project.slots("HEAD")[0]["prompts"], json!(["Write early", "Write late"]));
    for usage in [&project.slots("HEAD")[0], &project.json(&["sessions"])[0]]
        .map(|each| &each["token_usage"])
    {
        assert_eq!(usage["api_call_count"], 4);
    }
    assert!(project.everything_kept().contains("Made before the compaction."));
    assert!(project.ok(&["show"]).contains("> Write early"));
}

#[test]
fn damage_in_a_transcript_is_kept_and_read_around() {
    let project = Project::enabled();
    let mut agent = project.agent();
    write_in_a_turn(&mut agent, "a", "A.\n");
    let half = r#"{"type":"user","uuid":"u1","message":{"role":"user","content":"half \ud83d"}}"#;
    append(agent.transcript_path(), format!("\0\0\0\n{half}\n{{\"type\":\"user\",\"mess"));
    write_in_a_turn(&mut agent, "b", "B.\n");

    assert_eq!(stored(&project, &agent), expected(&project, &agent));
    let read = project.json(&["transcript", agent.session_id(), "--all"]);
    let texts = strings(&read["messages"], "text");
    assert!(
        texts.contains(&"half \u{fffd}".into()) && texts.contains(&"Write b".into()),
        "{texts:?}"
    );
    let lines: Vec<_> =
        read["findings"].as_array().unwrap().iter().map(|each| &each["line"]).collect();
    assert!(lines.contains(&&json!(5)) && lines.contains(&&json!(7)), "{lines:?}");
}

#[test]
fn a_session_before_the_first_commit_follows_it_into_its_lane() {
    let project = Project(Sandbox::new().init_repo("home/project"));
    project.ok(&["enable"]);
    let mut agent = project.agent();
    write_in_a_turn(&mut agent, "a", "The very first file.\n");
    agent.exit().unwrap();
    project.ok(&["sessions"]);
    fs::remove_file(agent.transcript_path()).unwrap();
    let root = project.commit_all("Root");

    assert_eq!(project.slots("HEAD")[0]["prompts"], json!(["Write a"]));
    assert!(project.json(&["sessions"])[0]["path"].as_str().unwrap().contains(&root));
}

#[test]
fn a_second_clone_sees_the_same_sessions() {
    let project = Project::enabled();
    let mut agent = project.agent();
    write_in_a_turn(&mut agent, "a", "A.\n");
    project.ok(&["sessions"]);
    project.git(&["clone", "--quiet", ".", "../second"]);
    let second = Project(project.sandbox().open_repo("home/second"));
    assert_eq!(strings(&second.json(&["sessions"]), "session_id"), [agent.session_id()]);
}

#[test]
fn staged_bytes_are_stored_even_if_their_job_and_their_clone_are_gone() {
    let project = Project::enabled();
    project.git(&["clone", "--quiet", ".", "../second"]);
    let second = Project(project.sandbox().open_repo("home/second"));
    second.ok(&["enable"]);
    let _workers = project.without_workers();
    let mut agent = project.agent();
    write_in_a_turn(&mut agent, "a", "A.\n");
    agent.exit().unwrap();
    assert_eq!(second.json(&["sessions"]), json!([]));

    second.shell("mv ../project ../gone; rm -r ../.claude");
    assert_eq!(strings(&second.json(&["sessions"]), "title"), ["Write a"]);
    second.shell("! ls ../.backtrail.noindex/transcripts/*/staging | grep raw");
}

#[test]
fn a_session_has_the_branch_of_its_last_turn_however_late_the_worker_runs() {
    let project = Project::enabled();
    let (held, mut agent) = (project.without_workers(), project.agent());
    agent.prompt("Start a branch").unwrap();
    agent.shell("git switch --quiet --create topic").unwrap();
    agent.finish("Done.").unwrap();
    project.git(&["switch", "--create", "later"]);
    drop(held);
    assert_eq!(project.json(&["sessions"])[0]["branch"], "topic");
}
