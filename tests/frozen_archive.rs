//! A tree of files as one text, which git keeps whole and a person can read.
//!
//! Git would not keep the tree itself: not its `.git` folders, its empty ones or its modes. Each
//! entry is the line `=== MODE KIND LENGTH PATH`, that many bytes, and a newline. What is not text
//! is deflated and then spelled in base64.

use std::collections::BTreeMap;
use std::fs::{self, DirBuilder, Permissions};
use std::io::Read;
use std::os::unix::fs::{DirBuilderExt as _, PermissionsExt as _};
use std::path::Path;

use backtrail_fs::{PRIVATE_DIR, list_dir};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use flate2::Compression;
use flate2::read::{DeflateDecoder, DeflateEncoder};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Entry {
    pub(crate) mode: u32,
    /// `None` for an empty folder.
    pub(crate) content: Option<Vec<u8>>,
}

/// Entries by their paths. The folders above them are private.
#[derive(Default)]
pub(crate) struct Archive(pub(crate) BTreeMap<String, Entry>);

impl Archive {
    /// Takes in `path`, which is relative to `root`, and all below it that is `wanted`.
    pub(crate) fn add(&mut self, root: &Path, path: &str, wanted: &dyn Fn(&str) -> bool) {
        if !wanted(path) {
            return;
        }
        let metadata = root.join(path).metadata().unwrap();
        let content = metadata.is_file().then(|| fs::read(root.join(path)).unwrap());
        let before = self.0.len();
        if metadata.is_dir() {
            for child in list_dir(&root.join(path)).unwrap() {
                self.add(root, child.strip_prefix(root).unwrap().to_str().unwrap(), wanted);
            }
        }
        if self.0.len() == before {
            let mode = metadata.permissions().mode() & 0o777;
            self.0.insert(path.into(), Entry { mode, content });
        }
    }

    pub(crate) fn files(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.0.iter().filter_map(|(path, entry)| Some((path.as_str(), entry.content.as_deref()?)))
    }

    pub(crate) fn render(&self) -> String {
        let render = |(path, Entry { mode, content }): (&String, &Entry)| {
            let is_plain = |c: char| !c.is_control() || matches!(c, '\n' | '\t');
            let (kind, body) = match content.as_deref().map(|it| (it, str::from_utf8(it))) {
                None => ("folder", String::new()),
                Some((_, Ok(text))) if text.chars().all(is_plain) => ("text", text.into()),
                Some((bytes, _)) => {
                    let deflater = DeflateEncoder::new(bytes, Compression::best());
                    ("binary", BASE64_STANDARD.encode(read_all(deflater)))
                }
            };
            format!("=== {mode:o} {kind} {} {path}\n{body}\n", body.len())
        };
        self.0.iter().map(render).collect()
    }

    pub(crate) fn parse(mut text: &str) -> Self {
        let mut archive = Self::default();
        while let Some((head, rest)) = text.split_once('\n') {
            let ["===", mode, kind, length, path] = Vec::from_iter(head.splitn(5, ' '))[..] else {
                panic!("this line begins no entry: {head}");
            };
            let (body, rest) = rest.split_at(length.parse().unwrap());
            let content = match kind {
                "folder" => None,
                "binary" => {
                    Some(read_all(DeflateDecoder::new(&*BASE64_STANDARD.decode(body).unwrap())))
                }
                _ => Some(body.into()),
            };
            let mode = u32::from_str_radix(mode, 8).unwrap();
            archive.0.insert(path.into(), Entry { mode, content });
            text = rest.strip_prefix('\n').unwrap();
        }
        archive
    }

    pub(crate) fn unpack(&self, root: &Path) {
        for (path, Entry { mode, content }) in &self.0 {
            let path = root.join(path);
            DirBuilder::new()
                .recursive(true)
                .mode(PRIVATE_DIR)
                .create(path.parent().unwrap())
                .unwrap();
            match content {
                Some(bytes) => fs::write(&path, bytes).unwrap(),
                None => fs::create_dir_all(&path).unwrap(),
            }
            fs::set_permissions(path, Permissions::from_mode(*mode)).unwrap();
        }
    }
}

fn read_all(mut reader: impl Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    reader.read_to_end(&mut bytes).unwrap();
    bytes
}
