//! How long `blame` takes on a file with many linked commits, against `git blame`.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use backtrail_player::Player;
use fastrand::Rng;
use serde_json::{Value, json};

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

pub(super) fn measure(binary: &Path) -> Result<Vec<Row>> {
    let (project, mut player) = Project::start(binary, FILES)?;
    let (path, sandbox) = (file(0), project.repo.sandbox());
    let lines = make_history(&project, &mut player, &path)?;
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
    Ok(vec![Row {
        work: "Blame of a file with 50 linked commits".into(),
        measured: Figure::Time(median(ours)),
        against: "`git blame`",
        baseline: Figure::Time(median(gits)),
        target: Target::Ratio(2.0),
    }])
}

fn make_history(project: &Project, player: &mut Player, path: &str) -> Result<Vec<Line>> {
    let text = |lines: &[Line]| lines.iter().map(|(text, _)| text.as_str()).collect::<String>();
    let old = |text: &str| (text.to_owned(), json!({"author": "unknown"}));
    let mut lines: Vec<Line> = project.repo.read(path).split_inclusive('\n').map(old).collect();
    let mut rng = Rng::with_seed(1);
    for round in 0..COMMITS {
        let prompt = format!("Add part {round}.");
        let agent = json!({"author": "agent", "session_id": player.session_id(), "prompt": prompt});
        let new = |line| (format!("const PART_{round}_{line}: usize = {line};\n"), agent.clone());
        let place = rng.usize(..=lines.len());
        lines.splice(place..place, (0..LINES_IN_A_TURN).map(new));
        player.prompt(&prompt)?;
        player.write(path, &text(&lines))?;
        player.finish("It is added.")?;

        let note = (format!("// The user's note number {round}.\n"), json!({"author": "human"}));
        lines.insert(rng.usize(..=lines.len()), note);
        project.repo.write(path, text(&lines));
        project.repo.commit_all("Add a part");
        project.settle()?;
    }
    Ok(lines)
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
