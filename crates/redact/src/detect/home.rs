//! The home folder at the start of a path.

use std::path::Path;

use memchr::memmem::Finder;

use super::starts_word;
use crate::MASK;
use crate::finding::{Finding, Layer};

pub(crate) struct Home(Finder<'static>);

impl Home {
    pub(crate) fn new(path: &Path) -> Option<Self> {
        // Drops trailing and doubled slashes.
        let path: std::path::PathBuf = path.components().collect();
        let usable = path.has_root() && path.parent().is_some();
        usable.then(|| Self(Finder::new(path.as_os_str().as_encoded_bytes()).into_owned()))
    }

    pub(crate) fn find(&self, text: &[u8], found: &mut Vec<Finding>) {
        let mut from = 0;
        while let Some(offset) = self.0.find(&text[from..]) {
            let start = from + offset;
            from = start + self.0.needle().len();
            if starts_path(text, start) && ends_component(&text[from..]) {
                found.push(Finding::new(start..from, Layer::Home, "home"));
            }
        }
    }
}

fn starts_path(text: &[u8], at: usize) -> bool {
    match &text[..at] {
        // `file:///home/dev`, but not `postgres://root` or `a//home/dev`.
        [.., b':', b'/', b'/'] | [.., b'(' | b'"', b'/'] => true,
        // A compiler flag, as in `-I/home/dev/include`, and a default, as in `${X:-/home/dev}`.
        [.., b' ', b'-', flag] if flag.is_ascii_alphabetic() => true,
        [.., b':', b'-'] => true,
        // The end of another component, a variable, a glob or the `<` of a closing tag.
        [.., b'/' | b'.' | b'_' | b'-' | b'~' | b'}' | b')' | b'*' | b'<'] => false,
        before => starts_word(text, at) && !before.ends_with(MASK.as_bytes()),
    }
}

fn ends_component(rest: &[u8]) -> bool {
    match rest {
        [b'.', next, ..] => !next.is_ascii_alphanumeric(),
        [b'_' | b'-', ..] => false,
        _ => !bstr::decode_utf8(rest).0.is_some_and(char::is_alphanumeric),
    }
}
