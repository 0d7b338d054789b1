//! Records an event once, when both the clone's hook and the user's are sent it.
//!
//! Neither may simply give way to the other, since only the agent knows which
//! settings a session has loaded. So the first to arrive takes the event, and
//! leaves a claim that the second one uses up.

use std::time::Duration;

use backtrail_agents::Scope;
use backtrail_fs::schema::Time;
use backtrail_fs::{Document, Lock, cache_document, load_document};
use backtrail_git::{Kind, ObjectFormat};
use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Result, StateDir};

/// Longer than any hook's time-out, for agents that run one hook after the other.
const CLAIM_LIFE: SignedDuration = SignedDuration::from_mins(2);
const LOCK_PATIENCE: Duration = Duration::from_secs(1);

#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Claims {
    open: Vec<Claim>,
}

impl Document for Claims {
    const FORMAT: u32 = 1;
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Claim {
    digest: String,
    scope: Scope,
    #[schemars(with = "Time")]
    at: Timestamp,
}

/// Says whether the other scope's hook has taken this `payload`, and else claims it for `scope`.
pub(super) fn is_echo(state: &StateDir, scope: Scope, payload: &[u8]) -> Result<bool> {
    let digest = ObjectFormat::Sha256.hash(Kind::Blob, payload).to_string();
    let _lock = Lock::acquire(&state.lock("claims"), LOCK_PATIENCE)?;
    let (path, now) = (state.claims(), Timestamp::now());
    // The file is not synced, and what a crash has garbled was out of date anyway.
    let mut claims: Claims = load_document(&path).ok().flatten().unwrap_or_default();
    claims.open.retain(|claim| now.duration_since(claim.at).abs() < CLAIM_LIFE);
    let theirs = claims.open.iter().position(|c| c.digest == digest && c.scope != scope);
    match theirs {
        Some(position) => drop(claims.open.remove(position)),
        None => claims.open.push(Claim { digest, scope, at: now }),
    }
    cache_document(&path, &claims)?;
    Ok(theirs.is_some())
}
