use backtrail_journal::{ListStatus, Listing, Page, PageToken};

use super::{Workspace, failure, remedy};
use crate::error::CommandResult;
use crate::ui::{Ui, style, words};

/// Ids up to this long are lined up. A UUID is.
const ID_WIDTH: usize = 36;

/// List a workspace's sessions and their revisions, last written first
///
/// The exit code is 1 if the page is stale or the store is unsafe.
#[derive(clap::Args)]
pub(super) struct Args {
    /// How many sessions a page holds, from 1 to 500
    #[arg(long, value_name = "N", default_value_t = Page::DEFAULT_SIZE, value_parser = size)]
    limit: usize,
    /// Go on where an earlier page ended
    #[arg(long, value_name = "TOKEN")]
    page: Option<PageToken>,
}

fn size(text: &str) -> Result<usize, String> {
    let size = text.parse().ok().filter(|size| (1..=Page::MAX_SIZE).contains(size));
    size.ok_or_else(|| format!("give a number from 1 to {}", Page::MAX_SIZE))
}

pub(super) fn run(args: &Args, json: bool, workspace: &Workspace, ui: &mut Ui) -> CommandResult {
    let page = Page::default().with_size(args.limit).with_token(args.page.clone());
    let listing = workspace.partition.list(&page);
    if json {
        ui.json(&listing)?;
    }
    match &listing.explanation {
        Some(stale) if listing.status == ListStatus::Stale => {
            failure(ui, stale, format!("Start again with {}.", workspace.command("list", &[])))
        }
        Some(explanation) => failure(ui, explanation, remedy(explanation)),
        None if json => Ok(()),
        None => show(&listing, args, workspace, ui),
    }
}

fn show(listing: &Listing, args: &Args, workspace: &Workspace, ui: &mut Ui) -> CommandResult {
    let lengths = listing.sessions.iter().map(|session| session.session_id.as_str().len());
    let Some(width) = lengths.max().map(|longest| longest.min(ID_WIDTH)) else {
        let place = ui.path(workspace.partition.workspace());
        ui.note(format_args!("The journal has no session for {place}."));
        ui.hint(
            "`--workspace` names another folder. `backtrail sessions` lists what was recorded.",
        );
        return Ok(());
    };
    ui.page();
    for session in &listing.sessions {
        let age = session.updated_at.map(words::ago).unwrap_or_default();
        ui.line(&[
            (style::ID, &format_args!("{:<width$}  ", session.session_id)),
            (style::PLAIN, &format_args!("{age:<14}  ")),
            (style::FAINT, &session.revision),
        ])?;
    }
    if let Some(next) = &listing.next {
        let (limit, next) = (args.limit.to_string(), next.to_string());
        let command = workspace.command("list", &["--limit", &limit, "--page", &next]);
        ui.hint(format_args!("There are more: {command}"));
    }
    Ok(())
}
