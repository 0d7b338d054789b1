//! The schemas of what a journal stores.
#![expect(
    dead_code,
    reason = "the writer joins a line from these parts, and renders some only once"
)]

use backtrail_fs::schema::Root;
use schemars::{JsonSchema, Schema};

use crate::record::line::{Dating, Header, Labels, Origin, Owner, Position};
use crate::record::message::{Assistant, Head, Marks, System, User};
use crate::record::note::Noted;
use crate::{Attachment, inventory};

/// The JSON Schema of each type that a journal stores, under a key that lasts.
///
/// | Key | Describes |
/// |---|---|
/// | `journal-header` | The first line of a transcript |
/// | `journal-message` | What every message has |
/// | `journal-message-user`, `-assistant`, `-system` | What else one has that [`Message`](crate::Message) or a compaction has made |
/// | `journal-note` | Every other line |
/// | `journal-attachment` | The file of an attachment's manifest |
/// | `journal-forking` | The marker of an unfinished fork |
/// | `journal-request`, `journal-receipt`, `journal-completion` | The three files of a deletion |
///
/// Content that the caller supplies may be anything, and a caller may add keys to a message.
pub fn stored_types() -> Vec<(&'static str, Schema)> {
    let transcript = [
        Root::written::<HeaderLine>("journal-header"),
        Root::written::<MessageLine>("journal-message"),
        Root::written::<Assistant>("journal-message-assistant"),
        Root::written::<System>("journal-message-system"),
        Root::written::<User>("journal-message-user"),
        Root::written::<NoteLine>("journal-note"),
        Root::document::<Attachment>("journal-attachment"),
    ];
    let roots = transcript.into_iter().chain(inventory::stored_types());
    roots.map(|root| (root.key, root.schema)).collect()
}

#[derive(JsonSchema)]
struct HeaderLine<'a> {
    #[serde(flatten)]
    header: Header,
    #[serde(flatten)]
    stamp: Stamp<'a>,
}

#[derive(JsonSchema)]
struct MessageLine<'a> {
    #[serde(flatten)]
    head: Head,
    #[serde(flatten)]
    marks: Marks<'a>,
    #[serde(flatten)]
    position: Position<'a>,
    #[serde(flatten)]
    stamp: Stamp<'a>,
}

#[derive(JsonSchema)]
struct NoteLine<'a> {
    #[serde(flatten)]
    noted: Noted<'a>,
    #[serde(flatten)]
    dating: Dating<'a>,
    #[serde(flatten)]
    owner: Owner<'a>,
}

#[derive(JsonSchema)]
struct Stamp<'a> {
    #[serde(flatten)]
    owner: Owner<'a>,
    #[serde(flatten)]
    origin: Origin<'a>,
    #[serde(flatten)]
    labels: Labels<'a>,
}
