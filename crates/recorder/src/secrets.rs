//! The redactor of a clone, and the secrets that only the clone knows.
//!
//! A hook sees the agent's environment and the `.env` files of that moment; the
//! worker may see neither. So hooks keep keyed fingerprints of the values, and
//! a secret that has been rotated or deleted is still recognised.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use backtrail_fs::{
    Document, Environment, Lock, ensure_private_dir, list_dir, load_document, save_document,
};
use backtrail_git::{Kind, ObjectFormat};
use backtrail_redact::{Fingerprint, KnownValues, Redactor};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Recorder, Result, Settings};

/// The oldest fingerprints make way beyond this many.
const MAX_FINGERPRINTS: usize = 8192;
/// A larger file is not a list of settings.
const MAX_DOTENV_SIZE: u64 = 1 << 20;
const LOCK_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Memory {
    key: [u8; 32],
    /// Oldest first.
    fingerprints: Vec<Fingerprint>,
    /// Those of the values that have been purged, which never make way.
    #[serde(default)]
    purged: BTreeSet<Fingerprint>,
    /// The `.env` files that steps have found, in any folder of any work tree.
    files: BTreeSet<PathBuf>,
}

impl Document for Memory {
    const FORMAT: u32 = 1;
}

impl Default for Memory {
    fn default() -> Self {
        let (fingerprints, purged, files) = Default::default();
        Self { key: backtrail_fs::random_bytes(), fingerprints, purged, files }
    }
}

impl Memory {
    fn load(path: &Path) -> Result<Self> {
        Ok(load_document(path)?.unwrap_or_default())
    }

    /// Takes in the secrets of an environment and of files, and says whether any was new.
    fn learn(&mut self, env: &Environment, files: &[PathBuf]) -> bool {
        let known_files = self.files.len();
        self.files.extend(files.iter().filter(|path| path.to_str().is_some()).cloned());
        let mut seen = KnownValues::new(self.key);
        seen.add_environment(env.iter().map(|(name, value)| (name.into(), value.into())));
        for path in self.files.iter().chain(files).collect::<BTreeSet<_>>() {
            // The file may be a link, and may be gone or unreadable, to the agent as well.
            if path.metadata().is_ok_and(|file| file.is_file() && file.len() <= MAX_DOTENV_SIZE) {
                seen.add_dotenv(&fs::read(path).unwrap_or_default());
            }
        }
        let known: BTreeSet<_> = self.fingerprints.iter().copied().collect();
        self.fingerprints.extend(seen.fingerprints().filter(|print| !known.contains(print)));
        self.fingerprints.len() > known.len() || self.files.len() > known_files
    }

    fn values(&self) -> KnownValues {
        let mut values = KnownValues::new(self.key);
        values.extend(self.fingerprints.iter().chain(&self.purged).copied());
        values
    }
}

/// What one clone has purged, for the user's other clones, which share its corpus and index.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Purged {
    key: [u8; 32],
    fingerprints: BTreeSet<Fingerprint>,
}

impl Document for Purged {
    const FORMAT: u32 = 1;
}

impl Recorder {
    /// Fingerprints the secrets of this process's environment and of the known `.env` files.
    ///
    /// `found` adds to those files. The ones at the top of the work tree always count.
    pub(crate) fn remember_secrets(&self, found: &[PathBuf]) -> Result<KnownValues> {
        let path = self.state().known_values();
        let files = [found, &dotenv_files_in(self.repo().work_tree())].concat();
        let mut memory = Memory::load(&path)?;
        if memory.learn(self.repo().env(), &files) {
            let _lock = Lock::acquire(&self.state().lock("known-values"), LOCK_PATIENCE)?;
            memory = Memory::load(&path)?;
            memory.learn(self.repo().env(), &files);
            memory.fingerprints.drain(..memory.fingerprints.len().saturating_sub(MAX_FINGERPRINTS));
            memory.files.retain(|file| file.exists());
            save_document(&path, &memory)?;
        }
        Ok(memory.values())
    }

    /// Fingerprints values that are being purged, so that they are masked wherever they turn up.
    pub(crate) fn remember_purged(&self, values: &[Vec<u8>]) -> Result<()> {
        let _lock = Lock::acquire(&self.state().lock("known-values"), LOCK_PATIENCE)?;
        let mut memory = Memory::load(&self.state().known_values())?;
        let mut new = KnownValues::new(memory.key);
        values.iter().for_each(|value| new.add_value(value));
        memory.purged.extend(new.fingerprints());
        save_document(&self.state().known_values(), &memory)?;

        let lane = self.lane()?;
        let dir = lane.home().purged_dir().join(lane.key().to_string());
        [&lane.home().purged_dir(), &dir].into_iter().try_for_each(|it| ensure_private_dir(it))?;
        let name = format!("{:.16}.json", ObjectFormat::Sha256.hash(Kind::Blob, &memory.key));
        Ok(save_document(
            &dir.join(name),
            &Purged { key: memory.key, fingerprints: memory.purged },
        )?)
    }

    /// The values that this clone knows, and those that the user's others have purged.
    fn known_values(&self) -> Result<Vec<KnownValues>> {
        let mut all = vec![self.remember_secrets(&[])?];
        let Some(dir) = self.home().ok().map(|home| home.purged_dir()).filter(|it| it.exists())
        else {
            return Ok(all);
        };
        let own = Memory::load(&self.state().known_values())?.key;
        let mut paths = list_dir(&dir.join(self.lane()?.key().to_string()))?;
        paths.retain(|path| path.extension().is_some_and(|end| end == "json"));
        for path in paths {
            if let Some(purged) = load_document::<Purged>(&path)?.filter(|it| it.key != own) {
                let mut values = KnownValues::new(purged.key);
                values.extend(purged.fingerprints);
                all.push(values);
            }
        }
        Ok(all)
    }

    /// Builds a redactor of the purged values alone, if this clone knows any.
    pub(crate) fn purged_values(&self) -> Result<Option<Redactor>> {
        let memory = Memory::load(&self.state().known_values())?;
        let mut values = KnownValues::new(memory.key);
        values.extend(memory.purged);
        Ok((!values.is_empty()).then(|| Redactor::of_values(values)))
    }

    /// Builds the redactor of `settings`, with a digest that changes whenever its findings may.
    pub(crate) fn redactor_with_digest(&self, settings: &Settings) -> Result<(Redactor, String)> {
        let known = self.known_values()?;
        let prints: Vec<_> = known.iter().flat_map(KnownValues::fingerprints).collect();
        let rules = (env!("CARGO_PKG_VERSION"), settings.sources()?, prints);
        let rules = serde_json::to_vec(&rules).expect("it holds no map");
        let digest = ObjectFormat::Sha256.hash(Kind::Blob, &rules).to_string();
        Ok((build(self.repo().env(), settings, known)?, digest))
    }

    /// Builds the redactor for what is stored. It refuses to work with broken settings.
    pub fn redactor(&self) -> Result<Redactor> {
        let settings = Settings::load(self.repo().env(), Some(self.repo()))?;
        build(self.repo().env(), &settings, self.known_values()?)
    }
}

/// Builds the redactor that recording in `dir` would use, and stores nothing.
///
/// Outside a repository it has the user's settings and the `.env` files in `dir`.
pub fn redactor_for(env: &Environment, dir: &Path) -> Result<Redactor> {
    let repo = crate::discover_if_any(env, dir)?.map(|(repo, _)| repo);
    let mut files = dotenv_files_in(dir);
    let mut memory = match &repo {
        Some(repo) => {
            files.extend(dotenv_files_in(repo.work_tree()));
            Memory::load(&crate::StateDir::of(repo).known_values())?
        }
        None => Memory::default(),
    };
    memory.learn(env, &files);
    build(env, &Settings::load(env, repo.as_ref())?, vec![memory.values()])
}

fn build(env: &Environment, settings: &Settings, known: Vec<KnownValues>) -> Result<Redactor> {
    let homes =
        env.home().into_iter().flat_map(|home| [Some(home.into()), home.canonicalize().ok()]);
    let builder = Redactor::builder().personal_data(settings.personal_data());
    let builder = known.into_iter().fold(builder, |builder, values| builder.known_values(values));
    let builder = homes.flatten().fold(builder, |builder, home: PathBuf| builder.home(home));
    Ok(settings
        .rule_sets()?
        .into_iter()
        .fold(builder, |builder, rules| builder.rules(rules))
        .build())
}

fn dotenv_files_in(dir: &Path) -> Vec<PathBuf> {
    let mut paths = list_dir(dir).unwrap_or_default();
    paths.retain(|path| {
        path.file_name().is_some_and(|name| backtrail_steps::is_dotenv(name.as_encoded_bytes()))
    });
    paths
}
