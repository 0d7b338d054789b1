//! The user's settings, then the clone's.
//!
//! A committed `.backtrail.toml` may only add redaction rules: nothing in a
//! checkout can choose where data goes or what is run.

pub(crate) mod keys;

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use backtrail_corpus::Home;
use backtrail_fs::{Context as _, Environment, PRIVATE_FILE, read_capped, write_atomic};
use backtrail_git::Repository;
use backtrail_redact::{PersonalData, RuleSet};
use backtrail_search::Prices;
use schemars::JsonSchema;
use serde::Serialize;
use toml::{Table, Value};

pub use self::keys::{KEYS, Key};
use crate::{Error, Result, StateDir};

const CHECKOUT_FILE: &str = ".backtrail.toml";
const FORMAT_KEY: &str = "format";
const FORMAT: u32 = 1;
const MAX_FILE_SIZE: u64 = 4 << 20;
/// The top-level names that belong to a file of redaction rules.
const RULE_TABLES: [&str; 6] =
    ["rules", "allowlist", "allowlists", "extend", "title", "description"];

/// The table whose keys are the names of models.
const PRICES: &str = "prices";

/// Where a setting comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    /// It is built in.
    Default,
    /// The user's file, for every repository.
    User,
    /// This clone's file.
    Clone,
}

#[derive(Clone, Debug)]
struct Values {
    steps: backtrail_steps::Settings,
    step_before_shell: bool,
    trailer: bool,
    writes_entire: bool,
    personal_data: Vec<PersonalData>,
    sharing: Sharing,
    summaries: Summaries,
}

/// Where checkpoints go, and what is taken from there.
#[derive(Clone, Debug)]
pub(crate) struct Sharing {
    remote: String,
    pub(crate) transcripts: bool,
    pub(crate) max_fetched_size: u64,
}

impl Sharing {
    pub(crate) fn remote(&self) -> Option<&str> {
        Some(self.remote.as_str()).filter(|name| !name.is_empty())
    }
}

/// Who writes summaries, and when.
#[derive(Clone, Debug)]
pub(crate) struct Summaries {
    pub(crate) after_commit: bool,
    /// A program and its arguments. If it is empty, the session's own agent is asked.
    pub(crate) command: Vec<String>,
    /// In seconds.
    pub(crate) timeout: NonZeroU32,
}

impl Default for Values {
    fn default() -> Self {
        Self {
            steps: backtrail_steps::Settings::default(),
            step_before_shell: true,
            trailer: true,
            writes_entire: false,
            personal_data: Vec::new(),
            sharing: Sharing {
                remote: String::new(),
                transcripts: true,
                max_fetched_size: 1 << 30,
            },
            summaries: Summaries {
                after_commit: false,
                command: Vec::new(),
                timeout: NonZeroU32::new(120).expect("it is not zero"),
            },
        }
    }
}

/// The settings in force.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    values: Values,
    scopes: BTreeMap<&'static str, Scope>,
    /// The files that were read, whose rules are parsed only when they are needed.
    files: Vec<(PathBuf, String)>,
    /// Their prices, which are checked only when they are needed, so that a slip stops no recording.
    prices: Vec<(PathBuf, Value)>,
    checkout_file: Option<PathBuf>,
    unknown: Vec<String>,
}

impl Settings {
    /// Reads the user's settings, and those of `repo` if there is one.
    pub fn load(env: &Environment, repo: Option<&Repository>) -> Result<Self> {
        let mut settings = Self::default();
        // With no usable home there are no settings of the user's; recording reports that itself.
        if let Ok(home) = Home::locate(env) {
            settings.apply(&home.config_file(), Scope::User)?;
        }
        if let Some(repo) = repo {
            settings.apply(&StateDir::of(repo).settings(), Scope::Clone)?;
            settings.checkout_file = Some(repo.work_tree().join(CHECKOUT_FILE));
        }
        Ok(settings)
    }

    /// The value of a setting, and where it comes from.
    pub fn get(&self, key: &Key) -> (Value, Scope) {
        (key.value(&self.values), self.scopes.get(key.name).copied().unwrap_or(Scope::Default))
    }

    /// Describes each part of the files that has no effect.
    pub fn warnings(&self) -> Result<Vec<String>> {
        let mut warnings = self.unknown.clone();
        for (path, rules) in self.rule_files()? {
            warnings
                .extend(rules.ignored().iter().map(|part| format!("{}: {part}", path.display())));
        }
        Ok(warnings)
    }

    /// The built-in prices, with the user's and the clone's laid over them.
    pub(crate) fn prices(&self) -> Result<Prices> {
        let mut prices = Prices::built_in();
        for (path, table) in &self.prices {
            prices.overlay(table).map_err(|source| Error::Prices { path: path.clone(), source })?;
        }
        Ok(prices)
    }

    pub(crate) fn steps(&self) -> &backtrail_steps::Settings {
        &self.values.steps
    }

    pub(crate) fn step_before_shell(&self) -> bool {
        self.values.step_before_shell
    }

    pub(crate) fn trailer(&self) -> bool {
        self.values.trailer
    }

    pub(crate) fn writes_entire(&self) -> bool {
        self.values.writes_entire
    }

    pub(crate) fn personal_data(&self) -> impl Iterator<Item = PersonalData> {
        self.values.personal_data.iter().copied()
    }

    pub(crate) fn sharing(&self) -> &Sharing {
        &self.values.sharing
    }

    /// The text of every file that may hold rules.
    pub(crate) fn sources(&self) -> Result<Vec<Vec<u8>>> {
        let checkout = self.checkout_file.as_ref().map(|path| read_capped(path, MAX_FILE_SIZE));
        let own = self.files.iter().map(|(_, text)| text.clone().into_bytes());
        Ok(own.chain(checkout.transpose()?.flatten()).collect())
    }

    pub(crate) fn summaries(&self) -> &Summaries {
        &self.values.summaries
    }

    pub(crate) fn rule_sets(&self) -> Result<Vec<RuleSet>> {
        Ok(self.rule_files()?.into_iter().map(|(_, rules)| rules).collect())
    }

    fn rule_files(&self) -> Result<Vec<(&Path, RuleSet)>> {
        let own = self.files.iter().map(|(path, text)| (path, RuleSet::from_toml(text)));
        let mut parsed: Vec<_> = own.collect();
        if let Some(path) = &self.checkout_file
            && let Some(bytes) = read_capped(path, MAX_FILE_SIZE)?
        {
            parsed.push((path, RuleSet::from_untrusted_toml(&String::from_utf8_lossy(&bytes))));
        }
        let checked = parsed.into_iter().map(|(path, rules)| match rules {
            Ok(rules) => Ok((path.as_path(), rules)),
            Err(source) => Err(Error::Rules { path: path.clone(), source }),
        });
        checked.collect()
    }

    fn apply(&mut self, path: &Path, scope: Scope) -> Result<()> {
        let text = read_own_file(path)?;
        let mut table: Table = text.parse().map_err(|error: toml::de::Error| {
            syntax_error(path, &text, error.span().map_or(0, |span| span.start), error.message())
        })?;
        check_version(path, table.remove(FORMAT_KEY).and_then(|it| it.as_integer()))?;
        self.prices.extend(table.remove(PRICES).map(|prices| (path.to_owned(), prices)));
        for (name, value) in dotted(&table) {
            let Ok(key) = find_key(&name) else {
                self.unknown.push(format!("{}: there is no setting `{name}`", path.display()));
                continue;
            };
            key.assign(&mut self.values, value).map_err(|expected| Error::SettingValue {
                key: key.name,
                expected,
                path: Some(path.to_owned()),
            })?;
            self.scopes.insert(key.name, scope);
        }
        self.files.push((path.to_owned(), text));
        Ok(())
    }
}

/// Finds a setting by its dotted name.
pub fn find_key(name: &str) -> Result<&'static Key> {
    KEYS.iter()
        .find(|key| key.name == name)
        .ok_or_else(|| Error::UnknownSetting { name: name.into() })
}

/// Changes a setting in the clone's file, or with no `repo` in the user's, and returns that file.
///
/// `None` removes the setting. The rest of the file stays as it is written.
pub fn store(
    env: &Environment,
    repo: Option<&Repository>,
    key: &Key,
    text: Option<&str>,
) -> Result<PathBuf> {
    let value = text.map(|text| key.parse(text));
    if let Some(value) = &value {
        key.assign(&mut Values::default(), value).map_err(|expected| Error::SettingValue {
            key: key.name,
            expected,
            path: None,
        })?;
    }
    let path = match repo.map(StateDir::of) {
        Some(state) => state.create().map(|()| state.settings())?,
        None => Home::locate(env).and_then(|home| home.create().map(|()| home.config_file()))?,
    };
    let old = read_own_file(&path)?;
    let mut document: toml_edit::DocumentMut =
        old.parse().map_err(|error: toml_edit::TomlError| {
            syntax_error(&path, &old, error.span().map_or(0, |span| span.start), error.message())
        })?;
    check_version(&path, document.get(FORMAT_KEY).and_then(toml_edit::Item::as_integer))?;
    let (section, name) = key.name.split_once('.').expect("every key is in a section");
    let table = document.entry(section).or_insert_with(toml_edit::table).as_table_like_mut();
    let table = table.ok_or_else(|| syntax_error(&path, &old, 0, "a section is not a table"))?;
    match value {
        Some(value) => {
            table.insert(name, value.to_string().parse().expect("a value renders as TOML"))
        }
        None => table.remove(name),
    };
    // The user's file may be a link into their dotfiles.
    let target = path.canonicalize().unwrap_or_else(|_| path.clone());
    write_atomic(&target, document.to_string().as_bytes(), PRIVATE_FILE)?;
    Ok(path)
}

/// Refuses a file that says it is of a later format. One that says nothing is of the first.
fn check_version(path: &Path, format: Option<i64>) -> Result<()> {
    let found = format.unwrap_or_default().max(0).try_into().unwrap_or(u32::MAX);
    Ok(backtrail_fs::check_format(path, found, FORMAT)?)
}

fn read_own_file(path: &Path) -> Result<String> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
        text => Ok(text.context("read", path)?),
    }
}

/// Names the line without quoting it, since an allow list may hold something like a secret.
fn syntax_error(path: &Path, text: &str, offset: usize, reason: &str) -> Error {
    let line = 1 + text.bytes().take(offset).filter(|byte| *byte == b'\n').count();
    Error::SettingsSyntax { path: path.to_owned(), line, reason: reason.to_owned() }
}

/// Lists a file's settings by their dotted names.
fn dotted(table: &Table) -> Vec<(String, &Value)> {
    let sections = table.iter().filter(|(name, _)| !RULE_TABLES.contains(&name.as_str()));
    let settings = sections.flat_map(|(section, value)| match value.as_table() {
        Some(table) => {
            table.iter().map(|(name, value)| (format!("{section}.{name}"), value)).collect()
        }
        None => vec![(section.clone(), value)],
    });
    settings.collect()
}
