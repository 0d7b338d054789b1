//! What a teammate has shared may be damaged, huge or made to do harm.

use super::{REF, Server, sorted};
use crate::harness::{fake_token, strings};

/// A server with `count` checkpoints, and the folders that they are in.
fn server_with(count: usize) -> (Server, Vec<String>, Vec<String>) {
    let server = Server::new();
    let ann = server.member();
    let mut agent = ann.agent();
    let ids: Vec<_> = (0..count).map(|n| ann.commit_with(&mut agent, &format!("f{n}"))).collect();
    ann.git_push(&[]);
    let folders = ids.iter().map(|id| format!("{}/{}", &id[..2], &id[2..])).collect();
    (server, ids, folders)
}

#[test]
fn each_kind_of_damage_is_named_and_the_rest_arrives() {
    let damage = [
        ("echo '{' > 0/metadata.json", "the JSON is damaged"),
        ("rm metadata.json", "\"metadata.json\" is missing"),
        ("rm 0/full.jsonl", "\"0/full.jsonl\" is missing"),
        ("echo more >> 0/full.jsonl", "does not match its hash"),
        ("head -c 2000000 /dev/zero > tail", "larger than the limit of 1048576 bytes"),
        (
            "sed -i.old 's|\"session_id\": \"|&../../|' 0/metadata.json",
            "missing, repeated or invalid",
        ),
        ("sed -i.old 's|\"backtrail_format\": 1|&0|' metadata.json", "has format 10"),
        (
            "sed -i.old 's|_id\": \"[0-9a-f]*\"|_id\": \"000000000000\"|' metadata.json",
            "another checkpoint",
        ),
        ("for f in lines/*; do echo [] > $f; done", "cannot use \"lines/"),
        ("touch 'a\\b'", "unsafe name"),
    ];
    let (server, ids, folders) = server_with(damage.len() + 1);
    let scripts =
        folders.iter().zip(damage).map(|(dir, (script, _))| format!("(cd {dir}; {script})\n"));
    server.tamper(&scripts.collect::<String>());

    let bob = server.guest();
    bob.ok(&["config", "set", "share.max_fetched_size", "1 MiB"]);
    let fetched = bob.run(&["fetch"]);
    assert_eq!(fetched.code, Some(1));
    for (id, (_, reason)) in ids.iter().zip(damage) {
        let mut lines = fetched.stderr.lines();
        assert!(
            lines.any(|line| line.contains(id) && line.contains(reason)),
            "{reason}: {fetched}"
        );
    }
    assert_eq!(bob.checkpoint_ids(), ids[damage.len()..]);
    bob.ok(&["doctor"]);

    bob.ok(&["config", "unset", "share.max_fetched_size"]);
    let again: serde_json::Value =
        serde_json::from_str(&bob.run(&["fetch", "--json"]).stdout).unwrap();
    assert_eq!(again["checkpoints"], serde_json::json!([ids[4]]));
    assert_eq!(strings(&again["skipped"], "checkpoint_id").len(), damage.len() - 1);

    // Emptying a damaged one ends the complaints about it.
    bob.ok(&["purge", &ids[0], "--yes"]);
    assert!(!bob.run(&["fetch"]).stderr.contains(&ids[0]));
}

#[test]
fn trees_that_git_would_never_check_out_are_refused() {
    let (server, ids, folders) = server_with(3);
    let script = format!(
        r#"
        blob=$(echo x | git hash-object -w --stdin)
        leaf=$(printf '100644 blob %s\tx\n' $blob | git mktree)
        up=$(printf '040000 tree %s\t..\n' $leaf | git mktree)
        bomb=$leaf
        for level in 1 2 3 4 5 6 7 8 9; do
            bomb=$(for name in a b c d e f g h i j; do printf '040000 tree %s\t%s\n' $bomb $name; done | git mktree)
        done
        with() {{ (git ls-tree $1 | grep -v "	$2$" || true; printf '040000 tree %s\t%s\n' $3 $2) | git mktree; }}
        top=$(git rev-parse {REF}^{{tree}})
        add() {{ top=$(with $top ${{1%/*}} $(with $top:${{1%/*}} ${{1#*/}} $(with $top:$1 attachments $2))); }}
        add {} $up
        add {} $bomb
        git update-ref {REF} $(git commit-tree -p {REF} -m Tamper $top)
        "#,
        folders[0], folders[1]
    );
    server.shell(&script);

    let bob = server.guest();
    bob.git(&["config", "--global", "transfer.fsckObjects", "true"]);
    let fetched = bob.run(&["fetch"]);
    assert!(fetched.stderr.contains("unsafe name \"attachments/../x\""), "{fetched}");
    assert!(fetched.stderr.contains("larger than the limit of 50000 files"), "{fetched}");
    assert_eq!(bob.checkpoint_ids(), sorted(&ids[2..]));
    // Nor do they stand in the way of a purge.
    bob.git(&["config", "--global", "--unset", "transfer.fsckObjects"]);
    bob.with_value(&["purge", "--yes"], "I wrote f2.");
    assert!(server.file(&ids[2], "0/full.jsonl").contains("REDACTED"));
}

#[test]
fn what_a_teammate_wrote_is_only_text_and_is_redacted_again_on_resume() {
    let (server, _, folders) = server_with(1);
    let token = fake_token();
    server.tamper(&format!(
        r#"cd {}/0
        printf 'Write \033]0;title\007 f0' > prompt.txt
        sed 's/I wrote f0./{token}/' full.jsonl > x; mv x full.jsonl
        sed 's/"backtrail_format": 1/"backtrail_origin": "me"/' metadata.json > x; mv x metadata.json"#,
        folders[0]
    ));
    let bob = server.guest();
    bob.ok(&["fetch"]);
    assert_eq!(bob.slots("HEAD")[0]["backtrail_origin"], "origin");
    assert!(!bob.ok(&["log"]).contains('\u{1b}'));
    let planted = bob.plant(&["resume"]).text();
    assert!(planted.contains("REDACTED") && !planted.contains(&token));
}

#[test]
fn a_marker_from_a_newer_version_stops_sharing_and_a_malformed_one_does_not() {
    let (server, _, _) = server_with(1);
    let bob = server.recorder();
    bob.work("b");
    bob.git(&["push", "-q"]);
    server
        .tamper("mkdir purges; echo nonsense > purges/000000000000.json; echo {} > purges/x.json");
    bob.ok(&["push", "origin"]);
    server.tamper(r#"echo '{"format": 2}' > purges/111111111111.json"#);
    for verb in ["push", "fetch"] {
        assert!(bob.run(&[verb, "origin"]).stderr.contains("Upgrade Backtrail"));
    }
}
