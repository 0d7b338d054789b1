//! A crash-safe conversation store for people who build agents.

mod error;
#[doc(hidden)]
pub mod fault;
mod guard;
mod id;
mod inventory;

pub use error::{Error, Result};
pub use id::SessionId;
pub use inventory::{
    Cancel, DeleteStatus, Deletion, ListStatus, ListedSession, Listing, Page, PageToken, Revision,
};
#[doc(hidden)]
pub use inventory::{Claim, Partition, TRANSCRIPT};
