use std::path::PathBuf;
use std::time::Duration;

use backtrail_agents::{Agent, Site};
use backtrail_recorder::{
    EnableOptions, Enabled, Error, Global, Problem, Recorder, describe, discover_if_any, sentence,
    settings,
};
use clap::builder::PossibleValuesParser;

use crate::context::{self, Context};
use crate::error::{CommandError, CommandResult};
use crate::render;
use crate::ui::{Ui, style, words};

const WHAT_NEXT: &str = "Start a new session of the agent and work as usual. Then try `backtrail undo` or `backtrail show`.";

/// Start recording in this repository, or in all
///
/// Installs hooks for the agents and for git, beside any that are there, and saves the work tree
/// once so that later steps are quick. `git status` stays clean. Without `--push`, nothing leaves
/// this machine.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Record this agent, in place of those that are detected
    #[arg(long, value_parser = PossibleValuesParser::new(backtrail_agents::installable().map(|agent| agent.name())))]
    agent: Vec<String>,
    /// Record in every repository, through the agents' user settings alone
    ///
    /// It needs no repository, installs no git hook, and so adds no trailer to a commit. It
    /// cannot be used with `--push`, `--entire`, `--no-trailer` or `--shared-hooks`: for those, run
    /// `backtrail enable` with the flag in each repository that needs it.
    #[arg(long, conflicts_with_all = ["no_trailer", "shared_hooks"])]
    global: bool,
    /// Share the checkpoints of the commits that you push, through a git remote, a git URL or an s3:// URL
    ///
    /// Whoever can read that place can read the redacted conversations.
    #[arg(long, value_name = "REMOTE", conflicts_with = "global")]
    push: Option<String>,
    /// Also write checkpoints to Entire's branch, and add its trailer to commits
    ///
    /// Whatever pushes `entire/checkpoints/v1`, such as Entire's own hook, then shares them.
    #[arg(long, conflicts_with = "global")]
    entire: bool,
    /// Link commits without adding a trailer to their messages
    #[arg(long)]
    no_trailer: bool,
    /// Add to git's hooks folder even if other repositories use it too
    #[arg(long)]
    shared_hooks: bool,
}

impl Args {
    fn agents(&self) -> Vec<&'static dyn Agent> {
        self.agent.iter().filter_map(|name| backtrail_agents::by_name(name)).collect()
    }

    /// Whether no agent is named or detected, so that a first installation falls back on a guess.
    fn finds_no_agent(&self, site: Site) -> bool {
        self.agent.is_empty() && !backtrail_agents::all().iter().any(|agent| agent.detect(site))
    }
}

pub(super) fn run(args: &Args, context: &Context, ui: &mut Ui) -> CommandResult {
    if args.global {
        return run_globally(args, context, ui);
    }
    let recorder = context.recorder().map_err(CommandError::or_global)?;
    // With nowhere to keep conversations, there is no point in hooks.
    context::lane(&recorder, ui)?;
    // A slip in its name must not leave half a set-up.
    args.push.as_ref().map(|name| recorder.destination(name)).transpose()?;
    let is_guess = !recorder.has_git_hooks() && args.finds_no_agent(Site::Clone(recorder.repo()));
    let enabled = install(args, &recorder, ui)?;
    let chosen = [
        ("link.trailer", args.no_trailer.then_some("false")),
        ("entire.write", args.entire.then_some("true")),
        ("share.remote", args.push.as_deref()),
    ];
    for (name, value) in chosen.into_iter().filter(|(_, value)| value.is_some()) {
        settings::store(&context.env, Some(recorder.repo()), settings::find_key(name)?, value)?;
    }
    let recorder = Recorder::open(&context.env, &context.dir)?;
    if args.push.is_some() {
        recorder.note_chosen_destination()?;
        recorder.restore_git_hooks(&context::program()?)?;
    }
    seed(&recorder, ui);

    ui.line(&[
        (style::GOOD, &"Recording"),
        (style::PLAIN, &format_args!(" in {}.", ui.path(recorder.repo().work_tree()))),
    ])?;
    for (agent, files) in &enabled.agents {
        let files: Vec<_> = files.iter().map(|file| render::place(ui, &recorder, file)).collect();
        render::field(ui, agent.display_name(), format_args!("hooks in {}", files.join(", ")))?;
    }
    render::field(
        ui,
        "git",
        format_args!("hooks in {}", render::place(ui, &recorder, &enabled.git_hooks.folder)),
    )?;
    let sharing =
        args.push.as_ref().map(|_| recorder.sharing(Duration::ZERO)).transpose()?.flatten();
    if let Some(sharing) = &sharing {
        render::field(ui, "Sharing", render::sharing::arrangement(sharing))?;
    }
    if args.entire {
        render::field(
            ui,
            "Entire",
            "checkpoints also go to entire/checkpoints/v1, which it pushes",
        )?;
    }
    if is_guess {
        own_up_to_guess(ui, &enabled.agents);
    }
    render::agent_notes(ui, &recorder.agents()?, true);

    require_working_hooks(ui, &recorder.current_problems()?)?;
    if recorder.paused_since()?.is_some() {
        ui.warn("Recording is paused. Run `backtrail unpause`.");
    }
    if let Some(due @ 1..) = sharing.map(|sharing| sharing.due) {
        ui.warn(format_args!(
            "Commits that are pushed already have {}, which will go too. See `backtrail push --dry-run`.",
            words::count(due, "checkpoint")
        ));
    }
    offer_import(&recorder, ui);
    ui.hint(WHAT_NEXT);
    Ok(())
}

fn run_globally(args: &Args, context: &Context, ui: &mut Ui) -> CommandResult {
    let global = Global::locate(&context.env)?;
    for note in global.home().notes() {
        ui.note(sentence(&note.to_string()));
    }
    let site = Site::User { env: &context.env, work_tree: None };
    let is_guess = !global.is_enabled() && args.finds_no_agent(site);
    let agents = global.enable(&context::program()?, &args.agents())?;
    ui.line(&[(style::GOOD, &"Recording"), (style::PLAIN, &" in every repository.")])?;
    for (agent, files) in &agents {
        let files: Vec<_> = files.iter().map(|file| ui.path(file)).collect();
        render::field(ui, agent.display_name(), format_args!("hooks in {}", files.join(", ")))?;
    }
    render::field(ui, "git", render::NO_GIT_HOOKS)?;
    if is_guess {
        own_up_to_guess(ui, &agents);
    }
    render::agent_notes(ui, &global.agents()?, true);
    require_working_hooks(ui, &global.current_problems())?;

    // The hooks are in place, whatever may be wrong with the folder that the user happens to be in.
    if let Ok(Some((repo, _))) = discover_if_any(&context.env, &context.dir) {
        match global.exemption(&repo) {
            Some(exemption) => ui.warn(format_args!(
                "This repository is left out, since {}. Run `backtrail enable` to record it.",
                render::exemption(exemption)
            )),
            None => context.recorder().into_iter().for_each(|recorder| {
                seed(&recorder, ui);
                offer_import(&recorder, ui);
            }),
        }
    }
    ui.hint(WHAT_NEXT);
    ui.hint("To leave a repository out, run `backtrail disable` in it.");
    Ok(())
}

fn own_up_to_guess(ui: &mut Ui, agents: &[(&'static dyn Agent, Vec<PathBuf>)]) {
    let names = words::listed(agents.iter().map(|(agent, _)| agent.display_name()), "and");
    ui.note(format_args!(
        "No agent was detected, so the hooks are for {names}. Name another with `--agent`."
    ));
}

fn offer_import(recorder: &Recorder, ui: &mut Ui) {
    // Whatever keeps this from looking, `import` itself would report.
    if recorder.has_sessions_to_import().unwrap_or(false) {
        ui.hint("This repository has past sessions. Run `backtrail import` to keep them too.");
    }
}

/// Lists the problems, and fails if one of them keeps a hook from running.
fn require_working_hooks(ui: &mut Ui, problems: &[Problem]) -> CommandResult {
    render::problems(ui, problems, true)?;
    if problems.iter().any(|problem| problem.at.is_none() && problem.code.ends_with("-hooks")) {
        return Err(CommandError::Finding);
    }
    Ok(())
}

fn install(args: &Args, recorder: &Recorder, ui: &mut Ui) -> CommandResult<Enabled> {
    let program = context::program()?;
    let options =
        EnableOptions { program: &program, agents: args.agents(), shared_hooks: args.shared_hooks };
    match recorder.enable(&options) {
        Err(error @ Error::GitHooks(backtrail_githooks::Error::SharedFolder { .. }))
            if ui.can_ask() =>
        {
            ui.note(sentence(&error.to_string()));
            if !ui
                .confirm("Add Backtrail's hooks there? They do nothing where it is not enabled.")?
            {
                return Err(error.into());
            }
            Ok(recorder.enable(&EnableOptions { shared_hooks: true, ..options })?)
        }
        enabled => Ok(enabled?),
    }
}

/// Saves the work tree. Conversations are recorded even if that fails.
fn seed(recorder: &Recorder, ui: &mut Ui) {
    let bar = ui.progress("Saving the work tree");
    let seeded = recorder.seed(Some(&|progress| render::advance(&bar, progress)));
    drop(bar);
    match seeded {
        Ok(captured) => render::steps::warn_of_gaps(ui, recorder, captured.snapshot),
        Err(error) => {
            ui.warn(sentence(&describe(&error)));
            ui.hint(error.hint().unwrap_or_else(|| "Run `backtrail save` to try again.".into()));
        }
    }
}
