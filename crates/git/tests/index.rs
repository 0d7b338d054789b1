//! The glance at the index never lists what git does not.

use backtrail_testkit::{Sandbox, TestRepo};
use bstr::ByteSlice as _;
use fastrand::Rng;

use crate::open;

fn glance(repo: &TestRepo) -> Vec<String> {
    let found = open(repo).glance_at_index(|path| path != b"unwanted");
    found.iter().map(|(path, id)| format!("{id} {}", path.as_bstr())).collect()
}

#[test]
fn it_lists_plain_entries_and_passes_over_the_rest() {
    for format in ["sha1", "sha256"] {
        let sandbox = Sandbox::new();
        sandbox.shell(sandbox.root(), &format!("git init --object-format={format} repo")).success();
        let repo = sandbox.open_repo("repo");
        assert_eq!(glance(&repo), [""; 0]);
        // Names of every length up to the padding's.
        repo.shell(
            "mkdir d; for n in a bb ccc d/dd eeeee ffffff ggggggg hhhhhhhh; do echo $n >$n; done",
        );
        repo.shell("git add .");
        let listed = repo.git(&["ls-files", "--format=%(objectname) %(path)"]);
        let listed: Vec<_> = listed.lines().collect();
        repo.shell(
            r"touch unwanted b-later; git add unwanted; git add -N b-later
              printf '100644 %s 2\tc-clash\n' $(git hash-object a) | git update-index --index-info",
        );
        assert_eq!(glance(&repo), listed);

        let (whole, mut rng) = (std::fs::read(repo.path(".git/index")).unwrap(), Rng::with_seed(1));
        for _ in 0..40 {
            repo.write(".git/index", &whole[..rng.usize(..whole.len())]);
            let found = glance(&repo);
            assert_eq!(found, listed[..found.len()]);
        }
        repo.write(".git/index", &whole);
        for option in ["--split-index", "--no-split-index --index-version 4"] {
            repo.shell(&format!("git update-index {option}"));
            assert!(glance(&repo).iter().all(|entry| listed.contains(&entry.as_str())), "{option}");
        }
    }
}
