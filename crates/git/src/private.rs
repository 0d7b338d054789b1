use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use backtrail_fs::{
    Environment, Lock, PRIVATE_FILE, ensure_private_dir, list_dir, read_capped, remove_file,
    remove_leftovers, sync_dir, write_atomic,
};
use bstr::ByteSlice as _;

use crate::{
    Effort, Error, Git, Kind, ObjectFormat, ObjectId, ObjectReader, PackWriter, Repository, Result,
};

/// More packs than this slow every read enough to be worth merging.
const MAX_PACKS: usize = 48;

const HEAD: &str = "ref: refs/heads/unused\n";
/// Nothing runs by itself, and reading or repacking any amount takes little memory.
const CONFIG: &str = "\
[core]
\tbare = true
\thooksPath = /dev/null
\tfsync = all
\tbigFileThreshold = 2m
\tdeltaBaseCacheLimit = 8m
\tpackedGitLimit = 16m
\tpackedGitWindowSize = 2m
[gc]
\tauto = 0
[maintenance]
\tauto = false
[pack]
\tdeltaCacheSize = 4m
\tthreads = 1
\twindowMemory = 8m
[repack]
\tupdateServerInfo = false
\twriteBitmaps = false
";

/// A bare repository that only Backtrail writes, and that any git can read.
#[derive(Clone, Debug)]
pub struct PrivateRepo {
    env: Environment,
    dir: PathBuf,
    format: ObjectFormat,
}

impl PrivateRepo {
    /// Opens the repository at `dir`, creating it if need be. Its parent must exist.
    ///
    /// It is laid out by hand, so that no template, default ref format or other
    /// setting of the user's shapes it.
    pub fn open(env: &Environment, dir: &Path, format: ObjectFormat) -> Result<Self> {
        ensure_private_dir(dir)?;
        let version = match format {
            ObjectFormat::Sha1 => "[core]\n\trepositoryFormatVersion = 0\n",
            ObjectFormat::Sha256 => {
                "[core]\n\trepositoryFormatVersion = 1\n[extensions]\n\tobjectFormat = sha256\n"
            }
        };
        let config = [version, CONFIG].concat();
        if lacks_all_or_some(&dir.join("HEAD"), HEAD)
            || lacks_all_or_some(&dir.join("config"), &config)
        {
            for level in ["objects", "objects/pack", "refs"] {
                ensure_private_dir(&dir.join(level))?;
            }
            write_atomic(&dir.join("config"), config.as_bytes(), PRIVATE_FILE)?;
            write_atomic(&dir.join("HEAD"), HEAD.as_bytes(), PRIVATE_FILE)?;
        }
        Ok(Self { env: env.clone(), dir: dir.to_owned(), format })
    }

    /// Where it is.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// The hash function of its objects.
    pub fn object_format(&self) -> ObjectFormat {
        self.format
    }

    /// Prepares a run of git in it, with none of the user's settings.
    pub fn git(&self) -> Git {
        Git::isolated(&self.env, &self.dir)
    }

    /// Prepares to read objects.
    pub fn objects(&self) -> ObjectReader {
        ObjectReader::new(self.git())
    }

    /// Prepares to read the objects that the user's `repo` has, as if it had no remotes.
    ///
    /// In a partial clone, git itself would fetch one that is missing, or else end with an error.
    pub fn objects_of(&self, repo: &Repository) -> ObjectReader {
        let git = self.git().env("GIT_OBJECT_DIRECTORY", repo.common_dir().join("objects"));
        // These packs have long chains of deltas, so git's default is worth its memory.
        ObjectReader::new(git.args(["-c", "core.deltaBaseCacheLimit=96m"]))
    }

    /// Becomes the one writer, and clears away what a killed one left.
    ///
    /// Hold the lock while writing packs and refs.
    pub fn lock(&self, patience: Duration) -> Result<Lock> {
        let lock = Lock::acquire(&self.dir.join("write.lock"), patience)?;
        remove_leftovers(&self.pack_dir())?;
        Ok(lock)
    }

    /// Starts a pack.
    pub fn pack(&self, effort: Effort) -> Result<PackWriter> {
        PackWriter::new(self.pack_dir(), self.format, effort)
    }

    /// Reads a ref by its full name.
    pub fn read_ref(&self, name: &str) -> Result<Option<ObjectId>> {
        match read_capped(&self.dir.join(name), 128)? {
            Some(text) => ObjectId::from_hex(text.trim_ascii()).map(Some),
            // Somebody ran `git gc` here.
            None if self.has_packed_refs() => Ok(self.refs(name)?.remove(name)),
            None => Ok(None),
        }
    }

    /// Lists the refs at or below `prefix`, such as `refs/heads`, by full name.
    pub fn refs(&self, prefix: &str) -> Result<BTreeMap<String, ObjectId>> {
        if !self.has_packed_refs() && !self.dir.join(prefix).exists() {
            return Ok(BTreeMap::new());
        }
        crate::history::refs(self.git(), &[prefix])
    }

    /// Lists the commits up to `tip`, parents first.
    pub fn history(&self, tip: ObjectId) -> Result<Vec<ObjectId>> {
        crate::history::up_to(self.git(), tip)
    }

    /// Lists every object, whether or not a ref leads to it.
    pub fn all_objects(&self) -> Result<Vec<(ObjectId, Kind)>> {
        let args = ["cat-file", "--batch-all-objects", "--batch-check=%(objectname) %(objecttype)"];
        let listing = self.git().args(args).run()?;
        let parse = |(id, kind)| {
            let kind = Kind::from_name(kind).ok_or(Error::Malformed { what: "object header" })?;
            Ok((ObjectId::from_hex(id)?, kind))
        };
        listing.lines().filter_map(|line| line.split_once_str(" ")).map(parse).collect()
    }

    /// Points a ref at an object, durably. The object's pack must be finished.
    pub fn write_ref(&self, name: &str, id: ObjectId) -> Result<()> {
        for (end, _) in name.match_indices('/') {
            ensure_private_dir(&self.dir.join(&name[..end]))?;
        }
        Ok(write_atomic(&self.dir.join(name), format!("{id}\n").as_bytes(), PRIVATE_FILE)?)
    }

    /// Deletes a ref, if it exists.
    pub fn delete_ref(&self, name: &str) -> Result<()> {
        if self.has_packed_refs() {
            return self.git().args(["update-ref", "-d", name]).run().map(drop);
        }
        remove_file(&self.dir.join(name))?;
        Ok(())
    }

    /// Merges the small packs once there are many. It drops no object, and writers need not wait.
    pub fn merge_packs(&self) -> Result<()> {
        let files = list_dir(&self.pack_dir())?;
        let packs = files.iter().filter(|path| path.extension().is_some_and(|end| end == "idx"));
        if packs.count() <= MAX_PACKS {
            return Ok(());
        }
        let Some(_lock) = Lock::try_acquire(&self.repack_lock())? else { return Ok(()) };
        self.remove_gits_leftovers()?;
        self.git().args(["repack", "-d", "--quiet", "--geometric=2"]).run().map(drop)
    }

    /// Destroys every object that no ref leads to. The caller holds the write lock.
    pub fn prune(&self, patience: Duration) -> Result<()> {
        let _lock = Lock::acquire(&self.repack_lock(), patience)?;
        self.remove_gits_leftovers()?;
        self.git().args(["repack", "-a", "-d", "--quiet"]).run()?;
        self.git().args(["prune", "--expire=now"]).run()?;
        // Git does not see a pack whose writer was killed before the index.
        for path in list_dir(&self.pack_dir())? {
            if !path.with_extension("idx").exists() {
                remove_file(&path)?;
            }
        }
        Ok(sync_dir(&self.pack_dir())?)
    }

    /// Removes what a killed `git repack` or `git fetch` leaves. The caller holds the repack lock.
    pub(crate) fn remove_gits_leftovers(&self) -> Result<()> {
        for path in list_dir(&self.pack_dir())? {
            let name = path.file_name().unwrap_or_default().as_encoded_bytes();
            // The last would save its pack from every later pruning.
            if name.starts_with(b"tmp_") || name.starts_with(b".tmp-") || name.ends_with(b".keep") {
                remove_file(&path)?;
            }
        }
        for path in list_dir(&self.dir.join("refs/remotes"))? {
            if path.extension().is_some_and(|end| end == "lock") {
                remove_file(&path)?;
            }
        }
        Ok(())
    }

    /// Whoever has git add or remove packs holds this.
    pub(crate) fn repack_lock(&self) -> PathBuf {
        self.dir.join("repack.lock")
    }

    fn has_packed_refs(&self) -> bool {
        self.dir.join("packed-refs").exists()
    }

    fn pack_dir(&self) -> PathBuf {
        self.dir.join("objects/pack")
    }
}

/// Whether a file is missing, or has only the start of its text. It is read only if it is short.
fn lacks_all_or_some(path: &Path, text: &str) -> bool {
    let is_start = |bytes: Vec<u8>| text.as_bytes().starts_with(&bytes);
    !path.metadata().is_ok_and(|file| file.len() >= text.len() as u64)
        && read_capped(path, text.len() as u64).is_ok_and(|bytes| bytes.is_none_or(is_start))
}
