//! `blame`, `why` and `review`, and the agent's share in `log`.

use std::fs;
use std::path::Path;

use backtrail_player::Player;
use backtrail_testkit::Sandbox;
use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::harness::{BACKTRAIL, Project, append, fake_token, strings, write_in_a_turn};

const CART: &str = "def total(items):\n    return sum(items)\n\ndef count(items):\n    return 0\n";

/// Changes a file as the Edit tool does.
fn edit(project: &Project, agent: &mut Player, path: &str, old: &str, new: &str) {
    project.write(path, project.read(path).replacen(old, new, 1));
    let input = json!({"file_path": project.path(path), "old_string": old, "new_string": new});
    agent.tool("Edit", input, "Edited.").unwrap();
}

/// On the branch `topic`, an agent and a person have changed `cart.py`, and not yet committed.
fn shop() -> Project {
    let project = Project::plain();
    project.write("cart.py", CART);
    project.commit_all("Add a cart");
    project.git(&["switch", "--create", "topic"]);
    project.ok(&["enable"]);
    let mut agent = project.agent();
    agent.prompt("Round the total.\n\nAnd count the items.").unwrap();
    agent.say("Floats drift, so I will round to cents.").unwrap();
    edit(&project, &mut agent, "cart.py", "sum(items)", "round(sum(items), 2)");
    agent.say("Now the count.").unwrap();
    agent.shell("test -f tests.py").unwrap();
    agent.shell("sed 's/n 0/n len(items)/' cart.py >~/new; cp ~/new cart.py").unwrap();
    agent.shell("wc -l cart.py").unwrap();
    agent.finish("Both are done.").unwrap();
    write_in_a_turn(&mut agent, "NEWS", "Totals are rounded.\n");
    append(&project.path("cart.py"), "# Checked by hand.\n");
    project
}

/// Clones for somebody who has neither our corpus nor our steps.
fn teammate(ours: &Project) -> Project {
    ours.ok(&["status"]);
    let sandbox = Sandbox::new().with_var("OURS", ours.root());
    sandbox.shell(&sandbox.home(), r#"git clone "$OURS" clone"#).success();
    Project(sandbox.open_repo("home/clone"))
}

fn fetch_checkpoints(teammate: &Project) {
    teammate.ok(&["log"]);
    teammate.shell(
        r#"store=.git/backtrail/checkpoints.git ref=refs/backtrail/checkpoints/v1
           git --git-dir=$store fetch "$OURS/$store" +$ref:$ref"#,
    );
}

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

    Checkpoint ############ is missing from this clone. It would say who wrote this.
    ");
}

#[test]
fn a_teammate_needs_only_the_checkpoint() {
    let project = shop();
    project.commit_all("Fix the cart");
    let teammate = teammate(&project);
    let review = teammate.json(&["review", "origin/main"]);
    assert_eq!(review["lines"], json!({"agent": 0, "human": 0, "unknown": 4}));
    assert_eq!(review["files"][0]["authors"][0]["reason"], "missing-checkpoint");

    fetch_checkpoints(&teammate);
    assert_eq!(why(&teammate, "cart.py:2"), why(&project, "cart.py:2"));
    assert_eq!(teammate.json(&["review", "origin/main"]), project.json(&["review", "main"]));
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
        "review main..nowhere",
        "review main..topic..main",
        "review main",
    ];
    let run = |case: &str| {
        format!("$ {case}\n{}", project.screen(&Vec::from_iter(case.split(' '))))
            .replace("--- stderr ---\n", "")
            .replace("\nFor more information, try '--help'.\n", "")
    };
    assert_snapshot!(cases.map(run).concat(), @r"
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
    Error: Git knows no revisions `nowhere`.
    Hint: Name commits or ranges, such as `main..HEAD`. Paths are not taken.
    [exit 1]
    $ review main..nowhere
    Error: Git knows no revisions `nowhere`.
    Hint: Name commits or ranges, such as `main..HEAD`. Paths are not taken.
    [exit 1]
    $ review main..topic..main
    Error: Git knows no revisions `main..topic..main`.
    Hint: Name commits or ranges, such as `main..HEAD`. Paths are not taken.
    [exit 1]
    $ review main
    There is nothing to review: `main` holds no commits.
    Hint: Name the branch that the work is to be merged into, as in `main..topic`.
    ");
    assert_eq!(project.json(&["review", "main"])["files"], json!([]));
}

#[test]
fn review_sets_each_hunk_beside_its_prompt() {
    let project = shop();
    project.commit_all("Fix the cart");
    assert_snapshot!(project.screen(&["review", "main"]), @r"
    1 commit, 1 session, 2 files
    4 lines added: 3 agent (75%), 1 human (25%)

    ####### Fix the cart  75% agent, 25% human

    Prompt 1  Claude Code, session ########, 2 lines

    > Round the total.
    >
    > And count the items.

      • Ran test -f tests.py (failed)
      • Ran sed 's/n 0/n len(items)/' cart.py >~/new; cp ~/new cart.py
      • Ran wc -l cart.py

      Read it all: backtrail transcript ############ --part

    Prompt 2  Claude Code, session ########, 1 line

    > Write NEWS

      Read it all: backtrail transcript ############ --part

    NEWS  new, +1 -0
    @@ -0,0 +1,1 @@
      [2] Write NEWS
        [2] │+Totals are rounded.

    cart.py  +3 -2
    @@ -1,5 +1,6 @@
      [1] Round the total. And count the items.
            │ def total(items):
            │-    return sum(items)
        [1] │+    return round(sum(items), 2)
            │ 
            │ def count(items):
            │-    return 0
        [1] │+    return len(items)
      human │+# Checked by hand.

    Not explained by any session
      human: 1 line
        cart.py  line 6
    ");
    assert_snapshot!(project.screen(&["review", "main", "--format", "md"]), @r"
    ## How this change was made

    1 commit, 1 session, 2 files.
    **4 lines added: 3 agent (75%), 1 human (25%)**

    - ####### `Fix the cart` · 75% agent, 25% human

    ### Not explained by any session

    - **human: 1 line**
      - `cart.py`, line 6

    ### Prompts

    **Prompt 1** · Claude Code, session `########`, 2 lines

    ```text
    Round the total.

    And count the items.
    ```

    <details><summary>Ran 3 commands, <b>1 failed</b></summary>

    1. **Failed:** `test -f tests.py`
    1. `sed 's/n 0/n len(items)/' cart.py >~/new; cp ~/new cart.py`
    1. `wc -l cart.py`

    </details>

    Read it all: `backtrail transcript ############ --part`

    **Prompt 2** · Claude Code, session `########`, 1 line

    ```text
    Write NEWS
    ```

    Read it all: `backtrail transcript ############ --part`

    ### Changes

    #### `NEWS` (new, +1 -0)

    - **Prompt 2**, line 1: `Write NEWS`

    ```diff
    @@ -0,0 +1,1 @@
    +Totals are rounded.
    ```

    #### `cart.py` (+3 -2)

    - **Prompt 1**, lines 2, 5: `Round the total. And count the items.`
    - **human**, line 6

    ```diff
    @@ -1,5 +1,6 @@
     def total(items):
    -    return sum(items)
    +    return round(sum(items), 2)
     
     def count(items):
    -    return 0
    +    return len(items)
    +# Checked by hand.
    ```
    ");

    // What the target has gained since is no part of the change.
    let before = project.json(&["review", "main"]);
    project.shell("git switch main; echo More. >>README; git commit -am More; git switch topic");
    for range in ["main", "main..", "main..topic", "main...topic"] {
        assert_eq!(project.json(&["review", range]), before, "{range}");
    }
}

#[test]
fn review_shows_the_net_change_of_every_kind_of_file() {
    let project = Project::plain();
    project.shell("seq 101 120 >long; seq 201 205 >moved; echo x >gone; echo y >tool");
    let base = project.commit_all("Files");
    project.write("early", "Before recording.\n");
    project.commit_all("Unrecorded");
    project.ok(&["enable"]);
    let mut agent = project.agent();
    agent.prompt("Rearrange").unwrap();
    agent.shell("mv moved there; echo 206 >>there; printf 'a\\0b' >image; chmod +x tool").unwrap();
    agent.write("odd \"name\"\n", "A draft.\nKept.\n").unwrap();
    agent.finish("Done.").unwrap();
    project.commit_all("Rearrange");
    agent.prompt("Delete what is not needed").unwrap();
    agent.shell("rm gone; sed '2d; s/^119/  119/' long >~/new; cp ~/new long").unwrap();
    agent.finish("Done.").unwrap();
    project.write("odd \"name\"\n", "Final.\nKept.\n");
    project.git(&["add", "--all"]);
    project.git(&["update-index", "--add", "--cacheinfo", &format!("160000,{base},sub")]);
    project.git(&["commit", "--message", "Tidy"]);
    assert_snapshot!(project.screen(&["review", &base]), @r#"
    3 commits, 1 session, 8 files
    5 lines added: 3 agent (60%), 1 human (20%), 1 unknown (20%)

    ####### Unrecorded  no record
    ####### Rearrange  100% agent
    ####### Tidy  100% human
            also asked: Delete what is not needed

    Prompt 1  Claude Code, session ########, 3 lines

    > Rearrange

      • Ran mv moved there; echo 206 >>there; printf 'a\0b' >image; chmod +x tool

      Read it all: backtrail transcript ############ --part

    early  new, +1 -0
    @@ -0,0 +1,1 @@
      unknown (no record)
          ? │+Before recording.

    gone  deleted, +0 -1
      Adds no lines. The file was changed in #######.

    image  new, binary
      [1] Rearrange

    long  +1 -2
    @@ -1,5 +1,4 @@
      Adds no lines. The file was changed in #######.
            │ 101
            │-102
            │ 103
            │ 104
            │ 105
    @@ -16,5 +15,5 @@
      Adds only whitespace. The file was changed in #######.
            │ 116
            │ 117
            │ 118
            │-119
            │+  119
            │ 120

    odd "name"\n  new, +2 -0
    @@ -0,0 +1,2 @@
      [1] Rearrange
      human │+Final.
        [1] │+Kept.

    sub  submodule
      Adds no lines. The file was changed in #######.

    moved → there  renamed, +1 -0
    @@ -3,3 +3,4 @@
      [1] Rearrange
            │ 203
            │ 204
            │ 205
        [1] │+206

    tool  mode 100644 to 100755
      Adds no lines. The file was changed in #######.

    Not explained by any session
      human: 1 line
        odd "name"\n  line 1
      unknown (no record): 1 line
        early  line 1
    "#);
}

#[test]
fn recorded_text_stays_inert() {
    let (project, token) = (Project::enabled(), fake_token());
    let (mut agent, path) = (project.agent(), "`<b>@a.md");
    let prompt = format!("\x1b[2JAsk @octocat\n```\n<img src=x> ![a](b) {token}");
    agent.prompt(&prompt).unwrap();
    agent.shell("echo '</details>' `true`\ntrue").unwrap();
    agent.write(path, "````\n\x07[link](x)\n").unwrap();
    agent.finish("\u{202e}Done.").unwrap();
    project.commit_all("Fix #1 for @all <hr>");
    assert_snapshot!(project.screen(&["review", "HEAD~", "--format", "md"]), @r"
    ## How this change was made

    1 commit, 1 session, 1 file.
    **2 lines added: 2 agent (100%)**

    - ####### `Fix #1 for @all <hr>` · 100% agent

    ### Prompts

    **Prompt 1** · Claude Code, session `########`, 2 lines

    ````text
    \u{1b}[2JAsk @octocat
    ```
    <img src=x> ![a](b) REDACTED
    ````

    <details><summary>Ran 1 command</summary>

    1. `` echo '</details>' `true` ↵ true ``

    </details>

    Read it all: `backtrail transcript ############ --part`

    ### Changes

    #### `` `<b>@a.md `` (new, +2 -0)

    - **Prompt 1**, lines 1-2: ```` \u{1b}[2JAsk @octocat ``` <img src=x> ![a](b) REDACTED ````

    `````diff
    @@ -0,0 +1,2 @@
    +````
    +\u{7}[link](x)
    `````
    ");
    assert_snapshot!(project.screen(&["why", &format!("{path}:2")]), @r"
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
    let text = project.ok(&["review", "HEAD~"]) + &project.ok(&["blame", path]);
    assert!(!text.contains(['\x1b', '\x07']) && !text.contains(&token), "{text}");
}
