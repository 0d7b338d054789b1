//! The journal against SQLite for writing, and against a bare parse for resuming.

use std::fs::{self, File};
use std::io::{BufRead as _, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use backtrail_journal::{Journal, Message, Note, Options, Outcome, Start, Store, Usage};
use backtrail_testkit::Sandbox;
use rusqlite::Connection;
use serde_json::{Value, json};

use super::generator::Generator;
use super::meter::median;
use super::table::{Figure, Row, Target};
use crate::Result;

const ROUNDS: usize = 21;
const TURNS_PER_ROUND: usize = 200;
const RESUMES: usize = 11;
const RESUMED_MESSAGES: usize = 100_000;

/// A prompt, a call, its result and a reply.
type Turn = [Message; 4];

pub(super) fn measure() -> Result<Vec<Row>> {
    let (sandbox, mut generator) = (Sandbox::new(), Generator::new()?);
    let mut rows = append(&sandbox.path("append"), &mut generator)?;
    rows.push(resume(&sandbox.path("short"), &mut generator, 1)?);
    rows.push(resume(&sandbox.path("long"), &mut generator, 40)?);
    Ok(rows)
}

/// One reading, in a process of its own so that no earlier one has warmed or cluttered the heap.
#[derive(clap::Args)]
pub(super) struct Reading {
    /// The home whose session is to be resumed
    #[arg(long)]
    resume: Option<PathBuf>,
    /// The transcript that is to be parsed
    #[arg(long)]
    parse: Option<PathBuf>,
}

impl Reading {
    pub(super) fn run(&self) -> Result<Option<Duration>> {
        let mut times = Vec::new();
        if let Some(home) = &self.resume {
            let start = || Ok(Store::open(home, home)?.start(Start::Continue, options()).wait()?);
            let (_, restored) = timed(&mut times, start)?;
            assert_eq!(restored.conversation.len(), RESUMED_MESSAGES);
            assert_eq!(restored.usage.api_call_count as usize, RESUMED_MESSAGES / 4);
        } else if let Some(path) = &self.parse {
            let records: Vec<Value> = timed(&mut times, || {
                let (mut file, mut line, mut records) =
                    (BufReader::new(File::open(path)?), String::new(), Vec::new());
                while file.read_line(&mut line)? > 0 {
                    records.push(serde_json::from_str(&line)?);
                    line.clear();
                }
                Ok(records)
            })?;
            assert!(records.len() > RESUMED_MESSAGES);
        }
        Ok(times.pop())
    }
}

fn read_apart(flag: &str, path: &Path) -> Result<Duration> {
    let mut child = Command::new(std::env::current_exe()?);
    let output = child
        .args(["measure", "journal", "-", flag])
        .arg(path)
        .stderr(Stdio::inherit())
        .output()?;
    Ok(Duration::from_nanos(str::from_utf8(&output.stdout)?.trim().parse()?))
}

fn options() -> Options {
    Options::new("bench").version("1.0.0").git_branch("main")
}

/// Makes a turn whose texts have up to so many lines.
fn turn(generator: &mut Generator, lines: usize) -> Turn {
    let mut text = || generator.text(lines);
    let block =
        json!({"type": "tool_use", "id": "c", "name": "shell", "input": {"command": text()}});
    let call = Message::assistant(json!([block]));
    let result = Message::tool_result(&call, "c", Ok(text()));
    [Message::user(text()), call, result, Message::assistant(text())]
}

fn begin(journal: &Journal, [prompt, rest @ ..]: &Turn) -> Result<backtrail_journal::Turn> {
    let turn = journal.begin_turn(prompt)?;
    rest.iter().try_for_each(|message| journal.append(message).map(drop))?;
    journal.note(Note::Usage(Usage::of_call(900, 0, 20_000, 300)))?;
    Ok(turn)
}

fn timed<T>(times: &mut Vec<Duration>, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let start = Instant::now();
    work().inspect(|_| times.push(start.elapsed()))
}

/// The tables of the baselines. Only the first refuses a message twice, as the journal does.
const TABLES: [(&str, &str); 2] = [
    ("SQLite in WAL mode, ids unique", "(uuid TEXT UNIQUE, record TEXT NOT NULL)"),
    ("SQLite in WAL mode, no index", "(uuid TEXT, record TEXT NOT NULL)"),
];

fn append(home: &Path, generator: &mut Generator) -> Result<Vec<Row>> {
    let store = Store::open(home, home)?;
    let (journal, _) = store.start(Start::New, options()).wait()?;
    let mut baselines = Vec::new();
    for (number, (name, columns)) in TABLES.into_iter().enumerate() {
        let database = Connection::open(home.join(format!("{number}.db")))?;
        database.execute_batch(&format!(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE records {columns}"
        ))?;
        baselines.push((name, database, Vec::new()));
    }
    let (path, mut stored) = (journal.transcript_path().ok_or("nothing is stored")?, 0);
    let mut ours = Vec::new();
    for _ in 0..ROUNDS {
        let turns: Vec<_> = (0..TURNS_PER_ROUND).map(|_| turn(generator, 40)).collect();
        timed(&mut ours, || {
            turns
                .iter()
                .try_for_each(|it| Ok(begin(&journal, it)?.finish(Outcome::Completed).wait()?))
        })?;
        // SQLite gets the very records that the journal has made, and only has to encode them.
        let text = fs::read_to_string(&path)?;
        let lines = text.lines().skip(1 + stored);
        let records = lines.map(serde_json::from_str).collect::<Result<Vec<Value>, _>>()?;
        assert_eq!(records.len(), 6 * TURNS_PER_ROUND);
        stored += records.len();
        for (_, database, times) in &mut baselines {
            timed(times, || records.chunks(6).try_for_each(|turn| insert(database, turn)))?;
        }
    }
    journal.close().wait()?;
    let resumed = store.start(Start::Continue, options()).wait()?.1.conversation.len();
    assert_eq!(resumed, 4 * ROUNDS * TURNS_PER_ROUND);
    let row = |(against, database, times): (_, Connection, _)| {
        let rows: i64 = database.query_row("SELECT count(*) FROM records", [], |row| row.get(0))?;
        assert_eq!(rows as usize, stored);
        Ok(Row {
            work: format!("Appending {TURNS_PER_ROUND} turns, each flushed"),
            measured: Figure::Time(median(ours.clone())),
            against,
            baseline: Figure::Time(median(times)),
            target: Target::Ratio(1.0),
        })
    };
    baselines.into_iter().map(row).collect()
}

fn insert(database: &mut Connection, records: &[Value]) -> Result<()> {
    let transaction = database.transaction()?;
    for record in records {
        let mut insert = transaction.prepare_cached("INSERT INTO records VALUES (?, ?)")?;
        insert.execute((record["uuid"].as_str(), serde_json::to_string(record)?))?;
    }
    Ok(transaction.commit()?)
}

fn resume(home: &Path, generator: &mut Generator, lines: usize) -> Result<Row> {
    let (journal, _) = Store::open(home, home)?.start(Start::New, options()).wait()?;
    for _ in 0..RESUMED_MESSAGES / 4 {
        begin(&journal, &turn(generator, lines))?.finish(Outcome::Completed).wait()?;
    }
    journal.close().wait()?;
    let path = journal.transcript_path().ok_or("nothing is stored")?;
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for _ in 0..RESUMES {
        ours.push(read_apart("--resume", home)?);
        theirs.push(read_apart("--parse", &path)?);
    }
    Ok(Row {
        work: format!("Resuming 100,000 messages, {} MB", path.metadata()?.len() / super::MB),
        measured: Figure::Time(median(ours)),
        against: "parsing each line",
        baseline: Figure::Time(median(theirs)),
        target: Target::Ratio(1.5),
    })
}
