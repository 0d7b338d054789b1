//! The built-in rules. Each works on decoded text, and most start from a keyword.

pub(crate) mod assignment;
pub(crate) mod formats;
pub(crate) mod home;
pub(crate) mod name;
pub(crate) mod personal;
pub(crate) mod phrase;
pub(crate) mod private_key;
pub(crate) mod url;
pub(crate) mod value;
pub(crate) mod vendor;

use crate::MASK;

/// Returns how many bytes at the start of `text` satisfy `test`.
fn leading(text: &[u8], test: impl Fn(u8) -> bool) -> usize {
    text.iter().take_while(|&&b| test(b)).count()
}

/// Returns how many bytes at the end of `text` satisfy `test`.
fn trailing(text: &[u8], test: impl Fn(u8) -> bool) -> usize {
    text.iter().rev().take_while(|&&b| test(b)).count()
}

/// Returns up to `len` bytes from `at` on. Bounding each look keeps the scan linear.
fn ahead(text: &[u8], at: usize, len: usize) -> &[u8] {
    &text[at..text.len().min(at.saturating_add(len))]
}

/// Returns up to `len` bytes before `at`.
fn behind(text: &[u8], at: usize, len: usize) -> &[u8] {
    &text[at.saturating_sub(len)..at]
}

/// Whether `word` is among the space-separated `words`, in any ASCII case.
fn is_one_of(word: &[u8], words: &str) -> bool {
    words.as_bytes().split(|&b| b == b' ').any(|listed| word.eq_ignore_ascii_case(listed))
}

/// Whether a word starts at `at`. Percent escapes and terminal colours end in a letter or digit,
/// but are no part of the word that follows them.
fn starts_word(text: &[u8], at: usize) -> bool {
    let before = behind(text, at, 24);
    match before {
        [.., b'%', high, low] if high.is_ascii_hexdigit() && low.is_ascii_hexdigit() => true,
        [rest @ .., b'm' | b'K'] => {
            let parameters = trailing(rest, |b| b.is_ascii_digit() || b == b';');
            let introducer = &rest[..rest.len() - parameters];
            introducer.ends_with(b"\x1b[") || (parameters > 0 && introducer.ends_with(b"["))
        }
        [.., last] => !last.is_ascii_alphanumeric() || before.ends_with(MASK.as_bytes()),
        [] => true,
    }
}
