//! How long `blame` takes on a file with many linked commits, against `git blame`.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use fastrand::Rng;
use serde_json::{Value, json};

use super::git_ai::GitAi;
use super::meter::{self, median};
use super::project::{Project, count_lines, file, run_into};
use super::table::{Figure, Row, Target};
use crate::Result;

const ROUNDS: usize = 21;
const FILES: usize = 1_000;
const COMMITS: usize = 50;
const LINES_IN_A_TURN: usize = 10;

/// A line's text, and the members that its answer must have.
type Line = (String, Value);

pub(super) fn measure(binary: &Path, git_ai: Option<&Path>) -> Result<Vec<Row>> {
    let (project, mut player) = Project::start(binary, FILES)?;
    let (path, sandbox) = (file(0), project.repo.sandbox());
    let mut history = History::new(&project.repo.read(&path));
    for round in 0..COMMITS {
        let prompt = format!("Add part {round}.");
        let agent = json!({"author": "agent", "session_id": player.session_id(), "prompt": prompt});
        player.prompt(&prompt)?;
        player.write(&path, &history.add_part(round, &agent))?;
        player.finish("It is added.")?;
        project.repo.write(&path, history.add_note(round));
        project.repo.commit_all("Add a part");
        project.settle()?;
    }
    let lines = history.lines;
    assert_eq!(project.linked_commits()?, COMMITS);

    let output = sandbox.path("blamed");
    let time = |command: &mut Command| -> Result<Duration> {
        let cost = meter::cost(|| run_into(command, &output))?;
        assert!(count_lines(&output)? >= lines.len(), "some lines were not blamed");
        Ok(cost.blocking)
    };
    let (mut ours, mut gits) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        ours.push(time(project.backtrail(&["blame", &path]).stderr(Stdio::null()))?);
        gits.push(time(sandbox.command(project.repo.root(), "git").args(["blame", &path]))?);
    }
    check_answer(&project, &path, &lines)?;
    project.check_health()?;
    let row = Row {
        work: "Blame of a file with 50 linked commits".into(),
        measured: Figure::Time(median(ours)),
        against: "`git blame`",
        baseline: Figure::Time(median(gits)),
        target: Target::Ratio(2.0),
    };
    let peer = git_ai.map(blame_with_git_ai).transpose()?;
    let peer = peer.map(|time| row.beside("`git-ai blame`", time));
    Ok([row].into_iter().chain(peer).collect())
}

fn blame_with_git_ai(git_ai: &Path) -> Result<Duration> {
    let (mut peer, path) = (GitAi::start(git_ai, FILES)?, file(0));
    let mut history = History::new(&peer.repo.read(&path));
    for round in 0..COMMITS {
        peer.write(&path, &history.add_part(round, &Value::Null))?;
        peer.repo.write(&path, history.add_note(round));
        peer.commit(&path)?;
    }
    let output = peer.repo.sandbox().path("blamed");
    let time = |_| {
        let (mut blame, start) = (peer.command(&["blame", &path])?, Instant::now());
        run_into(&mut blame, &output).map(|()| start.elapsed())
    };
    let time = median((0..ROUNDS).map(time).collect::<Result<_>>()?);
    let agents = fs::read_to_string(output)?.matches("claude").count();
    assert!(agents >= COMMITS * LINES_IN_A_TURN, "git-ai gives the agent only {agents} lines");
    Ok(time)
}

/// A file into which an agent and its user put lines in turn.
struct History {
    lines: Vec<Line>,
    rng: Rng,
}

impl History {
    fn new(text: &str) -> Self {
        let old = |text: &str| (text.to_owned(), json!({"author": "unknown"}));
        Self { lines: text.split_inclusive('\n').map(old).collect(), rng: Rng::with_seed(1) }
    }

    fn add_part(&mut self, round: usize, agent: &Value) -> String {
        let new = |line| (format!("const PART_{round}_{line}: usize = {line};\n"), agent.clone());
        self.add((0..LINES_IN_A_TURN).map(new))
    }

    fn add_note(&mut self, round: usize) -> String {
        self.add([(format!("// The user's note number {round}.\n"), json!({"author": "human"}))])
    }

    /// Puts lines in anywhere, and returns the whole text.
    fn add(&mut self, lines: impl IntoIterator<Item = Line>) -> String {
        let place = self.rng.usize(..=self.lines.len());
        self.lines.splice(place..place, lines);
        self.lines.iter().map(|(text, _)| text.as_str()).collect()
    }
}

fn check_answer(project: &Project, path: &str, lines: &[Line]) -> Result<()> {
    let answers: Vec<Value> = serde_json::from_value(project.report(&["blame", path])?)?;
    let blamed = project.repo.git(&["blame", "--root", "-l", "-s", path]);
    assert_eq!(answers.len(), lines.len());
    for ((answer, (text, truth)), blamed) in answers.iter().zip(lines).zip(blamed.lines()) {
        assert_eq!(answer["commit"].as_str(), blamed.split(' ').next(), "the commit of {text}");
        for (key, value) in truth.as_object().into_iter().flatten() {
            assert_eq!(&answer[key], value, "the {key} of {text}");
        }
    }
    Ok(())
}
