//! Taking a leak back.

use super::{REF, Server, core, password, sorted};
use crate::harness::{Project, strings};

#[test]
fn a_value_goes_from_every_store_while_ids_links_and_the_session_go_on() {
    let (server, secret) = (Server::new(), password());
    let ann = server.member();
    let mut agent = ann.agent();
    let first = ann.leak(&mut agent, "a", &secret);
    agent.prompt("Talk for more than a chunk").unwrap();
    agent.finish(&"Filler. ".repeat(40_000)).unwrap();
    let second = ann.commit_with(&mut agent, "b");
    ann.git_push(&[]);
    let before = ann.ok(&["transcript", "HEAD", "--raw"]);

    let asked = ann.with_value(&["purge"], &secret);
    assert!(asked.code == Some(1) && asked.stdout.contains("Shared at origin"), "{asked}");
    assert!(asked.stderr.contains("Rotate") && asked.stderr.contains("--yes"));
    assert!(server.everything().contains(core(&secret)));

    let purged = ann.with_value(&["purge", "--yes"], &secret).success();
    assert!(
        purged.stdout.contains("What it cannot reach")
            && !purged.to_string().contains(core(&secret))
    );
    assert!(!ann.everything_redacted().contains(core(&secret)));
    assert!(!server.everything().contains(core(&secret)));
    assert_eq!(server.checkpoints(), sorted([&first, &second]));
    let escaped = secret.replace('"', "\\\"");
    assert!(ann.ok(&["transcript", "HEAD", "--raw"]) == before.replace(&escaped, "REDACTED"));
    assert_eq!(
        ann.slots("HEAD~")[0]["prompts"][0],
        "Write a\n\n---\n\nand log in with REDACTED, please"
    );
    ann.ok(&["doctor"]);
    ann.with_value(&["audit"], &secret).success();

    // The agent still knows it, and its file still has it.
    let third = ann.leak(&mut agent, "c", &secret);
    ann.git_push(&[]);
    assert!(!ann.everything_redacted().contains(core(&secret)));
    assert_eq!(ann.slots("HEAD")[0]["prompts"].as_array().unwrap().len(), 1);
    assert_eq!(ann.slots("HEAD")[0]["token_usage"], ann.slots("HEAD~2")[0]["token_usage"]);
    let bob = server.guest();
    bob.ok(&["fetch"]);
    assert_eq!(bob.checkpoint_ids(), sorted([first, second, third]));
    let redacted = ann.ok(&["redact", agent.transcript_path().to_str().unwrap()]);
    assert!(bob.ok(&["transcript", "HEAD", "--raw"]) == redacted);
    assert_eq!(bob.json(&["blame", "a"])[0]["author"], "agent");
}

#[test]
fn the_marker_is_the_same_whatever_the_value() {
    let (server, secret) = (Server::new(), password());
    let ann = server.member();
    let id = ann.leak(&mut ann.agent(), "a", &secret);
    ann.git_push(&[]);
    ann.with_value(&["purge", "--yes"], &secret).success();
    let marker =
        server.shell(&format!("git show {REF}:purges/$(git ls-tree --name-only {REF}:purges)"));
    let mut marker: serde_json::Value = serde_json::from_str(&marker.stdout).unwrap();
    marker["at"].take().as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
    let expected =
        serde_json::json!({"format": 1, "subject": {"value": {"checkpoints": [id]}}, "at": null});
    assert_eq!(marker, expected);
}

#[test]
fn a_teammate_who_holds_a_value_cannot_push_it_back() {
    let (server, secret) = (Server::new(), password());
    let ann = server.member();
    let mut agent = ann.agent();
    ann.leak(&mut agent, "a", &secret);
    ann.git_push(&[]);
    let bob = server.member();
    bob.ok(&["fetch"]);
    bob.leak(&mut bob.agent(), "b", &secret);
    // The author's session goes on, and somebody who has never enabled Backtrail does the purge.
    ann.commit_with(&mut agent, "c");
    server.guest().with_value(&["purge", "--yes", "--remote", "origin"], &secret).success();

    bob.git_push(&[]);
    assert!(!bob.everything_redacted().contains(core(&secret)));
    let pushed = ann.run(&["push", "--all"]).success();
    assert!(pushed.stderr.contains("A purge at origin has been carried out"), "{pushed}");
    assert!(!ann.everything_redacted().contains(core(&secret)));
    assert_eq!(server.checkpoints().len(), 3);
    assert!(!server.everything().contains(core(&secret)));
    ann.ok(&["fetch"]);
    assert_eq!(ann.slots("HEAD~").len(), 1);
}

#[test]
fn a_session_stays_back_while_the_value_that_it_may_hold_is_unknown() {
    let (server, secret) = (Server::new(), password());
    let ann = server.member();
    let mut agent = ann.agent();
    let id = ann.leak(&mut agent, "a", &secret);
    ann.git_push(&[]);
    let bob = server.guest();
    bob.ok(&["fetch"]);
    bob.with_value(&["purge", "--yes"], &secret).success();
    // Now there is no masked copy to learn it from.
    bob.ok(&["purge", &id, "--yes"]);

    ann.commit_with(&mut agent, "b");
    let other = ann.work("c");
    let status = ann.git_push(&[]);
    assert!(strings(&status["problems"], "message")[0].contains("cannot tell which"), "{status}");
    assert_eq!(server.checkpoints(), sorted([id, other]));
    ann.with_value(&["purge", "--yes"], &secret).success();
    ann.ok(&["push"]);
    assert_eq!(server.checkpoints().len(), 3);
    assert!(!server.everything().contains(core(&secret)));
}

#[test]
fn a_purge_in_a_fork_does_not_reach_the_team() {
    let (server, fork) = (Server::new(), Server::empty());
    let ann = server.member();
    let id = ann.work("a");
    ann.git_push(&[]);
    let carol = server.guest();
    carol.ok(&["fetch"]);
    carol.ok(&["push", fork.url(), "--all"]);
    carol.ok(&["purge", &id, "--yes", "--remote", fork.url()]);

    assert_eq!(ann.json(&["fetch", fork.url()])["ignored_purges"], 1);
    assert!(ann.ok(&["show"]).contains("Write a"));
    // Whoever pushes there accepts it, but only for their own clone.
    ann.ok(&["push", fork.url()]);
    assert!(!fork.everything().contains("Write a") && !ann.ok(&["show"]).contains("Write a"));
    ann.work("b");
    assert_eq!(ann.git_push(&[])["problems"], serde_json::json!([]));
    assert!(server.file(&id, "0/prompt.txt").contains("Write a"));
}

#[test]
fn a_value_that_is_nowhere_yet_is_masked_when_it_comes() {
    let (project, secret) = (Project::enabled(), password());
    assert!(project.with_value(&["purge"], &secret).success().stderr.contains("From now on"));
    project.leak(&mut project.agent(), "a", &secret);
    assert!(project.ok(&["show"]).contains("REDACTED"));
    assert!(!project.everything_redacted().contains(core(&secret)));
}

#[test]
fn a_value_in_the_times_of_a_record_is_refused_and_stops_no_sharing() {
    let server = Server::new();
    let ann = server.member();
    let mut agent = ann.agent();
    ann.commit_with(&mut agent, "a");
    let time = ann.slots("HEAD")[0]["created_at"].as_str().unwrap().to_owned();
    let refused = ann.with_value(&["purge", "--yes"], &time[..10]);
    assert!(refused.code == Some(1) && refused.stderr.contains("Nothing was purged"), "{refused}");

    // A rule may match one too. It masks what it can.
    let rule = "[[rules]]\nid = 'x'\nregex = '^\\d{4}-\\d\\d-\\d\\d|^main$'\n";
    ann.write(".backtrail.toml", rule);
    assert_eq!(ann.git_push(&[])["problems"], serde_json::json!([]));
    let bob = server.guest();
    bob.ok(&["fetch"]);
    let slot = &bob.slots("HEAD")[0];
    assert_eq!((&slot["created_at"], &slot["branch"]), (&time.into(), &"REDACTED".into()));
}

#[test]
fn a_purge_that_the_remote_has_missed_or_lost_is_made_there_by_the_next_push() {
    let (server, secret) = (Server::new(), password());
    let ann = server.member();
    ann.leak(&mut ann.agent(), "a", &secret);
    ann.git_push(&[]);
    let leaky = server.git(&["rev-parse", REF]);
    server.write("hooks/update", "#!/bin/sh\nexit 1\n");
    server.shell("chmod +x hooks/update");

    let purged = ann.with_value(&["purge", "--yes"], &secret);
    assert!(purged.code == Some(1) && purged.stderr.contains("Not cleaned: origin"), "{purged}");
    assert!(!ann.everything_redacted().contains(core(&secret)));
    assert_eq!(ann.problem_codes(), ["share-failed"]);
    assert_eq!(ann.run(&["push"]).code, Some(1));
    assert!(!ann.everything_redacted().contains(core(&secret)));
    server.shell("rm hooks/update");
    for _ in 0..2 {
        ann.ok(&["push"]);
        assert!(!server.everything().contains(core(&secret)));
        assert!(!ann.everything_redacted().contains(core(&secret)));
        server.git(&["update-ref", REF, &leaky]);
    }
    assert_eq!(ann.problem_codes(), [""; 0]);
}

#[test]
fn a_purge_that_was_cut_off_is_reported_and_can_be_finished() {
    let (project, secret) = (Project::enabled(), password());
    project.leak(&mut project.agent(), "a", &secret);
    project.ok(&["status"]);
    project.shell("cd .git/backtrail/checkpoints.git; rm -f repack.lock; mkdir repack.lock");
    assert_eq!(project.with_value(&["purge", "--yes"], &secret).code, Some(1));
    assert_eq!(project.problem_codes(), ["purge-interrupted"]);
    project.shell("rmdir .git/backtrail/checkpoints.git/repack.lock");
    project.ok(&["doctor", "--fix"]);
    assert!(!project.everything_redacted().contains(core(&secret)));
    assert!(project.with_value(&["purge"], &secret).success().stdout.starts_with("It is not in"));
}

#[test]
fn a_session_goes_from_all_checkpoints_and_its_author_cannot_share_more_of_it() {
    let server = Server::new();
    let ann = server.member();
    let mut agent = ann.agent();
    let ids = [ann.commit_with(&mut agent, "a"), ann.work("b")];
    ann.git_push(&[]);
    let bob = server.guest();
    bob.ok(&["fetch"]);
    bob.ok(&["purge", &agent.session_id()[..13], "--yes"]);
    assert_eq!(server.checkpoints(), sorted(&ids));

    ann.commit_with(&mut agent, "c");
    ann.git_push(&[]);
    for text in [server.everything(), bob.everything_redacted()] {
        assert!(!text.contains("Write a") && !text.contains("Write c") && text.contains("Write b"));
    }
    assert_eq!((ann.slots("HEAD~2").len(), ann.slots("HEAD~").len()), (0, 1));
    assert_eq!(bob.json(&["blame", "a"])[0]["author"], "agent");
    // Somebody else's word does not reach into the author's own store.
    assert!(ann.ok(&["transcript", agent.session_id()]).contains("Write a"));
}

#[test]
fn a_checkpoint_is_emptied_and_keeps_its_id_and_its_authors() {
    let server = Server::new();
    let ann = server.member();
    let ids = [ann.work("a"), ann.work("b")];
    ann.git_push(&[]);
    let bob = server.guest();
    bob.ok(&["fetch"]);
    assert_eq!(ann.json(&["purge", "HEAD~", "--yes"])["remotes"][0], "origin");

    bob.ok(&["push", "origin", "--all"]);
    for text in [server.everything(), bob.everything_redacted()] {
        assert!(!text.contains("Write a") && text.contains("Write b"));
    }
    assert_eq!(bob.checkpoint_ids(), sorted(&ids));
    assert_eq!(bob.json(&["blame", "a"])[0]["author"], "agent");
    assert!(bob.ok(&["show", "HEAD~"]).contains("a forgotten session"));
    assert!(ann.ok(&["purge", &ids[0]]).starts_with("It is not in"));
}

#[test]
fn entires_branch_gets_what_is_shared_and_loses_what_is_purged() {
    const BRANCH: &str = "entire/checkpoints/v1";
    let (server, secret) = (Server::new(), password());
    let ann = server.guest();
    ann.ok(&["enable", "--entire", "--push", "origin"]);
    let mut agent = ann.agent();
    let id = ann.leak(&mut agent, "a", &secret);
    ann.git_push(&[]);
    ann.work("unpushed");
    ann.ok(&["push"]);
    let history = |repo: &backtrail_testkit::TestRepo| repo.git(&["log", "--patch", BRANCH, "--"]);
    assert!(history(&server).contains(core(&secret)) && !history(&server).contains("unpushed"));

    ann.with_value(&["purge", "--yes"], &secret).success();
    for text in [history(&ann), history(&server)] {
        assert!(text.contains(&id) && text.contains("log in with REDACTED"));
        assert!(!text.contains(core(&secret)));
    }
    assert!(!ann.everything_redacted().contains(core(&secret)));
    ann.ok(&["sessions", "forget", agent.session_id(), "--yes"]);
    assert!(!history(&ann).contains("log in with") && history(&ann).contains("Write unpushed"));
}
