//! What a step covers, and what it says it does not.

use std::fs;

use backtrail_steps::{Error, Gap, KeptReason, Options, Settings};

use crate::fixture::{Fixture, kept, noise};

fn gaps<const N: usize>(expected: [(&str, Gap); N]) -> Vec<(String, Gap)> {
    expected.map(|(path, gap)| (path.to_owned(), gap)).into()
}

#[test]
fn covers_tracked_untracked_and_dotenv_files_and_names_the_rest() {
    let f = Fixture::committed(
        "mkdir -p build .backtrail/local sub
         printf '%s\\n' 'build/' '*.log' '.env*' '*.env' >.gitignore
         touch build/kept build/junk a.log kept.log .env sub/.env.local prod.env
         git add -f build/kept kept.log",
    );
    f.shell("touch new .backtrail/local/x .backtrail/shared; mkfifo pipe; mkdir -p .envs/lib");
    let captured = f.steps.snapshot(Options::default()).unwrap();
    assert_eq!(
        f.files(captured.snapshot),
        [
            ".backtrail/shared",
            ".env",
            ".gitignore",
            "build/kept",
            "kept.log",
            "new",
            "sub/.env.local"
        ]
    );
    let ignored = |path| (path, Gap::Ignored);
    assert_eq!(
        f.gaps(captured.snapshot),
        gaps([
            ignored(".envs"),
            ignored("a.log"),
            ignored("build/junk"),
            ("pipe", Gap::Special),
            ignored("prod.env")
        ])
    );
    assert_eq!((captured.skipped.ignored, captured.skipped.special), (4, 1));
    assert_eq!(captured.env_files, [".env", "prod.env", "sub/.env.local"]);
}

#[test]
fn never_enters_an_ignored_folder() {
    let f = Fixture::new(
        "echo target >.gitignore; mkdir -p target/deep; touch target/.env; mkfifo target/deep/pipe",
    );
    let captured = f.steps.snapshot(Options::default()).unwrap();
    assert_eq!(f.gaps(captured.snapshot), gaps([("target", Gap::Ignored)]));
    assert!(captured.env_files.is_empty());
}

#[test]
fn exceptions_can_name_folders_and_paths_in_ignored_folders() {
    let include_ignored = ["notes/", "!*.tmp", "out/keys/a.json"].map(String::from).into();
    let f = Fixture::new(
        "printf '%s\\n' notes out >.gitignore; mkdir -p notes/deep out/keys out/bin
         touch notes/deep/a notes/b.tmp out/keys/a.json out/keys/b.json",
    )
    .with(Settings { include_ignored, ..Settings::default() });
    assert_eq!(f.files(f.save().snapshot), [".gitignore", "notes/deep/a", "out/keys/a.json"]);
}

#[test]
fn follows_every_source_of_rules_as_it_changes() {
    let f = Fixture::new("mkdir d; touch d/a d/b d/c d/E");
    let after = |script: &str| {
        f.save_settled();
        f.shell(script);
        f.files(f.save().snapshot)
    };
    assert_eq!(after("echo a >>.git/info/exclude"), ["d/E", "d/b", "d/c"]);
    assert_eq!(after("mkdir -p ~/.config/git; echo b >~/.config/git/ignore"), ["d/E", "d/c"]);
    let script = "printf 'c\\ne\\n' >~/mine; git config --global core.excludesFile '~/mine'; git config core.ignoreCase false";
    assert_eq!(after(script), ["d/E", "d/b"]);
    assert_eq!(after("git config core.ignoreCase true"), ["d/b"]);
    assert_eq!(after("git add -f d/a"), ["d/a", "d/b"]);
    assert_eq!(after("git rm -q --cached d/a"), ["d/b"]);
}

#[test]
fn a_tracked_ignored_folder_that_comes_back_is_covered() {
    let f =
        Fixture::committed("echo gen >.gitignore; mkdir -p gen/x; touch gen/x/a; git add -f gen");
    f.shell("rm -r gen");
    f.save_settled();
    f.write("gen/x/a", "back");
    assert_eq!(f.files(f.save().snapshot), [".gitignore", "gen/x/a"]);
}

#[test]
fn nested_repositories_are_named_and_never_written() {
    let f = Fixture::committed("mkdir lib stray; echo old >lib/a; touch stray/a");
    let before = f.save_settled();
    f.shell(
        "git init -q lib; echo new >lib/a; git init -q inner; mkdir stray/.git module
         git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),module",
    );
    let nested = ["inner", "lib", "module"].map(|path| (path, Gap::Nested));
    let saved = f.save();
    assert_eq!(f.gaps(saved.snapshot), gaps(nested));
    assert_eq!(f.files(saved.snapshot), ["stray/a"]);

    let disk = f.disk();
    let applied = f.rewind(&before);
    assert_eq!(applied.kept, nested.map(|(path, gap)| kept(path, KeptReason::NotSaved(gap))));
    assert_eq!(f.disk(), disk);
    let plan = f.steps.plan_rewind(&saved, &[]).unwrap();
    assert_eq!(plan.kept, nested.map(|(path, gap)| kept(path, KeptReason::NotInStep(gap))));
}

#[test]
fn sparse_exclusions_are_not_absences() {
    for index in ["--sparse-index", "--no-sparse-index"] {
        let f = Fixture::committed("mkdir -p in out/deep; touch in/a out/deep/b");
        let full = f.save_settled();
        f.git(&["sparse-checkout", "set", "--cone", index, "in"]);
        let sparse = f.save();
        assert_eq!(f.gaps(sparse.snapshot), gaps([("out", Gap::Sparse)]));
        assert_eq!(sparse.step.files, 0);
        assert!(f.steps.plan_rewind(&full, &[]).unwrap().is_empty());

        f.shell("mkdir out; touch out/new");
        assert_eq!(f.gaps(f.save().snapshot), gaps([("out/deep", Gap::Sparse)]), "{index}");
        f.shell("rm -r out");

        f.git(&["sparse-checkout", "disable"]);
        assert_eq!(f.rewind(&sparse).kept, [kept("out", KeptReason::NotInStep(Gap::Sparse))]);
        assert!(f.path("out/deep/b").exists());
    }
}

#[test]
fn files_that_git_is_told_to_overlook_are_covered() {
    let f = Fixture::committed("echo 1 >a; echo 1 >b");
    f.shell("git update-index --assume-unchanged a; git update-index --skip-worktree b; echo 2 | tee a b");
    let (saved, disk) = (f.save(), f.disk());
    f.shell("rm a b");
    f.rewind(&saved);
    assert_eq!(f.disk(), disk);
}

#[test]
fn limits_skip_and_list_what_is_too_much() {
    let limits = Settings {
        max_file_size: 1000,
        max_untracked_files: 3,
        max_untracked_size: 600,
        ..Settings::default()
    };
    let f = Fixture::committed("mkdir src; touch src/t1 src/t2 src/t3 src/t4").with(limits);
    for (path, size) in
        [("huge", 1001), ("big", 590), ("src/new", 20), ("deps/a", 1), ("deps/x/b", 1)]
    {
        f.write(path, noise(1, size));
    }
    let saved = f.save();
    assert_eq!(
        f.gaps(saved.snapshot),
        gaps([("big", Gap::TooMany), ("deps/x/b", Gap::TooMany), ("huge", Gap::TooLarge)])
    );
    assert_eq!((saved.step.skipped.too_many, saved.step.skipped.too_large), (2, 1));
}

#[test]
fn an_oversized_work_tree_is_refused_before_anything_is_stored() {
    let f = Fixture::committed("echo 12345 | tee a b")
        .with(Settings { max_work_tree_size: 11, ..Settings::default() });
    let error = f.steps.snapshot(Options::default()).unwrap_err();
    assert!(matches!(error, Error::WorkTreeTooLarge { size: 12, limit: 11 }), "{error:?}");
    assert!(f.store_files("objects/pack", "").is_empty());
}

#[test]
fn an_unreadable_file_is_a_gap_and_stays() {
    let f = Fixture::new("echo 1 >a");
    let before = f.save();
    f.shell("echo 2 >a; chmod 0 a");
    // Root reads anything.
    if fs::read(f.path("a")).is_ok() {
        assert_eq!(f.rewind(&before).written, ["a"]);
    } else {
        assert_eq!(f.rewind(&before).kept, [kept("a", KeptReason::NotSaved(Gap::Unreadable))]);
    }
}

#[test]
fn a_very_deep_folder_is_a_gap() {
    let f = Fixture::new("");
    f.write(format!("{}file", "d/".repeat(140)), "deep");
    assert_eq!(f.save().step.skipped.unreadable, 1);
}

#[test]
fn a_git_directory_inside_the_work_tree_is_left_out() {
    let f = Fixture::new("touch a; git init -q --separate-git-dir data");
    f.save();
    assert_eq!(f.files(f.save().snapshot), ["a"]);
}

#[test]
fn entering_or_leaving_coverage_is_no_change() {
    let f = Fixture::new("touch .gitignore a.log; mkdir out; touch out/b");
    let covered = f.save();
    f.write(".gitignore", "*.log\nout\n");
    let ignored = f.save();
    for (from, to) in [(&covered, &ignored), (&ignored, &covered)] {
        let changes = f.steps.changes(from.snapshot, to.snapshot).unwrap();
        assert_eq!(
            changes.into_iter().map(|change| change.path).collect::<Vec<_>>(),
            [".gitignore"]
        );
    }
    assert_eq!(ignored.step.files, 1);
}
