use backtrail_githooks::{Manager, Obstacle};

use crate::fixture::Fixture;
use crate::{assert_both_run, commit_msg_route, fixture};

const CONFIG: &str = "\
default_install_hook_types: [pre-commit, prepare-commit-msg, commit-msg, post-commit]
repos:
  - repo: local
    hooks:
      - {id: lint, name: lint, entry: lint, language: system, stages: [commit-msg]}
";

fn project() -> Fixture {
    let f = fixture();
    f.repo.write(".pre-commit-config.yaml", CONFIG);
    f.repo.commit_all("pre-commit");
    f
}

#[test]
fn we_survive_reinstalling() {
    let f = project();
    f.repo.shell("pre-commit install");
    let before = f.files();
    assert_eq!(commit_msg_route(&f.install()), (Some(Manager::PreCommit), false));
    f.repo.shell("pre-commit install");
    assert_both_run(&f);
    f.assert_uninstall_restores(&before);
}

#[test]
fn pre_commit_may_come_second_and_go_again() {
    let f = project();
    f.hook(".git/hooks/post-commit", "#!/usr/bin/env node\nconsole.log('own hook')\n");
    let before = f.files();
    f.install();
    f.repo.shell("pre-commit install");
    assert_both_run(&f);
    f.install();
    assert!(f.try_commit("subject").stderr.contains("own hook"));
    f.repo.shell("pre-commit uninstall");
    assert_eq!(f.obstacles(), []);
    f.assert_uninstall_restores(&before);
}

#[test]
fn a_forced_install_evicts_us_until_we_are_mended() {
    let f = project();
    f.install();
    f.repo.shell("pre-commit install --overwrite");
    let evicted = |(_, it): &(_, Obstacle)| {
        matches!(it, Obstacle::Evicted { by: Some(Manager::PreCommit), .. })
    };
    assert_eq!(f.obstacles().iter().filter(|it| evicted(it)).count(), 3);
    f.install();
    assert_both_run(&f);
}
