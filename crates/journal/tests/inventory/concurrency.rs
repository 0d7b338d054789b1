//! Ordinary work by others never reads as an unsafe store. Threads lock as processes do.

use std::fs;
use std::io::Write as _;
use std::sync::Barrier;
use std::thread;
use std::time::{Duration, Instant};

use backtrail_journal::layout::TRANSCRIPT;
use backtrail_journal::{DeleteStatus, Error};

use super::fixture::{Fixture, LINE, id, write};

/// Starts `work` in `count` threads at once.
fn race<T: Send>(count: usize, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let (barrier, work) = (&Barrier::new(count), &work);
    thread::scope(|scope| {
        let start = |n| {
            scope.spawn(move || {
                barrier.wait();
                work(n)
            })
        };
        let threads: Vec<_> = (0..count).map(start).collect();
        threads.into_iter().map(|thread| thread.join().expect("no panic")).collect()
    })
}

#[test]
fn one_of_many_creates_an_id() {
    for _ in 0..30 {
        let fixture = Fixture::new();
        let claims = race(3, |_| fixture.partition.create(&id("one")));
        let refused = claims.iter().filter(|claim| matches!(claim, Err(Error::Reserved(_))));
        assert_eq!(refused.count(), 2, "{claims:?}");
        assert!(claims.iter().any(Result::is_ok), "{claims:?}");
    }
}

#[test]
fn first_deletions_agree_on_one_receipts_lock() {
    for _ in 0..30 {
        let fixture = Fixture::new();
        let sessions = ["one", "two"].map(|name| (name, fixture.publish(name)));
        let statuses = race(4, |n| {
            let (name, revision) = &sessions[n % 2];
            std::iter::repeat_with(|| fixture.delete(name, revision))
                .find(|status| *status != DeleteStatus::SessionLocked)
        });
        assert_eq!(statuses, [Some(DeleteStatus::Deleted); 4]);
    }
}

#[test]
fn a_busy_store_is_never_unsafe() {
    let fixture = Fixture::new();
    let (partition, end) = (&fixture.partition, Instant::now() + Duration::from_millis(1500));
    let claims =
        ["appended", "truncated", "replaced"].map(|name| partition.create(&id(name)).unwrap());
    let transcripts = claims.each_ref().map(write);

    let edit = || {
        (&transcripts[0]).write_all(LINE).unwrap();
        (&transcripts[1]).write_all(LINE).unwrap();
        transcripts[1].set_len(LINE.len() as u64).unwrap();
        fs::write(claims[2].dir().path().join(".tmp-new"), LINE).unwrap();
        claims[2].dir().rename(".tmp-new", claims[2].dir(), TRANSCRIPT).unwrap();
        thread::sleep(Duration::from_micros(200));
    };
    let fail_to_fork = || match partition.create_fork(&id("failed")) {
        Ok(claim) => {
            write(&claim);
            claim.discard().unwrap();
        }
        Err(error) => assert!(matches!(error, Error::Reserved(_)), "{error}"),
    };
    let publish = || match partition.create(&id("reused")) {
        Ok(claim) => drop(write(&claim)),
        Err(error) => assert!(matches!(error, Error::Reserved(_)), "{error}"),
    };
    let delete = || {
        for session in fixture.sessions() {
            assert_ne!(session.session_id, id("failed"));
            let status = fixture.delete(session.session_id.as_str(), &session.revision);
            assert!(!matches!(status, DeleteStatus::StoreUnsafe | DeleteStatus::DeleteIncomplete));
        }
    };
    let look = || {
        assert!(fixture.ids().len() >= claims.len());
        let selected = partition.select(Some(&id("reused")));
        assert!(
            matches!(selected, Ok(_) | Err(Error::NotFound(_) | Error::Locked(_))),
            "{selected:?}"
        );
    };
    let jobs: [&(dyn Fn() + Sync); 8] =
        [&edit, &fail_to_fork, &fail_to_fork, &publish, &publish, &delete, &delete, &look];
    race(jobs.len(), |n| {
        while Instant::now() < end {
            jobs[n]();
        }
    });
}
