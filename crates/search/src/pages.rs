//! The text of passages, which is compressed some at a time.

use std::cell::RefCell;
use std::ops::Range;

use zstd::bulk::{Compressor, Decompressor};
use zstd::zstd_safe::CParameter;

use crate::{Error, Index, Result, Role};

/// A page is closed at this length. A longer one is smaller on disk, and slower to show a hit from.
const PAGE_LENGTH: usize = 24 << 10;
/// The same for prompts and replies, which are few and which every search reads.
const TALK_PAGE_LENGTH: usize = 1 << 10;
/// No page is longer, since no passage is.
const MAX_LENGTH: usize = 1 << 20;

thread_local! {
    static PACKER: RefCell<Compressor<'static>> = RefCell::new(packer(1));
    /// It adds little more than a checksum, since unpacking would be most of a search.
    static TALK_PACKER: RefCell<Compressor<'static>> =
        RefCell::new(packer(zstd::zstd_safe::min_c_level()));
    static UNPACKER: RefCell<Decompressor<'static>> = RefCell::default();
}

fn packer(level: i32) -> Compressor<'static> {
    let mut packer = Compressor::new(level).expect("the level exists");
    packer.set_parameter(CParameter::ChecksumFlag(true)).expect("the flag exists");
    packer
}

pub(crate) fn page_length(role: Role) -> usize {
    if is_talk(role) { TALK_PAGE_LENGTH } else { PAGE_LENGTH }
}

fn is_talk(role: Role) -> bool {
    role <= Role::Assistant
}

pub(crate) fn pack(text: &str, role: Role) -> Vec<u8> {
    let packer = if is_talk(role) { &TALK_PACKER } else { &PACKER };
    packer.with_borrow_mut(|packer| packer.compress(text.as_bytes())).expect("it has the room")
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
