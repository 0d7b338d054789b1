//! A deletion fails, or is cancelled, at each of its steps.

use std::fs::{self, File};
use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use backtrail_journal::{Cancel, DeleteStatus, Revision, fault};

use super::fixture::{Fixture, id, is_before_intent};

/// Has `interrupt` stop a deletion at its first point, then at its second, and so on.
#[expect(clippy::print_stdout, reason = "a failing test shows it")]
fn interrupt_each_point(
    prepare: impl Fn(&Fixture) -> Revision,
    interrupt: fn(&Cancel) -> io::Result<()>,
    check: impl Fn(&Fixture, &Revision, &str, DeleteStatus),
) -> usize {
    let is_finished = |fatal: &usize| {
        let (fixture, fatal) = (Fixture::new(), *fatal);
        let revision = prepare(&fixture);
        let (cancel, stopped) = (Cancel::new(), Arc::new(OnceLock::new()));
        let (passed, flag, stop) = (AtomicUsize::new(0), cancel.clone(), stopped.clone());
        let hook = fault::install(&fixture.root, move |point| {
            if passed.fetch_add(1, Ordering::SeqCst) != fatal {
                return Ok(());
            }
            stop.get_or_init(|| point);
            interrupt(&flag)
        });
        let status = fixture.partition.delete(&id("victim"), &revision, &cancel).status;
        drop(hook);
        println!("stopped at {:?}", stopped.get());
        match stopped.get() {
            Some(point) => check(&fixture, &revision, point, status),
            None => assert_eq!(status, DeleteStatus::Deleted),
        }
        stopped.get().is_none()
    };
    (0..100).find(is_finished).expect("a deletion ends")
}

fn fail(_: &Cancel) -> io::Result<()> {
    Err(io::ErrorKind::StorageFull.into())
}

fn cancel(flag: &Cancel) -> io::Result<()> {
    flag.cancel();
    Ok(())
}

#[test]
fn a_session_is_listed_until_its_intent_and_reserved_until_the_retry() {
    for interrupt in [fail, cancel] {
        let prepare = |fixture: &Fixture| fixture.publish("victim");
        let points =
            interrupt_each_point(prepare, interrupt, |fixture, revision, point, status| {
                match is_before_intent(point) {
                    true => assert_eq!(status, DeleteStatus::StoreUnsafe),
                    false => assert_eq!(status, DeleteStatus::DeleteIncomplete),
                }
                fixture.assert_recovers("victim", revision, point);
            });
        assert_eq!(points, 24);
    }
}

#[test]
fn an_interrupted_retry_is_incomplete_too() {
    for first in ["delete.intent.write", "delete.detach.sync"] {
        let prepare = |fixture: &Fixture| fixture.half_delete("victim", first);
        let points = interrupt_each_point(prepare, fail, |fixture, revision, _, status| {
            assert_eq!(status, DeleteStatus::DeleteIncomplete);
            assert_eq!(fixture.delete("victim", revision), DeleteStatus::Deleted);
        });
        assert!(points > 10);
    }
}

#[test]
fn an_interrupted_retirement_is_incomplete() {
    let prepare = |fixture: &Fixture| {
        let revision = fixture.half_delete("victim", "delete.remove.sync");
        fixture.plant_receipts(256);
        revision
    };
    for interrupt in [fail, cancel] {
        let points = interrupt_each_point(prepare, interrupt, |fixture, revision, _, status| {
            assert_eq!(status, DeleteStatus::DeleteIncomplete);
            assert_eq!(fixture.delete("victim", revision), DeleteStatus::Deleted);
            assert_eq!(fixture.receipts().len(), 256);
        });
        assert_eq!(points, 11);
    }
}

#[test]
fn a_file_that_was_cut_short_is_finished() {
    let cuts = [
        ("delete.intent.sync", ".delete-intent"),
        ("delete.record.sync", "record"),
        ("delete.complete.sync", "complete"),
    ];
    for (point, name) in cuts {
        for missing in [1, 2, 40] {
            let fixture = Fixture::new();
            let revision = fixture.half_delete("victim", point);
            let dir =
                fixture.receipts().pop().map_or("victim".into(), |it| format!(".receipts/{it}"));
            let file = File::options().write(true).open(fixture.path(&dir).join(name)).unwrap();
            file.set_len(file.metadata().unwrap().len() - missing).unwrap();
            fixture.assert_recovers("victim", &revision, "a write");
        }
    }
}

#[test]
fn an_intact_detached_directory_needs_no_receipt() {
    let fixture = Fixture::new();
    let revision = fixture.half_delete("victim", "delete.detach.sync");
    fs::remove_dir_all(fixture.path(".receipts")).unwrap();
    fixture.assert_recovers("victim", &revision, "delete.detach.sync");
}
