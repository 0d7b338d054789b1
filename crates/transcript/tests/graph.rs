//! From records to a conversation: leaves, broken links, progress and parallel work.

use backtrail_transcript::FindingCode::{MissingLeaf, MissingParent, ParentLoop};
use backtrail_transcript::recovery::Dialect::Journal;
use backtrail_transcript::recovery::Loader;
use serde_json::json;

use crate::codes;
use crate::log::{DIALECTS, Log, load, parents, uuids};

#[test]
fn records_come_back_whole() {
    let log = Log::of("a b").with(json!({"new": {"field": [1.5]}})).line(json!({"type": "new"}));
    let recovered = log.load(Journal);
    let lines: Vec<_> = recovered.conversation.iter().map(|r| r.value.to_string()).collect();
    assert_eq!(lines, log.text().lines().take(2).collect::<Vec<_>>());
    assert_eq!(recovered.leaf.as_deref(), Some("b"));
    assert_eq!(recovered.leaves, []);
}

#[test]
fn the_newer_main_branch_is_chosen_though_a_sidechain_is_newest() {
    let log = Log::of("a b old1 old2").under("b").talk("new1 new2").root().aside("x", "x1 x2");
    for dialect in DIALECTS {
        let recovered = load(&Loader::new(dialect).all_leaves(), &log.text());
        assert_eq!(uuids(&recovered.conversation), "a b new1 new2");
        assert_eq!(uuids(&recovered.leaves), "old2 new2 x2");
    }
}

#[test]
fn a_sidechain_under_the_last_message_does_not_hide_it() {
    let log = Log::of("a b old").under("b").talk("c d").aside("x", "x1 x2");
    for dialect in DIALECTS {
        let recovered = load(&Loader::new(dialect).all_leaves(), &log.text());
        assert_eq!(uuids(&recovered.conversation), "a b c d");
        assert_eq!(uuids(&recovered.leaves), "old d x2");
    }
}

#[test]
fn the_latest_time_wins_and_then_the_later_line() {
    let log = Log::of("a b first").under("b");
    assert_eq!(log.clone().after(-1).talk("second").sound(Journal), "a b first");
    assert_eq!(log.after(0).talk("second").sound(Journal), "a b second");
}

#[test]
fn a_leaf_or_an_agent_can_be_named() {
    let log = Log::of("a b").aside("x", "x1 x2").root().aside("y", "y1").under("a").talk("c");
    for dialect in DIALECTS {
        let (loader, text) = (|| Loader::new(dialect), log.text());
        for (loader, expected) in [
            (loader().leaf("b"), "a b"),
            (loader().agent("x"), "a b x1 x2"),
            (loader().agent("y"), "y1"),
        ] {
            assert_eq!(uuids(&load(&loader, &text).conversation), expected);
        }
        for loader in [loader().leaf("z"), loader().agent("z")] {
            let recovered = load(&loader, &text);
            assert_eq!(codes(&recovered.findings), [(MissingLeaf, 0)]);
            assert_eq!((recovered.conversation, recovered.leaf), (vec![], None));
        }
    }
}

#[test]
fn attachments_and_system_records_link_but_are_no_leaves() {
    let log = Log::of("a").add("attachment", "file").add("assistant", "b").system("hook", "end");
    assert_eq!(log.sound(Journal), "a file b");
    assert_eq!(Log::default().add("attachment", "file").sound(Journal), "");

    let only_image = json!({"message": {"content": [{"type": "image"}]}});
    assert_eq!(Log::of("a b c").with(only_image).sound(Journal), "a b c");
}

#[test]
fn a_missing_parent_ends_the_walk_and_stays_named() {
    let log = Log::of("a b").under("lost").talk("c d");
    for dialect in DIALECTS {
        assert_eq!(log.damaged(dialect, MissingParent, 3), "c d");
        assert_eq!(parents(&log.load(dialect).conversation), "lost c");
    }
}

#[test]
fn a_loop_ends_the_walk() {
    let ring = Log::default().under("c").talk("a b c");
    for dialect in DIALECTS {
        assert_eq!(ring.clone().talk("d").damaged(dialect, ParentLoop, 1), "a b c d");
        assert_eq!(ring.damaged(dialect, ParentLoop, 1), "a b c");
        assert_eq!(Log::default().under("a").talk("a").damaged(dialect, ParentLoop, 1), "a");
    }
}

#[test]
fn a_run_of_progress_is_bypassed_however_long() {
    let log = (0..5000).fold(Log::of("a b"), |log, n| log.add("progress", &format!("p{n}")));
    let log = log.talk("c").add("progress", "last");
    for dialect in DIALECTS {
        assert_eq!(log.sound(dialect), "a b c");
        assert_eq!(parents(&log.load(dialect).conversation), "- a b");
    }
}

#[test]
fn a_loop_of_progress_is_a_root() {
    let log = Log::default().under("q").add("progress", "p").add("progress", "q").talk("a b");
    assert_eq!(log.sound(Journal), "a b");
}

#[test]
fn results_that_finish_in_reverse_follow_all_the_calls() {
    let calls = Log::of("a").thinking("m", "think").call("m", "c1").call("m", "c2");
    let log = calls.result("r2", "c2").result("r1", "c1");
    for dialect in DIALECTS {
        assert_eq!(log.sound(dialect), "a think c1 c2 r2 r1");
        assert_eq!(log.load(dialect).leaf.as_deref(), Some("r1"));
        assert_eq!(log.clone().talk("b").sound(dialect), "a think c1 c2 r2 r1 b");
    }
}

#[test]
fn parallel_work_is_ordered_by_time_and_then_by_line() {
    let log = Log::of("a").call("m", "c1").call("m", "c2").after(-1).call("m", "c3");
    let log = log.call("m", "c4").result("r2", "c2").after(0).result("r3", "c3");
    let log = log.after(-1).result("r4", "c4").result("r1", "c1");
    assert_eq!(log.sound(Journal), "a c1 c3 c2 c4 r4 r2 r3 r1");
}

#[test]
fn the_work_of_an_abandoned_response_is_not_restored() {
    let log = Log::of("a").call("old", "c1").result("r1", "c1");
    let log = log.under("a").call("new", "c2").result("r2", "c2");
    for dialect in DIALECTS {
        assert_eq!(log.sound(dialect), "a c2 r2");
    }
}

#[test]
fn the_last_message_count_is_compared_with_its_position() {
    let counted = |log: Log, uuid, count: u64| {
        log.system("turn_duration", uuid).with(json!({"messageCount": count}))
    };
    for (count, delta) in [(5, 0), (3, 2), (9, -4)] {
        let log = counted(counted(Log::of("a b"), "t1", 100).talk("c d"), "t2", count).talk("e");
        assert_eq!(log.sound(Journal), "a b t1 c d t2 e");
        assert_eq!(log.load(Journal).count_delta, Some(delta));
    }
    assert_eq!(Log::of("a b").load(Journal).count_delta, None);
}
