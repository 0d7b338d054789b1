//! Finds out whether the user has allowed Codex to run the hooks. If not, it skips them in silence.

use std::path::{Path, PathBuf};

use backtrail_fs::read_capped;
use serde_json::{Value, json};
use sha2::{Digest as _, Sha256};

use super::{TABLE, home};
use crate::hooks::Installed;
use crate::hooks::local_file::usual_main_work_tree;
use crate::hooks::settings_file::follow_links;
use crate::hooks::table::Found;
use crate::{Note, Site, Weight};

const MAX_CONFIG_SIZE: u64 = 8 << 20;

pub(super) fn obstacles(site: Site, installed: &Installed) -> Vec<Note> {
    let path = home(site.env()).unwrap_or_default().join("config.toml");
    let bytes = read_capped(&follow_links(&path), MAX_CONFIG_SIZE).ok().flatten();
    let config: Value = bytes.and_then(|bytes| toml::from_slice(&bytes).ok()).unwrap_or_default();
    let (project, mut notes) =
        (main_work_tree(site).filter(|_| installed.is_in_project), Vec::new());

    let own = &installed.inspection.settings_file;
    if let Some(key) =
        installed.settings.keys().find(|key| !["hooks", "description"].contains(&key.as_str()))
    {
        let message =
            format!("Codex ignores {}, since it does not know the key `{key}`", own.display());
        let fix = format!("Remove `{key}` from it.");
        notes.push(Note { weight: Weight::Fault, message, fix });
    }
    if config["features"]["hooks"] == false {
        notes.push(Note::switched_off("features.hooks", &path));
    }
    let is_trusted =
        |dir: &Path| config["projects"][&*dir.to_string_lossy()]["trust_level"] == "trusted";
    if project
        .as_deref()
        .is_some_and(|main| !is_trusted(main) && !site.work_tree().is_some_and(is_trusted))
    {
        notes.push(Note::untrusted("Codex", "Start `codex` here, and answer yes when it asks."));
    }

    let file = project.map_or_else(|| own.clone(), |main| main.join(".codex/hooks.json"));
    let is_approved = |event: &str, found: Found| {
        let (event, (group, handler)) = (snake_case(event), found.position);
        let state =
            &config["hooks"]["state"][format!("{}:{event}:{group}:{handler}", file.display())];
        state["trusted_hash"] == hash(&event, &found) && state["enabled"] != false
    };
    let are_approved = installed.with(&TABLE, |listing| {
        let found = |hook| listing.find(&installed.settings, hook);
        TABLE.hooks.iter().all(|hook| found(hook).is_none_or(|it| is_approved(hook.event, it)))
    });
    if !are_approved {
        let fix = "Start `codex` and approve them under \"Hooks need review\", or with `/hooks`.";
        let message = "Codex skips the hooks until you approve them".into();
        notes.push(Note { weight: Weight::Permission, message, fix: fix.into() });
    }
    notes
}

/// A linked work tree runs the hooks of the main one.
fn main_work_tree(site: Site) -> Option<PathBuf> {
    let Site::Clone(repository) = site else { return None };
    Some(usual_main_work_tree(repository).unwrap_or(repository.work_tree()).to_owned())
}

/// What Codex stores of a hook that the user has approved. The keys are in order.
fn hash(event: &str, found: &Found) -> String {
    let timeout = found.handler["timeout"].as_u64().unwrap_or(600);
    let handler =
        json!({"async": false, "command": found.command, "timeout": timeout, "type": "command"});
    let mut identity = json!({"event_name": event, "hooks": [handler]});
    if let Some(matcher) = found.group.get("matcher") {
        identity["matcher"] = matcher.clone();
    }
    format!("sha256:{}", hex::encode(Sha256::digest(identity.to_string())))
}

fn snake_case(name: &str) -> String {
    let spell = |c: char| c.is_ascii_uppercase().then_some('_').into_iter().chain(c.to_lowercase());
    name.chars().flat_map(spell).skip(1).collect()
}
