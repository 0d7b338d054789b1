//! The user's settings files that have been given an agent's hooks.
//!
//! A variable chooses the agent's folder, so a user may have several. The hooks
//! must come out of them all, whatever that variable says by then.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use backtrail_fs::{Document, ensure_private_dir, load_document, remove_file, save_document};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::path_mark;
use super::settings_file::{Entries, SettingsFile};
use crate::Result;

#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub(crate) struct List {
    files: BTreeSet<PathBuf>,
}

impl Document for List {
    const FORMAT: u32 = 1;
}

pub(crate) struct UserFiles<'a> {
    pub(crate) agent: &'static str,
    pub(crate) state_dir: &'a Path,
}

impl UserFiles<'_> {
    pub(crate) fn install(&self, path: &Path, entries: &impl Entries) -> Result<()> {
        self.file(path).install(entries, || {
            let mut list = self.list()?;
            list.files.insert(path.to_owned());
            ensure_private_dir(self.state_dir)?;
            Ok(save_document(&self.list_path(), &list)?)
        })
    }

    /// Removes the entries from every listed file and from `present`, and says whether there were any.
    pub(crate) fn uninstall(
        &self,
        present: Option<PathBuf>,
        entries: &impl Entries,
    ) -> Result<bool> {
        let mut files = self.list()?.files;
        files.extend(present);
        // Several names may lead to one file, and only the first to be used has its original bytes.
        let mut files: Vec<_> = files.iter().map(|path| self.file(path)).collect();
        files.sort_by_key(|file| !file.has_backup());
        let results: Vec<_> = files.iter().map(|file| file.uninstall(entries)).collect();
        let found = results.into_iter().collect::<Result<Vec<_>>>()?.contains(&true);
        remove_file(&self.list_path())?;
        Ok(found)
    }

    fn file(&self, path: &Path) -> SettingsFile {
        let name = path_mark(path);
        let backup = self.state_dir.join(format!("{}-settings-{name}.json", self.agent));
        SettingsFile::new(path, backup)
    }

    /// A damaged list must not keep the hooks in the file that is in use.
    fn list(&self) -> Result<List> {
        match load_document(&self.list_path()) {
            Err(backtrail_fs::Error::Malformed { .. }) => Ok(List::default()),
            list => Ok(list?.unwrap_or_default()),
        }
    }

    fn list_path(&self) -> PathBuf {
        self.state_dir.join(format!("{}-files.json", self.agent))
    }
}
