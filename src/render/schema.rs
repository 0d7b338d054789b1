//! Changes to stored types.

use std::io;

use backtrail_schema::Comparison;

use crate::ui::{Ui, style};

/// Lists each edit once, with every place that it reaches.
pub(crate) fn changes(ui: &mut Ui, comparison: &Comparison) -> io::Result<()> {
    for group in comparison.groups() {
        let (kind, description) = (group[0].kind, &group[0].description);
        ui.line(&[(style::STRONG, &kind), (style::PLAIN, &": "), (style::PLAIN, description)])?;
        for change in group {
            let flag = if change.requires_compatibility_review { "  needs review" } else { "" };
            ui.line(&[
                (style::PLAIN, &"  "),
                (style::ID, &change.root),
                (style::PLAIN, &change.path),
                (style::WARNING, &flag),
            ])?;
        }
    }
    if comparison.changes.is_empty() { Ok(()) } else { ui.say("") }
}
