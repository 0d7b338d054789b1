use std::path::Path;
use std::process::{Command, Stdio};
use std::thread;
use std::time::Duration;

use backtrail_fs::{Environment, remove_file, write_cache};
use backtrail_viewer::Viewer;
use jiff::tz::TimeZone;

use crate::context::{self, Context};
use crate::error::{CommandError, CommandResult};
use crate::ui::Ui;

/// Long enough for any browser to start and read the file that leads it to the viewer.
const DOOR_LIFE: Duration = Duration::from_secs(120);

/// Browse sessions, commits and blame in a web browser
///
/// It prints its address and serves until it is interrupted. Only this machine can connect, and
/// only with that address, which is new at each start. Nothing can be changed through it.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Listen on this port. By default, on any that is free
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// Do not open a browser
    #[arg(long)]
    no_open: bool,
}

pub(super) fn run(args: &Args, context: &Context, ui: &mut Ui) -> CommandResult {
    let recorder = context.caught_up(ui)?;
    let (work_tree, port) = (recorder.repo().work_tree(), args.port.unwrap_or(0));
    let viewer =
        Viewer::bind(&context.env, work_tree, TimeZone::system(), port).map_err(|error| {
            let message = backtrail_recorder::describe(&error);
            CommandError::new(message, "Name another port, or leave out `--port`.")
        })?;
    ui.say(viewer.url())?;
    ui.finish()?;
    // Here there is a progress bar for it, which a page would lack.
    context::with_index(&recorder, ui, |_| Ok(()))?;
    if !args.no_open {
        let door = recorder.state().path().join("viewer.html");
        if let Err(error) = open(&context.env, &door, &viewer.url()) {
            ui.note(format_args!("No browser was opened: {error}. Open the address yourself."));
        }
    }
    ui.note("Press Ctrl-C to stop.");
    drop(recorder);
    Ok(viewer.serve()?)
}

/// Other users can read a program's arguments, so the browser gets a private file that redirects.
fn open(env: &Environment, door: &Path, url: &str) -> Result<(), Box<dyn std::error::Error>> {
    let opener = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
    let chosen = env.get("BROWSER").and_then(|line| shlex::split(line.to_str()?));
    let words = chosen.filter(|words| !words.is_empty()).unwrap_or_else(|| vec![opener.into()]);
    let page = format!("<!doctype html><meta http-equiv=\"refresh\" content=\"0; url={url}\">\n");
    write_cache(door, page.as_bytes())?;

    let mut command = Command::new(&words[0]);
    command.args(&words[1..]).arg(door).stdin(Stdio::null()).stdout(Stdio::null());
    // In a group of its own, the browser outlives a Ctrl-C.
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    let mut browser = command.stderr(Stdio::null()).spawn().map_err(|error| {
        remove_file(door).ok();
        format!("cannot run `{}`: {}", words[0], error.kind())
    })?;
    let door = door.to_owned();
    thread::spawn(move || {
        thread::sleep(DOOR_LIFE);
        remove_file(&door).ok();
        browser.wait().ok();
    });
    Ok(())
}
