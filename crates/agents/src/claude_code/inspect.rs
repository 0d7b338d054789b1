//! Finds out whether Claude Code will run the hooks.

use std::path::{Path, PathBuf};

use backtrail_fs::{Environment, list_dir, read_capped};
use backtrail_transcript::parse_document;
use serde_json::Value;

use super::setup::{ENTRIES, local_files, user_file};
use crate::hooks::local_file::LocalFile;
use crate::hooks::settings_file::{Settings, follow_links, read_settings};
use crate::{Inspection, Note, Result, Site, Weight};

const MANAGED_DIR: &str = if cfg!(target_os = "macos") {
    "Library/Application Support/ClaudeCode"
} else {
    "etc/claude-code"
};
const MAX_STATE_SIZE: u64 = 64 << 20;

pub(super) fn inspect(site: Site) -> Result<Inspection> {
    let (env, work_tree) = (site.env(), site.work_tree());
    let local = match site {
        Site::Clone(repository) => Some(local_files(repository)?.swap_remove(0)),
        Site::User { .. } => None,
    };
    let settings_file = local.as_ref().map_or_else(|| user_file(env), |file| Ok(file.path()))?;
    let mut notes = Vec::new();
    let mut read = |path: PathBuf| {
        let settings = read_settings(&path).unwrap_or_else(|error| {
            notes.push(Note::unreadable(&path, &error, path == settings_file));
            Settings::new()
        });
        (path, settings)
    };

    // Of the files that set a key, the first one in this order decides.
    let managed: Vec<_> = managed_files(env).into_iter().map(&mut read).collect();
    let mut personal = vec![
        work_tree.map(|tree| tree.join(".claude/settings.local.json")),
        local.as_ref().map(LocalFile::path),
        work_tree.map(|tree| tree.join(".claude/settings.json")),
        user_file(env).ok(),
    ];
    personal.dedup();
    let personal: Vec<_> = personal.into_iter().flatten().map(read).collect();

    let switches = [
        ("disableAllHooks", deciding(managed.iter().chain(&personal), "disableAllHooks")),
        ("allowManagedHooksOnly", deciding(managed.iter(), "allowManagedHooksOnly")),
    ];
    for (key, path) in switches {
        let Some(path) = path else { continue };
        let mut note = Note::switched_off(key, path);
        if managed.iter().any(|(managed, _)| managed == path) {
            note.fix = "Ask your administrator to allow hooks.".into();
        }
        notes.push(note);
    }

    let ours = personal.iter().find(|(path, _)| *path == settings_file);
    let settings = &ours.expect("the file with the hooks has been read").1;
    let (command, missing) = ENTRIES.state(settings);
    if let Some(file) = local.as_ref().filter(|_| command.is_some()) {
        notes.extend(file.exposure()?);
    }
    let folders = work_tree.into_iter().chain(local.as_ref().map(LocalFile::work_tree));
    if !is_trusted(env, &folders.collect::<Vec<_>>()) {
        let folder = if work_tree.is_some() { "this folder" } else { "a folder" };
        notes.push(Note {
            weight: Weight::Information,
            message: format!("Claude Code runs hooks only once you have told it to trust {folder}"),
            fix: "Answer yes when it asks; `claude -p` does not ask.".into(),
        });
    }
    Ok(Inspection { command, settings_file, missing, notes })
}

/// The administrator's settings.
fn managed_files(env: &Environment) -> Vec<PathBuf> {
    let dir = env.get(crate::SYSTEM_ROOT).map_or(Path::new("/"), Path::new).join(MANAGED_DIR);
    // What this user cannot list, Claude Code cannot either.
    let additions = list_dir(&dir.join("managed-settings.d")).unwrap_or_default();
    let additions =
        additions.into_iter().filter(|path| path.extension().is_some_and(|e| e == "json"));
    additions.rev().chain([dir.join("managed-settings.json")]).collect()
}

/// The file that turns a switch on, if the first to mention it does.
fn deciding<'a>(
    mut files: impl Iterator<Item = &'a (PathBuf, Settings)>,
    key: &str,
) -> Option<&'a Path> {
    let (path, on) =
        files.find_map(|(path, settings)| Some((path, settings.get(key)?.as_bool()?)))?;
    on.then_some(path)
}

/// Whether the user has trusted one of these folders, or one above it.
fn is_trusted(env: &Environment, folders: &[&Path]) -> bool {
    let state = || {
        let dir = env.get("CLAUDE_CONFIG_DIR").map(Path::new).or(env.home())?;
        let bytes =
            read_capped(&follow_links(&dir.join(".claude.json")), MAX_STATE_SIZE).ok()??;
        parse_document::<Value>(&bytes).ok()
    };
    let state = state().unwrap_or_default();
    let mut folders = folders.iter().flat_map(|folder| folder.ancestors()).filter_map(Path::to_str);
    folders.any(|folder| state["projects"][folder]["hasTrustDialogAccepted"] == true)
}
