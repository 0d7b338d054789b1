"""Gemini CLI."""

import json
from pathlib import Path

from harness.agent import DUMMY_KEY, Agent, Launch, Options, Run, events, session_of
from harness.mock_gemini import GeminiModel
from harness.mock_server import Call
from harness.repository import Repository
from harness.script import Action, Consult, Delegate, Edit, Read, Shell, Write

SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
    # Without a fixed model, it asks another which one to use.
    "model": {"name": "gemini-3-pro-preview"},
}


class Gemini(Agent):
    """The bundle from the npm package."""

    name = "gemini"
    title = "Gemini CLI"
    model_api = GeminiModel
    binary_glob = "@google/gemini-cli/bundle/gemini.js"
    data_folder = ".gemini"
    session_key = "session_id"
    project_hooks = ".gemini/settings.json"
    resends_reasoning = False

    def settle(self, where: Repository) -> None:
        path = where.sandbox.home / ".gemini/settings.json"
        settings = json.loads(path.read_text()) if path.exists() else {}
        if settings | SETTINGS != settings:
            path.parent.mkdir(exist_ok=True)
            path.write_text(json.dumps(settings | SETTINGS))

    def prepare(self, where: Repository, prompt: str, url: str, options: Options) -> Launch:
        args = ["--yolo", "--output-format=stream-json", f"--prompt={prompt}"]
        if earlier := options.get("resume"):
            args.append(f"--resume={session_of(earlier)}")
        env = {
            "GEMINI_API_KEY": DUMMY_KEY,
            "GEMINI_CLI_NO_RELAUNCH": "true",
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
            "GOOGLE_GEMINI_BASE_URL": url,
        }
        return Launch(args, env)

    def tool_call(self, folder: Path, action: Action) -> Call:
        match action:
            case Read(path):
                return "read_file", {"file_path": str(folder / path)}
            case Write(path, content):
                return "write_file", {"file_path": str(folder / path), "content": content}
            case Edit(path, old, new):
                change = {"instruction": "Edit", "old_string": old, "new_string": new}
                return "replace", {"file_path": str(folder / path), **change}
            case Shell(command):
                return "run_shell_command", {"command": command}
            case Consult(tool, arguments):
                return f"mcp_backtrail_{tool}", arguments
            case Delegate(task):
                return "invoke_agent", {"agent_name": "generalist", "prompt": task}
        raise NotImplementedError(action)

    def resume_command(self, session_id: str) -> list[str]:
        return ["gemini", "--resume", session_id]

    def transcripts(self, where: Repository, run: Run | str) -> list[Path]:
        pattern = f".gemini/tmp/*/chats/session-*{session_of(run)[:8]}.jsonl"
        return list(where.sandbox.home.glob(pattern))

    def failed_tools(self, run: Run) -> list[str]:
        results = (event for event in events(run) if event["type"] == "tool_result")
        return [str(result) for result in results if result["status"] != "success"]
