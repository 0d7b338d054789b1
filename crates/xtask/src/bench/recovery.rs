//! The CPU time and peak memory of rebuilding a conversation from a huge transcript.

use std::fs::{self, File};
use std::io::{BufWriter, Write as _};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use backtrail_testkit::{Sandbox, run};
use backtrail_transcript::recovery::{Dialect, Loader};
use clap::ValueEnum;
use serde_json::{Value, json};

use super::MB;
use super::generator::{Generator, SESSION_ID};
use super::meter::{self, median};
use super::project::run_into;
use super::table::{Figure, Row, Target};
use crate::Result;

const RUNS: usize = 3;
/// How many bytes lie between two compactions.
const WINDOW: u64 = 2 * MB;
/// The text of every summary and of the last prompt. Generated text may quote this file, so they
/// are written in capitals.
const SUMMARY: &str = "what-came-before";
const LAST_PROMPT: &str = "the-last-prompt";
/// What stands before the text of a prompt, of a reply and of a signature.
const PROMPT: &str = r#""role":"user","content":""#;
const REPLY: &str = r#""type":"text","text":""#;
const SIGNATURE: &str = r#""signature":""#;

/// One run, in a process of its own so that its peak memory is its own.
#[derive(clap::Args)]
pub(super) struct Probe {
    #[arg(long, requires = "file")]
    work: Option<Work>,
    #[arg(long)]
    file: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Work {
    Load,
    Transcript,
    Check,
}

/// A generated transcript.
struct Sample {
    path: PathBuf,
    /// How many records its conversation has.
    survivors: usize,
}

pub(super) fn measure(binary: &Path) -> Result<Vec<Row>> {
    let sandbox = Sandbox::new();
    let sample = |length, surviving| Sample::write(&sandbox, length * MB, surviving * MB);
    let samples = [sample(100, 5)?, sample(1000, 5)?, sample(1000, 50)?];
    let mut rows = Vec::new();
    for (work, name) in [
        (Work::Load, "`Loader::load`"),
        (Work::Transcript, "`transcript`"),
        (Work::Check, "`repair --check`"),
    ] {
        let (mut times, mut peaks) = ([const { Vec::new() }; 3], [0; 3]);
        for _ in 0..RUNS {
            for (at, sample) in samples.iter().enumerate() {
                let (time, peak) = sample.probe(&sandbox, binary, work)?;
                times[at].push(time);
                peaks[at] = peaks[at].max(peak);
            }
        }
        let [short_time, _, long_time] = times.map(|times| Figure::Time(median(times)));
        let [short, sparse, long] = peaks.map(Figure::Bytes);
        let row = |what, measured, against, baseline, target| Row {
            work: format!("{name} on 1 GB, {what}"),
            measured,
            against,
            baseline,
            target,
        };
        let (tenth, fewer) = ("100 MB, 5 MB survive", "1 GB, 5 MB survive");
        rows.extend([
            row("50 MB survive, CPU", long_time, tenth, short_time, Target::Ratio(12.0)),
            row("5 MB survive, memory", sparse, tenth, short, Target::Ratio(1.2)),
            row("50 MB survive, memory", long, fewer, sparse, Target::None),
        ]);
    }
    Ok(rows)
}

impl Sample {
    /// Writes a session that is compacted again and again, until only `surviving` bytes are to come.
    fn write(sandbox: &Sandbox, length: u64, surviving: u64) -> Result<Self> {
        let path = sandbox.path(format!("{length}-{surviving}.jsonl"));
        let (mut file, mut generator) = (BufWriter::new(File::create(&path)?), Generator::new()?);
        let (mut written, mut survivors, last_compaction) = (0, 0, length - surviving);
        let mut due = WINDOW;
        loop {
            let line = sound(String::from_utf8(generator.line())?);
            if written >= due && line.contains(PROMPT) {
                let mut prompt: Value = serde_json::from_str(&line)?;
                if due == length {
                    prompt["message"]["content"] = LAST_PROMPT.to_uppercase().into();
                    writeln!(file, "{prompt}")?;
                    file.into_inner()?.sync_all()?;
                    return Ok(Self { path, survivors: survivors + 1 });
                }
                for record in compaction(&prompt, due) {
                    writeln!(file, "{record}")?;
                }
                // The boundary, the summary and the reply that is preserved.
                survivors = 3;
                due =
                    if due == last_compaction { length } else { last_compaction.min(due + WINDOW) };
            }
            writeln!(file, "{line}")?;
            (written, survivors) = (written + line.len() as u64 + 1, survivors + 1);
        }
    }

    /// Does the work once, checks it, and returns its CPU time and peak memory.
    fn probe(&self, sandbox: &Sandbox, binary: &Path, work: Work) -> Result<(Duration, u64)> {
        let name = work.to_possible_value().expect("no work is skipped");
        // This name still works when a build has replaced the program.
        let mut probe = sandbox.command(sandbox.root(), "/proc/self/exe");
        probe.args(["measure", "recovery", "--work", name.get_name(), "--file"]);
        probe.arg(&self.path).arg(binary);
        let mut peak = 0;
        let cost = meter::cost(|| {
            peak = run(&mut probe).success().stdout.trim().parse()?;
            Ok(())
        })?;

        let output = fs::read_to_string(output_of(&self.path))?;
        match work {
            Work::Load => assert_eq!(output, self.survivors.to_string(), "records were lost"),
            Work::Transcript => {
                assert!(
                    output.contains(&LAST_PROMPT.to_uppercase()),
                    "the last prompt is not shown"
                );
                let summaries = output.matches(&SUMMARY.to_uppercase()).count();
                assert_eq!(summaries, 1, "only the last summary should be shown");
            }
            Work::Check => {
                let report: Value = serde_json::from_str(&output)?;
                assert!(report["turns"].as_u64() > Some(0) && report["turns_lost"] == 0);
            }
        }
        Ok((cost.total, peak))
    }
}

/// Rids a generated record of what `repair` would object to: blank text, and partial base64.
fn sound(mut line: String) -> String {
    let after = |line: &str, key: &str| Some(line.find(key)? + key.len());
    if let Some(text) = after(&line, PROMPT).or_else(|| after(&line, REPLY)) {
        line.insert_str(text, "So: ");
    } else if let Some(start) = after(&line, SIGNATURE) {
        let length = line[start..].find('"').expect("the string ends");
        line.replace_range(start..start + length % 4, "");
    }
    line
}

/// The records that come before `prompt` if the reply that it follows is all that is preserved.
fn compaction(prompt: &Value, number: u64) -> [Value; 2] {
    let (boundary, summary) = (format!("boundary-{number}"), format!("summary-{number}"));
    let (reply, time) = (&prompt["parentUuid"], &prompt["timestamp"]);
    [
        json!({
            "parentUuid": null,
            "logicalParentUuid": reply,
            "sessionId": SESSION_ID,
            "type": "system",
            "subtype": "compact_boundary",
            "compactMetadata": {"preservedMessages": {"anchorUuid": summary, "uuids": [reply]}},
            "uuid": boundary,
            "timestamp": time,
        }),
        json!({
            "parentUuid": boundary,
            "sessionId": SESSION_ID,
            "type": "user",
            "isCompactSummary": true,
            "message": {"role": "user", "content": SUMMARY.to_uppercase()},
            "uuid": summary,
            "timestamp": time,
        }),
    ]
}

fn output_of(transcript: &Path) -> PathBuf {
    transcript.with_extension("output")
}

impl Probe {
    /// Does the work, if any is asked for, and returns its peak memory.
    pub(super) fn run(&self, binary: &Path) -> Result<Option<u64>> {
        let (Some(work), Some(file)) = (self.work, &self.file) else { return Ok(None) };
        let args: &[&str] = match work {
            Work::Transcript => &["transcript"],
            Work::Check => &["repair", "--check", "--json"],
            Work::Load => {
                let recovered = Loader::new(Dialect::ClaudeCode).load(file)?;
                assert_eq!(recovered.findings.kept(), []);
                fs::write(output_of(file), recovered.conversation.len().to_string())?;
                return own_peak_memory().map(Some);
            }
        };
        run_into(Command::new(binary).args(args).arg(file), &output_of(file))?;
        meter::peak_memory().map(Some)
    }
}

/// Unlike `getrusage`, this leaves out the peak of the process that started this one.
fn own_peak_memory() -> Result<u64> {
    let status = fs::read_to_string("/proc/self/status")?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
    Ok(peak.ok_or("the kernel reports no peak memory")?.trim().parse::<u64>()? * 1024)
}
