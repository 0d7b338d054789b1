//! The git layer, with the real git as the judge.

#![expect(clippy::unwrap_used, reason = "the helpers of tests panic as the tests do")]

mod blame;
mod exclude;
mod index;
mod moves;
mod private_repo;
mod repository;

use backtrail_git::{ObjectId, Repository};
use backtrail_testkit::TestRepo;
use fastrand::Rng;

fn open(repo: &TestRepo) -> Repository {
    Repository::discover(&repo.sandbox().env(), repo.root()).unwrap()
}

fn id_of(repo: &TestRepo, revision: &str) -> ObjectId {
    repo.git(&["rev-parse", revision]).parse().unwrap()
}

/// Replaces a few short stretches with bytes that parsers look for, and perhaps cuts off the end.
fn damage(rng: &mut Rng, bytes: &[u8]) -> Vec<u8> {
    const MARKS: &[u8] = b"\0\t\n \"\\:039R\xff";
    let mut bytes = bytes.to_vec();
    for _ in 0..rng.usize(1..4) {
        let start = rng.usize(..=bytes.len());
        let end = bytes.len().min(start + rng.usize(..4));
        bytes.splice(start..end, (0..rng.usize(..3)).map(|_| MARKS[rng.usize(..MARKS.len())]));
    }
    bytes.truncate(rng.usize(..=bytes.len() * 3));
    bytes
}

#[test]
fn every_test_file_is_listed() {
    backtrail_testkit::assert_every_test_file_is_listed(env!("CARGO_MANIFEST_DIR"));
}
