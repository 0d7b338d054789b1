//! The layout that a story and a transcript share.

use std::io;
use std::path::Path;

use anstyle::Style;
use backtrail_transcript::{FindingCode, Findings, ToolCall};

use crate::ui::{Ui, style, words};

/// How many places of damage are named.
const FINDINGS_NAMED: usize = 5;

/// Lays out paragraphs of speech and lists of deeds.
pub(crate) struct Page<'a> {
    pub(crate) ui: &'a mut Ui,
    pub(crate) width: usize,
    /// The spellings of the work tree, which are dropped from the paths in it.
    prefixes: Vec<String>,
    in_deeds: bool,
}

impl<'a> Page<'a> {
    pub(crate) fn new(ui: &'a mut Ui, work_tree: Option<&Path>) -> Self {
        let spellings =
            work_tree.into_iter().flat_map(|path| [path.display().to_string(), ui.path(path)]);
        let prefixes = spellings.map(|path| path + "/").collect();
        Self { width: ui.width(), ui, prefixes, in_deeds: false }
    }

    /// What a call is about, with paths from the top of the work tree.
    pub(crate) fn subject(&self, call: &ToolCall) -> String {
        self.prefixes
            .iter()
            .fold(call.subject.clone(), |subject, prefix| subject.replace(prefix, ""))
    }

    /// Writes at most `most` lines of a text, wrapped, each after `margin`.
    pub(crate) fn paragraph(
        &mut self,
        style: Style,
        margin: &str,
        text: &str,
        most: usize,
    ) -> io::Result<()> {
        self.in_deeds = false;
        self.ui.say("")?;
        let room = self.width - margin.len();
        let lines = text.trim().lines().flat_map(|line| words::wrap(line, room));
        self.lines(style, margin, lines.map(str::to_owned), most)
    }

    /// Writes at most `most` lines as they are, and counts the rest.
    pub(crate) fn lines(
        &mut self,
        style: Style,
        margin: &str,
        mut lines: impl Iterator<Item = String>,
        most: usize,
    ) -> io::Result<()> {
        for line in lines.by_ref().take(most) {
            self.ui.line(&[(style, &format!("{margin}{line}").trim_end())])?;
        }
        match lines.count() {
            0 => Ok(()),
            rest => self.ui.line(&[(
                style::FAINT,
                &format_args!("{margin}… {}", words::count(rest, "more line")),
            )]),
        }
    }

    /// Writes one thing that the agent did, in at most `width` columns.
    pub(crate) fn deed(
        &mut self,
        verb: &str,
        subject: &str,
        failed: bool,
        width: usize,
    ) -> io::Result<()> {
        if !std::mem::replace(&mut self.in_deeds, true) {
            self.ui.say("")?;
        }
        let outcome = if failed { " (failed)" } else { "" };
        let subject =
            words::one_line(subject, width.saturating_sub(verb.len() + outcome.len() + 5));
        let gap = if subject.is_empty() { "" } else { " " };
        self.ui.line(&[
            (style::ACTION, &format_args!("  • {verb}{gap}")),
            (style::PLAIN, &subject),
            (style::BAD, &outcome),
        ])
    }

    pub(crate) fn warn_of_damage(&mut self, findings: &Findings) {
        for finding in findings.kept().iter().take(FINDINGS_NAMED) {
            self.ui.warn(format_args!(
                "Line {} of the transcript: {}.",
                finding.line, finding.message
            ));
        }
        let unnamed =
            findings.kept().len().saturating_sub(FINDINGS_NAMED) as u64 + findings.omitted();
        if unnamed > 0 {
            self.ui.warn(format_args!(
                "The transcript is damaged in {}.",
                words::count(unnamed, "more place")
            ));
        }
        if findings.kept().iter().any(|finding| finding.code != FindingCode::UnfinishedLine) {
            self.ui.hint("`--all` shows every message that can be read, and `backtrail repair` mends a copy.");
        }
    }
}
