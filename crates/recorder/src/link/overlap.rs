//! Whether two changes to a file are, in substance, the same work.

use std::collections::HashMap;

use bstr::ByteSlice as _;

/// This many shared bytes are no coincidence, however large the two changes.
const CONCLUSIVE: usize = 80;

/// How often each line occurs, ignoring indentation, line ends and lines of mere punctuation.
#[derive(Debug, Default)]
pub(super) struct Lines<'a>(HashMap<&'a [u8], usize>);

impl<'a> Lines<'a> {
    pub(super) fn of(content: &'a [u8]) -> Self {
        let mut lines = HashMap::new();
        for line in content.lines().map(<[u8]>::trim_ascii) {
            if line.iter().any(|byte| byte.is_ascii_alphanumeric() || !byte.is_ascii()) {
                *lines.entry(line).or_default() += 1;
            }
        }
        Self(lines)
    }

    /// The lines that occur more often here than in `other`.
    pub(super) fn minus(&self, other: &Self) -> Self {
        let surplus = self.0.iter().map(|(line, n)| (*line, n.saturating_sub(other.count(line))));
        Self(surplus.filter(|(_, surplus)| *surplus > 0).collect())
    }

    /// The total length of the distinct lines that both have.
    pub(super) fn shared(&self, other: &Self) -> usize {
        self.0.keys().filter(|line| other.count(line) > 0).map(|line| line.len()).sum()
    }

    fn count(&self, line: &[u8]) -> usize {
        self.0.get(line).copied().unwrap_or(0)
    }

    fn weight(&self) -> usize {
        self.0.keys().map(|line| line.len()).sum()
    }

    /// Whether they share more than the odd line that any two authors would write.
    fn resembles(&self, other: &Self) -> bool {
        let shared = self.shared(other);
        shared >= CONCLUSIVE || (shared > 0 && shared * 2 >= self.weight().min(other.weight()))
    }
}

/// The lines that a change adds and removes.
#[derive(Debug)]
pub(super) struct Delta<'a> {
    pub(super) added: Lines<'a>,
    removed: Lines<'a>,
}

impl<'a> Delta<'a> {
    pub(super) fn between(before: &'a [u8], after: &'a [u8]) -> Self {
        let (before, after) = (Lines::of(before), Lines::of(after));
        Self { added: after.minus(&before), removed: before.minus(&after) }
    }

    /// Whether a commit holds a real part of this edit.
    ///
    /// Removed lines count only if the edit added none: two people who replace
    /// one line in different ways have not done the same work.
    pub(super) fn is_part_of(&self, commit: &Self) -> bool {
        if self.added.0.is_empty() {
            self.removed.resembles(&commit.removed)
        } else {
            self.added.resembles(&commit.added)
        }
    }
}

/// Whether the lines of a committed blob say nothing about those of the file.
pub(super) fn is_opaque(blob: &[u8]) -> bool {
    blob.starts_with(b"version https://git-lfs") || blob[..blob.len().min(8000)].contains(&0)
}

#[cfg(test)]
mod tests {
    use super::*;

    const BASE: &str = "fn main() {\n    old();\n}\n";

    fn is_part(edited: &str, committed: &str) -> bool {
        let from_base = |after| Delta::between(BASE.as_bytes(), str::as_bytes(after));
        from_base(edited).is_part_of(&from_base(committed))
    }

    #[test]
    fn a_staged_part_of_an_edit_counts() {
        let edited = format!("use std::io;\n{BASE}fn second() {{}}\nfn third() {{}}\n");
        assert!(is_part(&edited, &format!("use std::io;\n{BASE}")));
    }

    #[test]
    fn indentation_and_line_ends_do_not_matter() {
        assert!(is_part("fn main() {\r\n\tnew();\r\n}\r\n", "fn main() {\n    new();\n}\n"));
    }

    #[test]
    fn another_replacement_of_the_same_line_does_not_count() {
        assert!(!is_part("fn main() {\n    agents();\n}\n", "fn main() {\n    humans();\n}\n"));
    }

    #[test]
    fn one_common_line_is_a_coincidence() {
        let edited = format!("{BASE}fn parse_the_settings() {{\n    Ok(())\n}}\n");
        assert!(!is_part(&edited, &format!("{BASE}fn open_the_window() {{\n    Ok(())\n}}\n")));
    }

    #[test]
    fn a_removal_counts() {
        assert!(is_part("fn main() {\n}\n", "// A comment.\nfn main() {\n}\n"));
        assert!(!is_part("fn main() {\n}\n", &format!("// A comment.\n{BASE}")));
    }
}
