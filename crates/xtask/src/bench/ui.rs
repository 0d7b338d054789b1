//! How long the viewer takes to answer with a page of a long session.

use std::io::{BufRead as _, BufReader};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use backtrail_testkit::Message;

use super::MB;
use super::meter::median;
use super::project::Project;
use super::table::{Figure, Row, Target};
use super::transcripts::Transcripts;
use crate::Result;

const RUNS: usize = 11;
/// Each page, and the prompt that it must show.
const PAGES: [(&str, &str); 2] =
    [("Opening", "Begin with the aardvark"), ("The last turn of", "End with the zebra")];

/// A running `backtrail ui`, which ends when this is dropped.
struct Viewer {
    process: Child,
    url: String,
}

pub(super) fn measure(binary: &Path, mut transcripts: Transcripts) -> Result<Vec<Row>> {
    let sessions =
        [record(binary, &mut transcripts, 50 * MB)?, record(binary, &mut transcripts, MB)?];
    let viewers = [Viewer::start(&sessions[0].0)?, Viewer::start(&sessions[1].0)?];
    let mut rows = Vec::new();
    for (page, (work, prompt)) in PAGES.into_iter().enumerate() {
        let mut times = [Vec::new(), Vec::new()];
        for _ in 0..RUNS {
            for (side, viewer) in viewers.iter().enumerate() {
                times[side].push(viewer.time(&sessions[side].1[page], prompt)?);
            }
        }
        let [measured, baseline] = times.map(|times| Figure::Time(median(times)));
        let work = format!("{work} a 50 MB session in `ui`");
        rows.push(Row {
            work,
            measured,
            against: "the same on 1 MB",
            baseline,
            target: Target::None,
        });
    }
    Ok(rows)
}

/// Plays a session of so many bytes, and gives the links to its two pages.
fn record(
    binary: &Path,
    transcripts: &mut Transcripts,
    length: u64,
) -> Result<(Project, [String; 2])> {
    let (project, mut player) = Project::start(binary, 1_000)?;
    for (_, prompt) in PAGES {
        player.prompt(prompt)?;
        player.say(&reply_to(prompt))?;
        transcripts.grow(player.transcript_path(), length)?;
        player.finish("It is done.")?;
    }
    project.check_health()?;
    let hits = project.report(&["search", PAGES[1].1])?;
    let last = hits[0]["turn"].as_u64().ok_or("the last prompt is not found")?;
    let first = format!("session?id={}", player.session_id());
    let last = format!("{first}&turn={last}");
    Ok((project, [first, last]))
}

/// The outline has every prompt, so only a reply shows that the turn itself is on the page.
fn reply_to(prompt: &str) -> String {
    format!("I will {}", prompt.to_lowercase())
}

impl Viewer {
    fn start(project: &Project) -> Result<Self> {
        let mut command = project.backtrail(&["ui", "--no-open"]);
        let process = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let mut viewer = Self { process, url: String::new() };
        let said = viewer.process.stdout.as_mut().expect("it is piped");
        BufReader::new(said).read_line(&mut viewer.url)?;
        Ok(viewer)
    }

    /// The time from connecting until the last byte of a page.
    fn time(&self, link: &str, prompt: &str) -> Result<Duration> {
        let address = self.url.trim().strip_prefix("http://").and_then(|it| it.split_once('/'));
        let (host, path) = address.ok_or("the viewer printed no address")?;
        let mut request = Message::new(format!("GET /{path}{link} HTTP/1.1"), "");
        request.headers.insert("host".into(), host.into());
        let start = Instant::now();
        let mut stream = TcpStream::connect(host)?;
        request.write(&mut stream)?;
        let answer = Message::read(&mut BufReader::new(stream))?;
        let time = start.elapsed();
        assert_eq!(answer.line, "HTTP/1.1 200 OK");
        assert!(str::from_utf8(&answer.body)?.contains(&reply_to(prompt)), "the turn is not shown");
        Ok(time)
    }
}

impl Drop for Viewer {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).ok();
    }
}
