//! OpenCode. It has plugins in place of hooks, and a database in place of transcripts.

mod database;
mod dialect;
mod mirror;
mod plant;
pub(crate) mod record;

use std::path::{Path, PathBuf};

use backtrail_fs::Environment;

use crate::event::id_in;
use crate::hooks::{Form, Hooked, Setup, protocol, user_folder};
use crate::{Agent, Event, Export, HookCall, Partial, Planting, Result};

#[derive(Debug)]
pub(crate) struct OpenCode;

impl Hooked for OpenCode {
    const SETUP: Setup = Setup {
        agent: "opencode",
        program: "opencode",
        project_folder: ".opencode",
        user_folder: |env| Ok(user_folder(env, "XDG_CONFIG_HOME", ".config")?.join("opencode")),
        files: &["plugins/backtrail.ts"],
        form: Form::Plugin(include_str!("../../plugins/opencode.ts")),
    };
}

impl Agent for OpenCode {
    fn name(&self) -> &'static str {
        Self::SETUP.agent
    }

    fn display_name(&self) -> &'static str {
        "OpenCode"
    }

    fn parse_hook(&self, call: &HookCall) -> Result<Option<Event>> {
        let event = protocol::parse(call.payload)?;
        Ok(Some(Event {
            transcript_path: Some(mirror::path(call.env, &event.session_id)?),
            ..event
        }))
    }

    fn session_id(&self, env: &Environment) -> Option<String> {
        id_in(env, "OPENCODE_SESSION_ID")
    }

    fn user_message(&self, text: &str) -> String {
        text.to_owned()
    }

    fn export(&self, env: &Environment, wanted: Export) -> Result<()> {
        mirror::refresh(env, wanted)
    }

    fn forget(&self, env: &Environment, session_id: &str) -> Result<()> {
        let log = mirror::path(env, session_id).ok().filter(|_| crate::is_safe_id(session_id));
        log.map_or(Ok(()), |log| mirror::remove(&log))
    }

    fn exportable(&self, env: &Environment, folders: &[PathBuf]) -> Result<Vec<String>> {
        let Some(database) = database::Database::open(env)? else { return Ok(Vec::new()) };
        let is_wanted = |dir: &str| folders.iter().any(|top| Path::new(dir).starts_with(top));
        let sessions = database.sessions()?.into_iter();
        Ok(sessions.filter(|(_, dir)| is_wanted(dir)).map(|(id, _)| id).collect())
    }

    fn transcript_root(&self, env: &Environment) -> Option<PathBuf> {
        mirror::folder(env).ok()
    }

    fn find_transcripts(&self, root: &Path, _likely_in: Option<&[PathBuf]>) -> Partial<PathBuf> {
        Partial::at_depth(root, 0, |name| name.ends_with(".jsonl"))
    }

    fn planting(&self) -> &dyn Planting {
        self
    }
}

fn data_folder(env: &Environment) -> Result<PathBuf> {
    Ok(user_folder(env, "XDG_DATA_HOME", ".local/share")?.join("opencode"))
}
