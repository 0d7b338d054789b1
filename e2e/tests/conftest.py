"""Gives each test a sandbox, a repository that is being recorded, and the agents."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from harness.agent import Agent  # noqa: E402
from harness.agents import AGENTS, OTHERS  # noqa: E402
from harness.claude_code import ClaudeCode  # noqa: E402
from harness.clinic import LATER_TURNS, TURNS, Clinic, Recording  # noqa: E402
from harness.codex import Codex  # noqa: E402
from harness.isolation import adopt_orphans, end_descendants, isolate  # noqa: E402
from harness.repository import Repository  # noqa: E402
from harness.sandbox import Gate, Sandbox  # noqa: E402


def setting(name: str) -> Path:
    if name not in os.environ:
        pytest.exit(f"{name} is not set. Start the suite with e2e/run.", returncode=2)
    return Path(os.environ[name])


def pytest_configure(config: pytest.Config) -> None:
    # The processes that run the tests in parallel are started later, and so inherit the namespace.
    if not hasattr(config, "workerinput"):
        isolate()
    adopt_orphans()


@pytest.fixture(scope="session", autouse=True)
def offline() -> None:
    routes = Path("/proc/net/route").read_text().splitlines()[1:]
    assert not routes, "the tests must not have a network"


@pytest.fixture(scope="session")
def binary(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """A copy, which a build in the meantime cannot change."""
    return Path(shutil.copy(setting("BACKTRAIL_TEST_BINARY"), tmp_path_factory.mktemp("binary")))


@pytest.fixture(scope="session")
def claude() -> ClaudeCode:
    return ClaudeCode(setting("BACKTRAIL_TEST_AGENTS"))


@pytest.fixture(scope="session")
def codex() -> Codex:
    return Codex(setting("BACKTRAIL_TEST_AGENTS"))


@pytest.fixture(scope="session")
def agents() -> dict[str, Agent]:
    return {name: kind(setting("BACKTRAIL_TEST_AGENTS")) for name, kind in AGENTS.items()}


@pytest.fixture(params=OTHERS)
def agent(request: pytest.FixtureRequest, agents: dict[str, Agent]) -> Agent:
    """Each agent but Claude Code, or those that `agents.only` names."""
    return agents[request.param]


@pytest.fixture
def sandbox(tmp_path_factory: pytest.TempPathFactory, binary: Path) -> Iterator[Sandbox]:
    yield Sandbox(tmp_path_factory.mktemp("box"), binary)
    end_descendants()


@pytest.fixture
def unrecorded(sandbox: Sandbox) -> Repository:
    """A repository in which Backtrail has not been enabled."""
    files = {"greet.py": 'print("hello")\n', "lib/names.txt": "Ada\n", ".gitignore": ".env\n"}
    return Repository.create(sandbox, files)


@pytest.fixture
def repo(unrecorded: Repository) -> Iterator[Repository]:
    """A repository that is being recorded. No test may leave a problem in it."""
    unrecorded.backtrail("enable", "--agent", "claude-code")
    yield unrecorded
    unrecorded.assert_healthy()


@pytest.fixture
def recorded(unrecorded: Repository, agent: Agent) -> Iterator[Repository]:
    """The same, for `agent`."""
    agent.settle(unrecorded)
    unrecorded.backtrail("enable", "--agent", agent.name)
    yield unrecorded
    unrecorded.assert_healthy()


@pytest.fixture
def gate(sandbox: Sandbox) -> Gate:
    return Gate(Path(tempfile.mkdtemp(dir=sandbox.root)))


@pytest.fixture
def clinic(unrecorded: Repository, claude: ClaudeCode) -> Clinic:
    return Clinic(unrecorded, claude)


@pytest.fixture(scope="session")
def recordings(
    tmp_path_factory: pytest.TempPathFactory, binary: Path, claude: ClaudeCode
) -> dict[str, Recording]:
    """Two real sessions, whose stories are `clinic.LONG` and `clinic.COMPACTED`."""
    sandbox = Sandbox(tmp_path_factory.mktemp("studio"), binary)
    studio = Clinic(Repository.create(sandbox, {"README": ""}), claude)
    path = studio.record(TURNS)
    long = studio.keep(path)
    compacted = studio.keep(studio.record({"/compact": [], **LATER_TURNS}, path))
    return {"long": long, "compacted": compacted}
