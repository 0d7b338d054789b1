//! The move from the flat layout. `lanes.rs` has that from a provisional lane.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt as _, symlink};
use std::path::PathBuf;
use std::thread;

use backtrail_corpus::Note;

use crate::fixture::{Fixture, files, lines, resolve};

/// Stores a record and a staged entry, and puts them where the earlier layout had them.
fn flat_layout(fixture: &Fixture) -> PathBuf {
    fixture.append(lines(0..2));
    fixture.capture();
    fixture.append(lines(2..3));
    fixture.stage().expect("a line is new");
    let key = fixture.lane.key();
    let script = format!(
        "rm ../../main.jsonl; mkdir history; mv transcripts/{key} history; cd history/{key}
         mv records transcripts; rm */.lock; chmod -R go+rX ."
    );
    let home = fixture.path("home/.backtrail.noindex");
    fixture.repo.sandbox().shell(&home, &script).success();
    home.join(format!("history/{key}"))
}

/// How many files a resolve moves and leaves, if it says anything.
fn counts(fixture: &Fixture) -> Option<(usize, usize)> {
    match resolve(&fixture.repo).notes() {
        [] => None,
        [Note::Moved { moved, left, .. }] => Some((*moved, left.len())),
        notes => panic!("{notes:?}"),
    }
}

#[test]
fn what_cannot_move_is_counted_and_holds_back_the_tombstone() {
    let fixture = Fixture::new();
    let old = flat_layout(&fixture);
    let (from, to) = (old.join("transcripts"), fixture.lane.path().join("records"));
    fs::create_dir_all(&to).unwrap();
    for (name, ours, theirs) in [("same.md", "a", "a"), ("conflict.md", "b", "c")] {
        fs::write(from.join(name), ours).unwrap();
        fs::write(to.join(name), theirs).unwrap();
        fs::set_permissions(to.join(name), Permissions::from_mode(0o600)).unwrap();
    }
    symlink(fixture.path("home/.gitconfig"), from.join("link.md")).unwrap();

    let note = resolve(&fixture.repo).notes()[0].to_string();
    let (old_name, new_name) = (old.display(), fixture.lane.path().display());
    assert!(note.starts_with(&format!("moved 6 files from {old_name} to {new_name}, and left 2")));
    for file in files(fixture.lane.path()) {
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600, "{file:?}");
    }
    fixture.capture();
    assert_eq!(fixture.bodies(), [lines(0..3)]);
    assert_eq!(fs::read_to_string(to.join("conflict.md")).unwrap(), "c");
    assert_eq!(fs::read_to_string(from.join("conflict.md")).unwrap(), "b");

    let tombstone = old.join("transcripts.moved");
    for (left, name) in [(2, "conflict.md"), (1, "link.md")] {
        assert_eq!((counts(&fixture), tombstone.exists()), (Some((0, left)), false));
        fs::remove_file(from.join(name)).unwrap();
    }
    assert_eq!(counts(&fixture), None);
    let written: serde_json::Value = serde_json::from_slice(&fs::read(tombstone).unwrap()).unwrap();
    assert_eq!(written["moved_to"], new_name.to_string());
    written["moved_at"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap();

    fs::write(from.join("late.md"), "d").unwrap();
    assert_eq!((counts(&fixture), from.join("late.md").exists()), (None, true));
}

#[test]
fn a_source_that_is_a_link_is_left_and_the_rest_moves() {
    for (level, expected) in [("staging", 3), ("transcripts", 2), (".", 0), ("..", 0)] {
        let fixture = Fixture::new();
        let old = flat_layout(&fixture);
        let (dir, elsewhere) = (old.join(level).canonicalize().unwrap(), fixture.path("elsewhere"));
        fs::rename(&dir, &elsewhere).unwrap();
        symlink(&elsewhere, &dir).unwrap();
        let before = files(&elsewhere);

        assert_eq!(counts(&fixture), Some((expected, 1)), "{level}");
        assert_eq!(files(&elsewhere), before);
        assert!(!old.join("transcripts.moved").exists());
    }
}

#[test]
fn resolves_at_the_same_time_move_each_file_once() {
    let fixture = Fixture::new();
    let old = flat_layout(&fixture);
    let (moved, left): (Vec<_>, Vec<_>) = thread::scope(|scope| {
        let threads: Vec<_> = (0..4).map(|_| scope.spawn(|| counts(&fixture))).collect();
        threads.into_iter().filter_map(|thread| thread.join().unwrap()).unzip()
    });
    assert_eq!((moved.iter().sum::<usize>(), left.iter().sum::<usize>()), (5, 0));
    assert!(old.join("transcripts.moved").exists());
    fixture.capture();
    assert_eq!(fixture.bodies(), [lines(0..3)]);
}
