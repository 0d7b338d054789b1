//! `import`.

mod abcd;
mod copies;
mod files;
mod past;
mod privacy;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use backtrail_player::Player;
use serde_json::{Value, json};

use crate::harness::{Project, files_below};

/// Plays a turn in `dir`, where no hook is installed.
fn past_session(project: &Project, dir: &Path, prompt: &str) -> Player {
    let mut agent = Player::new(&project.sandbox().env(), dir).unwrap();
    agent.prompt(prompt).unwrap();
    agent.finish("Done.").unwrap();
    agent
}

/// A transcript from another machine, with one prompt and reply on each of some days of March 2025.
fn transcript(id: &str, days: impl IntoIterator<Item = u32>) -> String {
    let record = |day: u32, minute: u32, message: Value| {
        let record = json!({
            "type": message["role"],
            "uuid": format!("{day}-{minute}"),
            "parentUuid": match minute {
                0 => (day > 1).then(|| format!("{}-1", day - 1)),
                _ => Some(format!("{day}-0")),
            },
            "sessionId": id,
            "cwd": "/elsewhere/shop",
            "gitBranch": "cart",
            "timestamp": format!("2025-03-{day:02}T10:{minute:02}:00Z"),
            "message": message,
        });
        format!("{record}\n")
    };
    let turn = |day| {
        let reply = json!({
            "role": "assistant",
            "id": format!("msg_{day}"),
            "content": [{"type": "text", "text": format!("Reply {day}")}],
            "usage": {"input_tokens": 100, "output_tokens": 20},
        });
        record(day, 0, json!({"role": "user", "content": format!("Prompt {day}")}))
            + &record(day, 1, reply)
    };
    days.into_iter().map(turn).collect()
}

/// Runs `import`, and gives a sorted line for each session and each file that it reports.
#[track_caller]
fn import(project: &Project, args: &[&str]) -> Vec<String> {
    let output = project.run(&[&["import", "--json"], args].concat());
    let report: Value = serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("{output}"));
    assert_eq!(output.code, Some(i32::from(report["failed"] != json!([]))), "{output}");
    let mut lines = Vec::new();
    for list in ["imported", "unchanged", "failed", "skipped", "warnings"] {
        lines.extend(report[list].as_array().unwrap().iter().map(|item| {
            let text = |key: &str| item[key].as_str().unwrap();
            match item["path"].as_str().and_then(|path| path.rsplit('/').next()) {
                Some(name) => format!("{list} {name} {}", text("code")),
                None => format!("{list} {}", text("session_id")),
            }
        }));
    }
    lines.sort();
    lines
}

/// The lines of [`import`] if all of some sessions are in one list.
fn all(list: &str, agents: &[&Player]) -> Vec<String> {
    let mut lines: Vec<_> = agents.iter().map(|a| format!("{list} {}", a.session_id())).collect();
    lines.sort();
    lines
}

#[track_caller]
fn listed(project: &Project, id: &str) -> Value {
    let sessions = project.json(&["sessions"]);
    sessions.as_array().unwrap().iter().find(|each| each["session_id"] == id).unwrap().clone()
}

#[track_caller]
fn stored(project: &Project, id: &str) -> String {
    fs::read_to_string(listed(project, id)["path"].as_str().unwrap()).unwrap()
}

fn contents(dir: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    files_below(dir).into_iter().map(|path| (path.clone(), fs::read(path).unwrap())).collect()
}

/// Every file in the home, with those of the search index apart.
fn home(project: &Project) -> (BTreeMap<PathBuf, Vec<u8>>, BTreeMap<PathBuf, Vec<u8>>) {
    let all = contents(&project.sandbox().home().join(".backtrail.noindex"));
    all.into_iter().partition(|(path, _)| !path.parent().unwrap().ends_with("index"))
}

fn corpus(project: &Project) -> BTreeMap<PathBuf, Vec<u8>> {
    home(project).0
}

/// How many files of the corpus have `text`. If none has, nor may the index.
fn holding(project: &Project, text: &str) -> usize {
    let (corpus, index) = home(project);
    let has = |bytes: &&Vec<u8>| String::from_utf8_lossy(bytes).contains(text);
    let count = corpus.values().filter(has).count();
    assert!(count > 0 || index.values().filter(has).count() == 0, "only the index has {text}");
    count
}
