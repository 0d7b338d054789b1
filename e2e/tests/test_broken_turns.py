"""Turns that do not end with the agent's usual word that they have."""

import json
import signal
import time

import pytest

from harness.agent import Run
from harness.claude_code import ClaudeCode
from harness.isolation import wait_until
from harness.repository import Repository, tokens
from harness.sandbox import Gate
from harness.script import ApiError, Line, Shell, Write


def wait_in_tool(repo: Repository, claude: ClaudeCode, run: Run, gate: Gate) -> None:
    """Returns once the agent is at the gate, and has written the response that sent it there."""

    def is_written() -> bool:
        whole_lines = claude.transcript_text(repo, run).split("\n")[:-1]
        about_gate = (json.loads(line) for line in whole_lines if gate.folder.name in line)
        return any(record["type"] == "assistant" for record in about_gate)

    gate.wait()
    wait_until(is_written, "the response was written")


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT], ids=lambda ending: ending.name)
def test_a_turn_cut_off_in_a_tool_can_be_undone_and_resumed(
    repo: Repository, claude: ClaudeCode, gate: Gate, ending: signal.Signals
) -> None:
    repo.write("notes.txt", "never committed\n")
    before = repo.files()
    script: list[Line] = [Write("half.txt", "half\n"), Shell(f"rm notes.txt; {gate.command}")]
    with claude.start(repo, "Clean up", script) as first:
        wait_in_tool(repo, claude, first, gate)
        first.process.send_signal(ending)
    gate.open()

    assert repo.said("user", first.session_id) == ["Clean up"]
    undone = repo.json("undo", "--yes")
    assert (undone["written"], undone["deleted"]) == (["notes.txt"], ["half.txt"])
    assert repo.files() == before

    second = claude.run(repo, "Gently now", [Write("whole.txt", "whole\n"), "Done."], resume=first)
    repo.commit("Add the whole", "whole.txt")
    slot = repo.slot()
    assert (slot["session_id"], slot["files_touched"]) == (first.session_id, ["whole.txt"])
    assert repo.said("user") == ["Clean up", "Gently now"]
    assert tokens(slot["token_usage"]) == first.model.usage + second.model.usage
    assert repo.json("status")["sessions"] == []

    repo.backtrail("undo", "--yes")
    assert repo.files() == before


def test_what_the_user_does_after_killing_the_agent_is_not_the_agents(
    repo: Repository, claude: ClaudeCode, gate: Gate
) -> None:
    before = repo.files()
    with claude.start(repo, "Clean up", [Shell(f"rm greet.py; {gate.command}")]) as run:
        wait_in_tool(repo, claude, run, gate)
        run.process.kill()
    gate.open()
    # For two seconds after its last sign of life, a change may still be the agent's.
    time.sleep(3)
    repo.write("lib/names.txt", "Ada\nGrace\n")

    repo.backtrail("undo", "--yes")
    assert repo.files() == before | {"lib/names.txt": b"Ada\nGrace\n"}
    repo.commit("Add a name")
    assert repo.json("show")["checkpoints"] == []


def test_a_turn_that_ends_in_an_api_error(repo: Repository, claude: ClaudeCode) -> None:
    before = repo.files()
    script: list[Line] = [Shell("git rm greet.py && git commit -m Remove"), ApiError(400)]
    with claude.start(repo, "Remove the greeting", script) as run:
        pass
    assert run.process.returncode == 1

    # The agent exits without waiting for its failure hook, which may thus die at any point.
    assert repo.steps("turn")[0]["files"] == ["greet.py"]
    assert "a scripted error" in repo.backtrail("show")
    assert tokens(repo.slot()["token_usage"]) == run.model.usage
    repo.backtrail("undo", "--yes")
    assert repo.files() == before
