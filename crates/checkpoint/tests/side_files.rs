use backtrail_checkpoint::record::TaskRecord;
use backtrail_checkpoint::{Attachment, Outcome, Task};

use crate::memory::{Memory, backfill, drain, session, source};

fn task(agent: Option<&str>, transcript: Option<&str>) -> Task {
    let mut record = TaskRecord::new("call".parse().unwrap());
    record.agent_id = agent.map(|agent| agent.parse().unwrap());
    Task::new(record, transcript.map(source))
}

fn attachment(name: &str, content: &str) -> Attachment {
    Attachment::new(name.parse().unwrap(), source(content).with_identity(name))
}

#[test]
fn a_task_has_a_transcript_or_a_reason() {
    let store = Memory::default();
    store.send(session("s", 1));
    let add = |task| {
        let mut request = backfill("s");
        request.tasks = vec![task];
        request
    };
    assert_eq!(
        store.refuse(add(task(None, Some("work")))),
        "task call has a transcript but no agent id to name it by"
    );

    store.send(add(task(Some("a1"), None)));
    let stored = store.checkpoint().tasks().unwrap().remove(0);
    assert!(stored.record.transcript_unavailable_reason.is_some());
    assert!(store.checkpoint().task_transcript(&stored).unwrap().is_none());

    store.send(add(task(Some("a1"), Some("work"))));
    assert_eq!(store.send(add(task(None, None))), Outcome::Unchanged);
    let stored = store.checkpoint().tasks().unwrap().remove(0);
    assert_eq!(stored.record.transcript_unavailable_reason, None);
    assert_eq!(stored.record.session_id.as_ref().unwrap().as_str(), "s");
    assert_eq!(drain(store.checkpoint().task_transcript(&stored)), b"work");
    assert_eq!(store.bytes("tasks/call/agent-a1.jsonl"), b"work");
}

#[test]
fn attachments_belong_to_their_session_and_outlive_its_slot() {
    let store = Memory::default();
    for name in ["s", "s2"] {
        let mut request = session(name, 1);
        request.attachments = vec![attachment("out/1.txt", name), attachment("empty", "")];
        store.send(request);
    }
    store.send(session("s", 2));

    let (checkpoint, id) = (store.checkpoint(), "s".parse().unwrap());
    let names = checkpoint.attachments(&id);
    assert_eq!(names.iter().map(AsRef::as_ref).collect::<Vec<&str>>(), ["empty", "out/1.txt"]);
    assert_eq!(drain(checkpoint.attachment(&id, &names[1])), b"s");
    assert_eq!(store.bytes("attachments/s2/out/1.txt"), b"s2");
    assert!(checkpoint.attachment(&id, &"other".parse().unwrap()).unwrap().is_none());
}

#[test]
fn an_attachment_that_has_not_grown_is_not_read_again() {
    let store = Memory::default();
    let mut request = session("s", 1);
    request.attachments = vec![attachment("big", &"x".repeat(100_000))];
    store.send(request.clone());
    store.state().bytes_put = 0;
    assert_eq!(store.send(request), Outcome::Unchanged);
    assert!(store.state().bytes_put < 1000);
}

#[test]
fn a_file_never_replaces_a_folder_or_the_reverse() {
    for (first, second) in [("a", "a/b"), ("a/b", "a")] {
        let store = Memory::default();
        let mut request = session("s", 1);
        request.attachments = vec![attachment(first, "kept")];
        store.send(request.clone());
        request.attachments = vec![attachment(second, "new")];
        assert!(store.refuse(request).starts_with("\"attachments/s/a\" would be both"));
    }
}
