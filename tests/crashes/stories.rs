//! Short pieces of work, in each of which one run of Backtrail meets a fault.
//!
//! Each then goes on as a user would, and checks that nothing is lost or recorded twice.

use std::collections::BTreeMap;
use std::fs;

use backtrail_fs::random_hex;
use backtrail_player::Player;
use backtrail_testkit::{Output, Sandbox, run_with_input};
use serde_json::json;

use super::fault::{Fault, ending};
use crate::harness::{BACKTRAIL, Project, files_below, strings, wait_until, write_in_a_turn};
use crate::sharing::Server;

/// What meets the fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Victim {
    PromptHook,
    StopHook,
    PrepareCommitMsg,
    PostCommit,
    Worker,
    Rewind,
    Push,
    Purge,
}

impl Victim {
    pub(super) const ALL: [Self; 8] = [
        Self::PromptHook,
        Self::StopHook,
        Self::PrepareCommitMsg,
        Self::PostCommit,
        Self::Worker,
        Self::Rewind,
        Self::Push,
        Self::Purge,
    ];

    /// Plays its story, and returns where that took place.
    pub(super) fn suffer(self, fault: &Fault) -> Sandbox {
        let project = match self {
            Self::Rewind => rewind(fault),
            Self::Push => push(fault),
            Self::Purge => purge(fault),
            _ => record(self, fault),
        };
        assert_whole(&project, fault);
        assert!(matches!(ending(project.sandbox()), Some(0 | 1 | 124 | 137)), "it has crashed");
        project.sandbox().clone()
    }
}

fn faulty(project: &Project, fault: &Fault, args: &[&str], input: &str) -> Output {
    fault.install(project.sandbox());
    let mut command = project.sandbox().command(project.root(), "faulty");
    run_with_input(command.arg(BACKTRAIL).args(args), input.as_bytes())
}

/// Runs `work`, during which the hook that `file` installs meets the fault, if there is one.
fn in_hook(project: &Project, fault: Option<&Fault>, file: &str, work: impl FnOnce()) {
    let Some(fault) = fault else { return work() };
    fault.install(project.sandbox());
    let text = project.read(file);
    project.write(
        file,
        text.replace(&format!("then '{BACKTRAIL}'"), &format!("then faulty '{BACKTRAIL}'")),
    );
    work();
    wait_until(|| ending(project.sandbox()).is_some());
    project.write(file, text);
}

pub(super) fn assert_sound(project: &Project) {
    project.shell(
        "git fsck --strict; cd $(git rev-parse --git-common-dir)/backtrail
         git -C steps.git fsck --strict; git -C checkpoints.git fsck --strict",
    );
}

fn assert_whole(project: &Project, fault: &Fault) {
    let args: &[_] = if fault.is_noticed() { &["doctor", "--fix"] } else { &["doctor"] };
    project.ok(args);
    let jobs = files_below(&project.state("queue"));
    assert!(jobs.iter().all(|job| job.extension().is_none_or(|end| end != "json")), "{jobs:?}");
    assert_sound(project);
}

fn assert_stored_once(project: &Project, agent: &Player) {
    assert_eq!(strings(&project.json(&["sessions"]), "session_id"), [agent.session_id()]);
    let (home, source) = (project.sandbox().home(), fs::read_to_string(agent.transcript_path()));
    let source = source.unwrap().replace(home.to_str().unwrap(), "~");
    assert_eq!(project.ok(&["transcript", agent.session_id(), "--raw"]), source);
}

fn record(victim: Victim, fault: &Fault) -> Project {
    const SETTINGS: &str = ".claude/settings.local.json";
    let at = |place| (place == victim).then_some(fault);
    let project = Project::enabled();
    let mut agent = project.agent();
    write_in_a_turn(&mut agent, "first", "The first line.\n");
    project.ok(&["status"]);

    let workers = project.without_workers();
    project.write("notes", "A line of the user's.\n");
    in_hook(&project, at(Victim::PromptHook), SETTINGS, || agent.prompt("Write second").unwrap());
    agent.write("second", "The second line.\n").unwrap();
    in_hook(&project, at(Victim::StopHook), SETTINGS, || agent.finish("Done.").unwrap());
    in_hook(&project, at(Victim::PrepareCommitMsg), ".git/hooks/prepare-commit-msg", || {
        in_hook(&project, at(Victim::PostCommit), ".git/hooks/post-commit", || {
            project.commit_all("Work");
        });
    });
    assert_eq!(project.git(&["log", "-1", "--format=%s"]), "Work");
    drop(workers);
    if victim == Victim::Worker {
        faulty(&project, fault, &["hook", "worker"], "");
    }

    write_in_a_turn(&mut agent, "third", "The third line.\n");
    project.commit_all("More");
    agent.exit().unwrap();
    assert_stored_once(&project, &agent);
    let prompts =
        |commit| json!(project.slots(commit).iter().map(|it| &it["prompts"]).collect::<Vec<_>>());
    assert_eq!(prompts("HEAD~"), json!([["Write first", "Write second"]]));
    assert_eq!(prompts("HEAD"), json!([["Write third"]]));
    assert_eq!(project.json(&["checkpoints"]).as_array().unwrap().len(), 2);

    // With no step at one end of a turn, who changed what may be in doubt. It is never guessed.
    let has_lost_a_step = matches!(victim, Victim::PromptHook | Victim::StopHook);
    for (file, author) in
        [("first", "agent"), ("notes", "human"), ("second", "agent"), ("third", "agent")]
    {
        let found = &project.json(&["blame", file])[0]["author"];
        assert!(found == author || has_lost_a_step && found == "unknown", "{file} is {found}");
    }
    project
}

/// The bytes of each file, with its kind and mode.
fn work_tree(project: &Project) -> BTreeMap<String, Vec<u8>> {
    let list = project.shell("find . -name .git -prune -o ! -type d -printf '%y%m%l %p\\n'").stdout;
    let read =
        |line: &str| fs::read(project.path(line.split_once(' ').unwrap().1)).unwrap_or_default();
    list.lines().map(|line| (line.to_owned(), read(line))).collect()
}

fn rewind(fault: &Fault) -> Project {
    let project = Project::enabled();
    project.shell("mkdir -p deep/er; echo 1 >deep/er/file; echo 2 >script; chmod +x script; ln -s README link");
    let (good, step) = (work_tree(&project), project.json(&["save"])["id"].take());
    project.shell("rm -r deep link; echo 3 >deep; echo 4 >script; chmod -x script; mkdir new; echo 5 >new/file");
    let (mess, rewind) = (work_tree(&project), ["rewind", step.as_str().unwrap(), "--yes"]);
    project.ok(&["status"]);

    faulty(&project, fault, &rewind, "");
    if project.problem_codes().contains(&"rewind-interrupted".to_owned()) {
        project.ok(&["rewind", "--continue", "--yes"]);
    } else if work_tree(&project) == mess {
        project.ok(&rewind);
    }
    assert_eq!(work_tree(&project), good);
    project.ok(&["redo", "--yes"]);
    assert_eq!(work_tree(&project), mess);
    project
}

/// Has pushed two commits with a value in their prompts, and has shared the first's checkpoint.
fn sharer(server: &Server, value: &str) -> (Project, Player) {
    let project = server.recorder();
    let mut agent = project.agent();
    for file in ["first", "second"] {
        agent.prompt(&format!("Write {file} with {value}")).unwrap();
        agent.write(file, &format!("The {file} line.\n")).unwrap();
        agent.finish("Done.").unwrap();
        project.commit_all(file);
        project.git(&["push", "-q"]);
        project.ok(if file == "first" { &["push", "origin"] } else { &["status"] });
    }
    (project, agent)
}

fn assert_shared(server: &Server, project: &Project) {
    let colleague = server.guest();
    colleague.ok(&["fetch"]);
    for commit in ["HEAD~", "HEAD"] {
        let [mut theirs] = colleague.slots(commit).try_into().unwrap();
        theirs.as_object_mut().unwrap().remove("backtrail_origin");
        assert_eq!(project.slots(commit), [theirs]);
    }
    assert_eq!(colleague.ok(&["transcript", "--raw"]), project.ok(&["transcript", "--raw"]));
    assert_eq!(server.checkpoints().len(), 2);
    server.git(&["fsck", "--strict"]);
}

/// A server does not die with its client, as one in a folder does. This is what its keeper would do.
fn unlock(server: &Server) {
    server.shell("find . -name '*.lock' -delete");
}

fn push(fault: &Fault) -> Project {
    let server = Server::new();
    let (project, agent) = sharer(&server, "care");
    faulty(&project, fault, &["push", "origin"], "");
    unlock(&server);
    project.ok(&["push", "origin"]);
    assert_shared(&server, &project);
    assert_stored_once(&project, &agent);
    project
}

#[test]
fn what_a_killed_git_fetch_leaves_neither_blocks_the_next_nor_keeps_a_purged_value() {
    let (server, value) = (Server::new(), format!("plain{}", random_hex::<8>()));
    let (project, _) = sharer(&server, &value);
    project.shell(
        "cd .git/backtrail/checkpoints.git
         for pack in objects/pack/*.pack; do touch ${pack%.pack}.keep; done
         for copy in refs/remotes/*; do mv $copy $copy.lock; done",
    );
    let mut purge = project.command(&["purge", "--value-stdin", "--yes"]);
    run_with_input(&mut purge, value.as_bytes()).success();
    assert!(!project.everything_kept().contains(&value));
}

fn purge(fault: &Fault) -> Project {
    let (server, value) = (Server::new(), format!("plain{}", random_hex::<8>()));
    let (project, agent) = sharer(&server, &value);
    project.ok(&["push", "origin"]);
    let read = || project.ok(&["transcript", agent.session_id(), "--raw"]);
    let (before, purge) = (read(), ["purge", "--value-stdin", "--yes"]);

    if faulty(&project, fault, &purge, &value).code != Some(0) {
        unlock(&server);
        run_with_input(&mut project.command(&purge), value.as_bytes()).success();
    }
    assert_eq!(read(), before.replace(&value, "REDACTED"));
    assert!(!server.everything().contains(&value));
    assert!(!project.everything_kept().contains(&value));
    assert_shared(&server, &project);
    project
}
