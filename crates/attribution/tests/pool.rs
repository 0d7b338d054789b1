use std::collections::HashSet;

use backtrail_attribution::{BLOCK, Found, LONG_BLOCK, Line, Pool, Text};
use fastrand::Rng;

use crate::{jumble, text_of};

/// One line for each character. A letter weighs half a [`BLOCK`], and so do two digits.
fn text(lines: &str) -> Text {
    text_of(lines.chars().map(|line| match line {
        'a'..='z' => line.to_string().repeat(BLOCK / 2),
        '0'..='9' => line.to_string().repeat(BLOCK / 4),
        _ => line.to_string(),
    }))
}

/// Each word is a passage. The origin of the first is `a`, and so on.
fn pool(passages: &str) -> Pool<char> {
    let mut pool = Pool::default();
    for (passage, origin) in passages.split(' ').zip('a'..) {
        pool.add(text(passage).lines.iter().map(|line| (line.hash, Some(origin))));
    }
    pool
}

/// The origin of each line: in capitals if it is sure, and `-` if there is none.
fn picture(found: Vec<Option<Found<char>>>) -> String {
    let letter = |found| match found {
        Some(Found::Sure(origin)) => char::to_ascii_uppercase(&origin),
        Some(Found::Perhaps(origin)) => origin,
        None => '-',
    };
    found.into_iter().map(letter).collect()
}

#[test]
fn a_block_is_sure_once_it_is_no_coincidence() {
    for (case, passages, lines, enough, expected) in [
        ("heavy enough", "klmn", "xlmy", BLOCK, "-AA-"),
        ("too light", "k1mn", "x1my", BLOCK, "-aa-"),
        ("light, but a whole passage", "1", "x1y", BLOCK, "-A-"),
        ("the same, unexpected", "1", "x1y", LONG_BLOCK, "-a-"),
        ("long enough", "klmnopqr", "klmnopq", LONG_BLOCK, "AAAAAAA"),
        ("not long enough", "klmnopqr", "klmnop", LONG_BLOCK, "aaaaaa"),
        ("mere punctuation", "{;}", "{;}", BLOCK, "---"),
        ("there twice", "kl", "klxkl", BLOCK, "aa-aa"),
        ("across two passages", "kl mn", "xlmy", BLOCK, "-ab-"),
        ("the heavier of two", "kl klm", "klm", BLOCK, "BBB"),
        ("two that disagree", "kl kl", "kl", BLOCK, "bb"),
        ("after a closer", "k}lm", "x}lm", BLOCK, "-aAA"),
        ("with its own closer", "kl{m}n", "xl{m}y", BLOCK, "-AAAA-"),
        ("going on after an insertion", "kl1n", "klx1y", BLOCK, "AA-A-"),
        ("going on after a removal", "klm1n", "kl1y", BLOCK, "AAA-"),
        ("not after a long gap", "kl1n", "kl;;;;;;;;;;;;1", BLOCK, "AA------------a"),
        ("not to another block's closer", "klm}", "kl{x}", BLOCK, "AA---"),
    ] {
        let open = vec![true; lines.len()];
        let found = pool(passages).find(&text(lines), &open, &HashSet::new(), enough, char::eq);
        assert_eq!(picture(found), expected, "{case}");
    }
}

#[test]
fn closed_and_barred_lines_add_weight_but_start_nothing() {
    for (open, barred, expected) in [
        ([false, true], "", "-A"),
        ([true, true], "l", "AA"),
        ([true, true], "lm", "--"),
        ([false, true], "m", "--"),
    ] {
        let found = pool("klmn").find(&text("lm"), &open, &text(barred).hashes(), BLOCK, char::eq);
        assert_eq!(picture(found), expected, "{open:?} {barred}");
    }
}

#[test]
fn of_passages_that_agree_the_first_counts() {
    let found = pool("kl kl").find(&text("kl"), &[true; 2], &HashSet::new(), BLOCK, |_, _| true);
    assert_eq!(picture(found), "AA");
}

#[test]
fn context_has_no_origin_to_give() {
    let [k, l] = [0, 1].map(|line| text("kl").lines[line].hash);
    let mut pool = Pool::default();
    pool.add([(k, None), (l, Some(b'a'))]);
    pool.add([(l, Some(b'b'))]);
    let pool = pool.map(char::from);
    assert_eq!([k, l, Line::of(b"other").hash].map(|hash| pool.knows(hash)), [false, true, false]);
    assert_eq!([k, l].map(|hash| String::from_iter(pool.origins(hash))), ["", "ab"]);
    assert_eq!(picture(pool.find(&text("kl"), &[true; 2], &HashSet::new(), BLOCK, char::eq)), "-A");
}

#[test]
fn only_open_lines_are_found_and_only_as_equal_ones() {
    let mut sure = 0;
    for seed in 0..1000 {
        let mut rng = Rng::with_seed(seed);
        let (mut pool, mut lines) = (Pool::default(), Vec::new());
        for _ in 0..rng.usize(..4) {
            let passage = jumble(&mut rng);
            let hashes = passage.iter().map(|line| Line::of(line.as_bytes()).hash);
            pool.add(hashes.map(|hash| (hash, (rng.u8(..8) > 0).then_some(hash))));
            lines.extend(passage.into_iter().skip(rng.usize(..20)).filter(|_| rng.u8(..8) > 0));
            lines.extend(jumble(&mut rng).into_iter().take(3));
        }
        let text = text_of(lines);
        let open = Vec::from_iter(text.lines.iter().map(|_| rng.u8(..4) > 0));
        let found = pool.find(&text, &open, &HashSet::new(), BLOCK, u64::eq);
        assert_eq!(found.len(), open.len());
        for ((line, is_open), found) in text.lines.iter().zip(open).zip(found) {
            let is_due = is_open && line.weight > 0 && pool.knows(line.hash);
            match found {
                Some(Found::Sure(hash) | Found::Perhaps(hash)) => {
                    assert!(is_open && hash == line.hash, "seed {seed}");
                }
                None => assert!(!is_due, "seed {seed}"),
            }
            sure += found.and_then(Found::sure).iter().len();
        }
    }
    assert!(sure > 1000, "{sure}");
}
