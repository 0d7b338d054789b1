//! Boundaries, preserved segments and snips.

use backtrail_transcript::FindingCode::{BrokenSegment, MissingParent};
use backtrail_transcript::recovery::Dialect::Journal;
use backtrail_transcript::recovery::Loader;
use serde_json::json;

use crate::log::{DIALECTS, Log, load, parents, uuids};

#[test]
fn only_what_follows_the_last_boundary_survives() {
    let log = Log::of("a b").boundary("B1").talk("sum1 c").boundary("B2").talk("sum2 d");
    for dialect in DIALECTS {
        assert_eq!(log.sound(dialect), "B2 sum2 d");
    }
    assert_eq!(log.under("c").talk("e").damaged(Journal, MissingParent, 9), "e");
}

#[test]
fn a_kept_segment_comes_between_the_summary_and_what_is_new() {
    let compacted = Log::of("a b c d").boundary("B").keeping("c", "d", "sum").talk("sum");
    for dialect in DIALECTS {
        assert_eq!(compacted.sound(dialect), "B sum c d");
        for parent in ["sum", "d"] {
            let log = compacted.clone().under(parent).talk("e");
            let recovered = load(&Loader::new(dialect).all_leaves(), &log.text());
            assert_eq!(uuids(&recovered.conversation), "B sum c d e");
            assert_eq!(parents(&recovered.conversation), "- B sum c d");
            assert_eq!(uuids(&recovered.leaves), "e");
        }
    }
}

#[test]
fn a_segment_anchored_at_the_boundary_comes_before_the_summary() {
    let log = Log::of("a b c d").boundary("B").keeping("a", "b", "B").talk("sum e");
    for dialect in DIALECTS {
        assert_eq!(log.sound(dialect), "B a b sum e");
    }
}

#[test]
fn only_kept_responses_lose_their_token_counts() {
    let usage = |count: u32| {
        json!({"message": {"usage": {
            "input_tokens": count,
            "output_tokens": count,
            "cache_creation_input_tokens": count,
            "cache_read_input_tokens": count,
            "service_tier": "standard",
        }}})
    };
    let log = Log::of("a b").with(usage(7)).boundary("B").keeping("a", "b", "sum");
    let conversation = log.talk("sum c").with(usage(7)).load(Journal).conversation;
    assert_eq!(uuids(&conversation), "B sum a b c");
    assert_eq!(conversation[3].value["message"], usage(0)["message"]);
    assert_eq!(conversation[4].value["message"], usage(7)["message"]);
}

#[test]
fn a_segment_may_reach_back_past_earlier_boundaries() {
    let log = Log::of("a b").boundary("B1").talk("sum1").boundary("B2").talk("sum2");
    let log = log.boundary("B3").keeping("a", "b", "sum3").talk("sum3");
    for dialect in DIALECTS {
        assert_eq!(log.sound(dialect), "B3 sum3 a b");
    }
}

#[test]
fn an_unproven_segment_changes_nothing() {
    let (gap, ring) = (Log::of("a b").under("lost"), Log::of("a b").under("d"));
    for (log, head, tail, anchor) in [
        (gap.talk("c d"), "a", "d", "sum"),
        (ring.talk("c d"), "a", "d", "sum"),
        (Log::of("a b c d"), "lost", "d", "sum"),
        (Log::of("a b c d"), "c", "lost", "sum"),
        (Log::of("a b c d"), "c", "d", "lost"),
        (Log::of("a b c d"), "c", "d", "c"),
    ] {
        let log = log.boundary("B").keeping(head, tail, anchor).talk("sum e");
        assert_eq!(log.damaged(Journal, BrokenSegment, 5), "B sum e");
        let older = load(&Loader::new(Journal).leaf("b"), &log.text());
        assert_eq!(uuids(&older.conversation), "a b");
    }
}

#[test]
fn a_later_plain_boundary_drops_the_segment() {
    let log = Log::of("a b").boundary("B1").keeping("a", "b", "sum1").talk("sum1");
    let log = log.boundary("B2").talk("sum2");
    for dialect in DIALECTS {
        let recovered = load(&Loader::new(dialect).all_leaves(), &log.text());
        assert_eq!(uuids(&recovered.conversation), "B2 sum2");
        assert_eq!(uuids(&recovered.leaves), "sum2");
    }
}

#[test]
fn the_survivor_after_a_snip_follows_the_one_before_it() {
    let log = Log::of("a b c d e f").snip("S", "c d e").talk("g");
    assert_eq!(log.sound(Journal), "a b f S g");
    assert_eq!(parents(&log.load(Journal).conversation), "- a b f S");
}

#[test]
fn a_snip_can_leave_a_new_root() {
    for log in [Log::of("a b c"), Log::default().under("b").talk("a b c")] {
        let log = log.snip("S", "a b").talk("d");
        assert_eq!(log.sound(Journal), "c S d");
        assert_eq!(parents(&log.load(Journal).conversation), "- c S");
    }
}

#[test]
fn a_snip_with_no_list_removes_nothing() {
    let log = Log::of("a b").system("snip_boundary", "S").with(json!({"snipMetadata": {}}));
    assert_eq!(log.talk("c").sound(Journal), "a b S c");
}

#[test]
fn a_snip_applies_to_a_kept_segment() {
    let log = Log::of("a b c d").boundary("B").keeping("b", "d", "sum").talk("sum");
    assert_eq!(log.snip("S", "b c").talk("e").sound(Journal), "B sum d S e");
}
