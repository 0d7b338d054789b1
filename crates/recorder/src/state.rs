//! The layout of a clone's private state.

use std::fmt::Display;
use std::fs;
use std::path::{Path, PathBuf};

use backtrail_corpus::Home;
use backtrail_fs::{Context as _, Document, ensure_private_dir, load_document};
use backtrail_git::{Kind, ObjectFormat, Repository};

use crate::problems::{ACKNOWLEDGE, Problems};
use crate::{Problem, Result, SessionKey};

const FOLDERS: [&str; 8] =
    ["problems", "queue", "live", "running", "sessions", "lines", "reservations", "summaries"];

/// The directory `backtrail` in the git directory that all work trees share.
#[derive(Clone, Debug)]
pub struct StateDir(PathBuf);

impl StateDir {
    pub(crate) fn of(repo: &Repository) -> Self {
        Self(repo.common_dir().join("backtrail"))
    }

    /// The counterpart in Backtrail's home, which has only what `enable --global` needs.
    pub(crate) fn of_user(home: &Home) -> Self {
        Self(home.path().join("global"))
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.0
    }

    pub(crate) fn create(&self) -> Result<()> {
        ensure_private_dir(&self.0)?;
        for folder in FOLDERS {
            // Whatever needs the folder will report it. Steps and `status` must work without.
            ensure_private_dir(&self.0.join(folder)).ok();
        }
        Ok(())
    }

    /// Reads a document without which recording can go on.
    ///
    /// One that is damaged is set aside and reported, and counts as absent.
    pub(crate) fn load<T: Document>(&self, path: &Path) -> Result<Option<T>> {
        match load_document(path) {
            Err(error @ backtrail_fs::Error::Malformed { .. }) => {
                self.set_aside(path, &error).map(|()| None)
            }
            loaded => Ok(loaded?),
        }
    }

    /// Moves a damaged file out of the way, and reports it. `damage` begins with its path.
    pub(crate) fn set_aside(&self, path: &Path, damage: &dyn Display) -> Result<()> {
        let message =
            format!("The file {damage}. It was set aside, so a commit may lack its link.");
        let problem = Problem::new("state-damaged", message, ACKNOWLEDGE);
        Problems::of(self).report(&path.to_string_lossy(), &problem)?;
        Ok(fs::rename(path, set_aside_as(path)).context("rename", path)?)
    }

    /// The clone's own settings.
    pub fn settings(&self) -> PathBuf {
        self.0.join("config.toml")
    }

    /// What Entire's branch is behind on. It stays once the branch has been written to.
    pub(crate) fn entire_backlog(&self) -> PathBuf {
        self.0.join("entire-backlog")
    }

    /// Present while this scope's hooks are enabled.
    pub(crate) fn installation(&self) -> PathBuf {
        self.0.join("enabled.json")
    }

    /// Present in a clone that `enable --global` must leave alone.
    pub(crate) fn opt_out(&self) -> PathBuf {
        self.0.join("disabled.json")
    }

    /// The user's list of the work trees that `enable --global` has recorded.
    pub(crate) fn visited(&self) -> PathBuf {
        self.0.join("visited")
    }

    pub(crate) fn claims(&self) -> PathBuf {
        self.0.join("claims.json")
    }

    /// Created by an installed hook that could not find the program.
    pub(crate) fn missed_hook_marker(&self) -> PathBuf {
        self.0.join("missed-hook")
    }

    /// Has a file for each session that is only partly forgotten.
    pub(crate) fn forgettings(&self) -> PathBuf {
        self.0.join("forgetting")
    }

    pub(crate) fn forgetting(&self, session_id: &str) -> PathBuf {
        self.forgettings().join(file_name(session_id.as_bytes()))
    }

    /// Has a file for each session that is marked as a review or an investigation.
    pub(crate) fn marks(&self) -> PathBuf {
        self.0.join("marks")
    }

    pub(crate) fn mark(&self, session_id: &str) -> PathBuf {
        self.marks().join(file_name(session_id.as_bytes()))
    }

    /// What is known of each destination, and of the pushes that git has announced.
    pub(crate) fn sharing(&self) -> PathBuf {
        self.0.join("sharing")
    }

    /// Has a file for each purge that this clone has made or heard of.
    pub(crate) fn purges(&self) -> PathBuf {
        self.0.join("purges")
    }

    pub(crate) fn notices(&self) -> PathBuf {
        self.0.join("notices")
    }

    pub(crate) fn pauses(&self) -> PathBuf {
        self.0.join("pauses.json")
    }

    pub(crate) fn known_values(&self) -> PathBuf {
        self.0.join("known-values.json")
    }

    pub(crate) fn ledger(&self) -> PathBuf {
        self.0.join("ledger.json")
    }

    pub(crate) fn lines(&self) -> PathBuf {
        self.0.join("lines")
    }

    pub(crate) fn line_sums(&self) -> PathBuf {
        self.0.join("line-sums.json")
    }

    pub(crate) fn lock(&self, name: &str) -> PathBuf {
        self.0.join(format!("{name}.lock"))
    }

    pub(crate) fn problems(&self) -> PathBuf {
        self.0.join("problems")
    }

    pub(crate) fn queue(&self) -> PathBuf {
        self.0.join("queue")
    }

    pub(crate) fn live_sessions(&self) -> PathBuf {
        self.0.join("live")
    }

    pub(crate) fn live_session(&self, session: &SessionKey) -> PathBuf {
        self.live_sessions().join(file_name(session.to_string().as_bytes()))
    }

    pub(crate) fn progress(&self, session: &SessionKey) -> PathBuf {
        self.0.join("sessions").join(file_name(session.to_string().as_bytes()))
    }

    /// Has an empty file for each live session that is in a turn, under the same name.
    pub(crate) fn running(&self) -> PathBuf {
        self.0.join("running")
    }

    pub(crate) fn reservations(&self) -> PathBuf {
        self.0.join("reservations")
    }

    /// Has a file for each slot that awaits its summary.
    pub(crate) fn summaries(&self) -> PathBuf {
        self.0.join("summaries")
    }
}

/// Where a file goes if it is damaged.
pub(crate) fn set_aside_as(path: &Path) -> PathBuf {
    path.with_extension("damaged")
}

/// Names a document after a key that came from outside, and so may not be safe as a name.
pub(crate) fn file_name(key: &[u8]) -> String {
    format!("{:.24}.json", ObjectFormat::Sha256.hash(Kind::Blob, key))
}

/// Lists the documents in one of the state's folders, without files that are still being written.
pub(crate) fn documents_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = backtrail_fs::list_dir(folder)?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "json"));
    Ok(paths)
}
