//! `stats`: each response and each line counts once, and in the right row.
//!
//! A scripted agent's every response has 100 tokens of input and 20 of output.

use std::fs;

use serde_json::{Value, json};

use crate::entire::{BRANCH, slot};
use crate::harness::{Project, files_below, write_in_a_turn};
use crate::planted::delegate_and_spill;
use crate::scene::Scene;
use crate::sharing::Server;

const KINDS: [&str; 5] = [
    "input_tokens",
    "cache_creation_tokens",
    "cache_read_tokens",
    "output_tokens",
    "api_call_count",
];

impl Project {
    #[track_caller]
    pub(crate) fn total(&self, args: &[&str]) -> Value {
        self.json(&[&["stats"], args].concat())["total"].take()
    }

    /// Each row as its key, its calls and its subagents', and any lines as agent/human/unknown.
    #[track_caller]
    fn rows(&self, by: &str, args: &[&str]) -> Vec<String> {
        let report = self.json(&[&["stats", "--by", by], args].concat());
        let rows = report["rows"].as_array().unwrap();
        let sum = rows.iter().map(|row| row["total_tokens"].as_u64().unwrap()).sum::<u64>();
        assert_eq!(report["total"]["total_tokens"], sum);
        rows.iter()
            .map(|row| format!("{} {}", row["key"].as_str().unwrap_or("?"), brief(row)))
            .collect()
    }

    /// Imports a Claude Code session, with a response for each time, model and usage.
    pub(crate) fn spend(&self, session: &str, responses: &[(&str, &str, Value)]) {
        let mut text = String::new();
        for (number, (time, model, usage)) in responses.iter().enumerate() {
            let id = format!("msg_{session:_>20}_{number}");
            let asked = json!({"role": "user", "content": format!("Work on {session}")});
            let said = json!({"role": "assistant", "id": id, "model": model, "usage": usage,
                "content": [{"type": "text", "text": "Done."}]});
            for message in [asked, said] {
                let record = json!({"type": message["role"], "sessionId": session, "timestamp": time,
                    "uuid": format!("{id}{}", message["role"]), "message": message});
                text += &format!("{record}\n");
            }
        }
        self.write("../spent.jsonl", text);
        self.ok(&["import", "../spent.jsonl"]);
    }

    fn commit_as(&self, author: &str, time: &str, message: &str) {
        self.shell(&format!(
            "git add -A; GIT_AUTHOR_NAME={author} GIT_COMMITTER_DATE={time} \
             git commit -q --allow-empty -m '{message}'"
        ));
    }
}

fn brief(figures: &Value) -> String {
    let subagents = figures["subagent_tokens"]["api_call_count"].as_u64().unwrap_or(0);
    let lines = &figures["lines"];
    let lines = lines
        .is_object()
        .then(|| format!(" {}/{}/{}", lines["agent"], lines["human"], lines["unknown"]));
    format!("{}+{subagents}{}", figures["api_call_count"], lines.unwrap_or_default())
}

fn sorted(mut rows: Vec<String>) -> Vec<String> {
    rows.sort();
    rows
}

#[test]
fn nothing_recorded_is_said_and_costs_nothing() {
    let project = Project(backtrail_testkit::Sandbox::new().init_repo("home/unborn"));
    let output = project.run(&["stats"]).success();
    assert_eq!((&*output.stdout, &*output.stderr), ("", "No tokens have been recorded yet.\n"));
    let report = project.json(&["stats", "--by", "author"]);
    let total = json!({
        "input_tokens": 0, "cache_creation_tokens": 0, "cache_read_tokens": 0, "output_tokens": 0,
        "api_call_count": 0, "total_tokens": 0, "cost_usd": 0.0, "unpriced_tokens": 0,
        "lines": null, "agent_percentage": null,
    });
    assert_eq!((&report["total"], &report["rows"]), (&total, &json!([])));
    assert_eq!(project.run(&["stats", "--by", "week"]).code, Some(2));
    assert!(project.run(&["stats", "--since", "soon"]).stderr.contains("such as 2026-12-01"));
}

#[test]
fn checkpoints_forks_and_resumed_sessions_count_each_response_once() {
    let project = Project::enabled();
    let mut agent = project.agent();
    delegate_and_spill(&mut agent, "logs", "One\nTwo\n");
    project.commit_all("Logs");
    project.commit_with(&mut agent, "a");
    agent.exit().unwrap();
    let id = agent.session_id();
    assert_eq!(project.rows("session", &[]), [format!("{id} 5+2 3/0/0")]);

    let fork = project.plant(&["fork", "HEAD"]);
    let mut forked = project.go_on(&fork);
    project.commit_with(&mut forked, "b");
    project.clean_up_agent();
    let restored = project.plant(&["resume", id]);
    assert_eq!(restored.id(), id);
    write_in_a_turn(&mut project.go_on(&restored), "c", "Not committed\n");

    let expected = [format!("{id} 7+2 3/0/0"), format!("{} 2+0 1/0/0", fork.id())];
    assert_eq!(project.rows("session", &[]), expected);
    let total = project.total(&[]);
    assert_eq!(KINDS.map(|kind| &total[kind]), [900, 0, 0, 180, 9]);
    assert_eq!(KINDS.map(|kind| &total["subagent_tokens"][kind]), [200, 0, 0, 40, 2]);
    assert_eq!(total["total_tokens"], 1320);

    let theirs = project.on_another_machine();
    assert_eq!(brief(&theirs.total(&[])), "7+2 4/0/0");
}

#[test]
fn every_agents_samples_agree_with_the_list_of_sessions() {
    let project = Project::plain();
    project.run(&["import", concat!(env!("CARGO_MANIFEST_DIR"), "/crates/agents/tests/samples")]);
    let line = |session: &Value, id: &str, usage: &Value| {
        let figures = [usage, &usage["subagent_tokens"]]
            .map(|usage| KINDS.map(|kind| usage[kind].as_u64().unwrap_or(0)));
        (figures != [[0; 5]; 2])
            .then(|| format!("{} {} {figures:?}", session["agent"], session[id]))
    };
    let (sessions, stats) =
        (project.json(&["sessions"]), project.json(&["stats", "--by", "session"]));
    let listed = sessions.as_array().unwrap().iter();
    let listed = listed.filter_map(|it| line(it, "session_id", &it["token_usage"]));
    let counted = stats["rows"].as_array().unwrap().iter().filter_map(|it| line(it, "key", it));
    assert_eq!(sorted(counted.collect()), sorted(listed.collect()));
    let agents = sorted(project.rows("agent", &[]));
    let agents: Vec<_> = agents.iter().map(|row| row.split(' ').next().unwrap()).collect();
    assert_eq!(agents, ["claude-code", "codex", "copilot", "gemini", "opencode", "pi"]);
    assert_eq!(stats["total"]["unpriced_tokens"], 0, "{}", stats["unpriced_models"]);
}

#[test]
fn a_day_begins_at_midnight_in_the_users_zone() {
    let zoned = |zone| Project::plain_in(&backtrail_testkit::Sandbox::new().with_var("TZ", zone));
    let times = ["2026-03-01T18:14:59Z", "2026-03-01T18:15:00Z", "2026-03-03T00:00:00Z"];
    let responses = times.map(|time| (time, "m", json!({"output_tokens": 1})));
    let (utc, nepal) = (zoned("UTC"), zoned("<+0545>-5:45"));
    utc.spend("s", &responses);
    nepal.spend("s", &responses);
    assert_eq!(utc.rows("day", &[]), ["2026-03-01 2+0", "2026-03-03 1+0"]);
    assert_eq!(nepal.rows("day", &[]), ["2026-03-01 1+0", "2026-03-02 1+0", "2026-03-03 1+0"]);
    assert_eq!(utc.rows("agent", &["--since", "2026-03-02"]), ["claude-code 1+0"]);
    assert_eq!(nepal.rows("agent", &["--since", "2026-03-02"]), ["claude-code 2+0"]);
    let later = utc.run(&["stats", "--since", "2026-03-04"]).success();
    assert_eq!(later.stderr, "Nothing has been recorded since then.\n");
}

#[test]
fn the_share_is_of_the_recorded_commits_in_the_history_of_head() {
    let mut scene = Scene::new(&[]);
    scene.play("a: add code o1 a1 a2 a3\nb: add code o4 b1 b2\nadd code o7 h1");
    scene.project.commit_as("Ann", "2026-02-01T12:00:00Z", "Both");
    scene.play("add code o8 h2 h3");
    scene.project.commit_as("Bob", "2026-02-02T12:00:00Z", "By hand");
    scene.play("git checkout -q -b aside\nc: add code o2 c1");
    scene.project.commit_as("Bob", "2026-02-03T12:00:00Z", "Aside");
    let project = &scene.project;
    assert_eq!(brief(&project.total(&[])), "6+0 6/3/0");

    project.git(&["checkout", "-q", "main"]);
    let total = project.total(&[]);
    assert_eq!((brief(&total), &total["agent_percentage"]), ("6+0 5/3/0".into(), &json!(62.5)));
    assert_eq!(project.rows("day", &[])[..2], ["2026-02-01 0+0 5/1/0", "2026-02-02 0+0 0/2/0"]);
    assert_eq!(project.rows("author", &[]), ["Ann 6+0 5/1/0", "Bob 0+0 0/2/0"]);
    assert_eq!(project.rows("agent", &[]), ["claude-code 6+0 5/1/0"]);
    assert_eq!(project.rows("model", &[]), ["scripted-model 6+0 5/1/0"]);
    let (a, b) = (scene.a.session_id(), scene.b.session_id());
    assert_eq!(project.rows("session", &[]), [format!("{a} 4+0 3/1/0"), format!("{b} 2+0 2/1/0")]);
    assert_eq!(brief(&project.total(&["--since", "2026-02-02"])), "6+0 0/2/0");
    assert_eq!(brief(&project.total(&["--all-repos"])), "6+0");
}

#[test]
fn a_squash_made_elsewhere_counts_by_its_checkpoints() {
    let mut scene = Scene::new(&[]);
    scene.play(
        "git checkout -q -b work
         a: add code o1 a1 a2
         add code o7 h1
         git commit -qam First
         b: add code o4 b1
         git commit -qam Second
         git checkout -q main
         elsewhere 'git checkout -q main; git merge --squash origin/work; git commit -q'
         git pull -q --ff-only origin main",
    );
    assert_eq!(brief(&scene.project.total(&[])), "4+0 3/0/1");
}

#[test]
fn a_teammates_work_counts_once_with_or_without_transcripts() {
    let server = Server::new();
    let (ann, bob) = (server.member(), server.recorder());
    ann.git(&["config", "user.name", "Ann"]);
    bob.git(&["config", "user.name", "Bob"]);
    ann.ok(&["config", "set", "share.transcripts", "false"]);
    let mut agent = ann.agent();
    delegate_and_spill(&mut agent, "logs", "One\nTwo\n");
    ann.commit_all("Logs");
    ann.commit_with(&mut agent, "a");
    ann.git_push(&[]);
    ann.ok(&["push"]);
    write_in_a_turn(&mut bob.agent(), "b", "Not committed\n");

    // Her commits are only on a remote branch so far.
    bob.git(&["fetch", "-q"]);
    bob.ok(&["fetch"]);
    assert_eq!(bob.rows("author", &[]), ["Ann 5+2", "Bob 2+0"]);
    bob.git(&["merge", "-q", "origin/main"]);
    assert_eq!(bob.rows("author", &[]), ["Ann 5+2 3/0/0", "Bob 2+0"]);
    // A checkpoint's figures do not name the subagents' model.
    assert_eq!(bob.rows("model", &[]), ["scripted-model 7+0 3/0/0", "? 0+2"]);

    ann.ok(&["config", "set", "share.transcripts", "true"]);
    ann.ok(&["push", "--all"]);
    bob.ok(&["fetch"]);
    assert_eq!(bob.rows("author", &[]), ["Ann 5+2 3/0/0", "Bob 2+0"]);
    assert_eq!(bob.rows("model", &[]), ["scripted-model 7+2 3/0/0"]);
}

#[test]
fn entires_checkpoints_count_by_their_own_figures() {
    let project = Project::plain();
    let write = |id: &str, number, session: &str, version: Value, calls: u64, lines: [u64; 2]| {
        let record = json!({
            "session_id": session, "agent": "Claude Code", "cli_version": version,
            "checkpoint_transcript_start": if session == "whole" { 0 } else { calls },
            "created_at": format!("2026-01-01T1{}:00:00Z", &id[..1]),
            "token_usage": {"output_tokens": 10 * calls, "api_call_count": calls},
            "initial_attribution": {"agent_lines": lines[0], "total_committed": lines[1]},
        });
        project.entire_writes(BRANCH, id, 1, &slot(id, number, record, None));
    };
    let (first, second) = ("1aaaaaaaaaaa", "2bbbbbbbbbbb");
    // With no version, the tokens are the session's so far. The first two claim 12 of 10 lines.
    write(first, 0, "early", Value::Null, 3, [8, 10]);
    write(first, 1, "later", json!("0.5.0"), 3, [4, 10]);
    write(second, 0, "early", Value::Null, 5, [1, 6]);
    write(second, 1, "later", json!("0.5.0"), 5, [2, 6]);
    for id in [first, second, first] {
        project.commit_as(
            "Eve",
            "2026-01-02T12:00:00Z",
            &format!("Work\n\nEntire-Checkpoint: {id}"),
        );
    }
    let total = project.total(&[]);
    assert_eq!((brief(&total), &total["output_tokens"]), ("13+0 13/3/0".into(), &json!(130)));
    assert_eq!(project.rows("session", &[]), ["later 8+0 4/3/0", "early 5+0 9/3/0"]);
    assert_eq!(project.rows("author", &[]), ["Eve 13+0 13/3/0"]);
    // So are they if they are counted from the transcript's start.
    write("3ccccccccccc", 0, "whole", json!("dev"), 2, [0, 0]);
    write("4ddddddddddd", 0, "whole", json!("dev"), 7, [0, 0]);
    assert_eq!(project.total(&[])["output_tokens"], 200);
}

#[test]
fn all_repositories_count_a_session_that_two_have_once() {
    let project = Project::plain();
    let other = Project(project.sandbox().init_repo("home/other"));
    other.write("OTHER", "Another project.\n");
    other.commit_all("Begin");
    let response = || ("2026-03-01T10:00:00Z", "m", json!({"output_tokens": 1}));
    project.spend("both", &[response()]);
    other.spend("both", &[response(), response(), response()]);
    other.spend("there", &[response()]);
    assert_eq!(project.rows("session", &[]), ["both 1+0"]);
    assert_eq!(project.rows("session", &["--all-repos"]), ["both 3+0", "there 1+0"]);
    assert_eq!(project.rows("author", &["--all-repos"]), ["Test User 4+0"]);
}

#[test]
fn a_forgotten_session_and_a_lost_index_leave_the_right_figures() {
    let project = Project::enabled();
    let (gone, _) = (project.session(&["a"]), project.session(&["b", "c"]));
    project.commit_all("All");
    assert_eq!(brief(&project.total(&[])), "6+0 3/0/0");
    project.ok(&["sessions", "forget", "--yes", gone.session_id()]);
    assert_eq!(brief(&project.total(&[])), "4+0 3/0/0");
    let home = files_below(&project.sandbox().home().join(".backtrail.noindex"));
    let index = home.iter().find(|path| path.extension().is_some_and(|end| end == "sqlite"));
    for path in [index.unwrap(), &project.state("line-sums.json")] {
        assert!(path.exists());
        fs::write(path, "damaged").unwrap();
    }
    assert_eq!(brief(&project.total(&[])), "4+0 3/0/0");

    let record = format!(".git/backtrail/lines/{}.json", project.git(&["rev-parse", "HEAD"]));
    let mut lines: Value = serde_json::from_str(&project.read(&record)).unwrap();
    lines["files"][0]["runs"][0]["author"] = "human".into();
    project.write(record, lines.to_string());
    assert_eq!(brief(&project.total(&[])), "4+0 2/1/0");
}
