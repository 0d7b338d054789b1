use std::collections::HashSet;

use crate::config::Config;
use crate::folder::Folder;
use crate::papers::{Genre, Papers};
use crate::{Error, Result};

/// A directory with its configuration.
pub(crate) struct Shelf {
    pub(crate) folder: Folder,
    pub(crate) config: Config,
}

impl Shelf {
    pub(crate) fn papers(&self, genre: &'static Genre, name: impl Into<String>) -> Papers<'_> {
        Papers { folder: &self.folder, languages: &self.config.languages, genre, name: name.into() }
    }

    /// Refuses a file in a subfolder that is not `expected`, since nothing would check it.
    pub(crate) fn forbid_strays(
        &self,
        subfolder: &str,
        expected: impl IntoIterator<Item = String>,
        reason: &str,
    ) -> Result<()> {
        let expected: HashSet<_> = expected.into_iter().collect();
        let names =
            self.folder.list(subfolder)?.into_iter().filter(|name| !name.starts_with("README"));
        match names.map(|name| format!("{subfolder}/{name}")).find(|file| !expected.contains(file))
        {
            Some(stray) => Err(Error::in_file(stray, reason)),
            None => Ok(()),
        }
    }

    /// The numbers of the files in a subfolder that are called `v`, a number and `suffix`.
    pub(crate) fn versions_in(&self, subfolder: &str, suffix: &str) -> Result<Vec<u64>> {
        let number = |name: &String| {
            let digits = name.strip_prefix('v')?.strip_suffix(suffix)?;
            digits.parse().ok().filter(|number: &u64| number.to_string() == digits)
        };
        let mut versions: Vec<_> = self.folder.list(subfolder)?.iter().filter_map(number).collect();
        versions.sort_unstable();
        Ok(versions)
    }
}
