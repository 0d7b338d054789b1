//! Sidechains, and the remote copies of a session.

use std::sync::mpsc::{self, Receiver, Sender};

use backtrail_journal::*;
use serde_json::json;

use crate::desk::*;

/// Passes on what it takes. It refuses the id `bad`, and panics at `worse`.
struct Probe {
    taken: Sender<Delivery>,
    /// If there is one, each send waits for it.
    go: Option<Receiver<()>>,
}

impl Sink for Probe {
    fn send(&mut self, delivery: &Delivery) -> std::result::Result<(), SinkError> {
        assert_ne!(delivery.message.uuid(), "worse");
        if delivery.message.uuid() == "bad" {
            return Err("refused".into());
        }
        self.taken.send(delivery.clone())?;
        Ok(self.go.as_ref().map_or(Ok(()), Receiver::recv)?)
    }
}

fn probe() -> (Probe, Receiver<Delivery>) {
    let (taken, deliveries) = mpsc::channel();
    (Probe { taken, go: None }, deliveries)
}

/// Each delivery as `previous>id`, with `@agent` for a sidechain's.
fn sent(deliveries: &Receiver<Delivery>) -> Vec<String> {
    let spell = |it: Delivery| {
        let agent = it.agent_id.map(|agent| format!("@{agent}")).unwrap_or_default();
        format!("{}>{}{agent}", it.previous.unwrap_or_default(), it.message.uuid())
    };
    deliveries.try_iter().map(spell).collect()
}

#[test]
fn a_sidechain_resumes_alone_and_no_sink_gets_a_message_twice() {
    let desk = Desk::new();
    let ((observer, observed), (required, mirrored)) = (probe(), probe());
    let (journal, _) = desk.start(Start::New, options().observer(observer).required_sink(required));
    let ticket = journal.submit(&[user("a"), reply("b")]).unwrap();
    let (side, restored) = journal.sidechain("helper").wait().unwrap();
    assert!(restored.conversation.is_empty());
    side.submit(&[user("a"), reply("b"), user("x"), reply("both")]).unwrap();
    side.note(Note::Replacements(vec![json!("short")])).unwrap();
    journal.submit(&[user("a"), reply("b"), reply("both")]).unwrap();
    journal.flush_sinks().wait().unwrap();
    assert!(ticket.is_mirrored());
    assert_eq!(sent(&observed), [">a", "a>b", "b>x@helper", "x>both@helper"]);
    assert_eq!(sent(&mirrored), [">a", "a>b", "b>both"]);
    journal.close().wait().unwrap();
    assert!(matches!(side.append(&user("late")), Err(Error::Closed)));

    let (observer, observed) = probe();
    let (journal, main) = desk.start(Start::Continue, options().observer(observer));
    let (side, alone) = journal.sidechain("helper").wait().unwrap();
    assert_eq!([uuids(&main.conversation), uuids(&alone.conversation)], ["a b both", "a b x both"]);
    assert_eq!(alone.metadata.agent_replacements["helper"], ["short"]);
    side.submit(&[alone.conversation, vec![user("y"), reply("orphan")]].concat()).unwrap();
    assert_eq!(side.remove(&reply("orphan")).wait().unwrap(), Removal::Removed);
    journal.submit(&[user("x"), user("c")]).unwrap();
    journal.flush_sinks().wait().unwrap();
    assert_eq!(sent(&observed), ["both>y@helper", "y>orphan@helper", "orphan>c"]);
    side.compact(&[user("y")], 1, user("summary")).wait().unwrap();
    assert_eq!(uuids(&journal.sidechain("helper").wait().unwrap().1.conversation), "| summary y");
    assert!(matches!(journal.sidechain("../x").wait(), Err(Error::InvalidId)));
}

#[test]
fn a_session_with_only_a_sidechain_can_be_found_again() {
    let desk = Desk::new();
    let journal = desk.create("s");
    journal.sidechain("helper").wait().unwrap().0.append(&user("x")).unwrap();
    drop(journal);
    assert_eq!(uuids(&desk.resume("s").0.sidechain("helper").wait().unwrap().1.conversation), "x");
}

#[test]
fn a_delivery_is_the_stored_record_and_a_fork_is_sent_whole() {
    let desk = Desk::new();
    let journal = desk.create("s");
    journal.append(&user("a")).unwrap();
    journal.compact(&[user("a")], 0, user("summary")).wait().unwrap();
    journal.close().wait().unwrap();
    let (observer, observed) = probe();
    let (fork, _) = desk.start(Start::Fork(id("s")), options().observer(observer));
    fork.append(&user("b")).unwrap();
    fork.flush_sinks().wait().unwrap();
    let deliveries: Vec<_> = observed.try_iter().collect();
    assert_eq!(
        deliveries.iter().map(|it| it.is_compaction).collect::<Vec<_>>(),
        [true, false, false]
    );
    assert!(deliveries.iter().all(|it| it.session_id == fork.id()));
    let stored = desk.reload(&fork).conversation;
    assert_eq!(deliveries.into_iter().map(|it| it.message).collect::<Vec<_>>(), stored);
}

#[test]
fn the_session_outlives_an_observer_that_fails() {
    let desk = Desk::new();
    let ((observer, observed), (options, events)) = (probe(), listening());
    let (journal, _) = desk.start(Start::New, options.observer(observer));
    let tickets = ["a", "bad", "worse", "b"].map(|name| journal.append(&user(name)).unwrap());
    journal.flush_sinks().wait().unwrap();
    assert_eq!(tickets.map(|ticket| ticket.is_mirrored()), [true, false, false, true]);
    assert_eq!(sent(&observed), [">a", "a>b"]);
    let events = events.lock().unwrap();
    assert!(matches!(events[..], [Event::ObserverFailed(_), Event::ObserverFailed(_)]));
    assert!(events[0].to_string().ends_with("a sink did not take message bad: refused"));
    assert_eq!(uuids(&desk.reload(&journal).conversation), "a bad worse b");
}

#[test]
fn a_required_sink_that_fails_is_reported_once_and_sent_no_more() {
    let desk = Desk::new();
    let ((required, mirrored), (options, events)) = (probe(), listening());
    let (journal, _) = desk.start(Start::New, options.required_sink(required));
    journal.submit(&[user("a"), user("bad"), user("b")]).unwrap();
    assert!(
        matches!(journal.flush_sinks().wait(), Err(Error::ContinuityLost { uuid, .. }) if uuid == "bad")
    );
    let later = journal.append(&user("c")).unwrap();
    assert!(journal.flush_sinks().wait().is_err() && !later.is_mirrored());
    assert_eq!(uuids(&desk.reload(&journal).conversation), "a bad b c");
    assert_eq!(sent(&mirrored), [">a"]);
    assert!(matches!(events.lock().unwrap()[..], [Event::ContinuityLost(_)]));
}

#[test]
fn closing_starts_no_send_and_waits_for_none() {
    let desk = Desk::new();
    let ((sink, deliveries), (options, events), (go, gate)) =
        (probe(), listening(), mpsc::channel());
    let (journal, _) =
        desk.start(Start::New, options.required_sink(Probe { go: Some(gate), ..sink }));
    journal.submit(&[user("a"), user("b"), user("c")]).unwrap();
    assert_eq!(deliveries.recv().unwrap().message.uuid(), "a");
    assert_eq!(uuids(&desk.reload(&journal).conversation), "a b c");
    go.send(()).unwrap();
    drop(journal);
    assert!(deliveries.recv().is_err());
    assert!(matches!(events.lock().unwrap()[..], [Event::Unsent(2)]));
}

#[test]
fn a_listener_can_shut_the_session_down() {
    let (desk, (handle, handed), (outcome, shut)) =
        (Desk::new(), mpsc::channel::<Journal>(), mpsc::channel());
    let handed = std::sync::Mutex::new(handed);
    let options = options().required_sink(probe().0).on_event(move |_| {
        let journal = handed.lock().unwrap().recv().unwrap();
        outcome
            .send([journal.flush_sinks().wait().is_ok(), journal.close().wait().is_ok()])
            .unwrap();
    });
    let (journal, _) = desk.start(Start::New, options);
    journal.append(&user("bad")).unwrap();
    handle.send(journal).unwrap();
    assert_eq!(shut.recv().unwrap(), [false, true]);
}
