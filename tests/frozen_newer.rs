//! Data of a newer format is refused, with the advice to upgrade, and left as it is.
//!
//! Each case raises the format of one kind of file in the frozen sample, and then does a day's work.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use backtrail_testkit::{S3Server, Sandbox, run_with_input};
use bstr::ByteSlice as _;
use serde_json::json;

use crate::frozen_sample::{CLONES, HOME, Sample, clone_in, serve};
use crate::frozen_writer::kind_of;
use crate::harness::{Project, files_below, write_in_a_turn};

/// Only their names count, so nothing reads them or has anything to say.
const NEVER_READ: [&str; 2] = ["/forgotten/", "/transcripts.moved"];

/// The same content in format 1000, unless it has no format.
pub(crate) fn raised(path: &str, content: &[u8]) -> Option<Vec<u8>> {
    if path.ends_with("/config.toml") {
        return Some([b"format = 1000\n", content].concat());
    }
    let keys = [r#"{"format":1"#, r#""backtrail_format": 1"#, r#""type":"journal","format":1"#];
    let key = keys.into_iter().find(|key| content.contains_str(key))?;
    Some(content.replace(key, format!("{key}000")))
}

fn run_each(project: &Project, lines: &str) -> Vec<String> {
    let run = |line: &str| {
        let output = project.run(&Vec::from_iter(line.split(' ')));
        assert!(matches!(output.code, Some(0 | 1)), "{line}: {output}");
        output.to_string()
    };
    lines.split(", ").map(run).collect()
}

fn purge_values(project: &Project) -> [String; 3] {
    ["Price the tea", "Look up the kettle", "manual-commit"].map(|value| {
        let mut purge = project.command(&["purge", "--value-stdin", "--yes"]);
        run_with_input(&mut purge, value.as_bytes()).to_string()
    })
}

/// Runs the hooks, the worker and the commands, and returns all that each command printed.
fn work_in(project: &Project) -> Vec<String> {
    let run = |lines| run_each(project, lines);
    let mut said =
        run("doctor, blame prices, stats, search tea, transcript HEAD~4, sessions staged");
    // The installed hooks hide the exit code, so these are run without them.
    let start =
        json!({"hook_event_name": "SessionStart", "session_id": "s", "cwd": project.root()});
    for hook in [&["claude-code"][..], &["git", "post-commit"], &["git", "pre-push", "origin"]] {
        let mut command = project.command(&[&["hook"], hook].concat());
        run_with_input(&mut command, start.to_string().as_bytes()).success();
    }
    for mut agent in [project.agent()].into_iter().chain(resumed(project)) {
        let text = format!("By {}.\n", agent.session_id());
        write_in_a_turn(&mut agent, "today", &text);
        agent.exit().unwrap();
    }
    project.shell("git add today; GIT_EDITOR='echo Today >' git commit -q");
    project.shell(
        "git commit -q --amend -m Amended; git push -q origin main || ! git remote | grep .",
    );
    assert_eq!(project.git(&["log", "-1", "--format=%s"]), "Amended");
    said.extend(run(
        "hook worker, fetch, push, pause, unpause, redo --yes --force, gc, doctor --fix",
    ));
    said.extend(purge_values(project));
    said.extend(run("config set link.trailer true, enable, disable, disable --global"));
    said
}

/// Goes on with the session that was open, whose transcript is the only one that is left.
fn resumed(project: &Project) -> Option<backtrail_player::Player> {
    let folder = project.sandbox().path("home/.claude/projects");
    let old = files_below(&folder).into_iter().find(|it| it.to_string_lossy().contains("-sample-"));
    let old = old.filter(|_| project.root().ends_with("project"))?;
    let here = project.root().to_str()?.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    fs::create_dir_all(folder.join(&here)).unwrap();
    fs::copy(&old, folder.join(here).join(old.file_name()?)).unwrap();
    let (env, id) = (project.sandbox().env(), old.file_stem()?.to_str()?);
    Some(backtrail_player::Player::resume(&env, project.root(), id).unwrap())
}

/// Whether one command has both named it and said what to do.
fn is_told(said: &[String], name: &str) -> bool {
    said.iter().any(|one| one.contains(name) && one.to_lowercase().contains("upgrade backtrail"))
}

/// Tries each kind of versioned file whose path is `chosen`, and returns how many there are.
fn check_files(chosen: impl Fn(&str) -> bool) -> usize {
    let mut kinds: BTreeMap<_, Vec<_>> = BTreeMap::new();
    let files = Sample::v1().files();
    for (path, content) in files.files().filter(|(path, _)| chosen(path)) {
        if let Some(kind) = kind_of(path, content).filter(|_| raised(path, content).is_some()) {
            kinds.entry(kind).or_default().push(path);
        }
    }
    let mut faults = Vec::new();
    for (kind, paths) in &kinds {
        let sandbox = Sample::v1().thaw();
        let raise = |path: &&str| {
            let place = sandbox.path(Sample::moved(path, &sandbox));
            let content = raised(path, &fs::read(&place).unwrap()).unwrap();
            fs::write(&place, &content).unwrap();
            (place, content)
        };
        let newer: Vec<_> = paths.iter().map(raise).collect();
        let clone = CLONES.into_iter().find(|clone| paths.iter().any(|it| it.starts_with(clone)));
        let said = work_in(&Project(sandbox.open_repo(clone.unwrap_or(CLONES[0]))));

        let changed = newer.iter().filter(|(path, it)| fs::read(path).ok().as_ref() != Some(it));
        faults.extend(changed.map(|(path, _)| format!("{} was not left alone", path.display())));
        faults.extend(set_aside(&sandbox).map(|path| format!("{kind}: {path} was set aside")));
        let name = |path: &Path| path.file_name().unwrap().to_string_lossy().into_owned();
        let is_read = !NEVER_READ.iter().any(|part| paths[0].contains(part));
        if is_read && !newer.iter().any(|(path, _)| is_told(&said, &name(path))) {
            faults.push(format!("nobody was told of {kind}"));
        }
        if clone.is_some() && !kind.contains("config.toml") && !is_told(&said[..1], "format 1000") {
            faults.push(format!("`doctor` has missed {kind}"));
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
    kinds.len()
}

fn set_aside(sandbox: &Sandbox) -> impl Iterator<Item = String> {
    let paths = files_below(&sandbox.home()).into_iter().map(|it| it.display().to_string());
    paths.filter(|path| path.ends_with(".damaged"))
}

fn is_pending(path: &str) -> bool {
    path.contains("/queue/") || path.contains("/sharing/")
}

fn is_at_the_top(path: &str) -> bool {
    path.split_once("/.git/backtrail/").is_some_and(|(_, name)| !name.contains('/'))
}

#[test]
fn newer_jobs_and_notes_on_sharing_are_left() {
    assert_eq!(check_files(is_pending), 12);
}

#[test]
fn newer_files_at_the_top_of_a_clones_state_are_left() {
    assert_eq!(check_files(is_at_the_top), 11);
}

#[test]
fn newer_files_in_the_folders_of_a_clones_state_are_left() {
    let is_other = |path: &str| !is_pending(path) && !is_at_the_top(path);
    assert_eq!(check_files(|path| path.contains("/.git/backtrail/") && is_other(path)), 16);
}

#[test]
fn newer_files_in_the_home_are_left() {
    assert_eq!(check_files(|path| path.starts_with(HOME)), 11);
}

const CHECKPOINTS: &str = "refs/backtrail/checkpoints/v1";

/// Commits a newer copy of the files of `branch` that match `pattern`, and lists them with their ids.
fn raise_in_git(project: &Project, (git_dir, branch): (&str, &str), pattern: &str) -> String {
    let script = format!(
        r#"export GIT_DIR={git_dir} GIT_INDEX_FILE=~/index; git read-tree {branch}
        for path in $(git ls-files | grep -E '{pattern}'); do
            id=$(git show :$path | sed -E 's/(format": ?1)/\1000/' | git hash-object -w --stdin)
            git update-index --cacheinfo 100644,$id,$path; printf '%s\t%s\n' $id $path
        done
        git log -1 --format=%B {branch} >~/message
        git update-ref {branch} $(git commit-tree -p {branch} -F ~/message $(git write-tree))"#
    );
    let raised = project.shell(&script).stdout;
    assert_ne!(raised, "", "nothing matches {pattern}");
    raised
}

#[test]
fn newer_records_in_checkpoints_are_left_here_and_at_the_remote() {
    let (here, there) = (".git/backtrail/checkpoints.git", "../remote.git");
    let records = [r"^../[^/]*/metadata.json", "/0/metadata.json", "/task.json", "/lines/"];
    let cases = records.into_iter().flat_map(|pattern| [(here, pattern), (there, pattern)]);
    let mut faults = Vec::new();
    for (git_dir, pattern) in cases.chain([(there, "^purges/")]) {
        let sandbox = Sample::v1().thaw();
        let project = clone_in(&sandbox, "project");
        let newer = raise_in_git(&project, (git_dir, CHECKPOINTS), pattern);
        // A marker that the clone has heard of is not read again.
        project.shell("rm .git/backtrail/purges/*");
        let said = work_in(&project);
        let now = project.git(&["--git-dir", git_dir, "ls-tree", "-r", CHECKPOINTS]);
        let changed = newer.lines().filter(|file| !now.contains(file));
        faults.extend(changed.map(|file| format!("{git_dir}: {file} was not left alone")));
        if !is_told(&said, if pattern == "^purges/" { "purge marker" } else { "of checkpoint" }) {
            faults.push(format!(
                "{git_dir}: nobody was told of {pattern}: {}",
                said.iter().filter(|it| it.contains("1000")).cloned().collect::<String>()
            ));
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn a_newer_step_is_neither_expired_nor_dropped_as_damaged() {
    let sandbox = Sample::v1().thaw();
    let project = clone_in(&sandbox, "project");
    let script = r#"export GIT_DIR=.git/backtrail/steps.git
        branch=$(git for-each-ref --count=1 --format='%(refname)')
        git cat-file commit $branch | sed 's/{"format":1/&000/' >~/newer
        git update-ref $branch $(git hash-object -t commit -w ~/newer); echo $branch"#;
    let branch = project.shell(script).stdout;
    project.ok(&["config", "set", "steps.keep_days", "0"]);
    assert!(is_told(&work_in(&project), "step"));
    let kept = project.git(&["--git-dir=.git/backtrail/steps.git", "log", branch.trim()]);
    assert!(kept.contains(r#"{"format":1000"#), "{kept}");
}

#[test]
fn a_rewind_with_newer_goals_is_not_finished() {
    let sandbox = Sample::v1().thaw();
    let project = clone_in(&sandbox, "interrupted");
    let steps = ".git/backtrail/steps.git";
    let base = project.git(&["rev-parse", "HEAD"]);
    let branch = project.git(&[
        "--git-dir",
        steps,
        "branch",
        "--format=%(refname)",
        "-l",
        &format!("{base:.7}*"),
    ]);
    raise_in_git(&project, (steps, &branch), "^goals");
    assert!(is_told(&[project.run(&["rewind", "--continue", "--yes"]).stderr], "goals"));
    assert!(!project.path("large").exists());
}

#[test]
#[ignore = "needs .ci/install-s3"]
fn newer_objects_in_an_s3_bucket_are_left() {
    let (server, bucket) = (S3Server::start(), Sample::v1().part("bucket"));
    let objects = bucket.files().filter_map(|(key, content)| Some((key, raised(key, content)?)));
    let mut count = 0;
    for (key, newer) in objects {
        let sandbox = serve(&server, &bucket, Sample::v1().thaw());
        server.put(key, &newer);
        let (project, url, keys) =
            (clone_in(&sandbox, "project"), server.url("team"), server.keys(""));
        let mut purge = project.command(&["purge", "--value-stdin", "--yes", "--remote", &url]);
        let mut said = vec![project.run(&["fetch", &url]), project.run(&["push", &url, "--all"])];
        said.push(run_with_input(&mut purge, b"a value that is nowhere"));
        let said: Vec<_> = said.iter().map(ToString::to_string).collect();
        assert!(is_told(&said, key.rsplit('/').next().unwrap()), "{key}: {said:#?}");
        assert_eq!(server.get(key), newer, "{key}");
        let now = server.keys("");
        assert!(keys.iter().all(|key| now.contains(key)), "{key}: content was swept away");
        count += 1;
    }
    assert_eq!(count, 4);
}
