//! The trailer, and commits that must still abort.

use backtrail_testkit::{Output, run};
use serde_json::json;

use crate::harness::{Project, write_in_a_turn};

fn staged_work() -> Project {
    let project = Project::enabled();
    write_in_a_turn(&mut project.agent(), "code", "The agent's work.\n");
    project.git(&["add", "code"]);
    project
}

/// Commits with an editor that puts `typed` at the top of the message.
fn commit_with_editor(project: &Project, typed: &str, flags: &[&str]) -> Output {
    project.write(
        "../editor",
        format!("printf '{typed}' | cat - \"$1\" >\"$1.new\"; mv \"$1.new\" \"$1\"\n"),
    );
    let mut git = project.sandbox().command(project.root(), "git");
    run(git.env("GIT_EDITOR", "sh ../editor").arg("commit").args(flags))
}

#[test]
fn an_edited_message_gets_its_trailer_after_the_editor() {
    let project = staged_work();
    commit_with_editor(&project, "Typed", &["--verbose", "--signoff"]).success();
    let [id] = &project.trailers()[..] else { panic!("one trailer is expected") };
    assert_eq!(
        project.git(&["log", "-1", "--format=%B"]),
        format!("Typed\n\nSigned-off-by: Test User <test@example.com>\nBacktrail-Checkpoint: {id}")
    );
    assert_eq!(project.json(&["checkpoints"])[0]["checkpoint_id"], *id);
}

#[test]
fn an_empty_message_or_an_untouched_template_still_aborts() {
    let project = staged_work();
    project.write("../template", "Fill this in\n");
    let head = project.git(&["rev-parse", "HEAD"]);
    assert_eq!(project.try_git(&["commit", "-m", ""]).code, Some(1));
    for flags in [&[][..], &["--signoff"], &["--verbose"], &["--template", "../template"]] {
        assert_eq!(commit_with_editor(&project, "", flags).code, Some(1), "{flags:?}");
    }
    assert_eq!(project.git(&["rev-parse", "HEAD"]), head);
    assert_eq!(project.json(&["checkpoints"]), json!([]));

    project.git(&["reset", "--quiet"]);
    project.git(&["commit", "--allow-empty", "-m", "Something else"]);
    assert!(project.trailers().is_empty() && project.linked("HEAD").is_empty());
}

#[test]
fn an_edited_message_with_no_verify_is_linked_from_the_checkpoint() {
    let project = staged_work();
    commit_with_editor(&project, "Typed", &["--no-verify"]).success();
    assert_eq!(project.linked("HEAD").len(), 1);
}

#[test]
fn a_commit_prints_nothing_of_ours() {
    let output = staged_work().try_git(&["commit", "--quiet", "-m", "Quiet"]).success();
    assert_eq!(output.to_string(), "");
}
