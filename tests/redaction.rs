//! No secret reaches what is kept, and `backtrail redact`.

use std::fs;

use backtrail_fs::random_hex;
use backtrail_player::Player;
use backtrail_testkit::{Sandbox, run_with_input};
use serde_json::json;

use crate::harness::{BACKTRAIL, Project, fake_token, write_in_a_turn};

const RULE: &str = "[[rules]]\nid = 'ticket'\nregex = 'ticket-(\\d{6})'\n";

#[test]
fn no_secret_is_kept_by_any_route() {
    let project = Project::enabled();
    let (token, from_file, from_env) = (fake_token(), random_hex::<8>(), random_hex::<8>());
    project.write("service/.env", format!("DB_PASSWORD={from_file}\n"));
    project.write(".gitignore", ".env\n");
    let all = format!("{token} and {from_file} and {from_env}");

    // The worker comes late, when neither the file nor the agent's environment is left.
    let workers = project.without_workers();
    let mut agent =
        Player::new(&project.sandbox().env().with("SHOP_API_KEY", &from_env), project.root())
            .unwrap();
    agent.prompt(&format!("Use {all}")).unwrap();
    agent.subagent(&all, |sub| sub.shell(&format!("echo {all}")).map(drop)).unwrap();
    agent.tool("Skill", json!({"skill": token}), &all).unwrap();
    fs::write(agent.side_file("tool-results/big.txt").unwrap(), &all).unwrap();
    agent.shell("rm service/.env; git add -A; git commit -m Work").unwrap();
    agent.finish(&format!("I used {all}.")).unwrap();
    project.shell(&format!("! grep -r -e {token} -e {from_file} -e {from_env} .git/backtrail/queue .git/backtrail/*.json"));
    drop(workers);

    let shown = ["show", "log", "steps", "sessions", "transcript"]
        .map(|command| project.run(&[command]).success().to_string());
    let everything = project.everything_kept() + &shown.concat();
    assert!(everything.contains("I used REDACTED and REDACTED and REDACTED."));
    for secret in [token, from_file, from_env] {
        assert!(!everything.contains(&secret));
    }
    assert!(project.slots("HEAD")[0]["redaction"]["replacements"].as_u64() > Some(10));
}

#[test]
fn broken_rules_hold_everything_back_until_they_are_mended() {
    let project = Project::enabled();
    project.write(".backtrail.toml", "[[rules]]\nid = 'ticket'\nregex = '('\n");
    let mut agent = project.agent();
    write_in_a_turn(&mut agent, "a", "Mentions ticket-123456.\n");
    project.commit_all("Work");

    assert!(!project.everything_kept().contains("Mentions"));
    assert_eq!(project.problem_codes(), ["job-failed", "settings"]);
    assert!(project.run(&["log"]).success().stderr.contains("This may be out of date"));
    assert_eq!(project.json(&["undo", "--dry-run"])["deleted"], json!(["a"]));

    project.write(".backtrail.toml", RULE);
    assert!(project.ok(&["transcript", "HEAD", "--raw"]).contains("Mentions ticket-REDACTED."));
    assert_eq!(project.problem_codes(), [""; 0]);
}

#[test]
fn a_checkout_can_add_rules_but_only_the_user_can_allow() {
    let project = Project::plain();
    let token = fake_token();
    project.write("text", format!("{token} ticket-123456\n"));
    let allow = format!("[allowlist]\nstopwords = ['{}']\n", &token[4..]);
    project.write(".backtrail.toml", format!("{RULE}{allow}"));
    assert_eq!(project.ok(&["redact", "text"]), "REDACTED ticket-REDACTED\n");
    assert_eq!(project.problem_codes(), ["settings"]);

    project.write(".git/backtrail/config.toml", allow);
    assert_eq!(project.ok(&["redact", "text"]), format!("{token} ticket-REDACTED\n"));
}

#[test]
fn the_filter_needs_no_repository_and_keeps_all_other_bytes() {
    let sandbox = Sandbox::new();
    let redact = |input: &[u8]| {
        run_with_input(sandbox.command(sandbox.root(), BACKTRAIL).arg("redact"), input)
    };
    let around =
        |secret: &str| [b"\xff\0 caf\xe9\r\n\n", secret.as_bytes(), b"\r\nno newline"].concat();
    assert_eq!(redact(&around(&fake_token())).success().raw_stdout, around("REDACTED"));
    assert!(!sandbox.home().join(".backtrail.noindex").exists());

    let encoded = |mark: &str, unit: fn(u16) -> [u8; 2]| {
        format!("{mark}{}", fake_token()).encode_utf16().flat_map(unit).collect()
    };
    let forms: [(Vec<u8>, _); 4] = [
        (encoded("\u{feff}", u16::to_le_bytes), "UTF-16"),
        (encoded("", u16::to_le_bytes), "UTF-16LE"),
        (encoded("", u16::to_be_bytes), "UTF-16BE"),
        (b"\x1f\x8b\x08".to_vec(), "gzip"),
    ];
    for (input, named) in forms {
        let refused = redact(&input);
        assert!(
            refused.code == Some(1) && refused.stdout.is_empty() && refused.stderr.contains(named),
            "{refused}"
        );
    }
}

#[test]
fn a_line_that_cannot_be_cleaned_is_left_out() {
    let project = Project::plain();
    project.write(".backtrail.toml", "[[rules]]\nid = 'capitals'\nregex = '[A-Z]{8}'\n");
    project.write("text", "before\nTOPSECRET\nafter\n");
    let output = project.run(&["redact", "text"]);
    assert_eq!((output.code, &*output.stdout), (Some(1), "before\n\nafter\n"));
    assert!(output.stderr.contains("capitals") && !output.stderr.contains("TOPSECRET"));
}

#[test]
fn a_steps_label_never_ends_in_half_a_secret() {
    let project = Project::enabled();
    let token = fake_token();
    project.agent().prompt(&format!("{} {token}", "x".repeat(205))).unwrap();
    assert!(!project.ok(&["steps", "--json"]).contains(&token[..12]));
}
