//! Pi, under both of its package names. It has extensions in place of hooks.

mod dialect;
mod plant;

use std::path::{Path, PathBuf};

use backtrail_fs::Environment;

use crate::event::id_in;
use crate::hooks::{Form, Hooked, Installed, Setup, protocol, user_folder};
use crate::{Agent, Event, HookCall, Note, Partial, Planting, Result, Site, Weight};

#[derive(Debug)]
pub(crate) struct Pi;

impl Hooked for Pi {
    const SETUP: Setup = Setup {
        agent: "pi",
        program: "pi",
        project_folder: ".pi",
        user_folder: |env| user_folder(env, "PI_CODING_AGENT_DIR", ".pi/agent"),
        files: &["extensions/backtrail.ts"],
        form: Form::Plugin(include_str!("../../plugins/pi.ts")),
    };

    fn obstacles(&self, _site: Site, installed: &Installed) -> Vec<Note> {
        Vec::from_iter(installed.is_in_project.then(|| {
            Note {
                weight: Weight::Information,
                message:
                    "Pi loads the extension only if it starts at the top of the work tree and, \
                      from version 1 on, trusts the project"
                        .into(),
                fix: "Answer yes when it asks, or give it the flag `--approve`.".into(),
            }
        }))
    }
}

impl Agent for Pi {
    fn name(&self) -> &'static str {
        Self::SETUP.agent
    }

    fn display_name(&self) -> &'static str {
        "Pi"
    }

    fn parse_hook(&self, call: &HookCall) -> Result<Option<Event>> {
        protocol::parse(call.payload).map(Some)
    }

    fn session_id(&self, env: &Environment) -> Option<String> {
        id_in(env, "PI_SESSION_ID")
    }

    fn user_message(&self, text: &str) -> String {
        text.to_owned()
    }

    fn transcript_root(&self, env: &Environment) -> Option<PathBuf> {
        sessions(env).ok()
    }

    fn find_transcripts(&self, root: &Path, _likely_in: Option<&[PathBuf]>) -> Partial<PathBuf> {
        Partial::at_depth(root, 1, |name| name.ends_with(".jsonl"))
    }

    fn planting(&self) -> &dyn Planting {
        self
    }
}

fn sessions(env: &Environment) -> Result<PathBuf> {
    Ok((Pi::SETUP.user_folder)(env)?.join("sessions"))
}
