"""Where the other agents' hooks go, when they run, and that they leave no trace."""

import json
import re

from harness import stores
from harness.agent import Agent, Run
from harness.agents import only
from harness.codex import Codex
from harness.repository import Repository, tokens
from harness.script import Line, Shell, Write

ADD_AND_COMMIT: list[Line] = [Write("a.txt", "a\n"), Shell("git add . && git commit -m A"), "Done."]
TURN_END = {"codex": "Stop", "gemini": "AfterAgent"}
OURS = re.compile(r"/(\.backtrail\.noindex|backtrail)/")


def users_files(repo: Repository) -> stores.Places:
    """Reads the home folder, but for Backtrail's own folders."""
    files = stores.files_below(repo.sandbox.home)
    return {name: data for name, data in files.items() if not OURS.search(name)}


def enable_in_home(repo: Repository, *args: str) -> dict[str, bytes | None]:
    """Runs `enable`, and returns what the files that it changed in the home folder had held."""
    before = users_files(repo)
    repo.backtrail("enable", *args)
    changed = users_files(repo).items() - before.items()
    assert changed
    return {name: before.get(name) for name, _ in changed}


def assert_restored(repo: Repository, earlier: dict[str, bytes | None]) -> None:
    now = users_files(repo)
    assert {name: now.get(name) for name in earlier} == earlier


def assert_recorded_once(repo: Repository, agent: Agent, run: Run) -> None:
    """Checks the record of `ADD_AND_COMMIT`."""
    steps = [(step["kind"], step["agent"]) for step in repo.steps()]
    assert steps == [(kind, agent.name) for kind in ("prompt", "shell", "turn")]
    (session,) = repo.json("sessions")
    assert (session["agent"], session["session_id"]) == (agent.name, run.session_id)
    slot = repo.slot()
    assert (slot["agent"], slot["prompts"]) == (agent.title, ["Add a"])
    assert tokens(slot["token_usage"]) == run.model.usage
    repo.assert_healthy()


def test_global_hooks_record_a_repository_that_was_never_enabled(
    unrecorded: Repository, agent: Agent
) -> None:
    repo, home = unrecorded, Repository(unrecorded.sandbox, unrecorded.sandbox.home)
    agent.settle(repo)
    earlier = enable_in_home(home, "--global")

    run = agent.run(repo, "Add a", ADD_AND_COMMIT)
    assert_recorded_once(repo, agent, run)
    assert not (repo.path / agent.project_hooks).exists()
    assert repo.git("status", "--porcelain") == ""

    home.backtrail("disable", "--global")
    assert_restored(repo, earlier)


def test_global_hooks_beside_the_clones_record_each_event_once(
    recorded: Repository, agent: Agent
) -> None:
    recorded.backtrail("enable", "--global")
    assert_recorded_once(recorded, agent, agent.run(recorded, "Add a", ADD_AND_COMMIT))


def test_a_missing_binary_blocks_nothing(recorded: Repository, agent: Agent) -> None:
    repo, binary = recorded, recorded.sandbox.binary
    moved = binary.rename(binary.with_name("elsewhere"))
    agent.run(repo, "Add a", ADD_AND_COMMIT)
    assert repo.git("log", "-1", "--format=%B") == "A"

    moved.rename(binary)
    assert "could not find the backtrail program" in repo.backtrail("status")
    repo.backtrail("doctor", "--fix")


@only(*TURN_END)
def test_beside_a_tracked_file_the_users_settings_record_this_repository_alone(
    unrecorded: Repository, agent: Agent
) -> None:
    repo, log = unrecorded, unrecorded.sandbox.root / "own-hooks.log"
    own = {"hooks": [{"type": "command", "command": f"echo ran >>{log}"}]}
    repo.write(agent.project_hooks, json.dumps({"hooks": {TURN_END[agent.name]: [own]}}))
    repo.commit("Add the team's hook")
    repo.git("init", "../elsewhere")
    elsewhere = repo.at("../elsewhere")
    agent.settle(repo)

    earlier = enable_in_home(repo, "--agent", agent.name)
    assert list(earlier) == [str(repo.sandbox.home / agent.project_hooks)]
    assert repo.git("status", "--porcelain") == ""
    run = agent.run(repo, "Add a", ADD_AND_COMMIT)
    agent.run(elsewhere, "Something unrelated", ADD_AND_COMMIT)
    assert_recorded_once(repo, agent, run)
    assert log.read_text() == "ran\n"
    assert not stores.state_dir(elsewhere).exists()
    assert stores.holding(stores.lasting(repo), "Something unrelated") == []

    repo.backtrail("disable")
    assert_restored(repo, earlier)
    assert repo.git("status", "--porcelain", "--ignored") == ""


@only("copilot")
def test_copilot_runs_the_hooks_of_claude_code_and_is_recorded_as_itself(
    recorded: Repository, agent: Agent
) -> None:
    repo, log = recorded, recorded.sandbox.root / "own-hooks.log"
    own = {"hooks": [{"type": "command", "command": f"echo ran >>{log}"}]}
    repo.write(".claude/settings.local.json", json.dumps({"hooks": {"Stop": [own]}}))
    repo.backtrail("enable", "--agent", "claude-code")

    run = agent.run(repo, "Add a", ADD_AND_COMMIT)
    assert log.read_text() == "ran\n"
    assert_recorded_once(repo, agent, run)


def test_codex_runs_the_hooks_once_the_user_has_approved_them(
    unrecorded: Repository, codex: Codex
) -> None:
    repo = unrecorded
    codex.settle(repo)
    before = users_files(repo)
    repo.backtrail("enable", "--agent", "codex")
    assert users_files(repo) == before
    assert "approv" in repo.backtrail("status")
    codex.run(repo, "Hello", ["Hello."], checks_approval=True)
    assert repo.steps() == repo.json("sessions") == []

    codex.approve_hooks(repo)
    assert "approv" not in repo.backtrail("status")
    # A hook that changed in any way would need approval again.
    repo.backtrail("enable", "--agent", "codex")
    run = codex.run(repo, "Add a", ADD_AND_COMMIT, checks_approval=True)
    assert_recorded_once(repo, codex, run)
    assert repo.json("status")["sessions"] == []
