//! The test suite that every [`PersistentStore`] must pass. It needs the feature `conformance`.
//!
//! ```
//! # use std::path::PathBuf;
//! # use backtrail_checkpoint::{PersistentStore, conformance};
//! # fn test<S: PersistentStore + 'static>(new_folder: fn() -> PathBuf, open: fn(&PathBuf) -> S) {
//! conformance::check(|| {
//!     let folder = new_folder();
//!     move || open(&folder)
//! })
//! .unwrap();
//! # }
//! ```

#![expect(clippy::unwrap_used, reason = "a case fails by panicking")]

mod concurrency;
mod content;
mod elsewhere;
mod fixture;
mod lookup;
mod requests;

use std::any::Any;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

use self::fixture::Subject;
use crate::PersistentStore;

/// Runs every case, each against a store of its own.
///
/// `fresh` prepares an empty store and returns a function that opens it. That function is called
/// several times, also from other threads, and each handle stands for another process. It is
/// dropped after the last handle, so it can own a temporary directory.
///
/// # Errors
///
/// Returns the cases that failed. Each has also panicked, which a test shows with its line.
pub fn check<Open, Store>(mut fresh: impl FnMut() -> Open) -> Result<(), Failures>
where
    Open: Fn() -> Store + Sync,
    Store: PersistentStore + 'static,
{
    let mut failures = Vec::new();
    for (name, case) in
        [lookup::CASES, requests::CASES, content::CASES, concurrency::CASES].concat()
    {
        let open = fresh();
        let run = || case(&Subject::new(&|| Box::new(open())));
        if let Err(panic) = catch_unwind(AssertUnwindSafe(run)) {
            failures.push((name, message(&*panic).to_owned()));
        }
    }
    if failures.is_empty() { Ok(()) } else { Err(Failures(failures)) }
}

/// The cases that a store has failed, and how.
#[derive(thiserror::Error)]
#[error("{self:?}")]
pub struct Failures(Vec<(&'static str, String)>);

impl Failures {
    /// Their names.
    pub fn cases(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(name, _)| *name)
    }
}

/// Meant for people, since it is what `unwrap` shows.
impl fmt::Debug for Failures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the store breaks the contract")?;
        self.0.iter().try_for_each(|(name, message)| write!(f, "\n\n{name}: {message}"))
    }
}

fn message(panic: &dyn Any) -> &str {
    let formatted = panic.downcast_ref::<String>().map(String::as_str);
    formatted.or(panic.downcast_ref::<&str>().copied()).unwrap_or("it panicked")
}

type Case = (&'static str, fn(&Subject));

/// Lists the cases of a module. One that is left out is reported as dead code.
macro_rules! cases {
    ($($name:ident),* $(,)?) => {
        pub(super) const CASES: &[super::Case] = &[$((stringify!($name), $name)),*];
    };
}
use cases;
