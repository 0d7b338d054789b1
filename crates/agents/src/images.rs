//! Finds the images in records.
//!
//! Every agent stores one as base64, bare or in a `data:` URL, somewhere below the result or the
//! prompt that it came with. So they are found by their bytes, whatever the dialect.

use std::collections::HashMap;
use std::fmt;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use backtrail_transcript::{LineReader, parse_document};
use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use imagesize::ImageType;
use serde_json::{Map, Value};

use crate::dialect::values::string;

/// How PNG, JPEG, GIF and WebP begin in base64.
const STARTS: [&str; 4] = ["iVBORw0KGg", "/9j/", "R0lGOD", "UklGR"];
/// Copilot stores an image in a record of its own, and names it by this key where it is used.
const ASSET: &str = "assetId";
/// The keys that hold an image's base64.
const DATA_KEYS: [&str; 3] = ["data", "image_url", "url"];
/// The keys by which a result names its call.
const CALL_KEYS: [&str; 4] = ["tool_use_id", "toolCallId", "call_id", "callID"];
/// Below these are a tool's arguments, and copies of what is elsewhere.
const SKIPPED: [&str; 7] = [
    "input",
    "args",
    "arguments",
    "toolUseResult",
    "normalizedMessages",
    "replacement_history",
    "$set",
];

/// A PNG, JPEG, GIF or WebP image. Nothing in it is redacted.
#[derive(Clone, PartialEq, Eq)]
pub struct Image {
    /// Its type, such as `image/png`, by its bytes and not by what the record claims.
    pub media_type: &'static str,
    /// Its width in pixels.
    pub width: usize,
    /// Its height in pixels.
    pub height: usize,
    /// Its file.
    pub bytes: Vec<u8>,
}

impl Image {
    /// Reads base64, if it is an image.
    pub(crate) fn decode(base64: &str) -> Option<Self> {
        let bytes = STANDARD.decode(base64).ok()?;
        let media_type = match imagesize::image_type(&bytes).ok()? {
            ImageType::Png => "image/png",
            ImageType::Jpeg => "image/jpeg",
            ImageType::Gif => "image/gif",
            ImageType::Webp => "image/webp",
            _ => return None,
        };
        let size = imagesize::blob_size(&bytes).ok()?;
        Some(Self { media_type, width: size.width, height: size.height, bytes })
    }
}

impl fmt::Debug for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {} by {}", self.media_type, self.width, self.height)
    }
}

/// An image, and where it was.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sighting {
    /// The image.
    pub image: Image,
    /// The call in whose result it is, if it is in one.
    pub call: Option<String>,
    /// The number of its line.
    pub line: u64,
}

/// Hands over the images on some `lines` of a transcript. `part` begins at the first of those.
pub fn find_images(
    part: &mut dyn Read,
    lines: Range<u64>,
    each: &mut dyn FnMut(Sighting),
) -> io::Result<()> {
    static SIGNS: LazyLock<AhoCorasick> = LazyLock::new(|| {
        AhoCorasick::new(STARTS.iter().chain(&[ASSET])).expect("the patterns are few and short")
    });
    let mut reader = LineReader::starting_at(part, 0, lines.start);
    let mut walk = Walk { each, line: 0, assets: HashMap::new() };
    while let Some(line) = reader.next_line()?.filter(|line| line.number < lines.end) {
        if SIGNS.is_match(line.bytes)
            && let Ok(record) = parse_document::<Value>(line.bytes)
        {
            walk.line = line.number;
            walk.visit(&record, None);
        }
    }
    Ok(())
}

struct Walk<'a> {
    each: &'a mut dyn FnMut(Sighting),
    line: u64,
    assets: HashMap<String, Image>,
}

impl Walk<'_> {
    fn visit(&mut self, value: &Value, call: Option<&str>) {
        match value {
            Value::Object(members) => self.visit_object(members, call),
            Value::Array(items) => {
                // Gemini puts an image after the result that it belongs to.
                let mut call = call;
                for item in items {
                    call = item["functionResponse"]["id"].as_str().or(call);
                    self.visit(item, call);
                }
            }
            _ => {}
        }
    }

    fn visit_object(&mut self, members: &Map<String, Value>, call: Option<&str>) {
        let text = |key: &&str| members.get(*key)?.as_str();
        let call = CALL_KEYS.iter().find_map(text).or(call);
        let image = DATA_KEYS.iter().filter_map(text).find_map(|data| {
            let in_url = data.strip_prefix("data:").and_then(|url| url.split_once(";base64,"));
            let base64 = in_url.map_or(data, |(_, base64)| base64);
            STARTS.iter().any(|start| base64.starts_with(start)).then(|| Image::decode(base64))?
        });
        let image = match (image, members.get(ASSET).and_then(string)) {
            (Some(image), Some(id)) if call.is_none() => {
                return drop(self.assets.insert(id, image));
            }
            (None, Some(id)) => self.assets.get(&id).cloned(),
            (image, _) => image,
        };
        if let Some(image) = image {
            (self.each)(Sighting { image, call: call.map(str::to_owned), line: self.line });
        }
        for (_, value) in members.iter().filter(|(key, _)| !SKIPPED.contains(&key.as_str())) {
            self.visit(value, call);
        }
    }
}
