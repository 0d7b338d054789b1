//! `backtrail search` against `rg`, and what it takes to index a gigabyte.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Write as _;
use std::path::{Path, PathBuf};

use backtrail_testkit::run;
use serde_json::{Value, json};

use super::meter::{self, median};
use super::project::{Project, lane_of, length_below, run_into};
use super::sessions::Sessions;
use super::table::{Figure, Row, Target};
use super::transcripts::Transcripts;
use super::{MB, peers};
use crate::Result;

const RUNS: usize = 11;
/// How many hits `search` lists unless it is told otherwise.
const HITS: usize = 20;
/// It is planted in every hundredth session.
const RARE: &str = "zugzwang";
const QUERIES: [(&str, &str); 4] = [
    ("a rare word", RARE),
    ("a common word", "error"),
    ("a phrase", "\"does not exist\""),
    ("part of an identifier", "Metadata"),
];

pub(super) fn measure(binary: &Path, transcripts: Transcripts, rg: &Path) -> Result<Vec<Row>> {
    let (project, _) = Project::start(binary, 1)?;
    let sessions = Sessions::of_length(project.repo.sandbox(), transcripts, 1000 * MB)?;
    let planted = plant(&sessions.files)?;

    // The peak only rises, so the small import comes first, and `rg` later.
    let import = |path: &Path| run(project.backtrail(&["import"]).arg(path)).success();
    import(&sessions.files[0]);
    let small_peak = meter::peak_memory()?;
    import(&sessions.dir);
    let found = project.report(&["search", RARE])?;
    let peak = meter::peak_memory()?;
    assert_eq!(session_ids(&found), planted, "the planted prompts were not found");
    let indexed = project.report(&["stats", "--by", "session"])?["rows"].take();
    let listed = project.report(&["sessions"])?;
    assert_eq!(listed.as_array().map(Vec::len), Some(sessions.files.len()), "a session is missing");
    let has_tokens = |it: &&Value| it["token_usage"]["api_call_count"] != 0;
    let spenders = listed.as_array().into_iter().flatten().filter(has_tokens).count();
    assert_eq!(indexed.as_array().map(Vec::len), Some(spenders), "copies were taken for one");

    let mut rows = Vec::new();
    for (kind, query) in QUERIES {
        rows.push(compare(&project, &sessions, rg, kind, query)?);
    }
    let lane = lane_of(&listed)?;
    let index = length_below(&lane.join("index"))?;
    assert!(index > 0, "the index is somewhere else");
    rows.push(Row {
        work: "The index of 1 GB".into(),
        measured: Figure::Bytes(index),
        against: "the corpus",
        baseline: Figure::Bytes(length_below(lane)? - index),
        target: Target::Ratio(0.25),
    });
    rows.push(Row {
        work: "Peak memory while importing and indexing 1 GB".into(),
        measured: Figure::Bytes(peak),
        against: "the same for one session",
        baseline: Figure::Bytes(small_peak),
        target: Target::Under(Figure::Bytes(256 * MB)),
    });
    Ok(rows)
}

fn compare(
    project: &Project,
    sessions: &Sessions,
    rg: &Path,
    kind: &str,
    query: &str,
) -> Result<Row> {
    let (sandbox, text) = (project.repo.sandbox(), query.trim_matches('"'));
    let (shown, counted) = (sandbox.path("shown"), sandbox.path("counted"));
    let mut search = project.backtrail(&["search", query]);
    let mut grep = peers::command(sandbox, rg)?;
    grep.args(["--count", "--ignore-case", "--fixed-strings", text]).arg(&sessions.dir);
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for _ in 0..RUNS {
        ours.push(meter::cost(|| run_into(&mut search, &shown))?.blocking);
        theirs.push(meter::cost(|| run_into(&mut grep, &counted))?.blocking);
    }

    // The words of a phrase may have any punctuation between them, which `rg` does not allow.
    let letters = |text: &str| text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    let has_text = |said: &str| letters(said).contains(&letters(text));
    assert!(has_text(&fs::read_to_string(shown)?), "{kind} is not shown");
    let (hits, counted) = (project.report(&["search", query])?, fs::read_to_string(counted)?);
    assert!(session_ids(&hits).iter().any(|id| counted.contains(id)), "rg finds {kind} elsewhere");
    let hits = hits.as_array().ok_or("the hits are no list")?;
    assert!(hits.len() >= HITS.min(counted.lines().count()), "too few hits for {kind}");
    let is_right = |hit: &Value| hit["snippet"].as_str().is_some_and(has_text);
    assert!(hits.iter().all(is_right), "a hit lacks {kind}");
    Ok(Row {
        work: format!("Searching 1 GB for {kind}"),
        measured: Figure::Time(median(ours)),
        against: "`rg`",
        baseline: Figure::Time(median(theirs)),
        target: Target::Ratio(0.1),
    })
}

/// Ends some sessions with a prompt that has the rare word, and returns those.
fn plant(files: &[PathBuf]) -> Result<BTreeSet<String>> {
    let plant = |(number, path): (usize, &PathBuf)| {
        let id = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let record = json!({
            "type": "user",
            "uuid": format!("planted-{number}"),
            "sessionId": id,
            "timestamp": "2026-06-01T00:00:00Z",
            "message": {"role": "user", "content": format!("Is position {number} a {RARE}?")},
        });
        writeln!(File::options().append(true).open(path)?, "\n{record}")?;
        Ok(id)
    };
    files.iter().step_by(100).take(HITS).enumerate().map(plant).collect()
}

fn session_ids(hits: &Value) -> BTreeSet<String> {
    let hits = hits.as_array().into_iter().flatten();
    hits.map(|hit| hit["session_id"].as_str().expect("a hit has a session").to_owned()).collect()
}
