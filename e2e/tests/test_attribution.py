"""Who wrote each line, and why, when a real agent and a person share a file."""

import pytest

from harness.claude_code import ClaudeCode
from harness.repository import Repository
from harness.script import Edit, Line, Read, Response, Shell

PROMPT = "Greet the world, and say goodbye"
APPEND = """echo 'print("goodbye")' >> greet.py"""
SCRIPT: list[Line] = [
    Read("greet.py"),
    Response("First the greeting.", Edit("greet.py", "hello", "hello, world"), think="One word."),
    Response("Now the farewell.", Shell(APPEND)),
    Shell("cat greet.py"),
    "Both are there.",
]


@pytest.mark.parametrize("scope", [["--agent", "claude-code"], ["--global"]], ids=["clone", "user"])
def test_blame_and_why_tell_the_agents_lines_from_a_persons(
    unrecorded: Repository, claude: ClaudeCode, scope: list[str]
) -> None:
    repo = unrecorded
    (repo.sandbox.home / ".claude").mkdir(exist_ok=True)
    repo.backtrail("enable", *scope)
    run = claude.run(repo, PROMPT, SCRIPT)
    repo.write("greet.py", 'print("hello, world")\nprint("by hand")\nprint("goodbye")\n')
    repo.commit("Say more")

    assert ("Backtrail-Checkpoint" in repo.git("log", "-1")) == (scope != ["--global"])
    assert repo.slot()["session_id"] == run.session_id
    assert repo.json("log")[0]["lines"] == {"agent": 2, "human": 1, "unknown": 0}
    authors = [(row["author"], row["prompt"]) for row in repo.json("blame", "greet.py")]
    assert authors == [("agent", PROMPT), ("human", None), ("agent", PROMPT)]

    (edited,) = repo.json("why", "greet.py:1")
    assert edited["commit"] == repo.git("rev-parse", "HEAD")
    assert edited["said_before"] == {"text": "First the greeting.", "reasoning": "One word."}
    assert edited["edit"]["lines"] == ["-hello", "+hello, world"]
    assert edited["said_after"]["text"] == "Now the farewell."
    assert PROMPT in repo.run(*edited["command"]).stdout.decode()

    (appended,) = repo.json("why", "greet.py:3")
    assert ([call["command"] for call in appended["calls"]], appended["certain"]) == ([APPEND], True)
    assert appended["edit"]["lines"] == [' print("hello, world")', '+print("goodbye")']
    assert "A person wrote this" in repo.backtrail("why", "greet.py:2")
    assert APPEND in repo.backtrail("review", "HEAD~", "--format", "md")
    repo.assert_healthy()
