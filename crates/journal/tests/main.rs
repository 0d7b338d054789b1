//! The journal's tests, as one binary.

#![expect(clippy::unwrap_used, reason = "a test's set-up")]

mod appending;
mod attachments;
mod child;
mod crashes;
mod desk;
mod durability;
mod every_record;
mod guards;
mod inventory;
mod model;
mod races;
mod resuming;
mod schemas;
mod secrets;
mod sinks;

#[test]
fn every_test_file_is_listed() {
    backtrail_testkit::assert_every_test_file_is_listed(env!("CARGO_MANIFEST_DIR"));
}
