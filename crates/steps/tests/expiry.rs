//! Expiry and pack merging.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use backtrail_checkpoint::ephemeral::{EphemeralStore as _, StepContext, StepKind};
use backtrail_steps::{Options, SavedStep, Settings};
use jiff::{SignedDuration, Timestamp};

use crate::fixture::{Fixture, noise, settle};

fn days(count: i64) -> Timestamp {
    Timestamp::now() + SignedDuration::from_hours(24 * count)
}

/// Replaces a file with 100,000 new bytes, and takes a step on the given day.
fn save_on(f: &Fixture, day: i64, seed: u64) -> SavedStep {
    f.write("data", noise(seed, 100_000));
    f.save_with(Options { now: Some(days(day)), ..Options::default() })
}

#[test]
fn old_steps_go_and_the_others_keep_their_ids() {
    let f = Fixture::new("echo same >constant");
    save_on(&f, -50, 1);
    f.commit_all("a new base");
    save_on(&f, -40, 2);
    let kept = [save_on(&f, -20, 3), save_on(&f, -1, 4)];
    let report = f.steps.gc(days(0)).unwrap();
    assert_eq!((report.kept, report.expired_by_age, report.expired_by_size), (2, 2, 0));
    assert!(report.size_before - report.size_after > 200_000, "{report:?}");
    assert_eq!(f.steps.list().unwrap(), [kept[1].step.clone(), kept[0].step.clone()]);
    assert_eq!(f.store_files("refs/heads", "").len(), 1);
    f.assert_store_is_sound();
    f.rewind(&kept[0]);
    assert_eq!(std::fs::read(f.path("data")).unwrap(), noise(3, 100_000));

    let report = f.steps.gc(days(100)).unwrap();
    assert!(report.kept == 0 && report.size_after < 10_000, "{report:?}");
    assert!(f.steps.latest().unwrap().is_none());
    f.save();
    f.assert_store_is_sound();
}

#[test]
fn the_oldest_steps_go_when_they_add_too_much() {
    let f = Fixture::new("").with(Settings { max_added_size: 250_000, ..Settings::default() });
    f.write("large but constant", noise(0, 500_000));
    let saved: Vec<_> = (1..=5).map(|seed| save_on(&f, 0, seed).step).collect();
    assert_eq!(f.steps.maintain(days(0)).unwrap().unwrap().kept, 5, "today's steps are spared");
    assert_eq!(f.steps.maintain(days(0)).unwrap(), None);
    let report = f.steps.gc(days(0)).unwrap();
    assert_eq!((report.kept, report.expired_by_size), (3, 2));
    assert!((200_000..250_000).contains(&report.added_size), "{report:?}");
    assert!(f.steps.list().unwrap().iter().eq(saved[2..].iter().rev()));

    save_on(&f, 0, 6);
    assert_eq!(f.steps.maintain(days(2)).unwrap().unwrap().expired_by_size, 1);
    f.assert_store_is_sound();
}

#[test]
fn what_the_cache_and_recent_snapshots_rely_on_survives() {
    let f = Fixture::new("mkdir d; echo 1 >d/a; echo 1 >b");
    let earlier = f.steps.snapshot(Options::default()).unwrap().snapshot;
    f.write("b", "2");
    settle();
    let later = f.steps.snapshot(Options::default()).unwrap().snapshot;
    f.steps.gc(days(0)).unwrap();
    assert_eq!(f.steps.changes(earlier, later).unwrap().len(), 1);
    f.steps.gc(days(1)).unwrap();
    assert!(f.steps.changes(earlier, later).is_err());
    f.save_with(Options {
        progress: Some(&|_| panic!("the cache was lost")),
        ..Options::default()
    });
    f.assert_store_is_sound();
}

#[test]
fn a_folder_that_returns_after_its_steps_expired_is_stored_again() {
    let f = Fixture::new("mkdir -p d/e; echo only here >d/e/a");
    settle();
    f.save_with(Options { now: Some(days(-40)), ..Options::default() });
    f.shell("mv d ../away");
    f.save();
    assert_eq!(f.steps.gc(days(0)).unwrap().expired_by_age, 1);
    f.shell("mv ../away d");
    f.save();
    f.assert_store_is_sound();
}

#[test]
fn packs_are_merged_without_costing_the_cache() {
    let f = Fixture::new("");
    f.write("large", noise(1, 200_000));
    f.save_settled();
    let seed = f.store_files("objects/pack", ".pack").remove(0);
    f.steps.maintain(days(0)).unwrap();
    for round in 0..30 {
        f.write("a", round.to_string());
        f.save();
    }
    assert_eq!(f.steps.maintain(days(0)).unwrap(), None);
    assert_eq!(f.store_files("objects/pack", ".pack").len(), 2);
    assert!(seed.exists());
    assert!(
        !f.take(StepKind::Save, StepContext::default(), Options::default()).captured.found_damage
    );
    assert_eq!(f.steps.list().unwrap().len(), 32);
    f.assert_store_is_sound();
}

#[test]
fn expiry_is_safe_beside_new_steps() {
    let f = Fixture::new("echo 1 >constant")
        .with(Settings { max_added_size: 1500, ..Settings::default() });
    let done = AtomicBool::new(false);
    thread::scope(|scope| {
        let writer = scope.spawn(|| {
            for round in 0.. {
                // Old content comes back, just as expiry is dropping it.
                f.write("d/a", noise(round % 4, 300));
                let taken = f.take(StepKind::Save, StepContext::default(), Options::default());
                assert!(!taken.captured.found_damage);
                if done.load(Ordering::SeqCst) {
                    return taken.step;
                }
            }
            None
        });
        let rounds: Result<Vec<_>, _> = (0..12)
            .map(|_| f.steps.gc(days(0)).and_then(|report| Ok((report, f.steps.verify()?))))
            .collect();
        done.store(true, Ordering::SeqCst);
        assert_eq!(writer.join().unwrap(), f.steps.latest().unwrap());
        let rounds = rounds.unwrap();
        assert!(rounds.iter().all(|(_, health)| health.is_sound()), "{rounds:?}");
        assert!(rounds.iter().any(|(report, _)| report.expired_by_size > 0));
    });
    f.assert_store_is_sound();
}

#[test]
fn expiring_nothing_twice_looks_like_no_damage() {
    let f = Fixture::new("echo 1 >a");
    f.save_settled();
    for _ in 0..3 {
        f.steps.gc(days(0)).unwrap();
    }
    let options =
        Options { progress: Some(&|_| panic!("the cache was lost")), ..Options::default() };
    assert!(!f.steps.snapshot(options).unwrap().found_damage);
}

#[test]
fn a_pack_that_is_written_again_during_expiry_stays() {
    let f = Fixture::new("");
    let snapshot_of = |content: &str| {
        f.write("a", content);
        settle();
        f.steps.snapshot(Options::default()).unwrap();
    };
    for content in ["0", "1", "2"] {
        snapshot_of(content);
    }
    // This git holds up the repacking until the test lets it go on.
    f.shell(
        r#"real=$(readlink ../bin/git); rm ../bin/git; mkfifo ~/waiting ~/go
           printf '#!/bin/sh\nif [ "$1" = pack-objects ]; then echo >~/waiting; cat ~/go >&2; fi\nexec "%s" "$@"\n' "$real" >../bin/git
           chmod +x ../bin/git"#,
    );
    thread::scope(|scope| {
        scope.spawn(|| f.steps.gc(days(1)).unwrap());
        f.shell("cat ~/waiting");
        snapshot_of("1");
        f.shell("echo >~/go");
    });
    f.save();
    f.assert_store_is_sound();
}
