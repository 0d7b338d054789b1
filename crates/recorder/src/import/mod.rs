//! Takes past sessions into the corpus.
//!
//! Files are first found and identified by their two ends, then grouped by session. Each session
//! is stored on its own, beside the others, so an import that is killed has only the rest to do.

mod abcd;
mod candidate;
mod report;
mod search;
mod store;
mod territory;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};

use rayon::prelude::*;

use self::candidate::Candidate;
pub use self::report::{Elsewhere, ImportNote, ImportReport};
use self::search::Search;
use self::store::Stores;
use self::territory::Territory;
use crate::{Recorder, Result, SessionKey};

/// Where to import from.
#[derive(Clone, Copy, Debug)]
pub enum ImportSource<'a> {
    /// What the agents and abcd hold of this repository.
    Past {
        /// Folders that count as its work trees too, such as the place that it has moved from.
        also_in: &'a [PathBuf],
    },
    /// These files and folders, whatever their origin.
    Paths(&'a [PathBuf]),
}

impl Recorder {
    /// Stores what the corpus lacks of some sessions. No source is changed.
    ///
    /// A file that fails is in the report, and does not stop the others. `progress` is told how
    /// many of how many sessions are done. Paths must be absolute.
    pub fn import(
        &self,
        source: ImportSource<'_>,
        progress: &(dyn Fn(u64, u64) + Sync),
    ) -> Result<ImportReport> {
        let mut search = Search::new(self.repo().env());
        let also_in = if let ImportSource::Past { also_in } = source { also_in } else { &[] };
        let territory = Territory::of(self.repo(), also_in)?;
        match source {
            ImportSource::Past { .. } => {
                search.in_agents_folders(self, &territory);
                search.in_abcd(&abcd::lanes(self.repo(), &territory)?);
            }
            ImportSource::Paths(paths) => search.in_paths(paths),
        }
        let Search { found, mut report, .. } = search;

        let stores = Stores::open(self, &territory)?;
        let mut sessions = Vec::from_iter(by_session(found));
        // Starting with the largest keeps every core busy to the end.
        sessions.sort_by_key(|(_, files)| Reverse(files.iter().map(|file| file.size).sum::<u64>()));
        let (total, done) = (sessions.len() as u64, AtomicU64::new(0));
        progress(0, total);
        let import = |(key, files)| {
            let report = stores.import(&key, files);
            progress(done.fetch_add(1, Ordering::Relaxed) + 1, total);
            report
        };
        let import_all = || Vec::from_par_iter(sessions.into_iter().par_bridge().map(import));
        // Each session waits for the disk several times, and another can have the core meanwhile.
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let reports = match rayon::ThreadPoolBuilder::new().num_threads(cores + 2).build() {
            Ok(pool) => pool.install(import_all),
            Err(_) => import_all(),
        };
        reports.into_iter().for_each(|each| report.add(each));
        report.sort();
        Ok(report)
    }

    /// Whether a quick look finds a past session that the corpus lacks. It may overlook some.
    pub fn has_sessions_to_import(&self) -> Result<bool> {
        let (lane, territory) = (self.lane()?, Territory::of(self.repo(), &[])?);
        let abcd = abcd::lanes_of(self.repo(), &territory, &[lane.key().to_string()]);
        let is_new = |SessionKey { agent, session_id }| {
            matches!(lane.latest(&agent, &session_id), Ok(None)) && !self.has_forgotten(&session_id)
        };
        let env = self.repo().env();
        let unfiled = crate::setup::all_agents().flat_map(|agent| {
            let ids = agent.exportable(env, territory.tops()).unwrap_or_default();
            ids.into_iter().map(move |id| SessionKey::new(agent, &id))
        });
        let filed = Search::new(env).sample(&territory, &abcd).map(|file| file.key());
        Ok(filed.chain(unfiled).any(is_new))
    }

    /// Where its agent keeps a session that no hook has seen.
    pub(crate) fn find_agent_file(&self, session_id: &str) -> Option<PathBuf> {
        Search::new(self.repo().env()).own_file(session_id)
    }
}

fn by_session(files: Vec<Candidate>) -> BTreeMap<SessionKey, Vec<Candidate>> {
    let mut sessions = BTreeMap::<_, Vec<_>>::new();
    let (strays, files): (Vec<_>, _) =
        files.into_iter().partition(|file| file.agent.is_none() && file.side_name.is_some());
    for file in files {
        sessions.entry(file.key()).or_default().push(file);
    }
    // A subagent's plain text names no agent, but its session's transcript may.
    for file in strays {
        let owner = sessions.keys().find(|key| key.session_id == file.session_id).cloned();
        sessions.entry(owner.unwrap_or_else(|| file.key())).or_default().push(file);
    }
    sessions
}
