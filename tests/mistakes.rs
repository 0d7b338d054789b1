//! What the commands say when they are given the wrong thing, or have nothing to work on.

use backtrail_testkit::Sandbox;

use crate::harness::{Project, strings, write_in_a_turn};

#[track_caller]
fn assert_says(project: &Project, command: &str, code: i32, words: &str) {
    let output = project.run(&Vec::from_iter(command.split(' ')));
    assert!(output.code == Some(code) && output.stderr.contains(words), "{command}: {output}");
}

#[test]
fn a_wrong_path_or_number_is_named_in_plain_words() {
    let project = Project::plain();
    assert_says(&project, "redact .", 1, "The path . is a folder.");
    assert_says(&project, "redact nope", 1, "There is no file nope.");
    assert_says(&project, "-C nope status", 1, "There is no folder nope.");
    assert_says(&project, "search -n 0 word", 2, "give a number, at least 1");
}

#[test]
fn import_is_not_to_be_run_again_on_what_is_no_transcript() {
    let project = Project::plain();
    for (path, hint) in [("nope", "Paths are relative"), ("README", "an agent's transcript")] {
        let output = project.run(&["import", path]);
        assert!(output.stderr.contains(hint) && !output.stderr.contains("again"), "{output}");
    }
}

#[test]
fn a_repository_without_commits_is_called_that() {
    let project = Project(Sandbox::new().init_repo("home/project"));
    assert_says(&project, "log", 0, "There are no commits yet.");
    assert_says(&project, "show", 1, "There are no commits yet.");
}

#[test]
fn what_is_no_turn_leads_on_to_another_command() {
    let project = Project::enabled();
    project.ok(&["save"]);
    let save = strings(&project.json(&["steps"]), "id").remove(0);
    assert_says(&project, "diff", 1, "There are no turns");
    assert_says(&project, &format!("undo {save}"), 1, &format!("Step {save:.8} is not"));
    assert_says(&project, &format!("undo {save}"), 1, &format!("`backtrail rewind {save:.8}`"));

    let mut agent = project.agent();
    write_in_a_turn(&mut agent, "a", "A.\n");
    assert_says(&project, &format!("diff {:.8}", agent.session_id()), 1, "steps --session ID");
    project.ok(&["undo", "--yes"]);
    assert_says(&project, "diff", 1, "still in place");
}
