//! The schema history's tests, as one binary.

#![expect(clippy::unwrap_used, reason = "a test's set-up")]

mod archives;
mod bad_schemas;
mod catalog;
mod classification;
mod desk;
mod digests;
mod finalizing;
mod forks;
mod from_schemars;
mod languages;
mod policies;
mod properties;
mod random;
mod records;
mod releases;
mod sizes;

#[test]
fn every_test_file_is_listed() {
    backtrail_testkit::assert_every_test_file_is_listed(env!("CARGO_MANIFEST_DIR"));
}
