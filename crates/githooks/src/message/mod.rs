//! The commit message: where a trailer goes, and when none may be added.
//!
//! [`examine`] is the door for `prepare-commit-msg` and `commit-msg`. The rest
//! are pure functions over bytes.

pub(crate) mod draft;
mod replay;
mod style;
mod text;

pub use draft::{MessageFile, Verdict, examine};
pub use replay::is_replay;
pub use style::{Cleanup, Style};
pub use text::{add_trailer, trailer_values, would_abort};
