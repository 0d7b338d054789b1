//! The release archive.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use backtrail_testkit::{Sandbox, run as output};

use crate::{Result, build, workspace};

/// Each shell, and where below the prefix it looks for completions.
const COMPLETIONS: [(&str, &str); 3] = [
    ("bash", "share/bash-completion/completions/backtrail"),
    ("fish", "share/fish/vendor_completions.d/backtrail.fish"),
    ("zsh", "share/zsh/site-functions/_backtrail"),
];
const DOCS: &str = "share/doc/backtrail";

/// Make a release archive with the binary, man pages, completions and docs, and check it
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Pack this binary, and build none
    #[arg(long, value_name = "FILE")]
    binary: Option<PathBuf>,
    /// The folder for the archive [default: target/dist]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let binary = args.binary.clone().map_or_else(build, Ok)?;
    let out = args.out.clone().unwrap_or_else(|| workspace().join("target/dist"));
    let version = env!("CARGO_PKG_VERSION");
    let name = format!("backtrail-{version}-{}-{}", env::consts::ARCH, env::consts::OS);
    let staging = Sandbox::new();
    lay_out(&staging, &staging.path(&name), &binary)?;

    fs::create_dir_all(&out)?;
    let archive = out.canonicalize()?.join(format!("{name}.tar.gz"));
    let mut tar = staging.command(staging.root(), "tar");
    output(tar.args(["--owner=0", "--group=0", "-czf"]).arg(&archive).arg(&name)).success();
    check(&archive);
    println!("{}", archive.display());
    Ok(())
}

/// The layout is that of a prefix such as `~/.local`.
fn lay_out(sandbox: &Sandbox, prefix: &Path, binary: &Path) -> Result<()> {
    let place = |relative: &str| -> Result<PathBuf> {
        let path = prefix.join(relative);
        fs::create_dir_all(path.parent().unwrap_or(prefix))?;
        Ok(path)
    };
    fs::copy(binary, place("bin/backtrail")?)?;
    let backtrail = |args: &[&str]| {
        output(sandbox.command(prefix, prefix.join("bin/backtrail")).args(args)).success().stdout
    };
    backtrail(&["man", "share/man/man1"]);
    for (shell, file) in COMPLETIONS {
        fs::write(place(file)?, backtrail(&["completions", shell]))?;
    }
    fs::create_dir_all(prefix.join(DOCS))?;
    let mut copy = Command::new("cp");
    copy.args(["-R", "LICENSE", "README.md", "docs"]).arg(prefix.join(DOCS));
    output(copy.current_dir(workspace())).success();
    Ok(())
}

/// Installs it as the README says, far from the checkout, and uses each part.
fn check(archive: &Path) {
    let sandbox = Sandbox::new().with_var("ARCHIVE", archive);
    let script = r#"mkdir .local; tar -xzf "$ARCHIVE" -C .local --strip-components=1
        PATH=$HOME/.local/bin:$PATH
        backtrail demo
        grep -q '^\.TH backtrail-sessions-list 1' .local/share/man/man1/backtrail-sessions-list.1
        bash -c '. .local/share/bash-completion/completions/backtrail; complete -p backtrail'
        test -s .local/share/doc/backtrail/LICENSE"#;
    sandbox.shell(&sandbox.home(), script).success();
}
