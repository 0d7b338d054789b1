//! `backtrail journal list` and `delete`, over sessions that the library made.

use std::fs;
use std::io::Write as _;
use std::time::{Duration, UNIX_EPOCH};

use backtrail_corpus::Home;
use backtrail_fs::Access;
use backtrail_journal::layout::TRANSCRIPT;
use backtrail_journal::{Claim, Partition};
use backtrail_testkit::{Output, Sandbox, run};
use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::harness::{BACKTRAIL, Project, append, strings};

fn partition(project: &Project) -> Partition {
    Partition::new(Home::locate(&project.sandbox().env()).unwrap().path(), project.root()).unwrap()
}

/// Makes a session that was last written `day` days into 2020. It is open until it is dropped.
fn session(partition: &Partition, id: &str, day: u64) -> Claim {
    let claim = partition.create(&id.parse().unwrap()).unwrap();
    let mut transcript = claim.dir().create_file(TRANSCRIPT, Access::Append).unwrap().unwrap();
    transcript.write_all(b"{\"text\":\"private words\"}\n").unwrap();
    transcript.set_modified(UNIX_EPOCH + Duration::from_secs((18_262 + day) * 86_400)).unwrap();
    claim
}

fn first_revision(project: &Project) -> String {
    strings(&project.json(&["journal", "list"])["sessions"], "revision").remove(0)
}

fn answer(output: &Output) -> (Value, i32) {
    (serde_json::from_str(&output.stdout).unwrap(), output.code.unwrap())
}

#[test]
fn listing_needs_no_repository_and_creates_nothing() {
    let sandbox = Sandbox::new();
    let output =
        run(sandbox.command(sandbox.root(), BACKTRAIL).args(["journal", "list", "--json"]));
    let empty = json!({"version": 1, "status": "ok", "sessions": [], "next": null});
    assert_eq!(answer(&output), (empty, 0));
    assert_eq!(fs::read_dir(sandbox.home()).unwrap().count(), 1);
}

#[test]
fn pages_follow_one_another_until_a_session_changes() {
    let project = Project::plain();
    let partition = partition(&project);
    for (id, day) in [("oldest", 0), ("fix-the-build", 2), ("middle", 1)] {
        session(&partition, id, day);
    }
    assert_snapshot!(project.screen(&["journal", "list"]), @"
    fix-the-build  2020-01-03      ################################################################
    middle         2020-01-02      ################################################################
    oldest         2020-01-01      ################################################################
    ");

    let first = project.json(&["journal", "list", "--limit", "2"]);
    assert_eq!(first["sessions"][0]["updated_at"], "2020-01-03T00:00:00.000000000Z");
    let next = ["journal", "list", "--limit", "2", "--page", first["next"].as_str().unwrap()];
    assert!(project.run(&next[..4]).stderr.contains(&next.join(" ")));
    let second = project.json(&next);
    assert_eq!(strings(&second["sessions"], "session_id"), ["oldest"]);
    assert_eq!(second["next"], Value::Null);

    append(&partition.path().join("middle").join(TRANSCRIPT), "{}\n");
    assert_snapshot!(project.screen(&[&next[..], &["--json"]].concat()), @r#"
    {
      "version": 1,
      "status": "stale",
      "sessions": [],
      "next": null
    }
    --- stderr ---
    Error: The page token is malformed, or the sessions have changed since it was given.
    Hint: Start again with `backtrail journal list`.
    [exit 1]
    "#);
}

#[test]
fn the_workspace_can_be_named_from_elsewhere_even_when_it_is_gone() {
    let project = Project::plain();
    session(&partition(&project), "one", 0);
    let (sandbox, dir) = (project.sandbox(), project.root());
    let ids = |args: &[&str]| {
        let mut command = sandbox.command(sandbox.root(), BACKTRAIL);
        let output = run(command.args(["journal", "list", "--json"]).args(args));
        strings(&answer(&output).0["sessions"], "session_id")
    };
    assert!(ids(&[]).is_empty());
    assert_eq!(ids(&["-C", dir.to_str().unwrap()]), ["one"]);
    fs::remove_dir_all(dir).unwrap();
    let name = format!("./{}/", dir.file_name().unwrap().display());
    assert_eq!(
        ids(&["-C", dir.parent().unwrap().to_str().unwrap(), "--workspace", &name]),
        ["one"]
    );
}

#[test]
fn a_deletion_answers_with_a_status_and_explains_on_standard_error() {
    let project = Project::plain();
    let open = session(&partition(&project), "one", 0);
    let (revision, wrong) = (first_revision(&project), "0".repeat(64));
    let expect = |id: &str, revision: &str, status: &str, hint: &str| {
        let output = project.run(&["journal", "delete", id, "--revision", revision, "--json"]);
        let code = i32::from(status != "deleted");
        assert_eq!(answer(&output), (json!({"version": 1, "status": status}), code));
        assert!(output.stderr.contains(hint), "{output}");
    };
    expect("one", &revision, "session_locked", "Quit the agent");
    drop(open);
    expect("two", &revision, "not_found", "`backtrail journal list`");
    expect("one", &wrong, "stale", "present revision");

    fs::write(partition(&project).path().join("one/.delete-intent"), "{\"format\":1,").unwrap();
    expect("one", &wrong, "stale", &format!("delete --revision {revision} -- one`"));
    expect("one", &revision, "deleted", "");
    let again = project.ok(&["journal", "delete", "--revision", &revision, "--", "one"]);
    assert_eq!(again, "Deleted session one.\n");
    assert!(!partition(&project).path().join("one").exists());
}

#[test]
fn an_unsafe_store_lists_nothing_and_names_the_item() {
    let project = Project::plain();
    let claim = session(&partition(&project), "one", 0);
    fs::hard_link(claim.dir().path().join(TRANSCRIPT), project.sandbox().path("twin")).unwrap();
    assert_snapshot!(project.screen(&["journal", "list", "--json"]), @r#"
    {
      "version": 1,
      "status": "store_unsafe",
      "sessions": [],
      "next": null
    }
    --- stderr ---
    Error: The store is unsafe: ~/.backtrail.noindex/sessions/################################################################/one/transcript.jsonl has more than one hard link.
    Hint: Look at that item, and put it right or move it out of the store.
    [exit 1]
    "#);
}

#[test]
fn bad_arguments_are_usage_errors() {
    let (project, revision) = (Project::plain(), "0".repeat(64));
    for args in [
        &["delete", "../x", "--revision", &revision][..],
        &["delete", "one", "--revision", "latest"],
        &["delete", "one"],
        &["list", "--limit", "0"],
        &["list", "--limit", "501"],
    ] {
        let output = project.run(&[&["journal", "--json"], args].concat());
        assert_eq!((output.code, output.stdout.as_str()), (Some(2), ""), "{args:?}");
    }
}
