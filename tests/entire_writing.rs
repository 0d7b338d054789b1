//! `enable --entire`, with git alone as the reader.

use backtrail_checkpoint::record::SessionRecord;
use backtrail_checkpoint::{PersistentStore as _, Redacted, WriteSession};
use backtrail_recorder::Recorder;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::entire::{BRANCH, ID, TRACKING, slot};
use crate::harness::{Project, write_in_a_turn};

impl Project {
    /// A file on Entire's branch, by its path as a root record spells it.
    fn on_branch(&self, path: &str) -> String {
        self.shell(&format!("git show {BRANCH}:{}", &path[1..])).stdout
    }

    fn json_on_branch(&self, id: &str, name: &str) -> Value {
        let text = self.on_branch(&format!("/{}/{}/{name}", &id[..2], &id[2..]));
        serde_json::from_str(&text).unwrap()
    }
}

#[test]
fn a_commit_gets_the_trailer_and_its_checkpoint_joins_the_teams_branch() {
    let project = Project::plain();
    project.entire_writes(TRACKING, ID, 1, &slot(ID, 0, json!({}), None));
    project.ok(&["enable", "--entire"]);
    let mut agent = project.agent();
    for file in ["a", "b"] {
        write_in_a_turn(&mut agent, file, &"A long line of text.\n".repeat(15_000));
    }
    project.commit_all("Add two files");
    assert!(project.stored("0/metadata.json").contains("\"backtrail_chunk_count\": 3"));

    let id = project.git(&["log", "-1", "--format=%(trailers:key=Entire-Checkpoint,valueonly)"]);
    assert_eq!(project.trailers(), [&*id]);
    let paths = &project.json_on_branch(&id, "metadata.json")["sessions"][0];
    let file = |key: &str| project.on_branch(paths[key].as_str().unwrap());
    assert!(file("transcript") == project.ok(&["transcript", "--raw"]));
    assert_eq!(file("content_hash"), project.stored("0/content_hash.txt"));
    assert_eq!(file("prompt"), "Write a\n\n---\n\nWrite b");
    assert!(!project.git(&["ls-tree", "-r", BRANCH]).contains("full.jsonl."));
    project.shell(&format!("git merge-base --is-ancestor {TRACKING} {BRANCH}; git fsck --strict"));
    assert_eq!(project.git(&["status", "--short"]), "");
    assert_eq!(project.json(&["doctor"]), json!({"problems": []}));
}

#[test]
fn a_branch_that_cannot_be_written_is_a_problem_until_it_has_caught_up() {
    let project = Project::enabled();
    let open = || Recorder::open(&project.sandbox().env(), project.root()).unwrap();
    assert!(open().entire_branch().unwrap().is_none());
    project.ok(&["config", "set", "entire.write", "true"]);
    // Git cannot have a branch that is also a folder of branches.
    project.git(&["branch", "entire"]);
    write_in_a_turn(&mut project.agent(), "a", "a\n");
    project.commit_all("Add a");
    assert_eq!(project.stored("0/prompt.txt"), "Write a");
    assert_eq!(project.problem_codes(), ["job-failed"]);

    project.git(&["branch", "--delete", "--force", "entire"]);
    assert_eq!(project.problem_codes(), [""; 0]);
    project.ok(&["config", "set", "entire.write", "false"]);
    let ids = open().entire_branch().unwrap().unwrap().find("").unwrap();
    assert_eq!([ids[0].as_str()], *project.trailers());
}

#[test]
fn the_logs_of_gemini_and_opencode_become_documents_with_offsets_in_messages() {
    let said = |id: &str, kind: &str| json!({"id": id, "type": kind, "content": [{"text": id}]});
    let result = json!({"id": "r", "type": "user", "content": [{"functionResponse": {}}]});
    let gemini = [
        json!({"sessionId": "one", "projectHash": "0"}),
        said("a", "user"),
        json!({"id": "b", "type": "gemini", "content": ""}),
        said("b", "gemini"),
        result,
        said("undone", "user"),
        json!({"$rewindTo": "undone"}),
        said("c", "user"),
        json!({"$patch": {"updates": [{"id": "c", "content": "patched"}]}}),
        json!({"$set": {"summary": "Letters"}}),
    ];
    let message = |id: &str| json!({"info": {"id": id, "role": "user"}, "parts": []});
    let opencode = [json!({"info": {"id": "ses_1"}}), message("a"), message("a"), message("b")];

    let project = Project::plain();
    project.ok(&["config", "set", "entire.write", "true"]);
    let recorder = Recorder::open(&project.sandbox().env(), project.root()).unwrap();
    for (agent, session, log, start) in
        [("Gemini CLI", "one", &gemini[..], 5), ("OpenCode", "ses_1", &opencode, 3)]
    {
        let mut record =
            SessionRecord::new(ID.parse().unwrap(), session.parse().unwrap(), Timestamp::now());
        record.agent = Some(agent.into());
        record.set_transcript_start(start);
        let mut request = WriteSession::new(record);
        let lines: String = log.iter().map(|record| format!("{record}\n")).collect();
        request.transcript = Some(Redacted::assume_stored(lines).into());
        recorder.checkpoints().write(&request.into()).unwrap();
    }

    let old = |id, kind, text| json!({"id": id, "type": kind, "content": text});
    let messages = [old("a", "user", "a"), old("b", "gemini", "b"), old("c", "user", "patched")];
    assert_eq!(
        project.json_on_branch(ID, "0/full.jsonl"),
        json!({"sessionId": "one", "projectHash": "0", "summary": "Letters", "messages": messages})
    );
    assert_eq!(
        project.json_on_branch(ID, "1/full.jsonl"),
        json!({"info": {"id": "ses_1"}, "messages": [message("a"), message("b")]})
    );
    let start = |name| project.json_on_branch(ID, name)["checkpoint_transcript_start"].clone();
    assert_eq!([start("0/metadata.json"), start("1/metadata.json")], [2, 1]);
}
