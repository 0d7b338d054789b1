use std::collections::{HashMap, HashSet};

use bstr::ByteSlice as _;
use imara_diff::IndentLevel;
use sha2::{Digest as _, Sha256};

use crate::reflow::Gist;

/// Like git, we call a file binary if a NUL is among this many first bytes.
const SNIFFED: usize = 8000;
const LFS_POINTER: &[u8] = b"version https://git-lfs";

/// One line, without its text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Line {
    /// The first 64 bits of the SHA-256 of its bytes, less all ASCII whitespace.
    pub hash: u64,
    /// How unlikely it is that two people wrote it: the length of what was hashed.
    /// A line that is blank or mere punctuation has none.
    pub weight: u8,
    pub(crate) indent: IndentLevel,
    /// Whether it starts with a closing bracket.
    pub(crate) closes: bool,
    /// Whether it ends with an opening one.
    pub(crate) opens: bool,
    pub(crate) gist: Gist,
    pub(crate) commas: u8,
    is_blank: bool,
}

impl Line {
    /// Describes a line, with or without its end.
    pub fn of(text: &[u8]) -> Self {
        let (mut hasher, mut length) = (Sha256::new(), 0);
        for word in text.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty()) {
            hasher.update(word);
            length += word.len();
        }
        let says_something = text.iter().any(|byte| byte.is_ascii_alphanumeric() || *byte > 127);
        Self {
            hash: truncate(&hasher.finalize()),
            weight: if says_something { length.try_into().unwrap_or(u8::MAX) } else { 0 },
            indent: IndentLevel::for_ascii_line(text.iter().copied(), 8),
            closes: matches!(text.trim_ascii(), [b'}' | b']' | b')', ..]),
            opens: matches!(text.trim_ascii(), [.., b'{' | b'[' | b'(']),
            gist: Gist::of(text),
            commas: text.iter().filter(|byte| **byte == b',').count() as u8,
            is_blank: length == 0,
        }
    }

    pub(crate) fn is_blank(&self) -> bool {
        self.is_blank
    }
}

/// One version of a file.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Text {
    /// Its lines. A file that counts as a whole has one.
    pub lines: Vec<Line>,
    /// Whether it counts as a whole: it is binary, or stands for a file in Git LFS.
    pub is_whole: bool,
}

impl Text {
    /// Splits a file's bytes at each LF. The encoding does not matter.
    pub fn of(content: &[u8]) -> Self {
        if let Some(digest) = lfs_digest(content) {
            Self::with_digest(&digest)
        } else if content[..content.len().min(SNIFFED)].contains(&0) {
            Self::whole(content)
        } else {
            Self { lines: content.lines_with_terminator().map(Line::of).collect(), is_whole: false }
        }
    }

    /// Takes a file as a whole. It then equals its own pointer in Git LFS.
    pub fn whole(content: &[u8]) -> Self {
        Self::with_digest(&Sha256::digest(content))
    }

    fn with_digest(digest: &[u8]) -> Self {
        let (hash, gist) = (truncate(digest), Gist::of(digest));
        let line = Line { hash, weight: u8::MAX, gist, ..Line::of(b"whole") };
        Self { lines: vec![line], is_whole: true }
    }

    /// The hashes of its lines.
    pub fn hashes(&self) -> HashSet<u64> {
        self.lines.iter().map(|line| line.hash).collect()
    }

    /// How often each line occurs.
    pub fn counts(&self) -> HashMap<u64, usize> {
        let mut counts = HashMap::with_capacity(self.lines.len());
        for line in &self.lines {
            *counts.entry(line.hash).or_default() += 1;
        }
        counts
    }

    fn weight(&self) -> usize {
        self.lines.iter().map(|line| usize::from(line.weight)).sum()
    }
}

/// Pairs `deleted` files with the `added` ones that kept half of them, as positions in the two.
pub fn pair_renames(deleted: &[&Text], added: &[&Text]) -> Vec<(usize, usize)> {
    /// A line in more files than this says nothing about any of them.
    const MAX_HOLDERS: usize = 32;
    let mut holders: HashMap<u64, Vec<(usize, usize)>> = HashMap::new();
    for (old, text) in deleted.iter().enumerate() {
        for (hash, count) in text.counts() {
            holders.entry(hash).or_default().push((old, count));
        }
    }
    let weights: Vec<_> = deleted.iter().map(|text| text.weight()).collect();
    let mut candidates = Vec::new();
    for (new, text) in added.iter().enumerate() {
        let (mut shared, mut counts) = (HashMap::<usize, usize>::new(), text.counts());
        for line in &text.lines {
            let Some(count) = counts.remove(&line.hash) else { continue };
            let holders = holders.get(&line.hash).filter(|holders| holders.len() <= MAX_HOLDERS);
            for (old, there) in holders.into_iter().flatten() {
                *shared.entry(*old).or_default() += count.min(*there) * usize::from(line.weight);
            }
        }
        let weight = text.weight();
        let similarity = |(old, shared)| (shared * 100 / weight.max(weights[old]).max(1), old, new);
        candidates
            .extend(shared.into_iter().map(similarity).filter(|(percent, ..)| *percent >= 50));
    }
    candidates.sort_unstable_by_key(|&(percent, old, new)| (100 - percent, old, new));
    let (mut olds, mut news) = (HashSet::new(), HashSet::new());
    let pairs = candidates.into_iter().map(|(_, old, new)| (old, new));
    pairs
        .filter(|(old, new)| !news.contains(new) && olds.insert(*old) && news.insert(*new))
        .collect()
}

fn lfs_digest(content: &[u8]) -> Option<Vec<u8>> {
    let mut lines = content.strip_prefix(LFS_POINTER)?.lines();
    let digits = lines.find_map(|line| line.strip_prefix(b"oid sha256:"))?;
    hex::decode(digits).ok().filter(|digest| digest.len() == Sha256::output_size())
}

fn truncate(digest: &[u8]) -> u64 {
    u64::from_be_bytes(*digest.first_chunk().expect("a digest has 32 bytes"))
}
