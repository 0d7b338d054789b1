//! What the viewer's pages and the HTML files show. The browser suite has how they behave.

use std::collections::BTreeSet;

use serde_json::json;

use crate::harness::{Project, write_in_a_turn};
use crate::shop::{fetch_checkpoints, hostile, shop, teammate};
use crate::viewer::Served;

/// What stands between the tags.
fn text(html: &str) -> String {
    html.split('<').map(|part| part.split_once('>').map_or(part, |(_, text)| text)).collect()
}

/// The links to other pages, in order.
fn links(html: &str) -> Vec<String> {
    let all = html.split(" href=\"").skip(1).map(|rest| rest.split(['"', '#']).next().unwrap());
    all.filter(|url| !url.is_empty())
        .map(|url| url.replace("&amp;", "&").replace("&#38;", "&"))
        .collect()
}

#[track_caller]
fn link(html: &str, part: &str) -> String {
    let found = links(html).into_iter().find(|url| url.contains(part));
    found.unwrap_or_else(|| panic!("no link with {part} in {html}"))
}

#[track_caller]
fn assert_in_order(html: &str, parts: &[&str]) {
    let text = text(html);
    let mut rest = &*text;
    for part in parts {
        rest =
            rest.split_once(part).unwrap_or_else(|| panic!("no `{part}` in its place: {text}")).1;
    }
}

#[test]
fn a_session_has_each_turns_real_diff_and_its_commit() {
    let project = shop();
    project.commit_all("Fix the cart");
    let viewer = Served::of(&project);
    let session = viewer.page(&link(&viewer.page(""), "session?"));
    // No edit call made the second change: `sed` did.
    let first = ["Turn 1", "Went into", "Floats drift", "failed", "Both are done."];
    let diff = ["Changes in this turn", "round(sum(items), 2)", "return len(items)"];
    let second = ["Turn 2", "Committed", "Fix the cart", "NEWS", "Totals are rounded."];
    assert_in_order(&session, &[&first[..], &diff, &second].concat());
    assert!(!session.contains("Checked by hand"));
}

#[test]
fn commits_blame_and_search_lead_to_the_turn() {
    let project = shop();
    project.commit_all("Fix the cart");
    let viewer = Served::of(&project);
    assert_in_order(&viewer.page("commits"), &["Fix the cart", "75% agent", "Round the total."]);
    for page in ["commit?id=HEAD", "review?base=main"] {
        let html = viewer.page(page);
        assert_in_order(
            &html,
            &["75% agent", "Ran 3 commands", "Changes", "Write NEWS", "Totals are"],
        );
        assert_in_order(&html, &["Written by a person", "# Checked by hand."]);
        assert!(link(&html, "session?").ends_with("&turn=1"));
    }
    assert_in_order(&viewer.page("commit?id=main~1"), &["Start", "README", "A project."]);

    let blame = viewer.page(&link(&viewer.page("files?q=CART"), "blame?"));
    assert_in_order(&blame, &["Add a cart", "def total", "Round the total.", "round(sum"]);
    let why = viewer.page("why?path=cart.py&line=2");
    assert_in_order(&why, &["Round the total.", "Edit", "Floats drift", "Fix the cart"]);
    assert!(link(&why, "session?").ends_with("&turn=1"));

    let hits = viewer.page("search?q=wrote+news");
    assert!(hits.contains("I <mark>wrote</mark> <mark>NEWS</mark>."), "{hits}");
    assert!(link(&hits, "session?").contains("&turn=2&"));
    assert_eq!(
        link(&hits, "commit?"),
        format!("commit?id={}", project.git(&["rev-parse", "HEAD"]).trim())
    );
    assert_in_order(&viewer.page("stats"), &["Agent share", "75%", "3 of 4 committed lines"]);
}

#[test]
fn sessions_are_filtered_and_new_ones_show_on_reload() {
    let project = Project::enabled();
    let viewer = Served::of(&project);
    assert!(viewer.page("").contains("No session has been recorded yet"));
    let mut agent = project.agent();
    agent.prompt("hi").unwrap();
    agent.finish("Hello.").unwrap();
    agent.prompt("Look at the pantry").unwrap();
    agent.finish("It has marmalade.").unwrap();
    project.git(&["switch", "--create", "topic"]);
    write_in_a_turn(&mut project.agent(), "cellar.txt", "Wine\n");

    let listed = |query: &str| {
        let html = viewer.page(query);
        ["Look at the pantry", "Write cellar.txt"].map(|title| html.contains(title))
    };
    assert_eq!(listed("?agent=claude-code&since=7d&origin=."), [true, true]);
    assert_eq!(listed("?q=marmalade"), [true, false]);
    assert_eq!(listed("?branch=topic"), [false, true]);
    for query in ["?agent=codex", "?origin=origin", "?since=2999-01-01", "?page=2"] {
        assert_eq!(listed(query), [false, false], "{query}");
    }
}

#[test]
fn a_teammate_sees_the_turns_with_their_committed_lines() {
    let project = shop();
    project.commit_all("Fix the cart");
    let teammate = teammate(&project);
    let viewer = Served::of(&teammate);
    assert!(viewer.page("commit?id=HEAD").contains("Try `backtrail fetch`."));
    fetch_checkpoints(&teammate);
    let session = viewer.page(&link(&viewer.page(""), "session?"));
    assert_in_order(&session, &["Floats drift", "Committed lines from this turn", "len(items)"]);
}

#[test]
fn a_huge_turn_comes_in_pages_that_have_every_message_once() {
    let project = Project::enabled();
    let mut agent = project.agent();
    agent.prompt("Read everything").unwrap();
    for number in 0..200 {
        let output = format!("<{number}>\n{}The end of {number}.", "Some output.\n".repeat(400));
        agent.tool("Bash", json!({"command": "cat"}), &output).unwrap();
    }
    agent.write("long.txt", &(0..500).map(|n| format!("Line {n}.\n")).collect::<String>()).unwrap();
    agent.finish("That was all.").unwrap();
    let viewer = Served::of(&project);
    let first = viewer.page(&link(&viewer.page(""), "session?"));

    let mut pages = vec![first.clone()];
    while let Some(next) = links(pages.last().unwrap()).iter().find(|url| url.contains("&from=")) {
        pages.push(viewer.page(next));
    }
    assert!(pages.len() > 2 && pages.iter().all(|page| page.len() < 300_000));
    let (all, last) = (pages.concat(), pages.last().unwrap());
    assert!((0..200).all(|number| all.matches(&format!("&#60;{number}&#62;")).count() == 1));
    assert_eq!(all.matches("Changes in this turn").count(), 1);

    assert!(!all.contains("The end of") && !all.contains("Line 499."));
    assert!(viewer.page(&link(&first, "message?")).contains("The end of 0."));
    assert!(viewer.page(&link(last, "changes?")).contains("Line 499."));
    assert!(viewer.page(&link(&first, "time=end")).contains("That was all."));
    let found = viewer.page(&link(&viewer.page("search?q=%22end+of+150%22"), "session?"));
    assert!(found.contains("&#60;150&#62;") && !found.contains("&#60;0&#62;"));

    let id = agent.session_id();
    let exported = project.ok(&["export", id, "--format", "html"]);
    assert_in_order(&exported, &["The end of 0.", "The end of 199.", "That was all.", "Line 499."]);
}

#[test]
fn every_link_leads_to_a_page_in_which_recorded_text_is_inert() {
    let (project, token) = hostile();
    project.shell(r#"echo Odd >"$(printf 'a\377\n&b')""#).success();
    project.commit_all("Add an odd name");
    let viewer = Served::of(&project);
    let (mut open, mut seen) = (vec!["./".to_owned(), "search?q=octocat".into()], BTreeSet::new());
    let check = |html: &str| {
        for active in
            ["<img src=x", "<hr>", "<b>@a", "'</details>", "\x1b", "\x07", "\u{202e}", &token]
        {
            assert!(!html.contains(active), "{active:?} in {html}");
        }
    };
    while let Some(url) = open.pop() {
        if !url.starts_with("viewer.") && seen.insert(url.clone()) {
            let html = viewer.page(&url);
            check(&html);
            open.extend(links(&html));
        }
    }
    assert!(seen.contains("blame?path=a%FF%0A%26b&line=1"), "{seen:?}");
    assert!(viewer.page(&link(&viewer.page(""), "session?")).contains(r"\u{202e}Done."));

    for args in [["export", "HEAD~", "--format", "html"], ["review", "HEAD~2", "--format", "html"]]
    {
        let file = project.ok(&args);
        check(&file);
        assert!(file.contains("Ask @octocat") && !file.contains("<script"));
        assert_eq!(links(&file), [""; 0]);
    }
}
