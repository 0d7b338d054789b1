use backtrail_githooks::{Manager, Obstacle};

use crate::fixture::{Fixture, ONE_COMMIT};
use crate::{assert_both_run, commit_msg_route, fixture};

fn project(hook: &str, script: &str) -> Fixture {
    let f = fixture();
    f.repo.write(format!(".husky/{hook}"), script);
    f.repo.commit_all("husky");
    f
}

#[test]
fn we_survive_regeneration_in_hooks_that_the_project_does_not_use() {
    let f = project("pre-commit", "echo ran >>\"$HOME/theirs\"\n");
    f.repo.shell("husky");
    let before = f.files();
    assert_eq!(commit_msg_route(&f.install()), (Some(Manager::Husky), false));
    f.repo.shell("husky");
    assert_eq!(f.obstacles(), []);
    assert_eq!(f.commit(), ONE_COMMIT);
    assert_eq!(f.take("theirs"), "ran\n");
    assert_eq!(f.status(), "");
    f.assert_uninstall_restores(&before);
}

#[test]
fn beside_a_tracked_script_we_run_until_regeneration_and_are_then_mended() {
    let f = project("commit-msg", "lint \"$1\"\n");
    f.repo.shell("husky");
    let before = f.files();
    assert_eq!(commit_msg_route(&f.install()), (Some(Manager::Husky), true));
    assert_both_run(&f);

    f.repo.shell("husky");
    let by = Some(Manager::Husky);
    let path = f.repo.path(".husky/_/commit-msg");
    assert_eq!(f.obstacles(), [("commit-msg", Obstacle::Evicted { path, by })]);
    f.install();
    assert_both_run(&f);
    f.assert_uninstall_restores(&before);
}

#[test]
fn husky_may_come_second() {
    let f = project("commit-msg", "lint \"$1\"\n");
    f.install();
    f.repo.shell("husky");
    assert_eq!(f.obstacles().iter().filter(|(_, it)| it.install_mends()).count(), 5);
    f.install();
    assert_both_run(&f);
    assert_eq!(f.uninstall(), []);
    assert!(!f.repo.path(".git/hooks/commit-msg").exists());
    assert_eq!(f.commit(), [""; 0]);
}

#[test]
fn a_new_work_tree_works_before_and_after_husky_has_run_there() {
    let f = project("pre-commit", "true\n");
    f.repo.shell("husky");
    f.install();
    let linked = f.linked();
    assert_eq!(linked.obstacles().len(), 5);
    linked.install();
    assert_eq!(linked.commit(), ONE_COMMIT);
    assert_eq!(linked.status(), "");
    linked.repo.shell("husky");
    assert_eq!(linked.obstacles(), []);
    assert_eq!(linked.commit(), ONE_COMMIT);
    assert_eq!(f.uninstall(), []);
    assert_eq!(linked.commit(), [""; 0]);
}

#[test]
fn a_script_that_the_user_starts_later_is_handed_over() {
    let f = project("pre-commit", "true\n");
    f.repo.shell("husky");
    f.install();
    f.repo.shell("echo 'lint \"$1\"' >>.husky/commit-msg");
    f.install();
    assert_eq!(f.repo.read(".husky/commit-msg"), "#!/bin/sh\nlint \"$1\"\n");
    assert_eq!(f.status(), "?? .husky/commit-msg");
    f.repo.commit_all("lint");
    assert_both_run(&f);
}

#[test]
fn the_switch_is_reported() {
    let f = project("pre-commit", "true\n");
    f.repo.shell("husky");
    f.install();
    let repo = f.repo.sandbox().clone().with_var("HUSKY", "0").open_repo("repo");
    let off = Fixture { repo, binary: f.binary };
    assert_eq!(off.commit(), [""; 0]);
    assert_eq!(off.obstacles()[0].1, Obstacle::ManagerOff { variable: "HUSKY" });
}
