//! Each kind of file that Backtrail keeps is cut short, and recording goes on.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use super::{sample_size, stories};
use crate::frozen_sample::{HOME, Sample, clone_in};
use crate::frozen_writer::kind_of;
use crate::harness::{Project, strings, write_in_a_turn};

fn go_on(project: &Project, damaged: &Path) {
    let work = |file: &str| {
        let mut agent = project.agent();
        write_in_a_turn(&mut agent, file, &format!("The text of {file}.\n"));
        project.git(&["add", file]);
        project.git(&["commit", "-qm", file]);
        agent.exit().unwrap();
        agent.session_id().to_owned()
    };
    let first = work("today");
    for command in ["status", "log", "search tea", "stats", "steps", "gc", "doctor --fix"] {
        let output = project.run(&Vec::from_iter(command.split(' ')));
        assert!(matches!(output.code, Some(0 | 1)), "{command}: {output}");
    }
    // It cannot guess settings, or what must stay private. So it asks for that file to be seen to.
    let advice = project.run(&["doctor"]).stdout;
    if advice.contains("Correct that file") || advice.contains("delete it to go on without it") {
        assert!(advice.contains(damaged.to_str().unwrap()), "{advice}");
        fs::remove_file(damaged).unwrap();
        project.ok(&["enable"]);
    }
    let second = work("tomorrow");
    let stored = strings(&project.json(&["sessions"]), "session_id");
    assert!(stored.contains(&first) && stored.contains(&second), "{}", project.run(&["doctor"]));
    assert_eq!(project.linked("HEAD"), [second]);
    for file in ["tomorrow", "prices"] {
        assert_eq!(project.json(&["blame", file])[0]["author"], "agent", "{file}");
    }
    project.ok(&["undo", "--yes", "--force"]);
    assert!(!project.path("tomorrow").exists());
    stories::assert_sound(project);
}

#[test]
#[ignore = "it is slow"]
fn a_file_that_is_cut_short_stops_nothing_for_good() {
    let files = Sample::v1().files();
    let is_ours =
        |path: &str| path.starts_with("home/project/.git/backtrail/") || path.starts_with(HOME);
    let ours = files.files().filter(|(path, content)| is_ours(path) && content.len() > 1);
    let kinds: BTreeMap<_, _> =
        ours.filter_map(|(path, content)| Some((kind_of(path, content)?, path))).collect();
    let chosen =
        fastrand::Rng::with_seed(1).choose_multiple(kinds.into_values(), 4 * sample_size());
    super::try_each(4, chosen, |path| {
        let sandbox = Sample::v1().thaw();
        let place = sandbox.path(Sample::moved(path, &sandbox));
        let content = fs::read(&place).unwrap();
        fs::write(&place, &content[..content.len() / 2]).unwrap();
        go_on(&clone_in(&sandbox, "project"), &place);
    });
}
