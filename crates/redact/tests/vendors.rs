//! Vendors' token formats.

use backtrail_redact::{Counts, Redactor, RuleSet, vendor_rule_ids};

use crate::samples::{VENDORS, build, build_with, token};
use crate::{BUILT_IN, assert_redacts, text};

/// Returns a sample and what it should become.
fn sample(description: &str, seed: u64) -> (String, String) {
    let public = description.split_once('»').map_or("", |(public, _)| public);
    (build(description, seed).replace('»', ""), format!("{public}REDACTED"))
}

#[test]
fn every_rule_has_a_description() {
    let described: Vec<_> = VENDORS.iter().map(|&(id, _)| id).collect();
    assert_eq!(vendor_rule_ids().collect::<Vec<_>>(), described);
    assert!(described.len() >= 120);
}

#[test]
fn every_format_is_masked_whole() {
    for (id, description) in VENDORS {
        for seed in 0..20 {
            let (token, masked) = sample(description, seed);
            assert_eq!(text(&format!("use {token} now")), format!("use {masked} now"), "{id}");
        }
        let (token, masked) = sample(description, 20);
        assert_redacts(
            &format!("one\n{token}\n('{token}')"),
            &format!("one\n{masked}\n('{masked}')"),
        );
    }
}

#[test]
fn every_format_is_found_by_its_own_rule() {
    let ids =
        |keep: &dyn Fn(&str) -> bool| vendor_rule_ids().filter(|id| keep(id)).collect::<Vec<_>>();
    // Two redactors for each bit of the index tell every pair of rules apart.
    for (bit, set) in (0..8).flat_map(|bit| [(bit, 0), (bit, 1)]) {
        let is_disabled =
            |id: &str| vendor_rule_ids().position(|other| other == id).unwrap() >> bit & 1 == set;
        let file = format!("extend.disabledRules = {:?}", ids(&is_disabled));
        let redactor = Redactor::builder().rules(RuleSet::from_toml(&file).unwrap()).build();
        for (id, description) in VENDORS {
            let mut counts = Counts::default();
            redactor.text_counted(&sample(description, 0).0, &mut counts).unwrap();
            assert_eq!(counts.layers.contains_key("vendor"), !is_disabled(id), "{id}");
        }
    }
}

#[test]
fn no_format_matches_a_token_that_is_too_short() {
    for (id, description) in VENDORS {
        let short =
            build_with(description, 0, |part| part.chars().take(3).collect()).replace('»', "");
        assert_eq!(text(&short), short, "{id}");
    }
}

#[test]
fn no_format_matches_another_alphabet() {
    for (id, description) in VENDORS {
        let spoil = |part: String| {
            part.char_indices().map(|(at, c)| if at % 8 == 5 { '*' } else { c }).collect()
        };
        let stars = build_with(description, 0, spoil).replace('»', "");
        assert_eq!(text(&stars), stars, "{id}");
    }
}

#[test]
fn a_prefix_inside_a_word_is_no_token() {
    let word = build("ta sk-{alnum 48}", 0).replace(' ', "");
    assert_eq!(text(&word), word);
}

#[test]
fn a_token_may_follow_a_colour_or_a_percent_escape() {
    let token = token(0);
    for before in ["\x1b[32m", "\x1b[m", "\x1b[K", "Bearer%20", "NAME_", "é", "→"] {
        assert_redacts(&format!("{before}{token}"), &format!("{before}REDACTED"));
    }
}

#[test]
fn glued_and_overlapping_tokens_leave_no_tail() {
    let (github, aws) = (token(0), build("AKIA{base32 16}", 0));
    let jwt = build("eyJ{alnum 20}.eyJ{alnum 30}.{alnum 10}", 0);
    for glued in [
        format!("{github}{}", token(1)),
        format!("{aws}{github}"),
        format!("{github}{aws}"),
        format!("{jwt}-{github}-tail"),
        format!("{github}{jwt}"),
    ] {
        assert_eq!(text(&format!("a {glued} b")).replace("REDACTED", ""), "a  b");
    }
}

#[test]
fn a_token_that_two_rules_find_counts_once() {
    let mut counts = Counts::default();
    BUILT_IN.text_counted(&format!("GITHUB_TOKEN={}", token(0)), &mut counts).unwrap();
    let json = serde_json::to_string(&counts).unwrap();
    assert_eq!(json, r#"{"replacements":1,"layers":{"vendor":1}}"#);
}
