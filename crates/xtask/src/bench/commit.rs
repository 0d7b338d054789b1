//! How long the user waits for a commit, against the same commit with no hooks.

use std::path::Path;
use std::time::Duration;

use backtrail_player::Player;
use backtrail_testkit::TestRepo;

use super::git_ai::GitAi;
use super::meter::{self, median};
use super::project::{Project, file, plain_repo};
use super::table::{Figure, Row, Target, thousands};
use crate::Result;

const ROUNDS: usize = 41;

pub(super) fn measure(binary: &Path, git_ai: Option<&Path>) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for (files, target) in [(1_000, 2.5), (50_000, 1.3)] {
        let (project, mut player) = Project::start(binary, files)?;
        let unrecorded = plain_repo(files);
        let [linked, unrelated] =
            commits(&project, &mut player, &unrecorded, files, Target::Ratio(target))?;
        let peer = git_ai.map(|peer| commit_with_git_ai(peer, files)).transpose()?;
        let peer = peer.map(|time| linked.beside("the same with git-ai's daemon", time));
        rows.extend([linked].into_iter().chain(peer).chain([unrelated]));
    }
    Ok(rows)
}

fn commit_with_git_ai(git_ai: &Path, files: usize) -> Result<Duration> {
    let mut peer = GitAi::start(git_ai, files)?;
    let commit = |round| {
        peer.write(&file(round), &format!("// Changed by the agent in round {round}.\n"))?;
        peer.commit(&file(round))
    };
    Ok(median((0..ROUNDS / 2).map(commit).collect::<Result<_>>()?))
}

/// Measures linked and unrelated commits, against those in a repository that is `unrecorded`.
fn commits(
    project: &Project,
    player: &mut Player,
    unrecorded: &TestRepo,
    files: usize,
    target: Target,
) -> Result<[Row; 2]> {
    let recorded = &project.repo;
    let (mut linked, mut unrelated, mut plain) = (Vec::new(), Vec::new(), Vec::new());
    for round in 0..ROUNDS {
        let (agents, users) = (file(round), file(files - 1 - round));
        let content = format!("// Changed by the agent in round {round}.\n");
        player.prompt("Change a file.")?;
        player.write(&agents, &content)?;
        player.finish("It is changed.")?;
        project.settle()?;

        unrecorded.write(&agents, &content);
        plain.push(commit(unrecorded, &agents)?);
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
        work: format!("{kind} commit on {} files, blocking", thousands(files)),
        measured: Figure::Time(median(times)),
        against: "`git commit`, no hooks",
        baseline,
        target,
    };
    Ok([("Linked", linked, target), ("Unrelated", unrelated, Target::None)].map(row))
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
