//! Lines that are alike, but whose writers are not the same. The scripts are explained in `scene.rs`.

use crate::scene::{Scene, blame};

/// Plays a script, and compares the authors of `f` before and after a last commit.
#[track_caller]
fn check(cases: &[(&str, &str, &str)]) {
    for (case, script, authors) in cases {
        let mut scene = Scene::new(&[]);
        scene.play(script);
        assert_eq!(scene.letters(&blame(&scene.project, "f")), *authors, "{case}");
        scene.play("git add -A; git commit --allow-empty -m All");
        assert_eq!(scene.letters(&blame(&scene.project, "f")), *authors, "{case}, committed");
    }
}

#[test]
fn a_commit_takes_nothing_from_those_that_came_after_it() {
    let mut scene = Scene::new(&[]);
    scene.play("a: grep o[23] code >~/copy; cat ~/copy >>code; git commit -am Again");
    assert_eq!(scene.letters(&blame(&scene.project, "code")), "ooooooooaa");
    assert_eq!([scene.links("HEAD~"), scene.links("HEAD")], ["", "a"]);
}

#[test]
fn a_strangers_short_line_links_nothing() {
    let mut scene = Scene::new(&[]);
    scene.play(
        r#"elsewhere 'printf "import os\nprint(1)\n" >f; git add f; git commit -m Theirs'
           git switch -c side
           a: echo 'import os' >f; git add f; git commit -m Ours
           git switch main; git pull origin main"#,
    );
    assert_eq!(scene.letters(&blame(&scene.project, "f")), "oo");
    assert_eq!(scene.links("HEAD"), "");
}

#[test]
fn a_short_line_that_comes_back_needs_a_sign_of_git() {
    #[rustfmt::skip]
    check(&[
        ("typed again", "a: echo on >f; git add f; git commit -m On
            echo off >f; git commit -am Off; echo on >f; git commit -am On", "o"),
        ("discarded and typed", "a: echo x=1 >f\n rm f\n b: true\n echo x=1 >f", "o"),
        ("beside an old stash", "echo x >other; git stash -u\n a: echo x=1 >f\n rm f
            b: true\n echo x=1 >f", "o"),
        ("applied", "a: echo x=1 >f\n git stash -u\n b: true\n git stash apply", "a"),
        ("stashed", "a: echo x=1 >f\n git stash -u\n b: true\n git stash pop", "a"),
    ]);
}

#[test]
fn looking_at_git_does_not_make_a_turns_own_text_older() {
    let mut scene = Scene::new(&[]);
    scene.play("add f top h1 h2\n a: true\n mv f ~/f");
    let text = scene.project.shell("cat ~/f").stdout;
    scene.b.prompt("b").unwrap();
    scene.b.shell("git status; git diff").unwrap();
    scene.b.write("f", &text).unwrap();
    scene.b.finish("Done.").unwrap();
    assert_eq!(scene.letters(&blame(&scene.project, "f")), "bb");
}

#[test]
fn formatting_and_sorting_keep_the_author() {
    #[rustfmt::skip]
    check(&[
        ("quotes", r#"a: echo "say('hi')" >f
            echo 'say("hi")' >f"#, "o"),
        ("broken up", r"a: echo 'f(a, b);' >f
            printf 'f(\n  a,\n  b,\n);\n' >f", "aaaa"),
        ("sorted", r"a: printf 'use c;\nuse a;\nuse b;\n' >f
            sort -o f f", "aaa"),
        ("an operator", "a: echo 'a + b' >f\n echo 'a - b' >f", "h"),
    ]);
}

#[test]
fn a_new_block_has_its_own_common_lines() {
    const JOB: &str = r"printf '%s:\n  runs-on: a-large-machine\n  uses: the-usual-checkout\n'";
    #[rustfmt::skip]
    check(&[
        ("wrapped", r"a: printf 'fn a() {\n  one();\n}\n' >f; git add f; git commit -m One
            printf 'fn a() {\n  if ok {\n    one();\n  }\n}\n' >f", "ahaha"),
        ("a second job", &format!("{JOB} one >f; git add f; git commit -m One; {JOB} two >>f"),
            "hhhhhh"),
        ("after the agent's", &format!("a: {JOB} one >f\n {JOB} two >>f"), "aaahhh"),
    ]);
}

#[test]
fn what_was_staged_before_a_turn_is_not_its_work() {
    let mut scene = Scene::new(&[]);
    scene.play(
        r"add f top h1; git add f; echo Other >f; touch -t 202001010000 .git/objects/??/*
          a: git commit -m Staged; git checkout f",
    );
    assert_eq!(scene.letters(&blame(&scene.project, "f")), "o");
}

#[test]
fn a_squash_tells_its_prompts_in_order() {
    let mut scene = Scene::new(&[]);
    scene.play(
        "git switch -c side
         a: add code o1 a1; git commit -am One
         b: add code o3 b1; git commit -am Two
         c: add code o5 c1; git commit -am Three
         git switch main; git merge --squash side; git commit --no-edit",
    );
    for command in [&["show"][..], &["log", "-n1"]] {
        let text = scene.project.screen(command);
        let prompts = text.lines().filter_map(|line| line.trim().strip_prefix("> "));
        assert_eq!(prompts.collect::<String>(), "abc", "{text}");
    }
}

#[test]
fn a_block_does_not_get_the_end_of_one_that_was_deleted() {
    const BLOCK: &str = r"printf 'fn %s() {\n  %s();\n  return result;\n}\n\n'";
    let [one, two] = ["one first", "two second"].map(|names| format!("{BLOCK} {names}"));
    let commit = "git add f; git commit -m Step";
    #[rustfmt::skip]
    check(&[
        ("the older block stays", &format!("a: {one} >f; {commit}
            {two} >>f; {commit}
            b: {BLOCK} one third >f; {commit}"), "abaaa"),
        ("the newer block stays", &format!("a: {one} >f; {commit}
            {two} >f; {one} >>f; {commit}
            b: {BLOCK} two third >f; {commit}"), "hbhhh"),
        ("only the first line changes", &format!("a: {one} >f; {commit}
            {BLOCK} two first >f; {commit}"), "haaaa"),
    ]);
}
