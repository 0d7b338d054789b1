//! Files that are damaged, absent, changing or large.

use std::cell::Cell;
use std::fs::{self, File};
use std::io::{self, Cursor, ErrorKind, Read, Write as _};

use backtrail_testkit::Sandbox;
use backtrail_transcript::FindingCode::{
    Malformed, MissingFile, UnexpectedShape, UnfinishedLine, UnreadableFile,
};
use backtrail_transcript::recovery::Dialect::Journal;
use backtrail_transcript::recovery::{Loader, NIL_UUID, Recovered};
use backtrail_transcript::{read_bounded, read_raw};
use serde_json::json;

use crate::codes;
use crate::log::{DIALECTS, Log, load, uuids};

const MIB: usize = 1 << 20;

/// Loads a file that is `first` at the first reading and `later` from then on. Counts the readings.
fn load_changing(loader: &Loader, first: &str, later: &str) -> (io::Result<Recovered>, u32) {
    let readings = Cell::new(0);
    let source = || -> io::Result<Box<dyn Read>> {
        let text = if readings.replace(readings.get() + 1) == 0 { first } else { later };
        Ok(Box::new(Cursor::new(text.to_owned())))
    };
    (loader.load(&source), readings.get())
}

#[test]
fn damaged_lines_cost_a_finding_each_and_nothing_is_quoted() {
    let log = Log::of("a b").with(json!({"message": {"content": "private"}}));
    let text = log.line(json!({"type": "tag", "tag": "private"})).text();
    let text = text.replacen('\n', "\n\n \u{a0}\nprivate garbage\n", 1).replace('\n', "\r\n");
    for dialect in DIALECTS {
        let recovered = load(&Loader::new(dialect), &format!("\u{feff}{text}{{\"torn\":\"private"));
        assert_eq!(uuids(&recovered.conversation), "a b");
        assert_eq!(codes(&recovered.findings), [(Malformed, 4), (UnfinishedLine, 7)]);
        assert!(!format!("{recovered:?}").contains("private"));
    }
}

#[test]
fn a_record_that_cannot_be_indexed_is_not_taken_for_its_neighbour() {
    let text = Log::of("a b").text().replacen('\n', "\n{\"uuid\":\"x\",\"uuid\":\"y\"}", 1);
    let recovered = load(&Loader::new(Journal), &text);
    assert_eq!(uuids(&recovered.conversation), "a b");
    assert!(codes(&recovered.findings).contains(&(UnexpectedShape, 2)));
}

#[test]
fn a_missing_or_unreadable_file_is_empty_and_says_which() {
    let sandbox = Sandbox::new();
    for (path, code) in [(sandbox.path("absent"), MissingFile), (sandbox.home(), UnreadableFile)] {
        let recovered = Loader::new(Journal).load_file(&path);
        assert_eq!((recovered.conversation, codes(&recovered.findings)), (vec![], vec![(code, 0)]));
        assert!(read_bounded(&path).is_err() && read_raw(&path).is_err());
    }
}

#[test]
fn what_is_appended_during_a_load_is_left_for_the_next() {
    let whole = Log::of("a b c").line(json!({"type": "usage"})).text();
    let start = &whole[..Log::of("a b").text().len() + 20];
    let loader = Loader::new(Journal);
    assert_eq!(load_changing(&loader, start, &whole).0.unwrap(), load(&loader, start));
}

#[test]
fn a_file_that_is_rewritten_during_a_load_is_an_error() {
    for later in ["a b", "a b x"] {
        let (first, later) = (Log::of("a b c").text(), Log::of(later).text());
        let error = load_changing(&Loader::new(Journal), &first, &later).0.unwrap_err();
        assert_eq!(error.to_string(), "the transcript was rewritten while it was being read");
    }
}

/// A third reading would mean an index of the whole file.
#[test]
fn a_healthy_compacted_file_is_read_twice() {
    let old = Log::of("a b").boundary("B1").talk("sum1 c d e").note("e").boundary("B2");
    let kept = old.clone().keeping("d", "e", "sum2").listing("d e", "sum2").talk("sum2");
    for log in [old.talk("sum2"), kept.clone(), kept.under("e")] {
        let log = log.talk("f g dead").under("g").talk("h").order(Some(NIL_UUID));
        let log = log.call("m", "c1").call("m", "c2").add("progress", "p").results("r2", "c2");
        let text = log.result("r1", "c1").note("r1").text();
        for dialect in DIALECTS {
            let (recovered, readings) = load_changing(&Loader::new(dialect), &text, &text);
            assert!(uuids(&recovered.unwrap().conversation).ends_with("f g h c1 c2 r2 r1"));
            assert_eq!(readings, 2, "{dialect:?}");
        }
    }
}

#[test]
fn a_replay_hands_over_every_record_with_the_conversation_in_its_order() {
    let text = Log::of("a b c").boundary("B").keeping("b", "c", "sum").talk("sum").note("c").text();
    let (source, mut visits) = (text.as_bytes(), Vec::new());
    let outline = Loader::new(Journal).outline(&source).unwrap();
    let replayed = outline.replay(&source, &mut |visit| {
        assert_eq!(text.lines().nth(visit.place.line as usize - 1), Some(visit.json));
        visits.push((visit.place.line, visit.position));
        Ok(())
    });
    replayed.unwrap();
    assert_eq!(
        visits,
        [(1, None), (4, Some(0)), (5, Some(1)), (2, Some(2)), (3, Some(3)), (6, None)]
    );
}

#[test]
fn a_small_file_is_read_whole_with_every_value() {
    let sandbox = Sandbox::new();
    let (path, text) = (sandbox.path("small"), "\u{feff}null\n{\"a\":1}\r\n\nnonsense\n[2]");
    fs::write(&path, text).unwrap();
    let read = read_bounded(&path).unwrap();
    assert_eq!((json!(read.values), read.truncated), (json!([null, {"a": 1}, [2]]), false));
    assert_eq!(codes(&read.findings), [(Malformed, 4)]);
    assert_eq!(read_raw(&path).unwrap(), text.as_bytes());
}

#[test]
fn only_the_loader_takes_a_large_file_whole() {
    let log = (0..145).fold(Log::of("a b"), |log, n| log.add("user", &format!("old{n}")));
    let log = Log::default().line(json!({"type": "custom-title", "sessionId": "s"})).text()
        + &log.boundary("B").talk("sum").text();
    let lookalike = json!({"type": "system", "subtype": "compact_boundary"});
    let end = Log::default().under("sum").talk("old-dead1 old-dead2").under("sum").talk("c");
    let end = end.with(json!({"message": {"content": lookalike.to_string()}, "inner": lookalike}));
    let end = end.call("m", "c1").call("m", "c2").result("r2", "c2").result("r1", "c1").text();

    let sandbox = Sandbox::new();
    let (path, padding) = (sandbox.path("large"), "x".repeat(MIB));
    let mut file = File::create(&path).unwrap();
    for line in log.lines().chain(end.lines()) {
        let padding = if line.contains("\"old") { &padding } else { "" };
        writeln!(file, "{{\"padding\":\"{padding}\",{}", &line[1..]).unwrap();
    }
    assert!(file.metadata().unwrap().len() > 145 * MIB as u64);

    let recovered = Loader::new(Journal).load_file(&path);
    assert_eq!(uuids(&recovered.conversation), "B sum c c1 c2 r2 r1");
    assert!(recovered.metadata.latest("s", "custom-title").is_some());
    assert_eq!(recovered, Loader::new(Journal).without_shortcuts().load_file(&path));

    assert_eq!(read_raw(&path).unwrap_err().kind(), ErrorKind::FileTooLarge);
    let read = read_bounded(&path).unwrap();
    assert!(read.truncated && read.findings.is_empty());
    // Each of these lines is a little over a mebibyte, so the hundredth from the end is cut.
    assert_eq!(read.values.iter().filter(|value| value["padding"] != "").count(), 99);
    assert_eq!(read.values.last().unwrap()["uuid"], "r1");
}
