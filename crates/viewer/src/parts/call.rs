//! One call of a tool, folded into a line.

use askama::Template;
use backtrail_agents::{Agent, Effect, Replacement};
use backtrail_recorder::Hunk;
use backtrail_transcript::{ToolCall, ToolKind};
use backtrail_words as words;
use serde_json::Value;

use super::diff::{self, Layout, Lines, SplitPath};
use super::text::{Cutter, FOLDED};
use super::view::{View, duration};
use crate::html::{Html, Link};

/// How many of a call's arguments, and of its edits, an excerpt has.
const MAX_PARTS: usize = 12;
/// How many folders of a path are named.
const FOLDERS: usize = 3;

enum Body {
    Code(Html),
    Prose(Html),
    Lines(Html),
}

struct Section {
    label: String,
    body: Body,
}

#[derive(Template)]
#[template(path = "parts/call.html")]
pub(super) struct Call<'a> {
    call: &'a ToolCall,
    id: String,
    subject: String,
    path: Option<SplitPath>,
    counts: (usize, usize),
    duration: Option<String>,
    sections: Vec<Section>,
    cutter: Cutter<'a>,
    pub(super) is_open: bool,
    /// The page that has all of it.
    pub(super) whole: Link,
    pub(super) images: Html,
    /// Its subagent's conversation, or the way there.
    pub(super) subagent: Html,
}

impl<'a> Call<'a> {
    pub(super) fn new(
        view: &'a View,
        agent: Option<&dyn Agent>,
        call: &'a ToolCall,
        id: String,
        start: Option<jiff::Timestamp>,
    ) -> Self {
        let is_file = matches!(call.kind, ToolKind::Edit | ToolKind::Read);
        let subject = &call.subject[..call.subject.floor_char_boundary(1000)];
        let mut this = Self {
            call,
            id,
            subject: words::one_line(subject, 200),
            path: is_file.then(|| SplitPath::of(&end_of(subject))),
            counts: (0, 0),
            duration: duration(start, call.finished_at),
            sections: Vec::new(),
            cutter: Cutter::new(view),
            is_open: false,
            whole: Link::default(),
            images: Html::default(),
            subagent: Html::default(),
        };
        match agent.map_or(Effect::Any, |agent| agent.effect(call)) {
            Effect::Edit { path, replacements } if !replacements.is_empty() => {
                this.first(&replacements).iter().for_each(|one| this.add_edit(path, *one));
            }
            Effect::Command(command) => this.add_code("", command, "sh"),
            _ => this.add_arguments(),
        }
        this.add_result();
        this
    }

    fn icon(&self) -> &'static str {
        match self.call.kind {
            ToolKind::Shell => "shell",
            ToolKind::Edit => "edit",
            ToolKind::Read => "file",
            ToolKind::Search => "search",
            ToolKind::Task => "subagent",
            _ => "tool",
        }
    }

    fn first<'t, T>(&mut self, parts: &'t [T]) -> &'t [T] {
        let most = self.cutter.view.limit(MAX_PARTS);
        self.cutter.has_cut |= parts.len() > most;
        &parts[..most.min(parts.len())]
    }

    fn add(&mut self, label: &str, body: Body) {
        self.sections.push(Section { label: words::cut(label, 80), body });
    }

    fn add_code(&mut self, label: &str, text: &str, language: &str) {
        let code = self.cutter.code(text, language);
        self.add(label, Body::Code(code));
    }

    fn add_prose(&mut self, label: &str, text: &str) {
        let prose = self.cutter.prose(text, FOLDED);
        self.add(label, Body::Prose(prose));
    }

    fn add_edit(&mut self, path: &str, Replacement { old, new }: Replacement) {
        // An edit may end within a line, which would make its last line differ.
        let [before, after] = [old.unwrap_or_default(), new].map(|text| match text {
            "" => String::new(),
            text => format!("{}\n", text.strip_suffix('\n').unwrap_or(text)),
        });
        let Some(hunks) = Hunk::between(before.as_bytes(), after.as_bytes()) else {
            return self.add_code("", new, "");
        };
        let (view, (added, removed)) = (self.cutter.view, diff::counts(&hunks));
        let most = view.limit(FOLDED.lines);
        let layout = Layout { view, path, most, is_numbered: false, credit: &|_| None };
        let lines = Lines::diff(&hunks, &layout);
        self.counts = (self.counts.0 + added, self.counts.1 + removed);
        self.cutter.has_cut |= lines.is_cut;
        self.add("", Body::Lines(Html::of(&lines)));
    }

    fn add_arguments(&mut self) {
        let call = self.call;
        let mut arguments: Vec<_> = match &call.input {
            Value::Object(fields) => fields.iter().map(|(name, value)| (&**name, value)).collect(),
            Value::Null => Vec::new(),
            other => vec![("", other)],
        };
        let (mut short, is_short) =
            (Vec::new(), |text: &str| text.len() < 200 && !text.contains('\n'));
        arguments.retain(|(name, value)| {
            let text = match value {
                Value::String(text) if is_short(text) => text.clone(),
                Value::Bool(_) | Value::Number(_) | Value::Null => value.to_string(),
                _ => return true,
            };
            short.push(format!("{name}: {text}"));
            false
        });
        if !short.is_empty() {
            self.add_code("", &short.join("\n"), "");
        }
        for &(name, value) in self.first(&arguments) {
            match (name, value, checklist(value)) {
                ("todos" | "plan", _, Some(list)) => self.add_prose("", &list),
                ("prompt" | "plan", Value::String(text), _) => self.add_prose(name, text),
                (_, Value::String(text), _) if call.kind == ToolKind::Edit => {
                    self.add_code(name, text, "diff");
                }
                (_, Value::String(text), _) => self.add_code(name, text, ""),
                _ => self.add_code(name, &format!("{value:#}"), "json"),
            }
        }
    }

    fn add_result(&mut self) {
        let call = self.call;
        match (call.result.as_deref(), call.kind) {
            (None, _) => self.add_prose("", "*No result was recorded.*"),
            (Some(text), _) if call.is_error => self.add_code("error", text, ""),
            (Some(text), _) if text.trim().is_empty() => {}
            // It only says that the edit worked.
            (Some(_), ToolKind::Edit) if self.counts != (0, 0) => {}
            (Some(text), ToolKind::Task) => self.add_prose("report", text),
            (Some(text), ToolKind::Read) if text.lines().next().and_then(numbered).is_some() => {
                let mut lines = self.cutter.start_of(text, FOLDED).lines().peekable();
                let next = || lines.next_if(|line| numbered(line).is_some()).and_then(numbered);
                let listed: Vec<_> = std::iter::from_fn(next).collect();
                let listing = Lines::listing(self.cutter.view, &call.subject, &listed);
                self.add("", Body::Lines(Html::of(&listing)));
                let rest = lines.collect::<Vec<_>>().join("\n");
                if !rest.trim().is_empty() {
                    self.add_code("", rest.trim(), "");
                }
            }
            (Some(text), ToolKind::Read) => self.add_code("", text, &call.subject),
            (Some(text), _) => self.add_code("output", text, ""),
        }
    }
}

/// Takes apart a line that a tool has put its number before.
fn numbered(line: &str) -> Option<(usize, &str)> {
    let (number, text) = line.trim_start().split_once(['→', '\t'])?;
    Some((number.parse().ok()?, text))
}

/// An agent's list of things to do, as Markdown.
fn checklist(value: &Value) -> Option<String> {
    let item = |item: &Value| {
        let text = ["content", "step", "description"].iter().find_map(|key| item[key].as_str())?;
        Some(match item["status"].as_str()? {
            "completed" => format!("☑ {text}\n"),
            "pending" => format!("☐ {text}\n"),
            status => format!("☐ {text} *({})*\n", status.replace('_', " ")),
        })
    };
    value.as_array()?.iter().map(item).collect()
}

/// The start of an absolute path is the same for all of a session's files.
fn end_of(path: &str) -> String {
    match path.rmatch_indices('/').nth(FOLDERS) {
        Some((at, _)) if at > 0 => format!("…{}", &path[at..]),
        _ => path.into(),
    }
}
