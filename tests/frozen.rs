//! Opens the frozen sample `v1` whole. No later version may change what is expected here.

use std::fs;

use backtrail_testkit::{S3Server, Sandbox};
use serde_json::{Value, json};

use crate::frozen_archive::Archive;
use crate::frozen_sample::{HOME, Sample, clone_in, serve};
use crate::harness::{Project, files_below, strings, wait_until, write_in_a_turn};
use crate::scene::blame;
use crate::summarize::summary;

/// The commit whose checkpoint was complete, shared and purged of a value.
const TEA: &str = "HEAD~4";

fn thawed(name: &str) -> Project {
    clone_in(&Sample::v1().thaw(), name)
}

fn authors(project: &Project, file: &str) -> Value {
    blame(project, file).iter().map(|line| json!([line["author"], line["prompt"]])).collect()
}

fn session(project: &Project, title: &str) -> String {
    let sessions = project.json(&["sessions", "list"]);
    let found = sessions.as_array().unwrap().iter().find(|session| session["title"] == title);
    found.unwrap()["session_id"].as_str().unwrap().into()
}

fn step(project: &Project, kind: &str, prompt: &str) -> String {
    let steps = project.json(&["steps"]);
    let is_it = |step: &&Value| step["kind"] == kind && step["prompt"] == prompt;
    steps.as_array().unwrap().iter().find(is_it).unwrap()["id"].as_str().unwrap().into()
}

fn frozen_text(part: &Archive, folder: &str, holding: &str) -> String {
    let texts = part.files().filter(|(path, _)| path.contains(folder));
    let mut texts = texts.map(|(_, content)| String::from_utf8_lossy(content).into_owned());
    texts.find(|text| text.contains(holding)).unwrap()
}

#[track_caller]
fn assert_whole(project: &Project) {
    project.ok(&["doctor"]);
    let files = files_below(&project.sandbox().home());
    let set_aside = files.iter().find(|path| path.extension().is_some_and(|end| end == "damaged"));
    assert_eq!(set_aside, None);
}

/// Checks the first checkpoint, in a clone that has it from anywhere.
#[track_caller]
fn assert_tea(project: &Project, commit: &str) {
    let shown = &project.json(&["show", commit])["checkpoints"][0];
    let slot = &shown["sessions"][0];
    assert_eq!(slot["prompts"], json!(["Price the tea"]));
    assert_eq!(
        (&slot["kind"], &slot["summary"]["intent"]),
        (&json!("agent_review"), &json!("Add a."))
    );
    assert_eq!(slot["token_usage"]["subagent_tokens"]["input_tokens"], 200);
    assert_eq!(shown["tasks"][0]["files"], json!(["prices"]));
    let transcript = project.ok(&["transcript", commit]);
    assert!(transcript.contains("Tea is 3. The door code is REDACTED."), "{transcript}");
    let by_agent = json!(["agent", "Price the tea"]);
    assert_eq!(authors(project, "prices"), json!([by_agent, by_agent, ["human", null]]));
}

#[test]
fn the_recorded_past_reads_as_it_was_written() {
    let project = thawed("project");
    assert_tea(&project, TEA);
    let id = session(&project, "Price the tea");
    let record = frozen_text(&Sample::v1().part("home"), &id, "The door code");
    assert_eq!(project.ok(&["transcript", &id, "--raw"]), record);
    assert_eq!(project.ok(&["transcript", TEA, "--raw"]), record);
    assert_eq!(strings(&project.json(&["search", "kettle"]), "session_id")[0], id);
    assert!(project.ok(&["sessions"]).contains("[review] Price the tea"));
    assert_eq!(authors(&project, "hours"), json!([["agent", "Write hours"]]));
    assert_eq!(project.ok(&["config", "get", "steps.keep_days"]), "36500\n");
}

#[test]
fn a_step_gives_back_its_bytes_and_an_undo_can_be_redone() {
    let project = thawed("project");
    project.shell("git reset -q --hard; rm -f logo.bin prices");
    project.ok(&["rewind", &step(&project, "turn", "Price the tea"), "--yes", "--force"]);
    assert_eq!(fs::read(project.path("logo.bin")).unwrap(), b"\0\xff\r\n");
    assert_eq!([project.read("prices"), project.read("README")], ["tea 3\npot 9\n", "A shop.\n"]);
    assert!(!project.path("menu").exists());

    let project = thawed("project");
    project.ok(&["redo", "--yes", "--force"]);
    assert_eq!(project.read("README"), "A mistake.\n");
}

#[test]
fn the_pending_work_gets_done() {
    let clone = Sample::v1().part("clone");
    for job in ["seed", "observe", "capture", "checkpoint", "publish", "rewrite"] {
        frozen_text(&clone, "/queue/", &format!(r#""job":"{job}""#));
    }
    let project = thawed("project");
    assert_eq!(project.problem_codes(), ["redaction-refused"]);
    for (commit, prompt) in [("HEAD~1", "Write menu"), ("HEAD", "Write staff and notes")] {
        assert_eq!(project.slots(commit)[0]["prompts"], json!([prompt]));
        assert!(project.ok(&["log", "-n", "2"]).contains(&format!("> {prompt}")));
    }
    assert_eq!(authors(&project, "menu"), json!([["agent", "Write menu"]]));
    for file in ["staff", "notes"] {
        assert_eq!(authors(&project, file), json!([["agent", "Write staff and notes"]]));
    }
    let titles = strings(&project.json(&["sessions", "list"]), "title");
    assert_eq!(titles.len(), 3, "{titles:?}");
    let staged = frozen_text(&Sample::v1().part("home"), "/staging/", "It is boiling.");
    let stored = project.ok(&["transcript", &session(&project, "Is the samovar hot?"), "--raw"]);
    assert_eq!(stored, staged);

    let remote = ["--git-dir=../remote.git", "ls-tree", "-r", "refs/backtrail/checkpoints/v1"];
    wait_until(|| {
        project.ok(&["hook", "worker"]);
        project.git(&remote).matches("/0/full.jsonl").count() == 4
            && summary(&project, "HEAD~2")["outcome"] == "Added."
    });
    assert_eq!(files_below(&project.state("queue")), [] as [std::path::PathBuf; 0]);
    project.ok(&["doctor", "--fix"]);
    assert_whole(&project);
}

#[test]
fn a_commit_whose_job_has_waited_for_years_gets_its_checkpoint() {
    let project = thawed("project");
    project.shell("cd .git/backtrail; sed -i s/2027-01-02T/2020-01-02T/g queue/* reservations/*");
    assert_eq!(project.slots("HEAD")[0]["prompts"], json!(["Write staff and notes"]));
}

#[test]
fn what_was_purged_forgotten_or_quarantined_stays_so() {
    let project = thawed("project");
    project.ok(&["status"]);
    let unredacted = project.json(&["sessions", "staged"]);
    assert_eq!(strings(&unredacted, "state"), ["quarantined"]);
    assert!(
        fs::read_to_string(&strings(&unredacted, "path")[0]).unwrap().contains("It is QUARTERS.")
    );

    let mut agent = project.agent();
    write_in_a_turn(&mut agent, "code", "It is plum walrus tango.\n");
    let stored = project.ok(&["transcript", agent.session_id(), "--raw"]);
    assert!(stored.contains("It is REDACTED.") && !stored.contains("walrus"), "{stored}");

    let marks = files_below(&project.sandbox().path(HOME).join("forgotten"));
    assert_eq!(marks.len(), 2);
    for mark in marks {
        let id = mark.file_stem().unwrap().to_str().unwrap();
        let again = fs::read_to_string(agent.transcript_path()).unwrap();
        let path = project.sandbox().path(format!("{id}.jsonl"));
        fs::write(&path, again.replace(agent.session_id(), id)).unwrap();
        project.run(&["import", path.to_str().unwrap()]);
        assert!(!project.ok(&["sessions", "--json"]).contains(id));
    }
}

#[test]
fn what_was_interrupted_is_finished() {
    let project = thawed("interrupted");
    assert_eq!(project.problem_codes(), ["rewind-interrupted", "forget-interrupted"]);
    project.ok(&["rewind", "--continue", "--yes"]);
    assert_eq!(fs::read(project.path("large")).unwrap(), [0; 40000]);
    let marker = fs::read(&files_below(&project.state("forgetting"))[0]).unwrap();
    let marker: Value = serde_json::from_slice(&marker).unwrap();
    project.ok(&["sessions", "forget", marker["session_id"].as_str().unwrap(), "--yes"]);
    let entire = project.git(&["ls-tree", "-r", "--name-only", "entire/checkpoints/v1"]);
    assert!(entire.contains("/0/full.jsonl"), "{entire}");
    assert_whole(&project);
}

#[test]
fn the_users_switches_hold_and_can_be_taken_back() {
    let sandbox = Sample::v1().thaw();
    let young = clone_in(&sandbox, "young");
    let listed = young.run(&["sessions"]).success();
    assert!(listed.stderr.contains("Moved 3 files") && listed.stdout.contains("Begin"), "{listed}");
    assert_whole(&young);
    let declined = clone_in(&sandbox, "declined");
    write_in_a_turn(&mut declined.agent(), "a", "A.\n");
    assert_eq!(declined.json(&["steps"]), json!([]));

    let project = clone_in(&sandbox, "project");
    project.ok(&["disable"]);
    project.ok(&["disable", "--global"]);
    assert_eq!(project.read("../.claude/settings.json"), "{ \"theme\": \"dark\" }\n");
    assert!(!project.path(".claude").exists() && !project.path(".git/hooks/post-commit").exists());
}

/// A clone of the sample's remote, for a user who has nothing else.
fn colleague(sandbox: &Sandbox) -> Project {
    Sample::v1().part("remote").unpack(sandbox.root());
    sandbox.shell(&sandbox.home(), "git clone -q remote.git colleague").success();
    clone_in(sandbox, "colleague")
}

#[test]
fn a_colleague_reads_what_the_remote_has() {
    let project = colleague(&Sandbox::new());
    project.ok(&["fetch", "origin"]);
    assert_tea(&project, TEA);
    assert_eq!(files_below(&project.state("purges")).len(), 1);
    assert_whole(&project);
}

#[test]
#[ignore = "needs .ci/install-s3"]
fn a_colleague_reads_and_writes_the_s3_bucket() {
    let server = S3Server::start();
    let project = colleague(&serve(&server, &Sample::v1().part("bucket"), Sandbox::new()));
    project.ok(&["fetch", &server.url("team")]);
    assert_tea(&project, TEA);
    assert_whole(&project);
    project.ok(&["enable"]);
    write_in_a_turn(&mut project.agent(), "a", "A.\n");
    project.commit_all("More");
    project.ok(&["push", &server.url("team"), "--all"]);
    assert_eq!(server.keys("team/checkpoints/").len(), 2);
}

#[test]
fn a_sample_holds_no_secret() {
    let redactor = backtrail_redact::Redactor::builder().build();
    for sample in Sample::all() {
        for (path, content) in sample.files().files().filter(|(path, _)| path.ends_with(".jsonl")) {
            let text = str::from_utf8(content).unwrap();
            assert_eq!(redactor.text(text).unwrap().as_str(), text, "{path}");
        }
    }
}
