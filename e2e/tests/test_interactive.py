"""The agent's own UI, on a terminal, where a session stays open between turns."""

from harness import stores
from harness.claude_code import ClaudeCode
from harness.isolation import wait_until
from harness.repository import Repository, tokens
from harness.sandbox import Gate
from harness.script import ApiError, Line, Shell, Write

ESCAPE = "\x1b"


def test_the_last_reply_is_stored_though_stop_may_come_before_it_is_written(
    repo: Repository, claude: ClaudeCode
) -> None:
    reply = "It is committed."
    script: list[Line] = [Write("a.txt", "a\n"), Shell("git add . && git commit -m A"), reply]
    with claude.start(repo, "Add a", script, interactive=True) as run:
        wait_until(lambda: repo.steps("turn"), "the turn had ended")
        # No later hook and no reading command can make up for a miss here.
        wait_until(
            lambda: stores.holding(stores.objects(repo, "checkpoints.git"), reply),
            "the worker had stored the reply",
        )
        assert repo.said("assistant") == [reply]
        assert tokens(repo.slot()["token_usage"]) == run.model.usage
        (session,) = repo.json("status")["sessions"]
        assert session["session_id"] == run.session_id
        run.submit("/exit")

    assert repo.json("status")["sessions"] == []


def test_an_api_error_ends_the_turn_while_the_session_goes_on(
    repo: Repository, claude: ClaudeCode
) -> None:
    script: list[Line] = [Shell("rm greet.py"), ApiError(400)]
    with claude.start(repo, "Remove the greeting", script, interactive=True) as run:
        wait_until(lambda: repo.steps("turn"), "the turn had ended")
        repo.write("mine.txt", "written after the error\n")
        undone = repo.json("undo", "--yes")
        assert (undone["written"], undone["deleted"]) == (["greet.py"], [])
        run.submit("/exit")


def test_a_problem_is_on_the_screen_when_a_session_starts(
    repo: Repository, claude: ClaudeCode
) -> None:
    binary = repo.sandbox.binary
    moved = binary.rename(binary.with_name("elsewhere"))
    repo.git("commit", "--allow-empty", "--message", "Unseen")
    moved.rename(binary)

    with claude.start(repo, "Hello", ["Hello to you."], interactive=True) as run:
        run.wait_to_show("could not find the backtrail program")
        wait_until(lambda: repo.steps("turn"), "the turn had ended")
        run.submit("/exit")
    assert "backtrail" not in run.model.heard().lower()
    repo.backtrail("doctor", "--fix")


def test_a_turn_stopped_with_escape_is_undone_apart_from_the_next(
    repo: Repository, claude: ClaudeCode, gate: Gate
) -> None:
    before = repo.files()
    script: list[Line] = [Shell(f"rm greet.py; {gate.command}"), Write("b.txt", "b\n"), "B is in."]
    with claude.start(repo, "Clean up", script, interactive=True) as run:
        gate.wait()
        run.press(ESCAPE)
        run.wait_to_show("Interrupted")
        run.submit("Add b instead")
        wait_until(lambda: len(repo.steps("turn")) == 2, "the second turn had ended")
        run.submit("/exit")

    assert "(interrupted by the user)" in repo.backtrail("show", run.session_id)
    repo.backtrail("undo", repo.steps("prompt")[0]["id"], "--yes")
    assert repo.files() == before | {"b.txt": b"b\n"}
