//! A small history for `blame`, `why` and `review` to explain, and a teammate who clones it.

use backtrail_player::Player;
use backtrail_testkit::Sandbox;
use serde_json::json;

use crate::harness::{Project, append, fake_token, write_in_a_turn};

const CART: &str = "def total(items):\n    return sum(items)\n\ndef count(items):\n    return 0\n";
pub(crate) const HOSTILE_NAME: &str = "`<b>@a.md";

/// Changes a file as the Edit tool does.
pub(crate) fn edit(project: &Project, agent: &mut Player, path: &str, old: &str, new: &str) {
    project.write(path, project.read(path).replacen(old, new, 1));
    let input = json!({"file_path": project.path(path), "old_string": old, "new_string": new});
    agent.tool("Edit", input, "Edited.").unwrap();
}

/// On the branch `topic`, an agent and a person have changed `cart.py`, and not yet committed.
pub(crate) fn shop() -> Project {
    let project = Project::plain();
    project.write("cart.py", CART);
    project.commit_all("Add a cart");
    project.git(&["switch", "--create", "topic"]);
    project.ok(&["enable"]);
    let mut agent = project.agent();
    agent.prompt("Round the total.\n\nAnd count the items.").unwrap();
    agent.say("Floats drift, so I will round to cents.").unwrap();
    edit(&project, &mut agent, "cart.py", "sum(items)", "round(sum(items), 2)");
    agent.say("Now the count.").unwrap();
    agent.shell("test -f tests.py").unwrap();
    agent.shell("sed 's/n 0/n len(items)/' cart.py >~/new; cp ~/new cart.py").unwrap();
    agent.shell("wc -l cart.py").unwrap();
    agent.finish("Both are done.").unwrap();
    write_in_a_turn(&mut agent, "NEWS", "Totals are rounded.\n");
    append(&project.path("cart.py"), "# Checked by hand.\n");
    project
}

/// A commit in which every text is markup or controls the terminal, and the token in its prompt.
pub(crate) fn hostile() -> (Project, String) {
    let (project, token) = (Project::enabled(), fake_token());
    let mut agent = project.agent();
    let prompt = format!("\x1b[2JAsk @octocat\n```\n<img src=x> ![a](b) {token}");
    agent.prompt(&prompt).unwrap();
    agent.shell("echo '</details>' `true`\ntrue").unwrap();
    agent.write(HOSTILE_NAME, "````\n\x07[link](x)\n").unwrap();
    agent.finish("\u{202e}Done.").unwrap();
    project.commit_all("Fix #1 for @all <hr>");
    (project, token)
}

/// Clones for somebody who has neither our corpus nor our steps.
pub(crate) fn teammate(ours: &Project) -> Project {
    ours.ok(&["status"]);
    let sandbox = Sandbox::new().with_var("OURS", ours.root());
    sandbox.shell(&sandbox.home(), r#"git clone "$OURS" clone"#).success();
    Project(sandbox.open_repo("home/clone"))
}

pub(crate) fn fetch_checkpoints(teammate: &Project) {
    teammate.ok(&["log"]);
    teammate.shell(
        r#"store=.git/backtrail/checkpoints.git ref=refs/backtrail/checkpoints/v1
           git --git-dir=$store fetch "$OURS/$store" +$ref:$ref"#,
    );
}

/// Each of these command lines, with what it prints.
pub(crate) fn screens(project: &Project, cases: &[&str]) -> String {
    let run = |case: &&str| {
        format!("$ {case}\n{}", project.screen(&Vec::from_iter(case.split(' '))))
            .replace("--- stderr ---\n", "")
            .replace("\nFor more information, try '--help'.\n", "")
    };
    cases.iter().map(run).collect()
}
