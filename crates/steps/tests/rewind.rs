//! Rewinding, redoing and exporting.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use backtrail_checkpoint::ephemeral::StepKind;
use backtrail_steps::{ApplyOptions, Blocker, Error, Gap, KeptReason, Plan, Settings, Warning};

use crate::fixture::{Fixture, OnDisk, kept, read_disk, settle};

#[test]
fn shell_edits_deletions_and_additions_are_all_reversed() {
    let f = Fixture::committed("mkdir src; echo 1 >src/a; echo 1 >b; echo .env >.gitignore");
    f.shell("rm b; echo key >.env; chmod 600 .env; mkdir -m 700 empty; ln -s nowhere link; echo u >untracked");
    let (saved, before) = (f.save(), f.disk());
    f.shell("git checkout -q b; sed s/1/2/ b >src/a; rm -r .env empty link untracked; mkdir -p new/deep made; touch new/deep/n");
    let after = f.disk();

    let plan = f.steps.plan_rewind(&saved, &[]).unwrap();
    assert_eq!(f.disk(), after, "planning touches nothing");
    assert_eq!(plan.written, [".env", "empty/", "link", "src/a", "untracked"]);
    assert_eq!(plan.deleted, ["b", "made/", "new/deep/n"]);
    let applied = f.apply(&plan);
    assert_eq!(
        (&applied.written, &applied.deleted, &applied.kept),
        (&plan.written, &plan.deleted, &vec![])
    );
    assert_eq!(f.disk(), before);
    assert_eq!(f.steps.find(&applied.saved_as.unwrap()).unwrap().step.kind, StepKind::Rewind);

    f.redo();
    assert_eq!(f.disk(), after);
    assert!(f.steps.plan_redo().unwrap().is_none());
}

#[test]
fn odd_names_are_bytes() {
    let f = Fixture::new("");
    let names =
        ["ünï/çødé", "new\nline", "tab\t\"quote\\", " 0644 x", "-rf", "ignored y", ":(glob)*"];
    for name in names {
        f.write(name, name);
    }
    f.shell("chmod 640 ./*line ./*x");
    f.commit_all("odd");
    let (saved, disk) = (f.save(), f.disk());
    f.shell("rm -r ./*");
    assert_eq!(f.rewind(&saved).written.len(), names.len());
    assert_eq!(f.disk(), disk);
}

#[test]
fn commits_and_the_index_stay_and_are_mentioned() {
    let f = Fixture::committed("echo 1 >a");
    let saved = f.save();
    f.write("a", "2");
    let head = f.commit_all("second");
    f.shell("echo 3 >a; git add a");
    let plan = f.steps.plan_rewind(&saved, &[]).unwrap();
    let moved = Warning::HeadMoved { from: saved.step.base, to: Some(head.clone()) };
    assert_eq!(plan.warnings, [Warning::Staged(vec!["a".into()]), moved]);
    f.apply(&plan);
    assert_eq!(
        (f.read("a"), f.git(&["show", ":a"]), f.git(&["rev-parse", "HEAD"])),
        ("1\n".into(), "3".into(), head)
    );
}

#[test]
fn another_branch_or_an_operation_in_progress_needs_force() {
    let f = Fixture::committed("echo 1 >a");
    let saved = f.save();
    f.shell("git switch -qc other; echo 2 >a; git commit -qam 2");
    let plan = f.steps.plan_rewind(&saved, &[]).unwrap();
    assert_eq!(
        plan.blockers,
        [Blocker::OtherBranch { from: Some("main".into()), to: Some("other".into()) }]
    );
    assert!(matches!(f.steps.apply(&plan, ApplyOptions::default()), Err(Error::Blocked(_))));
    assert_eq!(f.read("a"), "2\n");

    f.shell("git switch -q main; echo 3 >a; git commit -qam 3");
    for operation in ["merge", "rebase", "cherry-pick"] {
        f.try_git(&[operation, "other"]);
        assert_eq!(
            f.steps.plan_rewind(&saved, &[]).unwrap().blockers[0],
            Blocker::InProgress(operation)
        );
        f.git(&[operation, "--abort"]);
    }
    f.git(&["switch", "-q", "other"]);
    f.steps.apply(&plan, ApplyOptions { force: true, progress: None }).unwrap();
    assert_eq!(f.read("a"), "1\n");
}

#[test]
fn a_file_that_was_ignored_then_is_not_deleted_now() {
    let f = Fixture::new("echo '*.db' >.gitignore; echo precious >data.db; touch lost.db");
    let saved = f.save();
    f.shell("rm .gitignore lost.db");
    let applied = f.rewind(&saved);
    let lost = kept("lost.db", KeptReason::Gone(Gap::Ignored));
    assert_eq!(applied.kept, [kept("data.db", KeptReason::NotInStep(Gap::Ignored)), lost]);
    assert_eq!(f.read("data.db"), "precious\n");
}

#[test]
fn what_is_uncovered_now_is_saved_before_it_is_replaced() {
    let limits = Settings { max_file_size: 20, max_untracked_size: 100, ..Settings::default() };
    let f = Fixture::new("mkdir out; echo 1 | tee out/a out/gone grown vast").with(limits);
    let saved = f.save();
    f.shell("echo out >.gitignore; echo 2 | tee out/a out/new; rm out/gone; seq 20 >grown; seq 99 >vast");
    let after = f.disk();
    let applied = f.rewind(&saved);
    assert_eq!(applied.written, ["grown", "out/a", "out/gone"]);
    let not_saved = |path, gap| kept(path, KeptReason::NotSaved(gap));
    assert_eq!(
        applied.kept,
        [not_saved("out/new", Gap::Ignored), not_saved("vast", Gap::TooLarge)]
    );
    f.redo();
    assert_eq!(f.disk(), after);
}

#[test]
fn a_folder_with_something_that_stays_is_not_replaced() {
    let f = Fixture::new("echo '*.o' >.gitignore; echo file >x");
    let saved = f.save();
    f.shell("rm x; mkdir x; touch x/a.o x/a.c");
    let applied = f.rewind(&saved);
    assert_eq!(applied.deleted, ["x/a.c"]);
    assert_eq!(
        applied.kept,
        [kept("x", KeptReason::Obstructed), kept("x/a.o", KeptReason::NotSaved(Gap::Ignored))]
    );
}

#[test]
fn nothing_is_written_through_a_link() {
    let f = Fixture::new(
        "mkdir d ../outside; echo 1 | tee d/a b c; echo theirs | tee ../outside/a ../outside/b ../outside/c",
    );
    let (saved, before) = (f.save(), f.disk());
    let outside = read_disk(&f.path("../outside"));
    f.shell("rm -r d b c; ln -s ../outside d; ln -s ../outside/b b; ln ../outside/c c");
    assert_eq!(
        f.steps.plan_rewind(&saved, &["d/a".into()]).unwrap().kept,
        [kept("d/a", KeptReason::Obstructed)]
    );
    f.rewind(&saved);
    assert_eq!(f.disk(), before);

    // The link appears at the last moment.
    f.shell("rm d/a");
    let swap = |_: &[u8]| _ = f.shell("rmdir d; ln -s ../outside d; rm ../outside/a");
    let plan = f.steps.plan_rewind(&saved, &[]).unwrap();
    let applied =
        f.steps.apply(&plan, ApplyOptions { force: false, progress: Some(&swap) }).unwrap();
    assert_eq!(applied.kept, [kept("d/a", KeptReason::Changed)]);
    assert!(read_disk(&f.path("../outside")).into_iter().eq(outside.into_iter().skip(1)));
}

#[test]
fn a_file_that_changes_after_the_plan_or_the_save_is_left_alone() {
    let f = Fixture::new("echo 1 | tee planned replaced restored other");
    let saved = f.save();
    f.shell("echo 2 | tee planned replaced other deleted; rm restored");
    let plan = f.steps.plan_rewind(&saved, &[]).unwrap();
    f.write("planned", "mine");
    let meddle = |path: &[u8]| {
        if path != b"other" {
            f.write(str::from_utf8(path).unwrap(), "mine");
        }
    };
    let applied =
        f.steps.apply(&plan, ApplyOptions { force: false, progress: Some(&meddle) }).unwrap();
    let changed = ["deleted", "planned", "replaced", "restored"];
    assert_eq!(applied.written, ["other"]);
    assert_eq!(applied.kept, changed.map(|path| kept(path, KeptReason::Changed)));
    assert_eq!(changed.map(|path| f.read(path)), ["mine"; 4]);
    assert_eq!(f.disk().len(), 5, "no temporary file stays");
}

#[test]
fn read_only_folders_are_no_obstacle() {
    let f = Fixture::new(
        "mkdir -p locked/in; echo 1 | tee locked/a locked/in/b; chmod 555 locked/in locked",
    );
    let (saved, before) = (f.save(), f.disk());
    f.shell(
        "chmod -R u+w locked; rm -r locked/in; echo 2 | tee locked/a locked/new; chmod 555 locked",
    );
    assert_eq!(f.rewind(&saved).kept, []);
    assert_eq!(f.disk(), before);
    f.shell("chmod -R u+w locked");
}

#[test]
fn named_paths_limit_a_rewind() {
    let f = Fixture::new("mkdir -p src; mkdir -m 700 doc; echo 1 | tee src/a srcx doc/a doc/b");
    let saved = f.save();
    f.shell("echo 2 | tee src/a src/new srcx; rm -r doc");
    let applied =
        f.apply(&f.steps.plan_rewind(&saved, &["./src/".into(), "doc/a".into()]).unwrap());
    assert_eq!(applied.written, ["doc/a", "src/a"]);
    assert_eq!(applied.deleted, ["src/new"]);
    assert_eq!(f.disk()[&bstr::BString::from("doc")], OnDisk::Folder(0o700));
    for typo in ["scr", "../repo"] {
        assert!(matches!(
            f.steps.plan_rewind(&saved, &[typo.into()]),
            Err(Error::NoSuchPath { .. })
        ));
    }
}

#[test]
fn redo_touches_only_what_the_rewind_did_and_saves_later_work() {
    let f = Fixture::new("echo 1 | tee a b");
    let saved = f.save();
    f.write("a", "2");
    f.rewind(&saved);
    f.shell("echo later | tee a b");
    let plan = f.steps.plan_redo().unwrap().unwrap();
    assert_eq!(plan.warnings, [Warning::LaterWork(vec!["a".into()])]);
    let applied = f.apply(&plan);
    assert_eq!((f.read("a"), f.read("b")), ("2".into(), "later\n".into()));
    f.rewind(&f.steps.find(&applied.saved_as.unwrap()).unwrap());
    assert_eq!(f.read("a"), "later\n");
}

/// Applies a plan, and dies before its operation number `at`. Says whether it got that far.
fn interrupt(f: &Fixture, plan: &Plan, at: usize) -> bool {
    let count = Cell::new(0);
    let die = |_: &[u8]| {
        if count.replace(count.get() + 1) == at {
            resume_unwind(Box::new(()));
        }
    };
    let apply =
        || f.steps.apply(plan, ApplyOptions { force: false, progress: Some(&die) }).unwrap();
    catch_unwind(AssertUnwindSafe(apply)).is_err_and(|cause| cause.is::<()>())
}

#[test]
fn a_rewind_that_is_running_has_not_been_cut_off() {
    let f = Fixture::new("echo 1 >a");
    let saved = f.save();
    f.shell("echo 2 >a");
    let seen = Cell::new(None);
    let look = |_: &[u8]| seen.set(Some(f.steps.interrupted().unwrap().is_some()));
    let plan = f.steps.plan_rewind(&saved, &[]).unwrap();
    f.steps.apply(&plan, ApplyOptions { force: false, progress: Some(&look) }).unwrap();
    assert_eq!(seen.get(), Some(false));
}

#[test]
fn a_rewind_cut_off_anywhere_can_be_finished_or_taken_back() {
    let f = Fixture::new("mkdir -m 750 d; echo 1 | tee d/a x y");
    let (saved, before) = (f.save(), f.disk());
    f.shell("rm -r d x; mkdir x; echo 2 | tee d x/b y");
    let after = f.disk();
    let mut at = 0;
    while interrupt(&f, &f.steps.plan_rewind(&saved, &[]).unwrap(), at) {
        assert!(f.steps.interrupted().unwrap().is_some());
        f.write(".backtrail-rewind.tmp", "half");
        f.redo();
        assert_eq!(f.disk(), after);
        assert!(f.steps.interrupted().unwrap().is_none());

        assert!(interrupt(&f, &f.steps.plan_rewind(&saved, &[]).unwrap(), at));
        f.apply(&f.steps.plan_finish().unwrap().unwrap());
        assert_eq!(f.disk(), before);
        f.redo();
        assert_eq!(f.disk(), after);
        at += 1;
    }
    assert_eq!(at, 8);
    assert!(f.steps.plan_finish().unwrap().is_none());
}

#[test]
fn only_a_whole_rewind_supersedes_one_that_was_cut_off() {
    let f = Fixture::new("echo 1 | tee a b");
    let saved = f.save();
    f.shell("echo 2 | tee a b");
    let one_file = f.steps.plan_rewind(&saved, &["a".into()]).unwrap();
    assert!(interrupt(&f, &f.steps.plan_rewind(&saved, &[]).unwrap(), 1));
    assert!(matches!(f.steps.plan_rewind(&saved, &["b".into()]), Err(Error::Unfinished)));
    assert!(matches!(f.steps.apply(&one_file, ApplyOptions::default()), Err(Error::Unfinished)));
    assert_eq!(f.rewind(&saved).written, ["b"]);
    assert!(f.steps.interrupted().unwrap().is_none());
}

#[test]
fn the_new_home_of_an_uncovered_path_stays() {
    for (script, home, content) in [
        ("mv db db.bak", "db.bak", "db.bak"),
        ("cp -p db copy; rm db", "copy", "copy"),
        ("mv db notes", "notes", "notes"),
        ("mv data old", "old", "old/deep/rows"),
    ] {
        let f = Fixture::new(
            "printf '/db\\n/data' >.gitignore; mkdir -p data/deep data/empty; echo 1 >a; echo 2 >notes
             echo precious | tee db data/deep/rows",
        );
        let saved = f.save_settled();
        settle();
        f.shell(&format!("{script}; mv a renamed; echo new >made"));
        let applied = f.rewind(&saved);
        assert_eq!(applied.deleted, ["made", "renamed"], "{script}");
        assert!(applied.kept.contains(&kept(home, KeptReason::Moved)), "{script}: {applied:?}");
        assert_eq!((f.read(content), f.read("a")), ("precious\n".into(), "1\n".into()));
        assert!(!f.steps.plan_rewind(&saved, &[home.into()]).unwrap().is_empty(), "named");
    }
}

#[test]
fn birth_times_give_away_a_move_that_leaves_no_other_sign() {
    for script in ["mv db kept; echo more >>kept", "mv db kept; touch db", "mv data/rows kept"] {
        let f =
            Fixture::new("printf 'db\\ndata' >.gitignore; mkdir data; echo 1 | tee db data/rows");
        let has_birth_times = f.path("db").metadata().unwrap().created().is_ok();
        let saved = f.save_settled();
        settle();
        f.shell(script);
        f.rewind(&saved);
        assert_eq!(f.path("kept").exists(), has_birth_times, "{script}");
    }
}

#[test]
fn export_fills_only_an_empty_folder() {
    let f = Fixture::new("mkdir -p d/empty; echo 1 >d/a; chmod 600 d/a; ln -s d l");
    let (saved, disk) = (f.save(), f.disk());
    f.shell("rm -r d");
    let [all, part] = ["all/new", "part"].map(|name| f.sandbox().path(name));
    assert_eq!(f.steps.export(&saved, &all, &[]).unwrap().written, ["d/a", "d/empty/", "l"]);
    assert_eq!(read_disk(&all), disk);
    assert_eq!(f.steps.export(&saved, &part, &["d/a".into()]).unwrap().written, ["d/a"]);
    assert!(matches!(f.steps.export(&saved, &part, &[]), Err(Error::NotEmpty { .. })));
}
