//! `review`.

use insta::assert_snapshot;
use serde_json::json;

use crate::harness::Project;
use crate::shop::{HOSTILE_NAME, fetch_checkpoints, hostile, screens, shop, teammate};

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
fn a_teammate_needs_only_the_checkpoint() {
    let project = shop();
    project.commit_all("Fix the cart");
    let teammate = teammate(&project);
    let review = teammate.json(&["review", "origin/main"]);
    assert_eq!(review["lines"], json!({"agent": 0, "human": 0, "unknown": 4}));
    assert_eq!(review["files"][0]["authors"][0]["reason"], "missing-checkpoint");
    assert!(review["files"][0]["authors"][0].get("turn_index").is_some());

    fetch_checkpoints(&teammate);
    assert_eq!(teammate.json(&["review", "origin/main"]), project.json(&["review", "main"]));
}

#[test]
fn bad_arguments_are_named() {
    let project = shop();
    let cases = ["review main..nowhere", "review main..topic..main", "review main"];
    assert_snapshot!(screens(&project, &cases), @r"
    $ review main..nowhere
    Error: Git knows no revisions `nowhere`.
    Hint: Name commits or ranges, such as `main..HEAD`. Paths are not taken.
    [exit 1]
    $ review main..topic..main
    Error: Git knows no revisions `main..topic..main`.
    Hint: Name commits or ranges, such as `main..HEAD`. Paths are not taken.
    [exit 1]
    $ review main
    There is nothing to review: HEAD has no commits that `main` lacks.
    Hint: Name the branch that the work is to be merged into, as in `main..topic`.
    ");
    assert_eq!(project.json(&["review", "main"])["files"], json!([]));
    assert!(
        project.screen(&["review", "..main"]).contains("`main` has no commits that HEAD lacks")
    );
}

#[test]
fn recorded_text_stays_inert() {
    let (project, token) = hostile();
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
    let text = project.ok(&["review", "HEAD~"]) + &project.ok(&["blame", HOSTILE_NAME]);
    assert!(!text.contains(['\x1b', '\x07']) && !text.contains(&token), "{text}");
}
