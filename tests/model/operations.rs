//! What people do with git. Each operation first makes the work and the commits that it needs.

use std::{fs, mem};

use backtrail_testkit::TestRepo;

use super::code::{Author, decode, encode, is_repeated, read_files, render};
use super::history::History;

/// An operation returns nothing if it was given up.
type Operation = fn(&mut History) -> Option<()>;

pub(super) const OPERATIONS: [(&str, u32, Operation); 23] = [
    ("commit all", 2, commit_all),
    ("partial staging", 2, partial_staging),
    ("commit -a", 1, commit_tracked),
    ("pathspec commit", 1, commit_by_path),
    ("failed commit", 1, failed_commit),
    ("amend", 1, |history| amend(history, "--no-edit")),
    ("amend -m", 1, |history| amend(history, "-m Amended")),
    ("reword", 1, reword),
    ("fixup", 1, fixup),
    ("soft reset", 1, soft_reset),
    ("revert", 1, revert),
    ("discard", 1, discard),
    ("stash and pop", 1, stash),
    ("branch switch", 1, switch),
    ("rebase", 1, rebase),
    ("cherry-pick", 1, cherry_pick),
    ("merge", 1, |history| merge(history, "--no-ff --no-edit")),
    ("merge --squash", 1, |history| merge(history, "--squash")),
    ("pull --rebase", 1, |history| pull(history, "--rebase", CONTINUE_REBASE)),
    ("pull with merge", 1, |history| pull(history, "--no-rebase", CONCLUDE)),
    ("server squash with trailers", 1, |history| server_squash(history, true)),
    ("server squash without trailers", 1, |history| server_squash(history, false)),
    ("another work tree", 1, another_work_tree),
];

const CONTINUE_REBASE: &str = "git rebase --continue";
const CONCLUDE: &str = "git commit --no-edit";

fn commit_all(history: &mut History) -> Option<()> {
    history.have_changes();
    history.commit(&format!("git add -A && git commit -m {}", history.fresh("Change")))
}

/// Commits a file without some of its new lines and blocks, as `git add --patch` would.
fn partial_staging(history: &mut History) -> Option<()> {
    history.have_changes();
    history.work();
    let committed = decode(&history.here.try_git(&["grep", "-h", "", "HEAD"]).raw_stdout);
    let is_new = |line: &String| !is_repeated(line) && !committed.contains(line.trim());
    let count_new = |blocks: &[Vec<String>]| blocks.iter().flatten().filter(|l| is_new(l)).count();
    let files = read_files(&history.here);
    let (file, mut blocks) = files.into_iter().max_by_key(|(_, blocks)| count_new(blocks))?;
    let all = count_new(&blocks);
    blocks.retain(|block| !is_new(&block[0]) || !history.one_in(3));
    for block in &mut blocks {
        let header = block[0].clone();
        block.retain(|line| *line == header || !is_new(line) || !history.one_in(3));
    }
    fs::write(history.here.sandbox().home().join("part"), encode(&render(&file, &blocks))).unwrap();
    let stage =
        format!("git update-index --add --cacheinfo 100644,$(git hash-object -w ~/part),{file}");
    history.git(&format!("{stage} && git commit -m {}", history.fresh("Part")))?;
    (1..all).contains(&count_new(&blocks)).then_some(())
}

fn commit_tracked(history: &mut History) -> Option<()> {
    history.have_changes();
    history.commit(&format!("git commit -am {}", history.fresh("Tracked")))
}

fn commit_by_path(history: &mut History) -> Option<()> {
    history.have_changes();
    let changed = history.here.git(&["ls-files", "--modified", "--others", "--exclude-standard"]);
    let changed = changed.lines().filter(|file| history.here.path(file).exists());
    let file = history.rng.choice(changed.collect::<Vec<_>>())?;
    history.git(&format!("git add -N {file} && git commit -m {} {file}", history.fresh("Path")))
}

fn failed_commit(history: &mut History) -> Option<()> {
    history.have_changes();
    history.commit("git add -A && ! git -c gpg.program=false commit -S -m Unsigned")
}

fn amend(history: &mut History, message: &str) -> Option<()> {
    history.have_commits(1)?;
    if !history.one_in(3) {
        history.have_changes();
    }
    history.commit(&format!("git add -A && git commit --amend {message}"))
}

fn reword(history: &mut History) -> Option<()> {
    let depth = history.rng.usize(1..=2);
    history.have_commits(depth)?;
    history.be_clean();
    let editors = "GIT_SEQUENCE_EDITOR='sed -i.old 1s/pick/reword/' GIT_EDITOR='echo Reworded >'";
    history.git(&format!("{editors} git rebase -i HEAD~{depth}"))
}

fn fixup(history: &mut History) -> Option<()> {
    let depth = history.rng.usize(1..=2);
    history.have_commits(depth)?;
    history.have_changes();
    history.commit(&format!("git add -A && git commit --fixup HEAD~{}", depth - 1))?;
    history.merge(&format!("git rebase -i --autosquash HEAD~{}", depth + 1), Some(CONTINUE_REBASE))
}

fn soft_reset(history: &mut History) -> Option<()> {
    let depth = history.rng.usize(1..=2);
    history.have_commits(depth)?;
    history.git(&format!("git reset --soft HEAD~{depth}"))
}

/// Reverts a commit, and half of the time the revert too.
fn revert(history: &mut History) -> Option<()> {
    history.have_commits(1)?;
    let commit = history.here.git(&["rev-parse", "--short", "HEAD"]);
    history.be_clean();
    history.merge(&format!("git revert --no-edit {commit}"), Some(CONCLUDE))?;
    if history.rng.bool() { history.git("git revert --no-edit HEAD") } else { Some(()) }
}

fn discard(history: &mut History) -> Option<()> {
    history.have_changes();
    let way = history.rng.choice(["git reset --hard", "git reset && git restore ."])?;
    history.git(&format!("{way} && git clean -fd"))
}

fn stash(history: &mut History) -> Option<()> {
    history.have_changes();
    history.is_dirty().then_some(())?;
    history.git("git stash -u")?;
    history.maybe_commit();
    history.merge("git stash pop", Some("git reset && git stash drop"))
}

/// Takes uncommitted work to a new branch, looks at the old one, and goes on in either.
fn switch(history: &mut History) -> Option<()> {
    history.have_changes();
    let topic = history.fresh("topic");
    history.prepare(&format!("git switch -c {topic}"));
    history.be_clean();
    history.git(&format!("git switch {}", history.branch));
    history.maybe_commit();
    if !history.one_in(4) {
        history.git(&format!("git switch {topic}"));
        history.branch = topic;
    }
    Some(())
}

fn rebase(history: &mut History) -> Option<()> {
    let topic = history.topic();
    commit_all(history);
    history.be_clean();
    let base = mem::replace(&mut history.branch, topic.clone());
    history.merge(&format!("git rebase {base} {topic}"), Some(CONTINUE_REBASE))
}

fn cherry_pick(history: &mut History) -> Option<()> {
    let topic = history.topic();
    history.maybe_commit();
    let option = history.rng.choice(["", "-x "])?;
    history.merge(&format!("git cherry-pick {option}{topic}"), Some(CONCLUDE))?;
    history.prepare(&format!("git branch -D {topic}"));
    Some(())
}

fn merge(history: &mut History, how: &str) -> Option<()> {
    let topic = history.topic();
    history.maybe_commit();
    let conclude = history.rng.choice([CONCLUDE, "git commit -m Together"])?;
    let then = if how == "--squash" { format!(" && {conclude}") } else { String::new() };
    history.merge(&format!("git merge {how} {topic}{then}"), Some(conclude))
}

fn pull(history: &mut History, how: &str, resume: &str) -> Option<()> {
    history.be_clean();
    let colleague = history.publish();
    history.commit_as_colleague(&colleague);
    colleague.git(&["push", "origin", "main"]);
    commit_all(history);
    history.be_clean();
    history.merge(&format!("git pull {how} origin main"), Some(resume))
}

/// The colleague's clone stands in for a forge, which runs none of our hooks.
fn server_squash(history: &mut History, with_trailers: bool) -> Option<()> {
    let topic = history.topic();
    let server = history.publish();
    history.here.git(&["push", "origin", &topic]);
    if history.rng.bool() {
        history.commit_as_colleague(&server);
    }
    let format = if with_trailers { "* %B" } else { "* %s" };
    let script = format!(
        "git fetch && git merge --squash origin/{topic} &&
         git commit -m 'A pull request' -m \"$(git log --format='{format}' ..origin/{topic})\" &&
         git push origin main"
    );
    (server.sandbox().shell(server.root(), &script).code == Some(0)).then_some(())?;
    history.git(&format!("git pull --ff-only origin main && git branch -D {topic}"))
}

/// Commits in a linked work tree what was written there, or was brought there in a stash.
fn another_work_tree(history: &mut History) -> Option<()> {
    let brings_work = history.is_dirty() && history.rng.bool();
    if brings_work {
        history.git("git stash -u");
    }
    history.be_clean();
    let name = history.fresh("tree");
    history.prepare(&format!("git worktree add ../{name}"));
    history.here = history.here.sandbox().open_repo(&format!("home/{name}"));
    let sessions = mem::take(&mut history.sessions);
    history.log.push(format!("  in {name}"));
    if brings_work {
        history.git("git stash pop");
    }
    let committed = commit_all(history);
    (history.here, history.sessions) = (history.project.0.clone(), sessions);
    history.log.push("  back in the project".into());
    history.git(&format!("git merge --ff-only {name}")).and(committed)
}

impl History {
    /// Runs a command that only sets the stage, and is not worth an agent's turn.
    fn prepare(&mut self, script: &str) {
        self.log.push(format!("    $ {script}"));
        self.here.shell(script);
    }

    fn is_dirty(&self) -> bool {
        !self.here.git(&["status", "--porcelain"]).is_empty()
    }

    fn have_changes(&mut self) {
        if !self.is_dirty() {
            self.work();
        }
    }

    fn be_clean(&mut self) {
        if self.is_dirty() {
            self.commit(&format!("git add -A && git commit -m {}", self.fresh("Change")));
        }
    }

    fn maybe_commit(&mut self) {
        if self.rng.bool() {
            commit_all(self);
        }
    }

    /// Sees to it that the last `count` commits are unpublished, and neither merges nor the root.
    fn have_commits(&mut self, count: usize) -> Option<()> {
        let log =
            self.here.git(&["log", "--first-parent", "--format=%p", "HEAD", "--not", "--remotes"]);
        let plain = log.lines().take_while(|parents| parents.split_whitespace().count() == 1);
        (plain.count()..count).try_for_each(|_| commit_all(self))
    }

    /// Makes a branch with a commit or two, and comes back.
    fn topic(&mut self) -> String {
        let topic = self.fresh("topic");
        self.prepare(&format!("git switch -c {topic}"));
        while commit_all(self).is_none() {}
        self.maybe_commit();
        self.prepare(&format!("git switch {}", self.branch));
        topic
    }

    /// Makes this branch the server's `main`, and returns a colleague's fresh copy of it.
    fn publish(&mut self) -> TestRepo {
        let colleague = self.here.sandbox().open_repo("home/colleague");
        if !colleague.root().exists() {
            self.here.shell(
                "git init --bare ~/server.git; git remote add origin ~/server.git
                 git clone ~/server.git ~/colleague; cd ~/colleague
                 git config user.name Colleague; git config user.email colleague@example.com",
            );
        }
        self.here.git(&["push", "--force", "origin", "HEAD:main"]);
        colleague.shell("git fetch; git reset --hard origin/main");
        self.log.push("    $ git push".into());
        colleague
    }

    fn commit_as_colleague(&mut self, clone: &TestRepo) {
        self.log.push("  a colleague commits".into());
        let here = mem::replace(&mut self.here, clone.clone());
        self.edit_by_hand(&Author::Unrecorded);
        self.here = here;
        clone.commit_all(&self.fresh("Theirs"));
    }
}
