//! `log`, `show`, `checkpoints`, `transcript` and `sessions`, as people read them.

use backtrail_player::Player;
use backtrail_testkit::{Sandbox, run};
use insta::assert_snapshot;
use serde_json::json;

use crate::harness::{BACKTRAIL, Project, strings, write_in_a_turn};

/// Two linked commits, of which the second took two turns.
fn history() -> (Project, Player) {
    let project = Project::enabled();
    let mut agent = project.agent();
    write_in_a_turn(&mut agent, "notes", "An earlier commit.\n");
    project.commit_all("Add notes");
    agent.prompt("Add a greeting.\nKeep it short.").unwrap();
    agent.say("I will look around first.").unwrap();
    agent.read("README").unwrap();
    agent.read("notes").unwrap();
    agent.write("greet.sh", "echo Helo\n").unwrap();
    agent.shell("seq 8; sh greet.sh | grep Hello").unwrap();
    agent.finish("The greeting is in greet.sh, but its check fails.").unwrap();
    agent.prompt("Fix the spelling").unwrap();
    agent.subagent("Correct greet.sh", |sub| sub.write("greet.sh", "echo Hello\n")).unwrap();
    agent.finish("Fixed.").unwrap();
    project.commit_all("Greet the user");
    (project, agent)
}

#[test]
fn a_commit_reads_as_a_story() {
    let (project, _) = history();
    assert_snapshot!(project.screen(&["show"]), @r"
    ####### Greet the user
    Test User, 2026-01-02, on main

      greet.sh  +1 -0

    1 line added: 1 agent (100%).

    Claude Code (scripted-model), 2 prompts, 1.2k tokens

    > Add a greeting.
    > Keep it short.

      • Read README, notes
      • Edited greet.sh
      • Ran seq 8; sh greet.sh | grep Hello (failed)

      The greeting is in greet.sh, but its check fails.

    > Fix the spelling

      • Delegated: Correct greet.sh

      Fixed.

    Session ########. Read it all: backtrail transcript ############
    ");
    assert_snapshot!(project.screen(&["show", "HEAD~2"]), @"
    ####### Start
    Test User, 2026-01-02

      README  +1 -0

    No conversation is linked to this commit.
    ");
    assert_snapshot!(project.screen(&["log"]), @r"
    ####### Greet the user  2026-01-02  100% agent
            > Add a greeting. Keep it short.
            > Fix the spelling
            Claude Code (scripted-model), 2 prompts, 1.2k tokens
    ####### Add notes  2026-01-02  100% agent
            > Write notes
            Claude Code (scripted-model), 1 prompt, 240 tokens
    ####### Start  2026-01-02
    ");
    assert_snapshot!(project.screen(&["checkpoints"]), @"
    ############  just now        Claude Code ########  greet.sh
    ############  just now        Claude Code ########  notes
    ");
    assert_snapshot!(project.screen(&["sessions"]), @"########  just now        Claude Code    1.4k tokens  Write notes");
}

#[test]
fn a_transcript_can_be_read_whole_or_in_part() {
    let (project, agent) = history();
    let screen = project.screen(&["transcript", "HEAD", "--part"]);
    assert_snapshot!(screen.split_once('\n').unwrap().1, @"

    > Add a greeting.
    > Keep it short.

      I will look around first.

      • Read README
        | A project.
      • Read notes
        | An earlier commit.
      • Write greet.sh
        content:
          echo Helo
      • Bash seq 8; sh greet.sh | grep Hello (failed)
        | 1
        | 2
        | 3
        | 4
        | 5
        | 6
        | … 2 more lines

      The greeting is in greet.sh, but its check fails.

    > Fix the spelling

      • Agent Correct greet.sh
        | The task is done.

      Fixed.
    ");
    let whole = project.json(&["transcript", "HEAD"]);
    assert_eq!(
        (&whole["agent"], &whole["session_id"]),
        (&json!("claude-code"), &json!(agent.session_id()))
    );
    assert_eq!(strings(&whole["messages"], "role")[..3], ["user", "assistant", "assistant"]);
    assert_eq!(whole["messages"][1]["tool_calls"][0]["name"], "Write");

    let file = project.json(&["transcript", &agent.transcript_path().to_string_lossy()]);
    assert_eq!(strings(&file["messages"], "text"), strings(&whole["messages"], "text"));
    assert_snapshot!(project.screen(&["transcript", "HEAD", "--slot", "3"]), @"
    --- stderr ---
    Error: Checkpoint ############ has no slot 3.
    Hint: Its only slot is 0.
    [exit 1]
    ");
    assert_snapshot!(project.screen(&["transcript", "README"]), @"
    --- stderr ---
    Error: Cannot read the transcript: it is in no format that Backtrail knows.
    Hint: It reads the transcripts that its agents write, in UTF-8. `backtrail transcript --raw` prints any other.
    [exit 1]
    ");
}

#[test]
fn any_id_or_its_start_is_a_ref() {
    let (project, agent) = history();
    let checkpoint = project.trailers().remove(0);
    let step = project.json(&["steps"])[0]["id"].as_str().unwrap().to_owned();
    assert!(
        project.ok(&["show", &checkpoint[..8]]).starts_with(&format!("checkpoint {checkpoint}"))
    );
    assert!(project.ok(&["show", &step[..8]]).contains("after \"Fix the spelling\""));
    assert!(project.ok(&["transcript", &step[..8]]).contains("> Write notes"));
    assert_eq!(
        project.json(&["show", &agent.session_id()[..8]])["checkpoints"].as_array().unwrap().len(),
        2
    );
    assert_snapshot!(project.screen(&["show", "nothing"]), @"
    --- stderr ---
    Error: `nothing` is no commit, checkpoint, session or step.
    Hint: See `backtrail log`, `backtrail sessions` and `backtrail steps`.
    [exit 1]
    ");

    // Without the corpus, a session is still found in its checkpoints.
    project.shell("rm -r ../.backtrail.noindex ../.claude");
    assert!(project.ok(&["transcript", agent.session_id()]).contains("> Fix the spelling"));
}

#[test]
fn a_checkpoint_that_is_not_here_is_told_from_no_link() {
    let (project, _) = history();
    project.git(&["clone", "--quiet", ".", "../clone"]);
    let clone = Project(project.sandbox().open_repo("home/clone"));
    assert_snapshot!(clone.screen(&["log", "HEAD~1"]), @"
    ####### Add notes  2026-01-02
            checkpoint ############ is not in this clone yet; run `backtrail fetch`
    ####### Start  2026-01-02
    ");
    assert_snapshot!(clone.screen(&["show"]), @"
    ####### Greet the user
    Test User, 2026-01-02

      greet.sh  +1 -0
    --- stderr ---
    Error: Checkpoint ############ is not in this clone yet.
    Hint: Run `backtrail fetch`, with the remote or URL if your team shares checkpoints elsewhere.
    [exit 1]
    ");
    let log = clone.json(&["log", "HEAD~1..HEAD"]);
    assert_eq!(
        log,
        json!([{
            "commit": clone.git(&["rev-parse", "HEAD"]),
            "subject": "Greet the user",
            "checkpoints": clone.trailers(),
            "missing": clone.trailers(),
            "not_fetched": clone.trailers(),
            "lines": null,
            "agent_percentage": null,
        }])
    );
}

#[test]
fn recorded_text_cannot_drive_the_terminal() {
    let project = Project::enabled();
    let hostile = "\u{1b}]0;title\u{7}\u{9b}2J\u{202e}\r";
    let mut agent = project.agent();
    agent.prompt(&format!("Prompt {hostile}")).unwrap();
    agent.write(&format!("name{hostile}"), hostile).unwrap();
    agent.shell(&format!("echo '{hostile}'")).unwrap();
    agent.finish(hostile).unwrap();
    project.commit_all(&format!("Subject {hostile}."));

    for command in [
        "show",
        "log",
        "steps",
        "sessions",
        "checkpoints",
        "transcript --all",
        "undo --dry-run",
        "show --json",
    ] {
        let output = project.run(&command.split(' ').collect::<Vec<_>>()).success().to_string();
        assert!(output.contains("]0;title"), "{command}: {output}");
        assert!(!output.contains(['\u{1b}', '\u{7}', '\u{9b}', '\u{202e}', '\r']), "{command}");
    }
}

#[test]
fn empty_lists_and_places_without_a_repository_are_handled() {
    let project = Project(Sandbox::new().init_repo("home/project"));
    for command in ["log", "steps", "checkpoints", "sessions"] {
        assert_eq!(project.json(&[command]), json!([]), "{command}");
    }
    assert_snapshot!(project.screen(&["-C", "..", "log"]), @"
    --- stderr ---
    Error: $SANDBOX/home is not in the work tree of a git repository.
    Hint: Go to a repository, or name one with `-C DIR`.
    [exit 1]
    ");
    assert_eq!(project.run(&["log", "--nonsense"]).code, Some(2));
}

#[test]
fn the_demo_runs_the_main_job_and_touches_nothing_else() {
    let sandbox = Sandbox::new();
    let output = run(sandbox.command(sandbox.root(), BACKTRAIL).args(["demo", "stage"])).success();
    for expected in [
        "restore notes.md",
        "> Give 10% off",
        "PAYMENT_KEY=REDACTED",
        "human",
        "→ +[ \"$1\" -lt 10 ]",
    ] {
        assert!(output.stdout.contains(expected), "{output}");
    }
    assert!(sandbox.path("stage/shop/notes.md").exists());
    assert_eq!(
        backtrail_fs::list_dir(&sandbox.home()).unwrap(),
        [sandbox.home().join(".gitconfig")]
    );
    assert_eq!(
        run(sandbox.command(sandbox.root(), BACKTRAIL).args(["demo", "stage"])).code,
        Some(1)
    );
}

#[test]
fn json_gives_a_step_whole_and_an_agent_by_its_id() {
    let (project, _) = history();
    let step = &project.json(&["steps"])[0];
    assert_eq!(project.json(&["show", step["id"].as_str().unwrap()])["step"], *step);
    assert!(project.json(&["show"]).get("step").is_none());
    assert_eq!(project.json(&["checkpoints"])[0]["sessions"][0]["agent"], "claude-code");
}

#[test]
fn transcript_refuses_a_flag_that_does_not_fit_what_is_named() {
    let (project, agent) = history();
    let (session, file) = (agent.session_id(), agent.transcript_path().to_str().unwrap());
    let checkpoint = project.trailers().remove(0);
    for (name, flag, code, words) in [
        ("HEAD", "--turn=1", 2, "`--turn` needs a session's id"),
        (checkpoint.as_str(), "--turn=1", 2, "`--turn` needs a session's id"),
        (file, "--turn=1", 2, "`--turn` needs a session's id"),
        ("nobody", "--turn=1", 1, "There is no session `nobody`"),
        (session, "--turn=0", 1, "has no turn 0"),
        (session, "--part", 2, "Leave out `--part`"),
        (session, "--slot=4", 2, "A session has no slots"),
        (file, "--slot=2", 2, "A file has no slots"),
    ] {
        let output = project.run(&["transcript", name, flag]);
        assert!(output.code == Some(code) && output.stderr.contains(words), "{flag}: {output}");
    }
}
