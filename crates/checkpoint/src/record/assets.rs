use serde::{Deserialize, Serialize};

use super::field::{is_blank, non_empty, or_default};
use super::{Document, Unknown};

/// A slot's `assets/manifest.json`: the images that were taken out of its transcript.
///
/// In the transcript, `entire-asset:assets/<name>` stands where an image's base64 was.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema), schemars(transform = super::field::allow_null))]
#[serde(default)]
#[non_exhaustive]
pub struct AssetManifest {
    /// 1.
    #[serde(deserialize_with = "or_default")]
    pub version: u32,
    /// The images.
    #[serde(deserialize_with = "or_default")]
    pub assets: Vec<Asset>,
    /// The keys that this version does not know.
    #[serde(flatten)]
    pub unknown: Unknown,
}

impl Document for AssetManifest {}

/// One image of a transcript.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema), schemars(transform = super::field::allow_null))]
#[serde(default)]
#[non_exhaustive]
pub struct Asset {
    /// Its file name in the slot's `assets` folder.
    #[serde(deserialize_with = "or_default")]
    pub name: String,
    /// Such as `image/png`.
    #[serde(deserialize_with = "non_empty", skip_serializing_if = "is_blank")]
    pub media_type: Option<String>,
    /// Its length in bytes.
    #[serde(deserialize_with = "or_default")]
    pub size: u64,
    /// Its hash, in hex.
    #[serde(deserialize_with = "or_default")]
    pub sha256: String,
    /// The keys that this version does not know.
    #[serde(flatten)]
    pub unknown: Unknown,
}
