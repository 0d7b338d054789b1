//! Removes secrets from agent transcripts and plain text.
//!
//! A [`Redactor`] finds vendors' token formats, private keys, JWTs, passwords in URLs,
//! secret-named assignments, the [`KnownValues`] of the user's own secrets and whatever a
//! [`RuleSet`] adds. It never redacts on randomness alone. Each secret becomes [`MASK`], and the
//! result is [`Redacted`], a type that stores can demand.
//!
//! ```
//! use backtrail_redact::Redactor;
//!
//! let redactor = Redactor::builder().home("/home/dev").build();
//! let text = redactor.text("cd /home/dev/app && PGPASSWORD=hunter2 psql")?;
//! assert_eq!(*text, "cd ~/app && PGPASSWORD=REDACTED psql");
//! # Ok::<(), backtrail_redact::Refusal>(())
//! ```
//!
//! Whatever the input, no line is added or removed, untouched bytes stay as they were, valid JSON
//! stays valid, equal input gives equal output, and redacting twice changes nothing. What changed
//! is scanned again: a string that still matches is replaced whole, and if even that matches the
//! result is a [`Refusal`].
//!
//! The feature `schemars` gives a JSON Schema to the types that can be stored, such as [`Redacted`].

mod allow;
mod counts;
mod detect;
mod dotenv;
mod escapes;
mod finding;
mod json;
mod keywords;
mod known;
mod line;
mod pattern;
mod places;
mod redacted;
mod redactor;
mod rewrite;
mod rules;
mod scan;
mod stream;

pub use allow::AllowList;
pub use counts::Counts;
pub use detect::personal::PersonalData;
pub use finding::Refusal;
pub use known::{Fingerprint, KnownValues};
pub use pattern::PatternError;
pub use places::Places;
pub use redacted::Redacted;
pub use redactor::{Builder, Redactor};
pub use rules::{Ignored, RuleError, RuleSet};
pub use stream::{Format, Stream, StreamState};

/// What stands in the place of a secret.
pub const MASK: &str = "REDACTED";

/// Returns the ids of the built-in rules for vendors' token formats.
#[doc(hidden)]
pub fn vendor_rule_ids() -> impl Iterator<Item = &'static str> {
    detect::formats::FORMATS.iter().map(|format| format.id)
}
