//! Whether a linked commit takes longer in a repository that has seen many sessions.

use std::path::Path;
use std::time::Duration;

use backtrail_player::Player;

use super::commit::{commit, has_trailer};
use super::meter::median;
use super::project::{Project, file};
use super::table::{Figure, Row, Target};
use crate::Result;

const ROUNDS: usize = 41;
const FILES: usize = 1_000;
const BATCHES: usize = 20;
const SESSIONS_IN_A_BATCH: usize = 50;

pub(super) fn measure(binary: &Path) -> Result<Vec<Row>> {
    let (old, mut old_player) = Project::start(binary, FILES)?;
    let (new, mut new_player) = Project::start(binary, FILES)?;
    for batch in 0..BATCHES {
        play_batch(&old, batch)?;
    }

    let (mut with_past, mut without) = (Vec::new(), Vec::new());
    for round in 0..ROUNDS {
        with_past.push(linked_commit(&old, &mut old_player, round)?);
        without.push(linked_commit(&new, &mut new_player, round)?);
    }
    assert_eq!((old.linked_commits()?, new.linked_commits()?), (BATCHES + ROUNDS, ROUNDS));
    for (project, player) in [(old, old_player), (new, new_player)] {
        project.check_checkpoint(player.transcript_path())?;
        project.check_health()?;
    }
    Ok(vec![Row {
        work: "Linked commit after 1,000 sessions, blocking".into(),
        measured: Figure::Time(median(with_past)),
        against: "the same after none",
        baseline: Figure::Time(median(without)),
        target: Target::Ratio(1.1),
    }])
}

/// Plays sessions that each change a file of their own, and commits their work together.
fn play_batch(project: &Project, batch: usize) -> Result<()> {
    for number in (batch * SESSIONS_IN_A_BATCH..).take(SESSIONS_IN_A_BATCH) {
        let mut player = project.session()?;
        change(&mut player, &file(number), &format!("// Changed in session {number}.\n"))?;
        // An agent that is killed, or whose terminal is closed, announces no end.
        if number % 2 == 0 {
            player.exit()?;
        }
        project.settle()?;
    }
    project.repo.commit_all("A batch");
    let sessions = project.report(&["show"])?["checkpoints"][0]["sessions"].take();
    assert_eq!(sessions.as_array().map(Vec::len), Some(SESSIONS_IN_A_BATCH));
    Ok(())
}

fn linked_commit(project: &Project, player: &mut Player, round: usize) -> Result<Duration> {
    change(player, &file(round), &format!("// Changed by the agent in round {round}.\n"))?;
    project.settle()?;
    let time = commit(&project.repo, &file(round))?;
    assert!(has_trailer(&project.repo), "the agent's work was not linked");
    Ok(time)
}

pub(super) fn change(player: &mut Player, path: &str, content: &str) -> Result<()> {
    player.prompt("Change a file.")?;
    player.write(path, content)?;
    Ok(player.finish("It is changed.")?)
}
