//! Finds the sessions whose uncommitted work a commit takes.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use bstr::BString;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ledger::{Edit, Tracer, TurnKey, Version, Writer};
use crate::lines::{Delta, FileDelta, Store};
use crate::session::Moment;
use crate::{Result, SessionKey};

/// A session that a commit is linked to.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Contributor {
    pub(crate) session: SessionKey,
    /// The commit's files that hold its work.
    pub(crate) files: BTreeSet<String>,
    /// Its turns that worked on those files, or made the commit.
    pub(crate) turns: BTreeSet<String>,
    /// Where it stood at the commit, if it was in a turn or made it.
    pub(crate) moment: Option<Moment>,
}

/// Whose work a commit is.
#[derive(Debug, Default)]
pub(crate) struct Work {
    pub(crate) contributors: BTreeMap<SessionKey, Contributor>,
    /// How many lines each writer removed.
    pub(crate) removed: BTreeMap<Writer, u64>,
    /// The edits that led to its files, by path.
    pub(crate) edits: Vec<(String, Edit)>,
}

impl Work {
    /// Sorts out a commit's `delta`, given the `versions` of its files.
    pub(crate) fn of(
        tracer: &mut Tracer,
        delta: &Delta,
        versions: &BTreeMap<BString, Version>,
    ) -> Result<Self> {
        let mut work = Self::default();
        for file in &delta.files {
            let version = versions.get(&file.path).cloned().unwrap_or_default();
            let writers: Vec<_> = version.writers().take(file.new.lines.len()).collect();
            // A closing brace may be all that is left of work that was thrown away.
            let is_slight = file.added().all(|(_, line)| line.weight == 0);
            let added = file.added().filter(|(_, line)| line.weight > 0 || is_slight);
            let mut hands: BTreeSet<_> = added.map(|(position, _)| writers[position]).collect();
            hands.extend(
                version.edits.last().filter(|last| last.after == file.after).map(|last| last.by),
            );
            for (writer, is_work) in removers(tracer, file, &version)? {
                *work.removed.entry(writer).or_default() += 1;
                hands.extend(is_work.then_some(writer));
            }
            for key in hands.iter().filter_map(|writer| tracer.ledger.turn(*writer)) {
                let contributor = work.add(key);
                contributor.files.extend([&file.path, file.old_path()].map(BString::to_string));
                // A first attempt that a later turn replaced is part of the story too.
                let others = version.hands().filter_map(|writer| tracer.ledger.turn(writer));
                let own = others.filter(|other| other.session == key.session);
                contributor.turns.extend(own.map(|other| other.turn.clone()));
            }
            work.edits.extend(version.edits.into_iter().map(|edit| (file.path.to_string(), edit)));
        }
        Ok(work)
    }

    pub(crate) fn add(&mut self, key: &TurnKey) -> &mut Contributor {
        let contributor = self.add_session(&key.session);
        contributor.turns.insert(key.turn.clone());
        contributor
    }

    pub(crate) fn add_session(&mut self, session: &SessionKey) -> &mut Contributor {
        self.contributors.entry(session.clone()).or_insert_with(|| Contributor {
            session: session.clone(),
            files: BTreeSet::new(),
            turns: BTreeSet::new(),
            moment: None,
        })
    }
}

/// Finds who removed each line that a commit removes, and whether that alone is their work.
///
/// It is if they added nothing: two people who replace one line in different ways have not done
/// the same work.
fn removers(
    tracer: &mut Tracer,
    file: &FileDelta,
    version: &Version,
) -> Result<Vec<(Writer, bool)>> {
    let mut removals: HashMap<u64, Vec<&Edit>> = HashMap::new();
    let edits =
        version.edits.iter().filter(|edit| edit.removed > 0 && file.removed().next().is_some());
    for edit in edits {
        let before = tracer.blobs.text(edit.before, Store::Steps)?.unwrap_or_default();
        let after = tracer.blobs.text(edit.after, Store::Steps)?.unwrap_or_default();
        let kept = backtrail_attribution::align(&before, &after).kept;
        for (line, _) in before.lines.iter().zip(kept).filter(|(_, kept)| !kept) {
            removals.entry(line.hash).or_default().push(edit);
        }
    }
    let remover = |line: &backtrail_attribution::Line| {
        let edit = removals.get_mut(&line.hash).and_then(Vec::pop);
        edit.map_or((Writer::Unknown, false), |edit| (edit.by, edit.added == 0 && line.weight > 0))
    };
    Ok(file.removed().map(remover).collect())
}
