//! The corpus, with real repositories, real files and the real redactor.

mod capture;
mod damage;
mod fixture;
mod forgetting;
mod generations;
mod home;
mod lanes;
mod layout;
mod model;
mod moves;
mod opt_in;
mod staging;

#[test]
fn every_test_file_is_listed() {
    backtrail_testkit::assert_every_test_file_is_listed(env!("CARGO_MANIFEST_DIR"));
}
