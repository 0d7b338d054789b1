//! The CPU time of a whole turn on a long transcript, against the same turn on a short one.

use std::fs::{self, File};
use std::io::Write as _;
use std::path::{Path, PathBuf};
use std::time::Duration;

use backtrail_player::Player;

use super::MB;
use super::meter::{self, median};
use super::project::{Project, count_lines, file};
use super::table::{Figure, Row, Target};
use super::transcripts::Transcripts;
use crate::Result;

const TURNS: usize = 31;
/// What each turn adds, besides its own few records. More would hide a cost that grows.
const TURN_LENGTH: u64 = 10_000;

struct Session {
    project: Project,
    player: Player,
    /// The transcript's copy in the corpus.
    record: PathBuf,
}

pub(super) fn measure(binary: &Path, mut transcripts: Transcripts) -> Result<Vec<Row>> {
    let lines = transcripts.take(TURN_LENGTH)?;
    let mut rows = Vec::new();
    for (work, commits, target) in
        [("Turn", false, Target::Ratio(1.2)), ("Turn with a commit", true, Target::None)]
    {
        let mut long = Session::start(binary, &mut transcripts, 50 * MB)?;
        let mut short = Session::start(binary, &mut transcripts, MB)?;
        let (mut on_long, mut on_short) = (Vec::new(), Vec::new());
        for turn in 1..=TURNS {
            on_long.push(long.play(turn, &lines, commits)?);
            on_short.push(short.play(turn, &lines, commits)?);
        }
        for Session { project, player, .. } in [long, short] {
            assert_eq!(project.linked_commits()?, 1 + if commits { TURNS } else { 0 });
            if commits {
                project.check_checkpoint(player.transcript_path())?;
            }
            project.check_health()?;
        }
        rows.push(Row {
            work: format!("{work} on a 50 MB transcript, total"),
            measured: Figure::Time(median(on_long)),
            against: "the same on 1 MB",
            baseline: Figure::Time(median(on_short)),
            target,
        });
    }
    Ok(rows)
}

impl Session {
    /// Starts a session whose first `length` bytes are recorded and checkpointed already.
    fn start(binary: &Path, transcripts: &mut Transcripts, length: u64) -> Result<Self> {
        let (project, mut player) = Project::start(binary, 1_000)?;
        player.prompt("Begin.")?;
        transcripts.grow(player.transcript_path(), length)?;
        player.write(&file(0), "// Begun.\n")?;
        player.finish("It is begun.")?;
        project.repo.commit_all("Begin");
        let sessions = project.report(&["sessions"])?;
        let record = sessions[0]["path"].as_str().ok_or("the session was not recorded")?.into();
        Ok(Self { project, player, record })
    }

    /// Plays a turn with an edit and a shell command, and returns its CPU time.
    fn play(&mut self, turn: usize, lines: &[u8], commits: bool) -> Result<Duration> {
        let player = &mut self.player;
        let cost = meter::cost(|| {
            player.prompt("Change a file.")?;
            File::options().append(true).open(player.transcript_path())?.write_all(lines)?;
            player.write(&file(turn), &format!("// Changed in turn {turn}.\n"))?;
            let command =
                if commits { "git commit --quiet --all --message=Change" } else { "true" };
            assert!(player.shell(command)?.status.success());
            Ok(player.finish(&format!("Turn {turn} is over."))?)
        })?;

        // No command has run since, so this is the worker's doing.
        self.project.settle()?;
        assert_eq!(count_lines(&self.record)?, count_lines(player.transcript_path())?);
        let stored = fs::read(&self.record)?;
        let end = String::from_utf8_lossy(&stored[stored.len() - 1000..]);
        assert!(end.contains(&format!("Turn {turn} is over.")), "the corpus lacks the turn");
        Ok(cost.total)
    }
}
