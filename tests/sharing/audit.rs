//! Finding a secret.

use serde_json::Value;

use super::{Server, core, password};
use crate::harness::{Project, fake_token, strings};

fn findings(output: &backtrail_testkit::Output) -> Vec<Value> {
    assert_eq!(output.code, Some(1), "{output}");
    serde_json::from_str::<Value>(&output.stdout).unwrap()["findings"].as_array().unwrap().clone()
}

#[test]
fn a_value_is_found_in_every_store_and_is_never_printed() {
    let (server, secret) = (Server::new(), password());
    let ann = server.member();
    let mut agent = ann.agent();
    let id = ann.leak(&mut agent, "a", &secret);
    ann.work("b");
    ann.git_push(&[]);
    assert!(ann.ok(&["audit"]).starts_with("No secrets were found in"));
    ann.with_value(&["audit"], &password()).success();

    let json = ann.with_value(&["audit", "--json"], &secret);
    let found = findings(&json);
    let mut stores = strings(&found.clone().into(), "store");
    stores.dedup();
    assert_eq!(stores, ["corpus", "index", "checkpoints", "remote"]);
    let shared: Vec<_> = found.iter().filter(|it| it["remote"] == "origin").cloned().collect();
    assert_eq!(strings(&shared.clone().into(), "checkpoint_id"), [&*id; 4]);
    assert_eq!(shared[0]["path"], "0/full.jsonl");
    assert_eq!(shared[0]["session_id"], agent.session_id());
    assert_eq!(shared[0]["author"], "Test User <test@example.com>");
    assert!(shared[0]["since"].is_string() && shared[0]["current"] == true);

    let text = ann.with_value(&["audit"], &secret).to_string();
    assert!(text.contains("Shared at origin") && text.contains("by Test User"), "{text}");
    assert!(!text.contains(core(&secret)) && !json.to_string().contains(core(&secret)));
}

#[test]
fn a_secret_that_only_the_history_of_a_remote_has_is_found_without_a_fetch() {
    let (server, token) = (Server::new(), fake_token());
    let ann = server.member();
    let id = ann.work("a");
    ann.git_push(&[]);
    let folder = format!("{}/{}", &id[..2], &id[2..]);
    server.tamper(&format!("echo {token} > {folder}/notes.txt"));
    server.tamper(&format!("rm {folder}/notes.txt"));

    let found = findings(&server.guest().run(&["audit", "--remote", "origin", "--json"]));
    assert_eq!(found.len(), 1);
    assert_eq!((&found[0]["kinds"]["vendor"], &found[0]["current"]), (&1.into(), &false.into()));
    ann.with_value(&["purge", "--yes"], &token).success();
    assert!(!server.everything().contains(&token));
}

#[test]
fn a_place_that_cannot_be_searched_is_not_called_clean() {
    let project = Project::enabled();
    let audit = project.run(&["audit", "--remote", "./gone.git"]);
    assert_eq!(audit.code, Some(1));
    assert!(audit.stderr.contains("Not searched: ./gone.git") && !audit.stdout.contains("gone"));
    for value in ["short", "REDACTED"] {
        let refused = project.with_value(&["audit"], value);
        assert!(refused.code == Some(1) && refused.stderr.contains("8 to"), "{refused}");
    }
    for command in ["audit", "purge"] {
        let empty = project.with_value(&[command], "");
        assert!(empty.code == Some(1) && empty.stderr.contains("gave no value"), "{empty}");
        assert!(empty.stderr.contains(&format!("| backtrail {command} --value-stdin")), "{empty}");
    }
}
