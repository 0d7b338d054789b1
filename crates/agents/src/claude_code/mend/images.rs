//! Which images the model accepts.

use backtrail_transcript::FindingCode;
use serde_json::{Value, json};

use crate::Image;

/// Of the base64 text.
const MAX_LENGTH: usize = 5 << 20;
const MAX_PIXELS: usize = 8000;
/// With more images than this in a request, the lower limit holds.
const MANY: usize = 20;
const MAX_PIXELS_AMONG_MANY: usize = 2000;

/// Mends an image block in a conversation with `count` images, and says what was wrong with it.
pub(super) fn mend(block: &mut Value, count: usize) -> Option<(FindingCode, String)> {
    let source = &block["source"];
    if source["type"].as_str().is_some_and(|kind| kind != "base64") {
        return None;
    }
    let data = source["data"].as_str().unwrap_or_default();
    let limit = if count > MANY { MAX_PIXELS_AMONG_MANY } else { MAX_PIXELS };
    let measured = Image::decode(data).map(|it| (it.media_type, it.width, it.height));
    let (code, fault) = match measured {
        None => (FindingCode::InvalidImage, "an image cannot be decoded".to_owned()),
        Some((_, width, height)) if data.len() > MAX_LENGTH => (
            FindingCode::OversizedImage,
            format!("an image of {width} by {height} px is over 5 MB"),
        ),
        Some((_, width, height)) if width.max(height) > limit => {
            let among = if count > MANY { format!(" for {count} images") } else { String::new() };
            let fault = format!(
                "an image of {width} by {height} px is over the limit of {limit} px{among}"
            );
            (FindingCode::OversizedImage, fault)
        }
        Some((media_type, ..)) if source["media_type"] == media_type => return None,
        Some((media_type, ..)) => {
            block["source"]["media_type"] = media_type.into();
            return Some((
                FindingCode::InvalidImage,
                "an image is not of the type that it names".into(),
            ));
        }
    };
    *block = json!({"type": "text", "text": format!("[Removed by Backtrail: {fault}.]")});
    Some((code, fault))
}
