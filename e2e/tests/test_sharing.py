"""What a teammate gets when the agent itself commits and pushes."""

import secrets
from pathlib import Path

from harness import stores
from harness.claude_code import ClaudeCode
from harness.repository import Repository
from harness.sandbox import Sandbox
from harness.script import Shell, Write


def test_a_turn_that_pushes_is_shared_whole_and_can_be_taken_back(
    repo: Repository, claude: ClaudeCode, sandbox: Sandbox, tmp_path: Path
) -> None:
    server, reply = str(tmp_path / "server.git"), f"It is pushed, {secrets.token_hex(4)}."
    repo.git("init", "--bare", server)
    repo.git("remote", "add", "origin", server)
    repo.backtrail("enable", "--agent", "claude-code", "--push", "origin")
    push = Shell("git add a.txt && git commit -m 'Add a' && git push origin HEAD")
    first = claude.run(repo, "Add a, and push it", [Write("a.txt", "a\n"), push, reply])
    stores.wait_for_workers()
    repo.assert_healthy()

    machine = Sandbox(tmp_path, sandbox.binary)
    theirs = Repository(machine, machine.home / "theirs")
    repo.git("clone", server, str(theirs.path))
    assert "backtrail fetch" in theirs.backtrail("log")
    theirs.backtrail("fetch")
    assert theirs.raw_transcript() == repo.raw_transcript()
    assert reply in theirs.backtrail("show")

    repo.backtrail("purge", first.session_id, "--yes")
    theirs.backtrail("fetch")
    assert reply not in theirs.backtrail("show")
    assert theirs.json("blame", "a.txt")[0]["author"] == "agent"
