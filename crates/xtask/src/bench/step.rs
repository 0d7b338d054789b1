//! How long the agent waits for a step, against `git status`.

use std::path::Path;
use std::time::{Duration, Instant};

use backtrail_player::Player;
use serde_json::json;

use super::git_ai::GitAi;
use super::meter::{self, median};
use super::project::{Project, file};
use super::table::{Figure, Row, Target, thousands};
use crate::Result;

const TURNS: usize = 21;
/// The kinds of step that hooks take, in their order in a turn.
const KINDS: [&str; 4] = ["prompt", "shell", "task", "turn"];

pub(super) fn measure(binary: &Path, git_ai: Option<&Path>) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for (files, target) in [(50_000, 1.0), (1_000, 2.0)] {
        let (project, mut player) = Project::start(binary, files)?;
        let row = slowest_step(&project, &mut player, files, Target::Ratio(target))?;
        let peer = git_ai.map(|peer| slower_shell_hook(peer, files)).transpose()?;
        let peer = peer.map(|time| row.beside("git-ai's slower shell hook", time));
        rows.extend([row].into_iter().chain(peer));
    }
    Ok(rows)
}

fn changed_files(step: usize, files: usize) -> [String; 2] {
    [file(step * files / 200), file(files - 1 - step * files / 200)]
}

fn slower_shell_hook(git_ai: &Path, files: usize) -> Result<Duration> {
    let (mut peer, mut hooks) = (GitAi::start(git_ai, files)?, [Vec::new(), Vec::new()]);
    for step in 0..TURNS {
        let times = peer.shell(&changed_files(step, files), &format!("// Command {step}.\n"))?;
        hooks.iter_mut().zip(times).for_each(|(all, time)| all.push(time));
    }
    peer.commit(&changed_files(TURNS - 1, files)[0])?;
    Ok(hooks.map(median).into_iter().max().expect("there are two"))
}

fn slowest_step(
    project: &Project,
    player: &mut Player,
    files: usize,
    target: Target,
) -> Result<Row> {
    let (mut hooks, mut statuses) = (KINDS.map(|_| Vec::new()), Vec::new());
    for step in 0..TURNS * KINDS.len() {
        let changed = changed_files(step, files);
        let content = format!("// Changed before step {step}.\n");
        changed.iter().for_each(|path| project.repo.write(path, &content));

        let status = meter::cost(|| {
            let listing = project.repo.git(&["status", "--porcelain", "-uall"]);
            assert!(listing.contains(&changed[0]));
            Ok(())
        })?;
        statuses.push(status.blocking);
        let kind = step % KINDS.len();
        hooks[kind].push(take_step(player, KINDS[kind])?);
        check_step(project, KINDS[kind], &changed, &content)?;
    }
    project.check_health()?;

    let (time, kind) = hooks.map(median).into_iter().zip(KINDS).max().expect("there are kinds");
    Ok(Row {
        work: format!("Step on {} files, blocking (slowest: `{kind}`)", thousands(files)),
        measured: Figure::Time(time),
        against: "`git status`",
        baseline: Figure::Time(median(statuses)),
        target,
    })
}

/// Sends the event that causes a step of this kind, and returns how long its hook took.
fn take_step(player: &mut Player, kind: &str) -> Result<Duration> {
    let mut start = Instant::now();
    match kind {
        "prompt" => player.prompt("Change some files.")?,
        "shell" => {
            let call = json!({"tool_name": "Bash", "tool_input": {"command": "make"}});
            player.hook("PreToolUse", call)?;
        }
        "task" => player.subagent("Change two more.", |_| {
            start = Instant::now();
            Ok(())
        })?,
        _ => player.finish("They are changed.")?,
    }
    Ok(start.elapsed())
}

/// Checks that the hook itself saved both files, and left nothing to the worker.
fn check_step(project: &Project, kind: &str, changed: &[String], content: &str) -> Result<()> {
    let steps = project.report(&["steps", "--limit=2"])?;
    assert_eq!((&steps[0]["kind"], &steps[0]["partial"]), (&json!(kind), &json!(false)));
    // The first step has none to differ from.
    if let (Some(before), Some(after)) = (steps[1]["id"].as_str(), steps[0]["id"].as_str()) {
        let diff = project.report(&["diff", before, after])?;
        assert_eq!(diff["files"], json!(changed));
        let patch = diff["patch"].as_str().unwrap_or_default();
        assert_eq!(patch.matches(&format!("+{content}")).count(), changed.len());
    } else {
        assert_eq!(kind, KINDS[0], "the earlier step is missing");
    }
    Ok(())
}
