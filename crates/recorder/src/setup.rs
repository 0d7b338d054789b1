//! Turning recording on and off in one clone.

use std::path::Path;

use backtrail_agents::{Agent, Scope, Site};
use backtrail_fs::schema::Time;
use backtrail_fs::{Document, remove_document, save_document};
use backtrail_githooks::{Hook, Leftover};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::installation::{HookedAgents, Installation};
use crate::pause::Pauses;
use crate::problems::ACKNOWLEDGE;
use crate::session::LiveSession;
use crate::{Exemption, Global, Problem, Recorder, Result};

/// How to enable recording.
#[derive(Debug)]
pub struct EnableOptions<'a> {
    /// The absolute path of the program that the hooks will run.
    pub program: &'a Path,
    /// The agents to add. With none, those already enabled, those detected, or else the first.
    pub agents: Vec<&'static dyn Agent>,
    /// Whether a hooks folder that other repositories use may be changed.
    pub shared_hooks: bool,
}

/// What `enable` did.
#[derive(Debug)]
pub struct Enabled {
    /// Each agent, with the settings files that hold its hooks.
    pub agents: HookedAgents,
    /// What git will run.
    pub git_hooks: backtrail_githooks::Inspection,
}

/// Keeps the hooks in the user's settings out of a clone.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct OptOut {
    #[schemars(with = "Time")]
    since: Timestamp,
}

impl Document for OptOut {
    const FORMAT: u32 = 1;
}

impl Recorder {
    /// Whether this clone is recorded, through its own hooks or the user's.
    pub fn is_enabled(&self) -> bool {
        !self.installations().is_empty()
    }

    /// Whether git's hooks are meant to be installed here. `enable --global` installs none.
    pub fn has_git_hooks(&self) -> bool {
        self.own_installation().exists()
    }

    /// The scopes whose hooks record this clone.
    pub fn scopes(&self) -> Vec<Scope> {
        self.installations().iter().map(|installation| installation.site.scope()).collect()
    }

    /// Since when the agents' hooks have recorded this clone without a known gap.
    ///
    /// It is `None` while recording is off or paused, a settings file is missing, or a hook is
    /// known to have been missed. It starts no process.
    pub(crate) fn watched_since(&self) -> Result<Option<Timestamp>> {
        // The clone's own hooks took over the user's time when they were installed.
        let Some(first) = self.installations().into_iter().next() else { return Ok(None) };
        let Some(since) = first.since()? else { return Ok(None) };
        let pauses = Pauses::load_for_hook(self.state());
        let ends = pauses.intervals().into_iter().map(|pause| pause.end);
        Ok((!pauses.is_paused()).then(|| ends.fold(since, Timestamp::max)))
    }

    /// Installs the hooks of git and of the agents, or mends them.
    ///
    /// If a first installation fails, it is taken back.
    pub fn enable(&self, options: &EnableOptions) -> Result<Enabled> {
        let was_installed = self.own_installation().exists();
        let installed = self.install(options);
        if installed.is_err() && !was_installed {
            // The first error is the one to report, and `disable` can finish this later.
            self.uninstall().ok();
        }
        installed
    }

    fn install(&self, options: &EnableOptions) -> Result<Enabled> {
        let (installation, state) = (self.own_installation(), self.state());
        // Whatever hides the past only makes the watch begin now.
        let covered_since = self.watched_since().unwrap_or_default();
        let launcher = installation.launcher(options.program)?;
        let git_options = self.git_hook_options(options.shared_hooks);
        let git_hooks =
            backtrail_githooks::install(self.repo(), state.path(), &launcher, &git_options)?;
        let agents = installation.install(options.program, &options.agents, covered_since)?;
        remove_document(&state.opt_out())?;
        Ok(Enabled { agents, git_hooks })
    }

    /// `pre-push` is left to others, such as Git LFS, unless there is somewhere to share.
    fn git_hook_options(&self, shared_folder: bool) -> backtrail_githooks::Options {
        let pre_push = self.settings().sharing().remote().map(|_| Hook::PrePush);
        let hooks = Hook::DEFAULT.into_iter().chain(pre_push).collect();
        backtrail_githooks::Options { hooks, shared_folder }
    }

    /// Puts in the hooks of git that a hook manager has dropped, or that a new work tree or a new
    /// destination needs.
    pub fn restore_git_hooks(&self, program: &Path) -> Result<()> {
        if !self.has_git_hooks() {
            return Ok(());
        }
        let (present, options) = (self.git_hooks()?, self.git_hook_options(false));
        if present.obstacles().any(|(_, obstacle)| obstacle.install_mends())
            || options.hooks.iter().any(|hook| present.hooks.iter().all(|one| one.hook != *hook))
        {
            backtrail_githooks::install(
                self.repo(),
                self.state().path(),
                &self.own_installation().launcher(program)?,
                &options,
            )?;
        }
        Ok(())
    }

    /// Puts the clone's own agent hooks back if their file has been deleted, and returns what to
    /// tell the user.
    ///
    /// The file is ignored, so `git clean -x` removes it, and nothing else would ever say so.
    pub fn restore_agent_hooks(&self, program: &Path) -> Result<Option<String>> {
        let Some(gone) = self.own_installation().deleted_file()? else { return Ok(None) };
        self.install(&EnableOptions { program, agents: Vec::new(), shared_hooks: false })?;
        if !gone.exists() {
            // Its work tree is gone as well.
            return Ok(None);
        }
        let message = format!(
            "{} had been deleted, so sessions may have gone unrecorded. Backtrail's hooks are back in it.",
            gone.display()
        );
        self.problems().report("agents", &Problem::new("hooks-deleted", &message, ACKNOWLEDGE))?;
        Ok(Some(message))
    }

    /// Removes what `enable` added, and returns what had to stay. The recorded data is kept.
    ///
    /// If `enable --global` is in force, it leaves this clone alone until the next `enable`.
    pub fn disable(&self) -> Result<Vec<Leftover>> {
        // The hook of a commit that was made just now may be yet to run.
        let noticed = self.notice_commits();
        if self.global().is_some() {
            save_document(&self.state().opt_out(), &OptOut { since: Timestamp::now() })?;
        }
        // Nothing that goes wrong with a session may stop the user from turning Backtrail off.
        let ended = self.end_sessions().and(noticed);
        let leftovers = self.uninstall()?;
        ended.map(|()| leftovers)
    }

    fn uninstall(&self) -> Result<Vec<Leftover>> {
        let installation = self.own_installation();
        installation.switch_off()?;
        let leftovers = backtrail_githooks::uninstall(self.repo(), self.state().path())?;
        installation.remove_hooks()?;
        Ok(leftovers)
    }

    /// Ends every session, since a turn that is running now will never report its end.
    pub(crate) fn end_sessions(&self) -> Result<()> {
        let _lock = self.lock_live_sessions()?;
        LiveSession::load_all(self.state())?.into_iter().try_for_each(|live| self.end_session(live))
    }

    /// The hooks that record this clone, its own first.
    pub(crate) fn installations(&self) -> Vec<Installation<'_>> {
        let own = Some(self.own_installation()).filter(Installation::exists);
        let users = self.covering_global().map(|g| g.installation(Some(self.repo().work_tree())));
        own.into_iter().chain(users).collect()
    }

    pub(crate) fn own_installation(&self) -> Installation<'_> {
        Installation { site: Site::Clone(self.repo()), state: self.state() }
    }

    /// The user's switch, if it is on and this clone is not exempt.
    pub(crate) fn covering_global(&self) -> Option<&Global> {
        self.global().filter(|_| Exemption::of(self.repo()).is_none())
    }
}

pub(crate) fn all_agents() -> impl Iterator<Item = &'static dyn Agent> {
    backtrail_agents::all().iter().copied()
}

#[cfg(test)]
mod tests {
    use std::fs;

    use backtrail_testkit::{Sandbox, TestRepo};

    use super::*;

    /// It is never run, but must exist.
    const PROGRAM: &str = "/bin/sh";

    struct Fixture {
        repo: TestRepo,
        recorder: Recorder,
        global: Global,
    }

    impl Fixture {
        fn new() -> Self {
            let repo = Sandbox::new().init_repo("repo");
            let env = repo.sandbox().env();
            let recorder = Recorder::open(&env, repo.root()).unwrap();
            Self { recorder, global: Global::locate(&env).unwrap(), repo }
        }

        fn enable(&self, scope: Scope) {
            let program = Path::new(PROGRAM);
            let options = EnableOptions { program, agents: Vec::new(), shared_hooks: false };
            match scope {
                Scope::Clone => drop(self.recorder.enable(&options).unwrap()),
                Scope::User => drop(self.global.enable(program, &[]).unwrap()),
            }
        }

        fn since(&self) -> Option<Timestamp> {
            self.recorder.watched_since().unwrap()
        }

        #[track_caller]
        fn assert_begins_anew(&self, remedy: impl FnOnce()) {
            assert_eq!(self.since(), None);
            let before = Timestamp::now();
            remedy();
            assert!(self.since() >= Some(before));
        }
    }

    #[test]
    fn the_watch_begins_anew_after_each_gap_and_at_no_other_time() {
        for (scope, settings) in [
            (Scope::Clone, ".claude/settings.local.json"),
            (Scope::User, "../home/.claude/settings.json"),
        ] {
            let f = Fixture::new();
            let mend = || drop(f.recorder.mend(Path::new(PROGRAM)).unwrap());
            f.assert_begins_anew(|| f.enable(scope));
            let first = f.since();
            f.enable(scope);
            mend();
            assert_eq!(f.since(), first);

            f.repo.write(settings, "{}");
            mend();
            assert!(f.since() > first);

            fs::remove_file(f.repo.path(settings)).unwrap();
            f.assert_begins_anew(mend);

            fs::write(f.recorder.installations()[0].state.missed_hook_marker(), "").unwrap();
            f.enable(scope);
            f.assert_begins_anew(mend);

            f.recorder.pause().unwrap();
            f.assert_begins_anew(|| assert!(f.recorder.unpause().unwrap()));

            f.recorder.disable().unwrap();
            f.assert_begins_anew(|| f.enable(Scope::Clone));

            f.repo.shell("git clean -fdxq");
            f.assert_begins_anew(|| {
                f.recorder.restore_agent_hooks(Path::new(PROGRAM)).unwrap();
            });
        }
    }

    #[test]
    fn the_watch_goes_on_when_one_scope_takes_over_from_the_other() {
        for order in [[Scope::User, Scope::Clone], [Scope::Clone, Scope::User]] {
            let f = Fixture::new();
            f.enable(order[0]);
            let first = f.since().unwrap();
            assert_eq!(f.recorder.has_git_hooks(), order[0] == Scope::Clone);
            f.enable(order[1]);
            f.global.disable(std::time::Duration::ZERO).unwrap();
            assert_eq!(f.since(), Some(first));
        }
    }
}
