//! Bringing a clone and a destination to know of the same purges.

use std::collections::BTreeSet;

use backtrail_checkpoint::backend::masked_values;
use backtrail_checkpoint::{Checkpoint, CheckpointId, SessionId};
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
        for purge in Purge::all(self.state())?.iter().filter(|one| one.is_owed(&theirs, with)) {
            // Its history has been fetched, with all that should go. So this clone is not clean yet.
            Purge { is_done: false, ..purge.clone() }.save(self.state())?;
            let result = self.purge_at(with, connection, purge, attendance);
            self.checkpoints().own().destroy_unused()?;
            purge.save(self.state())?;
            result?;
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
            let mut new = Purge::news_in(&view.markers()?, &known)?;
            let copies: Vec<_> =
                earlier.into_iter().chain([self.checkpoints().own().snapshot()?]).collect();
            for purge in &mut new {
                purge.only_at = (!self.is_chosen(from)).then(|| from.location());
                if let Subject::Value { checkpoints } = &purge.marker.subject {
                    let (values, uncompared) = learn(checkpoints, view, &copies)?;
                    purge.suspects.extend(uncompared.into_iter().filter(|_| values.is_empty()));
                    self.remember_purged(&values)?;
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
///
/// It also returns the sessions of those copies that the destination no longer has to compare with.
fn learn(
    ids: &BTreeSet<CheckpointId>,
    cleaned: View,
    copies: &[Snapshot],
) -> Result<(Vec<Vec<u8>>, Vec<SessionId>)> {
    let (mut values, mut uncompared) = (BTreeSet::new(), Vec::new());
    for (id, copy) in ids.iter().flat_map(|id| copies.iter().map(move |copy| (id, copy))) {
        // A damaged checkpoint is never shared, so what it holds cannot come back.
        let Some(old) = unless_damaged(copy.read(id))?.flatten() else { continue };
        let mut sessions: Vec<_> = old.sessions().iter().map(|it| &it.record.session_id).collect();
        if let Some(new) = unless_damaged(cleaned.files(id).and_then(Checkpoint::load))?.flatten()
            && let Some(found) = unless_damaged(masked_values(&new, &old))?
        {
            values.extend(found);
            sessions.retain(|id| new.sessions().iter().all(|it| it.record.session_id != **id));
        }
        uncompared.extend(sessions.into_iter().cloned());
    }
    // In a transcript it is spelled as in a JSON string.
    let unescaped =
        |raw: &Vec<u8>| serde_json::from_slice::<String>(&[b"\"", &raw[..], b"\""].concat());
    let plain: Vec<_> =
        values.iter().filter_map(|raw| unescaped(raw).ok()).map(Vec::from).collect();
    Ok((values.into_iter().chain(plain).collect(), uncompared))
}

fn unless_damaged<T>(result: backtrail_checkpoint::Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if is_general(&error) => Err(error.into()),
        result => Ok(result.ok()),
    }
}
