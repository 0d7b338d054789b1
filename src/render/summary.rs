//! What a model made of a session, and what the user says it was for.

use std::io;

use backtrail_checkpoint::record::{CodeLearning, Summary};
use backtrail_recorder::Mark;

use crate::ui::{Ui, style, words};

/// The width of the column of headings.
const HEADING_WIDTH: usize = 12;

/// Writes a whole summary, after a blank line. Empty parts are left out.
pub(crate) fn write(ui: &mut Ui, summary: &Summary) -> io::Result<()> {
    let learnings = &summary.learnings;
    let code: Vec<_> = learnings.code.iter().map(finding).collect();
    let learned = learnings.repo.iter().map(|text| &**text).chain(&code);
    ui.say("")?;
    section(ui, "Intent", "", [&summary.intent])?;
    section(ui, "Outcome", "", [&summary.outcome])?;
    section(ui, "Learned", "- ", learned.chain(learnings.workflow.iter().map(|text| &**text)))?;
    section(ui, "Friction", "- ", &summary.friction)?;
    section(ui, "Open items", "- ", &summary.open_items)
}

/// Writes a session's mark, after a blank line.
pub(crate) fn write_mark(ui: &mut Ui, mark: &Mark) -> io::Result<()> {
    ui.say("")?;
    section(ui, "Kind", "", [mark.name()])?;
    match mark {
        Mark::Review { skills, prompt } => {
            section(ui, "Prompt", "", prompt)?;
            section(ui, "Skills", "", [skills.join(", ")])
        }
        Mark::Investigation { run_id, topic } => {
            section(ui, "Topic", "", topic)?;
            section(ui, "Run", "", run_id)
        }
    }
}

fn finding(learning: &CodeLearning) -> String {
    let CodeLearning { path, line, end_line, finding, .. } = learning;
    match line {
        _ if path.is_empty() => finding.to_string(),
        0 => format!("{path}: {finding}"),
        _ if end_line > line => format!("{path}:{line}-{end_line}: {finding}"),
        _ => format!("{path}:{line}: {finding}"),
    }
}

/// Writes items beside their heading, each wrapped after its `bullet`.
fn section(
    ui: &mut Ui,
    mut heading: &str,
    bullet: &str,
    items: impl IntoIterator<Item: AsRef<str>>,
) -> io::Result<()> {
    let room = ui.width().saturating_sub(2 + HEADING_WIDTH + bullet.len());
    for item in items {
        let (text, mut mark) = (words::one_line(item.as_ref(), usize::MAX), bullet);
        for line in words::wrap(&text, room).filter(|line| !line.is_empty()) {
            ui.line(&[
                (style::STRONG, &format_args!("  {heading:<HEADING_WIDTH$}")),
                (style::PLAIN, &format_args!("{mark:<0$}{line}", bullet.len())),
            ])?;
            (heading, mark) = ("", "");
        }
    }
    Ok(())
}
