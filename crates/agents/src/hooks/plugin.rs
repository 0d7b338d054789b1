//! A script of Backtrail's own, for an agent that runs no commands as hooks.

use std::fs;
use std::path::Path;

use backtrail_fs::{Context as _, PRIVATE_FILE, remove_file, write_atomic};
use serde_json::Value;

use super::settings_file::read_text;
use crate::{Error, Result};

const BANNER: &str = "// Written by `backtrail enable`, which replaces any change to it.\n";
const DECLARATION: &str = "const COMMAND = ";
const IMPORT: &str = r#"from "./send.ts";"#;
/// Defines `send`, by which every script runs the hook.
const PRELUDE: &str = include_str!("../../plugins/send.ts");

/// Writes a script, unless somebody else's is there. `prepare` runs before that.
pub(super) fn install(
    path: &Path,
    script: &str,
    command: &str,
    prepare: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let present = read_text(path)?;
    if present.as_ref().is_some_and(|text| !text.starts_with(BANNER)) {
        let what = "there is a script that Backtrail did not write".into();
        return Err(Error::SettingsShape { path: path.into(), what });
    }
    prepare()?;
    // The two modules become one file, since an agent loads every file and calls every export.
    let lines =
        PRELUDE.lines().map(|line| line.trim_start_matches("export ")).chain(script.lines());
    let lines = lines.filter(|line| !line.starts_with("declare ") && !line.ends_with(IMPORT));
    let code: String = lines.flat_map(|line| [line, "\n"]).collect();
    let text = format!("{BANNER}{DECLARATION}{}\n{code}", Value::from(command));
    if present.as_ref() != Some(&text) {
        let folder = path.parent().expect("a script is in a folder");
        fs::create_dir_all(folder).context("create", folder)?;
        write_atomic(path, text.as_bytes(), PRIVATE_FILE)?;
    }
    Ok(())
}

/// Removes the script, and its folder and the agent's if that leaves them empty.
pub(super) fn uninstall(path: &Path) -> Result<bool> {
    let is_ours = path.is_file() && command(path)?.is_some();
    if is_ours {
        remove_file(path)?;
        path.ancestors().skip(1).take(2).try_for_each(fs::remove_dir).ok();
    }
    Ok(is_ours)
}

/// The command that Backtrail's script at `path` runs.
pub(super) fn command(path: &Path) -> Result<Option<String>> {
    let text = read_text(path)?.unwrap_or_default();
    let rest = text.strip_prefix(BANNER).and_then(|rest| rest.strip_prefix(DECLARATION));
    Ok(rest.and_then(|rest| serde_json::from_str(rest.lines().next()?).ok()))
}
