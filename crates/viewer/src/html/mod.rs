//! The only ways in which text becomes markup.
//!
//! Templates escape every value that is not [`Html`] or a [`Link`], and only this module can make
//! those from a string.

mod highlight;
mod link;
mod markdown;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::fmt::{self, Write as _};

use askama::Template;
use askama::filters::{self, HtmlSafe};

pub(crate) use self::highlight::{Highlighter, Ink};
pub(crate) use self::link::Link;
pub(crate) use self::markdown::markdown;

/// Markup in which all recorded text is escaped.
#[derive(Clone, Debug, Default)]
pub(crate) struct Html(String);

impl Html {
    pub(crate) fn of(template: &impl Template) -> Self {
        Self(template.render().expect("no template has a filter that can fail"))
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn push(&mut self, more: &Self) {
        self.0.push_str(&more.0);
    }

    /// What is sent or stored. Characters that would hide or reorder text are spelled out here,
    /// so that no page can forget it.
    pub(crate) fn finish(&self) -> Cow<'_, str> {
        backtrail_words::inert(&self.0)
    }

    fn push_text(&mut self, text: &str) {
        let Ok(escaped) = filters::escape(text, filters::Html);
        write!(self.0, "{escaped}").expect("a string accepts every write");
    }
}

impl fmt::Display for Html {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl HtmlSafe for Html {}
