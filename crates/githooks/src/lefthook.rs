//! Registering with lefthook, which rewrites its scripts whenever its configuration changes.
//!
//! Our commands are in a file in the state directory. The user's uncommitted
//! local configuration gains one `extends` entry that names it, as a change of
//! text, so that its comments and layout stay.

use std::path::{Path, PathBuf};

use backtrail_fs::{exists, read_capped, remove_file};
use serde_json::{Map, Value, json};

use crate::script::{Script, rewrite};
use crate::state::{State, write_if_changed};
use crate::{Hook, Launcher, Result};

const MAX_SIZE: u64 = 16 << 20;
const OUR_FILE: &str = "git-hooks/lefthook.json";
/// lefthook runs commands in the order of their names, and ours should be last.
const COMMAND: &str = "zz-backtrail";

const ADDED: &str = " # Added by Backtrail\n";
const CREATED: &str = " # Added by Backtrail, with this file\n";
const JSON_OPENING: &str = r#""extends": [""#;

/// lefthook pastes git's arguments into a command, quoted only in newer versions, and
/// leaves the placeholder of an absent one. A here-document takes any of them literally.
const READ_ARGUMENTS: &str = r#"set --
while IFS= read -r argument; do
    case $argument in
    '{'?'}') ;;
    \'*\') eval "set -- \"\$@\" $argument" ;;
    *) set -- "$@" "$argument" ;;
    esac
done <<'END'
{1}
{2}
{3}
END
"#;

/// Whether the work tree has a lefthook configuration.
pub(crate) fn is_configured(work_tree: &Path) -> bool {
    configs(work_tree, "lefthook").chain(configs(work_tree, "lefthook-local")).next().is_some()
}

/// The local configuration that lefthook reads, or the name for a new one.
pub(crate) fn local_config(work_tree: &Path) -> PathBuf {
    let found = configs(work_tree, "lefthook-local").next();
    found.unwrap_or_else(|| work_tree.join("lefthook-local.yml"))
}

/// Whether Backtrail made the local configuration, and it holds nothing else.
pub(crate) fn is_ours(config: &Path) -> Result<bool> {
    Ok(read(config)?.is_some_and(|text| text.contains(CREATED) && without_entry(&text).is_empty()))
}

/// Makes lefthook run Backtrail for `hooks`, and says whether the configuration allowed that.
pub(crate) fn register(
    work_tree: &Path,
    state: &State,
    launcher: &Launcher,
    hooks: &[Hook],
) -> Result<bool> {
    let config = local_config(work_tree);
    let Some(reference) = reference(work_tree, state) else { return Ok(false) };
    let present = read(&config)?;
    let wanted = match &present {
        _ if !exists(&config) || is_ours(&config)? => {
            Some(format!("extends: [{reference}]{CREATED}"))
        }
        Some(text) => with_entry(&config, &without_entry(text), &reference),
        None => None,
    };
    let Some(wanted) = wanted else { return Ok(false) };

    let commands = hooks.iter().map(|&hook| {
        let run = format!("{READ_ARGUMENTS}{}", launcher.git_command(hook));
        let command = json!({ "run": run, "use_stdin": hook.reads_stdin() });
        (hook.name().to_owned(), json!({ "commands": { COMMAND: command } }))
    });
    let commands = format!("{:#}\n", Value::Object(commands.collect::<Map<_, _>>()));
    write_if_changed(&commands_path(state), commands.as_bytes())?;
    if present.as_ref() != Some(&wanted) {
        rewrite(&config, wanted.as_bytes())?;
    }
    Ok(true)
}

/// Takes our entry out of every local configuration of a work tree.
pub(crate) fn unregister(work_tree: &Path) -> Result<()> {
    for config in configs(work_tree, "lefthook-local") {
        if is_ours(&config)? {
            remove_file(&config)?;
        } else if let Some(text) = read(&config)?.filter(|text| without_entry(text) != *text) {
            rewrite(&config, without_entry(&text).as_bytes())?;
        }
    }
    Ok(())
}

/// The shell command of ours that lefthook will run for a hook in this work tree.
pub(crate) fn registered_command(
    work_tree: &Path,
    state: &State,
    hook: Hook,
) -> Result<Option<String>> {
    let config = read(&local_config(work_tree))?.unwrap_or_default();
    let Some(reference) = reference(work_tree, state) else { return Ok(None) };
    if !config.lines().any(|line| line.contains(&reference) && !line.trim_start().starts_with('#'))
    {
        return Ok(None);
    }
    // Installing writes the file anew, so a damaged one is the same as none.
    let commands = read(&commands_path(state))?.unwrap_or_default();
    let commands: Value = serde_json::from_str(&commands).unwrap_or_default();
    Ok(commands[hook.name()]["commands"][COMMAND]["run"].as_str().map(str::to_owned))
}

/// Whether the configuration names a hook, so that lefthook will generate a script for it.
pub(crate) fn mentions(work_tree: &Path, hook: Hook) -> Result<bool> {
    for config in configs(work_tree, "lefthook").chain(configs(work_tree, "lefthook-local")) {
        let config = Script::read(config)?;
        let text = String::from_utf8_lossy(config.text());
        let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
        let mut words = lines.flat_map(|line| line.split(|c: char| !c.is_alphabetic() && c != '-'));
        if words.any(|word| word == hook.name()) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The existing files of one kind, in lefthook's order of preference.
fn configs(work_tree: &Path, stem: &str) -> impl Iterator<Item = PathBuf> {
    let names = ["yml", "yaml", "json", "jsonc", "toml"].into_iter().flat_map(move |extension| {
        ["", ".", ".config/"].map(|prefix| format!("{prefix}{stem}.{extension}"))
    });
    names.map(|name| work_tree.join(name)).filter(|path| path.exists())
}

/// The text of a file that can be edited, which a link cannot: its target may be tracked.
fn read(path: &Path) -> Result<Option<String>> {
    if path.is_symlink() {
        return Ok(None);
    }
    Ok(read_capped(path, MAX_SIZE)?.and_then(|bytes| String::from_utf8(bytes).ok()))
}

fn commands_path(state: &State) -> PathBuf {
    state.dir().join("lefthook.json")
}

/// Our file's path as a glob, in a string that YAML, JSON and TOML all accept.
fn reference(work_tree: &Path, state: &State) -> Option<String> {
    const SPECIAL: [char; 4] = ['\\', '*', '?', '['];
    let absolute = commands_path(state);
    // lefthook would put the work tree's path, unescaped, before a relative one.
    let path = match absolute.strip_prefix(work_tree) {
        Ok(relative) if !work_tree.to_string_lossy().contains(SPECIAL) => relative,
        _ => &absolute,
    };
    let escape = |glob: String, special: &char| glob.replace(*special, &format!("\\{special}"));
    let glob = SPECIAL.iter().fold(path.to_str()?.to_owned(), escape);
    Some(Value::from(glob).to_string())
}

/// Adds the entry, unless the file is laid out so that a change of text could break it.
fn with_entry(config: &Path, text: &str, reference: &str) -> Option<String> {
    let (at, entry) = match config.extension()?.to_str()? {
        "yml" | "yaml" => yaml_entry(text, reference)?,
        _ if text.contains("extends") => return None,
        "toml" => (0, format!("extends = [{reference}]{ADDED}")),
        _ => {
            let members = text.trim_start().strip_prefix('{')?;
            let comma = if members.trim_start().starts_with('}') { "" } else { "," };
            (text.len() - members.len(), format!(r#""extends": [{reference}]{comma}"#))
        }
    };
    Some([&text[..at], &entry, &text[at..]].concat())
}

fn yaml_entry(text: &str, reference: &str) -> Option<(usize, String)> {
    let lines = text.split_inclusive('\n').scan(0, |end, line| {
        *end += line.len();
        Some((*end - line.len(), line.trim_end()))
    });
    let mut lines = lines.filter(|(_, line)| {
        !line.is_empty() && *line != "---" && !line.trim_start().starts_with('#')
    });
    if lines.clone().any(|(_, line)| line.trim_start_matches(['"', '\'']).starts_with("extends")) {
        lines.find(|(_, line)| *line == "extends:")?;
        let (at, item) = lines.next()?;
        let indent = item.strip_suffix(item.trim_start())?;
        return item[indent.len()..]
            .starts_with("- ")
            .then(|| (at, format!("{indent}- {reference}{ADDED}")));
    }
    let entry = format!("extends: [{reference}]{ADDED}");
    match lines.next() {
        Some((at, key)) => key.starts_with(char::is_alphanumeric).then_some((at, entry)),
        None => (!text.contains("---")).then_some((0, entry)),
    }
}

fn without_entry(text: &str) -> String {
    let is_entry =
        |line: &str| line.contains(OUR_FILE) && (line.ends_with(ADDED) || line.ends_with(CREATED));
    let text: String = text.split_inclusive('\n').filter(|line| !is_entry(line)).collect();
    let without_json_entry = || {
        let (before, rest) = text.split_once(JSON_OPENING)?;
        let (path, after) = rest.split_once("\"]")?;
        let after = after.strip_prefix(',').unwrap_or(after);
        (path.ends_with(OUR_FILE) && !path.contains("\",")).then(|| [before, after].concat())
    };
    without_json_entry().unwrap_or(text)
}
