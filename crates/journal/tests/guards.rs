//! Orders of calls after which a load would give back other than what the agent holds.

use std::io::ErrorKind;

use backtrail_journal::*;

use crate::desk::*;

fn refused<T: std::fmt::Debug>(outcome: Result<T>, reason: &str) {
    let error = outcome.unwrap_err().to_string();
    assert!(error.contains(reason), "{error}");
}

fn holding(desk: &Desk, history: &[Message]) -> Journal {
    let journal = desk.create("s");
    journal.submit(history).unwrap();
    journal
}

#[test]
fn a_result_that_comes_after_a_compaction_follows_it() {
    let (desk, x, y) = (Desk::new(), call("x", "r"), call("y", "r"));
    let history = [user("a"), x.clone(), y.clone(), result(&x)];
    let journal = holding(&desk, &history);
    let history = journal.compact(&history, 4, user("summary")).wait().unwrap();
    journal.append(&result(&y)).unwrap();
    assert_eq!(uuids(&desk.reload(&journal).conversation), format!("{} y-result", uuids(&history)));
}

#[test]
fn what_comes_between_the_calls_of_a_response_stays() {
    let (early, x, y) = (call("early", "q"), call("x", "r"), call("y", "r"));
    let steered = vec![x.clone(), user("steer"), y.clone(), result(&y), result(&x), reply("end")];
    let late = vec![early.clone(), x.clone(), y.clone(), result(&x), result(&early), result(&y)];
    for history in [steered, late] {
        let desk = Desk::new();
        assert_eq!(desk.reload(&holding(&desk, &history)).conversation.len(), history.len());
    }
}

#[test]
fn nothing_new_goes_before_what_is_stored_except_a_parallel_result() {
    let (desk, x, y) = (Desk::new(), call("x", "r"), call("y", "r"));
    let journal = holding(&desk, &[user("a"), x.clone(), y.clone(), result(&y)]);
    refused(
        journal.submit(&[user("a"), user("inserted"), x.clone()]),
        "nothing new can come before",
    );
    let history = [user("a"), x.clone(), y.clone(), result(&x), result(&y), reply("b")];
    journal.submit(&history[..5]).unwrap();
    journal.submit(&history).unwrap();
    assert_eq!(uuids(&desk.reload(&journal).conversation), "a x y x-result y-result b");
}

#[test]
fn a_tool_is_retried_by_snipping_its_result_and_a_response_is_snipped_whole() {
    let (desk, x, y) = (Desk::new(), call("x", "r"), call("y", "r"));
    let journal = holding(&desk, &[user("a"), x.clone(), y.clone(), result(&y), result(&x)]);
    let again = result(&x).with("uuid", "again");
    refused(journal.rewind(Some(&y)), "snip them");
    refused(journal.submit(&[x.clone(), y.clone(), result(&y), again.clone()]), "snip them");
    refused(journal.append(&Message::snip([&x, &result(&x)])), "only some of the messages");
    journal.submit(&[Message::snip([&result(&x)]).with("uuid", "snip"), again]).unwrap();
    assert_eq!(uuids(&desk.reload(&journal).model_view()), "a x y y-result snip again");
}

#[test]
fn a_compaction_of_an_outdated_history_is_refused() {
    let (desk, history) = (Desk::new(), [user("a"), reply("b")]);
    let journal = holding(&desk, &history);
    let unsubmitted = journal.compact(&[user("never")], 1, user("summary"));
    assert!(matches!(unsubmitted.wait(), Err(Error::StaleHistory)));
    let pending = journal.compact(&history, 0, user("summary"));
    journal.submit(&[user("c"), Message::count(3)]).unwrap();
    assert!(matches!(pending.wait(), Err(Error::StaleHistory)));
    journal.compact(&[user("c")], 1, user("summary")).wait().unwrap();
    assert_eq!(uuids(&desk.reload(&journal).conversation), "| summary c");
}

#[test]
fn a_compacted_history_can_be_inherited_and_cut_back_to_its_first_kept_message() {
    let (desk, history) = (Desk::new(), [user("a"), user("b"), reply("c")]);
    let journal = holding(&desk, &history);
    let history = journal.compact(&history, 2, user("summary")).wait().unwrap();
    journal.sidechain("helper").wait().unwrap().0.submit(&history).unwrap();
    assert_eq!(uuids(&journal.sidechain("helper").wait().unwrap().1.conversation), "| summary b c");
    refused(journal.submit(&[&history[..2], &[user("edited")]].concat()), "is a summary");
    journal.submit(&[&history[..3], &[reply("retried")]].concat()).unwrap();
    assert_eq!(uuids(&desk.reload(&journal).conversation), "| summary b retried");
}

#[test]
fn a_removal_that_fails_can_be_retried_or_given_up() {
    for step in ["tombstone.edit", "tombstone.sync"] {
        for is_retried in [true, false] {
            let desk = Desk::new();
            let journal = holding(&desk, &[reply("a"), user("orphan")]);
            let broken = desk.fail(step, ErrorKind::Other);
            assert!(journal.remove(&user("orphan")).wait().is_err());
            drop(broken);
            if is_retried {
                assert_ne!(journal.remove(&user("orphan")).wait().unwrap(), Removal::Kept);
                journal.close().wait().unwrap();
                assert!(
                    desk.files()
                        .iter()
                        .all(|file| !String::from_utf8_lossy(&file.1).contains("orphan"))
                );
            } else {
                journal.submit(&[reply("a"), user("orphan"), reply("b")]).unwrap();
                assert_eq!(uuids(&desk.reload(&journal).conversation), "a orphan b");
            }
        }
    }
}

#[test]
fn a_title_from_outside_does_not_unbind_an_open_session() {
    let (desk, bound) = (Desk::new(), options().provider(Provider::new("work", "kind", "model")));
    let (journal, _) = desk.start(Start::New, bound.clone());
    journal.begin_turn(&user("a")).unwrap().finish(Outcome::Completed).wait().unwrap();
    scribble(
        &journal.transcript_path().unwrap(),
        "{\"type\":\"custom-title\",\"customTitle\":\"New\"}\n",
    );
    drop(journal);
    assert_eq!(desk.start(Start::Continue, bound).1.title.as_deref(), Some("New"));
}
