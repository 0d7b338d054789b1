//! Many sessions at once, while git rewrites and collects beneath them.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use backtrail_player::Player;

use super::stories::assert_sound;
use crate::harness::{Project, strings, write_in_a_turn};

const TURNS: usize = 2;

fn file(session: usize, turn: usize) -> String {
    format!("file-{session}-{turn}")
}

#[test]
fn sixteen_sessions_in_four_work_trees_during_rebases_and_gcs() {
    let main = Project::enabled();
    let add = |name: String| {
        main.git(&["worktree", "add", "-q", &format!("../{name}")]);
        Project(main.sandbox().open_repo(&format!("home/{name}")))
    };
    let trees: Vec<_> = (0..4).map(|at| add(format!("tree-{at}"))).collect();
    let start = |tree: &Project| {
        let agent = Player::new(&main.sandbox().env(), tree.root()).unwrap();
        let mut agent = agent.with_settings_of(main.root());
        agent.start().unwrap();
        agent
    };
    let mut agents: Vec<_> = (0..16).map(|at| start(&trees[at % 4])).collect();
    let mut before = start(&trees[0]);
    write_in_a_turn(&mut before, "rebased", "A line that is rebased again and again.\n");
    trees[0].commit_all("Before");

    let is_over = AtomicBool::new(false);
    thread::scope(|scope| {
        scope.spawn(|| {
            loop {
                main.shell("echo more >>README; git commit -qam More");
                trees[0].git(&["rebase", "-q", "main"]);
                main.git(&["gc", "-q", "--prune=now"]);
                if is_over.load(Ordering::Relaxed) {
                    break;
                }
            }
        });
        let work = |(session, agent): (usize, &mut Player)| {
            for turn in 0..TURNS {
                let line = format!("Session {session} wrote this in turn {turn}.\n");
                write_in_a_turn(agent, &file(session, turn), &line);
            }
        };
        let sessions = agents.iter_mut().enumerate();
        let threads: Vec<_> = sessions.map(|session| scope.spawn(move || work(session))).collect();
        let results: Vec<_> = threads.into_iter().map(|thread| thread.join()).collect();
        is_over.store(true, Ordering::Relaxed);
        results.into_iter().for_each(|result| result.unwrap());
    });

    for (at, tree) in trees.iter().enumerate() {
        tree.commit_all("Work");
        let sessions = || agents.iter().enumerate().skip(at).step_by(4);
        let mut ids: Vec<_> = sessions().map(|(_, agent)| agent.session_id()).collect();
        ids.sort_unstable();
        assert_eq!(tree.linked("HEAD"), ids);
        for (session, agent) in sessions() {
            for turn in 0..TURNS {
                let line = tree.json(&["blame", &file(session, turn)])[0].take();
                assert_eq!(line["session_id"], agent.session_id(), "{line}");
                assert_eq!(line["prompt"], format!("Write {}", file(session, turn)));
            }
        }
    }
    assert_eq!(strings(&trees[0].json(&["blame", "rebased"]), "session_id"), [before.session_id()]);
    assert_eq!(main.json(&["sessions"]).as_array().unwrap().len(), 17);
    assert_eq!(main.problem_codes(), [""; 0]);
    assert_sound(&main);
}
