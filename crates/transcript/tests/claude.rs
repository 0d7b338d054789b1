//! Where Claude Code 2.1.358 departs from the plain rules.

use backtrail_transcript::FindingCode::{BrokenSegment, MissingParent, ParentLoop};
use backtrail_transcript::recovery::Dialect::{ClaudeCode, Journal};
use backtrail_transcript::recovery::{Loader, NIL_UUID};
use serde_json::json;

use crate::log::{Log, load, uuids};

/// Two branches under `b`, of which `new` is written last.
fn forked() -> Log {
    Log::of("a b old").under("b").talk("new")
}

#[test]
fn the_last_line_wins_whatever_its_time() {
    let log = Log::of("a b old").under("b").after(-1000).talk("new");
    assert_eq!(log.sound(ClaudeCode), "a b new");
}

#[test]
fn a_note_wins_unless_the_last_record_descends_from_it() {
    assert_eq!(forked().note("old").sound(ClaudeCode), "a b old");
    assert_eq!(forked().note("old").talk("more").sound(ClaudeCode), "a b old");
    assert_eq!(forked().note("b").sound(ClaudeCode), "a b new");
    assert_eq!(forked().note("old").note("new").sound(ClaudeCode), "a b new");
    assert_eq!(forked().note("lost").sound(ClaudeCode), "a b new");
    assert_eq!(forked().note("old").sound(Journal), "a b new");
}

#[test]
fn an_explicit_note_wins_until_a_main_record_follows() {
    let log = || forked().order(Some("b"));
    assert_eq!(log().sound(ClaudeCode), "a b");
    assert_eq!(log().note("b").sound(ClaudeCode), "a b");
    assert_eq!(log().add("progress", "p").root().aside("x", "x1").sound(ClaudeCode), "a b");
    assert_eq!(log().talk("more").sound(ClaudeCode), "a b new more");
}

#[test]
fn an_explicit_note_of_no_leaf_empties_the_history() {
    assert_eq!(forked().order(None).sound(ClaudeCode), "");
    assert_eq!(forked().order(None).root().talk("c").sound(ClaudeCode), "c");
    let not_explicit = forked().order(None).with(json!({"explicit": false}));
    assert_eq!(not_explicit.sound(ClaudeCode), "a b new");
}

#[test]
fn the_note_after_a_rewind_is_no_damage() {
    let log = Log::of("a b old").note("old").under("b").talk("new").order(Some(NIL_UUID));
    assert_eq!(log.sound(ClaudeCode), "a b new");
    assert_eq!(log.add("assistant", "reply").sound(ClaudeCode), "a b new reply");
}

#[test]
fn a_boundary_forgets_the_note() {
    assert_eq!(forked().note("old").boundary("B").talk("sum").sound(ClaudeCode), "B sum");
}

#[test]
fn with_preserved_messages_a_note_counts_only_for_a_leaf_of_talk() {
    let log = Log::of("a b").boundary("B").listing("b", "sum").talk("sum");
    let log = log.talk("old1 old2").system("hook", "end").under("b").talk("new");
    assert_eq!(log.clone().note("old2").sound(ClaudeCode), "B sum b old1 old2 end");
    assert_eq!(log.clone().note("old1").sound(ClaudeCode), "B sum b new");
    assert_eq!(log.note("end").sound(ClaudeCode), "B sum b new");
}

#[test]
fn a_subagents_own_file_has_its_sidechain_for_a_conversation() {
    assert_eq!(Log::default().aside("x", "x1 x2").sound(ClaudeCode), "x1 x2");
}

#[test]
fn a_missing_parent_is_bridged_within_five_seconds() {
    let log = |gap| Log::of("a b").under("lost").after(gap).talk("c");
    for (gap, expected) in [(0, "a b c"), (5000, "a b c"), (5001, "c"), (-1, "c")] {
        assert_eq!(log(gap).damaged(ClaudeCode, MissingParent, 3), expected, "{gap} ms");
    }
    assert_eq!(log(1).damaged(Journal, MissingParent, 3), "c");
}

#[test]
fn the_bridge_is_the_latest_record_of_the_same_thread() {
    let log = Log::of("a b").under("a").after(1000).talk("later").after(1000).aside("x", "x1");
    let log = log.under("lost").after(1000).talk("c");
    assert_eq!(log.damaged(ClaudeCode, MissingParent, 5), "a later c");
}

#[test]
fn a_loop_is_bridged_and_a_null_parent_is_not() {
    let ring = Log::of("a b").under("d").after(1000).talk("c d");
    assert_eq!(ring.damaged(ClaudeCode, ParentLoop, 3), "a b c d");
    assert_eq!(Log::of("a b").root().after(1000).talk("c").sound(ClaudeCode), "c");
}

#[test]
fn the_last_record_with_an_id_wins() {
    let log = Log::of("a b c").under("a").talk("c").add("assistant", "d");
    let lines: Vec<_> = log.load(ClaudeCode).conversation.iter().map(|r| r.line).collect();
    assert_eq!(lines, [1, 4, 5]);
}

#[test]
fn progress_links_only_if_it_comes_earlier() {
    let log = Log::of("a b").under("p").talk("c").under("b").add("progress", "p");
    assert_eq!(log.damaged(ClaudeCode, MissingParent, 3), "c");
    assert_eq!(log.sound(Journal), "a b c");
}

#[test]
fn a_record_of_an_unknown_type_is_no_link_unless_it_is_a_stand_in() {
    let log = Log::of("a b").add("novel", "n").talk("c");
    assert_eq!(log.damaged(ClaudeCode, MissingParent, 4), "c");
    let loader = Loader::new(ClaudeCode).with_stand_in("novel");
    assert_eq!(uuids(&load(&loader, &log.text()).conversation), "a b n c");
}

#[test]
fn the_list_of_preserved_messages_beats_the_segment() {
    let log = Log::of("a b c d").boundary("B").keeping("c", "d", "sum").listing("a d", "sum");
    let log = log.talk("sum e");
    assert_eq!(log.sound(ClaudeCode), "B sum a d e");
    assert_eq!(log.sound(Journal), "B sum c d e");
}

#[test]
fn nothing_is_preserved_if_a_listed_message_is_missing() {
    let log = Log::of("a b c d").boundary("B").keeping("c", "d", "sum").listing("c lost d", "sum");
    assert_eq!(log.talk("sum e").damaged(ClaudeCode, BrokenSegment, 5), "B sum e");
}

#[test]
fn a_child_of_a_pruned_message_follows_the_preserved_ones() {
    let log = Log::of("a b").boundary("B1").talk("c d").boundary("B2").listing("d", "sum");
    for parent in ["b", "c"] {
        let log = log.clone().talk("sum").under(parent).talk("e");
        assert_eq!(log.sound(ClaudeCode), "B2 sum d e");
    }
}

#[test]
fn a_plain_boundary_prunes_only_a_file_over_five_mebibytes() {
    let text = Log::of("a b").boundary("B").talk("sum").under("b").talk("c").text();
    for (length, expected) in [(5 << 20, "a b c"), ((5 << 20) + 1, "c")] {
        let padded = text.clone() + &" ".repeat(length - text.len());
        assert_eq!(uuids(&load(&Loader::new(ClaudeCode), &padded).conversation), expected);
    }
}

#[test]
fn a_snip_has_no_effect() {
    assert_eq!(Log::of("a b c d").snip("S", "b c").talk("e").sound(ClaudeCode), "a b c d S e");
}

#[test]
fn a_result_is_found_by_its_id_under_a_wrong_parent() {
    let log = Log::of("a").call("m0", "c0").result("r0", "c0").call("m", "c1").call("m", "c2");
    for parent in ["a", "lost", "c0"] {
        let log = log.clone().under(parent).results("r1", "c1").result("r2", "c2");
        assert_eq!(log.sound(ClaudeCode), "a c0 r0 c1 c2 r1 r2", "under {parent}");
    }
}

#[test]
fn a_call_gets_one_result_and_its_own_child_comes_first() {
    let log = Log::of("a").call("m", "c1").call("m", "c2").under("a").results("stray", "c1");
    let log = log.result("r1", "c1").result("again", "c1").result("early", "c2").result("r2", "c2");
    assert_eq!(log.sound(ClaudeCode), "a c1 c2 r1 r2");
}

#[test]
fn attachments_come_along_with_the_leaf_and_with_restored_results() {
    let log = Log::of("a").call("m", "c1").call("m", "c2").result("r1", "c1");
    let log = log.add("attachment", "on1").result("r2", "c2").add("attachment", "on2");
    assert_eq!(log.sound(ClaudeCode), "a c1 c2 r1 on1 r2 on2");
    assert_eq!(log.load(ClaudeCode).leaf.as_deref(), Some("r2"));
}

#[test]
fn without_salvage_only_the_record_that_opens_a_line_is_read() {
    let text = Log::of("a b c").text();
    let [a, b, c] = text.lines().collect::<Vec<_>>()[..] else { panic!("there are three lines") };
    for (text, expected) in [
        (format!("{a}\n{b}{c}\n"), "a b"),
        (format!("{a}\n{b}\n{{\"torn\":\"te{c}\n"), "a b"),
        (format!("{a}\n{b}\n\0\0{c}\n"), "a b"),
        (format!("\u{feff}{a}\n{b}\n\u{feff}{c}\n"), "a b"),
    ] {
        let loader = Loader::new(ClaudeCode);
        assert_eq!(uuids(&load(&loader, &text).conversation), "a b c");
        assert_eq!(uuids(&load(&loader.without_salvage(), &text).conversation), expected);
    }
}
