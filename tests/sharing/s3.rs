//! The same through a bucket.

use backtrail_testkit::{S3Server, Sandbox};

use super::{Server, core, password, push_at_once};
use crate::harness::{Project, strings};

/// A clone whose user has the keys to `bucket`.
fn guest(server: &Server, bucket: &S3Server) -> Project {
    let variables = bucket.variables().into_iter();
    server.guest_in(&variables.fold(Sandbox::new(), |all, (name, value)| all.with_var(name, value)))
}

#[test]
#[ignore = "needs the S3 server"]
fn a_team_shares_retries_and_purges_through_a_bucket() {
    let (server, bucket, secret) = (Server::new(), S3Server::start(), password());
    let (ann, url) = (guest(&server, &bucket), bucket.url("team"));
    ann.ok(&["enable", "--push", &url]);
    let mut agent = ann.agent();
    ann.leak(&mut agent, "a", &secret);
    bucket.kill();
    assert_eq!(strings(&ann.git_push(&[])["problems"], "code"), ["share-failed"]);
    bucket.restart();
    ann.commit_with(&mut agent, "b");
    assert_eq!(ann.git_push(&[])["problems"], serde_json::json!([]));
    assert_eq!(server.checkpoints(), [""; 0]);

    let bob = guest(&server, &bucket);
    assert!(bob.ok(&["fetch", &url]).starts_with("Fetched 2 checkpoints"));
    assert!(bob.ok(&["fetch"]).starts_with("Fetched nothing new"));
    assert_eq!(bob.ok(&["transcript", "HEAD", "--raw"]), ann.ok(&["transcript", "HEAD", "--raw"]));
    assert_eq!(bob.json(&["blame", "b"])[0]["prompt"], "Write b");

    ann.commit_with(&mut agent, "c");
    assert!(
        bob.with_value(&["purge", "--yes"], &secret).success().stdout.contains("Shared at s3://")
    );
    ann.git_push(&[]);
    assert!(!ann.everything_redacted().contains(core(&secret)));
    let eve = guest(&server, &bucket);
    eve.with_value(&["audit", "--remote", &url], &secret).success();
    assert!(eve.ok(&["fetch", &url]).starts_with("Fetched 3 checkpoints"));
    assert!(!eve.everything_redacted().contains(core(&secret)));
}

#[test]
#[ignore = "needs the S3 server"]
fn eight_clones_that_push_to_a_bucket_at_once_lose_nothing() {
    let (server, bucket) = (Server::new(), S3Server::start());
    let member = || {
        let project = guest(&server, &bucket);
        project.ok(&["enable"]);
        project
    };
    let ids = push_at_once(member, &bucket.url("team"));
    let bob = guest(&server, &bucket);
    bob.ok(&["fetch", &bucket.url("team")]);
    assert_eq!(bob.checkpoint_ids(), ids);
}
