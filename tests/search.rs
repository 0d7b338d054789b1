//! What `search` finds, and in which order.

use serde_json::{Value, json};

use crate::harness::{Project, fake_token, strings, write_in_a_turn};
use crate::sharing::Server;

impl Project {
    pub(crate) fn hits(&self, args: &[&str]) -> Vec<Value> {
        let found = self.ok(&[&["search", "--json"], args].concat());
        serde_json::from_str(&found).unwrap()
    }

    /// The numbers of the turns that are found, best first.
    pub(crate) fn turns_with(&self, args: &[&str]) -> Vec<u64> {
        self.hits(args).iter().map(|hit| hit["turn"].as_u64().unwrap()).collect()
    }

    /// Plays a session in which each prompt gets a plain reply.
    pub(crate) fn talk(&self, prompts: &[&str]) -> String {
        let mut agent = self.agent();
        for prompt in prompts {
            agent.prompt(prompt).unwrap();
            agent.finish("Done.").unwrap();
        }
        agent.session_id().to_owned()
    }
}

#[test]
fn a_hit_leads_to_its_turn_and_its_commit() {
    let project = Project::enabled();
    let mut agent = project.agent();
    write_in_a_turn(&mut agent, "a.txt", "a\n");
    project.commit_all("Add a");
    agent.prompt("Why is the \u{1b}[31m déjà-vu cache slow?").unwrap();
    agent.write("cache.rs", "fn warm() {}\n").unwrap();
    agent.finish("It was never warmed.").unwrap();
    project.commit_all("Warm the cache");
    let checkpoint = project.trailers();
    project.git(&["commit", "-q", "--amend", "--no-edit", "--date=2020-01-01T00:00:00"]);
    write_in_a_turn(&mut agent, "b.txt", "b\n");

    insta::assert_snapshot!(project.screen(&["search", "slow", "cache"]), @r"
    ########  Write a.txt  turn 2, Claude Code, just now
      user: Why is the [31m déjà-vu cache slow?
      commit ####### Warm the cache

    Read one: backtrail transcript ######## --turn 2
    ");
    let hit = &project.hits(&["slow", "cache"])[0];
    assert_eq!(
        (&hit["session_id"], &hit["agent"]),
        (&json!(agent.session_id()), &json!("claude-code"))
    );
    assert_eq!(hit["checkpoints"], json!(checkpoint));
    assert_eq!(hit["commits"], json!([project.git(&["rev-parse", "HEAD"]).trim()]));
    assert_eq!(hit["highlights"], json!([[24, 29], [30, 34]]));
    assert_eq!(project.hits(&["b.txt"])[0]["checkpoints"], json!([]));

    let turn = project.json(&["transcript", &agent.session_id()[..8], "--turn", "2"]);
    let texts = strings(&turn["messages"], "text");
    assert_eq!(texts[1..], ["", "It was never warmed."]);
    assert!(texts[0].starts_with("Why is the"));
    let beyond = project.run(&["transcript", agent.session_id(), "--turn", "4"]);
    assert!(beyond.stderr.contains("has only 3 turns"), "{beyond}");
}

#[test]
fn talk_ranks_above_tool_output_and_filters_narrow() {
    let project = Project::enabled();
    let mut agent = project.agent();
    agent.prompt("Is the zebra well, after all that has happened in the zoo?").unwrap();
    agent.finish("Yes.").unwrap();
    agent.prompt("And now?").unwrap();
    agent.finish("The zebra is asleep, as it usually is at this time of day.").unwrap();
    agent.prompt("Count them").unwrap();
    agent.shell("echo zebra zebra zebra > zoo.txt; cat zoo.txt").unwrap();
    agent.finish("Three.").unwrap();
    project.commit_all("Count");
    agent.prompt("Ask the keeper").unwrap();
    agent.subagent("Ask", |agent| agent.write("pens/one.txt", "An okapi, no zebra")).unwrap();
    agent.finish("Asked.").unwrap();

    assert_eq!(project.turns_with(&["zebra"]), [1, 2, 3, 4]);
    assert_eq!(project.turns_with(&["zebra", "--limit", "2"]), [1, 2]);
    assert_eq!(project.turns_with(&["okapi"]), [4]);
    assert_eq!(project.turns_with(&["zebra", "--role", "assistant"]), [2]);
    assert_eq!(project.turns_with(&["zebra", "--role", "tool", "--role", "user"]), [1, 3, 4]);
    // Only the commit's line record knows that the shell wrote this.
    assert_eq!(project.turns_with(&["zebra", "--file", "zoo.txt"]), [3]);
    assert_eq!(project.turns_with(&["zebra", "--file", "pens"]), [4]);
    assert_eq!(project.turns_with(&["zebra", "--file", "oo.txt"]), [0; 0]);
    assert_eq!(project.turns_with(&["zebra", "--agent", "codex"]), [0; 0]);
    assert_eq!(project.turns_with(&["zebra", "--agent", "claude-code", "--since", "1h"]).len(), 4);
    let third = project.hits(&["Count them"])[0]["timestamp"].as_str().unwrap().to_owned();
    assert_eq!(project.turns_with(&["zebra", "--since", &third]), [3, 4]);
    assert_eq!(project.run(&["search", "zebra", "--since", "soon"]).code, Some(2));
    assert_eq!(project.run(&["search", " "]).code, Some(2));
}

#[test]
fn identifiers_paths_phrases_and_cjk_are_found_and_no_punctuation_is_an_error() {
    let project = Project::enabled();
    project.talk(&[
        "Rename parseHttpRequest in src/net/client.rs",
        "请清空缓存并重试",
        "The quick brown fox => jumps",
        "A brown and quick dog, NOT a fox",
    ]);
    for (query, turns) in [
        ("http", &[1][..]),
        ("HttpRequest", &[1]),
        ("parse_http_request", &[1]),
        ("net/client.rs", &[1]),
        ("client/net", &[]),
        ("缓存", &[2]),
        ("存", &[2]),
        ("存缓", &[]),
        ("quick brown", &[3, 4]),
        ("\"quick brown\"", &[3]),
        ("\"quick brown", &[3]),
        ("=>", &[3]),
        ("fox NOT", &[4]),
        ("(dog* ^fox) -brown:", &[4]),
        ("dog'; DROP TABLE turn; --", &[]),
    ] {
        assert_eq!(project.turns_with(&["--", query]), turns, "{query}");
    }
    assert_eq!(project.turns_with(&["quick brown", "fox"]), [3]);
    for mark in ('!'..='~').filter(char::is_ascii_punctuation) {
        project.hits(&["--", &format!("{mark} a{mark}b {mark}{mark}c")]);
    }
}

#[test]
fn a_turn_is_listed_once_however_many_checkpoints_and_forks_hold_it() {
    let project = Project::enabled();
    let mut agent = project.agent();
    agent.prompt("Feed the walrus").unwrap();
    // A hand-over moves apart the messages of one millisecond, which no real model manages.
    std::thread::sleep(std::time::Duration::from_millis(20));
    agent.write("fish", "1\n").unwrap();
    agent.finish("The walrus is fed.").unwrap();
    project.commit_all("Feed");
    let first = project.trailers();
    project.commit_with(&mut agent, "b");
    for target in ["claude-code", "codex"] {
        let fork = project.json(&["fork", agent.session_id(), "--agent", target]);
        project.ok(&["import", fork["transcript_path"].as_str().unwrap()]);
    }
    assert_eq!(project.json(&["sessions"]).as_array().unwrap().len(), 3);

    let hits = project.hits(&["walrus"]);
    assert_eq!(strings(&json!(hits), "session_id"), [agent.session_id()]);
    assert_eq!(hits[0]["checkpoints"], json!(first));
    assert_eq!(strings(&json!(project.hits(&["walrus", "--agent", "codex"])), "agent"), ["codex"]);
    // The same words at another time are another turn.
    project.talk(&["Feed the walrus"]);
    assert_eq!(project.hits(&["walrus"]).len(), 2);
}

#[test]
fn a_teammates_turns_are_found_with_their_origin_and_under_this_clones_rules() {
    let server = Server::new();
    let (ann, bob, secret) = (server.member(), server.guest(), fake_token().replace("ghp_", "x"));
    let mut agent = ann.agent();
    agent.prompt(&format!("Oil the hinge with {secret}")).unwrap();
    agent.subagent("Look", |agent| agent.say("The hinge squeaks.")).unwrap();
    agent.write("door", "oiled\n").unwrap();
    agent.finish("Oiled.").unwrap();
    ann.commit_all("Oil");
    let first = ann.trailers();
    ann.commit_with(&mut agent, "b");
    ann.git_push(&[]);

    bob.write(".env", format!("API_TOKEN={secret}\n"));
    assert!(bob.hits(&["hinge"]).is_empty());
    bob.git(&["pull", "-q"]);
    bob.ok(&["fetch"]);
    let hits = bob.hits(&["hinge"]);
    assert_eq!(strings(&json!(hits), "snippet"), ["Oil the hinge with REDACTED"]);
    assert_eq!((&hits[0]["origin"], &hits[0]["checkpoints"]), (&json!("origin"), &json!(first)));
    assert_eq!(hits[0]["commits"], json!([bob.git(&["rev-parse", "HEAD~"]).trim()]));
    assert_eq!(bob.turns_with(&["squeaks"]), [1]);
    assert!(bob.hits(&[&secret]).is_empty());
    let turn = bob.ok(&["transcript", agent.session_id(), "--turn", "1"]);
    assert!(turn.contains("with REDACTED") && turn.contains("Oiled."), "{turn}");

    ann.commit_with(&mut agent, "later");
    ann.git_push(&[]);
    bob.ok(&["fetch"]);
    assert_eq!([bob.turns_with(&["later"]), bob.turns_with(&["hinge"])], [[3], [1]]);
}

#[test]
fn a_prompt_that_was_shared_alone_gives_way_to_its_transcript() {
    let server = Server::new();
    let (ann, bob) = (server.member(), server.guest());
    ann.ok(&["config", "set", "share.transcripts", "false"]);
    let mut agent = ann.agent();
    let id = ann.commit_with(&mut agent, "gazebo");
    ann.git_push(&[]);
    bob.ok(&["fetch"]);
    let hits = bob.hits(&["gazebo"]);
    assert_eq!(strings(&json!(hits), "snippet"), ["Write gazebo"]);
    assert_eq!(hits[0]["checkpoints"], json!([id]));
    assert!(bob.hits(&["wrote"]).is_empty());
    let turn = bob.ok(&["transcript", agent.session_id(), "--turn", "1"]);
    assert!(turn.contains("Write gazebo") && turn.contains("without its transcript"), "{turn}");

    ann.ok(&["config", "set", "share.transcripts", "true"]);
    ann.commit_with(&mut agent, "b");
    ann.git_push(&[]);
    bob.ok(&["fetch"]);
    assert_eq!(bob.turns_with(&["gazebo"]), [1]);
    assert_eq!(bob.turns_with(&["wrote", "gazebo"]), [1]);
}

#[test]
fn prompts_that_are_shared_alone_stay_apart_however_alike_they_are() {
    let server = Server::new();
    let (ann, bob) = (server.member(), server.guest());
    let mut agent = ann.agent();
    let step = |which| format!("Please carry on with the migration plan, step {which}");
    let prompts = ["continue".into(), step("one"), step("two"), "continue".into()];
    let mut ids = Vec::new();
    for (number, prompt) in prompts.iter().enumerate() {
        agent.prompt(prompt).unwrap();
        agent.write(&format!("file{number}"), &format!("The text of file {number}.\n")).unwrap();
        agent.finish("Done.").unwrap();
        ann.commit_all("Work");
        ids.push(ann.trailers().remove(0));
        ann.git_push(&[]);
        ann.ok(&["config", "set", "share.transcripts", "false"]);
    }
    bob.ok(&["fetch"]);
    let found = |query: &str| {
        let hits = bob.hits(&[query]).into_iter();
        let mut all = Vec::from_iter(hits.map(|hit| json!([hit["turn"], hit["checkpoints"]])));
        all.sort_by_key(|hit| hit[0].as_u64());
        json!(all)
    };
    assert_eq!(found("continue"), json!([[1, [ids[0]]], [4, [ids[3]]]]));
    assert_eq!(found("migration"), json!([[2, [ids[1]]], [3, [ids[2]]]]));
    let tokens = |who: &Project| who.json(&["stats"])["total"]["input_tokens"].take();
    assert_eq!(tokens(&bob), tokens(&ann));
}

#[test]
fn sessions_that_begin_alike_at_one_time_are_no_forks() {
    let project = Project::plain();
    for name in ["twin-a", "twin-b"] {
        let prompt = format!("You are a batch worker. Fix the lint errors in module {name}");
        let text = crate::entire::turn(prompt).replace(crate::entire::SESSION, name);
        project.write(format!("../twins/{name}.jsonl"), text + "\n");
    }
    project.ok(&["import", "../twins"]);
    assert_eq!([project.hits(&["lint"]).len(), project.hits(&["done"]).len()], [2, 2]);
}

#[test]
fn a_checkpoint_that_names_no_agent_goes_with_its_session_whichever_comes_first() {
    use crate::entire::{ID, TRACKING, slot, turn};
    let told = slot(ID, 0, json!({"agent": "Claude Code"}), Some(&turn("Paint the shed")));
    let bare = slot("b1b2c3d4e5f6", 0, json!({"agent": "Agent"}), None);
    let (told, bare) = ((ID, told), ("b1b2c3d4e5f6", bare));
    for order in [[&told, &bare], [&bare, &told]] {
        let project = Project::plain();
        for (id, files) in order {
            project.entire_writes(TRACKING, id, 1, files);
            assert_eq!(project.hits(&["shed"]).len(), 1);
        }
        assert_eq!(project.hits(&["shed"])[0]["agent"], "claude-code");
    }
}

#[test]
fn entires_checkpoints_are_searched_with_no_set_up() {
    use crate::entire::{ID, TRACKING, slot, turn};
    let project = Project::plain();
    assert!(project.hits(&["shed"]).is_empty());
    let files = slot(ID, 0, json!({"agent": "Claude Code"}), Some(&turn("Paint the shed red")));
    project.entire_writes(TRACKING, ID, 1, &files);
    project.git(&[
        "commit",
        "-q",
        "--allow-empty",
        "-m",
        &format!("Paint\n\nEntire-Checkpoint: {ID}"),
    ]);

    let hits = project.hits(&["shed"]);
    assert_eq!(strings(&json!(hits), "snippet"), ["Paint the shed red"]);
    assert_eq!((&hits[0]["origin"], &hits[0]["checkpoints"]), (&json!("Entire"), &json!([ID])));
    assert_eq!(hits[0]["commits"].as_array().unwrap().len(), 1);
    project.git(&["update-ref", "-d", TRACKING]);
    assert!(project.hits(&["shed"]).is_empty());
}

#[test]
fn entires_list_of_prompts_adds_only_the_users_words_and_dates_only_those() {
    use crate::entire::{ID, TRACKING, slot, turn};
    let project = Project::plain();
    let agent = json!({"agent": "Claude Code"});
    project.entire_writes(TRACKING, ID, 1, &slot(ID, 0, agent, Some(&turn("Paint the shed"))));
    let list = |id: &str, day: &str, prompts: &[&str]| {
        let more = json!({"agent": "Claude Code", "created_at": format!("{day}T00:00:00Z")});
        let mut files = slot(id, 0, more, None);
        files[2].1 = prompts.join("\n\n---\n\n");
        project.entire_writes(TRACKING, id, 2, &files);
        let listed = project.recorder().with_index(&|_, _| {}, |index| Ok(index.sessions()?));
        let session = listed.unwrap().remove(0);
        (session.turn_count, session.updated_at.to_string())
    };
    let added = [
        "Paint the shed",
        "[Request interrupted by user]",
        "This session is being continued from a previous conversation that ran out of context.",
        "Base directory for this skill: /skills/paint",
        "<system-reminder>Be brief.</system-reminder>",
    ];
    assert_eq!(list("b1b2c3d4e5f6", "2026-02-01", &added), (1, "2026-01-01T09:00:00Z".into()));
    assert_eq!(list("c1b2c3d4e5f6", "2026-03-01", &["Again"]), (2, "2026-03-01T00:00:00Z".into()));
}

#[test]
fn other_repositories_are_searched_only_on_request() {
    let here = Project::enabled();
    let there = Project(here.sandbox().init_repo("home/other"));
    there.write("other", "Another history.\n");
    there.commit_all("Begin");
    there.ok(&["enable"]);
    there.talk(&["Tune the oboe"]);
    there.ok(&["status"]);
    here.talk(&["Sell the oboe, and the harp that we never play"]);

    assert_eq!(here.hits(&["oboe"]).len(), 1);
    let hits = here.hits(&["oboe", "--all-repos"]);
    assert_eq!([&hits[0]["repository"], &hits[1]["repository"]], [&json!("~/other"), &Value::Null]);
    let screen = here.screen(&["search", "oboe", "--all-repos"]);
    assert!(screen.contains("backtrail -C $SANDBOX/home/other transcript"), "{screen}");
}
