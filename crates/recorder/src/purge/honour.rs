//! Bringing a clone and a destination to know of the same purges.

use std::collections::BTreeSet;

use backtrail_checkpoint::backend::masked_values;
use backtrail_checkpoint::{Checkpoint, CheckpointId};
use backtrail_git::Attendance;
use backtrail_store_git::Snapshot;

use super::marker::{Purge, Subject};
use crate::share::{Connection, View, is_general};
use crate::{Destination, Recorder, Result};

impl Recorder {
    /// Honours a destination's purges here, and this clone's there.
    pub(crate) fn exchange_purges(
        &self,
        with: &Destination,
        connection: &Connection,
        earlier: Option<Snapshot>,
        attendance: Attendance,
    ) -> Result<()> {
        self.honour_purges(with, connection, earlier)?;
        let theirs = connection.look(|view| Ok(view.markers()?))?;
        for purge in Purge::all(self.state())? {
            if !theirs.contains_key(&purge.name) {
                self.purge_at(with, connection, &purge, attendance)?;
            }
        }
        Ok(())
    }

    /// Cleans this clone of what a destination's markers name, and returns the purges that were new.
    ///
    /// `earlier` is the destination as this clone last saw it. The caller holds the sharing lock.
    pub(crate) fn honour_purges(
        &self,
        from: &Destination,
        connection: &Connection,
        earlier: Option<Snapshot>,
    ) -> Result<Vec<Purge>> {
        let known = Purge::all(self.state())?;
        let new = connection.look(|view| {
            let mut new = Vec::new();
            for (name, bytes) in view.markers()? {
                if known.iter().all(|purge| purge.name != name) {
                    new.extend(Purge::of_marker(&name, &bytes)?);
                }
            }
            let copies: Vec<_> =
                earlier.into_iter().chain([self.checkpoints().own().snapshot()?]).collect();
            for purge in &new {
                if let Subject::Value { checkpoints } = &purge.marker.subject {
                    self.remember_purged(&learn(checkpoints, view, &copies)?)?;
                }
            }
            Ok(new)
        })?;
        new.iter().try_for_each(|purge| purge.save(self.state()))?;
        let changed = self.finish_purges()?;
        if !new.is_empty() && changed > 0 {
            let (name, s) = (from.name(), if changed == 1 { "" } else { "s" });
            self.keep_notice(format!(
                "A purge at {name} has been carried out in this clone too, and changed {changed} checkpoint{s}."
            ))?;
        }
        Ok(new)
    }
}

/// Finds the values that a destination's checkpoints mask, and that earlier copies still show.
fn learn(ids: &BTreeSet<CheckpointId>, cleaned: View, copies: &[Snapshot]) -> Result<Vec<Vec<u8>>> {
    let mut values = BTreeSet::new();
    for (id, copy) in ids.iter().flat_map(|id| copies.iter().map(move |copy| (id, copy))) {
        let compare = || {
            let Some(old) = copy.read(id)? else { return Ok(BTreeSet::new()) };
            let new = Checkpoint::load(cleaned.files(id)?)?;
            new.map_or(Ok(BTreeSet::new()), |new| masked_values(&new, &old))
        };
        match compare() {
            Ok(found) => values.extend(found),
            Err(error) if is_general(&error) => return Err(error.into()),
            // A damaged checkpoint is never shared, so what it holds cannot come back.
            Err(_) => {}
        }
    }
    // In a transcript it is spelled as in a JSON string.
    let unescaped =
        |raw: &Vec<u8>| serde_json::from_slice::<String>(&[b"\"", &raw[..], b"\""].concat());
    let plain: Vec<_> =
        values.iter().filter_map(|raw| unescaped(raw).ok()).map(Vec::from).collect();
    Ok(values.into_iter().chain(plain).collect())
}
