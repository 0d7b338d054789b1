//! Nobody gets credit for another's lines. The scripts are explained in `scene.rs`.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt as _;

use backtrail_testkit::Sandbox;
use serde_json::{Value, json};

use crate::harness::{Project, append};
use crate::scene::{Scene, blame};

const THEIRS: &str = "elsewhere 'add code o7 o9; git commit -am Theirs'";

#[test]
fn each_line_has_its_own_author_before_and_after_the_commit() {
    #[rustfmt::skip]
    let cases = [
        ("between turns", "add code o1 h1\n a: add code h1 a1 a2\n add code a1 h2; add code a2 h3
            c: add code h2 c1", "h1 a1 h2 c1 a2 h3"),
        ("a line reworded", "a: add code o1 a1 a2 a3\n sed s/a2/h1/ code >~/new; cp ~/new code",
            "a1 h1 a3"),
        ("the human's line reworded", "add code o1 h1 h2
            a: sed s/h2/a1/ code >~/new; cp ~/new code", "h1 a1"),
        ("with no agent at all", "add code o1 h1; git commit -am One; add code h1 h2", "h1 h2"),
        ("re-indented", "a: add code o1 a1\n add code a1 h1
            b: sed 's/^/  /' code >~/new; cp ~/new code", "a1 h1"),
        ("moved", "a: add code o1 a1 a2\n add code a2 h1
            b: (tail -n +5 code; head -n 4 code) >~/new; cp ~/new code", "a1 a2 h1"),
        ("pulled", &format!("{THEIRS}\n a: git pull origin main; add code o9 a1"), "o9 a1"),
        ("pulled with a merge", &format!("{THEIRS}; add code o1 h1; git commit -am Mine
            a: git pull --no-rebase origin main"), "h1 o9"),
        ("pulled with a rebase", &format!("{THEIRS}
            a: add code o1 a1; git commit -am Mine; git pull --rebase origin main"), "a1 o9"),
        ("pulled by the human", &format!("{THEIRS}; git pull origin main; add code o9 h1"),
            "o9 h1"),
        ("merged, uncommitted", &format!("{THEIRS}\n a: git pull --squash origin main"), "o9"),
        ("the human's branch merged", "git switch -c side; add code o1 h1; git commit -am Mine
            git switch main\n a: git merge --no-ff side", "h1"),
    ];
    for (case, script, lines) in cases {
        let mut scene = Scene::new(&[]);
        scene.play(script);
        scene.assert_authors("code", lines, case);
        scene.project.commit_all("All");
        scene.assert_authors("code", lines, &format!("{case}, committed"));
    }
}

#[test]
fn a_turn_that_only_talked_or_read_made_no_change() {
    let mut scene = Scene::new(&[]);
    scene.a.prompt("a").unwrap();
    scene.play("add code o1 h1");
    scene.a.finish("An answer.").unwrap();
    scene.b.prompt("b").unwrap();
    scene.b.read("code").unwrap();
    scene.play("add code h1 h2");
    scene.b.finish("An answer.").unwrap();
    scene.assert_authors("code", "h1 h2", "uncommitted");
    scene.project.commit_all("Mine");
    scene.assert_authors("code", "h1 h2", "committed");
    assert_eq!(scene.links("HEAD"), "");
}

#[test]
fn two_sessions_at_once_in_one_file_each_get_their_own_lines() {
    let mut scene = Scene::new(&[]);
    let Scene { project, a, b } = &mut scene;
    let insert = |after: &str, name: &str| {
        project.shell(&format!("add code {after} {name}"));
        let [old, new] = [after, name].map(|name| format!("call_{name}(its_arguments);\n"));
        let new = format!("{old}{new}");
        json!({"file_path": project.path("code"), "old_string": old, "new_string": new})
    };
    a.prompt("a").unwrap();
    b.prompt("b").unwrap();
    a.tool("Edit", insert("o1", "a1"), "Edited.").unwrap();
    insert("a1", "b1");
    b.write("code", &project.read("code")).unwrap();
    a.tool("Edit", insert("b1", "a2"), "Edited.").unwrap();
    a.finish("Done.").unwrap();
    b.tool("Edit", insert("a2", "b2"), "Edited.").unwrap();
    b.finish("Done.").unwrap();
    scene.assert_authors("code", "a1 b1 a2 b2", "uncommitted");
    scene.project.commit_all("Both");
    scene.assert_authors("code", "a1 b1 a2 b2", "committed");
    assert_eq!(scene.links("HEAD"), "ab");
}

#[test]
fn odd_files_are_attributed_like_any_other() {
    let large: String =
        (0..100_000).map(|n| format!("const VALUE_{n:06}: usize = 1_{n:06}_0;\n\n")).collect();
    assert!(large.len() >= 4_000_000);
    let cases: &[(&[u8], &[u8], &[u8])] = &[
        (b"latin-1", b"caf\xe9 au lait\nd\xe9j\xe0 vu\n", b"caf\xe8 au lait\n"),
        (b"crlf", b"The first line.\r\nThe second.\r\n", b"The third.\r\n"),
        (b"no last newline", b"The first line.\n", b"The second."),
        (b"large", large.as_bytes(), b"// Mine.\n"),
        (b"two\nlines", b"The first line.\n", b"The second.\n"),
        // Other systems refuse such a name.
        #[cfg(target_os = "linux")]
        (b"caf\xe9", b"The first line.\n", b"The second.\n"),
    ];
    for (name, agents, humans) in cases {
        let (mut scene, name) = (Scene::new(&[]), OsStr::from_bytes(name));
        scene.a.prompt("a").unwrap();
        scene.a.shell("true 'A generator runs.'").unwrap();
        scene.project.write(name, agents);
        scene.a.finish("Done.").unwrap();
        append(&scene.project.path(name), humans);

        let expected = "a".repeat(agents.iter().filter(|byte| **byte == b'\n').count()) + "h";
        let is_right = || scene.letters(&blame(&scene.project, name)) == expected;
        assert!(is_right(), "{name:?}, uncommitted");
        scene.project.commit_all("Odd");
        assert!(is_right(), "{name:?}, committed");
    }
}

#[test]
fn a_binary_file_counts_as_a_whole() {
    let mut scene = Scene::new(&[]);
    for (script, author) in [(r"a: printf 'a\0\nb\n' >blob", "a"), (r"printf 'c\n' >>blob", "h")] {
        scene.play(script);
        assert_eq!(scene.letters(&blame(&scene.project, "blob")), author);
        scene.project.commit_all("Binary");
        assert_eq!(scene.letters(&blame(&scene.project, "blob")), author);
    }
}

#[test]
fn a_line_names_its_commit_and_checkpoint_once_it_has_them() {
    let mut scene = Scene::new(&[]);
    let old = scene.project.git(&["rev-parse", "HEAD"]);
    scene.play("a: add code o1 a1");
    let place = |project: &Project, index: usize| {
        let answer = blame(project, "code").remove(index);
        json!([answer["line"], answer["commit"], answer["checkpoint_id"]])
    };
    assert_eq!(place(&scene.project, 0), json!([1, old, null]));
    assert_eq!(place(&scene.project, 1), json!([2, null, null]));

    let new = scene.project.commit_all("Work");
    scene.play("add code top h1");
    assert_eq!(place(&scene.project, 0), json!([1, null, null]));
    assert_eq!(place(&scene.project, 2), json!([3, new, scene.project.trailers()[0]]));
}

#[test]
fn a_file_with_no_record_is_said_to_have_none() {
    for project in [Project::plain(), Project::enabled()] {
        assert_eq!(blame(&project, "README")[0]["author"], "unknown");
        assert_says(&project, "README", "no record");
    }
}

#[test]
fn what_was_uncommitted_before_enable_is_unknown() {
    let project = Project::plain();
    project.write("README", "Written by nobody knows whom.\n");
    project.ok(&["enable"]);
    assert_eq!(blame(&project, "README")[0]["author"], "unknown");
    project.commit_all("Old work");
    assert_eq!(blame(&project, "README")[0]["author"], "unknown");
}

#[test]
fn a_teammate_gets_the_same_answer_once_the_checkpoints_are_there() {
    let mut scene = Scene::new(&[]);
    scene.play(
        "a: add code o1 a1 a2
         add code a1 h1; git commit -am One
         b: add code h1 b1
         c: add code b1 c1
         add code o8 h2; git commit -am Two",
    );
    scene.assert_authors("code", "a1 h1 b1 c1 a2 h2", "at home");
    let ours: Vec<Value> = blame(&scene.project, "code");

    // A home of its own keeps our corpus from the teammate.
    let sandbox = Sandbox::new().with_var("OURS", scene.project.root());
    sandbox.shell(&sandbox.home(), r#"git clone "$OURS" clone"#).success();
    let teammate = Project(sandbox.open_repo("home/clone"));
    assert_eq!(scene.letters(&blame(&teammate, "code")), "o".repeat(ours.len()));
    assert_says(&teammate, "code", "not in this clone");

    teammate.shell(
        r#"store=.git/backtrail/checkpoints.git ref=refs/backtrail/checkpoints/v1
           git --git-dir=$store fetch "$OURS/$store" +$ref:$ref"#,
    );
    assert_eq!(blame(&teammate, "code"), ours);
}

#[track_caller]
fn assert_says(project: &Project, file: &str, words: &str) {
    let screen = project.screen(&["blame", file]);
    assert!(screen.to_lowercase().contains(words), "{screen}");
}

#[test]
fn a_block_keeps_its_author_when_two_commands_move_it_out_of_a_file_with_no_other_change() {
    let mut scene = Scene::new(&[]);
    scene.play("add code o1 h1 h2");
    scene.a.prompt("a").unwrap();
    scene.a.shell("grep call_h code >~/cut; remove code h1 h2").unwrap();
    scene.a.shell("cp ~/cut other").unwrap();
    scene.a.finish("Done.").unwrap();
    scene.assert_authors("other", "h1 h2", "uncommitted");
}

#[test]
fn a_rename_that_is_committed_in_halves_is_nobodys_work_however_late_the_worker_runs() {
    let mut scene = Scene::new(&[]);
    scene.play("a: true");
    let held = scene.project.without_workers();
    scene.play(
        "mv code other; git add other; git commit -m New other
         git switch -c side; git commit -am Old; git switch main",
    );
    drop(held);
    scene.assert_authors("other", "", "renamed");
}

#[test]
fn a_block_that_a_colleague_moves_to_another_file_keeps_its_author() {
    let mut scene = Scene::new(&[]);
    scene.play(
        "a: add code o1 a1 a2; git commit -am Ours
         elsewhere 'add other top a1 a2; remove code a1 a2; git add -A; git commit -m Moved'
         git pull origin main",
    );
    scene.assert_authors("other", "a1 a2", "pulled");
}

#[test]
fn a_copy_that_is_moved_on_while_its_original_is_removed_keeps_the_originals_author() {
    let mut scene = Scene::new(&[]);
    scene.play("add other top h1 h2; git add other; git commit -m Other");
    scene.a.prompt("a").unwrap();
    scene.a.shell("add code top h1 h2").unwrap();
    scene.a.shell(": >other; remove code h1 h2; add code o8 h1 h2").unwrap();
    scene.a.finish("Done.").unwrap();
    scene.assert_authors("code", "h1 h2", "uncommitted");
}

#[test]
fn a_block_keeps_its_author_when_it_is_moved_out_of_a_file_that_is_staged_already() {
    let mut scene = Scene::new(&[]);
    scene.play(
        "a: add code o1 a1 a2
         git add code; remove code a1 a2; add other top a1 a2; git add other; git commit -m Both",
    );
    scene.assert_authors("other", "a1 a2", "committed");
}
