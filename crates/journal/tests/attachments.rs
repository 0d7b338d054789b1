//! Files that messages refer to by manifest.

use std::fs::{self, File};
use std::path::PathBuf;

use backtrail_journal::*;
use serde_json::json;

use crate::desk::*;

const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR pixels";

fn import(journal: &Journal, name: &str, content: &[u8]) -> Attachment {
    journal.import(name, content.into()).wait().unwrap()
}

fn showing(name: &str, attachment: &Attachment) -> Message {
    Message::user_parts([Part::Attachment(attachment.clone())]).with("uuid", name)
}

fn folder(journal: &Journal, part: &str) -> PathBuf {
    journal.transcript_path().unwrap().with_file_name("attachments").join(part)
}

fn count(journal: &Journal, part: &str) -> usize {
    backtrail_fs::list_dir(&folder(journal, part)).unwrap().len()
}

#[test]
fn text_and_attachments_come_back_in_order_and_the_bytes_stay_out_of_the_transcript() {
    let desk = Desk::new();
    let journal = desk.create("s");
    let (image, again) = (import(&journal, "not-text.txt", PNG), import(&journal, "b.png", PNG));
    let notes = import(&journal, "notes", b"BM is no bitmap");
    assert_eq!((image.kind(), image.mime_type(), image.size()), ("image", "image/png", 23));
    assert_eq!((notes.kind(), notes.mime_type()), ("text", "text/plain"));
    assert_eq!([count(&journal, "blobs"), count(&journal, "manifests")], [2, 3]);
    let parts = [
        Part::Attachment(notes.clone()),
        Part::Text("and".into()),
        Part::Attachment(again.clone()),
    ];
    let history = [user("a"), showing("b", &image), Message::user_parts(parts).with("uuid", "c")];
    journal.submit(&history).unwrap();
    journal.close().wait().unwrap();

    let (journal, restored) = desk.resume("s");
    assert_eq!(uuids(&restored.conversation), "a b c");
    assert_eq!(restored.conversation[2].json()["message"], history[2].json()["message"]);
    assert_eq!(restored.conversation[2].attachments(), [notes, again]);
    assert_eq!(journal.read(&image).wait().unwrap(), PNG);
    journal.append(&showing("d", &image)).unwrap();
    let text = fs::read_to_string(journal.transcript_path().unwrap()).unwrap();
    assert!(!text.contains("pixels") && !text.contains("bitmap") && !text.contains("blobs"));
}

#[test]
fn only_text_and_this_sessions_manifests_are_accepted() {
    let desk = Desk::new();
    let (journal, other) = (desk.create("s"), desk.create("other"));
    for name in ["", "/home/dev/a.png", &"n".repeat(256)] {
        assert!(matches!(journal.import(name, vec![]).wait(), Err(Error::InvalidRecord(_))));
    }
    let (ours, theirs) = (import(&journal, "a", PNG), import(&other, "a", PNG));
    assert!(matches!(journal.append(&showing("a", &theirs)), Err(Error::Attachment { .. })));
    let with_block = |block| showing("a", &ours).with("message", json!({"content": [block]}));
    let mut with_bytes = json!(ours);
    with_bytes["data"] = "aGk=".into();
    let invalid = [
        with_block(json!({"type": "image"})),
        with_block(with_bytes),
        showing("a", &ours).with("recordVersion", 1),
    ];
    for message in invalid {
        assert!(matches!(journal.append(&message), Err(Error::InvalidMessage { .. })));
    }
    journal.append(&showing("a", &ours)).unwrap();
    journal.close().wait().unwrap();
    let path = journal.transcript_path().unwrap();
    fs::write(&path, fs::read_to_string(&path).unwrap().replace("\"recordVersion\":2,", ""))
        .unwrap();
    let loaded = desk.store.start(Start::Resume(id("s")), options()).wait();
    assert!(matches!(loaded, Err(Error::InvalidMessage { uuid, .. }) if uuid == "a"));
}

#[test]
fn a_missing_or_altered_blob_is_named_with_its_message_and_nothing_changes() {
    for problem in ["is missing", "has been altered", "has no stored manifest that agrees with it"]
    {
        let desk = Desk::new();
        let journal = desk.create("s");
        let image = import(&journal, "a.png", PNG);
        let history = [user("a"), showing("b", &image)];
        journal.submit(&history).unwrap();
        let blob = folder(&journal, "blobs").join(image.sha256());
        match problem {
            "is missing" => fs::remove_file(blob),
            "has been altered" => fs::write(blob, vec![0; PNG.len()]),
            _ => fs::remove_dir_all(folder(&journal, "manifests")),
        }
        .unwrap();
        let mut errors = vec![
            journal.verify(&history).wait().unwrap_err(),
            journal.compact(&history, 2, user("summary")).wait().unwrap_err(),
        ];
        assert!(journal.read(&image).wait().is_err());
        journal.close().wait().unwrap();
        let before = desk.files();
        let starts = [Start::Continue, Start::Fork(id("s"))];
        errors.extend(starts.map(|start| desk.store.start(start, options()).wait().unwrap_err()));
        for error in errors {
            assert_eq!(
                error.to_string(),
                format!("attachment {} of message b {problem}", image.id())
            );
        }
        assert_eq!(desk.files(), before);
    }
}

#[test]
fn an_import_past_the_budget_is_refused_and_evicts_nothing() {
    let desk = Desk::new();
    let journal = desk.create("s");
    let image = import(&journal, "a.png", PNG);
    let large = File::create(folder(&journal, "blobs").join("0".repeat(64))).unwrap();
    large.set_len((512 << 20) - image.size() - 3).unwrap();
    let refused = journal.import("b", b"four".into()).wait();
    assert!(matches!(refused, Err(Error::NoRoom { size: 4, free: 3, .. })));
    import(&journal, "c", b"fit");
    import(&journal, "the same again", PNG);
    assert_eq!(count(&journal, "blobs"), 3);
}

#[test]
fn a_resume_collects_only_what_no_record_refers_to() {
    let desk = Desk::new();
    let journal = desk.create("s");
    let [live, dead, aside, unused] =
        ["live", "dead", "aside", "unused"].map(|it| import(&journal, it, it.as_bytes()));
    journal.submit(&[user("a"), showing("dead", &dead)]).unwrap();
    journal.submit(&[user("a"), showing("live", &live)]).unwrap();
    journal.sidechain("helper").wait().unwrap().0.append(&showing("aside", &aside)).unwrap();
    journal.close().wait().unwrap();
    fs::write(folder(&journal, "uploads").join("half"), "ha").unwrap();
    assert_eq!(count(&journal, "blobs"), 4);

    let (journal, _) = desk.resume("s");
    let is_there = [live, dead, aside, unused].map(|it| journal.read(&it).wait().is_ok());
    assert_eq!(is_there, [true, true, true, false]);
    assert_eq!(["blobs", "manifests", "uploads"].map(|part| count(&journal, part)), [3, 3, 0]);
}
