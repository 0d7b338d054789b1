//! Authors across a rewind, and across times when nothing was recorded. See `scene.rs`.

use crate::harness::strings;
use crate::scene::{Scene, blame};

#[track_caller]
fn assert_before_and_after_a_commit(scene: &Scene, lines: &str, links: &str, case: &str) {
    scene.assert_authors("code", lines, case);
    scene.project.commit_all("All");
    scene.assert_authors("code", lines, &format!("{case}, committed"));
    assert_eq!(scene.links("HEAD"), links, "{case}");
}

#[test]
fn lines_that_come_back_from_a_step_have_their_authors_again() {
    #[rustfmt::skip]
    let cases = [
        ("rewound", "b: remove code a1 h1; add code a2 b1\n $REWIND", "a1 h1 a2", "a"),
        ("by an agent", "git checkout code\n b: $REWIND", "a1 h1 a2", "a"),
        ("edited afterwards", "git checkout code; $REWIND; add code h1 h2\n b: add code h2 b1",
            "a1 h1 h2 b1 a2", "ab"),
        ("past a commit", "git commit -am Work\n b: remove code a1 h1 o5; git commit -am Less
            $REWIND", "a1 h1 a2", ""),
        ("saved in mid-turn", "b: add code a2 b1; backtrail save; add code b1 b2",
            "a1 h1 a2 b1 b2", "ab"),
        ("undone", "b: remove code a1 h1; add code a2 b1\n backtrail undo --yes", "a1 h1 a2", "a"),
        ("redone", "b: add code a2 b1\n $REWIND; backtrail redo --yes", "a1 h1 a2 b1", "ab"),
    ];
    for (case, script, lines, links) in cases {
        let mut scene = Scene::new(&[]);
        scene.play("a: add code o1 a1 a2\n add code a1 h1; backtrail save");
        let step = strings(&scene.project.json(&["steps"]), "id").remove(0);
        scene.play(&script.replace("$REWIND", &format!("backtrail rewind {step} --yes")));
        assert_before_and_after_a_commit(&scene, lines, links, case);
    }
}

/// Whoever writes in a gap, the line's name begins with `o`.
#[test]
fn what_is_written_in_a_gap_is_unknown_and_what_lies_around_it_is_not() {
    for (stop, resume) in [("pause", "unpause"), ("save; backtrail disable", "enable")] {
        for (gap, links) in [
            ("add code h1 o9", "a"),
            ("b: add code h1 o9", "a"),
            ("add code h1 o9; git stash; git stash pop", "a"),
        ] {
            let mut scene = Scene::new(&[]);
            scene.play(&format!(
                "a: add code o1 a1
                 add code a1 h1; backtrail {stop}
                 {gap}
                 backtrail {resume}; add code o9 h2
                 c: add code h2 c1"
            ));
            let case = format!("{stop}: {gap}");
            assert_before_and_after_a_commit(&scene, "a1 h1 o9 h2 c1", links, &case);
        }
    }
}

#[test]
fn a_pause_needs_no_end_for_its_lines_to_be_unknown() {
    let mut scene = Scene::new(&[]);
    scene.play("backtrail pause\n a: add code o1 o9\n add code o9 oa");
    assert_before_and_after_a_commit(&scene, "o9 oa", "", "paused");
    scene.play("backtrail unpause");
    scene.assert_authors("code", "o9 oa", "afterwards");
}

#[test]
fn a_turn_gets_no_line_from_a_pause_within_it() {
    let mut scene = Scene::new(&[]);
    scene.a.prompt("a").unwrap();
    scene.a.shell("add code o1 a1").unwrap();
    scene.play("backtrail pause; add code a1 o9; backtrail unpause");
    scene.a.shell("add code o9 a2").unwrap();
    scene.a.finish("Done.").unwrap();
    for _ in ["uncommitted", "committed"] {
        // What follows the pause is a turn with no prompt.
        let answers = blame(&scene.project, "code");
        assert_eq!(scene.letters(&answers[1..3]), "ao");
        assert_eq!(answers[3]["session_id"], scene.a.session_id());
        scene.project.commit_all("All");
    }
}

#[test]
fn the_work_of_an_agent_whose_hooks_were_evicted_is_not_the_humans() {
    for ending in ["true", "git commit -am Unseen", "backtrail doctor --fix"] {
        let mut scene = Scene::new(&[]);
        scene.play("a: add code o1 a1\n rm .claude/settings.local.json\n b: add more top o9");
        scene.play(ending);
        for _ in ["uncommitted", "committed"] {
            scene.assert_authors("code", "a1", ending);
            scene.assert_authors("more", "o9", ending);
            scene.project.commit_all("All");
        }
    }
}
