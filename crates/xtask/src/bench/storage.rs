//! The bytes of a long session's checkpoints, against one compressed copy of its transcript.

use std::path::Path;

use backtrail_fs::tree_size;

use super::MB;
use super::project::{Project, file, gzip};
use super::table::{Figure, Row, Target};
use super::transcripts::Transcripts;
use crate::Result;

const COMMITS: usize = 50;
const MEGABYTES: u64 = 25;

pub(super) fn measure(binary: &Path, mut transcripts: Transcripts) -> Result<Vec<Row>> {
    let (project, mut player) = Project::start(binary, 1_000)?;
    for commit in 1..=COMMITS {
        player.prompt("Change a file and commit it.")?;
        let length = MEGABYTES * MB * commit as u64 / COMMITS as u64;
        transcripts.grow(player.transcript_path(), length)?;
        player.write(&file(commit), &format!("// Changed for commit {commit}.\n"))?;
        // A commit in mid-turn costs the most: its checkpoint is written and then completed.
        assert!(player.shell("git commit --quiet --all --message=Change")?.status.success());
        player.finish("It is committed.")?;
        project.settle()?;
    }
    let bytes = tree_size(&project.state("checkpoints.git"))?;

    assert_eq!(project.linked_commits()?, COMMITS);
    project.check_checkpoint(player.transcript_path())?;
    project.check_health()?;
    Ok(vec![Row {
        work: format!("Checkpoints of {COMMITS} commits over {MEGABYTES} MB"),
        measured: Figure::Bytes(bytes),
        against: "`gzip -1` of the transcript",
        baseline: Figure::Bytes(gzip(project.repo.sandbox(), player.transcript_path())?),
        target: Target::Ratio(1.5),
    }])
}
