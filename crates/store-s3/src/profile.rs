//! The profiles in `~/.aws/config` and `~/.aws/credentials`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use backtrail_fs::{Environment, read_capped, resolve_links};

use crate::error::Result;

const MAX_FILE_SIZE: u64 = 4 << 20;

/// The settings of one profile, without those that are nested under a service.
pub(crate) type Profile = BTreeMap<String, String>;

/// Reads a profile, unless neither file has it. The credentials file overrides the other.
pub(crate) fn load(env: &Environment, name: &str) -> Result<Option<Profile>> {
    let mut profile = None;
    for (variable, file) in
        [("AWS_CONFIG_FILE", "config"), ("AWS_SHARED_CREDENTIALS_FILE", "credentials")]
    {
        let usual = || env.home().map(|home| home.join(".aws").join(file));
        let Some(path) = env.get(variable).map(PathBuf::from).or_else(usual) else { continue };
        let is_wanted = |section: &str| match (file, section.split_once(char::is_whitespace)) {
            ("config", Some(("profile", rest))) => rest.trim() == name,
            ("config", _) => section == name && name == "default",
            _ => section == name,
        };
        if let Some(found) = section(&String::from_utf8_lossy(&read(path)?), is_wanted) {
            profile.get_or_insert_with(Profile::new).extend(found);
        }
    }
    Ok(profile)
}

/// Reads a file that the user has chosen, which may be a link. `/dev/null` is a way to name none.
pub(crate) fn read(path: PathBuf) -> Result<Vec<u8>> {
    if path.as_os_str() == "/dev/null" {
        return Ok(Vec::new());
    }
    Ok(read_capped(&resolve_links(&path), MAX_FILE_SIZE)?.unwrap_or_default())
}

fn section(text: &str, is_wanted: impl Fn(&str) -> bool) -> Option<Profile> {
    let (mut profile, mut is_inside, mut is_nested) = (None, false, false);
    for whole in text.lines() {
        let line = whole.trim();
        if let Some((header, _)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            (is_inside, is_nested) = (is_wanted(header.trim()), false);
            if is_inside {
                profile.get_or_insert_with(Profile::new);
            }
        } else if let Some(profile) = profile.as_mut().filter(|_| is_inside)
            && !line.starts_with(['#', ';'])
            && !(is_nested && whole.starts_with([' ', '\t']))
            && let Some((key, value)) = line.split_once('=')
        {
            is_nested = value.is_empty();
            if !is_nested {
                profile.insert(key.trim().to_ascii_lowercase(), value.trim().to_owned());
            }
        }
    }
    profile
}
