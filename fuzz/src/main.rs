//! Feeds libFuzzer's inputs to the target that `BACKTRAIL_FUZZ` names.

#![no_main]

use std::sync::LazyLock;

use backtrail_fuzz::{TARGETS, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = std::env::var("BACKTRAIL_FUZZ").unwrap_or_default();
    TARGETS.iter().find(|target| target.name == name).expect("BACKTRAIL_FUZZ names a target")
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| (TARGET.run)(input));
