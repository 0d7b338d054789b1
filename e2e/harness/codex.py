"""Codex."""

import json
import re
import shlex
import subprocess
import tomllib
from collections.abc import Mapping
from pathlib import Path

from harness.agent import DUMMY_KEY, Agent, Launch, Options, Run, events, session_of
from harness.mock_openai import OpenAIModel
from harness.mock_server import Call, Json, new_id
from harness.repository import Repository
from harness.script import Action, Delegate, Edit, Read, Shell, Write

SETTINGS = {
    "model_provider": "mock",
    "model_providers.mock.name": "mock",
    "model_providers.mock.env_key": "MOCK_API_KEY",
    "model_providers.mock.request_max_retries": 0,
    "model_providers.mock.stream_max_retries": 0,
    "approval_policy": "never",
    # In its sandbox, `.git` is read-only.
    "sandbox_mode": "danger-full-access",
}
OFFLINE = {
    "check_for_update_on_startup": False,
    "analytics.enabled": False,
    "feedback.enabled": False,
    "features.plugins": False,
    "features.daemon_auto_start": False,
    "features.daemon_updates": False,
}


class Codex(Agent):
    """The native program from the npm package."""

    name = "codex"
    title = "Codex"
    model_api = OpenAIModel
    binary_glob = "@openai/codex-*/vendor/*/bin/codex"
    data_folder = ".codex"
    session_key = "thread_id"
    project_hooks = ".codex/hooks.json"

    def settle(self, where: Repository) -> None:
        _configure(where, ["projects", str(where.path)], "trust_level", "trusted")

    def prepare(self, where: Repository, prompt: str, url: str, options: Options) -> Launch:
        endpoint = {"model_providers.mock.base_url": f"{url}/v1"}
        args = ["exec", "--json", *_flags({**SETTINGS, **OFFLINE, **endpoint})]
        if not options.get("checks_approval"):
            args.append("--dangerously-bypass-hook-trust")
        if earlier := options.get("resume"):
            args += ["fork" if options.get("fork") else "resume", session_of(earlier)]
        return Launch([*args, "--", prompt], {"MOCK_API_KEY": DUMMY_KEY})

    def tool_call(self, folder: Path, action: Action) -> Call:
        match action:
            case Read(path):
                return self.tool_call(folder, Shell(f"cat {shlex.quote(path)}"))
            case Write(path, content):
                return _patch(f"Add File: {path}", _marked("+", content))
            case Edit(path, old, new):
                # A patch replaces whole lines.
                text = (folder / path).read_text()
                (lines,) = re.findall(f"(?m)^.*{re.escape(old.rstrip())}.*\n", text)
                hunk = _marked("-", lines) + _marked("+", lines.replace(old, new))
                return _patch(f"Update File: {path}", f"@@\n{hunk}")
            case Shell(command):
                return "exec_command", {"cmd": command, "login": False, "yield_time_ms": 30_000}
            case Delegate(task):
                spawn = {"task_name": new_id("task"), "message": task, "fork_turns": "none"}
                return "spawn_agent", spawn
        raise NotImplementedError(action)

    def resume_command(self, session_id: str) -> list[str]:
        return ["codex", "resume", session_id]

    def transcripts(self, where: Repository, run: Run | str) -> list[Path]:
        pattern = f".codex/sessions/**/rollout-*-{session_of(run)}*.jsonl"
        return list(where.sandbox.home.glob(pattern))

    def failed_tools(self, run: Run) -> list[str]:
        items = (event["item"] for event in events(run) if event["type"] == "item.completed")
        return [str(item) for item in items if item.get("status") == "failed"]

    def approve_hooks(self, where: Repository) -> None:
        """Approves every hook that applies in a folder, as under "Hooks need review"."""
        for hook in self._hooks(where):
            _configure(where, ["hooks", "state", hook["key"]], "trusted_hash", hook["currentHash"])

    def _hooks(self, where: Repository) -> list[Json]:
        """Asks Codex for its hooks, with which it must find no fault."""
        client = {"clientInfo": {"name": "tests", "version": "1"}}
        messages = [
            {"id": "hello", "method": "initialize", "params": client},
            {"method": "initialized"},
            {"id": "hooks", "method": "hooks/list", "params": {"cwds": [str(where.path)]}},
        ]
        with subprocess.Popen(
            [*self.program, "app-server", *_flags(OFFLINE)],
            cwd=where.path,
            env=where.sandbox.env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as server:
            print(*map(json.dumps, messages), sep="\n", file=server.stdin, flush=True)
            replies = map(json.loads, server.stdout or ())
            (found,) = next(r["result"]["data"] for r in replies if r.get("id") == "hooks")
        assert found["warnings"] == found["errors"] == []
        return list(found["hooks"])


def _flags(settings: Mapping[str, object]) -> list[str]:
    return [f"--config={key}={json.dumps(value)}" for key, value in settings.items()]


def _configure(where: Repository, table: list[str], key: str, value: str) -> None:
    """Adds a table with one key to the user's `config.toml`, unless that has the table."""
    path = where.sandbox.home / ".codex/config.toml"
    text = path.read_text() if path.exists() else ""
    found = tomllib.loads(text)
    for name in table:
        found = found.get(name, {})
    if not found:
        header = ".".join(json.dumps(name, ensure_ascii=False) for name in table)
        path.parent.mkdir(exist_ok=True)
        path.write_text(f'{text}\n[{header}]\n{key} = "{value}"\n')


def _marked(mark: str, text: str) -> str:
    return "".join(f"{mark}{line}\n" for line in text.splitlines())


def _patch(header: str, body: str) -> Call:
    return "apply_patch", f"*** Begin Patch\n*** {header}\n{body}*** End Patch\n"
