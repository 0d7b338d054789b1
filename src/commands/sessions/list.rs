use backtrail_corpus::Record;
use backtrail_recorder::{Mark, describe};
use serde_json::{Value, json};

use crate::context::{self, Context};
use crate::error::CommandResult;
use crate::render;
use crate::ui::{Ui, style, words};

pub(super) fn run(json: bool, context: &Context, ui: &mut Ui) -> CommandResult {
    let recorder = context.caught_up(ui)?;
    let listing = context::lane(&recorder, ui)?.list()?;
    for error in &listing.unreadable {
        ui.warn(ui.with_tilde(&format!("Skipped a record: {}.", describe(error))));
    }
    if json {
        let row = |record: &Record| {
            Ok(session_json(context, record, recorder.mark_of(record.session_id())?))
        };
        return Ok(ui.json(&listing.items.iter().map(row).collect::<CommandResult<Vec<_>>>()?)?);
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
    for record in &listing.items {
        let summary = record.summary();
        let title = summary.title.as_deref().map_or("(no prompt yet)", String::as_str);
        let mark = recorder.mark_of(record.session_id())?;
        let mark = mark.map(|mark| format!("[{}] ", mark.name())).unwrap_or_default();
        let room = ui.width().saturating_sub(54 + mark.len()).max(20);
        ui.line(&[
            (style::ID, &format_args!("{}  ", words::session(record.session_id()))),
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

fn session_json(context: &Context, record: &Record, mark: Option<Mark>) -> Value {
    let summary = record.summary();
    let worktree = summary.worktree.as_deref().map(|path| context.without_tilde(path));
    let other_copies: Vec<_> =
        record.other_copies().map(|copy| copy.path().to_string_lossy().into_owned()).collect();
    json!({
        "session_id": record.session_id(),
        "agent": record.agent(),
        "title": summary.title,
        "mark": mark,
        "branch": summary.branch,
        "worktree": worktree,
        "started_at": summary.started_at,
        "updated_at": summary.updated_at,
        "token_usage": summary.token_usage,
        "source": record.arrival(),
        "parent_session_id": summary.parent_session_id,
        "other_copies": other_copies,
        "generation": record.generation(),
        "path": record.body().path().to_string_lossy(),
    })
}
