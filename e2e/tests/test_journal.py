"""The journal's example agent, recorded like any other."""

import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness.isolation import PATIENCE
from harness.repository import Repository


@dataclass(frozen=True)
class Run:
    """What one run of `echo_agent` printed."""

    session: str
    lines: list[str]
    warnings: list[str]


def echo(repo: Repository, prompts: str, *args: str) -> Run:
    done = subprocess.run(
        [os.environ["BACKTRAIL_TEST_ECHO_AGENT"], *args],
        cwd=repo.path,
        env=repo.sandbox.env,
        input=prompts,
        capture_output=True,
        text=True,
        timeout=PATIENCE,
        check=True,
    )
    first, *warnings = done.stderr.splitlines()
    return Run(first.removeprefix("session "), done.stdout.splitlines(), warnings)


def transcript(repo: Repository, session: str) -> Path:
    (path,) = repo.sandbox.corpus.glob(f"sessions/*/{session}/transcript.jsonl")
    return path


def said(*prompts: str) -> list[str]:
    return [line for text in prompts for line in (f"user: {text}", f"assistant: echo: {text}")]


def test_sessions_are_continued_forked_listed_and_deleted(unrecorded: Repository) -> None:
    first = echo(unrecorded, "one\n\ntwo\n")
    assert (first.lines, first.warnings) == (["assistant: echo: one", "assistant: echo: two"], [])
    fork = echo(unrecorded, "three\n", "--fork", first.session)
    assert echo(unrecorded, "", "--continue").lines == said("one", "two", "three")
    assert echo(unrecorded, "", "--resume", first.session).lines == said("one", "two")
    with pytest.raises(subprocess.CalledProcessError) as elsewhere:
        echo(unrecorded.at("lib"), "", "--continue")
    assert elsewhere.value.stderr == "error: this workspace has no session to continue\n"

    listed = unrecorded.json("journal", "list", "--workspace", ".")["sessions"]
    assert [item["session_id"] for item in listed] == [first.session, fork.session]
    unrecorded.backtrail("journal", "delete", first.session, "--revision", listed[0]["revision"])
    assert echo(unrecorded, "", "--continue").session == fork.session


def test_sessions_are_in_log_search_and_stats(repo: Repository) -> None:
    first = echo(repo, "Where is the quokka?\n")
    echo(repo, "And the wombat?\n", "--continue")
    fork = echo(repo, "Only the numbat\n", "--fork", first.session)

    echo(repo, "!echo Grace >> lib/names.txt\n", "--resume", first.session)
    repo.commit("Add a name")

    assert "Grace" in repo.backtrail("log")
    assert repo.slot()["session_id"] == first.session
    assert "!echo Grace" in repo.backtrail("why", "lib/names.txt:2")
    assert fork.session in repo.backtrail("search", "numbat", "--json")
    assert repo.said("user", first.session)[:2] == ["Where is the quokka?", "And the wombat?"]
    assert re.search(r'"input_tokens": ?14\b', repo.backtrail("stats", "--json"))
    for run in (first, fork):
        repo.backtrail("repair", "--check", run.session)


def test_a_repaired_copy_resumes_with_what_a_broken_link_cut_off(repo: Repository) -> None:
    session = echo(repo, "one\ntwo\nthree\n").session
    path = transcript(repo, session)
    lines = path.read_text().splitlines(keepends=True)
    path.write_text("".join(line for line in lines if "echo: one" not in line))
    damaged = path.read_bytes()

    assert "missing" in repo.backtrail("repair", "--check", session, status=1)
    copy = repo.run("backtrail", "repair", str(path)).stdout.decode().split()[-1]
    assert path.read_bytes() == damaged
    mended = echo(repo, "", "--resume", copy)
    assert (mended.lines, mended.warnings) == (["user: one", *said("two", "three")], [])
    assert "parent is missing" in echo(repo, "", "--resume", session).warnings[0]
