use super::Json;
use crate::context::Context;
use crate::error::CommandResult;
use crate::output::review::Review;
use crate::render::page::Page;
use crate::render::review;
use crate::ui::Ui;

/// Explain a pull request: each hunk beside the prompt behind it
///
/// Shows the net change since the merge base, who wrote its added lines, the commands that those
/// turns ran, and what no session explains. In Markdown, recorded text stands only in code, where it
/// can neither link nor mention anybody.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// `A..B` or `A...B` for what B adds to A. `A` alone, such as `main`, means `A..HEAD`
    range: String,
    /// How to write it
    #[arg(long, value_enum, default_value_t, conflicts_with = "wanted")]
    format: Format,
    #[command(flatten)]
    json: Json,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    #[value(alias = "markdown")]
    Md,
    Html,
}

pub(super) fn run(args: &Args, context: &Context, ui: &mut Ui) -> CommandResult {
    let recorder = context.caught_up(ui)?;
    let bar = ui.progress("Reading files");
    let found = recorder.review(&args.range, &mut |done, all| {
        bar.set_length(all as u64);
        bar.set_position(done as u64);
    })?;
    drop(bar);
    if found.commits.iter().any(|commit| !commit.missing.is_empty()) {
        ui.warn("Some checkpoints are not in this clone. Try `backtrail fetch`.");
    }
    if args.json.wanted {
        return Ok(ui.json(&Review::new(&found))?);
    }
    if found.commits.is_empty() {
        let [target, tip] = sides(&args.range);
        ui.note(format_args!(
            "There is nothing to review: {tip} has no commits that {target} lacks."
        ));
        ui.hint("Name the branch that the work is to be merged into, as in `main..topic`.");
        return Ok(());
    }
    ui.page();
    match args.format {
        Format::Text => review::text::write(Page::new(ui, None), context.flag(), &found)?,
        Format::Md => review::markdown::write(ui, &found)?,
        Format::Html => backtrail_viewer::export::write_review(&found, ui.document())?,
    }
    Ok(())
}

/// Names the two ends of a range. One that is left out is HEAD.
fn sides(range: &str) -> [String; 2] {
    let split = range.split_once("...").or_else(|| range.split_once(".."));
    let (target, tip) = split.unwrap_or((range, ""));
    [target, tip].map(|side| if side.is_empty() { "HEAD".to_owned() } else { format!("`{side}`") })
}
