use std::fs;

use backtrail_git::Cause::{self, *};
use backtrail_testkit::{Sandbox, TestRepo};
use fastrand::Rng;

use crate::{damage, id_of, open};

/// `side` adds two files, `clash` conflicts with `main`, and `ahead` follows it.
const BRANCHES: &str = "git config core.editor true
    save() { echo $2 >$1; git add $1; git commit -m $2; }
    save file Base; git switch -c side; save one One; save two Two
    git switch -c clash main; save file Clash
    git switch main; save file Main
    git switch -c ahead; save more Ahead; git switch main";

/// An empty repository for each way to store refs and name objects that this git has.
fn of_every_format() -> Vec<TestRepo> {
    let init = |option: &str| {
        let sandbox = Sandbox::new();
        let output = sandbox.shell(sandbox.root(), &format!("git init {option} repo"));
        // Reftables came with git 2.45.
        let is_too_old = option.contains("reftable") && output.stderr.contains("unknown option");
        (!is_too_old).then(|| output.success())?;
        let repo = sandbox.open_repo("repo");
        assert_eq!(open(&repo).has_reftable(), option.contains("reftable"));
        Some(repo)
    };
    ["", "--object-format=sha256", "--ref-format=reftable"].into_iter().filter_map(init).collect()
}

#[test]
fn each_command_has_its_cause() {
    const RESOLVE: &str = "echo Both >file; git add file";
    let todo =
        |edit: &str| format!("git -c sequence.editor='sed -i.old {edit}' rebase -i main side");
    #[rustfmt::skip]
    let cases: &[(&str, &[Cause])] = &[
        ("git commit --allow-empty -m 'rebase (pick): Merge made by hand'", &[Commit]),
        ("git commit --allow-empty -m Fast-forward", &[Commit]),
        ("git commit --amend -m Fast-forward", &[Amend]),
        ("git commit --amend --allow-empty-message -m ''", &[Amend]),
        ("git merge --no-edit side", &[Merge]),
        ("git pull --no-rebase --no-edit . side:fetched", &[Merge]),
        ("git merge --squash side; git commit --no-edit", &[Commit]),
        (&format!("! git merge clash; {RESOLVE}; git merge --continue"), &[Resolution]),
        ("git cherry-pick main..side", &[Replay, Replay]),
        ("git cherry-pick --edit side", &[Replay]),
        (&format!("! git cherry-pick clash; {RESOLVE}; git cherry-pick --continue"), &[Resolution]),
        ("git revert --no-edit HEAD", &[Replay]),
        ("git format-patch -1 --stdout side | git am", &[Replay]),
        ("git rebase main side", &[Rebase, Rebase]),
        ("git rebase --apply main side", &[Rebase, Rebase]),
        ("git pull --rebase . side", &[Rebase]),
        ("git commit --amend -m Fast-forward; git rebase side", &[Amend, Rebase]),
        (&format!("! git rebase clash; {RESOLVE}; git rebase --continue"), &[Resolution]),
        (&todo("2s/pick/fixup/"), &[Rebase, Fold]),
        (&todo("2s/pick/squash/"), &[Rebase, Fold]),
        (&format!("GIT_EDITOR='echo New >' {}", todo("2s/pick/reword/")),
            &[Rebase, Rebase, Rebase]),
        (&(todo("2s/pick/edit/") + "; git commit --amend -m New; git rebase --continue"),
            &[Rebase, Rebase, Amend]),
        ("git merge ahead", &[]),
        ("git pull --ff-only . ahead", &[]),
        ("git cherry-pick --ff ahead", &[]),
        ("git reset --soft HEAD~", &[]),
        ("git switch --detach side", &[]),
        ("git update-ref HEAD side", &[]),
    ];
    for repo in of_every_format() {
        repo.shell(&format!("{BRANCHES}; cp -R . ../start"));
        let found = open(&repo);
        let (old, mark) = (found.moves().unwrap(), found.moves_mark().unwrap());
        for (script, causes) in cases {
            repo.shell("rm -rf .git *; cp -R ../start/. .; git update-index --refresh");
            repo.shell(script);
            let moves = found.moves().unwrap();
            let new = moves.strip_prefix(&old[..]).unwrap();
            let made = new.iter().map(|entry| entry.cause).filter(|cause| *cause != Other);
            assert_eq!(Vec::from_iter(made), *causes, "{script}");

            let mut reached = (Some(id_of(&repo.sandbox().open_repo("start"), "HEAD")), mark);
            for entry in new {
                assert_eq!((entry.from, entry.marks[0]), reached, "{script}");
                assert!(entry.marks[0] < entry.marks[1], "{script}");
                reached = (entry.to, entry.marks[1]);
            }
            let now = (Some(id_of(&repo, "HEAD")), found.moves_mark().unwrap());
            assert_eq!(reached, now, "{script}");
        }
    }
}

#[test]
fn a_reflog_begins_with_the_first_commit_and_may_be_absent() {
    for repo in of_every_format() {
        let found = open(&repo);
        let all = || (found.moves().unwrap(), found.moves_mark().unwrap());
        assert_eq!(all(), (vec![], 0));
        let first = repo.commit_all("First").parse().ok();
        let moves = Vec::from_iter(all().0.iter().map(|m| (m.from, m.to, m.cause, m.marks[0])));
        assert_eq!(moves, [(None, first, Commit, 0)]);
        repo.shell("git reflog expire --expire=all --all");
        assert_eq!(all(), (vec![], 0));
    }
    for repo in of_every_format() {
        repo.shell("git -c core.logAllRefUpdates=false commit --allow-empty -m Unlogged");
        assert_eq!((open(&repo).moves().unwrap(), open(&repo).moves_mark().unwrap()), (vec![], 0));
    }
}

#[test]
fn work_trees_have_their_own_moves_and_share_the_stashes() {
    for repo in of_every_format() {
        repo.shell(&format!("{BRANCHES}; git worktree add ../linked side"));
        let linked = repo.sandbox().open_repo("linked");
        let before = open(&repo).moves().unwrap();
        let commit = linked.commit_all("There").parse().ok();
        assert_eq!(open(&linked).moves().unwrap().pop().unwrap().to, commit);
        assert_eq!(open(&repo).moves().unwrap(), before);

        for (script, count) in [
            ("true", 0),
            ("for n in 1 2 3; do echo $n >file; git stash; done", 3),
            ("git stash drop stash@{1}", 2),
            ("git stash clear", 0),
        ] {
            linked.shell(script);
            let listed =
                Vec::from_iter((0..count).map(|n| id_of(&repo, &format!("stash@{{{n}}}"))));
            for place in [&repo, &linked] {
                assert_eq!(open(place).stashes().unwrap(), listed, "{script}");
            }
        }
    }
}

#[test]
fn the_commit_that_git_is_bringing_in_is_named() {
    for repo in of_every_format() {
        repo.shell(BRANCHES);
        let (found, clash) = (open(&repo), id_of(&repo, "clash"));
        for command in ["merge", "cherry-pick", "revert", "rebase main"] {
            repo.shell(&format!("if git {command} clash; then false; fi"));
            assert_eq!(found.incoming(), [clash], "{command}");
            repo.shell(&format!("git {} --abort", command.trim_end_matches(" main")));
            assert_eq!(found.incoming(), [], "{command}");
        }
        repo.shell("git fetch . side");
        assert_eq!((found.incoming(), found.fetched()), (vec![], Some(id_of(&repo, "side"))));
        repo.shell("cd .git; echo short >FETCH_HEAD; seq 99 >MERGE_HEAD; mkfifo REVERT_HEAD");
        assert_eq!((found.incoming(), found.fetched()), (vec![], None));
    }
}

#[test]
fn damage_to_a_reflog_costs_only_the_entries_that_it_touches() {
    let repo = Sandbox::new().init_repo("repo");
    repo.shell(BRANCHES);
    let (found, log) = (open(&repo), fs::read(repo.path(".git/logs/HEAD")).unwrap());
    let sound = found.moves().unwrap();
    for seed in 0..1000 {
        let mut rng = Rng::with_seed(seed);
        let victim = rng.usize(..sound.len());
        let [start, end] = sound[victim].marks.map(|mark| mark as usize);
        let damaged = [&log[..start], &damage(&mut rng, &log[start..end - 1]), &log[end - 1..]];
        repo.write(".git/logs/HEAD", damaged.concat());
        let moves = found.moves().unwrap();
        let [ours, theirs] = [&moves, &sound].map(|all| Vec::from_iter(all.iter().map(|m| m.to)));
        assert!(ours.starts_with(&theirs[..victim]), "seed {seed}");
        assert!(ours.ends_with(&theirs[victim + 1..]), "seed {seed}");
        assert!(moves.is_sorted_by(|a, b| a.marks[1] <= b.marks[0]), "seed {seed}");
    }
    // Git may be writing the last one.
    repo.write(".git/logs/HEAD", &log[..log.len() - 1]);
    assert_eq!(found.moves().unwrap(), sound[..sound.len() - 1]);
}
