"""GitHub Copilot CLI."""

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
from harness.script import Action, Delegate, Edit, Read, Shell, Write


class Copilot(Agent):
    """The native program from the npm package, in the mode that needs no account."""

    name = "copilot"
    title = "Copilot CLI"
    model_api = AnthropicModel
    binary_glob = "@github/copilot-linux*/copilot"
    data_folder = ".copilot"
    session_key = "sessionId"
    project_hooks = ".github/hooks/backtrail.json"

    def prepare(self, where: Repository, prompt: str, url: str, options: Options) -> Launch:
        args = ["--allow-all", "--output-format=json", f"--prompt={prompt}"]
        if earlier := options.get("resume"):
            args.append(f"--resume={session_of(earlier)}")
        env = {
            # This trusts the folder too, which the flag does not.
            "COPILOT_ALLOW_ALL": "true",
            "COPILOT_AUTO_UPDATE": "false",
            "COPILOT_MODEL": ANTHROPIC_MODEL,
            "COPILOT_OFFLINE": "true",
            # It unpacks itself at its first start, which is too slow to repeat in every home.
            "COPILOT_PKG_CACHE_HOME": str(self.folder / "unpacked"),
            "COPILOT_PROVIDER_API_KEY": DUMMY_KEY,
            "COPILOT_PROVIDER_BASE_URL": url,
            "COPILOT_PROVIDER_TYPE": "anthropic",
        }
        return Launch(args, env)

    def tool_call(self, folder: Path, action: Action) -> Call:
        match action:
            case Read(path):
                return "view", {"path": str(folder / path)}
            case Write(path, content):
                return "create", {"path": str(folder / path), "file_text": content}
            case Edit(path, old, new):
                return "edit", {"path": str(folder / path), "old_str": old, "new_str": new}
            case Shell(command):
                return "bash", {"command": command, "description": "Run a command"}
            case Delegate(task):
                kind = {"agent_type": "general-purpose", "mode": "sync"}
                return "task", {"name": "delegate", "description": task, "prompt": task, **kind}
        raise NotImplementedError(action)

    def resume_command(self, session_id: str) -> list[str]:
        return ["copilot", f"--resume={session_id}"]

    def transcripts(self, where: Repository, run: Run | str) -> list[Path]:
        pattern = f".copilot/session-state/{session_of(run)}/events.jsonl"
        return list(where.sandbox.home.glob(pattern))

    def failed_tools(self, run: Run) -> list[str]:
        ends = (
            event["data"] for event in events(run) if event["type"] == "tool.execution_complete"
        )
        # On resuming, it closes the calls that an earlier run left open.
        ours = (end for end in ends if end.get("interactionId") != "resume")
        return [str(end) for end in ours if not end["success"]]
