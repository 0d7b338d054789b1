//! The text of passages, which is compressed some at a time.

use std::cell::RefCell;
use std::ops::Range;

use zstd::bulk::{Compressor, Decompressor};
use zstd::zstd_safe::CParameter;

use crate::{Error, Index, Result};

/// A page is closed at this length. A longer one is smaller on disk, and slower to show a hit from.
pub(crate) const PAGE_LENGTH: usize = 24 << 10;
/// The same for prompts and replies, which are few and which every search reads.
pub(crate) const TALK_PAGE_LENGTH: usize = 3 << 10;
/// No page is longer, since no passage is.
const MAX_LENGTH: usize = 1 << 20;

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
    let mut text = Vec::new();
    unpack_into(bytes, &mut text)?;
    String::from_utf8(text).map_err(|_| Error::Damaged)
}

fn unpack_into(bytes: &[u8], text: &mut Vec<u8>) -> Result<()> {
    let length = zstd::zstd_safe::get_frame_content_size(bytes).ok().flatten();
    let length = length.and_then(|it| usize::try_from(it).ok()).filter(|it| *it <= MAX_LENGTH);
    text.clear();
    text.reserve(length.ok_or(Error::Damaged)?);
    let unpacked = UNPACKER.with_borrow_mut(|unpacker| unpacker.decompress_to_buffer(bytes, text));
    unpacked.map(drop).map_err(|_| Error::Damaged)
}

/// Where a passage's text is.
#[derive(Clone, Debug)]
pub(crate) struct Location {
    pub(crate) page: i64,
    pub(crate) range: Range<usize>,
}

/// Reads passages, and remembers the last page.
#[derive(Default)]
pub(crate) struct Pages {
    page: Option<i64>,
    text: Vec<u8>,
}

impl Pages {
    pub(crate) fn text(&mut self, index: &Index, at: &Location) -> Result<&str> {
        if self.page.take() != Some(at.page) {
            let bytes = index.value("SELECT bytes FROM page WHERE id = ?1", [at.page])?;
            let bytes: Vec<u8> = bytes.ok_or(Error::Damaged)?;
            unpack_into(&bytes, &mut self.text)?;
        }
        self.page = Some(at.page);
        let text = self.text.get(at.range.clone());
        text.and_then(|text| str::from_utf8(text).ok()).ok_or(Error::Damaged)
    }
}
