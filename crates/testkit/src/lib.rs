//! The one harness of Backtrail's tests and benchmark.
//!
//! A [`Sandbox`] is a throw-away home with an environment of its own, so that
//! nothing that runs in it sees the developer's files or git settings. Its
//! methods panic on failure, as a test wants.

mod layout;
mod output;
mod repo;
mod s3;
mod sandbox;

pub use layout::assert_every_test_file_is_listed;
pub use output::{Output, run, run_with_input};
pub use repo::TestRepo;
pub use s3::{Message, S3Server};
pub use sandbox::Sandbox;
