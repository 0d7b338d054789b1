//! Hashes the transcripts of many checkpoints, reading each chunk that they share only once.

use std::collections::HashMap;

use sha2::{Digest as _, Sha256};

use super::FileSet;
use crate::{Result, chunks, layout};

/// The state of the hash after each run of first chunks, by a digest of their ids.
#[derive(Debug, Default)]
pub(super) struct Rehasher(HashMap<[u8; 32], Sha256>);

impl Rehasher {
    /// Returns the text of `content_hash.txt` for `chunks`, each of which `feed` can hash.
    pub(super) fn hash(
        &mut self,
        files: &FileSet,
        chunks: &[String],
        mut feed: impl FnMut(&str, &mut Sha256) -> Result<()>,
    ) -> Result<String> {
        let (mut names, mut state) = (Sha256::new(), Sha256::new());
        for (number, path) in chunks.iter().enumerate() {
            names.update(format!("{}\n", files.paths[path].as_str()));
            let key = names.clone().finalize().into();
            if let Some(known) = self.0.get(&key) {
                state = known.clone();
                continue;
            }
            state.update(if number == 0 { "" } else { "\n" });
            feed(path, &mut state)?;
            self.0.insert(key, state.clone());
        }
        Ok(chunks::hash_text(state))
    }
}

/// The paths of the chunks that a slot has, in order.
pub(super) fn chunks_of(files: &FileSet, slot: u32) -> Vec<String> {
    let folder = layout::in_slot(slot, "");
    let names = files.under(&folder).filter_map(|name| Some((layout::chunk_number(name)?, name)));
    let mut names: Vec<_> = names.collect();
    names.sort_unstable();
    names.into_iter().map(|(_, name)| format!("{folder}{name}")).collect()
}
