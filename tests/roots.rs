//! What is really printed and stored, held against the schemas in `schemas/roots`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use backtrail_checkpoint::record::{Document, LineRecord, RootRecord, SessionRecord, TaskRecord};
use backtrail_fs::list_dir;
use backtrail_player::Player;
use backtrail_testkit::Output;
use jsonschema::Validator;
use serde_json::{Value, json};

use crate::harness::{Project, write_in_a_turn};

static ROOTS: LazyLock<BTreeMap<String, Validator>> = LazyLock::new(|| {
    let files = list_dir(&Path::new(env!("CARGO_MANIFEST_DIR")).join("schemas/roots")).unwrap();
    let load = |file: &Path| {
        let schema = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
        let validator = jsonschema::options().should_validate_formats(true).build(&schema).unwrap();
        (file.file_stem().unwrap().to_str().unwrap().to_owned(), validator)
    };
    files.iter().map(|file| load(file)).collect()
});

#[track_caller]
fn assert_fits(key: &str, text: &str) {
    let value = serde_json::from_str(text).unwrap_or_else(|error| panic!("{error}: {text}"));
    let errors = ROOTS[key].iter_errors(&value);
    let errors: Vec<_> = errors.map(|it| format!("{}: {it}", it.instance_path())).collect();
    assert!(errors.is_empty(), "this does not fit {key}: {errors:#?}\n{text}");
}

/// Asserts that what a command has printed for `--json` fits the root that its words name.
#[track_caller]
pub(crate) fn assert_output_fits(args: &[&str], output: &Output) {
    if !args.contains(&"--json") || output.stdout.is_empty() {
        return;
    }
    let args = if args[0] == "-C" { &args[2..] } else { args };
    let mut key = format!("output-{}", args[0]);
    for arg in &args[1..] {
        let longer = format!("{key}-{}", arg.trim_start_matches("--"));
        if ROOTS.contains_key(&longer) {
            key = longer;
        }
    }
    if !ROOTS.contains_key(&key) {
        key += "-list";
    }
    assert!(ROOTS.contains_key(&key), "no root is named after {args:?}");
    assert_fits(&key, &output.stdout);
}

/// The roots of the files that everyday work leaves, by a part of their paths. The first counts.
const FILES: [(&str, &str); 14] = [
    (".header.json", "corpus-header"),
    ("/claude-code-settings.json", "agents-settings-backup"),
    ("/enabled.json", "state-enabled"),
    ("/git-hooks/installed.json", "githooks-installed"),
    ("/lines/copied.json", "lines-copied"),
    ("/lines/", "checkpoint-lines"),
    ("/line-sums.json", "lines-sums"),
    ("/live/", "session-live"),
    ("/queue/", "queue-job"),
    ("/reservations/", "state-reservation"),
    ("/root-commit.json", "corpus-key-cache"),
    ("/sessions/", "session-progress"),
    ("/steps.git/state/ledger.json", "steps-ledger"),
    ("/ledger.json", "lines-ledger"),
];

fn assert_files_fit(path: &Path, seen: &mut BTreeSet<&str>) {
    if path.is_dir() {
        return list_dir(path).unwrap().iter().for_each(|path| assert_files_fit(path, seen));
    }
    let name = path.to_str().unwrap();
    let known = FILES.iter().find(|(part, _)| name.contains(part) && name.ends_with(".json"));
    if let Some((_, key)) = known {
        assert_fits(key, &fs::read_to_string(path).unwrap());
        seen.insert(key);
    }
}

fn commit_a_turn(project: &Project, agent: &mut Player, path: &str) {
    write_in_a_turn(agent, path, &format!("This is {path}.\n"));
    project.commit_all(path);
}

#[test]
fn stored_files_fit_their_roots() {
    let project = Project::enabled();
    let mut agent = project.agent();
    commit_a_turn(&project, &mut agent, "first.txt");
    project.ok(&["stats"]);
    let _jobs_stay = project.without_workers();
    commit_a_turn(&project, &mut agent, "second.txt");

    let mut seen = BTreeSet::new();
    assert_files_fit(project.sandbox().root(), &mut seen);
    assert_eq!(seen, FILES.map(|(_, key)| key).into());
}

/// The places of all keys in a value.
fn keys_in(value: &Value, at: &str, found: &mut Vec<(String, String)>) {
    for (key, member) in value.as_object().into_iter().flatten() {
        found.push((at.into(), key.clone()));
        keys_in(member, &format!("{at}/{}", key.replace('/', "~1")), found);
    }
    for (position, item) in value.as_array().into_iter().flatten().enumerate() {
        keys_in(item, &format!("{at}/{position}"), found);
    }
}

/// Spoils each key in turn. The schema must take just what the reader takes.
fn assert_schema_agrees_with_reader<T: Document>(key: &str, text: &str) {
    assert_fits(key, text);
    let (whole, mut keys): (Value, _) = (serde_json::from_str(text).unwrap(), Vec::new());
    keys_in(&whole, "", &mut keys);
    for (at, name) in keys {
        for replacement in [None, Some(json!(null)), Some(json!("")), Some(json!(true))] {
            let mut spoilt = whole.clone();
            let object = spoilt.pointer_mut(&at).unwrap().as_object_mut().unwrap();
            match replacement.clone() {
                Some(value) => object.insert(name.clone(), value),
                None => object.remove(&name),
            };
            let is_read = T::from_json(spoilt.to_string().as_bytes()).is_ok();
            assert_eq!(ROOTS[key].is_valid(&spoilt), is_read, "{key}{at}/{name}: {replacement:?}");
        }
    }
}

#[test]
fn the_schemas_of_checkpoints_are_as_tolerant_as_their_readers() {
    let project = Project::enabled();
    commit_a_turn(&project, &mut project.agent(), "hello.txt");
    let (root, session) = (project.stored("metadata.json"), project.stored("0/metadata.json"));
    assert_schema_agrees_with_reader::<RootRecord>("checkpoint-root", &root);
    assert_schema_agrees_with_reader::<SessionRecord>("checkpoint-session", &session);
    let commit = project.git(&["rev-parse", "HEAD"]);
    let lines = project.stored(&format!("lines/{}.json", commit.trim()));
    assert_schema_agrees_with_reader::<LineRecord>("checkpoint-lines", &lines);
    let task = json!({
        "tool_use_id": "call-1",
        "agent_id": "agent-1",
        "files": ["hello.txt"],
        "token_usage": {"input_tokens": 1, "by_model": [{"model": "small"}]},
        "started_at": "2026-12-01T10:00:00Z",
        "backtrail_session_id": "session-1",
    });
    assert_schema_agrees_with_reader::<TaskRecord>("checkpoint-task", &task.to_string());
}
