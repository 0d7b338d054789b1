use backtrail_fs::Dir;
use jiff::Timestamp;
use serde::{Serialize, Serializer};

use super::digest::Digest;
use super::revision::{Reviser, check_pass};
use super::scan::{Modified, Scan, modified, order};
use super::session::{Session, State};
use super::{Cancel, OUTPUT_VERSION, Page, PageToken, Partition, Revision};
use crate::{Error, Result, SessionId};

/// How often a listing reads a transcript that is being rewritten.
const READINGS: usize = 3;
/// The first second of the year 0.
const EARLIEST: i64 = -62_167_219_200;

/// One page of a workspace's sessions.
///
/// It serializes as `{version, status, sessions, next}`, with no text, title or path.
#[derive(Debug, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Listing {
    version: u32,
    /// Whether there is a page. Unless there is, `sessions` is empty.
    pub status: ListStatus,
    /// The sessions: last written first, then by id.
    pub sessions: Vec<ListedSession>,
    /// The token of the next page, if there is one.
    pub next: Option<PageToken>,
    /// Why there is no page. It may name a path, and is not serialized.
    #[serde(skip)]
    pub explanation: Option<Error>,
}

/// How a listing went.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ListStatus {
    /// The page was cut from a complete scan.
    Ok,
    /// The token is malformed, or the listing has changed since. Start again without it.
    Stale,
    /// Something in the store is not as the journal left it, is over a bound, or cannot be read.
    StoreUnsafe,
}

/// A session that can be resumed, forked or deleted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct ListedSession {
    /// Its id.
    pub session_id: SessionId,
    /// Its present state, which a deletion must name.
    pub revision: Revision,
    /// When its transcript was last written, unless that year does not fit four digits.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "with_nanoseconds")]
    #[cfg_attr(feature = "schemars", schemars(with = "Option<backtrail_fs::schema::Time>"))]
    pub updated_at: Option<Timestamp>,
}

fn with_nanoseconds<S: Serializer>(
    time: &Option<Timestamp>,
    serializer: S,
) -> std::result::Result<S::Ok, S::Error> {
    time.map(|time| format!("{time:.9}")).serialize(serializer)
}

impl Partition {
    /// Lists one page of the sessions that can be selected. It creates and changes nothing.
    pub fn list(&self, page: &Page) -> Listing {
        let (status, (sessions, next), explanation) = match self.read_page(page) {
            Ok(found) => (ListStatus::Ok, found, None),
            Err(stale @ Error::StalePage) => (ListStatus::Stale, Default::default(), Some(stale)),
            Err(error) => (ListStatus::StoreUnsafe, Default::default(), Some(error)),
        };
        Listing { version: OUTPUT_VERSION, status, sessions, next, explanation }
    }

    fn read_page(&self, page: &Page) -> Result<(Vec<ListedSession>, Option<PageToken>)> {
        let mut all = self.open()?.map(|dir| self.read_all(&dir)).transpose()?.unwrap_or_default();
        all.sort_by_cached_key(|(session, modified)| order(&session.session_id, *modified));
        let digest = all.iter().fold(self.hash, |earlier, (session, (seconds, nanoseconds))| {
            let time = [seconds.to_le_bytes(), nanoseconds.to_le_bytes()].concat();
            let id = session.session_id.as_str().as_bytes();
            Digest::of("listing", &[&earlier.0, id, &session.revision.0.0, &time])
        });
        let (range, next) = page.cut(digest, all.len())?;
        Ok((all.drain(range).map(|(session, _)| session).collect(), next))
    }

    fn read_all(&self, partition: &Dir) -> Result<Vec<(ListedSession, Modified)>> {
        let scan = Scan::read(partition)?;
        let lengths = scan.selectable().map(|(_, live)| live.length);
        check_pass(partition.path(), lengths.fold(0, u64::saturating_add))?;
        let cancel = Cancel::new();
        let (mut reviser, mut all) = (Reviser::new(self, &cancel), Vec::new());
        for (id, _) in scan.selectable() {
            all.extend(describe(partition, id, &mut reviser)?);
        }
        self.prove(partition).map(|()| all)
    }
}

/// Returns `None` if the session can no longer be selected.
fn describe(
    partition: &Dir,
    id: &SessionId,
    reviser: &mut Reviser<'_>,
) -> Result<Option<(ListedSession, Modified)>> {
    let mut readings = 0;
    loop {
        let found = Session::live(partition, id)?.filter(|it| it.state() == State::Published);
        let Some(session) = found else { return Ok(None) };
        let reading = reviser.read(&session)?;
        readings += 1;
        // A writer that never rests is no reason to fail. The revision of a torn reading is merely
        // stale from the start, as any revision of that session soon is.
        if reading.is_stable || readings == READINGS {
            let modified @ (seconds, nanoseconds) = modified(&session.files()?.0.metadata);
            let updated_at =
                Timestamp::new(seconds, nanoseconds as i32).ok().filter(|_| seconds >= EARLIEST);
            let (session_id, revision) = (id.clone(), reading.revision);
            return Ok(Some((ListedSession { session_id, revision, updated_at }, modified)));
        }
    }
}
