//! Patches between snapshots.

use std::fs;

use backtrail_steps::{Binary, Gap, Options, Settings};
use bstr::ByteSlice as _;

use crate::fixture::Fixture;

#[test]
fn git_applies_a_patch() {
    let f = Fixture::new(
        "mkdir many d; printf 'a\\r\\nb' >text; printf '\\0a' >binary; echo 1 | tee d/x swap '*' link mode 'ü \"q'",
    );
    let before = f.save();
    f.shell(
        "printf 'a\\r\\nc' >text; printf '\\0b' >binary; rm -r d swap link; mkdir swap; ln -s text link
         chmod +x mode; echo 2 | tee d swap/y '*' 'ü \"q'; cd many; echo 3 | tee $(seq 250)",
    );
    let (after, disk) = (f.steps.snapshot(Options::default()).unwrap().snapshot, f.disk());
    let named = f.steps.patch(before.snapshot, after, Binary::Named).unwrap();
    assert!(named.bytes.contains_str("Binary files a/binary and b/binary differ"));

    let patch = f.steps.patch(before.snapshot, after, Binary::Included).unwrap();
    fs::write(f.sandbox().path("patch"), patch.bytes).unwrap();
    f.rewind(&before);
    f.git(&["apply", "../patch"]);
    assert_eq!(f.disk(), disk);
}

#[test]
fn a_patch_names_what_it_cannot_show() {
    let f = Fixture::new(
        "echo 1 | tee grown a.log; seq 99 >vast; echo quiet >.git/info/exclude; touch quiet",
    )
    .with(Settings { max_file_size: 9, ..Settings::default() });
    let before = f.save().snapshot;
    f.shell("seq 99 >grown; echo a.log >>.git/info/exclude");
    let patch = f.steps.patch(before, f.save().snapshot, Binary::Named).unwrap();
    assert_eq!(patch.bytes.as_bstr(), "");
    let uncovered: Vec<_> =
        patch.uncovered.iter().map(|found| (found.path.to_str().unwrap(), found.gap)).collect();
    assert_eq!(
        uncovered,
        [("a.log", Gap::Ignored), ("grown", Gap::TooLarge), ("vast", Gap::TooLarge)]
    );
}
