//! A real process, killed before each durable step of appending, removing and forking.

use std::fs;
use std::path::Path;

use backtrail_journal::*;

use crate::child;
use crate::desk::*;

/// Says, outside the store, what the child has been told is safe.
fn promise(root: &Path, conversation: &str) {
    fs::write(root.join("promised"), conversation).unwrap();
}

fn assert_passed(points: &[String], expected: &[&str]) {
    for point in expected {
        assert!(points.iter().any(|passed| passed == point), "{point} is not in {points:?}");
    }
}

fn shown(journal: &Journal, name: &str) -> Message {
    let file = journal.import("a.txt", name.into()).wait().unwrap();
    Message::user_parts([Part::Attachment(file)]).with("uuid", name)
}

/// Holds a conversation, or whatever is missing of it.
fn converse(desk: &Desk) {
    let start = if desk.listed().is_empty() { Start::New } else { Start::Continue };
    let (journal, restored) = desk.start(start, options());
    let mut history = restored.conversation;
    for name in ["a", "b", "c"].into_iter().skip(history.len()) {
        let turn = journal.begin_turn(history.push_mut(shown(&journal, name))).unwrap();
        journal.sidechain("helper").wait().unwrap().0.submit(&history).unwrap();
        turn.finish(Outcome::Completed).wait().unwrap();
        promise(&desk.root, &uuids(&history));
    }
    journal.close().wait().unwrap();
}

#[test]
#[ignore = "it is run as a child process"]
fn appender() {
    child::root().inspect(|root| converse(&Desk::at(root)));
}

#[test]
fn nothing_flushed_is_lost_and_the_conversation_can_go_on() {
    let points = child::kill_at_each_point(
        "crashes::appender",
        |root| promise(root, ""),
        |root, point| {
            let (desk, promised) =
                (Desk::at(root), fs::read_to_string(root.join("promised")).unwrap());
            match desk.store.start(Start::Continue, options()).wait() {
                Err(Error::NoSession) => assert_eq!(promised, "", "{point}"),
                started => {
                    let (journal, restored) = started.unwrap();
                    let main = uuids(&restored.conversation);
                    let side = uuids(&journal.sidechain("helper").wait().unwrap().1.conversation);
                    assert!(!main.is_empty() && restored.findings.is_empty(), "{point}");
                    assert!(main.starts_with(&promised) && side.starts_with(&promised), "{point}");
                }
            }
            converse(&desk);
            assert_eq!(
                uuids(&desk.start(Start::Continue, options()).1.conversation),
                "a b c",
                "{point}"
            );
        },
    );
    assert_passed(&points, &["publish.write", "publish.rename", "append.write", "append.sync"]);
}

fn remove_orphans(desk: &Desk) {
    let (journal, _) = desk.resume("s");
    let _ = journal.remove(&reply("early")).wait().unwrap();
    journal.append(&reply("last")).unwrap();
    assert_eq!(journal.remove(&reply("last")).wait().unwrap(), Removal::Removed);
    journal.close().wait().unwrap();
}

#[test]
#[ignore = "it is run as a child process"]
fn remover() {
    child::root().inspect(|root| remove_orphans(&Desk::at(root)));
}

#[test]
fn a_tombstone_never_takes_another_record_with_it() {
    let prepare = |root: &Path| {
        let journal = Desk::at(root).create("s");
        journal.submit(&[user("a"), reply("early")]).unwrap();
        journal.submit(&[user("a"), reply("b"), user("c")]).unwrap();
        journal.close().wait().unwrap();
    };
    let points = child::kill_at_each_point("crashes::remover", prepare, |root, point| {
        let desk = Desk::at(root);
        assert!(uuids(&desk.resume("s").1.conversation).starts_with("a b c"), "{point}");
        remove_orphans(&desk);
        let (journal, restored) = desk.resume("s");
        assert!(
            uuids(&restored.conversation) == "a b c" && restored.findings.is_empty(),
            "{point}"
        );
        assert_eq!(column(&journal.transcript_path().unwrap(), "assistant", "uuid"), ["b"]);
        assert_eq!(desk.files().len(), 2, "{point}");
    });
    assert_passed(&points, &["publish.rename", "tombstone.edit", "tombstone.sync"]);
}

#[test]
#[ignore = "it is run as a child process"]
fn forker() {
    child::root()
        .inspect(|root| drop(Desk::at(root).start(Start::Fork(id("s")), options().id(id("fork")))));
}

#[test]
fn a_fork_is_whole_or_hidden_with_its_id_reserved() {
    let prepare = |root: &Path| {
        let journal = Desk::at(root).create("s");
        journal.submit(&[shown(&journal, "a"), reply("b")]).unwrap();
        journal.close().wait().unwrap();
    };
    let points = child::kill_at_each_point("crashes::forker", prepare, |root, point| {
        let desk = Desk::at(root);
        let start = |start, options| {
            desk.store.start(start, options).wait().map(|it| uuids(&it.1.conversation))
        };
        let is_marked = desk.files().iter().any(|(path, _)| path.ends_with(".forking"));
        match start(Start::Resume(id("fork")), options()) {
            Ok(conversation) => assert!(conversation == "a b" && !is_marked, "{point}"),
            Err(Error::NotFound(_)) => assert_eq!(desk.listed(), ["s"], "{point}"),
            Err(error) => panic!("{point}: {error}"),
        }
        if is_marked {
            assert!(matches!(start(Start::New, options().id(id("fork"))), Err(Error::Reserved(_))));
        }
        assert_eq!(start(Start::Fork(id("s")), options()).unwrap(), "a b", "{point}");
        assert_eq!(start(Start::Resume(id("s")), options()).unwrap(), "a b", "{point}");
    });
    assert_passed(&points, &["publish.write", "publish.rename"]);
    assert!(points.iter().any(|point| point.starts_with("fork.")));
}

#[test]
#[ignore = "it is run as a child process"]
fn filler() {
    let Some(root) = child::root() else { return };
    let (desk, ballast) = (Desk::at(&root), root.join("ballast"));
    let journal = desk.create("s");
    journal.begin_turn(&user("a")).unwrap().finish(Outcome::Completed).wait().unwrap();
    fs::write(&ballast, vec![0; 200_000]).unwrap();
    let is_full = |error: &Error, name: &str| {
        matches!(error, Error::Io { path, source, .. }
            if source.kind() == std::io::ErrorKind::StorageFull && path.to_str().unwrap().contains(name))
    };

    assert!(is_full(&journal.import("large", vec![1; 100_000]).wait().unwrap_err(), "blobs"));
    journal
        .submit(&[user("b"), reply("c").with("filler", "x".repeat(100_000)), user("d")])
        .unwrap();
    assert!(is_full(&journal.flush().wait().unwrap_err(), "transcript.jsonl"));
    fs::remove_file(&ballast).unwrap();
    assert_eq!(uuids(&desk.reload(&journal).conversation), "a b c d");
    assert!(is_full(
        &desk.store.start(Start::Fork(id("s")), options()).wait().unwrap_err(),
        "transcript.jsonl"
    ));
    assert_eq!(desk.listed(), ["s"]);
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "it needs `unshare`, and root or user namespaces"]
fn a_disk_that_is_really_full_is_named_and_loses_nothing() {
    let sandbox = backtrail_testkit::Sandbox::new();
    let root = sandbox.path("small");
    fs::create_dir(&root).unwrap();
    let child = child::command("crashes::filler", &root);
    let script = r#"mount -t tmpfs -o size=256k tmpfs "$0" && exec "$@""#;
    let mut command = sandbox.command(sandbox.root(), "unshare");
    command.args(["--map-root-user", "--mount", "sh", "-c", script]).arg(&root);
    command.arg(child.get_program()).args(child.get_args());
    command.envs(child.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let output = command.output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("1 passed"), "{output:?}");
}
