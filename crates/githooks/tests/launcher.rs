use std::fs;
use std::path::Path;

use backtrail_githooks::{Error, Launcher, Obstacle};
use backtrail_testkit::{Sandbox, run_with_input};

use crate::fixture::{Fixture, ONE_COMMIT, write_executable};

#[test]
fn any_path_and_argument_survive_the_shell_and_can_be_read_back() {
    let sandbox = Sandbox::new();
    let mut random = fastrand::Rng::with_seed(7);
    let pieces =
        ["a", " ", "'", "\"", "\\", "$x", "`", "\n", "*", "é", "!", ";", "if [ -x ", "'\\'"];
    for round in 0..40 {
        let word: String = (0..6).map(|_| random.choice(pieces).unwrap()).collect();
        let binary = sandbox.path(format!("{round}{word}"));
        write_executable(&binary, "#!/bin/sh\nprintf '[%s]' \"$@\"; cat");
        let command =
            Launcher::new(&binary, sandbox.path("marker")).unwrap().command(&["a", &word]);
        let mut shell = sandbox.command(sandbox.root(), "sh");
        let output = run_with_input(shell.args(["-euc", &command]), b"payload").success();
        assert_eq!(output.stdout, format!("[hook][a][{word}]payload"));
        assert_eq!(Launcher::binary_in(&command), Some(binary));
    }
    assert_eq!(Launcher::binary_in("if [ -x '/bin/a' ]; then '/bin/a' hook b; fi"), None);
}

#[test]
fn a_relative_path_is_refused() {
    assert!(matches!(Launcher::new("backtrail", "/marker"), Err(Error::UnusablePath { .. })));
}

#[test]
fn a_marker_that_cannot_be_made_fails_nothing() {
    let sandbox = Sandbox::new();
    let launcher = Launcher::new(sandbox.path("gone"), sandbox.path("no/folder")).unwrap();
    let output = sandbox.shell(sandbox.root(), &format!("{}; echo on", launcher.command(&["x"])));
    assert_eq!(output.to_string(), "on\n");
}

#[test]
fn a_client_with_no_path_still_reaches_the_binary() {
    let sandbox = Sandbox::new();
    let f = Fixture::new(&sandbox, "repo");
    write_executable(&f.binary, "#!/bin/sh\necho \"$3\" >>\"$HOME/calls\"");
    f.install();
    let script = "git=$(command -v git); PATH=/nonexistent $git commit -q --allow-empty -m x 3>&1";
    assert_eq!(sandbox.shell(f.repo.root(), script).to_string(), "");
    assert_eq!(f.take("calls").lines().collect::<Vec<_>>(), ONE_COMMIT);
}

#[test]
fn a_moved_binary_is_found_on_path_and_a_missing_one_leaves_the_marker() {
    let sandbox = Sandbox::new();
    let f = Fixture::new(&sandbox, "repo");
    f.install();
    let on_path = sandbox.path("bin/backtrail");
    fs::rename(&f.binary, &on_path).unwrap();
    assert_eq!(f.commit(), ONE_COMMIT);
    assert_eq!(f.install().hooks[0].route.as_ref().unwrap().binary, on_path);
    assert!(!f.state_dir().join("missing").exists());

    fs::remove_file(on_path).unwrap();
    assert_eq!(f.try_commit("subject").to_string(), "");
    assert_eq!(fs::read(f.state_dir().join("missing")).unwrap(), b"");
    assert_eq!(f.obstacles()[0].1, Obstacle::BinaryMissing { binary: f.binary.clone() });
}

#[test]
fn a_failing_or_killed_binary_blocks_no_commit() {
    let f = Fixture::new(&Sandbox::new(), "repo");
    f.hook(".git/hooks/commit-msg", "#!/bin/sh -eu\ntrue\n");
    f.install();
    for ending in ["exit 2", "kill -9 $$"] {
        write_executable(&f.binary, &format!("#!/bin/sh\necho $3 >>\"$HOME/calls\"; {ending}"));
        assert_eq!(f.commit(), ONE_COMMIT);
    }
}

#[test]
fn a_commit_with_no_terminal_is_asked_nothing_and_keeps_its_input() {
    let sandbox = Sandbox::new();
    let f = Fixture::new(&sandbox, "repo");
    f.install();
    let mut shell = sandbox.command(f.repo.root(), "sh");
    shell.args(["-ec", "git commit --quiet --allow-empty -m x 3>&1; cat"]);
    assert_eq!(run_with_input(&mut shell, b"unread").to_string(), "unread");
    assert_eq!(f.take("calls").lines().collect::<Vec<_>>(), ONE_COMMIT);
}

#[test]
fn a_commit_waits_for_its_last_hook_only_where_the_reflog_may_be_lost() {
    let sandbox = Sandbox::new();
    let f = Fixture::new(&sandbox, "repo");
    f.install();
    // This one ends only after the commit's output has been read to its end.
    write_executable(&f.binary, "#!/bin/sh\n[ $3 != post-commit ] || cat ~/gate\n");
    f.repo.shell("mkfifo ~/gate; output=$(git commit --allow-empty -m x 2>&1); echo >~/gate");
    let binary = r#"#!/bin/sh
        if [ "$3" = post-commit ]; then echo heard >&2; echo "$3" >>"$HOME/calls"; fi"#;
    write_executable(&f.binary, binary);
    assert_eq!(f.try_commit("x").stderr, "");
    assert_eq!(f.linked().try_commit("x").stderr, "heard\n");
    f.repo.shell("git config core.logAllRefUpdates false; rm -r .git/logs");
    assert_eq!(f.try_commit("x").stderr, "heard\n");
}

#[test]
fn a_message_that_ends_with_the_trailer_is_not_read_again() {
    let f = Fixture::new(&Sandbox::new(), "repo");
    f.install();
    f.try_commit("Subject\n\nOurs: 1\nBacktrail-Checkpoint: 0123456789ab").success();
    assert_eq!(f.take("calls"), "prepare-commit-msg\npost-commit\n");
    f.repo.shell("GIT_EDITOR=true git commit --amend --allow-empty 3>&1");
    assert!(f.take("calls").contains("\ncommit-msg\n"));
}

#[test]
fn installing_again_switches_to_the_new_binary() {
    let sandbox = Sandbox::new();
    let mut f = Fixture::new(&sandbox, "repo");
    f.install();
    fs::rename(&f.binary, sandbox.path("newer")).unwrap();
    f.binary = sandbox.path("newer");
    let inspection = f.install();
    let binary: &Path = &inspection.hooks[0].route.as_ref().unwrap().binary;
    assert_eq!(binary, f.binary);
    assert_eq!(f.commit(), ONE_COMMIT);
}
