//! `sessions forget`.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::PermissionsExt as _;
use std::process::Stdio;
use std::thread;

use backtrail_player::Player;
use backtrail_testkit::run;
use serde_json::{Value, json};

use crate::corpus::{home, opt_in};
use crate::harness::{Project, files_below, strings, write_in_a_turn};

/// Is in all that the forgotten session says, and in no file that it writes.
const MARKER: &str = "quokka";

/// Searches every stored byte, git's objects inflated, and names the places that have `text`.
fn places_with(project: &Project, text: &str) -> BTreeSet<String> {
    let _workers = project.without_workers();
    let holds = |bytes: &[u8]| String::from_utf8_lossy(bytes).contains(text);
    let mut places = BTreeSet::new();
    for store in ["steps.git", "checkpoints.git"] {
        let dir = format!("--git-dir=.git/backtrail/{store}");
        let objects = project.try_git(&[&dir, "cat-file", "--batch-all-objects", "--batch"]);
        places.extend(holds(&objects.success().raw_stdout).then(|| format!("{store} objects")));
    }
    for dir in [home(project), project.state(""), project.path(".backtrail")] {
        for file in files_below(&dir) {
            let folder = file.parent().unwrap().file_name().unwrap().to_str().unwrap();
            let is_hidden_from_git = folder == "pack" && !file.with_extension("idx").exists();
            if is_hidden_from_git || holds(&fs::read(&file).unwrap_or_default()) {
                places.insert(if folder.starts_with("claude") { "records" } else { folder }.into());
            }
        }
    }
    places
}

#[track_caller]
fn assert_gone(project: &Project) {
    assert_eq!(places_with(project, MARKER), BTreeSet::new());
    assert_eq!(project.json(&["doctor"]), json!({"problems": []}));
}

fn private_turn(agent: &mut Player, path: &str) {
    agent.prompt(&format!("Tell the {MARKER} about {path}")).unwrap();
    agent.write(path, &format!("The content of {path}.\n")).unwrap();
    agent.shell(&format!("true {MARKER}")).unwrap();
    agent.finish(&format!("The {MARKER} knows.")).unwrap();
}

fn forget(project: &Project, agent: &Player) -> Value {
    project.json(&["sessions", "forget", &agent.session_id()[..8], "--yes"])
}

/// A commit of the private session alone, and one that it shares with another.
fn two_sessions(project: &Project) -> (Player, Player) {
    let (mut private, mut other) = (project.agent(), project.agent());
    private.prompt(&format!("Ask the {MARKER}")).unwrap();
    private.subagent(&format!("Find the {MARKER}"), |sub| sub.write("a", "The first.\n")).unwrap();
    fs::write(private.side_file("tool-results/out.txt").unwrap(), MARKER).unwrap();
    private.shell("git add a && git commit -qm Alone").unwrap();
    private.finish(MARKER).unwrap();
    private_turn(&mut private, "b");
    write_in_a_turn(&mut other, "c", "Another's work.\n");
    project.commit_all("Shared");
    project.ok(&["status"]);
    (private, other)
}

#[test]
fn no_stored_byte_is_left_and_all_else_survives() {
    let project = Project::enabled();
    let (mut private, other) = two_sessions(&project);
    // A second generation in a second lane, a quarantined line, an undo, and a staged end.
    opt_in(&project);
    project.write(".backtrail.toml", "[[rules]]\nid = 'capitals'\nregex = '[A-Z]{8}'\n");
    private.say(&format!("{MARKER} TOPSECRET")).unwrap();
    project.ok(&["status"]);
    fs::write(private.transcript_path(), "").unwrap();
    private_turn(&mut private, "d");
    project.ok(&["undo", "--yes"]);
    project.ok(&["status"]);
    let (log, steps) = (project.json(&["log"]), strings(&project.json(&["steps"]), "id"));
    let others_slot = project.ok(&["transcript", other.session_id(), "--raw"]);
    let checkpoints = project.json(&["checkpoints"]);
    private.say(MARKER).unwrap();
    project.losing_jobs(|| drop(private.hook("PreCompact", json!({"trigger": "auto"})).unwrap()));
    let expected = "checkpoints.git objects, index, lines, live, quarantine, records, staging, state, steps.git objects";
    assert_eq!(Vec::from_iter(places_with(&project, MARKER)).join(", "), expected);

    let gone = forget(&project, &private);
    assert_eq!(files_below(&project.state("checkpoints.git/stream-cache")).len(), 0);
    assert_gone(&project);
    assert_eq!((&gone["generations"], &gone["raw_files"]), (&json!(3), &json!(2)));
    assert_eq!(gone["checkpoints"].as_array().unwrap().len(), 2);
    assert_eq!(gone["remaining"]["agent_file"], json!(private.transcript_path()));
    assert!(fs::read_to_string(private.transcript_path()).unwrap().contains(MARKER));
    for listing in ["steps", "checkpoints", "sessions"] {
        assert!(!project.ok(&[listing, "--json"]).contains(private.session_id()), "{listing}");
    }

    assert_eq!((project.json(&["log"]), strings(&project.json(&["steps"]), "id")), (log, steps));
    for key in ["checkpoint_id", "created_at"] {
        assert_eq!(strings(&project.json(&["checkpoints"]), key), strings(&checkpoints, key));
    }
    assert_eq!(project.ok(&["transcript", "HEAD", "--slot=0", "--raw"]), others_slot);
    let blamed = |path| project.json(&["blame", path])[0].clone();
    assert_eq!((&blamed("b")["author"], &blamed("b")["prompt"]), (&json!("agent"), &Value::Null));
    assert_eq!(blamed("c")["prompt"], "Write c");
    for args in [&["why", "a:1"][..], &["show", "HEAD~"], &["review", "HEAD~2.."], &["gc"]] {
        project.ok(args);
    }
    assert!(project.ok(&["log"]).contains("a forgotten session"));
    for name in ["HEAD~", private.session_id()] {
        assert!(project.run(&["transcript", name]).stderr.contains("forgotten"));
    }
}

#[test]
fn what_could_be_undone_or_redone_still_can() {
    let project = Project::enabled();
    let mut agent = project.agent();
    for path in ["a", "b", "c"] {
        private_turn(&mut agent, path);
    }
    for command in ["undo", "undo", "redo"] {
        project.ok(&[command, "--yes"]);
    }
    forget(&project, &agent);
    assert_gone(&project);

    assert_eq!(project.json(&["undo", "--dry-run"])["deleted"], json!(["b"]));
    assert_eq!(project.json(&["redo", "--yes"])["written"], json!(["c"]));
    assert_eq!(project.run(&["redo", "--yes"]).code, Some(1));
    let first = strings(&project.json(&["steps"]), "id").pop().unwrap();
    assert_eq!(project.json(&["rewind", &first, "--yes"])["deleted"], json!(["a", "b", "c"]));
}

#[test]
fn it_asks_first_and_needs_a_known_session() {
    let project = Project::enabled();
    let mut agent = project.agent();
    private_turn(&mut agent, "a");
    project.ok(&["status"]);
    let before = places_with(&project, MARKER);

    let id = agent.session_id();
    insta::assert_snapshot!(project.run(&["sessions", "forget", id]).to_string().replace(id, "ID"), @r#"
    --- stderr ---
    This forgets session ID ("Tell the quokka about a"): 1 transcript, 0 unredacted files, and its words in 3 steps and 0 checkpoints.
    Error: Nothing was changed, since there is no terminal to ask on.
    Hint: Add `--yes` to go ahead.
    [exit 1]
    "#);
    for name in ["", &id[..2], "unknown", "../x"] {
        let output = project.run(&["sessions", "forget", name, "--yes"]);
        assert!(
            output.code == Some(1) && output.stderr.contains("There is no session"),
            "{output}"
        );
    }
    assert_eq!(places_with(&project, MARKER), before);
}

#[test]
fn a_session_that_goes_on_keeps_its_steps_and_commits_but_no_words() {
    let project = Project::enabled();
    let mut agent = project.agent();
    agent.prompt(MARKER).unwrap();
    agent.write("a", "The first.\n").unwrap();
    forget(&project, &agent);
    agent.shell(&format!("git add a && git commit -qm First # {MARKER}")).unwrap();
    agent.finish(MARKER).unwrap();
    private_turn(&mut agent, "b");
    assert_gone(&project);
    agent.exit().unwrap();
    assert!(agent.start().unwrap().contains("This session was forgotten"));

    assert_gone(&project);
    assert_eq!(project.json(&["log"])[0]["missing"], json!([]));
    assert_eq!(project.json(&["blame", "a"])[0]["author"], "agent");
    assert_eq!(project.json(&["undo", "--yes"])["deleted"], json!(["b"]));
}

#[test]
fn it_waits_for_the_worker_and_queued_jobs_bring_nothing_back() {
    let project = Project::enabled();
    let worker = project.without_workers();
    let (mut private, mut other) = (project.agent(), project.agent());
    private_turn(&mut private, "a");
    write_in_a_turn(&mut other, "b", "Another's work.\n");
    project.commit_all("Shared");
    private.exit().unwrap();

    let mut command = project.command(&["sessions", "forget", private.session_id(), "--yes"]);
    let mut forgetting = command.stdout(Stdio::null()).spawn().unwrap();
    project.ok(&["save"]);
    assert!(forgetting.try_wait().unwrap().is_none() && !home(&project).join("forgotten").exists());
    drop(worker);
    assert!(forgetting.wait().unwrap().success());
    assert_eq!(project.linked("HEAD"), [other.session_id()]);
    assert_gone(&project);
}

#[test]
fn hooks_and_workers_may_run_all_the_while() {
    let project = Project::enabled();
    let (mut private, mut other) = two_sessions(&project);
    let id = private.session_id().to_owned();
    thread::scope(|scope| {
        scope.spawn(|| {
            for round in 0..3 {
                private_turn(&mut private, &format!("private-{round}"));
                write_in_a_turn(
                    &mut other,
                    &format!("other-{round}"),
                    &format!("Round {round}.\n"),
                );
                project.commit_all("More");
            }
        });
        project.ok(&["sessions", "forget", &id, "--yes"]);
    });
    assert_eq!(project.linked("HEAD"), [other.session_id()]);
    assert_gone(&project);
    let steps = project.json(&["steps", "--session", other.session_id()]);
    assert_eq!(steps.as_array().unwrap().len(), 8);
}

#[test]
fn a_run_that_is_killed_is_reported_and_finished_by_the_next() {
    for subcommand in ["--batch-all-objects", "pack-objects", "--topo-order", "repack", "prune"] {
        let project = Project::enabled();
        let (private, other) = two_sessions(&project);
        let git = project.sandbox().path("bin/git");
        let script = format!(
            "#!/bin/sh\ncase \" $* \" in *' {subcommand} '*) kill -9 $PPID; exit;; esac\nexec '{}' \"$@\"\n",
            git.display()
        );
        project.write("../../fatal/git", script);
        let fatal = project.sandbox().path("fatal");
        fs::set_permissions(fatal.join("git"), fs::Permissions::from_mode(0o755)).unwrap();
        let mut command = project.command(&["sessions", "forget", private.session_id(), "--yes"]);
        assert_eq!(run(command.env("PATH", fatal)).code, None, "{subcommand}");

        assert_eq!(project.problem_codes(), ["forget-interrupted"], "{subcommand}");
        let gone = forget(&project, &private);
        assert_eq!(gone["remaining"]["agent_file"], json!(private.transcript_path()));
        assert_gone(&project);
        assert_eq!(project.linked("HEAD"), [other.session_id()]);
    }
}

#[test]
fn stores_that_git_has_tidied_and_leftovers_of_crashes_are_cleaned_too() {
    let project = Project::enabled();
    let (private, _) = two_sessions(&project);
    let workers = project.without_workers();
    project.shell(
        "cd .git/backtrail
         for file in live/*.json lines/[0-9a-f]*.json; do cp $file ${file%json}damaged; done
         grep -lr quokka live | head -1 | xargs -I% cp % live/.backtrail-tmp-x
         for store in steps.git checkpoints.git; do
             git --git-dir=$store pack-refs --all
             mkdir old; mv $store/objects/pack/* old
             for pack in old/*.pack; do git --git-dir=$store unpack-objects -q <$pack; done
             mv old/*.pack $store/objects/pack; rm -r old
         done
         rm steps.git/state/ledger.json",
    );
    drop(workers);
    forget(&project, &private);
    assert_gone(&project);
}

#[test]
fn the_plan_counts_what_the_result_does_and_the_result_has_the_whole_id() {
    let project = Project::enabled();
    let (mut private, mut other) = (project.agent(), project.agent());
    write_in_a_turn(&mut other, "a", "Another's work.\n");
    project.ok(&["undo", "--yes"]);
    private_turn(&mut private, "b");
    project.ok(&["undo", "--yes"]);
    project.ok(&["redo", "--yes"]);

    let id = private.session_id();
    let plan = project.run(&["sessions", "forget", &id[..8]]).stderr;
    let result = project.ok(&["sessions", "forget", &id[..8], "--yes"]);
    assert!(plan.contains("in 5 steps") && result.contains("in 5 steps"), "{plan}{result}");
    assert!(result.contains(&format!("`backtrail purge {id}`")), "{result}");
}
