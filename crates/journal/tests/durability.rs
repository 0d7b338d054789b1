//! The queue, the end of the file, tombstones, and a disk that fails.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::symlink;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::time::Duration;

use backtrail_fs::describe;
use backtrail_journal::*;
use serde_json::json;

use crate::desk::*;

fn filler(name: &str, size: usize) -> Message {
    reply(name).with("filler", "x".repeat(size))
}

#[test]
fn the_timer_writes_what_nobody_flushes_and_only_a_flush_says_flushed() {
    let desk = Desk::new();
    let journal = desk.create("s");
    for name in ["a", "b"] {
        let ticket = journal.append(&user(name)).unwrap();
        while ticket.stage() == Stage::Queued {
            std::thread::sleep(Duration::from_millis(5));
        }
        assert_eq!((ticket.stage(), ticket.is_mirrored()), (Stage::Written, false));
        assert_eq!(records(&journal.transcript_path().unwrap()).last().unwrap()["uuid"], name);
        journal.flush().wait().unwrap();
        assert_eq!(ticket.stage(), Stage::Flushed);
    }
}

#[test]
fn an_append_does_not_wait_for_a_write_that_hangs() {
    let desk = Desk::new();
    desk.stored("s", options(), &[user("a")]);
    let (journal, _) = desk.resume("s");
    let (gate, has_hung) =
        (std::sync::Arc::new(std::sync::Barrier::new(2)), AtomicBool::new(false));
    let theirs = gate.clone();
    let _hook = fault::install(&desk.root, move |step| {
        if step == "append.write" && !has_hung.swap(true, Ordering::SeqCst) {
            theirs.wait();
            theirs.wait();
        }
        Ok(())
    });
    journal.append(&user("b")).unwrap();
    gate.wait();
    assert_eq!(journal.append(&user("c")).unwrap().stage(), Stage::Queued);
    gate.wait();
    assert_eq!(uuids(&desk.reload(&journal).conversation), "a b c");
}

#[test]
fn after_a_torn_line_the_next_append_starts_a_fresh_one() {
    let desk = Desk::new();
    let path = desk.stored("s", options(), &[user("a")]);
    scribble(&path, "\r\ngarbage\n{\"type\":\"user\",\"uuid\":\"torn\",\"mess");
    let before = [&b"\xef\xbb\xbf"[..], &fs::read(&path).unwrap()].concat();
    fs::write(&path, &before).unwrap();
    let (journal, restored) = desk.resume("s");
    assert!(!format!("{:?}", restored.findings).contains("garbage"));
    assert_eq!(restored.findings.kept().len(), 2);
    journal.append(&user("b")).unwrap();
    assert_eq!(uuids(&desk.reload(&journal).conversation), "a b");
    assert!(fs::read(&path).unwrap().starts_with(&[&before[..], b"\n{"].concat()));
}

#[test]
fn a_compaction_that_was_torn_before_its_summary_never_happened() {
    let desk = Desk::new();
    let journal = desk.create("s");
    journal.submit(&[user("a"), reply("b")]).unwrap();
    journal.compact(&[reply("b")], 0, user("summary")).wait().unwrap();
    journal.close().wait().unwrap();
    let path = journal.transcript_path().unwrap();
    let text = fs::read_to_string(&path).unwrap();
    fs::write(&path, &text[..text.find("\"isCompactSummary\"").unwrap()]).unwrap();

    assert_eq!(uuids(&desk.start(Start::Fork(id("s")), options()).1.conversation), "a b");
    let (journal, restored) = desk.resume("s");
    assert_eq!((uuids(&restored.conversation), restored.findings.kept().len()), ("a b".into(), 1));
    journal.append(&user("c")).unwrap();
    assert_eq!(uuids(&desk.reload(&journal).conversation), "a b c");
}

fn end_of(path: &std::path::Path) -> String {
    let text = fs::read_to_string(path).unwrap();
    text[text.len().saturating_sub(64 << 10)..].to_owned()
}

#[test]
fn closing_compacting_and_resuming_each_bring_the_title_to_the_end() {
    let desk = Desk::new();
    let journal = desk.create("s");
    let path = journal.transcript_path().unwrap();
    journal.note(Note::Title("Mine".into())).unwrap();
    journal.submit(&[user("a"), filler("b", 70_000)]).unwrap();
    journal.flush().wait().unwrap();
    assert!(!end_of(&path).contains("Mine"));
    journal.compact(&[reply("b")], 0, user("summary")).wait().unwrap();
    journal.flush().wait().unwrap();
    assert!(end_of(&path).contains("Mine") && end_of(&path).contains(r#""lastPrompt":"a""#));
    journal.append(&filler("c", 70_000)).unwrap();
    journal.close().wait().unwrap();
    assert!(end_of(&path).contains("Mine"));
    scribble(&path, format!("{}\n", json!({"type": "other", "text": "x".repeat(70_000)})));
    let _open = desk.resume("s");
    assert!(end_of(&path).contains("Mine"));
}

#[test]
fn a_title_that_another_process_sets_or_empties_stands() {
    for (theirs, expected) in [("Theirs", Some("Theirs")), ("", None)] {
        let desk = Desk::new();
        let journal = desk.create("s");
        journal.note(Note::Title("Mine".into())).unwrap();
        journal.note(Note::Tag("mine".into())).unwrap();
        journal.append(&user("a")).unwrap();
        journal.flush().wait().unwrap();
        let path = journal.transcript_path().unwrap();
        scribble(&path, format!("{}\n", json!({"type": "custom-title", "customTitle": theirs})));
        scribble(&path, format!("{}\n", json!({"tag": theirs, "type": "tag"})));
        journal
            .append(&Message::user(r#"{"type":"custom-title","customTitle":"Quoted"}"#))
            .unwrap();
        let restored = desk.reload(&journal);
        assert_eq!([restored.title.as_deref(), restored.tag.as_deref()], [expected; 2]);
        assert_eq!(column(&path, "custom-title", "customTitle").last().unwrap(), theirs);
    }
}

#[test]
fn a_tombstone_removes_its_line_and_no_other_byte() {
    // The bytes before the orphan and after it, and what becomes of it.
    let cases = [
        (0, None, Removal::Removed),
        (0, Some(10), Removal::Removed),
        (0, Some(70_000), Removal::Removed),
        (60 << 20, None, Removal::Removed),
        (60 << 20, Some(10), Removal::Removed),
        (60 << 20, Some(70_000), Removal::Kept),
    ];
    for (before, after, expected) in cases {
        let desk = Desk::new();
        let journal = desk.create("s");
        let path = journal.transcript_path().unwrap();
        journal.append(&user("a").with("quoted", json!({"uuid": "orphan"}))).unwrap();
        journal.flush().wait().unwrap();
        scribble(
            &path,
            [&b"\xff{\"uuid\":\"orphan\" torn"[..], &vec![b'x'; before], b"\n"].concat(),
        );
        let start = path.metadata().unwrap().len() as usize;
        journal.append(&reply("orphan")).unwrap();
        journal.flush().wait().unwrap();
        let end = path.metadata().unwrap().len() as usize;
        if let Some(size) = after {
            journal.submit(&[user("a"), filler("b", size).with("about", "orphan")]).unwrap();
            journal.flush().wait().unwrap();
        }

        let mut bytes = fs::read(&path).unwrap();
        assert_eq!(journal.remove(&reply("orphan")).wait().unwrap(), expected);
        match expected {
            Removal::Kept => {}
            _ if before > 0 && after.is_some() => bytes[start..end - 1].fill(b' '),
            _ => drop(bytes.drain(start..end)),
        }
        assert!(fs::read(&path).unwrap() == bytes, "{before} before, {after:?} after");
        if before == 0 {
            assert_eq!(journal.remove(&reply("orphan")).wait().unwrap(), Removal::NotFound);
            journal.append(&user("c")).unwrap();
            assert_eq!(
                uuids(&desk.reload(&journal).conversation),
                after.map_or("a c", |_| "a b c")
            );
        }
    }
}

#[test]
fn a_message_that_others_depend_on_is_not_removed() {
    let desk = Desk::new();
    let journal = desk.create("s");
    journal.submit(&[user("a"), reply("b")]).unwrap();
    let refused = journal.remove(&user("a")).wait();
    assert!(matches!(refused, Err(Error::HasChildren { uuid, .. }) if uuid == "a"));
    for message in journal.compact(&[reply("b")], 1, user("summary")).wait().unwrap() {
        assert!(matches!(journal.remove(&message).wait(), Err(Error::InvalidMessage { .. })));
    }
    assert_eq!(uuids(&desk.reload(&journal).conversation), "| summary b");
}

#[test]
fn a_failed_write_fails_the_turn_and_loses_nothing() {
    let desk = Desk::new();
    let (failures, failed) = mpsc::channel();
    let options = options().on_event(move |event| _ = failures.send(event));
    let (journal, _) = desk.start(Start::New, options);
    for (step, prompt) in [("publish.write", "a"), ("append.write", "b")] {
        let full = desk.fail(step, ErrorKind::StorageFull);
        let turn = journal.begin_turn(&user(prompt)).unwrap();
        assert!(matches!(failed.recv().unwrap(), Event::WriteFailed(Error::Io { .. })));
        let (id, error) =
            (turn.id().to_owned(), turn.finish(Outcome::Completed).wait().unwrap_err());
        assert!(matches!(&error, Error::Finalisation { turn, .. } if *turn == id));
        assert!(describe(&error).contains("transcript.jsonl: no storage space"), "{error:?}");
        if prompt == "b" {
            assert!(journal.close().wait().is_err());
            let second = desk.store.start(Start::Continue, crate::desk::options()).wait();
            assert!(matches!(second, Err(Error::Locked(_))));
        }
        drop(full);
        journal.flush().wait().unwrap();
    }
    assert_eq!(uuids(&desk.reload(&journal).conversation), "a b");
}

#[test]
fn after_a_failed_sync_no_flush_claims_success() {
    let desk = Desk::new();
    desk.stored("s", options(), &[user("a")]);
    let (options, events) = listening();
    let (journal, _) = desk.start(Start::Continue, options);
    let ticket = journal.append(&user("b")).unwrap();
    let broken = desk.fail("append.sync", ErrorKind::Other);
    assert!(matches!(journal.flush().wait(), Err(Error::Io { .. })));
    drop(broken);
    assert!(matches!(journal.flush().wait(), Err(Error::SyncFailedBefore { .. })));
    assert_eq!(ticket.stage(), Stage::Written);
    assert!(matches!(journal.close().wait(), Err(Error::SyncFailedBefore { .. })));
    assert_eq!(uuids(&desk.resume("s").1.conversation), "a b");
    drop(journal);
    assert!(matches!(events.lock().unwrap()[..], [Event::CloseFailed(_)]));
}

#[test]
fn a_directory_that_is_out_of_reach_once_is_tried_again() {
    let desk = Desk::new();
    desk.stored("s", options(), &[user("a")]);
    let (options, events) = listening();
    let (journal, _) = desk.start(Start::Continue, options);
    let has_failed = AtomicBool::new(false);
    let _hook =
        fault::install(&desk.root, move |_| match has_failed.swap(true, Ordering::SeqCst) {
            true => Ok(()),
            false => Err(ErrorKind::StaleNetworkFileHandle.into()),
        });
    journal.begin_turn(&user("b")).unwrap().finish(Outcome::Completed).wait().unwrap();
    assert!(events.lock().unwrap().is_empty());
}

#[test]
fn a_planted_link_or_a_lost_file_is_named_and_never_written_through() {
    for name in ["transcript.jsonl", "sidechains", "attachments", "hard link", "gone"] {
        let desk = Desk::new();
        let journal = desk.create("s");
        journal.append(&user("a")).unwrap();
        journal.flush().wait().unwrap();
        let (transcript, outside) = (journal.transcript_path().unwrap(), desk.root.join("outside"));
        let mut named = transcript.clone();
        match name {
            "gone" => fs::rename(&transcript, &outside).unwrap(),
            "hard link" => fs::hard_link(&transcript, &outside).unwrap(),
            _ => {
                named.set_file_name(name);
                fs::rename(&named, &outside).or_else(|_| fs::create_dir(&outside)).unwrap();
                symlink(&outside, &named).unwrap();
            }
        }
        let size = backtrail_fs::tree_size(&outside).unwrap();
        let error = match name {
            "sidechains" => journal.sidechain("agent").wait().unwrap_err(),
            "attachments" => journal.import("a", vec![1]).wait().unwrap_err(),
            _ => journal.append(&user("b")).and_then(|_| journal.flush().wait()).unwrap_err(),
        };
        let (Error::Unsafe { path, .. } | Error::Io { path, .. }) = &error else {
            panic!("{error}")
        };
        assert_eq!((path, matches!(error, Error::Io { .. })), (&named, name == "gone"));
        assert_eq!(backtrail_fs::tree_size(&outside).unwrap(), size);
    }
}
