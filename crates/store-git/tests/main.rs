//! The git backend, with the real git as the judge.

#![allow(clippy::unwrap_used)]

mod conformance;
mod fixture;
mod layout;
mod robustness;
mod sharing;

#[test]
fn every_test_file_is_listed() {
    backtrail_testkit::assert_every_test_file_is_listed(env!("CARGO_MANIFEST_DIR"));
}
