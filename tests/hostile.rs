//! Recorded text that would drive a terminal, and input past each limit.

use std::fs::File;

use backtrail_testkit::Output;

use crate::harness::{BACKTRAIL, Project, strings};

/// Clears the screen, sets the title, does the same with one byte, returns, and reverses the text.
const CONTROLS: &str = "\u{1b}[2J\u{1b}]0;title\u{7}\u{9b}2J\rmark\u{202e}";

#[test]
#[ignore = "needs `script`"]
fn no_command_passes_a_recorded_control_character_on() {
    let project = Project::enabled();
    let (file, mut agent) = (format!("file{CONTROLS}"), project.agent());
    project.git(&["switch", "-qc", "work\u{9b}2J\u{202e}"]);
    agent.prompt(&format!("Prompt {CONTROLS}")).unwrap();
    agent.write(&file, &format!("Line {CONTROLS}\n")).unwrap();
    agent.tool(&format!("Tool{CONTROLS}"), CONTROLS.into(), CONTROLS).unwrap();
    agent.subagent(CONTROLS, |agent| agent.shell(&format!("echo '{CONTROLS}'")).map(drop)).unwrap();
    agent.finish(&format!("Reply {CONTROLS}")).unwrap();
    project.git(&["add", "-A"]);
    project.git(&["commit", "-qm", CONTROLS, "--author", &format!("A{CONTROLS}z <a@example.com>")]);
    let step = project.json(&["save", CONTROLS])["id"].take();
    agent.prompt(&format!("Again {CONTROLS}")).unwrap();
    agent.write(&file, &format!("Other {CONTROLS}\n")).unwrap();
    agent.finish(CONTROLS).unwrap();
    project.ok(&["sessions", "mark", agent.session_id(), "investigation", "--topic", CONTROLS]);

    let (step, line) = (step.as_str().unwrap(), format!("{file}:1"));
    let commands: [&[&str]; 19] = [
        &["log"],
        &["show"],
        &["blame", &file],
        &["why", &line],
        &["review", "main"],
        &["search", "mark"],
        &["stats", "--by", "session"],
        &["stats", "--by", "author"],
        &["steps"],
        &["diff"],
        &["sessions"],
        &["transcript"],
        &["transcript", agent.session_id()],
        &["undo", "--dry-run"],
        &["rewind", step, "--dry-run"],
        &["summarize", "--dry-run"],
        &["export", "--format", "md"],
        &["show", CONTROLS],
        &["blame", CONTROLS],
    ];
    let is_active = |c: char| c.is_control() && !matches!(c, '\n' | '\t') || c == '\u{202e}';
    let mut faults = Vec::new();
    for args in commands {
        // Files and pipes get patches and exports as they are, so it needs a terminal.
        let words = shlex::try_join([BACKTRAIL].iter().chain(args).copied()).unwrap();
        let mut script = project.sandbox().command(project.root(), "script");
        script.args(["-qec", &format!("stty -opost; {words}"), "/dev/null"]);
        let text = backtrail_testkit::run(script.env("NO_COLOR", "1").env("PAGER", "cat")).stdout;
        if !text.contains("[2J") || text.contains(is_active) {
            faults.push(format!("{args:?}: {text:?}"));
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

/// Runs Backtrail with 512 MB of memory, on input that a script makes.
fn capped(project: &Project, input: &str, args: &str) -> Output {
    let script = format!("ulimit -d 512000; ({input}) 2>&- | '{BACKTRAIL}' {args}");
    project.sandbox().shell(project.root(), &script)
}

#[test]
fn endless_input_is_refused_within_a_cap_on_memory() {
    let project = Project::enabled();
    for (args, words) in [
        ("purge --value-stdin --yes", "16,384 bytes"),
        ("audit --value-stdin", "16,384 bytes"),
        ("schema diff --before /dev/stdin --after /dev/stdin", "limit of 64 MiB"),
    ] {
        let output = capped(&project, "cat /dev/zero", args);
        assert!(output.code == Some(1) && output.stderr.contains(words), "{args}: {output}");
    }
    capped(&project, "head -c 1G /dev/zero", "hook claude-code").success();
    let messages = strings(&project.json(&["status"])["problems"], "message");
    assert!(messages[0].contains("limit of 64 MiB"), "{messages:?}");
}

#[test]
fn lines_past_the_limits_are_named_and_the_rest_is_read_within_a_cap_on_memory() {
    let project = Project::plain();
    let mut agent = project.agent();
    agent.prompt("Before").unwrap();
    agent.finish("Early.").unwrap();
    let path = agent.transcript_path().to_owned();
    let file = File::options().append(true).open(&path).unwrap();
    file.set_len(file.metadata().unwrap().len() + (1 << 30)).unwrap();
    crate::harness::append(&path, format!("x\n{{\"a\":{}\n", "[".repeat(1_000_000)));
    agent.prompt("After").unwrap();
    agent.finish("Late.").unwrap();

    let read = capped(&project, "true", &format!("transcript '{}'", path.display())).success();
    assert!(read.stdout.contains("Early.") && read.stdout.contains("Late."), "{read}");
    let checked = capped(&project, "true", &format!("repair '{}' --check", path.display()));
    assert!(checked.stdout.contains("Line 3") && checked.stdout.contains("Line 4"), "{checked}");
    let redacted = capped(&project, "true", &format!("redact '{}' >/dev/null", path.display()));
    assert!(redacted.code == Some(1) && redacted.stderr.contains("128 MiB"), "{redacted}");
}
