//! The log that stands in for a transcript of OpenCode's.

use std::fs;

use backtrail_agents::Export;
use backtrail_testkit::Sandbox;
use rusqlite::Connection;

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

    run("DELETE FROM message WHERE time_created >= 1798189060627");
    let undone = refresh();
    assert!(undone.text.starts_with(&done.text));
    assert_eq!(undone.talk().last().unwrap(), "FINAL-ANSWER one");
    assert_eq!(undone.mended(false).1.talk(), undone.talk());

    // Not even a table of conversations can lead to the credentials.
    run("CREATE TABLE credential (data); DROP TABLE message;
         CREATE VIEW message AS SELECT 'a' id, 'a' session_id, 1 time_created, data FROM credential");
    let error = opencode.export(&sandbox.env(), Export::Session(ID)).unwrap_err();
    assert!(format!("{error:?}").contains("prohibited"), "{error:?}");
}
