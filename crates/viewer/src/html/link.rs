//! Links between pages.
//!
//! All pages lie side by side below the token, so links are relative and no page holds the token.

use std::fmt::{self, Display, Write as _};

use askama::filters::HtmlSafe;
use backtrail_git::ObjectId;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};

const ENCODED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'/');

/// A place in the viewer, or by default nowhere. It is displayed as an `href` attribute.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Link(String);

impl Link {
    pub(crate) fn to(page: &'static str) -> Self {
        Self(page.into())
    }

    pub(crate) fn session(id: &str) -> Self {
        Self::to("session").with("id", id)
    }

    pub(crate) fn turn(session: &str, number: u32) -> Self {
        Self::session(session).with("turn", number)
    }

    pub(crate) fn commit(id: ObjectId) -> Self {
        Self::to("commit").with("id", id)
    }

    pub(crate) fn blame(path: &[u8], commit: Option<ObjectId>) -> Self {
        Self::to("blame").with_bytes("path", path).with_some("rev", commit)
    }

    pub(crate) fn with(self, name: &str, value: impl Display) -> Self {
        self.with_bytes(name, value.to_string().as_bytes())
    }

    pub(crate) fn with_some(self, name: &str, value: Option<impl Display>) -> Self {
        value.into_iter().fold(self, |link, value| link.with(name, value))
    }

    pub(crate) fn with_bytes(mut self, name: &str, value: &[u8]) -> Self {
        let joint = if self.0.contains('?') { '&' } else { '?' };
        let [name, value] = [name.as_bytes(), value].map(|text| percent_encode(text, ENCODED));
        write!(self.0, "{joint}{name}={value}").expect("a string accepts every write");
        self
    }

    /// Leads to an element of the page. From nowhere, that is this page.
    pub(crate) fn at(self, id: &str) -> Self {
        Self(format!("{}#{}", self.0, percent_encode(id.as_bytes(), ENCODED)))
    }

    pub(crate) fn exists(&self) -> bool {
        !self.0.is_empty()
    }

    pub(crate) fn url(&self) -> &str {
        &self.0
    }
}

impl Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.exists() { write!(f, "href=\"{}\"", self.0.replace('&', "&amp;")) } else { Ok(()) }
    }
}

impl HtmlSafe for Link {}
