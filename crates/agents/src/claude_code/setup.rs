//! Installs and removes the hooks.

use std::os::unix::ffi::OsStrExt as _;
use std::path::{Path, PathBuf};

use backtrail_fs::Environment;
use backtrail_git::Repository;
use serde_json::{Value, json};

use super::{NAME, config_dir};
use crate::local_file::LocalFile;
use crate::settings_file::{Entries, Settings, SettingsFile};
use crate::user_files::UserFiles;
use crate::{Error, Result, Site};

/// Unlike `settings.json`, this also applies to sessions in subfolders and linked work trees.
const LOCAL_SETTINGS: &str = ".claude/settings.local.json";

pub(super) struct Hook {
    pub(super) event: &'static str,
    pub(super) matcher: Option<&'static str>,
    /// In seconds. It matters only if the hook hangs.
    timeout: u32,
}

/// Events that take a step get longer, since a large work tree may not be in the disk cache.
pub(super) const HOOKS: [Hook; 8] = [
    Hook { event: "SessionStart", matcher: None, timeout: 10 },
    Hook { event: "UserPromptSubmit", matcher: None, timeout: 30 },
    Hook { event: "PreToolUse", matcher: Some("Bash"), timeout: 30 },
    Hook { event: "Stop", matcher: None, timeout: 30 },
    Hook { event: "StopFailure", matcher: None, timeout: 30 },
    Hook { event: "SubagentStop", matcher: None, timeout: 30 },
    Hook { event: "PreCompact", matcher: None, timeout: 30 },
    Hook { event: "SessionEnd", matcher: None, timeout: 10 },
];

pub(super) fn install(site: Site, state_dir: &Path, command: &str) -> Result<Vec<PathBuf>> {
    if !is_our_command(command) {
        return Err(Error::UnrecognizableCommand { agent: NAME });
    }
    match site {
        Site::Clone(repository) => install_in_clone(repository, state_dir, command),
        Site::User { env, .. } => {
            let file = user_file(env)?;
            UserFiles { agent: NAME, state_dir }.install(&file, &Hooks { command })?;
            Ok(vec![file])
        }
    }
}

pub(super) fn uninstall(site: Site, state_dir: &Path) -> Result<bool> {
    match site {
        Site::Clone(repository) => uninstall_from_clone(repository, state_dir),
        Site::User { env, .. } => {
            UserFiles { agent: NAME, state_dir }.uninstall::<Hooks>(user_file(env).ok())
        }
    }
}

/// The settings that apply to every session.
pub(super) fn user_file(env: &Environment) -> Result<PathBuf> {
    Ok(config_dir(env)?.join("settings.json"))
}

fn install_in_clone(
    repository: &Repository,
    state_dir: &Path,
    command: &str,
) -> Result<Vec<PathBuf>> {
    let files = local_files(repository)?;
    files.iter().try_for_each(LocalFile::ensure_untracked)?;
    for file in &files {
        settings_file(repository, file, state_dir).install(&Hooks { command }, || file.hide())?;
    }
    Ok(files.iter().map(LocalFile::path).collect())
}

fn uninstall_from_clone(repository: &Repository, state_dir: &Path) -> Result<bool> {
    let files = local_files(repository)?;
    let mut found = false;
    for file in &files {
        found |= settings_file(repository, file, state_dir).uninstall::<Hooks>()?;
    }
    files.iter().try_for_each(LocalFile::unhide)?;
    Ok(found)
}

/// The settings files that together serve every work tree. The first serves this one.
pub(super) fn local_files(repository: &Repository) -> Result<Vec<LocalFile<'_>>> {
    let listed = repository.work_trees()?;
    let work_trees = match usual_main_work_tree(repository) {
        // A bare repository has none, whatever its directory is called.
        Some(main) if listed.iter().any(|path| path == main) => vec![main],
        // A linked work tree cannot find a main one from the git directory, so each needs its own.
        _ => {
            let others = listed.iter().map(PathBuf::as_path);
            let others = others.filter(|path| *path != repository.work_tree());
            let others = others.filter(|path| path.join(".git").is_file());
            [repository.work_tree()].into_iter().chain(others).collect()
        }
    };
    Ok(work_trees
        .into_iter()
        .map(|tree| LocalFile::new(repository, tree, LOCAL_SETTINGS))
        .collect())
}

fn usual_main_work_tree(repository: &Repository) -> Option<&Path> {
    let common_dir = repository.common_dir();
    let main = common_dir.parent().filter(|_| common_dir.ends_with(".git"))?;
    (repository.git_dir() != common_dir || repository.work_tree() == main).then_some(main)
}

fn settings_file(repository: &Repository, file: &LocalFile, state_dir: &Path) -> SettingsFile {
    // The usual name does not depend on a path, so that it survives moving the clone.
    let name = if usual_main_work_tree(repository) == Some(file.work_tree()) {
        format!("{NAME}-settings.json")
    } else {
        let work_tree = crc32fast::hash(file.work_tree().as_os_str().as_bytes());
        format!("{NAME}-settings-{work_tree:08x}.json")
    };
    SettingsFile::new(&file.path(), state_dir.join(name))
}

/// The command of a hook handler, if it is Backtrail's.
pub(super) fn our_command(handler: &Value) -> Option<&str> {
    handler["command"].as_str().filter(|command| is_our_command(command))
}

fn is_our_command(command: &str) -> bool {
    command.contains("backtrail") && command.contains(&format!("hook {NAME}"))
}

struct Hooks<'a> {
    command: &'a str,
}

impl Entries for Hooks<'_> {
    fn add(&self, settings: &mut Settings) -> std::result::Result<(), String> {
        let events = settings.entry("hooks").or_insert_with(|| json!({}));
        let events = events.as_object_mut().ok_or("`hooks` is not an object")?;
        for Hook { event, matcher, timeout } in HOOKS {
            let groups = events.entry(event).or_insert_with(|| json!([]));
            let groups = groups.as_array_mut().ok_or(format!("`hooks.{event}` is not a list"))?;
            let handler = json!({ "type": "command", "command": self.command, "timeout": timeout });
            groups.push(match matcher {
                Some(matcher) => json!({ "matcher": matcher, "hooks": [handler] }),
                None => json!({ "hooks": [handler] }),
            });
        }
        Ok(())
    }

    fn remove(settings: &mut Settings) -> bool {
        let Some(events) = settings.get_mut("hooks").and_then(Value::as_object_mut) else {
            return false;
        };
        let mut found = false;
        events.retain(|_, groups| {
            !is_emptied(groups, |group| {
                group.get_mut("hooks").is_some_and(|handlers| {
                    is_emptied(handlers, |handler| {
                        let ours = our_command(handler).is_some();
                        found |= ours;
                        ours
                    })
                })
            })
        });
        if found && events.is_empty() {
            settings.shift_remove("hooks");
        }
        found
    }
}

/// Drops the elements of a list that `goes` picks, and says whether that took the last one.
fn is_emptied(list: &mut Value, mut goes: impl FnMut(&mut Value) -> bool) -> bool {
    let Some(list) = list.as_array_mut().filter(|list| !list.is_empty()) else { return false };
    list.retain_mut(|element| !goes(element));
    list.is_empty()
}
