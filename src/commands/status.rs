use std::path::Path;
use std::time::Duration;

use anstyle::Style;
use backtrail_agents::Scope;
use backtrail_checkpoint::PersistentStore as _;
use backtrail_recorder::{AgentStatus, Global, Recorder, Sharing};

use super::Json;
use crate::context::{self, Context};
use crate::error::CommandResult;
use crate::output::health::{self, Status};
use crate::render;
use crate::ui::{Ui, style, words};

/// Right after a push, the worker is usually done within this time.
const SHARING_PATIENCE: Duration = Duration::from_secs(3);

/// Say what is recorded, whether the hooks will really run, and where checkpoints go
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    json: Json,
}

pub(super) fn run(args: &Args, context: &Context, ui: &mut Ui) -> CommandResult {
    if let Some(global) = context.global_alone() {
        return run_outside(args, &global, ui);
    }
    let recorder = context.recorder()?;
    let mut problems = Vec::from_iter(recorder.catch_up_or_explain(context::PATIENCE));
    let sharing = recorder.sharing(SHARING_PATIENCE).unwrap_or_default();
    problems.extend(recorder.current_problems()?);
    // Whatever stops these from being read is among the problems.
    let agents = recorder.agents().unwrap_or_default();
    let sessions = recorder.active_sessions()?;
    let paused_since = recorder.paused_since().unwrap_or_default();

    if args.json.wanted {
        return Ok(ui.json(&Status {
            enabled: recorder.is_enabled(),
            global: recorder.global().is_some(),
            scopes: recorder.scopes(),
            paused: paused_since.is_some(),
            agents: health::Agent::all(&agents),
            sessions: sessions.iter().map(health::Session::new).collect(),
            corpus: health::Corpus::of(&recorder).ok(),
            sharing: sharing.as_ref().map(health::Sharing::new),
            problems: &problems,
        })?);
    }

    let (style, state) = match (recorder.is_enabled(), paused_since) {
        (false, _) => (style::WARNING, "Not recording".to_owned()),
        (true, Some(since)) => (style::WARNING, format!("Paused ({})", words::ago(since))),
        (true, None) => recording(problems.is_empty()),
    };
    ui.line(&[
        (style, &state),
        (style::PLAIN, &format_args!(" in {}.", ui.path(recorder.repo().work_tree()))),
    ])?;
    if recorder.is_enabled() {
        write_hooks(ui, &recorder, &agents)?;
    }
    if let Some(exemption) = recorder.global().and_then(|g| g.exemption(recorder.repo())) {
        let why = render::exemption(exemption);
        render::field(ui, "Global", format_args!("on, but not here, since {why}"))?;
    }
    write_stores(ui, &recorder, sharing.as_ref())?;
    for session in &sessions {
        let doing = if session.in_turn { "in a turn" } else { "idle" };
        let (agent, id, seen) = (
            render::agent_name(&session.key.agent),
            words::session(&session.key.session_id),
            words::ago(session.seen_at),
        );
        render::field(
            ui,
            "Active",
            format_args!("{agent} session {id}, {doing}, last heard {seen}"),
        )?;
    }
    render::problems(ui, &problems, true)?;
    // Once steps are being taken, what is only likely to be in the way is not.
    let is_new = !recorder.steps().latest().is_ok_and(|latest| latest.is_some());
    render::agent_notes(ui, &agents, is_new);
    match (recorder.is_enabled(), paused_since) {
        (false, _) => ui.hint("Run `backtrail enable` to start."),
        (true, Some(_)) => ui.hint("Run `backtrail unpause` to record again."),
        (true, None) => {}
    }
    Ok(())
}

/// Reports on `enable --global` from a folder that is in no repository.
fn run_outside(args: &Args, global: &Global, ui: &mut Ui) -> CommandResult {
    let (agents, problems) = (global.agents().unwrap_or_default(), global.current_problems());
    if args.json.wanted {
        return Ok(ui.json(&Status {
            enabled: false,
            global: true,
            scopes: Vec::new(),
            paused: false,
            agents: health::Agent::all(&agents),
            sessions: Vec::new(),
            corpus: None,
            sharing: None,
            problems: &problems,
        })?);
    }
    let (style, state) = recording(problems.is_empty());
    ui.line(&[(style, &state), (style::PLAIN, &" in every repository. This folder is in none.")])?;
    write_agents(ui, &agents, Ui::path)?;
    render::agent_notes(ui, &agents, false);
    Ok(render::problems(ui, &problems, true)?)
}

fn recording(is_sound: bool) -> (Style, String) {
    match is_sound {
        true => (style::GOOD, "Recording".to_owned()),
        false => (style::WARNING, "Recording, with problems,".to_owned()),
    }
}

fn verdict(is_working: bool) -> &'static str {
    if is_working { "hooks in" } else { "hooks will not all run from" }
}

fn write_agents(
    ui: &mut Ui,
    agents: &[AgentStatus],
    place: impl Fn(&Ui, &Path) -> String,
) -> CommandResult {
    for AgentStatus { agent, scope, hooks } in agents {
        let (verdict, file) = (verdict(hooks.is_working()), place(ui, &hooks.settings_file));
        let reach = if *scope == Scope::User { ", for every repository" } else { "" };
        render::field(ui, agent.display_name(), format_args!("{verdict} {file}{reach}"))?;
    }
    Ok(())
}

fn write_hooks(ui: &mut Ui, recorder: &Recorder, agents: &[AgentStatus]) -> CommandResult {
    write_agents(ui, agents, |ui, file| render::place(ui, recorder, file))?;
    if !recorder.has_git_hooks() {
        render::field(ui, "git", render::NO_GIT_HOOKS)?;
    } else if let Ok(git) = recorder.git_hooks() {
        let manager = git.hooks.iter().find_map(|status| status.route.as_ref().ok()?.manager);
        let through = manager.map(|manager| format!(", through {manager}")).unwrap_or_default();
        let folder = render::place(ui, recorder, &git.folder);
        render::field(
            ui,
            "git",
            format_args!("{} {folder}{through}", verdict(git.obstacles().next().is_none())),
        )?;
    }
    Ok(())
}

/// Describes the three stores. One that cannot be read does not hide the rest of the status.
fn write_stores(ui: &mut Ui, recorder: &Recorder, sharing: Option<&Sharing>) -> CommandResult {
    const UNREADABLE: &str = "cannot be read; run `backtrail doctor`";
    let steps = recorder.steps().latest().map(|latest| match latest {
        Some(latest) => format!(
            "the latest is {:.8}, taken {}",
            latest.step.id,
            words::ago(latest.step.created_at)
        ),
        None => "none yet".to_owned(),
    });
    render::field(ui, "Steps", steps.as_deref().unwrap_or(UNREADABLE))?;
    let checkpoints = recorder.checkpoints().own().find("").map(|ids| match sharing {
        Some(sharing) => format!("{}; {}", ids.len(), render::sharing::backlog(sharing)),
        None => format!("{}, not shared unless you run `backtrail push`", ids.len()),
    });
    render::field(ui, "Checkpoints", checkpoints.as_deref().unwrap_or(UNREADABLE))?;
    match recorder.checkpoints().entire().find("").map(|ids| ids.len()) {
        Ok(0) => {}
        Ok(count) => render::field(ui, "Entire", words::count(count, "checkpoint"))?,
        Err(_) => render::field(ui, "Entire", UNREADABLE)?,
    }
    if let Some(sharing) = sharing {
        render::field(ui, "Sharing", render::sharing::arrangement(sharing))?;
    }
    let sessions = context::lane(recorder, ui).and_then(|lane| {
        let (home, count) = (recorder.home()?, lane.count()?);
        let chosen = if home.is_override() { " (set by BACKTRAIL_HOME)" } else { "" };
        let home = format!("{}{chosen}", ui.path(home.path()));
        Ok(match lane.path().parent().filter(|_| lane.is_pulled_in()) {
            Some(inside) => {
                let inside = render::place(ui, recorder, inside);
                format!("{count}, in this checkout's {inside}, as listed in {home}")
            }
            None => format!("{count}, in {home}"),
        })
    });
    render::field(ui, "Sessions", sessions.as_deref().unwrap_or(UNREADABLE))?;
    let raw = recorder.lane().ok().and_then(|lane| lane.raw_files().ok()).unwrap_or_default();
    if !raw.is_empty() {
        let files = words::count(raw.len(), "file");
        render::field(ui, "Unredacted", format_args!("{files}; see `backtrail sessions staged`"))?;
    }
    Ok(())
}
