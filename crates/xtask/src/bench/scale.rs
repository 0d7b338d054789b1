//! Whether costs stay flat at ten times the usual size.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use backtrail_player::Player;
use serde_json::json;

use super::commit::{commit, has_trailer};
use super::meter::{self, median};
use super::past::change;
use super::project::{Project, file, run_into};
use super::table::{Figure, Row, Target};
use crate::Result;

const ROUNDS: usize = 21;
const FILES: usize = 1_000;
const MANY_FILES: usize = 500_000;
/// The usual number of sessions or steps, and ten times that.
const SIZES: [usize; 2] = [1_000, 10_000];
/// What counts as flat.
const FLAT: Target = Target::Ratio(1.2);
/// A commit ends so many steps.
const STEPS_IN_A_COMMIT: usize = 50;

/// Commands that people wait for, each with a text that it must print.
const COMMANDS: [(&[&str], &str); 5] = [
    (&["status"], "Claude Code"),
    (&["show"], "Change a file."),
    (&["steps", "--limit=20"], "Change a file."),
    (&["undo", "--dry-run"], ".rs"),
    (&["search", "change"], "Change a file."),
];

/// Plays turns and commits them. A step may miss its deadline here, so those are counted.
pub(super) fn files(binary: &Path) -> Result<Vec<Row>> {
    let (project, mut player) = Project::start(binary, MANY_FILES)?;
    let repo = &project.repo;
    let git = |args: &[&str]| {
        let cost = meter::cost(|| {
            repo.git(args);
            Ok(())
        });
        cost.map(|cost| cost.blocking)
    };
    let (mut times, mut cut_short) = ([const { Vec::new() }; 5], 0);
    for round in 0..ROUNDS {
        let (agents, users) = (file(round * MANY_FILES / ROUNDS), file(MANY_FILES - 1 - round));
        repo.write(&users, format!("// The user's note number {round}.\n"));
        repo.git(&["add", &users]);
        let plain = git(&["-c", "core.hooksPath=/dev/null", "commit", "--message=Change"])?;
        let prompt = meter::cost(|| Ok(player.prompt("Change a file.")?))?.blocking;
        player.write(&agents, &format!("// Changed by the agent in round {round}.\n"))?;
        let end = meter::cost(|| Ok(player.finish("It is changed.")?))?.blocking;
        let status = git(&["status", "--porcelain", "-uall"])?;
        let steps = project.report(&["steps", "--limit=2"])?;
        let is_whole = [0, 1].iter().all(|at| steps[at]["partial"] == json!(false));
        let linked = commit(repo, &agents)?;
        assert!(!is_whole || has_trailer(repo), "the agent's work was not linked");
        cut_short += usize::from(!is_whole);
        times
            .iter_mut()
            .zip([prompt, end, status, linked, plain])
            .for_each(|(all, it)| all.push(it));
    }
    project.check_health()?;

    let [prompt, end, status, linked, plain] = times.map(|all| Figure::Time(median(all)));
    let row = |work: String, measured, (against, baseline), target| Row {
        work: format!("{work}, on 500,000 files, blocking"),
        measured,
        against,
        baseline,
        target: Target::Ratio(target),
    };
    let first = format!(
        "A turn's first step, after a commit ({cut_short} of {ROUNDS} turns had a partial step)"
    );
    Ok(vec![
        row(first, prompt, ("`git status`", status), 1.0),
        row("Its last step".into(), end, ("`git status`", status), 1.0),
        row("Its commit".into(), linked, ("`git commit`, no hooks", plain), 1.3),
    ])
}

pub(super) fn sessions(binary: &Path) -> Result<Vec<Row>> {
    compare(binary, "sessions", |project, _, sessions| {
        let (sandbox, root) = (project.repo.sandbox(), project.repo.root());
        for number in 0..sessions {
            // It finds no hooks in the settings there.
            let mut past = Player::new(&sandbox.env(), root)?.with_settings_of(&sandbox.home());
            past.prompt(&format!("Explain file number {number}."))?;
            past.read(&file(number % FILES))?;
            past.finish("It has thirty constants.")?;
        }
        let imported = project.report(&["import"])?["imported"].take();
        assert_eq!(imported.as_array().map(Vec::len), Some(sessions), "sessions are missing");
        Ok(())
    })
}

pub(super) fn steps(binary: &Path) -> Result<Vec<Row>> {
    compare(binary, "steps", |project, player, steps| {
        for first in (0..steps).step_by(STEPS_IN_A_COMMIT) {
            player.prompt("Run some commands.")?;
            for step in first + 2..first + STEPS_IN_A_COMMIT {
                project.repo.write(file(step % FILES), format!("// Before step {step}.\n"));
                player.shell(":")?;
            }
            player.finish("They have run.")?;
            project.repo.commit_all("Some steps");
            project.settle()?;
        }
        let listed = project.report(&["steps", &format!("--limit={steps}")])?;
        assert_eq!(listed.as_array().map(Vec::len), Some(steps), "steps are missing");
        Ok(())
    })
}

/// Has `grow` give two repositories a past of each size, and then does the same work in both.
fn compare(
    binary: &Path,
    unit: &str,
    grow: impl Fn(&Project, &mut Player, usize) -> Result<()>,
) -> Result<Vec<Row>> {
    let mut sides = Vec::new();
    for size in SIZES {
        let (project, mut player) = Project::start(binary, FILES)?;
        grow(&project, &mut player, size)?;
        let player = project.session()?;
        sides.push((project, player, Vec::new()));
    }
    for round in 0..ROUNDS {
        for (project, player, times) in &mut sides {
            times.push(play_round(project, player, round)?);
        }
    }
    sides.iter().try_for_each(|(project, ..)| project.check_health())?;

    let works = ["A turn, blocking", "A turn, total", "A linked commit, blocking"];
    let commands = COMMANDS.map(|(args, _)| format!("`{}`", args.join(" ")));
    let row = |(position, work)| {
        let time = |side: usize| median(sides[side].2.iter().map(|all| all[position]).collect());
        Row {
            work: format!("{work}, after 10,000 {unit}"),
            measured: Figure::Time(time(1)),
            against: "the same after 1,000",
            baseline: Figure::Time(time(0)),
            target: FLAT,
        }
    };
    Ok(works.map(String::from).into_iter().chain(commands).enumerate().map(row).collect())
}

/// Times a turn, its commit and each of the commands.
fn play_round(project: &Project, player: &mut Player, round: usize) -> Result<Vec<Duration>> {
    let content = format!("// Changed by the agent in round {round}.\n");
    let turn = meter::cost(|| change(player, &file(round), &content))?;
    let mut times = vec![turn.blocking, turn.total, commit(&project.repo, &file(round))?];
    assert!(has_trailer(&project.repo), "the agent's work was not linked");
    assert_eq!(project.report(&["steps", "--limit=1"])?[0]["kind"], json!("turn"));
    let output = project.repo.sandbox().path("printed");
    for (args, text) in COMMANDS {
        let mut command = project.backtrail(args);
        times.push(meter::cost(|| run_into(command.stderr(Stdio::null()), &output))?.blocking);
        assert!(std::fs::read_to_string(&output)?.contains(text), "`{}` lacks {text}", args[0]);
    }
    Ok(times)
}
