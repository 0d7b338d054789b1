//! Scripts in which agents and people write lines whose names say who wrote them.
//!
//! Each line of a script is a shell command. After `a:` or `b:` it is a whole turn of that session,
//! and after `c:` a later turn of session `a`. The letter is the turn's prompt. `add FILE AFTER
//! NAME...` puts in one line for each name, and a name begins with its author: the turn's letter,
//! `h` for the human, or `o` for others, of whom there is no record. `remove FILE NAME...` takes
//! lines out.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::{PermissionsExt as _, symlink};

use backtrail_player::Player;
use backtrail_testkit::{Sandbox, run};
use serde_json::{Value, json};

use crate::harness::{BACKTRAIL, Project};

const PROGRAMS: [(&str, &str); 4] = [
    (
        "add",
        r#"file=$1 after=$2; shift 2; touch "$file"
        at=$(grep -n "call_$after(" "$file" | cut -d: -f1)
        { awk "NR <= ${at:-0}" "$file"; printf 'call_%s(its_arguments);\n' "$@"
          awk "NR > ${at:-0}" "$file"; } >~/added
        cp ~/added "$file""#,
    ),
    (
        "remove",
        r#"file=$1; shift
        for name; do grep -v "call_$name(" "$file" >~/removed; cp ~/removed "$file"; done"#,
    ),
    // Runs a command in a clone without Backtrail, which is level with this one.
    (
        "elsewhere",
        r#"test -d ~/other || { git clone -q . ~/other; git remote add origin ~/other; }
        cd ~/other; git config user.name Colleague; git config user.email colleague@example.com
        git fetch -q; sh -ec "$1""#,
    ),
    (
        "fake-gpg",
        r"cat >/dev/null; printf '\n[GNUPG:] SIG_CREATED \n' >&2
        printf '%s\n' '-----BEGIN PGP SIGNATURE-----' '' fake '-----END PGP SIGNATURE-----'",
    ),
];

pub(crate) struct Scene {
    pub(crate) project: Project,
    pub(crate) a: Player,
    pub(crate) b: Player,
}

impl Scene {
    /// Commits the file `code`, with the lines `o1` to `o8`, and then runs `enable`.
    pub(crate) fn new(options: &[&str]) -> Self {
        Self::in_sandbox(&Sandbox::new(), options)
    }

    /// The same for a user who has settings of their own.
    pub(crate) fn in_sandbox(sandbox: &Sandbox, options: &[&str]) -> Self {
        let project = Project::plain_in(sandbox);
        symlink(BACKTRAIL, sandbox.path("bin/backtrail")).unwrap();
        for (name, script) in PROGRAMS {
            let path = project.sandbox().path("bin").join(name);
            fs::write(&path, format!("#!/bin/sh -e\n{script}\n")).unwrap();
            fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
        }
        project.shell("add code top o1 o2 o3 o4 o5 o6 o7 o8; git config --global core.editor true");
        project.commit_all("Old");
        project.ok(&[&["enable"], options].concat());
        Self { a: project.agent(), b: project.agent(), project }
    }

    #[track_caller]
    pub(crate) fn play(&mut self, script: &str) {
        for line in script.lines().map(str::trim) {
            match line.split_once(": ") {
                Some((turn @ ("a" | "b" | "c"), command)) => {
                    let agent = if turn == "b" { &mut self.b } else { &mut self.a };
                    agent.prompt(turn).unwrap();
                    let output = agent.shell(&format!("set -e; {command}")).unwrap();
                    assert!(output.status.success(), "{command}: {output:?}");
                    agent.finish("Done.").unwrap();
                }
                _ => drop(self.project.shell(line)),
            }
        }
    }

    /// Asserts that the new lines of `file` are `names`, and that each line has the right author.
    #[track_caller]
    pub(crate) fn assert_authors(&self, file: &str, names: &str, case: &str) {
        let text = self.project.read(file);
        let found: Vec<_> =
            text.lines().map(|line| line.split(['_', '(']).nth(1).unwrap()).collect();
        let new = found.iter().copied().filter(|name| !("o1"..="o8").contains(name));
        assert_eq!(new.collect::<Vec<_>>().join(" "), names, "{case}: the script went astray");
        let authors: String = found.iter().map(|name| &name[..1]).collect();
        assert_eq!(self.letters(&blame(&self.project, file)), authors, "{case}: {found:?}");
    }

    /// One letter for the author of each line.
    #[track_caller]
    pub(crate) fn letters(&self, answers: &[Value]) -> String {
        let letter = |answer: &Value| match answer["author"].as_str().unwrap() {
            "human" => "h".to_owned(),
            "unknown" => "o".to_owned(),
            author => {
                let agent = if answer["prompt"] == "b" { &self.b } else { &self.a };
                let who = json!([author, answer["agent"].is_string(), answer["session_id"]]);
                assert_eq!(who, json!(["agent", true, agent.session_id()]), "{answer}");
                answer["prompt"].as_str().unwrap().to_owned()
            }
        };
        answers.iter().map(letter).collect()
    }

    /// The letters of the sessions that a commit is linked to.
    #[track_caller]
    pub(crate) fn links(&self, revision: &str) -> String {
        let linked = self.project.linked(revision);
        let sessions = [('a', &self.a), ('b', &self.b)].into_iter();
        let is_linked = |agent: &Player| linked.iter().any(|id| id == agent.session_id());
        sessions.filter(|(_, agent)| is_linked(agent)).map(|(letter, _)| letter).collect()
    }
}

#[track_caller]
pub(crate) fn blame(project: &Project, file: impl AsRef<OsStr>) -> Vec<Value> {
    let output = run(project.command(&["blame", "--json"]).arg(file)).success();
    serde_json::from_str(&output.stdout).unwrap()
}
