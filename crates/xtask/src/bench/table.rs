//! The results, as a Markdown table.

use std::fmt;
use std::time::Duration;

use super::MB;

pub(super) const HEADER: &str = "\
| Work | Backtrail | Against | Baseline | Ratio | Target | Met |
|---|--:|---|--:|--:|--:|---|
";

#[derive(Clone, Copy)]
pub(super) enum Figure {
    Time(Duration),
    Bytes(u64),
}

#[derive(Clone, Copy)]
pub(super) enum Target {
    /// The figure is only reported.
    None,
    /// At most so many times the baseline.
    Ratio(f64),
    /// Less than this, whatever the baseline.
    Under(Figure),
}

pub(super) struct Row {
    pub(super) work: String,
    pub(super) measured: Figure,
    pub(super) against: &'static str,
    pub(super) baseline: Figure,
    pub(super) target: Target,
}

impl Row {
    /// The same work against a peer's time for it.
    pub(super) fn beside(&self, peer: &'static str, time: Duration) -> Self {
        let (work, baseline) = (self.work.clone(), Figure::Time(time));
        Self { work, measured: self.measured, against: peer, baseline, target: Target::None }
    }
}

/// Writes a number of thousands.
pub(super) fn thousands(number: usize) -> String {
    format!("{},000", number / 1000)
}

impl Figure {
    /// In milliseconds or megabytes.
    fn value(self) -> f64 {
        match self {
            Self::Time(time) => time.as_secs_f64() * 1000.0,
            Self::Bytes(bytes) => bytes as f64 / MB as f64,
        }
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let unit = match self {
            Self::Time(_) => "ms",
            Self::Bytes(_) => "MB",
        };
        let decimals = usize::from(self.value() < 100.0) + usize::from(self.value() < 1.0);
        write!(f, "{:.decimals$} {unit}", self.value())
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { work, measured, against, baseline, target } = self;
        let ratio = measured.value() / baseline.value();
        let verdict = |met| if met { "yes" } else { "**no**" };
        let (target, met) = match *target {
            Target::None => (String::new(), ""),
            Target::Ratio(most) => (format!("{most:?}×"), verdict(ratio <= most)),
            Target::Under(limit) => (limit.to_string(), verdict(measured.value() < limit.value())),
        };
        write!(
            f,
            "| {work} | {measured} | {against} | {baseline} | {ratio:.2}× | {target} | {met} |"
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn row(measured: u64, target: Target) -> String {
        let (measured, baseline) = (Figure::Bytes(measured * MB), Figure::Bytes(80 * MB));
        Row { work: "Ours".into(), measured, against: "theirs", baseline, target }.to_string()
    }

    #[test]
    fn a_miss_is_shown() {
        let ratio = Target::Ratio(1.5);
        assert_eq!(row(120, ratio), "| Ours | 120 MB | theirs | 80.0 MB | 1.50× | 1.5× | yes |");
        assert!(row(121, ratio).ends_with("| 1.51× | 1.5× | **no** |"));

        let limit = Target::Under(Figure::Bytes(64 * MB));
        assert!(row(63, limit).ends_with("| 64.0 MB | yes |"));
        assert!(row(64, limit).ends_with("| 64.0 MB | **no** |"));
    }
}
