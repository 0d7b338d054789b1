//! One history: its set-up, its state and its course.

use backtrail_player::Player;
use backtrail_testkit::TestRepo;
use fastrand::Rng;

use super::code::{Author, Truth};
use super::edits::EDITS;
use super::judge::{Score, judge};
use super::operations::OPERATIONS;
use super::running::CIRCUMSTANCES;
use super::turns::{TOOLS, WRITERS};
use crate::harness::Project;

/// The ways to enable recording, each with its weight.
const SETUPS: [(&str, u32, &[&str]); 3] = [
    ("enable", 3, &["enable"]),
    ("enable --no-trailer", 1, &["enable", "--no-trailer"]),
    ("enable --global", 1, &["enable", "--global"]),
];

const WORKERS_HELD_OFF: &str = "workers held off";

pub(super) struct History {
    pub(super) rng: Rng,
    pub(super) project: Project,
    /// The work tree that is being worked in: the project's, or for a while another.
    pub(super) here: TestRepo,
    pub(super) branch: String,
    /// The two sessions in that work tree, each started when it is first needed.
    pub(super) sessions: [Option<Player>; 2],
    pub(super) truth: Truth,
    pub(super) hot: String,
    /// How many operations have begun, including the edits that prepare a git operation.
    pub(super) operations: usize,
    /// The kinds of things that succeeded.
    pub(super) happened: Vec<&'static str>,
    pub(super) log: Vec<String>,
}

/// Everything that must happen at some time in many histories.
pub(super) fn kinds() -> impl Iterator<Item = &'static str> {
    (SETUPS.map(|row| row.0).into_iter())
        .chain([WORKERS_HELD_OFF])
        .chain(EDITS.map(|row| row.0))
        .chain(WRITERS.map(|row| row.0))
        .chain(TOOLS.map(|row| row.0))
        .chain(OPERATIONS.map(|row| row.0))
        .chain(CIRCUMSTANCES)
}

impl History {
    pub(super) fn new(seed: u64) -> Self {
        let project = Project::plain();
        Self {
            rng: Rng::with_seed(seed),
            here: project.0.clone(),
            project,
            branch: "main".into(),
            sessions: [None, None],
            truth: Truth::default(),
            hot: String::new(),
            operations: 0,
            happened: Vec::new(),
            log: Vec::new(),
        }
    }

    pub(super) fn play(&mut self, score: &mut Score) {
        self.set_up();
        let length = self.rng.usize(10..=14);
        if self.one_in(5) {
            // Blame would wait for the queue, so these are judged only at the end.
            self.note(WORKERS_HELD_OFF);
            let _held = self.project.without_workers();
            self.play_until(length);
        } else {
            self.play_until(length / 2);
            *score += judge(&self.project, &self.truth, &mut self.log);
            self.play_until(length);
        }
        *score += judge(&self.project, &self.truth, &mut self.log);
    }

    fn set_up(&mut self) {
        self.project.shell("git rm -q README");
        for _ in 0..2 {
            self.add_file(&Author::Unrecorded);
        }
        self.project.shell(
            "git add -A; git commit --amend -m Start
             git config --global core.editor true; git config --global merge.conflictStyle diff3",
        );
        let (name, args) = self.draw(&SETUPS);
        self.project.ok(args);
        self.note(name);
    }

    fn play_until(&mut self, operations: usize) {
        while self.operations < operations {
            if self.one_in(3) {
                self.work();
                continue;
            }
            let (name, operation) = self.draw(&OPERATIONS);
            self.operations += 1;
            self.log.push(format!("{name}:"));
            if operation(self).is_some() {
                self.happened.push(name);
            }
        }
    }

    pub(super) fn note(&mut self, kind: &'static str) {
        self.happened.push(kind);
        self.log.push(format!("  {kind}"));
    }

    pub(super) fn one_in(&mut self, times: u32) -> bool {
        self.rng.u32(..times) == 0
    }

    /// Picks a row of a table by its weight.
    pub(super) fn draw<T: Copy>(&mut self, table: &[(&'static str, u32, T)]) -> (&'static str, T) {
        let lots = table.iter().flat_map(|row| (0..row.1).map(move |_| (row.0, row.2)));
        self.rng.choice(lots.collect::<Vec<_>>()).unwrap()
    }

    /// A name that is new in this history.
    pub(super) fn fresh(&self, stem: &str) -> String {
        format!("{stem}-{}", self.log.len())
    }
}
