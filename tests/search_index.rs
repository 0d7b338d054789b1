//! How the search index is kept: current, derived, and clean of what was removed.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use backtrail_fs::random_hex;
use backtrail_recorder::{Recorder, SessionTurn};
use backtrail_search::{Index, Query};
use backtrail_testkit::run_with_input;

use crate::harness::{Project, fake_token, files_below, strings};

impl Project {
    pub(crate) fn recorder(&self) -> Recorder {
        Recorder::open(&self.sandbox().env(), self.root()).unwrap()
    }

    /// Has `change` do something to the index's file while no worker is at it.
    fn spoil_index(&self, change: impl FnOnce(&Path)) {
        let lane = self.recorder().lane().unwrap();
        let _lock = lane.lock_index(Duration::from_secs(60)).unwrap();
        let path = Index::open(&lane).unwrap().unwrap().path().to_owned();
        change(&path);
    }

    /// Whether the index has a word just as it is, with no update.
    fn has_indexed(&self, word: &str) -> bool {
        let query = Query { text: word.into(), limit: 1, ..Query::default() };
        let index = Index::open(&self.recorder().lane().unwrap()).unwrap();
        index.is_some_and(|index| index.search(&query).is_ok_and(|hits| !hits.is_empty()))
    }

    /// All that the index says of its sessions, with the text of each turn as it is read back.
    fn indexed(&self) -> Vec<String> {
        let recorder = self.recorder();
        let describe = |index: &Index| {
            let mut lines = Vec::new();
            for session in index.sessions()? {
                let outline = index.outline(&session)?;
                lines.push(format!("{} {:?}", session.id, index.usage(&session)?));
                for turn in &outline.turns {
                    let mut messages = Vec::new();
                    let at = SessionTurn::new(&session, &outline, turn.number)?;
                    recorder.read_session_turn(at, &mut |message| {
                        messages.push(message);
                        Ok(std::ops::ControlFlow::Continue(()))
                    })?;
                    assert!(turn.prompt.is_none() || messages[0].line == turn.line);
                    let (number, prompt) = (turn.number, &turn.prompt);
                    lines.push(format!("{number} {prompt:?} {}", serde_json::json!(messages)));
                }
            }
            let spending = index.spending(None)?;
            lines.extend(spending.iter().map(|one| format!("{one:?}")));
            Ok(lines)
        };
        recorder.with_index(&|_, _| {}, describe).unwrap()
    }
}

#[test]
fn the_worker_keeps_it_current_with_redacted_text() {
    let (project, token) = (Project::enabled(), fake_token());
    project.talk(&[&format!("Water the fern with {token}")]);
    let waited = (0..3000).any(|_| {
        std::thread::sleep(Duration::from_millis(20));
        project.has_indexed("fern")
    });
    assert!(waited);
    assert!(!project.has_indexed(&token[4..]));
    assert_eq!(
        strings(&project.hits(&["fern"]).into(), "snippet"),
        ["Water the fern with REDACTED"]
    );
}

#[test]
fn it_is_built_again_when_it_is_deleted_or_damaged() {
    let project = Project::enabled();
    project.talk(&["Water the fern", "Prune the rose"]);
    let overwrite = |path: &Path, from: usize| {
        let mut bytes = fs::read(path).unwrap();
        bytes[from..].fill(0xa5);
        fs::write(path, bytes).unwrap();
    };
    let spoilers: [&dyn Fn(&Path); 7] = [
        &|path| fs::remove_file(path).unwrap(),
        &|path| fs::remove_dir_all(path.parent().unwrap()).unwrap(),
        &|path| fs::write(path, "").unwrap(),
        &|path| fs::write(path, &fs::read(path).unwrap()[..20_000]).unwrap(),
        &|path| overwrite(path, 0),
        &|path| overwrite(path, 16 << 10),
        // Only the tables of words, which no update reads.
        &|path| overwrite(path, fs::read(path).unwrap().len() - (120 << 10)),
    ];
    for spoil in spoilers {
        assert_eq!(project.turns_with(&["rose"]), [2]);
        project.spoil_index(spoil);
        let output =
            project.run(&["search", "rose", "--role", "user", "--role", "system"]).success();
        assert!(output.stdout.contains("turn 2") && output.stderr.is_empty(), "{output}");
    }
    project.ok(&["doctor"]);
    assert!(project.has_indexed("fern"));
}

#[test]
fn what_is_forgotten_or_purged_leaves_it() {
    let (project, secret) = (Project::enabled(), format!("plum{}", random_hex::<4>()));
    let gone = project.talk(&["Hide the marmalade"]);
    project.talk(&[&format!("Log in with {secret}")]);
    assert_eq!(project.hits(&["marmalade"]).len(), 1);
    let with_value = |args: &[&str]| {
        let args = [args, &["--value-stdin", "--json"]].concat();
        run_with_input(&mut project.command(&args), secret.as_bytes())
    };
    let audit: serde_json::Value = serde_json::from_str(&with_value(&["audit"]).stdout).unwrap();
    assert_eq!(strings(&audit["findings"], "store"), ["corpus", "corpus", "index"]);

    project.ok(&["sessions", "forget", &gone, "--yes"]);
    assert!(!project.everything_kept().contains("marmalade"));
    assert!(project.hits(&["marmalade"]).is_empty() && project.has_indexed(&secret));
    with_value(&["purge", "--yes"]).success();
    assert!(!project.everything_kept().contains(&secret[4..]));
    assert_eq!(strings(&project.hits(&["log in"]).into(), "snippet"), ["Log in with REDACTED"]);
    with_value(&["audit"]).success();
}

#[test]
fn a_purged_value_does_not_come_back_from_the_users_other_clone() {
    let (server, secret) = (crate::sharing::Server::new(), format!("plum{}", random_hex::<4>()));
    let first = server.member();
    let mut agent = first.agent();
    agent.prompt(&format!("Log in with {secret}")).unwrap();
    agent.write("a", "The text of a.\n").unwrap();
    agent.finish("Done.").unwrap();
    first.commit_all("Add a");
    first.git_push(&[]);
    first.git(&["clone", "-q", server.url(), "../second"]);
    first.ok(&["-C", "../second", "fetch"]);

    let mut purge = first.command(&["purge", "--value-stdin", "--yes"]);
    run_with_input(&mut purge, secret.as_bytes()).success();
    for dir in ["../second", "."] {
        let hits = first.hits(&["-C", dir, "log in"]).into();
        assert_eq!(strings(&hits, "snippet"), ["Log in with REDACTED"]);
        assert!(!first.ok(&["-C", dir, "export", "--format", "md"]).contains(&secret));
    }
}

#[test]
fn a_record_that_is_deleted_by_hand_leaves_it_and_one_that_is_damaged_is_named() {
    let project = Project::enabled();
    let (first, second) = (project.talk(&["Polish the tuba"]), project.talk(&["Polish the horn"]));
    assert_eq!(project.hits(&["polish"]).len(), 2);
    let record =
        |id| project.recorder().lane().unwrap().latest("claude-code", id).unwrap().unwrap();
    fs::write(record(&second).body().path(), "").unwrap();
    fs::remove_dir_all(record(&first).body().path().parent().unwrap()).unwrap();

    let output = project.run(&["search", "polish"]).success();
    assert!(output.stdout.is_empty() && output.stderr.contains("cut short"), "{output}");
    assert!(output.stderr.contains(&second), "{output}");
}

#[test]
fn every_agents_transcript_gives_the_same_index_in_pieces_as_whole() {
    let samples = Path::new(env!("CARGO_MANIFEST_DIR")).join("crates/agents/tests/samples");
    let mut random = fastrand::Rng::with_seed(7);
    let mut files: Vec<PathBuf> = files_below(&samples);
    files.retain(|path| {
        let name = path.to_str().unwrap().rsplit("samples/").next().unwrap();
        name.ends_with(".jsonl")
            && !["hooks", "subagents/", "child"].iter().any(|it| name.contains(it))
    });
    let project = Project::plain();
    let texts: Vec<_> = files.iter().map(|path| fs::read_to_string(path).unwrap()).collect();
    let dir = project.sandbox().root().join("past");
    let mut lengths = vec![0; files.len()];
    for round in 0..8 {
        for (number, text) in texts.iter().enumerate() {
            let lines: Vec<_> = text.split_inclusive('\n').collect();
            let least =
                (lines.len() * (round + 1) / 8).max(lengths[number]).max(4).min(lines.len());
            lengths[number] = (least + random.usize(..3)).min(lines.len());
            // Gemini writes a compression in one go, and only its end shows what it is.
            while lines.get(lengths[number] - 1).is_some_and(|it| it.contains("T09:13:11.082Z")) {
                lengths[number] += 1;
            }
            let path = dir.join(files[number].strip_prefix(&samples).unwrap());
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, lines[..lengths[number]].concat()).unwrap();
        }
        project.run(&["import", dir.to_str().unwrap()]);
    }
    let mut in_pieces = project.indexed();
    project.spoil_index(|path| fs::remove_file(path).unwrap());
    let mut whole = project.indexed();
    assert!(whole.len() > 3 * files.len(), "{whole:#?}");
    // Sessions and sums come in the order of their rows.
    in_pieces.sort();
    whole.sort();
    let only = |these: &[String], those: &[String]| {
        Vec::from_iter(these.iter().filter(|line| !those.contains(line)).cloned())
    };
    assert_eq!((only(&in_pieces, &whole), only(&whole, &in_pieces)), (vec![], vec![]));
}
