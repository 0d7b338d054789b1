//! One request, and the checks of its parameters.

use std::str::FromStr;

use backtrail_git::ObjectId;
use backtrail_recorder::{Error, Recorder};
use backtrail_search::{Index, parse_since};
use jiff::Timestamp;

use super::Failure;
use crate::parts::view::View;
use crate::server::Params;

pub(super) struct Visit<'a> {
    pub(super) recorder: &'a Recorder,
    pub(super) index: &'a Index,
    pub(super) params: &'a Params,
    pub(super) view: View,
}

impl Visit<'_> {
    /// A parameter, which is empty if it is not given.
    pub(super) fn text(&self, name: &str) -> String {
        self.params.text(name).unwrap_or_default().into()
    }

    pub(super) fn optional<T: FromStr>(&self, name: &str) -> Result<Option<T>, Failure> {
        let refuse = |text| Failure::malformed(format!("the `{name}` cannot be `{text}`"));
        // No argument of a program can hold a NUL.
        let parse = |text: &str| text.parse().ok().filter(|_| !text.contains('\0'));
        self.params.text(name).map(|text| parse(&text).ok_or_else(|| refuse(text))).transpose()
    }

    pub(super) fn required<T: FromStr>(&self, name: &str) -> Result<T, Failure> {
        self.optional(name)?.ok_or_else(|| Failure::malformed(format!("it has no `{name}`")))
    }

    /// The start of the period that is asked for.
    pub(super) fn since(&self) -> Result<Option<Timestamp>, Failure> {
        let parse = |text: &str| parse_since(text, self.view.now, &self.view.zone);
        let since = self.params.text("since").map(|text| parse(&text)).transpose();
        since.map_err(|error| Failure::malformed(error.to_string()))
    }

    /// Resolves a revision. Only the id that this gives is passed on to git.
    pub(super) fn commit(&self, name: &str) -> Result<Option<ObjectId>, Failure> {
        let Some(text) = self.optional::<String>(name)? else { return Ok(None) };
        let is_one = !text.starts_with(['-', '^']) && !text.contains("..");
        match if is_one { self.recorder.repo().resolve_commit(&text)? } else { None } {
            None => Err(Error::UnknownRevisions { revisions: text }.into()),
            found => Ok(found),
        }
    }
}
