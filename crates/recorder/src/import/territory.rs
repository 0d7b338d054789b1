//! Which folders are this clone's.

use std::path::{Path, PathBuf};

use backtrail_agents::Identity;
use backtrail_fs::resolve_links;
use backtrail_git::Repository;

use crate::Result;

/// The tops of a clone's work trees, and of the folders that the user says it has had.
pub(super) struct Territory {
    tops: Vec<PathBuf>,
    /// How many of them git knows of. Those come first.
    work_trees: usize,
}

/// Whose a session is, by the folder in which it ran.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Owner<'a> {
    /// It ran at or below this top.
    Us(&'a Path),
    Other,
    /// Its folder is gone.
    Vanished,
    /// It names no folder.
    Unknown,
}

impl Territory {
    pub(super) fn of(repo: &Repository, also_in: &[PathBuf]) -> Result<Self> {
        // With its git directory kept apart, the main work tree is not in git's list.
        let mut tops = [vec![repo.work_tree().to_owned()], repo.work_trees()?].concat();
        tops.retain(|top| top != repo.common_dir());
        tops.sort();
        tops.dedup();
        let work_trees = tops.len();
        tops.extend_from_slice(also_in);
        Ok(Self { tops: tops.iter().map(|top| resolve_links(top)).collect(), work_trees })
    }

    pub(super) fn tops(&self) -> &[PathBuf] {
        &self.tops
    }

    /// The work trees that git knows of, which may be gone.
    pub(super) fn work_trees(&self) -> &[PathBuf] {
        &self.tops[..self.work_trees]
    }

    /// A session belongs to the clone in which it began, as for the hooks.
    ///
    /// If that is gone and it went on here, then this is where its project has moved to.
    pub(super) fn owner(&self, session: &Identity) -> Owner<'_> {
        let [first, last] = [&session.first_dir, &session.last_dir]
            .map(|dir| dir.as_deref().map_or(Owner::Unknown, |dir| self.owner_of(dir)));
        match (first, last) {
            (Owner::Us(_) | Owner::Vanished, Owner::Us(_)) => last,
            _ => first,
        }
    }

    fn owner_of(&self, dir: &Path) -> Owner<'_> {
        if !dir.is_absolute() {
            return Owner::Other;
        }
        let dir = resolve_links(dir);
        for above in dir.ancestors() {
            if let Some(top) = self.tops.iter().find(|top| *top == above) {
                return Owner::Us(top);
            }
            if above.join(".git").exists() {
                // A repository at the home folder holds every vanished project too.
                let holds_us = self.tops.iter().any(|top| top.starts_with(above));
                return if holds_us && !dir.exists() { Owner::Vanished } else { Owner::Other };
            }
        }
        if dir.exists() { Owner::Other } else { Owner::Vanished }
    }

    /// Whether a vanished folder's name suggests a work tree of this project.
    pub(super) fn resembles(&self, dir: &Path) -> bool {
        let dir = dir.to_string_lossy();
        let mut names = self.tops.iter().filter_map(|top| top.file_name());
        names.any(|name| dir.contains(&*name.to_string_lossy()))
    }
}
