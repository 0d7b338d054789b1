//! What a teammate gets, and how two copies of a checkpoint meet.

use backtrail_checkpoint::record::Summary;
use backtrail_checkpoint::{
    BackfillSummary, BackfillTranscript, PersistentStore as _, Redacted, WriteRequest,
};
use backtrail_recorder::Recorder;

use super::{REF, Server};
use crate::harness::Project;

impl Project {
    fn send(&self, request: impl Into<WriteRequest>) {
        let recorder = Recorder::open(&self.sandbox().env(), self.root()).unwrap();
        recorder.checkpoints().write(&request.into()).unwrap();
    }

    fn set_transcript(&self, id: &str, session: &str, text: &str) {
        let mut request = BackfillTranscript::new(id.parse().unwrap(), session.parse().unwrap());
        request.transcript = Some(Redacted::assume_stored(text.to_owned()).into());
        self.send(request);
    }

    fn set_intent(&self, id: &str, session: &str, intent: &str) {
        let mut summary = Summary::default();
        summary.intent = Redacted::assume_stored(intent.to_owned());
        self.send(BackfillSummary::new(id.parse().unwrap(), session.parse().unwrap(), summary));
    }
}

#[test]
fn a_fresh_clone_says_what_to_run_and_then_reads_and_resumes_it_all() {
    let server = Server::new();
    let ann = server.member();
    let mut agent = ann.agent();
    let id = ann.commit_with(&mut agent, "a");
    ann.git_push(&[]);

    let bob = server.guest();
    let readers: [&[&str]; 7] = [
        &["log"],
        &["show"],
        &["blame", "a"],
        &["why", "a:1"],
        &["review", "HEAD~.."],
        &["transcript", "HEAD"],
        &["resume", "HEAD"],
    ];
    for args in readers.into_iter().chain([&["resume"][..], &["checkpoints"]]) {
        assert!(bob.screen(args).contains("`backtrail fetch`"), "{}", bob.screen(args));
    }
    assert_eq!(bob.json(&["log"])[0]["not_fetched"][0], *id);
    let before = bob.shell("git for-each-ref; git count-objects -v; ls .git/hooks").stdout;

    assert!(bob.ok(&["fetch"]).starts_with("Fetched 1 checkpoint from origin"));
    for args in &readers[..6] {
        assert!(bob.ok(args).contains("Write a"), "{}", bob.screen(args));
    }
    assert!(bob.ok(&["log"]).contains("from origin"));
    assert_eq!(bob.slots("HEAD")[0]["backtrail_origin"], "origin");
    assert_eq!(bob.json(&["resume"])["session_id"], agent.session_id());
    assert_eq!(bob.ok(&["transcript", "HEAD", "--raw"]), ann.ok(&["transcript", "HEAD", "--raw"]));
    assert_eq!(bob.shell("git for-each-ref; git count-objects -v; ls .git/hooks").stdout, before);
    assert!(bob.ok(&["fetch"]).starts_with("Fetched nothing new"));
    bob.ok(&["doctor"]);
}

#[test]
fn a_shallow_clone_shows_its_oldest_commit() {
    let server = Server::new();
    let ann = server.member();
    ann.work("a");
    ann.git_push(&[]);
    let bob = server.guest();
    bob.shell(
        "git fetch -q --depth=1; git reflog expire --expire=all --all; git gc -q --prune=now",
    );
    bob.ok(&["fetch"]);
    let shown = bob.run(&["show"]).success();
    assert!(shown.stdout.contains("Write a") && shown.stderr.is_empty(), "{shown}");
}

#[test]
fn a_checkpoint_that_nobody_has_shared_is_missing_once_it_has_been_looked_for() {
    let server = Server::new();
    let ann = server.recorder();
    ann.work("a");
    ann.git(&["push", "-q"]);
    let bob = server.guest();
    assert!(bob.ok(&["fetch"]).starts_with("There are no checkpoints at origin"));
    assert!(bob.ok(&["log"]).contains("is missing: origin did not have it just now"));
    assert_eq!(bob.json(&["log"])[0]["not_fetched"], serde_json::json!([]));
    assert!(Project::plain().run(&["fetch"]).stderr.contains("no remote to fetch from"));
}

#[test]
fn a_deletion_at_the_remote_removes_nothing_and_is_made_good() {
    let server = Server::new();
    let ann = server.member();
    let id = ann.work("a");
    ann.git_push(&[]);
    let bob = server.guest();
    bob.ok(&["fetch"]);

    server.tamper(&format!("git rm -rq {}; touch other", &id[..2]));
    bob.ok(&["fetch"]);
    server.git(&["update-ref", "-d", REF]);
    bob.ok(&["fetch"]);
    assert_eq!(bob.checkpoint_ids(), [&*id]);
    ann.ok(&["push"]);
    assert_eq!(server.checkpoints(), [id]);
}

#[test]
fn a_longer_conversation_replaces_a_slot_and_one_that_differs_gets_its_own() {
    let server = Server::new();
    let ann = server.member();
    let mut agent = ann.agent();
    let (id, session) = (ann.commit_with(&mut agent, "a"), agent.session_id());
    ann.git_push(&[]);
    let bob = server.guest();
    bob.ok(&["fetch"]);
    let start = ann.ok(&["transcript", "HEAD", "--raw"]);
    let transcripts = |of: &Project| {
        let read = |slot: usize| of.ok(&["transcript", &id, "--raw", "--slot", &slot.to_string()]);
        super::sorted((0..of.slots("HEAD").len()).map(read).map(|text| text.replace(&start, "")))
    };
    let exchange = || {
        for (project, verb) in [(&ann, "push"), (&bob, "push"), (&ann, "fetch"), (&bob, "fetch")] {
            project.ok(&[verb, "origin"]);
        }
        assert_eq!(transcripts(&ann), transcripts(&bob));
        transcripts(&ann)
    };

    ann.set_transcript(&id, session, &format!("{start}{{\"by\":\"ann\"}}\n"));
    assert_eq!(exchange(), ["{\"by\":\"ann\"}\n"]);
    ann.set_transcript(&id, session, &format!("{start}{{\"by\":\"ann\"}}\n1\n"));
    bob.set_transcript(&id, session, &format!("{start}{{\"by\":\"ann\"}}\n2\n"));
    assert_eq!(exchange(), ["{\"by\":\"ann\"}\n1\n", "{\"by\":\"ann\"}\n2\n"]);
    let tip = server.git(&["rev-parse", REF]);
    exchange();
    assert_eq!(server.git(&["rev-parse", REF]), tip);
}

#[test]
fn anybody_may_summarise_and_the_latest_summary_stands() {
    let server = Server::new();
    let ann = server.member();
    let mut agent = ann.agent();
    let (id, session) = (ann.commit_with(&mut agent, "a"), agent.session_id());
    ann.git_push(&[]);
    let bob = server.guest();
    for (from, to, intent) in [(&bob, &ann, "First"), (&bob, &ann, "Second"), (&ann, &bob, "Third")]
    {
        from.ok(&["fetch"]);
        from.set_intent(&id, session, intent);
        from.ok(&["push", "origin"]);
        // A copy that is behind does not take it back.
        to.ok(&["push", "origin", "--all"]);
        to.ok(&["fetch"]);
        assert_eq!(to.slots("HEAD")[0]["summary"]["intent"], intent);
    }
    assert!(ann.slots("HEAD")[0]["backtrail_origin"].is_null());
}

#[test]
fn a_session_that_was_forgotten_stays_shared_and_does_not_come_back() {
    let server = Server::new();
    let ann = server.member();
    let mut agent = ann.agent();
    let id = ann.commit_with(&mut agent, "a");
    ann.git_push(&[]);
    let forgot = ann.ok(&["sessions", "forget", agent.session_id(), "--yes"]);
    assert!(forgot.contains("backtrail purge"), "{forgot}");
    assert!(!ann.everything_redacted().contains("I wrote a."));
    ann.ok(&["push"]);
    ann.ok(&["fetch"]);
    assert_eq!(ann.slots("HEAD").len(), 0);
    assert!(server.file(&id, "0/full.jsonl").contains("I wrote a."));
    assert!(!server.file(&id, "metadata.json").contains("forgotten"));
}

#[test]
fn the_refs_that_entire_keeps_are_fetched_too() {
    let server = Server::new();
    let ann = server.member();
    let id = ann.work("a");
    ann.git_push(&[]);
    let tree = format!("{REF}:{}/{}", &id[..2], &id[2..]);
    let commit = server.git(&["commit-tree", "-m", "Checkpoint", &tree]);
    server.git(&["update-ref", &format!("refs/entire/checkpoints/{}/{id}", &id[10..]), &commit]);
    server.git(&["update-ref", "refs/entire/checkpoints/v2/main", &commit]);
    server.git(&["update-ref", "-d", REF]);

    let bob = server.guest();
    assert!(bob.ok(&["fetch"]).starts_with("Fetched 1 ref of Entire's"));
    assert!(bob.ok(&["show"]).contains("Write a"));
    assert!(bob.ok(&["fetch"]).starts_with("Fetched nothing new"));
    assert!(!bob.git(&["for-each-ref"]).contains("entire"));
}
