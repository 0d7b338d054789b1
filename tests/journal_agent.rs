//! An agent that keeps a journal, and reports through `hook generic`.

use std::fs;
use std::os::unix::fs::{DirBuilderExt as _, MetadataExt as _};
use std::path::PathBuf;

use backtrail_journal::Partition;
use backtrail_testkit::{Sandbox, run_with_input};
use backtrail_transcript::recovery::{Dialect, Loader};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::agents::report;
use crate::harness::{Project, append, fake_token, files_below, strings};

const ID: &str = "6f1c2a34-0b7d-4e59-8a13-5d9c7e2f4b60";

/// A bound session, written as the journal writes it.
struct Session<'a> {
    project: &'a Project,
    path: PathBuf,
    last: Value,
}

impl<'a> Session<'a> {
    fn new(project: &'a Project) -> Self {
        let home = backtrail_corpus::Home::locate(&project.sandbox().env()).unwrap();
        let partition = Partition::new(home.path(), project.root()).unwrap();
        let path = partition.path().join(ID).join("transcript.jsonl");
        Self { project, path, last: Value::Null }
    }

    fn send(&self, event: &str) -> String {
        let payload =
            json!({"version": 1, "event": event, "session_id": ID, "transcript_path": self.path});
        report(self.project, &payload)
    }

    fn write(&self, mut record: Value) {
        if !self.path.exists() {
            let folder = self.path.parent().unwrap();
            fs::DirBuilder::new().recursive(true).mode(0o700).create(folder).unwrap();
            fs::write(self.path.with_file_name(".lock"), "").unwrap();
            fs::write(&self.path, "").unwrap();
            self.write(json!({"type": "journal", "format": 1, "cwd": self.project.root()}));
        }
        record["sessionId"] = ID.into();
        record["timestamp"] = json!(Timestamp::now());
        record["provider"] = json!({"id": "p", "type": "t", "model": "m-1", "fingerprint": "f"});
        append(&self.path, format!("{record}\n"));
    }

    fn say(&mut self, role: &str, uuid: &str, mut message: Value) {
        message["role"] = role.into();
        let (parent, cwd) = (std::mem::replace(&mut self.last, uuid.into()), self.project.root());
        self.write(json!({"type": role, "uuid": uuid, "parentUuid": parent, "cwd": cwd, "message": message}));
    }

    /// Plays a turn whose messages have the ids `<name>` and `<name>-reply`.
    fn turn(&mut self, name: &str, content: Value, work: impl FnOnce(&mut Self)) {
        assert_eq!(self.send("prompt"), "");
        self.say("user", name, json!({"content": content}));
        work(self);
        let usage = json!({"input_tokens": 9, "output_tokens": 2, "api_call_count": 1});
        self.say(
            "assistant",
            &format!("{name}-reply"),
            json!({"content": "Done.", "usage": usage}),
        );
        self.write(json!({"type": "usage", "usage": usage}));
        self.write(json!({"type": "turn-result", "turnId": name, "status": "completed"}));
        assert_eq!(self.send("turn_end"), "");
    }

    fn write_a_file(&mut self) {
        let input = json!({"path": self.project.path("a.txt"), "content": "a\n"});
        let call = json!({"type": "tool_use", "id": "c", "name": "write", "input": input});
        self.say("assistant", "call", json!({"content": [call]}));
        // An event need not name the transcript.
        report(self.project, &json!({"version": 1, "event": "before_shell", "session_id": ID}));
        self.project.write("a.txt", "a\n");
        let result = json!({"type": "tool_result", "tool_use_id": "c", "content": "Created."});
        self.say("user", "result", json!({"content": [result]}));
    }

    fn chat(&mut self, prompts: &[&str]) {
        prompts.iter().for_each(|prompt| self.turn(prompt, json!(prompt), |_| {}));
        self.project.ok(&["status"]);
    }

    fn remove(&self, uuid: &str) {
        let (text, mark) = (fs::read_to_string(&self.path).unwrap(), format!(r#""uuid":"{uuid}""#));
        let kept: String =
            text.split_inclusive('\n').filter(|line| !line.contains(&mark)).collect();
        fs::write(&self.path, kept).unwrap();
    }
}

fn said(project: &Project, name: &str) -> Vec<String> {
    strings(&project.json(&["transcript", name])["messages"], "text")
}

fn tokens(project: &Project) -> [Value; 2] {
    let listed = &project.json(&["sessions"])[0]["token_usage"];
    [listed["input_tokens"].clone(), project.json(&["stats"])["total"]["input_tokens"].clone()]
}

#[test]
fn a_session_is_recorded_like_any_other() {
    let project = Project::enabled();
    let (mut session, secret) = (Session::new(&project), fake_token());
    assert_eq!(session.send("session_start"), "");
    let picture = json!({"type": "attachment", "id": "a1", "name": "plan.png", "sha256": "ab"});
    let prompt = json!([{"type": "text", "text": format!("Paint {secret}")}, picture]);
    session.turn("paint", prompt, Session::write_a_file);
    project.commit_all("Add a");

    assert_eq!(project.linked("HEAD"), [ID]);
    let slot = &project.slots("HEAD")[0];
    assert_eq!(slot["prompts"], json!(["Paint REDACTED\n[attachment: plan.png]"]));
    assert_eq!(slot["token_usage"]["api_call_count"], 1);
    assert_eq!(strings(&project.json(&["sessions"]), "agent"), ["journal"]);
    assert_eq!(strings(&project.json(&["blame", "a.txt"]), "agent"), ["journal"]);
    assert_eq!(tokens(&project), [9, 9]);
    assert!(project.ok(&["log"]).contains("Paint REDACTED"));
    assert!(project.ok(&["search", "plan.png", "--agent", "journal"]).contains("Paint REDACTED"));
    assert_eq!(project.json(&["repair", ID, "--check"])["findings"], json!([]));
    assert!(project.plant(&["fork", "HEAD", "--agent", "claude-code"]).text().contains("Write"));
    assert_eq!(project.problem_codes(), [""; 0]);
    fs::remove_file(&session.path).unwrap();
    assert!(!project.everything_kept().contains(&secret));
}

#[test]
fn a_message_that_the_journal_has_removed_is_neither_shown_nor_missed() {
    let project = Project::enabled();
    let mut session = Session::new(&project);
    session.chat(&["one"]);
    session.send("prompt");
    session.say("user", "orphan", json!({"content": "orphan"}));
    session.write(json!({"type": "turn-result", "turnId": "orphan", "status": "failed"}));
    session.send("turn_end");
    assert_eq!(said(&project, ID), ["one", "Done.", "orphan"]);

    session.remove("orphan");
    session.last = "one-reply".into();
    project.ok(&["repair", ID, "--check"]);
    session.turn("two", json!("two"), Session::write_a_file);
    project.commit_all("Add a");
    assert_eq!(said(&project, ID), ["one", "Done.", "two", "", "Done."]);
    assert_eq!(tokens(&project), [18, 18]);
    assert_eq!(project.slots("HEAD")[0]["token_usage"]["input_tokens"], 18);
    assert_eq!(project.problem_codes(), [""; 0]);
}

#[test]
fn the_mended_copy_is_a_whole_session_beside_the_original() {
    let project = Project::enabled();
    let mut session = Session::new(&project);
    session.chat(&["one", "two", "three"]);
    let blob = session.path.with_file_name("attachments/blobs/ab");
    fs::create_dir_all(blob.parent().unwrap()).unwrap();
    fs::write(&blob, b"\xff\0").unwrap();
    session.remove("two-reply");
    let original = fs::read(&session.path).unwrap();
    insta::assert_snapshot!(project.screen(&["repair", ID, "--check"]), @"
    Line 9: the record's parent is missing, which cuts off what came before.
    Journal agent would lose 2 of the 3 turns of session ########.
    --- stderr ---
    Hint: Without `--check`, this writes a mended copy as a new session.
    [exit 1]
    ");

    for name in [ID, session.path.to_str().unwrap()] {
        let copy = project.plant(&["repair", name]);
        let folder = session.path.parent().unwrap().with_file_name(copy.id());
        let mut files = files_below(&folder);
        files.sort();
        assert_eq!(
            files,
            [".lock", "attachments/blobs/ab", "transcript.jsonl"].map(|it| folder.join(it))
        );
        for file in files.iter().map(|file| file.metadata().unwrap()) {
            assert_eq!((file.mode() & 0o777, file.nlink()), (0o600, 1));
        }
        assert_eq!(fs::read(&files[1]).unwrap(), b"\xff\0");
        assert!(
            copy.records()
                .iter()
                .all(|it| it["sessionId"] == copy.id() && it["provider"]["id"] == "p")
        );
        let loaded = Loader::new(Dialect::Journal).load_file(&copy.path());
        assert_eq!((loaded.conversation.len(), loaded.findings.is_empty()), (5, true));
        assert_eq!(project.json(&["repair", copy.id(), "--check"])["turns"], 3);
        project.ok(&["import", copy.path().to_str().unwrap()]);
        assert_eq!(project.calls_of(copy.id()), [0, 0]);
    }
    assert_eq!(fs::read(&session.path).unwrap(), original);
    let told = project.run(&["repair", ID]).success();
    assert!(told.stderr.contains("have your agent resume this id"), "{}", told.stderr);
}

#[test]
fn a_sidechain_is_counted_as_a_subagent_and_goes_with_a_copy() {
    let project = Project::enabled();
    let mut session = Session::new(&project);
    session.turn("one", json!("one"), |session| {
        let mut side = Session::new(session.project);
        side.path.set_file_name("sidechains/scout.jsonl");
        let message = json!({"content": "Found the marmot.", "usage": {"input_tokens": 5}});
        side.write(json!({"type": "assistant", "uuid": "s", "isSidechain": true, "agentId": "scout", "message": message}));
    });
    assert_eq!(project.calls_of(ID), [1, 1]);
    assert!(project.ok(&["search", "marmot"]).contains("Found the marmot."));
    let copy = project.plant(&["fork", ID]);
    let side = fs::read_to_string(copy.path().with_file_name("sidechains/scout.jsonl")).unwrap();
    assert!(side.contains("marmot") && side.contains(copy.id()), "{side}");
    assert_eq!(project.plant(&["resume", ID]).path(), session.path);
}

#[test]
fn a_journal_that_has_lost_its_header_is_known_by_its_place() {
    let project = Project::enabled();
    let mut session = Session::new(&project);
    session.chat(&["one"]);
    let text = fs::read_to_string(&session.path).unwrap();
    fs::write(&session.path, &text[20..]).unwrap();
    let copy = project.plant(&["repair", session.path.to_str().unwrap()]);
    assert_eq!([&copy.0["agent"], &copy.records()[0]["type"]], ["journal", "journal"]);
    assert_eq!(copy.records()[0]["provider"]["id"], "p");
    project.ok(&["import", session.path.to_str().unwrap()]);
    assert_eq!(strings(&project.json(&["sessions"]), "agent"), ["journal"]);
}

#[test]
fn a_newer_format_is_refused_by_name() {
    let project = Project::enabled();
    let mut session = Session::new(&project);
    session.say("user", "one", json!({"content": "one"}));
    let text = fs::read_to_string(&session.path).unwrap();
    fs::write(&session.path, text.replace(r#""format":1"#, r#""format":2"#)).unwrap();
    assert!(session.send("turn_end").contains("has format 2"));
    for command in ["repair", "transcript", "import"] {
        let refusal = project.screen(&[command, session.path.to_str().unwrap()]);
        assert!(
            refusal.contains("has format 2") && refusal.contains("[exit"),
            "{command}: {refusal}"
        );
    }
    assert_eq!(project.json(&["sessions"]), json!([]));
}

#[test]
fn a_record_that_is_there_twice_costs_no_turn_and_counts_once() {
    let harms: [fn(&[&str]) -> String; 4] = [
        |lines| lines.concat() + lines[1],
        |lines| lines.concat() + lines[2] + lines[3],
        |lines| [&lines[..7], &lines[6..]].concat().concat(),
        |lines| lines.concat().repeat(2),
    ];
    for (number, harm) in harms.into_iter().enumerate() {
        let (project, other) = (Project::enabled(), Project::enabled());
        let mut session = Session::new(&project);
        session.chat(&["one", "two", "three"]);
        let text = fs::read_to_string(&session.path).unwrap();
        fs::write(&session.path, harm(&text.split_inclusive('\n').collect::<Vec<_>>())).unwrap();
        session.send("session_end");

        let found: Value =
            serde_json::from_str(&project.run(&["repair", ID, "--check", "--json"]).stdout)
                .unwrap();
        let mut codes = strings(&found["findings"], "code");
        codes.dedup();
        assert_eq!(codes, ["duplicate_record"], "{number}");
        assert_eq!([&found["turns"], &found["turns_lost"]], [3, 0], "{number}");
        assert_eq!(said(&project, ID), ["one", "Done.", "two", "Done.", "three", "Done."]);
        assert_eq!(tokens(&project), [27, 27], "{number}");
        let copy = project.plant(&["repair", ID]);
        assert_eq!(copy.talk(), ["one", "Done.", "two", "Done.", "three", "Done."], "{number}");
        project.ok(&["repair", copy.id(), "--check"]);
        other.ok(&["import", session.path.to_str().unwrap()]);
        assert_eq!(tokens(&other), [27, 27], "{number}, read at once");
    }
}

#[test]
fn a_boundary_at_the_end_costs_no_turn_whether_it_is_new_or_a_copy() {
    let project = Project::enabled();
    let mut session = Session::new(&project);
    let boundary = json!({"type": "system", "subtype": "compact_boundary", "uuid": "b", "logicalParentUuid": "one-reply", "compactMetadata": {"summaryUuid": "s"}});
    let check = |code| {
        let report = project.run(&["repair", ID, "--check", "--json"]).stdout;
        let found: Value = serde_json::from_str(&report).unwrap();
        assert_eq!(strings(&found["findings"], "code"), [code]);
        assert_eq!([&found["turns"], &found["turns_lost"]], [1, 0]);
    };
    session.chat(&["one"]);
    session.write(boundary.clone());
    check("missing_summary");
    session.write(json!({"type": "user", "isCompactSummary": true, "uuid": "s", "parentUuid": "b", "message": {"role": "user", "content": "So far"}}));
    session.last = "s".into();
    session.chat(&["two"]);
    session.write(boundary);
    check("duplicate_record");
}

#[test]
fn the_hook_is_silent_where_nothing_is_recorded() {
    for project in [Project(Sandbox::new().open_repo("home")), Project::plain()] {
        let before = files_below(project.sandbox().root());
        for event in ["session_start", "prompt", "turn_end", "session_end", "unknown"] {
            let payload = json!({"version": 1, "event": event, "session_id": ID}).to_string();
            let mut hook = project.command(&["hook", "generic"]);
            let output = run_with_input(&mut hook, payload.as_bytes()).success();
            assert_eq!([output.stdout, output.stderr], ["", ""], "{event}");
        }
        assert_eq!(files_below(project.sandbox().root()), before);
    }
}
