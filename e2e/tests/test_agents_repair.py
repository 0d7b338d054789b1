"""Damage that Pi and Codex do not survive: what does the model get, before and after `repair`?"""

import json
from collections.abc import Callable
from pathlib import Path

import pytest

from harness.agent import Agent, Run
from harness.agents import only
from harness.codex import Codex
from harness.mock_server import Json
from harness.repository import Repository
from harness.story import Story
from harness.turns import PROBE, play, probe, recalled, story_of

Lines = list[bytes]


def mend(agent: Agent, repo: Repository, path: Path) -> tuple[Json, Story]:
    """Repairs a file, and returns the report and what the model gets from the copy."""
    damaged = path.read_bytes()
    assert repo.json("repair", str(path), "--check", status=1)["findings"]
    report = repo.json("repair", str(path))
    assert path.read_bytes() == damaged
    assert repo.json("repair", report["transcript_path"], "--check")["findings"] == []
    return report, recalled(probe(agent, repo, agent.take_up(repo, report)))


def two_turns(agent: Agent, repo: Repository) -> tuple[Run, Path]:
    run = play(agent, repo, 2, resume=play(agent, repo, 1))
    (path,) = agent.transcripts(repo, run)
    return run, path


@only("pi")
def test_pi_gets_back_the_turns_before_a_torn_line(unrecorded: Repository, agent: Agent) -> None:
    repo = unrecorded
    run, path = two_turns(agent, repo)
    whole = path.read_bytes()
    path.write_bytes(whole[: whole.rindex(b"reply2")])
    play(agent, repo, 3, resume=run)

    report, story = mend(agent, repo, path)
    assert story == story_of(1, 2, 3).without("reply2")
    assert recalled(probe(agent, repo, run)).prompts == set()
    assert (report["turns"], report["turns_lost"], report["every_turn_fails"]) == (3, 3, False)


def first_item(lines: Lines, kind: str) -> int:
    return [json.loads(line)["payload"].get("type") for line in lines].index(kind)


def repeat_a_call(lines: Lines) -> Lines:
    place = first_item(lines, "custom_tool_call")
    return lines[: place + 1] + lines[place:]


def null_the_reasoning(lines: Lines) -> Lines:
    place = first_item(lines, "reasoning")
    record = json.loads(lines[place])
    record["payload"]["encrypted_content"] = None
    return [*lines[:place], json.dumps(record).encode() + b"\n", *lines[place + 1 :]]


def drop_the_first_line(lines: Lines) -> Lines:
    return lines[1:]


@pytest.mark.parametrize(
    ("damage", "complaint", "lost"),
    [
        (repeat_a_call, "Duplicate item", ""),
        (null_the_reasoning, "Items are not persisted", "thought1"),
        (drop_the_first_line, "does not start with session metadata", ""),
    ],
    ids=["repeated-line", "null-reasoning", "no-first-line"],
)
def test_codex_resumes_the_copy_of_a_session_in_which_every_turn_fails(
    unrecorded: Repository,
    codex: Codex,
    damage: Callable[[Lines], Lines],
    complaint: str,
    lost: str,
) -> None:
    repo = unrecorded
    run, path = two_turns(codex, repo)
    path.write_bytes(b"".join(damage(path.read_bytes().splitlines(keepends=True))))

    report, story = mend(codex, repo, path)
    assert story == story_of(1, 2).without(lost)
    with codex.start(repo, PROBE, ["All of it."], resume=run, may_be_refused=True) as broken:
        pass
    assert broken.process.returncode != 0
    assert broken.shows(complaint)
    assert (report["turns"], report["every_turn_fails"]) == (2, True)
