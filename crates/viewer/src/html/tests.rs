use super::*;

#[rustfmt::skip]
const PIECES: &[&str] = &[
    "<script>", "</script>", "<img src=x onerror=y>", "<!--", "-->", "<a href='x'>", "</pre>",
    "<div\n", "<?", "<https://a.example/\">", "[", "]", "](", "![", ")", "(", "[a]: <x\"y> \"t\"\n",
    "[a]", "javascript:x", "\"", "'", "&", "&#x202e;", "&lt;", "\u{202e}", "\x1b[2J", "\0", "\r",
    "`", "\n```rust\n", "\n```\"><b>\n", "\n```html\n", "\n```\n", "\n", "\n\n", "    ", "# ", "> ",
    "- [x] ", "7. ", "*", "**", "~~", "\n|a|b|\n|:-:|-:|\n|", "|", "{#id .class}", "é", "語", "\\",
    "fn main() {", "// ", " ",
];

#[rustfmt::skip]
const ELEMENTS: &[&str] = &[
    "p", "br", "hr", "em", "strong", "del", "code", "pre", "span", "mark", "ul", "ol", "li", "h3",
    "h4", "h5", "h6", "blockquote", "table", "thead", "tbody", "tr", "th", "td",
];

fn random_text(rng: &mut fastrand::Rng) -> String {
    (0..rng.usize(1..24)).map(|_| PIECES[rng.usize(..PIECES.len())]).collect()
}

fn rendered(text: &str) -> String {
    markdown(text, &Ink::new(usize::MAX)).finish().trim().to_owned()
}

/// Checks that every tag is one of ours and is closed, and returns the text between them.
#[track_caller]
fn text_of(html: &str) -> String {
    let (mut parts, mut open) = (html.split('<'), Vec::new());
    let mut text = parts.next().unwrap().to_owned();
    for part in parts {
        let (tag, after) = part.split_once('>').unwrap();
        let (name, attribute) = tag.split_once(' ').unwrap_or((tag, ""));
        let value = attribute.strip_prefix("class=\"").or(attribute.strip_prefix("start=\""));
        let is_word = |value: &str| value.chars().all(char::is_alphanumeric);
        let is_harmless = value.and_then(|value| value.strip_suffix('"')).is_some_and(is_word);
        assert!(is_harmless || ["", "/"].contains(&attribute), "{html}");
        match name.strip_prefix('/') {
            Some(name) => assert_eq!(open.pop(), Some(name), "{html}"),
            None => {
                assert!(ELEMENTS.contains(&name), "{html}");
                open.extend((attribute != "/").then_some(name));
            }
        }
        text.push_str(after);
    }
    assert!(open.is_empty(), "{html}");
    let entities =
        [("&#60;", "<"), ("&#62;", ">"), ("&#34;", "\""), ("&#39;", "'"), ("&#38;", "&")];
    entities.into_iter().fold(text, |text, (entity, c)| text.replace(entity, c))
}

#[test]
fn links_images_and_markup_are_text() {
    assert_eq!(
        rendered("[a](javascript:b) ![c](//d) <https://e> <b>"),
        "<p><span class=\"link\">a</span> <span class=\"address\">(javascript:b)</span> \
         <span class=\"link\">Image: c</span> <span class=\"address\">(//d)</span> \
         <span class=\"link\">https://e</span> &lt;b&gt;</p>"
    );
    assert_eq!(rendered("<hr>"), "<p class=\"verbatim\">&lt;hr&gt;</p>");
    assert_eq!(rendered("# a&#x202e;\x07"), "<h3>a\\u{202e}\\u{7}</h3>");
}

#[test]
fn code_is_coloured_while_there_is_ink() {
    assert_eq!(
        markdown("```rust\nlet a;\nlet b;\n```", &Ink::new(10)).finish(),
        "<pre><code><span class=\"k\">let</span> a;\nlet b;\n</code></pre>"
    );
}

#[test]
fn no_markdown_makes_an_element_or_attribute_of_its_own() {
    let mut rng = fastrand::Rng::with_seed(7);
    for _ in 0..3000 {
        let text = text_of(&rendered(&random_text(&mut rng)));
        assert!(!text.contains(['\u{202e}', '\x1b', '\0', '\r']), "{text:?}");
    }
}

#[test]
fn colouring_and_marking_keep_the_text() {
    let (mut rng, ink) = (fastrand::Rng::with_seed(8), Ink::new(usize::MAX));
    for language in ["a/b.rs", "html", "sh", "Makefile", "none", ""].repeat(50) {
        let mut highlighter = Highlighter::new(language, &ink);
        for line in random_text(&mut rng).lines() {
            let mut ends = [(); 2].map(|()| line.floor_char_boundary(rng.usize(..=line.len())));
            ends.sort_unstable();
            assert_eq!(text_of(&highlighter.marked_line(line, ends[0]..ends[1]).0), line);
        }
    }
}

#[test]
fn a_link_cannot_leave_its_attribute() {
    let link = Link::blame(b"a/\"><&#\xff b", None).with("line", 3).at("\"");
    assert_eq!(link.to_string(), "href=\"blame?path=a/%22%3E%3C%26%23%FF%20b&amp;line=3#%22\"");
}
