"""Turns that do not end with the agent's usual word that they have."""

import signal
import time

import pytest

from harness.claude_code import ClaudeCode
from harness.isolation import wait_until
from harness.repository import Repository, tokens
from harness.sandbox import Gate
from harness.script import ApiError, Line, Shell, Write


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT], ids=lambda ending: ending.name)
def test_a_turn_cut_off_in_a_tool_can_be_undone_and_resumed(
    repo: Repository, claude: ClaudeCode, gate: Gate, ending: signal.Signals
) -> None:
    repo.write("notes.txt", "never committed\n")
    before = repo.files()
    script: list[Line] = [Write("half.txt", "half\n"), Shell(f"rm notes.txt; {gate.command}")]
    with claude.start(repo, "Clean up", script) as first:
        gate.wait()
        # The agent writes its transcript a moment after the fact.
        wait_until(
            lambda: "rm notes" in claude.transcript_text(repo, first), "the call was written"
        )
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
        gate.wait()
        wait_until(lambda: "rm greet" in claude.transcript_text(repo, run), "the call was written")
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
