"""The hooks: that they stay out of the agent's way, own up to failures and leave no trace."""

import json
import re

from harness import stores
from harness.agent import Run, events
from harness.claude_code import ClaudeCode
from harness.repository import Repository
from harness.script import Line, Shell, Write

ADD_AND_COMMIT: list[Line] = [Write("a.txt", "a\n"), Shell("git add . && git commit -m A"), "Done."]


def told_to_user(run: Run, event: str) -> list[str]:
    """The messages for the user that the agent accepted from one event's hooks."""
    replies = [e for e in events(run) if e.get("subtype") == "hook_response"]
    outputs = [reply["stdout"] for reply in replies if reply["hook_event"] == event]
    return [json.loads(output)["systemMessage"] for output in outputs if output]


def assert_model_never_heard_of_us(*runs: Run) -> None:
    for run in runs:
        assert re.findall(r"(?i)backtrail.{0,100}", run.model.heard()) == []


def test_recording_is_silent(repo: Repository, claude: ClaudeCode) -> None:
    run = claude.run(repo, "Add a", ADD_AND_COMMIT)
    assert repo.slot()["session_id"] == run.session_id
    assert told_to_user(run, "SessionStart") == []
    assert_model_never_heard_of_us(run)


def test_a_missing_binary_blocks_nothing_and_the_user_is_told_later(
    repo: Repository, claude: ClaudeCode
) -> None:
    binary = repo.sandbox.binary
    moved = binary.rename(binary.with_name("elsewhere"))
    first = claude.run(repo, "Add a", ADD_AND_COMMIT)
    assert repo.git("log", "-1", "--format=%B") == "A"
    status = json.loads(repo.run(moved, "status", "--json").stdout)
    assert {problem["code"] for problem in status["problems"]} >= {"hook-missed", "agent-hooks"}

    moved.rename(binary)
    assert "could not find the backtrail program" in repo.backtrail("status")
    second = claude.run(repo, "Anything else?", ["No."], resume=first)
    (warning,) = told_to_user(second, "SessionStart")
    assert "could not find the backtrail program" in warning

    # The warning is now in the transcript, from which the agent builds its next request.
    repo.backtrail("doctor", "--fix")
    third = claude.run(repo, "Sure?", ["Yes."], resume=first)
    assert told_to_user(third, "SessionStart") == []
    assert_model_never_heard_of_us(first, second, third)
    assert repo.said("user", first.session_id) == ["Add a", "Anything else?", "Sure?"]


def test_failing_hooks_block_nothing_and_do_not_speak_to_the_model(
    repo: Repository, claude: ClaudeCode
) -> None:
    queue = stores.state_dir(repo) / "queue"
    queue.rmdir()
    queue.write_text("in the way\n")
    run = claude.run(repo, "Add a", ADD_AND_COMMIT)
    assert repo.git("log", "-1", "--format=%s") == "A"
    assert_model_never_heard_of_us(run)
    assert repo.json("status")["problems"]

    queue.unlink()
    repo.backtrail("doctor", "--fix")


def test_the_users_own_hooks_still_run_and_disable_restores_them(
    unrecorded: Repository, claude: ClaudeCode
) -> None:
    repo, log = unrecorded, unrecorded.sandbox.root / "own-hooks.log"
    stop = {"hooks": [{"type": "command", "command": f"echo agent >>{log}"}]}
    settings = {"env": {"COLOUR": "blue"}, "hooks": {"Stop": [stop]}}
    repo.write(".claude/settings.local.json", json.dumps(settings, indent="\t"))
    repo.write(".git/info/exclude", ".claude\n")
    repo.write(".git/hooks/post-commit", f"#!/bin/sh\necho git >>{log}\n")
    (repo.path / ".git/hooks/post-commit").chmod(0o755)

    def setup() -> dict[str, tuple[int, bytes]]:
        files = {".git/config": (repo.path / ".git/config").read_bytes()}
        for folder in (".claude", ".git/hooks", ".git/info"):
            files |= stores.files_below(repo.path / folder)
        return {name: ((repo.path / name).stat().st_mode, files[name]) for name in files}

    before = setup()
    repo.backtrail("enable")
    installed = [one["agent"] for one in repo.json("status")["agents"] if one["installed"]]
    assert installed == ["claude-code"]
    recorded = claude.run(repo, "Add a", ADD_AND_COMMIT)
    assert log.read_text().split() == ["git", "agent"]

    repo.backtrail("disable")
    assert setup() == before
    steps = repo.steps()
    claude.run(repo, "Remove a", [Shell("git rm a.txt && git commit -m Remove"), "Removed."])
    assert log.read_text().split() == ["git", "agent"] * 2
    assert repo.steps() == steps
    assert repo.json("show")["checkpoints"] == []
    assert [session["session_id"] for session in repo.json("sessions")] == [recorded.session_id]
    assert repo.slot("HEAD~")["prompts"] == ["Add a"]


def test_global_hooks_record_a_repository_that_was_never_enabled(
    unrecorded: Repository, claude: ClaudeCode
) -> None:
    repo, home = unrecorded, Repository(unrecorded.sandbox, unrecorded.sandbox.home)
    theirs = '{ "env":  {"COLOUR": "blue"} }'
    home.write("dotfiles/claude.json", theirs)
    settings = home.path / ".claude/settings.json"
    settings.parent.mkdir()
    settings.symlink_to("../dotfiles/claude.json")
    home.backtrail("enable", "--global")

    nowhere = claude.run(home, "Look around", [Shell("true"), "Nothing here."])
    files, hooks = repo.files(), stores.files_below(repo.path / ".git/hooks")
    run = claude.run(repo.at("lib"), "Tidy up", [Shell("rm names.txt"), "Removed."])
    assert told_to_user(nowhere, "SessionStart") == told_to_user(run, "SessionStart") == []
    assert_model_never_heard_of_us(nowhere, run)
    assert [session["session_id"] for session in repo.json("sessions")] == [run.session_id]
    repo.backtrail("undo", "--yes")
    assert repo.files() == files
    repo.assert_healthy()
    assert stores.files_below(repo.path / ".git/hooks") == hooks
    assert not (repo.path / ".claude/settings.local.json").exists()

    home.backtrail("disable", "--global")
    assert settings.is_symlink()
    assert settings.read_text() == theirs
    steps = repo.steps()
    claude.run(repo, "Add a", [Write("a.txt", "a\n"), "Done."])
    assert repo.steps() == steps


def test_global_hooks_beside_the_clones_record_each_event_once(
    repo: Repository, claude: ClaudeCode
) -> None:
    repo.backtrail("enable", "--global")
    run = claude.run(repo, "Add a", ADD_AND_COMMIT)
    started = [e for e in events(run) if e.get("subtype") == "hook_response"]
    assert [e["hook_event"] for e in started].count("SessionStart") == 2
    assert [step["kind"] for step in repo.steps()] == ["prompt", "shell", "turn"]
    assert repo.slot()["prompts"] == ["Add a"]
    # Each claim was used up, so both hooks were sent the same bytes at every event.
    assert json.loads((stores.state_dir(repo) / "claims.json").read_text())["open"] == []
