//! Steps, tested on real work trees with the real git as the oracle.
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod coverage;
mod damage;
mod expiry;
mod fixture;
mod patch;
mod random;
mod recording;
mod rewind;
mod undo;

#[test]
fn every_test_file_is_listed() {
    backtrail_testkit::assert_every_test_file_is_listed(env!("CARGO_MANIFEST_DIR"));
}
