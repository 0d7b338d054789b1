use std::fs::{self, File};
use std::time::UNIX_EPOCH;

use backtrail_corpus::Format;

use crate::fixture::{Fixture, append, lines, text};

/// Changes one record without changing its length.
fn edited(transcript: &str, record: usize) -> String {
    transcript.replace(&format!("\"n\":{record},"), &format!("\"m\":{record},"))
}

#[test]
fn a_rewritten_transcript_starts_a_generation_and_the_old_one_stays() {
    let old = lines(0..1000);
    for (new, through_rename) in [
        (lines(0..10), false),
        (lines(5..2000), false),
        (edited(&old, 1) + "{}\n", false),
        (edited(&old, 999) + "{}\n", false),
        (edited(&old, 500), false),
        (edited(&old, 500) + "{}\n", true),
    ] {
        let fixture = Fixture::new();
        fixture.append(&old);
        File::open(fixture.transcript()).unwrap().set_modified(UNIX_EPOCH).unwrap();
        let first = fixture.capture();
        if through_rename {
            fs::write(fixture.path("new"), &new).unwrap();
            fs::rename(fixture.path("new"), fixture.transcript()).unwrap();
        } else {
            fixture.rewrite(&new);
        }
        assert_eq!(fixture.findings(), ["transcript-rewritten"]);
        assert_eq!(fixture.bodies(), [old.clone(), new]);
        let second = fixture.capture();
        assert_eq!((second.generation(), second.id() == first.id()), (2, false));
        assert_eq!(second.summary().started_at, first.summary().started_at);
    }
}

#[test]
fn a_copy_at_another_path_continues_the_record() {
    let mut fixture = Fixture::new();
    fixture.append(lines(0..1000));
    fixture.capture();
    fixture.sources[0].path = fixture.path("copy.jsonl");
    fixture.append(lines(0..1000));
    assert!(!fixture.try_capture().grew);
    fixture.append(lines(1000..1001));
    assert!(fixture.findings().is_empty());
    assert_eq!(fixture.bodies(), [lines(0..1001)]);
}

#[test]
fn a_file_that_is_being_rewritten_displaces_nothing_until_it_has_a_line() {
    let fixture = Fixture::new();
    fixture.append(lines(0..2));
    fixture.capture();
    for content in [String::new(), "{\"n".into(), lines(0..2)] {
        fixture.rewrite(content);
        assert!(fixture.findings().is_empty());
    }
    assert_eq!(fixture.bodies(), [lines(0..2)]);
}

#[test]
fn a_stub_is_kept_beside_the_real_transcript() {
    for staged in [false, true] {
        let mut fixture = Fixture::new();
        fixture.append(lines(0..10));
        fixture.capture();
        let stub = fixture.path("stub.jsonl");
        let real = std::mem::replace(&mut fixture.sources[0].path, stub);
        for (addition, findings) in [(50..51, &["transcript-stub"][..]), (51..52, &[])] {
            fixture.append(lines(addition));
            assert!(!staged || fixture.stage().is_some());
            assert_eq!(fixture.findings(), findings);
        }
        fixture.sources[0].path = real;
        fixture.append(lines(10..11));
        let record = fixture.capture();
        assert_eq!(fixture.bodies(), [lines(0..11)]);
        assert_eq!(record.side_files().map(text).collect::<Vec<_>>(), [lines(50..52)]);
    }
}

#[test]
fn the_real_transcript_displaces_a_stub_that_was_seen_first() {
    let mut fixture = Fixture::new();
    fixture.append(lines(50..51));
    fixture.capture();
    fixture.sources[0].path = fixture.path("real.jsonl");
    fixture.append(lines(0..10));
    fixture.capture();
    assert_eq!(fixture.bodies(), [lines(50..51), lines(0..10)]);
}

#[test]
fn a_rewritten_side_file_keeps_its_versions_within_one_generation() {
    let mut fixture = Fixture::new();
    let meta = fixture.add_side_file("subagents/a.meta.json", Format::Json);
    fixture.append(lines(0..1));
    for content in ["{\"v\":1}", "{\n\"v\":", "{\"v\":2}", "{\"v\":2}"] {
        fs::write(&meta, content).unwrap();
        fixture.capture();
    }
    let record = fixture.capture();
    assert_eq!(record.generation(), 1);
    assert_eq!(record.side_files().map(text).collect::<Vec<_>>(), ["{\"v\":2}"]);
    assert_eq!(record.superseded_files().map(text).collect::<Vec<_>>(), ["{\"v\":1}"]);
}

#[test]
fn side_files_come_before_the_transcript_and_outlive_its_rewrite() {
    let mut fixture = Fixture::new();
    let subagent = fixture.add_side_file("subagents/a.jsonl", Format::JsonLines);
    append(&subagent, lines(0..1));
    assert_eq!(text(fixture.capture().body()), "");
    fixture.append(lines(10..13));
    let first = fixture.capture();
    fixture.rewrite(lines(20..21));
    append(&subagent, lines(1..2));
    let second = fixture.capture();

    let [before, after] = [&first, &second].map(|record| record.side_files().next().unwrap());
    assert_eq!(before.id(), after.id());
    assert_eq!((text(before), text(after)), (lines(0..1), lines(0..2)));
    assert_eq!(fixture.bodies(), [lines(10..13), lines(20..21)]);
}
