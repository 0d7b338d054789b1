//! Keeps recorded text from acting in Markdown.
//!
//! It may stand only in code spans and fences, which it cannot close. No escaping would keep a bare
//! address from becoming a link, or a name after `@` from being notified.

use crate::{inert, wrap};

/// GitHub does not wrap a fence, and shows about this much of one.
const WIDTH: usize = 96;

/// The longest run of backticks in a text.
fn backticks(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}

/// Makes inline code of any text.
pub fn span(text: &str) -> String {
    let text = inert(text).replace('\n', " ");
    let marks = "`".repeat(backticks(&text) + 1);
    // Markdown takes one space off each end.
    let pad = if text.is_empty() || text.contains('`') { " " } else { "" };
    format!("{marks}{pad}{text}{pad}{marks}")
}

/// The same for a line that begins with a tag, on which Markdown is not read.
pub fn tagged_span(text: &str) -> String {
    let text = inert(text).replace('\n', " ");
    format!("<code>{}</code>", text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"))
}

/// Makes a block of code, with a blank line before it and no newline after.
pub fn fence(language: &str, lines: impl IntoIterator<Item: AsRef<str>>) -> String {
    let text: String =
        lines.into_iter().map(|line| format!("{}\n", inert(line.as_ref()))).collect();
    let marks = "`".repeat(backticks(&text).max(2) + 1);
    format!("\n{marks}{language}\n{text}{marks}")
}

/// The same for prose, whose long lines are broken.
pub fn prose(language: &str, text: &str) -> String {
    fence(language, text.trim().lines().flat_map(|line| wrap(line, WIDTH)))
}
