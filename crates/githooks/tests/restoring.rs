use std::fs;

use backtrail_githooks::{Leftover, Obstacle, Options};
use backtrail_testkit::Sandbox;

use crate::fixture::{Fixture, ONE_COMMIT};

/// It has no `#!` line, so it has to be moved.
const MOVED: &str = "echo moved >>\"$HOME/theirs\"\n";

#[test]
fn absent_files_and_folders_are_absent_again() {
    let f = Fixture::new(&Sandbox::new(), "repo");
    f.repo.shell("rm -r .git/hooks .git/info");
    for setting in ["true", "git config core.hooksPath 'deep/[hooks]'"] {
        f.repo.shell(setting);
        let before = f.files();
        f.install();
        assert_eq!(f.commit(), ONE_COMMIT);
        assert_eq!(f.status(), "");
        f.assert_uninstall_restores(&before);
        f.assert_uninstall_restores(&before);
        assert_eq!(f.commit(), [""; 0]);
    }
}

#[test]
fn the_users_later_edits_run_and_stay() {
    let f = Fixture::new(&Sandbox::new(), "repo");
    f.hook(".git/hooks/commit-msg", "#!/bin/sh\ntrue\n");
    f.hook(".git/hooks/post-commit", MOVED);
    f.install();
    let edit = "echo edit >>\"$HOME/theirs\"";
    for hook in ONE_COMMIT {
        f.repo.shell(&format!("echo '{edit}' >>.git/hooks/{hook}"));
    }
    f.install();
    assert_eq!(f.commit(), ONE_COMMIT);
    assert_eq!(f.take("theirs"), "edit\nedit\nmoved\nedit\n");

    assert!(matches!(f.uninstall()[..], [Leftover::Edited { .. }]));
    assert_eq!(f.repo.read(".git/hooks/prepare-commit-msg"), format!("#!/bin/sh\n{edit}\n"));
    assert_eq!(f.repo.read(".git/hooks/commit-msg"), format!("#!/bin/sh\ntrue\n{edit}\n"));
    assert_eq!(f.commit(), [""; 0]);
    assert_eq!(f.take("theirs"), "edit\nedit\nmoved\nedit\n");
}

#[test]
fn eviction_is_reported_and_mended_and_no_hook_is_lost() {
    for mend in [false, true] {
        let f = Fixture::new(&Sandbox::new(), "repo");
        f.hook(".git/hooks/post-commit", MOVED);
        f.install();
        f.hook(".git/hooks/post-commit", "true\n");
        let path = f.repo.path(".git/hooks/post-commit");
        assert_eq!(f.obstacles(), [("post-commit", Obstacle::Evicted { path, by: None })]);
        if mend {
            f.install();
            assert_eq!(f.commit(), ONE_COMMIT);
        }
        let spare = ".git/hooks/post-commit.before-backtrail-1";
        let reported = [Leftover::Replaced { path: f.repo.path(spare) }];
        assert_eq!(f.uninstall(), reported[usize::from(mend)..]);
        assert_eq!(f.repo.read(".git/hooks/post-commit"), "true\n");
        assert_eq!(f.repo.read(spare), MOVED);
    }
}

#[test]
fn a_hook_that_the_user_switched_off_is_not_switched_on() {
    let f = Fixture::new(&Sandbox::new(), "repo");
    f.hook(".git/hooks/commit-msg", "#!/bin/sh\nexit 1\n");
    f.install();
    f.repo.shell("chmod -x .git/hooks/commit-msg .git/hooks/post-commit");
    f.try_install(&Options::default()).unwrap();
    assert!(matches!(f.obstacles()[..], [("commit-msg", Obstacle::NotExecutable { .. })]));
    assert_eq!(f.commit(), ["prepare-commit-msg", "post-commit"]);
}

#[test]
fn an_install_that_died_while_moving_a_hook_loses_nothing() {
    for finish in [false, true] {
        let f = Fixture::new(&Sandbox::new(), "repo");
        f.hook(".git/hooks/post-commit", MOVED);
        let before = f.files();
        // The hook has its second name, and the script for its place is half written.
        f.repo.shell(
            "cd .git; mkdir hooks.backtrail; ln hooks/post-commit hooks.backtrail/
             echo '#!/bin' >hooks/.backtrail-tmp-x",
        );
        if finish {
            f.install();
        }
        f.commit();
        assert_eq!(f.take("theirs"), "moved\n");
        f.assert_uninstall_restores(&before);
    }
}

#[test]
fn an_install_that_failed_midway_can_be_taken_back() {
    let f = Fixture::new(&Sandbox::new(), "repo");
    f.hook(".git/hooks/post-commit", MOVED);
    f.repo.write(".git/hooks.backtrail", "in the way");
    let before = f.files();
    f.try_install(&Options::default()).unwrap_err();
    assert_eq!(f.commit(), ONE_COMMIT[..2]);
    assert_eq!(f.take("theirs"), "moved\n");
    f.assert_uninstall_restores(&before);
}

#[test]
fn uninstalling_needs_no_state() {
    let f = Fixture::new(&Sandbox::new(), "repo");
    f.hook(".git/hooks/post-commit", MOVED);
    let before = f.files();
    f.install();
    fs::remove_dir_all(f.state_dir()).unwrap();
    f.assert_uninstall_restores(&before);
    assert!(!f.state_dir().exists());
}

#[test]
fn a_copy_of_the_repository_uninstalls_only_itself() {
    let sandbox = Sandbox::new();
    let f = Fixture::new(&sandbox, "repo");
    f.hook(".git/hooks/post-commit", MOVED);
    f.install();
    f.repo.shell("cp -RP . ../copy");
    let copy = Fixture { repo: sandbox.open_repo("copy"), binary: f.binary.clone() };
    assert_eq!(copy.uninstall(), []);
    assert_eq!(copy.repo.read(".git/hooks/post-commit"), MOVED);
    assert_eq!(f.commit(), ONE_COMMIT);
}
