use backtrail_githooks::{Hook, Obstacle, Options};
use backtrail_testkit::Sandbox;

use crate::fixture::{Fixture, ONE_COMMIT};

/// Logs its name, a neighbour's content and its arguments, and refuses the word "bad".
const SHELL_CODE: &str = r#"
echo "$(basename "$0") $(cat "$(dirname "$0")/neighbour") $*" >>"$HOME/theirs"
test -f "$(dirname "$0")/../../.git/HEAD" || exit 9
"#;
const ENDINGS: [&str; 2] = [
    "if grep -q bad \"$1\"; then exit 3; fi\nexit 0",
    "exec sh -c '! grep -q bad \"$1\"' - \"$1\"\n",
];

/// Checks a `commit-msg` hook that behaves like [`SHELL_CODE`].
#[track_caller]
fn assert_still_runs(set_up: impl Fn(&Fixture)) {
    let f = Fixture::new(&Sandbox::new(), "repo");
    set_up(&f);
    f.repo.write(".git/hooks/neighbour", "near");
    f.repo.commit_all("tracked files");
    let unwrapped = f.take("theirs");
    assert_eq!(unwrapped, "commit-msg near .git/COMMIT_EDITMSG\n");
    let before = f.files();

    f.install();
    assert_eq!(f.commit(), ONE_COMMIT);
    assert_eq!(f.take("theirs"), unwrapped);
    assert_eq!(f.try_commit("bad").code, Some(1));
    assert_eq!(f.take("calls"), "prepare-commit-msg\n");
    assert_eq!(f.status(), "");
    f.assert_uninstall_restores(&before);
}

#[test]
fn each_hook_gets_gits_arguments() {
    let f = Fixture::new(&Sandbox::new(), "repo");
    assert_eq!(f.obstacles().len(), 5);
    assert_eq!(f.obstacles()[0].1, Obstacle::NotInstalled);
    f.install();
    assert_eq!(f.commit(), ONE_COMMIT);
    assert_eq!(f.take("prepare-commit-msg.args"), "[.git/COMMIT_EDITMSG][message]");
    f.repo.shell("git switch -q -c old HEAD~ && git merge -q main");
    assert_eq!(f.take("post-merge.args"), "[0]");
    assert_eq!(f.linked().commit(), ONE_COMMIT);
}

#[test]
fn shell_scripts_keep_their_name_folder_and_exit_code() {
    for shebang in ["#!/bin/sh", "#! /usr/bin/env sh", "#!/bin/sh -eu", "# none"] {
        for ending in ENDINGS {
            assert_still_runs(|f| {
                f.hook(".git/hooks/commit-msg", &[shebang, SHELL_CODE, ending].concat());
                f.repo.shell("chmod 510 .git/hooks/commit-msg");
            });
        }
    }
}

#[test]
fn links_keep_their_target_untouched() {
    for link in [
        "ln -s ../../scripts/check .git/hooks/commit-msg",
        "ln -s \"$PWD/scripts/check\" .git/hooks/commit-msg",
        "cp scripts/check .git/hooks/all && ln -s all .git/hooks/commit-msg",
        "ln scripts/check .git/hooks/commit-msg",
    ] {
        assert_still_runs(|f| {
            f.hook("scripts/check", &["#!/bin/sh", SHELL_CODE, ENDINGS[0]].concat());
            f.repo.shell(link);
        });
    }
}

#[test]
fn other_languages_keep_their_name_and_neighbours() {
    // Like Python or Ruby, this interpreter would fail on shell code.
    let interpreter = "#!/bin/sh\ngrep -q backtrail \"$1\" && exit 8\nexec sh -c \"$(cat \"$HOME/code\")\" \"$@\"";
    for first_lines in ["#!/usr/bin/env language\n", "#!/bin/sh\n\"exec\" language \"$0\" \"$@\"\n"]
    {
        assert_still_runs(|f| {
            f.hook("../bin/language", interpreter);
            f.repo.write("../home/code", [SHELL_CODE, ENDINGS[0]].concat());
            f.hook(".git/hooks/commit-msg", first_lines);
        });
    }
}

#[test]
fn a_binary_still_decides() {
    let f = Fixture::new(&Sandbox::new(), "repo");
    let program = f.repo.sandbox().env().find_program("false").unwrap();
    f.repo.shell(&format!("cp {} .git/hooks/commit-msg", program.display()));
    let before = f.files();
    f.install();
    assert_eq!(f.try_commit("subject").code, Some(1));
    f.assert_uninstall_restores(&before);
}

#[test]
fn inactive_hooks_stay_inactive() {
    let f = Fixture::new(&Sandbox::new(), "repo");
    f.repo.write(".git/hooks/commit-msg", "#!/bin/sh\nexit 1\n");
    f.repo.shell("ln -s nowhere .git/hooks/prepare-commit-msg");
    let before = f.files();
    f.install();
    assert_eq!(f.commit(), ONE_COMMIT);
    f.assert_uninstall_restores(&before);
}

#[test]
fn a_neighbour_that_comes_later_is_found() {
    let f = Fixture::new(&Sandbox::new(), "repo");
    f.hook(".git/hooks/post-commit", "cat \"$0.d\"/* >>\"$HOME/theirs\"\n");
    f.install();
    f.commit();
    f.repo.write(".git/hooks/post-commit.d/later", "found");
    f.commit();
    assert_eq!(f.take("theirs"), "found");
}

#[test]
fn a_hook_that_rewrites_the_message_runs_before_ours() {
    let f = Fixture::new(&Sandbox::new(), "repo");
    f.hook(".git/hooks/commit-msg", "#!/bin/sh\necho rewritten >\"$1\"\nexit 0\n");
    f.install();
    f.commit();
    assert_eq!(f.repo.git(&["log", "-1", "--format=%B"]), "rewritten\n\nOurs: 1");
}

#[test]
fn a_failing_post_commit_hook_does_not_hide_the_commit() {
    let f = Fixture::new(&Sandbox::new(), "repo");
    f.hook(".git/hooks/post-commit", "#!/bin/sh\nexit 2\n");
    f.install();
    assert_eq!(f.commit(), ONE_COMMIT);
}

#[test]
fn a_commit_made_by_a_hook_is_seen_too() {
    let f = Fixture::new(&Sandbox::new(), "repo");
    let nested = "#!/bin/sh\ngrep -q inner \"$1\" || ! git commit -q --allow-empty -m inner\n";
    f.hook(".git/hooks/commit-msg", nested);
    f.install();
    f.try_commit("outer");
    assert_eq!(f.take("calls").lines().skip(1).collect::<Vec<_>>(), ONE_COMMIT);
}

#[test]
fn both_sides_get_all_of_the_input() {
    for shebang in ["#!/bin/sh\n", ""] {
        let f = Fixture::new(&Sandbox::new(), "repo");
        let script = format!("{shebang}cat >\"$HOME/theirs\"\ntest ! -e \"$HOME/refuse\"\n");
        f.hook(".git/hooks/pre-push", &script);
        f.hook(".git/hooks/post-rewrite", &script);
        f.try_install(&Options { hooks: Hook::ALL.into(), ..Options::default() }).unwrap();
        f.repo.shell("git init -q --bare ../remote && git branch other");
        let id = f.repo.git(&["rev-parse", "HEAD"]);

        f.repo.git(&["push", "../remote", "main", "other"]);
        let line = |name| format!("refs/heads/{name} {id} refs/heads/{name} {:040}\n", 0);
        assert_eq!(f.take("theirs"), line("main") + &line("other"));
        assert_eq!(f.take("pre-push.stdin"), line("main") + &line("other"));
        f.repo.git(&["push", "../remote", "main"]);
        assert_eq!(f.take("theirs") + &f.take("pre-push.stdin"), "");

        f.repo.write("../home/refuse", "");
        f.repo.git(&["commit", "--amend", "--allow-empty", "-m", "again"]);
        let rewritten = format!("{id} {}\n", f.repo.git(&["rev-parse", "HEAD"]));
        assert_eq!(f.take("theirs"), rewritten);
        assert_eq!(f.take("post-rewrite.stdin"), rewritten);
        assert_eq!(f.repo.try_git(&["push", "--force", "../remote", "main"]).code, Some(1));
        assert_eq!(f.take("pre-push.stdin"), "");
    }
}

#[test]
fn hooks_that_link_to_one_another_each_call_us_once() {
    let f = Fixture::new(&Sandbox::new(), "repo");
    f.hook(".git/hooks/commit-msg", "#!/bin/sh\nbasename \"$0\" >>\"$HOME/theirs\"\n");
    f.repo.shell("cd .git/hooks; ln -s commit-msg pre-commit; ln -s commit-msg post-commit");
    let before = f.files();
    f.install();
    assert_eq!(f.commit(), ONE_COMMIT);
    assert_eq!(f.take("theirs"), "pre-commit\ncommit-msg\npost-commit\n");
    f.assert_uninstall_restores(&before);

    f.hook(".git/hooks/commit-msg", "#!/usr/bin/env other-language\n");
    f.try_install(&Options::default()).unwrap();
    assert!(matches!(f.obstacles()[..], [("commit-msg", Obstacle::LinkedTo { .. })]));
}
