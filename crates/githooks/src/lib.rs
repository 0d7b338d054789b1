//! Backtrail's git hooks: installing them beside the user's own, and the commit message.
//!
//! This crate is internal to Backtrail and makes no promise of stability.
//!
//! [`install`] adds a marked block to the shell script that git runs, so a hook
//! keeps its name, its folder and its owner's later edits. Where there is no
//! such script, it writes one. A hook manager that would overwrite the script is
//! given the call in a place that it leaves alone. [`inspect`] trusts no record:
//! it follows the files from git's hooks folder to the binary.
//!
//! [`message`] serves the two hooks that see the commit message.

mod block;
mod error;
mod folder;
mod hook;
mod inspect;
mod install;
mod launcher;
mod lefthook;
mod manager;
pub mod message;
mod mirror;
mod schemas;
mod script;
mod state;
mod uninstall;

pub use error::{Error, Result};
pub use hook::Hook;
pub use inspect::{HookStatus, Inspection, Obstacle, Route, inspect};
pub use install::{Options, install};
pub use launcher::Launcher;
pub use manager::Manager;
pub use schemas::stored_types;
pub use uninstall::{Leftover, uninstall};
