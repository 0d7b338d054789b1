"""A scratch repository, used as a person would: through files, git and `backtrail`."""

from __future__ import annotations

import json
import shlex
import subprocess
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from harness.isolation import PATIENCE
from harness.mock_server import Json
from harness.sandbox import Sandbox


@dataclass(frozen=True)
class Repository:
    """A folder in a work tree, in which commands run."""

    sandbox: Sandbox
    path: Path

    @classmethod
    def create(cls, sandbox: Sandbox, files: dict[str, str]) -> Repository:
        """Makes a repository whose only commit holds `files`."""
        repository = cls(sandbox, sandbox.root / "project")
        for name, content in files.items():
            repository.write(name, content)
        repository.git("init")
        repository.commit("Start")
        return repository

    def at(self, folder: str) -> Repository:
        """The same, from another folder."""
        return Repository(self.sandbox, (self.path / folder).resolve())

    def write(self, name: str, content: str | bytes) -> None:
        """Creates or replaces a file."""
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)

    def files(self) -> dict[str, bytes]:
        """Reads every file but git's and the agent's."""
        names = (path.relative_to(self.path) for path in self.path.rglob("*") if path.is_file())
        ours = (name for name in names if name.parts[0] not in (".git", ".claude"))
        return {str(name): (self.path / name).read_bytes() for name in ours}

    def run(self, *command: str | Path, status: int = 0) -> subprocess.CompletedProcess[bytes]:
        """Runs a command, which must exit with `status`. A failed test shows what it printed."""
        done = subprocess.run(
            command,
            cwd=self.path,
            env=self.sandbox.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=PATIENCE,
            check=False,
        )
        printed = (done.stdout[:4000] + done.stderr).decode(errors="replace")
        print(f"$ {shlex.join(map(str, command))}\n{printed}")
        assert done.returncode == status, printed
        return done

    def git(self, *args: str) -> str:
        """Runs git, and returns its output."""
        return self.run("git", *args).stdout.decode().strip()

    def commit(self, message: str, *paths: str) -> None:
        """Commits `paths`, or everything."""
        self.git("add", "--all", "--", *paths)
        self.git("commit", "--message", message)

    def backtrail(self, *args: str, status: int = 0) -> str:
        """Runs Backtrail, and returns all that a person would see."""
        done = self.run("backtrail", *args, status=status)
        return (done.stdout + done.stderr).decode()

    def json(self, *args: str, status: int = 0) -> Json:
        """Runs Backtrail with `--json`, and returns the result."""
        return json.loads(self.run("backtrail", *args, "--json", status=status).stdout)

    def steps(self, kind: str | None = None) -> list[Json]:
        """The steps of this work tree, or those of one kind, oldest first."""
        return [step for step in reversed(self.json("steps")) if kind in (None, step["kind"])]

    def checkpoint(self, name: str = "HEAD") -> Json:
        """The only checkpoint of a commit."""
        (checkpoint,) = self.json("show", name)["checkpoints"]
        return checkpoint

    def slot(self, name: str = "HEAD") -> Json:
        """The only session in the only checkpoint of a commit."""
        (slot,) = self.checkpoint(name)["sessions"]
        return slot

    def said(self, role: str, *args: str) -> list[str]:
        """The texts of one role's messages in `backtrail transcript`."""
        messages = self.json("transcript", *args)["messages"]
        return [m["text"] for m in messages if m["role"] == role and m["text"]]

    def raw_transcript(self, name: str = "HEAD") -> bytes:
        """The stored bytes of a transcript."""
        return self.run("backtrail", "transcript", name, "--raw").stdout

    def assert_healthy(self) -> None:
        """Checks that nothing failed behind the scenes, and that the stores are whole."""
        assert self.json("doctor") == {"problems": []}


def tokens(*usages: Json) -> Counter[str]:
    """Adds up usage records, without their subagents', in the form in which a mock counts."""
    total: Counter[str] = Counter()
    for usage in usages:
        total.update({key: count for key, count in usage.items() if type(count) is int})
    return total
