//! Random operations on a store, and the same on a list of messages in memory.

use std::collections::BTreeMap;

use backtrail_journal::*;
use fastrand::Rng;

use crate::desk::*;

/// All that a session is expected to give back.
#[derive(Clone, Default)]
struct Model {
    history: Vec<Message>,
    title: Option<String>,
    calls: u64,
    /// How many messages at the start a rewind must leave: those of a compaction, a snip or a call.
    fixed: usize,
}

struct Run {
    desk: Desk,
    rng: Rng,
    journal: Journal,
    live: Model,
    closed: BTreeMap<SessionId, Model>,
    made: usize,
}

impl Run {
    fn new(seed: u64) -> Self {
        let desk = Desk::new();
        let journal = desk.start(Start::New, options()).0;
        let (live, closed) = Default::default();
        Self { desk, rng: Rng::with_seed(seed), journal, live, closed, made: 0 }
    }

    fn name(&mut self) -> String {
        self.made += 1;
        format!("m{}", self.made)
    }

    fn message(&mut self) -> Message {
        let name = self.name();
        match self.rng.u8(..8) {
            0 => {
                let file = self.journal.import("file", vec![self.rng.u8(..3)]).wait().unwrap();
                Message::user_parts([Part::Attachment(file)]).with("uuid", name)
            }
            1 => reply(&name).with("filler", "x".repeat(self.rng.usize(..40_000))),
            2..5 => reply(&name),
            _ => user(&name),
        }
    }

    /// Stores the end of the history, in either of the two ways.
    fn add(&mut self, messages: Vec<Message>) {
        self.live.history.extend(messages.clone());
        match self.rng.bool() {
            true => drop(self.journal.submit(&self.live.history).unwrap()),
            false => messages.iter().for_each(|it| drop(self.journal.append(it).unwrap())),
        }
    }

    fn say(&mut self) {
        let message = self.message();
        self.add(vec![message]);
    }

    fn step(&mut self) {
        let length = self.live.history.len();
        match self.rng.u8(..20) {
            _ if length == 0 => self.say(),
            0 | 1 => {
                // Results come in any order, while the response streams in or after later ones.
                let (mut response, mut calls, mut open) =
                    (self.name(), self.rng.u8(1..5), Vec::new());
                while calls > 0 || !open.is_empty() {
                    match self.rng.u8(..6) {
                        0 => {
                            self.say();
                            response = self.name();
                        }
                        1 | 2 if !open.is_empty() => {
                            let done = open.swap_remove(self.rng.usize(..open.len()));
                            self.add(vec![result(&done)]);
                        }
                        _ if calls == 0 => {}
                        _ => {
                            calls -= 1;
                            let call = open.push_mut(call(&self.name(), &response)).clone();
                            self.add(vec![call]);
                        }
                    }
                }
                self.say();
                self.live.fixed = self.live.history.len();
            }
            2 | 3 => {
                self.live.history.truncate(self.rng.usize(self.live.fixed..=length));
                if self.live.history.len() < length {
                    self.journal.rewind(self.live.history.last()).unwrap();
                }
                self.say();
            }
            4 => {
                let orphan = self.message();
                self.journal.append(&orphan).unwrap();
                assert_eq!(self.journal.remove(&orphan).wait().unwrap(), Removal::Removed);
            }
            5 | 6 => {
                let (summary, keep) = (user(&self.name()), self.rng.usize(..=length));
                self.live.history =
                    self.journal.compact(&self.live.history, keep, summary).wait().unwrap();
                let is_plain = |it: &Message| it.kind() != "system" && !it.text().is_empty();
                let last_other = self.live.history.iter().rposition(|it| !is_plain(it)).unwrap();
                self.live.fixed = (last_other + 2).max(3);
                while self.live.history.len() < self.live.fixed {
                    self.say();
                }
            }
            7 if self.live.fixed < length => {
                let cut = self.live.history.remove(self.rng.usize(self.live.fixed..length));
                self.add(vec![Message::snip([&cut])]);
                self.say();
                self.live.fixed = self.live.history.len();
            }
            8 => {
                let title = self.rng.bool().then(|| self.name());
                self.journal.note(Note::Title(title.clone().unwrap_or_default())).unwrap();
                self.live.title = title;
            }
            9 => {
                let turn = self
                    .journal
                    .begin_turn(
                        self.live.history.push_mut(user(&format!("turn{}", self.rng.u64(..)))),
                    )
                    .unwrap();
                self.journal.note(Note::Usage(Usage::of_call(1, 0, 0, 1))).unwrap();
                turn.finish(Outcome::Completed).wait().unwrap();
                self.live.calls += 1;
            }
            10..14 => self.restart(),
            _ => self.say(),
        }
    }

    /// Leaves the session, perhaps deletes one, and goes on in another.
    fn restart(&mut self) {
        self.closed.insert(self.journal.id(), std::mem::take(&mut self.live));
        let is_switch = self.rng.bool();
        if is_switch { self.journal.flush() } else { self.journal.close() }.wait().unwrap();
        let listing = self.desk.store.list(&Page::default()).wait();
        assert_eq!(
            self.desk.listed(),
            self.closed.keys().map(ToString::to_string).collect::<Vec<_>>()
        );
        // Ids are random, so sessions are chosen by what they hold.
        let mut sessions: Vec<_> = listing.sessions.iter().collect();
        sessions.sort_by_key(|it| {
            self.closed[&it.session_id].history.iter().map(Message::text).collect::<String>()
        });
        let chosen = sessions[self.rng.usize(..sessions.len())];
        let (id, is_open) =
            (chosen.session_id.clone(), is_switch && chosen.session_id == self.journal.id());
        let start = match self.rng.u8(..8) {
            0 if !is_open => {
                let deletion =
                    self.desk.store.delete(&id, &chosen.revision, &Cancel::default()).wait();
                assert_eq!(deletion.status, DeleteStatus::Deleted);
                self.closed.remove(&id);
                Start::New
            }
            3.. if !is_open => Start::Resume(id.clone()),
            _ => Start::Fork(id.clone()),
        };
        let restored = match is_switch {
            true => self.journal.switch(start.clone(), options()).wait().unwrap(),
            false => {
                let (journal, restored) = self.desk.start(start.clone(), options());
                self.journal = journal;
                restored
            }
        };
        self.live = self.closed.get(&id).cloned().unwrap_or_default();
        self.check(&restored, &self.live);
        self.live.history = restored.conversation;
        if matches!(start, Start::Fork(_)) {
            self.live.calls = 0;
        }
    }

    fn check(&self, restored: &Restored, model: &Model) {
        let content = |messages: &[Message]| -> Vec<_> {
            messages.iter().map(|it| (it.uuid().to_owned(), it.text(), it.attachments())).collect()
        };
        // A load may put the calls and results of one response in another order.
        let sorted = |mut content: Vec<(String, String, Vec<Attachment>)>| {
            let is_tool = |it: &(_, String, Vec<_>)| it.1.is_empty() && it.2.is_empty();
            let runs = content.chunk_by_mut(|one, next| is_tool(one) && is_tool(next));
            runs.for_each(|run| run.sort_by(|one, next| one.0.cmp(&next.0)));
            content
        };
        assert_eq!(sorted(content(&restored.conversation)), sorted(content(&model.history)));
        assert_eq!((&restored.title, restored.usage.api_call_count), (&model.title, model.calls));
        assert!(restored.findings.is_empty(), "{:?}", restored.findings);
    }
}

#[test]
fn a_store_gives_back_what_a_list_in_memory_holds() {
    let seeds = std::env::var("BACKTRAIL_JOURNAL_SEEDS").map_or(40, |count| count.parse().unwrap());
    for seed in 0..seeds {
        let run = move || {
            let mut run = Run::new(seed);
            (0..80).for_each(|_| run.step());
            run.say();
            run.check(&run.desk.reload(&run.journal), &run.live);
        };
        assert!(std::panic::catch_unwind(run).is_ok(), "seed {seed}");
    }
}
