//! What must hold before anything in a bucket is changed.

use backtrail_fs::{Document, encode_document};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::bucket::{Bucket, Tag};
use crate::error::{Result, S3Error};

const KEY: &str = "format.json";

/// Its format number stands for the layout, the encoding of content and the rules of a sweep.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Layout {}

impl Document for Layout {
    const FORMAT: u32 = 1;
}

/// Checks that the layout is ours, and that the server refuses a write whose condition is false.
///
/// Some servers take the headers and ignore them, which would lose checkpoints without a trace.
pub(crate) fn check(bucket: &Bucket) -> Result<()> {
    let bytes = encode_document(KEY.as_ref(), &Layout {})?;
    if bucket.load::<Layout>(KEY)?.is_none() && bucket.put_if(KEY, None, &bytes)?.is_none() {
        bucket.load::<Layout>(KEY)?;
    }
    for false_condition in [None, Some(&Tag(format!("\"{:032}\"", 0)))] {
        if bucket.put_if(KEY, false_condition, &bytes)?.is_some() {
            return Err(S3Error::NoConditionalWrites { url: bucket.url("") });
        }
    }
    Ok(())
}
