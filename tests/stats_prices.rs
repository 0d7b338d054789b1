//! `stats`: what tokens cost, and how the table shows it.

use std::fs;

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::harness::{Project, write_in_a_turn};

const TIME: &str = "2026-03-01T10:00:00Z";

fn usage([input, written, read, output]: [u64; 4]) -> Value {
    json!({
        "input_tokens": input, "cache_creation_input_tokens": written,
        "cache_read_input_tokens": read, "output_tokens": output,
    })
}

/// The cost of each session, by its id.
fn costs(project: &Project) -> Value {
    let report = project.json(&["stats", "--by", "session"]);
    let rows = report["rows"].as_array().unwrap().iter();
    rows.map(|row| (row["key"].as_str().unwrap(), row["cost_usd"].clone())).collect()
}

#[test]
fn each_kind_of_token_has_its_price() {
    let project = Project::plain();
    let spend = |session, model, usage| project.spend(session, &[(TIME, model, usage)]);
    let plain = usage([1, 100, 10_000, 1_000_000]);
    let with = |key: &str, value| {
        let mut usage = plain.clone();
        usage[key] = value;
        usage
    };
    spend("plain", "us.anthropic.claude-opus-4-5-20251101-v1:0", plain.clone());
    spend(
        "hour",
        "claude-opus-4-5",
        with("cache_creation", json!({"ephemeral_1h_input_tokens": 40})),
    );
    spend("fast", "claude-opus-5", with("speed", json!("fast")));
    // Only the second of these prompts is long, though both are in one quarter of an hour.
    let lengths = [usage([0, 0, 200_000, 1000]), usage([1, 0, 200_000, 1000])];
    project.spend("long", &lengths.map(|usage| (TIME, "claude-sonnet-4-5", usage)));
    let expected = json!({"plain": 25.00563, "hour": 25.00578, "fast": 50.01126, "long": 0.217506});
    assert_eq!(costs(&project), expected);
    assert_eq!(project.total(&[])["cost_usd"], 100.240176);
}

#[test]
fn the_clones_prices_override_the_users_which_override_the_table() {
    let project = Project::plain();
    for (session, model) in
        [("opus", "claude-opus-4-5-20251101"), ("own", "local/my-1.5"), ("gpt", "gpt-5")]
    {
        project.spend(session, &[(TIME, model, usage([1_000_000, 0, 1_000_000, 1_000_000]))]);
    }
    assert_eq!(costs(&project), json!({"opus": 30.5, "own": null, "gpt": 11.375}));
    let report = project.json(&["stats"]);
    assert_eq!(report["unpriced_models"], json!(["local/my-1.5"]));
    assert_eq!(report["total"]["cost_usd"], 41.875);
    assert_eq!(report["total"]["unpriced_tokens"], 3_000_000);

    let user = "[prices]
        claude-opus-4-5-20251101 = { input = 1, cache_read = 0.5, output = 2 }
        'my-1.5' = { input = 0, output = 0 }";
    fs::write(project.sandbox().home().join(".backtrail.noindex/config.toml"), user).unwrap();
    assert_eq!(costs(&project), json!({"opus": 3.5, "own": 0.0, "gpt": 11.375}));
    fs::write(project.state("config.toml"), "[prices.claude-opus-4-5]\ninput = 10\noutput = 1")
        .unwrap();
    project.write(".backtrail.toml", "[prices]\ngpt-5 = { input = 0, output = 0 }");
    assert_eq!(costs(&project), json!({"opus": 21.0, "own": 0.0, "gpt": 11.375}));
    assert_eq!(project.run(&["config", "list"]).success().stderr, "");
}

#[test]
fn a_wrong_price_stops_only_stats() {
    let project = Project::enabled();
    fs::write(project.state("config.toml"), "[prices]\ngpt-5.1 = { input = 1, output = 2 }")
        .unwrap();
    assert_snapshot!(project.screen(&["stats"]), @r#"
    --- stderr ---
    Error: Cannot use the prices in $SANDBOX/home/project/.git/backtrail/config.toml: the price of `gpt-5` is wrong: a name with a dot in it needs quotes.
    Hint: A price is a line under [prices] such as: "gpt-5.1" = { input = 1.25, output = 10 }
    [exit 1]
    "#);
    write_in_a_turn(&mut project.agent(), "a", "One\n");
    project.commit_all("Add a");
    assert_eq!((project.slots("HEAD").len(), project.problem_codes()), (1, vec![]));

    fs::write(project.state("config.toml"), "[prices\n").unwrap();
    let refused = project.run(&["stats"]);
    assert!(
        refused.code == Some(1) && refused.stderr.contains("not valid TOML at line 1"),
        "{refused}"
    );
}

#[test]
fn the_table_shows_what_is_known_and_what_is_not() {
    let project = Project::plain();
    let later = "2026-03-02T10:00:00Z";
    project.spend(
        "refund",
        &[(TIME, "claude-opus-4-5", usage([1500, 2_000_000, 2_400_000_000, 90_000]))],
    );
    project.spend("search", &[(later, "gpt-5", usage([200_000_000, 0, 0, 9_000_000]))]);
    project.spend("typo", &[(later, "gpt-5-nano", usage([10, 0, 0, 10]))]);
    project.spend("odd", &[(later, "ours", usage([10, 0, 0, 10]))]);
    assert_snapshot!(project.screen(&["stats"]), @r"
    Day          Input  Cache write  Cache read  Output        Cost
    2026-03-01    1.5k         2.0M        2.4B   90.0k   $1,214.76  ██████████
    2026-03-02  200.0M            0           0    9.0M    >$340.00  ██▊
    ───────────────────────────────────────────────────────────────────────────
    Total       200.0M         2.0M        2.4B    9.1M  >$1,554.76

    Costs are estimates, from the list prices of 2026-12-31.
    They leave out 20 tokens with no price. Add ours to [prices] in ~/.backtrail.noindex/config.toml.
    ");
    assert_snapshot!(project.screen(&["stats", "--by", "session"]), @r"
    Session                 Input  Cache write  Cache read  Output        Cost
    refund Work on refund    1.5k         2.0M        2.4B   90.0k   $1,214.76  ██████████
    search Work on search  200.0M            0           0    9.0M     $340.00  ██▊
    typo Work on typo          10            0           0      10      <$0.01
    odd Work on odd            10            0           0      10     unknown
    ──────────────────────────────────────────────────────────────────────────────────────
    Total                  200.0M         2.0M        2.4B    9.1M  >$1,554.76

    Costs are estimates, from the list prices of 2026-12-31.
    They leave out 20 tokens with no price. Add ours to [prices] in ~/.backtrail.noindex/config.toml.
    ");
}

#[test]
fn the_table_has_lines_and_keeps_recorded_text_inert() {
    let project = Project::enabled();
    project.git(&["config", "user.name", &format!("Mal\u{1b}[2J{}", "界".repeat(60))]);
    project.work("a");
    project.write("b", "By\nhand\n");
    project.commit_all("By hand");
    assert_snapshot!(project.screen(&["stats", "--by", "author"]), @r"
    Author                                                             Tokens     Cost  Lines  By agents
    Mal\u{1b}[2J界界界界界界界界界界界界界界界界界界界界界界界界界界…     240  unknown      3        33%
    ────────────────────────────────────────────────────────────────────────────────────────────────────
    Total                                                                 240  unknown      3        33%

    Costs are estimates, from the list prices of 2026-12-31.
    They leave out 240 tokens with no price. Add scripted-model to [prices] in
    ~/.backtrail.noindex/config.toml.
    ");
}
