//! What the conformance suite leaves out, since no backend has a part in it.

use backtrail_checkpoint::PersistentStore as _;
use proptest::prelude::*;

use crate::memory::{ID, Memory, backfill, session, source, text};

#[test]
fn listing_names_the_unreadable_beside_the_rest() {
    let store = Memory::default();
    let mut request = session("s", 1);
    request.record.checkpoint_id = "bbbbbbbbbbbb".parse().unwrap();
    store.send(request);
    store.plant("metadata.json", "{");
    let listing = store.list().unwrap();
    assert_eq!(listing.checkpoints.len(), 1);
    assert_eq!(listing.unreadable.iter().map(|u| u.id.as_str()).collect::<Vec<_>>(), [ID]);
}

#[test]
fn debug_output_has_no_recorded_text() {
    let (mut first, mut second) = (session("s", 1), backfill("s"));
    (first.prompts, first.transcript) = (vec![text("private")], Some(source("private")));
    (second.prompts, second.transcript) = (first.prompts.clone(), first.transcript.clone());
    assert!(!format!("{first:?} {second:?}").contains("private"));
}

proptest! {
    #![proptest_config(crate::seeded(200))]

    #[test]
    fn prompts_come_back_exactly(prompts in prop::collection::vec("(\n\n|---|é|\n\n---\n\n){0,4}", 0..4)) {
        let store = Memory::default();
        let mut request = session("s", 1);
        request.prompts = prompts.iter().map(|prompt| text(prompt)).collect();
        store.send(request.clone());
        prop_assert_eq!(store.checkpoint().prompts(0).unwrap(), request.prompts);
    }
}
