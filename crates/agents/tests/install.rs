use std::fs;
use std::os::unix::fs::PermissionsExt as _;
use std::path::PathBuf;

use backtrail_agents::{Error, Result, Site};
use backtrail_git::Repository;
use backtrail_testkit::{Sandbox, TestRepo};
use serde_json::{Value, json};

use crate::claude;

pub(crate) const SETTINGS: &str = ".claude/settings.local.json";
pub(crate) const COMMAND: &str = "backtrail hook claude-code || true";
const THEIRS: &str = "{\r\n\t\"z\": 1.50,\r\n\t\"hooks\": {\"Stop\": [{\"hooks\": [{\"command\": \"say done\"}]}], \
                      \"PreCompact\": []},\r\n\t\"a\": \"\\u00e9\"}";

pub(crate) fn new_repo() -> TestRepo {
    let sandbox = Sandbox::new();
    let root = sandbox.path("system");
    let repo = sandbox.with_var("BACKTRAIL_SYSTEM_ROOT", root).init_repo("repo");
    repo.commit_all("start");
    repo
}

pub(crate) fn open(repo: &TestRepo) -> Repository {
    Repository::discover(&repo.sandbox().env(), repo.root()).expect("it is a repository")
}

pub(crate) fn install(repo: &TestRepo, command: &str) -> Result<Vec<PathBuf>> {
    let repository = open(repo);
    claude().install(Site::Clone(&repository), &repository.common_dir().join("backtrail"), &|_| {
        command.into()
    })
}

fn uninstall(repo: &TestRepo) -> Result<bool> {
    let repository = open(repo);
    claude().uninstall(Site::Clone(&repository), &repository.common_dir().join("backtrail"))
}

pub(crate) fn edit(repo: &TestRepo, change: impl FnOnce(&mut Value)) {
    let mut settings = settings(repo);
    change(&mut settings);
    repo.write(SETTINGS, settings.to_string());
}

fn settings(repo: &TestRepo) -> Value {
    serde_json::from_str(&repo.read(SETTINGS)).expect("the settings are JSON")
}

/// Every name, link and content in the sandbox, but for Backtrail's own folder.
fn snapshot(repo: &TestRepo) -> String {
    let script = "find . -name backtrail -prune -o -name index -o -type f -exec cksum {} + \
                  -o -type l -exec readlink {} \\; -o -print | sort";
    repo.sandbox().shell(repo.sandbox().root(), script).success().stdout
}

fn status(repo: &TestRepo) -> String {
    repo.git(&["status", "--porcelain", "--untracked-files=all"])
}

#[test]
fn uninstalling_restores_every_starting_point_exactly() {
    for start in [
        ":",
        "rm -r .git/info",
        "mkdir .claude",
        "mkdir .claude; touch $F",
        "mkdir .claude; echo '{\"hooks\":{}}' > $F; echo /$F >> .git/info/exclude",
        "mkdir .claude; echo '{ }' > ../dotfile; ln -s ../../dotfile $F",
        "mkdir .claude; ln -s ../../missing $F",
        "mkdir 'my [agents]'; ln -s 'my [agents]' .claude; git add .; git commit -qm link",
    ] {
        let repo = new_repo();
        repo.shell(&format!("F={SETTINGS}; {start}"));
        let before = snapshot(&repo);
        assert_eq!(install(&repo, COMMAND).unwrap(), [repo.path(SETTINGS)]);
        install(&repo, "/new/backtrail hook claude-code").unwrap();
        assert!(claude().inspect(Site::Clone(&open(&repo))).unwrap().is_working(), "{start}");
        assert_eq!(
            (status(&repo), repo.read(SETTINGS).matches("backtrail").count()),
            (String::new(), 8),
            "{start}"
        );
        assert!(!repo.read(SETTINGS).contains(COMMAND));

        assert!(uninstall(&repo).unwrap());
        assert_eq!(snapshot(&repo), before, "{start}");
        assert!(!uninstall(&repo).unwrap());
    }
}

#[test]
fn the_users_settings_hooks_order_and_mode_stay() {
    let repo = new_repo();
    repo.write(SETTINGS, THEIRS);
    repo.shell(&format!("chmod 640 {SETTINGS}"));
    install(&repo, COMMAND).unwrap();
    let (text, settings) = (repo.read(SETTINGS), settings(&repo));
    assert!(text.starts_with("{\r\n\t\"z\": 1.5,\r\n\t\"hooks\": {\r\n\t\t\"Stop\""), "{text}");
    assert_eq!(settings["hooks"]["Stop"][0]["hooks"][0]["command"], "say done");
    assert_eq!(
        settings["hooks"]["PreToolUse"],
        json!([{"matcher": "Bash", "hooks": [{"type": "command", "command": COMMAND, "timeout": 30}]}])
    );
    install(&repo, COMMAND).unwrap();
    assert_eq!(repo.read(SETTINGS), text);

    repo.shell("cd ..; mv repo moved");
    let repo = repo.sandbox().open_repo("moved");
    uninstall(&repo).unwrap();
    assert_eq!(repo.read(SETTINGS), THEIRS);
    assert_eq!(repo.path(SETTINGS).metadata().unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn later_changes_survive_uninstalling_with_or_without_a_reinstall() {
    for reinstall in [false, true] {
        let repo = new_repo();
        install(&repo, COMMAND).unwrap();
        let theirs = json!({"command": "say done"});
        edit(&repo, |settings| {
            settings["model"] = json!("opus");
            settings["hooks"]["Stop"][0]["hooks"].as_array_mut().unwrap().push(theirs.clone());
        });
        if reinstall {
            install(&repo, "/new/backtrail hook claude-code").unwrap();
        }
        assert!(uninstall(&repo).unwrap());
        assert_eq!(
            settings(&repo),
            json!({"hooks": {"Stop": [{"hooks": [theirs]}]}, "model": "opus"})
        );
    }
}

#[test]
fn a_lost_or_damaged_backup_does_not_keep_the_hooks_in() {
    for damage in ["rm -r .git/backtrail", "echo x > .git/backtrail/claude-code-settings.json"] {
        let repo = new_repo();
        repo.write(SETTINGS, r#"{"model":"opus"}"#);
        install(&repo, COMMAND).unwrap();
        repo.shell(damage);
        assert!(uninstall(&repo).unwrap());
        assert_eq!(settings(&repo), json!({"model": "opus"}));
    }
}

#[test]
fn settings_that_cannot_be_edited_are_refused_and_nothing_is_touched() {
    for (text, reason) in [
        ("{\n\"private\",}", "is not valid JSON at line 2, column 10"),
        ("[]", "the top level is not an object"),
        (r#"{"hooks":[]}"#, "`hooks` is not an object"),
        (r#"{"hooks":{"Stop":"private"}}"#, "`hooks.Stop` is not a list"),
    ] {
        let repo = new_repo();
        repo.write(SETTINGS, text);
        let before = snapshot(&repo);
        let error = install(&repo, COMMAND).unwrap_err();
        assert!(error.to_string().ends_with(reason) && error.hint().is_some(), "{error}");
        assert!(!uninstall(&repo).unwrap());
        assert_eq!(snapshot(&repo), before);
    }
}

#[test]
fn broken_settings_that_hold_our_hooks_are_left_for_the_user_to_mend() {
    let repo = new_repo();
    install(&repo, COMMAND).unwrap();
    repo.write(SETTINGS, repo.read(SETTINGS) + ",");
    let before = snapshot(&repo);
    assert!(matches!(uninstall(&repo), Err(Error::SettingsMalformed { .. })));
    assert_eq!(snapshot(&repo), before);
}

#[test]
fn a_tracked_file_is_refused_even_behind_a_link() {
    for start in
        ["echo {} > $F; git add .", "echo {} > team.json; git add .; ln -s ../team.json $F"]
    {
        let repo = new_repo();
        repo.shell(&format!("F={SETTINGS}; mkdir .claude; {start}"));
        let error = install(&repo, COMMAND).unwrap_err();
        assert!(error.hint().unwrap().contains("git rm --cached"), "{error}");
        assert_eq!(repo.read(SETTINGS), "{}\n");
    }
}

#[test]
fn a_linked_work_tree_is_served_by_the_main_one() {
    let repo = new_repo();
    repo.git(&["worktree", "add", "--quiet", "../linked"]);
    let linked = repo.sandbox().open_repo("linked");
    assert_eq!(install(&linked, COMMAND).unwrap(), [repo.path(SETTINGS)]);
    assert!(claude().inspect(Site::Clone(&open(&linked))).unwrap().is_working());
    assert!(uninstall(&repo).unwrap() && !repo.path(".claude").exists());
}

#[test]
fn each_work_tree_of_a_bare_repository_gets_its_own_file() {
    for bare in ["bare.git", "project/.git"] {
        let repo = new_repo();
        let add = |name: &str| {
            repo.shell(&format!("cd ..; git -C {bare} worktree add --quiet \"$PWD/{name}\""));
            repo.sandbox().open_repo(name)
        };
        repo.git(&["clone", "--quiet", "--bare", ".", &format!("../{bare}")]);
        let (one, two) = (add("one"), add("two"));
        assert_eq!(install(&two, COMMAND).unwrap(), [two.path(SETTINGS), one.path(SETTINGS)]);
        assert_eq!(status(&one), "");
        assert_eq!(claude().inspect(Site::Clone(&open(&add("later")))).unwrap().missing.len(), 8);
        assert!(uninstall(&one).unwrap());
        assert!(!one.path(".claude").exists() && !two.path(".claude").exists());
    }
}

#[test]
fn the_users_hooks_and_a_clones_are_kept_apart() {
    let repo = new_repo();
    let (repository, state) = (open(&repo), repo.sandbox().path("backtrail"));
    let user = Site::User { env: repository.env(), work_tree: Some(repo.root()) };
    let sites = [user, Site::Clone(&repository)];
    let working = || sites.map(|site| claude().inspect(site).unwrap().is_working());
    let before = snapshot(&repo);
    assert_eq!(
        claude().install(user, &state, &|_| COMMAND.into()).unwrap(),
        [repo.sandbox().home().join(".claude/settings.json")]
    );
    assert_eq!(working(), [true, false]);
    install(&repo, COMMAND).unwrap();
    assert!(claude().uninstall(user, &state).unwrap());
    assert_eq!(working(), [false, true]);
    uninstall(&repo).unwrap();
    assert_eq!(snapshot(&repo), before);
}

#[test]
fn the_agent_is_detected_by_its_folder_or_its_program() {
    let repo = new_repo();
    let env = repo.sandbox().env().with("PATH", repo.sandbox().path("tools"));
    let detect = |env: &_| claude().detect(Site::User { env, work_tree: Some(repo.root()) });
    assert!(!detect(&env));
    assert!(detect(&env.clone().with("CLAUDE_CONFIG_DIR", repo.root())));
    for folder in [repo.path(".claude"), repo.sandbox().home().join(".claude")] {
        fs::create_dir(&folder).unwrap();
        assert!(detect(&env));
        fs::remove_dir(folder).unwrap();
    }
    repo.shell("mkdir ../tools; touch ../tools/claude; chmod +x ../tools/claude");
    assert!(detect(&env));
}
