use backtrail_attribution::{Alignment, Text, align, follow};
use fastrand::Rng;

use crate::{jumble, text_of, words};

type Compare = fn(&Text, &Text) -> Alignment;
const BOTH: [(&str, Compare); 2] = [("align", align), ("follow", follow)];

/// The source of each new line, or `+`.
fn picture(alignment: &Alignment) -> String {
    let source = |source: &Option<usize>| source.map_or("+".to_owned(), |line| line.to_string());
    Vec::from_iter(alignment.sources.iter().map(source)).join(" ")
}

#[test]
fn plain_edits_are_seen_alike() {
    for (old, new, sources) in [
        ("", "", ""),
        ("", "a b", "+ +"),
        ("a b", "", ""),
        ("a b c", "a x b c", "0 + 1 2"),
        ("a b c", "a c", "0 2"),
        ("a b c", "a x c", "0 + 2"),
        ("a b c d", "b c d a", "1 2 3 +"),
    ] {
        for (name, compare) in BOTH {
            assert_eq!(picture(&compare(&words(old), &words(new))), sources, "{name}: {new}");
        }
    }
}

#[test]
fn a_closer_stays_with_its_block() {
    #[rustfmt::skip]
    let cases = [
        ("one added before", "f{ a }", "g{ b } f{ a }", "+ + + 0 1 2"),
        ("one added after", "f{ a }", "f{ a } g{ b }", "0 1 2 + + +"),
        ("one added inside", "f{ a }", "f{ a if{ b } }", "0 1 + + + 2"),
        ("one removed", "f{ a } g{ b } h{ c }", "f{ a } h{ c }", "0 1 2 6 7 8"),
        ("one replaced", "f{ a } g{ b }", "f{ a } h{ c }", "0 1 2 + + +"),
        ("one replaced, with a common line", "f{ a end } g{ b end }", "f{ a end } h{ c end }",
            "0 1 2 3 + + + +"),
        ("its first line reworded", "f{ a b }", "g{ a b }", "+ 1 2 3"),
        ("its body replaced", "f{ a }", "f{ b }", "0 + 2"),
        ("wrapped", "f{ a } g{ b }", "mod{ f{ a } g{ b } }", "+ 0 1 2 3 4 5 +"),
        ("unwrapped", "mod{ f{ a } g{ b } }", "f{ a } g{ b }", "1 2 3 4 5 6"),
        ("common lines wrapped", "f{ a end end }", "f{ if{ a end end } }", "0 + 1 2 3 + 4"),
    ];
    for (case, old, new, sources) in cases {
        assert_eq!(picture(&follow(&words(old), &words(new))), sources, "{case}");
    }
    // Git, whose line counts `align` must match, keeps the brace.
    assert_eq!(picture(&align(&words("g{ b }"), &words("h{ c }"))), "+ + 2");
}

#[test]
fn indentation_places_a_hunk_that_could_slide() {
    let old = text_of(["@test", "def one():", "    pass", "", "@test", "def two():", "    pass"]);
    let mut new = old.clone();
    new.lines.splice(4..4, text_of(["@test", "def new():", "    pass", ""]).lines);
    for (name, compare) in BOTH {
        assert_eq!(picture(&compare(&old, &new)), "0 1 2 3 + + + + 4 5 6", "{name}");
    }
}

#[test]
fn any_alignment_pairs_equal_lines_in_order() {
    for seed in 0..2000 {
        let mut rng = Rng::with_seed(seed);
        let old = jumble(&mut rng);
        let mut new = old.clone();
        for _ in 0..rng.usize(..4) {
            let start = rng.usize(..=new.len());
            let (end, added) = (new.len().min(start + rng.usize(..6)), rng.usize(..6));
            new.splice(start..end, jumble(&mut rng).into_iter().take(added));
        }
        let (old, new) = (text_of(old), text_of(new));
        for (name, compare) in BOTH {
            let Alignment { sources, kept } = compare(&old, &new);
            assert_eq!((kept.len(), sources.len()), (old.lines.len(), new.lines.len()));
            let continued = Vec::from_iter(sources.iter().flatten().copied());
            let survivors = Vec::from_iter((0..kept.len()).filter(|line| kept[*line]));
            assert_eq!(continued, survivors, "{name}, seed {seed}");
            for (line, source) in new.lines.iter().zip(sources) {
                let is_equal = source.is_none_or(|at| old.lines[at].hash == line.hash);
                assert!(is_equal, "{name}, seed {seed}");
            }
        }
    }
}

#[test]
fn reformatting_keeps_every_line() {
    for seed in 0..500 {
        let mut rng = Rng::with_seed(seed);
        let old = jumble(&mut rng);
        let new =
            old.iter().map(|line| format!("{}{}\r", "\t".repeat(rng.usize(..3)), line.trim()));
        let (new, old) = (text_of(new), text_of(&old));
        for (name, compare) in BOTH {
            let all = Vec::from_iter((0..old.lines.len()).map(Some));
            assert_eq!(compare(&old, &new).sources, all, "{name}, seed {seed}");
        }
    }
}

#[test]
fn whole_functions_come_and_go_without_trading_lines() {
    let function = |id: usize| {
        let body = [format!("    work_{id}();"), "    Ok(())".to_owned()].into_iter().take(id % 3);
        [format!("fn number_{id}() {{")].into_iter().chain(body).chain(["}".into(), String::new()])
    };
    for seed in 0..500 {
        let mut rng = Rng::with_seed(seed);
        // Each line is known by its function and its place there.
        let [old, new] = [(); 2].map(|()| {
            // One that stays has the common line, which could else be taken for a distinctive one.
            let ids = (0..12).filter(|id| *id == 5 || rng.bool());
            Vec::from_iter(ids.flat_map(|id| function(id).enumerate().map(move |line| (id, line))))
        });
        let truth = Vec::from_iter(new.iter().map(|line| old.iter().position(|l| l == line)));
        let [old, new] = [old, new].map(|lines| text_of(lines.into_iter().map(|(_, (_, l))| l)));
        assert_eq!(follow(&old, &new).sources, truth, "seed {seed}");
    }
}
