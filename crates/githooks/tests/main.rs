//! Git hooks and commit messages, with real commits as the judge.

mod existing_hooks;
mod fixture;
mod folders;
mod launcher;
mod message_hooks;
mod message_text;
mod restoring;

#[test]
fn every_test_file_is_listed() {
    backtrail_testkit::assert_every_test_file_is_listed(env!("CARGO_MANIFEST_DIR"));
}
