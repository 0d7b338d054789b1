//! A lost or damaged cache or store never yields a wrong step or a wrong rewind.

use std::fs::{self, File};
use std::os::unix::fs::FileExt as _;
use std::path::{Path, PathBuf};

use backtrail_checkpoint::ephemeral::{EphemeralStore as _, StepContext, StepKind};
use backtrail_steps::{ApplyOptions, Error, Options, SavedStep};
use jiff::Timestamp;

use crate::fixture::{Fixture, noise, read_disk, settle};

/// Takes a step, and returns it with the pack that it added.
fn save_in_pack(f: &Fixture) -> (SavedStep, PathBuf) {
    let before = f.store_files("objects/pack", ".pack");
    let saved = f.save_settled();
    (
        saved,
        f.store_files("objects/pack", ".pack")
            .into_iter()
            .find(|pack| !before.contains(pack))
            .unwrap(),
    )
}

/// Changes bytes in the middle of a file and keeps its times, as a failing disk would.
fn rot(path: &Path) {
    let file = File::options().write(true).open(path).unwrap();
    let metadata = file.metadata().unwrap();
    file.write_all_at(b"rotten", metadata.len() / 2).unwrap();
    file.set_modified(metadata.modified().unwrap()).unwrap();
}

fn assert_restores_the_disk(f: &Fixture, saved: &SavedStep) {
    let copy = f.sandbox().path(&saved.step.id);
    f.steps.export(saved, &copy, &[]).unwrap();
    assert_eq!(read_disk(&copy), f.disk());
}

#[test]
fn a_damaged_cache_or_ledger_is_rebuilt() {
    let f = Fixture::new("mkdir d; echo 1 | tee a d/b");
    f.save_settled();
    let harms: [fn(&Path); 3] =
        [rot, |path| fs::write(path, "").unwrap(), |path| fs::remove_file(path).unwrap()];
    for (round, harm) in harms.into_iter().enumerate() {
        for file in [".cache", "ledger.json"] {
            harm(&f.store_files("state", file)[0]);
            f.write("a", format!("{round}{file}"));
            let saved = f.save_settled();
            assert_eq!(saved.step.files, 1);
            assert_restores_the_disk(&f, &saved);
        }
    }
    f.assert_store_is_sound();
}

#[test]
fn a_step_after_losing_a_pack_is_whole_and_says_so() {
    for truncate in [false, true] {
        let f = Fixture::new("mkdir d; echo 1 | tee a d/b");
        let (_, pack) = save_in_pack(&f);
        f.save();
        if truncate { fs::write(pack, "PACK") } else { fs::remove_file(pack) }.unwrap();
        let taken = f.take(StepKind::Save, StepContext::default(), Options::default());
        assert!(taken.captured.found_damage);
        assert_restores_the_disk(&f, &taken.step.unwrap());
        assert_eq!(f.steps.verify().unwrap().broken_branches, 1);
        assert!(matches!(f.steps.gc(Timestamp::now()), Err(Error::Damaged { .. })));
        assert_eq!(f.steps.repair(Timestamp::now()).unwrap().kept, 2);
        f.assert_store_is_sound();
    }
}

#[test]
fn a_missing_snapshot_is_an_error_and_nothing_is_touched() {
    let f = Fixture::new("echo 1 >a");
    let (saved, pack) = save_in_pack(&f);
    f.shell("echo 2 | tee a b");
    let (plan, disk) = (f.steps.plan_rewind(&saved, &[]).unwrap(), f.disk());
    fs::remove_file(pack).unwrap();
    assert!(matches!(f.steps.apply(&plan, ApplyOptions::default()), Err(Error::Lost { .. })));
    assert!(f.steps.plan_rewind(&saved, &[]).unwrap_err().to_string().ends_with("is missing"));
    assert_eq!(f.disk(), disk);
    assert!(f.steps.interrupted().unwrap().is_none());
}

#[test]
fn rot_is_found_before_a_rewind_and_repair_drops_only_what_is_lost() {
    let f = Fixture::new("touch a");
    let first = f.save();
    f.write("z", noise(1, 50_000));
    let (rotten, pack) = save_in_pack(&f);
    f.shell("rm z; echo 2 >a");
    let (last, disk) = (f.save(), f.disk());
    rot(&pack);

    let plan = f.steps.plan_rewind(&rotten, &[]).unwrap();
    assert!(matches!(f.steps.apply(&plan, ApplyOptions::default()), Err(Error::Lost { .. })));
    assert_eq!(f.disk(), disk);
    assert_eq!(f.steps.verify().unwrap().damaged, [rotten.step.id]);
    assert_eq!(f.steps.repair(Timestamp::now()).unwrap().dropped_as_damaged, 1);
    assert_eq!(f.steps.list().unwrap(), [last.step, first.step]);
    f.assert_store_is_sound();
}

#[test]
fn repair_mends_rot_in_a_file_that_still_exists() {
    for size in [50_000, 3 << 20] {
        let f = Fixture::new("");
        f.write("z", noise(1, size));
        let (saved, pack) = save_in_pack(&f);
        rot(&pack);
        assert_eq!(f.steps.repair(Timestamp::now()).unwrap().dropped_as_damaged, 0);
        assert_restores_the_disk(&f, &saved);
        f.assert_store_is_sound();
    }
}

#[test]
fn a_garbled_branch_does_not_stop_steps() {
    let f = Fixture::new("touch a");
    f.save();
    fs::write(&f.store_files("refs/heads", "")[0], "garbled").unwrap();
    assert_eq!(f.steps.verify().unwrap().broken_branches, 1);
    assert_restores_the_disk(&f, &f.save());
}

#[test]
fn git_gc_in_the_store_does_no_harm() {
    let f = Fixture::new("touch a");
    f.save();
    f.write("only in a snapshot", "pruned by git");
    settle();
    f.steps.snapshot(Options::default()).unwrap();
    f.in_store(&["gc", "--quiet", "--prune=now"]);
    assert_restores_the_disk(&f, &f.save());
    assert_eq!(f.steps.gc(Timestamp::now()).unwrap().kept, 2);
    f.assert_store_is_sound();
}
