use backtrail_checkpoint::record::{Attribution, Summary, TaskRecord};
use backtrail_checkpoint::{
    Attachment, BackfillAttribution, BackfillSummary, BackfillTranscript, Outcome,
    PersistentStore as _, Task,
};
use backtrail_git::ObjectFormat;

use crate::fixture::{Fixture, ID, id, random_lines, session, source};

#[test]
fn each_request_is_one_pack_and_one_commit() {
    for format in [ObjectFormat::Sha1, ObjectFormat::Sha256] {
        let fixture = Fixture::with_format(format);
        let transcript = random_lines(20_000);
        let mut task = TaskRecord::new("call".parse().unwrap());
        task.agent_id = Some("a1".parse().unwrap());
        let mut first = session(ID, "s", source(&transcript));
        first.record.agent = Some("Claude\0Code".into());
        first.tasks = vec![Task::new(task, Some(source("work")))];
        first.attachments = vec![Attachment::new("out/1.txt".parse().unwrap(), source("spilled"))];
        fixture.send(first.clone());
        assert_eq!(fixture.send(first), Outcome::Unchanged);
        assert!(fixture.transcript(ID) == transcript);

        let mut finish = BackfillTranscript::new(id(ID), "s".parse().unwrap());
        finish.transcript = Some(source(&transcript[..300_000]));
        fixture.send(finish);
        fixture.send(BackfillSummary::new(id(ID), "s".parse().unwrap(), Summary::default()));
        let mut attribute = BackfillAttribution::new(id(ID));
        attribute.combined = Some(Attribution::default());
        fixture.send(attribute);

        let files = "\
100644 a1/b2c3d4e5f6/0/content_hash.txt
100644 a1/b2c3d4e5f6/0/full.jsonl
100644 a1/b2c3d4e5f6/0/full.jsonl.001
100644 a1/b2c3d4e5f6/0/metadata.json
100644 a1/b2c3d4e5f6/attachments/s/out/1.txt
100644 a1/b2c3d4e5f6/metadata.json
100644 a1/b2c3d4e5f6/tasks/call/agent-a1.jsonl
100644 a1/b2c3d4e5f6/tasks/call/task.json
";
        assert_eq!(fixture.shell("git ls-tree -r --format='%(objectmode) %(path)' $REF"), files);
        let messages = "\
Checkpoint: a1b2c3d4e5f6

Entire-Session: s
Entire-Strategy: manual-commit
Entire-Agent: Claude Code

Finalize transcript for Checkpoint: a1b2c3d4e5f6

Update summary for checkpoint a1b2c3d4e5f6 (session: s)

Update checkpoint summary for a1b2c3d4e5f6

";
        assert_eq!(fixture.shell("git log --reverse --format=%B $REF"), messages);
        let joined = "f=$REF:a1/b2c3d4e5f6/0/full.jsonl; git show $f; echo; git show $f.001";
        assert!(fixture.shell(joined).as_bytes() == &transcript[..300_000]);
        let checkpoint = fixture.store.read(&id(ID)).unwrap().unwrap();
        assert_eq!(checkpoint.root().sessions[0].metadata, "/a1/b2c3d4e5f6/0/metadata.json");
        assert_eq!(fixture.pack_files().len(), 2 * 4);
        fixture.assert_sound();
    }
}

#[test]
fn checkpoints_are_found_by_prefix() {
    let fixture = Fixture::new();
    assert!(fixture.store.list().unwrap().checkpoints.is_empty());
    assert!(fixture.store.read(&id(ID)).unwrap().is_none());
    let all = ["01JABCDEFGHJKMNPQRSTVWXYZ0", ID, "a1ffffffffff", "a2ffffffffff"];
    for checkpoint in all {
        fixture.send(session(checkpoint, "s", source("x")));
    }
    for (prefix, expected) in
        [("", &all[..]), ("a", &all[1..]), ("A1", &all[1..3]), ("01jab", &all[..1]), ("é", &[])]
    {
        let found = fixture.store.find(prefix).unwrap();
        assert_eq!(found.iter().map(AsRef::as_ref).collect::<Vec<&str>>(), expected);
    }
    assert!(fixture.store.read(&id("a1eeeeeeeeee")).unwrap().is_none());
    assert_eq!(fixture.store.size().unwrap().checkpoints, 4);
}

#[test]
fn foreign_entries_stay_exactly_as_they_are() {
    let fixture = Fixture::new();
    fixture.send(session(ID, "s", source("one")));
    fixture.shell(
        r#"set -e; export GIT_INDEX_FILE=$PWD/scratch; git read-tree $REF
        blob=$(echo theirs | git hash-object -w --stdin)
        for path in vercel.json zz/junk/x a1/b2c3d4e5f6/run "a1/b2c3d4e5f6/$(printf '\377')/x" \
            a1/b2c3d4e5f6/0/prompt.txt/x a1/ffffffffff/metadata.json
        do git update-index --add --cacheinfo "100755,$blob,$path"; done
        git update-ref $REF $(git commit-tree -p $REF -m foreign $(git write-tree))"#,
    );
    let foreign = "git ls-tree -r $REF | grep ^100755";
    let before = fixture.shell(&format!("{foreign} | grep -v prompt.txt"));

    let mut request = session(ID, "s", source("two"));
    request.prompts = vec![backtrail_checkpoint::Redacted::assume_stored("hello".into())];
    fixture.send(request);
    assert_eq!(fixture.shell(foreign), before);
    assert_eq!(fixture.shell("git show $REF:a1/b2c3d4e5f6/0/prompt.txt"), "hello");
    let listing = fixture.store.list().unwrap();
    assert_eq!((listing.checkpoints.len(), listing.unreadable.len()), (1, 1));
    assert_eq!(listing.unreadable[0].id.as_str(), "a1ffffffffff");
    fixture.assert_sound();
}
