use std::fs;

use backtrail_git::{ExcludeEntry, Repository};
use backtrail_testkit::{Sandbox, TestRepo};

fn set_up() -> (TestRepo, [ExcludeEntry; 2]) {
    let repo = Sandbox::new().init_repo("repo");
    let repository =
        Repository::discover(&repo.sandbox().env(), repo.root()).expect("a repository");
    fs::remove_dir_all(repo.path(".git/info")).ok();
    (repo, ["/one", "/two"].map(|pattern| ExcludeEntry::new(&repository, pattern)))
}

#[test]
fn entries_hide_files_and_leave_no_trace_in_either_order() {
    for original in [None, Some(""), Some("*.o\n"), Some("*.o"), Some("/one\n")] {
        for order in [[0, 1], [1, 0]] {
            let (repo, entries) = set_up();
            original.inspect(|text| repo.write(".git/info/exclude", text));
            repo.shell("touch one two three");
            entries.iter().chain(&entries).for_each(|entry| entry.add().unwrap());
            assert_eq!(repo.git(&["status", "--porcelain"]), "?? three");

            order.iter().for_each(|&index| entries[index].remove().unwrap());
            let left = fs::read_to_string(repo.path(".git/info/exclude")).ok();
            assert_eq!(left.as_deref(), original);
            assert_eq!(repo.path(".git/info").exists(), original.is_some());
        }
    }
}

#[test]
fn later_lines_and_a_link_survive() {
    let (repo, _) = set_up();
    repo.shell(
        "mkdir .git/info; printf '*.o' > ../shared; ln -s ../../../shared .git/info/exclude",
    );
    let repository = Repository::discover(&repo.sandbox().env(), repo.root()).unwrap();
    let entry = ExcludeEntry::new(&repository, "/one");
    entry.add().unwrap();
    repo.shell("echo later >> .git/info/exclude");
    entry.remove().unwrap();
    assert_eq!(repo.read("../shared"), "*.o\nlater\n");
    assert!(repo.path(".git/info/exclude").is_symlink());
}
