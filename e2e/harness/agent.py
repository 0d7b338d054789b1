"""Runs an agent's real program against a mock model."""

from __future__ import annotations

import contextlib
import functools
import json
import os
import pty
import re
import shutil
import subprocess
import tempfile
import termios
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypedDict, Unpack

from harness.isolation import PATIENCE, wait_until
from harness.mock_server import Call, Json, MockServer, Model
from harness.repository import Repository
from harness.script import Action, Line, Script

DUMMY_KEY = "dummy-key-for-the-mock-model"
# For the agents that can use any vendor's.
ANTHROPIC_MODEL = "claude-sonnet-4-5"
ESCAPE_OR_SPACE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\s")


class Options(TypedDict, total=False):
    """How an agent is started, beyond its prompt."""

    # An earlier run, or the id of a session.
    resume: Run | str
    fork: bool
    env: Mapping[str, str]
    interactive: bool
    # The model may refuse requests (see `model.faults`), or the agent may refuse to send any.
    may_be_refused: bool
    # Codex runs only the hooks that the user has approved. Without this, that check is waived.
    checks_approval: bool


@dataclass(frozen=True)
class Launch:
    """What an agent needs in order to talk to the mock."""

    args: list[str]
    env: dict[str, str]
    stdin: str = ""
    # Empty if the agent chooses it. The run then has it once the agent has exited.
    session_id: str = ""


@dataclass
class Run:
    """One process of an agent."""

    session_id: str
    model: Model
    process: subprocess.Popen[bytes]
    terminal: int | None = None
    printed: bytearray = field(default_factory=bytearray)

    def shows(self, text: str) -> bool:
        """Whether the agent has printed `text`. A terminal UI draws spaces by moving the cursor."""
        printed = self.printed.decode(errors="replace")
        return ESCAPE_OR_SPACE.sub("", text) in ESCAPE_OR_SPACE.sub("", printed)

    def wait_to_show(self, text: str) -> None:
        """Returns once the interactive UI has shown `text`."""
        wait_until(lambda: self.shows(text), f"the agent showed {text!r}")

    def press(self, keys: str) -> None:
        """Types into the interactive UI."""
        assert self.terminal is not None, "the agent has no terminal"
        os.write(self.terminal, keys.encode())

    def submit(self, text: str) -> None:
        """Enters a prompt or a command in the interactive UI."""
        # Sent together, the text and its Enter would be taken for a paste.
        self.press(text)
        self.wait_to_show(text)
        self.press("\r")


def session_of(run: Run | str) -> str:
    """The id of a session that is named by a run, or by that id."""
    return run if isinstance(run, str) else run.session_id


def events(run: Run) -> list[Json]:
    """What a finished run without a terminal has reported."""
    return [json.loads(line) for line in run.printed.splitlines() if line.startswith(b'{"')]


class Agent(ABC):
    """One agent's program, installed below `tools`. Only Claude Code can be run interactively."""

    # What `--agent` and `e2e/install` call it, and what the records do.
    name: str
    title: str
    model_api: type[Model]
    binary_glob: str
    # Below the home folder: where its sessions are.
    data_folder: str
    # The field of its events that names the session.
    session_key: str
    # Where in a work tree `backtrail enable` puts the hooks.
    project_hooks: str
    # Whether the reasoning of earlier turns goes back to the model.
    resends_reasoning = True

    def __init__(self, tools: Path) -> None:
        self.tools = tools
        self.folder = tools / self.name
        binary = min((self.folder / "node_modules").glob(self.binary_glob))
        self.program = [str(tools / "node")] if binary.suffix == ".js" else []
        self.program.append(str(binary))

    def settle(self, where: Repository) -> None:
        """Gives the home folder what a user of the agent has there. Every run does so first."""
        (where.sandbox.home / self.data_folder).mkdir(parents=True, exist_ok=True)

    @abstractmethod
    def prepare(self, where: Repository, prompt: str, url: str, options: Options) -> Launch:
        """Readies a run against the mock at `url`."""

    @abstractmethod
    def tool_call(self, folder: Path, action: Action) -> Call:
        """Words an action for the agent that started in `folder`."""

    @abstractmethod
    def resume_command(self, session_id: str) -> list[str]:
        """What a person types to go on with a session."""

    @abstractmethod
    def transcripts(self, where: Repository, run: Run | str) -> list[Path]:
        """Finds the agent's own transcript of a session, without any side files."""

    @abstractmethod
    def failed_tools(self, run: Run) -> list[str]:
        """Lists the errors that the tools of a finished run returned."""

    def take_up(self, where: Repository, report: Json) -> str:
        """Does what `resume`, `fork` or `repair` asks before the start, and names the session."""
        session_id: str = report["session_id"]
        assert report["command"] == self.resume_command(session_id)
        assert self.transcripts(where, session_id) == [Path(report["transcript_path"])]
        return session_id

    def forget(self, where: Repository) -> None:
        """Deletes all that the agent keeps of its sessions."""
        shutil.rmtree(where.sandbox.home / self.data_folder)

    def transcript_text(self, where: Repository, run: Run | str) -> str:
        """Reads as much of that transcript as the agent has written."""
        return "".join(path.read_text(errors="replace") for path in self.transcripts(where, run))

    def run(
        self, where: Repository, prompt: str, lines: Sequence[Line], **options: Unpack[Options]
    ) -> Run:
        """Runs one prompt to its end. Everything must go as scripted."""
        with self.start(where, prompt, lines, **options) as run:
            pass
        assert run.process.returncode == 0
        assert self.failed_tools(run) == []
        return run

    @contextlib.contextmanager
    def start(
        self, where: Repository, prompt: str, lines: Sequence[Line], **options: Unpack[Options]
    ) -> Iterator[Run]:
        """Starts the agent. On leaving, waits for it to exit with its whole script played."""
        model = self.model_api(Script(lines), functools.partial(self.tool_call, where.path))
        with contextlib.closing(MockServer(model)) as server:
            self.settle(where)
            launch = self.prepare(where, prompt, server.url, options)
            env = where.sandbox.env | launch.env | dict(options.get("env", {}))
            command = [*self.program, *launch.args]
            if options.get("interactive"):
                spawn = _on_terminal(command, where.path, env)
            else:
                spawn = _headless(command, where.path, env, launch.stdin)
            with spawn as (process, tty, output):
                run = Run(launch.session_id, model, process, tty, output)
                try:
                    yield run
                    process.wait(PATIENCE)
                finally:
                    process.kill()
                    process.wait()
        if not run.session_id:
            named = (e[self.session_key] for e in events(run) if self.session_key in e)
            run.session_id = next(named, "")
        was_refused = model.faults or not model.requests
        if not (was_refused and options.get("may_be_refused")):
            assert model.faults == []
            assert model.script.unused() == []


Spawned = tuple[subprocess.Popen[bytes], int | None, bytearray]


@contextlib.contextmanager
def _headless(
    command: list[str], folder: Path, env: dict[str, str], stdin: str
) -> Iterator[Spawned]:
    # A pipe would stay open for as long as a killed agent's children live.
    with tempfile.TemporaryFile() as file, tempfile.TemporaryFile() as source:
        source.write(stdin.encode())
        source.seek(0)
        printed = bytearray()
        process = subprocess.Popen(
            command,
            cwd=folder,
            env=env,
            stdin=source if stdin else subprocess.DEVNULL,
            stdout=file,
            stderr=file,
            start_new_session=True,
        )
        try:
            yield process, None, printed
        finally:
            file.seek(0)
            printed += file.read()
            _report(printed)


@contextlib.contextmanager
def _on_terminal(command: list[str], folder: Path, env: dict[str, str]) -> Iterator[Spawned]:
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (50, 200))
    process = subprocess.Popen(
        command,
        cwd=folder,
        env=env | {"TERM": "xterm-256color"},
        stdin=theirs,
        stdout=theirs,
        stderr=theirs,
        start_new_session=True,
    )
    os.close(theirs)
    printed = bytearray()

    def drain() -> None:
        # Reading fails once nobody holds the other end.
        with contextlib.suppress(OSError), open(ours, "rb", buffering=0) as terminal:
            while chunk := terminal.read(65536):
                printed.extend(chunk)

    threading.Thread(target=drain, daemon=True).start()
    try:
        yield process, ours, printed
    finally:
        _report(printed)


def _report(printed: bytearray) -> None:
    """Leaves the end of the agent's output where a failed test will show it."""
    print(f"The agent printed: {bytes(printed[-4000:])!r}")
