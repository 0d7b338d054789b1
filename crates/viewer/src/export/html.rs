//! Conversations and reviews as one HTML file, which looks like the viewer and needs no script.

use std::io::Write;

use backtrail_recorder::{Recorder, Review};
use jiff::tz::TimeZone;

use super::{Export, Subject};
use crate::html::{Html, Link};
use crate::parts::frame::FileFrame;
use crate::parts::review::ReviewSheet;
use crate::parts::session::SessionSheet;
use crate::parts::turn::Turns;
use crate::parts::view::{Reach, View};
use crate::{Error, Result};

/// Writes an export with nothing cut short. Its times are in `zone`.
pub fn write_html(
    recorder: &Recorder,
    export: &Export,
    zone: &TimeZone,
    out: &mut dyn Write,
) -> Result<()> {
    let (view, mut bodies) = (View::new(Reach::File, zone), Vec::new());
    for (position, part) in export.parts.iter().enumerate() {
        let mut turns = Turns::new(recorder, &view, &part.session, &part.outline)?;
        if position > 0 {
            turns.prefix = format!("session-{}-", position + 1);
        }
        let listed: Vec<_> = part.turns().map(|at| at.turn.clone()).collect();
        let mut sheet = SessionSheet::new(&view, &turns, &listed, None);
        for turn in &listed {
            let window = turns.window(turns.address(turn, None), 0, usize::MAX)?;
            sheet.turns.push(&turns.turn(turn, &window)?);
        }
        bodies.push(Html::of(&sheet));
    }
    let mut notes = Vec::new();
    if !matches!(export.subject, Subject::Session) {
        notes.push(format!("{}: only the turns that belong to it are here.", export.name()));
    }
    let missing = export.missing.iter();
    notes.extend(
        missing.map(|id| format!("Checkpoint {id} was not in the clone, and is left out.")),
    );
    let title = export.title().map_or_else(|| export.name(), str::to_owned);
    write(&FileFrame { title: &title, notes: &notes, bodies: &bodies }, out)
}

/// Writes a review, with every prompt and every line.
pub fn write_review(review: &Review, out: &mut dyn Write) -> Result<()> {
    let view = View::new(Reach::File, &TimeZone::UTC);
    let mut sheet = ReviewSheet::new(&view, review, &Link::default(), None)?;
    let base = review.base.map(|id| format!("{id:.7}..")).unwrap_or_default();
    sheet.title = format!("Review of {base}{:.7}", review.tip);
    write(&FileFrame { title: &sheet.title, notes: &[], bodies: &[Html::of(&sheet)] }, out)
}

fn write(frame: &FileFrame, out: &mut dyn Write) -> Result<()> {
    writeln!(out, "{}", Html::of(frame).finish()).map_err(Error::Write)
}
