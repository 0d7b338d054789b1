//! Who makes an edit, and with which tool.

use std::fs;

use backtrail_player::Player;
use serde_json::json;

use super::code::{Author, Files, encode, read_files, render};
use super::edits::{EDITS, Editor, RENAME, new_file};
use super::history::History;

type Writer = fn(&mut History);

pub(super) const WRITERS: [(&str, u32, Writer); 5] = [
    ("human between turns", 5, between_turns),
    ("human in a turn that talks", 1, |history| during_a_turn(history, false)),
    ("human in a turn that reads", 1, |history| during_a_turn(history, true)),
    ("agent's turn", 7, turn),
    ("overlapping turns", 1, overlapping_turns),
];

pub(super) const TOOLS: [(&str, u32, Tool); 4] = [
    ("Write", 3, Tool::Write),
    ("Edit", 4, Tool::Edit),
    ("shell", 2, Tool::Shell),
    ("subagent", 1, Tool::Subagent),
];

#[derive(Clone, Copy)]
pub(super) enum Tool {
    Write,
    Edit,
    Shell,
    Subagent,
}

/// A turn that has begun.
pub(super) struct Turn {
    session: usize,
    author: Author,
}

/// One file before and after an edit. `None` means that there is no such file.
pub(super) struct Change {
    pub(super) file: String,
    pub(super) old: Option<String>,
    pub(super) new: Option<String>,
}

fn between_turns(history: &mut History) {
    history.edit_by_hand(&Author::Human);
}

fn during_a_turn(history: &mut History, reads: bool) {
    let turn = history.begin_any_turn();
    if reads && let Some((file, blocks)) = read_files(&history.here).pop_first() {
        let input = json!({"file_path": history.here.path(&file)});
        history.player(&turn).tool("Read", input, &render(&file, &blocks)).unwrap();
    }
    history.edit_by_hand(&Author::Human);
    history.finish(turn);
}

fn turn(history: &mut History) {
    let turn = history.begin_any_turn();
    for _ in 0..history.rng.usize(1..=2) {
        history.edit_in(&turn);
    }
    history.finish(turn);
}

/// Only the edit calls can tell such turns apart, so neither runs a command.
fn overlapping_turns(history: &mut History) {
    let mut turns = [0, 1].map(|session| history.begin_turn(session));
    history.rng.shuffle(&mut turns);
    let [early, late] = turns;
    let edit = |history: &mut History, turn: &Turn| {
        let changes = history.plan(&turn.author, |kind| kind != RENAME);
        let tool = history.draw(&TOOLS[..2]);
        history.apply_in(turn, tool, &changes);
    };
    edit(history, &late);
    edit(history, &early);
    history.finish(early);
    if history.rng.bool() {
        edit(history, &late);
    }
    history.finish(late);
}

impl History {
    /// Has the human or an agent change the files.
    pub(super) fn work(&mut self) {
        self.operations += 1;
        let (name, writer) = self.draw(&WRITERS);
        self.note(name);
        writer(self);
    }

    pub(super) fn begin_any_turn(&mut self) -> Turn {
        let session = self.rng.usize(..2);
        self.begin_turn(session)
    }

    fn begin_turn(&mut self, session: usize) -> Turn {
        let prompt = self.fresh("Task");
        let player = self.sessions[session].get_or_insert_with(|| {
            let player = Player::new(&self.here.sandbox().env(), self.here.root()).unwrap();
            let mut player = player.with_settings_of(self.project.root());
            player.start().unwrap();
            player
        });
        player.prompt(&prompt).unwrap();
        let author = Author::Agent { session: player.session_id().to_owned(), prompt };
        self.log.push(format!("    {author} begins"));
        Turn { session, author }
    }

    /// Ends a turn, and now and then its session.
    pub(super) fn finish(&mut self, turn: Turn) {
        self.player(&turn).finish("Done.").unwrap();
        let exits = self.one_in(10);
        if exits {
            self.sessions[turn.session].take().unwrap().exit().unwrap();
        }
        self.log.push(format!("    {} ends{}", turn.author, if exits { " and exits" } else { "" }));
    }

    pub(super) fn player(&mut self, turn: &Turn) -> &mut Player {
        self.sessions[turn.session].as_mut().unwrap()
    }

    pub(super) fn edit_by_hand(&mut self, author: &Author) {
        let changes = self.plan(author, |_| true);
        self.apply_by_hand(&changes);
    }

    pub(super) fn edit_in(&mut self, turn: &Turn) {
        let changes = self.plan(&turn.author, |_| true);
        let tool = self.draw(&TOOLS);
        self.apply_in(turn, tool, &changes);
    }

    pub(super) fn add_file(&mut self, author: &Author) {
        let before = read_files(&self.here);
        let mut editor = self.editor(author, &before);
        new_file(&mut editor);
        let changes = changes(&before, &editor.files);
        self.apply_by_hand(&changes);
    }

    /// Draws an edit of an `allowed` kind that fits the files.
    fn plan(&mut self, author: &Author, allowed: fn(&str) -> bool) -> Vec<Change> {
        let before = read_files(&self.here);
        loop {
            let (kind, edit) = self.draw(&EDITS);
            let mut editor = self.editor(author, &before);
            if allowed(kind)
                && let Some(place) = edit(&mut editor)
            {
                let changes = changes(&before, &editor.files);
                self.happened.push(kind);
                self.log.push(format!("    {author}: {kind}, {place}"));
                return changes;
            }
        }
    }

    fn editor<'a>(&'a mut self, author: &'a Author, files: &Files) -> Editor<'a> {
        let Self { rng, truth, hot, .. } = self;
        Editor { rng, truth, author, files: files.clone(), hot }
    }

    pub(super) fn apply_by_hand(&self, changes: &[Change]) {
        for Change { file, new, .. } in changes {
            match new {
                Some(text) => self.here.write(file, encode(text)),
                None => fs::remove_file(self.here.path(file)).unwrap(),
            }
        }
    }

    pub(super) fn apply_in(&mut self, turn: &Turn, tool: (&'static str, Tool), changes: &[Change]) {
        let (here, (name, tool)) = (self.here.clone(), tool);
        // A file goes away only by a rename, and that takes a command.
        if let Some(gone) = changes.iter().find(|change| change.new.is_none()) {
            let to = changes.iter().find(|change| change.old.is_none()).unwrap();
            let moved = self.player(turn).shell(&format!("mv {} {}", gone.file, to.file));
            return assert!(moved.unwrap().status.success());
        }
        self.happened.push(name);
        *self.log.last_mut().unwrap() += &format!(" ({name})");
        let player = self.player(turn);
        for Change { file, old, new } in changes {
            let (path, new) = (here.path(file), new.as_deref().unwrap());
            let call = |player: &mut Player, old: Option<&str>| {
                here.write(file, encode(new));
                let Some((old, new)) = old.and_then(|old| replacement(old, new)) else {
                    return player.tool("Write", json!({"file_path": path, "content": new}), "Ok.");
                };
                let input = json!({"file_path": path, "old_string": old, "new_string": new});
                player.tool("Edit", input, "Ok.")
            };
            match tool {
                Tool::Write => call(player, None).unwrap(),
                Tool::Edit => call(player, old.as_deref()).unwrap(),
                Tool::Subagent => player.subagent("Help", |sub| call(sub, old.as_deref())).unwrap(),
                // As with a code generator, the transcript does not show the text.
                Tool::Shell => {
                    fs::write(here.sandbox().home().join("generated"), encode(new)).unwrap();
                    let copied = player.shell(&format!("cp ~/generated {file}"));
                    assert!(copied.unwrap().status.success());
                }
            }
        }
    }
}

fn changes(before: &Files, after: &Files) -> Vec<Change> {
    let names = before.keys().chain(after.keys().filter(|file| !before.contains_key(*file)));
    let change = |file: &String| {
        let [old, new] = [before, after].map(|files| Some(render(file, files.get(file)?)));
        (old != new).then(|| Change { file: file.clone(), old, new })
    };
    names.filter_map(change).collect()
}

/// The lines that differ, with as many around them as it takes to name one place in `old`.
fn replacement(old: &str, new: &str) -> Option<(String, String)> {
    let [from, to] = [old, new].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    let head = from.iter().zip(&to).take_while(|(a, b)| a == b).count();
    let ends = from[head..].iter().rev().zip(to[head..].iter().rev());
    let tail = ends.take_while(|(a, b)| a == b).count();
    let with_context = |context| {
        let (head, tail) = (head.saturating_sub(context), tail.saturating_sub(context));
        (from[head..from.len() - tail].concat(), to[head..to.len() - tail].concat())
    };
    (0..=from.len()).map(with_context).find(|(part, _)| old.matches(part.as_str()).count() == 1)
}
