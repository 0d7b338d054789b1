//! Finding secrets in one string: one pass for keywords, then a closer look at each hit.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::fmt;
use std::sync::OnceLock;

use crate::detect::home::Home;
use crate::detect::name::Name;
use crate::detect::private_key::{self, KeyBlock};
use crate::detect::{assignment, phrase, url, vendor};
use crate::escapes::{self, Encoding, RawOffsets};
use crate::finding::Finding;
use crate::keywords::{Keywords, Trigger};
use crate::known::Matcher;
use crate::rules::Rule;
use crate::{AllowList, PersonalData};

/// Long strings are decoded a window at a time, so that scanning needs no copy of them.
const WINDOW: usize = 1 << 20;
/// How far a window sees into its neighbours, and thus the longest secret that is always found.
const MARGIN: usize = 64 << 10;

/// A string to scan.
#[derive(Clone, Copy)]
pub(crate) struct Input<'a> {
    pub(crate) raw: &'a [u8],
    pub(crate) encoding: Encoding,
    /// What the string's key says about it.
    pub(crate) name: Option<Name>,
    /// Whether the string before it ended inside a private key.
    pub(crate) block: KeyBlock,
}

/// Every rule in force.
#[derive(Default)]
pub(crate) struct Scanner {
    pub(crate) homes: Vec<Home>,
    pub(crate) rules: Vec<Rule>,
    pub(crate) allow: AllowList,
    pub(crate) known: Vec<Matcher>,
    pub(crate) personal: BTreeSet<PersonalData>,
    /// Whether only `known` counts, and counts even where an id or an image is spared otherwise.
    pub(crate) is_for_values: bool,
    keywords: OnceLock<Keywords>,
}

impl fmt::Debug for Scanner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scanner").field("rules", &self.rules.len()).finish_non_exhaustive()
    }
}

impl Scanner {
    /// Reports findings from left to right, with `secret` as a range of the raw bytes. Returns
    /// whether the string ends inside a private key.
    pub(crate) fn scan<'r>(
        &'r self,
        input: Input,
        buffer: &mut Vec<u8>,
        mut report: impl FnMut(Finding<'r>),
    ) -> KeyBlock {
        let Input { raw, encoding, .. } = input;
        let mut own = 0..0;
        loop {
            own = own.end..escapes::cut(raw, own.end + WINDOW);
            let start = escapes::cut(raw, own.start.saturating_sub(MARGIN));
            let end = escapes::cut(raw, own.end + MARGIN);
            let (name, mut block) = match own.start {
                0 => (input.name, input.block),
                _ => (None, KeyBlock::Outside),
            };
            let window = &raw[start..end];
            let found = self.find(escapes::decode(window, encoding, buffer), name, &mut block);
            let mut offsets = None;
            for finding in found {
                let offsets = offsets.get_or_insert_with(|| RawOffsets::new(window, encoding));
                let secret = offsets.range(finding.secret.clone());
                let mut secret = start + secret.start..start + secret.end;
                if secret.end == end {
                    // Its end is out of sight, and no tail may be left.
                    secret.end = raw.len();
                }
                if own.contains(&secret.start) {
                    report(Finding { secret, ..finding });
                }
            }
            if own.end == raw.len() {
                return block;
            }
        }
    }

    /// Returns the findings in decoded text, in order and without overlaps.
    fn find(&self, text: &[u8], name: Option<Name>, block: &mut KeyBlock) -> Vec<Finding<'_>> {
        let mut found = Vec::new();
        if self.is_for_values {
            self.known.iter().for_each(|matcher| matcher.find(text, &mut found));
            merge(text, &mut found);
            return found;
        }
        if let Some(name) = name {
            assignment::member(text, name, &mut found);
        }
        if *block != KeyBlock::Outside {
            *block = private_key::body(text, 0, *block, &mut found);
        }

        let mut vendors = vendor::Search::default();
        let mut assignments = assignment::Search::default();
        let mut triggered = BTreeSet::new();
        let keywords = self.keywords.get_or_init(|| Keywords::new(&self.rules));
        keywords.each_hit(text, |trigger, hit| match trigger {
            Trigger::Vendor(index) => vendors.at(text, hit, index, &mut found),
            Trigger::Phrase(index) => found.extend(phrase::at(text, hit, index)),
            Trigger::Assignment => assignments.at(text, hit, &mut found),
            Trigger::PrivateKey => private_key::at(text, hit, block, &mut found),
            Trigger::Url => found.extend(url::at(text, hit)),
            Trigger::Custom(index) => {
                triggered.insert(index);
            }
        });
        for (index, rule) in self.rules.iter().enumerate() {
            if rule.keywords.is_empty() || triggered.contains(&index) {
                rule.find(text, &mut found);
            }
        }
        for matcher in &self.known {
            matcher.find(text, &mut found);
        }
        for kind in &self.personal {
            kind.find(text, &mut found);
        }
        found.retain(|finding| !self.allow.allows(text, finding));
        for home in &self.homes {
            home.find(text, &mut found);
        }
        merge(text, &mut found);
        found
    }
}

/// Widens findings to whole characters, sorts them and joins those that overlap.
fn merge(text: &[u8], found: &mut Vec<Finding>) {
    let splits = |at: usize| {
        at > 0 && !text[at - 1].is_ascii() && text.get(at).is_some_and(|b| b & 0xc0 == 0x80)
    };
    for Finding { secret, .. } in found.iter_mut() {
        secret.start -= (0..3).take_while(|back| splits(secret.start - back)).count();
        secret.end += (0..3).take_while(|ahead| splits(secret.end + ahead)).count();
    }
    found.sort_by_key(|finding| (finding.secret.start, Reverse(finding.secret.end), finding.layer));
    found.dedup_by(|next, kept| {
        let overlaps = next.secret.start < kept.secret.end;
        if overlaps && next.secret.end > kept.secret.end {
            kept.secret.end = next.secret.end;
            kept.layer = kept.layer.min(next.layer);
        }
        overlaps
    });
}
