"""Each turn's diff, images and subagents, from what the real agents have recorded."""

import base64
import json

import pytest

from harness.agent import Agent
from harness.agents import AGENTS
from harness.repository import Repository
from harness.script import Delegate, Read, Shell

PIXEL = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg=="
)


def turns(repo: Repository, name: str) -> list[str]:
    return repo.backtrail("export", name, "--format", "md").split("\n### Turn ")[1:]


@pytest.mark.parametrize("agent", AGENTS, indirect=True)
def test_each_of_the_same_prompts_has_its_own_diff(recorded: Repository, agent: Agent) -> None:
    first = agent.run(recorded, "Go on", [Shell("echo one > a.txt"), "Done."])
    agent.run(recorded, "Go on", [Shell("echo two >> a.txt"), "Done."], resume=first)
    recorded.commit("Count")

    one, two = turns(recorded, first.session_id)
    assert "#### Changes in this turn\n\n`a.txt` (new, +1" in one
    assert "\n one\n+two\n```" in two
    trace = json.loads(recorded.backtrail("export", "--format", "agent-trace"))
    ((conversation,),) = (file["conversations"] for file in trace["files"])
    assert conversation["ranges"] == [{"start_line": 1, "end_line": 2}]
    assert conversation["contributor"]["type"] == "ai"
    assert "/" in conversation["contributor"]["model_id"]


@pytest.mark.parametrize("agent", [name for name in AGENTS if name != "codex"], indirect=True)
def test_an_image_that_was_read_is_with_its_call(recorded: Repository, agent: Agent) -> None:
    recorded.write("dot.png", PIXEL)
    run = agent.run(recorded, "Look", [Read("dot.png"), "A dot."])
    (turn,) = turns(recorded, run.session_id)
    assert turn.count("*An image (image/png, ") == 1
    assert turn.index("<details>") < turn.index("*An image") < turn.index("</details>")


@pytest.mark.parametrize("agent", ["claude-code", "gemini", "opencode", "copilot"], indirect=True)
def test_a_subagent_is_within_its_call(recorded: Repository, agent: Agent) -> None:
    task = Delegate("Count the names", [Shell("wc -l lib/names.txt"), "One."])
    run = agent.run(recorded, "Delegate", [task, "Done."])
    (turn,) = turns(recorded, run.session_id)
    assert turn.index("wc -l lib/names.txt</code>") < turn.index("</details>")
