//! The hooks of every agent but Claude Code.

use std::fs;
use std::path::PathBuf;

use backtrail_agents::{Agent, EventKind, HookCall, Inspection, Site, Weight};
use backtrail_git::Repository;
use backtrail_testkit::{Sandbox, TestRepo};
use serde_json::{Value, json};

use crate::others::{Sample, agent};

const FILES: [(&str, &str); 7] = [
    ("codex", ".codex/hooks.json"),
    ("gemini", ".gemini/settings.json"),
    ("opencode", ".opencode/plugins/backtrail.ts"),
    ("pi", ".pi/extensions/backtrail.ts"),
    ("copilot", ".github/hooks/backtrail.json"),
    ("cursor", ".cursor/hooks.json"),
    ("droid", ".factory/settings.json"),
];
const THEIRS: &str = "{\n\t\"hooks\": {\"Other\": [{\"command\": \"mine\"}]}\n}";

struct Hooks<'a>(&'a TestRepo, &'static dyn Agent);

impl Hooks<'_> {
    fn at<T>(&self, is_global: bool, act: impl FnOnce(Site, &std::path::Path) -> T) -> T {
        let (env, home) = (self.0.sandbox().env(), self.0.sandbox().path("state"));
        let repository = crate::install::open(self.0);
        let repository: &Repository = &repository;
        match is_global {
            true => act(Site::User { env: &env, work_tree: None }, &home),
            false => act(Site::Clone(repository), &repository.common_dir().join("backtrail")),
        }
    }

    fn install(&self, is_global: bool) -> Vec<PathBuf> {
        let launch = |args: &[&str]| format!("backtrail hook {};", args.join(" "));
        self.at(is_global, |site, state| self.1.install(site, state, &launch)).expect("it fits")
    }

    fn uninstall(&self, is_global: bool) -> bool {
        self.at(is_global, |site, state| self.1.uninstall(site, state)).expect("it can be read")
    }

    fn inspect(&self, is_global: bool) -> Inspection {
        self.at(is_global, |site, _| self.1.inspect(site)).expect("git runs")
    }

    fn needs(&self) -> usize {
        self.inspect(false).notes.iter().filter(|note| note.weight == Weight::Permission).count()
    }
}

#[test]
fn a_clone_gets_hooks_that_git_does_not_see_and_that_leave_no_trace() {
    for (name, file) in FILES {
        let repo = Sandbox::new().init_repo("repo");
        let hooks = Hooks(&repo, agent(name));
        assert!(!hooks.inspect(false).is_working());
        assert_eq!(hooks.install(false), [repo.path(file)]);
        let written = repo.read(file);
        hooks.install(false);
        assert_eq!(repo.read(file), written);
        assert!(hooks.inspect(false).is_working(), "{name}");
        assert_eq!(repo.git(&["status", "--porcelain"]), "");
        assert!(hooks.uninstall(false) && !hooks.uninstall(false));
        assert_eq!(fs::read_dir(repo.root()).unwrap().count(), 1, "{name}");
    }
}

#[test]
fn a_tracked_file_is_left_alone_and_clones_share_the_users_with_its_own_hooks() {
    for (name, file) in FILES {
        let sandbox = Sandbox::new();
        let repos = ["one", "two"].map(|name| sandbox.init_repo(name));
        let [one, two] = repos.each_ref().map(|repo| {
            repo.write(file, THEIRS);
            repo.commit_all("Share the settings");
            Hooks(repo, agent(name))
        });
        let files = [one.install(false), two.install(false), one.install(true)].concat();
        assert!(files.iter().all(|file| file.starts_with(sandbox.home())), "{name}");
        assert!(one.uninstall(true));
        assert!(one.inspect(false).is_working() && !one.inspect(true).is_working(), "{name}");
        assert!(one.uninstall(false));
        assert!(two.inspect(false).is_working() && !one.inspect(false).is_working(), "{name}");
        assert!(two.uninstall(false));
        let left = files.iter().filter_map(|file| fs::read_to_string(file).ok());
        assert!(!left.collect::<String>().contains("backtrail"), "{name}");
        assert_eq!(repos[0].git(&["status", "--porcelain"]), "");
    }
}

#[test]
fn droids_hooks_file_keeps_its_shape() {
    let repo = Sandbox::new().init_repo("repo");
    let (hooks, theirs) =
        (Hooks(&repo, agent("droid")), r#"{"Stop": [{"hooks": [{"command": "mine"}]}]}"#);
    repo.write(".factory/hooks.json", theirs);
    assert_eq!(hooks.install(false), [repo.path(".factory/hooks.json")]);
    let written: Value = serde_json::from_str(&repo.read(".factory/hooks.json")).unwrap();
    assert!(written["hooks"].is_null() && written["Stop"][1].is_object());
    assert!(hooks.inspect(false).is_working() && hooks.uninstall(false));
    assert_eq!(repo.read(".factory/hooks.json"), theirs);
}

#[test]
fn trust_is_reported_until_the_user_grants_it() {
    for (name, file, before, after) in [
        ("gemini", ".gemini/trustedFolders.json", 1, 0),
        ("copilot", ".copilot/config.json", 1, 0),
        ("codex", ".codex/config.toml", 2, 1),
    ] {
        let repo = Sandbox::new().init_repo("repo");
        let (hooks, root) = (Hooks(&repo, agent(name)), repo.root().to_str().unwrap());
        hooks.install(false);
        assert_eq!(hooks.needs(), before, "{name}");
        let grant = match name {
            "gemini" => json!({root: "TRUST_FOLDER"}).to_string(),
            "copilot" => {
                format!("// Managed automatically.\n{}", json!({"trustedFolders": [root]}))
            }
            _ => format!("[projects.\"{root}\"]\ntrust_level = \"trusted\""),
        };
        repo.write(repo.sandbox().home().join(file), grant);
        assert_eq!(hooks.needs(), after, "{name}");
    }
}

#[test]
fn a_subagent_of_copilots_is_no_session() {
    let (sample, env) = (Sample::named("copilot/subagent.hooks.jsonl"), Sandbox::new().env());
    let events = sample.records().into_iter().filter_map(|hook| {
        let payload = hook["stdin"].to_string();
        let call =
            HookCall { env: &env, event: hook["event"].as_str(), payload: payload.as_bytes() };
        sample.agent.parse_hook(&call).unwrap()
    });
    let events: Vec<_> = events.collect();
    let kinds: Vec<&EventKind> = events.iter().map(|event| &event.kind).collect();
    assert_eq!(
        format!("{kinds:?}"),
        "[SessionStart, Prompt, BeforeShell, TaskEnd, TurnEnd, SessionEnd]"
    );
    assert!(events.iter().all(|event| event.session_id == events[0].session_id));
}
