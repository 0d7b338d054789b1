//! One day's work, in every kind of repository.

use std::fs;

use backtrail_testkit::Sandbox;
use serde_json::json;

use crate::harness::{BACKTRAIL, Project, strings, write_in_a_turn};

/// Makes `origin.git`, with two commits and two folders. `init` is given to `git init`.
fn origin(init: &str) -> String {
    format!(
        "git init -q {init} seed; cd seed; mkdir src docs
         echo One >src/old; echo Manual >docs/manual; git add .; git commit -qm First
         echo Two >>src/old; git commit -qam Second; cd ..
         git clone -q --bare seed origin.git; git -C origin.git config uploadpack.allowFilter true
         url=file://$PWD/origin.git"
    )
}

/// Runs a script in the home, after which there is a work tree at `folder`.
fn project_at(folder: &str, init: &str, script: &str) -> Project {
    let sandbox = Sandbox::new();
    sandbox.shell(&sandbox.home(), &format!("{}\n{script}", origin(init))).success();
    Project(sandbox.open_repo(&format!("home/{folder}")))
}

fn project(script: &str) -> Project {
    project_at("project", "", script)
}

/// All that the user's repository has, but for its hooks.
fn own_data(project: &Project) -> String {
    let script = "git for-each-ref; git count-objects -v; git ls-files --sparse --stage -t";
    project.shell(script).stdout
}

fn work_a_day(project: &Project, file: &str) {
    let before = own_data(project);
    project.ok(&["enable", "--agent", "claude-code"]);
    let mut agent = project.agent();
    project.write("notes", "Never committed.\r\n");
    write_in_a_turn(&mut agent, file, "The first line.\nThe second line.\n");
    agent.prompt("Tidy up").unwrap();
    agent.shell(&format!("rm notes; echo Spoilt >'{file}'")).unwrap();
    agent.finish("Tidied.").unwrap();
    project.ok(&["undo", "--yes"]);
    assert_eq!(project.read("notes"), "Never committed.\r\n");
    assert_eq!(own_data(project), before);

    project.write(file, project.read(file) + "A line of the user's.\n");
    project.git(&["add", file]);
    project.git(&["commit", "-qm", "Work"]);
    assert_eq!(project.linked("HEAD"), [agent.session_id()]);
    project.git(&["commit", "-q", "--amend", "-m", "Amended"]);
    agent.exit().unwrap();
    assert_story(project, file);
    project.ok(&["fork", "HEAD"]);

    let (home, branch) = (project.sandbox().home(), "HEAD:refs/heads/work");
    project.git(&["push", "-q", "origin", branch]);
    project.git(&["fetch", "-q", "origin", "work:refs/remotes/origin/work"]);
    project.ok(&["push", "origin"]);
    let other = Sandbox::new();
    let clone = format!("git clone -q -b work '{}/origin.git' other", home.display());
    other.shell(&other.home(), &clone).success();
    let colleague = Project(other.open_repo("home/other"));
    colleague.ok(&["fetch", "origin"]);
    assert_story(&colleague, file);

    project.ok(&["gc"]);
    assert_eq!(project.json(&["doctor"]), json!({"problems": []}));
    project.shell(&format!(
        r#"state=$(git rev-parse --git-common-dir)/backtrail; git fsck
           for store in steps checkpoints; do git --git-dir="$state/$store.git" fsck --strict; done
           '{BACKTRAIL}' disable; git commit -q --allow-empty -m Unrecorded"#
    ));
    assert_eq!(project.trailers(), [""; 0]);
}

fn assert_story(project: &Project, file: &str) {
    let lines = project.json(&["blame", file]);
    assert_eq!(strings(&lines, "author"), ["agent", "agent", "human"]);
    assert!(project.ok(&["why", &format!("{file}:2")]).contains(&format!("> Write {file}")));
    assert_eq!(project.json(&["search", "Tidied"]).as_array().unwrap().len(), 1);
    assert_eq!(project.json(&["log", "-n", "1"])[0]["lines"]["agent"], 2);
}

#[test]
fn reftable() {
    let sandbox = Sandbox::new();
    let made = sandbox.shell(&sandbox.home(), "git init -q --ref-format=reftable probe");
    if made.code != Some(0) {
        // It came with git 2.45.
        return assert!(made.stderr.contains("unknown option"), "{made}");
    }
    let script = "git config --global init.defaultRefFormat reftable
        git clone -q --ref-format=reftable $url project";
    work_a_day(&project_at("project", "--ref-format=reftable", script), "src/new");
}

#[test]
fn sha256() {
    work_a_day(
        &project_at("project", "--object-format=sha256", "git clone -q $url project"),
        "new",
    );
}

#[test]
fn shallow() {
    work_a_day(&project("git clone -q --depth 1 $url project"), "src/new");
}

#[test]
fn partial() {
    for filter in ["blob:none", "tree:0"] {
        work_a_day(&project(&format!("git clone -q --filter={filter} $url project")), "src/new");
    }
}

#[test]
fn sparse() {
    for how in ["--cone src", "--sparse-index src", "--no-cone /src/ /notes"] {
        let project = project(&format!(
            "git clone -q --filter=blob:none --sparse $url project
             git -C project sparse-checkout set {how}"
        ));
        // Git writes the empty tree whenever it has to expand a sparse index.
        project.shell("git hash-object -w -t tree /dev/null");
        work_a_day(&project, "src/new");
        assert!(!project.path("docs").exists(), "{how}");
    }
}

const SUPERPROJECT: &str = "git config --global protocol.file.allow always
    git clone -q $url project; cd project; git submodule -q add $url inner; git commit -qm Inner";

#[test]
fn with_a_submodule() {
    let project = project(SUPERPROJECT);
    project.write("inner/unsaved", "Only here.\n");
    work_a_day(&project, "src/new");
    assert_eq!(project.read("inner/unsaved"), "Only here.\n");
}

#[test]
fn in_a_submodule() {
    work_a_day(&project_at("project/inner", "", SUPERPROJECT), "src/new");
}

#[test]
#[ignore = "needs git-lfs"]
fn lfs() {
    let project = project(
        r"git clone -q $url project; cd project; git lfs install; git lfs track '*.bin'
          printf '\0old' >large.bin; git add .; git commit -qm Large",
    );
    work_a_day(&project, "src/new");
    // Its own hook has still run.
    assert!(project.sandbox().home().join("origin.git/lfs/objects").exists());

    project.ok(&["enable"]);
    let mut agent = project.agent();
    write_in_a_turn(&mut agent, "large.bin", "\0first");
    project.commit_all("By the agent");
    assert!(project.git(&["show", "HEAD:large.bin"]).starts_with("version https"));
    assert_eq!(strings(&project.json(&["blame", "large.bin"]), "author"), ["agent"]);
    write_in_a_turn(&mut agent, "large.bin", "\0second");
    project.ok(&["undo", "--yes"]);
    assert_eq!(fs::read(project.path("large.bin")).unwrap(), b"\0first");
}

#[test]
fn with_no_commits() {
    work_a_day(&project("git init -q project; git -C project remote add origin $url"), "new");
}

#[test]
fn with_a_detached_head() {
    work_a_day(&project("git clone -q $url project; git -C project switch -qd HEAD~"), "src/new");
}

#[test]
fn bare_with_work_trees() {
    let script = "git clone -q --bare $url bare.git; cd bare.git
        git worktree add -q ../first; git worktree add -q ../project";
    work_a_day(&project(script), "src/new");
}

#[test]
fn with_its_git_folder_elsewhere() {
    work_a_day(&project("git clone -q --separate-git-dir apart.git $url project"), "src/new");
}

#[test]
fn with_spaces_and_other_scripts_in_its_paths() {
    let folder = "Мои файлы/O'Brien's 项目 $HOME \"x\" 🦀";
    let script = format!("git clone -q $url {}", shlex::try_quote(folder).unwrap());
    work_a_day(&project_at(folder, "", &script), "src/ملف جديد/naïve \"名前\".txt");
}
