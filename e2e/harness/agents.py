"""Every agent that the suite can run, by name."""

import pytest

from harness.agent import Agent
from harness.claude_code import ClaudeCode
from harness.codex import Codex
from harness.copilot import Copilot
from harness.gemini import Gemini
from harness.opencode import OpenCode
from harness.pi import Pi

AGENTS: dict[str, type[Agent]] = {
    agent.name: agent for agent in (ClaudeCode, Codex, Gemini, OpenCode, Pi, Copilot)
}
# Claude Code has scenarios of its own.
OTHERS = [name for name in AGENTS if name != ClaudeCode.name]


def only(*names: str) -> pytest.MarkDecorator:
    """Narrows the `agent` fixture to some agents."""
    return pytest.mark.parametrize("agent", names, indirect=True)
