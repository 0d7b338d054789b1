//! Puts back the images that Entire has taken out of a transcript.

use std::io::{self, BufRead as _, BufReader, Cursor, Read};

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use bstr::ByteSlice as _;

use crate::backend::{FileSet, MAX_DOCUMENT_SIZE};
use crate::{Error, layout};

/// It stands before an image's name, where its base64 was.
const PLACEHOLDER: &[u8] = b"entire-asset:assets/";

/// A transcript with base64 for each placeholder. One whose image is not stored stays as it is.
pub(crate) struct WithImages<R> {
    transcript: BufReader<R>,
    files: FileSet,
    slot: u32,
    /// The line at hand, and how far it has been looked at.
    line: (Vec<u8>, usize),
    ready: Cursor<Vec<u8>>,
}

impl<R: Read> WithImages<R> {
    pub(crate) fn new(transcript: R, files: &FileSet, slot: u32) -> Self {
        let (line, ready) = Default::default();
        Self { transcript: BufReader::new(transcript), files: files.clone(), slot, line, ready }
    }

    /// The text up to the next placeholder, or that one's image. It is empty only at the end.
    fn next_piece(&mut self) -> io::Result<Vec<u8>> {
        let (line, done) = &mut self.line;
        if *done == line.len() {
            line.clear();
            *done = 0;
            (&mut self.transcript).take(MAX_DOCUMENT_SIZE).read_until(b'\n', line)?;
        }
        let rest = &line[*done..];
        let Some(after) = rest.strip_prefix(PLACEHOLDER) else {
            let text = &rest[..rest.find(PLACEHOLDER).unwrap_or(rest.len())];
            *done += text.len();
            return Ok(text.into());
        };
        let is_in_name = |byte: &&u8| byte.is_ascii_alphanumeric() || b"._-".contains(byte);
        let name = &after[..after.iter().take_while(is_in_name).count()];
        *done += PLACEHOLDER.len() + name.len();
        let path = layout::in_slot(self.slot, layout::ASSETS) + &name.to_str_lossy();
        match self.files.read(&path) {
            Ok(image) if !image.is_empty() => Ok(STANDARD.encode(image).into()),
            Ok(_) | Err(Error::MissingFile { .. }) => Ok([PLACEHOLDER, name].concat()),
            Err(error) => Err(io::Error::other(error)),
        }
    }
}

impl<R: Read> Read for WithImages<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.ready.fill_buf()?.is_empty() {
            self.ready = Cursor::new(self.next_piece()?);
        }
        self.ready.read(buffer)
    }
}
