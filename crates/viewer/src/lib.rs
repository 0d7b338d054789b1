//! Backtrail's web viewer and exports.
//!
//! This crate is internal to Backtrail and makes no promise of stability.
//!
//! The `server` admits a request, one of the `pages` answers it, and both pages and exported files
//! are made of `parts`. Text becomes markup only in `html`.

mod error;
pub mod export;
mod html;
mod pages;
mod parts;
mod server;

pub use error::{Error, Result};
pub use server::Viewer;
