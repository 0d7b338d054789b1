//! Passwords and tokens before the `@` of a URL.

use std::ops::Range;

use bstr::ByteSlice as _;

use super::{ahead, behind, leading, trailing, value};
use crate::finding::{Finding, Layer};

pub(crate) const KEYWORD: &str = "://";
/// Cloud databases take signed tokens of a kilobyte or two as passwords.
const MAX_LEN: usize = 4096;

pub(crate) fn at(text: &[u8], hit: Range<usize>) -> Option<Finding<'static>> {
    let rest = ahead(text, hit.end, MAX_LEN);
    let in_url = |b: u8| b > b' ' && !b"\"`".contains(&b);
    let authority = &rest[..leading(rest, |b| in_url(b) && b != b'/')];
    let scheme = trailing(behind(text, hit.start, 32), |b| b.is_ascii_alphanumeric() || b == b'+');
    let found = |secret: Range<usize>| {
        let secret = hit.end + secret.start..hit.end + secret.end;
        Finding::new(secret, Layer::Url, "url-password").introduced_at(hit.start - scheme)
    };

    let Some(colon) = authority.find_byte(b':') else {
        let user = &authority[..authority.find_byte(b'@')?];
        return value::is_opaque(user).then(|| found(0..user.len()));
    };
    let user = &authority[..colon];
    if user.find_byteset(b"?#[,'").is_some() {
        return None;
    }
    let after = &rest[colon + 1..];
    let port = leading(after, |b| b.is_ascii_digit());
    let end = match authority[colon..].rfind_byte(b'@') {
        // `host:8080?to=a@b`.
        Some(_) if port > 0 && b"?,'".contains(&after[port]) => return None,
        Some(at) => colon + at,
        // `host:8080/@scope`, or `ssh://git@host:path`.
        None if user.contains(&b'@') || colon + 1 + port == authority.len() => {
            let user = &user[..user.find_byte(b'@')?];
            return value::is_opaque(user).then(|| found(0..user.len()));
        }
        // People paste base64 passwords without escaping the slashes.
        None => {
            let len = leading(after, |b| b.is_ascii_alphanumeric() || b"+/=".contains(&b));
            let is_password = after.get(len) == Some(&b'@') && value::is_opaque(&after[..len]);
            is_password.then_some(colon + 1 + len)?
        }
    };
    let password = &rest[colon + 1..end];
    if password.is_empty() || password == b"x-oauth-basic" {
        return value::is_opaque(user).then(|| found(0..colon));
    }
    (!value::is_placeholder(password)).then(|| found(colon + 1..end))
}

pub(crate) fn percent_decode(mut text: &[u8]) -> Vec<u8> {
    let mut decoded = Vec::with_capacity(text.len());
    while let [first, rest @ ..] = text {
        let digits = rest.get(..2).filter(|_| *first == b'%').and_then(|two| two.to_str().ok());
        let escaped = digits.and_then(|digits| u8::from_str_radix(digits, 16).ok());
        decoded.push(escaped.unwrap_or(*first));
        text = if escaped.is_some() { &rest[2..] } else { rest };
    }
    decoded
}
