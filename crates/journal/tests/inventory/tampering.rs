//! A store that is not as the journal left it fails whole.

use backtrail_journal::{DeleteStatus, Error, ListStatus, Page, Revision, fault};

use super::fixture::{Fixture, id, snapshot};

/// Every call refuses, and none changes anything.
#[track_caller]
pub(super) fn assert_unsafe(fixture: &Fixture, revision: &Revision, case: &str) {
    let untouched = snapshot(&fixture.root);
    let listing = fixture.partition.list(&Page::default());
    assert_eq!(listing.status, ListStatus::StoreUnsafe, "{case}");
    assert!(listing.sessions.is_empty() && listing.next.is_none());
    assert_eq!(fixture.delete("one", revision), DeleteStatus::StoreUnsafe, "{case}");
    for claim in [fixture.partition.select(None), fixture.partition.create(&id("new"))] {
        assert!(matches!(claim, Err(Error::Unsafe { .. } | Error::NewerFormat { .. })), "{case}");
    }
    assert!(snapshot(&fixture.root) == untouched, "{case}");
}

#[test]
fn links_wrong_types_and_contradictions_in_any_session() {
    let cases = [
        r#"mv "$PWD" ../aside; ln -s aside "$PWD""#,
        "cd ../..; mv sessions aside; ln -s aside sessions",
        "chmod 770 .",
        "mv two ../two; ln -s ../two two",
        "touch three",
        "chmod 755 two",
        "ln two/transcript.jsonl ../second-name",
        "ln two/.lock ../second-name",
        "mv two/transcript.jsonl ..; ln -s ../../transcript.jsonl two",
        "rm two/transcript.jsonl; mkfifo two/transcript.jsonl",
        "rm two/.lock",
        "ln -s .. two/attachments",
        "mkdir two/attachments && ln -s .. two/attachments/blobs",
        "mkdir two/.forking",
        "touch two/.forking; ln two/transcript.jsonl ../second-name",
        "touch two/.forking two/.delete-intent",
        "echo nonsense > two/.delete-intent",
        "mkdir .deleting-nonsense",
        "touch .receipts",
        "mkdir .receipts .receipts/nonsense; touch .receipts/.lock",
    ];
    for case in cases {
        let fixture = Fixture::new();
        let (revision, _) = (fixture.publish("one"), fixture.publish("two"));
        fixture.shell(case);
        assert_unsafe(&fixture, &revision, case);
    }
}

#[test]
fn a_changed_detached_directory_or_receipt() {
    let cases = [
        "mv .deleting-* aside.old",
        "mv .deleting-* two",
        "rm .deleting-*/.delete-intent; mv .deleting-* $(echo .deleting-* | sed s/one/two/)",
        "mv .deleting-* $(echo .deleting-* | sed s/one/two/)",
        "cp -R .deleting-* ../copy; D=$(echo .deleting-*); rm -r $D; mv ../copy $D",
        "cp -R .deleting-* one",
        "cd .deleting-*; cp transcript.jsonl copy; mv copy transcript.jsonl",
        "rm -r .receipts/* .deleting-*/transcript.jsonl",
        "rm -r .receipts/* .deleting-*/.delete-intent",
        "rm .receipts/.lock",
        "touch new.tmp; mv new.tmp .receipts/.lock",
        "rm .receipts/*/record",
        "cd .receipts/*; touch stray",
        "cd .receipts/*; printf nonsense > complete",
        r#"cd .receipts/*; echo "{\"format\":1,\"receipt\":\"${PWD##*/}\"}" > complete"#,
        "cd .receipts; mv * gc-$(ls)",
        "cd .receipts; mv * $(ls | tr 0-9a-f 1-9a-f0)",
    ];
    for case in cases {
        let fixture = Fixture::new();
        let revision = fixture.half_delete("one", "delete.detach.sync");
        fixture.shell(case);
        assert_unsafe(&fixture, &revision, case);
    }
}

#[test]
fn the_receipts_lock_is_permanent_after_the_last_deletion_too() {
    for case in ["rm .receipts/.lock", "touch new.tmp; mv new.tmp .receipts/.lock"] {
        let fixture = Fixture::new();
        fixture.delete("gone", &fixture.publish("gone"));
        let revision = fixture.publish("one");
        fixture.shell(case);
        assert_unsafe(&fixture, &revision, case);
    }
}

#[test]
fn files_of_a_newer_format_are_refused() {
    for file in ["two/.forking", "two/.delete-intent", ".receipts/*/record", ".receipts/*/complete"]
    {
        let fixture = Fixture::new();
        fixture.delete("gone", &fixture.publish("gone"));
        fixture.publish("two");
        fixture.shell(&format!(r#"echo '{{"format":2}}' > $(echo {file})"#));
        let explanation = fixture.partition.list(&Page::default()).explanation;
        assert!(matches!(explanation, Some(Error::NewerFormat { found: 2, .. })), "{file}");
    }
}

#[test]
fn a_retry_refuses_what_it_did_not_write_and_keeps_the_reservation() {
    let cases = [
        ("delete.intent.write", "printf '{\"other' > one/.delete-intent"),
        ("delete.record.write", "cd .receipts/tmp-*; printf '{\"other' > record"),
        ("delete.detach", "echo more >> one/transcript.jsonl"),
        ("delete.detach.sync", "rm -r .receipts/*; cd .deleting-*; echo more >> transcript.jsonl"),
    ];
    for (point, case) in cases {
        let fixture = Fixture::new();
        let revision = fixture.half_delete("one", point);
        fixture.shell(case);
        assert_eq!(fixture.delete("one", &revision), DeleteStatus::StoreUnsafe, "{case}");
        fixture.assert_hidden_and_reserved("one");
    }
}

#[test]
fn a_swap_during_a_deletion_stops_it() {
    let replace_lock = "touch new.tmp; mv new.tmp .receipts/.lock";
    let cases = [
        ("delete.probe", "mv one ../aside; cp -R ../aside one"),
        ("delete.detach", "mv one ../aside; cp -R ../aside one"),
        ("delete.detach", "echo more >> one/transcript.jsonl"),
        ("delete.detach", replace_lock),
        ("delete.detach.sync", "mv .deleting-* aside.old"),
        ("delete.remove.directory", "mv .deleting-* aside.old"),
        ("delete.remove.sync", replace_lock),
    ];
    for (point, case) in cases {
        let fixture = Fixture::new();
        let (revision, meddler) = (fixture.publish("one"), fixture.workspace("work"));
        let _hook = fault::install(&fixture.root, move |name| {
            if name == point {
                meddler.shell(case);
            }
            Ok(())
        });
        assert_eq!(fixture.delete("one", &revision), DeleteStatus::StoreUnsafe, "{point}: {case}");
        assert!(!snapshot(&fixture.root).keys().any(|path| path.ends_with("complete")));
    }
}
