use std::io::{self, Read};

use backtrail_transcript::{LineReader, parse_document};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::read;

const PIECES: [&str; 14] =
    ["{", "}", "[", "]", "\"", "\\", ":", ",", " ", "a", "😀", "\u{2028}", "\\ud83d", "\n"];

fn text(rng: &mut Rng) -> String {
    (0..rng.usize(..8)).map(|_| PIECES[rng.usize(..PIECES.len())]).collect()
}

fn value(rng: &mut Rng, depth: u32) -> Value {
    match rng.u32(..if depth == 0 { 3 } else { 6 }) {
        0 => json!(text(rng)),
        1 => json!(f64::from(rng.i8(..)) / 4.0),
        2 => json!(rng.bool().then_some(true)),
        3 => (0..rng.usize(..3)).map(|_| value(rng, depth - 1)).collect(),
        _ => (0..rng.usize(..3)).map(|_| (text(rng), value(rng, depth - 1))).collect(),
    }
}

fn record(rng: &mut Rng) -> Value {
    json!({"message": value(rng, 3), "sessionId": rng.u32(..), "more": value(rng, 2)})
}

#[test]
fn wherever_a_record_is_torn_its_neighbours_are_read_and_no_part_of_it() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..300 {
        let [before, torn, after, next] = [(); 4].map(|()| record(&mut rng));
        let torn = torn.to_string().into_bytes();
        let (start, end) = (before.to_string(), format!("{after}{next}\n"));
        for cut in 1..torn.len() {
            let alone = [&torn[..cut], b"\n"].concat();
            let shown = String::from_utf8_lossy(&alone);
            assert!(read(&alone).0.is_empty(), "{shown}");

            let (records, findings) =
                read(&[start.as_bytes(), &torn[..cut], end.as_bytes()].concat());
            assert_eq!(records.iter().collect::<Vec<_>>(), [&before, &after, &next], "{shown}");
            assert!(!findings.is_empty());
        }
    }
}

#[test]
fn a_damaged_line_costs_no_other_line() {
    let mut rng = Rng::with_seed(2);
    for _ in 0..5000 {
        let [first, middle, last] = [(); 3].map(|()| record(&mut rng));
        let mut damaged = middle.to_string().into_bytes();
        for _ in 0..rng.usize(1..4) {
            let start = rng.usize(..=damaged.len());
            let end = rng.usize(start..=damaged.len().min(start + 12));
            let patch = [vec![0; 3], vec![rng.u8(..)], text(&mut rng).into_bytes()];
            damaged.splice(start..end, rng.choice(patch).unwrap());
        }
        let file =
            [format!("{first}\n").as_bytes(), &damaged, format!("\n{last}").as_bytes()].concat();
        let (records, _) = read(&file);
        assert_eq!((records.first(), records.last()), (Some(&first), Some(&last)));
    }
}

#[test]
fn escaped_utf16_decodes_as_the_standard_library_does() {
    let mut rng = Rng::with_seed(3);
    for _ in 0..5000 {
        let choices = [0x5c, 0x75, 0xd7ff, 0xd800, 0xdbff, 0xdc00, 0xdfff, 0xe000];
        let units: Vec<u16> = (0..rng.usize(..7)).map(|_| rng.choice(choices).unwrap()).collect();
        let escape = |unit: &u16| match unit {
            0x5c => r"\\".to_owned(),
            0x75 => "u".to_owned(),
            _ => format!(r"\u{unit:04x}"),
        };
        let document = format!("\"{}\"", units.iter().map(escape).collect::<String>());
        assert_eq!(parse_document(document.as_bytes()), Ok(String::from_utf16_lossy(&units)));
    }
}

/// Gives its bytes in pieces of random sizes.
struct Choppy<'a>(&'a [u8], Rng);

impl Read for Choppy<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let size = self.1.usize(1..=buffer.len()) >> self.1.u32(..16);
        self.0.read(&mut buffer[..size.max(1)])
    }
}

#[test]
fn lines_are_the_same_however_the_bytes_arrive() {
    let mut rng = Rng::with_seed(4);
    for _ in 0..300 {
        let limit = rng.choice([0, 10, 65_535, 65_536, 100_000]).unwrap();
        let mut file = Vec::new();
        for _ in 0..rng.usize(..8) {
            let length = rng.choice([0, 1, limit, limit + 1, 200_000]).unwrap();
            file.extend(vec![rng.u8(b'a'..=b'z'); length]);
            file.extend((rng.u8(..8) > 0).then_some(b'\n'));
        }
        let mut lines = LineReader::new(Choppy(&file, rng.fork())).with_limit(limit);
        let (mut offset, mut number) = (0, 1);
        while offset < file.len() {
            let stop = memchr::memchr(b'\n', &file[offset..]).map(|length| offset + length);
            let bytes = &file[offset..stop.unwrap_or(file.len())];
            let line = lines.next_line().unwrap().unwrap();
            assert_eq!((line.offset, line.number), (offset as u64, number));
            assert_eq!((line.terminated, line.too_long), (stop.is_some(), bytes.len() > limit));
            assert!(line.bytes == if line.too_long { &[] } else { bytes });
            (offset, number) = (stop.map_or(file.len(), |stop| stop + 1), number + 1);
            assert_eq!(line.end, offset as u64);
        }
        assert_eq!(lines.next_line().unwrap(), None);
    }
}
