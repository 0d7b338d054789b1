"""OpenCode."""

import json
import shlex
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
from harness.mock_server import Call, Json
from harness.repository import Repository
from harness.script import Action, Delegate, Edit, Read, Shell, Write

OFFLINE = {
    "OPENCODE_DISABLE_AUTOUPDATE": "1",
    "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
    "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
    "OPENCODE_DISABLE_MODELS_FETCH": "1",
    # It installs the types for its plugins as it starts.
    "npm_config_offline": "true",
}
# It only names the command that would open the terminal UI.
LAUNCHER = """\
#!/bin/sh
if test "$1" = --session; then echo opencode "$@"; else exec {program} "$@"; fi
"""


class OpenCode(Agent):
    """The native program from the npm package."""

    name = "opencode"
    title = "OpenCode"
    model_api = AnthropicModel
    binary_glob = "opencode-linux-*/bin/opencode"
    data_folder = ".local/share/opencode"
    session_key = "sessionID"
    project_hooks = ".opencode/plugins/backtrail.ts"

    def settle(self, where: Repository) -> None:
        (where.sandbox.home / ".config/opencode").mkdir(parents=True, exist_ok=True)

    def prepare(self, where: Repository, prompt: str, url: str, options: Options) -> Launch:
        config = {
            "model": f"anthropic/{ANTHROPIC_MODEL}",
            "provider": {"anthropic": {"options": {"baseURL": f"{url}/v1", "apiKey": DUMMY_KEY}}},
            "share": "disabled",
        }
        args = ["run", "--auto", "--format=json"]
        if earlier := options.get("resume"):
            args.append(f"--session={session_of(earlier)}")
        env = OFFLINE | {"OPENCODE_CONFIG_CONTENT": json.dumps(config), "PWD": str(where.path)}
        # A prompt among the arguments would be put in quotes.
        return Launch(args, env, stdin=prompt)

    def tool_call(self, folder: Path, action: Action) -> Call:
        match action:
            case Read(path):
                return "read", {"filePath": str(folder / path)}
            case Write(path, content):
                return "write", {"filePath": str(folder / path), "content": content}
            case Edit(path, old, new):
                return "edit", {"filePath": str(folder / path), "oldString": old, "newString": new}
            case Shell(command):
                return "bash", {"command": command, "description": "Run a command"}
            case Delegate(task):
                return "task", {"description": task, "prompt": task, "subagent_type": "general"}
        raise NotImplementedError(action)

    def resume_command(self, session_id: str) -> list[str]:
        return ["opencode", "--session", session_id]

    def transcripts(self, where: Repository, run: Run | str) -> list[Path]:
        """The database of all sessions, and its log."""
        return list(where.sandbox.home.glob(f"{self.data_folder}/opencode.db*"))

    def failed_tools(self, run: Run) -> list[str]:
        states = (event["part"]["state"] for event in events(run) if event["type"] == "tool_use")
        return [str(state) for state in states if state["status"] != "completed"]

    def take_up(self, where: Repository, report: Json) -> str:
        """Runs the reported command, which imports a session that the database lacks."""
        launcher = where.sandbox.binary.with_name("opencode")
        launcher.write_text(LAUNCHER.format(program=shlex.join(self.program)))
        launcher.chmod(0o755)
        variables = (f"{name}={value}" for name, value in OFFLINE.items())
        started = where.run("env", *variables, *report["command"]).stdout.decode().splitlines()[-1]
        session_id: str = report["session_id"]
        assert started.split() == self.resume_command(session_id)
        return session_id
