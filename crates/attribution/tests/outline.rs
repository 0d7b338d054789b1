use backtrail_attribution::Outline;
use fastrand::Rng;

use crate::{jumble, text_of, words};

#[test]
fn a_line_belongs_to_the_block_that_it_is_in_or_ends() {
    for (lines, owners) in [
        ("a|f {|b|}|c", "- - 1 1 -"),
        ("f {|g(|[|a|],|)|}", "- 0 1 2 2 1 0"),
        ("f {|g {|}|||a|}|", "- 0 1 1 1 0 0 0"),
        ("if {|a|} else {||b|}", "- 0 0 2 2 2"),
        ("\tf { \r|a|  };\r", "- 0 0"),
        ("f { a }|b", "- -"),
        ("}|a|f {|b", "- - - 2"),
    ] {
        let text = text_of(lines.split('|'));
        let outline = Outline::of(&text);
        let owner = |line| outline.owner(line).map_or("-".to_owned(), |at| at.to_string());
        assert_eq!(Vec::from_iter((0..text.lines.len()).map(owner)).join(" "), owners, "{lines}");
    }
}

#[test]
fn very_deep_blocks_count_as_part_of_the_thirty_second() {
    let text = words(&("{ ".repeat(40) + &"} ".repeat(40)));
    let outline = Outline::of(&text);
    let owners = [31, 32, 39, 40, 48, 49, 79].map(|line| outline.owner(line));
    assert_eq!(owners, [30, 31, 31, 31, 31, 30, 0].map(Some));
}

#[test]
fn an_end_is_stray_if_its_author_wrote_nothing_else_in_the_block() {
    let cases: [(&str, &str, &[usize]); 6] = [
        ("f{ a }", "aaa", &[]),
        ("f{ a }", "aah", &[2]),
        ("f{ a }", "ahh", &[]),
        ("f{ a end } g{ b end }", "aahhhhhh", &[2, 3]),
        ("f{ if{ a } }", "haaha", &[3]),
        ("{ ; }", "aah", &[2]),
    ];
    for (lines, authors, strays) in cases {
        let found = Outline::of(&words(lines)).strays(authors.as_bytes(), u8::eq);
        assert_eq!(found, strays, "{lines} by {authors}");
    }
}

#[test]
fn ends_are_exchanged_if_each_has_the_origin_that_another_lacks() {
    let exchanged = |lines, origins: &str| Outline::of(&words(lines)).exchanged(origins.as_bytes());
    assert_eq!(exchanged("f{ if{ a } }", "12112"), [(3, 1), (4, 0)]);
    assert_eq!(exchanged("f{ if{ a } }", "12121"), []);
    // Only the first line has changed.
    assert_eq!(exchanged("f{ a } g{ b }", "211111"), []);
}

#[test]
fn an_end_is_foreign_if_its_origin_is_not_its_openers() {
    for (lines, origins, ends) in [
        ("f {|a|end|}||g {|}", "2211111", &[(0, 2, 5)][..]),
        ("f {|a|end|}|", "23112", &[(0, 2, 4)]),
        ("f {|if {|a|}|}", "22211", &[(1, 3, 4), (0, 3, 5)]),
        ("f {|a|}", "121", &[]),
    ] {
        let found = Outline::of(&text_of(lines.split('|'))).foreign_ends(origins.as_bytes());
        let found = found.iter().map(|end| (end.opener, end.lines.start, end.lines.end));
        assert_eq!(Vec::from_iter(found), ends, "{lines}");
    }
}

#[test]
fn an_end_is_found_in_a_block_that_ends_alike() {
    let (old, new) = (words("e{ } f{ a b end } g{ other }"), words("f{ c end }"));
    let end = &Outline::of(&new).foreign_ends(b"1122")[0];
    let found = [0, 2, 3, 7].map(|opener| Outline::of(&old).find_end(opener, &new, end));
    assert_eq!(found, [None, Some(5), None, None]);
}

#[test]
fn an_owner_is_an_earlier_opener_and_no_distinctive_line_is_stray() {
    let mut strays = 0;
    for seed in 0..1000 {
        let mut rng = Rng::with_seed(seed);
        let lines = jumble(&mut rng);
        let text = text_of(&lines);
        let outline = Outline::of(&text);
        for line in 0..lines.len() {
            let is_opener = |owner: usize| owner < line && lines[owner].ends_with('{');
            assert!(outline.owner(line).is_none_or(is_opener), "seed {seed}");
        }
        assert_eq!(outline.strays(&vec![0; lines.len()], u8::eq), [0; 0], "seed {seed}");
        let authors = Vec::from_iter(lines.iter().map(|_| rng.u8(..3)));
        for line in outline.strays(&authors, u8::eq).into_iter().map(|at| text.lines[at]) {
            assert!(line.weight == 0 || text.counts()[&line.hash] > 1, "seed {seed}");
            strays += 1;
        }
    }
    assert!(strays > 100, "{strays}");
}
