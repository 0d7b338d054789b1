//! Lines that a formatter has rewritten.

use backtrail_attribution::{Text, follow, reflows};

/// The old and the new lines of each reflow, as `[start, end, start, end]`.
fn found(old: &str, new: &str) -> Vec<[usize; 4]> {
    let [old, new] = [old, new].map(|text| Text::of(text.as_bytes()));
    let all = reflows(&old, &new, &follow(&old, &new)).into_iter();
    all.map(|one| [one.old.start, one.old.end, one.new.start, one.new.end]).collect()
}

#[test]
fn only_breaks_and_quotes_count_as_formatting() {
    let cases: &[(&str, &str, &[[usize; 4]])] = &[
        ("top\nf(a, b);\nend\n", "top\nf(\n  a,\n  b,\n);\nend\n", &[[1, 2, 1, 5]]),
        ("f(\n  a,\n);\n", "f(a);\n", &[[0, 3, 0, 1]]),
        ("x = 1\nsay('hi')\n", "x = 2\nsay(\"hi\")\n", &[[1, 2, 1, 2]]),
        ("a + b\n", "a - b\n", &[]),
        ("f(a, b)\n", "f(b,\n a)\n", &[]),
        ("\"a\": 1\n", "\"a\": 1,\n", &[]),
        ("\0one", "\0two", &[]),
    ];
    for (old, new, expected) in cases {
        assert_eq!(found(old, new), *expected, "{old:?} to {new:?}");
    }
}
