use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use backtrail_corpus::Home;
use backtrail_fs::{Context as _, Environment, list_dir, random_hex};
use backtrail_player::Player;

use crate::context::{self, Context};
use crate::error::{CommandError, CommandResult};
use crate::ui::{Ui, style};

const GIT_CONFIG: &str =
    "[user]\nname = Demo\nemail = demo@example.com\n[init]\ndefaultBranch = main\n";
const PRICE: &str = "#!/bin/sh\n# Prints the price of $1 items, in cents.\necho $(($1 * 250))\n";
const DISCOUNTED_PRICE: &str = "\
#!/bin/sh
# Prints the price of $1 items, in cents. Ten or more cost a tenth less.
total=$(($1 * 250))
[ \"$1\" -lt 10 ] || total=$((total * 9 / 10))
echo $total
";

/// Try Backtrail on a scripted conversation, with no agent or account
///
/// Makes a small repository with a home folder of its own, plays a conversation through the real
/// hooks, and runs the everyday commands on it. Nothing else is touched.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// A new or empty folder outside any repository. By default, a temporary one
    dir: Option<PathBuf>,
}

pub(super) fn run(args: &Args, context: &Context, ui: &mut Ui) -> CommandResult {
    let mut stage = Stage::new(args, context, ui)?;
    stage
        .narrate("A small shop, with a payment key in .env and notes that were never committed.")?;
    stage.set_up()?;
    stage.backtrail(&["enable", "--agent", "claude-code"])?;

    let mut agent = Player::new(&stage.env, &stage.project)?;
    agent.start()?;
    stage.narrate("A scripted agent adds a discount and commits. On the way, it reads the key.")?;
    agent.prompt("Give 10% off for ten items or more, and commit it.")?;
    agent.read("price.sh")?;
    agent.read(".env")?;
    agent.say("Prices are whole cents, so I will multiply by 9 before dividing by 10.")?;
    agent.write("price.sh", DISCOUNTED_PRICE)?;
    agent.shell(&format!("PAYMENT_KEY={} sh price.sh 12", stage.key))?;
    agent.shell("git commit -qam 'Give a discount on ten items or more'")?;
    agent.finish("Orders of ten or more now cost a tenth less: 12 items come to 2700 cents.")?;

    stage.narrate(
        "Asked to tidy up, it runs `git clean -fdx`. Git cannot bring those files back.",
    )?;
    agent.prompt("Tidy up the repository.")?;
    agent.shell("git clean -fdxq --exclude .claude")?;
    agent.finish("I removed everything that git does not track.")?;
    agent.exit()?;
    stage.show_files()?;
    stage.backtrail(&["steps"])?;

    stage.narrate("Backtrail can.")?;
    stage.backtrail(&["undo", "--yes"])?;
    stage.show_files()?;

    stage.narrate("The commit has its conversation behind it, without the key.")?;
    stage.backtrail(&["show", "HEAD"])?;

    stage.narrate("You add a line by hand. Each line has its author, and the agent's a reason.")?;
    fs::write(stage.project.join("price.sh"), format!("{DISCOUNTED_PRICE}# TODO: add the tax.\n"))?;
    stage.backtrail(&["blame", "price.sh"])?;
    stage.backtrail(&["why", "price.sh:4"])?;
    stage.conclude()
}

/// The demo's repository and home, and the commentary on them.
struct Stage<'a> {
    ui: &'a mut Ui,
    env: Environment,
    project: PathBuf,
    key: String,
}

impl<'a> Stage<'a> {
    fn new(args: &Args, context: &Context, ui: &'a mut Ui) -> CommandResult<Self> {
        let home = match &args.dir {
            Some(dir) => context.dir.join(dir),
            None => tempfile::Builder::new().prefix("backtrail-demo-").tempdir()?.keep(),
        };
        let refuse = |why: String| {
            CommandError::new(why, "Name a new folder outside any repository, or none.")
        };
        if !list_dir(&home)?.is_empty() {
            return Err(refuse(format!("the folder {} is not empty", home.display())));
        }
        let passed_on = context.env.iter().filter(|(name, _)| {
            ["PATH", "TERM", "NO_COLOR", "LANG", "TZ"].iter().any(|n| n == name)
        });
        let env =
            Environment::from_iter(passed_on).with("GIT_CONFIG_NOSYSTEM", "1").with("PAGER", "cat");
        Home::locate(&env.clone().with("HOME", &home))
            .map_err(|error| refuse(backtrail_recorder::describe(&error)))?;
        fs::create_dir_all(home.join("shop")).context("create", &home)?;
        let home = home.canonicalize()?;
        let env = env.with("HOME", &home).with(backtrail_agents::SYSTEM_ROOT, &home);
        Ok(Self {
            ui,
            env,
            project: home.join("shop"),
            key: format!("sk_live_{}", random_hex::<12>()),
        })
    }

    fn set_up(&self) -> CommandResult {
        let dotenv = format!("PAYMENT_KEY={}\n", self.key);
        let files = [
            ("../.gitconfig", GIT_CONFIG),
            ("price.sh", PRICE),
            (".gitignore", ".env\n"),
            (".env", &dotenv),
        ];
        for (name, content) in files {
            fs::write(self.project.join(name), content)?;
        }
        for args in [&["init", "-q"][..], &["add", "."], &["commit", "-qm", "Open the shop"]] {
            backtrail_git::Git::new(&self.env, &self.project).args(args).run()?;
        }
        Ok(fs::write(self.project.join("notes.md"), "A week of plans for the shop.\n")?)
    }

    fn narrate(&mut self, text: &str) -> CommandResult {
        Ok(self.ui.line(&[(style::HINT, &format_args!("\n# {text}"))])?)
    }

    fn backtrail(&mut self, args: &[&str]) -> CommandResult {
        self.ui.line(&[(style::STRONG, &format_args!("\n$ backtrail {}", args.join(" ")))])?;
        self.ui.finish()?;
        let mut command = Command::new(context::program()?);
        command.args(args).current_dir(&self.project).env_clear().envs(self.env.iter());
        // The results go straight to the terminal. Hints about what to do next would only distract.
        let output = command.stdin(Stdio::null()).stdout(Stdio::inherit()).output()?;
        if !output.status.success() {
            self.ui.note(String::from_utf8_lossy(output.stderr.trim_ascii()));
            return Err(CommandError::Finding);
        }
        Ok(())
    }

    fn show_files(&mut self) -> CommandResult {
        let paths = list_dir(&self.project)?;
        let names =
            paths.iter().filter_map(|path| path.file_name()).map(|name| name.to_string_lossy());
        self.ui.line(&[(style::STRONG, &"\n$ ls -A")])?;
        Ok(self.ui.say(names.collect::<Vec<_>>().join("  "))?)
    }

    fn conclude(&mut self) -> CommandResult {
        let quoted = |path: &Path| {
            shlex::try_quote(&path.to_string_lossy()).unwrap_or_default().into_owned()
        };
        let home = Home::locate(&self.env)?;
        self.narrate("To record your own agent, run `backtrail enable` in a repository. To look around here:")?;
        self.ui.say(format_args!("\n  cd {}", quoted(&self.project)))?;
        Ok(self.ui.say(format_args!(
            "  BACKTRAIL_HOME={} {} ui",
            quoted(home.path()),
            quoted(&context::program()?)
        ))?)
    }
}
