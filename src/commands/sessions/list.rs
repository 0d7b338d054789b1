use backtrail_recorder::describe;

use crate::context::{self, Context};
use crate::error::CommandResult;
use crate::output::sessions::Session;
use crate::render;
use crate::ui::{Ui, style, words};

pub(super) fn run(json: bool, context: &Context, ui: &mut Ui) -> CommandResult {
    let recorder = context.caught_up(ui)?;
    let listing = context::lane(&recorder, ui)?.list()?;
    for error in &listing.unreadable {
        ui.warn(ui.with_tilde(&format!("Skipped a transcript: {}.", describe(error))));
    }
    if json {
        let rows = listing.items.iter().map(|record| {
            Ok(Session::new(context, record, recorder.mark_of(record.session_id())?))
        });
        return Ok(ui.json(&rows.collect::<CommandResult<Vec<_>>>()?)?);
    }
    if listing.items.is_empty() {
        ui.note("No session has been recorded yet.");
        if recorder.has_sessions_to_import().unwrap_or(false) {
            ui.hint("Run `backtrail import` to take in past ones.");
        }
        if !recorder.is_enabled() {
            ui.hint("Run `backtrail enable`.");
        }
        return Ok(());
    }
    ui.page();
    let ids: Vec<_> = listing.items.iter().map(|it| words::session(it.session_id())).collect();
    let width = ids.iter().map(|id| id.chars().count()).max().unwrap_or(0);
    for (record, id) in listing.items.iter().zip(&ids) {
        let summary = record.summary();
        let title = summary.title.as_deref().map_or("(no prompt yet)", String::as_str);
        let mark = recorder.mark_of(record.session_id())?;
        let mark = mark.map(|mark| format!("[{}] ", mark.name())).unwrap_or_default();
        let room = ui.width().saturating_sub(46 + width + mark.len()).max(20);
        ui.line(&[
            (style::ID, &format_args!("{id:<width$}  ")),
            (style::FAINT, &format_args!("{:<14}  ", words::ago(summary.updated_at))),
            (style::ACTION, &format_args!("{:<11}  ", render::agent_name(record.agent()))),
            (
                style::FAINT,
                &format_args!("{:>6} tokens  ", words::rounded(summary.token_usage.total_tokens())),
            ),
            (style::STRONG, &mark),
            (style::PLAIN, &words::one_line(title, room)),
        ])?;
    }
    Ok(())
}
