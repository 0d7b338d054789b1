//! Backtrail's web viewer and exports.
//!
//! This crate is internal to Backtrail and makes no promise of stability.

mod error;
pub mod export;

pub use error::{Error, Result};
