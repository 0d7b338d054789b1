"""Turns that every agent can play, and what its model should know of them later."""

from harness.agent import Agent, Run
from harness.mock_server import Part
from harness.repository import Repository
from harness.script import Line, Response, Write
from harness.story import Story, job

PROBE = "What do you remember?"
# Codex and Gemini CLI describe the machine in the user's name.
CONTEXT = ("<environment_context>", "<session_context>")


def turn(number: int) -> list[Line]:
    """The answer to the prompt of that number. It thinks, runs a command and writes a file."""
    return [
        Response(f"aside{number}", job(number), think=f"thought{number}"),
        Write(f"file{number}.txt", f"content{number}\n"),
        f"reply{number}",
    ]


def play(agent: Agent, where: Repository, number: int, resume: Run | str = "") -> Run:
    """Plays the turn of that number."""
    return agent.run(where, f"prompt{number}", turn(number), resume=resume)


def probe(agent: Agent, where: Repository, session: Run | str) -> Run:
    """Plays a turn that adds no mark to the story."""
    return agent.run(where, PROBE, ["All of it."], resume=session)


def story_of(*numbers: int, thoughts: bool = True) -> Story:
    """The marks of some turns. `call0` writes the file."""
    marks = "prompt{0} thought{0} aside{0} call{0} result{0} call0 reply{0}"
    story = Story.of(" ".join(map(marks.format, numbers)))
    return Story(mark for mark in story if thoughts or not mark.startswith("thought"))


def conversation(run: Run, index: int = 0) -> list[Part]:
    """The history in a run's first request, or another, less what the agent says of its own."""
    parts = run.model.sent(index).parts
    return [part for part in parts if part.kind != "system" and not part.text.startswith(CONTEXT)]


def recalled(run: Run) -> Story:
    """The marks that the model got before the prompt of a run."""
    *earlier, prompt = conversation(run)
    assert prompt.kind == "user"
    return Story.told_by(earlier)
