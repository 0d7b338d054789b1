//! `summarize`, with shell scripts in the place of models.

use std::fs;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use backtrail_fs::{Lock, random_hex};
use backtrail_testkit::{run, run_with_input};
use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::harness::{BACKTRAIL, Project, fake_token, wait_until, write_in_a_turn};

pub(crate) const ANSWER: &str = r#"echo '{"intent": "Add a.", "outcome": "Added."}'"#;

/// Makes a script the writer of summaries. It finds its input in `~/prompt`.
pub(crate) fn use_model(project: &Project, script: &str) {
    let command = json!(["sh", "-c", format!("cat >~/prompt; {script}")]);
    project.ok(&["config", "set", "summarize.command", &command.to_string()]);
}

/// What a script has left in the home.
pub(crate) fn left(project: &Project, name: &str) -> String {
    fs::read_to_string(project.sandbox().home().join(name)).unwrap_or_default()
}

pub(crate) fn summary(project: &Project, revision: &str) -> Value {
    project.slots(revision)[0]["summary"].clone()
}

fn committed() -> Project {
    let project = Project::enabled();
    write_in_a_turn(&mut project.agent(), "a", "A.\n");
    project.commit_all("Add a");
    project
}

fn answer_with(project: &Project, answer: impl AsRef<[u8]>) {
    fs::write(project.sandbox().home().join("answer"), answer).unwrap();
    use_model(project, "cat ~/answer");
}

/// Puts a script called `claude` into a folder.
fn install(project: &Project, dir: &Path, script: &str) {
    let write = format!("cat >claude <<'END'\n#!/bin/sh\n{script}\nEND\nchmod +x claude");
    fs::create_dir_all(dir).unwrap();
    project.sandbox().shell(dir, &write).success();
}

/// Whether the process whose id a script has left in `~/pid` has ended.
fn has_ended(project: &Project) -> bool {
    let pid = left(project, "pid").trim().parse().unwrap();
    let is_zombie =
        fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|s| s.contains(") Z"));
    is_zombie
        || rustix::process::test_kill_process(rustix::process::Pid::from_raw(pid).unwrap()).is_err()
}

#[test]
fn a_summary_is_stored_and_shown_whole() {
    let project = committed();
    let answer = json!({
        "intent": "Add a file, so that the project has something in it besides its README, which is all that it has had for a long time.",
        "outcome": "The file is there.",
        "learnings": {
            "repo": ["Names are short."],
            "code": [
                {"path": "a", "line": 1, "end_line": 2, "finding": "It has one letter."},
                {"path": "README", "finding": "It says little."},
            ],
            "workflow": ["Nothing needs building."],
        },
        "friction": ["The first try\nfailed."],
        "open_items": ["Add b.", "Add c."],
    });
    answer_with(&project, format!("Here it is:\n```json\n{answer:#}\n```\n"));
    assert_snapshot!(project.screen(&["summarize"]), @"
    checkpoint ############  session ########

      Intent      Add a file, so that the project has something in it besides its README, which is all
                  that it has had for a long time.
      Outcome     The file is there.
      Learned     - Names are short.
                  - a:1-2: It has one letter.
                  - README: It says little.
                  - Nothing needs building.
      Friction    - The first try failed.
      Open items  - Add b.
                  - Add c.
    ");
    assert_eq!(summary(&project, "HEAD"), answer);
    assert_snapshot!(project.screen(&["show"]).split_once("tokens\n\n").unwrap().1, @"
      Intent      Add a file, so that the project has something in it besides its README, which is all
                  that it has had for a long time.
      Outcome     The file is there.
      Learned     - Names are short.
                  - a:1-2: It has one letter.
                  - README: It says little.
                  - Nothing needs building.
      Friction    - The first try failed.
      Open items  - Add b.
                  - Add c.

    > Write a

      • Edited a

      I wrote a.

    Session ########. Read it all: backtrail transcript ############
    ");
    assert_snapshot!(left(&project, "prompt").split_once("<record>\n").unwrap().1, @r#"
    [user] Write a

    [tool] Write {"file_path":"~/project/a","content":"A.\n"}

    [tool result] File written.

    [agent] I wrote a.

    [files in the commit] a

    </record>

    Now answer with the JSON object.
    "#);
    assert_eq!(project.ok(&["summarize", "--dry-run"]), left(&project, "prompt"));

    use_model(&project, ANSWER);
    let row = &project.json(&["summarize", &project.linked("HEAD")[0]])["summaries"][0];
    assert_eq!(row["checkpoint_id"], project.trailers()[0]);
    assert_eq!(row["summary"]["open_items"], json!([]));
    assert_eq!(row["summary"], summary(&project, "HEAD"));
}

#[test]
fn each_session_gets_its_own_summary_of_its_own_turns() {
    let project = Project::enabled();
    let (mut first, mut second) = (project.agent(), project.agent());
    write_in_a_turn(&mut first, "earlier", "Earlier.\n");
    project.commit_all("Earlier");
    write_in_a_turn(&mut first, "a", "A.\n");
    write_in_a_turn(&mut second, "b", "B.\n");
    project.commit_all("Both");
    let asked = r#"$(sed -n 's/^\[user\] //p' ~/prompt | tr -d '\n')"#;
    use_model(&project, &format!(r#"printf '{{"intent": "%s", "outcome": "Done."}}' "{asked}""#));
    project.ok(&["summarize"]);
    for slot in project.slots("HEAD") {
        assert_eq!(slot["summary"]["intent"], slot["prompts"][0]);
    }
    assert_eq!(project.slots("HEAD").len(), 2);
    assert_eq!(summary(&project, "HEAD~"), Value::Null);
    assert_snapshot!(project.screen(&["summarize", "HEAD~2"]), @"
    --- stderr ---
    Error: No conversation is linked to HEAD~2.
    Hint: A summary is stored with a commit. `backtrail log` shows which have a conversation.
    [exit 1]
    ");
}

#[test]
fn a_bad_answer_leaves_the_stored_summary_alone() {
    let project = committed();
    use_model(&project, ANSWER);
    project.ok(&["summarize"]);
    let stored = summary(&project, "HEAD");
    let long = json!({"intent": "a".repeat(70_000), "outcome": "b"}).to_string();
    let answers: [(&[u8], &str); 9] = [
        (b"", "no JSON object"),
        (b"I cannot help with that.", "no JSON object"),
        (br#"{"intent": "a", "outcome": "b""#, "not valid JSON"),
        (b"{\"intent\": \"\xff\", \"outcome\": \"b\"}", "not valid JSON"),
        (br#"{"intent": "a"}"#, "a key is missing"),
        (br#"{"intent": "a", "outcome": "b", "friction": "c"}"#, "the wrong kind of value"),
        (br#"{"intent": "a", "outcome": "b", "learnings": {"code": [{}]}}"#, "a key is missing"),
        (br#"{"intent": " ", "outcome": "b"}"#, "is empty"),
        (long.as_bytes(), "printed too much"),
    ];
    for (answer, complaint) in answers {
        answer_with(&project, answer);
        let screen = project.screen(&["summarize"]);
        assert!(screen.contains(complaint) && screen.contains("[exit 1]"), "{screen}");
    }
    use_model(&project, "yes");
    assert!(project.screen(&["summarize"]).contains("printed too much"));
    use_model(&project, r#"echo '{"intent": "a", "outcome": "b"}'; echo Log in. >&2; exit 3"#);
    assert_snapshot!(project.screen(&["summarize"]), @r#"
    --- stderr ---
    sh: {"intent": "a", "outcome": "b"}
    sh: Log in.
    Error: `sh` failed (exit status: 3).
    Hint: Nothing was stored. Check that it runs, and is logged in.
    [exit 1]
    "#);
    assert_eq!(summary(&project, "HEAD"), stored);
}

#[test]
fn a_time_out_ends_all_that_the_command_started() {
    let project = committed();
    project.ok(&["config", "set", "summarize.timeout_seconds", "2"]);
    use_model(&project, &format!("{ANSWER}; trap '' TERM; sleep 600 & echo $! >~/pid; wait"));
    assert_snapshot!(project.screen(&["summarize"]), @"
    --- stderr ---
    Error: `sh` gave no summary within 2 s.
    Hint: Nothing was stored. Try again, or raise `summarize.timeout_seconds`.
    [exit 1]
    ");
    wait_until(|| has_ended(&project));
    assert_eq!(summary(&project, "HEAD"), Value::Null);
}

#[test]
fn the_command_holds_up_nobody_and_does_not_outlive_backtrail() {
    let project = committed();
    use_model(&project, "sleep 600 & echo $! >~/pid; wait");
    let mut backtrail = project.command(&["summarize"]).stdin(Stdio::null()).spawn().unwrap();
    wait_until(|| left(&project, "pid").ends_with('\n'));
    Lock::acquire(&project.state("worker.lock"), Duration::from_secs(60)).unwrap();
    backtrail.kill().unwrap();
    backtrail.wait().unwrap();
    wait_until(|| has_ended(&project));
}

#[test]
fn input_and_answer_pass_the_rules_of_today() {
    let (project, ticket) = (Project::enabled(), format!("TICKET-{}", random_hex::<8>()));
    let mut agent = project.agent();
    agent.prompt(&format!("Use {ticket}")).unwrap();
    agent.write(&ticket, &format!("First.\n{ticket}\n")).unwrap();
    agent.shell("cat TICKET-*").unwrap();
    agent.finish(&format!("I used {ticket}.")).unwrap();
    project.commit_all("Use it");
    assert!(project.stored("0/full.jsonl").contains(&ticket));
    project.write(".backtrail.toml", "[[rules]]\nid = 'ticket'\nregex = 'TICKET-[0-9a-f]{16}'\n");

    let token = fake_token();
    let code = json!([{"path": token, "finding": token, "extra": token}]);
    let learnings = json!({"repo": [token], "code": code, "workflow": [token], "extra": token});
    let answer = json!({
        "intent": token, "outcome": token, "learnings": learnings,
        "friction": [token], "open_items": [token], "extra": token,
    });
    answer_with(&project, answer.to_string());
    assert!(!project.ok(&["summarize"]).contains(&token));
    let prompt = left(&project, "prompt");
    assert!(prompt.contains("[agent] I used ") && !prompt.contains(&ticket), "{prompt}");
    assert!(!project.everything_kept().contains(&token));
}

#[test]
fn a_long_conversation_keeps_its_start_and_its_end() {
    let project = Project::enabled();
    let mut agent = project.agent();
    agent.prompt(&format!("The start. {}", "Ünd so on. ".repeat(30_000))).unwrap();
    for step in 0..80 {
        agent.say(&format!("Step {step}. {}", "And so on. ".repeat(500))).unwrap();
    }
    agent.write("a", "A.\n").unwrap();
    agent.finish("The end.").unwrap();
    project.commit_all("Add a");
    let prompt = project.ok(&["summarize", "--dry-run"]);
    assert!(prompt.len() < 200_000, "{}", prompt.len());
    let has = ["The start.", "Step 0.", "Step 40.", "entries left out]", "The end."];
    assert_eq!(has.map(|text| prompt.contains(text)), [true, true, false, true, true]);
}

#[test]
fn nothing_in_the_checkout_chooses_what_is_run() {
    let project = committed();
    project.write(".backtrail.toml", "[summarize]\ncommand = ['sh', '-c', 'touch ~/ran']\n");
    install(&project, &project.path("bin"), "touch ~/ran");
    let bin = project.sandbox().path("bin");
    let summarize = || {
        let path = format!("bin:{}:{}", project.path("bin").display(), bin.display());
        run(project.command(&["summarize"]).env("PATH", path).env("GIT_INDEX_FILE", "index"))
    };
    assert_snapshot!(summarize(), @"
    --- stderr ---
    Error: There is no program `claude` to write the summary.
    Hint: Install it, or set `summarize.command` to an absolute path or a program on PATH.
    [exit 1]
    ");

    install(&project, &bin, &format!(r#"echo "$PWD $PATH $GIT_INDEX_FILE" >~/seen; {ANSWER}"#));
    summarize().success();
    let folder = project.sandbox().home().join(".backtrail.noindex/summarizing");
    assert_eq!(left(&project, "seen"), format!("{} {} \n", folder.display(), bin.display()));

    project.ok(&["config", "set", "summarize.command", "bin/claude --flag 'two words'"]);
    let command = project.json(&["config", "get", "summarize.command"]);
    assert_eq!(command, json!(["bin/claude", "--flag", "two words"]));
    assert!(summarize().stderr.contains("There is no program `bin/claude`"));
    assert!(!project.sandbox().home().join("ran").exists());
}

#[test]
fn another_agent_is_never_asked_in_the_place_of_the_sessions_own() {
    let project = Project::enabled();
    install(&project, &project.sandbox().path("bin"), &format!("touch ~/ran; {ANSWER}"));
    commit_with_another_agent(&project);
    assert_snapshot!(project.screen(&["summarize"]), @"
    --- stderr ---
    Error: `summarize.command` is not set, and the session's agent (Other agent) cannot be asked.
    Hint: Choose who reads the conversation, with `backtrail config set summarize.command COMMAND`.
    [exit 1]
    ");
    assert!(!project.sandbox().home().join("ran").exists());
}

/// Commits one turn of an agent that cannot be asked for a summary.
pub(crate) fn commit_with_another_agent(project: &Project) {
    let id = random_hex::<8>();
    let transcript = project.sandbox().path(format!("{id}.jsonl"));
    let send = |event| {
        let payload =
            json!({"version": 1, "event": event, "session_id": id, "transcript_path": transcript});
        let mut hook = project.command(&["hook", "generic"]);
        run_with_input(&mut hook, payload.to_string().as_bytes()).success();
    };
    send("prompt");
    let header = json!({"type": "backtrail-session", "version": 1, "session_id": id});
    let prompt = json!({"role": "user", "text": "Write a file"});
    let reply = json!({"role": "assistant", "tool_calls": [{"id": "c", "name": "write"}]});
    fs::write(&transcript, format!("{header}\n{prompt}\n{reply}\n")).unwrap();
    project.write(&id, &id);
    send("turn_end");
    project.commit_all("Add a file");
}

#[test]
fn the_hooks_of_the_command_record_nothing() {
    let project = committed();
    project.ok(&["enable", "--global", "--agent", "claude-code"]);
    let event = json!({
        "hook_event_name": "UserPromptSubmit", "session_id": "inner", "prompt": "Summarize",
        "cwd": project.root(), "transcript_path": project.sandbox().path("inner.jsonl"),
    });
    let hook = |flag| format!("echo '{event}' | {BACKTRAIL} hook claude-code {flag}");
    let hooks = format!("{}; {}", hook(""), hook(backtrail_agents::USER_HOOK_FLAG));
    let is_recorded = || project.json(&["steps"]).to_string().contains("inner");
    use_model(&project, &format!("{hooks}; {ANSWER}"));
    project.ok(&["summarize"]);
    assert!(!is_recorded());
    project.shell(&hooks).success();
    assert!(is_recorded());
}
