use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// The name of a session: 1 to 128 letters, digits, `_` and `-`.
///
/// ```
/// # use backtrail_journal::SessionId;
/// assert!("fix-the-build".parse::<SessionId>().is_ok());
/// assert!("../x".parse::<SessionId>().is_err());
/// ```
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(try_from = "String")]
pub struct SessionId(String);

impl SessionId {
    /// Makes up a new one, which is a UUID.
    pub fn random() -> Self {
        Self(backtrail_fs::random_uuid())
    }

    /// The id as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// Refuses an id that could not safely be part of a file's name.
pub(crate) fn check(id: &str) -> Result<()> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-');
    match (1..=128).contains(&id.len()) && id.bytes().all(is_plain) {
        true => Ok(()),
        false => Err(Error::InvalidId),
    }
}

impl TryFrom<String> for SessionId {
    type Error = Error;

    fn try_from(id: String) -> Result<Self> {
        check(&id).map(|()| Self(id))
    }
}

impl FromStr for SessionId {
    type Err = Error;

    fn from_str(id: &str) -> Result<Self> {
        id.to_owned().try_into()
    }
}

impl fmt::Display for SessionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}
