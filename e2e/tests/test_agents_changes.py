"""Sessions of the other agents that are rewound or moved, and a hook that hangs."""

import json
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

from harness import stores
from harness.agent import Agent
from harness.agents import only
from harness.repository import Repository, tokens
from harness.turns import play, probe, recalled, story_of


def rewind(agent: Agent, repo: Repository, path: Path, kept: bytes) -> None:
    """Does to a transcript what the agent's UI does in order to go back to its start, `kept`."""
    if agent.name == "copilot":
        path.unlink()
        path.write_bytes(kept)
        return
    header, count, now = json.loads(kept.splitlines()[0]), kept.count(b"\n"), datetime.now(UTC)
    session = header["payload"]["id"]
    header |= {"ordinal": count, "timestamp": f"{now:%Y-%m-%dT%H:%M:%S.%f}"[:-3] + "Z"}
    end = {"end_ordinal_exclusive": count, "end_byte_offset": len(kept)}
    header["payload"]["history_base"] = {"thread_id": session, **end}
    name = f"rollout-{now:%Y-%m-%dT%H-%M-%S}-{session}_{session[:9]}ffff{session[13:]}.jsonl"
    path.with_name(name).write_text(json.dumps(header) + "\n")
    for index in repo.sandbox.home.glob(".codex/*.sqlite*"):
        index.unlink()


def paid(repo: Repository) -> Counter[str]:
    (session,) = repo.json("sessions")
    return tokens(session["token_usage"])


@only("codex", "copilot")
def test_a_rewound_session_is_followed_and_comes_back_without_the_undone_turn(
    recorded: Repository, agent: Agent
) -> None:
    repo = recorded
    first = play(agent, repo, 1)
    (path,) = agent.transcripts(repo, first)
    kept = path.read_bytes()
    second = play(agent, repo, 2, resume=first)
    stores.wait_for_workers()
    rewind(agent, repo, path, kept)
    third = play(agent, repo, 3, resume=first)
    assert recalled(third) == story_of(1)

    repo.commit("Add three files")
    total, slot = first.model.usage + second.model.usage + third.model.usage, repo.slot()
    assert slot["prompts"] == ["prompt1", "prompt2", "prompt3"]
    assert tokens(slot["token_usage"]) == paid(repo) == total
    for number in (1, 2, 3):
        assert f"> prompt{number}" in repo.backtrail("why", f"file{number}.txt:1")
    repo.backtrail("import")
    assert paid(repo) == total

    stores.wait_for_workers()
    agent.forget(repo)
    last = probe(agent, repo, agent.take_up(repo, repo.json("resume")))
    assert recalled(last) == story_of(1, 3)
    assert paid(repo) == total + last.model.usage


@only("copilot")
def test_a_session_is_still_recorded_after_its_project_has_moved(
    unrecorded: Repository, agent: Agent
) -> None:
    unrecorded.backtrail("enable", "--agent", agent.name)
    play(agent, unrecorded, 1)
    unrecorded.commit("Add a file")
    assert unrecorded.at("lib").json("resume")["source"] == "in-place"
    stores.wait_for_workers()
    repo = unrecorded.at("../moved")
    unrecorded.path.rename(repo.path)

    run = play(agent, repo, 2, resume=agent.take_up(repo, repo.json("resume")))
    assert recalled(run) == story_of(1)
    repo.commit("Add another")
    assert (repo.slot()["prompts"], tokens(repo.slot()["token_usage"])) == (
        ["prompt2"],
        run.model.usage,
    )


@only("pi")
def test_a_hook_that_hangs_does_not_hold_the_turn(unrecorded: Repository, agent: Agent) -> None:
    repo = unrecorded
    repo.backtrail("enable", "--agent", agent.name)
    script = repo.path / agent.project_hooks
    script.write_text(script.read_text().replace("PATIENCE = 30_000", "PATIENCE = 100"))
    stores.wait_for_workers()
    repo.sandbox.binary.unlink()
    repo.sandbox.binary.write_text("#!/bin/sh\nexec sleep 600\n")
    repo.sandbox.binary.chmod(0o755)
    agent.run(repo, "Hello", ["Hello."])
