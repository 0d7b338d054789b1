//! The plain text that older versions of Cursor write in place of JSON Lines.

use serde_json::{Map, Value};

use super::{TOOLS, add_prompt};
use crate::dialect::{Entry, Fact, PROSE, Reply, Translator};

/// Gathers lines into sections, and hands the records of newer versions on.
#[derive(Default)]
pub(super) struct Reader {
    /// The entry of the open section's first line, the section's kind, and its text so far.
    open: Option<(Entry, Section, String)>,
}

enum Section {
    Prompt,
    Reply,
    Thought,
    Call(String),
    /// A tool's result. Most are empty, and none names its call.
    Result,
}

impl Translator for Reader {
    fn read(&mut self, record: &Value, mut entry: Entry, out: &mut Vec<Entry>) {
        let Some(line) = record[PROSE].as_str() else {
            super::read(record, &mut entry);
            return out.push(entry);
        };
        let is_prompt = matches!(self.open, Some((_, Section::Prompt, _)));
        let started = match (line.trim_end(), line.split_once("] ")) {
            ("user:", _) => Some((Section::Prompt, "")),
            ("assistant:" | "A:", _) => Some((Section::Reply, "")),
            _ if is_prompt => None,
            (_, Some(("[Thinking", rest))) => Some((Section::Thought, rest)),
            (_, Some(("[Tool call", name))) => Some((Section::Call(name.trim().into()), "")),
            _ => line.starts_with("[Tool result]").then_some((Section::Result, "")),
        };
        // A thought has one line, and the reply goes on after it with no mark.
        let follows_thought = matches!(self.open, Some((_, Section::Thought, _)));
        match (started.or(follows_thought.then_some((Section::Reply, line))), &mut self.open) {
            (Some((section, text)), _) => {
                self.finish(out);
                self.open = Some((entry, section, format!("{text}\n")));
            }
            (None, Some((_, _, text))) => text.extend([line, "\n"]),
            (None, None) => out.push(entry),
        }
    }

    fn finish(&mut self, out: &mut Vec<Entry>) {
        let Some((mut entry, section, text)) = self.open.take() else { return };
        let (said, mut reply) = (text.trim().to_owned(), Reply::default());
        match section {
            Section::Prompt => add_prompt(&said, &mut entry),
            Section::Reply => reply.text = said,
            Section::Thought => reply.reasoning = said,
            Section::Call(name) => reply.calls.push(TOOLS.call("", &name, arguments(&text))),
            Section::Result => {}
        }
        let is_blank =
            reply.text.is_empty() && reply.reasoning.is_empty() && reply.calls.is_empty();
        entry.facts.extend((!is_blank).then_some(Fact::Reply(reply)));
        out.push(entry);
    }
}

/// Reads `  name: value` lines. A value goes on until the next such line.
fn arguments(text: &str) -> Value {
    let mut pairs = Vec::<(&str, String)>::new();
    for line in text.trim_end().lines() {
        let pair = line.strip_prefix("  ").and_then(|rest| rest.split_once(": "));
        let is_name =
            |name: &str| name.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
        match (pair.filter(|(name, _)| is_name(name)), pairs.last_mut()) {
            (Some((name, value)), _) => pairs.push((name, value.to_owned())),
            (None, Some((_, value))) => value.extend(["\n", line]),
            (None, None) => {}
        }
    }
    Map::from_iter(pairs.into_iter().map(|(name, value)| (name.to_owned(), value.into()))).into()
}
