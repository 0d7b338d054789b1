//! `sessions staged`, `drain` and `discard`.

use std::fs;
use std::path::PathBuf;

use backtrail_player::Player;
use serde_json::{Value, json};

use crate::corpus::start_session;
use crate::harness::{Project, strings};

/// Plays a session of which all stays staged, as if its jobs had been lost.
fn stage(project: &Project, prompt: &str) -> Player {
    let mut agent = project.agent();
    project.losing_jobs(|| {
        agent.prompt(prompt).unwrap();
        agent.finish("Done.").unwrap();
        agent.exit().unwrap();
    });
    fs::remove_file(agent.transcript_path()).unwrap();
    agent
}

fn only_file(project: &Project) -> Value {
    let files = project.json(&["sessions", "staged"]);
    assert_eq!(files.as_array().unwrap().len(), 1, "{files}");
    files[0].clone()
}

fn sidecar(file: &Value) -> PathBuf {
    PathBuf::from(file["path"].as_str().unwrap()).with_extension("stage.json")
}

fn failing_drain(project: &Project) -> Value {
    let output = project.run(&["sessions", "drain", "--json"]);
    assert_eq!(output.code, Some(1), "{output}");
    serde_json::from_str(&output.stdout).unwrap()
}

#[test]
fn an_overdue_file_is_named_everywhere_until_it_is_drained() {
    let project = Project::enabled();
    let agent = stage(&project, "Hello");
    let file = only_file(&project);
    assert_eq!((&file["state"], &file["overdue"]), (&json!("staged"), &json!(false)));
    assert_eq!(file["size"], fs::metadata(file["path"].as_str().unwrap()).unwrap().len());
    assert_eq!(file["session_id"], agent.session_id());

    let text = fs::read_to_string(sidecar(&file)).unwrap();
    let text = text.replace(file["since"].as_str().unwrap(), "2020-01-01T00:00:00Z");
    fs::write(sidecar(&file), text).unwrap();
    let (name, greeting) = (file["name"].as_str().unwrap(), start_session(&project));
    for said in [greeting.stdout, greeting.stderr, project.run(&["save"]).stderr] {
        assert!(said.contains("over a week") && said.contains(name), "{said}");
    }
    assert!(project.ok(&["sessions", "staged"]).starts_with(&format!("{name}  overdue")));

    assert_eq!(project.ok(&["sessions", "drain"]), "Drained 1 staged file.\n");
    let again = project.run(&["sessions", "drain"]).success();
    assert!(again.stdout.is_empty() && again.stderr.contains("Nothing is staged."), "{again}");
    assert_eq!(strings(&project.json(&["sessions"]), "title"), ["Hello"]);
}

#[test]
fn with_broken_rules_a_drain_fails_and_the_file_stays_staged() {
    let project = Project::enabled();
    project.write(".backtrail.toml", "[[rules]]\nid = 'ticket'\nregex = '('\n");
    stage(&project, "Hello");
    let reason = strings(&failing_drain(&project)["failed"], "reason").concat();
    assert!(reason.contains("cannot use the redaction rules"), "{reason}");
    assert_eq!(project.json(&["sessions"]), json!([]));
    assert_eq!(only_file(&project)["state"], "staged");
    assert!(project.problem_codes().contains(&"job-failed".to_owned()));

    project.write(".backtrail.toml", "[[rules]]\nid = 'ticket'\nregex = 'ticket-[0-9]+'\n");
    assert_eq!(strings(&project.json(&["sessions", "drain"])["stored"], "name").len(), 1);
    assert_eq!(project.problem_codes(), [""; 0]);
}

#[test]
fn discarding_a_file_that_cannot_be_stored_ends_its_problem() {
    let project = Project::enabled();
    project.write(".backtrail.toml", "[[rules]]\nid = 'ticket'\nregex = '('\n");
    stage(&project, "Hello");
    let has_failed = || project.problem_codes().contains(&"job-failed".to_owned());
    assert!(has_failed());
    project.ok(&["sessions", "discard", only_file(&project)["name"].as_str().unwrap(), "--yes"]);
    assert!(!has_failed());
}

#[test]
fn a_match_that_survives_is_quarantined_until_it_is_discarded() {
    let project = Project::enabled();
    project.write(".backtrail.toml", "[[rules]]\nid = 'capitals'\nregex = '[A-Z]{8}'\n");
    stage(&project, "It is TOPSECRET");
    let drained = failing_drain(&project);
    let file = only_file(&project);
    assert_eq!((&drained["quarantined"], &file["state"]), (&json!([file]), &json!("quarantined")));
    assert!(file["reason"].as_str().unwrap().contains("\"capitals\" still matches"));
    assert_eq!(project.problem_codes(), ["redaction-refused"]);

    let (name, path) = (file["name"].as_str().unwrap(), file["path"].as_str().unwrap());
    for args in [&[name][..], &[path, "--yes"], &[&format!("../quarantine/{name}"), "--yes"]] {
        assert_eq!(project.run(&[&["sessions", "discard"], args].concat()).code, Some(1));
    }
    assert!(fs::read_to_string(path).unwrap().contains("TOPSECRET"));
    assert_eq!(project.json(&["sessions", "discard", name, "--yes"])["discarded"], file);
    assert_eq!(fs::read_dir(PathBuf::from(path).parent().unwrap()).unwrap().count(), 0);
    assert!(!project.everything_kept().contains("TOPSECRET"));
}

#[test]
fn a_bad_sidecar_fails_the_drain_and_holds_up_no_other_file() {
    let project = Project::enabled();
    stage(&project, "First");
    let file = only_file(&project);
    fs::write(sidecar(&file), "{").unwrap();
    stage(&project, "Second");

    let name = file["name"].as_str().unwrap();
    assert_eq!(strings(&failing_drain(&project)["failed"], "name"), [name]);
    assert_eq!(strings(&project.json(&["sessions"]), "title"), ["Second"]);
    assert_eq!(project.problem_codes(), ["staging"]);
    project.ok(&["sessions", "discard", name, "--yes"]);
    assert!(!sidecar(&file).exists() && project.problem_codes().is_empty());
}

#[test]
fn another_clones_file_is_drained_with_that_clones_secrets() {
    let project = Project::enabled();
    project.git(&["clone", "--quiet", ".", "../second"]);
    let second = Project(project.sandbox().open_repo("home/second"));
    let secret = format!("w{}", backtrail_fs::random_hex::<10>());
    project.write(".env", format!("DB_PASSWORD={secret}\n"));
    stage(&project, &format!("Try {secret} now"));

    second.ok(&["sessions", "drain"]);
    assert_eq!(strings(&second.json(&["sessions"]), "title"), ["Try REDACTED now"]);
}

#[test]
fn all_gives_the_totals_of_every_lane() {
    let project = Project::enabled();
    stage(&project, "Hello");
    let (file, key) = (only_file(&project), project.git(&["rev-parse", "HEAD"]));
    let other = Project(project.sandbox().init_repo("home/other"));
    other.commit_all("Another root");

    assert_eq!(other.json(&["sessions", "staged"]), json!([]));
    let lanes = other.json(&["sessions", "staged", "--all"]);
    let (ours, others): (Vec<_>, Vec<_>) =
        lanes.as_array().unwrap().iter().partition(|lane| lane["key"] == key);
    assert_eq!(ours[0]["staged"], json!({"count": 1, "bytes": file["size"]}));
    assert_eq!((others.len(), &others[0]["staged"]), (1, &json!({"count": 0, "bytes": 0})));
}
