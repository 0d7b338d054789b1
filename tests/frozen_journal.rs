//! Opens the journal of the frozen sample `v1`, and refuses a newer copy of each of its files.

use std::fs;

use backtrail_journal::{
    Cancel, DeleteStatus, Error, Journal, Message, Page, Restored, Result, Start, Store, Usage,
    WorktreeOutcome,
};
use backtrail_testkit::{Sandbox, run};
use serde_json::{Value, json};

use crate::every_record::{DOOMED_WORKSPACE, WORKSPACE, options};
use crate::frozen_newer::raised;
use crate::frozen_sample::Sample;
use crate::harness::BACKTRAIL;

const TEXTS: [&str; 12] = [
    "",
    "The summary",
    "Keep this",
    "Read this",
    "",
    "",
    "",
    "A notice",
    "",
    "Try again",
    "",
    "Tea is 3",
];

fn thawed() -> (Sandbox, Store) {
    let sandbox = Sandbox::new();
    Sample::v1().part("journal").unpack(sandbox.root());
    let store = Store::open(sandbox.path("journal"), WORKSPACE).unwrap();
    (sandbox, store)
}

fn resume(store: &Store, id: &str) -> Result<(Journal, Restored)> {
    store.start(Start::Resume(id.parse().unwrap()), options()).wait()
}

fn texts(restored: &Restored) -> Vec<String> {
    restored.conversation.iter().map(Message::text).collect()
}

#[test]
fn a_session_and_its_fork_resume_and_go_on() {
    let (_sandbox, store) = thawed();
    for id in ["main", "fork"] {
        let (journal, restored) = resume(&store, id).unwrap();
        assert_eq!(texts(&restored), TEXTS);
        assert!(restored.findings.is_empty(), "{:?}", restored.findings);
        let named = [restored.title, restored.tag, restored.agent, restored.mode];
        assert_eq!(named.map(Option::unwrap), ["Tea", "shop", "clerk", "normal"]);
        assert_eq!(
            restored.conversation[5].json()["message"]["content"][0]["content"],
            "prices.txt"
        );
        let attachment = &restored.conversation[3].attachments()[0];
        assert_eq!(journal.read(attachment).wait().unwrap(), b"tea 3\n");
        assert_eq!(restored.metadata.quarantined.first().unwrap().0, attachment.id());

        journal.append(&Message::user("And coffee?")).unwrap();
        journal.close().wait().unwrap();
        assert_eq!(texts(&resume(&store, id).unwrap().1), [&TEXTS[..], &["And coffee?"]].concat());
    }
}

#[test]
fn every_note_and_the_sidechain_come_back() {
    let (_sandbox, store) = thawed();
    let (journal, restored) = resume(&store, "main").unwrap();
    assert_eq!(restored.usage, Usage::of_call(10, 20, 30, 40));
    assert_eq!(restored.last_prompt.as_deref(), Some("Try again"));
    let WorktreeOutcome::NotEntered(tree) = &restored.worktree else { panic!("it is lost") };
    assert_eq!(tree.path.to_str(), Some("/nowhere/tree"));
    let notes = &restored.metadata;
    let latest = |kind, key| notes.latest("main", kind).unwrap()[key].clone();
    let found = json!([
        [latest("ai-title", "aiTitle"), latest("task-summary", "summary")],
        [latest("agent-name", "agentName"), latest("agent-color", "agentColor")],
        [latest("pr-link", "prNumber"), notes.summaries.values().next()],
        notes.turn_results.values().map(|turn| &turn["status"]).collect::<Vec<_>>(),
        [&notes.file_history[0]["files"], &notes.attribution.as_ref().unwrap()["payload"]],
        [
            &notes.collapse_commits[0]["payload"],
            &notes.collapse_snapshot.as_ref().unwrap()["payload"]
        ],
        [&notes.queue_operations[0]["payload"], &notes.speculation_accepts[0]["payload"]],
        notes.session_replacements["main"][0]["replacement"],
    ]);
    let expected = json!([
        ["Prices", "Pricing"],
        ["Ada", "green"],
        [7, "Tea was priced"],
        ["interrupted", "failed", "completed"],
        [1, {"lines": 2}],
        [3, 4],
        [5, 6],
        "[cut]",
    ]);
    assert_eq!(found, expected);
    assert_eq!(texts(&journal.sidechain("scout").wait().unwrap().1), ["Find the tea", "Found it"]);
}

#[test]
fn what_was_deleted_or_half_made_stays_hidden() {
    let (sandbox, store) = thawed();
    let listed = store.list(&Page::default()).wait().sessions;
    let mut ids: Vec<_> = listed.iter().map(|session| session.session_id.as_str()).collect();
    ids.sort();
    assert_eq!(ids, ["fork", "main"]);
    let request = |store: &Store, file| {
        let part = Sample::v1().part("journal");
        let (_, stored) = part.files().find(|(path, _)| path.ends_with(file)).unwrap();
        let stored: Value = serde_json::from_slice(stored).unwrap();
        let text = |key| stored[key].as_str().unwrap();
        let (id, revision) =
            (text("session_id").parse().unwrap(), text("revision").parse().unwrap());
        store.delete(&id, &revision, &Cancel::default()).wait().status
    };
    assert_eq!(request(&store, "/record"), DeleteStatus::Deleted);

    // A deletion is tied to the very files, so in a copy it hides the session and cannot finish.
    let doomed = Store::open(sandbox.path("journal"), DOOMED_WORKSPACE).unwrap();
    let listing = doomed.list(&Page::default()).wait();
    assert!(listing.sessions.is_empty() && listing.explanation.is_none(), "{listing:?}");
    assert_eq!(request(&doomed, "/.delete-intent"), DeleteStatus::StoreUnsafe);
}

#[test]
fn a_newer_file_of_a_journal_is_refused_and_left() {
    let part = Sample::v1().part("journal");
    let files = part.files().filter(|(path, _)| !path.contains("/fork/"));
    let files: Vec<_> = files.filter_map(|(path, old)| Some((path, raised(path, old)?))).collect();
    assert_eq!(files.len(), 8);
    // Nothing opens the transcript of a session that is being deleted.
    for (path, newer) in files.iter().filter(|(path, _)| !path.ends_with("doomed/transcript.jsonl"))
    {
        let (sandbox, _) = thawed();
        fs::write(sandbox.path(path), newer).unwrap();
        let workspace = if path.contains("/doomed/") { DOOMED_WORKSPACE } else { WORKSPACE };
        let store = Store::open(sandbox.path("journal"), workspace).unwrap();
        let used =
            resume(&store, "main").and_then(|(main, _)| main.sidechain("scout").wait().map(drop));
        let is_it = |error: &Error| matches!(error, Error::NewerFormat { path: named, .. } if named.ends_with(path));
        let listing = store.list(&Page::default()).wait();
        assert!(used.as_ref().is_err_and(is_it), "{path}: {used:?}");
        assert!(used.unwrap_err().to_string().ends_with("upgrade the program"), "{path}");
        if listing.explanation.is_some() {
            let mut list = sandbox.command(sandbox.root(), BACKTRAIL);
            list.env("BACKTRAIL_HOME", sandbox.path("journal"));
            let said = run(list.args(["journal", "list", "--workspace", workspace])).stderr;
            assert!(said.contains("Upgrade Backtrail"), "{path}: {said}");
        }
        assert_eq!(&fs::read(sandbox.path(path)).unwrap(), newer, "{path}");
    }
}
