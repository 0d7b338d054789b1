//! Reading what Entire has stored, with no set-up.

use backtrail_checkpoint::{BackfillKind, PersistentStore as _};
use backtrail_recorder::Recorder;
use serde_json::{Value, json};

use crate::harness::{Project, fake_token, files_below, strings};

pub(crate) const BRANCH: &str = "refs/heads/entire/checkpoints/v1";
pub(crate) const TRACKING: &str = "refs/remotes/origin/entire/checkpoints/v1";
pub(crate) const ID: &str = "a1b2c3d4e5f6";
const OTHER: &str = "0123456789ab";
const ULID: &str = "01KD5Z3Q9V8W7X6Y5Z4A3B2C1D";
pub(crate) const SESSION: &str = "5d1c2f0e-3b7a-4c89-9e21-7f6a5b4c3d2e";

type Files = Vec<(String, String)>;

/// The files of one slot, and a root record. `more` is laid over the slot's record.
pub(crate) fn slot(id: &str, number: u32, more: Value, transcript: Option<&str>) -> Files {
    let mut record = json!({
        "checkpoint_id": id,
        "session_id": SESSION,
        "created_at": "2026-01-01T10:00:00+01:00",
        "files_touched": null,
    });
    record.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    let mut files = vec![
        ("metadata.json".into(), json!({"checkpoint_id": id, "sessions": []}).to_string()),
        (format!("{number}/metadata.json"), record.to_string()),
        (format!("{number}/prompt.txt"), "Paint the shed".into()),
        (format!("{number}/content_hash.txt"), "sha256:0".into()),
    ];
    files.extend(transcript.map(|text| (format!("{number}/full.jsonl"), text.into())));
    files
}

/// One turn of Claude Code's, with no final newline.
pub(crate) fn turn(prompt: impl Into<Value>) -> String {
    let record = |kind: &str, uuid: &str, parent: Option<&str>, content: Value| {
        json!({
            "type": kind, "uuid": uuid, "parentUuid": parent, "sessionId": SESSION,
            "cwd": "/elsewhere", "timestamp": "2026-01-01T09:00:00Z",
            "message": {"role": kind, "id": uuid, "content": content},
        })
    };
    let reply = json!([{"type": "text", "text": "Done."}]);
    let (asked, said) =
        (record("user", "u", None, prompt.into()), record("assistant", "a", Some("u"), reply));
    format!("{asked}\n{said}")
}

impl Project {
    /// Commits a checkpoint's files on top of a ref, as Entire would.
    pub(crate) fn entire_writes(&self, reference: &str, id: &str, time: u32, files: &Files) {
        let is_branch = reference.ends_with("checkpoints/v1");
        let folder = if is_branch { format!("{}/{}/", &id[..2], &id[2..]) } else { String::new() };
        let mut stream = format!("commit {reference}\ncommitter E <e@x> {time} +0000\ndata 0\n");
        if !self.git(&["for-each-ref", reference]).is_empty() {
            stream += &format!("from {reference}^0\n");
        }
        for (path, text) in files {
            stream += &format!("M 100644 inline {folder}{path}\ndata {}\n{text}\n", text.len());
        }
        self.write("../stream", stream);
        self.shell("git fast-import --quiet < ../stream");
    }

    fn said(&self, args: &[&str]) -> Vec<String> {
        strings(&self.json(&[&["transcript"], args].concat())["messages"], "text")
    }
}

#[test]
fn every_place_is_read_and_the_repository_stays_as_it_is() {
    let project = Project::plain();
    let write = |reference: &str, id, time, prompt: &str| {
        project.entire_writes(reference, id, time, &slot(id, 0, json!({}), Some(&turn(prompt))));
    };
    write(BRANCH, ID, 1, "Stale");
    write(TRACKING, ID, 2, "Finished");
    write(BRANCH, OTHER, 3, "Local");
    write(&format!("refs/entire/checkpoints/1D/{ULID}"), ULID, 1, "By ref");
    for abandoned in ["v1.1", "v2/main", "00/ffffffffffff"] {
        write(&format!("refs/entire/checkpoints/{abandoned}"), "ffffffffffff", 1, "No");
    }
    project.write("a", "a\n");
    project.commit_all(&format!("Squash\n\n    Entire-Checkpoint: {ULID}\n\nThe end."));
    let state = || project.shell("git for-each-ref; git count-objects -v").stdout;
    let before = state();

    let mut ids = strings(&project.json(&["checkpoints"]), "checkpoint_id");
    ids.sort();
    assert_eq!(ids, [OTHER, ULID, ID]);
    assert_eq!(project.json(&["log"])[0]["checkpoints"], json!([ULID]));
    for (name, prompt) in [(ID, "Finished"), (OTHER, "Local"), ("HEAD", "By ref")] {
        assert_eq!(project.ok(&["transcript", name, "--raw"]), turn(prompt));
    }
    let line = &project.json(&["blame", "a"])[0];
    assert_eq!([&line["reason"], &line["checkpoint_id"]], ["no-line-record", ULID]);
    let doctor = project.run(&["doctor"]).success();
    assert!(doctor.stderr.contains("are read all the same: 3."), "{doctor}");
    assert_eq!(state(), before);

    // What is fetched lies on the same refs of the private repository.
    project.shell(
        "git --git-dir .git/backtrail/checkpoints.git fetch -q . 'refs/entire/*:refs/entire/*'
         git for-each-ref --format='delete %(refname)' refs/entire | git update-ref --stdin",
    );
    assert_eq!(project.said(&[ULID]), ["By ref", "Done."]);
    let recorder = Recorder::open(&project.sandbox().env(), project.root()).unwrap();
    let mut versions = 0;
    let mut count = |files: Result<_, _>, _: &_| files.map(|_| versions += 1);
    recorder.checkpoints().entire().visit(&mut count).unwrap();
    assert_eq!(versions, 4);
}

#[test]
fn early_data_is_shown_and_resumed_and_trusted_with_nothing() {
    let (project, token) = (Project::plain(), fake_token());
    let dated = format!("2026-01-01-{SESSION}");
    let early = json!({"session_id": dated, "agent": "Agent", "transcript_path": "planted"});
    let newer = json!({
        "session_id": "2026-01-01-other",
        "created_at": "2026-01-01T09:30:00Z",
        "agent": "Gemini CLI",
    });
    let glued = turn(format!("Use {token}")).replace('\n', "");
    let files = [slot(ID, 2, early, Some(&glued)), slot(ID, 0, newer, Some(&turn("Other")))];
    project.entire_writes(TRACKING, ID, 1, &files.concat());
    let next_day = json!({"session_id": format!("2026-01-02-{SESSION}"), "created_at": "2026-01-01T09:15:00Z"});
    project.entire_writes(TRACKING, ID, 1, &slot(ID, 3, next_day, None));
    let later = json!({"created_at": "2026-01-02T00:00:00Z"});
    project.entire_writes(TRACKING, OTHER, 2, &slot(OTHER, 0, later, None));

    assert_eq!(project.said(&[ID])[0], "Other");
    for name in [&dated, SESSION, &SESSION[..8]] {
        assert_eq!(project.ok(&["transcript", name, "--raw"]), glued);
    }
    assert!(project.screen(&["show", "2026-01"]).contains("could be session"));
    assert!(project.ok(&["show", OTHER]).contains("> Paint the shed"));
    assert!(project.screen(&["transcript", OTHER]).contains("has no transcript"));

    let planted = project.plant(&["resume", OTHER]);
    assert_eq!(planted.id(), SESSION);
    assert_eq!(planted.notices(), ["later-checkpoint", "redacted", "mended"]);
    assert_eq!(planted.talk(), ["Use REDACTED", "Done."]);
    assert!(planted.text().ends_with('\n') && !planted.text().contains("/elsewhere"));
    assert_eq!(project.agent_files(), [planted.path()]);
    assert!(!project.sandbox().home().join("planted").exists());
}

#[test]
fn an_id_that_the_agent_would_not_make_names_no_file() {
    let project = Project::plain();
    let record = json!({"session_id": "2026-01-01-settings"});
    project.entire_writes(BRANCH, ID, 1, &slot(ID, 0, record, Some(&turn("Hello"))));
    assert_eq!(project.plant(&["resume", ID]).notices(), ["unusable-id"]);
    let record = json!({"session_id": "../../../escape"});
    project.entire_writes(BRANCH, OTHER, 2, &slot(OTHER, 0, record, Some(&turn("Hello"))));
    assert!(project.screen(&["resume", OTHER]).contains("Cannot use \"0/metadata.json\""));
    let names = format!("{:?}", files_below(project.sandbox().root()));
    assert!(!names.contains("settings.jsonl") && !names.contains("escape"));
}

#[test]
fn a_withheld_transcript_is_named_as_such() {
    let project = Project::plain();
    let record = json!({"agent": "Claude Code", "backtrail_transcript_withheld": true});
    project.entire_writes(BRANCH, ID, 1, &slot(ID, 0, record, None));
    for command in ["transcript", "resume", "fork"] {
        let screen = project.screen(&[command, ID]);
        assert!(screen.contains("was shared without its transcript"), "{screen}");
    }
}

#[test]
fn an_image_is_back_in_the_resumed_session() {
    let project = Project::plain();
    let source = json!({"type": "base64", "media_type": "image/gif", "data": "entire-asset:assets/img-1.gif"});
    let stored =
        turn(json!([{"type": "text", "text": "See"}, {"type": "image", "source": source}]));
    let mut files = slot(ID, 0, json!({}), Some(&stored));
    files.push(("0/assets/img-1.gif".into(), "GIF89a\x01\0\x01\0\0\0\0;".into()));
    project.entire_writes(BRANCH, ID, 1, &files);
    assert_eq!(project.ok(&["transcript", ID, "--raw"]), stored);
    let content = &project.plant(&["resume", ID]).records()[0]["message"]["content"];
    assert_eq!(content[1]["source"]["data"], "R0lGODlhAQABAAAAADs=");
}

#[test]
fn documents_in_chunks_are_read_from_their_offset_and_resumed() {
    let gemini = |id: &str, kind: &str| json!({"id": id, "type": kind, "content": id});
    let opencode = |id: &str, kind: &str| {
        let info = json!({"id": id, "role": if kind == "user" { kind } else { "assistant" }});
        json!({"info": info, "parts": [{"type": "text", "text": id}]})
    };
    let project = Project::plain();
    for (id, agent, session) in [(ID, "Gemini CLI", SESSION), (OTHER, "OpenCode", "ses_1")] {
        let message = if agent == "OpenCode" { opencode } else { gemini };
        let chunk = |asked, said| {
            let mut chunk = json!({"messages": [message(asked, "user"), message(said, "gemini")]});
            if agent == "OpenCode" {
                chunk["info"] = json!({"id": session});
            }
            chunk.to_string()
        };
        let record = json!({"agent": agent, "session_id": session, "transcript_lines_at_start": 2});
        let mut files = slot(id, 0, record, Some(&chunk("One", "Two")));
        files.push(("0/full.jsonl.001".into(), chunk("Three", "Four")));
        project.entire_writes(BRANCH, id, 1, &files);

        assert_eq!(project.said(&[id, "--part"]), ["Three", "Four"]);
        let planted = project.plant(&["resume", id]);
        let file = project.json(&["transcript", planted.path().to_str().unwrap()]);
        assert_eq!(file["session_id"], session);
        assert_eq!(strings(&file["messages"], "text"), ["One", "Two", "Three", "Four"]);
    }
}

#[test]
fn marking_a_session_copies_its_checkpoint_into_our_store() {
    let project = Project::plain();
    project.entire_writes(TRACKING, ID, 1, &slot(ID, 0, json!({}), Some(&turn("Hello"))));
    let recorder = Recorder::open(&project.sandbox().env(), project.root()).unwrap();
    let (id, kind) = (ID.parse().unwrap(), Some("agent_review".to_owned()));
    let request = BackfillKind::new(ID.parse().unwrap(), SESSION.parse().unwrap(), kind.clone());
    recorder.checkpoints().write(&request.into()).unwrap();

    let own = recorder.checkpoints().own().read(&id).unwrap().unwrap();
    let record = &own.sessions()[0].record;
    assert_eq!((&record.kind, record.origin.as_deref()), (&kind, Some("Entire")));
    assert_eq!(project.json(&["doctor"]), json!({"problems": []}));
}

#[test]
fn a_partial_clone_says_what_it_lacks_until_that_is_fetched() {
    let project = Project::plain();
    project.entire_writes(BRANCH, ID, 1, &slot(ID, 0, json!({}), None));
    project.git(&["config", "uploadpack.allowFilter", "true"]);
    for (name, filter, warning) in
        [("blobless", "blob:none", "is missing from checkpoint"), ("treeless", "tree:0", TRACKING)]
    {
        project.shell(&format!("git clone --quiet --filter={filter} \"file://$PWD\" ../{name}"));
        let clone = Project(project.sandbox().open_repo(&format!("home/{name}")));
        let before = clone.git(&["count-objects", "-v"]);
        let listing = clone.run(&["checkpoints"]).success();
        assert!(listing.stderr.contains(warning), "{listing}");
        clone.ok(&["fetch"]);
        assert_eq!(clone.json(&["checkpoints"])[0]["checkpoint_id"], ID);
        assert_eq!(clone.git(&["count-objects", "-v"]), before);
    }
}
