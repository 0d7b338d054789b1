//! Whether two slots hold the same conversation, and which of them has more of it.

use std::cmp::Ordering;
use std::io::{self, BufRead, BufReader};

use backtrail_redact::MASK;
use bstr::ByteSlice as _;

use crate::{Checkpoint, Result, layout};

/// How a copy of a transcript stands to a stored one, as far as both go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Kinship {
    /// Whether the copy goes further than the stored one. A missing transcript goes nowhere.
    pub(super) reach: Ordering,
    /// Whether the copy masks something that the stored one shows.
    pub(super) masks_more: bool,
    /// The other way round.
    pub(super) masks_less: bool,
}

impl Kinship {
    pub(super) const SAME: Self =
        Self { reach: Ordering::Equal, masks_more: false, masks_less: false };
}

/// Compares two slots, or returns `None` if their conversations have gone different ways.
///
/// Lines that differ only in what is masked are the same: a copy is redacted again on its way.
pub(super) fn compare(
    (copy, copy_slot): (&Checkpoint, u32),
    (stored, stored_slot): (&Checkpoint, u32),
) -> Result<Option<Kinship>> {
    let hash = |of: &Checkpoint, slot| of.files().read(&layout::in_slot(slot, layout::HASH)).ok();
    if hash(copy, copy_slot).is_some_and(|one| Some(one) == hash(stored, stored_slot)) {
        return Ok(Some(Kinship::SAME));
    }
    let (new, old) = match (copy.transcript(copy_slot)?, stored.transcript(stored_slot)?) {
        (Some(new), Some(old)) => (new, old),
        (new, old) => {
            return Ok(Some(Kinship { reach: new.is_some().cmp(&old.is_some()), ..Kinship::SAME }));
        }
    };
    compare_lines(BufReader::new(new), BufReader::new(old))
        .map_err(|error| copy.files().unreadable(&layout::chunk(copy_slot, 0), error))
}

fn compare_lines(mut copy: impl BufRead, mut stored: impl BufRead) -> io::Result<Option<Kinship>> {
    let (mut kinship, mut new, mut old) = (Kinship::SAME, Vec::new(), Vec::new());
    loop {
        new.clear();
        old.clear();
        if copy.read_until(b'\n', &mut new)? + stored.read_until(b'\n', &mut old)? == 0 {
            return Ok(Some(kinship));
        }
        if new == old {
            continue;
        }
        // Only the end of a transcript has no newline, so only it can be the start of a line.
        if new.starts_with(&old) || old.starts_with(&new) {
            return Ok(Some(Kinship { reach: new.len().cmp(&old.len()), ..kinship }));
        }
        match (new.trim_ascii_end(), old.trim_ascii_end()) {
            (new, old) if is_masking_of(new, old) => kinship.masks_more = true,
            (new, old) if is_masking_of(old, new) => kinship.masks_less = true,
            _ => return Ok(None),
        }
    }
}

/// Whether `masked` is `line` with some stretches masked.
fn is_masking_of(masked: &[u8], line: &[u8]) -> bool {
    let pieces: Vec<_> = masked.split_str(MASK).collect();
    let [first, between @ .., last] = &pieces[..] else { return false };
    let inner = line.strip_prefix(*first).and_then(|rest| rest.strip_suffix(*last));
    let skip = |rest, piece: &&[u8]| Some(<[u8]>::split_once_str(rest, piece)?.1);
    inner.and_then(|inner| between.iter().try_fold(inner, skip)).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn transcripts_are_kin_if_they_differ_only_in_length_and_masks() {
        use Ordering::{Equal, Greater, Less};
        for (copy, stored, expected) in [
            ("a\nb\n", "a\nb\n", Some((Equal, false, false))),
            ("a\nb\n", "a\n", Some((Greater, false, false))),
            ("a\nb", "a\nb\n", Some((Less, false, false))),
            ("a\nbc\nd", "a\nb", Some((Greater, false, false))),
            ("a REDACTED c REDACTED\n", "a b c d\n", Some((Equal, true, false))),
            ("a b\nc\n", "a REDACTED\n", Some((Greater, false, true))),
            ("a REDACTED c\n", "a b d\n", None),
            ("aREDACTEDa\n", "a\n", None),
            ("a\nb\n", "a\nc\n", None),
        ] {
            let found = compare_lines(copy.as_bytes(), stored.as_bytes()).unwrap();
            let found = found.map(|kin| (kin.reach, kin.masks_more, kin.masks_less));
            assert_eq!(found, expected, "{copy:?} against {stored:?}");
        }
    }
}
