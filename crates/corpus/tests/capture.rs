use std::fs::{self, File};
use std::io::{BufRead as _, Read as _};

use backtrail_corpus::{
    CaptureOptions, Finding, Format, Omission, Position, Record, SourceLine, Summary,
};
use backtrail_transcript::MAX_LINE_LENGTH;

use crate::fixture::{Fixture, any_file_holds, append, files, lines, text, token};

#[test]
fn a_missing_or_empty_transcript_is_no_record_and_a_deleted_one_stays() {
    let fixture = Fixture::new();
    assert!(fixture.try_capture().record.is_none());
    fixture.append("");
    assert!(fixture.try_capture().record.is_none());
    fixture.append(lines(0..2));
    assert!(fixture.try_capture().grew);
    assert!(!fixture.try_capture().grew);
    fs::remove_file(fixture.transcript()).unwrap();
    assert_eq!(text(fixture.capture().body()), lines(0..2));
}

#[test]
fn no_secret_or_home_path_reaches_any_stored_file() {
    let mut fixture = Fixture::new();
    let (token, home) = (token(), fixture.path("home").display().to_string());
    let escaped = token.replacen('g', "\\u0067", 1);
    fixture.session.work_tree = format!("{home}/app").into();
    fixture.session.branch = Some(format!("fix/{token}"));
    fixture.append(format!("{{\"a\":\"{token}\",\"b\":\"{escaped}\",\"cwd\":\"{home}/app\"}}\n"));
    let name = format!("tool-results/{token}");
    append(&fixture.add_side_file(&name, Format::Text), format!("got {token}"));
    let document = format!("{{\n  \"password\":\n    \"{}\",\n  \"n\": 1\n}}", &token[4..20]);
    append(&fixture.add_side_file("meta.json", Format::Json), document);

    for id in ["one", "two"] {
        fixture.session.id = id.into();
        let record = fixture.capture();
        assert_eq!(
            text(record.body()),
            "{\"a\":\"REDACTED\",\"b\":\"REDACTED\",\"cwd\":\"~/app\"}\n"
        );
        assert_eq!(text(record.side_file(&name).unwrap()), "got REDACTED");
        let document = text(record.side_file("meta.json").unwrap());
        assert_eq!(document, "{\n  \"password\":\n    \"REDACTED\",\n  \"n\": 1\n}");
        assert_eq!(record.redactions().replacements, 4);
        assert_eq!(record.summary().worktree.as_ref().unwrap().as_str(), "~/app");
        assert!(record.ran_in(&fixture.session.work_tree) && !record.ran_in(fixture.repo.root()));
    }
    assert_eq!(fixture.lane.list().unwrap().items.len(), 2);
    assert!(!any_file_holds(fixture.lane.path(), &token[4..20]));
    assert!(!any_file_holds(fixture.lane.path(), &home));
}

#[test]
fn a_private_key_that_arrives_line_by_line_is_masked() {
    for staged in [false, true] {
        let mut fixture = Fixture::new();
        let path = fixture.add_side_file("out.txt", Format::Text);
        let armour = |word| format!("-----{word} {} KEY-----\n", "PRIVATE");
        let material = token()[4..].repeat(2) + "\n";
        for line in [&armour("BEGIN"), &material, &material, "c2hvcnQ=\n", &armour("END")] {
            append(&path, line);
            assert!(!staged || fixture.stage().is_some());
            fixture.capture();
        }
        let record = fixture.capture();
        let expected = armour("BEGIN") + &"REDACTED\n".repeat(3) + &armour("END");
        assert_eq!(text(record.side_file("out.txt").unwrap()), expected);
        assert_eq!(record.redactions().replacements, 3);
    }
}

#[test]
fn an_unfinished_line_waits_unless_it_is_whole_or_the_session_is_over() {
    let fixture = Fixture::new();
    fixture.append("{\"a\":1}\n{\"b\":");
    let id = fixture.capture().id().to_owned();
    assert_eq!(fixture.bodies(), ["{\"a\":1}\n"]);
    fixture.append("2}");
    assert_eq!(fixture.capture().body().lines(), 2);
    assert_eq!(fixture.bodies(), ["{\"a\":1}\n{\"b\":2}"]);
    fixture.append("\n{\"c\":\"to");
    assert!(!fixture.capture().body().has_open_line());
    assert!(fixture.finish().body().has_open_line());
    fixture.append("rn\"}\n");
    assert_eq!(fixture.capture().id(), id);
    assert_eq!(fixture.bodies(), ["{\"a\":1}\n{\"b\":2}\n{\"c\":\"torn\"}\n"]);
}

#[test]
fn the_halves_of_a_torn_secret_are_never_joined() {
    let fixture = Fixture::new();
    let token = token();
    fixture.append(format!("{{}}\n{{\"a\":\"{}", &token[..12]));
    let torn = fixture.finish();
    fixture.append(format!("{}\"}}\n", &token[12..]));
    let whole = fixture.capture();
    assert_ne!(whole.id(), torn.id());
    assert_eq!(fixture.bodies(), [text(torn.body()), "{}\n{\"a\":\"REDACTED\"}\n".into()]);
    assert_eq!(whole.body().position(3).unwrap(), Position { line: 1, offset: 3 });
    assert!(!any_file_holds(fixture.lane.path(), &token[12..]));
}

#[test]
fn damaged_lines_are_kept_as_they_are() {
    let fixture = Fixture::new();
    let bytes = b"{\"a\":\"\\ud83d\"}\n\0\0\0\n\n{\"b\":\"\xe2\x80{\"c\":\"\xe2\x80\xa8\"}\r\n";
    fixture.append(bytes);
    let record = fixture.capture();
    assert_eq!(fs::read(record.body().path()).unwrap(), bytes);
    assert_eq!(record.body().lines(), 4);
}

#[test]
fn a_line_over_the_limit_becomes_a_placeholder() {
    let fixture = Fixture::new();
    fixture.append("{}\n");
    let file = File::options().write(true).open(fixture.transcript()).unwrap();
    file.set_len(3 + MAX_LINE_LENGTH as u64 + 1).unwrap();
    fixture.append("\n[]\n");
    let findings = fixture.try_capture().findings;
    let [Finding::Omitted { why: Omission::TooLong, lines, quarantined: Some(raw), .. }] =
        &findings[..]
    else {
        panic!("{findings:?}");
    };
    assert_eq!((&lines[..], raw.metadata().unwrap().len()), (&[2][..], MAX_LINE_LENGTH as u64 + 2));
    fixture.append("{}\n");
    fixture.capture();
    let placeholder = r#"{"type":"backtrail-omitted","reason":"line-too-long"}"#;
    assert_eq!(fixture.bodies(), [format!("{{}}\n{placeholder}\n[]\n{{}}\n")]);
}

#[test]
fn refused_lines_are_quarantined_and_the_session_goes_on() {
    let fixture = Fixture::new().with_refusing_rule();
    let refused = "{\"a\":\"tripwire\"}\n";
    fixture.append(format!("{{}}\n{refused}[]\n{refused}"));
    fixture.stage().unwrap();
    let captured = fixture.try_capture();
    let [finding] = &captured.findings[..] else { panic!("{captured:?}") };
    assert!(finding.is_problem() && finding.to_string().starts_with("left out line 2 and 1 more"));
    assert!(!format!("{captured:?}").contains("tripwire"));

    fixture.append("{}\n");
    assert!(fixture.findings().is_empty());
    let placeholder = r#"{"type":"backtrail-omitted","reason":"redaction-refused"}"#;
    assert_eq!(fixture.bodies(), [format!("{{}}\n{placeholder}\n[]\n{placeholder}\n{{}}\n")]);
    let [entry] = &fixture.lane.quarantined().unwrap().items[..] else { panic!("not one entry") };
    assert_eq!(fs::read_to_string(&entry.path).unwrap(), refused.repeat(2));
    assert_eq!(entry.lines, [2, 4]);

    let name = entry.path.file_name().unwrap().to_str().unwrap();
    assert!(!fixture.lane.discard(&format!("../quarantine/{name}")).unwrap());
    assert!(fixture.lane.discard(name).unwrap());
    assert!(files(&fixture.lane.path().join("quarantine")).is_empty());
    assert!(!any_file_holds(fixture.lane.path(), "tripwire"));
}

#[test]
fn the_filter_runs_first_and_its_flag_outlives_a_capture() {
    let fixture = Fixture::new();
    let mut offsets = Vec::new();
    for addition in ["1\npause\n", "private\n", "go\n2\n"] {
        let mut filter = |line: SourceLine<'_>, paused: &mut bool| {
            offsets.push(line.offset);
            *paused = line.bytes == b"pause" || (*paused && line.bytes != b"go");
            paused.then(|| format!("no\n{}", token()).into_bytes())
        };
        fixture.append(addition);
        let options = CaptureOptions { filter: Some(&mut filter), ..fixture.options() };
        assert!(fixture.capture_with(options).grew);
    }
    assert_eq!(fixture.bodies(), ["1\nno REDACTED\nno REDACTED\ngo\n2\n"]);
    assert_eq!(offsets, [0, 2, 8, 16, 19]);
}

#[test]
fn a_failing_side_file_stops_no_other() {
    let mut fixture = Fixture::new();
    fixture.add_side_file("fifo", Format::Text);
    fixture.repo.shell("mkfifo ../fifo");
    append(&fixture.add_side_file("good", Format::Text), "kept");
    fixture.append(lines(0..1));
    let staged = fixture.lane.stage(&fixture.session, &fixture.sources).unwrap();
    let captured = fixture.try_capture();
    for failures in [&staged.failures, &captured.failures] {
        assert_eq!(
            failures.iter().map(|f| f.to_string()).collect::<Vec<_>>(),
            ["cannot keep fifo"]
        );
    }
    let record = captured.record.unwrap();
    assert_eq!(text(record.side_file("good").unwrap()), "kept");
    assert_eq!(text(record.body()), lines(0..1));
}

#[test]
fn offsets_in_the_source_map_to_the_redacted_body() {
    let fixture = Fixture::new();
    fixture.append(format!("[\"{}\"]\n\n[1]", token()));
    let record = fixture.capture();
    let body = record.body();
    let at = |line, offset| Position { line, offset };
    for (source, expected) in
        [(0, at(0, 0)), (43, at(0, 0)), (44, at(1, 13)), (45, at(1, 13)), (46, at(2, 14))]
    {
        assert_eq!(body.position(source).unwrap(), expected, "{source}");
        assert_eq!(body.position_of_line(expected.line).unwrap(), expected);
    }
    assert_eq!(body.position(48).unwrap(), at(2, 14));
    assert_eq!(body.position(49).unwrap(), at(3, 17));
    assert_eq!(body.position_of_line(99).unwrap(), body.end());

    let mut part = String::new();
    body.read(13..16).unwrap().read_to_string(&mut part).unwrap();
    assert_eq!(part, "\n[1");
    assert!(body.read(0..18).is_err());
}

#[test]
fn the_digest_keeps_the_summary_that_a_list_shows() {
    let mut fixture = Fixture::new();
    let mut digest = |record: &Record, summary: &mut Summary| {
        let (from, body) = (summary.progress[record.id()].as_u64().unwrap_or(0), record.body());
        let new_lines = body.read(from..body.length()).unwrap().into_inner().lines().count();
        summary.token_usage.api_call_count += new_lines as u64;
        summary.progress[record.id()] = body.length().into();
    };
    for (id, content) in [("ab", 0..2), ("abc", 0..2), ("abc", 0..5), ("ab", 7..8)] {
        fixture.session.id = id.into();
        fixture.rewrite(lines(content));
        let options = CaptureOptions { digest: Some(&mut digest), ..fixture.options() };
        assert!(fixture.capture_with(options).grew);
    }
    let found = |prefix| {
        let records = fixture.lane.find(prefix).unwrap().items;
        let row =
            |r: &Record| format!("{} {}", r.session_id(), r.summary().token_usage.api_call_count);
        records.iter().map(row).collect::<Vec<_>>()
    };
    assert_eq!(found("a"), ["ab 3", "abc 5"]);
    assert_eq!(found("ab"), ["ab 3"]);
    assert!(found("b").is_empty());
}

#[cfg(target_os = "linux")]
#[test]
fn a_turn_reads_neither_the_old_transcript_nor_settled_side_files() {
    let bytes_read = || {
        let io = fs::read_to_string("/proc/thread-self/io").ok()?;
        io.split_whitespace().nth(1)?.parse::<u64>().ok()
    };
    let mut fixture = Fixture::new();
    for n in 0..10 {
        let path = fixture.add_side_file(&format!("{n}.txt"), Format::Text);
        append(&path, lines(0..400));
        File::open(path).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    }
    fixture.append(lines(0..10_000));
    fixture.capture();
    fixture.append(lines(0..5));
    // Some kernels are built without these counters.
    let Some(before) = bytes_read() else { return };
    assert!(fixture.try_capture().grew);
    assert!(!fixture.try_capture().grew);
    let read = bytes_read().unwrap() - before;
    assert!(read < 160 << 10, "read {read} bytes");
}
