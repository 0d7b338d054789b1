//! Installing.

use std::fs;
use std::path::Path;

use backtrail_fs::{Context as _, exists, is_executable, remove_leftovers};
use backtrail_git::{ExcludeEntry, Repository};

use crate::folder::{self, Scope, holds_no_hooks, is_tracked};
use crate::inspect::binary_called;
use crate::manager::{husky_script, pre_commit_script};
use crate::mirror::Mirror;
use crate::script::Script;
use crate::state::{Record, State};
use crate::{Error, Hook, Inspection, Launcher, Manager, Result, inspect, lefthook};

/// What [`install`] may do.
#[derive(Clone, Debug)]
pub struct Options {
    /// The hooks to install, besides those that already are.
    pub hooks: Vec<Hook>,
    /// Allows changes to a hooks folder outside the repository. It is remembered for that folder.
    pub shared_folder: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { hooks: Hook::DEFAULT.to_vec(), shared_folder: false }
    }
}

/// Makes git start Backtrail in this work tree, or mends an installation, and reports the result.
///
/// `state_dir` must be inside the common git directory. A hook that cannot be
/// installed is no error: the report says why. A second run changes nothing,
/// and after an interruption either this or [`uninstall`](crate::uninstall)
/// finishes the work.
pub fn install(
    repository: &Repository,
    state_dir: &Path,
    launcher: &Launcher,
    options: &Options,
) -> Result<Inspection> {
    let state = State::new(repository, state_dir)?;
    let folder = repository.git_path("hooks")?;
    let scope = Scope::of(repository, &folder)?;
    let _lock = state.lock()?;
    let record = state.load()?.unwrap_or_default();
    let usable = !holds_no_hooks(&folder);
    let allowed = options.shared_folder || record.folders.contains(&state.shorten(&folder));
    if usable && scope == Scope::Shared && !allowed {
        return Err(Error::SharedFolder { folder });
    }

    let mut installer =
        Installer { repository, state: &state, launcher, folder: &folder, scope, record };
    installer.note(|record| record.hooks.extend(&options.hooks))?;
    if usable {
        installer.run()?;
    }
    inspect(repository, state_dir)
}

struct Installer<'a> {
    repository: &'a Repository,
    state: &'a State,
    launcher: &'a Launcher,
    folder: &'a Path,
    scope: Scope,
    record: Record,
}

impl Installer<'_> {
    fn run(&mut self) -> Result<()> {
        let (state, folder) = (self.state, self.folder);
        let missing = folder.ancestors().take_while(|dir| !exists(dir));
        self.note(|record| {
            record.folders.insert(state.shorten(folder));
            record.created_dirs.extend(missing.map(|dir| state.shorten(dir)));
        })?;
        fs::create_dir_all(folder).context("create", folder)?;
        if self.scope == Scope::Shared {
            folder::join(folder, state)?;
        } else {
            remove_leftovers(folder)?;
        }

        let hooks: Vec<_> = self.record.hooks.iter().copied().collect();
        for &hook in &hooks {
            state.write_launcher(hook, self.launcher)?;
        }
        let registered = self.register_with_lefthook(&hooks)?;
        hooks.iter().try_for_each(|&hook| self.install(hook, registered.contains(&hook)))
    }

    /// Leaves exactly one call on the way from git's script, as far down as it is safe.
    fn install(&mut self, hook: Hook, is_in_lefthook: bool) -> Result<()> {
        // lefthook moves a script that it does not know here, and fails if the name is taken.
        self.detach(&Script::read(self.folder.join(format!("{hook}.old")))?)?;

        let entry = Script::read(self.folder.join(hook.name()))?;
        let manager = Manager::of(&entry).filter(|_| is_executable(entry.path()));
        let is_in_husky = self.register_with_husky(hook)?;
        let is_delegated = match (manager, pre_commit_script(&entry, hook)) {
            (Some(Manager::Husky), _) => is_in_husky,
            (Some(Manager::Lefthook), _) => is_in_lefthook,
            (Some(Manager::PreCommit), Some(legacy)) => {
                self.attach(&Script::read(legacy)?, hook)?;
                true
            }
            _ => false,
        };
        if is_delegated { self.detach(&entry) } else { self.attach(&entry, hook) }
    }

    /// Uses the script that husky runs, unless the project has its own, and says if it calls us.
    fn register_with_husky(&mut self, hook: Hook) -> Result<bool> {
        let Some(path) = husky_script(self.folder, hook) else { return Ok(false) };
        let script = Script::read(path.clone())?;
        if script.is_vacant() {
            self.attach(&script, hook)?;
        } else {
            // The user will want to commit it.
            self.detach(&script)?;
            self.set_excluded(&path, false)?;
        }
        Ok(binary_called(&Script::read(path)?, self.state, hook)?.is_some())
    }

    /// Returns the hooks for which lefthook will call us.
    fn register_with_lefthook(&mut self, hooks: &[Hook]) -> Result<Vec<Hook>> {
        let work_tree = self.repository.work_tree();
        let config = lefthook::local_config(work_tree);
        if !lefthook::is_configured(work_tree)
            || husky_script(self.folder, Hook::CommitMsg).is_some()
            || is_tracked(self.repository, &config)?
        {
            return Ok(Vec::new());
        }
        // Registering a hook that lefthook does not use would start lefthook, with its banner,
        // once more in every commit, and would make it evict a script of the user's own.
        let mut used = Vec::new();
        for &hook in hooks {
            let entry = Script::read(self.folder.join(hook.name()))?;
            if Manager::of(&entry) == Some(Manager::Lefthook)
                || lefthook::mentions(work_tree, hook)?
            {
                used.push(hook);
            }
        }
        if used.is_empty() {
            lefthook::unregister(work_tree)?;
            return Ok(used);
        }
        let recorded = self.state.shorten(work_tree);
        self.note(|record| record.lefthook_trees.extend([recorded]))?;
        if !exists(&config) || lefthook::is_ours(&config)? {
            self.set_pattern(pattern(work_tree, &config)?, true)?;
        }
        let registered = lefthook::register(work_tree, self.state, self.launcher, &used)?;
        Ok(if registered { used } else { Vec::new() })
    }

    fn attach(&mut self, script: &Script, hook: Hook) -> Result<()> {
        let added_by_hand = !script.has_block()
            && is_executable(script.path())
            && binary_called(script, self.state, hook)?.is_some();
        if added_by_hand || script.refusal(self.repository)?.is_some() {
            return Ok(());
        }
        if script.must_move() || script.needs_mirror() {
            self.set_excluded(Mirror::of(self.folder).path(), true)?;
        }
        let is_ours = script.is_vacant() || script.must_move() || script.is_ours();
        self.set_excluded(script.path(), is_ours)?;
        let call = match self.scope {
            Scope::Private => self.launcher.git_command(hook),
            _ => self.state.portable_call(hook),
        };
        script.attach(hook, &call)
    }

    fn detach(&self, script: &Script) -> Result<()> {
        if script.has_block() && !is_tracked(self.repository, script.path())? {
            script.detach()?;
        }
        Ok(())
    }

    /// Hides a file of ours from `git status`, or shows one that has become the user's.
    fn set_excluded(&mut self, path: &Path, excluded: bool) -> Result<()> {
        match &self.scope {
            Scope::WorkTree(top) => self.set_pattern(pattern(top, path)?, excluded),
            _ => Ok(()),
        }
    }

    fn set_pattern(&mut self, pattern: String, present: bool) -> Result<()> {
        let entry = ExcludeEntry::new(self.repository, &pattern);
        if !present {
            return Ok(entry.remove()?);
        }
        self.note(|record| record.excludes.extend([pattern]))?;
        Ok(entry.add()?)
    }

    /// Saves an intention before it is carried out.
    fn note(&mut self, change: impl FnOnce(&mut Record)) -> Result<()> {
        let before = self.record.clone();
        change(&mut self.record);
        if self.record == before { Ok(()) } else { self.state.save(&self.record) }
    }
}

/// The ignore pattern that matches one path of a work tree.
fn pattern(work_tree: &Path, path: &Path) -> Result<String> {
    let relative = path.strip_prefix(work_tree).ok().and_then(Path::to_str);
    let relative = relative.ok_or_else(|| Error::UnusablePath { path: path.into() })?;
    let mut pattern = String::from("/");
    for character in relative.chars() {
        match character {
            '\\' | '*' | '?' | '[' => pattern.extend(['\\', character]),
            '\n' => pattern.push('?'),
            _ => pattern.push(character),
        }
    }
    Ok(pattern)
}
