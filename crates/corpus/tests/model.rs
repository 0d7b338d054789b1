//! However a transcript's writes, hooks and captures interleave, the record is the same.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use backtrail_corpus::{CaptureOptions, Format};
use backtrail_redact::Counts;
use fastrand::Rng;

use crate::fixture::{Fixture, lines, text, token};

fn random_line(rng: &mut Rng) -> String {
    match rng.u8(..6) {
        0 => String::new(),
        1 => format!("{{\"key\":\"a {} b\"}}", token()),
        2 => format!("{{\"long\":\"{}\"}}", "wörd ".repeat(rng.usize(..6000))),
        3 => format!("{{\"torn\":\"{}{{\"glued\":1}}", rng.u32(..)),
        _ => format!("{{\"n\":{}}}", rng.u32(..)),
    }
}

#[test]
fn any_cutting_of_a_transcript_gives_the_record_of_the_whole() {
    let mut fixture = Fixture::new();
    for seed in 0..40 {
        let mut rng = Rng::with_seed(seed);
        let source: Vec<_> = (0..rng.usize(1..12)).map(|_| random_line(&mut rng)).collect();
        let bytes = (source.join("\n") + "\n").into_bytes();
        fixture.session.id = format!("seed-{seed}");
        fixture.sources[0].format = if seed % 4 == 0 { Format::Text } else { Format::JsonLines };
        fixture.rewrite("");

        let mut seen: Vec<(String, Vec<u8>)> = Vec::new();
        let mut rest = &bytes[..];
        while !rest.is_empty() {
            let line_end = rest.iter().position(|&byte| byte == b'\n').unwrap();
            let cuts = [line_end, line_end + 1, rng.usize(..=line_end), rng.usize(..=rest.len())];
            fixture.append(rest.split_off(..cuts[rng.usize(..4)]).unwrap());
            if rng.bool() {
                fixture.stage();
                continue;
            }
            let options = CaptureOptions { session_over: rng.u8(..4) == 0, ..fixture.options() };
            if let Some(record) = fixture.capture_with(options).record {
                seen.push((record.id().into(), fs::read(record.body().path()).unwrap()));
            }
        }
        fixture.stage();
        fs::remove_file(fixture.transcript()).unwrap();
        let record = fixture.capture();

        let (mut counts, mut expected, mut source_end) = (Counts::default(), Vec::<u8>::new(), 0);
        for (line, number) in source.iter().zip(1..) {
            let clean = fixture.redactor.line(line.as_bytes(), &fixture.places, &mut counts);
            expected.extend(clean.unwrap().iter().chain(b"\n"));
            source_end += line.len() as u64 + 1;
            let position = record.body().position(source_end).unwrap();
            assert_eq!((position.line, position.offset), (number, expected.len() as u64), "{seed}");
        }
        assert!(text(record.body()).as_bytes() == expected, "seed {seed}");
        assert_eq!(record.redactions(), counts, "seed {seed}");
        for (id, bytes) in seen {
            let now = fs::read(
                record
                    .body()
                    .path()
                    .with_file_name(id)
                    .with_extension(record.body().path().extension().unwrap()),
            );
            assert!(now.unwrap().starts_with(&bytes), "stored bytes changed, seed {seed}");
        }
    }
    assert!(fixture.lane.verify().unwrap().is_empty());
    assert!(fixture.lane.quarantined().unwrap().items.is_empty());
}

#[test]
fn hooks_and_workers_that_race_lose_and_repeat_nothing() {
    let fixture = Fixture::new();
    let done = AtomicBool::new(false);
    thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| {
                while !done.load(Ordering::Relaxed) {
                    assert!(fixture.findings().is_empty());
                    thread::yield_now();
                }
            });
        }
        let writer = scope.spawn(|| {
            for n in 0..100 {
                fixture.append(lines(n..n + 1));
                fixture.stage();
            }
        });
        let written = writer.join();
        done.store(true, Ordering::Relaxed);
        written.unwrap();
    });
    fs::remove_file(fixture.transcript()).unwrap();
    fixture.capture();
    assert_eq!(fixture.bodies(), [lines(0..100)]);
}
