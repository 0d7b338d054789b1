//! The S3 backend, with a real server as the judge.
//!
//! The tests that need the server are ignored: run `.ci/install-s3`, and pass `--ignored s3`.

#![allow(clippy::unwrap_used)]

mod fixture;
mod relay;
mod s3_contract;
mod s3_damage;
mod s3_failures;
mod s3_rewrite;
mod settings;

#[test]
fn every_test_file_is_listed() {
    backtrail_testkit::assert_every_test_file_is_listed(env!("CARGO_MANIFEST_DIR"));
}
