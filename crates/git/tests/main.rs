//! The git layer, with the real git as the judge.

mod exclude;
mod private_repo;
mod repository;

#[test]
fn every_test_file_is_listed() {
    backtrail_testkit::assert_every_test_file_is_listed(env!("CARGO_MANIFEST_DIR"));
}
