//! The story that leaves one file of every kind that Backtrail stores.
//!
//! The clone `project` has a recorded past, and a pending job of each kind. The three others have
//! what only an interruption or `enable --global` leaves.

use std::fs;
use std::time::Duration;

use backtrail_fs::{Lock, list_dir};
use backtrail_player::Player;
use backtrail_testkit::{Sandbox, run};
use serde_json::json;

use crate::harness::{Project, wait_until, write_in_a_turn};
use crate::summarize::ANSWER;

const SETTINGS: &str = "[steps]\nkeep_days = 36500\n";

/// Plays it with the `backtrail` on the sandbox's `PATH`. Nothing changes while the locks are held.
pub(crate) fn play(sandbox: &Sandbox) -> Vec<Lock> {
    sandbox.shell(&sandbox.home(), "mkdir -m 700 .backtrail.noindex .claude").success();
    fs::write(sandbox.path("home/.backtrail.noindex/config.toml"), SETTINGS).unwrap();
    fs::write(sandbox.path("home/.claude/settings.json"), "{ \"theme\": \"dark\" }\n").unwrap();
    let project = init(sandbox, "project");
    project.shell(
        r#"printf '\000\377\r\n' >logo.bin; echo 'A shop.' >README; git add .; git commit -qm Start
        git init -q --bare --template= ../remote.git; git remote add origin ../remote.git
        git push -q origin main; backtrail enable --agent claude-code --push origin"#,
    );
    let mut agent = past(&project);
    project.shell("backtrail enable --global --agent claude-code");
    init(sandbox, "declined").shell("backtrail disable");
    let locks = [young(sandbox), interrupted(sandbox), pending(&project, &mut agent)];
    locks.into_iter().flatten().collect()
}

fn init(sandbox: &Sandbox, name: &str) -> Project {
    sandbox.shell(&sandbox.home(), &format!("git init -q --template= {name}")).success();
    Project(sandbox.open_repo(&format!("home/{name}")))
}

/// Keeps every worker from all that it would do.
fn still(project: &Project) -> Vec<Lock> {
    let names = ["standby", "sharing-next", "summaries", "sharing", "worker"];
    let hold =
        |name| Lock::acquire(&project.state(&format!("{name}.lock")), Duration::from_mins(2));
    names.map(|name| hold(name).unwrap()).into()
}

fn has(project: &Project, folder: &str, prefix: &str) -> bool {
    let paths = list_dir(&project.state(folder)).unwrap();
    paths.iter().any(|path| path.file_name().unwrap().to_string_lossy().starts_with(prefix))
}

/// Records, shares, purges, forgets and undoes. Returns a session that is still open.
fn past(project: &Project) -> Player {
    let mut first = project.agent();
    first.prompt("Price the tea").unwrap();
    first.subagent("Look up the kettle", |sub| sub.write("prices", "tea 3\npot 9\n")).unwrap();
    fs::write(first.side_file("tool-results/list.txt").unwrap(), "A long list.\n").unwrap();
    first.finish("Tea is 3. The door code is plum walrus tango.").unwrap();
    project.shell("echo 'cup 2' >>prices; git add prices; git commit -qm 'Price the tea'");
    let (id, model) =
        (first.session_id().to_owned(), json!(["sh", "-c", format!("cat >/dev/null; {ANSWER}")]));
    project.ok(&["config", "set", "summarize.command", &model.to_string()]);
    project.shell(&format!("backtrail sessions mark {id} review; backtrail summarize HEAD"));
    first.exit().unwrap();

    let mut regretted = project.agent();
    write_in_a_turn(&mut regretted, "README", "A mistake.\n");
    regretted.exit().unwrap();
    let regret = regretted.session_id();
    project.shell(&format!("backtrail undo --yes; backtrail sessions forget {regret} --yes"));

    project.shell("git push -q origin main; backtrail push");
    project.shell("printf 'plum walrus tango' | backtrail purge --value-stdin --yes");
    project.shell("git commit -q --allow-empty -m Draft; git push -q origin HEAD:refs/drafts/1");
    wait_until(|| has(project, "sharing", "untracked"));
    project.shell(
        "backtrail fetch; backtrail stats; backtrail gc; backtrail pause; backtrail unpause",
    );

    let mut second = project.agent();
    write_in_a_turn(&mut second, "hours", "9 to 5\n");
    second.say("It is QUARTERS.").unwrap();
    let rules = "[[rules]]\nid = 'capitals'\nregex = '[A-Z]{8}'\n";
    project.write(".backtrail.toml", rules);
    project.shell("backtrail status; rm .backtrail.toml");
    for ended in [first, regretted] {
        fs::remove_file(ended.transcript_path()).unwrap();
        fs::remove_dir_all(ended.transcript_path().with_extension("")).ok();
    }
    second
}

/// Leaves jobs, a staged file, a due summary, a reservation and an announced push.
fn pending(project: &Project, agent: &mut Player) -> Vec<Lock> {
    let mut locks = still(project);
    project.shell("backtrail config set summarize.after_commit true; git add hours");
    project.shell("git commit -qm 'Give the hours'");
    drop(locks.pop());
    project.ok(&["status"]);
    // Broken rules park the slot of this commit, and its lines behind that.
    write_in_a_turn(agent, "menu", "scones\n");
    project.write(".backtrail.toml", "[[rules]]\nid = 'broken'\nregex = '('\n");
    project.shell("git add menu; git commit -qm 'Write the menu'; backtrail status");
    locks.push(project.without_workers());
    project.shell("rm .backtrail.toml");

    // An edit tool would name its file by a path that is another when the sample is opened.
    agent.prompt("Write staff and notes").unwrap();
    agent.shell("echo Ada >staff; echo 'Not committed.' >notes").unwrap();
    agent.finish("Done.").unwrap();
    project.shell("git add staff; git commit -qm Staff; git commit -q --amend -m 'List the staff'");
    let mut staged = project.agent();
    staged.prompt("Is the samovar hot?").unwrap();
    staged.finish("It is boiling.").unwrap();
    staged.exit().unwrap();
    fs::remove_file(staged.transcript_path()).unwrap();

    // A hook whose time runs out leaves the files to a job. It asks git after a change of settings.
    project.shell(
        r#"git config core.ignoreCase false; cd ../../bin; mkdir real; mv git real
        echo '#!/bin/sh
        case " $* " in *" config "*) sleep 2;; esac; exec ~/../bin/real/git "$@"' >git; chmod +x git"#,
    );
    agent.prompt("Think").unwrap();
    project.shell("cd ../../bin; mv real/git git");
    project.shell("git add notes; GIT_EDITOR=false git commit -q || true");
    // Outside git the announcement has no process id, which might be a live one's when it is opened.
    project.shell("git push -q --no-verify origin main");
    project.shell(
        "tip=$(git rev-parse HEAD)
        echo refs/heads/main $tip refs/heads/main $tip | backtrail hook git pre-push origin x",
    );
    locks
}

/// A session from before the first commit, whose lane has moved since.
fn young(sandbox: &Sandbox) -> Vec<Lock> {
    let project = init(sandbox, "young");
    let mut agent = project.agent();
    agent.prompt("Begin").unwrap();
    agent.finish("Begun.").unwrap();
    agent.exit().unwrap();
    project.shell("backtrail status");
    let locks = still(&project);
    project.shell("git commit -q --allow-empty -m Young");
    fs::remove_file(agent.transcript_path()).unwrap();
    drop(locks);
    wait_until(|| {
        project.ok(&["hook", "worker"]);
        has(&project, "notices", "")
    });
    still(&project)
}

/// A write to Entire's branch, a rewind and a `forget`, none of which came to its end.
fn interrupted(sandbox: &Sandbox) -> Vec<Lock> {
    let project = init(sandbox, "interrupted");
    project.shell(
        "head -c 40000 /dev/zero >large; git add large; git commit -qm Large
        git branch entire; backtrail enable --agent claude-code --entire; backtrail save Whole",
    );
    let mut agent = project.agent();
    write_in_a_turn(&mut agent, "a", "A.\n");
    agent.exit().unwrap();
    project.shell("git add a; git commit -qm A; backtrail status; rm large");
    let mut secret = project.agent();
    secret.prompt("A secret").unwrap();
    secret.exit().unwrap();
    project.shell("backtrail status; backtrail gc");
    for ended in [&agent, &secret] {
        fs::remove_file(ended.transcript_path()).unwrap();
    }

    let steps = project.json(&["steps"]);
    let whole = steps.as_array().unwrap().last().unwrap()["id"].as_str().unwrap();
    project
        .shell(&format!("trap '' XFSZ; ulimit -f 32; ! backtrail rewind {whole} --yes -- large"));
    let git = sandbox.path("bin/git");
    let fatal = format!(
        "#!/bin/sh\ncase \" $* \" in *' --batch-all-objects '*) kill -9 $PPID;; esac\nexec '{}' \"$@\"\n",
        git.display()
    );
    project.write("../../fatal/git", fatal);
    project.shell("chmod +x ../../fatal/git");
    let mut forget = project.command(&["sessions", "forget", secret.session_id(), "--yes"]);
    assert_eq!(run(forget.env("PATH", sandbox.path("fatal"))).code, None);
    let locks = still(&project);
    // The branch `entire` stood where Entire's needs a folder.
    project.shell("git branch -qD entire");
    locks
}
