//! Runs `examine` in the middle of real git commands.
//!
//! Each hook hands its arguments and environment to the test, and waits.

#![allow(clippy::unwrap_used, reason = "this is test code")]

use std::io::{BufRead as _, BufReader, Write as _};
use std::process::Stdio;

use backtrail_fs::Environment;
use backtrail_git::Repository;
use backtrail_githooks::Hook;
use backtrail_githooks::message::{Verdict, examine};
use backtrail_testkit::{Sandbox, TestRepo};

use crate::fixture::write_executable;

const HOOK: &str = r#"#!/bin/sh
env | grep '^GIT_' >"$HOME/env"
echo "${0##*/} $*" >&4
read -r _ <&3
"#;

/// A shell function that rebases onto `$2`, after editing the list with the `sed` command `$1`.
const EDIT_PLAN: &str = r#"todo() { GIT_SEQUENCE_EDITOR="sed -i.old $1" git rebase -i "$2"; }"#;

struct Scene {
    repo: TestRepo,
}

impl Scene {
    fn new() -> Self {
        Self::within(&Sandbox::new())
    }

    fn within(sandbox: &Sandbox) -> Self {
        let repo = sandbox.init_repo("repo");
        repo.write("file", "first\n");
        repo.commit_all("first");
        repo.write("file", "staged\n");
        repo.git(&["add", "file"]);
        for hook in ["prepare-commit-msg", "commit-msg"] {
            write_executable(&repo.sandbox().path("hooks").join(hook), HOOK);
        }
        let editor =
            "#!/bin/sh\n{ printf \"$TYPED\"; cat \"$1\"; } >\"$1.new\"; mv \"$1.new\" \"$1\"";
        write_executable(&repo.sandbox().path("bin/editor"), editor);
        repo.git(&["config", "core.editor", "editor"]);
        Self { repo }
    }

    /// Runs a script with the hooks on, and returns the verdicts.
    fn play(&self, script: &str) -> String {
        let sandbox = self.repo.sandbox();
        let mut shell = sandbox.command(self.repo.root(), "sh");
        shell.env("GIT_CONFIG_PARAMETERS", "'core.hookspath=../hooks'");
        shell.args(["-c", &format!("exec 3<&0 4>&1 >/dev/null 2>&1 </dev/null; {script}")]);
        let mut child = shell.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut replies = child.stdin.take().unwrap();
        let mut verdicts = Vec::new();
        for call in BufReader::new(child.stdout.take().unwrap()).lines() {
            verdicts.push(self.serve(&call.unwrap()));
            writeln!(replies).unwrap();
        }
        child.wait().unwrap();
        verdicts.join(" ")
    }

    fn serve(&self, call: &str) -> &'static str {
        let variables = self.repo.read("../home/env");
        let variables = variables.lines().filter_map(|line| line.split_once('='));
        let env = variables.fold(self.repo.sandbox().env(), |env, (k, v)| env.with(k, v));
        let words: Vec<_> = call.split_whitespace().collect();
        match examine_in(&self.repo, &env, Hook::from_name(words[0]).unwrap(), &words[1..]) {
            Verdict::Ready(mut message) => {
                message.add_trailer("Ours", "1").unwrap();
                assert_eq!(message.trailer_values("Ours"), ["1"]);
                "ready"
            }
            Verdict::Unfinished => "unfinished",
            Verdict::Replay => "replay",
            Verdict::Aborting => "aborting",
        }
    }

    fn message(&self) -> String {
        self.repo.git(&["log", "-1", "--format=%B"])
    }

    /// Leaves `main` and `side` with a conflicting commit each, and a clean one on `side`.
    fn diverge(&self) {
        self.repo.shell(
            "git commit -qm ours; git switch -qc side HEAD~
             echo a >clean; git add clean; git commit -qm clean
             echo theirs >file; git commit -qam theirs; git switch -q main",
        );
    }
}

fn examine_in(repo: &TestRepo, env: &Environment, hook: Hook, args: &[&str]) -> Verdict {
    let repository = Repository::discover(env, repo.root()).unwrap();
    examine(&repository, &repo.path(".git/backtrail"), hook, args).unwrap()
}

#[test]
fn an_accepted_message_gets_one_trailer() {
    const FINAL: &str = "ready ready";
    const EDITED: &str = "unfinished ready";
    for (script, verdicts, message) in [
        ("git commit -m S", FINAL, "S\n\nOurs: 1"),
        ("git commit -n -m S", "ready", "S\n\nOurs: 1"),
        ("git commit -m '#12 S'", FINAL, "#12 S\n\nOurs: 1"),
        ("git commit --amend --no-edit", FINAL, "first\n\nOurs: 1"),
        ("git commit -s -m S", FINAL, "S\n\nSigned-off-by: Test User <test@example.com>\nOurs: 1"),
        ("git commit -e -m S", EDITED, "S\n\nOurs: 1"),
        ("TYPED=S git commit", EDITED, "S\n\nOurs: 1"),
        ("TYPED=S git commit -v", EDITED, "S\n\nOurs: 1"),
        ("TYPED=S git commit --cleanup=scissors", EDITED, "S\n\nOurs: 1"),
        ("TYPED='#1' git -c core.commentChar=';' commit -v", EDITED, "#1\n\nOurs: 1"),
        ("git -c core.commentChar=auto commit -ev -m '#1'", EDITED, "#1\n\nOurs: 1"),
        ("git -c core.commentChar=auto commit -e -m S -m '#1'", EDITED, "S\n\n#1\n\nOurs: 1"),
        ("TYPED=S git -c core.commentString=// commit -v", EDITED, "S\n\nOurs: 1"),
        ("echo T >t; TYPED='S\\n' git commit -t t", EDITED, "S\nT\n\nOurs: 1"),
        ("GIT_EDITOR=: git commit -v --amend", FINAL, "first\n\nOurs: 1"),
    ] {
        let scene = Scene::new();
        assert_eq!(scene.play(script), verdicts, "{script}");
        assert_eq!(scene.message(), message, "{script}");
    }
}

#[test]
fn a_commit_that_git_would_abort_stays_aborted() {
    for script in [
        "git commit",
        "git commit -v",
        "git commit -s",
        "git commit -m ''",
        "git commit -s -m ' '",
        "git commit --no-edit",
        "git commit --cleanup=scissors",
        "GIT_EDITOR=: git commit",
        "GIT_EDITOR=: git commit -e -m ''",
        "git -c commit.cleanup=strip commit -m '# only'",
        "git -c commit.cleanup=scissors commit",
        "git -c commit.cleanup=whitespace commit --cleanup=strip",
        "git -c core.commentChar=';' commit",
        "git -c core.commentChar=auto commit",
        "git -c core.commentString=// commit",
        "git commit -t ../home/template",
        "git commit -v -s -t ../home/template",
        "git commit --no-edit -t ../home/template",
        "GIT_EDITOR=: git commit -t ../home/template",
        "GIT_EDITOR='cp ../home/template' git commit -s -t ../home/template",
        "git -c core.commentChar=auto commit -t ../home/template",
        "git -c commit.template='~/template' commit",
        "GIT_EDITOR='cp ../home/template' git -c commit.template='~/template' commit --amend",
        "GIT_EDITOR='echo amend! first >' git commit --fixup=amend:HEAD",
    ] {
        let scene = Scene::new();
        scene.repo.write("../home/template", "Why:\n\n\n# say why\nHow: \n");
        let verdicts = scene.play(script);
        assert!(verdicts.ends_with(" aborting"), "{script}: {verdicts}");
        assert_eq!(scene.message(), "first", "{script}");
    }
}

#[test]
fn a_template_is_forgotten_by_the_next_commit() {
    let scene = Scene::new();
    let verdicts = scene.play("echo T >t; GIT_EDITOR=false git commit -t t; git commit -m T");
    assert_eq!(verdicts, "unfinished ready ready");
}

#[test]
fn merges_get_the_trailer() {
    for script in ["git merge --no-edit side~", "git merge --edit side~"] {
        let scene = Scene::new();
        scene.diverge();
        scene.play(script);
        assert_eq!(scene.message(), "Merge branch 'side' (early part)\n\nOurs: 1", "{script}");
    }
    for ending in ["git commit --no-edit", "git commit"] {
        let scene = Scene::new();
        scene.diverge();
        scene.play(&format!("git merge side; git add file; {ending}"));
        assert_eq!(scene.repo.git(&["log", "-1", "--format=%(trailers)"]), "Ours: 1", "{ending}");
    }
}

#[test]
fn replays_get_none() {
    for script in [
        "git cherry-pick side~",
        "git cherry-pick -e side~",
        "git cherry-pick side; git add file; git commit -m resolved",
        "git revert --no-edit HEAD",
        "git revert --edit HEAD",
        "git rebase side~",
        "git rebase side; git add file; git rebase --continue",
        "git rebase --apply side; git add file; git commit -m resolved",
        "git format-patch -1 --stdout side >p; git am -3 p; git add file; git commit -m resolved",
        "git rebase -x 'git commit --amend --no-edit' HEAD~",
        "todo 1s/pick/reword/ side~",
        "todo 1s/pick/edit/ side~",
        "todo 1s/pick/edit/ side; git add file; git commit -m resolved",
        "git switch side; todo 2s/pick/squash/ HEAD~2",
    ] {
        let scene = Scene::new();
        scene.diverge();
        let verdicts = scene.play(&format!("{EDIT_PLAN}; {script}"));
        assert!(verdicts.split(' ').all(|verdict| verdict == "replay"), "{script}: {verdicts}");
    }
}

#[test]
fn a_cherry_pick_is_recognised_where_refs_are_not_files() {
    let scene = Scene::within(&Sandbox::new().with_var("GIT_DEFAULT_REF_FORMAT", "reftable"));
    scene.diverge();
    assert_eq!(scene.play("git cherry-pick side~"), "replay");
}

#[test]
fn a_commit_by_hand_while_a_rebase_rests_is_fresh() {
    for edit in ["1s/pick/edit/", "1s/.*/break/"] {
        let scene = Scene::new();
        scene.diverge();
        let script =
            format!("{EDIT_PLAN}; set -f; todo '{edit}' HEAD~; git commit --allow-empty -m S");
        assert_eq!(scene.play(&script), "ready ready", "{edit}");
    }
}

#[test]
fn a_final_message_starts_no_git() {
    let scene = Scene::new();
    let sandbox = scene.repo.sandbox();
    let env = sandbox.env().with("GIT_EDITOR", ":").with("GIT_TRACE", sandbox.path("trace"));
    scene.repo.write("message", "S\n\n## Summary\n\n- a list\n");
    let repository = Repository::discover(&env, scene.repo.root()).unwrap();
    // This does start git, which shows that the trace works.
    repository.head().unwrap();
    let trace = scene.repo.read("../trace");
    for hook in [Hook::PrepareCommitMsg, Hook::CommitMsg] {
        let state_dir = scene.repo.path(".git/backtrail");
        let verdict = examine(&repository, &state_dir, hook, &["message", "message"]).unwrap();
        assert!(matches!(verdict, Verdict::Ready(_)));
    }
    assert_eq!(scene.repo.read("../trace"), trace);
}
