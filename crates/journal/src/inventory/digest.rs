use std::fmt;
use std::fs::Metadata;
use std::time::{Duration, UNIX_EPOCH};

use backtrail_fs::Identity;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use sha2::{Digest as _, Sha256};

/// A SHA-256, spelled in lowercase hex.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "schemars", schemars(with = "String", extend("pattern" = "^[0-9a-f]{64}$")))]
pub(super) struct Digest(pub(super) [u8; 32]);

impl Digest {
    /// Digests `parts` so that no other purpose, and no other split, gives the same.
    pub(super) fn of(purpose: &str, parts: &[&[u8]]) -> Self {
        let mut hasher = Sha256::new();
        for part in [purpose.as_bytes()].iter().chain(parts) {
            hasher.update((part.len() as u64).to_le_bytes());
            hasher.update(part);
        }
        Self(hasher.finalize().into())
    }

    /// Digests a file's identity in a form that can be stored.
    ///
    /// An inode is soon given out again, and a device may be renumbered by the very restart that
    /// interrupts a deletion. So the time of birth stands in for the device wherever it is known.
    pub(super) fn of_identity(metadata: &Metadata) -> Self {
        let Identity { device, inode } = Identity::of(metadata);
        match birth(metadata) {
            Some(born) => {
                Self::of("birth", &[&inode.to_le_bytes(), &born.as_nanos().to_le_bytes()])
            }
            None => Self::of("device", &[&inode.to_le_bytes(), &device.to_le_bytes()]),
        }
    }

    /// Reads the one spelling that a digest has.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let mut bytes = [0; 32];
        hex::decode_to_slice(text, &mut bytes).ok()?;
        (!text.bytes().any(|byte| byte.is_ascii_uppercase())).then_some(Self(bytes))
    }
}

/// When a file was made, if its file system says.
pub(super) fn birth(metadata: &Metadata) -> Option<Duration> {
    metadata.created().ok()?.duration_since(UNIX_EPOCH).ok().filter(|born| !born.is_zero())
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&hex::encode(self.0))
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Serialize for Digest {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Digest {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::parse(&String::deserialize(deserializer)?)
            .ok_or_else(|| de::Error::custom("expected 64 lowercase hex digits"))
    }
}
