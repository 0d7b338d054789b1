//! What leaves, when, and where to.

use super::{REF, Server, core, password, push_at_once, sorted};
use crate::harness::strings;

#[test]
fn a_push_takes_along_the_checkpoints_of_its_commits_and_no_others() {
    let server = Server::new();
    let ann = server.member();
    let pushed = ann.work("a");
    ann.git(&["switch", "-qc", "private"]);
    ann.work("diary");
    ann.git(&["switch", "-q", "main"]);
    let objects = ann.git(&["count-objects", "-v"]);

    ann.git_push(&["--dry-run"]);
    assert_eq!(server.checkpoints(), [""; 0]);
    let sharing = &ann.git_push(&[])["sharing"];
    assert_eq!(server.checkpoints(), [pushed]);
    assert_eq!((&sharing["due"], &sharing["held"]), (&0.into(), &1.into()));
    assert!(!server.everything().contains("diary"));
    assert_eq!(server.git(&["log", "--format=%an", REF]), "Test User");
    server.git(&["fsck", "--strict"]);
    assert_eq!(ann.git(&["count-objects", "-v"]), objects);
    assert!(!ann.git(&["for-each-ref"]).contains("backtrail"));
    assert!(ann.ok(&["status"]).contains("1 is kept back"));

    ann.ok(&["push", "--all"]);
    assert_eq!(server.checkpoints(), ann.checkpoint_ids());
}

#[test]
fn nothing_leaves_until_a_destination_is_named() {
    let server = Server::new();
    let ann = server.recorder();
    ann.write(".backtrail.toml", "[share]\nremote = \"origin\"\n");
    let id = ann.work("a");
    ann.git_push(&[]);
    assert!(!ann.path(".git/hooks/pre-push").exists());
    assert!(ann.run(&["push"]).stderr.contains("no destination has been chosen"));
    assert!(ann.run(&["enable", "--push", "orign"]).stderr.contains("`orign` is not a remote"));
    assert!(ann.ok(&["push", "origin", "--dry-run"]).contains("Write a"));
    assert_eq!(server.checkpoints(), [""; 0]);

    assert_eq!(strings(&ann.json(&["push", "origin"])["checkpoints"], "checkpoint_id"), [&*id]);
    assert!(ann.ok(&["push", "origin"]).starts_with("There is nothing to send to origin"));
    ann.work("b");
    ann.git_push(&[]);
    assert_eq!(server.checkpoints(), [id]);

    ann.ok(&["config", "set", "share.remote", "origin"]);
    ann.work("c");
    ann.git_push(&[]);
    assert_eq!(server.checkpoints().len(), 3);
}

#[test]
fn a_push_to_another_remote_shares_with_neither() {
    let (server, other) = (Server::new(), Server::empty());
    let ann = server.member();
    ann.git(&["remote", "add", "other", other.url()]);
    ann.work("a");
    ann.git_push(&["other", "main"]);
    ann.git_push(&[other.url(), "main:refs/heads/again"]);
    ann.ok(&["push", server.url()]);
    assert_eq!([server.checkpoints(), other.checkpoints()].concat(), [""; 0]);
}

#[test]
fn a_refused_push_shares_nothing() {
    let server = Server::new();
    let ann = server.member();
    server.write("hooks/update", "#!/bin/sh\n[ $1 != refs/heads/main ]\n");
    server.shell("chmod +x hooks/update");
    ann.work("a");
    assert_eq!(ann.try_git(&["push", "-q"]).code, Some(1));
    assert_eq!(ann.settled()["problems"], serde_json::json!([]));
    assert_eq!(server.checkpoints(), [""; 0]);
}

#[test]
fn a_separate_destination_gets_the_checkpoints_of_any_push() {
    for is_named in [true, false] {
        let (server, private) = (Server::new(), Server::empty());
        let ann = server.guest();
        ann.git(&["remote", "add", "private", private.url()]);
        ann.ok(&["enable", "--push", if is_named { "private" } else { private.url() }]);
        let first = ann.work("a");
        ann.git_push(&[]);
        // No remote-tracking branch shows these two.
        let second = ann.work("b");
        ann.git(&["tag", "v1"]);
        ann.git_push(&["origin", "v1"]);
        let third = ann.work("c");
        ann.git_push(&[server.url(), "HEAD:refs/heads/topic"]);
        assert_eq!(private.checkpoints(), sorted([first, second, third]));
        assert_eq!(server.checkpoints(), [""; 0]);
    }
}

#[test]
fn the_rest_of_a_turn_follows_a_checkpoint_that_was_pushed_within_it() {
    let server = Server::new();
    let ann = server.member();
    let mut agent = ann.agent();
    agent.prompt("Write a, commit and push").unwrap();
    agent.write("a", "a\n").unwrap();
    let pushed = agent.shell("git add a && git commit -qm a && git push -q").unwrap();
    assert_eq!((pushed.stdout, pushed.stderr), (vec![], vec![]));
    ann.settled();
    let id = &ann.trailers()[0];
    assert!(server.file(id, "0/full.jsonl").contains("commit and push"));

    agent.finish("All of it is pushed.").unwrap();
    ann.await_sharing();
    assert_eq!(server.file(id, "0/full.jsonl"), ann.stored("0/full.jsonl"));
    assert!(server.file(id, "0/full.jsonl").contains("All of it is pushed."));
}

#[test]
fn commits_without_a_trailer_are_shared_and_amendments_wait_for_their_own_push() {
    let server = Server::new();
    let ann = server.guest();
    ann.ok(&["enable", "--no-trailer", "--push", "origin"]);
    crate::harness::write_in_a_turn(&mut ann.agent(), "a", "a\n");
    ann.commit_all("Add a");
    ann.git_push(&[]);
    assert_eq!(server.checkpoints(), ann.checkpoint_ids());

    crate::harness::write_in_a_turn(&mut ann.agent(), "afterthought", "b\n");
    ann.shell("git add -A; git commit -q --amend --no-edit");
    ann.ok(&["push"]);
    assert!(!server.everything().contains("afterthought"));
    ann.git_push(&["--force"]);
    assert_eq!(server.checkpoints().len(), 2);
    let bob = server.guest();
    bob.ok(&["fetch"]);
    assert_eq!(bob.slots("HEAD").len(), 2);
}

#[test]
fn a_failed_share_is_a_problem_until_it_has_been_made_good() {
    let server = Server::new();
    let ann = server.member();
    server.write("hooks/update", "#!/bin/sh\n[ $1 = refs/heads/main ] || ! echo Not today\n");
    server.shell("chmod +x hooks/update");
    let id = ann.work("a");
    let status = ann.git_push(&[]);
    assert_eq!(strings(&status["problems"], "code"), ["share-failed"]);
    assert!(strings(&status["problems"], "message")[0].contains("Not today"));
    assert_eq!(status["sharing"]["due"], 1);
    assert_eq!(ann.run(&["push"]).code, Some(1));

    server.shell("rm hooks/update");
    ann.commit_all("By hand");
    assert_eq!(ann.git_push(&[])["problems"], serde_json::json!([]));
    assert_eq!(server.checkpoints(), [id]);
}

#[test]
fn a_destination_that_has_been_removed_is_a_problem() {
    let server = Server::new();
    let ann = server.member();
    ann.git(&["remote", "rename", "origin", "upstream"]);
    let problems = &ann.json(&["status"])["problems"];
    let says_so = |message: &String| message.starts_with("Nothing is being shared: ");
    assert!(strings(problems, "message").iter().any(says_so), "{problems}");
    ann.ok(&["config", "set", "share.remote", "later"]);
    ann.ok(&["enable", "--push", "upstream"]);
    assert_eq!(ann.json(&["status"])["problems"], serde_json::json!([]));
}

#[test]
fn a_remote_that_leads_elsewhere_gets_nothing_until_it_is_chosen_again() {
    let (server, public) = (Server::new(), Server::empty());
    let ann = server.member();
    let id = ann.work("a");
    ann.git_push(&[]);
    ann.git(&["switch", "-qc", "private"]);
    ann.work("diary");
    ann.git_push(&["origin", "private"]);

    ann.git(&["remote", "set-url", "origin", public.url()]);
    let status = ann.git_push(&["origin", "main"]);
    assert!(strings(&status["problems"], "message")[0].contains("now leads to"), "{status}");
    assert!(ann.run(&["push", "origin"]).stderr.contains("git fetch --prune origin"));
    assert_eq!(public.checkpoints(), [""; 0]);

    ann.git(&["fetch", "-q", "--prune", "origin"]);
    ann.ok(&["enable", "--push", "origin"]);
    ann.ok(&["push"]);
    assert_eq!((public.checkpoints(), ann.problem_codes()), (vec![id], vec![]));
}

#[test]
fn a_remote_with_the_code_is_not_taken_for_a_separate_one_before_it_is_fetched() {
    let (server, public) = (Server::new(), Server::empty());
    let ann = server.recorder();
    let id = ann.work("a");
    ann.git(&["push", "-q", public.url(), "main"]);
    ann.work("diary");
    ann.git(&["push", "-q"]);
    ann.git(&["remote", "add", "public", public.url()]);
    assert!(ann.run(&["push", "public"]).stderr.contains("Run `git fetch public`"));
    ann.git(&["fetch", "-q", "public"]);
    ann.ok(&["push", "public"]);
    assert_eq!(public.checkpoints(), [id]);
}

#[test]
fn a_ref_that_a_mirror_push_deletes_is_put_back() {
    let server = Server::new();
    let ann = server.member();
    let id = ann.work("a");
    ann.git_push(&[]);
    ann.git_push(&["--mirror"]);
    assert_eq!(server.checkpoints(), [id]);
}

#[test]
fn what_the_remote_has_of_a_session_is_not_sent_again() {
    let server = Server::new();
    let ann = server.recorder();
    let receiver = "sh -c 'tee \"$0/received\" | git receive-pack \"$0\"'";
    ann.git(&["config", "remote.origin.receivepack", receiver]);
    let (mut agent, mut rng) = (ann.agent(), fastrand::Rng::with_seed(6));
    agent.prompt("Talk for several chunks").unwrap();
    for _ in 0..40 {
        let words = (0..5_000).map(|_| format!("{} ", rng.u32(..)));
        agent.say(&words.collect::<String>()).unwrap();
    }
    agent.finish("That is all.").unwrap();
    let mut send = |path| {
        ann.commit_with(&mut agent, path);
        ann.git(&["push", "-q"]);
        ann.ok(&["push", "origin"]);
        server.path("received").metadata().unwrap().len()
    };
    let sent = ["a", "b", "c"].map(&mut send);
    assert!(sent[1..].iter().all(|later| *later < sent[0] / 4), "{sent:?}");
    server.git(&["fsck", "--strict"]);
    assert_eq!(server.git(&["rev-list", "--count", REF]), "3");

    // What was sent once is no reason to think that it is still there.
    server.shell(&format!("git update-ref -d {REF}; git gc -q --prune=now"));
    assert!(send("d") > sent[0] / 2);
    server.git(&["fsck", "--strict"]);
}

#[test]
fn eight_clones_that_push_at_once_lose_nothing() {
    let server = Server::new();
    let ids = push_at_once(|| server.recorder(), "origin");
    assert_eq!(server.checkpoints(), ids);
    assert_eq!(server.git(&["rev-list", "--count", "--no-merges", REF]), "8");
}

#[test]
fn a_setting_shares_prompts_and_authors_without_transcripts() {
    let server = Server::new();
    let ann = server.member();
    ann.ok(&["config", "set", "share.transcripts", "false"]);
    let mut agent = ann.agent();
    crate::planted::delegate_and_spill(&mut agent, "logs", "Much output\n");
    ann.commit_all("Logs");
    ann.commit_with(&mut agent, "a");
    ann.git_push(&[]);
    let shared = server.everything();
    assert!(!shared.contains("I wrote a.") && shared.contains("Take notes"));
    let files = server.git(&["ls-tree", "-r", REF]);
    assert!(!files.contains(".jsonl") && !files.contains("attachments"), "{files}");

    let bob = server.guest();
    bob.ok(&["fetch"]);
    assert_eq!(bob.json(&["blame", "a"])[0]["prompt"], "Write a");
    assert!(bob.ok(&["show"]).contains("Write a"));
    assert!(bob.run(&["resume"]).stderr.contains("without its transcript"));

    // Neither side loses what the other lacks.
    ann.ok(&["fetch"]);
    assert!(ann.stored("0/full.jsonl").contains("I wrote a."));
    ann.ok(&["config", "set", "share.transcripts", "true"]);
    ann.ok(&["push", "--all"]);
    bob.ok(&["fetch"]);
    assert!(bob.ok(&["transcript", "HEAD"]).contains("I wrote a."));
    assert_eq!(bob.slots("HEAD").len(), 1);
}

#[test]
fn what_leaves_is_redacted_by_the_rules_of_that_day() {
    let (server, secret) = (Server::new(), password());
    let ann = server.recorder();
    let mut agent = ann.agent();
    // More than a chunk, which an earlier push will have found clean.
    agent.prompt(&format!("Remember {}", core(&secret))).unwrap();
    agent.finish(&"Filler. ".repeat(40_000)).unwrap();
    ann.commit_with(&mut agent, "a");
    let elsewhere = Server::empty();
    ann.git(&["push", "-q"]);
    ann.git(&["remote", "add", "team", elsewhere.url()]);
    ann.ok(&["push", "team"]);
    elsewhere.git(&["update-ref", "-d", REF]);

    ann.write(".backtrail.toml", format!("[[rules]]\nid = \"x\"\nregex = \"{}\"\n", core(&secret)));
    assert!(ann.run(&["push", "team"]).success().stderr.contains("Today's rules mask"));
    assert!(!elsewhere.everything().contains(core(&secret)));
    assert!(ann.stored("0/full.jsonl").contains(core(&secret)));

    // The masked copy is whole, and is not taken for another conversation.
    let bob = server.guest();
    bob.ok(&["fetch", elsewhere.url()]);
    assert!(bob.ok(&["transcript", "HEAD"]).contains("Remember REDACTED"));
    ann.ok(&["fetch", "team"]);
    assert_eq!(ann.slots("HEAD").len(), 1);

    ann.write(".backtrail.toml", "[[rules]\n");
    ann.work("b");
    ann.git(&["push", "-q"]);
    assert_eq!(ann.run(&["push", "team"]).code, Some(1));
    assert_eq!(elsewhere.checkpoints().len(), 1);
}

#[test]
fn what_a_teammate_shared_in_one_place_is_not_passed_on_to_another() {
    let (server, elsewhere) = (Server::new(), Server::empty());
    let ann = server.member();
    let id = ann.work("a");
    ann.git_push(&[]);
    let bob = server.guest();
    bob.ok(&["fetch"]);
    assert_eq!(bob.json(&["push", elsewhere.url()])["fetched_elsewhere"][0], *id);
    // The other place does not become the first by taking its name.
    bob.shell(&format!("git remote rename origin old; git remote add origin {}", elsewhere.url()));
    bob.git(&["push", "-q", "origin", "main"]);
    bob.ok(&["push", "origin"]);
    assert_eq!(elsewhere.checkpoints(), [""; 0]);
    bob.ok(&["push", elsewhere.url(), "--all"]);
    assert_eq!(elsewhere.checkpoints(), [id]);
    assert!(!elsewhere.everything().contains("backtrail_origin"));
}
