"""A throw-away machine: a home, an empty environment and an installed Backtrail."""

import os
import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path

from harness.isolation import wait_until

GIT_CONFIG = """\
[user]
name = Test User
email = user@example.com
[init]
defaultBranch = main
"""


class Sandbox:
    """Everything that one test runs sees only `env`, and keeps its files below `root`."""

    def __init__(self, root: Path, binary: Path) -> None:
        self.root = root
        self.home = root / "home"
        self.corpus = self.home / ".backtrail.noindex"
        self.binary = root / "bin" / "backtrail"
        for folder in ("home", "bin", "tmp", "system"):
            (root / folder).mkdir()
        (self.home / ".gitconfig").write_text(GIT_CONFIG)
        # Not a symbolic link, which `enable` would see through.
        self.binary.hardlink_to(binary)
        # Of the developer's PATH only git is wanted: another Backtrail might be on it.
        (root / "bin" / "git").symlink_to(shutil.which("git") or "/usr/bin/git")
        self.env = {
            "HOME": str(self.home),
            "TMPDIR": str(root / "tmp"),
            "PATH": os.pathsep.join([str(root / "bin"), "/usr/bin", "/bin"]),
            "SHELL": "/bin/bash",
            "LANG": "C.UTF-8",
            "TERM": "dumb",
            "GIT_CONFIG_NOSYSTEM": "1",
            "BACKTRAIL_SYSTEM_ROOT": str(root / "system"),
        }


@dataclass(frozen=True)
class Gate:
    """Holds an agent in the middle of a shell command, for as long as a test needs."""

    folder: Path

    @property
    def command(self) -> str:
        """The command that waits at the gate."""
        reached, opened = (shlex.quote(str(self.folder / name)) for name in ("reached", "opened"))
        return f"touch {reached}; until test -e {opened}; do sleep 0.05; done"

    def wait(self) -> None:
        """Returns once the command is waiting."""
        wait_until((self.folder / "reached").exists, "the agent reached the gate")

    def open(self) -> None:
        """Lets the command end."""
        (self.folder / "opened").touch()
