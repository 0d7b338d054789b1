//! The text of passages, which is compressed some at a time.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Range;

use zstd::bulk::{Compressor, Decompressor};
use zstd::zstd_safe::CParameter;

use crate::{Error, Index, Result};

/// A page is closed at this length. A longer one is smaller on disk, and slower to show a hit from.
pub(crate) const PAGE_LENGTH: usize = 24 << 10;
/// No page is longer, since no passage is.
const MAX_LENGTH: usize = 1 << 20;
const MAX_CACHED: usize = 64;

thread_local! {
    static PACKER: RefCell<Compressor<'static>> = RefCell::new({
        let mut packer = Compressor::new(1).expect("the level exists");
        packer.set_parameter(CParameter::ChecksumFlag(true)).expect("the flag exists");
        packer
    });
    static UNPACKER: RefCell<Decompressor<'static>> = RefCell::default();
}

pub(crate) fn pack(text: &str) -> Vec<u8> {
    PACKER.with_borrow_mut(|packer| packer.compress(text.as_bytes())).expect("it has the room")
}

pub(crate) fn unpack(bytes: &[u8]) -> Result<String> {
    let length = zstd::zstd_safe::get_frame_content_size(bytes).ok().flatten();
    let length = length.and_then(|it| usize::try_from(it).ok()).filter(|it| *it <= MAX_LENGTH);
    let text = UNPACKER.with_borrow_mut(|unpacker| unpacker.decompress(bytes, length?).ok());
    text.and_then(|text| String::from_utf8(text).ok()).ok_or(Error::Damaged)
}

/// Where a passage's text is.
#[derive(Clone, Debug)]
pub(crate) struct Location {
    pub(crate) page: i64,
    pub(crate) range: Range<usize>,
}

/// Reads passages, and remembers the latest pages.
#[derive(Default)]
pub(crate) struct Pages(HashMap<i64, String>);

impl Pages {
    pub(crate) fn text(&mut self, index: &Index, at: &Location) -> Result<&str> {
        if !self.0.contains_key(&at.page) {
            if self.0.len() == MAX_CACHED {
                self.0.clear();
            }
            let bytes = index.value("SELECT bytes FROM page WHERE id = ?1", [at.page])?;
            let bytes: Vec<u8> = bytes.ok_or(Error::Damaged)?;
            self.0.insert(at.page, unpack(&bytes)?);
        }
        self.0[&at.page].get(at.range.clone()).ok_or(Error::Damaged)
    }
}
