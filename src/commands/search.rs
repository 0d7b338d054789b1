use std::collections::BTreeMap;
use std::path::PathBuf;

use backtrail_checkpoint::CheckpointId;
use backtrail_recorder::{CommitLink, Recorder};
use backtrail_search::{Hit, Query, Role};
use clap::builder::{PossibleValuesParser, TypedValueParser as _};
use jiff::Timestamp;

use super::Json;
use crate::context::{self, Context};
use crate::error::{CommandError, CommandResult};
use crate::output::conversations;
use crate::render;
use crate::ui::{Piece, Ui, style, words};

/// Search every conversation
///
/// It looks through your own sessions and those in checkpoints, your team's too. All words must be
/// in one message. A word is found at the start of a word, or of a part of an identifier; words in
/// double quotes must stand together. Prompts and replies rank above tool output, and each turn is
/// listed once.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// What to look for. If it begins with a dash, put `--` before it
    #[arg(value_name = "QUERY", required = true)]
    query: Vec<String>,
    /// Only this agent's sessions
    #[arg(long = "agent", value_name = "AGENT", value_parser = agents())]
    agents: Vec<String>,
    /// Only these words: your own, the replies, the reasoning, tool calls, or what the agent adds
    #[arg(long = "role", value_name = "ROLE", value_parser = roles())]
    roles: Vec<Role>,
    /// Only what was said since a date, such as 2026-12-01, or within an age, such as 7d
    #[arg(long, value_name = "WHEN", value_parser = context::since)]
    since: Option<Timestamp>,
    /// Only the turns that read or changed this file, or anything in this folder
    #[arg(long, value_name = "PATH", value_hint = clap::ValueHint::AnyPath)]
    file: Option<PathBuf>,
    /// Search your other repositories too
    #[arg(long)]
    all_repos: bool,
    /// List at most this many turns
    #[arg(long, short = 'n', value_name = "N", default_value_t = 20)]
    #[arg(value_parser = parse_limit)]
    limit: u32,
    #[command(flatten)]
    json: Json,
}

fn agents() -> PossibleValuesParser {
    PossibleValuesParser::new(backtrail_agents::all().iter().map(|agent| agent.name()))
}

fn roles() -> impl clap::builder::TypedValueParser<Value = Role> {
    let names = PossibleValuesParser::new(Role::ALL.map(Role::name));
    names.map(|name| Role::by_name(&name).expect("it is one of the names"))
}

fn parse_limit(text: &str) -> Result<u32, &'static str> {
    text.parse::<u32>().ok().filter(|limit| *limit > 0).ok_or("give a number, at least 1")
}

/// A hit, with the repository that it is in unless that is this one.
struct Found {
    hit: Hit,
    elsewhere: Option<String>,
}

type Commits = BTreeMap<CheckpointId, Vec<CommitLink>>;

pub(super) fn run(args: &Args, context: &Context, ui: &mut Ui) -> CommandResult {
    let text = text_of(&args.query);
    if text.trim().is_empty() {
        return Err(CommandError::usage("the query is empty", "Give some words to look for."));
    }
    let recorder = context.with_lines(ui)?;
    let query = Query {
        text,
        agents: args.agents.clone(),
        roles: args.roles.clone(),
        since: args.since,
        file: file_of(args, context, &recorder)?,
        limit: args.limit as usize,
    };
    let mut own = None;
    let found = context::with_indexes(&recorder, ui, args.all_repos, |lane, index| {
        let is_own = *own.get_or_insert_with(|| lane.key().clone()) == *lane.key();
        let place = |hit: Hit| {
            let elsewhere = (!is_own).then(|| render::lane_name(lane, &hit.session));
            Found { hit, elsewhere }
        };
        Ok(index.search(&query)?.into_iter().map(place).collect::<Vec<_>>())
    })?;
    let mut found: Vec<_> = found.into_iter().flatten().collect();
    found.sort_by(|one, other| one.hit.order(&other.hit));
    found.truncate(query.limit);

    let turns = found.iter().filter(|it| it.elsewhere.is_none()).map(|it| &it.hit.turn);
    let commits = recorder.commits_of_turns(turns)?;
    if args.json.wanted {
        let hits = found.iter().map(|Found { hit, elsewhere }| {
            let commits = commits_of(hit, &commits).iter().map(|commit| commit.id).collect();
            conversations::Hit::new(hit, commits, elsewhere.as_deref())
        });
        return Ok(ui.json(&Vec::from_iter(hits))?);
    }
    let Some(first) = found.first() else {
        ui.note("Nothing was found.");
        let Query { agents, roles, since, file, .. } = &query;
        if !agents.is_empty() || !roles.is_empty() || since.is_some() || file.is_some() {
            ui.hint("Try it without the filters.");
        } else if !args.all_repos {
            ui.hint("`backtrail import` takes in past sessions, and `--all-repos` looks further.");
        }
        return Ok(());
    };
    ui.page();
    found.iter().try_for_each(|one| write(ui, one, &commits))?;
    let mut command = vec!["backtrail".to_owned()];
    let dir = first.elsewhere.clone().or(context.flag().map(|dir| dir.display().to_string()));
    let dir = dir.map(|dir| context.without_tilde(&dir));
    command.extend(dir.into_iter().flat_map(|dir| ["-C".to_owned(), dir]));
    let (id, turn) = (words::session(&first.hit.session.id), first.hit.turn.number.to_string());
    command.extend(["transcript".into(), id, "--turn".into(), turn]);
    Ok(ui.line(&[(style::FAINT, &"Read one: "), (style::PLAIN, &words::command_line(&command))])?)
}

/// Among several arguments, one with spaces was in quotes that the shell has taken off.
fn text_of(arguments: &[String]) -> String {
    let is_phrase = |it: &str| arguments.len() > 1 && it.contains(' ') && !it.contains('"');
    let quote = |it: &String| if is_phrase(it) { format!("\"{it}\"") } else { it.clone() };
    arguments.iter().map(quote).collect::<Vec<_>>().join(" ")
}

fn file_of(args: &Args, context: &Context, recorder: &Recorder) -> CommandResult<Option<String>> {
    let paths = context.repo_paths(recorder, args.file.as_slice())?;
    Ok(paths.first().filter(|path| !path.is_empty()).map(ToString::to_string))
}

fn commits_of<'a>(hit: &'a Hit, commits: &'a Commits) -> Vec<&'a CommitLink> {
    let mut all: Vec<_> =
        hit.turn.checkpoints.iter().flat_map(|id| commits.get(id)).flatten().collect();
    all.sort_by_key(|commit| (commit.time, commit.id));
    all.dedup();
    all
}

fn write(ui: &mut Ui, Found { hit, elsewhere }: &Found, commits: &Commits) -> CommandResult {
    let Hit { session, turn, .. } = hit;
    let mut facts =
        vec![format!("turn {}", turn.number), render::agent_name(&session.agent).to_owned()];
    facts.extend(hit.timestamp.map(words::ago));
    facts.extend(session.origin.iter().map(|origin| format!("from {origin}")));
    facts.extend(elsewhere.iter().map(|place| format!("in {place}")));
    let (name, facts) = (words::session(&session.id), facts.join(", "));
    let room = ui.width().saturating_sub(name.len() + facts.len() + 4).max(20);
    let title = words::one_line(session.title.as_deref().unwrap_or_default(), room);
    ui.line(&[
        (style::ID, &format_args!("{name}  ")),
        (style::STRONG, &format_args!("{title}  ")),
        (style::FAINT, &facts),
    ])?;

    let role = format!("  {}: ", hit.role.name());
    let pieces: Vec<_> = hit.snippet.pieces().collect();
    let mut line: Vec<Piece> = vec![(style::ACTION, &role)];
    line.extend(pieces.iter().map(|(text, is_match)| {
        (if *is_match { style::MATCH } else { style::PLAIN }, text as &dyn std::fmt::Display)
    }));
    ui.line(&line)?;
    for commit in commits_of(hit, commits) {
        let subject = words::one_line(&commit.subject, ui.width().saturating_sub(18).max(20));
        ui.line(&[
            (style::FAINT, &"  commit "),
            (style::ID, &format_args!("{:.7} ", commit.id)),
            (style::PLAIN, &subject),
        ])?;
    }
    Ok(ui.say("")?)
}
