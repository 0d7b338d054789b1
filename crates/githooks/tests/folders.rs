use backtrail_githooks::{Error, Leftover, Obstacle, Options};
use backtrail_testkit::Sandbox;

use crate::fixture::{Fixture, ONE_COMMIT};

const THEIRS: &str = "#!/bin/sh\necho theirs >>\"$HOME/theirs\"\n";

fn allowed() -> Options {
    Options { shared_folder: true, ..Options::default() }
}

#[test]
fn a_folder_in_the_work_tree_gains_only_excluded_files() {
    for link in ["git config core.hooksPath tools", "rm -r .git/hooks; ln -s ../tools .git/hooks"] {
        let f = Fixture::new(&Sandbox::new(), "repo");
        f.hook("tools/pre-commit", THEIRS);
        f.repo.commit_all("hooks");
        f.repo.shell(link);
        let before = f.files();
        f.install();
        assert_eq!(f.status(), "");
        assert_eq!(f.commit(), ONE_COMMIT);
        assert_eq!(f.take("theirs"), "theirs\n");
        f.assert_uninstall_restores(&before);
    }
}

#[test]
fn a_tracked_hook_is_left_alone_and_the_line_for_it_works() {
    let f = Fixture::new(&Sandbox::new(), "repo");
    f.hook("tools/commit-msg", THEIRS);
    f.repo.commit_all("hooks");
    f.repo.git(&["config", "core.hooksPath", "tools"]);
    f.try_install(&Options::default()).unwrap();
    assert_eq!(f.status(), "");
    assert_eq!(f.commit(), ["prepare-commit-msg", "post-commit"]);
    let [("commit-msg", Obstacle::Tracked { path, line })] = &f.obstacles()[..] else { panic!() };
    assert_eq!(*path, f.repo.path("tools/commit-msg"));
    assert!(!line.contains(f.repo.sandbox().root().to_str().unwrap()));

    f.hook("tools/commit-msg", &format!("#!/bin/sh -eu\n{line}\n"));
    f.install();
    assert_eq!(f.commit(), ONE_COMMIT);
    assert_eq!(f.uninstall(), []);
    assert_eq!(f.commit(), [""; 0]);
}

#[test]
fn a_block_that_got_committed_is_left_and_does_nothing() {
    let f = Fixture::new(&Sandbox::new(), "repo");
    f.hook("tools/commit-msg", THEIRS);
    f.repo.git(&["config", "core.hooksPath", "tools"]);
    f.install();
    assert_eq!(f.status(), "?? tools/commit-msg");
    f.repo.commit_all("hooks");
    assert_eq!(f.uninstall(), [Leftover::Tracked { path: f.repo.path("tools/commit-msg") }]);
    assert_eq!(f.status(), "");
    assert_eq!(f.commit(), [""; 0]);
}

#[test]
fn a_file_that_the_user_took_over_is_no_longer_hidden() {
    let f = Fixture::new(&Sandbox::new(), "repo");
    f.repo.git(&["config", "core.hooksPath", "tools"]);
    f.install();
    f.hook("tools/commit-msg", THEIRS);
    f.install();
    assert_eq!(f.status(), "?? tools/commit-msg");
}

#[test]
fn a_relative_folder_is_one_for_each_work_tree() {
    let f = Fixture::new(&Sandbox::new(), "repo");
    f.repo.git(&["config", "core.hooksPath", "tools"]);
    let linked = f.linked();
    let before = f.files();
    f.install();
    assert!(linked.obstacles()[0].1.install_mends());
    linked.install();
    assert_eq!(linked.commit(), ONE_COMMIT);
    assert_eq!(linked.status(), "");
    f.assert_uninstall_restores(&before);
}

#[test]
fn a_folder_in_another_work_tree_of_the_repository_is_not_shared() {
    let f = Fixture::new(&Sandbox::new(), "repo");
    f.repo.shell("git config core.hooksPath \"$PWD/tools\"");
    let linked = f.linked();
    linked.install();
    assert_eq!(linked.commit(), ONE_COMMIT);
    assert_eq!(f.status(), "");
}

#[test]
fn a_shared_folder_needs_consent_and_serves_only_enabled_repositories() {
    let sandbox = Sandbox::new();
    let [one, two, bystander] = ["one", "two", "other"].map(|name| Fixture::new(&sandbox, name));
    one.hook("../shared/commit-msg", THEIRS);
    one.hook("../shared/post-commit", &THEIRS.replace("#!", "#"));
    one.repo.shell("git config --global core.hooksPath \"${PWD%/*}/shared\"");
    let linked = two.linked();
    let before = one.files();

    let refused = one.try_install(&Options::default());
    assert!(matches!(refused, Err(Error::SharedFolder { folder }) if folder.ends_with("shared")));
    assert_eq!(one.files(), before);
    for f in [&one, &two] {
        f.try_install(&allowed()).unwrap();
        f.install();
        assert_eq!(f.commit(), ONE_COMMIT);
    }
    assert_eq!(linked.commit(), ONE_COMMIT);
    one.take("theirs");
    assert_eq!(bystander.commit(), [""; 0]);
    assert_eq!(bystander.take("theirs"), "theirs\ntheirs\n");
    assert_eq!(bystander.obstacles()[0].1, Obstacle::NotInstalled);

    assert_eq!(bystander.uninstall(), []);
    assert_eq!(one.uninstall(), []);
    assert_eq!(one.commit(), [""; 0]);
    assert_eq!(two.commit(), ONE_COMMIT);
    two.assert_uninstall_restores(&before);
}

#[test]
fn a_shared_folder_serves_a_submodule() {
    let sandbox = Sandbox::new();
    let f = Fixture::new(&sandbox, "repo");
    Fixture::new(&sandbox, "library");
    f.repo.shell(
        "git -c protocol.file.allow=always submodule add -q ../library
         git config --global core.hooksPath \"${PWD%/*}/shared\"",
    );
    let inner = Fixture { repo: sandbox.open_repo("repo/library"), binary: f.binary.clone() };
    inner.try_install(&allowed()).unwrap();
    assert_eq!(inner.commit(), ONE_COMMIT);
    assert_eq!(f.commit(), [""; 0]);
}

#[test]
fn a_later_change_of_folder_is_reported() {
    let f = Fixture::new(&Sandbox::new(), "repo");
    let before = f.files();
    f.install();
    f.repo.git(&["config", "core.hooksPath", "../shared"]);
    assert!(matches!(f.obstacles()[0].1, Obstacle::SharedFolder { .. }));
    f.repo.git(&["config", "core.hooksPath", "/dev/null"]);
    f.try_install(&Options::default()).unwrap();
    assert!(matches!(f.obstacles()[0].1, Obstacle::HooksOff { .. }));
    f.repo.git(&["config", "core.hooksPath", "tools"]);
    f.install();
    f.repo.git(&["config", "--unset", "core.hooksPath"]);
    f.assert_uninstall_restores(&before);
}
