//! A clone's two places with checkpoints, as the index sees them.

use std::collections::BTreeMap;
use std::path::Path;

use backtrail_agents::Agent;
use backtrail_checkpoint::{Checkpoint, CheckpointId, PersistentStore as _, Session};
use backtrail_git::{Kind, ObjectFormat, ObjectId};
use backtrail_redact::Redactor;
use backtrail_search::{Changes, Error, Result, Shelf};

use crate::{Conversation, Recorder};

/// What this clone has recorded or fetched.
pub(super) struct OwnShelf<'a>(pub(super) &'a Recorder);

/// What Entire has stored.
pub(super) struct EntireShelf<'a>(pub(super) &'a Recorder);

/// What the index remembers of Entire's checkpoints: a digest of the editions of each.
pub(crate) type Memo = BTreeMap<CheckpointId, String>;

impl Shelf for OwnShelf<'_> {
    fn dir(&self) -> &Path {
        self.0.state().path()
    }

    fn name(&self) -> &'static str {
        "own"
    }

    fn version(&self) -> Result<Option<String>> {
        Ok(self.0.checkpoints().own().version()?.map(|commit| commit.to_string()))
    }

    fn changes(&self, memo: Option<&str>) -> Result<Option<Changes>> {
        let now = self.0.checkpoints().own().snapshot()?;
        let changed = now.changed_since(memo.and_then(|commit| commit.parse().ok()))?;
        let memo = now.version().map(|commit| commit.to_string()).unwrap_or_default();
        Ok(changed.map(|checkpoints| Changes { checkpoints, memo }))
    }

    fn read(&self, id: &CheckpointId) -> Result<Option<Checkpoint>> {
        Ok(self.0.checkpoints().own().read(id)?)
    }

    fn agent(&self, checkpoint: &Checkpoint, session: &Session) -> Option<&'static dyn Agent> {
        Conversation::Slot(checkpoint, session).agent().ok()
    }

    fn redactor(&self) -> Result<Redactor> {
        self.0.redactor().map_err(|error| Error::Shelf(error.into()))
    }
}

impl Shelf for EntireShelf<'_> {
    fn dir(&self) -> &Path {
        self.0.state().path()
    }

    fn name(&self) -> &'static str {
        "entire"
    }

    fn version(&self) -> Result<Option<String>> {
        let tips = self.0.checkpoints().entire().tips()?;
        Ok((!tips.is_empty()).then(|| digest(&tips)))
    }

    fn changes(&self, memo: Option<&str>) -> Result<Option<Changes>> {
        let Ok(before) = memo.map(serde_json::from_str::<Memo>).transpose() else {
            return Ok(None);
        };
        let (before, editions) =
            (before.unwrap_or_default(), self.0.checkpoints().entire().editions()?);
        let now: Memo = editions.into_iter().map(|(id, it)| (id, digest(&it))).collect();
        let changed = now.keys().filter(|id| before.get(*id) != now.get(*id));
        let gone = before.keys().filter(|id| !now.contains_key(*id));
        let memo = serde_json::to_string(&now).expect("ids are strings");
        Ok(Some(Changes { checkpoints: changed.chain(gone).cloned().collect(), memo }))
    }

    fn read(&self, id: &CheckpointId) -> Result<Option<Checkpoint>> {
        // One that is in both is read from Backtrail's own, which may have been purged.
        Ok(self.0.checkpoints().read(id)?)
    }

    fn agent(&self, checkpoint: &Checkpoint, session: &Session) -> Option<&'static dyn Agent> {
        OwnShelf(self.0).agent(checkpoint, session)
    }

    fn redactor(&self) -> Result<Redactor> {
        OwnShelf(self.0).redactor()
    }
}

fn digest<'a>(objects: impl IntoIterator<Item = &'a ObjectId>) -> String {
    let names: String = objects.into_iter().map(ObjectId::to_string).collect();
    format!("{:.16}", ObjectFormat::Sha256.hash(Kind::Blob, names.as_bytes()))
}
