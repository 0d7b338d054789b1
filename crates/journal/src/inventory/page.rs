use std::convert::Infallible;
use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::digest::Digest;
use crate::{Error, Result};

const TOKEN_VERSION: &str = "v1";

/// Which part of a listing to return. The default is the first 100 sessions.
///
/// ```
/// # use backtrail_journal::{Listing, Page};
/// fn following(listing: Listing) -> Option<Page> {
///     listing.next.map(|token| Page::default().with_size(20).with_token(token))
/// }
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Page {
    size: usize,
    token: Option<PageToken>,
}

impl Default for Page {
    fn default() -> Self {
        Self { size: Self::DEFAULT_SIZE, token: None }
    }
}

impl Page {
    /// How many sessions a page holds unless it is told otherwise.
    pub const DEFAULT_SIZE: usize = 100;
    /// The most sessions that a page holds.
    pub const MAX_SIZE: usize = 500;

    /// Sets how many sessions it holds, which is kept between 1 and [`Self::MAX_SIZE`].
    #[must_use]
    pub fn with_size(self, size: usize) -> Self {
        Self { size: size.clamp(1, Self::MAX_SIZE), ..self }
    }

    /// Starts it where an earlier page ended. `None` is the start of the listing.
    #[must_use]
    pub fn with_token(self, token: impl Into<Option<PageToken>>) -> Self {
        Self { token: token.into(), ..self }
    }

    /// Finds this page, and the next one's token, in a listing of `length` with the digest `all`.
    pub(super) fn cut(
        &self,
        all: Digest,
        length: usize,
    ) -> Result<(Range<usize>, Option<PageToken>)> {
        let start = match &self.token {
            None => 0,
            Some(token) => {
                token.offset(all).filter(|it| (1..length).contains(it)).ok_or(Error::StalePage)?
            }
        };
        let end = length.min(start + self.size);
        Ok((start..end, (end < length).then(|| PageToken::new(all, end))))
    }
}

/// Where the next page starts, for as long as nothing in the listing changes.
///
/// It is opaque. Any text parses as one, and text that no listing gave out is stale.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub struct PageToken(String);

impl PageToken {
    fn new(all: Digest, offset: usize) -> Self {
        let head = format!("{TOKEN_VERSION}{offset:04x}");
        Self(format!("{head}{}", Digest::of("page", &[head.as_bytes(), &all.0])))
    }

    fn offset(&self, all: Digest) -> Option<usize> {
        let digits = self.0.strip_prefix(TOKEN_VERSION)?.get(..4)?;
        usize::from_str_radix(digits, 16).ok().filter(|&offset| *self == Self::new(all, offset))
    }
}

impl FromStr for PageToken {
    type Err = Infallible;

    fn from_str(text: &str) -> std::result::Result<Self, Infallible> {
        Ok(Self(text.into()))
    }
}

impl fmt::Display for PageToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}
