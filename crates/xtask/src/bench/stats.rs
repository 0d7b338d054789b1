//! The time of `backtrail stats`, against ccusage.

use std::fs;
use std::path::Path;

use backtrail_testkit::run;
use serde_json::{Value, json};

use super::meter::{self, median};
use super::project::{Project, run_into};
use super::sessions::Sessions;
use super::share::add_past;
use super::table::{Figure, Row, Target};
use super::transcripts::Transcripts;
use super::{MB, peers};
use crate::Result;

const RUNS: usize = 11;
const COMMITS: usize = 2_000;
/// Our name and theirs for each kind of token.
const KINDS: [(&str, &str); 4] = [
    ("input_tokens", "inputTokens"),
    ("cache_creation_tokens", "cacheCreationTokens"),
    ("cache_read_tokens", "cacheReadTokens"),
    ("output_tokens", "outputTokens"),
];

pub(super) fn measure(binary: &Path, transcripts: Transcripts, ccusage: &Path) -> Result<Vec<Row>> {
    let (project, _) = Project::start(binary, 1)?;
    let sessions = Sessions::once(project.repo.sandbox(), transcripts)?;
    run(project.backtrail(&["import"]).arg(&sessions.dir)).success();
    let work = format!("Stats of {} sessions, {} MB", sessions.files.len(), sessions.bytes / MB);
    let alone = compare(&project, ccusage, work, Value::Null)?;

    add_past(&project, COMMITS)?;
    let lines = json!({"agent": 0, "human": 10 * COMMITS, "unknown": 0});
    let work = "The same with 2,000 recorded commits".into();
    Ok(vec![alone, compare(&project, ccusage, work, lines)?])
}

fn compare(project: &Project, ccusage: &Path, work: String, lines: Value) -> Result<Row> {
    // This also lets the index catch up, as a worker would have.
    project.report(&["stats"])?;
    let sandbox = project.repo.sandbox();
    let outputs = ["ours.json", "theirs.json"].map(|name| sandbox.path(name));
    let (mut stats, mut peer) =
        (project.backtrail(&["stats", "--json"]), peers::command(sandbox, ccusage)?);
    peer.args(["claude", "daily", "--offline", "--json"]);
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for _ in 0..RUNS {
        ours.push(meter::cost(|| run_into(&mut stats, &outputs[0]))?.blocking);
        theirs.push(meter::cost(|| run_into(&mut peer, &outputs[1]))?.blocking);
    }

    let our_report: Value = serde_json::from_slice(&fs::read(&outputs[0])?)?;
    let their_report: Value = serde_json::from_slice(&fs::read(&outputs[1])?)?;
    let total = &our_report["total"];
    for (kind, their_kind) in KINDS {
        let counts = [&total[kind], &total["subagent_tokens"][kind]];
        let count: u64 = counts.into_iter().filter_map(Value::as_u64).sum();
        assert_eq!(their_report["totals"][their_kind], count, "the {kind} differ");
    }
    assert!(total["total_tokens"].as_u64() > Some(0), "nothing was counted");
    assert_eq!(total["lines"], lines);
    Ok(Row {
        work,
        measured: Figure::Time(median(ours)),
        against: "ccusage",
        baseline: Figure::Time(median(theirs)),
        target: Target::Ratio(0.1),
    })
}
