//! How `blame`, `log` and `show` present the shares of agents and people.

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::harness::append;
use crate::shop::shop;

#[test]
fn blame_and_log_show_who_wrote_what() {
    let project = shop();
    project.commit_all("Fix the cart");
    append(&project.path("cart.py"), "# Not committed.\n");
    assert_snapshot!(project.screen(&["blame", "cart.py"]), @r"
    ####### unknown                               1 │ def total(items):
    ####### Claude Code Round the total. And cou… 2 │     return round(sum(items), 2)
    ####### unknown                               3 │
    ####### unknown                               4 │ def count(items):
    ####### Claude Code Round the total. And cou… 5 │     return len(items)
    ####### human                                 6 │ # Checked by hand.
    ####### human                                 7 │ # Not committed.
    --- stderr ---
    There is no record of who wrote 3 lines: it was done elsewhere, or while Backtrail was not recording.
    ");
    assert_snapshot!(project.screen(&["log"]), @r"
    ####### Fix the cart  2026-01-02  75% agent, 25% human
            > Round the total. And count the items.
            > Write NEWS
            Claude Code (scripted-model), 2 prompts, 1.1k tokens
    ####### Add a cart  2026-01-02
    ####### Start  2026-01-02
    ");
    let log = project.json(&["log"]);
    assert_eq!(log[0]["lines"], json!({"agent": 3, "human": 1, "unknown": 0}));
    assert_eq!(log[0]["agent_percentage"], 75.0);
    assert_eq!([&log[1]["lines"], &log[1]["agent_percentage"]], [&Value::Null; 2]);
    assert!(project.ok(&["show"]).contains("4 lines added: 3 agent (75%), 1 human (25%)."));
}
