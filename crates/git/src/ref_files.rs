//! Tells from the files of the refs that there is no need to ask git about them.

use std::io::ErrorKind;
use std::path::Path;

use backtrail_fs::read_capped;
use bstr::ByteSlice as _;

use crate::Repository;

/// Git searches a longer `packed-refs` sooner than it can be read.
const MAX_PACKED: u64 = 4 << 20;

impl Repository {
    /// Whether no ref can match one of `patterns` or lie below one. In doubt, one can.
    pub(crate) fn surely_lacks_refs(&self, patterns: &[&str]) -> bool {
        let lacks_loose = |pattern: &&str| {
            let names: Vec<_> = pattern.split('/').collect();
            names.iter().all(|name| *name == "*" || !name.contains(['*', '?', '[', '\\']))
                && [self.common_dir(), self.git_dir()].iter().all(|dir| lacks(dir, &names))
        };
        if patterns.is_empty() || self.has_reftable() || !patterns.iter().all(lacks_loose) {
            return false;
        }
        // This comes second, since git packs a ref before it removes its file.
        read_capped(&self.common_dir().join("packed-refs"), MAX_PACKED).is_ok_and(|packed| {
            let packed = packed.unwrap_or_default();
            let mut ends =
                patterns.iter().map(|pattern| pattern.rsplit('*').next().unwrap_or(pattern));
            ends.all(|end| packed.is_empty() || !packed.contains_str(end))
        })
    }
}

/// Whether there is surely no path with these components below `dir`. A `*` stands for any one.
fn lacks(dir: &Path, names: &[&str]) -> bool {
    let is_absent = |error: std::io::Error| {
        matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
    };
    match names {
        [] => dir.symlink_metadata().is_err_and(is_absent),
        ["*", rest @ ..] => dir.read_dir().map_or_else(is_absent, |mut entries| {
            entries.all(|entry| entry.is_ok_and(|entry| lacks(&entry.path(), rest)))
        }),
        [name, rest @ ..] => lacks(&dir.join(name), rest),
    }
}
