"""Pi."""

import json
from pathlib import Path

from harness.agent import (
    ANTHROPIC_MODEL,
    DUMMY_KEY,
    Agent,
    Launch,
    Options,
    Run,
    events,
    session_of,
)
from harness.mock_anthropic import AnthropicModel
from harness.mock_server import Call
from harness.repository import Repository
from harness.script import Action, Edit, Read, Shell, Write


class Pi(Agent):
    """The program from the npm package. It has no subagents."""

    name = "pi"
    title = "Pi"
    model_api = AnthropicModel
    binary_glob = "@mariozechner/pi-coding-agent/dist/cli.js"
    data_folder = ".pi"
    session_key = "id"
    project_hooks = ".pi/extensions/backtrail.ts"

    def settle(self, where: Repository) -> None:
        folder = where.sandbox.home / ".pi/agent"
        folder.mkdir(parents=True, exist_ok=True)
        # Unlike a flag, a default yields to the model that a resumed session names.
        defaults = {"defaultProvider": "anthropic", "defaultModel": ANTHROPIC_MODEL}
        (folder / "settings.json").write_text(json.dumps(defaults))

    def prepare(self, where: Repository, prompt: str, url: str, options: Options) -> Launch:
        models = {"providers": {"anthropic": {"baseUrl": url}}}
        (where.sandbox.home / ".pi/agent/models.json").write_text(json.dumps(models))
        args = ["--print", "--mode", "json"]
        if earlier := options.get("resume"):
            args += ["--session", session_of(earlier)]
        env = {"ANTHROPIC_API_KEY": DUMMY_KEY, "PI_OFFLINE": "1", "PI_TELEMETRY": "0"}
        return Launch(args, env, stdin=prompt)

    def tool_call(self, folder: Path, action: Action) -> Call:
        match action:
            case Read(path):
                return "read", {"path": path}
            case Write(path, content):
                return "write", {"path": path, "content": content}
            case Edit(path, old, new):
                return "edit", {"path": path, "edits": [{"oldText": old, "newText": new}]}
            case Shell(command):
                return "bash", {"command": command}
        raise NotImplementedError(action)

    def resume_command(self, session_id: str) -> list[str]:
        return ["pi", "--session", session_id]

    def transcripts(self, where: Repository, run: Run | str) -> list[Path]:
        return list(where.sandbox.home.glob(f".pi/agent/sessions/*/*_{session_of(run)}.jsonl"))

    def failed_tools(self, run: Run) -> list[str]:
        ends = (event for event in events(run) if event["type"] == "tool_execution_end")
        return [str(end["result"]) for end in ends if end["isError"]]
