//! Renders recorded Markdown. Its HTML, links and images are shown as text.

use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, Options, Parser, Tag, TagEnd};

use super::{Highlighter, Html, Ink};

pub(crate) fn markdown(text: &str, ink: &Ink) -> Html {
    let options =
        Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let mut filter = Filter { ink, code: None, addresses: Vec::new() };
    let events = Parser::new_ext(text, options).filter_map(|event| filter.pass(event));
    let mut html = Html::default();
    pulldown_cmark::html::push_html(&mut html.0, events);
    html
}

struct Filter<'a> {
    ink: &'a Ink,
    /// The language and the text so far of the code block that is open.
    code: Option<(String, String)>,
    /// Where each open link or image points, unless its text has said so.
    addresses: Vec<String>,
}

impl Filter<'_> {
    fn pass<'t>(&mut self, event: Event<'t>) -> Option<Event<'t>> {
        Some(match event {
            Event::Start(tag) => self.start(tag)?,
            Event::End(tag) => self.end(tag),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => {
                if let Some((_, code)) = &mut self.code {
                    code.push_str(&text);
                    return None;
                }
                if let Some(address) = self.addresses.last_mut().filter(|it| ***it == *text) {
                    address.clear();
                }
                Event::Text(text)
            }
            // People end the lines of a prompt on purpose.
            Event::SoftBreak => Event::HardBreak,
            Event::TaskListMarker(is_done) => Event::Text(if is_done { "☑ " } else { "☐ " }.into()),
            other => other,
        })
    }

    fn start<'t>(&mut self, tag: Tag<'t>) -> Option<Event<'t>> {
        Some(match tag {
            Tag::CodeBlock(kind) => {
                let language = match &kind {
                    CodeBlockKind::Fenced(info) => info.split([' ', ',']).next(),
                    CodeBlockKind::Indented => None,
                };
                self.code = Some((language.unwrap_or_default().into(), String::new()));
                return None;
            }
            Tag::HtmlBlock => markup("<p class=\"verbatim\">"),
            Tag::Link { dest_url, .. } => {
                self.addresses.push(dest_url.to_string());
                markup("<span class=\"link\">")
            }
            Tag::Image { dest_url, .. } => {
                self.addresses.push(dest_url.to_string());
                markup("<span class=\"link\">Image: ")
            }
            // An alignment would be an inline style.
            Tag::Table(_) => Event::Start(Tag::Table(Vec::new())),
            Tag::Heading { level, .. } => {
                let (id, classes, attrs) = Default::default();
                Event::Start(Tag::Heading { level: lowered(level), id, classes, attrs })
            }
            other => Event::Start(other),
        })
    }

    fn end(&mut self, tag: TagEnd) -> Event<'static> {
        match tag {
            TagEnd::CodeBlock => {
                let (language, code) = self.code.take().unwrap_or_default();
                let code = Highlighter::new(&language, self.ink).block(&code);
                markup(format!("<pre><code>{code}</code></pre>"))
            }
            TagEnd::HtmlBlock => markup("</p>"),
            TagEnd::Link | TagEnd::Image => {
                let mut address = Html::default();
                address.push_text(&self.addresses.pop().unwrap_or_default());
                match address.is_empty() {
                    true => markup("</span>"),
                    false => markup(format!("</span> <span class=\"address\">({address})</span>")),
                }
            }
            TagEnd::Heading(level) => Event::End(TagEnd::Heading(lowered(level))),
            other => Event::End(other),
        }
    }
}

fn markup(html: impl Into<String>) -> Event<'static> {
    Event::InlineHtml(html.into().into())
}

/// The page's own headings come first.
fn lowered(level: HeadingLevel) -> HeadingLevel {
    HeadingLevel::try_from(level as usize + 2).unwrap_or(HeadingLevel::H6)
}
