//! Finding out what git will really run.

use std::path::{Path, PathBuf};

use backtrail_fs::is_executable;
use backtrail_git::Repository;
use bstr::ByteSlice as _;

use crate::folder::{Scope, holds_no_hooks};
use crate::launcher::PROGRAM;
use crate::manager::{husky_script, pre_commit_script};
use crate::script::{Refusal, Script};
use crate::state::{Record, State};
use crate::{Hook, Launcher, Manager, Result, lefthook};

/// What git will run in one work tree.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Inspection {
    /// Where git looks for hooks.
    pub folder: PathBuf,
    /// The installed hooks, or the default ones if none is installed.
    pub hooks: Vec<HookStatus>,
}

impl Inspection {
    /// The hooks that will not start Backtrail, and why.
    pub fn obstacles(&self) -> impl Iterator<Item = (Hook, &Obstacle)> {
        self.hooks.iter().filter_map(|status| Some((status.hook, status.route.as_ref().err()?)))
    }
}

/// Whether one hook will start Backtrail.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HookStatus {
    /// The hook.
    pub hook: Hook,
    /// How it will, or why it will not.
    pub route: std::result::Result<Route, Obstacle>,
}

/// How a hook reaches Backtrail.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Route {
    /// The manager whose script git runs.
    pub manager: Option<Manager>,
    /// The binary that will run: the installed one, or else the one on `PATH`.
    pub binary: PathBuf,
    /// Whether the call is in a script that the manager will overwrite.
    pub fragile: bool,
}

/// Why a hook will not start Backtrail.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each message describes its variant")]
pub enum Obstacle {
    #[error("it is not installed")]
    NotInstalled,
    #[error("{} does not call Backtrail{}", path.display(), generated_by(*by))]
    Evicted { path: PathBuf, by: Option<Manager> },
    #[error("git runs hooks from {}, which other repositories may use too", folder.display())]
    SharedFolder { folder: PathBuf },
    #[error("{} is tracked, and Backtrail changes no tracked file", path.display())]
    Tracked { path: PathBuf, line: String },
    #[error("{} cannot be moved, because other hooks are links to it", path.display())]
    LinkedTo { path: PathBuf, line: String },
    #[error("{} is not executable", path.display())]
    NotExecutable { path: PathBuf },
    #[error("core.hooksPath is {}, which turns all hooks off", path.display())]
    HooksOff { path: PathBuf },
    #[error("{variable}=0 turns the hook manager off")]
    ManagerOff { variable: &'static str },
    #[error("{} is gone, and no backtrail is on PATH", binary.display())]
    BinaryMissing { binary: PathBuf },
}

impl Obstacle {
    /// Whether [`install`](crate::install) removes it, with no help from the user.
    pub fn install_mends(&self) -> bool {
        matches!(self, Self::NotInstalled | Self::Evicted { .. } | Self::BinaryMissing { .. })
    }

    /// The user's next step.
    pub fn hint(&self) -> String {
        match self {
            Self::NotInstalled | Self::Evicted { .. } | Self::BinaryMissing { .. } => {
                "Run `backtrail enable`.".into()
            }
            Self::SharedFolder { .. } => {
                "Run `backtrail enable` and allow it to add hooks there.".into()
            }
            Self::Tracked { path, line } | Self::LinkedTo { path, line } => format!(
                "Add this line at the top of {}, below any `#!` line. If that is no shell \
                 script, have it run the line with `sh -c` and the hook's arguments. The line \
                 does nothing where Backtrail is not enabled.\n    {line}",
                path.display()
            ),
            Self::NotExecutable { path } => format!("Run `chmod +x {}`.", path.display()),
            Self::HooksOff { .. } => "Unset core.hooksPath, then run `backtrail enable`.".into(),
            Self::ManagerOff { variable } => format!("Unset {variable}."),
        }
    }
}

fn generated_by(manager: Option<Manager>) -> String {
    manager.map(|manager| format!(" since {manager} generated it")).unwrap_or_default()
}

/// Reports what git will run in this work tree, and changes nothing.
///
/// While all is well it costs one run of git and a few small reads.
pub fn inspect(repository: &Repository, state_dir: &Path) -> Result<Inspection> {
    let state = State::new(repository, state_dir)?;
    let record = state.load()?;
    let folder = repository.git_path("hooks")?;
    let hooks = match &record {
        Some(record) => record.hooks.iter().copied().collect(),
        None => Hook::DEFAULT.to_vec(),
    };
    let inspector = Inspector { repository, state: &state, folder: &folder, record };
    let hooks = hooks.into_iter().map(|hook| inspector.status(hook)).collect::<Result<_>>()?;
    Ok(Inspection { folder, hooks })
}

/// The binary that a script starts for `hook`, by either kind of call.
pub(crate) fn binary_called(script: &Script, state: &State, hook: Hook) -> Result<Option<PathBuf>> {
    let text = script.text().to_str_lossy();
    let has_code = |code: &str| {
        text.lines().any(|line| line.contains(code) && !line.trim_start().starts_with('#'))
    };
    if has_code(&state.portable_call(hook)) {
        let launcher = Script::read(state.launcher_path(hook))?;
        return Ok(Launcher::binary_in(&launcher.text().to_str_lossy()));
    }
    Ok(Launcher::binary_in(&text).filter(|_| has_code(&format!(" hook git {hook} "))))
}

struct Inspector<'a> {
    repository: &'a Repository,
    state: &'a State,
    folder: &'a Path,
    record: Option<Record>,
}

impl Inspector<'_> {
    fn status(&self, hook: Hook) -> Result<HookStatus> {
        let entry = Script::read(self.folder.join(hook.name()))?;
        let route = match self.route(hook, &entry)? {
            Some(route) => self.check(route),
            None => Err(self.obstacle(hook, entry)?),
        };
        Ok(HookStatus { hook, route })
    }

    /// Follows the script that git runs to a call of ours.
    fn route(&self, hook: Hook, entry: &Script) -> Result<Option<Route>> {
        if !is_executable(entry.path()) {
            return Ok(None);
        }
        let manager = Manager::of(entry);
        if let Some(binary) = binary_called(entry, self.state, hook)? {
            return Ok(Some(Route { manager, binary, fragile: manager.is_some() }));
        }
        let called_by = |path: Option<PathBuf>| match path {
            Some(path) => binary_called(&Script::read(path)?, self.state, hook),
            None => Ok(None),
        };
        let binary = match manager {
            Some(Manager::Husky) => called_by(husky_script(self.folder, hook))?,
            Some(Manager::PreCommit) => {
                called_by(pre_commit_script(entry, hook).filter(|path| is_executable(path)))?
            }
            Some(Manager::Lefthook) => {
                lefthook::registered_command(self.repository.work_tree(), self.state, hook)?
                    .and_then(|command| Launcher::binary_in(&command))
            }
            None => None,
        };
        Ok(binary.map(|binary| Route { manager, binary, fragile: false }))
    }

    fn check(&self, route: Route) -> std::result::Result<Route, Obstacle> {
        let env = self.repository.env();
        let switch = route.manager.filter(|_| !route.fragile).and_then(Manager::switch);
        if let Some(variable) = switch.filter(|name| env.get(name).is_some_and(|it| it == "0")) {
            return Err(Obstacle::ManagerOff { variable });
        }
        if is_executable(&route.binary) {
            return Ok(route);
        }
        match env.find_program(PROGRAM) {
            Some(binary) => Ok(Route { binary, ..route }),
            None => Err(Obstacle::BinaryMissing { binary: route.binary }),
        }
    }

    fn obstacle(&self, hook: Hook, entry: Script) -> Result<Obstacle> {
        if holds_no_hooks(self.folder) {
            return Ok(Obstacle::HooksOff { path: self.folder.into() });
        }
        let Some(record) = &self.record else { return Ok(Obstacle::NotInstalled) };
        if !record.folders.contains(&self.state.shorten(self.folder))
            && Scope::of(self.repository, self.folder)? == Scope::Shared
        {
            return Ok(Obstacle::SharedFolder { folder: self.folder.into() });
        }
        let (path, by) = (entry.path().to_owned(), Manager::of(&entry));
        let script = match pre_commit_script(&entry, hook).filter(|_| is_executable(&path)) {
            Some(legacy) => Script::read(legacy)?,
            None => entry,
        };
        let line = self.state.portable_call(hook);
        let refused = script.path().to_owned();
        Ok(match script.refusal(self.repository)? {
            Some(Refusal::Tracked) if refused.is_file() && !is_executable(&refused) => {
                Obstacle::NotExecutable { path: refused }
            }
            Some(Refusal::Tracked) => Obstacle::Tracked { path: refused, line },
            Some(Refusal::LinkedTo) => Obstacle::LinkedTo { path: refused, line },
            Some(Refusal::NotExecutable) => Obstacle::NotExecutable { path: refused },
            None => Obstacle::Evicted { path, by },
        })
    }
}
