//! The benchmark: the release binary, through its installed hooks, against baselines.
//!
//! Each measurement also checks that the work was done, and panics if it was not.

mod blame;
mod commit;
mod generator;
mod git_ai;
mod import;
mod journal;
mod machine;
mod memory;
mod meter;
mod past;
mod peers;
mod project;
mod recovery;
mod redact;
mod scale;
mod schema;
mod search;
mod sessions;
mod share;
mod stats;
mod step;
mod storage;
mod table;
mod transcripts;
mod turn;
mod ui;

use std::env;
use std::path::{self, Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use clap::ValueEnum;

use self::peers::Peers;
use self::transcripts::Transcripts;
use crate::{Result, build};

const MB: u64 = 1_000_000;

/// Measure the release binary against baselines, and print a Markdown table
///
/// A missed target is shown in the table. The exit code is 1 only if a measurement could not be
/// made, or found that the work had not been done.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// What to measure. By default, all but the `many-` ones
    #[arg(value_name = "NAME")]
    names: Vec<Name>,
    /// Use the Claude Code transcripts (`*.jsonl`) below this folder instead of generated ones
    #[arg(long, value_name = "DIR")]
    transcripts: Option<PathBuf>,
    /// Measure this binary instead of building one
    #[arg(long, value_name = "FILE")]
    binary: Option<PathBuf>,
    #[command(flatten)]
    peers: Peers,
}

/// Make one measurement in this process, and print its rows
#[derive(clap::Args)]
pub(crate) struct MeasureArgs {
    name: Name,
    binary: PathBuf,
    transcripts: Option<PathBuf>,
    #[command(flatten)]
    probe: recovery::Probe,
    #[command(flatten)]
    reading: journal::Reading,
    #[command(flatten)]
    peers: Peers,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Name {
    /// How long the agent waits for a step
    Step,
    /// Whether a turn costs more as the transcript grows
    Turn,
    /// How fast transcripts are redacted
    Redact,
    /// How much room checkpoints take
    Storage,
    /// How much memory a huge transcript takes
    Memory,
    /// How long the user waits for a commit
    Commit,
    /// Whether a commit takes longer after many sessions
    Past,
    /// How long `blame` takes
    Blame,
    /// How long `import` takes
    Import,
    /// What it takes to rebuild the conversation of a huge transcript
    Recovery,
    /// Whether a checkpoint costs more among 100,000, and what a push sends
    Share,
    /// How long `search` takes, and how much room and memory its index needs
    Search,
    /// How long `stats` takes
    Stats,
    /// How long the viewer takes to open a long session
    Ui,
    /// How long the journal takes to store a turn, and to resume
    Journal,
    /// Whether `schema check` grows in proportion to the number of types
    Schema,
    /// Whether a step or a commit costs more among 500,000 files
    ManyFiles,
    /// Whether anything costs more after 10,000 sessions
    ManySessions,
    /// Whether anything costs more after 10,000 steps
    ManySteps,
}

/// Each takes some minutes to set up, so they are measured only when they are named.
const AT_SCALE: [Name; 3] = [Name::ManyFiles, Name::ManySessions, Name::ManySteps];

impl Name {
    /// The peer that it is compared with, if that was given, or else the flag that it needs.
    fn peer(self, peers: &Peers) -> Result<Option<&Path>, &'static str> {
        match self {
            Self::Step | Self::Commit | Self::Blame => Ok(peers.git_ai.as_deref()),
            Self::Redact => Ok(peers.kingfisher.as_deref()),
            Self::Import => Ok(peers.agentsview.as_deref()),
            Self::Search => peers.rg.as_deref().map(Some).ok_or("it needs --rg"),
            Self::Stats => peers.ccusage.as_deref().map(Some).ok_or("it needs --ccusage"),
            _ => Ok(None),
        }
    }
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let flags = args.peers.flags()?;
    let data = Transcripts::open(args.transcripts.as_deref())?.to_string();
    let binary = match &args.binary {
        Some(binary) => path::absolute(binary)?,
        None => build()?,
    };
    let usual = Name::value_variants().iter().filter(|name| !AT_SCALE.contains(name));
    let names = if args.names.is_empty() { usual.copied().collect() } else { args.names.clone() };
    let (mut rows, mut failed) = (String::new(), Vec::new());
    for name in names {
        let peer = name.peer(&args.peers);
        let name = name.to_possible_value().expect("no name is skipped").get_name().to_owned();
        eprint!("Measuring {name}... ");
        let start = Instant::now();
        // A process cannot forget its children's peak memory, so each gets one of its own.
        let mut child = match peer {
            Ok(None) => Command::new(env::current_exe()?),
            Ok(Some(_)) => peers::isolated(&env::current_exe()?),
            Err(reason) => {
                eprintln!("left out, since {reason}");
                failed.extend((!args.names.is_empty()).then_some(name));
                continue;
            }
        };
        child.args(["measure", &name]).args(&flags).arg("--").arg(&binary).args(&args.transcripts);
        let output = child.stderr(Stdio::inherit()).output()?;
        eprintln!("{} s", start.elapsed().as_secs());
        rows += str::from_utf8(&output.stdout)?;
        if !output.status.success() {
            failed.push(name);
        }
    }
    println!("{}{rows}", table::HEADER);
    println!("- Transcripts: {data}.\n- Machine: {}.", machine::describe()?);
    if failed.is_empty() {
        Ok(())
    } else {
        Err(format!("these measurements failed: {}", failed.join(", ")).into())
    }
}

pub(crate) fn measure(args: &MeasureArgs) -> Result<()> {
    meter::adopt_orphans()?;
    if let Some(peak) = args.probe.run(&args.binary)? {
        println!("{peak}");
        return Ok(());
    } else if let Some(time) = args.reading.run()? {
        println!("{}", time.as_nanos());
        return Ok(());
    }
    let (binary, transcripts) = (&args.binary, Transcripts::open(args.transcripts.as_deref())?);
    let peer = args.name.peer(&args.peers)?;
    let needed = || peer.expect("it fails without one");
    let rows = match args.name {
        Name::Step => step::measure(binary, peer),
        Name::Turn => turn::measure(binary, transcripts),
        Name::Redact => redact::measure(binary, transcripts, peer),
        Name::Storage => storage::measure(binary, transcripts),
        Name::Memory => memory::measure(binary, transcripts),
        Name::Commit => commit::measure(binary, peer),
        Name::Past => past::measure(binary),
        Name::Blame => blame::measure(binary, peer),
        Name::Import => import::measure(binary, transcripts, peer),
        Name::Recovery => recovery::measure(binary),
        Name::Share => share::measure(binary, transcripts),
        Name::Search => search::measure(binary, transcripts, needed()),
        Name::Ui => ui::measure(binary, transcripts),
        Name::Journal => journal::measure(),
        Name::Schema => schema::measure(binary),
        Name::ManyFiles => scale::files(binary),
        Name::ManySessions => scale::sessions(binary),
        Name::ManySteps => scale::steps(binary),
        Name::Stats => stats::measure(binary, transcripts, needed()),
    };
    for row in rows? {
        println!("{row}");
    }
    Ok(())
}
