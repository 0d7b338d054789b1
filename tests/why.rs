//! `why`.

use std::fs;
use std::path::Path;

use backtrail_player::Player;
use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::harness::{BACKTRAIL, Project, append, fake_token, strings, write_in_a_turn};
use crate::shop::{HOSTILE_NAME, edit, fetch_checkpoints, hostile, screens, shop, teammate};

/// What a command prints, with no date and no whole session id.
fn screen(project: &Project, args: &[&str]) -> String {
    let sessions = strings(&project.json(&["sessions"]), "session_id");
    let hide = |text: String, id: &String| {
        text.replace(&format!("########{}############", &id[8..24]), "SESSION")
    };
    sessions.iter().fold(project.screen(args), hide)
}

fn why(project: &Project, place: &str) -> Value {
    project.json(&["why", place])[0].clone()
}

/// Runs, in `dir`, the command that `why` offers.
fn paste(project: &Project, dir: &Path, args: &[&str]) -> String {
    let shown = backtrail_testkit::run(project.command(args).current_dir(dir)).success().stdout;
    let (_, command) = shown.split_once("Read it all: backtrail").unwrap();
    project.sandbox().shell(dir, &format!("'{BACKTRAIL}'{command}")).success().stdout
}

#[test]
fn why_tells_of_an_edit_and_a_command_before_and_after_the_commit() {
    let project = shop();
    assert_snapshot!(screen(&project, &["why", "cart.py:2"]), @r"
    cart.py:2  return round(sum(items), 2)

    Author  Claude Code, in session ########
    Commit  none yet

    > Round the total.
    >
    > And count the items.

      Floats drift, so I will round to cents.

      • Edit
        -sum(items)
      → +round(sum(items), 2)

      Now the count.

    Read it all: backtrail transcript SESSION
    ");
    assert!(paste(&project, project.root(), &["why", "cart.py:2"]).contains("Floats drift"));
    project.commit_all("Fix the cart");
    assert_snapshot!(screen(&project, &["why", "cart.py:5"]), @r"
    cart.py:5  return len(items)

    Author  Claude Code, in session ########
    Commit  ####### Fix the cart  Test User, 2026-01-02

    > Round the total.
    >
    > And count the items.

      Now the count.

      • Bash
        $ sed 's/n 0/n len(items)/' cart.py >~/new; cp ~/new cart.py
         
         def count(items):
        -    return 0
      → +    return len(items)

      Both are done.

    Read it all: backtrail transcript ############
    ");
    let from_home = ["-C", "project", "why", "cart.py:5"];
    assert!(paste(&project, &project.sandbox().home(), &from_home).contains("Floats drift"));

    assert_snapshot!(screen(&project, &["why", "cart.py:2", "--json"]), @r#########################################"
    [
      {
        "line": 2,
        "commit": "########################################",
        "author": "agent",
        "agent": "claude-code",
        "session_id": "SESSION",
        "checkpoint_id": "############",
        "prompt": "Round the total.\n\nAnd count the items.",
        "reason": null,
        "text": "    return round(sum(items), 2)",
        "said_before": {
          "text": "Floats drift, so I will round to cents.",
          "reasoning": ""
        },
        "said_after": {
          "text": "Now the count.",
          "reasoning": ""
        },
        "calls": [
          {
            "tool": "Edit",
            "command": null,
            "failed": false,
            "subagent": null
          }
        ],
        "certain": true,
        "edit": {
          "source": "call",
          "lines": [
            "-sum(items)",
            "+round(sum(items), 2)"
          ],
          "focus": 1
        },
        "command": [
          "backtrail",
          "transcript",
          "############"
        ]
      }
    ]
    "#########################################);
    project.write("cart.py", "");
    assert_eq!(project.json(&["why", "cart.py:2", "--rev", "HEAD"])[0]["author"], "agent");
}

#[test]
fn why_says_plainly_that_a_line_is_no_agents() {
    let project = shop();
    project.commit_all("Fix the cart");
    assert_snapshot!(project.screen(&["why", "cart.py:6"]), @r"
    cart.py:6  # Checked by hand.

    Author  human
    Commit  ####### Fix the cart  Test User, 2026-01-02

    A person wrote this: Backtrail was recording, and no agent can have done it.
    ");
    assert_snapshot!(project.screen(&["why", "cart.py:1"]), @r"
    cart.py:1  def total(items):

    Author  unknown
    Commit  ####### Add a cart  Test User, 2026-01-02

    There is no record of who wrote this: it was done elsewhere, or while Backtrail was not recording.
    ");
    assert_snapshot!(teammate(&project).screen(&["why", "cart.py:2"]), @r"
    cart.py:2  return round(sum(items), 2)

    Author  unknown
    Commit  ####### Fix the cart  Test User, 2026-01-02

    Checkpoint ############ is not in this clone; try `backtrail fetch`. It would say who wrote this.
    ");
}

#[test]
fn a_teammate_needs_only_the_checkpoint() {
    let project = shop();
    project.commit_all("Fix the cart");
    let teammate = teammate(&project);
    fetch_checkpoints(&teammate);
    assert_eq!(why(&teammate, "cart.py:2"), why(&project, "cart.py:2"));
    assert_snapshot!(teammate.screen(&["why", "cart.py:5"]), @r"
    cart.py:5  return len(items)

    Author  Claude Code, in session ########
    Commit  ####### Fix the cart  Test User, 2026-01-02

    > Round the total.
    >
    > And count the items.

      The record does not say which of these calls made it:

      • Bash test -f tests.py (failed)
      • Bash sed 's/n 0/n len(items)/' cart.py >~/new; cp ~/new cart.py
      • Bash wc -l cart.py

        In the commit:
         
         def count(items):
        -    return 0
      → +    return len(items)
        +# Checked by hand.

      Both are done.

    Read it all: backtrail transcript ############
    ");
    assert!(paste(&teammate, teammate.root(), &["why", "cart.py:5"]).contains("Floats drift"));
}

#[test]
fn a_subagents_edit_is_found_wherever_its_transcript_is() {
    let project = Project::enabled();
    let mut agent = project.agent();
    agent.prompt("Get the release ready").unwrap();
    let work = |agent: &mut Player| {
        agent.say("I will keep them short.")?;
        agent.write("first", "One note.\n")?;
        agent.write("a:b:1", "Another note.\n")
    };
    agent.subagent("Write the notes", work).unwrap();
    agent.finish("It is ready.").unwrap();
    let uncommitted = why(&project, "a:b:1:1");
    project.shell("git add first; git commit -m First");
    project.commit_all("Second");
    let teammate = teammate(&project);
    fetch_checkpoints(&teammate);
    assert_snapshot!(teammate.screen(&["why", "a:b:1:1"]), @r"
    a:b:1:1  Another note.

    Author  Claude Code, in session ########
    Commit  ####### Second  Test User, 2026-01-02

    > Get the release ready

      • Delegated: Write the notes

      I will keep them short.

      • Write
      → +Another note.

      The task is done.

    Read it all: backtrail transcript ############
    ");
    for key in ["calls", "said_before", "said_after"] {
        assert_eq!(uncommitted[key], why(&teammate, "a:b:1:1")[key]);
    }
}

#[test]
fn a_long_prompt_is_whole_and_its_session_is_the_one_opened() {
    let project = Project::enabled();
    let (mut one, mut other) = (project.agent(), project.agent());
    let prompt = format!("{}The end.", "Be thorough. ".repeat(300));
    one.prompt(&prompt).unwrap();
    one.write("one", "By the first.\n").unwrap();
    one.finish("Done.").unwrap();
    write_in_a_turn(&mut other, "other", "By the second.\n");
    project.commit_all("Both");
    assert_eq!(why(&project, "one:1")["prompt"], prompt);
    assert!(paste(&project, project.root(), &["why", "one:1"]).contains(one.session_id()));
    assert!(paste(&project, project.root(), &["why", "other:1"]).contains(other.session_id()));
}

#[test]
fn a_turn_is_found_after_the_agent_has_rewritten_or_compacted_its_file() {
    let project = Project::enabled();
    let mut agent = project.agent();
    write_in_a_turn(&mut agent, "old", "From the first turn.\n");
    project.ok(&["status"]);
    fs::write(agent.transcript_path(), "").unwrap();
    write_in_a_turn(&mut agent, "new", "From the second turn.\n");
    let message = json!({"role": "user", "content": "A summary."});
    let summary = json!({"type": "user", "isCompactSummary": true, "message": message});
    append(agent.transcript_path(), format!("{summary}\n"));
    write_in_a_turn(&mut agent, "last", "From the third turn.\n");
    project.commit_all("All");
    for name in ["old", "new"] {
        let (place, reply) = (format!("{name}:1"), format!("I wrote {name}."));
        assert_eq!(why(&project, &place)["said_after"]["text"], reply);
        assert!(paste(&project, project.root(), &["why", &place]).contains(&reply));
    }
}

#[test]
fn the_right_call_is_found_for_a_repeated_a_masked_and_a_binary_line() {
    let (project, token) = (Project::enabled(), fake_token());
    let mut agent = project.agent();
    agent.prompt("Set it up").unwrap();
    agent.write("code", "first {\n}\nsecond\n").unwrap();
    edit(&project, &mut agent, "code", "second\n", "second {\n}\n");
    agent.write("settings", &format!("token = {token}\n")).unwrap();
    agent.shell("printf 'a\\0b' >image").unwrap();
    agent.finish("Done.").unwrap();
    project.shell("git add --all; git commit -m Set; git mv code moved; git commit -m Move");
    let tools = |place| strings(&why(&project, place)["calls"], "tool");
    assert_eq!(
        ["moved:2", "moved:4", "settings:1", "image:1"].map(tools),
        [["Write"], ["Edit"], ["Write"], ["Bash"]]
    );
}

#[test]
fn bad_arguments_are_named() {
    let project = shop();
    project.write("docs/a", "a\n");
    let cases = [
        "why nothing:1",
        "why docs:1",
        "why cart.py",
        "why cart.py:0",
        "why cart.py:7",
        "why NEWS:1 --rev HEAD",
        "why cart.py:1 --rev nowhere",
    ];
    assert_snapshot!(screens(&project, &cases), @r"
    $ why nothing:1
    Error: There is no file nothing in the work tree.
    Hint: Paths are relative to the current folder.
    [exit 1]
    $ why docs:1
    Error: The path docs is a folder.
    Hint: Name a file in it.
    [exit 1]
    $ why cart.py
    error: invalid value 'cart.py' for '<FILE:LINE>': give a file and the number of a line, such as `src/main.rs:12`
    [exit 2]
    $ why cart.py:0
    error: invalid value 'cart.py:0' for '<FILE:LINE>': lines count from 1
    [exit 2]
    $ why cart.py:7
    Error: The file cart.py has only 6 lines.
    Hint: `backtrail blame` lists them.
    [exit 1]
    $ why NEWS:1 --rev HEAD
    Error: There is no file NEWS in commit #######.
    Hint: Paths are relative to the current folder.
    [exit 1]
    $ why cart.py:1 --rev nowhere
    Error: Git knows no commit `nowhere`.
    Hint: `--rev` takes one commit, such as `HEAD~2` or a branch.
    [exit 1]
    ");
}

#[test]
fn recorded_text_stays_inert() {
    let (project, _) = hostile();
    assert_snapshot!(project.screen(&["why", &format!("{HOSTILE_NAME}:2")]), @r"
    `<b>@a.md:2  \u{7}[link](x)

    Author  Claude Code, in session ########
    Commit  ####### Fix #1 for @all <hr>  Test User, 2026-01-02

    > \u{1b}[2JAsk @octocat
    > ```
    > <img src=x> ![a](b) REDACTED

      • Write
        +````
      → +\u{7}[link](x)

      \u{202e}Done.

    Read it all: backtrail transcript ############
    ");
}
