//! What a transcript says of a file in place of its bytes.

use backtrail_fs::{Document, random_uuid};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest as _, Sha256};

use crate::{Error, Message, Result, id};

/// The manifest of a file that a session holds. Only [`Journal::import`](crate::Journal::import)
/// makes one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "schemars", schemars(rename = "Attachment", transform = add_tag))]
#[serde(tag = "type", rename = "attachment", rename_all = "camelCase")]
pub struct Attachment {
    id: String,
    kind: String,
    name: String,
    mime_type: String,
    size: u64,
    sha256: String,
    storage_id: String,
}

/// schemars leaves out the tag of a struct.
#[cfg(feature = "schemars")]
fn add_tag(schema: &mut schemars::Schema) {
    let object = schema.ensure_object();
    object["properties"]["type"] = serde_json::json!({"const": "attachment"});
    object["required"].as_array_mut().expect("it lists names").push("type".into());
}

#[doc(hidden)]
impl Document for Attachment {
    const FORMAT: u32 = 1;
    const MAX_SIZE: u64 = 64 << 10;
}

impl Attachment {
    pub(crate) fn describe(name: &str, content: &[u8]) -> Result<Self> {
        if !is_name(name) {
            return Err(Error::InvalidRecord("needs a name of 1 to 255 bytes that is not a path"));
        }
        let (mime_type, sha256) = (mime_type(content), hex::encode(Sha256::digest(content)));
        let kinds = ["image", "text", "audio", "video"];
        let kind = kinds.into_iter().find(|kind| mime_type.starts_with(kind)).unwrap_or("document");
        Ok(Self {
            id: random_uuid(),
            kind: kind.into(),
            name: name.into(),
            mime_type: mime_type.into(),
            size: content.len() as u64,
            storage_id: sha256.clone(),
            sha256,
        })
    }

    /// Reads a block, which must be a manifest and nothing more.
    pub(crate) fn parse(block: &Value) -> Option<Self> {
        let attachment = Self::deserialize(block).ok().filter(Self::is_sound)?;
        (serde_json::to_value(&attachment).ok()? == *block).then_some(attachment)
    }

    /// Whether its ids are safe as the names of files.
    pub(crate) fn is_sound(&self) -> bool {
        let is_digest =
            self.sha256.len() == 64 && self.sha256.bytes().all(|it| it.is_ascii_hexdigit());
        id::check(&self.id).is_ok()
            && is_digest
            && self.storage_id == self.sha256
            && is_name(&self.name)
    }

    /// Its id, which is new at each import.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// `image`, `text`, `audio`, `video`, or for all else `document`.
    pub fn kind(&self) -> &str {
        &self.kind
    }

    /// The name to show.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The type that its content has, whatever its name says.
    pub fn mime_type(&self) -> &str {
        &self.mime_type
    }

    /// Its length in bytes.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// The SHA-256 of its content, in hex.
    pub fn sha256(&self) -> &str {
        &self.sha256
    }

    pub(crate) fn fault(&self, message: Option<&Message>, problem: &'static str) -> Error {
        let message = message.map(|message| message.uuid().to_owned());
        Error::Attachment { message, attachment: self.id.clone(), problem }
    }
}

fn is_name(name: &str) -> bool {
    (1..=255).contains(&name.len()) && !name.contains(['/', '\0'])
}

fn mime_type(content: &[u8]) -> &'static str {
    // Text comes first, since some signatures are as short as `BM`.
    let is_text =
        !content.starts_with(b"%PDF-") && !content.contains(&0) && str::from_utf8(content).is_ok();
    match is_text {
        true => "text/plain",
        false => infer::get(content).map_or("application/octet-stream", |kind| kind.mime_type()),
    }
}
