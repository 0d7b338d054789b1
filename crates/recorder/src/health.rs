//! Whether recording really works: the checks behind `status` and `doctor`.

use std::path::{Path, PathBuf};

use backtrail_agents::Weight;
use backtrail_checkpoint::{HashCheck, PersistentStore as _};
use backtrail_fs::is_executable;
use backtrail_githooks::Launcher;
use jiff::Timestamp;

use crate::error::FINISH_OR_REDO;
use crate::installation::Installation;
use crate::newer::{hint_for, is_newer};
use crate::notices::overdue;
use crate::problems::{describe, sentence};
use crate::session::LiveSession;
use crate::{AgentStatus, EnableOptions, Global, Problem, Recorder, Result, SessionKey, Settings};

const REINSTALL: &str = "Run `backtrail doctor --fix`.";
const REINSTALLED: &str = "Reinstalled the hooks.";

/// A session that has not ended.
#[derive(Debug)]
pub struct ActiveSession {
    /// Its name.
    pub key: SessionKey,
    /// The work tree of its latest turn.
    pub work_tree: PathBuf,
    /// Whether that turn has not reported its end.
    pub in_turn: bool,
    /// When its last hook ran.
    pub seen_at: Timestamp,
}

impl Recorder {
    /// Inspects the hooks of each agent that is recorded here, in each scope that records it.
    pub fn agents(&self) -> Result<Vec<AgentStatus>> {
        let mut agents = Vec::new();
        for installation in self.installations() {
            agents.extend(installation.agents()?);
        }
        Ok(agents)
    }

    /// Inspects git's hooks.
    pub fn git_hooks(&self) -> Result<backtrail_githooks::Inspection> {
        Ok(backtrail_githooks::inspect(self.repo(), self.state().path())?)
    }

    /// Lists the sessions that have not ended, the most recent first.
    pub fn active_sessions(&self) -> Result<Vec<ActiveSession>> {
        let describe = |live: LiveSession| ActiveSession {
            in_turn: live.running_turn().is_some(),
            seen_at: live.seen_at,
            key: live.origin.key,
            work_tree: live.origin.work_tree,
        };
        let mut sessions: Vec<_> =
            LiveSession::load_all(self.state())?.into_iter().map(describe).collect();
        sessions.sort_by_key(|session| std::cmp::Reverse(session.seen_at));
        Ok(sessions)
    }

    /// Lists the failures that were kept, and what a quick look finds wrong now.
    pub fn current_problems(&self) -> Result<Vec<Problem>> {
        let mut problems = self.past_problems()?;
        problems.extend(self.newer_bookkeeping());
        problems.extend(checked("rewind-interrupted", self.check_rewind()));
        problems.extend(checked("forget-interrupted", self.check_forgetting()));
        problems.extend(checked("purge-interrupted", self.check_purging()));
        problems.extend(checked("settings", self.check_settings()));
        problems.extend(checked("state-damaged", self.paused_since().map(|_| Vec::new())));
        if self.is_enabled() {
            problems.extend(checked("staging", self.check_staging()));
            problems.extend(checked("agent-hooks", self.check_agent_hooks()));
        }
        if self.has_git_hooks() {
            problems.extend(checked("git-hooks", self.check_git_hooks()));
        }
        Ok(problems)
    }

    /// Reads and hashes everything that is stored, and lists what is damaged.
    pub fn verify_stores(&self) -> Vec<Problem> {
        let mut problems = checked("steps-damaged", self.check_steps());
        problems.extend(checked("checkpoint-damaged", self.check_checkpoints()));
        problems.extend(checked("corpus-damaged", self.check_corpus()));
        problems.extend(self.newer_records());
        problems.extend(checked("index-unusable", self.verify_index().map(|()| Vec::new())));
        problems
    }

    /// Mends what can be mended, clears the failures that are over, and says what it did.
    pub fn mend(&self, program: &Path) -> Result<Vec<String>> {
        let mut reinstalled = self.covering_global().map_or(Ok(false), |g| g.reinstall(program))?;
        if self.has_git_hooks() {
            reinstalled |= mends(
                || Ok(self.own_installation().check()?.len() + self.check_git_hooks()?.len()),
                || self.enable(&EnableOptions { program, agents: Vec::new(), shared_hooks: false }),
            )?;
        }
        let mut done = Vec::from_iter(reinstalled.then(|| REINSTALLED.to_owned()));
        if self.checkpoints().own().mend_refs()? {
            done.push("Mended the refs of the checkpoints.".into());
        }
        if self.is_purging()? {
            self.lock_sharing().and_then(|_lock| self.finish_purges())?;
            done.push(
                "Finished the purge in this clone. `backtrail push` finishes it elsewhere.".into(),
            );
        }
        if !self.steps().verify()?.is_sound() {
            let dropped = self.steps().repair(Timestamp::now())?.dropped_as_damaged;
            done.push(format!(
                "Saved the work tree afresh. Steps dropped as beyond repair: {dropped}."
            ));
        }
        done.extend(self.past_problems()?.iter().map(cleared));
        self.markers().iter().try_for_each(Installation::acknowledge_missed_hook)?;
        self.problems().clear()?;
        Ok(done)
    }

    fn past_problems(&self) -> Result<Vec<Problem>> {
        let mut problems = self.problems().list()?;
        let missed = self.markers().into_iter().filter_map(|i| Problem::of_missed_hook(i.state));
        problems.extend(missed.max_by_key(|problem| problem.at));
        problems.sort_by_key(|problem| problem.at);
        Ok(problems)
    }

    /// The scopes whose missed hooks concern this clone. Its own do even after `disable`.
    fn markers(&self) -> Vec<Installation<'_>> {
        let users = self.covering_global().map(|global| global.installation(None));
        [self.own_installation()].into_iter().chain(users).collect()
    }

    fn check_rewind(&self) -> Result<Vec<Finding>> {
        let cut_off = self.steps().interrupted()?.map(|_| {
            ("a rewind or undo was cut off, or failed in part".into(), FINISH_OR_REDO.into())
        });
        Ok(Vec::from_iter(cut_off))
    }

    fn check_settings(&self) -> Result<Vec<Finding>> {
        let warnings = Settings::load(self.repo().env(), Some(self.repo()))?.warnings()?;
        let lost = self.chosen_destination().err().map(|error| {
            let hint = "Choose another with `backtrail enable --push`, or run `backtrail config unset share.remote`.";
            (format!("nothing is being shared: {}", describe(&error)), hint.to_owned())
        });
        Ok(warnings
            .into_iter()
            .map(|warning| (format!("in {warning}"), "Correct or remove it.".into()))
            .chain(lost)
            .collect())
    }

    fn check_staging(&self) -> Result<Vec<Finding>> {
        let lane = self.lane_quickly()?;
        let drain = |message| (message, "Run `backtrail sessions drain`.".to_owned());
        let hint =
            "`backtrail sessions staged` lists it, and `backtrail sessions discard` deletes it.";
        let unreadable = lane.staged()?.unreadable.into_iter().map(|error| {
            (
                format!("unredacted bytes cannot be stored: {}", describe(&error)),
                hint_for(&error, hint),
            )
        });
        Ok(overdue(&lane)?.into_iter().map(drain).chain(unreadable).collect())
    }

    fn check_forgetting(&self) -> Result<Vec<Finding>> {
        let describe = |id| {
            let hint = format!("Run `backtrail sessions forget {id}` again.");
            (format!("session {id} is only partly forgotten"), hint)
        };
        Ok(self.half_forgotten()?.into_iter().map(describe).collect())
    }

    fn check_purging(&self) -> Result<Vec<Finding>> {
        let message = "a purge was cut off, so this clone may still hold what it names";
        Ok(Vec::from_iter(self.is_purging()?.then(|| (message.into(), REINSTALL.into()))))
    }

    fn check_agent_hooks(&self) -> Result<Vec<Finding>> {
        let mut findings = Vec::new();
        for installation in self.installations() {
            // A switch that turns hooks off is found in both scopes.
            let mut found = installation.check()?;
            found.retain(|finding| !findings.contains(finding));
            findings.extend(found);
        }
        Ok(findings)
    }

    fn check_git_hooks(&self) -> Result<Vec<Finding>> {
        let inspection = self.git_hooks()?;
        let obstacles: Vec<_> = inspection.obstacles().collect();
        let findings = obstacles.chunk_by(|a, b| a.1 == b.1).map(|alike| {
            let hooks: Vec<_> = alike.iter().map(|(hook, _)| hook.name()).collect();
            let obstacle = alike[0].1;
            (
                format!("git will not run Backtrail at {}: {obstacle}", hooks.join(", ")),
                obstacle.hint(),
            )
        });
        Ok(findings.collect())
    }

    fn check_steps(&self) -> Result<Vec<Finding>> {
        let health = self.steps().verify()?;
        let message = match health.broken_branches {
            0 => format!(
                "{} of {} steps cannot be restored in full",
                health.damaged.len(),
                health.steps
            ),
            _ => "the records of some steps are lost".to_owned(),
        };
        let hint = "Run `backtrail doctor --fix` to mend those that can be, and drop the rest.";
        Ok(Vec::from_iter((!health.is_sound()).then(|| (message, hint.into()))))
    }

    fn check_checkpoints(&self) -> Result<Vec<Finding>> {
        if let Some(name) = self.checkpoints().own().damaged_refs()?.pop() {
            let hint = "Run `backtrail doctor --fix`, which finds the checkpoints again.";
            return Ok(vec![(
                format!("the ref {name} in checkpoints.git is damaged"),
                hint.into(),
            )]);
        }
        let mut findings = Vec::new();
        for id in self.checkpoints().own().find("")? {
            let differs = || -> Result<bool> {
                let Some(checkpoint) = self.checkpoints().read(&id)? else { return Ok(false) };
                let unread =
                    checkpoint.tasks().err().into_iter().chain(checkpoint.line_records().err());
                unread.filter(|error| is_newer(error)).try_for_each(Err)?;
                // Entire's early data has many wrong hashes, which are no damage.
                let own = checkpoint.sessions().iter().filter(|it| !it.record.is_foreign());
                let checks = own.map(|session| checkpoint.verify(session.slot));
                Ok(checks.collect::<Result<Vec<_>, _>>()?.contains(&HashCheck::Differs))
            };
            let hint = "The conversation may still be whole in `backtrail sessions`.";
            findings.push(match differs() {
                Ok(false) => continue,
                Ok(true) => (
                    format!("a transcript in checkpoint {id} does not match its hash"),
                    hint.into(),
                ),
                Err(error) => (describe(&error), hint_for(&error, hint)),
            });
        }
        Ok(findings)
    }

    fn check_corpus(&self) -> Result<Vec<Finding>> {
        let hint = "Restore that file from a backup. The checkpoints have their own copies.";
        Ok(self
            .lane()?
            .verify()?
            .iter()
            .map(|error| (describe(error), hint_for(error, hint)))
            .collect())
    }
}

impl Global {
    /// Lists what is wrong with the hooks in the user's settings, for use outside any repository.
    pub fn current_problems(&self) -> Vec<Problem> {
        let installation = self.installation(None);
        let mut problems = Vec::from_iter(Problem::of_missed_hook(installation.state));
        problems.extend(checked("agent-hooks", installation.check()));
        problems
    }

    /// Mends those hooks, clears the report of a missed one, and says what it did.
    pub fn mend(&self, program: &Path) -> Result<Vec<String>> {
        let installation = self.installation(None);
        let mut done = Vec::from_iter(self.reinstall(program)?.then(|| REINSTALLED.to_owned()));
        done.extend(Problem::of_missed_hook(installation.state).as_ref().map(cleared));
        installation.acknowledge_missed_hook()?;
        Ok(done)
    }

    fn reinstall(&self, program: &Path) -> Result<bool> {
        mends(|| Ok(self.installation(None).check()?.len()), || self.enable(program, &[]))
    }
}

impl Installation<'_> {
    fn check(&self) -> Result<Vec<Finding>> {
        let mut findings = Vec::new();
        for AgentStatus { agent, hooks, .. } in self.agents()? {
            let name = agent.display_name();
            let blocking = hooks.notes.into_iter().filter(|note| note.weight == Weight::Fault);
            let blocking: Vec<_> =
                blocking.map(|note| (format!("{name}: {}", note.message), note.fix)).collect();
            if blocking.is_empty() && !hooks.missing.is_empty() {
                let (events, file) = (hooks.missing.join(", "), hooks.settings_file.display());
                findings.push((
                    format!("{name}'s hooks for {events} are missing from {file}"),
                    REINSTALL.into(),
                ));
            }
            findings.extend(blocking);
            let program = hooks.command.as_deref().and_then(Launcher::binary_in);
            let on_path = || self.site.env().find_program("backtrail").is_some();
            if let Some(gone) = program.filter(|program| !is_executable(program) && !on_path()) {
                findings.push((
                    format!("{name}'s hooks run {}, which is gone", gone.display()),
                    REINSTALL.into(),
                ));
            }
        }
        Ok(findings)
    }
}

/// Runs `remedy` if `count` finds anything wrong, and says whether that helped.
fn mends<T>(count: impl Fn() -> Result<usize>, remedy: impl FnOnce() -> Result<T>) -> Result<bool> {
    let before = count()?;
    if before == 0 {
        return Ok(false);
    }
    remedy()?;
    Ok(count()? < before)
}

fn cleared(problem: &Problem) -> String {
    format!("Cleared: {}", problem.message)
}

/// What a check found: a message worded like an error's, and a hint.
type Finding = (String, String);

/// Turns findings into problems. A check that cannot run is a problem too.
fn checked(code: &str, findings: Result<Vec<Finding>>) -> Vec<Problem> {
    let findings = findings.unwrap_or_else(|error| {
        vec![(
            describe(&error),
            error.hint().unwrap_or_else(|| "Check that file and its folder.".into()),
        )]
    });
    findings
        .into_iter()
        .map(|(message, hint)| Problem::new(code, sentence(&message), hint))
        .collect()
}
