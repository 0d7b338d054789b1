//! Writes every kind of record and file that a journal has.
//!
//! The frozen samples of the `backtrail` package are written with it too.

use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use backtrail_journal::{
    Cancel, DeleteStatus, Journal, Message, Note, Options, Outcome, Page, Part, Provider, Removal,
    SessionId, Start, Store, Usage, Worktree, fault,
};
use serde_json::json;

/// A workspace need not exist.
pub(crate) const WORKSPACE: &str = "/nowhere/shop";
/// The one whose deletion is pending, which a copy of the store cannot finish.
pub(crate) const DOOMED_WORKSPACE: &str = "/nowhere/doomed";

pub(crate) fn options() -> Options {
    let options = Options::new("sample").version("1.2").git_branch("main").user_type("external");
    options.slug("red-kite").provider(Provider::new("work", "openai", "model-1"))
}

/// Writes the sessions `main` and `fork`, the deleted `gone`, and the unfinished `half` and `doomed`.
pub(crate) fn write(home: &Path) {
    let store = Store::open(home, WORKSPACE).unwrap();
    let start = |store: &Store, start, name: &str| {
        store.start(start, options().id(name.parse().unwrap())).wait().map(|(journal, _)| journal)
    };
    let main = start(&store, Start::New, "main").unwrap();
    converse(&main);
    main.close().wait().unwrap();
    start(&store, Start::Fork(main.id()), "fork").unwrap().close().wait().unwrap();

    let delete = |store: &Store, name| {
        let journal = start(store, Start::New, name).unwrap();
        journal.append(&Message::user("Delete me")).unwrap();
        journal.close().wait().unwrap();
        let (id, listed): (SessionId, _) = (journal.id(), store.list(&Page::default()).wait());
        let session = listed.sessions.iter().find(|it| it.session_id == id).unwrap();
        store.delete(&id, &session.revision, &Cancel::default()).wait().status
    };
    assert_eq!(delete(&store, "gone"), DeleteStatus::Deleted);
    {
        let _dead = die_after(home, "fork.marker.sync");
        start(&store, Start::Fork(main.id()), "half").unwrap_err();
    }
    let _dead = die_after(home, "delete.intent.sync");
    let status = delete(&Store::open(home, DOOMED_WORKSPACE).unwrap(), "doomed");
    assert_eq!(status, DeleteStatus::DeleteIncomplete);
}

/// Fails every step after `last`, and so leaves what a kill would.
fn die_after(home: &Path, last: &'static str) -> fault::Hook {
    let is_dead = AtomicBool::new(false);
    fault::install(home, move |step| match is_dead.fetch_or(step == last, SeqCst) {
        true => Err(io::ErrorKind::Other.into()),
        false => Ok(()),
    })
}

fn converse(journal: &Journal) {
    let add = |message: Message| journal.append(&message).map(|_| message).unwrap();
    let begin = |id, prompt: Message| journal.begin_turn(&prompt.with("turnId", id)).unwrap();

    let prompt = Message::user("Forget this");
    let turn = begin("first", prompt.clone());
    let kept = add(Message::assistant("Keep this"));
    turn.finish(Outcome::Interrupted).wait().unwrap();
    journal.compact(&[prompt, kept], 1, Message::user("The summary")).wait().unwrap();

    let attachment = journal.import("prices.txt", b"tea 3\n".to_vec()).wait().unwrap();
    let parts = [Part::Text("Read this".into()), Part::Attachment(attachment.clone())];
    let turn = begin("second", Message::user_parts(parts));
    let call = json!([{"type": "tool_use", "id": "c1", "name": "shell", "input": {"run": "ls"}}]);
    let call = add(Message::assistant(call).response("response-1", "model-1"));
    add(Message::tool_result(&call, "c1", Ok("prices.txt")));
    add(Message::snip([&add(Message::assistant("Snip this"))]));
    add(Message::system("notice", "A notice"));
    add(Message::from_json(json!({"type": "attachment", "uuid": "the-agents-own"})).unwrap());
    turn.finish(Outcome::Failed("No answer".into())).wait().unwrap();

    let turn = begin("third", Message::user("Try again"));
    let orphan = add(Message::assistant("Remove this"));
    assert_eq!(journal.remove(&orphan).wait().unwrap(), Removal::Removed);
    add(Message::count(10));
    let last = add(Message::assistant("Tea is 3"));
    turn.finish(Outcome::Completed).wait().unwrap();

    let (helper, _) = journal.sidechain("scout").wait().unwrap();
    helper.submit(&[Message::user("Find the tea"), Message::assistant("Found it")]).unwrap();
    helper.note(Note::TaskSummary("Scouting".into())).unwrap();

    let (url, repository) = ("https://example.com/7".into(), "shop".into());
    let snapshot = json!({"messageId": last.uuid(), "files": 1});
    for note in [
        Note::Title("Tea".into()),
        Note::GeneratedTitle("Prices".into()),
        Note::Tag("shop".into()),
        Note::TaskSummary("Pricing".into()),
        Note::AgentName("Ada".into()),
        Note::AgentColor("green".into()),
        Note::Agent("clerk".into()),
        Note::Mode("normal".into()),
        Note::PullRequest { number: 7, url, repository },
        Note::Worktree(None),
        Note::Worktree(Some(Worktree::new("/nowhere/tree", WORKSPACE))),
        Note::Summary { leaf: last.uuid().into(), text: "Tea was priced".into() },
        Note::FileHistory { message: last.uuid().into(), snapshot, is_update: false },
        Note::Attribution(json!({"lines": 2})),
        Note::Replacements(vec![json!({"toolUseId": "c1", "replacement": "[cut]"})]),
        Note::CollapseCommit(json!(3)),
        Note::CollapseSnapshot(json!(4)),
        Note::QueueOperation(json!(5)),
        Note::SpeculationAccept(json!(6)),
        Note::Quarantine(attachment),
        Note::Usage(Usage::of_call(10, 20, 30, 40)),
    ] {
        journal.note(note).unwrap();
    }
}
