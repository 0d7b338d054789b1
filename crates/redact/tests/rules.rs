//! Custom rules and allow lists.

use std::error::Error as _;

use backtrail_redact::{AllowList, Counts, Format, Ignored, Places, Redactor, RuleSet};

use crate::samples::token;
use crate::{line_with, text_with};

fn redactor(file: &str) -> Redactor {
    Redactor::builder().rules(RuleSet::from_toml(file).unwrap()).build()
}

fn error(file: &str) -> String {
    let error = RuleSet::from_toml(file).unwrap_err();
    error.source().map_or(error.to_string(), |source| format!("{error}: {source}"))
}

#[test]
fn groups_keywords_and_entropy() {
    let redactor = redactor(
        r#"
        title = "ours"
        [steps]
        max_age = "30d"
        [extend]
        useDefault = true
        [[rules]]
        id = "second-group"
        regex = '(north|south)/(\d+)'
        secretGroup = 2
        [[rules]]
        id = "first-group"
        regex = 'pin (\w+)'
        entropy = 2
        [[rules]]
        id = "keyword"
        regex = 'z\d{4}'
        keywords = ["acme"]
        tags = ["internal"]
        "#,
    );
    assert_eq!(text_with(&redactor, "north/12 z1234"), "north/REDACTED z1234");
    assert_eq!(text_with(&redactor, "pin 1111 pin 12345"), "pin 1111 pin REDACTED");
    assert_eq!(text_with(&redactor, "z1234 at ACME"), "REDACTED at ACME");
}

#[test]
fn allow_lists_of_a_rule() {
    let redactor = redactor(
        r#"
        [[rules]]
        id = "ticket"
        regex = '[a-z]+#([a-z0-9]+)'
        [rules.allowlist]
        stopwords = ["DEMO"]
        [[rules.allowlists]]
        regexes = ['^open#']
        regexTarget = "match"
        [[rules.allowlists]]
        regexes = ['published']
        regexTarget = "line"
        [[rules.allowlists]]
        condition = "AND"
        regexes = ['.']
        paths = ['\.md$']
        [[rules.allowlists]]
        condition = "AND"
        regexes = ['^7']
        stopwords = ["z"]
        "#,
    );
    let input = "a#demo1 open#2 a#3 a#7 a#7z\na#4 is published";
    let expected = "a#demo1 open#2 a#REDACTED a#REDACTED a#7z\na#4 is published";
    assert_eq!(text_with(&redactor, input), expected);
}

#[test]
fn a_global_allow_list_covers_built_in_rules() {
    let (public, private) = (token(0), token(1));
    let in_code = AllowList::new().regex(&format!("^{public}$")).unwrap().stopword("");
    for redactor in [
        Redactor::builder().allow(in_code).build(),
        Redactor::builder().allow(AllowList::new().stopword(&public[4..14])).build(),
        redactor(&format!("[allowlist]\nregexes = ['{public}']")),
        redactor(&format!("[[allowlists]]\nstopwords = ['{public}']")),
    ] {
        let output = text_with(&redactor, &format!("TOKEN={public} {private}"));
        assert_eq!(output, format!("TOKEN={public} REDACTED"));
    }
}

#[test]
fn an_untrusted_file_can_only_add() {
    let file = r#"
        [extend]
        path = "/etc/rules.toml"
        disabledRules = ["github-personal-token"]
        [[allowlists]]
        regexes = ['.*', '(']
        [[rules]]
        id = "github-personal-token"
        regex = 'ghp_\w+|ours-\d+'
        allowlist = { regexes = ['ghp_'] }
        [[rules]]
        id = "key-files"
        path = '\.p12$'
        "#;
    let rules = RuleSet::from_untrusted_toml(file).unwrap();
    let path_only = Ignored::RuleWithoutRegex("key-files".to_owned());
    let ignored = [path_only, Ignored::ExtendedFile, Ignored::AllowList, Ignored::DisabledRules];
    assert_eq!(rules.ignored(), ignored);
    let redactor = Redactor::builder().rules(rules).build();
    assert_eq!(text_with(&redactor, &format!("{} ours-1", token(0))), "REDACTED REDACTED");
}

#[test]
fn a_bad_rule_is_named_at_load_time() {
    let rule = |fields: &str| error(&format!("[[rules]]\nid = 'ours'\n{fields}"));
    assert_eq!(
        rule("regex = 'a(b'"),
        r#"invalid regex in rule "ours": unclosed group at byte 1 of the regex"#
    );
    assert_eq!(
        rule("regex = '((a{1000}){1000}){1000}'"),
        r#"invalid regex in rule "ours": the regex is too large; lower its repetition counts"#
    );
    assert_eq!(
        rule("regex = '(a)'\nsecretGroup = 2"),
        r#"invalid rule "ours": the regex has no group 2 for secretGroup"#
    );
    assert_eq!(rule("regexp = 'a'"), r#"invalid rule "ours": it has no regex"#);
    assert_eq!(
        rule("regex = 'a'\nkeywords = 1"),
        r#"invalid rule "ours": invalid type: integer `1`, expected a sequence in `keywords`"#
    );
    assert_eq!(error("[[rules]]\nregex = 'a'"), r##"invalid rule "#1": missing field `id`"##);
    assert!(error("\n[[rules]").starts_with("invalid rule file at line 2: "));
    assert!(error("allowlist.regexes = ['(']").starts_with("invalid regex in the allow list: "));
    let keywords = format!("regex = 'a'\nkeywords = ['{}']", "k".repeat(40_000));
    assert_eq!(rule(&keywords), "more than 1000 rules or 32768 bytes of keywords");
}

#[test]
fn a_string_that_still_matches_is_replaced_whole() {
    let redactor = redactor(r"rules = [{ id = 'a', regex = '\d{4}' }, { id = 'b', regex = 'D!' }]");
    let output = line_with(&redactor, &Places::new(), r#"["call 1234!","call 1234."]"#);
    assert_eq!(output, r#"["REDACTED","call REDACTED."]"#);
    assert_eq!(text_with(&redactor, "one\n\n1234!\n"), "REDACTED\n\nREDACTED\n");
}

#[test]
fn a_match_that_survives_even_that_is_refused_without_being_quoted() {
    let redactor = redactor("rules = [{ id = 'shouting', regex = '[A-Z]{8}' }]");
    let places = Places::new();
    let mut stream = redactor.stream(Format::JsonLines(&places));
    stream.line(b"{}").unwrap();
    let refusal = stream.line(br#"{"a":"TOPSECRET"}"#).unwrap_err();
    assert_eq!(
        refusal.to_string(),
        r#"rule "shouting" still matches after redaction, in the text at byte 6 of line 2"#
    );
    assert!(!format!("{refusal:?}").contains("TOPSECRET"));
    assert_eq!(stream.counts().replacements, 0);
    assert_eq!(stream.line(b"[1]").unwrap().as_ref() as &[u8], b"[1]");
}

#[test]
fn counts_add_up() {
    let redactor = redactor(r"rules = [{ id = 'a', regex = '\d{4}' }]");
    let mut counts = Counts::default();
    redactor.text_counted("1234 5678 PASSWORD=hunter", &mut counts).unwrap();
    let stored: Counts =
        serde_json::from_str(r#"{"replacements":1,"layers":{"custom":1}}"#).unwrap();
    assert_eq!(
        serde_json::to_string(&(stored + counts)).unwrap(),
        r#"{"replacements":4,"layers":{"assignment":1,"custom":3},"custom_rules_active":true}"#
    );
}
