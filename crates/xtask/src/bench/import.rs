//! The time of `backtrail import`, against `gzip -1`.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use backtrail_testkit::run;
use serde_json::{Value, json};

use super::MB;
use super::generator::SESSION_ID;
use super::meter::{self, Cost, median};
use super::project::{count_lines, plain_repo, run_into};
use super::table::{Figure, Row, Target};
use super::transcripts::Transcripts;
use crate::Result;

const RUNS: usize = 5;
/// How many sessions of a megabyte stand in for real ones.
const GENERATED: usize = 300;

pub(super) fn measure(binary: &Path, transcripts: Transcripts) -> Result<Vec<Row>> {
    let repo = plain_repo(1);
    let sandbox = repo.sandbox();
    let files = sessions(transcripts, sandbox.root())?;
    let bytes = files.iter().map(|file| Ok(fs::metadata(file)?.len())).sum::<Result<u64>>()?;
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
    for run in 0..RUNS {
        firsts.push(import("imported")?);
        seconds.push(import("unchanged")?);
        let listed = backtrail("sessions", &[])?;
        if run == 0 {
            check_lines(&listed, &files)?;
        }
        let body = Path::new(listed[0]["path"].as_str().ok_or("no session is listed")?);
        fs::remove_dir_all(body.ancestors().nth(3).ok_or("the record is in no lane")?)?;

        let output = sandbox.path("baseline.gz");
        let mut gzip = sandbox.command(sandbox.root(), "gzip");
        gzip.args(["-1", "-c"]).args(&files);
        compressions.push(meter::cost(|| run_into(&mut gzip, &output))?);
        // Its writing must not be charged to the next import's syncs.
        File::open(output)?.sync_all()?;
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
    Ok(vec![
        row(format!("{work}, blocking"), &firsts, |cost| cost.blocking),
        row(format!("{work}, total"), &firsts, |cost| cost.total),
        row("Importing them again, total".into(), &seconds, |cost| cost.total),
    ])
}

/// Gives one file for each session. Generated ones are written into `dir`.
fn sessions(mut transcripts: Transcripts, dir: &Path) -> Result<Vec<PathBuf>> {
    if let Transcripts::Real(real) = &transcripts {
        return Ok(real.paths.iter().map(std::path::absolute).collect::<Result<_, _>>()?);
    }
    let write = |number| {
        let (id, text) = (format!("session-{number}"), String::from_utf8(transcripts.take(MB)?)?);
        let path = dir.join(format!("{id}.jsonl"));
        fs::write(&path, text.replace(SESSION_ID, &id))?;
        Ok(path)
    };
    (0..GENERATED).map(write).collect()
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
