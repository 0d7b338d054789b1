//! Keeps recorded text from acting on a terminal, or reordering a page.

use std::borrow::Cow;
use std::fmt::Write as _;

/// Whether a terminal would obey this character, or reorder the text around it.
fn is_active(c: char) -> bool {
    let reorders = matches!(
        c,
        '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}'
    );
    reorders || (c.is_control() && !matches!(c, '\n' | '\t'))
}

fn replace_active(text: &str, mut spell: impl FnMut(&mut String, char)) -> Cow<'_, str> {
    if !text.contains(is_active) {
        return text.into();
    }
    let mut inert = String::with_capacity(text.len());
    for c in text.chars() {
        if is_active(c) {
            spell(&mut inert, c);
        } else {
            inert.push(c);
        }
    }
    inert.into()
}

/// Spells out control and bidirectional characters, other than newline and tab.
pub fn inert(text: &str) -> Cow<'_, str> {
    replace_active(text, |out, c| out.extend(c.escape_default()))
}

/// The same for rendered JSON, whose value stays the same.
pub fn inert_json(json: &str) -> Cow<'_, str> {
    replace_active(json, |out, c| {
        write!(out, "\\u{:04x}", u32::from(c)).expect("a string accepts every write");
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_and_bidirectional_characters_are_spelled_out() {
        assert_eq!(inert("a\x1b[2J\r\u{9b}\u{202e}\té\n"), "a\\u{1b}[2J\\r\\u{9b}\\u{202e}\té\n");
    }

    #[test]
    fn json_keeps_its_value() {
        let text = "\x1b\x7f\u{9b}\u{2066}é";
        let json = serde_json::to_string(text).unwrap();
        assert_eq!(inert_json(&json), r#""\u001b\u007f\u009b\u2066é""#);
        assert_eq!(serde_json::from_str::<String>(&inert_json(&json)).unwrap(), text);
    }
}
