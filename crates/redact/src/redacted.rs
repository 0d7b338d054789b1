//! The proof that text passed the redactor.

use std::borrow::Cow;
use std::ops::Deref;
use std::{fmt, io};

use serde::{Deserialize, Serialize};

/// Free text that passed the redactor.
///
/// A value comes from a [`Redactor`](crate::Redactor) or from [`Redacted::assume_stored`].
/// Deserializing is that same door: do it only for documents that were redacted when they were
/// stored. There is no mutable access and no `map`, since either could add unchecked text.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(transparent)]
pub struct Redacted<T = String>(T);

impl<T> Redacted<T> {
    pub(crate) fn checked(value: T) -> Self {
        Self(value)
    }

    /// Vouches for bytes that were redacted before they were stored.
    ///
    /// This is the only way round the redactor, so every call deserves review. `value` may be a
    /// reader, so that a large transcript can be streamed.
    pub fn assume_stored(value: T) -> Self {
        Self(value)
    }

    /// Gives up the proof and returns the value.
    pub fn into_inner(self) -> T {
        self.0
    }
}

impl<T: Deref> Redacted<T> {
    /// Borrows the text, keeping the proof.
    pub fn as_deref(&self) -> Redacted<&T::Target> {
        Redacted(&self.0)
    }
}

impl Redacted<String> {
    /// Converts the text to bytes, keeping the proof.
    pub fn into_bytes(self) -> Redacted<Vec<u8>> {
        Redacted(self.0.into_bytes())
    }
}

impl Redacted<Cow<'_, [u8]>> {
    /// Copies the line if it is borrowed, keeping the proof.
    pub fn into_owned(self) -> Redacted<Vec<u8>> {
        Redacted(self.0.into_owned())
    }
}

impl<T> Deref for Redacted<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: AsRef<U>, U: ?Sized> AsRef<U> for Redacted<T> {
    fn as_ref(&self) -> &U {
        self.0.as_ref()
    }
}

impl<T: fmt::Display> fmt::Display for Redacted<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl<T: io::Read> io::Read for Redacted<T> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}
