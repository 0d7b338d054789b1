//! The table of `stats`.

use std::io;
use std::path::Path;

use anstyle::Style;
use backtrail_recorder::{Figures, Grouping, Stats, StatsRow};
use unicode_width::UnicodeWidthStr as _;

use super::agent_name;
use crate::ui::{Ui, style, words};

const UNKNOWN: &str = "unknown";
const GAP: usize = 2;
const BAR_WIDTH: usize = 10;
const MIN_LABEL_WIDTH: usize = 12;
const EIGHTHS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];

/// A heading, a cell for each row, and one for the total.
struct Column {
    cells: Vec<String>,
    style: Style,
    is_number: bool,
}

impl Column {
    fn numbers(stats: &Stats, heading: &str, cell: impl Fn(&Figures) -> String) -> Self {
        let figures = stats.rows.iter().map(|row| &row.figures).chain([&stats.total]);
        let cells = std::iter::once(heading.to_owned()).chain(figures.map(cell)).collect();
        Self { cells, style: style::PLAIN, is_number: true }
    }

    fn text(heading: &str, rows: impl Iterator<Item = String>, total: &str, style: Style) -> Self {
        let cells = std::iter::once(heading.to_owned()).chain(rows).chain([total.into()]).collect();
        Self { cells, style, is_number: false }
    }

    fn width(&self) -> usize {
        self.cells.iter().map(|cell| cell.width()).max().unwrap_or(0)
    }
}

/// `settings` is the file in which the user can add prices.
pub(crate) fn table(ui: &mut Ui, stats: &Stats, by: Grouping, settings: &Path) -> io::Result<()> {
    let columns = columns(stats, by, ui.width());
    let widths: Vec<_> = columns.iter().map(Column::width).collect();
    let last = stats.rows.len() + 1;
    for line in 0..=last {
        if line == last {
            let rule = "─".repeat(widths.iter().map(|width| width + GAP).sum::<usize>() - GAP);
            ui.line(&[(style::FAINT, &rule)])?;
        }
        let (mut cells, mut blank) = (Vec::new(), 0);
        for (column, width) in columns.iter().zip(&widths) {
            let cell = &column.cells[line];
            let room = width - cell.width();
            let (before, after) = if column.is_number { (room, 0) } else { (0, room) };
            let style = if line == 0 || line == last { style::STRONG } else { column.style };
            blank += before;
            if !cell.is_empty() {
                cells.push((style, " ".repeat(std::mem::take(&mut blank)) + cell));
            }
            blank += after + GAP;
        }
        ui.line(&Vec::from_iter(cells.iter().map(|(style, text)| (*style, text as _))))?;
    }
    ui.say("")?;
    let settings = ui.path(settings);
    for note in notes(stats, &settings) {
        words::wrap(&note, ui.width()).try_for_each(|line| ui.line(&[(style::FAINT, &line)]))?;
    }
    Ok(())
}

/// Chooses the columns that fit. The kinds of token go first, then the bars, then the labels' ends.
fn columns(stats: &Stats, by: Grouping, room: usize) -> Vec<Column> {
    let heading = match by {
        Grouping::Day => "Day",
        Grouping::Agent => "Agent",
        Grouping::Model => "Model",
        Grouping::Session => "Session",
        Grouping::Author => "Author",
    };
    let rows = stats.rows.iter().map(|row| label(row, by));
    let mut labels = Column::text(heading, rows, "Total", style::PLAIN);
    let tokens = |heading, count: fn(&Figures) -> u64| {
        Column::numbers(stats, heading, |figures| words::rounded(count(figures)))
    };
    let mut columns = vec![
        tokens("Input", |it| it.with_subagents().input_tokens),
        tokens("Cache write", |it| it.with_subagents().cache_creation_tokens),
        tokens("Cache read", |it| it.with_subagents().cache_read_tokens),
        tokens("Output", |it| it.with_subagents().output_tokens),
        Column::numbers(stats, "Cost", cost),
    ];
    columns.extend(bars(stats));
    if stats.total.lines.is_some() {
        let lines = |it: &Figures| it.lines.map(|lines| words::rounded(lines.total()));
        let share = |it: &Figures| it.agent_percentage().map(|share| format!("{share:.0}%"));
        columns.push(Column::numbers(stats, "Lines", |it| lines(it).unwrap_or_default()));
        columns.push(Column::numbers(stats, "By agents", |it| share(it).unwrap_or_default()));
    }
    let left = |columns: &[Column]| {
        room.saturating_sub(columns.iter().map(|column| column.width() + GAP).sum())
    };
    if left(&columns) < labels.width() {
        columns.splice(..4, [tokens("Tokens", |it| it.usage.total_tokens())]);
    }
    if left(&columns) < labels.width().min(3 * MIN_LABEL_WIDTH) {
        columns.retain(|column| column.is_number);
    }
    for cell in &mut labels.cells {
        *cell = words::cut(cell, left(&columns).max(MIN_LABEL_WIDTH));
    }
    columns.insert(0, labels);
    columns
}

fn label(row: &StatsRow, by: Grouping) -> String {
    let label = match (row.key.as_deref(), by) {
        (None, _) => format!("({UNKNOWN})"),
        (Some(name), Grouping::Agent) => agent_name(name).to_owned(),
        (Some(id), Grouping::Session) => {
            let agent = row.agent.as_deref().map(agent_name);
            format!("{} {}", words::session(id), row.title.as_deref().or(agent).unwrap_or_default())
        }
        (Some(key), _) => key.to_owned(),
    };
    // Its width is known only once control characters are spelled out.
    words::inert(&words::one_line(&label, usize::MAX)).into_owned()
}

/// "$1,234.50", or ">$3.00" if some tokens have no price.
fn cost(figures: &Figures) -> String {
    figures.cost().map_or(UNKNOWN.into(), |amount| words::cost(amount, figures.unpriced_tokens > 0))
}

/// Each row's cost, beside the highest.
fn bars(stats: &Stats) -> Option<Column> {
    let costs = stats.rows.iter().map(|row| row.figures.cost().unwrap_or(0.0));
    let highest = costs.clone().fold(0.0, f64::max);
    let bar = |cost: f64| {
        let eighths = (cost / highest * (8 * BAR_WIDTH) as f64).round() as usize;
        "█".repeat(eighths / 8) + EIGHTHS[eighths % 8]
    };
    (highest > 0.0 && stats.rows.len() > 1)
        .then(|| Column::text("", costs.map(bar), "", style::HINT))
}

fn notes(Stats { total, prices_date, unpriced_models, .. }: &Stats, settings: &str) -> Vec<String> {
    let mut notes = vec![format!("Costs are estimates, from the list prices of {prices_date}.")];
    if total.unpriced_tokens > 0 {
        let tokens = words::rounded(total.unpriced_tokens);
        let models = Vec::from_iter(unpriced_models);
        notes.push(match models.is_empty() {
            true => format!("They leave out {tokens} tokens, whose model is not on record."),
            false => format!(
                "They leave out {tokens} tokens with no price. Add {} to [prices] in {settings}.",
                words::some_of(&models, 4)
            ),
        });
    }
    notes
}
