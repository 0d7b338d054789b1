//! Destroying the content that no manifest needs, while others write.
//!
//! A writer that has seen or uploaded a part counts on it until its manifest is stored, and a sweep
//! cannot tell that part from a leftover. Checking again after publishing would not do: the delete
//! may come later still, or the writer may die first. So the two announce themselves:
//!
//! - A writer reads its manifest, stores a [`Claim`], and then waits until no sweep holds the lease.
//! - A sweep takes the lease, and gives the manifest of every claim a new version. Only then does it
//!   read the manifests.
//!
//! So either the sweep sees the writer's manifest, or the writer's condition fails and it starts
//! again. A sweep never waits for a writer, and a dead writer's claim holds nothing back.

use std::collections::HashSet;
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use backtrail_checkpoint::CheckpointId;
use backtrail_fs::{Document, random_hex};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::bucket::{Bucket, CONCURRENCY, Tag};
use crate::content::{self, Part};
use crate::error::{Result, S3Error};
use crate::manifest::{self, Manifest};

const KEY: &str = "sweep.json";
const CLAIMS: &str = "claims/";

/// How long a silent sweep is believed to live. It outlasts a delete with all its retries.
const LEASE_SECONDS: u64 = 60;
const RENEW_AFTER: Duration = Duration::from_secs(5);
const PATIENCE: Duration = Duration::from_secs(300);

#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct State {
    /// Random, so that each write changes the tag.
    revision: String,
    /// Zero when no sweep is running.
    lease_seconds: u64,
}

impl Document for State {
    const FORMAT: u32 = 1;
}

/// Names a time between two sweeps. Within it, no part is destroyed.
pub(crate) type Epoch = Option<Tag>;

/// A writer's notice that it counts on content for which no manifest speaks yet.
pub(crate) struct Claim(String);

impl Claim {
    /// The writer must have read the checkpoint's manifest before, and must [`wait`] afterwards.
    pub(crate) fn make(bucket: &Bucket, id: &CheckpointId) -> Result<Self> {
        let key = format!("{CLAIMS}{id}.{}", random_hex::<12>());
        bucket.put_all(vec![(key.clone(), Vec::new())])?;
        Ok(Self(key))
    }

    /// One that stays behind does no harm, and the next sweep removes it.
    pub(crate) fn withdraw(self, bucket: &Bucket) {
        bucket.delete_all(&[self.0]).ok();
    }
}

/// Waits until no sweep is running, and ends one that has died.
///
/// Death is judged by watching the tag stand still, so the clocks need not agree.
pub(crate) fn wait(bucket: &Bucket) -> Result<Epoch> {
    let start = Instant::now();
    let (mut watched, mut since) = (None, start);
    while start.elapsed() < PATIENCE {
        let Some((state, tag)) = bucket.load::<State>(KEY)? else { return Ok(None) };
        if state.lease_seconds == 0 {
            return Ok(Some(tag));
        } else if watched.as_ref() != Some(&tag) {
            (watched, since) = (Some(tag), Instant::now());
        } else if since.elapsed().as_secs() >= state.lease_seconds {
            set_lease(bucket, Some(&tag), 0)?;
        }
        thread::sleep(
            (start.elapsed() / 4).clamp(Duration::from_millis(20), Duration::from_secs(1)),
        );
    }
    Err(S3Error::Busy { url: bucket.url(""), waited: PATIENCE })
}

/// Destroys every part that no manifest names. If a manifest is unreadable, it destroys nothing.
pub(crate) fn run(bucket: &Bucket) -> Result<()> {
    // The longest listing comes first, while writers can still work.
    let names = bucket.list(content::FOLDER).map(|entry| Ok(Part::parse(&entry?.name)));
    let parts = names.filter_map(Result::transpose).collect::<Result<_>>()?;
    let mut sweep = Sweep::begin(bucket)?;
    let swept = sweep.fence_writers().and_then(|()| sweep.destroy_unused(parts));
    if swept.as_ref().is_err_and(S3Error::is_outage) {
        // A delete may still be on its way, so the lease has to run out.
        return swept;
    }
    swept.and(set_lease(bucket, Some(&sweep.lease), 0).map(drop))
}

fn set_lease(bucket: &Bucket, old: Option<&Tag>, lease_seconds: u64) -> Result<Option<Tag>> {
    bucket.replace(KEY, old, &State { revision: random_hex::<12>(), lease_seconds })
}

struct Sweep<'a> {
    bucket: &'a Bucket,
    lease: Tag,
    /// By the wall clock, since the other one stops while the machine sleeps.
    renewed: SystemTime,
}

impl<'a> Sweep<'a> {
    fn begin(bucket: &'a Bucket) -> Result<Self> {
        let start = Instant::now();
        while start.elapsed() < PATIENCE {
            let (epoch, renewed) = (wait(bucket)?, SystemTime::now());
            if let Some(lease) = set_lease(bucket, epoch.as_ref(), LEASE_SECONDS)? {
                return Ok(Self { bucket, lease, renewed });
            }
        }
        Err(S3Error::Busy { url: bucket.url(""), waited: PATIENCE })
    }

    /// Makes sure that most of the lease is still ahead.
    fn keep_lease(&mut self) -> Result<()> {
        let is_within = |time: SystemTime, limit| time.elapsed().is_ok_and(|age| age < limit);
        if is_within(self.renewed, RENEW_AFTER) {
            return Ok(());
        }
        let lost = || S3Error::LeaseLost { url: self.bucket.url("") };
        self.renewed = SystemTime::now();
        self.lease = set_lease(self.bucket, Some(&self.lease), LEASE_SECONDS)?.ok_or_else(lost)?;
        if is_within(self.renewed, 2 * RENEW_AFTER) { Ok(()) } else { Err(lost()) }
    }

    fn fence_writers(&mut self) -> Result<()> {
        let bucket = self.bucket;
        for entry in bucket.list(CLAIMS) {
            self.keep_lease()?;
            let name = entry?.name;
            let claimed = name.split_once('.').filter(|(_, rest)| hex::decode(rest).is_ok());
            let Some(Ok(id)) = claimed.map(|(id, _)| id.parse()) else { continue };
            // If somebody else gets there first, their version serves as well.
            Manifest::load(bucket, &id)?.publish(bucket, &id)?;
            bucket.delete_all(&[format!("{CLAIMS}{name}")])?;
        }
        Ok(())
    }

    fn destroy_unused(&mut self, mut unused: HashSet<Part>) -> Result<()> {
        let (bucket, mut ids) = (self.bucket, Vec::new());
        for entry in manifest::list(bucket) {
            self.keep_lease()?;
            ids.push(entry?.0);
        }
        for batch in ids.chunks(CONCURRENCY) {
            self.keep_lease()?;
            for part in Manifest::load_all(bucket, batch)?.iter().flat_map(Manifest::parts) {
                unused.remove(&part);
            }
        }
        for batch in Vec::from_iter(unused).chunks(CONCURRENCY) {
            self.keep_lease()?;
            bucket.delete_all(&batch.iter().map(Part::key).collect::<Vec<_>>())?;
        }
        Ok(())
    }
}
