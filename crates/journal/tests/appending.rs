//! What gets into a transcript, and where each message hangs.

use std::fs;
use std::os::unix::fs::PermissionsExt as _;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, UNIX_EPOCH};

use backtrail_journal::*;
use serde_json::{Value, json};

use crate::desk::*;

#[test]
fn a_session_with_no_message_leaves_nothing() {
    let desk = Desk::new();
    let journal = desk.create("s");
    let ticket = journal.note(Note::Title("Unused".into())).unwrap();
    journal.append(&Message::system("hello", "Started")).unwrap();
    journal.flush().wait().unwrap();
    assert_eq!(ticket.stage(), Stage::Submitted);
    assert!(!journal.transcript_path().unwrap().exists());
    assert_eq!(desk.listed(), [""; 0]);
    journal.close().wait().unwrap();
    assert_eq!(desk.files(), []);
    desk.create("s");
}

#[test]
fn the_first_message_brings_startup_metadata_and_then_what_waited() {
    let desk = Desk::new();
    let journal = desk.create("s");
    let early = journal.append(&Message::system("hello", "Started")).unwrap();
    journal.note(Note::QueueOperation(json!(1))).unwrap();
    journal.note(Note::Mode("plan".into())).unwrap();
    journal.append(&user("a")).unwrap();
    assert!(early.stage() >= Stage::Queued);
    journal.flush().wait().unwrap();
    let path = journal.transcript_path().unwrap();
    let kinds: Vec<_> = records(&path).iter().map(|record| record["type"].clone()).collect();
    assert_eq!(kinds, ["journal", "mode", "system", "queue-operation", "user"]);
    assert_eq!(early.stage(), Stage::Flushed);
    let mode = |path: &std::path::Path| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!([mode(&path), mode(path.parent().unwrap())], [0o600, 0o700]);
}

#[test]
fn each_off_switch_keeps_the_store_empty() {
    let desk = Desk::new();
    let off = [
        options().persist(false),
        options().retention(Duration::ZERO),
        options().prompt_history(false),
        options().test_run(false),
    ];
    for options in off {
        let (journal, _) = desk.start(Start::New, options);
        let file = journal.import("a.txt", b"text".to_vec()).wait().unwrap();
        let turn =
            journal.begin_turn(&Message::user_parts([Part::Attachment(file.clone())])).unwrap();
        journal.sidechain("agent").wait().unwrap().0.append(&user("b")).unwrap();
        let ticket = journal.note(Note::Title("Private".into())).unwrap();
        turn.finish(Outcome::Completed).wait().unwrap();
        assert_eq!(journal.read(&file).wait().unwrap(), b"text");
        assert_eq!((ticket.stage(), journal.transcript_path()), (Stage::Submitted, None));
        assert_eq!(fs::read_dir(desk.root.join("store/sessions")).unwrap().count(), 0);
        journal.close().wait().unwrap();
    }
    desk.stored("s", options().test_run(true).retention(Duration::from_secs(1)), &[user("a")]);
    assert_eq!(desk.listed(), ["s"]);
}

#[test]
fn the_writers_stamp_replaces_what_a_message_arrives_with() {
    let desk = Desk::new();
    let foreign =
        ["sessionId", "cwd", "entrypoint", "gitBranch", "provider", "parentUuid", "agentId"]
            .into_iter()
            .fold(user("a").with("mine", 1), |message, key| message.with(key, "foreign"));
    let options = options().version("1.2").slug("calm-otter").user_type("external");
    let stored = &records(&desk.stored("s", options, &[foreign]))[1];
    let expected = json!({
        "type": "user", "uuid": "a", "message": {"role": "user", "content": "a"}, "mine": 1,
        "parentUuid": null, "timestamp": stored["timestamp"], "isSidechain": false,
        "sessionId": "s", "cwd": desk.root.join("work"), "entrypoint": "test", "version": "1.2",
        "slug": "calm-otter", "userType": "external",
    });
    assert_eq!(stored, &expected);
}

#[test]
fn a_history_submitted_again_and_again_across_a_compaction_is_stored_once() {
    let desk = Desk::new();
    let journal = desk.create("s");
    let mut history = Vec::new();
    let grow = |history: &mut Vec<Message>, names: &[&str]| {
        for name in names {
            history.push(user(name));
            journal.submit(history).unwrap();
            journal.submit(history).unwrap();
        }
    };
    grow(&mut history, &["a", "b", "c"]);
    history = journal.compact(&history, 2, user("summary")).wait().unwrap();
    grow(&mut history, &["d", "e"]);
    assert_eq!(uuids(&desk.reload(&journal).conversation), "| summary b c d e");

    let path = journal.transcript_path().unwrap();
    assert_eq!(column(&path, "user", "uuid"), ["a", "b", "c", "summary", "d", "e"]);
    assert_eq!(column(&path, "user", "parentUuid")[4..], ["summary", "d"]);
    assert_eq!(column(&path, "system", "parentUuid"), [Value::Null]);
    assert_eq!(column(&path, "system", "logicalParentUuid"), ["c"]);
}

#[test]
fn a_boundary_of_the_callers_own_compacts_too() {
    let desk = Desk::new();
    let journal = desk.create("s");
    journal.submit(&[user("a"), user("b"), user("c")]).unwrap();
    let boundary = |head: &str, tail: &str| {
        let segment = json!({"headUuid": head, "anchorUuid": "summary", "tailUuid": tail});
        Message::system("compact_boundary", "")
            .with("compactMetadata", json!({"preservedSegment": segment}))
    };
    let refused = journal.submit(&[boundary("c", "b"), user("summary")]).unwrap_err();
    assert!(refused.to_string().ends_with("preserves messages that are not one stored chain"));
    journal
        .submit(&[boundary("b", "c"), user("summary"), user("b"), user("c"), user("d")])
        .unwrap();
    assert_eq!(uuids(&desk.reload(&journal).conversation), "| summary b c d");
}

#[test]
fn a_compaction_keeps_parallel_work_and_what_an_earlier_one_kept() {
    let desk = Desk::new();
    let journal = desk.create("s");
    let (x, y) = (call("x", "r"), call("y", "r"));
    let history = [user("a"), x.clone(), y.clone(), result(&y), result(&x), reply("b"), user("c")];
    journal.submit(&history).unwrap();
    let mut history = journal.compact(&history, 6, user("first")).wait().unwrap();
    history = journal.compact(&history, 6, user("second")).wait().unwrap();
    history.push(reply("d"));
    journal.submit(&history).unwrap();
    history = journal.compact(&history, 7, user("third")).wait().unwrap();

    let restored = desk.reload(&journal);
    assert_eq!((uuids(&restored.conversation), history.len()), (uuids(&history), 9));
    assert_eq!(restored.strict_model_view().unwrap().len(), 9);
    assert!(restored.findings.is_empty());
}

#[test]
fn a_result_hangs_under_its_call_unless_that_would_cut_messages_off() {
    let desk = Desk::new();
    let (x, y, z) = (call("x", "r"), call("y", "r"), call("z", "q"));
    let history =
        [user("a"), x.clone(), y.clone(), result(&y), result(&x), z.clone(), user("b"), result(&z)];
    let path = desk.stored("s", options(), &history);
    assert_eq!(column(&path, "user", "parentUuid")[1..], ["y", "x", "z", "b"]);
    assert_eq!(uuids(&desk.resume("s").1.conversation), uuids(&history));
}

#[test]
fn a_shortened_history_or_a_rewind_branches_and_a_repeated_append_does_not() {
    let desk = Desk::new();
    let journal = desk.create("s");
    journal.submit(&[user("a"), reply("b"), user("dead")]).unwrap();
    journal.submit(&[user("a"), reply("b"), user("c"), reply("dead too")]).unwrap();
    journal.rewind(Some(&user("c"))).unwrap();
    assert_eq!(journal.append(&user("a")).unwrap().stage(), Stage::Submitted);
    journal.append(&reply("d")).unwrap();
    assert!(matches!(journal.rewind(Some(&user("never"))), Err(Error::InvalidMessage { .. })));
    assert_eq!(uuids(&desk.reload(&journal).conversation), "a b c d");
}

#[test]
fn snips_and_counts_come_back_and_progress_does_not() {
    let desk = Desk::new();
    let progress = Message::from_json(json!({"type": "progress", "uuid": "p"})).unwrap();
    let snip = Message::snip([&reply("b")]).with("uuid", "snip");
    let count = Message::count(3).with("uuid", "count");
    desk.stored(
        "s",
        options(),
        &[user("a"), progress, reply("b"), user("c"), snip, count, user("d")],
    );
    let restored = desk.resume("s").1;
    assert_eq!(uuids(&restored.conversation), "a c snip count d");
    assert_eq!(restored.count_delta, Some(0));
}

#[test]
fn the_last_prompt_is_what_the_user_typed_on_one_short_line() {
    let desk = Desk::new();
    let long = format!("one\ntwo {}", "é".repeat(300));
    let texts =
        ["<notification>done</notification>", "[Request interrupted by user]", &long, "later"];
    desk.stored("s", options(), &texts.map(Message::user));
    assert_eq!(desk.resume("s").1.last_prompt, Some(format!("one two {}…", "é".repeat(192))));
}

#[test]
fn a_message_that_could_not_be_loaded_again_is_refused_with_its_whole_batch() {
    let desk = Desk::new();
    let journal = desk.create("s");
    journal.append(&user("a")).unwrap();
    let nested = |levels| (0..levels).fold(json!(0), |inner, _| Value::Array(vec![inner]));
    let bad = [
        (user("quo\"te"), "needs a `uuid`"),
        (user("c").with("type", "tag"), "has a `type`"),
        (user("c").with("deep", nested(512)), "over 512 levels"),
        (user("c").with("input", json!({"$serde_json::private::RawValue": "x"})), "reserves"),
        (user("c").with("recordVersion", 3), "`recordVersion`"),
    ];
    for (message, reason) in bad {
        let error = journal.submit(&[user("b"), message]).unwrap_err().to_string();
        assert!(error.contains(reason), "{error}");
    }
    assert!(Message::from_json(json!("text")).is_err());
    journal.append(&user("c").with("deep", nested(511))).unwrap();
    assert_eq!(uuids(&desk.reload(&journal).conversation), "a c");
}

#[test]
fn each_turn_has_one_start_and_one_result_which_no_model_sees() {
    let desk = Desk::new();
    let journal = desk.create("s");
    let mut turns = Vec::new();
    for (prompt, outcome) in [("a", Outcome::Completed), ("b", Outcome::Failed("HTTP 529".into()))]
    {
        let turn = journal.begin_turn(&user(prompt)).unwrap();
        turns.push(turn.id().to_owned());
        turn.finish(outcome).wait().unwrap();
    }
    assert!(journal.begin_turn(&user("a")).is_err() && journal.begin_turn(&reply("c")).is_err());
    let path = journal.transcript_path().unwrap();
    assert_eq!(column(&path, "user", "turnId"), turns);
    assert_eq!(column(&path, "turn-result", "turnId"), turns);

    let restored = desk.reload(&journal);
    assert_eq!(uuids(&restored.model_view()), "a b");
    assert_eq!(restored.metadata.turn_results[&turns[0]]["status"], "completed");
    assert_eq!(restored.metadata.turn_results[&turns[1]]["detail"], "HTTP 529");
}

#[test]
fn a_clock_that_panics_gives_zero_or_appends_does_no_harm() {
    let desk = Desk::new();
    let began = jiff::Timestamp::now().as_second();
    let handle = Arc::new(OnceLock::<Journal>::new());
    let inner = Arc::clone(&handle);
    let appending = move || {
        inner.get().unwrap().append(&user("from the clock")).unwrap();
        std::time::SystemTime::now()
    };
    let clocks = [
        (options().clock(|| panic!("no time")), "a"),
        (options().clock(|| UNIX_EPOCH), "a"),
        (options().clock(appending), "from the clock a"),
    ];
    for (options, expected) in clocks {
        let (journal, _) = desk.start(Start::New, options);
        if expected != "a" {
            handle.set(journal.clone()).unwrap();
        }
        journal.append(&user("a")).unwrap();
        let conversation = desk.reload(&journal).conversation;
        assert_eq!(uuids(&conversation), expected);
        for message in conversation {
            let time: jiff::Timestamp =
                message.json()["timestamp"].as_str().unwrap().parse().unwrap();
            assert!(time.as_second() >= began);
        }
    }
}

#[test]
fn a_clock_that_goes_back_does_not_bring_back_a_dead_branch() {
    let desk = Desk::new();
    let at = |seconds| options().clock(move || UNIX_EPOCH + Duration::from_secs(seconds));
    let path = desk.stored("s", at(2000), &[user("a"), reply("dead")]);
    let (journal, _) = desk.start(Start::Continue, at(1000));
    journal.submit(&[user("a"), reply("b")]).unwrap();
    assert_eq!(uuids(&desk.reload(&journal).conversation), "a b");
    assert_eq!(column(&path, "assistant", "timestamp"), ["1970-01-01T00:33:20.000Z"; 2]);
}

#[test]
fn threads_that_share_a_journal_make_one_chain() {
    let desk = Desk::new();
    let journal = desk.create("s");
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                for n in 0..50 {
                    let ticket = journal.append(&Message::user("text")).unwrap();
                    if n % 10 == 0 {
                        journal.flush().wait().unwrap();
                        assert_eq!(ticket.stage(), Stage::Flushed);
                    }
                }
            });
        }
    });
    assert_eq!(desk.reload(&journal).conversation.len(), 200);
}

#[test]
fn a_session_can_be_held_in_async_code() {
    let desk = Desk::new();
    let store = desk.store.clone();
    let agent = async move {
        let (journal, _) = store.start(Start::New, options()).await?;
        journal.begin_turn(&user("a"))?.finish(Outcome::Completed).await?;
        journal.close().await?;
        Result::Ok(store.start(Start::Continue, options()).await?.1)
    };
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let restored = runtime.block_on(runtime.spawn(agent)).unwrap().unwrap();
    assert_eq!(uuids(&restored.conversation), "a");
}
