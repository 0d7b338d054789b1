"""Runs an agent's real program against a mock model."""

from __future__ import annotations

import contextlib
import os
import pty
import re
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
from harness.mock_server import MockServer, Model
from harness.repository import Repository
from harness.script import Line, Script

DUMMY_KEY = "dummy-key-for-the-mock-model"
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


@dataclass(frozen=True)
class Launch:
    """What an agent needs in order to talk to the mock, and the session that it will use."""

    session_id: str
    args: list[str]
    env: dict[str, str]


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


class Agent(ABC):
    """One agent's program, installed below `tools`."""

    model_api: type[Model]
    binary_glob: str

    def __init__(self, tools: Path) -> None:
        (self.binary,) = (tools / "npm" / "node_modules").glob(self.binary_glob)

    @abstractmethod
    def prepare(self, where: Repository, prompt: str, url: str, options: Options) -> Launch:
        """Readies the home folder for a run against the mock at `url`."""

    @abstractmethod
    def transcripts(self, where: Repository, run: Run | str) -> list[Path]:
        """Finds the agent's own transcript of a session, without any side files."""

    @abstractmethod
    def failed_tools(self, run: Run) -> list[str]:
        """Lists the errors that the tools of a finished run returned."""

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
        model = self.model_api(Script(lines), where.path)
        with contextlib.closing(MockServer(model)) as server:
            launch = self.prepare(where, prompt, server.url, options)
            env = where.sandbox.env | launch.env | dict(options.get("env", {}))
            spawn = _on_terminal if options.get("interactive") else _headless
            with spawn([str(self.binary), *launch.args], where.path, env) as (process, tty, output):
                run = Run(launch.session_id, model, process, tty, output)
                try:
                    yield run
                    process.wait(PATIENCE)
                finally:
                    process.kill()
                    process.wait()
        was_refused = model.faults or not model.requests
        if not (was_refused and options.get("may_be_refused")):
            assert model.faults == []
            assert model.script.unused() == []


Spawned = tuple[subprocess.Popen[bytes], int | None, bytearray]


@contextlib.contextmanager
def _headless(command: list[str], folder: Path, env: dict[str, str]) -> Iterator[Spawned]:
    # A pipe would stay open for as long as a killed agent's children live.
    with tempfile.TemporaryFile() as file:
        printed = bytearray()
        process = subprocess.Popen(
            command,
            cwd=folder,
            env=env,
            stdin=subprocess.DEVNULL,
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
