//! `resume`, `fork` and `repair` of a journal's sessions, with the library as the judge.

use std::fs;
use std::path::{Path, PathBuf};

use backtrail_journal::{
    Cancel, DeleteStatus, Journal, Message, Options, Outcome, Page, Partition, Provider, Start,
    Store,
};
use serde_json::json;

use crate::agents::report;
use crate::harness::{Project, strings};
use crate::planted::Planted;

/// An id that an agent might use in every folder.
const ID: &str = "work";

/// An agent with its journal's home, in one folder.
struct Agent<'a> {
    project: &'a Project,
    home: PathBuf,
}

fn options() -> Options {
    Options::new("test").provider(Provider::new("p", "t", "m-1"))
}

fn at(project: &Project, name: &str) -> Project {
    fs::create_dir_all(project.sandbox().path(name)).unwrap();
    Project(project.sandbox().open_repo(name))
}

impl<'a> Agent<'a> {
    fn new(project: &'a Project) -> Self {
        let home = backtrail_corpus::Home::locate(&project.sandbox().env()).unwrap();
        Self { project, home: home.path().to_owned() }
    }

    fn store(&self) -> Store {
        Store::open(&self.home, self.project.root()).unwrap()
    }

    fn begin(&self) -> Journal {
        self.store().start(Start::New, options().id(ID.parse().unwrap())).wait().unwrap().0
    }

    /// Plays a whole session in which each turn writes a file, and returns its transcript.
    fn chat(&self, prompts: &[&str]) -> PathBuf {
        let journal = self.begin();
        let path = journal.transcript_path().unwrap();
        let send = |event, prompt| {
            let payload = json!({"version": 1, "event": event, "session_id": ID, "transcript_path": path, "prompt": prompt});
            assert_eq!(report(self.project, &payload), "");
        };
        for prompt in prompts {
            send("prompt", *prompt);
            let turn = journal.begin_turn(&Message::user(*prompt)).unwrap();
            let input = json!({"path": self.project.path(prompt), "content": prompt});
            let call = json!([{"type": "tool_use", "id": prompt, "name": "write", "input": input}]);
            journal.append(&Message::assistant(call)).unwrap();
            self.project.write(prompt, prompt);
            let result = json!([{"type": "tool_result", "tool_use_id": prompt, "content": "ok"}]);
            let message = json!({"role": "user", "content": result});
            journal.append(&Message::user("").with("message", message)).unwrap();
            journal.append(&Message::assistant("Done.")).unwrap();
            turn.finish(Outcome::Completed).wait().unwrap();
            send("turn_end", "");
        }
        journal.close().wait().unwrap();
        send("session_end", "");
        self.project.run(&["status"]);
        path
    }

    fn delete(&self) {
        let listed = &self.store().list(&Page::default()).wait().sessions[0];
        let deletion =
            self.store().delete(&listed.session_id, &listed.revision, &Cancel::default());
        assert_eq!(deletion.wait().status, DeleteStatus::Deleted);
    }

    /// Resumes a session that must be listed, and returns its prompts.
    #[track_caller]
    fn prompts(&self, id: &str) -> Vec<String> {
        let listed = serde_json::to_value(self.store().list(&Page::default()).wait()).unwrap();
        assert_eq!(listed["status"], "ok");
        assert!(strings(&listed["sessions"], "session_id").contains(&id.to_owned()));
        let started = self.store().start(Start::Resume(id.parse().unwrap()), options());
        let (journal, restored) = started.wait().unwrap();
        journal.close().wait().unwrap();
        assert!(restored.findings.is_empty());
        let is_prompt = |it: &&Message| it.kind() == "user" && !it.text().is_empty();
        restored.conversation.iter().filter(is_prompt).map(Message::text).collect()
    }

    /// Runs a command, and checks what the agent finds under the id that it gives.
    #[track_caller]
    fn gets(&self, args: &[&str], prompts: &[&str]) -> Planted {
        let planted = self.project.plant(args);
        assert_eq!(self.prompts(planted.id()), prompts);
        planted
    }
}

fn remove_lines_with(path: &Path, mark: &str) {
    let text = fs::read_to_string(path).unwrap();
    fs::write(path, text.split_inclusive('\n').filter(|it| !it.contains(mark)).collect::<String>())
        .unwrap();
}

#[test]
fn another_projects_session_with_the_same_id_is_never_taken() {
    let project = Project::enabled();
    let (agent, other) = (Agent::new(&project), at(&project, "home/other"));
    Agent::new(&other).chat(&["early"]);
    assert!(project.screen(&["resume", ID]).contains("[exit"));
    let own = agent.chat(&["mine"]);
    Agent::new(&at(&project, "home/third")).chat(&["late", "later"]);

    assert_eq!(project.json(&["repair", ID, "--check"])["turns"], 1);
    agent.gets(&["fork", ID], &["mine"]);
    assert_eq!(project.plant(&["fork", ID, "--agent", "claude-code"]).talk(), ["mine", "Done."]);
    assert_eq!(agent.gets(&["resume", ID], &["mine"]).0["source"], "in-place");
    fs::remove_file(own).unwrap();
    assert_eq!(agent.gets(&["resume", ID], &["mine"]).0["source"], "corpus");
}

#[test]
fn two_conversations_of_one_project_with_the_same_id_are_kept_apart() {
    let project = Project::enabled();
    Agent::new(&project).chat(&["first"]);
    project.commit_all("Add first");
    project.git(&["worktree", "add", "--quiet", "../tree"]);
    let tree = at(&project, "home/tree");
    Agent::new(&tree).chat(&["second"]);

    Agent::new(&project).gets(&["fork", ID], &["first"]);
    assert_eq!(Agent::new(&project).gets(&["resume", ID], &["first"]).id(), ID);
    assert_eq!(Agent::new(&tree).gets(&["resume", "HEAD"], &["first"]).notices(), ["id-taken"]);
    assert_eq!(Agent::new(&tree).prompts(ID), ["second"]);
}

#[test]
fn a_session_goes_to_the_folder_where_the_command_runs() {
    let project = Project::enabled();
    let below = at(&project, "home/project/lib");
    Agent::new(&below).chat(&["one"]);
    project.git(&["worktree", "add", "--quiet", "../tree"]);
    let check = |project: &Project| {
        Agent::new(project).gets(&["fork", ID], &["one"]);
        let planted = Agent::new(project).gets(&["resume", ID], &["one"]);
        assert_eq!((planted.id(), &planted.0["source"]), (ID, &json!("file")));
        assert_eq!(project.json(&["journal", "list"])["sessions"].as_array().unwrap().len(), 2);
    };
    check(&project);
    check(&at(&project, "home/tree"));
    fs::rename(project.root(), project.sandbox().path("home/moved")).unwrap();
    check(&at(&project, "home/moved"));
}

#[test]
fn a_mended_copy_stays_in_the_workspace_of_the_original() {
    let project = Project::enabled();
    let below = at(&project, "home/project/lib");
    let path = Agent::new(&below).chat(&["one", "two"]);
    remove_lines_with(&path, "Done.");
    assert_eq!(Agent::new(&below).prompts(project.plant(&["repair", ID]).id()), ["one", "two"]);
}

#[test]
fn a_journal_with_another_home_gets_its_sessions_there() {
    let project = Project::enabled();
    let agent = Agent { project: &project, home: project.sandbox().path("home/.mine") };
    let path = agent.chat(&["one"]);
    assert_eq!(project.plant(&["resume", ID]).0["source"], "in-place");
    agent.gets(&["fork", ID], &["one"]);
    fs::remove_file(&path).unwrap();
    assert_eq!(agent.gets(&["resume", ID], &["one"]).path(), path);
}

#[test]
fn a_lost_or_deleted_session_is_restored() {
    for is_deleted in [false, true] {
        let project = Project::enabled();
        let agent = Agent::new(&project);
        let path = agent.chat(&["one", "two"]);
        if is_deleted {
            agent.delete();
        } else {
            fs::remove_file(&path).unwrap();
        }

        assert_eq!(project.json(&["repair", ID, "--check"])["turns"], 2);
        let written = project.run(&["repair", ID, "--output", "../copy.jsonl"]).success();
        assert!(written.stderr.contains("Wrote the copy"), "{written}");
        assert_eq!(project.json(&["repair", "../copy.jsonl", "--check"])["turns"], 2);
        agent.gets(&["fork", ID], &["one", "two"]);
        let steps = project.ok(&["steps"]);
        let step = steps.lines().find(|line| line.contains(r#"after "one""#)).unwrap();
        agent.gets(&["fork", step.split_whitespace().next().unwrap()], &["one"]);
        let planted = agent.gets(&["resume", ID], &["one", "two"]);
        assert_eq!((planted.path(), planted.notices()), (path, vec![]));
        assert_eq!(project.problem_codes(), [""; 0]);
    }
}

#[test]
fn a_teammates_checkpoint_is_restored() {
    let project = Project::enabled();
    Agent::new(&project).chat(&["one", "two"]);
    project.commit_all("Add both");
    let clone = project.on_another_machine();
    assert_eq!(clone.json(&["repair", "HEAD", "--check"])["turns"], 2);
    Agent::new(&clone).gets(&["fork", "HEAD"], &["one", "two"]);
    assert_eq!(Agent::new(&clone).gets(&["resume", "HEAD"], &["one", "two"]).id(), ID);
}

#[test]
fn an_id_that_is_reserved_or_locked_is_left_alone() {
    let project = Project::enabled();
    let agent = Agent::new(&project);
    let path = agent.chat(&["one"]);
    agent.delete();
    let check = || {
        assert_eq!(agent.gets(&["resume", ID], &["one"]).notices(), ["id-taken"]);
        assert!(!path.exists() && path.with_file_name(".lock").exists());
    };
    let running = agent.begin();
    check();
    running.close().wait().unwrap();
    let partition = Partition::new(&agent.home, project.root()).unwrap();
    drop(partition.create_fork(&ID.parse().unwrap()).unwrap());
    check();
    assert!(path.with_file_name(".forking").exists());
}

#[test]
fn a_session_that_is_being_deleted_is_not_offered_in_place() {
    let project = Project::enabled();
    let agent = Agent::new(&project);
    fs::write(agent.chat(&["one"]).with_file_name(".delete-intent"), "").unwrap();
    assert_eq!(agent.gets(&["resume", ID], &["one"]).notices(), ["id-taken"]);
}
