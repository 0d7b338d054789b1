//! Questions about commits and paths that only git can answer.

use std::collections::BTreeSet;

use bstr::{BString, ByteSlice as _};

use crate::{Error, ObjectId, Repository, Result};

impl Repository {
    /// Whether `commit` is one of `tips` or in their history. One that is gone is in nobody's.
    pub fn reaches(&self, tips: &[ObjectId], commit: ObjectId) -> Result<bool> {
        for tip in tips {
            let ids = [commit, *tip].map(|id| id.to_string());
            match self.git().args(["merge-base", "--is-ancestor"]).args(ids).run_optional() {
                Ok(Some(_)) => return Ok(true),
                Ok(None) | Err(Error::Failed { code: Some(128), .. }) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(false)
    }

    /// Lists the commits that descend from `commit` and lead to one of `tips`.
    pub fn descendants(&self, commit: ObjectId, tips: &[ObjectId]) -> Result<Vec<ObjectId>> {
        let tips: String = tips.iter().map(|tip| format!("{tip}\n")).collect();
        let git = self.git().args(["rev-list", "--ignore-missing", "--ancestry-path", "--stdin"]);
        let listing = git.arg(format!("^{commit}")).run_with_input(tips.as_bytes())?;
        listing.lines().map(ObjectId::from_hex).collect()
    }

    /// Lists the newest commits up to a time, of every ref but the stash and of some more `tips`.
    ///
    /// Merges are left out.
    pub fn recent_commits(
        &self,
        tips: &[ObjectId],
        until: i64,
        most: usize,
    ) -> Result<Vec<ObjectId>> {
        let limits = [format!("--min-age={until}"), format!("--max-count={most}")];
        let git = self.git().args(["rev-list", "--ignore-missing", "--no-merges"]).args(limits);
        let git = git.args(["--exclude=refs/stash", "--all"]);
        let listing = git.args(tips.iter().map(ToString::to_string)).arg("--").run()?;
        listing.lines().map(ObjectId::from_hex).collect()
    }

    /// Picks the paths whose content git changes on the way in, beyond the ends of lines.
    pub fn filtered<'a>(
        &self,
        paths: impl Iterator<Item = &'a BString>,
    ) -> Result<BTreeSet<BString>> {
        let input: Vec<_> = paths.flat_map(|path| path.iter().copied().chain([0])).collect();
        if input.is_empty() {
            return Ok(BTreeSet::new());
        }
        let args = ["check-attr", "-z", "--stdin", "filter", "ident", "working-tree-encoding"];
        let listing = self.git().args(args).run_with_input(&input)?;
        let fields: Vec<_> = listing.split_str("\0").collect();
        let is_set = |entry: &&[&[u8]]| !matches!(entry[2], b"unspecified" | b"unset");
        Ok(fields.chunks_exact(3).filter(is_set).map(|entry| entry[0].into()).collect())
    }
}
