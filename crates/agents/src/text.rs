//! Cuts titles and tags out of free text.

/// Puts text on one line of at most `limit` characters, with an ellipsis if some is left out.
pub fn headline(text: &str, limit: usize) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|w| !w.is_empty());
    let mut chars = words.flat_map(|word| [" ", word]).skip(1).flat_map(str::chars);
    let mut line: String = chars.by_ref().take(limit).collect();
    if chars.next().is_some() {
        line.pop();
        line.truncate(line.trim_end().len());
        line.push('…');
    }
    line
}

/// The text between the first `<tag>` and the `</tag>` after it.
pub(crate) fn inside<'a>(text: &'a str, tag: &str) -> Option<&'a str> {
    let (_, rest) = text.split_once(&format!("<{tag}>"))?;
    Some(rest.split_once(&format!("</{tag}>"))?.0.trim())
}

/// The name of the tag with which the text opens.
pub(crate) fn opening_tag(text: &str) -> Option<&str> {
    let rest = text.trim_start().strip_prefix('<')?;
    Some(&rest[..rest.find(['>', ' '])?])
}
