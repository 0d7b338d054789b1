//! Several processes that list, create, resume, fork and delete the same few sessions.

use std::collections::BTreeSet;
use std::fs;
use std::process::Stdio;

use backtrail_journal::*;

use crate::child;
use crate::desk::*;

const NAMES: [&str; 4] = ["a", "b", "c", "d"];

/// Each message says how many come before it, so a lost or interleaved one shows.
fn extend(journal: &Journal, restored: &Restored) {
    assert!(restored.findings.is_empty(), "{:?}", restored.findings);
    for (position, message) in restored.conversation.iter().enumerate() {
        assert_eq!(message.text(), position.to_string());
    }
    let turn = journal.begin_turn(&Message::user(restored.conversation.len().to_string())).unwrap();
    turn.finish(Outcome::Completed).wait().unwrap();
    let orphan = Message::assistant("orphan");
    journal.append(&orphan).unwrap();
    journal.note(Note::Tag("after the orphan".into())).unwrap();
    assert_eq!(journal.remove(&orphan).wait().unwrap(), Removal::Removed);
    journal.close().wait().unwrap();
}

#[test]
#[ignore = "it is run as a child process"]
fn racer() {
    let Some(root) = child::root() else { return };
    let seed = std::env::var("SEED").unwrap();
    let (desk, mut rng) = (Desk::at(&root), fastrand::Rng::with_seed(seed.parse().unwrap()));
    let mut done = BTreeSet::new();
    for _ in 0..150 {
        let [name, other] = [(); 2].map(|()| id(NAMES[rng.usize(..NAMES.len())]));
        let (what, start, options) = match rng.u8(..6) {
            0 => ("create", Start::New, options().id(name)),
            1 => ("continue", Start::Continue, options()),
            2 => ("resume", Start::Resume(name), options()),
            3 => ("fork", Start::Fork(name), options().id(other)),
            _ => {
                let listing = desk.store.list(&Page::default()).wait();
                assert_eq!(listing.status, ListStatus::Ok, "{:?}", listing.explanation);
                let Some(it) = listing.sessions.iter().find(|it| it.session_id == name) else {
                    continue;
                };
                let deletion = desk.store.delete(&name, &it.revision, &Cancel::default()).wait();
                let has_failed = matches!(
                    deletion.status,
                    DeleteStatus::StoreUnsafe | DeleteStatus::DeleteIncomplete
                );
                assert!(!has_failed, "{:?}", deletion.explanation);
                done.extend((deletion.status == DeleteStatus::Deleted).then_some("delete"));
                continue;
            }
        };
        match desk.store.start(start, options).wait() {
            Ok((journal, restored)) => {
                extend(&journal, &restored);
                done.insert(what);
            }
            Err(Error::Locked(_) | Error::Reserved(_) | Error::NotFound(_) | Error::NoSession) => {}
            Err(error) => panic!("{what}: {error:?}"),
        }
    }
    fs::write(root.join(format!("done-{seed}")), Vec::from_iter(done).join("\n")).unwrap();
}

#[test]
fn a_call_that_loses_a_race_is_refused_and_no_session_is_harmed() {
    let desk = Desk::new();
    let spawn = |seed: u32| {
        let mut racer = child::command("races::racer", &desk.root);
        racer
            .env("SEED", seed.to_string())
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    };
    let outputs = [0, 1, 2, 3].map(spawn).map(|racer| racer.wait_with_output().unwrap());
    let mut done = BTreeSet::new();
    for (seed, output) in outputs.iter().enumerate() {
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let list = fs::read_to_string(desk.root.join(format!("done-{seed}"))).unwrap();
        done.extend(list.lines().map(str::to_owned));
    }
    assert_eq!(Vec::from_iter(done), ["continue", "create", "delete", "fork", "resume"]);
    for name in desk.listed() {
        let (journal, restored) = desk.resume(&name);
        extend(&journal, &restored);
    }
}
