//! How long the agent waits for a step, against `git status`.

use std::path::Path;
use std::time::{Duration, Instant};

use backtrail_player::Player;
use serde_json::json;

use super::meter::{self, median};
use super::project::{Project, file};
use super::table::{Figure, Row, Target};
use crate::Result;

const TURNS: usize = 21;
/// The kinds of step that hooks take, in their order in a turn.
const KINDS: [&str; 4] = ["prompt", "shell", "task", "turn"];

pub(super) fn measure(binary: &Path) -> Result<Vec<Row>> {
    Ok(vec![
        slowest_step(binary, 50_000, Target::Ratio(1.3))?,
        slowest_step(binary, 1_000, Target::None)?,
    ])
}

fn slowest_step(binary: &Path, files: usize, target: Target) -> Result<Row> {
    let (project, mut player) = Project::start(binary, files)?;
    let (mut hooks, mut statuses) = (KINDS.map(|_| Vec::new()), Vec::new());
    for step in 0..TURNS * KINDS.len() {
        let changed = [file(step * files / 200), file(files - 1 - step * files / 200)];
        let content = format!("// Changed before step {step}.\n");
        changed.iter().for_each(|path| project.repo.write(path, &content));

        let status = meter::cost(|| {
            let listing = project.repo.git(&["status", "--porcelain", "-uall"]);
            assert!(listing.contains(&changed[0]));
            Ok(())
        })?;
        statuses.push(status.blocking);
        let kind = step % KINDS.len();
        hooks[kind].push(take_step(&mut player, KINDS[kind])?);
        check_step(&project, KINDS[kind], &changed, &content)?;
    }
    project.check_health()?;

    let (time, kind) = hooks.map(median).into_iter().zip(KINDS).max().expect("there are kinds");
    Ok(Row {
        work: format!("Step on {},000 files, blocking (slowest: `{kind}`)", files / 1000),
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
