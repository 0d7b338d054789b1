//! What the figures were measured on.

use std::process::Command;
use std::{env, fs, thread};

use crate::Result;

pub(super) fn describe() -> Result<String> {
    let cores = thread::available_parallelism()?;
    let processors = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = processors.lines().find_map(|line| line.strip_prefix("model name\t: "));
    let parts = [
        format!("{cores} cores ({})", model.unwrap_or(env::consts::ARCH)),
        first_line(Command::new("uname").arg("-s"))?,
        first_line(Command::new("git").arg("--version"))?.replace("version ", ""),
        first_line(Command::new("gzip").arg("--version"))?,
    ];
    Ok(parts.join(", "))
}

fn first_line(command: &mut Command) -> Result<String> {
    let output = command.output()?;
    Ok(String::from_utf8_lossy(&output.stdout).lines().next().unwrap_or_default().to_owned())
}
