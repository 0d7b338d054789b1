use backtrail_attribution::{Line, Text};
use fastrand::Rng;

/// The SHA-256 of `abc`.
const DIGEST: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

fn hashes(content: &[u8]) -> Vec<u64> {
    Text::of(content).lines.iter().map(|line| line.hash).collect()
}

/// Checkpoints store these hashes, so they can never change.
#[test]
fn a_hash_is_the_start_of_the_sha_256_of_all_but_whitespace() {
    for line in ["abc", "abc\n", "abc\r\n", "\t a b\x0cc  "] {
        assert_eq!(format!("{:016x}", Line::of(line.as_bytes()).hash), DIGEST[..16], "{line:?}");
    }
    let others: [&[u8]; 6] = [b"abc", b"Abc", b"ab\xa0c", b"caf\xe9", b"caf\xe8", b"caf\xc3\xa9"];
    assert_eq!(Text::of(&others.join(&b'\n')).hashes().len(), others.len());
}

#[test]
fn a_line_weighs_what_it_says() {
    let cases: [(&[u8], u8); 7] = [
        (b"", 0),
        (b" \t\r\n", 0),
        (b"    }]);", 0),
        (b"  let a = 1;\n", 7),
        (b"\xe9;", 2),
        ("世界".as_bytes(), 6),
        (&[b'a'; 256], 255),
    ];
    for (line, weight) in cases {
        assert_eq!(Line::of(line).weight, weight, "{}", line.escape_ascii());
    }
}

#[test]
fn only_a_line_feed_ends_a_line() {
    let cases: [(&[u8], usize); 7] = [
        (b"", 0),
        (b"\n", 1),
        (b"a", 1),
        (b"a\nb", 2),
        (b"a\r\n\r\n", 2),
        (b"a\rb\r", 1),
        (b"\xe9\x85\xff\n\xe2\x80\xa8\n", 2),
    ];
    for (content, lines) in cases {
        let text = Text::of(content);
        assert_eq!((text.lines.len(), text.is_whole), (lines, false), "{}", content.escape_ascii());
    }
    let counts = Text::of(b"a\nb\n a\r\n").counts();
    assert_eq!(counts, [(Line::of(b"a").hash, 2), (Line::of(b"b").hash, 1)].into());
}

#[test]
fn a_file_with_an_early_nul_is_one_line_in_which_whitespace_counts() {
    let with_nul_at = |position| Text::of(&[vec![b'\n'; position], vec![0]].concat());
    for (position, is_whole, lines) in [(0, true, 1), (7999, true, 1), (8000, false, 8001)] {
        let text = with_nul_at(position);
        assert_eq!((text.is_whole, text.lines.len()), (is_whole, lines), "{position}");
    }
    assert_ne!(hashes(b"\0a b"), hashes(b"\0ab"));
}

#[test]
fn an_lfs_pointer_equals_the_file_that_it_stands_for() {
    let pointer =
        |oid: &str| format!("version https://git-lfs.github.com/spec/v1\noid {oid}\nsize 3\n");
    let sound = pointer(&format!("sha256:{DIGEST}"));
    for pointer in [&sound, &sound.replace('\n', "\r\n")] {
        assert_eq!(Text::of(pointer.as_bytes()), Text::whole(b"abc"));
    }
    for other in [
        pointer(&format!("sha256:{}", &DIGEST[..8])),
        pointer(&format!("sha256:{}", DIGEST.replace('a', "z"))),
        pointer(&format!("sha512:{DIGEST}")),
        format!("An example: {sound}"),
    ] {
        assert_eq!(hashes(other.as_bytes()).len(), 3, "{other}");
    }
}

#[test]
fn no_whitespace_within_lines_changes_a_hash_or_a_weight() {
    let mut rng = Rng::with_seed(1);
    let facts =
        |bytes: &[u8]| Vec::from_iter(Text::of(bytes).lines.iter().map(|l| (l.hash, l.weight)));
    for _ in 0..500 {
        let (mut plain, mut spaced, lines) = (Vec::new(), Vec::new(), rng.usize(..8));
        for _ in 0..lines {
            let line = Vec::from_iter((0..rng.usize(..12)).map(|_| rng.u8(b'!'..)));
            for byte in line.into_iter().chain([b'\n']) {
                spaced.extend((0..rng.usize(..3)).map(|_| b" \t\r\x0c"[rng.usize(..4)]));
                spaced.push(byte);
                plain.push(byte);
            }
        }
        assert_eq!(facts(&plain).len(), lines);
        assert_eq!(facts(&plain), facts(&spaced), "{}", spaced.escape_ascii());
    }
}
