//! Taking, listing and finding steps.

use std::cell::Cell;
use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use backtrail_checkpoint::ephemeral::{
    EphemeralRequest, EphemeralStore as _, StepContext, StepKind,
};
use backtrail_fs::Lock;
use backtrail_git::Repository;
use backtrail_steps::{Blocker, Error, Gap, Options, Progress, Scope, Settings, Steps};
use backtrail_testkit::Sandbox;
use jiff::{SignedDuration, Timestamp};

use crate::fixture::{Fixture, in_turn, noise, read_disk, settle};

#[test]
fn a_step_keeps_its_record() {
    let f = Fixture::committed("echo 1 >a");
    f.save();
    f.shell("echo 2 >a; touch b");
    let mut context = in_turn("t");
    context.prompt = Some("two\n\nparagraphs".into());
    context.transcript_offset = Some(7);
    context.bystanders = vec!["plain".into(), b"\xff".into()];
    let (tool_use_id, agent_id) = (Some("tool".into()), Some("helper".into()));
    let request = EphemeralRequest::WriteTask { tool_use_id, agent_id, context: context.clone() };
    let step = f.steps.write(request).unwrap().unwrap();

    let head = f.git(&["rev-parse", "HEAD"]);
    assert_eq!((step.kind, step.files, step.partial), (StepKind::Task, 2, false));
    assert_eq!((step.base.as_deref(), step.branch.as_deref()), (Some(&*head), Some("main")));
    assert_eq!(step.context.tool_use_id.as_deref(), Some("tool"));
    assert_eq!(step.context.bystanders, context.bystanders);
    assert_eq!(f.steps.read(&step.id).unwrap().as_ref(), Some(&step));
    assert_eq!(f.steps.read(&step.id[..12]).unwrap(), None);
    assert_eq!(f.steps.list().unwrap()[0], step);
    assert_eq!(f.steps.latest().unwrap().unwrap().step, step);
    assert_eq!(f.in_store(&["rev-parse", &format!("{head:.7}-e3b0c4")]).trim(), step.id);
}

#[test]
fn only_a_shell_step_is_skipped_when_nothing_changed() {
    let f = Fixture::new("touch a");
    let take = |kind| f.take(kind, in_turn("t"), Options::default()).step;
    assert!(take(StepKind::Shell).is_some());
    assert!(take(StepKind::Shell).is_none());
    assert_eq!(take(StepKind::Turn).unwrap().step.files, 0);
    // A snapshot with no step must not hide the change from the next step.
    f.write("a", "edited");
    f.steps.snapshot(Options::default()).unwrap();
    assert_eq!(take(StepKind::Shell).unwrap().step.files, 1);
}

#[test]
fn order_holds_across_bases_when_the_clock_goes_back() {
    let f = Fixture::new("touch a");
    let mut ids = Vec::new();
    for hours in 0..4 {
        let now = Timestamp::now() - SignedDuration::from_hours(hours);
        ids.insert(0, f.save_with(Options { now: Some(now), ..Options::default() }).step.id);
        f.write(format!("new{hours}"), "");
        f.commit_all("move on");
        if hours == 2 {
            fs::remove_dir_all(f.store().join("state")).unwrap();
        }
    }
    let history = f.steps.history(Scope::ThisWorkTree).unwrap();
    assert_eq!(history.iter().map(|saved| saved.step.id.clone()).collect::<Vec<_>>(), ids);
    assert_eq!(f.store_files("refs/heads", "-e3b0c4").len(), 4);
    let changes = f.steps.changes_of(&history[2..]).unwrap();
    assert_eq!((changes[0][0].path.to_string(), changes[1].len()), ("new0".to_owned(), 0));
}

#[test]
fn a_prefix_must_name_one_step() {
    let f = Fixture::new("");
    let saved: Vec<_> = (0..17).map(|_| f.save()).collect();
    assert_eq!(f.steps.find(&saved[3].step.id[..12].to_uppercase()).unwrap(), saved[3]);
    let is_ambiguous =
        |id: &str| matches!(f.steps.find(&id[..1]), Err(Error::AmbiguousStep { .. }));
    assert!(saved.iter().any(|saved| is_ambiguous(&saved.step.id)));
    for unknown in ["", "xyz"] {
        assert!(matches!(f.steps.find(unknown), Err(Error::NoSuchStep { .. })));
    }
}

#[test]
fn an_edit_that_keeps_size_and_time_is_seen() {
    let f = Fixture::new("echo 0 >a; touch -t 202001010000 a");
    f.save_settled();
    for round in 1..10 {
        f.shell(&format!("echo {round} >a; touch -t 202001010000 a"));
        assert_eq!(f.save().step.files, 1);
    }
}

#[test]
fn a_warm_step_runs_no_git_and_reads_only_what_changed() {
    let f = Fixture::committed("mkdir -p d/e gone; touch a d/b d/e/c gone/x");
    let head = f.repository.head().unwrap();
    f.save_settled();
    f.shell("echo 1 >d/e/c; mkdir new; touch new/n; rm -r gone");
    // The sandbox's own link is the first git on its PATH.
    let git = f.sandbox().path("bin/git");
    fs::remove_file(&git).unwrap();
    fs::write(&git, "#!/bin/sh\nexit 9\n").unwrap();
    f.shell("chmod +x ../bin/git");

    let read = Cell::new(0);
    let options = Options { progress: Some(&|_| read.set(read.get() + 1)), ..Options::default() };
    let request = EphemeralRequest::WriteCheckpoint { kind: StepKind::Turn, context: in_turn("t") };
    let taken = f.steps.take(&head, request, options).unwrap();
    assert_eq!((taken.step.unwrap().step.files, read.get()), (3, 2));
    assert!(!taken.captured.found_damage);
    assert_eq!(f.store_files("objects/pack", ".pack").len(), 2);
}

#[test]
fn the_cache_grows_by_what_changed_and_is_compacted() {
    let f = Fixture::new("for d in $(seq 10); do mkdir $d; (cd $d; touch $(seq 100)); done");
    f.save_settled();
    let size = || f.store_files("state", ".cache")[0].metadata().unwrap().len();
    let seeded = size();
    let sizes: Vec<_> = (0..20)
        .map(|round| {
            f.write("1/1", round.to_string());
            assert_eq!(f.save().step.files, 1);
            size()
        })
        .collect();
    assert!(sizes[0] > seeded && sizes[0] < seeded + seeded / 5, "{seeded} {sizes:?}");
    assert!(sizes.windows(2).any(|pair| pair[1] < pair[0]), "{sizes:?}");
}

#[test]
fn a_deadline_gives_a_partial_step_and_keeps_its_progress() {
    let f = Fixture::new("mkdir d; for n in 1 2 3 4; do echo $n >d/$n; done");
    settle();
    let late = f.save_with(Options { deadline: Some(Instant::now()), ..Options::default() });
    assert!(late.step.partial);
    assert_eq!(f.gaps(late.snapshot), [("d".to_owned(), Gap::Unreached)]);

    let deadline = Instant::now() + Duration::from_secs(2);
    let stall = |_| thread::sleep(deadline.saturating_duration_since(Instant::now()));
    let partial =
        f.save_with(Options { deadline: Some(deadline), progress: Some(&stall), now: None });
    assert_eq!((partial.step.partial, partial.step.skipped.unreached), (true, 3));

    let (calls, last) = (Cell::new(0), Cell::new(Progress::default()));
    let note = |progress| {
        calls.set(calls.get() + 1);
        last.set(progress);
    };
    let whole = f.save_with(Options { progress: Some(&note), ..Options::default() });
    assert_eq!((whole.step.partial, whole.step.files, calls.get()), (false, 0, 3));
    assert_eq!(last.get(), Progress { files: 4, total_files: 4, bytes: 8, total_bytes: 8 });
    // What a partial step did not reach is not absent.
    for step in [late, partial] {
        assert!(f.steps.plan_rewind(&step, &[]).unwrap().is_empty());
    }
}

#[test]
fn a_long_seed_lets_a_hook_in() {
    let f = Fixture::new("touch $(seq 600)");
    settle();
    let (seeding, hook_done) = (AtomicBool::new(false), AtomicBool::new(false));
    thread::scope(|scope| {
        let seed = scope.spawn(|| {
            let crawl = |_| {
                seeding.store(true, Ordering::SeqCst);
                if !hook_done.load(Ordering::SeqCst) {
                    thread::sleep(Duration::from_millis(100));
                }
            };
            f.steps.snapshot(Options { progress: Some(&crawl), ..Options::default() }).unwrap()
        });
        while !seeding.load(Ordering::SeqCst) {
            thread::sleep(Duration::from_millis(1));
        }
        let stored = Cell::new(0);
        f.save_with(Options {
            progress: Some(&|_| stored.set(stored.get() + 1)),
            ..Options::default()
        });
        hook_done.store(true, Ordering::SeqCst);
        assert!(stored.get() > 0, "the hook waited for the whole seed");
        assert_eq!(f.files(seed.join().unwrap().snapshot).len(), 600);
    });
}

#[test]
fn a_hook_does_not_outwait_its_deadline_for_the_lock() {
    let f = Fixture::new("");
    let _held = Lock::try_acquire(&f.store().join("write.lock")).unwrap().unwrap();
    let outcome =
        f.steps.snapshot(Options { deadline: Some(Instant::now()), ..Options::default() });
    assert!(outcome.unwrap_err().to_string().starts_with("another process held"));
}

#[test]
fn overlapping_steps_all_land_and_leftovers_are_cleared() {
    let f = Fixture::new("touch a");
    f.save();
    for folder in ["objects/pack", "state"] {
        fs::write(f.store().join(folder).join(".backtrail-tmp-killed"), "half").unwrap();
    }
    thread::scope(|scope| {
        for writer in 0..4 {
            let f = &f;
            scope.spawn(move || {
                for round in 0..4 {
                    f.write(format!("{writer}/{round}"), "x");
                    f.save();
                }
            });
        }
    });
    assert_eq!(f.steps.list().unwrap().len(), 17);
    assert!(
        f.store_files("objects/pack", "killed").is_empty()
            && f.store_files("state", "killed").is_empty()
    );
    f.assert_store_is_sound();
}

#[test]
fn no_filter_hook_signature_or_inherited_state_has_a_say() {
    let sandbox = Sandbox::new();
    let repo = sandbox.init_repo("repo");
    sandbox.init_repo("other");
    repo.shell(
        "printf 'a\\r\\nb\\n' >text; echo big >big.bin; git add text; git commit -qm first
         printf '%s\\n' '* text=auto' '*.bin filter=lfs' >.gitattributes
         printf '#!/bin/sh\\ntouch ~/ran; exit 1\\n' >~/trap; chmod +x ~/trap
         mkdir ~/hooks; cp ~/trap ~/hooks/reference-transaction; cp ~/trap ~/hooks/post-index-change
         set -- git config --global
         for key in filter.lfs.clean filter.lfs.smudge gpg.program; do \"$@\" $key ~/trap; done
         \"$@\" core.autocrlf true; \"$@\" commit.gpgSign true; \"$@\" core.hooksPath ~/hooks
         \"$@\" --remove-section user",
    );
    let other = sandbox.path("other/.git");
    let leaky = sandbox
        .clone()
        .with_var("GIT_DIR", &other)
        .with_var("GIT_OBJECT_DIRECTORY", other.join("objects"));
    let f = Fixture::open(leaky.open_repo("repo"));
    let (disk, elsewhere) = (f.disk(), read_disk(&other));
    let saved = f.save();
    f.shell("rm text big.bin");
    f.rewind(&saved);
    f.steps.gc(Timestamp::now()).unwrap();
    assert_eq!(f.disk(), disk);
    assert_eq!(read_disk(&other), elsewhere);
    assert!(!sandbox.home().join("ran").exists());
}

#[test]
fn the_users_repository_is_not_disturbed() {
    let f = Fixture::committed("echo 1 >a; echo 1 >b");
    f.shell("echo staged >a; git add a; touch b");
    let git_dir = || {
        let mut disk = read_disk(&f.path(".git"));
        disk.retain(|path, _| !path.starts_with(b"backtrail"));
        disk
    };
    let before = git_dir();
    let saved = f.save();
    f.shell("echo 2 >a; rm b; touch c");
    f.rewind(&saved);
    f.redo();
    f.steps.gc(Timestamp::now()).unwrap();
    assert_eq!(git_dir(), before);
    f.git(&["fsck", "--strict"]);
    f.assert_store_is_sound();
}

#[test]
fn linked_work_trees_have_their_own_steps() {
    let main = Fixture::committed("echo 1 >a");
    main.git(&["worktree", "add", "-q", "../linked"]);
    let linked = Fixture::open(main.sandbox().open_repo("linked"));
    let (in_main, in_linked) = (main.save(), linked.save());
    assert_eq!((&*in_main.step.work_tree, &*in_linked.step.work_tree), ("", "linked"));
    assert_eq!(linked.files(in_linked.snapshot), ["a"]);
    assert_eq!(linked.steps.list().unwrap(), std::slice::from_ref(&in_linked.step));
    assert_eq!(main.steps.history(Scope::AllWorkTrees).unwrap().len(), 2);

    main.write("a", "main");
    linked.write("a", "linked");
    linked.rewind(&in_linked);
    assert_eq!((main.read("a"), linked.read("a")), ("main".into(), "1\n".into()));
    assert!(main.steps.plan_redo().unwrap().is_none());
    assert!(
        main.steps.plan_rewind(&in_linked, &[]).unwrap().blockers.contains(&Blocker::OtherWorkTree)
    );
}

#[test]
fn a_subfolder_saves_the_whole_work_tree() {
    let f = Fixture::new("mkdir sub; touch top sub/a");
    let repository = Repository::discover(&f.sandbox().env(), &f.path("sub")).unwrap();
    let steps = Steps::open(&repository, &f.path(".git/backtrail"), Settings::default()).unwrap();
    let request =
        EphemeralRequest::WriteCheckpoint { kind: StepKind::Save, context: StepContext::default() };
    assert_eq!(steps.write(request).unwrap().unwrap().base, None);
    assert_eq!(f.files(f.steps.latest().unwrap().unwrap().snapshot), ["sub/a", "top"]);
}

#[test]
fn the_files_tree_is_the_one_git_would_write() {
    for format in ["sha1", "sha256"] {
        let f = Fixture::new(&format!(
            "rm -r .git; git init -q --object-format={format}
             mkdir -p a/empty a.b; echo 1 >a/f; echo 2 >a.b/x; chmod 700 a.b/x; ln -s a/f a-"
        ));
        f.write("streamed", noise(1, (8 << 20) + 1));
        let (saved, disk) = (f.save(), f.disk());
        f.git(&["add", "--all"]);
        assert_eq!(saved.snapshot.files().to_string(), f.git(&["write-tree"]));
        f.shell("rm -r a* streamed");
        f.steps.gc(Timestamp::now()).unwrap();
        f.rewind(&saved);
        assert!(f.disk() == disk);
        f.assert_store_is_sound();
    }
}
