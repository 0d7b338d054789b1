//! Stacked columns over time, as SVG.
//!
//! Widths are percentages and heights are pixels, so a chart fills any window and its text stays
//! the same size.

use askama::Template;

use crate::html::Html;

/// In pixels from the top.
const TOP: f64 = 28.0;
const BASE: f64 = 178.0;
/// How many dates are written below the columns, at most.
const MAX_LABELS: usize = 6;

/// What one column stands for.
pub(crate) struct Column {
    pub(crate) label: String,
    /// One for each series.
    pub(crate) values: Vec<f64>,
}

pub(crate) struct Chart<'a> {
    pub(crate) title: &'a str,
    /// The name and the class of each.
    pub(crate) series: &'a [(&'a str, &'a str)],
    pub(crate) columns: Vec<Column>,
    pub(crate) spell: &'a dyn Fn(f64) -> String,
}

struct Stack<'a> {
    x: f64,
    label: Option<&'a str>,
    readout: String,
    /// The class, top and height of each part.
    parts: Vec<(&'a str, f64, f64)>,
}

#[derive(Template)]
#[template(path = "parts/chart.html")]
struct Drawing<'a> {
    chart: &'a Chart<'a>,
    width: f64,
    stacks: Vec<Stack<'a>>,
    /// The height and the value of each.
    rules: Vec<(f64, String)>,
}

impl Drawing<'_> {
    fn bar_width(&self) -> f64 {
        (0.72 * self.width).min(6.0)
    }
}

impl Chart<'_> {
    pub(crate) fn draw(&self) -> Html {
        let highest = self.columns.iter().map(|it| it.values.iter().sum()).fold(0.0, f64::max);
        if highest <= 0.0 {
            return Html::of(&Drawing { chart: self, width: 0.0, stacks: vec![], rules: vec![] });
        }
        let (ceiling, width) = (ceiling(highest), 100.0 / self.columns.len() as f64);
        let height = |value: f64| (BASE - TOP) * value / ceiling;
        let stride = self.columns.len().div_ceil(MAX_LABELS);
        let mut stacks = Vec::new();
        for (at, Column { label, values }) in self.columns.iter().enumerate() {
            let (mut top, mut readout, mut parts) = (BASE, label.clone(), Vec::new());
            for ((name, class), value) in self.series.iter().zip(values).filter(|it| *it.1 > 0.0) {
                top -= height(*value);
                parts.push((*class, top, height(*value)));
                readout.push_str(&format!(" · {} {name}", (self.spell)(*value)));
            }
            let label = (at % stride == stride / 2).then_some(&**label);
            stacks.push(Stack { x: width * at as f64, label, readout, parts });
        }
        let rule = |part: f64| (BASE - height(part * ceiling), (self.spell)(part * ceiling));
        Html::of(&Drawing { chart: self, width, stacks, rules: [0.0, 0.5, 1.0].map(rule).into() })
    }
}

/// The least round number that is no less than `value`, and whose half is round too.
fn ceiling(value: f64) -> f64 {
    let unit = 10_f64.powf(value.log10().floor());
    let steps = [1.0, 2.0, 3.0, 4.0, 6.0, 8.0].into_iter().map(|step| step * unit);
    steps.into_iter().find(|step| *step >= value * 0.999).unwrap_or(10.0 * unit)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_axis_ends_at_a_round_number() {
        assert_eq!([1.0, 100.000_01, 410.0, 8100.0].map(ceiling), [1.0, 100.0, 600.0, 10_000.0]);
    }
}
