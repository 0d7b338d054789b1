//! Development tasks, run as `cargo xtask`.

#![expect(clippy::print_stdout, clippy::print_stderr, reason = "this is a program")]

mod bench;
mod dist;

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};

use clap::Parser;
use serde_json::Value;

type Result<T, E = Box<dyn std::error::Error>> = std::result::Result<T, E>;

/// Backtrail's development tasks
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    Bench(bench::Args),
    Dist(dist::Args),
    #[command(hide = true)]
    Measure(bench::MeasureArgs),
}

fn main() -> ExitCode {
    let result = match Task::parse() {
        Task::Bench(args) => bench::run(&args),
        Task::Dist(args) => dist::run(&args),
        Task::Measure(args) => bench::measure(&args),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

/// The top of the checkout.
fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("this is crates/xtask")
}

/// Builds the release binary, and returns where cargo put it.
fn build() -> Result<PathBuf> {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo.args(["build", "--release", "--locked", "--package=backtrail"]);
    cargo.arg("--message-format=json-render-diagnostics").current_dir(workspace());
    let output = cargo.stderr(Stdio::inherit()).output()?;
    let messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>();
    let binary = messages.flatten().find_map(|m| m["executable"].as_str().map(PathBuf::from));
    Ok(binary.filter(|_| output.status.success()).ok_or("the release build failed")?)
}
