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
    assert ([call["command"] for call in appended["calls"]], appended["certain"]) == (
        [APPEND],
        True,
    )
    assert appended["edit"]["lines"] == [' print("hello, world")', '+print("goodbye")']
    assert "A person wrote this" in repo.backtrail("why", "greet.py:2")
    assert APPEND in repo.backtrail("review", "HEAD~", "--format", "md")
    repo.assert_healthy()


def test_a_persons_lines_between_two_turns_stay_theirs_in_the_agents_commit(
    repo: Repository, claude: ClaudeCode
) -> None:
    first, second = "Add a farewell", "Ask how they are, and commit"
    farewell = Edit("greet.py", 'print("hello")\n', 'print("hello")\nprint("goodbye")\n')
    run = claude.run(repo, first, [Read("greet.py"), farewell, "Added."])
    lines = ["hello", "before it, by hand", "goodbye", "after it, by hand"]
    repo.write("greet.py", "".join(f'print("{line}")\n' for line in lines))
    # The call repeats a line of the person's, which must not make it the agent's.
    context = 'print("before it, by hand")\n'
    question = Edit("greet.py", context, f'{context}print("how are you?")\n')
    commit = Shell("git commit -am 'Say more'")
    script: list[Line] = [
        Read("greet.py"),
        Response("Now the question.", question),
        commit,
        "Done.",
    ]
    claude.run(repo, second, script, resume=run)

    rows = repo.json("blame", "greet.py")
    assert [(row["author"], row["prompt"], row["session_id"]) for row in rows] == [
        ("unknown", None, None),
        ("human", None, None),
        ("agent", second, run.session_id),
        ("agent", first, run.session_id),
        ("human", None, None),
    ]
    assert {row["commit"] for row in rows[1:]} == {repo.git("rev-parse", "HEAD")}

    (asked,) = repo.json("why", "greet.py:3")
    assert (asked["prompt"], asked["said_before"]["text"]) == (second, "Now the question.")
    assert asked["edit"]["lines"][asked["edit"]["focus"]] == '+print("how are you?")'
    (earlier,) = repo.json("why", "greet.py:4")
    assert (earlier["prompt"], earlier["said_after"]["text"]) == (first, "Added.")
    assert "A person wrote this" in repo.backtrail("why", "greet.py:2")

    assert repo.json("review", "HEAD~")["lines"] == {"agent": 2, "human": 2, "unknown": 0}
    review = repo.backtrail("review", "HEAD~", "--format", "md")
    assert f"- **Prompt 1**, line 4: `{first}`" in review
    assert f"- **Prompt 2**, line 3: `{second}`" in review
    assert "- **human**, lines 2, 5" in review
