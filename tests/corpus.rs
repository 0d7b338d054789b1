//! Where the corpus is, and what the user is told about that.

use std::fs;
use std::os::unix::fs::PermissionsExt as _;
use std::path::PathBuf;

use backtrail_testkit::{Output, Sandbox, run_with_input};
use serde_json::json;

use crate::harness::{BACKTRAIL, Project, files_below, strings, write_in_a_turn};

pub(crate) fn home(project: &Project) -> PathBuf {
    project.sandbox().home().join(".backtrail.noindex")
}

/// Lists the work tree, and returns the list.
pub(crate) fn opt_in(project: &Project) -> PathBuf {
    let list = home(project).join("local-transcript-roots");
    fs::write(&list, format!("{}\n", project.root().display())).unwrap();
    fs::set_permissions(&list, fs::Permissions::from_mode(0o600)).unwrap();
    list
}

/// Starts a session by hand, since the player does not show a hook's standard error.
pub(crate) fn start_session(project: &Project) -> Output {
    let payload =
        json!({"hook_event_name": "SessionStart", "session_id": "s", "source": "startup"});
    let mut hook = project.command(&["hook", "claude-code"]);
    run_with_input(&mut hook, payload.to_string().as_bytes()).success()
}

#[test]
fn the_first_hook_creates_the_home_and_the_next_session_hears_nothing() {
    let project = Project::enabled();
    fs::remove_dir_all(home(&project)).unwrap();
    let mut agent = project.agent();
    write_in_a_turn(&mut agent, "a", "A.\n");
    agent.exit().unwrap();

    assert_eq!(start_session(&project).to_string(), "");
    assert_eq!(strings(&project.json(&["sessions"]), "session_id"), [agent.session_id()]);
    assert_eq!(project.json(&["sessions", "staged"]), json!([]));
    let mode = |path: &std::path::Path| path.metadata().unwrap().permissions().mode() & 0o777;
    for file in files_below(&home(&project)) {
        assert_eq!(mode(&file), 0o600, "{file:?}");
        let mut dirs = file.ancestors().skip(1).take_while(|dir| dir.starts_with(home(&project)));
        assert!(dirs.all(|dir| mode(dir) == 0o700), "{file:?}");
    }
}

#[test]
fn every_command_and_agent_hook_says_that_an_override_is_ignored() {
    let project = Project::plain_in(&Sandbox::new().with_var("BACKTRAIL_HOME", "store"));
    let note = "Ignoring BACKTRAIL_HOME=store: it is not an absolute path.\n";
    for command in ["enable", "status", "sessions", "log", "save", "steps", "doctor", "gc"] {
        assert_eq!(project.run(&[command]).success().stderr.matches(note).count(), 1, "{command}");
    }
    assert_eq!(start_session(&project).stderr, format!("Backtrail: {note}"));
    // Git's hooks do not open the corpus, and what they print for an agent reaches the model.
    assert_eq!(project.agent().shell("git commit -qm x --allow-empty").unwrap().stderr, b"");
    assert_eq!(project.json(&["status"])["corpus"]["home"], json!(home(&project)));
}

#[test]
fn status_shows_an_override() {
    let sandbox = Sandbox::new();
    let project = Project::plain_in(&sandbox.clone().with_var("BACKTRAIL_HOME", sandbox.path("o")));
    assert!(project.screen(&["status"]).contains("0, in $SANDBOX/o (set by BACKTRAIL_HOME)"));
    assert_eq!(project.json(&["status"])["corpus"]["override"], true);
}

#[test]
fn outside_a_repository_a_command_fails_and_a_hook_says_so() {
    let project = Project(Sandbox::new().open_repo("home"));
    assert_eq!(project.run(&["sessions", "staged"]).code, Some(1));
    insta::assert_snapshot!(start_session(&project), @r"
    --- stderr ---
    Backtrail: Nothing is recorded, since this is not a git repository.
    ");
}

#[test]
fn a_move_that_the_worker_made_is_reported_once() {
    for by_command in [true, false] {
        let project = Project(Sandbox::new().init_repo("home/project"));
        project.ok(&["enable"]);
        let mut agent = project.agent();
        project.losing_jobs(|| {
            write_in_a_turn(&mut agent, "a", "A.\n");
            agent.exit().unwrap();
        });
        let provisional = "Transcripts are kept under pending-";
        assert!(project.run(&["sessions"]).stderr.starts_with(provisional));
        assert!(start_session(&project).stderr.contains(provisional));

        // With no hook, the only worker is the one that this waits for.
        project.git(&["-c", "core.hooksPath=/dev/null", "commit", "--allow-empty", "-mRoot"]);
        let root = project.git(&["rev-parse", "HEAD"]);
        project.shell(&format!("'{BACKTRAIL}' hook worker"));
        let hear = || match by_command {
            true => project.run(&["steps"]).success().stderr,
            false => start_session(&project).stdout,
        };
        let news = hear();
        assert!(news.contains("Moved 3 files from ") && news.contains(&root), "{news}");
        assert_eq!(hear(), "");
    }
}

#[test]
fn a_listed_checkout_keeps_its_lane_out_of_git_and_steps_until_the_list_is_unsafe() {
    let project = Project::enabled();
    project.ok(&["config", "set", "steps.include_ignored", r#"[".backtrail/**", "*.jsonl"]"#]);
    let before = project.json(&["save"])["id"].as_str().unwrap().to_owned();
    let list = opt_in(&project);
    let workers = project.without_workers();
    let mut agent = project.agent();
    write_in_a_turn(&mut agent, "README", "A project.\n");
    agent.exit().unwrap();
    let staged = strings(&project.json(&["sessions", "staged"]), "path");
    assert!(staged[0].starts_with(project.path(".backtrail/local/transcripts").to_str().unwrap()));
    drop(workers);

    assert_eq!(strings(&project.json(&["sessions"]), "session_id"), [agent.session_id()]);
    assert_eq!(project.git(&["status", "--porcelain", "-uall"]), "");
    assert_eq!(project.json(&["save"])["files"], json!([]));
    project.ok(&["rewind", &before, "--yes"]);
    assert!(project.ok(&["status"]).contains("1, in this checkout's .backtrail/local/transcripts"));
    assert_eq!(project.json(&["status"])["corpus"]["pulled_in"], true);
    drop(project.without_workers());
    let inside = files_below(&project.path(".backtrail"));

    fs::set_permissions(&list, fs::Permissions::from_mode(0o660)).unwrap();
    insta::assert_snapshot!(project.screen(&["sessions", "--json"]), @r"
    []
    --- stderr ---
    Ignoring ~/.backtrail.noindex/local-transcript-roots: others can write to it. Transcripts are kept in ~/.backtrail.noindex/transcripts/######################################## instead.
    ");
    project.shell("cd ../.backtrail.noindex; mv local-* real; chmod 600 real; ln -s real local-transcript-roots");
    assert!(start_session(&project).stderr.contains("local-transcript-roots: it is a link"));
    write_in_a_turn(&mut project.agent(), "b", "B.\n");
    assert!(strings(&project.json(&["sessions"]), "path")[0].contains(".backtrail.noindex"));
    assert_eq!(files_below(&project.path(".backtrail")), inside);
}
