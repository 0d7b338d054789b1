//! The other programs that Backtrail is compared with.

use std::ffi::OsString;
use std::fs;
use std::path::{self, Path, PathBuf};
use std::process::Command;

use backtrail_testkit::Sandbox;

use crate::Result;

/// Starts its arguments in a network namespace of their own.
const ISOLATE: [&str; 6] =
    ["--map-root-user", "--net", "sh", "-c", r#"ip link set lo up && exec "$@""#, "sh"];

#[derive(clap::Args)]
pub(super) struct Peers {
    /// ripgrep, which `search` needs
    #[arg(long, value_name = "FILE")]
    pub(super) rg: Option<PathBuf>,
    /// agentsview, which adds a row to `import`
    #[arg(long, value_name = "FILE")]
    pub(super) agentsview: Option<PathBuf>,
    /// ccusage, which `stats` needs
    #[arg(long, value_name = "FILE")]
    pub(super) ccusage: Option<PathBuf>,
    /// git-ai, which adds rows to `step`, `commit` and `blame`
    #[arg(long, value_name = "FILE")]
    pub(super) git_ai: Option<PathBuf>,
    /// Kingfisher, which adds a row to `redact`
    #[arg(long, value_name = "FILE")]
    pub(super) kingfisher: Option<PathBuf>,
}

impl Peers {
    /// The flags that name them again.
    pub(super) fn flags(&self) -> Result<Vec<OsString>> {
        let all = [
            ("--rg", &self.rg),
            ("--agentsview", &self.agentsview),
            ("--ccusage", &self.ccusage),
            ("--git-ai", &self.git_ai),
            ("--kingfisher", &self.kingfisher),
        ];
        let mut flags = Vec::new();
        for (flag, path) in all.into_iter().filter_map(|(flag, it)| Some((flag, it.as_ref()?))) {
            if !path.is_file() {
                return Err(format!("{flag} names no file: {}", path.display()).into());
            }
            flags.extend([flag.into(), path::absolute(path)?.into()]);
        }
        Ok(flags)
    }
}

/// Prepares a program to run with no network but loopback.
///
/// A whole measurement runs like this, so that neither side pays for it.
pub(super) fn isolated(program: &Path) -> Command {
    let mut command = Command::new("unshare");
    command.args(ISOLATE).arg(program);
    command
}

/// Prepares a peer, which sees only the sandbox's home and environment.
pub(super) fn command(sandbox: &Sandbox, peer: &Path) -> Result<Command> {
    let routes = fs::read_to_string("/proc/self/net/route")?;
    if routes.lines().skip(1).any(|route| !route.starts_with("lo\t")) {
        return Err("a peer may only run where there is no network".into());
    }
    Ok(sandbox.command(&sandbox.home(), peer))
}
