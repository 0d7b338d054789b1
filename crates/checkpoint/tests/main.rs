//! The contract, over a backend that keeps its files in memory.

#![allow(clippy::unwrap_used)]

mod chunks;
mod conformance;
mod documents;
mod foreign_data;
mod memory;
mod mirror;
mod names;
mod recut;
mod requests;
mod side_files;

use proptest::test_runner::{Config, RngSeed};

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}

#[test]
fn every_test_file_is_listed() {
    backtrail_testkit::assert_every_test_file_is_listed(env!("CARGO_MANIFEST_DIR"));
}
