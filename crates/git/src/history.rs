//! Questions about commits and paths that only git can answer.

use std::collections::{BTreeMap, BTreeSet};

use bstr::{BString, ByteSlice as _};

use crate::{Error, Git, ObjectId, Repository, Result};

pub(crate) fn refs(git: Git, patterns: &[&str]) -> Result<BTreeMap<String, ObjectId>> {
    let listing = git.args(["for-each-ref", "--format=%(objectname) %(refname)"]).args(patterns);
    parse_refs(&listing.run()?)
}

/// Reads lines with an id, then a space or a tab, then a name.
pub(crate) fn parse_refs(listing: &[u8]) -> Result<BTreeMap<String, ObjectId>> {
    let pairs = listing.lines().filter_map(|line| line.split_at_checked(line.find_byteset(" \t")?));
    pairs.map(|(id, name)| Ok((name[1..].to_str_lossy().into(), ObjectId::from_hex(id)?))).collect()
}

pub(crate) fn up_to(git: Git, tip: ObjectId) -> Result<Vec<ObjectId>> {
    let listing = git.args(["rev-list", "--topo-order", "--reverse", &tip.to_string()]).run()?;
    listing.lines().map(ObjectId::from_hex).collect()
}

impl Repository {
    /// Lists the refs that match one of `patterns` or lie below one, by full name.
    pub fn refs(&self, patterns: &[&str]) -> Result<BTreeMap<String, ObjectId>> {
        if self.surely_lacks_refs(patterns) {
            return Ok(BTreeMap::new());
        }
        refs(self.git(), patterns)
    }

    /// Lists the commits up to `tip`, parents first.
    pub fn history(&self, tip: ObjectId) -> Result<Vec<ObjectId>> {
        up_to(self.git(), tip)
    }

    /// Lists the commits that `tips` lead to and `seen` do not. A tip that is gone counts as none.
    ///
    /// Those whose messages hold `text`, in either case, come with them.
    pub fn commits_between(
        &self,
        seen: &BTreeSet<ObjectId>,
        tips: &BTreeSet<ObjectId>,
        text: &str,
    ) -> Result<BTreeMap<ObjectId, BString>> {
        let range = tips.iter().map(|tip| format!("{tip}\n"));
        let range: String = range.chain(seen.iter().map(|tip| format!("^{tip}\n"))).collect();
        let list = |args: &[&str]| {
            let git = self.git().args(["rev-list", "--ignore-missing"]).args(args);
            git.arg("--stdin").run_with_input(range.as_bytes())
        };
        let mut commits = BTreeMap::new();
        for id in list(&[])?.lines() {
            commits.insert(ObjectId::from_hex(id)?, BString::default());
        }
        if !commits.is_empty() {
            let (grep, format) = (format!("--grep={text}"), "--format=%x00%H%n%B");
            let listing = list(&["--no-commit-header", "-F", "-i", &grep, format])?;
            for (id, message) in listing.split_str("\0").filter_map(|one| one.split_once_str("\n"))
            {
                commits.insert(ObjectId::from_hex(id)?, message.into());
            }
        }
        Ok(commits)
    }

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

    /// Whether `HEAD` has an ancestor in common with any of `tips`. If git cannot tell, it may.
    pub fn shares_history(&self, tips: &BTreeSet<ObjectId>) -> Result<bool> {
        // Any few will do, and a command line has a limit.
        let ids = tips.iter().take(500).map(ToString::to_string);
        let query = self.git().args(["merge-base", "HEAD"]).args(ids);
        match (!tips.is_empty()).then(|| query.run_optional()).transpose() {
            Err(Error::Failed { .. }) => Ok(true),
            base => Ok(base?.flatten().is_some()),
        }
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
        // Entire's refs hold no code, and have many commits.
        let git = git.args(["--exclude=refs/stash", "--exclude=*/entire/checkpoints/*", "--all"]);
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
