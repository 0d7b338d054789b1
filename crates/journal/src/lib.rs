//! A crash-safe conversation store for people who build agents.

mod error;
#[doc(hidden)]
pub mod fault;
mod guard;
mod id;

pub use error::{Error, Result};
pub use id::SessionId;
