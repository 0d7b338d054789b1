//! Who runs a git command, whether hooks see it, and what becomes of a conflict.

use std::fs;

use super::code::decode;
use super::history::History;
use super::turns::{Change, TOOLS, Turn};

const BY_HUMAN: &str = "git by the human";
const BY_AGENT: &str = "git by the agent";
const NO_HOOKS: &str = "git without hooks";
const NO_VERIFY: &str = "git with --no-verify";
const RESOLVED: &str = "conflict resolved";
const ABORTED: &str = "conflict aborted";
pub(super) const CIRCUMSTANCES: [&str; 6] =
    [BY_HUMAN, BY_AGENT, NO_HOOKS, NO_VERIFY, RESOLVED, ABORTED];

const ABORT: &str = "git rebase --abort || git reset --hard && git clean -fd";

/// How git says that edits have cancelled out. Any other failure but a conflict fails the test.
const NOTHING_TO_DO: [&str; 4] =
    ["nothing to commit", "nothing added to commit", "no changes added", "would make\nit empty"];

/// A git command that is being run.
struct Run {
    /// The turn whose shell runs it, unless the human does.
    turn: Option<Turn>,
    /// A text in each script, and what replaces it.
    variation: Option<(&'static str, &'static str)>,
}

impl History {
    /// Runs git commands that cannot conflict. Returns nothing if they had nothing to do.
    pub(super) fn git(&mut self, script: &str) -> Option<()> {
        self.merge(script, None)
    }

    /// The same for a commit, before which an agent may edit in the same turn.
    pub(super) fn commit(&mut self, script: &str) -> Option<()> {
        let run = self.begin_run(script);
        if let Some(turn) = run.turn.as_ref().filter(|_| self.rng.bool()) {
            self.edit_in(turn);
        }
        self.complete(run, script, None)
    }

    /// Runs git commands, and after a conflict gives up, or keeps both sides and runs `resume`.
    pub(super) fn merge(&mut self, script: &str, resume: Option<&str>) -> Option<()> {
        let run = self.begin_run(script);
        self.complete(run, script, resume)
    }

    fn begin_run(&mut self, script: &str) -> Run {
        let turn = self.one_in(4).then(|| self.begin_any_turn());
        self.happened.push(if turn.is_some() { BY_AGENT } else { BY_HUMAN });
        let variation = match self.rng.u8(..8) {
            0 => Some((NO_HOOKS, ("git ", "git -c core.hooksPath=/dev/null "))),
            1 => Some((NO_VERIFY, ("git commit", "git commit --no-verify"))),
            _ => None,
        };
        let variation = variation.filter(|(_, (text, _))| script.contains(text));
        self.happened.extend(variation.map(|(kind, _)| kind));
        Run { turn, variation: variation.map(|(_, variation)| variation) }
    }

    fn complete(&mut self, run: Run, script: &str, resume: Option<&str>) -> Option<()> {
        let mut result = self.shell(&run, script);
        while let Err(printed) = &result {
            let status = self.here.git(&["status", "--porcelain"]);
            let is_conflict =
                |line: &&str| ["AA", "DD"].contains(&&line[..2]) || line[..2].contains('U');
            let conflicts: Vec<_> = status.lines().filter(is_conflict).collect();
            if conflicts.is_empty() {
                assert!(NOTHING_TO_DO.iter().any(|text| printed.contains(text)), "{printed}");
                self.shell(&run, "git rebase --abort || git reset").unwrap();
                break;
            }
            if conflicts.iter().any(|line| !line.starts_with("UU")) || self.one_in(4) {
                self.note(ABORTED);
                self.shell(&run, ABORT).unwrap();
                break;
            }
            self.note(RESOLVED);
            let changes: Vec<_> = conflicts.iter().map(|line| self.keep_both(&line[3..])).collect();
            match &run.turn {
                Some(turn) => {
                    let tool = self.draw(&TOOLS);
                    self.apply_in(turn, tool, &changes);
                }
                None => self.apply_by_hand(&changes),
            }
            result = self.shell(&run, &format!("git add -A && {}", resume.unwrap()));
        }
        if let Some(turn) = run.turn {
            self.finish(turn);
        }
        result.ok()
    }

    /// Runs a script, and returns what it printed if it fails.
    fn shell(&mut self, run: &Run, script: &str) -> Result<(), String> {
        let script = run.variation.map_or(script.into(), |(text, by)| script.replace(text, by));
        self.log.push(format!("    {} {script}", if run.turn.is_some() { "agent$" } else { "$" }));
        let output = match &run.turn {
            Some(turn) => self.player(turn).shell(&script),
            None => {
                self.here.sandbox().command(self.here.root(), "sh").args(["-c", &script]).output()
            }
        };
        let output = output.unwrap();
        if output.status.success() {
            return Ok(());
        }
        *self.log.last_mut().unwrap() += " (stopped)";
        Err(decode(&[output.stdout, output.stderr].concat()))
    }

    /// Takes the markers and the common ancestor out of a file with conflicts.
    fn keep_both(&self, file: &str) -> Change {
        let old = decode(&fs::read(self.here.path(file)).unwrap());
        let mut in_ancestor = false;
        let kept = old.split_inclusive('\n').filter(|line| {
            in_ancestor = line.starts_with('|') || (in_ancestor && !line.starts_with('='));
            !in_ancestor && !line.starts_with(['<', '=', '>'])
        });
        Change { file: file.to_owned(), new: Some(kept.collect()), old: Some(old) }
    }
}
