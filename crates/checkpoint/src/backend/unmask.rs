//! Reading what a mask hides from an earlier copy that lacks the mask.

use std::collections::BTreeSet;
use std::io::{self, BufRead as _, BufReader, Read};

use backtrail_redact::MASK;
use bstr::ByteSlice as _;

use crate::{Checkpoint, ContentStream, Result, layout};

/// This much of what follows a mask is enough to find its end.
const ANCHOR_LEN: usize = 24;

/// Finds what `cleaned` masks and `old`, an earlier copy of the same checkpoint, still shows.
///
/// This is how a clone that holds a purged secret learns which it is. The values are as the files
/// spell them.
pub fn masked_values(cleaned: &Checkpoint, old: &Checkpoint) -> Result<BTreeSet<Vec<u8>>> {
    let mut values = BTreeSet::new();
    let mut learn = |path: &str, streams: [Option<ContentStream>; 2]| match streams {
        [Some(new), Some(old)] => {
            collect_masked(new, old, &mut values).map_err(|e| cleaned.files().unreadable(path, e))
        }
        _ => Ok(()),
    };
    for path in cleaned.files().under("").filter(|path| layout::slot_of(path).is_none()) {
        learn(path, [cleaned.file(path)?, old.file(path)?])?;
    }
    for new in cleaned.sessions() {
        for one in old.sessions().iter().filter(|s| s.record.session_id == new.record.session_id) {
            let transcripts = [cleaned.transcript(new.slot)?, old.transcript(one.slot)?];
            learn(&layout::chunk(new.slot, 0), transcripts)?;
            for name in [layout::PROMPTS, layout::RECORD] {
                let path = layout::in_slot(new.slot, name);
                learn(&path, [cleaned.file(&path)?, old.file(&layout::in_slot(one.slot, name))?])?;
            }
        }
    }
    Ok(values)
}

/// Reads both side by side, for as long as they differ only in masks.
fn collect_masked(
    new: impl Read,
    old: impl Read,
    values: &mut BTreeSet<Vec<u8>>,
) -> io::Result<()> {
    for (new, old) in BufReader::new(new).split(b'\n').zip(BufReader::new(old).split(b'\n')) {
        let (new, old) = (new?, old?);
        if new != old {
            let found = masked_in(&new, &old);
            if found.is_empty() {
                break;
            }
            values
                .extend(found.into_iter().filter(|value| *value != MASK.as_bytes()).map(Vec::from));
        }
    }
    Ok(())
}

/// The stretches of `line` that stand where `masked` has its masks, as far as the two agree.
///
/// They need not agree to the end, since masking a signed text also removes its signature.
fn masked_in<'a>(masked: &[u8], line: &'a [u8]) -> Vec<&'a [u8]> {
    let mut pieces = masked.split_str(MASK).peekable();
    let mut rest = pieces.next().and_then(|first| line.strip_prefix(first));
    let mut found = Vec::new();
    while let Some((text, piece)) = rest.zip(pieces.next()) {
        let end = match pieces.peek().is_none() && text.ends_with(piece) {
            true => Some(text.len() - piece.len()),
            false => text.find(&piece[..piece.len().min(ANCHOR_LEN)]),
        };
        let Some(end) = end else { break };
        found.push(&text[..end]);
        rest = text[end..].strip_prefix(piece);
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_mask_hides_is_read_from_the_line_that_lacks_it() {
        let unsigned = r#"{"thinking":"it is REDACTED, so I will try it next","signature":""}"#;
        let signed = r#"{"thinking":"it is plum, so I will try it next","signature":"c2ln"}"#;
        for (masked, line, expected) in [
            ("use REDACTED", "use plum otter", &["plum otter"][..]),
            ("REDACTED or REDACTED.", "plum or otter.x.", &["plum", "otter.x"]),
            (unsigned, signed, &["plum"]),
            ("use REDACTED now", "use plum later", &[]),
            ("try REDACTED", "use plum", &[]),
            ("use otter", "use plum", &[]),
        ] {
            let expected: Vec<_> = expected.iter().map(|value| value.as_bytes()).collect();
            assert_eq!(masked_in(masked.as_bytes(), line.as_bytes()), expected, "{masked}");
        }
    }
}
