//! The hooks of an agent that reads them from a folder in the project and from one of the user's.
//!
//! A clone's hooks go in each of its work trees. If git tracks that file, they go in the user's
//! settings, marked so that they act in this clone alone.

use std::path::{Path, PathBuf};

use backtrail_fs::Environment;
use backtrail_git::Repository;

use super::local_file::LocalFile;
use super::settings_file::{Settings, SettingsFile, read_settings};
use super::table::{Listing, Table};
use super::user_files::UserFiles;
use super::{Launch, ONLY_FLAG, USER_HOOK_FLAG, clone_mark, path_mark, plugin};
use crate::{Error, Inspection, Installer, Note, Result, Site};

/// What the hooks are written as.
#[derive(Clone, Copy)]
pub(crate) enum Form {
    Table(&'static Table),
    /// A script that calls `send`.
    Plugin(&'static str),
}

/// Where an agent looks for hooks.
pub(crate) struct Setup {
    pub(crate) agent: &'static str,
    /// The agent's program.
    pub(crate) program: &'static str,
    /// Its folder in a project.
    pub(crate) project_folder: &'static str,
    pub(crate) user_folder: fn(&Environment) -> Result<PathBuf>,
    /// The files in either folder. The first that exists is used, or else the last.
    pub(crate) files: &'static [&'static str],
    pub(crate) form: Form,
}

/// The hooks at one site, as they are.
pub(crate) struct Installed {
    pub(crate) inspection: Inspection,
    /// The content of their file, unless it is a script.
    pub(crate) settings: Settings,
    /// Whether that file is the project's.
    pub(crate) is_in_project: bool,
    args: Vec<String>,
}

impl Installed {
    /// Runs `look` with the entries of `table`.
    pub(crate) fn with<T>(&self, table: &'static Table, look: impl FnOnce(&Listing) -> T) -> T {
        let args: Vec<_> = self.args.iter().map(String::as_str).collect();
        look(&Listing { table, args: &args, launch: None })
    }
}

/// An agent with a [`Setup`].
pub(crate) trait Hooked {
    const SETUP: Setup;

    /// Says what else could keep hooks that are installed from running.
    fn obstacles(&self, _site: Site, _installed: &Installed) -> Vec<Note> {
        Vec::new()
    }
}

impl<T: Hooked> Installer for T {
    fn detect(&self, site: Site) -> bool {
        T::SETUP.detect(site)
    }

    fn install(&self, site: Site, state_dir: &Path, launch: Launch) -> Result<Vec<PathBuf>> {
        T::SETUP.install(site, state_dir, launch)
    }

    fn uninstall(&self, site: Site, state_dir: &Path) -> Result<bool> {
        T::SETUP.uninstall(site, state_dir)
    }

    fn inspect(&self, site: Site) -> Result<Inspection> {
        let mut installed = T::SETUP.inspect(site)?;
        if installed.inspection.command.is_some() {
            installed.inspection.notes.extend(self.obstacles(site, &installed));
        }
        Ok(installed.inspection)
    }
}

impl Setup {
    fn detect(&self, site: Site) -> bool {
        // That folder is GitHub's, whatever agent is used.
        let in_project = site.work_tree().filter(|_| self.project_folder != ".github");
        (self.user_folder)(site.env()).is_ok_and(|dir| dir.is_dir())
            || in_project.is_some_and(|tree| tree.join(self.project_folder).is_dir())
            || site.env().find_program(self.program).is_some()
    }

    fn install(&self, site: Site, state: &Path, launch: Launch) -> Result<Vec<PathBuf>> {
        let Site::Clone(repository) = site else {
            return self.add_for_user(site.env(), state, &[self.agent, USER_HOOK_FLAG], launch);
        };
        let (mark, args) = (clone_mark(repository), [self.agent]);
        let only = [self.agent, ONLY_FLAG, &mark];
        let Some(files) = self.untracked_files(repository)? else {
            self.remove_from_project(repository, state)?;
            return self.add_for_user(site.env(), state, &only, launch);
        };
        for file in &files {
            match self.form {
                Form::Table(table) => self
                    .settings_file(repository, file, state)
                    .install(&Listing { table, args: &args, launch: Some(launch) }, || file.hide()),
                Form::Plugin(script) => {
                    plugin::install(&file.path(), script, &launch(&args), || file.hide())
                }
            }?;
        }
        self.remove_for_user(site.env(), state, &only)?;
        Ok(files.iter().map(LocalFile::path).collect())
    }

    fn uninstall(&self, site: Site, state: &Path) -> Result<bool> {
        let Site::Clone(repository) = site else {
            return self.remove_for_user(site.env(), state, &[self.agent, USER_HOOK_FLAG]);
        };
        let only = [self.agent, ONLY_FLAG, &clone_mark(repository)];
        let found = self.remove_for_user(site.env(), state, &only);
        Ok(self.remove_from_project(repository, state)? | found?)
    }

    fn inspect(&self, site: Site) -> Result<Installed> {
        let (mut local, mut args) = (None, vec![self.agent.to_owned()]);
        match site {
            Site::Clone(repository) => match self.untracked_files(repository)? {
                Some(files) => local = files.into_iter().next(),
                None => args.extend([ONLY_FLAG.into(), clone_mark(repository)]),
            },
            Site::User { .. } => args.push(USER_HOOK_FLAG.into()),
        }
        let words: Vec<_> = args.iter().map(String::as_str).collect();
        let settings_file = match &local {
            Some(file) => file.path(),
            None => self.user_file(site.env(), &words)?,
        };
        let (mut notes, mut settings) = (Vec::new(), Settings::new());
        let mut unreadable = |error| notes.push(Note::unreadable(&settings_file, &error, true));
        let (command, missing) = match self.form {
            Form::Table(table) => {
                settings =
                    read_settings(&settings_file).map_err(&mut unreadable).unwrap_or_default();
                Listing { table, args: &words, launch: None }.state(&settings)
            }
            Form::Plugin(_) => match plugin::command(&settings_file).map_err(&mut unreadable) {
                Ok(Some(command)) => (Some(command), Vec::new()),
                _ => (None, vec!["all events"]),
            },
        };
        if let Some(file) = local.as_ref().filter(|_| command.is_some()) {
            notes.extend(file.exposure()?);
        }
        let inspection = Inspection { settings_file, command, missing, notes };
        Ok(Installed { inspection, settings, is_in_project: local.is_some(), args })
    }

    fn file_in(&self, folder: &Path) -> &'static str {
        let existing = self.files.iter().find(|name| folder.join(name).exists());
        existing.or(self.files.last()).expect("an agent has a file for hooks")
    }

    fn user_file(&self, env: &Environment, args: &[&str]) -> Result<PathBuf> {
        let folder = (self.user_folder)(env)?;
        let name = self.file_in(&folder);
        Ok(folder.join(match (self.form, args) {
            (Form::Plugin(_), [_, ONLY_FLAG, mark]) => name.replace('.', &format!("-{mark}.")),
            _ => name.to_owned(),
        }))
    }

    fn add_for_user(
        &self,
        env: &Environment,
        state_dir: &Path,
        args: &[&str],
        launch: Launch,
    ) -> Result<Vec<PathBuf>> {
        let path = self.user_file(env, args)?;
        match self.form {
            Form::Table(table) => UserFiles { agent: self.agent, state_dir }
                .install(&path, &Listing { table, args, launch: Some(launch) })?,
            Form::Plugin(script) => plugin::install(&path, script, &launch(args), || Ok(()))?,
        }
        Ok(vec![path])
    }

    fn remove_for_user(&self, env: &Environment, state_dir: &Path, args: &[&str]) -> Result<bool> {
        let path = self.user_file(env, args).ok();
        match self.form {
            Form::Table(table) => UserFiles { agent: self.agent, state_dir }
                .uninstall(path, &Listing { table, args, launch: None }),
            Form::Plugin(_) => path.map_or(Ok(false), |path| plugin::uninstall(&path)),
        }
    }

    /// The file in each work tree, this one's first, unless git tracks any of them.
    fn untracked_files<'r>(
        &self,
        repository: &'r Repository,
    ) -> Result<Option<Vec<LocalFile<'r>>>> {
        let file = |tree: PathBuf| {
            let name = self.file_in(&tree.join(self.project_folder));
            LocalFile::new(repository, &tree, &format!("{}/{name}", self.project_folder))
        };
        let files: Vec<_> = LocalFile::work_trees(repository)?.into_iter().map(file).collect();
        match files.iter().try_for_each(LocalFile::ensure_untracked) {
            Err(Error::SettingsTracked { .. }) => Ok(None),
            checked => checked.map(|()| Some(files)),
        }
    }

    fn remove_from_project(&self, repository: &Repository, state: &Path) -> Result<bool> {
        let mut found = false;
        for tree in LocalFile::work_trees(repository)? {
            for name in self.files {
                let name = format!("{}/{name}", self.project_folder);
                let file = LocalFile::new(repository, &tree, &name);
                found |= match self.form {
                    // What a teammate has committed is not ours to change.
                    _ if file.path().exists() && file.ensure_untracked().is_err() => false,
                    Form::Table(table) => (self.settings_file(repository, &file, state))
                        .uninstall(&Listing { table, args: &[self.agent], launch: None })?,
                    Form::Plugin(_) => plugin::uninstall(&file.path())?,
                };
                file.unhide()?;
            }
        }
        Ok(found)
    }

    fn settings_file(
        &self,
        repository: &Repository,
        file: &LocalFile,
        state: &Path,
    ) -> SettingsFile {
        // The main work tree's name is relative, so that it survives moving the clone.
        let (path, top) = (file.path(), repository.common_dir().parent().unwrap_or(state));
        let mark = path_mark(path.strip_prefix(top).unwrap_or(&path));
        SettingsFile::new(&path, state.join(format!("{}-settings-{mark}.json", self.agent)))
    }
}
