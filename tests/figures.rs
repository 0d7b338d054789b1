//! The line counts that a checkpoint stores. The scripts are explained in `scene.rs`.

use serde_json::{Value, json};

use crate::harness::{Project, write_in_a_turn};
use crate::scene::Scene;

const KEYS: [&str; 7] = [
    "agent_lines",
    "agent_removed",
    "human_added",
    "human_modified",
    "human_removed",
    "total_committed",
    "total_lines_changed",
];

fn record(project: &Project, folder: &str) -> Value {
    serde_json::from_str(&project.stored(&format!("{folder}metadata.json"))).unwrap()
}

/// The counts in the order of [`KEYS`], and the agent's percentage.
#[track_caller]
fn figures(attribution: &Value) -> ([u64; 7], f64) {
    assert_eq!(attribution["metric_version"], 2, "{attribution}");
    assert!(attribution["calculated_at"].as_str().unwrap() > "2020", "{attribution}");
    let counts = KEYS.map(|key| attribution[key].as_u64().unwrap());
    (counts, attribution["agent_percentage"].as_f64().unwrap())
}

#[test]
fn a_session_has_its_share_of_the_lines_that_the_commit_changes() {
    const THREE: &str = "a: add code o1 a1 a2 a3";
    #[rustfmt::skip]
    let cases = [
        ("alone", "a: add code o1 a1 a2 a3; remove code o5 o6", [3, 2, 0, 0, 0, 3, 5], 100.0),
        ("only removing", "a: remove code o5 o6", [0, 2, 0, 0, 0, 0, 2], 100.0),
        ("the human adds", &format!("{THREE}\n add code a1 h1"), [3, 0, 1, 0, 0, 4, 4], 75.0),
        ("in another file", &format!("{THREE}\n add more top h1"), [3, 0, 1, 0, 0, 4, 4], 75.0),
        ("beforehand", &format!("add code o8 h1\n {THREE}"), [3, 0, 1, 0, 0, 4, 4], 75.0),
        ("the human removes", &format!("{THREE}\n remove code o5"), [3, 0, 0, 0, 1, 3, 4], 75.0),
        ("the human rewords", &format!("{THREE}\n add code o5 h1 h2; remove code o5"),
            [3, 0, 1, 1, 0, 5, 5], 60.0),
        ("the agent's line reworded", &format!("{THREE} a4\n add code a2 h1; remove code a2"),
            [3, 0, 0, 1, 0, 4, 4], 75.0),
        ("a first attempt", &format!("{THREE}\n c: remove code a1 a2; add code a3 c1"),
            [2, 0, 0, 0, 0, 2, 2], 100.0),
        ("partly staged", &format!("{THREE}; add later top a4\n echo later >>.git/info/exclude"),
            [3, 0, 0, 0, 0, 3, 3], 100.0),
        ("a binary file", r"a: printf 'a\0\nb\n' >blob", [1, 0, 0, 0, 0, 1, 1], 100.0),
        ("a line of nobody's", &format!("backtrail pause; add code o8 o9; backtrail unpause
            {THREE}"), [3, 0, 0, 0, 0, 4, 4], 75.0),
        ("only committing", "add code o1 h1\n a: git commit -am x", [0, 0, 1, 0, 0, 1, 1], 0.0),
        ("an empty commit", "a: git commit --allow-empty -m x", [0; 7], 0.0),
    ];
    for (case, script, counts, percentage) in cases {
        let mut scene = Scene::new(&[]);
        scene.play(script);
        scene.play("git add --all; git diff --cached --quiet || git commit -m x");
        let attribution = &record(&scene.project, "0/")["initial_attribution"];
        assert_eq!(figures(attribution), (counts, percentage), "{case}");
        assert_eq!(record(&scene.project, "").get("combined_attribution"), None, "{case}");
    }
}

#[test]
fn two_sessions_each_have_their_own_share_and_one_together() {
    let mut scene = Scene::new(&[]);
    scene.play(
        "a: add code o1 a1 a2 a3 a4 a5; remove code o8
         add code o3 h1 h2; remove code o3
         b: add more top b1 b2; remove code o6
         git add --all; git commit -m Both",
    );
    for slot in ["0/", "1/"].map(|folder| record(&scene.project, folder)) {
        let is_first = slot["session_id"] == scene.a.session_id();
        let expected =
            if is_first { ([5, 1, 1, 1, 0, 7, 8], 75.0) } else { ([2, 1, 1, 1, 0, 4, 5], 60.0) };
        assert_eq!(figures(&slot["initial_attribution"]), expected);
    }
    // Together, no line counts as modified.
    let combined = &record(&scene.project, "")["combined_attribution"];
    assert_eq!(figures(combined), ([7, 2, 2, 0, 1, 9, 12], 75.0));
}

#[test]
fn each_prompt_has_the_users_edits_since_the_last_and_the_agents_so_far() {
    let mut scene = Scene::new(&[]);
    scene.play(
        "add code o8 h1
         a: add code o1 a1 a2 a3; remove code o5
         add code a1 h2; remove code o6; add more top h3 h4
         b: add more h3 b1
         c: add code o2 c1
         c: add code c1 c2
         add code c2 h5; git add --all; git commit -m All",
    );
    let slots = ["0/", "1/"].map(|folder| record(&scene.project, folder));
    let slot = slots.iter().find(|slot| slot["session_id"] == scene.a.session_id()).unwrap();
    let expected = json!([
        {"checkpoint_number": 1, "agent_lines_added": 0, "agent_lines_removed": 0,
         "user_lines_added": 1, "user_lines_removed": 0, "user_added_per_file": {"code": 1}},
        {"checkpoint_number": 2, "agent_lines_added": 3, "agent_lines_removed": 1,
         "user_lines_added": 3, "user_lines_removed": 1,
         "user_added_per_file": {"code": 1, "more": 2}, "user_removed_per_file": {"code": 1}},
        {"checkpoint_number": 3, "agent_lines_added": 4, "agent_lines_removed": 1,
         "user_lines_added": 0, "user_lines_removed": 0},
    ]);
    assert_eq!(slot["prompt_attributions"], expected);
}

#[test]
fn only_the_last_hundred_prompts_and_the_twenty_largest_files_are_listed() {
    let project = Project::enabled();
    let mut agent = project.agent();
    for turn in 1..=102 {
        if turn == 102 {
            project.shell("for n in $(seq 25); do seq -f \"Line %g of $n.\" $n >mine-$n; done");
        }
        write_in_a_turn(&mut agent, &format!("turn-{turn}"), &format!("From turn {turn}.\n"));
    }
    project.commit_all("All");
    let slot = record(&project, "0/");
    let entries = slot["prompt_attributions"].as_array().unwrap();
    let numbers = entries.iter().map(|entry| entry["checkpoint_number"].as_u64().unwrap());
    assert_eq!(Vec::from_iter(numbers), Vec::from_iter(3..=102));

    let largest = Value::from_iter((6..=25).map(|lines| (format!("mine-{lines}"), lines)));
    assert_eq!(entries[99]["user_added_per_file"], largest);
    assert_eq!([&entries[99]["user_lines_added"], &entries[99]["agent_lines_added"]], [325, 101]);
    assert_eq!(figures(&slot["initial_attribution"]).0, [102, 0, 325, 0, 0, 427, 427]);
}
