//! A reversible edit of a JSON settings file that belongs to the user.

use std::fs;
use std::os::unix::fs::PermissionsExt as _;
use std::path::{Path, PathBuf};

use backtrail_fs::{
    Context as _, Document, PRIVATE_FILE, ensure_private_dir, load_document, read_capped,
    remove_file, save_document, write_atomic,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::ser::{PrettyFormatter, Serializer};
use serde_json::{Map, Value};

use crate::{Error, Result};

/// Small enough that a backup of two copies can be stored.
const MAX_SIZE: u64 = 8 << 20;
const MAX_LINKS: usize = 40;

pub(crate) type Settings = Map<String, Value>;

/// Backtrail's entries in one agent's settings.
pub(crate) trait Entries {
    /// Whether they are all there, as they would be added.
    fn are_in(&self, settings: &Settings) -> bool;

    /// Adds them to settings that have none, or says what about the settings is in the way.
    fn add(&self, settings: &mut Settings) -> std::result::Result<(), String>;

    /// Removes them, and whatever that leaves empty. Says whether there were any.
    fn remove(&self, settings: &mut Settings) -> bool;
}

/// What it takes to put a file back.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Backup {
    /// The file without our entries, unless it did not exist.
    original: Option<String>,
    /// The file as we wrote it. If it is anything else, `original` is out of date.
    written: String,
    /// How many of the folders above it did not exist.
    made_folders: usize,
}

impl Document for Backup {
    const FORMAT: u32 = 1;
}

pub(crate) struct SettingsFile {
    /// Where any links lead, so that replacing the file leaves them in place.
    path: PathBuf,
    backup: PathBuf,
}

impl SettingsFile {
    /// Names the settings at `path`, and the private file that keeps their earlier state.
    pub(crate) fn new(path: &Path, backup: PathBuf) -> Self {
        Self { path: follow_links(path), backup }
    }

    /// Adds the entries in place of any earlier ones. `prepare` runs once it is known that they fit.
    pub(crate) fn install(
        &self,
        entries: &impl Entries,
        prepare: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let present = read_text(&self.path)?;
        let before = parse(&self.path, present.as_deref().unwrap_or_default())?;
        let mut theirs = before.clone();
        let had_entries = entries.remove(&mut theirs);
        let mut settings = theirs.clone();
        entries
            .add(&mut settings)
            .map_err(|what| Error::SettingsShape { path: self.path.clone(), what })?;
        prepare()?;
        // Codex approves a hook by its position, so none is moved without need.
        if entries.are_in(&before) {
            return Ok(());
        }

        let style = present.as_deref().unwrap_or_default();
        let written = render(&settings, style);
        let backup = self.load_backup()?;
        let missing = self.folder().ancestors().take_while(|folder| !folder.exists()).count();
        let made_folders = missing.max(backup.as_ref().map_or(0, |backup| backup.made_folders));
        let original = match backup {
            Some(backup) if present.as_ref() == Some(&backup.written) => backup.original,
            _ if had_entries => (!theirs.is_empty()).then(|| render(&theirs, style)),
            _ => present,
        };
        let backup = Backup { original, written, made_folders };
        ensure_private_dir(self.backup.parent().expect("the backup is in a directory"))?;
        save_document(&self.backup, &backup)?;
        fs::create_dir_all(self.folder()).context("create", self.folder())?;
        self.write(&backup.written)
    }

    /// Removes the entries, and says whether there were any.
    pub(crate) fn uninstall(&self, entries: &impl Entries) -> Result<bool> {
        // A file may stand where the agent's folder would.
        let present = if self.path.ancestors().skip(1).any(Path::is_file) {
            None
        } else {
            read_text(&self.path)?
        };
        let present = present.unwrap_or_default();
        let backup = self.load_backup()?;
        let existed = backup.as_ref().is_some_and(|backup| backup.original.is_some());
        let made_folders = backup.as_ref().map_or(0, |backup| backup.made_folders);
        let restored = match backup {
            Some(backup) if backup.written == present => Some(backup.original),
            // Settings without our name have nothing of ours, even if they cannot be parsed.
            _ if !present.contains("backtrail") => None,
            _ => {
                let mut settings = parse(&self.path, &present)?;
                entries
                    .remove(&mut settings)
                    .then(|| (existed || !settings.is_empty()).then(|| render(&settings, &present)))
            }
        };
        match &restored {
            Some(Some(text)) => self.write(text)?,
            Some(None) => drop(remove_file(&self.path)?),
            None => {}
        }
        // This fails, rightly, if something else has come to live there.
        self.folder().ancestors().take(made_folders).try_for_each(fs::remove_dir).ok();
        remove_file(&self.backup)?;
        Ok(restored.is_some())
    }

    pub(crate) fn has_backup(&self) -> bool {
        self.backup.exists()
    }

    /// A damaged backup costs only the file's original layout, so it stops nothing.
    fn load_backup(&self) -> Result<Option<Backup>> {
        match load_document(&self.backup) {
            Err(backtrail_fs::Error::Malformed { .. }) => Ok(None),
            backup => Ok(backup?),
        }
    }

    fn folder(&self) -> &Path {
        self.path.parent().expect("a settings file is in a folder")
    }

    fn write(&self, text: &str) -> Result<()> {
        let mode =
            self.path.metadata().map_or(PRIVATE_FILE, |file| file.permissions().mode() & 0o777);
        Ok(write_atomic(&self.path, text.as_bytes(), mode)?)
    }
}

/// Reads the settings at `path`. A missing or blank file has none.
pub(crate) fn read_settings(path: &Path) -> Result<Settings> {
    parse(path, &read_text(&follow_links(path))?.unwrap_or_default())
}

/// Reads what it can of a file of an agent's, in which whole lines may be comments.
pub(crate) fn glance_at(path: &Path) -> Value {
    let text = read_text(&follow_links(path)).ok().flatten().unwrap_or_default();
    let code: String = text.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
    parse(path, &code).unwrap_or_default().into()
}

/// Where a write to `path` would land, even if nothing is there yet.
pub(crate) fn follow_links(path: &Path) -> PathBuf {
    let mut path = path.to_owned();
    for _ in 0..MAX_LINKS {
        let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else { break };
        let folder = folder.canonicalize().unwrap_or_else(|_| folder.to_owned());
        path = folder.join(name);
        match path.read_link() {
            Ok(target) => path = folder.join(target),
            Err(_) => break,
        }
    }
    path
}

pub(super) fn read_text(path: &Path) -> Result<Option<String>> {
    let not_utf8 =
        |_| Error::SettingsShape { path: path.into(), what: "the text is not UTF-8".into() };
    read_capped(path, MAX_SIZE)?.map(|bytes| String::from_utf8(bytes).map_err(not_utf8)).transpose()
}

fn parse(path: &Path, text: &str) -> Result<Settings> {
    let text = text.trim_start_matches('\u{feff}');
    if text.trim().is_empty() {
        return Ok(Settings::new());
    }
    let path = path.to_owned();
    match serde_json::from_str(text) {
        Ok(Value::Object(settings)) => Ok(settings),
        Ok(_) => Err(Error::SettingsShape { path, what: "the top level is not an object".into() }),
        Err(error) => {
            Err(Error::SettingsMalformed { path, line: error.line(), column: error.column() })
        }
    }
}

/// Writes settings with the indentation and line ends of the text `style`.
fn render(settings: &Settings, style: &str) -> String {
    let mut indents = style.lines().map(|line| &line[..line.len() - line.trim_ascii_start().len()]);
    let indent = indents.find(|indent| !indent.is_empty()).unwrap_or("  ");
    let mut bytes = Vec::new();
    let formatter = PrettyFormatter::with_indent(indent.as_bytes());
    settings
        .serialize(&mut Serializer::with_formatter(&mut bytes, formatter))
        .expect("JSON values can be written to memory");
    let text = String::from_utf8(bytes).expect("JSON is UTF-8") + "\n";
    if style.contains("\r\n") { text.replace('\n', "\r\n") } else { text }
}
