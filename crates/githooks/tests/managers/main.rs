//! The real husky, lefthook and pre-commit, which `.ci/install-tools` installs.

#![allow(clippy::unwrap_used, reason = "this is test code")]

#[path = "../fixture.rs"]
mod fixture;
mod husky;
mod lefthook;
mod pre_commit;

use std::path::PathBuf;

use backtrail_githooks::{Inspection, Manager};
use backtrail_testkit::Sandbox;

use crate::fixture::{Fixture, ONE_COMMIT};

/// What each manager is told to run for `commit-msg`.
const LINTER: &str = "#!/bin/sh\necho linted >>\"$HOME/theirs\"\n! grep -q bad \"$1\"\n";

/// A repository with the managers and `lint` on its `PATH`.
fn fixture() -> Fixture {
    let tools = std::env::var_os("BACKTRAIL_TEST_TOOLS")
        .expect("run `.ci/install-tools DIR`, and set BACKTRAIL_TEST_TOOLS=DIR");
    let sandbox = Sandbox::new();
    for name in ["node", "husky", "lefthook", "pre-commit"] {
        let tool = PathBuf::from(&tools).join("bin").join(name);
        let tool = tool.canonicalize().unwrap_or_else(|_| panic!("{} is missing", tool.display()));
        std::os::unix::fs::symlink(tool, sandbox.path("bin").join(name)).unwrap();
    }
    let f = Fixture::new(&sandbox, "repo");
    f.hook("../bin/lint", LINTER);
    f
}

/// Checks that ours and the project's hooks run once each, and that the linter is obeyed.
#[track_caller]
fn assert_both_run(f: &Fixture) {
    assert_eq!(f.obstacles(), []);
    f.take("theirs");
    assert_eq!(f.commit(), ONE_COMMIT);
    assert_eq!(f.take("theirs"), "linted\n");
    assert_eq!(f.repo.git(&["log", "-1", "--format=%B"]), "subject\n\nOurs: 1");
    assert_eq!(f.try_commit("bad").code, Some(1));
    assert_eq!(f.status(), "");
}

/// The manager that `commit-msg` goes through, and whether it will evict us.
fn commit_msg_route(inspection: &Inspection) -> (Option<Manager>, bool) {
    let route = inspection.hooks[1].route.as_ref().unwrap();
    (route.manager, route.fragile)
}
