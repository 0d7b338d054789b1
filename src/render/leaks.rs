//! What `audit` has found. Nothing here has the value itself.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::Path;

use backtrail_recorder::{Audit, Destination, Finding, Holder, Recorder, Unreached};

use crate::render;
use crate::ui::{Ui, style, words};

/// How many checkpoints or files of one session are named. The JSON has them all.
const SHOWN: usize = 4;

/// Names the places that could not be `done`.
pub(crate) fn warn_of(ui: &mut Ui, places: &[Unreached], done: &str) {
    for Unreached { place, reason } in places {
        ui.warn(format_args!("Not {done}: {place}, since {reason}."));
    }
}

/// The places that a search has covered.
pub(crate) fn searched(audit: &Audit, destinations: &[Destination]) -> String {
    let mut names: Vec<_> = destinations.iter().map(Destination::name).collect();
    names.retain(|name| audit.unchecked.iter().all(|one| one.place != *name));
    let own = ["your conversations", "this clone's checkpoints"];
    words::listed(own.into_iter().chain(names), "or")
}

/// Lists the findings by store, with a paragraph for each session.
pub(crate) fn write(ui: &mut Ui, recorder: &Recorder, audit: &Audit) -> io::Result<()> {
    for (position, of_store) in audit.findings.chunk_by(|a, b| a.holder == b.holder).enumerate() {
        let title = match &of_store[0].holder {
            Holder::Corpus => "In your conversations".to_owned(),
            Holder::Index => "In the indexes of words and lines".to_owned(),
            Holder::Checkpoints => "In this clone's checkpoints".to_owned(),
            Holder::Entire => "In Entire's checkpoints".to_owned(),
            Holder::Destination(name) => format!("Shared at {name}"),
        };
        if position > 0 {
            ui.say("")?;
        }
        ui.line(&[(style::STRONG, &title)])?;
        let mut sessions: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for finding in of_store {
            sessions.entry(finding.session_id.as_deref()).or_default().push(finding);
        }
        for (session, findings) in sessions.into_iter().rev() {
            write_session(ui, recorder, session, &findings)?;
        }
    }
    Ok(())
}

fn write_session(
    ui: &mut Ui,
    recorder: &Recorder,
    session: Option<&str>,
    findings: &[&Finding],
) -> io::Result<()> {
    let kinds = findings.iter().flat_map(|finding| finding.counts.layers.keys());
    let mut facts =
        Vec::from_iter(kinds.map(|layer| kind(layer).to_owned()).collect::<BTreeSet<_>>());
    let first = findings.iter().filter(|it| it.since.is_some()).min_by_key(|it| it.since);
    facts.extend(first.and_then(|it| it.author.as_ref()).map(|author| format!("by {author}")));
    facts.extend(first.and_then(|it| it.since).map(|at| format!("since {}", words::ago(at))));
    facts.extend(findings.iter().all(|it| !it.is_current).then(|| "only in the history".into()));
    let name = session
        .map_or("outside any session".to_owned(), |id| format!("session {}", words::session(id)));
    ui.line(&[(style::ID, &format_args!("  {name}  ")), (style::PLAIN, &facts.join(", "))])?;

    let place = |finding: &&Finding| match &finding.checkpoint {
        Some(id) => format!("checkpoint {id}  {}", finding.path),
        None => render::place(ui, recorder, Path::new(&finding.path)),
    };
    let places: Vec<_> = findings.iter().map(place).collect();
    for place in places.iter().take(SHOWN) {
        ui.line(&[(style::FAINT, &format_args!("    {}", place.trim_end()))])?;
    }
    if let Some(more @ 1..) = places.len().checked_sub(SHOWN) {
        ui.line(&[(style::FAINT, &format_args!("    and {more} more"))])?;
    }
    Ok(())
}

fn kind(layer: &str) -> &str {
    match layer {
        "vendor" => "a vendor's token",
        "private_key" => "a private key",
        "known_value" => "a known value",
        "url" => "a password in a URL",
        "assignment" => "a secret-named value",
        "custom" => "a match of your rules",
        "pii" => "personal data",
        other => other,
    }
}
