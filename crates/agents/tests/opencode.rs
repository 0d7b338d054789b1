//! The log that stands in for a transcript of OpenCode's.

use std::fs;

use backtrail_agents::{Export, HookCall, Withholding};
use backtrail_testkit::Sandbox;
use jiff::Timestamp;
use rusqlite::Connection;
use serde_json::json;

use crate::others::{Sample, agent};

const ID: &str = "ses_d5394ae1effe5zxiShjU3k09g7";

#[test]
fn the_log_follows_the_database_and_only_grows() {
    let (sandbox, opencode) = (Sandbox::new(), agent("opencode"));
    let folder = sandbox.home().join(".local/share/opencode");
    fs::create_dir_all(&folder).unwrap();
    let database = Connection::open(folder.join("opencode.db")).unwrap();
    let run = |sql: &str| database.execute_batch(sql).unwrap();
    run("PRAGMA foreign_keys = OFF");
    run(&Sample::named("opencode/two-turns.sql").text);
    let exported = Sample::named("opencode/two-turns.export.json");
    let found_in = |dir: &str| opencode.exportable(&sandbox.env(), &[dir.into()]).unwrap();
    assert_eq!([found_in("/home/dev"), found_in("/home/d")], [vec![ID], vec![]]);
    let refresh = || {
        opencode.export(&sandbox.env(), Export::Session(ID)).unwrap();
        exported.with(fs::read_to_string(folder.join(format!("backtrail/{ID}.jsonl"))).unwrap())
    };

    let last = "id = (SELECT max(id) FROM message)";
    run(&format!("UPDATE message SET data = json_remove(data, '$.time.completed') WHERE {last}"));
    let running = refresh();
    assert_eq!(running.tokens()[4], 4);
    run(&format!(
        "UPDATE message SET data = json_set(data, '$.time.completed', 1798189066538) WHERE {last}"
    ));
    let done = refresh();
    assert_eq!((done.talk(), done.tokens()), (exported.talk(), exported.tokens()));
    assert!(done.text.starts_with(&running.text));
    assert_eq!(refresh().text, done.text);

    let second = "(SELECT id FROM message WHERE time_created = 1798189060627)";
    run(&format!("UPDATE session SET revert = json_object('messageID', {second})"));
    let for_now = refresh();
    assert_eq!(for_now.talk().last().unwrap(), "FINAL-ANSWER one");
    assert_eq!(for_now.mended(false).1.talk(), for_now.talk());
    assert_eq!(refresh().text, for_now.text);
    run("UPDATE session SET revert = NULL");
    let redone = refresh();
    assert_eq!((redone.mended(false).1.talk(), redone.talk()), (done.talk(), done.talk()));
    assert_eq!(redone.digest().prompt_count, 2);

    run("DELETE FROM message WHERE time_created >= 1798189060627");
    let undone = refresh();
    assert!(undone.text.starts_with(&done.text));
    assert_eq!(undone.talk().last().unwrap(), "FINAL-ANSWER one");
    assert_eq!(undone.mended(false).1.talk(), undone.talk());

    let log = folder.join(format!("backtrail/{ID}.jsonl"));
    let newer = done.text.replacen(r#"{"format":1"#, r#"{"format":2"#, 1);
    fs::write(&log, &newer).unwrap();
    let error = opencode.export(&sandbox.env(), Export::Session(ID)).unwrap_err();
    assert!(format!("{error:?}").contains("NewerFormat"), "{error:?}");
    assert_eq!(fs::read_to_string(&log).unwrap(), newer);

    opencode.forget(&sandbox.env(), ID).unwrap();
    assert!(!log.exists());

    // Not even a table of conversations can lead to the credentials.
    run("CREATE TABLE credential (data); DROP TABLE message;
         CREATE VIEW message AS SELECT 'a' id, 'a' session_id, 1 time_created, data FROM credential");
    let error = opencode.export(&sandbox.env(), Export::Session(ID)).unwrap_err();
    assert!(format!("{error:?}").contains("prohibited"), "{error:?}");
}

#[test]
fn reasoning_that_redaction_changes_is_left_out_of_a_copy() {
    let sample = Sample::named("opencode/two-turns.export.json").edited(|_| ());
    let secret = format!("{}IA{}", "AK", "Q7RT2MXZ4NBVCD6L");
    let line = sample.text.trim_end().replace("A file is needed.", &secret);
    let redactor = backtrail_redact::Redactor::builder().build();
    let stored = redactor.line(line.as_bytes(), sample.agent.places(), &mut Default::default());
    let copy = sample.with(String::from_utf8_lossy(&stored.unwrap())).mended(true).1;
    let count = |sample: &Sample| sample.text.matches(r#""signature""#).count();
    assert_eq!(count(&copy), count(&sample) - 1);
}

#[test]
fn the_database_of_any_channel_is_found_and_a_turn_that_is_in_none_is_an_error() {
    let (sandbox, opencode) = (Sandbox::new(), agent("opencode"));
    let (env, folder) = (sandbox.env(), sandbox.home().join(".local/share/opencode"));
    let payload = json!({"version": 1, "event": "turn_end", "session_id": ID}).to_string();
    let call = HookCall { env: &env, event: None, payload: payload.as_bytes() };
    let event = opencode.parse_hook(&call).unwrap().unwrap();
    let export = || opencode.export(&env, Export::Event(&event, call.payload));
    assert!(export().unwrap_err().to_string().ends_with("opencode/opencode.db"));

    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("opencode.db"), "").unwrap();
    let database = Connection::open(folder.join("opencode-stable.db")).unwrap();
    database.execute_batch("PRAGMA foreign_keys = OFF").unwrap();
    database.execute_batch(&Sample::named("opencode/two-turns.sql").text).unwrap();
    export().unwrap();
    assert!(event.transcript_path.unwrap().is_file());
}

#[test]
fn a_compaction_keeps_its_tail_and_can_be_undone() {
    let sample = Sample::named("opencode/two-turns.export.json");
    let compacted = sample.edited(|records| {
        let messages = records[0]["messages"].as_array().unwrap();
        let tail = &messages.iter().rfind(|it| it["info"]["role"] == "user").unwrap()["info"]["id"];
        let parts = json!([{"type": "compaction", "tail_start_id": tail}]);
        records.push(json!({"info": {"id": "msg_a", "role": "user"}, "parts": parts}));
        let info =
            json!({"id": "msg_b", "role": "assistant", "summary": true, "time": {"completed": 1}});
        records.push(json!({"info": info, "parts": [{"type": "text", "text": "So far"}]}));
    });
    let whole = sample.talk();
    let tail = whole.iter().rposition(|line| line.starts_with('>')).unwrap();
    assert_eq!(compacted.talk(), [&whole[tail..], &["= So far".into()]].concat());
    let undone = compacted.edited(|records| records.push(json!({"removed": ["msg_a", "msg_b"]})));
    assert_eq!(undone.talk(), whole);
}

#[test]
fn the_task_of_a_subagent_that_began_in_a_pause_is_withheld() {
    let info = json!({"id": "ses_a", "parentID": ID, "title": "Task", "time": {"created": 1}});
    let (line, pauses) = (json!({"info": info}).to_string(), [Timestamp::MIN..Timestamp::now()]);
    let state = Withholding { tainted: &mut false, in_copy: &mut false };
    assert!(agent("opencode").withhold(line.as_bytes(), &pauses, state).is_some());
}
