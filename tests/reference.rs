//! Generates `docs/commands.md` from the program's own help.

use std::fs;
use std::path::Path;

use crate::harness::Project;

const HEADER: &str = "\
# Commands and settings

<!-- Generated from the program's help. To update: UPDATE_DOCS=1 cargo test --test cli reference -->

Results go to standard output and all else to standard error. The exit code is 0 for success, 1 for a
failure or a finding, and 2 for a usage error. [json.md](json.md) describes what `--json` prints.
";

/// The names in the lists of commands in a help text.
fn commands_in(help: &str) -> Vec<&str> {
    let lists = help.split("\n\n").filter(|block| {
        let title = block.lines().next().unwrap_or_default();
        let is_heading = title.ends_with(':') && !title.starts_with(' ');
        is_heading && !["Options:", "Arguments:"].contains(&title)
    });
    let names = lists
        .flat_map(|list| list.lines().skip(1))
        .filter_map(|line| line.split_whitespace().next());
    names.filter(|name| *name != "help").collect()
}

fn describe(project: &Project, command: &[&str], page: &mut String) {
    let help = project.ok(&[command, &["--help"]].concat());
    let lines: Vec<_> = help.lines().map(str::trim_end).collect();
    let title = [&["backtrail"], command].concat().join(" ");
    *page += &format!("\n## {title}\n\n```text\n{}\n```\n", lines.join("\n"));
    for name in commands_in(&help) {
        describe(project, &[command, &[name]].concat(), page);
    }
}

#[test]
fn the_reference_is_current() {
    let project = Project::plain();
    let mut page = HEADER.to_owned();
    describe(&project, &[], &mut page);
    page += &format!(
        "\n## Settings and their defaults\n\n```toml\n{}```\n",
        project.ok(&["config", "list"])
    );

    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/commands.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&path, &page).unwrap();
    }
    assert!(
        fs::read_to_string(path).unwrap() == page,
        "docs/commands.md is stale; its top says how to update it"
    );
}
