//! Values that a name calls secret: assignments, flags, headers and JSON members.

use std::ops::Range;

use bstr::ByteSlice as _;

use super::name::Name;
use super::value::{self, Form};
use super::{ahead, behind, is_one_of, leading, trailing};
use crate::finding::{Finding, Layer};

const MAX_NAME_LEN: usize = 80;
/// A value is judged by this much of its start, and then masked to its end.
const JUDGED_LEN: usize = 256;

/// Examines a whole JSON string whose key is `name`.
pub(crate) fn member(text: &[u8], name: Name, found: &mut Vec<Finding>) {
    match name {
        Name::Authorization => found.extend(credential(text, 0).map(finding)),
        Name::Cookie => {
            found.extend(
                cookies(text, 0).filter(|value| is_secret_cookie(text, value)).map(finding),
            );
        }
        _ => {
            let start = leading(text, |b| b.is_ascii_whitespace());
            let value = text.trim_ascii();
            if value::is_secret(name, value, Form::Literal) {
                found.push(finding(start..start + value.len()));
            }
        }
    }
}

fn finding<'r>(secret: Range<usize>) -> Finding<'r> {
    Finding::new(secret, Layer::Assignment, "secret-assignment")
}

/// The search through one text.
#[derive(Default)]
pub(crate) struct Search {
    /// Keywords that end before this are in a name or a secret that has been dealt with.
    done: usize,
    /// Cookies that start before this are deep inside a list that has been read already.
    cookies_done: usize,
}

impl Search {
    pub(crate) fn at(&mut self, text: &[u8], hit: Range<usize>, found: &mut Vec<Finding>) {
        if hit.end <= self.done {
            return;
        }
        let in_name = |b: u8| b.is_ascii_alphanumeric() || b == b'_' || b == b'-';
        let start = hit.start - trailing(behind(text, hit.start, MAX_NAME_LEN), in_name);
        let end = hit.end + leading(ahead(text, hit.end, MAX_NAME_LEN), in_name);
        self.done = end;
        if text[..start].ends_with(b"::") {
            return;
        }
        let Some((at, form)) = value_after(text, start..end) else { return };
        let Some(name) = Name::of(&text[start..end]) else { return };
        let secrets: Vec<_> = match name {
            Name::Authorization => credential(text, at).into_iter().collect(),
            Name::Cookie if at < self.cookies_done => return,
            Name::Cookie => cookies(text, at)
                .inspect(|value| self.cookies_done = value.end.saturating_sub(JUDGED_LEN))
                .filter(|value| is_secret_cookie(text, value))
                .collect(),
            _ => secret(text, at, name, form).into_iter().collect(),
        };
        for secret in secrets {
            self.done = secret.end;
            found.push(finding(secret).introduced_at(start));
        }
    }
}

/// Returns where the value of `name` starts, and what it is if it has no quotes.
fn value_after(text: &[u8], name: Range<usize>) -> Option<(usize, Form)> {
    let skip = |at: usize, set: &[u8]| at + leading(ahead(text, at, 64), |b| set.contains(&b));
    let word = &text[name.clone()];
    let before = behind(text, name.start, 64);
    let closed = skip(name.end, b"\\\"'`]");
    let operator = skip(closed, b" \t");
    let is_tight = operator == name.end;
    let is_variable = || !word.iter().any(u8::is_ascii_lowercase);
    let is_flag = word.starts_with(b"-");

    if is_variable()
        && let Some(at) = value_of_pair(text, closed)
    {
        return Some((at, Form::Literal));
    }
    let at = match &text[operator..] {
        // A default in the shell: `${PASSWORD:-value}`.
        [b':', b'-' | b'=', ..] if is_tight && before.ends_with(b"${") => {
            return Some((operator + 2, Form::Literal));
        }
        // A value that starts with `=`, and no comparison.
        [b'=', b'=', next, ..]
            if is_tight && (is_variable() || is_flag) && !b" =\"'\\".contains(next) =>
        {
            return Some((operator + 1, Form::Literal));
        }
        [b'=', b'=', ..] | [b':', b':', ..] | [b':', b'/', b'/', ..] => return None,
        [b':' | b'?', b'=', ..] | [b'=', b'>', ..] => {
            return Some((skip(operator + 2, b" "), Form::Bare));
        }
        [b'=', ..] if is_tight && skip(operator + 1, b" \t") == operator + 1 => {
            // Elsewhere it may be a keyword argument: `connect(password=secret)`.
            let is_data = is_variable() || is_flag || matches!(before, [.., b'?' | b'&' | b';']);
            if is_data {
                return Some((operator + 1, Form::Literal));
            }
            operator + 1
        }
        [b'=', ..] if is_tight && is_variable() => return None,
        [b'=', ..] => skip(operator + 1, b" \t"),
        // A test's verdict.
        [b':', ..] if word == b"PASS" => return None,
        [b':', ..] => {
            let at = skip(operator + 1, b" \t");
            after_type(text, at).unwrap_or(at)
        }
        [b'>', ..] if is_tight && before.ends_with(b"<") => {
            let content = ahead(text, operator + 1, 4096);
            let is_element = content[content.find_byteset(b"< \n")?..].starts_with(b"</");
            return is_element.then_some((operator + 1, Form::Literal));
        }
        // `setenv("API_KEY", "value")` and `["--password", "value"]`.
        [b',', ..] if closed > name.end => {
            let opened = &before[..before.len() - trailing(before, |b| b"\\\"'".contains(&b))];
            let is_setter = opened.ends_with(b"(") && is_setter(&opened[..opened.len() - 1]);
            let at = skip(operator + 1, b" ");
            return ((is_setter || is_flag) && quote(text, at).is_some())
                .then_some((at, Form::Bare));
        }
        // The next flag, or a usage message.
        [b'-' | b'<' | b'[', ..] => return None,
        _ if closed == name.end && !is_tight && word.starts_with(b"--") => {
            return Some((operator, Form::Bare));
        }
        _ if !is_tight && before.ends_with(b"ENV ") => return Some((operator, Form::Literal)),
        _ if !is_tight => return after_type(text, operator).map(|at| (at, Form::Bare)),
        _ => return None,
    };
    let prefix = &before[before.rfind_byteset(b"\n\"").map_or(0, |at| at + 1)..];
    // `db.password=value` is a property, and `self.password = value` is code.
    let is_property = prefix.ends_with(b".") && is_tight && !prefix.trim_ascii().contains(&b' ');
    // `passwd:shell` is neither YAML nor INI.
    let is_joined = text[operator] == b':' && at == operator + 1;
    let is_setting = is_property || !(is_joined || prefix.iter().any(u8::is_ascii_alphabetic));
    Some((at, if is_setting && closed == name.end { Form::Setting } else { Form::Bare }))
}

fn is_setter(before: &[u8]) -> bool {
    let function =
        &before[before.len() - trailing(before, |b| b.is_ascii_alphabetic() || b == b'_')..];
    is_one_of(function, "set setenv putenv set_var env define add header setheader setproperty")
}

/// Finds the value in `name: DB_PASSWORD` followed by `value: ...`, in YAML or JSON.
fn value_of_pair(text: &[u8], after_name: usize) -> Option<usize> {
    let rest = ahead(text, after_name, 96);
    let gap = leading(rest, |b| !b.is_ascii_alphabetic() && b != b'=' && b != b':');
    let rest = rest[gap..].strip_prefix(b"value")?;
    let quotes = leading(rest, |b| b == b'"' || b == b'\\');
    let spaces = leading(rest[quotes..].strip_prefix(b":")?, |b| b == b' ');
    Some(after_name + gap + "value:".len() + quotes + spaces)
}

/// Finds the string in a declaration with a type, as in `password: &str = "..."`.
fn after_type(text: &[u8], at: usize) -> Option<usize> {
    let rest = ahead(text, at, 32);
    let len = leading(rest, |b| b.is_ascii_alphabetic() || b == b'&');
    let is_text = is_one_of(&rest[..len], "str &str string");
    (is_text && rest[len..].starts_with(b" = ")).then_some(at + len + " = ".len())
}

/// Returns the quote at `at`, with the backslashes that it has in nested text.
fn quote(text: &[u8], at: usize) -> Option<&[u8]> {
    let rest = ahead(text, at, 16);
    let backslashes = leading(rest, |b| b == b'\\');
    matches!(rest.get(backslashes), Some(b'"' | b'\'' | b'`')).then(|| &rest[..=backslashes])
}

/// Returns the value at `at` if it is a secret.
pub(super) fn secret(text: &[u8], at: usize, name: Name, form: Form) -> Option<Range<usize>> {
    // Python's `b"..."` and `r"..."`.
    let at = at + usize::from(matches!(text[at..], [b'b' | b'r', b'"' | b'\'', ..]));
    let (start, mut form) = match quote(text, at) {
        Some(quote) => {
            let start = at + quote.len();
            if let Some(len) = quoted_len(ahead(text, start, JUDGED_LEN), quote) {
                let value = &text[start..start + len];
                // Backticks are more often Markdown's than a string's.
                let form = if quote == b"`" { Form::Bare } else { Form::Literal };
                return value::is_secret(name, value, form).then_some(start..start + len);
            }
            // Long, or cut off, or the end of a string such as `"Password: "`.
            (start, Form::Bare)
        }
        None => (at, form),
    };
    let judged = ahead(text, start, JUDGED_LEN);
    let len = unquoted_len(judged, form);
    let rest = &judged[len..];
    if form == Form::Setting
        && !matches!(rest, [] | [b'\n' | b'\r' | b'"' | b'\\', ..] | [b' ', b'#', ..])
    {
        form = Form::Bare;
    }
    let is_secret = value::is_secret(name, &judged[..len], form);
    is_secret.then(|| start..start + unquoted_len(&text[start..], form))
}

fn quoted_len(text: &[u8], quote: &[u8]) -> Option<usize> {
    let (&mark, backslashes) = quote.split_last()?;
    // At each level of nesting, every backslash is doubled and the quote gains one.
    let closes = |&at: &usize| {
        trailing(&text[..at], |b| b == b'\\') % (2 * quote.len()) == backslashes.len()
    };
    let len = memchr::memchr_iter(mark, text).find(closes)? - backslashes.len();
    (!text[..len].contains(&b'\n')).then_some(len)
}

fn unquoted_len(text: &[u8], form: Form) -> usize {
    let ends = |&at: &usize| match &text[at..] {
        [..=b' ', ..] | [b'<', b'/', ..] | [b'`', ..] => true,
        [b'"' | b'\'', rest @ ..] => {
            at == 0 || !rest.first().is_some_and(u8::is_ascii_alphanumeric)
        }
        // The next pair of a query, a connection string or a list.
        [b'&' | b';' | b',', rest @ ..] => {
            let rest = ahead(rest, 0, 32);
            let name = leading(rest, |b| b.is_ascii_alphabetic() || b"_- ".contains(&b));
            rest.starts_with(b"& ") || (name > 1 && rest.get(name) == Some(&b'='))
        }
        _ => false,
    };
    let value = &text[..(0..text.len()).find(ends).unwrap_or(text.len())];
    let unopened =
        [b"()", b"[]", b"{}"].map(|[open, close]| (!value.contains(open)).then_some(*close));
    let closes = |b: u8| b"\\,;".contains(&b) || unopened.contains(&Some(b));
    value.len() - trailing(value, |b| closes(b) || (form == Form::Bare && b".:".contains(&b)))
}

/// Returns the credential in an `Authorization` header's value.
fn credential(text: &[u8], at: usize) -> Option<Range<usize>> {
    let mut start = at + quote(text, at).map_or(0, <[u8]>::len);
    let scheme = leading(ahead(text, start, 16), |b| b.is_ascii_alphabetic() || b == b'-');
    let scheme = &text[start..start + scheme];
    let has_scheme = text.get(start + scheme.len()) == Some(&b' ');
    if has_scheme {
        start += scheme.len() + 1;
    }
    let in_token = |b: u8| b.is_ascii_alphanumeric() || b"+/=_-.~:|%".contains(&b);
    let judged = ahead(text, start, JUDGED_LEN);
    let judged = &judged[..leading(judged, in_token)];
    let is_secret = if has_scheme && is_one_of(scheme, "basic") {
        let is_word = judged.iter().skip(1).all(u8::is_ascii_lowercase);
        judged.len() >= 8
            && judged.len().is_multiple_of(4)
            && !is_word
            && !value::is_placeholder(judged)
    } else if has_scheme && is_one_of(scheme, "bearer token bot apikey api-key key oauth") {
        value::is_secret(Name::Secret, judged, Form::Setting)
    } else {
        value::is_secret(Name::Authorization, judged, Form::Bare)
    };
    is_secret.then(|| start..start + leading(&text[start..], in_token))
}

/// Returns the values in a `Cookie` or `Set-Cookie` header.
fn cookies(text: &[u8], at: usize) -> impl Iterator<Item = Range<usize>> {
    let mut start = at + quote(text, at).map_or(0, <[u8]>::len);
    let in_pair = |b: u8| b > b' ' && !b";,\"'\\".contains(&b);
    let pairs = std::iter::from_fn(move || {
        let name = leading(ahead(text, start, MAX_NAME_LEN), |b| in_pair(b) && b != b'=');
        let value = start + name + 1;
        let is_pair = text.get(start + name) == Some(&b'=');
        let value = is_pair.then(|| value..value + leading(ahead(text, value, 4096), in_pair))?;
        start = value.end + leading(ahead(text, value.end, 2), |b| b == b';' || b == b' ');
        Some(value)
    });
    pairs.take(64)
}

fn is_secret_cookie(text: &[u8], value: &Range<usize>) -> bool {
    value::is_secret(Name::Cookie, &text[value.clone()], Form::Bare)
}
