//! Escapes, members, and the places that a format spares.

use std::borrow::Cow;

use backtrail_redact::{Counts, Places, Redactor, RuleSet};
use serde_json::json;

use crate::samples::{build, token};
use crate::{BUILT_IN, line, line_with};

#[test]
fn untouched_bytes_stay_and_a_clean_line_is_not_copied() {
    let template = r#" { "a" : [1.0e+2, "\u00e9\/\ud83d", null ],"b":"x\t§\n\"" } "#;
    assert_eq!(line(&template.replace('§', &token(0))), template.replace('§', "REDACTED"));
    let clean = BUILT_IN.line(template.as_bytes(), &Places::new(), &mut Counts::default());
    assert!(matches!(clean.unwrap().into_inner(), Cow::Borrowed(_)));
}

#[test]
fn escapes_hide_nothing() {
    let escape = |text: &str| text.bytes().map(|b| format!("\\u{b:04x}")).collect::<String>();
    assert_eq!(line(&format!(r#"["{}"]"#, escape(&token(0)))), r#"["REDACTED"]"#);
    let twice = escape(&token(0)).replace('\\', r"\\");
    assert_eq!(line(&format!(r#"["{twice}"]"#)), r#"["REDACTED"]"#);
    assert_eq!(line(r#"["x:\/\/me:hunter2@db"]"#), r#"["x:\/\/me:REDACTED@db"]"#);
    let member = format!(r#"{{"{}":"§"}}"#, escape("password"));
    assert_eq!(line(&member.replace('§', "hunter2")), member.replace('§', "REDACTED"));
}

#[test]
fn keys_are_redacted_too() {
    assert_eq!(line(&json!({token(0): 1}).to_string()), r#"{"REDACTED":1}"#);
}

#[test]
fn members_are_assignments() {
    let record = |secret: &str| {
        json!({
            "password": secret,
            "apiKey": [secret],
            "headers": {"Authorization": format!("Bearer {secret}")},
            "env": [{"name": "DB_PASSWORD", "value": secret}, {"name": "USER", "value": "operator1"}],
            "args": ["--client-secret", secret, "--user", "operator1"],
            "properties": {"password": {"type": "string", "description": "What to log in with"}},
            "input_tokens": 12345678,
        })
        .to_string()
    };
    assert_eq!(line(&record("plum0tter42")), record("REDACTED"));
    assert_eq!(line(r#"{"password":12345678}"#), r#"{"password":"REDACTED"}"#);
}

fn places() -> Places {
    Places::new()
        .id("uuid")
        .id("content[].id")
        .encrypted("content[].data")
        .image("content[].source.data")
        .signed("content[]", "thinking", "signature")
}

/// Redacts with a rule that matches ids, signatures and images alike.
fn strict(line: &str) -> String {
    let rules =
        RuleSet::from_toml("rules = [{ id = 'long', regex = '[[:alnum:]]{24,}' }]").unwrap();
    line_with(&Redactor::builder().rules(rules).build(), &places(), line)
}

#[test]
fn places_are_spared_and_the_same_keys_elsewhere_are_not() {
    let random = build("{alnum 40}", 0);
    let record = |elsewhere: &str| {
        let input = json!({"id": elsewhere, "signature": elsewhere, "uuid": elsewhere});
        json!({
            "uuid": random,
            "content": [
                {"id": random, "input": input},
                {"thinking": "plain", "signature": random},
                {"data": format!("{random}==")},
            ],
            "id": elsewhere,
            "other": {"content": {"[]": {"id": elsewhere}}},
        })
        .to_string()
    };
    assert_eq!(strict(&record(&random)), record("REDACTED"));
}

#[test]
fn a_place_spares_only_its_own_shape() {
    let record = |text: &str| json!({"uuid": text, "content": [{"data": text}]}).to_string();
    assert_eq!(strict(&record(&format!("see {}", token(0)))), record("see REDACTED"));
}

#[test]
fn only_real_images_are_spared() {
    let record = |data: &str| json!({"content": [{"source": {"data": data}}]}).to_string();
    for magic in ["iVBORw0KGgo", "/9j/4AAQ", "R0lGODlh", "UklGRiQAAABXRUJQ"] {
        let image = record(&build(&format!("{magic}{{alnum 200}}=="), 0));
        assert_eq!(strict(&image), image);
        assert_eq!(strict(&image.replace('/', r"\/")), image.replace('/', r"\/"));
    }
    assert_eq!(strict(&record(&build("{alnum 200}", 0))), record("REDACTED"));
    let disguised = record(&format!("iVBORw0KGgo {}", token(0)));
    assert_eq!(strict(&disguised), record("iVBORw0KGgo REDACTED"));
}

#[test]
fn signed_text_that_changes_loses_its_signature() {
    let signature = build("{alnum 80}", 0);
    let record = |thinking: &str, signed: &str| {
        json!({"content": [
            {"thinking": thinking, "signature": signed},
            {"thinking": "harmless", "signature": signature},
            {"signature": signed, "note": thinking, "thinking": thinking},
        ]})
        .to_string()
    };
    assert_eq!(strict(&record(&token(0), &signature)), record("REDACTED", ""));
}

#[test]
fn a_whole_record_glued_to_a_torn_one_keeps_its_places() {
    let id = build("{alnum 30}", 0);
    let whole = |secret: &str, signature: &str| {
        json!({"uuid": id, "content": [{"thinking": secret, "signature": signature}]}).to_string()
    };
    for before in [r#"{"text":"cut o"#, "\0\0\0", r#"{"a":1}"#, r#"{"a":1} {"text":"\"#] {
        let glued = format!("{before}{}", whole(&token(0), "c2lnbmVk"));
        assert_eq!(strict(&glued), format!("{before}{}", whole("REDACTED", "")));
    }
}

#[test]
fn a_tool_input_at_the_end_of_a_torn_record_is_no_record() {
    let torn = |secret: &str| format!(r#"{{"content":[{{"input":{{"uuid":"{secret}"}}"#);
    assert_eq!(strict(&torn(&token(0))), torn("REDACTED"));
}
