use super::Json;
use crate::context::Context;
use crate::error::CommandResult;
use crate::output::sharing::Fetch;
use crate::render::sharing;
use crate::ui::{Ui, words};

/// Get the checkpoints that your team has shared
///
/// It needs no `enable`, and adds no ref or object to your repository. A checkpoint that is damaged
/// or too large is named and skipped, and the exit code is then 1.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// A git remote, a git URL or an s3:// URL. By default `share.remote`, the last one, or origin
    remote: Option<String>,
    #[command(flatten)]
    json: Json,
}

pub(super) fn run(args: &Args, context: &Context, ui: &mut Ui) -> CommandResult {
    let recorder = context.recorder()?;
    let from = match &args.remote {
        Some(name) => recorder.destination(name)?,
        None => recorder.default_source()?,
    };
    // The bar starts late, so that it does not draw over a question for a password.
    let bar = std::cell::LazyCell::new(|| ui.progress("Checking checkpoints"));
    let fetched = recorder.fetch(&from, sharing::attendance(ui), &|done, total| {
        bar.set_length(total as u64);
        bar.set_position(done as u64);
    });
    drop(bar);
    let (fetched, place) = (fetched?, sharing::place(&from));
    sharing::pass_on_news(ui, &recorder);
    if args.json.wanted {
        ui.json(&Fetch::new(&from, &fetched))?;
    } else if fetched.is_empty {
        ui.say(format_args!("There are no checkpoints at {place}."))?;
        ui.hint("If your team shares them elsewhere, name that place: `backtrail fetch URL`.");
    } else {
        let ours = words::count(fetched.stored.len(), "checkpoint");
        let what = match (fetched.stored.len(), fetched.entire_refs) {
            (0, 0) => "nothing new".to_owned(),
            (_, 0) => ours,
            (0, refs) => format!("{} of Entire's", words::count(refs, "ref")),
            (_, refs) => format!("{ours} and {} of Entire's", words::count(refs, "ref")),
        };
        ui.say(format_args!("Fetched {what} from {place}."))?;
    }
    if fetched.ignored_purges > 0 {
        let (purges, name) = (words::count(fetched.ignored_purges, "purge"), from.name());
        ui.warn(format_args!(
            "Not carried out, since this clone does not share at {name}: {purges}."
        ));
        ui.hint("`backtrail purge` removes the same from this clone.");
    }
    let hint = "`share.max_fetched_size` raises the limit on size. `backtrail purge ID` empties a damaged one for everybody.";
    sharing::require_none_skipped(ui, &fetched.skipped, "fetched", hint)
}
