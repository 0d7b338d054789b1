//! Keeps a personal file in the work tree out of git's sight.

use std::path::{Path, PathBuf};

use backtrail_git::{ExcludeEntry, Git, Repository};

use super::settings_file::follow_links;
use crate::{Error, Note, Result, Weight};

/// A file in one of a repository's work trees that must never be committed.
pub(crate) struct LocalFile<'a> {
    repository: &'a Repository,
    work_tree: PathBuf,
    /// Its path within the work tree, then where that leads if it is a link to another there.
    names: Vec<String>,
}

impl<'a> LocalFile<'a> {
    pub(crate) fn new(repository: &'a Repository, work_tree: &Path, name: &str) -> Self {
        let target = follow_links(&work_tree.join(name));
        let target = target.strip_prefix(work_tree).ok().and_then(Path::to_str);
        let names = [Some(name), target.filter(|target| *target != name)];
        let names = names.into_iter().flatten().map(str::to_owned).collect();
        Self { repository, work_tree: work_tree.to_owned(), names }
    }

    /// The work trees that exist, the repository's own first.
    pub(crate) fn work_trees(repository: &Repository) -> Result<Vec<PathBuf>> {
        let (own, mut others) = (repository.work_tree(), repository.work_trees()?);
        others.retain(|tree| tree != own && tree.join(".git").exists());
        Ok([vec![own.to_owned()], others].concat())
    }

    pub(crate) fn work_tree(&self) -> &Path {
        &self.work_tree
    }

    pub(crate) fn path(&self) -> PathBuf {
        self.work_tree.join(&self.names[0])
    }

    /// Fails if git tracks the file, since no exclude rule hides a change to it then.
    pub(crate) fn ensure_untracked(&self) -> Result<()> {
        match self.first_listed(&["--cached"])? {
            Some(path) => Err(Error::SettingsTracked { path }),
            None => Ok(()),
        }
    }

    /// Says so if `git status` shows it as untracked.
    pub(crate) fn exposure(&self) -> Result<Option<Note>> {
        Ok(self.first_listed(&["--others", "--exclude-standard"])?.map(|_| Note {
            weight: Weight::Information,
            message: format!("git does not ignore {}", self.path().display()),
            fix: "Add it to .gitignore, so that your hooks are not committed.".into(),
        }))
    }

    pub(crate) fn hide(&self) -> Result<()> {
        Ok(self.entries().try_for_each(|entry| entry.add())?)
    }

    pub(crate) fn unhide(&self) -> Result<()> {
        Ok(self.entries().try_for_each(|entry| entry.remove())?)
    }

    fn entries(&self) -> impl Iterator<Item = ExcludeEntry> {
        self.names.iter().map(|name| ExcludeEntry::new(self.repository, &pattern(name)))
    }

    fn first_listed(&self, flags: &[&str]) -> Result<Option<PathBuf>> {
        for name in &self.names {
            let git = Git::new(self.repository.env(), &self.work_tree);
            let list = git.arg("ls-files").args(flags).arg(format!(":(literal){name}"));
            if !list.run()?.is_empty() {
                return Ok(Some(self.work_tree.join(name)));
            }
        }
        Ok(None)
    }
}

/// The `.gitignore` pattern for exactly this path.
fn pattern(name: &str) -> String {
    let mut pattern = String::from("/");
    for c in name.chars() {
        match c {
            '\\' | '*' | '?' | '[' | ' ' => pattern.extend(['\\', c]),
            '\n' | '\r' => pattern.push('?'),
            _ => pattern.push(c),
        }
    }
    pattern
}

/// The work tree that holds the git directory, where agents look for the main one.
pub(crate) fn usual_main_work_tree(repository: &Repository) -> Option<&Path> {
    let common_dir = repository.common_dir();
    let main = common_dir.parent().filter(|_| common_dir.ends_with(".git"))?;
    (repository.git_dir() != common_dir || repository.work_tree() == main).then_some(main)
}
