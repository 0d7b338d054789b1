//! A store in a sandbox, and ways to look at its files.

use std::fs::{self, OpenOptions};
use std::io::{self, Write as _};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use backtrail_journal::{
    Event, Journal, Message, Options, Page, Restored, SessionId, Start, Store, fault,
};
use backtrail_testkit::Sandbox;
use serde_json::{Value, json};

pub(crate) struct Desk {
    pub store: Store,
    pub root: PathBuf,
    _sandbox: Option<Sandbox>,
}

pub(crate) fn options() -> Options {
    Options::new("test")
}

pub(crate) fn id(id: &str) -> SessionId {
    id.parse().unwrap()
}

/// A message whose id is its text.
pub(crate) fn user(text: &str) -> Message {
    Message::user(text).with("uuid", text)
}

pub(crate) fn reply(text: &str) -> Message {
    Message::assistant(text).with("uuid", text)
}

pub(crate) fn call(name: &str, response: &str) -> Message {
    let block = json!({"type": "tool_use", "id": name, "name": "shell", "input": {}});
    Message::assistant(json!([block])).with("uuid", name).response(response, "model")
}

pub(crate) fn result(call: &Message) -> Message {
    Message::tool_result(call, call.uuid(), Ok("done"))
        .with("uuid", format!("{}-result", call.uuid()))
}

/// The ids of messages, with `|` for a boundary.
pub(crate) fn uuids(messages: &[Message]) -> String {
    let name = |it: &Message| {
        if it.json()["subtype"] == "compact_boundary" { "|" } else { it.uuid() }.to_owned()
    };
    messages.iter().map(name).collect::<Vec<_>>().join(" ")
}

pub(crate) fn records(path: &Path) -> Vec<Value> {
    let text = fs::read_to_string(path).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// One field of each record of a type.
pub(crate) fn column(path: &Path, kind: &str, key: &str) -> Vec<Value> {
    records(path).iter().filter(|it| it["type"] == kind).map(|it| it[key].clone()).collect()
}

/// Adds to a file as another process would.
pub(crate) fn scribble(path: &Path, bytes: impl AsRef<[u8]>) {
    OpenOptions::new().append(true).open(path).unwrap().write_all(bytes.as_ref()).unwrap();
}

/// Options that gather their events.
pub(crate) fn listening() -> (Options, Arc<Mutex<Vec<Event>>>) {
    let events = Arc::new(Mutex::new(Vec::new()));
    let heard = Arc::clone(&events);
    (options().on_event(move |event| heard.lock().unwrap().push(event)), events)
}

impl Desk {
    pub(crate) fn new() -> Self {
        let sandbox = Sandbox::new();
        let desk = Self::at(sandbox.root());
        Self { _sandbox: Some(sandbox), ..desk }
    }

    pub(crate) fn at(root: &Path) -> Self {
        let store = Store::open(root.join("store"), root.join("work")).unwrap();
        Self { store, root: root.into(), _sandbox: None }
    }

    pub(crate) fn start(&self, start: Start, options: Options) -> (Journal, Restored) {
        self.store.start(start, options).wait().unwrap()
    }

    pub(crate) fn create(&self, name: &str) -> Journal {
        self.start(Start::New, options().id(id(name))).0
    }

    /// Stores a closed session, and returns its transcript.
    pub(crate) fn stored(&self, name: &str, options: Options, messages: &[Message]) -> PathBuf {
        let (journal, _) = self.start(Start::New, options.id(id(name)));
        journal.submit(messages).unwrap();
        journal.close().wait().unwrap();
        journal.transcript_path().unwrap()
    }

    pub(crate) fn resume(&self, name: &str) -> (Journal, Restored) {
        self.start(Start::Resume(id(name)), options())
    }

    /// Closes a journal, and returns what a resume finds.
    pub(crate) fn reload(&self, journal: &Journal) -> Restored {
        journal.close().wait().unwrap();
        self.resume(journal.id().as_str()).1
    }

    pub(crate) fn listed(&self) -> Vec<String> {
        let listing = self.store.list(&Page::default()).wait();
        assert!(listing.explanation.is_none(), "{:?}", listing.explanation);
        let mut ids: Vec<_> = listing.sessions.iter().map(|it| it.session_id.to_string()).collect();
        ids.sort();
        ids
    }

    /// Every file below `sessions` with its content.
    pub(crate) fn files(&self) -> Vec<(PathBuf, Vec<u8>)> {
        fn below(path: PathBuf) -> Vec<(PathBuf, Vec<u8>)> {
            match fs::read(&path) {
                Ok(bytes) => vec![(path, bytes)],
                Err(_) => {
                    backtrail_fs::list_dir(&path).unwrap().into_iter().flat_map(below).collect()
                }
            }
        }
        below(self.root.join("store/sessions"))
    }

    /// Fails the steps of one name until the result is dropped.
    pub(crate) fn fail(&self, step: &'static str, kind: io::ErrorKind) -> fault::Hook {
        fault::install(&self.root, move |name| if name == step { Err(kind.into()) } else { Ok(()) })
    }
}
