"""Claude Code."""

import json
import uuid
from pathlib import Path
from typing import assert_never

from harness.agent import DUMMY_KEY, Agent, Launch, Options, Run, events, session_of
from harness.mock_anthropic import AnthropicModel
from harness.mock_server import Call
from harness.repository import Repository
from harness.script import Action, Consult, Delegate, Edit, Read, Shell, Skill, Write

OFFLINE = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_MAX_RETRIES": "0",
    "DISABLE_AUTOUPDATER": "1",
    "DISABLE_ERROR_REPORTING": "1",
    "DISABLE_TELEMETRY": "1",
}


class ClaudeCode(Agent):
    """The native program from the npm package."""

    name = "claude-code"
    title = "Claude Code"
    model_api = AnthropicModel
    binary_glob = "@anthropic-ai/claude-code-*/claude"
    data_folder = ".claude/projects"
    session_key = "session_id"
    project_hooks = ".claude/settings.local.json"

    def prepare(self, where: Repository, prompt: str, url: str, options: Options) -> Launch:
        tools = "Bash,Read,Write,Edit,Agent,Skill,mcp__backtrail"
        args = [f"--allowedTools={tools}", "--permission-mode=acceptEdits"]
        if options.get("interactive"):
            _skip_onboarding(where)
        else:
            args += ["--print", "--verbose", "--output-format=stream-json"]
        earlier, fork = options.get("resume"), options.get("fork")
        if earlier:
            args.append(f"--resume={session_of(earlier)}")
        if fork:
            args.append("--fork-session")
        if earlier and not fork:
            session_id = session_of(earlier)
        else:
            session_id = str(uuid.uuid4())
            args.append(f"--session-id={session_id}")
        env = OFFLINE | {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": DUMMY_KEY}
        return Launch([*args, "--", prompt], env, session_id=session_id)

    def tool_call(self, folder: Path, action: Action) -> Call:
        match action:
            case Read(path):
                return "Read", {"file_path": str(folder / path)}
            case Write(path, content):
                return "Write", {"file_path": str(folder / path), "content": content}
            case Edit(path, old, new):
                change = {"old_string": old, "new_string": new}
                return "Edit", {"file_path": str(folder / path), **change}
            case Shell(command):
                return "Bash", {"command": command, "description": "Run a command"}
            case Skill(name):
                return "Skill", {"skill": name}
            case Consult(tool, arguments):
                return f"mcp__backtrail__{tool}", arguments
            case Delegate(task, _, background):
                return "Agent", {
                    "description": task,
                    "prompt": task,
                    "subagent_type": "general-purpose",
                    "run_in_background": background,
                }
        assert_never(action)

    def resume_command(self, session_id: str) -> list[str]:
        return ["claude", "--resume", session_id]

    def transcripts(self, where: Repository, run: Run | str) -> list[Path]:
        return list(where.sandbox.home.glob(f".claude/projects/*/{session_of(run)}.jsonl"))

    def failed_tools(self, run: Run) -> list[str]:
        contents = [event["message"]["content"] for event in events(run) if event["type"] == "user"]
        blocks = [block for content in contents if isinstance(content, list) for block in content]
        return [str(block["content"]) for block in blocks if block.get("is_error")]


def _skip_onboarding(where: Repository) -> None:
    path = where.sandbox.home / ".claude.json"
    state = json.loads(path.read_text()) if path.exists() else {}
    state["hasCompletedOnboarding"] = True
    state["customApiKeyResponses"] = {"approved": [DUMMY_KEY[-20:]], "rejected": []}
    project = state.setdefault("projects", {}).setdefault(str(where.path), {})
    project["hasTrustDialogAccepted"] = True
    path.write_text(json.dumps(state))
