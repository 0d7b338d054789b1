//! How long the user waits for a commit, against the same commit with no hooks.

use std::path::Path;
use std::time::Duration;

use backtrail_testkit::TestRepo;

use super::meter::{self, median};
use super::project::{Project, file, plain_repo};
use super::table::{Figure, Row, Target};
use crate::Result;

const ROUNDS: usize = 41;
const FILES: usize = 1_000;

pub(super) fn measure(binary: &Path) -> Result<Vec<Row>> {
    let (project, mut player) = Project::start(binary, FILES)?;
    let (recorded, unrecorded) = (&project.repo, plain_repo(FILES));
    let (mut linked, mut unrelated, mut plain) = (Vec::new(), Vec::new(), Vec::new());
    for round in 0..ROUNDS {
        let (agents, users) = (file(round), file(FILES - 1 - round));
        let content = format!("// Changed by the agent in round {round}.\n");
        player.prompt("Change a file.")?;
        player.write(&agents, &content)?;
        player.finish("It is changed.")?;
        project.settle()?;

        unrecorded.write(&agents, &content);
        plain.push(commit(&unrecorded, &agents)?);
        // The agent's work is still uncommitted, so the hook has to compare the two.
        recorded.write(&users, format!("// The user's note number {round}.\n"));
        unrelated.push(commit(recorded, &users)?);
        assert!(!has_trailer(recorded), "an unrelated commit was linked");
        linked.push(commit(recorded, &agents)?);
        assert!(has_trailer(recorded), "the agent's work was not linked");
    }
    assert_eq!(project.linked_commits()?, ROUNDS);
    project.check_checkpoint(player.transcript_path())?;
    project.check_health()?;

    let baseline = Figure::Time(median(plain));
    let row = |(kind, times, target)| Row {
        work: format!("{kind} commit on 1,000 files, blocking"),
        measured: Figure::Time(median(times)),
        against: "`git commit`, no hooks",
        baseline,
        target,
    };
    let kinds = [("Linked", linked, Target::Ratio(2.5)), ("Unrelated", unrelated, Target::None)];
    Ok(kinds.map(row).into())
}

/// Stages one file, and returns how long committing it took.
pub(super) fn commit(repo: &TestRepo, path: &str) -> Result<Duration> {
    repo.git(&["add", path]);
    let cost = meter::cost(|| {
        repo.git(&["commit", "--quiet", "--message=Change"]);
        Ok(())
    })?;
    Ok(cost.blocking)
}

pub(super) fn has_trailer(repo: &TestRepo) -> bool {
    repo.git(&["log", "-1", "--format=%B"]).contains("Backtrail-Checkpoint: ")
}
