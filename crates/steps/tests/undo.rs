//! Taking out one turn.

use backtrail_checkpoint::ephemeral::StepKind;
use backtrail_steps::{
    Applied, ApplyOptions, Error, Gap, KeptReason, Options, SavedStep, Scope, Turn, Warning,
};

use crate::fixture::{Fixture, in_turn, kept, settle};

impl Fixture {
    fn step(&self, kind: StepKind, turn: &str) -> SavedStep {
        self.take(kind, in_turn(turn), Options::default()).step.unwrap()
    }

    fn turn(&self, id: &str, script: &str) -> Turn {
        let first = self.step(StepKind::Prompt, id);
        self.shell(script);
        self.step(StepKind::Turn, id);
        self.steps.turn_of(&first.step).unwrap()
    }

    fn last_turn_id(&self) -> Option<String> {
        self.steps.last_turn().unwrap()?.first.step.context.turn_id
    }

    fn undo(&self) -> Applied {
        self.apply(&self.steps.plan_undo(&self.steps.last_turn().unwrap().unwrap()).unwrap())
    }
}

#[test]
fn one_turn_goes_and_later_work_stays() {
    let f = Fixture::new("printf '1\\r\\n2\\n3\\n4\\n5' >a; echo old >gone; echo 1 >mode");
    let turn = f.turn(
        "1",
        "printf 'ONE\\n2\\n3\\n4\\n5' >a; rm gone; mkdir d; touch d/made; chmod 755 mode",
    );
    f.turn("2", "printf 'ONE\\n2\\n3\\n4\\nFIVE' >a; touch d/later; echo 2 >mode");
    let after = f.disk();
    let applied = f.apply(&f.steps.plan_undo(&turn).unwrap());
    assert_eq!(applied.written, ["a", "gone", "mode"]);
    assert_eq!(applied.deleted, ["d/made"]);
    assert_eq!(
        [f.read("a"), f.read("gone"), f.read("mode")],
        ["1\r\n2\n3\n4\nFIVE", "old\n", "2\n"]
    );
    f.shell("test -e d/later; test ! -x mode");
    assert_eq!(f.last_turn_id().as_deref(), Some("2"));
    f.redo();
    assert_eq!(f.disk(), after);
    f.assert_store_is_sound();
}

#[test]
fn a_conflict_changes_nothing_and_names_every_path() {
    let f = Fixture::new(
        "echo 1 | tee clean lines removed swapped; printf '\\0\\n1\\n2\\n3\\n4' >binary",
    );
    let turn = f.turn(
        "1",
        "echo 2 | tee clean lines removed added; printf '\\0\\nX\\n2\\n3\\n4' >binary; rm swapped; mkdir swapped",
    );
    f.shell(
        "echo 3 | tee lines added swapped/mine; rm removed; printf '\\0\\nX\\n2\\n3\\nY' >binary",
    );
    let disk = f.disk();
    let Err(Error::Conflict { paths }) = f.steps.plan_undo(&turn) else { panic!("no conflict") };
    assert_eq!(paths, ["added", "binary", "lines", "removed", "swapped"]);
    assert_eq!(f.disk(), disk);
}

#[test]
fn an_undo_is_not_applied_in_part() {
    let f = Fixture::new("echo 1 | tee a b");
    let plan = f.steps.plan_undo(&f.turn("1", "echo 2 | tee a b")).unwrap();
    f.write("b", "mine");
    assert!(matches!(f.steps.apply(&plan, ApplyOptions::default()), Err(Error::StalePlan { .. })));
    assert_eq!(f.read("a"), "2\n");
    assert!(f.steps.plan_redo().unwrap().is_none());
}

#[test]
fn undos_and_redos_form_a_stack() {
    let f = Fixture::new("echo 0 >a");
    f.turn("1", "echo 1 >a");
    f.turn("2", "echo 2 >a");
    f.turn("only talk", "");
    let mut seen = String::new();
    for action in "uururr".chars() {
        _ = if action == 'u' { f.undo() } else { f.redo() };
        seen += f.read("a").trim();
        assert_eq!(f.last_turn_id().unwrap_or("0".into()), f.read("a").trim());
    }
    assert_eq!(seen, "101012");
    assert!(f.steps.plan_redo().unwrap().is_none());
}

#[test]
fn a_rewound_turn_is_not_undone_again() {
    let f = Fixture::new("echo 0 >a");
    f.turn("1", "echo 1 >a");
    let second = f.turn("2", "echo 2 >a");
    f.turn("3", "echo 3 >a");
    let applied = f.rewind(&second.first);
    assert_eq!(f.last_turn_id().as_deref(), Some("1"));
    f.rewind(&second.last);
    assert_eq!(f.last_turn_id().as_deref(), Some("2"));
    f.rewind(&f.steps.find(&applied.saved_as.unwrap()).unwrap());
    assert_eq!(f.last_turn_id().as_deref(), Some("3"));
}

#[test]
fn bystanders_and_uncovered_paths_are_left_alone_and_named() {
    let f = Fixture::new(
        "mkdir d; echo 1 | tee agent user d/x; echo '*.db' >.gitignore; touch data.db",
    );
    f.step(StepKind::Prompt, "1");
    f.shell("echo 2 | tee agent user; rm -r data.db d");
    let mut context = in_turn("1");
    context.bystanders = vec!["user".into(), "d/x".into()];
    f.take(StepKind::Turn, context, Options::default());
    let applied = f.undo();
    assert_eq!(applied.written, ["agent"]);
    let lost = kept("data.db", KeptReason::Gone(Gap::Ignored));
    assert_eq!(
        applied.kept,
        [kept("d/x", KeptReason::Bystander), lost, kept("user", KeptReason::Bystander)]
    );
}

#[test]
fn a_turn_with_no_end_runs_until_the_next_prompt_or_now() {
    let f = Fixture::new("");
    f.step(StepKind::Prompt, "1");
    f.write("first", "");
    f.step(StepKind::Prompt, "2");
    f.write("second", "");
    let plan = f.steps.plan_undo(&f.steps.last_turn().unwrap().unwrap()).unwrap();
    assert_eq!(plan.warnings, [Warning::OpenTurn]);
    assert_eq!(f.apply(&plan).deleted, ["second"]);
    assert_eq!(f.undo().deleted, ["first"]);
    assert!(matches!(f.steps.turn_of(&f.save().step), Err(Error::NotInATurn { .. })));
}

#[test]
fn work_made_and_destroyed_within_a_turn_is_in_its_shell_step() {
    let f = Fixture::new("");
    let first = f.step(StepKind::Prompt, "1");
    f.write("draft", "precious");
    let shell = f.step(StepKind::Shell, "1");
    f.shell("rm draft");
    let last = f.step(StepKind::Turn, "1");
    let turn = f.steps.turn_of(&shell.step).unwrap();
    assert_eq!((turn.first, turn.last, turn.is_open), (first, last, false));
    f.rewind(&shell);
    assert_eq!(f.read("draft"), "precious");
}

#[test]
fn an_undo_that_fails_in_part_stays_unfinished() {
    let f = Fixture::new("mkdir d; echo 0 | tee a d/b");
    let earlier = f.turn("1", "echo 1 >a");
    let plan = f.steps.plan_undo(&f.turn("2", "rm a d/b")).unwrap();
    let obstruct = |_: &[u8]| _ = f.shell("git init -q d");
    let options = ApplyOptions { force: false, progress: Some(&obstruct) };
    assert!(f.steps.apply(&plan, options).unwrap().has_failures());
    assert!(f.steps.interrupted().unwrap().is_some());
    assert!(matches!(f.steps.plan_undo(&earlier), Err(Error::Unfinished)));

    f.shell("rm -rf d/.git");
    assert_eq!(f.apply(&f.steps.plan_finish().unwrap().unwrap()).written, ["d/b"]);
    assert_eq!(f.undo().written, ["a"]);
}

#[test]
fn a_turn_that_only_destroys_what_is_uncovered_is_the_last_turn() {
    for (path, gap) in [("db", Gap::Ignored), ("inner", Gap::Nested)] {
        let f = Fixture::new("echo 'db*' >.gitignore; touch db; git init -q inner");
        // File times lag. A file that seems older than the step may be the vanished path, and stays.
        f.step(StepKind::Prompt, "good");
        settle();
        f.write("a", "good\n");
        f.step(StepKind::Turn, "good");
        f.turn("bad", &format!("rm -rf {path}"));
        f.turn("harmless", "touch db2");
        assert_eq!(f.last_turn_id().as_deref(), Some("bad"));
        assert!(f.undo().kept.contains(&kept(path, KeptReason::Gone(gap))));
        assert_eq!(f.read("a"), "good\n");
        assert_eq!(f.undo().deleted, ["a"]);
    }
}

#[test]
fn what_a_turn_ignores_and_changes_comes_back_unless_it_changed_again() {
    let f = Fixture::new("mkdir out; echo data | tee db later same out/a out/gone");
    f.turn(
        "1",
        "printf 'db\\nlater\\nsame\\nout' >.gitignore; echo mangled | tee db later out/a; rm out/gone",
    );
    settle();
    f.write("later", "mine");
    let after = f.disk();
    let applied = f.undo();
    assert_eq!(applied.written, ["db", "out/a", "out/gone"]);
    assert_eq!(applied.kept, [kept("later", KeptReason::LeftCoverage)]);
    assert_eq!([f.read("db"), f.read("later")], ["data\n", "mine"]);
    f.redo();
    assert_eq!(f.disk(), after);
}

#[test]
fn a_turn_is_open_while_it_goes_on_after_an_end() {
    let f = Fixture::new("");
    let first = f.step(StepKind::Prompt, "1");
    let is_open = || f.steps.turn_of(&first.step).unwrap().is_open;
    let mut context = in_turn("1");
    context.continues = true;
    f.take(StepKind::Turn, context, Options::default());
    assert!(is_open());
    f.step(StepKind::Turn, "1");
    assert!(!is_open());
    f.step(StepKind::Shell, "1");
    assert!(is_open());
    f.write("late", "");
    f.step(StepKind::Turn, "1");
    f.step(StepKind::Task, "1");
    assert!(!is_open());
    assert_eq!(f.undo().deleted, ["late"]);
}

#[test]
fn a_long_turn_over_several_commits_is_found_whole_from_the_newest_step() {
    let f = Fixture::new("echo 0 >a");
    f.turn("earlier", "echo 1 >a");
    let first = f.step(StepKind::Prompt, "long");
    for number in 2..130 {
        f.shell(&format!("echo {number} >a"));
        if number % 40 == 0 {
            f.shell("git add a; git commit -qm More");
        }
        f.step(StepKind::Shell, "long");
    }
    f.step(StepKind::Turn, "long");
    f.turn("idle", ":");

    let history = f.steps.history(Scope::ThisWorkTree).unwrap();
    assert_eq!(history.len(), 134);
    assert!(history.is_sorted_by(|newer, older| newer.step.created_at > older.step.created_at));
    assert_eq!(f.steps.newest(Scope::ThisWorkTree, 50).unwrap(), history[..50]);
    let changes = f.steps.changes_of(&history[..4]).unwrap();
    assert_eq!(Vec::from_iter(changes.iter().map(Vec::len)), [0, 0, 0, 1]);
    assert_eq!(f.steps.last_turn().unwrap().unwrap().first, first);
    f.undo();
    assert_eq!(f.read("a"), "1\n");
}

#[test]
fn a_turn_that_waited_beside_a_busy_session_is_found_whole() {
    let f = Fixture::new("echo good >a");
    f.turn("good", "touch b");
    let first = f.step(StepKind::Prompt, "bad");
    f.shell("echo bad >a");
    let mut other = in_turn("busy");
    other.session_id = Some("another".into());
    for _ in 0..150 {
        f.take(StepKind::Task, other.clone(), Options::default());
    }
    f.take(StepKind::Turn, other, Options::default());
    let last = f.step(StepKind::Turn, "bad");

    assert_eq!(f.steps.last_turn().unwrap().unwrap().first, first);
    assert_eq!(f.steps.turn_of(&last.step).unwrap().first, first);
    let session = first.step.context.session_id.clone().unwrap();
    assert_eq!(f.steps.of_turn(&session, "bad").unwrap(), [last, first]);
}
