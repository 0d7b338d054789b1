//! The `backtrail` command, as a user runs it: real git, the installed hooks, and a scripted agent.

#![expect(clippy::unwrap_used, reason = "the helpers of tests panic as the tests do")]

mod agents;
mod authors;
mod capture;
mod checkpoints;
mod coincidences;
mod commit_message;
mod config;
mod corpus;
mod crashes;
mod entire;
mod entire_writing;
#[path = "../crates/journal/tests/every_record.rs"]
mod every_record;
mod export;
mod faults;
mod figures;
mod filters;
mod forget;
mod fork;
mod frozen;
mod frozen_archive;
mod frozen_journal;
mod frozen_newer;
mod frozen_sample;
mod frozen_scenario;
mod frozen_writer;
mod gaps;
mod global;
mod global_setup;
mod harness;
#[cfg(target_os = "linux")]
mod hostile;
mod import;
mod journal;
mod journal_agent;
mod journal_restoring;
mod kinds;
mod linking;
mod marks;
mod mcp;
mod mistakes;
mod model;
mod pause;
mod planted;
mod reading;
mod redaction;
mod reference;
mod repair;
mod resume;
mod resume_elsewhere;
mod review;
mod rewrites;
mod roots;
mod scene;
mod schema;
mod schema_branches;
mod search;
mod search_index;
mod setup;
mod shares;
mod sharing;
mod shop;
mod staging;
mod stats;
mod stats_prices;
mod steps;
mod summarize;
mod summarize_after_commit;
mod turns;
mod viewer;
mod viewer_pages;
mod why;
mod work_trees;

#[test]
fn every_test_file_is_listed() {
    backtrail_testkit::assert_every_test_file_is_listed(env!("CARGO_MANIFEST_DIR"));
}
