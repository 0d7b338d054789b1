use backtrail_git::Repository;
use backtrail_recorder::discover_if_any;
use backtrail_recorder::settings::{self, KEYS, Key, Scope, Settings, find_key};

use super::Json;
use crate::context::{self, Context};
use crate::error::{CommandError, CommandResult};
use crate::output::settings::Setting;
use crate::ui::{Ui, style};

/// Show or change settings
///
/// This clone's settings override the user's. Both are TOML files, which can also hold redaction
/// rules and an allow list.
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// Use the settings for all of the user's repositories
    #[arg(long, global = true)]
    global: bool,
    #[command(flatten)]
    json: Json,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List every setting (the default)
    List,
    /// Print one setting's value
    Get {
        /// The setting, such as `steps.keep_days`
        key: String,
    },
    /// Change a setting
    Set {
        /// The setting, such as `steps.keep_days`
        key: String,
        /// The new value. A list may be given as words with commas between them
        value: String,
    },
    /// Remove this clone's value of a setting, or with `--global` the user's
    Unset {
        /// The setting, such as `steps.keep_days`
        key: String,
    },
}

pub(super) fn run(args: &Args, context: &Context, ui: &mut Ui) -> CommandResult {
    let (name, value) = match &args.action {
        None | Some(Action::List) => return list(args, &load(args, context)?, ui),
        Some(Action::Get { key }) => return get(args, &load(args, context)?, find_key(key)?, ui),
        Some(Action::Set { key, value }) => (key, Some(value.as_str())),
        Some(Action::Unset { key }) => (key, None),
    };
    let repo = (!args.global).then(|| Repository::discover(&context.env, &context.dir));
    let repo = repo.transpose().map_err(|error| CommandError::from(error).or_global())?;
    let (key, scope) = (find_key(name)?, if args.global { Scope::User } else { Scope::Clone });
    // Settings that do not load must still be open to correction.
    let was_unset = Settings::load(&context.env, repo.as_ref())
        .is_ok_and(|settings| settings.get(key).1 != scope);
    let file = settings::store(&context.env, repo.as_ref(), key, value)?;
    if name == "share.remote" && repo.is_some() {
        let recorder = context.recorder()?;
        recorder.restore_git_hooks(&context::program()?)?;
        recorder.note_chosen_destination()?;
    }
    let done = match value {
        Some(_) => "Saved in",
        None if was_unset => "It was not set in",
        None => "Removed from",
    };
    ui.note(format_args!("{done} {}.", ui.path(&file)));
    Ok(())
}

fn load(args: &Args, context: &Context) -> CommandResult<Settings> {
    let found = if args.global { None } else { discover_if_any(&context.env, &context.dir)? };
    Ok(Settings::load(&context.env, found.as_ref().map(|(repo, _)| repo))?)
}

fn get(args: &Args, settings: &Settings, key: &Key, ui: &mut Ui) -> CommandResult {
    let (value, _) = settings.get(key);
    match value.as_str() {
        _ if args.json.wanted => ui.json(&Setting::new(settings, key).value)?,
        Some(text) => ui.say(text)?,
        None => ui.say(&value)?,
    }
    Ok(())
}

fn list(args: &Args, settings: &Settings, ui: &mut Ui) -> CommandResult {
    for warning in settings.warnings()? {
        ui.warn(format_args!("In {warning}."));
    }
    if args.json.wanted {
        return Ok(
            ui.json(&KEYS.iter().map(|key| Setting::new(settings, key)).collect::<Vec<_>>())?
        );
    }
    for key in KEYS {
        let (value, scope) = settings.get(key);
        let source = match scope {
            Scope::Default => "",
            Scope::User => "  # set for this user",
            Scope::Clone => "  # set for this clone",
        };
        ui.line(&[(style::FAINT, &format_args!("# {}", key.description))])?;
        ui.line(&[
            (style::STRONG, &key.name),
            (style::PLAIN, &format_args!(" = {value}")),
            (style::HINT, &source),
        ])?;
    }
    Ok(())
}
