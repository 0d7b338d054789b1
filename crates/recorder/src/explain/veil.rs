//! Redacts what an explanation is made of before any excerpt is cut from it.
//!
//! A few lines from the middle of a private key could no longer be recognised.

use std::borrow::Cow;

use backtrail_redact::Redactor;
use backtrail_transcript::Message;
use bstr::{BString, ByteSlice as _};
use serde_json::Value;

use crate::BlamedLine;
use crate::index::redact_lines;

/// With no redactor, it changes nothing.
#[derive(Clone, Copy)]
pub(super) struct Veil<'a>(pub(super) Option<&'a Redactor>);

impl Veil<'_> {
    /// A file, with as many lines as before.
    pub(super) fn file(self, content: &[u8]) -> Cow<'_, [u8]> {
        self.0.map_or(content.into(), |redactor| redact_lines(redactor, content).into())
    }

    /// The last of the lines with which a file begins.
    pub(super) fn last_line(self, lines: &[BlamedLine]) -> BString {
        let text = bstr::join("\n", lines.iter().map(|line| &line.text));
        self.file(&text).rsplit_str("\n").next().unwrap_or_default().into()
    }

    pub(super) fn cover(self, text: &mut String) {
        if let Cow::Owned(clean) = self.file(text.as_bytes()) {
            *text = clean.to_str_lossy().into_owned();
        }
    }

    /// A message, which another tool may have stored. The results of its calls are left as they are.
    pub(super) fn message(self, message: &Message) -> Cow<'_, Message> {
        if self.0.is_none() {
            return Cow::Borrowed(message);
        }
        let mut message = message.clone();
        self.cover(&mut message.text);
        self.cover(&mut message.reasoning);
        for call in &mut message.tool_calls {
            self.cover(&mut call.subject);
            self.cover_value(&mut call.input);
        }
        Cow::Owned(message)
    }

    fn cover_value(self, value: &mut Value) {
        match value {
            Value::String(text) => self.cover(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.cover_value(item)),
            Value::Object(members) => members.values_mut().for_each(|item| self.cover_value(item)),
            _ => {}
        }
    }
}
