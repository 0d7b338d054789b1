use std::fs;
use std::thread;

use backtrail_corpus::{CaptureOptions, Format, SourceLine};
use jiff::{SignedDuration, Timestamp};

use crate::fixture::{Fixture, any_file_holds, append, files, lines, text, token};

#[test]
fn only_bytes_that_nothing_holds_are_staged() {
    let fixture = Fixture::new();
    assert!(fixture.stage().is_none());
    fixture.append(lines(0..500));
    fixture.capture();
    assert!(fixture.stage().is_none());
    for addition in [lines(500..502), lines(502..503)] {
        fixture.append(&addition);
        let entry = fixture.stage().unwrap();
        assert_eq!(fs::read_to_string(entry.path()).unwrap(), addition);
        assert_eq!(entry.size(), addition.len() as u64);
        assert!(fixture.stage().is_none());
    }
    assert_eq!(fixture.lane.staged_sessions().unwrap().items.len(), 1);
}

#[test]
fn a_drain_needs_no_source_and_leaves_no_raw_byte() {
    let mut fixture = Fixture::new();
    append(&fixture.add_side_file("out.txt", Format::Text), token());
    fixture.append(lines(0..2) + "{\"torn");
    let entry = fixture.stage().unwrap();
    let now = Timestamp::now();
    assert!(!entry.is_overdue(now) && entry.is_overdue(now + SignedDuration::from_hours(8 * 24)));
    for source in &fixture.sources {
        fs::remove_file(&source.path).unwrap();
    }

    let [session] = &fixture.lane.staged_sessions().unwrap().items[..] else { panic!("not one") };
    assert_eq!(session, &fixture.session);
    let record = fixture.lane.capture(session, &[], fixture.options()).unwrap().record.unwrap();
    assert_eq!(text(record.body()), lines(0..2) + "{\"torn");
    assert_eq!(text(record.side_file("out.txt").unwrap()), "REDACTED");
    let staging = fixture.lane.path().join("staging");
    assert_eq!(files(&staging), [staging.join(".lock")]);
    assert!(!any_file_holds(fixture.lane.path(), &token()));
}

#[test]
fn bytes_staged_before_each_compaction_end_their_generation() {
    let fixture = Fixture::new();
    fixture.append(lines(0..5));
    fixture.capture();
    fixture.append(lines(5..9));
    fixture.stage().unwrap();
    fixture.rewrite(lines(20..23));
    fixture.stage().unwrap();
    fixture.rewrite(lines(30..31));
    fixture.capture();
    assert_eq!(fixture.bodies(), [lines(0..9), lines(20..23), lines(30..31)]);
}

#[test]
fn two_hooks_stage_once_and_bytes_that_arrive_during_a_drain_survive() {
    let fixture = Fixture::new();
    fixture.append(lines(0..2));
    thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| fixture.stage());
        }
    });
    assert_eq!(fixture.lane.staged().unwrap().items.len(), 1);

    let mut hook_fires = |line: SourceLine<'_>, _: &mut bool| {
        if line.offset == 0 {
            fixture.append(lines(2..3));
            fixture.stage().unwrap();
            fs::remove_file(fixture.transcript()).unwrap();
        }
        None
    };
    let options = CaptureOptions { filter: Some(&mut hook_fires), ..fixture.options() };
    assert!(fixture.capture_with(options).grew);
    assert_eq!(fixture.lane.staged().unwrap().items.len(), 1);
    fixture.capture();
    assert_eq!(fixture.bodies(), [lines(0..3)]);
}

#[test]
fn an_entry_that_a_capture_overtook_adds_nothing() {
    let mut fixture = Fixture::new();
    append(&fixture.add_side_file("first", Format::Text), "x");
    fixture.sources.reverse();
    let transcript = fixture.sources[1].path.clone();
    append(&transcript, lines(0..2));
    let mut hook_fires = |line: SourceLine<'_>, _: &mut bool| {
        if line.name.is_some() {
            fixture.stage().unwrap();
            append(&transcript, lines(2..4));
        }
        None
    };
    let options = CaptureOptions { filter: Some(&mut hook_fires), ..fixture.options() };
    assert!(fixture.capture_with(options).grew);
    fs::remove_file(&transcript).unwrap();
    assert!(fixture.findings().is_empty());
    assert_eq!(fixture.bodies(), [lines(0..4)]);
    assert!(fixture.lane.staged().unwrap().items.is_empty());
}

#[test]
fn a_drain_that_was_killed_before_clearing_up_stores_nothing_twice() {
    let fixture = Fixture::new();
    for content in [lines(0..3), lines(10..12)] {
        fixture.rewrite(content);
        fixture.stage().unwrap();
    }
    fixture.rewrite(lines(20..21));
    let staging = files(&fixture.lane.path().join("staging"));
    let copies: Vec<_> = staging.iter().map(|path| (path, fs::read(path).unwrap())).collect();
    fixture.capture();
    for (path, bytes) in copies {
        fs::write(path, bytes).unwrap();
    }
    assert!(fixture.findings().is_empty());
    assert_eq!(fixture.bodies(), [lines(0..3), lines(10..12), lines(20..21)]);
    assert!(fixture.lane.staged().unwrap().items.is_empty());
}

#[test]
fn an_entry_that_fails_stays_and_later_bytes_wait_for_it() {
    let fixture = Fixture::new().with_refusing_rule();
    fixture.append("tripwire\n");
    fixture.stage().unwrap();
    fixture.rewrite("{}\n");
    let obstacle = fixture.lane.path().join("quarantine");
    fs::write(&obstacle, "").unwrap();
    let captured = fixture.try_capture();
    assert!(captured.record.is_none() && captured.failures.len() == 1);
    assert_eq!(fixture.lane.staged().unwrap().items.len(), 1);

    fs::remove_file(obstacle).unwrap();
    assert_eq!(fixture.findings(), ["redaction-refused", "transcript-rewritten"]);
}

#[test]
fn staged_bytes_whose_record_is_gone_are_quarantined() {
    let fixture = Fixture::new();
    fixture.append(lines(0..2));
    let record = fixture.capture();
    fixture.append(lines(2..3));
    fixture.stage().unwrap();
    fs::remove_dir_all(record.body().path().parent().unwrap()).unwrap();
    assert_eq!(fixture.findings(), ["staged-bytes-stranded"]);
    let quarantined = fixture.lane.quarantined().unwrap().items;
    assert_eq!(fs::read_to_string(&quarantined[0].path).unwrap(), lines(2..3));
    assert_eq!(fixture.bodies(), [lines(0..3)]);
}

#[test]
fn a_bad_sidecar_is_reported_and_its_bytes_stay_until_discarded() {
    let fixture = Fixture::new();
    fixture.append(lines(0..2));
    let raw = fixture.stage().unwrap().path().to_owned();
    fs::write(raw.with_extension("stage.json"), "{").unwrap();
    assert_eq!(text(fixture.capture().body()), lines(0..2));
    assert_eq!(fixture.lane.staged_sessions().unwrap().unreadable.len(), 1);
    assert!(fixture.lane.discard(raw.file_name().unwrap().to_str().unwrap()).unwrap());
    assert!(fixture.lane.verify().unwrap().is_empty());
}

#[test]
fn a_drain_takes_the_overdue_first_then_main_threads_then_the_oldest() {
    let mut fixture = Fixture::new();
    fixture.append(lines(0..1));
    append(&fixture.add_side_file("subagents/a.jsonl", Format::JsonLines), lines(0..1));
    let (main, subagent) = fixture.sources.split_at(1);
    for (id, sources) in [("sub", subagent), ("old", main), ("new", main), ("late", subagent)] {
        fixture.session.id = id.into();
        let entry = fixture.lane.stage(&fixture.session, sources).unwrap().entry.unwrap();
        if id == "late" {
            let sidecar = entry.path().with_extension("stage.json");
            let text = fs::read_to_string(&sidecar).unwrap();
            let text = text.replace(&entry.staged_at().to_string(), "2020-01-01T00:00:00Z");
            fs::write(sidecar, text).unwrap();
        }
    }
    let sessions = fixture.lane.staged_sessions().unwrap().items;
    assert_eq!(sessions.iter().map(|s| &s.id).collect::<Vec<_>>(), ["late", "old", "new", "sub"]);
}

#[test]
fn no_number_of_side_files_takes_a_sidecar_over_its_limit() {
    let mut fixture = Fixture::new();
    fixture.append(lines(0..1));
    for number in 0..250 {
        append(&fixture.add_side_file(&format!("{number}.txt"), Format::Text), number.to_string());
    }
    let last = fixture.stage().unwrap();
    assert!(fixture.lane.staged().unwrap().items.len() > 1 && fixture.stage().is_none());

    let sidecar = last.path().with_extension("stage.json");
    let sound = fs::read(&sidecar).unwrap();
    append(&sidecar, " ".repeat(64 << 10));
    let unreadable = fixture.lane.staged().unwrap().unreadable;
    assert!(unreadable[0].to_string().ends_with("larger than the limit of 65536 bytes"));
    fs::write(sidecar, sound).unwrap();

    let captured = fixture.lane.capture(&fixture.session, &[], fixture.options()).unwrap();
    let stored: Vec<_> = captured.record.unwrap().side_files().map(text).collect();
    assert_eq!(stored, (0..250).map(|number| number.to_string()).collect::<Vec<_>>());
    assert!(fixture.lane.raw_files().unwrap().is_empty());
}

#[test]
fn secrets_that_overlap_leave_no_tail_in_either_of_two_sessions() {
    let mut fixture = Fixture::new();
    let (token, home) = (token(), fixture.path("home").display().to_string());
    let escaped = token.replacen('p', "\\u0070", 1);
    let url = format!("https://me:headQ7-{token}-tailZ9@example.com");
    fixture.append(format!("{{\"a\":\"{url}\",\"b\":\"{escaped}\",\"c\":\"{home}/x\"}}\n"));
    for id in ["one", "two"] {
        fixture.session.id = id.into();
        fixture.stage().unwrap();
        let stored: serde_json::Value =
            serde_json::from_str(&text(fixture.capture().body())).unwrap();
        assert_eq!(stored["c"], "~/x");
    }
    assert_eq!(fixture.lane.list().unwrap().items.len(), 2);
    for piece in [&token[4..12], &token[32..], "headQ7", "tailZ9", &home] {
        assert!(!any_file_holds(fixture.lane.path(), piece), "{piece}");
    }
}
