//! Resume, continue, fork and switch.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use backtrail_journal::*;
use serde_json::{Value, json};

use crate::desk::*;

/// Options whose agent can enter any directory but `/gone`, and the list of those it tried.
fn walking() -> (Options, Arc<Mutex<Vec<PathBuf>>>) {
    let tried = Arc::new(Mutex::new(Vec::new()));
    let list = Arc::clone(&tried);
    let enter = move |path: &Path| {
        list.lock().unwrap().push(path.to_owned());
        if path == "/gone" { Err(std::io::ErrorKind::NotFound.into()) } else { Ok(()) }
    };
    (options().enter_directory(enter), tried)
}

#[test]
fn every_kind_of_note_comes_back() {
    let desk = Desk::new();
    let journal = desk.create("s");
    let file = journal.import("a", vec![1]).wait().unwrap();
    journal.append(&user("a")).unwrap();
    let notes = [
        Note::GeneratedTitle("Generated".into()),
        Note::Tag("bug".into()),
        Note::TaskSummary("Fixing".into()),
        Note::AgentName("Ada".into()),
        Note::AgentColor("teal".into()),
        Note::Mode("coordinator".into()),
        Note::PullRequest {
            number: 7,
            url: "https://git.example/7".into(),
            repository: "a/b".into(),
        },
        Note::Summary { leaf: "a".into(), text: "So far".into() },
        Note::FileHistory { message: "a".into(), snapshot: json!({"files": 1}), is_update: false },
        Note::Attribution(json!(1)),
        Note::Replacements(vec![json!(2)]),
        Note::CollapseCommit(json!(3)),
        Note::CollapseSnapshot(json!(4)),
        Note::QueueOperation(json!(5)),
        Note::SpeculationAccept(json!(6)),
        Note::Quarantine(file.clone()),
        Note::Usage(Usage::of_call(1, 2, 3, 4)),
        Note::Usage(Usage::of_call(10, 0, 0, 0)),
    ];
    notes.into_iter().for_each(|note| _ = journal.note(note).unwrap());

    let restored = desk.reload(&journal);
    assert_eq!(
        [&restored.title, &restored.tag].map(Option::as_deref),
        [Some("Generated"), Some("bug")]
    );
    assert_eq!((restored.usage.total_tokens(), restored.usage.api_call_count), (20, 2));
    assert!(restored.mode_differs("normal") && !restored.mode_differs("coordinator"));
    let it = restored.metadata;
    let keys = [
        ("task-summary", "summary"),
        ("agent-name", "agentName"),
        ("agent-color", "agentColor"),
        ("pr-link", "prRepository"),
    ];
    assert_eq!(
        keys.map(|(kind, key)| &it.latest("s", kind).unwrap()[key]),
        ["Fixing", "Ada", "teal", "a/b"]
    );
    assert_eq!(
        (&it.summaries["a"][..], &it.file_history[..]),
        ("So far", &[json!({"files": 1})][..])
    );
    assert_eq!(it.session_replacements["s"], [2]);
    assert!(it.quarantined.contains(&(file.id().into(), file.sha256().into())));
    let opaque = [
        it.attribution.as_ref(),
        it.collapse_commits.first(),
        it.collapse_snapshot.as_ref(),
        it.queue_operations.first(),
        it.speculation_accepts.first(),
    ];
    assert_eq!(opaque.map(|record| record.unwrap()["payload"].clone()), [1, 3, 4, 5, 6]);
}

#[test]
fn a_resumed_session_keeps_a_new_title_though_no_message_follows() {
    let desk = Desk::new();
    desk.stored("s", options(), &[user("a")]);
    let (journal, _) = desk.resume("s");
    journal.note(Note::Title("Renamed".into())).unwrap();
    assert_eq!(desk.reload(&journal).title.as_deref(), Some("Renamed"));
}

#[test]
fn a_session_that_is_absent_open_or_newer_is_refused_by_name() {
    let desk = Desk::new();
    let refusal = |start| desk.store.start(start, options().id(id("s"))).wait().unwrap_err();
    assert!(matches!(refusal(Start::Continue), Error::NoSession));
    assert!(matches!(refusal(Start::Fork(id("x"))), Error::NotFound(it) if it == id("x")));
    let path = desk.stored("s", options(), &[user("a")]);
    assert!(matches!(refusal(Start::New), Error::Reserved(_)));
    assert!(matches!(refusal(Start::Fork(id("s"))), Error::Reserved(_)));
    let open = desk.resume("s");
    assert!(matches!(refusal(Start::Continue), Error::Locked(_)));
    drop(open);
    fs::write(&path, fs::read_to_string(&path).unwrap().replace("\"format\":1", "\"format\":2"))
        .unwrap();
    let before = desk.files();
    assert!(matches!(refusal(Start::Continue), Error::NewerFormat { found: 2, supported: 1, .. }));
    assert_eq!(desk.files(), before);
}

#[test]
fn another_id_changes_the_stamp_and_not_the_directory() {
    let desk = Desk::new();
    let path = desk.stored("s", options(), &[user("a")]);
    for (options, name) in [(options().id(id("other")), "b"), (options(), "c")] {
        let (journal, _) = desk.start(Start::Resume(id("s")), options);
        journal.append(&user(name)).unwrap();
        assert_eq!(journal.id(), id("s"));
    }
    assert_eq!(column(&path, "user", "sessionId"), ["s", "other", "other"]);
    assert_eq!(desk.listed(), ["s"]);
}

#[test]
fn a_fork_stands_alone_with_its_own_stamp_blobs_and_replacements_and_no_work_tree() {
    let desk = Desk::new();
    let tree = Worktree::new("/tree", "/work");
    let (source, _) = desk.start(Start::New, options().id(id("s")).worktree(tree.clone()));
    let file = source.import("a.txt", b"content".into()).wait().unwrap();
    let shown = Message::user_parts([Part::Attachment(file.clone())]).with("uuid", "shown");
    source.submit(&[user("old"), shown.clone(), reply("dead")]).unwrap();
    source.rewind(Some(&shown)).unwrap();
    source.compact(&[shown], 1, user("summary")).wait().unwrap();
    source.append(&reply("b")).unwrap();
    source.note(Note::Replacements(vec![json!({"toolUseId": "x"})])).unwrap();
    source.note(Note::Title("Title".into())).unwrap();
    source.close().wait().unwrap();
    let (before, (options, tried)) = (desk.files(), walking());

    let (fork, restored) = desk.start(Start::Fork(id("s")), options.id(id("fork")).version("2"));
    assert_eq!(uuids(&restored.conversation), "| summary shown b");
    assert_eq!((restored.worktree, tried.lock().unwrap().len()), (WorktreeOutcome::None, 0));
    assert!(before.iter().all(|file| desk.files().contains(file)));
    fork.append(&user("c")).unwrap();
    fork.close().wait().unwrap();
    assert_eq!(desk.resume("s").1.worktree, WorktreeOutcome::NotEntered(tree));
    let listing = desk.store.list(&Page::default()).wait();
    let listed = listing.sessions.iter().find(|it| it.session_id == id("s")).unwrap();
    let deletion = desk.store.delete(&id("s"), &listed.revision, &Cancel::default()).wait();
    assert_eq!(deletion.status, DeleteStatus::Deleted);

    let (fork, restored) = desk.resume("fork");
    assert_eq!(uuids(&restored.conversation), "| summary shown b c");
    let stamps = restored
        .conversation
        .iter()
        .map(|it| json!([it.json()["sessionId"], it.json()["version"]]));
    assert!(stamps.into_iter().all(|stamp| stamp == json!(["fork", "2"])));
    assert_eq!(restored.metadata.session_replacements["fork"], [json!({"toolUseId": "x"})]);
    assert_eq!(fork.read(&file).wait().unwrap(), b"content");
    assert_eq!((restored.worktree, restored.title), (WorktreeOutcome::None, Some("Title".into())));
    assert!(restored.findings.is_empty());
}

#[test]
fn a_session_that_stores_nothing_can_start_from_a_stored_one() {
    let desk = Desk::new();
    let journal = desk.create("s");
    let file = journal.import("a.txt", b"content".into()).wait().unwrap();
    journal.append(&Message::user_parts([Part::Attachment(file.clone())])).unwrap();
    drop(journal);
    let before = desk.files();
    for start in [Start::Continue, Start::Fork(id("s"))] {
        let (journal, restored) = desk.start(start, options().persist(false));
        journal.submit(&[&restored.conversation[..], &[user("private")]].concat()).unwrap();
        assert_eq!(
            journal.read(&restored.conversation[0].attachments()[0]).wait().unwrap(),
            b"content"
        );
    }
    assert_eq!(desk.files(), before);
}

#[test]
fn only_the_same_routing_may_resume_or_fork() {
    let profile = |[id, kind, model, endpoint, deployment, api]: [&str; 6]| {
        options().provider(
            Provider::new(id, kind, model).endpoint(endpoint).deployment(deployment).api(api),
        )
    };
    let routing = ["work", "openai", "m", "https://old:key@llm.example/v1?key=old", "eu", "chat"];
    let desk = Desk::new();
    let bound = desk.stored("bound", profile(routing), &[user("a"), reply("b")]);
    desk.stored("unbound", options(), &[user("a")]);
    assert!(records(&bound).iter().all(|record| record["provider"]["id"] == "work"));
    let remedy = |name, options: Options| {
        let before = desk.files();
        let [resume, fork] =
            [Start::Resume(id(name)), Start::Fork(id(name))].map(|start| {
                match desk.store.start(start, options.clone()).wait() {
                    Err(Error::Binding(remedy)) => Some(remedy),
                    started => started.map(|_| None).unwrap(),
                }
            });
        assert!(resume == fork && (resume.is_none() || desk.files() == before));
        resume
    };

    let mut rotated = routing;
    rotated[3] = "HTTPS://LLM.example:443/v1/?key=new";
    assert_eq!(remedy("bound", profile(rotated)), None);
    let select = Some(Remedy::SelectProvider("work".into()));
    for field in 0..6 {
        let mut changed = routing;
        changed[field] = "other";
        let expected =
            if field == 0 { select.clone() } else { Some(Remedy::RestoreRouting("work".into())) };
        assert_eq!(remedy("bound", profile(changed)), expected);
    }
    assert_eq!(remedy("bound", options()), select);
    assert_eq!(remedy("unbound", profile(routing)), Some(Remedy::StartNew));

    let original = records(&bound);
    let edits: [fn(&mut Value); 3] = [
        |it| *it = Value::Null,
        |it| it["model"] = "n".into(),
        |it| it["fingerprint"] = Value::Null,
    ];
    for (line, edit) in
        [0, 1, original.len() - 1].into_iter().flat_map(|line| edits.map(|edit| (line, edit)))
    {
        let mut records = original.clone();
        edit(&mut records[line]["provider"]);
        fs::write(&bound, records.iter().map(|it| format!("{it}\n")).collect::<String>()).unwrap();
        assert_eq!(remedy("bound", profile(routing)), Some(Remedy::StartNew));
    }
}

#[test]
fn a_saved_work_tree_is_entered_or_marked_as_left_and_a_requested_one_wins() {
    let desk = Desk::new();
    let [tree, gone] = ["/tree", "/gone"].map(|path| Worktree::new(path, "/work"));
    let path = desk.stored("s", options().worktree(tree.clone()), &[user("a")]);
    let (options, tried) = walking();
    let outcome = |options| {
        let restored = desk.start(Start::Continue, options).1;
        (restored.worktree, restored.drop_caches)
    };
    assert_eq!(outcome(options.clone()), (WorktreeOutcome::Entered(tree), true));
    let requested = options.clone().worktree(gone.clone());
    assert_eq!(outcome(requested), (WorktreeOutcome::Requested(gone.clone()), true));
    assert_eq!(outcome(options.clone()), (WorktreeOutcome::Gone(gone), true));
    assert_eq!(column(&path, "worktree-state", "worktreeSession").last(), Some(&Value::Null));
    assert_eq!(outcome(options), (WorktreeOutcome::None, false));
    assert_eq!(*tried.lock().unwrap(), ["/tree", "/gone"].map(PathBuf::from));
}

#[test]
fn the_named_agent_wins_over_the_saved_one_which_must_still_exist() {
    let desk = Desk::new();
    let journal = desk.create("s");
    journal.note(Note::Agent("reviewer".into())).unwrap();
    journal.append(&user("a")).unwrap();
    let restored = desk.reload(&journal);
    let agents = [Agent::new("reviewer", Some("large"))];
    let choose = |named, model, available| {
        let choice = restored.choose_agent(named, model, available);
        (choice.agent, choice.model, choice.clear_state)
    };
    assert_eq!(choose(None, None, &agents), (Some("reviewer"), Some("large"), false));
    assert_eq!(choose(None, Some("small"), &agents), (Some("reviewer"), Some("small"), false));
    assert_eq!(choose(Some("other"), None, &agents), (Some("other"), None, false));
    assert_eq!(choose(None, None, &[]), (None, None, true));
}

#[test]
fn a_switch_moves_every_clone_in_one_step_or_not_at_all() {
    let desk = Desk::new();
    desk.stored("there", options().worktree(Worktree::new("/other", "/work")), &[user("x")]);
    let (options, tried) = walking();
    let (journal, _) = desk.start(Start::New, options.clone().id(id("here")));
    let clone = journal.clone();
    journal.note(Note::Worktree(Some(Worktree::new("/tree", "/gone")))).unwrap();
    journal.append(&user("a")).unwrap();
    assert!(journal.switch(Start::Resume(id("absent")), options.clone()).wait().is_err());
    clone.append(&user("b")).unwrap();
    assert!(tried.lock().unwrap().is_empty());

    let restored = journal.switch(Start::Resume(id("there")), options.clone()).wait().unwrap();
    assert!(restored.drop_caches);
    assert_eq!(*tried.lock().unwrap(), ["/gone", "/other"].map(PathBuf::from));
    clone.append(&user("y")).unwrap();
    journal.switch(Start::Fork(id("there")), options.id(id("fork"))).wait().unwrap();
    clone.append(&user("z")).unwrap();
    clone.close().wait().unwrap();
    let stored = ["here", "there", "fork"].map(|name| uuids(&desk.resume(name).1.conversation));
    assert_eq!(stored, ["a b", "x y", "x y z"]);
}

#[test]
fn a_call_without_a_result_is_mended_in_the_view_alone() {
    let desk = Desk::new();
    let (x, y) = (call("x", "r"), call("y", "r"));
    desk.stored("s", options(), &[user("a"), x.clone(), y, result(&x)]);
    let (journal, restored) = desk.resume("s");
    assert_eq!(restored.strict_model_view().unwrap_err().call_ids, ["y"]);
    let view = restored.model_view();
    assert_eq!(view[4].json()["message"]["content"][0]["tool_use_id"], "y");
    assert!(journal.append(&view[4]).is_err());
    assert_eq!(uuids(&desk.reload(&journal).conversation), "a x y x-result");
}
