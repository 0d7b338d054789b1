//! Links and authors survive what people do with git. The scripts are explained in `scene.rs`.

use backtrail_testkit::Sandbox;

use crate::scene::Scene;

/// Mixed work that is not committed yet.
const WORK: &str = "a: add code o1 a1 a2\n add code a1 h1";
/// The same, committed.
const COMMITTED: &str = "a: add code o1 a1 a2\n add code a1 h1; git commit -am Work";
/// Two sessions' commits on the branch `topic`, with `main` checked out.
const TOPIC: &str = "git switch -c topic
    a: add code o1 a1 a2
    add code a1 h1; git commit -am One
    b: add code o4 b1
    git commit -am Two; git switch main";

/// A name, a script, the new lines of `code` after it, and the sessions of commits from HEAD down.
type Case = (&'static str, &'static str, &'static str, &'static [&'static str]);

#[track_caller]
fn check(set_up: fn() -> Scene, start: &str, cases: &[Case]) {
    for (case, script, lines, links) in cases {
        let mut scene = set_up();
        scene.play(start);
        scene.play(script);
        scene.assert_authors("code", lines, case);
        let found: Vec<_> = (0..links.len()).map(|n| scene.links(&format!("HEAD~{n}"))).collect();
        assert_eq!(found, *links, "{case}");
    }
}

/// Makes a test of each table, in a module for each way to be set up.
macro_rules! in_each_set_up {
    ($($name:ident: $set_up:expr,)*) => {$(
        mod $name {
            use super::*;

            #[test]
            fn every_way_to_commit() {
                check(|| $set_up, WORK, COMMITS);
            }

            #[test]
            fn rewriting_a_commit() {
                check(|| $set_up, COMMITTED, REWRITES);
            }

            #[test]
            fn landing_a_branch() {
                check(|| $set_up, TOPIC, LANDINGS);
            }
        }
    )*};
}

in_each_set_up! {
    with_trailers: Scene::new(&[]),
    without_trailers: Scene::new(&["--no-trailer"]),
    without_git_hooks: Scene::new(&["--global"]),
    // Git before 2.45 ignores this.
    with_a_reftable: Scene::in_sandbox(&Sandbox::new().with_var("GIT_DEFAULT_REF_FORMAT", "reftable"), &[]),
}

#[rustfmt::skip]
const COMMITS: &[Case] = &[
    ("-a", "git commit -am x", "a1 h1 a2", &["a"]),
    ("by path", "b: add more top b1; git add more\n git commit -m x code", "a1 h1 a2", &["a"]),
    ("partly staged", "cp code ~/all; grep -v a2 ~/all >code; git add code; cp ~/all code
        git commit -m x", "a1 h1 a2", &["a"]),
    ("the rest carried forward", "cp code ~/all; grep -v _a[12] ~/all >code; git add code
        cp ~/all code; git commit -m Mine
        b: add code o4 b1
        git commit -am Rest", "a1 h1 a2 b1", &["ab", ""]),
    ("several in one turn", "git commit -am x
        b: add code o4 b1; git commit -am One; add code b1 b2; git commit -am Two",
        "a1 h1 a2 b1 b2", &["b", "b", "a"]),
    ("several sessions", "b: add code h1 b1\n c: add code b1 c1\n git commit -am x",
        "a1 h1 b1 c1 a2", &["ab"]),
    ("stashed", "git stash; add code o8 h2; git commit -am Mine; git stash pop
        git commit -am x", "a1 h1 a2 h2", &["a", ""]),
    ("popped by another session", "git stash\n b: git stash pop\n git commit -am x",
        "a1 h1 a2", &["a"]),
    ("from another work tree", "git stash; git worktree add ../tree
        cd ../tree; git stash pop; git commit -am x
        git merge --ff-only tree", "a1 h1 a2", &["a"]),
    ("signed", "git -c gpg.program=fake-gpg commit -S -am x
        git cat-file commit HEAD | grep ^gpgsig", "a1 h1 a2", &["a"]),
    ("after one that failed", "! git -c gpg.program=false commit -S -am x
        b: add code o4 b1
        git commit -am x", "a1 h1 a2 b1", &["ab", ""]),
    ("--no-verify", "git commit --no-verify -am x", "a1 h1 a2", &["a"]),
    ("hooks skipped", "git -c core.hooksPath=/dev/null commit -am x", "a1 h1 a2", &["a"]),
    ("hooks evicted", "rm .git/hooks/*; git commit -am x
        b: add code o4 b1
        git commit -am y", "a1 h1 a2 b1", &["b", "a"]),
    ("hooks evicted by a manager", "mkdir ~/hooks; git config core.hooksPath ~/hooks
        git commit -am x", "a1 h1 a2", &["a"]),
    ("by the agent, hooks evicted", "rm -f .git/hooks/*
        b: add code o4 b1; git commit -am x", "a1 h1 a2 b1", &["ab"]),
    ("named like a reflog entry", "git -c core.hooksPath=/dev/null commit -am Fast-forward",
        "a1 h1 a2", &["a"]),
    ("on no branch", "git switch --detach; git commit -am x", "a1 h1 a2", &["a"]),
    ("stashed by a pull", "elsewhere 'add code o8 o9; git commit -am Theirs'
        git pull --rebase --autostash origin main; git commit -am x", "a1 h1 a2 o9", &["a", ""]),
];

#[rustfmt::skip]
const REWRITES: &[Case] = &[
    ("amend", "b: add code h1 b1\n git commit -a --amend --no-edit", "a1 h1 b1 a2", &["ab", ""]),
    ("amend -m", "add code a2 h2; git commit -a --amend -m New", "a1 h1 a2 h2", &["a", ""]),
    ("amend -m, no hooks", "git -c core.hooksPath=/dev/null commit --amend -m New",
        "a1 h1 a2", &["a"]),
    ("amend, signed", "git -c gpg.program=fake-gpg commit -S --amend -m New", "a1 h1 a2", &["a"]),
    ("reword", "GIT_SEQUENCE_EDITOR='sed -i.old s/^pick/reword/' GIT_EDITOR='echo New >' \
        git rebase -i HEAD~", "a1 h1 a2", &["a"]),
    ("fixup", "b: add code h1 b1
        git commit -a --fixup HEAD; git rebase -i --autosquash HEAD~2", "a1 h1 b1 a2", &["ab", ""]),
    ("squash", "b: add code h1 b1
        git commit -a --squash HEAD -m More; git rebase -i --autosquash HEAD~2",
        "a1 h1 b1 a2", &["ab", ""]),
    ("split", "git reset HEAD~; cp code ~/all; grep -v _h1 ~/all >code; git commit -am Agent
        cp ~/all code; git commit -am Mine", "a1 h1 a2", &["", "a", ""]),
    ("soft reset", "git reset --soft HEAD~; git commit -m Again", "a1 h1 a2", &["a", ""]),
    ("soft reset, uncommitted", "git reset --soft HEAD~", "a1 h1 a2", &[""]),
    ("revert", "git revert --no-edit HEAD", "", &["", "a"]),
    ("revert of a deletion", "b: grep -v -e a1 -e h1 -e o5 code >~/less; cp ~/less code
        git commit -am Less; git revert --no-edit HEAD", "a1 h1 a2", &["", "b", "a"]),
    ("rename", "git mv code moved; git commit -m Away; git mv moved code; git commit -m Back",
        "a1 h1 a2", &["", "", "a"]),
    ("re-indenting", "sed 's/^/  /' code >~/new; cp ~/new code; git commit -am Indent",
        "a1 h1 a2", &["", "a"]),
    ("pull --rebase", "elsewhere 'git reset --hard HEAD~; add code o8 o9; git commit -am Theirs'
        git pull --rebase origin main", "a1 h1 a2 o9", &["a", ""]),
];

#[rustfmt::skip]
const LANDINGS: &[Case] = &[
    ("rebase", "add code o8 h2; git commit -am Mine; git rebase main topic",
        "a1 h1 a2 b1 h2", &["b", "a", ""]),
    ("rebase, no hooks", "add code o8 h2; git commit -am Mine
        git -c core.hooksPath=/dev/null rebase main topic", "a1 h1 a2 b1 h2", &["b", "a", ""]),
    ("cherry-pick", "git cherry-pick topic; git branch -D topic", "b1", &["b", ""]),
    ("merge", "c: add code o8 c1\n git commit -am Main; git merge --no-edit topic",
        "a1 h1 a2 b1 c1", &["", "a"]),
    ("mailed", "git format-patch --stdout ..topic | git am", "a1 h1 a2 b1", &["b", "a", ""]),
    ("merge with a conflict", "add code o4 h2; git commit -am Mine; ! git merge topic
        c: grep -v '^[<=>]' code >~/new; cp ~/new code; add code b1 c1
        git commit -a --no-edit", "a1 h1 a2 h2 b1 c1", &["a", ""]),
    ("rebase with a conflict", "add code o4 h2; git commit -am Mine; ! git rebase main topic
        grep -v '^[<=>]' code >~/new; cp ~/new code; add code b1 h3
        git add code; git rebase --continue", "a1 h1 a2 h2 b1 h3", &["b", "a", ""]),
    ("cherry-pick with a conflict", "add code o4 h2; git commit -am Mine; ! git cherry-pick topic
        grep -v '^[<=>]' code >~/new; cp ~/new code; add code b1 h3
        git commit -a --no-edit", "h2 b1 h3", &["b", ""]),
    ("local squash", "git merge --squash topic; git commit --no-edit", "a1 h1 a2 b1", &["ab", ""]),
    ("local squash -m", "git merge --squash topic; git commit -m All; git branch -D topic",
        "a1 h1 a2 b1", &["ab", ""]),
    ("server squash, whole messages", r#"elsewhere 'git merge --squash origin/topic'
        elsewhere 'git commit -m All -m "$(git log --format="* %B" ..origin/topic)"'
        git pull origin main; git branch -D topic"#, "a1 h1 a2 b1", &["ab", ""]),
    ("server squash, new message", "elsewhere 'git merge --squash origin/topic; git commit -m All'
        git pull origin main; git branch -D topic", "a1 h1 a2 b1", &["ab", ""]),
    ("server squash, another patch", "elsewhere 'add code o6 o9; git commit -am Theirs'
        elsewhere 'git merge --squash origin/topic; add code b1 oa; git commit -am All'
        git pull origin main; git branch -D topic", "a1 h1 a2 b1 oa o9", &["ab", ""]),
];

#[test]
fn a_renamed_file_keeps_its_authors() {
    for (case, start, script) in [
        ("uncommitted", WORK, "mv code moved"),
        ("before its commit", WORK, "mv code moved; git add -A; git commit -m x"),
        ("after its commit", COMMITTED, "git mv code moved; git commit -m x"),
        ("by an agent", COMMITTED, "b: git mv code moved; git commit -m x"),
    ] {
        let mut scene = Scene::new(&[]);
        scene.play(start);
        scene.play(script);
        scene.assert_authors("moved", "a1 h1 a2", case);
    }
}

#[test]
fn a_linked_commit_has_a_signature_that_holds() {
    let mut scene = Scene::new(&[]);
    scene.play(
        r#"ssh-keygen -q -t ed25519 -N '' -f ~/key; echo "* $(cat ~/key.pub)" >~/signers
           git config gpg.format ssh; git config gpg.ssh.allowedSignersFile ~/signers
           git config user.signingKey ~/key; git config commit.gpgSign true
           git config log.showSignature true"#,
    );
    for script in [COMMITTED, "git commit --amend -m New", "git rebase --force-rebase HEAD~"] {
        scene.play(script);
        scene.project.git(&["verify-commit", "HEAD"]);
        scene.assert_authors("code", "a1 h1 a2", script);
        assert_eq!(scene.links("HEAD"), "a", "{script}");
    }
}

fn without_a_reflog() -> Scene {
    let sandbox = Sandbox::new();
    sandbox.shell(&sandbox.home(), "git config --global core.logAllRefUpdates false").success();
    let scene = Scene::in_sandbox(&sandbox, &[]);
    assert!(!scene.project.path(".git/logs").exists());
    scene
}

#[test]
fn gits_hooks_are_enough_where_there_is_no_reflog() {
    let seen = format!("{WORK}\n b: add code o4 b1\n backtrail status");
    #[rustfmt::skip]
    check(without_a_reflog, &seen, &[
        ("-a", "git commit -am x", "a1 h1 a2 b1", &["ab", ""]),
        ("by the agent", "c: git commit -am x", "a1 h1 a2 b1", &["ab", ""]),
        ("amend -m", "git commit -am x; git commit --amend -m New", "a1 h1 a2 b1", &["ab", ""]),
        ("rebase", "git switch -c topic; git commit -am x; git switch main
            git commit --allow-empty -m Moved; git rebase main topic", "a1 h1 a2 b1", &["ab", ""]),
    ]);
}

#[test]
fn lines_that_no_step_has_seen_keep_their_authors_where_there_is_no_reflog() {
    #[rustfmt::skip]
    check(without_a_reflog, WORK, &[
        ("the human's", "git commit -am x", "a1 h1 a2", &["a"]),
        ("the agent's", "b: add code o4 b1; git commit -am x", "a1 h1 a2 b1", &["ab"]),
    ]);
}

#[test]
fn a_late_worker_does_not_take_a_commit_for_the_source_of_its_own_lines() {
    for set_up in [without_a_reflog, || Scene::new(&[])] {
        let mut scene = set_up();
        scene.play(WORK);
        let held = scene.project.without_workers();
        scene.play("b: add code o4 b1; git commit -am x; git commit --allow-empty -m y");
        drop(held);
        scene.assert_authors("code", "a1 h1 a2 b1", "the worker came after the commit");
    }
}

#[test]
fn lines_keep_their_authors_in_a_file_that_a_colleague_has_renamed_meanwhile() {
    for landing in [
        "git pull --rebase origin main",
        "elsewhere 'git merge --squash origin/side; git commit -m Squashed'
         git switch main; git pull origin main",
    ] {
        let mut scene = Scene::new(&["--no-trailer"]);
        scene.play(
            "elsewhere 'git mv code renamed; git commit -m Renamed'; git switch -c side
             a: add code o1 a1 a2; git commit -am Ours",
        );
        scene.play(landing);
        scene.assert_authors("renamed", "a1 a2", landing);
        assert_eq!(scene.links("HEAD"), "a", "{landing}");
    }
}
