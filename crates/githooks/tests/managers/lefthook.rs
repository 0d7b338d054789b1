use backtrail_githooks::{Hook, Manager, Obstacle, Options};

use crate::fixture::{Fixture, ONE_COMMIT};
use crate::{assert_both_run, commit_msg_route, fixture};

const CONFIG: &str = "commit-msg:\n  commands:\n    lint:\n      run: lint .git/COMMIT_EDITMSG\n";
const JOB: &str = "  jobs:\n    - run: 'true'\n";

fn project() -> Fixture {
    let f = fixture();
    f.repo.write("lefthook.yml", CONFIG);
    f.repo.commit_all("lefthook");
    f
}

#[test]
fn we_survive_reinstalling_and_a_change_of_configuration() {
    let f = project();
    f.repo.shell("lefthook install");
    let before = f.files();
    assert_eq!(commit_msg_route(&f.install()), (Some(Manager::Lefthook), false));
    assert_both_run(&f);
    f.repo.shell("lefthook install --force");
    assert_both_run(&f);
    assert_eq!(f.take("prepare-commit-msg.args"), "[.git/COMMIT_EDITMSG][message]");
    f.assert_uninstall_restores(&before);

    f.install();
    f.repo.write("lefthook.yml", format!("{CONFIG}pre-commit:\n{JOB}"));
    f.repo.shell("touch -t 203001010000 lefthook.yml; git commit -qam 'more hooks'");
    assert!(f.repo.path(".git/hooks/pre-commit").exists(), "lefthook has regenerated its scripts");
    assert_both_run(&f);
}

#[test]
fn a_hook_that_lefthook_does_not_use_bypasses_it_until_it_does() {
    let f = project();
    f.install();
    f.repo.shell("lefthook install");
    assert_eq!(f.install().hooks[2].route.as_ref().unwrap().manager, None);

    f.repo.write("lefthook.yml", format!("{CONFIG}post-commit:\n{JOB}"));
    f.repo.shell("lefthook install; git commit -qam 'more hooks'");
    assert!(matches!(f.obstacles()[..], [("post-commit", Obstacle::Evicted { .. })]));
    f.install();
    f.repo.shell("lefthook install --force");
    assert_both_run(&f);
}

#[test]
fn lefthook_may_come_second() {
    let f = project();
    f.install();
    assert_eq!(f.commit(), ONE_COMMIT);
    f.repo.shell("lefthook install");
    assert_both_run(&f);
    assert_eq!(f.uninstall(), []);
    assert!(!f.repo.path(".git/hooks/commit-msg.old").exists());
    assert_eq!(f.commit(), [""; 0]);
    assert_eq!(f.try_commit("bad").code, Some(1));
}

#[test]
fn a_project_that_adopts_lefthook_later_is_noticed_and_mended() {
    let f = fixture();
    f.install();
    f.repo.write("lefthook.yml", CONFIG);
    f.repo.commit_all("lefthook");
    f.repo.shell("lefthook install");
    let obstacles = f.obstacles();
    assert!(matches!(obstacles[..], [(_, Obstacle::Evicted { by: Some(Manager::Lefthook), .. })]));
    f.install();
    assert_both_run(&f);
}

#[test]
fn an_existing_local_configuration_is_kept_and_still_applies() {
    const JSON: &str = r#"{"pre-commit": {"jobs": [{"run": "echo local >$HOME/local"}]}}"#;
    const YAML: &str = "pre-commit:\n  jobs:\n    - run: echo local >$HOME/local";
    const TOML: &str = "[[pre-commit.jobs]]\nrun = 'echo local >$HOME/local'\n";
    for (name, text, fragile) in [
        ("lefthook-local.yml", YAML, false),
        (".lefthook-local.yaml", &format!("# mine\n---\n{YAML}\n"), false),
        ("lefthook-local.yml", "extends:\n  # mine\n  - more.json\n", false),
        ("lefthook-local.json", JSON, false),
        (".config/lefthook-local.toml", TOML, false),
        ("lefthook-local.yml", "extends: [more.json]\n", true),
        ("lefthook-local.yml", JSON, true),
    ] {
        let f = project();
        f.repo.write(name, text);
        f.repo.write("more.json", JSON);
        f.repo.write(".gitignore", name);
        f.repo.shell("lefthook install");
        let before = f.files();
        assert_eq!(commit_msg_route(&f.install()), (Some(Manager::Lefthook), fragile), "{text}");
        f.repo.git(&["add", "--all"]);
        assert_both_run(&f);
        assert_eq!(f.take("local"), "local\n", "{text}");
        f.assert_uninstall_restores(&before);
    }
}

#[test]
fn a_hook_of_the_users_own_is_not_handed_to_lefthook() {
    let f = project();
    f.hook(".git/hooks/post-commit", "#!/bin/sh\necho own >\"$HOME/own\"\n");
    f.install();
    f.repo.shell("lefthook install");
    assert_both_run(&f);
    assert_eq!(f.take("own"), "own\n");
}

#[test]
fn arguments_and_input_arrive_whole_in_a_linked_work_tree() {
    let sandbox = fixture().repo.sandbox().clone();
    let f = Fixture::new(&sandbox, "it's [a] \"$repo\"");
    f.repo.write("lefthook.yml", format!("commit-msg:\n{JOB}post-rewrite:\n{JOB}"));
    f.repo.commit_all("lefthook");
    f.try_install(&Options { hooks: Hook::ALL.into(), ..Options::default() }).unwrap();
    f.repo.shell("lefthook install");
    let linked = f.linked();
    assert!(linked.obstacles()[0].1.install_mends());
    linked.install();
    assert_eq!(linked.commit(), ONE_COMMIT);
    let message = linked.repository().git_dir().join("COMMIT_EDITMSG");
    assert_eq!(f.take("commit-msg.args"), format!("[{}]", message.display()));

    let old = linked.repo.git(&["rev-parse", "HEAD"]);
    linked.repo.git(&["commit", "--amend", "--allow-empty", "-m", "again"]);
    let new = linked.repo.git(&["rev-parse", "HEAD"]);
    assert_eq!(f.take("post-rewrite.stdin"), format!("{old} {new}\n"));
    assert_eq!(f.uninstall(), []);
    assert!(!linked.repo.path("lefthook-local.yml").exists());
}
