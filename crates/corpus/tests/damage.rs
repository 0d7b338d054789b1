use std::fs;

use backtrail_corpus::Error;

use crate::fixture::{Fixture, append, files, header_path, lines, text};

#[test]
fn what_a_killed_writer_appended_is_unseen_and_then_cut_off() {
    let fixture = Fixture::new();
    fixture.append(lines(0..2));
    let record = fixture.capture();
    let header = fs::read(header_path(&record)).unwrap();
    fixture.append(lines(2..4));
    fixture.capture();
    fs::write(header_path(&record), header).unwrap();
    append(&record.body().path(), lines(90..99) + "{\"torn");
    let leftover = record.body().path().with_file_name(".backtrail-tmp-x");
    fs::write(&leftover, "x").unwrap();

    assert_eq!(fixture.bodies(), [lines(0..2)]);
    assert!(fixture.lane.verify().unwrap().is_empty());
    fixture.append(lines(4..5));
    assert_eq!(fixture.capture().id(), record.id());
    assert_eq!(fs::read_to_string(record.body().path()).unwrap(), lines(0..5));
    assert!(fixture.lane.verify().unwrap().is_empty() && !leftover.exists());
}

#[test]
fn a_damaged_record_is_found_left_alone_and_recorded_again() {
    for suffix in [".jsonl", ".lines", ".header.json"] {
        let fixture = Fixture::new();
        fixture.append(lines(0..3));
        fixture.capture();
        let mut stored = files(fixture.lane.path()).into_iter();
        let victim = stored.find(|path| path.to_str().unwrap().ends_with(suffix)).unwrap();
        fs::write(&victim, "cut").unwrap();
        assert_eq!(fixture.lane.verify().unwrap().len(), 1, "{suffix}");

        assert_eq!(fixture.findings(), ["record-damaged"]);
        let record = fixture.capture();
        assert_eq!((record.generation(), text(record.body())), (2, lines(0..3)));
        assert_eq!(fs::read_to_string(victim).unwrap(), "cut");
    }
}

#[test]
fn verify_finds_lines_that_have_shifted() {
    let fixture = Fixture::new();
    fixture.append("[1]\n[22]\n");
    fs::write(fixture.capture().body().path(), "[11]\n[2]\n").unwrap();
    assert!(matches!(fixture.lane.verify().unwrap()[..], [Error::Damaged { .. }]));
}

#[test]
fn a_record_from_a_later_version_is_not_touched() {
    let fixture = Fixture::new();
    fixture.append(lines(0..1));
    let path = header_path(&fixture.capture());
    let header = fs::read_to_string(&path).unwrap();
    fs::write(&path, header.replacen("\"format\":1", "\"format\":1,\"later\":[]", 1)).unwrap();
    assert_eq!(fixture.bodies(), [lines(0..1)]);

    fs::write(&path, header.replacen("\"format\":1", "\"format\":2", 1)).unwrap();
    let captured = fixture.lane.capture(&fixture.session, &fixture.sources, fixture.options());
    assert!(matches!(captured, Err(Error::Fs(backtrail_fs::Error::NewerFormat { .. }))));
}

#[test]
fn a_list_counts_what_it_cannot_read_and_never_blocks() {
    let fixture = Fixture::new();
    fixture.append(lines(0..1));
    fixture.capture();
    let script =
        "mkfifo agent.pipe agent.session-1/000002-x.header.json; ln -s agent.session-1 a.link";
    fixture.repo.sandbox().shell(&fixture.lane.path().join("records"), script).success();
    let listing = fixture.lane.list().unwrap();
    assert_eq!((listing.items.len(), listing.unreadable.len()), (1, 3));
}
