//! Brings a frozen sample to life in a sandbox.

use std::fs;
use std::os::unix::ffi::OsStrExt as _;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use backtrail_fs::list_dir;
use backtrail_testkit::{S3Server, Sandbox};
use bstr::ByteSlice as _;

use crate::frozen_archive::Archive;
use crate::harness::{BACKTRAIL, Project};

/// Where every sample was written.
pub(crate) const ROOT: &str = "/tmp/backtrail-sample";
pub(crate) const HOME: &str = "home/.backtrail.noindex";
pub(crate) const CLONES: [&str; 4] =
    ["home/project", "home/interrupted", "home/young", "home/declined"];

pub(crate) fn samples_dir() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/frozen")
}

pub(crate) struct Sample(PathBuf);

impl Sample {
    pub(crate) fn v1() -> Self {
        Self(samples_dir().join("v1"))
    }

    pub(crate) fn all() -> impl Iterator<Item = Self> {
        list_dir(&samples_dir()).unwrap().into_iter().filter(|path| path.is_dir()).map(Self)
    }

    pub(crate) fn part(&self, name: &str) -> Archive {
        Archive::parse(&fs::read_to_string(self.0.join(name).with_extension("txt")).unwrap())
    }

    /// All but the bucket.
    pub(crate) fn files(&self) -> Archive {
        let parts = ["clone", "other-clones", "home", "remote", "journal"];
        Archive(parts.into_iter().flat_map(|name| self.part(name).0).collect())
    }

    /// Unpacks it as if it had been written in the new sandbox.
    ///
    /// The old root is replaced in the files that say where a work tree, a hook or an agent's file
    /// is, and in the one name that has a checksum of such a path. Nothing else is: git's objects,
    /// transcripts, records, staged bytes and the journal stay byte for byte.
    pub(crate) fn thaw(&self) -> Sandbox {
        let (sandbox, mut moved) = (Sandbox::new(), Archive::default());
        for (path, mut entry) in self.files().0 {
            if let Some(content) = entry.content.as_mut().filter(|_| points_to_places(&path)) {
                *content = content.replace(ROOT, sandbox.root().as_os_str().as_bytes());
                *content = content.replace(numbers(Path::new(ROOT)), numbers(sandbox.root()));
            }
            moved.0.insert(Self::moved(&path, &sandbox), entry);
        }
        moved.unpack(sandbox.root());
        symlink(BACKTRAIL, sandbox.path("bin/backtrail")).unwrap();
        sandbox
    }

    /// The name that a file of the sample has in `sandbox`.
    pub(crate) fn moved(path: &str, sandbox: &Sandbox) -> String {
        let mark = |root: &Path| {
            let settings = root.join("home/.claude/settings.json");
            format!("-{:08x}.json", crc32fast::hash(settings.as_os_str().as_bytes()))
        };
        path.replace(&mark(Path::new(ROOT)), &mark(sandbox.root()))
    }
}

/// How the start of a path is stored where it need not be UTF-8.
fn numbers(path: &Path) -> String {
    serde_json::to_string(path.as_os_str().as_bytes()).unwrap().replace(']', ",")
}

fn points_to_places(path: &str) -> bool {
    let is_bookkeeping = path.contains("/.git/backtrail/") || path.contains("/global/");
    is_bookkeeping && path.ends_with(".json")
        || path.ends_with(".stage.json")
        || path.contains("/.claude/settings")
        || path.contains("hooks/")
}

pub(crate) fn clone_in(sandbox: &Sandbox, name: &str) -> Project {
    Project(sandbox.open_repo(&format!("home/{name}")))
}

/// Makes `objects` all that the bucket has, and leads the sandbox to it.
pub(crate) fn serve(server: &S3Server, objects: &Archive, sandbox: Sandbox) -> Sandbox {
    server.keys("").iter().for_each(|key| server.delete(key));
    objects.files().for_each(|(key, content)| server.put(key, content));
    let variables = server.variables().into_iter();
    variables.fold(sandbox, |sandbox, (name, value)| sandbox.with_var(name, value))
}
