//! Turns that reach from one work tree into another. See `scene.rs` for the scripts.

use crate::harness::Project;
use crate::scene::{Scene, blame};

/// A name, the turn's work given the other work tree, and the authors of its file `new` there.
type Case = (&'static str, fn(&mut Scene, &Project), &'static str);

#[test]
fn a_turn_has_the_lines_that_it_writes_in_another_work_tree_and_no_others() {
    let cases: [Case; 5] = [
        (
            "with an edit tool",
            |scene, _| scene.a.write("../linked/new", "call_a1(its_arguments);\n").unwrap(),
            "a",
        ),
        (
            "with a command",
            |scene, _| drop(scene.a.shell("add ../linked/new top a1").unwrap()),
            "a",
        ),
        (
            "after moving there",
            |scene, linked| {
                scene.a.change_dir(linked.root());
                scene.a.shell("add new top a1").unwrap();
            },
            "a",
        ),
        (
            "committing there",
            |scene, _| {
                scene
                    .a
                    .shell("cd ../linked; add new top a1; git add new; git commit -m x")
                    .unwrap();
            },
            "a",
        ),
        (
            "the human, while it works at home",
            |scene, linked| {
                scene.a.shell("add code o1 a1").unwrap();
                linked.shell("add new top h1");
            },
            "h",
        ),
    ];
    for (case, work, authors) in cases {
        let mut scene = Scene::new(&[]);
        scene.play("git worktree add ../linked");
        let linked = Project(scene.project.sandbox().open_repo("home/linked"));
        scene.a.prompt("a").unwrap();
        work(&mut scene, &linked);
        scene.a.finish("Done.").unwrap();
        assert_eq!(scene.letters(&blame(&linked, "new")), authors, "{case}");

        linked.shell("git add new; git diff --cached --quiet || git commit -m x");
        assert_eq!(scene.letters(&blame(&linked, "new")), authors, "{case}, committed");
        assert_eq!(scene.links("linked"), authors.replace('h', ""), "{case}");
        scene.play("git merge linked; git worktree remove ../linked");
        assert_eq!(scene.letters(&blame(&scene.project, "new")), authors, "{case}, merged");
    }
}

#[test]
fn a_turn_may_make_a_work_tree_and_remove_it_again() {
    let mut scene = Scene::new(&[]);
    scene.play(
        "a: git worktree add ../linked; cd ../linked; add code o1 a1; git commit -am x
         a: git worktree remove ../linked; git merge linked",
    );
    scene.assert_authors("code", "a1", "merged");
    assert_eq!(scene.links("HEAD"), "a");
}

#[test]
fn a_turn_gets_no_line_that_was_written_before_it_came() {
    let mut scene = Scene::new(&[]);
    scene.play("git worktree add ../linked; backtrail status");
    let linked = Project(scene.project.sandbox().open_repo("home/linked"));
    scene.a.prompt("a").unwrap();
    linked.shell("add mine top h1");
    scene.a.change_dir(linked.root());
    scene.a.shell("add new top a1").unwrap();
    scene.a.finish("Done.").unwrap();
    assert_eq!(scene.letters(&blame(&linked, "new")), "a");
    assert_ne!(scene.letters(&blame(&linked, "mine")), "a");
}

#[test]
fn work_that_another_work_tree_committed_unseen_keeps_its_author() {
    let mut scene = Scene::new(&[]);
    scene.play(
        "a: add code o1 a1 a2
         git stash; git worktree add ../linked
         cd ../linked; git stash pop; git -c core.hooksPath=/dev/null commit -am There
         git merge --ff-only linked
         b: add code o5 b1; git commit -am Here",
    );
    scene.assert_authors("code", "a1 a2 b1", "merged");
}

#[test]
fn such_work_keeps_its_author_when_a_block_is_moved_to_its_file_before_anybody_looks() {
    let mut scene = Scene::new(&[]);
    scene.play(
        "a: add code o1 a1 a2; add other top a3 a4 a5
         git stash -u; git worktree add ../linked
         cd ../linked; git stash pop; git add -A; git -c core.hooksPath=/dev/null commit -m There",
    );
    let held = scene.project.without_workers();
    scene.play(
        "git merge --ff-only linked
         b: add code o5 b1
         git commit -am Here
         b: add code o7 a3 a4; remove other a3 a4",
    );
    drop(held);
    scene.assert_authors("code", "a1 a2 b1 a3 a4", "merged");
}
