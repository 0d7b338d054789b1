//! The CPU time of `backtrail redact`, against `gzip -1`.

use std::fs::{self, File};
use std::io::Write as _;
use std::path::Path;
use std::time::Duration;

use backtrail_fs::random_hex;
use backtrail_testkit::{Sandbox, run};
use serde_json::json;

use super::meter::{self, median};
use super::project::{count_lines, gzip, run_into};
use super::table::{Figure, Row, Target};
use super::transcripts::Transcripts;
use super::{MB, peers};
use crate::Result;

const RUNS: usize = 7;
const MEGABYTES: u64 = 200;

pub(super) fn measure(
    binary: &Path,
    mut transcripts: Transcripts,
    kingfisher: Option<&Path>,
) -> Result<Vec<Row>> {
    let sandbox = Sandbox::new();
    let (input, output) = (sandbox.path("input.jsonl"), sandbox.path("output.jsonl"));
    let token = format!("ghp_{}", random_hex::<18>());
    for megabytes in 1..=MEGABYTES {
        transcripts.grow(&input, megabytes * MB)?;
        let message = json!({"role": "user", "content": format!("Planted: {token}")});
        let record = json!({"type": "user", "message": message});
        writeln!(File::options().append(true).open(&input)?, "{record}")?;
    }

    let (mut redactions, mut compressions) = (Vec::new(), Vec::new());
    let mut scans = Vec::new();
    for _ in 0..RUNS {
        let mut redact = sandbox.command(sandbox.root(), binary);
        redact.arg("redact").arg(&input);
        redactions.push(meter::cost(|| run_into(&mut redact, &output))?.total);
        compressions.push(meter::cost(|| gzip(&sandbox, &input).map(drop))?.total);
        scans.extend(kingfisher.map(|peer| scan(&sandbox, peer, &input)).transpose()?);
    }

    assert_eq!(count_lines(&output)?, count_lines(&input)?);
    let redacted = fs::read(output)?;
    let redacted = String::from_utf8_lossy(&redacted);
    assert!(redacted.matches("Planted: ").count() as u64 >= MEGABYTES, "records were lost");
    assert!(!redacted.contains(&token), "a planted token was not masked");
    let row = Row {
        work: format!("Redacting {MEGABYTES} MB, CPU"),
        measured: Figure::Time(median(redactions)),
        against: "`gzip -1`",
        baseline: Figure::Time(median(compressions)),
        target: Target::Ratio(0.5),
    };
    let peer = kingfisher.map(|_| row.beside("Kingfisher, which only scans", median(scans)));
    Ok([row].into_iter().chain(peer).collect())
}

/// Has Kingfisher scan a file, and gives the CPU time that it took.
fn scan(sandbox: &Sandbox, kingfisher: &Path, input: &Path) -> Result<Duration> {
    let mut scan = peers::command(sandbox, kingfisher)?;
    scan.arg("scan").arg(input).args(["--no-validate", "--no-update-check", "--format=json"]);
    let cost = meter::cost(|| {
        let said = run(&mut scan).stdout;
        let bytes = said.split("\"bytes_scanned\":").nth(1).unwrap_or_default().trim_start();
        let bytes: u64 = bytes.split(|c: char| !c.is_ascii_digit()).next().unwrap_or("").parse()?;
        assert!(bytes >= MEGABYTES * MB, "Kingfisher scanned only {bytes} bytes");
        Ok(())
    })?;
    Ok(cost.total)
}
