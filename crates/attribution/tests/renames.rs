use backtrail_attribution::{Text, pair_renames};
use fastrand::Rng;

use crate::{text_of, words};

fn pairs(deleted: &[Text], added: &[Text]) -> Vec<(usize, usize)> {
    let mut pairs = pair_renames(&Vec::from_iter(deleted), &Vec::from_iter(added));
    pairs.sort_unstable();
    pairs
}

#[test]
fn files_that_share_half_their_weight_are_paired_best_first() {
    let files = |list: &str| Vec::from_iter(list.split('|').map(words));
    let cases: [(_, _, _, &[_]); 11] = [
        ("half kept", "a b c d", "a b x y", &[(0, 0)]),
        ("less kept", "a b c d", "a x y z", &[]),
        ("a small part of the new one", "a b", "a b x y z", &[]),
        ("a small part of the old one", "a b c d e", "a b", &[]),
        ("by weight, not by lines", "weighty a b", "weighty x y", &[(0, 0)]),
        ("a line repeated", "a b c d", "a a a a", &[]),
        ("mere punctuation", "{ }", "{ }", &[]),
        ("empty", "", "", &[]),
        ("two copies", "a b c d", "a b c x|a b c d", &[(0, 1)]),
        ("two originals", "a b c x|a b c d", "a b c d", &[(1, 0)]),
        ("the second best is left", "a b c d|a b c e", "a b c d|a b x y", &[(0, 0), (1, 1)]),
    ];
    for (case, deleted, added, expected) in cases {
        assert_eq!(pairs(&files(deleted), &files(added)), expected, "{case}");
    }
}

#[test]
fn a_binary_file_is_paired_only_with_its_equal() {
    let [old, changed] = [b"\0\nsame\nsame\na", b"\0\nsame\nsame\nb"].map(|bytes| Text::of(bytes));
    assert_eq!(pairs(std::slice::from_ref(&old), &[changed, old.clone()]), [(0, 1)]);
}

#[test]
fn a_header_that_very_many_files_have_pairs_none() {
    let file = |n: usize| words(&format!("the_same_licence_header {n}"));
    for (files, expected) in [(32, 1), (33, 0)] {
        assert_eq!(pairs(&Vec::from_iter((0..files).map(file)), &[file(99)]).len(), expected);
    }
}

#[test]
fn shuffled_and_lightly_edited_files_find_their_originals() {
    for seed in 0..300 {
        let mut rng = Rng::with_seed(seed);
        let mut order = Vec::from_iter(0..rng.usize(..10));
        let mut file = |id: &usize| {
            let lost = rng.usize(..6);
            let own = (0..6).filter(|n| *n != lost).map(|n| format!("line {n} of file {id}"));
            text_of(own.chain(["a line that they share".to_owned()]))
        };
        let deleted = Vec::from_iter(order.iter().map(&mut file));
        Rng::with_seed(seed).shuffle(&mut order);
        let added = Vec::from_iter(order.iter().map(file));
        let mut truth = Vec::from_iter(order.into_iter().zip(0..));
        truth.sort_unstable();
        assert_eq!(pairs(&deleted, &added), truth, "seed {seed}");
    }
}
