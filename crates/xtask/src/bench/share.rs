//! Whether a checkpoint costs more among many, and how many bytes a push sends.

use std::fmt::Write as _;
use std::fs;
use std::path::Path;
use std::time::Duration;

use backtrail_checkpoint::backend::{self, FileSet};
use backtrail_checkpoint::record::{FileLines, LineAuthor, LineRecord, LineRun, SessionRecord};
use backtrail_checkpoint::{
    BackfillAttribution, Checkpoint, CheckpointId, CopyCheckpoint, PersistentStore as _, Redacted,
    WriteRequest, WriteSession,
};
use backtrail_git::ObjectFormat;
use backtrail_player::Player;
use backtrail_store_git::{GitStore, REF};
use backtrail_testkit::{run, run_with_input};
use jiff::Timestamp;

use super::MB;
use super::meter::{cost, median};
use super::project::{Project, file};
use super::table::{Figure, Row, Target};
use super::transcripts::Transcripts;
use crate::Result;

const ROUNDS: usize = 15;
/// Stands in for the server. It keeps what it is sent, and the CPU time of its git.
const RECEIVER: &str = "tee \"$1/received\" | git receive-pack \"$1\"; times > \"$1/times\"\n";

/// The costs of one checkpoint in each round.
#[derive(Default)]
struct Costs {
    write: Vec<Duration>,
    show: Vec<Duration>,
    push: Vec<Duration>,
    push_without_server: Vec<Duration>,
}

pub(super) fn measure(binary: &Path, mut transcripts: Transcripts) -> Result<Vec<Row>> {
    let mut teams = [with_past(binary, 100_000)?, with_past(binary, 1_000)?];
    let [mut many, mut few] = [Costs::default(), Costs::default()];
    for (_, player) in &mut teams {
        player.prompt("Look around.")?;
        transcripts.grow(player.transcript_path(), MB)?;
        player.finish("I have.")?;
    }
    for round in 0..ROUNDS {
        for ((project, player), costs) in teams.iter_mut().zip([&mut many, &mut few]) {
            play_round(project, player, round, costs)?;
        }
    }
    for ((project, _), past) in teams.iter().zip([100_000, 1_000]) {
        assert_eq!(shared(project), past + ROUNDS);
        project.check_health()?;
    }
    let row = |work: &str, many, few| Row {
        work: format!("{work} among 100,000"),
        measured: Figure::Time(median(many)),
        against: "the same among 1,000",
        baseline: Figure::Time(median(few)),
        target: Target::Ratio(2.0),
    };
    Ok(vec![
        row("Writing a checkpoint, total,", many.write, few.write),
        row("Showing one, total,", many.show, few.show),
        row("Pushing one, total,", many.push_without_server, few.push_without_server),
        row("The same with the server's git,", many.push, few.push),
        bytes_sent(binary, transcripts)?,
    ])
}

fn play_round(
    project: &Project,
    player: &mut Player,
    round: usize,
    costs: &mut Costs,
) -> Result<()> {
    player.prompt("Change a file.")?;
    player.write(&file(round), &format!("// Changed in round {round}.\n"))?;
    player.finish("It is changed.")?;
    let commit = || {
        project.repo.git(&["commit", "--quiet", "--all", "--message=Change"]);
        Ok(())
    };
    costs.write.push(cost(commit)?.total);
    let expect = |args: &[&str], text: &str| {
        assert!(run(&mut project.backtrail(args)).success().stdout.contains(text));
        Ok(())
    };
    costs.show.push(cost(|| expect(&["show"], "It is changed."))?.total);
    project.repo.git(&["push", "--quiet"]);
    let push = cost(|| expect(&["push", "origin"], "Sent 1 checkpoint"))?.total;
    costs.push.push(push);
    costs.push_without_server.push(push.saturating_sub(servers_time(project)?));
    Ok(())
}

fn bytes_sent(binary: &Path, mut transcripts: Transcripts) -> Result<Row> {
    let (project, mut player) = with_past(binary, 0)?;
    let mut sent = Vec::new();
    for (round, length) in [25 * MB, 25 * MB + 100_000].into_iter().enumerate() {
        player.prompt("Change a file.")?;
        transcripts.grow(player.transcript_path(), length)?;
        player.write(&file(round), "// Changed.\n")?;
        player.finish("It is changed.")?;
        project.repo.shell("git commit --quiet --all --message=Change; git push --quiet");
        project.report(&["push", "origin"])?;
        sent.push(fs::metadata(project.repo.sandbox().path("remote.git/received"))?.len());
    }
    assert_eq!(shared(&project), 2);
    project.check_checkpoint(player.transcript_path())?;
    Ok(Row {
        work: "Sent for one more checkpoint of a 25 MB session".into(),
        measured: Figure::Bytes(sent[1]),
        against: "its first",
        baseline: Figure::Bytes(sent[0]),
        target: Target::Under(Figure::Bytes(MB)),
    })
}

/// Makes a project whose remote has so many linked commits, with their checkpoints.
fn with_past(binary: &Path, count: usize) -> Result<(Project, Player)> {
    let (project, player) = Project::start(binary, 1_000)?;
    add_past(&project, count)?;
    let repo = &project.repo;
    fs::write(repo.sandbox().path("receiver"), RECEIVER)?;
    repo.shell(
        "git init --quiet --bare ../remote.git; git remote add origin ../remote.git
         git config remote.origin.receivepack 'sh ../receiver'; git push --quiet -u origin main",
    );
    project.report(&["push", "origin"])?;
    Ok((project, player))
}

/// Adds so many linked commits of ten lines each, with their checkpoints.
pub(super) fn add_past(project: &Project, count: usize) -> Result<()> {
    let (repo, mut rng) = (&project.repo, fastrand::Rng::with_seed(6));
    let ids: Vec<CheckpointId> = (0..count)
        .map(|_| format!("{:012x}", rng.u64(..1 << 48)).parse())
        .collect::<std::result::Result<_, _>>()?;
    let mut history = "reset refs/heads/past\nfrom refs/heads/main\n".to_owned();
    for (number, id) in ids.iter().enumerate() {
        let time = 1_700_000_000 + number;
        writeln!(
            history,
            "commit refs/heads/past\ncommitter Test <test@example.com> {time} +0000"
        )?;
        writeln!(history, "data <<END\nChange\n\nBacktrail-Checkpoint: {id}\nEND")?;
    }
    let mut import = repo.sandbox().command(repo.root(), "git");
    run_with_input(import.args(["fast-import", "--quiet"]), history.as_bytes()).success();
    let commits = repo.git(&["rev-list", "--reverse", "main..past"]);
    repo.git(&["reset", "--quiet", "--hard", "past"]);

    let store = GitStore::open(&repo.sandbox().env(), &project.state(""), ObjectFormat::Sha1)?;
    let past: Vec<_> = ids.iter().zip(commits.lines()).enumerate().collect();
    for some in past.chunks(10_000) {
        store.update(|batch| {
            some.iter().try_for_each(|(number, (id, commit))| {
                let checkpoint = past_checkpoint(batch.base().files(id)?, commit, *number)?;
                batch.write(&CopyCheckpoint::mirrored(checkpoint).into()).map(drop)
            })
        })?;
    }
    assert_eq!(store.find("")?.len(), count);
    Ok(())
}

/// Fills in a checkpoint with one short turn that added ten lines.
fn past_checkpoint(
    mut files: FileSet,
    commit: &str,
    number: usize,
) -> backtrail_checkpoint::Result<Checkpoint> {
    let (id, prompt) = (files.id().clone(), format!("Make change {number}."));
    let session = format!("session-{}", number / 5).parse().expect("it is a valid id");
    let mut slot = WriteSession::new(SessionRecord::new(id.clone(), session, Timestamp::now()));
    let line = serde_json::json!({"type": "user", "message": {"role": "user", "content": prompt}});
    slot.transcript = Some(Redacted::assume_stored(format!("{line}\n")).into());
    slot.prompts.push(Redacted::assume_stored(prompt));

    let (mut run, mut lines) = (LineRun::new(1, LineAuthor::Human, None), FileLines::default());
    run.hashes.extend((0..10).map(|line| (number * 10 + line) as u64));
    (lines.path, lines.runs) = (file(number % 1_000), vec![run]);
    let mut record = LineRecord::new(commit, 1_700_000_000 + number as i64);
    (record.checkpoints, record.files) = (vec![id.clone()], vec![lines]);
    let mut authors = BackfillAttribution::new(id);
    authors.lines = Some(record);

    for request in [WriteRequest::from(slot), authors.into()] {
        files = files
            .edited(|files, folder, writer| backend::apply(&request, files, folder, writer))?;
    }
    Ok(Checkpoint::load(files)?.expect("it has just been written"))
}

/// Counts the checkpoints that the remote has.
fn shared(project: &Project) -> usize {
    let listing =
        project.repo.git(&["--git-dir=../remote.git", "ls-tree", "-rd", "--name-only", REF]);
    listing.lines().filter(|path| path.matches('/').count() == 1).count()
}

/// The CPU time of the server's side of the last push. `times` prints it last, as `0m0.01s 0m0s`.
fn servers_time(project: &Project) -> Result<Duration> {
    let times = fs::read_to_string(project.repo.sandbox().path("remote.git/times"))?;
    let mut seconds = 0.0;
    for time in times.lines().last().unwrap_or_default().split_whitespace() {
        let (minutes, rest) = time.trim_end_matches('s').split_once('m').ok_or("no time")?;
        seconds += minutes.parse::<f64>()? * 60.0 + rest.parse::<f64>()?;
    }
    Ok(Duration::from_secs_f64(seconds))
}
