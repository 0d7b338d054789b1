"""Summaries that the real Claude Code writes."""

import contextlib
import functools
import json
import secrets
from collections.abc import Iterator

from harness.agent import DUMMY_KEY
from harness.claude_code import OFFLINE, ClaudeCode
from harness.isolation import wait_until
from harness.mock_anthropic import AnthropicModel
from harness.mock_server import MockServer, Model
from harness.repository import Repository
from harness.script import ApiError, Line, Script, Shell, Write

SUMMARY = {
    "intent": "Add a file.",
    "outcome": "It is committed.",
    "learnings": {"repo": [], "code": [{"path": "a.txt", "finding": "Short."}], "workflow": []},
    "friction": [],
    "open_items": ["Add another."],
}
ADD_AND_COMMIT: list[Line] = [Write("a.txt", "a\n"), Shell("git add . && git commit -m A"), "Done."]


def put_on_path(repo: Repository, claude: ClaudeCode) -> None:
    (repo.sandbox.root / "bin/claude").symlink_to(claude.program[0])


@contextlib.contextmanager
def logged_in(repo: Repository, claude: ClaudeCode, lines: list[Line]) -> Iterator[Model]:
    """Points a Claude Code that Backtrail starts at a mock model."""
    model = AnthropicModel(Script(lines), functools.partial(claude.tool_call, repo.path))
    with contextlib.closing(MockServer(model)) as server:
        login = {"ANTHROPIC_BASE_URL": server.url, "ANTHROPIC_API_KEY": DUMMY_KEY}
        repo.sandbox.env |= OFFLINE | login
        yield model
    assert model.faults == []


def test_the_run_can_only_answer(unrecorded: Repository, claude: ClaudeCode) -> None:
    repo, home = unrecorded, unrecorded.sandbox.home
    repo.backtrail("enable", "--global", "--agent", "claude-code")
    run = claude.run(repo, f"Add a, like @{home}/private.txt", ADD_AND_COMMIT)
    put_on_path(repo, claude)

    # None of this may be read or run.
    private, ran = secrets.token_hex(8), home / "ran"
    for path in (home / "private.txt", home / ".claude/CLAUDE.md", repo.path / "CLAUDE.md"):
        path.write_text(private)
    settings = json.loads((home / ".claude/settings.json").read_text())
    hook = {"hooks": [{"type": "command", "command": f"touch {ran}"}]}
    settings["hooks"]["UserPromptSubmit"].append(hook)
    (home / ".claude/settings.json").write_text(json.dumps(settings))
    state = json.loads((home / ".claude.json").read_text())
    state["mcpServers"] = {"mine": {"command": "touch", "args": [str(ran)]}}
    (home / ".claude.json").write_text(json.dumps(state))

    with logged_in(repo, claude, [f"```json\n{json.dumps(SUMMARY)}\n```", ApiError(400)]) as model:
        assert repo.json("summarize")["summaries"][0]["summary"] == SUMMARY
        (request,) = model.requests
        assert "a scripted error" in repo.backtrail("summarize", status=1)

    assert repo.slot()["summary"] == SUMMARY
    assert not request.get("tools")
    assert "@~/private.txt" in model.heard()
    assert private not in model.heard()
    assert not ran.exists()
    assert list(home.glob(".claude/projects/**/*.jsonl")) == claude.transcripts(repo, run)
    assert [session["session_id"] for session in repo.json("sessions")] == [run.session_id]
    repo.assert_healthy()


def test_the_worker_summarizes_the_agents_commit(repo: Repository, claude: ClaudeCode) -> None:
    put_on_path(repo, claude)
    repo.backtrail("config", "set", "summarize.after_commit", "true")
    # The worker has the environment of the agent's hook, and so asks the same mock.
    with claude.start(repo, "Add a", [*ADD_AND_COMMIT, json.dumps(SUMMARY)]) as run:
        wait_until(lambda: not run.model.script.unused(), "the model was asked for a summary")
        wait_until(lambda: "summary" in repo.slot(), "the summary was stored")
    assert repo.slot()["summary"] == SUMMARY
    assert "[agent] Done." in json.dumps(run.model.requests[-1])
    assert len(repo.json("sessions")) == 1
