//! The time of `backtrail import`, against `gzip -1` and agentsview.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use backtrail_testkit::{Sandbox, run};
use serde_json::{Value, json};

use super::meter::{self, Cost, median};
use super::project::{count_lines, lane_of, length_below, plain_repo, run_into};
use super::sessions::Sessions;
use super::table::{Figure, Row, Target};
use super::transcripts::Transcripts;
use super::{MB, peers};
use crate::Result;

const RUNS: usize = 5;

pub(super) fn measure(
    binary: &Path,
    transcripts: Transcripts,
    agentsview: Option<&Path>,
) -> Result<Vec<Row>> {
    let repo = plain_repo(1);
    let sandbox = repo.sandbox();
    let Sessions { files, bytes, .. } = Sessions::once(sandbox, transcripts)?;
    let backtrail = |command: &str, files: &[PathBuf]| -> Result<Value> {
        let mut backtrail = sandbox.command(repo.root(), binary);
        let output = run(backtrail.args([command, "--json"]).args(files)).success();
        Ok(serde_json::from_str(&output.stdout)?)
    };
    let import = |list: &str| {
        meter::cost(|| {
            let report = backtrail("import", &files)?;
            assert!(report[list].as_array().is_some_and(|all| !all.is_empty()), "none is {list}");
            assert!(list == "imported" || report["imported"] == json!([]), "it was not idempotent");
            Ok(())
        })
    };

    let (mut firsts, mut seconds, mut compressions) = (Vec::new(), Vec::new(), Vec::new());
    let mut peer_times = Vec::new();
    for run in 0..RUNS {
        firsts.push(import("imported")?);
        seconds.push(import("unchanged")?);
        let listed = backtrail("sessions", &[])?;
        if run == 0 {
            check_lines(&listed, &files)?;
        }
        let lane = lane_of(&listed)?;
        check_index(lane, || backtrail("stats", &[]))?;
        set_aside(sandbox, lane)?;

        let output = sandbox.path("baseline.gz");
        let mut gzip = sandbox.command(sandbox.root(), "gzip");
        gzip.args(["-1", "-c"]).args(&files);
        compressions.push(meter::cost(|| run_into(&mut gzip, &output))?);
        // Its writing must not be charged to the next import's syncs.
        File::open(output)?.sync_all()?;
        if let Some(agentsview) = agentsview {
            peer_times.push(cold_index(sandbox, agentsview, files.len())?.blocking);
        }
    }

    let row = |work: String, costs: &[Cost], time: fn(&Cost) -> Duration| {
        let figure = |costs: &[Cost]| Figure::Time(median(costs.iter().map(time).collect()));
        Row {
            work,
            measured: figure(costs),
            against: "`gzip -1`",
            baseline: figure(&compressions),
            target: Target::None,
        }
    };
    let work = format!("Importing {} transcripts, {} MB", files.len(), bytes / MB);
    let mut rows = vec![
        row(format!("{work}, blocking"), &firsts, |cost| cost.blocking),
        row(format!("{work}, total"), &firsts, |cost| cost.total),
        row("Importing them again, total".into(), &seconds, |cost| cost.total),
    ];
    if !peer_times.is_empty() {
        rows.push(Row {
            against: "agentsview's first `sync`",
            baseline: Figure::Time(median(peer_times)),
            target: Target::Ratio(0.3),
            ..row(format!("{work}, blocking"), &firsts, |cost| cost.blocking)
        });
    }
    Ok(rows)
}

/// Has agentsview index the sandbox's sessions from nothing, and gives the time that it took.
fn cold_index(sandbox: &Sandbox, agentsview: &Path, sessions: usize) -> Result<Cost> {
    let mut sync = peers::command(sandbox, agentsview)?;
    sync.arg("sync").env("AGENTSVIEW_NO_DAEMON", "1");
    let cost = meter::cost(|| {
        let said = run(&mut sync).success().to_string();
        let count = said.rsplit_once("Database: ").and_then(|(_, rest)| rest.split(' ').next());
        // It leaves out a session that has no message, and splits one that has branches.
        let count: usize = count.ok_or("agentsview reports no database")?.parse()?;
        assert!(count * 10 >= sessions * 9, "agentsview indexed only {count} sessions");
        Ok(())
    })?;
    set_aside(sandbox, &sandbox.home().join(".agentsview"))?;
    Ok(cost)
}

/// Gets a folder out of the way. After deleting it, ext4 would be slow to create files for a while.
fn set_aside(sandbox: &Sandbox, dir: &Path) -> Result<()> {
    Ok(fs::rename(dir, sandbox.path(backtrail_fs::random_hex::<6>()))?)
}

/// Checks that the import has left the index nothing to add.
fn check_index(lane: &Path, stats: impl FnOnce() -> Result<Value>) -> Result<()> {
    let before = length_below(&lane.join("index"))?;
    assert!(stats()?["total"]["total_tokens"].as_u64() > Some(0), "the index has no tokens");
    let after = length_below(&lane.join("index"))?;
    assert!(after <= before + before / 100, "the import did not index everything");
    Ok(())
}

/// Checks that the corpus has as many lines as the files.
fn check_lines(listed: &Value, files: &[PathBuf]) -> Result<()> {
    let mut stored = 0;
    for session in listed.as_array().into_iter().flatten() {
        let copies = session["other_copies"].as_array().into_iter().flatten();
        for path in copies.chain([&session["path"]]).filter_map(Value::as_str) {
            stored += count_lines(Path::new(path))?;
        }
    }
    let given = files.iter().map(|file| count_lines(file)).sum::<Result<usize>>()?;
    assert_eq!(stored, given, "the corpus lacks lines");
    Ok(())
}
