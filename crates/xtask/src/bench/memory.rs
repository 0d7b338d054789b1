//! The peak memory of hooks, workers and their gits on a huge transcript.

use std::path::Path;

use backtrail_player::Player;

use super::project::{Project, file};
use super::table::{Figure, Row, Target};
use super::transcripts::Transcripts;
use super::{MB, meter};
use crate::Result;

/// Enough for the worker to merge the packs of the checkpoints.
const COMMITS: usize = 30;

pub(super) fn measure(binary: &Path, mut transcripts: Transcripts) -> Result<Vec<Row>> {
    // The peak only rises, so the small session comes first and the checks last.
    let small = record(binary, &mut transcripts, MB)?;
    let baseline = meter::peak_memory()?;
    let huge = record(binary, &mut transcripts, 1000 * MB)?;
    let peak = meter::peak_memory()?;

    for (project, player) in [small, huge] {
        assert_eq!(project.linked_commits()?, COMMITS);
        project.check_checkpoint(player.transcript_path())?;
        project.check_health()?;
    }
    Ok(vec![Row {
        work: "Peak memory on a 1 GB transcript".into(),
        measured: Figure::Bytes(peak),
        against: "the same on 1 MB",
        baseline: Figure::Bytes(baseline),
        target: Target::Under(Figure::Bytes(64 * MB)),
    }])
}

/// Plays a session whose first turn writes all `length` bytes, and whose every turn commits.
fn record(binary: &Path, transcripts: &mut Transcripts, length: u64) -> Result<(Project, Player)> {
    let (project, mut player) = Project::start(binary, 1_000)?;
    for commit in 0..COMMITS {
        player.prompt("Change a file and commit it.")?;
        transcripts.grow(player.transcript_path(), length)?;
        player.write(&file(commit), &format!("// Changed for commit {commit}.\n"))?;
        assert!(player.shell("git commit --quiet --all --message=Change")?.status.success());
        // This hook itself copies whatever the worker has not reached.
        player.hook("PreCompact", serde_json::json!({"trigger": "auto"}))?;
        player.finish("It is committed.")?;
        project.settle()?;
    }
    player.exit()?;
    Ok((project, player))
}
