//! Small documents that are written once. The store does not look into them.

use std::collections::BTreeMap;

use crate::bucket::Bucket;
use crate::error::{Result, S3Error};

const FOLDER: &str = "markers/";
const MAX_TOTAL_SIZE: u64 = 256 << 20;

pub(crate) fn all(bucket: &Bucket) -> Result<BTreeMap<String, Vec<u8>>> {
    let (mut markers, mut total) = (BTreeMap::new(), 0);
    for entry in bucket.list(FOLDER) {
        let name = entry?.name;
        let Ok(key) = key(&name) else { continue };
        let Some((bytes, _)) = bucket.get(&key)? else { continue };
        total += bytes.len() as u64;
        if total > MAX_TOTAL_SIZE {
            return Err(S3Error::TooLarge { url: bucket.url(FOLDER), limit: MAX_TOTAL_SIZE });
        }
        markers.insert(name, bytes);
    }
    Ok(markers)
}

pub(crate) fn add(bucket: &Bucket, name: &str, bytes: &[u8]) -> Result<()> {
    let key = key(name)?;
    let mut stored = bucket.get(&key)?;
    if stored.is_none() {
        if bucket.put_if(&key, None, bytes)?.is_some() {
            return Ok(());
        }
        stored = bucket.get(&key)?;
    }
    match stored {
        Some((stored, _)) if stored == bytes => Ok(()),
        Some(_) => Err(S3Error::MarkerDiffers { url: bucket.url(&key) }),
        None => Err(S3Error::Missing { url: bucket.url(&key) }),
    }
}

fn key(name: &str) -> Result<String> {
    let is_valid = name.len() == 12 && name.bytes().all(|b| matches!(b, b'0'..=b'9' | b'a'..=b'f'));
    is_valid.then(|| format!("{FOLDER}{name}")).ok_or(S3Error::InvalidMarkerName)
}
