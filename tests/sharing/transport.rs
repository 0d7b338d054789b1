//! Git is run with the user's own settings, and nothing of theirs is shown or kept.

use backtrail_testkit::Sandbox;

use super::Server;
use crate::harness::{Project, fake_token, files_below};

#[test]
fn the_settings_of_the_user_and_of_the_clone_lead_to_the_server() {
    let server = Server::new();
    let ann = server.recorder();
    // It stands in for ssh, and runs here what it is asked to run there.
    ann.sandbox()
        .shell(&ann.sandbox().home(), "echo 'shift; exec sh -c \"$1\"' > tunnel")
        .success();
    ann.git(&["config", "core.sshCommand", "sh ~/tunnel"]);
    ann.git(&["config", "ssh.variant", "simple"]);
    ann.git(&["config", "--global", &format!("url.host:{}.insteadOf", server.url()), "team:"]);
    // None of these may shape what Backtrail sends.
    ann.shell("git config --global push.followTags true; git config --global push.gpgSign true");
    ann.shell("git config remote.origin.mirror true; git config --global fetch.prune true");
    ann.git(&["remote", "set-url", "origin", "team:"]);
    let id = ann.work("a");
    ann.ok(&["push", "origin", "--all"]);
    assert_eq!(server.checkpoints(), [id]);
    assert_eq!(server.git(&["for-each-ref", "--format=%(refname)"]).lines().count(), 2);
    ann.ok(&["fetch"]);
}

#[test]
fn a_relative_path_and_a_push_url_mean_what_they_mean_to_git() {
    let server = Server::new();
    let ann = server.recorder();
    ann.shell(
        "git init -q --bare ../near.git; mkdir sub; git remote set-url --push origin ../near.git",
    );
    let id = ann.work("a");
    ann.ok(&["-C", "sub", "push", "origin", "--all"]);
    assert_eq!(Server(ann.sandbox().open_repo("home/near.git")).checkpoints(), [id]);
    assert_eq!(server.checkpoints(), [""; 0]);
}

#[test]
fn a_shallow_or_partial_clone_fetches_whole_checkpoints() {
    let server = Server::new();
    let ann = server.member();
    ann.work("a");
    ann.git_push(&[]);
    server.git(&["config", "uploadpack.allowFilter", "true"]);
    for option in ["--depth=1", "--filter=blob:none"] {
        let sandbox = Sandbox::new();
        let clone = format!("git clone -q {option} file://{} project", server.url());
        sandbox.shell(&sandbox.home(), &clone).success();
        let bob = Project(sandbox.open_repo("home/project"));
        bob.ok(&["fetch"]);
        bob.git(&["remote", "remove", "origin"]);
        assert!(bob.ok(&["transcript", "HEAD"]).contains("I wrote a."));
    }
}

#[test]
fn a_password_in_a_url_is_neither_shown_nor_kept() {
    let (server, token) = (Server::new(), fake_token());
    let ann = server.recorder();
    ann.work("a");
    // The protocol is forbidden, so git fails before it connects.
    ann.git(&["config", "protocol.https.allow", "never"]);
    ann.git(&["remote", "set-url", "origin", &format!("https://ann:{token}@localhost/x.git")]);
    let enabled = ann.screen(&["enable", "--push", "origin"]);
    let said = enabled + &ann.screen(&["push", "--all"]) + &ann.screen(&["status"]);
    assert!(said.contains("https://localhost/x.git") && said.contains("not allowed"), "{said}");
    let kept =
        files_below(&ann.state("")).into_iter().map(|file| std::fs::read(file).unwrap_or_default());
    assert!(
        !said.contains(&token)
            && !String::from_utf8_lossy(&kept.flatten().collect::<Vec<_>>()).contains(&token)
    );
}

#[test]
fn the_users_own_pre_push_hook_still_decides_and_never_sees_a_share() {
    let server = Server::new();
    let ann = server.guest();
    ann.write(".git/hooks/pre-push", "#!/bin/sh\ncat >> ~/seen\n[ ! -e ~/refuse ]\n");
    ann.shell("chmod +x .git/hooks/pre-push; touch ~/refuse");
    ann.ok(&["enable", "--push", "origin"]);
    ann.work("a");
    assert_eq!(ann.try_git(&["push", "-q"]).code, Some(1));
    ann.shell("rm ~/refuse");
    ann.git_push(&[]);
    assert_eq!(server.checkpoints().len(), 1);
    assert_eq!(ann.shell("cut -d' ' -f3 ~/seen").stdout, "refs/heads/main\n".repeat(2));
}
