//! Lines, and how they are followed between versions of a file.

mod align;
mod outline;
mod pool;
mod reflow;
mod renames;
mod text;

use backtrail_attribution::Text;
use fastrand::Rng;

/// A text with one line for each word.
fn words(words: &str) -> Text {
    text_of(words.split_whitespace())
}

fn text_of(lines: impl IntoIterator<Item: AsRef<str>>) -> Text {
    Text::of(String::from_iter(lines.into_iter().map(|l| format!("{}\n", l.as_ref()))).as_bytes())
}

/// Up to 40 lines, most of them repeated, with brackets that need not balance.
fn jumble(rng: &mut Rng) -> Vec<String> {
    let line = |rng: &mut Rng| match rng.usize(..8) {
        0 => String::new(),
        1 => "}".to_owned(),
        2 => "} else {".to_owned(),
        3 => format!("if condition_{} {{", rng.u8(..4)),
        4 => "return;".to_owned(),
        _ => format!("{}call_number_{}();", " ".repeat(rng.usize(..9)), rng.u8(..40)),
    };
    (0..rng.usize(..=40)).map(|_| line(rng)).collect()
}

#[test]
fn every_test_file_is_listed() {
    backtrail_testkit::assert_every_test_file_is_listed(env!("CARGO_MANIFEST_DIR"));
}
