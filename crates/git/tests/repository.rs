use std::path::{Path, PathBuf};

use backtrail_fs::Environment;
use backtrail_git::*;
use backtrail_testkit::Sandbox;

#[test]
fn discovery_works_from_a_subfolder_with_and_without_commits() {
    for name in ["plain", "odd\nname"] {
        let repo = Sandbox::new().init_repo(name);
        repo.write("sub/HEAD", "a file that could be mistaken for the ref");
        let discover =
            || Repository::discover_with_head(&repo.sandbox().env(), &repo.path("sub")).unwrap();

        let (found, head) = discover();
        assert_eq!((found.work_tree(), found.common_dir()), (repo.root(), &*repo.path(".git")));
        assert_eq!(head, Head { commit: None, branch: Some("main".into()) });

        let commit = repo.commit_all("First").parse().ok();
        assert_eq!(discover().1, Head { commit, branch: Some("main".into()) });
        repo.git(&["checkout", "--quiet", "--detach"]);
        assert_eq!(discover().1, Head { commit, branch: None });
    }
}

#[test]
fn an_inherited_git_dir_is_ignored() {
    let sandbox = Sandbox::new();
    let (ours, other) = (sandbox.init_repo("ours"), sandbox.init_repo("other"));
    let env = sandbox.env().with("GIT_DIR", other.path(".git"));
    assert_eq!(Repository::discover(&env, ours.root()).unwrap().git_dir(), ours.path(".git"));
    for outside in [sandbox.home(), ours.path(".git"), sandbox.path("absent")] {
        assert!(matches!(Repository::discover(&env, &outside), Err(Error::NotARepository { .. })));
    }
}

#[test]
fn a_linked_work_tree_has_a_name() {
    let sandbox = Sandbox::new();
    let repo = sandbox.init_repo("repo");
    repo.commit_all("First");
    repo.git(&["worktree", "add", "--quiet", "../linked"]);
    let main = Repository::discover(&sandbox.env(), repo.root()).unwrap();
    let linked = Repository::discover(&sandbox.env(), &sandbox.path("linked")).unwrap();
    assert_eq!(main.work_tree_name(), "");
    assert_eq!(linked.work_tree_name(), "linked");
    assert_eq!(main.common_dir(), linked.common_dir());
}

#[test]
fn our_tree_diff_agrees_with_gits() {
    let repo = Sandbox::new().init_repo("repo");
    repo.shell("mkdir dir same; echo 1 >dir/a; echo 2 >swap; echo 3 >same/b; echo 4 >tool");
    let first: ObjectId = repo.commit_all("First").parse().unwrap();
    repo.shell("rm -r dir swap; echo 5 >dir; mkdir swap; echo 6 >'swap/é x'; chmod +x tool");
    repo.shell("ln -s tool link; git add -A");

    let found = Repository::discover(&repo.sandbox().env(), repo.root()).unwrap();
    let staged = found.staged_changes(Some(first)).unwrap();
    let paths: Vec<_> = staged.iter().map(|change| change.path.to_string()).collect();
    assert_eq!(paths, ["dir", "dir/a", "link", "swap", "swap/é x", "tool"]);

    let second = repo.commit_all("Second").parse().unwrap();
    let mut objects = found.objects();
    let [before, after] = [first, second].map(|id| Some(objects.commit(id).unwrap().tree));
    assert_eq!(diff_trees(&mut objects, before, after).unwrap(), staged);
}

#[test]
fn damaged_objects_are_errors_and_never_panics() {
    let id = ObjectFormat::Sha1.empty_tree();
    let mut tree = Tree::default();
    tree.set("name", Mode::Tree, id);
    let (tree, commit) = (tree.encode(), Commit::new(id, vec![id], 7, "m".into()).encode());
    let mut rng = fastrand::Rng::with_seed(3);
    let mut damage = |bytes: &[u8]| {
        let mut bytes = bytes[..rng.usize(1..=bytes.len())].to_vec();
        let position = rng.usize(..bytes.len());
        bytes[position] = rng.u8(..);
        bytes
    };
    for _ in 0..2000 {
        if let Ok(parsed) = Tree::parse(&damage(&tree), ObjectFormat::Sha1) {
            assert_eq!(Tree::parse(&parsed.encode(), ObjectFormat::Sha1).unwrap(), parsed);
        }
        if let Ok(parsed) = Commit::parse(&damage(&commit)) {
            assert_eq!(Commit::parse(&parsed.encode()).unwrap().tree, parsed.tree);
        }
    }
}

fn facts((found, head): (Repository, Head)) -> ([PathBuf; 3], ObjectFormat, Head) {
    let paths = [found.work_tree(), found.git_dir(), found.common_dir()].map(ToOwned::to_owned);
    (paths, found.object_format(), head)
}

/// No shortcut is taken while there is a ceiling, even one that is never reached.
fn ask_git(env: &Environment, dir: &Path) -> Result<(Repository, Head)> {
    Repository::discover_with_head(&env.clone().with("GIT_CEILING_DIRECTORIES", "/nowhere"), dir)
}

#[test]
fn discovery_gives_gits_answer_whatever_the_layout() {
    for change in [
        ":",
        "git config core.bare true",
        "git config core.worktree \"$PWD/sub\"",
        "printf '[core] WorkTree = ../sub\\n' >>.git/config",
        "git config extensions.worktreeConfig true; git config --worktree core.bare true",
        "git config core.repositoryFormatVersion 9",
        "git init -q sub",
        "git init -q --bare sub",
        "mkdir sub/.git",
        "touch sub/HEAD",
        "git worktree add -q sub/deep",
        "git init -q --separate-git-dir ../elsewhere",
        "mv .git ../elsewhere; ln -s ../elsewhere .git",
        "rmdir sub/deep; ln -s ../../home sub/deep",
        "rm -r .git/objects",
        "printf '%064d\\n' 1 >.git/refs/heads/main",
    ] {
        let repo = Sandbox::new().init_repo("repo");
        repo.commit_all("First");
        repo.shell(&format!("mkdir -p sub/deep; {change}"));
        for dir in ["", "sub", "sub/deep", ".git/refs"].map(|dir| repo.path(dir)) {
            let env = repo.sandbox().env();
            let found = Repository::discover_with_head(&env, &dir).ok().map(facts);
            assert_eq!(found, ask_git(&env, &dir).ok().map(facts), "{change} in {dir:?}");
        }
    }
}

#[test]
fn a_plain_repository_is_found_without_running_git() {
    let repo = Sandbox::new().init_repo("repo");
    repo.write("sub/file", "");
    repo.commit_all("First");
    repo.shell("rm ../bin/git; ln -s /usr/bin/false ../bin/git");
    let env = repo.sandbox().env();
    assert!(ask_git(&env, repo.root()).is_err());
    assert_eq!(Repository::discover(&env, &repo.path("sub")).unwrap().work_tree(), repo.root());
}

#[test]
fn a_hooks_shortcut_agrees_with_git_or_gives_way_to_it() {
    let sandbox = Sandbox::new();
    let repo = sandbox.init_repo("repo");
    assert!(Repository::at_top(&sandbox.env(), repo.root()).is_none());
    repo.commit_all("First");
    repo.git(&["worktree", "add", "--quiet", "../linked"]);

    let named = sandbox.env().with("GIT_DIR", repo.path(".git/worktrees/linked"));
    for (env, dir) in [(sandbox.env(), sandbox.path("repo")), (named, sandbox.path("linked"))] {
        let asked = ask_git(&env, &dir).ok();
        assert_eq!(Repository::at_top(&env, &dir).map(facts), asked.map(facts));
    }

    for change in ["git pack-refs --all", "git checkout --detach"] {
        repo.shell(change);
        assert!(Repository::at_top(&sandbox.env(), repo.root()).is_none(), "{change}");
    }
}

#[test]
fn refs_are_listed_as_git_lists_them_whether_loose_packed_or_absent() {
    let repo = Sandbox::new().init_repo("project");
    repo.git(&["commit", "--allow-empty", "-qm", "Start"]);
    let patterns =
        ["refs/a", "refs/a/", "refs/r/*/a/b", "refs/r/*/*/a/b", "refs/r/*", "refs/r/*/?/b"];
    let compare = || {
        for pattern in patterns {
            let names = Vec::from_iter(crate::open(&repo).refs(&[pattern]).unwrap().into_keys());
            let expected = repo.git(&["for-each-ref", "--format=%(refname)", pattern]);
            assert_eq!(names.join("\n"), expected, "{pattern}");
        }
    };
    for name in ["refs/ab", "refs/r/plain", "refs/a/b/c", "refs/r/one/a/b", "refs/r/two/x/a/b"] {
        compare();
        repo.git(&["update-ref", name, "HEAD"]);
        compare();
        repo.git(&["pack-refs", "--all"]);
    }
    compare();
}
